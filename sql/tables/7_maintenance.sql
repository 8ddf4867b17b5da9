-- The progress of retag and maintain. Both read the audit log as a change feed.

-- The last pass over one audience's memories. Without a row, the next pass is a full one.
create table pgmind._retag_state (
    space text collate "C" not null,
    audience bigint not null,
    last_change bigint not null,  -- in _audit
    passed_at timestamptz not null,
    basis text not null,  -- the model and the language
    pruned boolean not null,
    rules jsonb not null,  -- see _build_tag_rule
    primary key (space, audience)
);

create index _memory_expiry on pgmind._memory (space, expires_at) where expires_at is not null;

-- A row for each write, until maintain has caught up with its space. So maintain reads no idle space, and as writers
-- only append, they never wait for it.
create table pgmind._write_log (
    space text collate "C" not null,
    id uuid not null default gen_random_uuid(),
    primary key (space, id)
);

-- The last maintenance run of each space.
create table pgmind._space_maintenance (
    space text collate "C" primary key,
    ran_at timestamptz not null,
    due_at timestamptz not null,  -- if nothing is written, recalled or configured before then
    -- The space's write time, settings and last audit id when the run started.
    written_at timestamptz not null,
    settings jsonb not null,
    last_change bigint not null,
    decayed_at timestamptz,
    retagged_at timestamptz,
    failures jsonb not null,  -- {task: {at, error}}, each until the task next succeeds
    is_large boolean not null default false  -- whether the materialized views cover it
);

create index _space_maintenance_due on pgmind._space_maintenance (due_at);
create index _space_maintenance_large on pgmind._space_maintenance (space) where is_large;

-- The last run of the database-wide tasks.
create table pgmind._maintenance (
    only_row boolean primary key default true check (only_row),
    ran_at timestamptz not null,
    refreshed_at timestamptz,
    refresh_took interval,
    failures jsonb not null
);
