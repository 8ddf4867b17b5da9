-- Not a security definer: converting `supersedes` to JSON may run a cast that the caller has defined.
create or replace function pgmind.store(
    content text,
    source text default null,
    space text default null,
    tags text[] default null,
    category text default null,
    importance float8 default null,
    created_at timestamptz default null,
    discovered_on date default null,
    expires_at timestamptz default null,
    visibility text default null,
    supersedes anycompatible default null::bigint,
    thread text default null,
    speaker text default null,
    metadata jsonb default null,
    embedding vector default null,
    external_id text default null,
    deduplicate boolean default true
) returns table (id bigint, action text, similar_ids bigint[])
language plpgsql set search_path = pg_catalog, pg_temp rows 1 as $$
begin
    return query select * from pgmind.store_many(jsonb_build_array(jsonb_build_object(
        'content', content, 'source', source, 'tags', tags, 'category', category, 'importance', importance,
        'created_at', created_at, 'discovered_on', discovered_on, 'expires_at', expires_at,
        'visibility', visibility, 'supersedes', supersedes, 'thread', thread, 'speaker', speaker,
        'metadata', metadata, 'embedding', embedding::text, 'external_id', external_id, 'deduplicate', deduplicate
    )), space);
end
$$;

comment on function pgmind.store is
'Store one fact. `source`, how it was learned, is required. `supersedes` is an id or an array of ids. The same
`external_id` again makes a new version, and `deduplicate => false` always makes a new memory. The action is new,
reinforced (already known), merged (adds detail), replaced (a new value) or unchanged (an equal record); similar_ids are
the live memories that it may outdate.';
