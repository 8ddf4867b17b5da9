-- A new version may add parameters and result columns to a function, which Postgres allows only by dropping it. So
-- the user's views and SQL-standard functions that call one get placeholder bodies, which keep their owners, grants and
-- dependents. reattach_dependents.sql restores the definitions.
do $$
declare
    is_extension constant boolean := current_setting('pgmind.install_as_extension', true) = 'on';
    search_path constant text := current_setting('search_path');
    dependent record;
    commands text[] := '{}';
begin
    set local search_path = pg_catalog;  -- so that every name in a definition is schema-qualified
    for dependent in
        with callers as (
            select d.classid, d.objid from pg_depend as d
            inner join pg_proc as p on d.refclassid = p.tableoid and d.refobjid = p.oid
            where p.pronamespace = 'pgmind'::regnamespace and d.deptype = 'n'
        ),

        objects as (
            select
                c.relnamespace as schema_id, c.relowner as owner_id, 'view ' || c.oid::regclass as identity,
                v.header || pg_get_viewdef(c.oid) as definition,
                v.header || 'select ' || coalesce((
                    select string_agg(format('null::%s%s as %I', format_type(a.atttypid, a.atttypmod),
                        ' collate ' || nullif(a.attcollation, 0)::regcollation, a.attname), ', ' order by a.attnum)
                    from pg_attribute as a where a.attrelid = c.oid
                ), '') || ' from pgmind._install where false' as placeholder  -- as in clear.sql
            from pg_rewrite as r
            inner join pg_class as c on c.oid = r.ev_class and c.relkind = 'v'
            cross join format('create or replace view %s %s as ', c.oid::regclass,
                'with (' || array_to_string(c.reloptions, ', ') || ')') as v (header)
            where (r.tableoid, r.oid) in (select * from callers)
            union all
            select
                p.pronamespace, p.proowner, 'routine ' || p.oid::regprocedure, pg_get_functiondef(p.oid),
                replace(pg_get_functiondef(p.oid), pg_get_function_sqlbody(p.oid), $body$as ''$body$)
            from pg_proc as p
            where (p.tableoid, p.oid) in (select * from callers) and p.prosqlbody is not null
        )

        select * from objects
        where schema_id <> 'pgmind'::regnamespace and pg_has_role(owner_id, 'usage')
    loop
        commands := commands || dependent.definition;
        if is_extension then  -- an extension's script may replace only the extension's members
            execute 'alter extension pgmind add ' || dependent.identity;
            commands := commands || ('alter extension pgmind drop ' || dependent.identity);
        end if;
        execute dependent.placeholder;
    end loop;
    perform set_config('pgmind.reattach_commands', commands::text, true);
    perform set_config('search_path', search_path, true);
end
$$;
