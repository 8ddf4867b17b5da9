-- Citus can't plan the refresh of the materialized views, so each becomes an empty one with the same columns. Their
-- readers then count on demand.
create or replace function pgmind._empty_materialized_views() returns void
language plpgsql as $$
declare
    item record;
begin
    for item in
        select oid::regclass::text as name, pgmind._format_columns(oid, 'null::%2$s as %1$I') as outputs
        from pg_class
        where relnamespace = 'pgmind'::regnamespace and relkind = 'm' and starts_with(relname, '_')
        order by oid desc
    loop
        execute format('drop materialized view %s', item.name);
        execute format('create materialized view %s as select %s where false', item.name, item.outputs);
    end loop;
end
$$;

-- An upgrade has just recreated them, and grants.sql refreshes those that are not populated.
select pgmind._empty_materialized_views() where pgmind._is_distributed();
