create or replace function pgmind.settings(space text default null)
returns table (name text, value jsonb, description text)
language plpgsql stable security definer set search_path = pg_catalog, pg_temp as $$
declare
    caller constant pgmind._caller := pgmind._authorize_caller(space, 'read');
    effective constant jsonb := to_jsonb(
        pgmind._get_settings(case when caller.agent_id is null then space else caller.space end)
    );
begin
    return query
    select a.attname::text collate "default", effective -> a.attname::text, col_description(a.attrelid, a.attnum)
    from pg_attribute as a
    where a.attrelid = 'pgmind._default_settings'::regclass
    order by a.attnum;
end
$$;

comment on function pgmind.settings is 'Every setting with its value: for one space, or for the database.';
