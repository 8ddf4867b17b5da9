-- Recalls, until maintain aggregates them into _usage. Unlogged, so that a recall never waits for the disk; a crash
-- costs a few minutes of reinforcement and no memory.
create unlogged table pgmind._recall_log (
    space text collate "C" not null,
    used_at timestamptz not null,
    agent_id bigint,
    memory_ids bigint[] not null
);

create index _recall_log_space on pgmind._recall_log (space);

-- Only maintain writes these two tables, so it never locks a row that store needs.
create table pgmind._usage (
    space text collate "C" not null,
    memory_id bigint not null,
    recalls float8 not null default 0,  -- fractional: a hit passes a share to its neighbours
    last_used_at timestamptz,
    dormant_at timestamptz,
    primary key (space, memory_id),
    foreign key (space, memory_id) references pgmind._memory on delete cascade
);

create table pgmind._active_day (
    space text collate "C" not null,
    day date not null,
    primary key (space, day)
);
