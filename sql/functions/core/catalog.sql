-- The names of the functions and views without a leading underscore.
create or replace function pgmind._list_public_names() returns setof name
language sql stable as $$
    select proname from pg_proc where pronamespace = 'pgmind'::regnamespace and proname !~ '^_'
    union
    select relname from pg_class
    where relnamespace = 'pgmind'::regnamespace and relname !~ '^_' and relkind in ('v', 'm')
$$;
