-- Derived from _memory under the space's lock. They hold many rows per memory, and a foreign key check on each
-- would cost more than the insert, so _delete_memories removes them itself.

create table pgmind._vector (
    space text collate "C" not null,
    memory_id bigint not null,
    audience bigint not null,
    model smallint not null,
    part smallint not null,  -- the window of the text, from 0
    index_partition smallint,  -- its HNSW index; null in a small space, and until maintain indexes it
    embedding halfvec not null,
    primary key (space, memory_id, model, part)
);

alter table pgmind._vector alter column embedding set storage plain;
create index _vector_unindexed on pgmind._vector (space, model) where index_partition is null;

create table pgmind._term (
    space text collate "C" not null,
    term text collate "C" not null,
    audience bigint not null,
    memories bigint not null,
    primary key (space, term, audience)
) with (fillfactor = 80);

-- In key order, a term's strongest and newest postings come last, so a search can stop early.
create table pgmind._posting (
    space text collate "C" not null,
    term text collate "C" not null,
    audience bigint not null,
    density real not null,
    memory_id bigint not null,
    primary key (space, term, audience, density, memory_id)
);
