-- Rows of files that were stored already, so that a second import doesn't state them again. `importer` is an
-- agent's id, or 0 for an admin: no agent can detect another's imports.
create table pgmind._imported (
    space text collate "C" not null,
    importer bigint not null,
    key uuid not null,
    memory_id bigint not null,
    is_adopted boolean not null default false,  -- an item has named it as its previous_key
    primary key (space, importer, key),
    foreign key (space, memory_id) references pgmind._memory on delete cascade
);

create index _imported_memory on pgmind._imported (space, memory_id) where memory_id is not null;

-- Maps a file's ids to this database's ids for the duration of an import.
create table pgmind._import_id (
    space text collate "C" not null,
    run uuid not null,
    kind text not null check (kind in ('agent', 'memory')),
    id_in_file text collate "C" not null,
    id bigint,  -- null for an agent that the importer may not write as
    mapped_at timestamptz not null default now(),
    primary key (space, run, kind, id_in_file)
);

create index _import_id_taken on pgmind._import_id (space, id, run) where id is not null;

-- The rows of each imported document, so that the next import finds what was edited or removed. Paths are digests.
create table pgmind._document_row (
    space text collate "C" not null,
    importer bigint not null,
    document uuid not null,
    key uuid not null,  -- as in _imported
    directory uuid,  -- the imported directory that contained the document
    ordinal int,  -- null once the row has left the document
    section uuid,
    was_removed boolean not null default false,  -- stays true if the row returns
    predecessor_id bigint,
    primary key (space, importer, document, key)
);

create index _document_row_key on pgmind._document_row (space, key) where ordinal is not null;
create index _document_row_removed on pgmind._document_row (space, document) where was_removed;
