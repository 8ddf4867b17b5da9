-- Deletes every memory of the caller's space and all that is derived from them, and returns their number.
create or replace function pgmind._forget_space(caller pgmind._caller) returns bigint
language plpgsql as $$
declare
    deleted_count bigint := 0;
    ids bigint[];
    table_name regclass;
begin
    perform pgmind._lock_space(caller.space);
    perform pgmind._clear_retag_state(caller.space);

    -- In batches, because a statement keeps its cascades in memory.
    for ids in select array_agg(m.id) from pgmind._memory as m where m.space = caller.space group by m.id / 10000 loop
        delete from pgmind._memory as m where m.space = caller.space and m.id = any(ids);
        deleted_count := deleted_count + cardinality(ids);
    end loop;
    -- From the catalog, so that no table that is added later keeps a forgotten space's text.
    for table_name in
        select t.oid from pg_class as t
        inner join pg_attribute as a on a.attrelid = t.oid and a.attname = 'space'
        where t.relnamespace = 'pgmind'::regnamespace and t.relkind = 'r'
            and t.relname not in ('_memory', '_space', '_agent', '_audit')
    loop
        execute format('delete from %s where space = $1', table_name) using caller.space;
    end loop;
    delete from pgmind._space as s where s.space = caller.space and s.settings = '{}';

    perform pgmind._write_audit_log(caller, 'forgot_space', '{null}');
    return deleted_count;
end
$$;
