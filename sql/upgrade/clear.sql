-- An upgrade begins by dropping everything that holds no data: functions, views and types. What the user's own objects
-- depend on stays, and is replaced in place.

-- Waiting for one table while holding another would deadlock with callers, so take all of them or start again.
-- _agent comes first, as it does in every public function, so that new calls wait there while they hold nothing.
do $$
declare
    original_timeout constant text := current_setting('lock_timeout');
    relations constant text := (
        select string_agg(oid::regclass::text, ', ' order by relname <> '_agent', relkind desc, oid) from pg_class
        where relnamespace = 'pgmind'::regnamespace and relkind in ('r', 'v') and (relkind = 'v' or relname ~ '^_')
    );
    foreign_object constant name := (
        select objects.name
        from (
            select proname from pg_proc where pronamespace = 'pgmind'::regnamespace
            union all
            select relname from pg_class where relnamespace = 'pgmind'::regnamespace and relkind in ('v', 'm')
        ) as objects (name)
        where objects.name !~ '^_' and objects.name not in (select unnest(public_names) from pgmind._install)
        limit 1
    );
begin
    if foreign_object is not null then
        raise exception 'pgmind.% is not pgmind''s own, and an upgrade would drop it', foreign_object
            using hint = 'Move it to another schema.';
    end if;
    for attempt in 1..11 loop
        begin
            -- Longer each time: a queue of writers must drain, and autovacuum is cancelled only after deadlock_timeout.
            perform set_config('lock_timeout', (250 * attempt)::text, true);
            execute 'lock table ' || relations;
            exit;
        exception when lock_not_available or deadlock_detected then
            if attempt = 11 then
                raise lock_not_available using message = 'a long transaction is using pgmind: try again later';
            end if;
            perform pg_sleep(0.25);
        end;
    end loop;
    perform set_config('lock_timeout', original_timeout, true);
end
$$;

do $$
declare
    command text;
    has_dropped boolean := true;
begin
    -- grants.sql restores the privileges that the user has granted.
    perform set_config('pgmind.granted', coalesce(jsonb_agg(g), '[]')::text, true)
    from (
        select o.name, a.grantee, a.is_grantable
        from (
            select proname, proacl, proowner from pg_proc where pronamespace = 'pgmind'::regnamespace
            union all
            select relname, relacl, relowner from pg_class where relnamespace = 'pgmind'::regnamespace and relkind = 'v'
        ) as o (name, acl, owner)
        cross join aclexplode(o.acl) as a
        where a.grantee not in (0, o.owner) and o.name !~ '^_' and a.privilege_type in ('SELECT', 'EXECUTE')
            and pg_get_userbyid(a.grantee) not in ('pgmind_agent', 'pgmind_admin')
    ) as g;

    -- Empties the public views, so that one which must stay depends on no function. Each still reads a table, so that
    -- an extension that replicates DDL treats it like the view that it replaces.
    for command in
        select format('create or replace view %s as select %s from pgmind._install where false',
            c.oid::regclass, string_agg(
            format('null::%s%s as %I', format_type(a.atttypid, a.atttypmod),
                ' collate ' || nullif(a.attcollation, 0)::regcollation, a.attname), ', ' order by a.attnum))
        from pg_class as c
        inner join pg_attribute as a on a.attrelid = c.oid
        where c.relnamespace = 'pgmind'::regnamespace and c.relkind = 'v' and c.relname !~ '^_'
        group by c.oid
    loop
        execute command;
    end loop;

    while has_dropped loop
        has_dropped := false;
        for command in
            select format('drop %s %s', replace(o.type, 'composite ', ''), o.identity)
            from pg_depend as d
            cross join pg_identify_object(d.classid, d.objid, 0) as o
            where d.refclassid = 'pg_namespace'::regclass and d.refobjid = 'pgmind'::regnamespace
                and o.type in (
                    'function', 'procedure', 'aggregate', 'view', 'materialized view', 'type', 'composite type'
                )
            order by d.objid desc
        loop
            begin
                execute command;
                has_dropped := true;
            exception when dependent_objects_still_exist then null;
            end;
        end loop;
    end loop;

    -- Every public object gets a comment, so grants.sql can drop those that this version leaves without one.
    for command in
        select format('comment on routine %s is null', oid::regprocedure) from pg_proc
        where pronamespace = 'pgmind'::regnamespace
        union all
        select format('comment on view %s is null', oid::regclass) from pg_class
        where relnamespace = 'pgmind'::regnamespace and relkind = 'v'
    loop
        execute command;
    end loop;
end
$$;
