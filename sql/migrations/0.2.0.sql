-- Table changes from 0.1.0. This file is the body of a PL/pgSQL block, and no function of pgmind exists when it runs.

-- Standard names for tables and columns.
declare
    renamed record;
begin
    for renamed in
        select * from (
            values ('_upkeep', '_space_maintenance'), ('_use', '_recall_log'), ('_transition', '_reembed_state'),
            ('_tag_pass', '_retag_state')
        ) as names (old_name, new_name)
    loop
        execute format('alter table pgmind.%I rename to %I', renamed.old_name, renamed.new_name);
        execute format('alter index if exists pgmind.%s_pkey rename to %s_pkey', renamed.old_name, renamed.new_name);
    end loop;

    for renamed in
        select * from (
            values ('_space', 'lane', 'index_partition'), ('_vector', 'lane', 'index_partition'),
            ('_tag', 'gained', 'is_inferred'), ('_memory', 'held_since', 'valid_from'),
            ('_memory', 'asks', 'is_question'), ('_memory', 'mentioned', 'mentioned_days'),
            ('_model', 'centre', 'centroid'), ('_model', 'query_centre', 'query_centroid')
        ) as names (table_name, old_name, new_name)
    loop
        execute format('alter table pgmind.%I rename %I to %I', renamed.table_name, renamed.old_name, renamed.new_name);
    end loop;

    -- Postgres 18 names a not-null constraint after its table and column.
    for renamed in
        select t.relname, c.conname, format('%s_%s_not_null', t.relname, a.attname) as new_name
        from pg_constraint as c
        inner join pg_class as t on t.oid = c.conrelid
        inner join pg_attribute as a on a.attrelid = c.conrelid and a.attnum = c.conkey[1]
        where c.connamespace = 'pgmind'::regnamespace and c.contype = 'n' and starts_with(t.relname, '_')
    loop
        continue when renamed.conname = renamed.new_name;
        begin
            execute format('alter table pgmind.%I rename constraint %I to %I',
                renamed.relname, renamed.conname, renamed.new_name);
        exception when feature_not_supported then null;  -- an extension may refuse, and nothing uses these names
        end;
    end loop;
end;

alter index pgmind._use_space rename to _recall_log_space;
alter index pgmind._memory_held rename to _memory_valid_from;

-- The state may hold tags of forgotten memories. Without it, the next retag pass is a full one.
delete from pgmind._retag_state;

-- Identity and versions.
alter table pgmind._memory add column external_id text collate "C";
alter table pgmind._memory add column resumed_during tstzmultirange;
alter table pgmind._memory add column is_temporary boolean not null default false;
create index _memory_replaced_by on pgmind._memory (space, replaced_by) where replaced_by is not null;
create index _memory_external_id on pgmind._memory (space, external_id, audience, valid_from, id)
where external_id is not null;

alter table pgmind._agent add column read_spaces text[] not null default '{}';

alter table pgmind._memory drop constraint _memory_space_fkey;
alter table pgmind._memory add column is_replacement_explicit boolean not null default false;
alter table pgmind._restatement add column expires_at timestamptz;
alter table pgmind._restatement add column tags text[] not null default '{}';
-- 0.1.0 recorded no expiry for a restatement.
update pgmind._restatement as r set expires_at = m.expires_at
from pgmind._memory as m
where m.space = r.space and m.id = r.memory_id and m.expires_at is not null;

-- maintain and writes fill the match keys of existing memories, so that the upgrade does not parse every text.
create table pgmind._match_key (
    space text collate "C" not null,
    memory_id bigint not null,
    key bigint not null,
    subject_key bigint not null,
    ends_at timestamptz not null,  -- after this the memory is permanently replaced; infinity for the last version
    primary key (space, memory_id, key)
);

create index _match_key_lookup on pgmind._match_key (space, key, subject_key, ends_at) where key is not null;
alter table pgmind._match_key alter column space set (n_distinct = 1);
alter table pgmind._space add column unindexed_through_id bigint;
update pgmind._space as s
set unindexed_through_id = (select max(m.id) from pgmind._memory as m where m.space = s.space);

