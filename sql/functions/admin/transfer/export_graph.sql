-- Each pair once for each way in which it is joined. An edge through a name has its stronger direction's weight.
create or replace function pgmind._export_graph_edges(caller pgmind._caller)
returns table (source bigint, target bigint, kind text, relation text, weight float8)
language sql stable as $$
    select l.from_id, l.to_id, 'link', l.relation, l.weight from pgmind._link as l
    where l.space = caller.space and pgmind._can_read(l.audience, caller.agent_id)
    union all
    select least(m.id, n.id), greatest(m.id, n.id), n.kind, min(n.relation collate "C"), max(n.weight)
    from pgmind._list_readable_memories(caller) as m
    cross join pgmind._list_neighbours(
        caller.space, array_remove(array[0, nullif(m.audience, 0)], null), m.id, '{}'
    ) as n
    where n.kind <> 'link' and pgmind._get_id_if_readable(caller, n.id) is not null
    group by 1, 2, 3
    union all
    select m.id, m.replaced_by, 'replaced_by', 'replaced by', 1 from pgmind._list_readable_memories(caller) as m
    where pgmind._get_id_if_readable(caller, m.replaced_by) is not null
$$;
