-- Fails on a fault in the body of a function. To sqlfluff a body is only a string, and the install doesn't check it.
-- The psql variable layer_functions lists, as a|b, the functions of the optional layers, which this server lacks.
create extension if not exists plpgsql_check schema pg_catalog;
set search_path = pg_catalog;  -- as in a call
set lint.layer_functions = :'layer_functions';

do $$
declare
    layer_call constant text := format('pgmind\.(%s)\(', current_setting('lint.layer_functions'));
    routine record;
    faults text[] := '{}';
begin
    for routine in
        select p.oid, p.proname, p.prosrc, l.lanname
        from pg_proc as p inner join pg_language as l on p.prolang = l.oid
        where p.pronamespace = 'pgmind'::regnamespace and p.prorettype <> 'trigger'::regtype
    loop
        if routine.lanname = 'plpgsql' then
            faults := faults || array(
                select format('%s, line %s: %s', routine.proname, c.lineno, c.message)
                from plpgsql_check_function_tb(routine.oid, fatal_errors => false, extra_warnings => false) as c
                where c.message !~ layer_call
                    and not (routine.prosrc ~ layer_call and c.message like 'record % is not assigned yet')
                    and c.message <> 'target type is different type than source type'  -- reported even for '{}'
            );
        elsif routine.lanname = 'sql' then
            begin
                execute pg_get_functiondef(routine.oid);
            exception when others then
                faults := faults || format('%s: %s', routine.proname, sqlerrm);
            end;
        end if;
    end loop;
    if faults <> '{}' then
        raise exception e'faults in function bodies:\n%', array_to_string(faults, e'\n');
    end if;
end
$$;
