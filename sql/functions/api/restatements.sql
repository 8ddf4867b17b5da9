create or replace function pgmind.restatements(id bigint, space text default null)
returns table (content text, source text, created_at timestamptz, discovered_on date, metadata jsonb)
language plpgsql stable security definer set search_path = pg_catalog, pg_temp as $$
declare
    caller constant pgmind._caller := pgmind._authorize_caller(space, 'read');
begin
    return query
    select coalesce(r.content, m.content), r.source, min(r.created_at), r.discovered_on, r.metadata
    from pgmind._get_memory(caller.space, restatements.id) as m
    inner join pgmind._restatement as r on r.space = caller.space and r.memory_id = restatements.id
    where pgmind._can_read(m.audience, caller.agent_id)
        and (
            r.content is not null or (r.source, r.discovered_on) <> (m.source, m.discovered_on)
            or not m.metadata @> r.metadata
        )
    group by 1, 2, 4, 5
    order by 3;
end
$$;

comment on function pgmind.restatements is
'Each time that a memory was reinforced from another source, on another day or in other words.';
