create or replace function pgmind.forget_space(space text) returns bigint
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    caller constant pgmind._caller := pgmind._authorize_caller(space, 'admin');
begin
    if space is null then
        perform pgmind._raise_error('invalid', 'forget_space needs the name of a space');
    end if;
    return pgmind._forget_space(caller);
end
$$;

comment on function pgmind.forget_space is
'Delete every memory of a space, and return how many. Its agents, settings and audit log stay. For admins.';
