-- Database-wide state.

create table pgmind._install (
    only_row boolean primary key default true check (only_row),
    version text not null default '',  -- this and the next two are set at the end of each install and upgrade
    layers text[] not null default '{}',
    public_names name[] not null default '{}',
    settings jsonb not null default '{}'
);

create table pgmind._model (
    id smallint primary key,
    name text not null,
    dimensions int not null,
    is_current boolean not null,
    location text,  -- the directory on the server that PL/Python loads it from
    -- Calibration: the mean passage and query vectors and, centred on them, the typical cosine of unrelated texts
    -- and of a query with its answer.
    centroid vector,
    query_centroid vector,
    unrelated float8 not null default 0,
    related float8 not null default 0.55
);

create unique index _model_current on pgmind._model (is_current) where is_current;

-- Memories, agents and lineages share one sequence, so an id is unique across all three.
create sequence pgmind._id;

insert into pgmind._install default values;
insert into pgmind._model (id, name, dimensions, is_current)
values (1, 'sentence-transformers/all-MiniLM-L6-v2', 384, true);
