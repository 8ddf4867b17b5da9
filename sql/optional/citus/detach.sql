-- Runs before an upgrade or an uninstall, on the catalog of any earlier release. Drops the generated code, and converts
-- a restored dump of a distributed database into a single-server database.
do $$
declare
    has_citus constant boolean := exists (select from pg_extension where extname = 'citus');
    is_distributed boolean := false;
    log_level constant text := current_setting('client_min_messages');
    item record;
begin
    if to_regclass('pgmind._id_shift') is null then  -- only distribute creates it
        return;
    elsif has_citus then
        set local citus.multi_shard_modify_mode = sequential;  -- one connection per node, so each step sees the last
        is_distributed := exists (
            select from pg_dist_partition where logicalrelid = 'pgmind._space'::regclass and partmethod = 'h'
        );
    end if;

    if not is_distributed then
        -- The restored sequences are behind the ids that workers drew.
        perform setval(s.name, greatest(
            nextval(s.name),
            (select max(id) from pgmind._agent),
            (select max(greatest(id, subject_id)) from pgmind._audit),
            (select max(greatest(id, lineage)) from pgmind._memory),
            (select max(id) from pgmind._import_id)
        ))
        from unnest('{pgmind._id,pgmind._audit_id_seq}'::regclass[]) as s (name);

        for item in  -- distribute gives a full replica identity to unlogged tables only
            select oid::regclass as name from pg_class
            where relnamespace = 'pgmind'::regnamespace and relreplident = 'f' and starts_with(relname, '_')
        loop
            execute format('alter table %s set unlogged, replica identity default', item.name);
        end loop;
    end if;

    -- The restored views read no table, so Citus has marked them and their dependents for propagation. They are about
    -- to read local tables, which would make citus_add_node fail.
    if has_citus and not is_distributed then
        perform citus_unmark_object_distributed(o.classid, o.objid, o.objsubid, checkobjectexistence => false)
        from pg_dist_object as o
        where (o.classid, o.objid) in (
            with recursive dependents (classid, objid) as (
                select tableoid, oid from pg_class
                where relnamespace = 'pgmind'::regnamespace and relkind = 'v' and not starts_with(relname, '_')
                union
                select
                    case when r.oid is null then d.classid else 'pg_class'::regclass end, coalesce(r.ev_class, d.objid)
                from dependents as parent
                inner join pg_depend as d on d.refclassid = parent.classid and d.refobjid = parent.objid
                left join pg_rewrite as r on r.tableoid = d.classid and r.oid = d.objid
            )
            select * from dependents
        );
    end if;

    -- A cascade must not reach the public views, on which users' objects may depend. So the functions that they call
    -- move into the schema pgmind, where an upgrade or an uninstall drops them like any private function.
    for item in
        select p.proname, oidvectortypes(p.proargtypes) as types from pg_proc as p
        where p.pronamespace = to_regnamespace('pgmind_cluster') and exists (
            select from pg_depend as d
            where d.classid = 'pg_rewrite'::regclass and d.refclassid = p.tableoid and d.refobjid = p.oid
        )
    loop
        execute format('alter function pgmind_cluster.%1$s(%2$s) rename to _detached_%1$s', item.proname, item.types);
        execute format('alter function pgmind_cluster._detached_%s(%s) set schema pgmind', item.proname, item.types);
    end loop;

    set local client_min_messages = warning;
    for item in select nspname from pg_namespace where nspname ~ '^pgmind_(cluster|original|shard_\d+)$' loop
        execute format('drop schema %I cascade', item.nspname);
    end loop;
    if not is_distributed then
        drop table pgmind._id_shift;
    end if;
    perform set_config('client_min_messages', log_level, true);
end
$$;
