-- Rebuilds the tag terms of these memories. Call it after their explicit tags or their audience have changed.
create or replace function pgmind._index_tags(in_space text, ids bigint[]) returns void
language plpgsql as $$
begin
    delete from pgmind._tag_term as t where t.space = in_space and t.memory_id = any(ids);

    insert into pgmind._tag_term (space, memory_id, audience, term)
    select in_space, m.id, m.audience, extracted.term
    from (
        select t.memory_id, string_agg(t.tag, ' ') as words from pgmind._tag as t
        where t.space = in_space and t.memory_id = any(ids) and not t.is_inferred
        group by t.memory_id
    ) as tagged
    cross join pgmind._get_memory(in_space, tagged.memory_id) as m
    cross join pgmind._extract_terms(
        tagged.words, (select pgmind._get_stemmer((pgmind._get_settings(in_space)).language))
    ) as extracted;
end
$$;
