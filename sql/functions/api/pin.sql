create or replace function pgmind.pin(id bigint, space text default null, pinned boolean default true)
returns boolean
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    caller constant pgmind._caller := pgmind._authorize_caller(space, 'write');
    memory constant pgmind._memory := pgmind._lock_and_get_memory(caller, id);
    ids constant bigint[] := pgmind._list_later_versions(caller.space, memory.id);
begin
    update pgmind._memory as m set pinned = coalesce(pin.pinned, true)
    where m.space = caller.space and m.id = any(ids) and pgmind._can_modify(caller, m.audience, m.author_id);
    if not found then
        return false;
    end if;
    perform pgmind._write_audit_log(caller, case when pin.pinned is false then 'unpinned' else 'pinned' end, ids);
    return true;
end
$$;

comment on function pgmind.pin is
'Keep a memory and its later versions from going dormant, or stop doing so. False if there is no such memory.';
