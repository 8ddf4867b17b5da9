-- The tags that retag must not infer for a memory. A hash, so that a forgotten tag leaves no text here.
create table pgmind._dismissed_tag (
    space text collate "C" not null,
    memory_id bigint not null,
    tag_hash bigint not null,
    primary key (space, memory_id, tag_hash),
    foreign key (space, memory_id) references pgmind._memory on delete cascade
);
