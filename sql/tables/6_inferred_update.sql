-- A model's inference that `successor_id` makes `predecessor_id` outdated. It orders and marks recall's results, and
-- never hides a memory. A dismissed row stays, so that the pair is not inferred again.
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

-- The tables below hold the state of the pipeline in functions/admin/updates. Only maintenance writes them, and they
-- have no foreign keys, so that no writer waits for them while the classifier runs.

-- How far the pipeline has read a space's audit log. Without a row, all of the space's memories are queued.
create table pgmind._update_feed (
    space text collate "C" primary key,
    written_at timestamptz not null,  -- _space.written_at at the last read
    last_change_id bigint not null,
    max_confirmed_at timestamptz,  -- of the memories queued so far
    has_queue boolean not null,  -- whether _update_queue has rows of this space
    is_client_classified boolean not null default false  -- whether a client has ever supplied a classification
);

create index _update_feed_queued on pgmind._update_feed (space) where has_queue;

-- Memories whose candidate predecessors must be selected.
create table pgmind._update_queue (
    space text collate "C" not null,
    memory_id bigint not null,
    is_backfill boolean not null,  -- later memories may have been processed without it
    primary key (space, memory_id)
);

-- The pairs to classify, and their results, so that no pair is classified twice.
create table pgmind._update_candidate (
    space text collate "C" not null,
    successor_id bigint not null,
    predecessor_id bigint not null,
    input_digest bigint not null,  -- of the explicit tags, the only part of the classifier's input that can change
    similarity real not null,
    probability real,  -- null unless the pair is an update
    -- 'classified' and 'obsolete' rows have yet to be applied to _inferred_update.
    state text not null check (state in ('pending', 'classified', 'published', 'obsolete')),
    primary key (space, successor_id, predecessor_id)
);

create index _update_candidate_predecessor on pgmind._update_candidate (space, predecessor_id)
where predecessor_id is not null;
create index _update_candidate_open on pgmind._update_candidate (space, state, successor_id) where state <> 'published';

-- The update classifier. There is a row once it is registered to run in the database.
create table pgmind._classifier (
    only_row boolean primary key default true check (only_row),
    location text not null,  -- the directory on the server that PL/Python loads it from
    failed_at timestamptz,  -- the last failure to load it, until a load succeeds
    error text
);
