create or replace function pgmind.forget(id bigint, space text default null) returns bigint
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    caller constant pgmind._caller := pgmind._authorize_caller(space, 'write');
    memory constant pgmind._memory := pgmind._lock_and_get_memory(caller, id);
begin
    if memory.id is null then
        return 0;
    elsif not pgmind._can_forget(caller, memory.author_id) and pgmind._delete_own_restatements(caller, id) then
        perform pgmind._write_audit_log(caller, 'forgot', array[id]);
        return 1;
    end if;
    perform pgmind._check_forget_permission(caller, memory, 'forget');
    return pgmind._forget_memory(caller, memory);
end
$$;

comment on function pgmind.forget is
'Delete a memory with the versions that it replaced, and return their number. A version that is still live stays, and
so does another author''s statement, unless the caller is an admin. For its author or an admin.';
