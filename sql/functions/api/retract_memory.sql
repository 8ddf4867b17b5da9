create or replace function pgmind.retract_memory(id bigint, space text default null) returns boolean
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    caller constant pgmind._caller := pgmind._authorize_caller(space, 'write');
    memory constant pgmind._memory := pgmind._lock_and_get_memory(caller, id);
begin
    if memory.id is null then
        return false;
    end if;
    perform pgmind._check_forget_permission(caller, memory, 'retract');
    perform pgmind._delete_versions(caller, memory, array[id], true);
    perform pgmind._write_audit_log(caller, 'retracted', array[id]);
    return true;
end
$$;

comment on function pgmind.retract_memory is
'Delete a wrong version, and make the version that it replaced live again. False if there is no such memory. For its
author or an admin.';
