-- The phrase signal. `rules` holds only tags that propagate, and `ids` are live memories of one audience.

-- Turns "Machine-Learning!" into " machine learning ", so that a substring search matches whole words.
create or replace function pgmind._normalize_phrase(content text) returns text
language sql immutable as $$
    select ' ' || array_to_string(array(
        select word[1] from regexp_matches(
            pgmind._fold_case(pgmind._strip_accents(content)) collate "C",
            pgmind._get_letter_class() || '+(?:\+\+|#)?|[' || pgmind._get_unsegmented_script_class() || ']', 'g'
        ) as word
    ), ' ') || ' '
$$;

-- The index terms of a tag, longest first. Null for a tag of stop words, such as "it", which is never searched for.
create or replace function pgmind._extract_tag_terms(tag text, stemmer regdictionary) returns text
language sql immutable as $$
    select string_agg(t.term, ' ' order by length(t.term) desc, t.term)
    from pgmind._extract_terms(pgmind._normalize_phrase(tag), stemmer) as t
$$;

create or replace function pgmind._get_longest_tag_term(rule jsonb) returns text
language sql immutable as $$
    select split_part(rule ->> 'terms', ' ', 1)
$$;

-- A memory gains a tag whose words occur in its content, in order. Index terms select the candidates first.
create or replace function pgmind._infer_tags_by_phrase(in_space text, ids bigint[], rules jsonb)
returns table (id bigint, tag text, reason jsonb)
language plpgsql stable as $$
declare
    terms_by_tag constant jsonb := pgmind._project_rule_field(rules, 'terms');
    tags_by_term constant jsonb := (
        select jsonb_object_agg(c.term, c.tags)
        from (
            select pgmind._get_longest_tag_term(r.value), jsonb_agg(r.key) from jsonb_each(rules) as r group by 1
        ) as c (term, tags)
        where c.term is not null
    );
begin
    return query
    with candidates as materialized (
        select m.id, m.content, array(
            select t.tag
            from (
                select jsonb_array_elements_text(tags_by_term -> k.term)
                from (select jsonb_object_keys(m.terms)) as k (term)
                where tags_by_term ? k.term
            ) as t (tag)
            where m.terms ?& string_to_array(terms_by_tag ->> t.tag, ' ')
        ) as tags
        from unnest(ids) as i (id)
        cross join pgmind._get_memory(in_space, i.id) as m
    ),

    normalized as materialized (
        select s.id, s.tags, pgmind._normalize_phrase(s.content) as phrase from candidates as s where s.tags <> '{}'
    )

    select p.id, t.tag, '{"signal": "phrase"}'::jsonb
    from normalized as p
    cross join unnest(p.tags) as t (tag)
    where strpos(p.phrase, rules -> t.tag ->> 'phrase') > 0;
end
$$;
