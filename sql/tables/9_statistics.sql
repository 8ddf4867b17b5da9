-- One generic plan serves every space, so it is planned for a space that fills the table. With many small spaces, the
-- planner would otherwise consider a scan of a whole space cheap.
do $$
declare
    by_space regclass;
begin
    for by_space in
        select t.oid from pg_class as t
        inner join pg_attribute as a on a.attrelid = t.oid and a.attname = 'space'
        where t.relnamespace = 'pgmind'::regnamespace and t.relkind = 'r'
            and t.relname not in ('_space', '_corpus', '_agent')
    loop
        execute format('alter table %s alter column space set (n_distinct = 1)', by_space);
    end loop;
end
$$;

-- Planner statistics keep sample values, which would outlast forget. So no column with users' text has any.
do $$
declare
    text_column record;
begin
    for text_column in
        select a.attrelid::regclass as table_name, a.attname from pg_class as t
        inner join pg_attribute as a on a.attrelid = t.oid
        where t.relnamespace = 'pgmind'::regnamespace and t.relkind = 'r' and a.attname in (
            'content', 'source', 'thread', 'speaker', 'external_id', 'metadata', 'fingerprint', 'terms', 'term', 'tags',
            'tags_origin', 'tag', 'rules', 'name', 'verb', 'relation', 'id_in_file'
        ) and t.relname not in ('_agent', '_model', '_classifier')
    loop
        execute format('alter table %s alter column %I set statistics 0', text_column.table_name, text_column.attname);
    end loop;
end
$$;
