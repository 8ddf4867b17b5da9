-- Only under CREATE EXTENSION. pg_dump omits the rows of an extension's tables unless they are marked.

do $$
declare
    relation_id regclass;
begin
    for relation_id in
        select oid from pg_class
        where relnamespace = 'pgmind'::regnamespace and relkind in ('r', 'S') and relname ~ '^_'
    loop
        perform pg_extension_config_dump(relation_id, '');
    end loop;
end
$$;

-- A restore creates the extension first, so the dump's rows conflict with the two that the script inserts. This
-- trigger replaces those, and creates the restored model's indexes, which pg_dump omits.
create or replace function pgmind._restore_row() returns trigger
language plpgsql as $$
declare
    seed pgmind._model;
begin
    if tg_table_name = '_install' then
        update pgmind._install set settings = new.settings where only_row;
        return null;
    end if;
    delete from pgmind._model as m where m.id = new.id or m.is_current and new.is_current returning * into seed;
    if found then
        perform pgmind._drop_hnsw(seed);
    end if;
    if new.is_current then
        perform pgmind._create_hnsw(new);
    end if;
    return new;
end
$$;

create or replace trigger _restore before insert on pgmind._install for each row execute function pgmind._restore_row();
create or replace trigger _restore before insert on pgmind._model for each row execute function pgmind._restore_row();
