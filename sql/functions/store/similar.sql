-- The similar_ids of a new memory: earlier live memories that it may outdate, for the caller to decide on.

-- Used instead of similarity edges while a memory has no vector: the memories that share most of its terms.
create or replace function pgmind._find_keyword_neighbours(in_space text, in_id bigint) returns bigint[]
language plpgsql stable as $$
declare
    max_terms constant int := 30;
    max_postings constant int := 20;
begin
    return array(
        select p.memory_id
        from pgmind._get_memory(in_space, in_id) as m
        cross join lateral (select jsonb_object_keys(m.terms) limit max_terms) as t (term)
        cross join lateral (
            select p.memory_id from pgmind._posting as p
            where p.space = in_space and p.term = t.term and p.audience = m.audience
            order by p.density desc, p.memory_id desc
            limit max_postings
        ) as p
        group by p.memory_id
        having count(*) > 1
        order by count(*) desc, p.memory_id desc
    );
end
$$;

create or replace function pgmind._find_similar_ids(
    caller pgmind._caller, item pgmind._item, ignored_metadata_keys text[]
)
returns bigint[]
language plpgsql stable as $$
declare
    min_cosine constant real := 0.3;
    max_similar_ids constant int := 5;
    has_subject constant boolean := item.tags <> '{}' or item.metadata <> '{}';
    neighbour_ids bigint[];
begin
    if item.vectors is null then
        neighbour_ids := pgmind._find_keyword_neighbours(caller.space, item.id);
    else
        neighbour_ids := array(
            select e.id from pgmind._list_edges(caller.space, item.id) as e
            where e.weight >= min_cosine
            order by e.weight desc, e.id desc
        );
    end if;
    if neighbour_ids = '{}' then
        return neighbour_ids;
    end if;

    return array(
        select m.id
        from unnest(neighbour_ids) with ordinality as n (id, rank)
        cross join pgmind._get_memory(caller.space, n.id) as m
        where n.id < item.id and m.thread is null and m.audience = item.audience
            and pgmind._get_state(m, null) = 'live' and pgmind._can_modify(caller, m.audience, m.author_id)
            and not (
                (has_subject or m.speaker is distinct from item.speaker or m.author_id is distinct from item.author_id)
                and pgmind._has_subject_conflict(
                    (select pgmind._read_memory(caller.space, item.id)), m, ignored_metadata_keys
                ) is true
            )
        order by n.rank
        limit max_similar_ids
    );
end
$$;

create or replace function pgmind._add_similar_ids(
    caller pgmind._caller, new_items pgmind._item[], outcomes pgmind._outcome[], ignored_metadata_keys text[]
) returns pgmind._outcome[]
language plpgsql stable as $$
declare
    item pgmind._item;
begin
    foreach item in array new_items loop
        continue when item.thread is not null or item.ordinal is null;
        outcomes[item.ordinal] := (
            item.id, (outcomes[item.ordinal]).action, pgmind._find_similar_ids(caller, item, ignored_metadata_keys)
        )::pgmind._outcome;
    end loop;
    return outcomes;
end
$$;
