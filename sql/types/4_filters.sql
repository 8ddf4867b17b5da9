-- Which memories a call may return. A null filter matches every memory. _build_filters makes one from a call's
-- arguments, and _get_exclusion_reason evaluates it.
create type pgmind._filters as (
    space text,
    audiences bigint[],
    extra_states text[],  -- the states that match besides live
    has_conditions boolean,  -- whether any of the following filters is set
    as_of timestamptz,
    tags text[],
    any_tags text[],
    exclude_tags text[],
    inferred_tags boolean,
    category text,
    since timestamptz,
    until timestamptz,
    discovered_since date,
    discovered_until date,
    metadata jsonb,
    metadata_path jsonpath,
    time_zone text,  -- the space's, if metadata_path calls a date or time method
    thread text,
    speaker text,
    source text
);
