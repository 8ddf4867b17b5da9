/*
A document is a file whose rows have no ids. Its "document" record precedes its items and lists their keys in order.
Compared with the list of the last import, a row is kept, added or removed. Where as many rows were added as removed
between the same kept rows of one section, they are edits, and each new row supersedes the old one.
*/

-- Whether only imports have stated a memory, and no document holds it any more.
create or replace function pgmind._is_orphaned_import(caller pgmind._caller, memory pgmind._memory) returns boolean
language plpgsql stable as $$
declare
    keys constant uuid[] := array(
        select i.key from pgmind._imported as i where i.space = caller.space and i.memory_id = memory.id
    );
begin
    return pgmind._can_forget(caller, memory.author_id)
        and (select count(*) from pgmind._restatement as r where r.space = caller.space and r.memory_id = memory.id)
            < greatest(cardinality(keys), 1)
        and not exists (
            select from pgmind._document_row as d
            where d.space = caller.space and d.key = any(keys) and d.ordinal is not null
        );
end
$$;

-- Handles the memory of a row that has left a document. `successor_key` is the key of its edited text, if it has one.
-- Returns the memory's id if it becomes history without a successor.
create or replace function pgmind._remove_document_row(
    caller pgmind._caller, removed pgmind._document_row, successor_key uuid, is_complete boolean
) returns setof bigint
language plpgsql as $$
declare
    memory constant pgmind._memory := pgmind._read_memory(caller.space, coalesce((
        select i.memory_id from pgmind._imported as i
        where i.space = caller.space and i.importer = removed.importer and i.key = removed.key
    ), removed.predecessor_id));  -- an edit that was never stored
    is_edited constant boolean := successor_key is not null and not exists (
        select from pgmind._imported as i
        where i.space = caller.space and i.importer = removed.importer and i.key = successor_key
    );
begin
    if memory.id is null or not (is_edited or is_complete) or not pgmind._is_orphaned_import(caller, memory) then
        return;
    end if;
    -- If the text returns, it is a new statement.
    delete from pgmind._imported as i
    where i.space = caller.space and i.memory_id = memory.id and i.importer = removed.importer;
    if memory.replaced_at is not null then
        return;
    elsif is_edited then
        update pgmind._document_row as d set predecessor_id = memory.id
        where d.space = caller.space and d.importer = removed.importer and d.document = removed.document
            and d.key = successor_key;
    else
        perform pgmind._set_successor(memory, null, greatest(now(), memory.valid_from), true);
        perform pgmind._write_audit_log(caller, 'replaced', array[memory.id]);
        return next memory.id;
    end if;
end
$$;

-- For each removed row, its key and the key of the row that replaces it. A hunk is named by the kept row before it.
create or replace function pgmind._diff_document(
    old_keys uuid[], old_sections uuid[], new_keys uuid[], new_sections uuid[]
) returns table (removed_key uuid, successor_key uuid)
language sql immutable as $$
    with listed as (
        select r.*, count(*) over (partition by r.key) > 1 as is_kept
        from (
            select false as is_new, o.* from unnest(old_keys, old_sections) with ordinality as o (key, section, n)
            union all
            select true, a.* from unnest(new_keys, new_sections) with ordinality as a (key, section, n)
        ) as r
    ),

    anchored as (
        select l.*, max(l.n) filter (where l.is_kept) over (partition by l.is_new, l.section order by l.n) as anchor
        from listed as l
    ),

    hunks as (
        select
            array_agg(a.key order by a.n) filter (where not a.is_new) as removed_keys,
            array_agg(a.key order by a.n) filter (where a.is_new) as added_keys
        from anchored as a
        where not a.is_kept
        group by a.section, case when a.is_new then new_keys[a.anchor] else old_keys[a.anchor] end
    )

    select p.removed_key, p.added_key
    from hunks as h
    cross join unnest(
        h.removed_keys, case when cardinality(h.added_keys) = cardinality(h.removed_keys) then h.added_keys end
    ) as p (removed_key, added_key)
$$;

-- With `is_complete`, a removed row becomes history. Otherwise the file may be an extract, or another batch under the
-- same name: only edits count, and only if some row was kept.
create or replace function pgmind._update_document(
    caller pgmind._caller, in_document uuid, in_directory uuid, keys uuid[], sections uuid[], is_complete boolean
) returns setof bigint
language plpgsql as $$
declare
    in_importer constant bigint := coalesce(caller.agent_id, 0);
    old_keys uuid[];
    old_sections uuid[];
    removed_keys uuid[];
    successor_keys uuid[];
    removed pgmind._document_row;