alter table pgmind._memory add column deduplicate boolean not null default true;

-- Inferred updates.
create table pgmind._inferred_update (
    space text collate "C" not null,
    predecessor_id bigint not null,
    successor_id bigint not null,
    probability real not null check (probability between 0 and 1),
    is_dismissed boolean not null default false,
    primary key (space, predecessor_id, successor_id),
    foreign key (space, predecessor_id) references pgmind._memory on delete cascade,
    foreign key (space, successor_id) references pgmind._memory on delete cascade
);

create index _inferred_update_successor on pgmind._inferred_update (space, successor_id) where successor_id is not null;

create table pgmind._update_feed (
    space text collate "C" primary key,
    written_at timestamptz not null,
    last_change_id bigint not null,
    max_confirmed_at timestamptz,
    has_queue boolean not null,
    is_client_classified boolean not null default false
);

create table pgmind._update_queue (
    space text collate "C" not null,
    memory_id bigint not null,
    is_backfill boolean not null,
    primary key (space, memory_id)
);

create table pgmind._update_candidate (
    space text collate "C" not null,
    successor_id bigint not null,
    predecessor_id bigint not null,
    input_digest bigint not null,
    similarity real not null,
    probability real,
    state text not null check (state in ('pending', 'classified', 'published', 'obsolete')),
    primary key (space, successor_id, predecessor_id)
);

create index _update_candidate_predecessor on pgmind._update_candidate (space, predecessor_id)
where predecessor_id is not null;
create index _update_candidate_open on pgmind._update_candidate (space, state, successor_id) where state <> 'published';

create table pgmind._classifier (
    only_row boolean primary key default true check (only_row),
    location text not null,
    failed_at timestamptz,
    error text
);

alter table pgmind._inferred_update alter column space set (n_distinct = 1);
alter table pgmind._update_feed alter column space set (n_distinct = 1);
alter table pgmind._update_queue alter column space set (n_distinct = 1);
alter table pgmind._update_candidate alter column space set (n_distinct = 1);

-- The terms of explicit tags.
create table pgmind._tag_term (
    space text collate "C" not null,
    memory_id bigint not null,
    audience bigint not null,
    term text collate "C" not null,
    primary key (space, memory_id, term),
    foreign key (space, memory_id) references pgmind._memory on delete cascade
);

-- _extract_terms does not exist yet, so the tags are split at ASCII punctuation and stemmed here. maintain
-- replaces these approximate rows.
insert into pgmind._tag_term (space, memory_id, audience, term)
select distinct t.space, t.memory_id, m.audience, term
from pgmind._tag as t
inner join pgmind._memory as m on m.space = t.space and m.id = t.memory_id
inner join pgmind._space as s on s.space = t.space
cross join pgmind._install as i
cross join regexp_split_to_table(t.tag, '[[:punct:][:space:]]+') as word
cross join unnest(ts_lexize(
    ('pg_catalog.' || replace(
        coalesce(s.settings ->> 'language', i.settings ->> 'language', 'english') || '_stem', 'simple_stem', 'simple'
    ))::regdictionary,
    word
)) as term
where not t.is_inferred;

create index _tag_term_postings on pgmind._tag_term (space, term, audience, memory_id) where term is not null;
alter table pgmind._tag_term alter column space set (n_distinct = 1);

-- Indexes for the filters speaker, source, metadata and metadata_path.
create index _memory_speaker on pgmind._memory (space, speaker) where speaker is not null;
create index _memory_source on pgmind._memory (space, hashtext(source)) where hashtext(source) is not null;
create index _memory_metadata on pgmind._memory using gin (metadata jsonb_path_ops) with (gin_pending_list_limit = 64)
where metadata <> '{}';

-- For exclude_tags: memories that were stored with the same tags are adjacent.
create index _memory_tag_set on pgmind._memory (space, hash_array_extended(tags_origin, 0))
where hash_array_extended(tags_origin, 0) is not null;

