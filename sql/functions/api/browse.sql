-- requires: views
create or replace function pgmind.browse(
    space text default null, top_k int default 20, skip int default 0, sort text default 'newest',
    tags text[] default null, category text default null, agent text default null, since timestamptz default null,
    until timestamptz default null, discovered_since date default null, discovered_until date default null,
    as_of timestamptz default null, any_tags text[] default null, exclude_tags text[] default null,
    metadata jsonb default null, metadata_path text default null, thread text default null, speaker text default null,
    source text default null, inferred_tags boolean default true
) returns setof pgmind.memories
language plpgsql stable security definer set search_path = pg_catalog, pg_temp as $$
declare
    caller constant pgmind._caller := pgmind._authorize_caller(space, 'read');
    filters constant pgmind._filters := pgmind._build_filters(
        tags, category, since, until, discovered_since, discovered_until, as_of, any_tags, exclude_tags,
        metadata, metadata_path, thread, speaker, source, inferred_tags
    );
    ids bigint[];
begin
    perform pgmind._check_top_k(top_k);
    perform pgmind._check_choice('sort', sort, '{newest,oldest,strongest,weakest}');
    if skip < 0 then
        perform pgmind._raise_error('invalid', format('skip is %s, and must not be negative', skip));
    end if;
    ids := pgmind._list_browse_ids(
        caller, filters, agent, coalesce(sort, 'newest'), coalesce(top_k, 20), coalesce(skip, 0)
    );
    return query
    select * from pgmind.memories as m where m.space = caller.space and m.id = any(ids)
    order by array_position(ids, m.id);
end
$$;

comment on function pgmind.browse is
'A page of live memories, dormant ones included: the newest, oldest, strongest or weakest first. `agent` selects an
author, and the other filters are those of list_memories. In a large space, the order by strength has the decay as of
maintain''s last refresh.';
