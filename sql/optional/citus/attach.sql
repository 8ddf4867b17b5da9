-- Runs after an install or an upgrade. On a distributed database, distributes new tables and regenerates the code.
do $$
declare
    parts text[];
    shard_key text;
begin
    if to_regclass('pgmind._id_shift') is null then
        return;
    end if;
    perform pgmind._distribute_schema(null);

    -- Each line has a sharded table and ALTER TABLE subcommands that Citus refused in a migration.
    for parts in select regexp_matches(current_setting('pgmind.deferred_alters', true), '^(\S+) (.+)$', 'gn') loop
        foreach shard_key in array pgmind_cluster.list_shard_keys() loop
            execute pgmind._build_routed_query(shard_key, true, '_execute($1)', 'f::text') using format(
                'alter table %s_%s %s', parts[1], get_shard_id_for_distribution_column(parts[1], shard_key), parts[2]
            );
        end loop;
        -- New shards copy the coordinator's table. Only the first subcommand applies there, as it has no rows.
        set local citus.enable_ddl_propagation = off;
        execute format('alter table %s %s', parts[1], split_part(parts[2], ', ', 1));
        set local citus.enable_ddl_propagation = on;
    end loop;
    perform set_config('pgmind.deferred_alters', '', true);
end
$$;
