create or replace function pgmind.link(
    id bigint, other_id bigint, space text default null, relation text default null, weight float8 default null
) returns void
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
begin
    perform pgmind._link_memories(pgmind._authorize_caller(space, 'write'), id, other_id, relation, weight, true);
end
$$;

comment on function pgmind.link is
'Join two memories, so that recalling one brings up the other. `relation` says how (default "related"), and `weight`
how firmly, from 0 to 1 (default 1). Linking again sets a new weight, and 0 removes the link. Whoever can read both
memories sees it, and their later versions inherit it. A memory can have 100 links.';
