create or replace function pgmind.forget_dormant(space text default null, dry_run boolean default true)
returns table (id bigint, content text)
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    caller constant pgmind._caller := pgmind._authorize_caller(space, 'write');
    ids bigint[];
begin
    perform pgmind._authorize_caller(space, 'read');
    if not dry_run then
        perform pgmind._lock_and_get_memory(caller, null);
    end if;
    ids := array(
        select v.id from pgmind.memories as v
        cross join pgmind._get_memory(caller.space, v.id) as m
        where v.space = caller.space and v.dormant and v.state <> 'replaced' and pgmind._can_forget(caller, m.author_id)
            -- A memory that was just recalled is active, even before maintain clears its dormancy.
            and v.id not in (select unnest(u.memory_ids) from pgmind._recall_log as u where u.space = caller.space)
    );

    return query select m.id, m.content from pgmind._memory as m where m.space = caller.space and m.id = any(ids);
    if not dry_run then
        perform pgmind._forget_memory(caller, m::pgmind._memory)
        from unnest(ids) as d (id)
        cross join pgmind._get_memory(caller.space, d.id) as m;
    end if;
end
$$;

comment on function pgmind.forget_dormant is
'List the dormant memories that the caller may forget. With dry_run => false, delete them too.';
