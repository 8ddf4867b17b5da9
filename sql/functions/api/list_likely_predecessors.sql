create or replace function pgmind.list_likely_predecessors(id bigint, space text default null)
returns table (predecessor_id bigint, content text)
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    min_similarity constant float8 := 0.8;
    max_count constant int := 3;
    caller constant pgmind._caller := pgmind._authorize_caller(space, 'read');
    newer pgmind._memory;
begin
    select * into newer from pgmind._get_memory(caller.space, id) as m
    where pgmind._can_read(m.audience, caller.agent_id);
    if not found then
        perform pgmind._raise_not_found(id);
    end if;
    return query
    select older.id, older.content
    from pgmind._select_update_candidates(pgmind._prepare_update_search(caller.space), newer) as c
    cross join pgmind._get_memory(caller.space, c.predecessor_id) as older
    where c.similarity >= min_similarity and pgmind._can_read(older.audience, caller.agent_id)
        and pgmind._get_state(older::pgmind._memory, null) = 'live'
    order by c.similarity desc, older.id asc
    limit max_count;
end
$$;

comment on function pgmind.list_likely_predecessors is
'Up to three earlier live memories that memory `id` may make outdated, most similar first. It runs no classifier, so an
agent can call it right after store, and confirm one with supersede_memory.';