-- For metadata_path. Derived from _memory.metadata; see index/metadata_values.sql.
create table pgmind._metadata_value (
    space text collate "C" not null,
    memory_id bigint not null,
    path_hash bigint not null,
    is_multivalued boolean not null,  -- whether the memory has another value at this path
    sort_key numeric not null,
    primary key (space, memory_id, path_hash, sort_key),
    foreign key (space, memory_id) references pgmind._memory on delete cascade
);

create index _metadata_value_range on pgmind._metadata_value (space, path_hash, is_multivalued, sort_key, memory_id)
where sort_key is not null;
alter table pgmind._metadata_value alter column sort_key set statistics 0;
alter table pgmind._metadata_value alter column space set (n_distinct = 1);

-- Marks the metadata as not indexed, until _index_upgraded_memories reaches it.
insert into pgmind._metadata_value (space, memory_id, path_hash, is_multivalued, sort_key)
select space, id, 0, false, 0 from pgmind._memory where metadata <> '{}';

-- The list positions of deleted memories.
create table pgmind._tombstone (
    space text collate "C" not null,
    memory_id bigint not null,
    audience bigint not null,
    created_at timestamptz not null,
    deleted_at timestamptz not null default now(),
    primary key (space, memory_id)
);

alter table pgmind._tombstone alter column space set (n_distinct = 1);

-- The memories that build_context considers whatever their age and wording.
create index _memory_prominent on pgmind._memory (space, pinned, importance, id) where pinned or importance > 0.5;

-- Imported documents.
alter table pgmind._imported add column is_adopted boolean not null default false;

create table pgmind._document_row (
    space text collate "C" not null,
    importer bigint not null,
    document uuid not null,
    key uuid not null,
    directory uuid,
    ordinal int,
    section uuid,
    was_removed boolean not null default false,
    predecessor_id bigint,
    primary key (space, importer, document, key)
);

create index _document_row_key on pgmind._document_row (space, key) where ordinal is not null;
create index _document_row_removed on pgmind._document_row (space, document) where was_removed;

alter table pgmind._document_row alter column space set (n_distinct = 1);

-- Inferred tags that a user has rejected.
create table pgmind._dismissed_tag (
    space text collate "C" not null,
    memory_id bigint not null,
    tag_hash bigint not null,
    primary key (space, memory_id, tag_hash),
    foreign key (space, memory_id) references pgmind._memory on delete cascade
);

alter table pgmind._dismissed_tag alter column space set (n_distinct = 1);

-- A pair that restore separated must not be inferred again. Other rivals were only similar texts, and the classifier
-- examines those memories anyway.
insert into pgmind._inferred_update (space, predecessor_id, successor_id, probability, is_dismissed)
select distinct m.space, m.id, m.rival_id, 0::real, true
from pgmind._audit as a
inner join pgmind._memory as m on m.space = a.space and m.id = a.subject_id
inner join pgmind._memory as successor on successor.space = m.space and successor.id = m.rival_id
where a.action = 'restored' and m.replaced_at is null;

alter table pgmind._memory drop column rival_id;

-- An empty name is no longer a valid space. Rows are copied, because a sharded table can't update its key.
declare
    new_name text := 'unnamed';
    suffix int := 1;
    space_table record;
begin
    if exists (select from pgmind._space where space = '') or exists (select from pgmind._audit where space = '') then
        while exists (select from pgmind._space where space = new_name)
            or exists (select from pgmind._audit where space = new_name)
        loop
            suffix := suffix + 1;
            new_name := 'unnamed_' || suffix;
        end loop;
        for space_table in
            select t.oid::regclass as name,
                string_agg(quote_ident(a.attname), ', ') filter (where a.attname <> 'space') as columns
            from pg_class as t
            inner join pg_attribute as a on a.attrelid = t.oid and a.attnum > 0 and not a.attisdropped
            where t.relnamespace = 'pgmind'::regnamespace and t.relkind = 'r'
            group by t.oid
            having bool_or(a.attname = 'space')
            order by t.relname <> '_space', t.relname <> '_memory'
        loop
            execute format('insert into %1$s (space, %2$s) select %3$L, %2$s from %1$s where space = %4$L',
                space_table.name, space_table.columns, new_name, '');
        end loop;
        for space_table in
            select t.oid::regclass as name from pg_class as t
            inner join pg_attribute as a on a.attrelid = t.oid and a.attname = 'space'
            where t.relnamespace = 'pgmind'::regnamespace and t.relkind = 'r'
            order by t.relname = '_space'
        loop
            execute format('delete from %s where space = %L', space_table.name, '');
        end loop;
        raise warning 'pgmind: the space with an empty name has been renamed to "%"', new_name;
    end if;
