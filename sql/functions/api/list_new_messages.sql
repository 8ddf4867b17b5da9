create or replace function pgmind.list_new_messages(
    messages jsonb, thread text, space text default null, visibility text default null
) returns table (item int, content text)
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    caller constant pgmind._caller := pgmind._authorize_caller(space, 'write');
    defaults constant jsonb := jsonb_build_object('thread', thread, 'source', 'unused', 'visibility', visibility);
begin
    return query
    select i.ordinal, i.content
    from unnest(pgmind._filter_new_messages(caller, pgmind._parse_messages(caller, messages, defaults, null))) as i;
end
$$;

comment on function pgmind.list_new_messages is
'The position, from 1, and the text of each message that store_messages would store, so that a client embeds only
those.';
