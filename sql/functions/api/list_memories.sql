-- requires: views
create or replace function pgmind.list_memories(
    space text default null, top_k int default 100, after_id bigint default null, tags text[] default null,
    category text default null, since timestamptz default null, until timestamptz default null,
    discovered_since date default null, discovered_until date default null, as_of timestamptz default null,
    any_tags text[] default null, exclude_tags text[] default null, metadata jsonb default null,
    metadata_path text default null, thread text default null, speaker text default null, source text default null,
    inferred_tags boolean default true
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
    ids := pgmind._list_page_ids(caller, filters, coalesce(top_k, 100), after_id, true);
    return query
    select * from pgmind.memories as m where m.space = caller.space and m.id = any(ids)
    order by m.created_at desc, m.id desc;
end
$$;

comment on function pgmind.list_memories is
'A page of live memories, dormant ones included, newest first. For the next page, pass the last id as `after_id`.
A memory must match every filter: all of `tags`, one of `any_tags`, none of `exclude_tags` (explicit tags only, if
`inferred_tags` is false), `category`, `thread`, `speaker`, `source`, the inclusive bounds on its dates, `metadata` by
containment, and the jsonpath predicate `metadata_path`. `as_of` lists what was live at that time.';
