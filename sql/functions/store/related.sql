-- The memories that the graph connects to one.
create or replace function pgmind._list_related(caller pgmind._caller, in_id bigint, top_k int)
returns table (id bigint, content text, provenance text, relation text, weight float8)
language plpgsql stable as $$
declare
    filters pgmind._filters;
    similar_ids bigint[];
begin
    perform pgmind._check_top_k(top_k);
    if not exists (
        select from pgmind._get_memory(caller.space, in_id) as m where pgmind._can_read(m.audience, caller.agent_id)
    ) then
        perform pgmind._raise_not_found(in_id);
    end if;
    filters.space := caller.space;
    filters.audiences := (pgmind._get_corpus_statistics(caller.space, caller.agent_id)).audiences;
    similar_ids := array(select e.id from pgmind._list_edges(caller.space, in_id) as e);

    return query
    with edges as (
        select
            n.id, n.kind = 'link' as is_link, n.relation,
            n.weight * coalesce((
                select s.factor from pgmind._compute_name_edge_similarity(caller.space, in_id, n.id) as s
                where n.kind = 'name'
            ), 1) as weight
        from pgmind._list_neighbours(caller.space, filters.audiences, in_id, similar_ids) as n
    ),

    -- A neighbour has the weight of its strongest edge, and the relation of its most specific one.
    strongest as (
        select
            e.id, bool_or(e.is_link) as is_link,
            coalesce(max(e.weight) filter (where e.is_link), max(e.weight)) as weight,
            array_agg(e.relation order by e.is_link desc, e.relation = 'similar', e.weight desc, e.relation) as labels
        from edges as e
        cross join pgmind._get_memory_in_scope(filters, e.id)
        group by e.id
        order by 2 desc, 3 desc, 1 desc
        limit top_k
    )

    select n.id, d.content, d.provenance, n.labels[1] collate "default", n.weight::real::numeric::float8
    from strongest as n
    cross join lateral (
        select v.content, v.provenance from pgmind._memory_detail as v
        where v.space = caller.space and v.id = n.id offset 0
    ) as d
    order by n.is_link desc, n.weight desc, n.id desc;
end
$$;
