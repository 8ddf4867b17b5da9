-- The graph has three kinds of edge. Each serves both directions, and its audience is that of its more private end.

-- Nearest neighbours, one row per pair. `from_id` is the memory whose search found the other.
create table pgmind._edge (
    space text collate "C" not null,
    from_id bigint not null,
    to_id bigint not null,
    audience bigint not null,
    weight real not null,
    primary key (space, from_id, to_id)
);

create index _edge_incoming on pgmind._edge (space, to_id, audience, weight, from_id) where to_id is not null;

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

-- Memories that share a name are joined on it at query time. A name therefore costs one row per memory, however many
-- memories contain it, and the edges do not depend on insertion order.
create table pgmind._name (
    space text collate "C" not null,
    memory_id bigint not null,
    audience bigint not null,
    is_subject boolean not null,
    name text collate "C" not null,
    verb text collate "C",  -- such as "depends on"; null for a subject or a bare mention
    primary key (space, memory_id, is_subject, name)
);

create index _name_holders on pgmind._name (space, name, audience, is_subject) include (memory_id, verb)
where name is not null;

-- Links that callers created. Unlike the other two kinds of edge, they cannot be rebuilt from the memories.
create table pgmind._link (
    space text collate "C" not null,
    from_id bigint not null,
    to_id bigint not null,
    audience bigint not null,
    weight real not null check (weight > 0 and weight <= 1),
    relation text collate "C" not null,
    primary key (space, from_id, to_id, relation)
);

create index _link_incoming on pgmind._link (space, to_id) where to_id is not null;
