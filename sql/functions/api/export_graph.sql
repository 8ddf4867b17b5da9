create or replace function pgmind.export_graph(space text default null) returns setof json
language plpgsql stable security definer set search_path = pg_catalog, pg_temp set timezone = 'UTC' as $$
declare
    caller constant pgmind._caller := pgmind._authorize_caller(space, 'read');
begin
    return next json_build_object(
        'type', 'graph', 'space', caller.space,
        'memories', (select count(*) from pgmind._list_readable_memories(caller))
    );

    return query
    select json_build_object(
        'type', 'memory', 'id', m.id, 'content', m.content, 'source', m.source, 'category', m.category, 'tags', m.tags,
        'importance', m.importance, 'strength', m.strength, 'state', m.state, 'visibility', m.visibility,
        'author', m.author, 'created_at', m.created_at, 'discovered_on', m.discovered_on, 'thread', m.thread,
        'speaker', m.speaker
    )
    from pgmind.memories as m
    where m.space = caller.space
    order by m.id;

    return query
    select json_build_object(
        'type', 'edge', 'id', e.source, 'other_id', e.target, 'kind', e.kind, 'relation', e.relation,
        'weight', e.weight::real
    )
    from pgmind._export_graph_edges(caller) as e;
end
$$;

comment on function pgmind.export_graph is
'The graph that the caller may read, from one snapshot: a header, each memory, then each edge. An edge''s kind is link,
similar, name or replaced_by.';
