create or replace function pgmind.login(key text)
returns table (agent text, space text, can_read boolean, can_write boolean)
language plpgsql security definer set search_path = pg_catalog, pg_temp rows 1 as $$
begin
    if coalesce(key, '') = '' then
        perform pgmind._raise_error('key', 'the key is unknown or revoked');
    end if;
    perform set_config('pgmind.key', key, true);
    return query
    select c.agent, c.space, c.can_read, c.can_write from pgmind._identify_caller() as c where not c.is_admin;
    if not found then
        perform pgmind._raise_error('key', 'the key is unknown or revoked');
    end if;
    perform pgmind._open_login_guard();
end
$$;

comment on function pgmind.login is
'Act as the agent that holds this key until the transaction ends. Call it after BEGIN, or in one statement with the call
that needs it; on its own in autocommit it is an error. Nothing carries over to the next client of a pooled
connection.';