end;

-- Batches of memories whose similarity edges a bulk write left to maintain.
create table pgmind._edge_queue (
    space text collate "C" not null,
    first_id bigint not null,
    audience bigint not null,
    queued_at timestamptz not null,
    ids bigint[] not null,
    -- The model and the results of the neighbour search, with one element per edge. Null until it has run.
    model smallint,
    from_ids bigint[],
    to_ids bigint[],
    weights real[],
    primary key (space, first_id)
);

alter table pgmind._edge_queue alter column space set (n_distinct = 1);

-- maintain finds its work without reading idle spaces.
create table pgmind._write_log (
    space text collate "C" not null,
    id uuid not null default gen_random_uuid(),
    primary key (space, id)
);

alter table pgmind._write_log alter column space set (n_distinct = 1);
insert into pgmind._write_log (space) select s.space from pgmind._space as s;

alter table pgmind._space_maintenance add column is_large boolean not null default false;
create index _space_maintenance_due on pgmind._space_maintenance (due_at);
create index _space_maintenance_large on pgmind._space_maintenance (space) where is_large;
create index _space_upgrading on pgmind._space (space) where unindexed_through_id is not null;
create index _update_feed_queued on pgmind._update_feed (space) where has_queue;

-- No planner statistics for users' text. Setting a column to its own type deletes those that exist, without a rewrite.
declare
    text_column record;
begin
    for text_column in
        select
            a.attrelid::regclass as table_name, a.attname, format_type(a.atttypid, a.atttypmod) as type_name,
            ' collate ' || nullif(a.attcollation, 0)::regcollation as collate_clause,
            exists (
                select from pg_stats as s
                where (s.schemaname, s.tablename, s.attname) = ('pgmind', t.relname, a.attname)
            ) as has_statistics
        from pg_class as t
        inner join pg_attribute as a on a.attrelid = t.oid
        where t.relnamespace = 'pgmind'::regnamespace and t.relkind = 'r' and a.attname in (
            'content', 'source', 'thread', 'speaker', 'external_id', 'metadata', 'fingerprint', 'terms', 'term', 'tags',
            'tags_origin', 'tag', 'rules', 'name', 'verb', 'relation', 'id_in_file'
        ) and t.relname not in ('_agent', '_model', '_classifier')
    loop
        begin
            execute format('alter table %s alter column %I set statistics 0',
                text_column.table_name, text_column.attname);
        exception when feature_not_supported then  -- an extension refused, so its attach.sql makes the change
            perform set_config('pgmind.deferred_alters', concat(
                current_setting('pgmind.deferred_alters', true),
                format(e'%s alter %2$I set statistics 0, alter %2$I type %3$s%4$s\n', text_column.table_name,
                    text_column.attname, text_column.type_name, text_column.collate_clause)
            ), true);
            continue;
        end;
        if text_column.has_statistics then
            execute format('alter table %s alter column %I type %s%s',
                text_column.table_name, text_column.attname, text_column.type_name, text_column.collate_clause);
        end if;
    end loop;
end;

-- Finds an identical record among many with one text and time.
drop index pgmind._memory_fingerprint;
create index _memory_fingerprint on pgmind._memory (
    space, fingerprint, created_at, hash_record_extended((metadata, tags_origin, external_id, author_id), 0), (id + 0)
) where fingerprint is not null;
