-- The agent whose key is in pgmind.key or, without a key, an admin. No row for any other caller.
create or replace function pgmind._identify_caller()
returns table (agent_id bigint, agent text, space text, can_read boolean, can_write boolean, is_admin boolean)
language plpgsql stable rows 1 as $$
declare
    key constant text := current_setting('pgmind.key', true);
begin
    perform from pgmind._agent where false;  -- every call's first lock: new calls queue here during an upgrade
    if key <> '' then
        if current_setting('pgmind.has_unused_login', true) = 'on' then
            perform pgmind._close_login_guard();
        end if;
        return query
        select a.id, a.name, a.space, a.can_read, a.can_write, false
        from pgmind._agent as a
        where a.key_hash = pgmind._hash_key(key);
    elsif has_function_privilege(pgmind._get_calling_role(), 'pgmind.forget_space(text)'::regprocedure, 'execute') then
        perform pgmind._reject_call_before_login();
        can_read := true;
        can_write := true;
        is_admin := true;
        return next;
    end if;
end
$$;
