create or replace function pgmind.tag_statistics(
    space text default null, top_k int default 100, tags text[] default null, category text default null,
    agent text default null
) returns table (tag text, memories bigint, gained bigint, travels boolean, implies text[])
language plpgsql stable security definer set search_path = pg_catalog, pg_temp as $$
begin
    return query
    select * from pgmind._list_tag_statistics(
        pgmind._authorize_caller(space, 'read'), coalesce(top_k, 100), tags, category, agent
    );
end
$$;

comment on function pgmind.tag_statistics is
'The most frequent tags: how many live memories have each, how many of those `gained` it from retag and, as of the
last pass, whether it propagates (`travels`) and which tags it implies. The filters are those of overview.';
