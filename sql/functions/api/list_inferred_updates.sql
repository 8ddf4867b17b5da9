create or replace function pgmind.list_inferred_updates(
    space text default null, top_k int default 100, after_successor_id bigint default null,
    after_predecessor_id bigint default null, dismissed boolean default false
) returns table (
    predecessor_id bigint, predecessor_content text, predecessor_stated_at timestamptz,
    successor_id bigint, successor_content text, successor_stated_at timestamptz,
    probability real, is_dismissed boolean
)
language plpgsql stable security definer set search_path = pg_catalog, pg_temp as $$
declare
    caller constant pgmind._caller := pgmind._authorize_caller(space, 'read');
    max_id constant bigint := 9223372036854775807;
begin
    perform pgmind._check_top_k(top_k);
    return query
    select
        older.id, older.content, older.confirmed_at, newer.id, newer.content, newer.confirmed_at,
        u.probability, u.is_dismissed
    from pgmind._inferred_update as u
    cross join pgmind._get_memory(caller.space, u.predecessor_id) as older
    cross join pgmind._get_memory(caller.space, u.successor_id) as newer
    where u.space = caller.space and u.successor_id <= coalesce(after_successor_id, max_id)
        and (u.successor_id is distinct from after_successor_id or u.predecessor_id < after_predecessor_id)
        and (dismissed is null or u.is_dismissed = dismissed)
        and pgmind._can_read(older.audience, caller.agent_id) and pgmind._can_read(newer.audience, caller.agent_id)
        and pgmind._get_state(older::pgmind._memory, null) <> 'replaced'
        and (u.is_dismissed or pgmind._is_inference_valid(older::pgmind._memory, newer::pgmind._memory))
    order by u.successor_id desc, u.predecessor_id desc
    limit coalesce(top_k, 100);
end
$$;

comment on function pgmind.list_inferred_updates is
'The inferred updates between memories that the caller may read, newest first, for review: supersede_memory confirms
one and restore dismisses it. For the next page, pass the two ids of the last row. `dismissed` lists the dismissed ones
instead, and null lists both.';
