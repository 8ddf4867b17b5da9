-- A number of memories that agree in everything that overview and tag_statistics count.
create type pgmind._memory_group as (
    state text,
    category text,
    agent text,  -- empty for an admin
    band text,  -- the lower bound of the strength band, or 'dormant'
    tag_hashes bigint[],
    explicit_tag_hashes bigint[],
    memories bigint
);
