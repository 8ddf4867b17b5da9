-- The types that the steps of a call pass to each other.

create type pgmind._caller as (
    space text,
    agent_id bigint,  -- null for an admin
    can_read boolean
);

-- One item of store_many, validated and with its defaults filled in.
create type pgmind._item as (
    id bigint,
    ordinal int,  -- its position in the call, from 1
    audience bigint,
    author_id bigint,
    fingerprint uuid,
    content text,
    source text,
    tags text[],
    has_tags boolean,  -- whether the caller passed tags, even an empty array
    category text,
    stated_importance float8,
    created_at timestamptz,
    is_dated boolean,  -- whether the caller passed created_at
    discovered_on date,
    expires_at timestamptz,
    is_temporary boolean,
    supersedes bigint[],
    thread text,
    speaker text,
    metadata jsonb,
    external_id text,
    deduplicate boolean,
    vectors pgmind._halfvec[],
    -- Set by _analyze_item.
    mentioned_days datemultirange,
    subject_key bigint,
    index_keys bigint[],
    lookup_keys bigint[]
);

create type pgmind._outcome as (id bigint, action text, similar_ids bigint[]);

-- The outcome of storing one item. `displaced_items` are restatements that it separated from their memory.
create type pgmind._resolution as (id bigint, action text, displaced_items pgmind._item[]);

-- The subject of a memory's fact. `author_id` is null unless it is in the first person, and 0 for an admin.
create type pgmind._subject as (tags text[], metadata jsonb, author_id bigint);

create type pgmind._word_diff as (prefix text[], removed text[], added text[], suffix text[]);

-- Totals of the memories that a caller can read in a space.
create type pgmind._corpus_statistics as (
    space text,
    audiences bigint[],
    memories bigint,
    mean_length float8,
    model smallint,
    embedded bigint,
    centroid pgmind._floatvec
);

-- A vector prepared for many cosines around a centroid; see _compute_cosine.
create type pgmind._probe as (
    direction pgmind._halfvec,
    centroid pgmind._halfvec,
    centroid_projection float8,
    centroid_squared_norm float8
);