begin
    select array_agg(d.key order by d.ordinal), array_agg(d.section order by d.ordinal) into old_keys, old_sections
    from pgmind._document_row as d
    where d.space = caller.space and d.importer = in_importer and d.document = in_document and d.ordinal is not null;
    select array_agg(c.removed_key), array_agg(c.successor_key) into removed_keys, successor_keys
    from pgmind._diff_document(old_keys, old_sections, keys, sections) as c;

    insert into pgmind._document_row as d (space, importer, document, key, directory, ordinal, section)
    select distinct on (r.key) caller.space, in_importer, in_document, r.key, in_directory, r.n, r.section
    from unnest(keys, sections) with ordinality as r (key, section, n)
    order by r.key, r.n
    on conflict (space, importer, document, key) do update
    set ordinal = excluded.ordinal, directory = coalesce(excluded.directory, d.directory)
    where d.ordinal is distinct from excluded.ordinal
        or excluded.directory is not null and d.directory is distinct from excluded.directory;

    for n in 1 .. coalesce(cardinality(removed_keys), 0) loop
        select * into removed from pgmind._document_row as d
        where d.space = caller.space and d.importer = in_importer and d.document = in_document
            and d.key = removed_keys[n];
        update pgmind._document_row as d set ordinal = null, was_removed = true, predecessor_id = null
        where d.space = caller.space and d.importer = in_importer and d.document = in_document
            and d.key = removed_keys[n];
        if is_complete or cardinality(removed_keys) < cardinality(old_keys) then
            return query select pgmind._remove_document_row(caller, removed, successor_keys[n], is_complete);
        end if;
    end loop;
end
$$;

create or replace function pgmind._compute_digests(elements jsonb) returns uuid[]
language sql stable as $$
    select array(
        select pgmind._compute_digest(e.value)
        from jsonb_array_elements(elements) with ordinality as e (value, n)
        order by e.n
    )
$$;

create or replace function pgmind._import_document(caller pgmind._caller, fields jsonb) returns setof bigint
language plpgsql as $$
begin
    perform pgmind._check_text('path', fields ->> 'path');
    if jsonb_typeof(fields -> 'keys') is distinct from 'array'
        or jsonb_array_length(fields -> 'sections') <> jsonb_array_length(fields -> 'keys')
    then
        perform pgmind._raise_error('invalid', 'keys must be an array, and sections an array of the same length');
    end if;
    return query select pgmind._update_document(
        caller, pgmind._compute_digest(fields -> 'path'), pgmind._compute_digest(nullif(fields -> 'directory', 'null')),
        pgmind._compute_digests(fields -> 'keys'), pgmind._compute_digests(fields -> 'sections'),
        (fields ->> 'is_complete')::boolean is true
    );
end
$$;

-- Empties the documents that a directory had at an earlier import, and that `documents` does not list.
create or replace function pgmind._import_directory(caller pgmind._caller, fields jsonb) returns setof bigint
language plpgsql as $$
declare
    in_directory constant uuid := pgmind._compute_digest(fields -> 'path');
    known_documents constant uuid[] := array(
        select distinct d.document from pgmind._document_row as d
        where d.space = caller.space and d.importer = coalesce(caller.agent_id, 0) and d.directory = in_directory
            and d.ordinal is not null
    );
begin
    if jsonb_typeof(fields -> 'documents') is distinct from 'array' then
        perform pgmind._raise_error('invalid', 'documents must be an array of paths');
    end if;
    return query select pgmind._update_document(caller, deleted.document, null, '{}', '{}', true)
    from (
        select unnest(known_documents) except select unnest(pgmind._compute_digests(fields -> 'documents'))
    ) as deleted (document);
end
$$;

-- Makes an edited row supersede its old text. De-duplication would fold a shortened row back into that text, and
-- a dated row into any removed text that was valid on its date.
create or replace function pgmind._apply_document_edit(caller pgmind._caller, in_key uuid, item pgmind._item)
returns pgmind._item
language plpgsql stable as $$
declare
    listed pgmind._document_row;
    predecessor pgmind._memory;
begin
    for listed in
        select * from pgmind._document_row as d
        where d.space = caller.space and d.key = in_key and d.ordinal is not null
            and d.importer = coalesce(caller.agent_id, 0)
    loop
        if listed.predecessor_id is not null or item.is_dated and exists (
            select from pgmind._document_row as d
            where d.space = caller.space and d.importer = listed.importer and d.document = listed.document
                and d.was_removed
        ) then
            item.deduplicate := false;
        end if;
        continue when listed.predecessor_id is null;
        predecessor := pgmind._read_memory(caller.space, listed.predecessor_id);
        if predecessor.id is not null and predecessor.replaced_at is null
            and item.audience in (0, predecessor.audience)
        then
            item.supersedes := item.supersedes || predecessor.id;
        end if;
    end loop;
    return item;
end
$$;
