create table pgmind._memory (
    space text collate "C" not null,  -- no foreign key: a bulk write inserts before it locks _space
    id bigint not null,
    audience bigint not null,  -- 0 for the whole space, an agent's id, or -1 for admins alone
    author_id bigint,  -- null for an admin
    created_at timestamptz not null,
    expires_at timestamptz,
    -- The first and last time that it was stated. store/versions.sql explains the version model.
    valid_from timestamptz not null,
    confirmed_at timestamptz not null,
    replaced_at timestamptz,
    replaced_by bigint,
    is_replacement_explicit boolean not null default false,  -- false if an exact rule set replaced_by
    resumed_during tstzmultirange,  -- when it is live again after replaced_at, because a temporary successor expired
    is_temporary boolean not null default false,  -- whether its predecessors are live again once it expires
    lineage bigint,  -- shared by the versions of one fact; null while there is only one
    importance float8 not null check (importance between 0 and 1),
    discovered_on date not null,
    confirmed_on date not null,
    turn int,  -- its position in the thread
    length int not null,  -- in terms
    substance real not null,
    deduplicate boolean not null default true,  -- store's argument; if false, only the statement key is indexed
    is_question boolean not null,
    has_number boolean not null,
    has_name boolean not null,
    pinned boolean not null default false,
    category text not null check (category in ('fact', 'strategy', 'assumption', 'failure')),
    thread text collate "C",
    speaker text,
    mentioned_days datemultirange,  -- the days that its text refers to
    terms jsonb not null,  -- {term: occurrences}, and {@word: 0} for each word of the speaker's name
    fingerprint uuid not null,
    content text not null,
    source text not null,
    tags_origin text[] not null,
    metadata jsonb not null,
    external_id text collate "C",
    primary key (space, id)
) with (toast_tuple_target = 8160);

-- Every index starts with the space, so with a small table's statistics the planner may choose the wrong one.
-- A predicate, even one that is always true, restricts each to the queries that compare its column.
create index _memory_kind on pgmind._memory (space, audience, category) where category is not null;
create index _memory_valid_from on pgmind._memory (space, valid_from) where valid_from is not null;
create index _memory_created on pgmind._memory (space, created_at, id) where created_at is not null;
create index _memory_discovered on pgmind._memory (space, discovered_on) where discovered_on is not null;
create index _memory_mentioned on pgmind._memory (space, lower(mentioned_days)) where mentioned_days is not null;
create index _memory_turn on pgmind._memory (space, thread, audience, turn) where thread is not null;
create index _memory_author on pgmind._memory (space, author_id, created_at, id) where author_id is not null;
create index _memory_lineage on pgmind._memory (space, lineage, replaced_at) where lineage is not null;
create index _memory_replaced_by on pgmind._memory (space, replaced_by) where replaced_by is not null;
create index _memory_external_id on pgmind._memory (space, external_id, audience, valid_from, id)
where external_id is not null;
-- The expressions are for _find_identical_memory.
create index _memory_fingerprint on pgmind._memory (
    space, fingerprint, created_at, hash_record_extended((metadata, tags_origin, external_id, author_id), 0), (id + 0)
) where fingerprint is not null;

-- Each later time that a memory was stated, with its own provenance.
create table pgmind._restatement (
    space text collate "C" not null,
    memory_id bigint not null,
    digest uuid not null,  -- identifies a repeated call, which adds no row
    author_id bigint,
    created_at timestamptz not null,
    discovered_on date not null,
    source text not null,
    expires_at timestamptz,
    content text,  -- null if identical to the memory's
    tags text[] not null default '{}',
    metadata jsonb not null,
    primary key (space, memory_id, digest),
    foreign key (space, memory_id) references pgmind._memory on delete cascade
);

-- Callers write the explicit rows and retag writes the inferred ones, so neither waits for the other.
create table pgmind._tag (
    space text collate "C" not null,
    memory_id bigint not null,
    tag text collate "C" not null,
    is_inferred boolean not null,
    primary key (space, memory_id, tag, is_inferred),
    foreign key (space, memory_id) references pgmind._memory on delete cascade
);

create index _tag_members on pgmind._tag (space, tag, memory_id) where tag is not null;

-- The index of language/compare/match_keys.sql. Messages have no rows. _delete_memories removes a memory's rows.
create table pgmind._match_key (
    space text collate "C" not null,
    memory_id bigint not null,
    key bigint not null,
    subject_key bigint not null,
    ends_at timestamptz not null,  -- after this the memory is permanently replaced; infinity for the last version
    primary key (space, memory_id, key)
);

create index _match_key_lookup on pgmind._match_key (space, key, subject_key, ends_at) where key is not null;
