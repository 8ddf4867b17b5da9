create or replace function pgmind.version() returns text
language sql stable security definer set search_path = pg_catalog, pg_temp as $$
    select version from pgmind._install where only_row
$$;

comment on function pgmind.version is 'The version of the installed schema.';
