-- The terms of each memory's explicit tags, so that keyword search finds a memory by them. Derived from _tag.
create table pgmind._tag_term (
    space text collate "C" not null,
    memory_id bigint not null,
    audience bigint not null,
    term text collate "C" not null,
    primary key (space, memory_id, term),
    foreign key (space, memory_id) references pgmind._memory on delete cascade
);

create index _tag_term_postings on pgmind._tag_term (space, term, audience, memory_id) where term is not null;

-- Indexes for the filters speaker, source, metadata and metadata_path. A source may exceed a B-tree's key size.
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

-- The sort key of each deleted memory, so that list_memories can resume after an id that has since been forgotten.
create table pgmind._tombstone (
    space text collate "C" not null,
    memory_id bigint not null,
    audience bigint not null,
    created_at timestamptz not null,
    deleted_at timestamptz not null default now(),
    primary key (space, memory_id)
);
