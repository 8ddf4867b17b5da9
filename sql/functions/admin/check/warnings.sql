-- Known defects of the server's software. The installed library decides, even before ALTER EXTENSION UPDATE.
create or replace function pgmind._list_server_warnings() returns text[]
language sql stable as $$
    select array(
        select format('pgvector %s can corrupt an HNSW index, or fail an insert, during vacuum. '
            'Update it to 0.8.4 or later; for the embedded server, run `pgmind upgrade --runtime`.', default_version)
        from pg_available_extensions
        where name = 'vector' and string_to_array(substring(default_version from '^[\d.]*\d'), '.')::int[] < '{0,8,4}'
    )
$$;

create or replace function pgmind._raise_server_warnings() returns void
language plpgsql as $$
declare
    warning_text text;
begin
    foreach warning_text in array pgmind._list_server_warnings() loop
        raise warning '%', warning_text;
    end loop;
end
$$;
