create or replace function pgmind.store_messages(
    messages jsonb,
    thread text,
    source text default null,
    space text default null,
    tags text[] default null,
    visibility text default null,
    metadata jsonb default null,
    model text default null
) returns table (id bigint, action text, similar_ids bigint[])
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    caller constant pgmind._caller := pgmind._authorize_caller(space, 'write');
begin
    return query select * from pgmind._store_messages(caller, messages, jsonb_build_object(
        'thread', thread, 'source', source, 'tags', tags, 'visibility', visibility, 'metadata', metadata
    ), model);
end
$$;

comment on function pgmind.store_messages is
'Store up to 10,000 chat messages in a thread. Each has a `role` and `content` (text or parts), and may have `name`,
`created_at`, `external_id`, `metadata` and `embedding`. Sending a conversation again adds only its new messages. There
is a row for each message: new, replaced, unchanged, or skipped (system and tool messages, and those without text).';
