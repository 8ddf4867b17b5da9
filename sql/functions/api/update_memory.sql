create or replace function pgmind.update_memory(
    id bigint,
    content text default null,
    tags text[] default null,
    metadata jsonb default null,
    category text default null,
    importance float8 default null,
    expires_at timestamptz default null,
    visibility text default null,
    space text default null,
    source text default null,
    embedding vector default null,
    embedding_windows jsonb default null,
    model text default null
) returns table ("id" bigint, action text, similar_ids bigint[])
language sql security definer set search_path = pg_catalog, pg_temp rows 1 as $$
    select * from pgmind._update_memory(pgmind._authorize_caller(space, 'write'), id, jsonb_build_object(
        'content', content, 'tags', tags, 'metadata', metadata, 'category', category, 'importance', importance,
        'expires_at', expires_at, 'visibility', visibility, 'source', source,
        'embedding', coalesce(embedding_windows, to_jsonb(embedding::text))
    ), model)
$$;

comment on function pgmind.update_memory is
'Edit a memory. New `content` makes a new version, whose id is returned; the other fields change in place. A null
argument changes nothing, `tags` and `metadata` replace the old ones, and `expires_at => ''infinity''` removes the
expiry. The action is replaced, updated or unchanged. Only its author or an admin may change `visibility`.
`embedding_windows` is an array with a vector for each window of a long text.';
