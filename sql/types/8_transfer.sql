-- The types that the steps of an import pass to each other.

create type pgmind._import_outcome as (item int, id bigint, action text, problem text);

-- The fields of a "memory" record other than store's arguments.
create type pgmind._record_state as (
    id bigint,
    is_new boolean,
    replaced_at timestamptz,
    valid_from timestamptz,
    confirmed_at timestamptz,
    confirmed_on date,
    pinned boolean,
    recalls float8,
    last_used_at timestamptz,
    dormant_at timestamptz,
    tags_added text[],
    tags_gained text[]
);
