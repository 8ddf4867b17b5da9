-- requires: views
create or replace function pgmind.history(id bigint, space text default null) returns setof pgmind.memories
language plpgsql stable security definer set search_path = pg_catalog, pg_temp as $$
declare
    caller constant pgmind._caller := pgmind._authorize_caller(space, 'read');
    found_lineage bigint;
    ids bigint[];
    last_id bigint;
begin
    select m.lineage, array[m.id] into found_lineage, ids
    from pgmind._get_memory(caller.space, history.id) as m
    where pgmind._can_read(m.audience, caller.agent_id);
    if found_lineage is not null then
        ids := array(
            select m.id from pgmind._memory as m where m.space = caller.space and m.lineage = found_lineage
        );
        last_id := (
            select max(m.id) from pgmind._memory as m
            where m.space = caller.space and m.lineage = found_lineage and m.replaced_at is null
        );
    end if;

    return query
    select m.* from pgmind.memories as m
    left join pgmind._order_versions(caller.space, found_lineage) as v on m.id = v.id
    where m.space = caller.space and m.id = any(ids)
    order by m.id = last_id, v.version_number;
end
$$;

comment on function pgmind.history is 'Every version of the fact that a memory states, oldest first.';
