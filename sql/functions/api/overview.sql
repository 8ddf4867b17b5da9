create or replace function pgmind.overview(
    space text default null, tags text[] default null, category text default null, agent text default null
) returns table (facet text, value text, memories bigint)
language plpgsql stable security definer set search_path = pg_catalog, pg_temp as $$
begin
    return query select * from pgmind._count_facets(pgmind._authorize_caller(space, 'read'), tags, category, agent);
end
$$;

comment on function pgmind.overview is
'Counts of memories by state, and of live ones by strength (bands of 0.2, or dormant), category, visibility and agent.
The filters are those of browse. A write is counted at once; in a large space, decay and the tags that retag infers are
as of maintain''s last refresh.';
