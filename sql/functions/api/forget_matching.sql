create or replace function pgmind.forget_matching(
    space text default null, dry_run boolean default true, tags text[] default null, category text default null,
    since timestamptz default null, until timestamptz default null, discovered_since date default null,
    discovered_until date default null, as_of timestamptz default null, any_tags text[] default null,
    exclude_tags text[] default null, metadata jsonb default null, metadata_path text default null,
    thread text default null, speaker text default null, source text default null
) returns table (id bigint, content text, state text)
language sql security definer set search_path = pg_catalog, pg_temp as $$
    select * from pgmind._forget_matching(
        pgmind._authorize_caller(space, 'write'),
        pgmind._build_filters(
            tags, category, since, until, discovered_since, discovered_until, as_of, any_tags, exclude_tags,
            metadata, metadata_path, thread, speaker, source, false
        ),
        dry_run is not false
    )
$$;

comment on function pgmind.forget_matching is
'Delete the memories that match the filters of list_memories, in any state, as forget would delete each. It returns
them, with the earlier versions that go with them. Nothing is deleted unless `dry_run` is false. Only explicit tags
match, and an agent deletes only what it wrote. At least one filter other than `exclude_tags` is required.';
