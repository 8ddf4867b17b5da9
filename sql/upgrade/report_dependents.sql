-- Runs when a function could not be replaced, and names the user's objects that prevented it.
do $$
declare
    dependents constant text := (
        select string_agg(distinct o.type || ' ' || o.identity, '; ')
        from pg_depend as d
        left join pg_rewrite as r on r.tableoid = d.classid and r.oid = d.objid
        cross join pg_identify_object(
            case when r.oid is null then d.classid else 'pg_class'::regclass end, coalesce(r.ev_class, d.objid), 0
        ) as o
        inner join pg_proc as p on d.refclassid = p.tableoid and d.refobjid = p.oid
        where p.pronamespace = 'pgmind'::regnamespace and d.deptype = 'n'
            and coalesce(o.schema, '') !~ '^pgmind(_cluster|_shard_\d+)?$'
    );
begin
    if dependents is not null then
        raise exception 'the upgrade changes the signature of a function that these objects depend on: %', dependents
            using errcode = 'PM001', hint = 'Drop them, upgrade, and create them again.';
    end if;
end
$$;
