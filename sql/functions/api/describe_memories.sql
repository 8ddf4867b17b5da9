create or replace function pgmind.describe_memories(ids bigint[], space text default null)
returns table (id bigint, state text, valid_during tstzmultirange, outdated_by bigint, explicit_tags text[])
language plpgsql stable security definer set search_path = pg_catalog, pg_temp as $$
declare
    caller constant pgmind._caller := pgmind._authorize_caller(space, 'read');
    scope pgmind._filters;
begin
    perform pgmind._check_id_count(ids);
    scope.space := caller.space;
    scope.audiences := (pgmind._get_corpus_statistics(caller.space, caller.agent_id)).audiences;
    return query
    select
        m.id,
        case when m.valid_from > pgmind._get_current_time_bound() then 'future' else pgmind._get_state(m, null) end,
        (tstzmultirange(tstzrange(m.valid_from, null)) - case
            when m.replaced_at is null then '{}'
            else tstzmultirange(tstzrange(m.replaced_at, null)) - coalesce(m.resumed_during, '{}')
        end) * tstzmultirange(tstzrange(null, m.expires_at)),
        (select s.id from pgmind._list_successors(scope, m.id) as s order by s.confirmed_at desc, s.id desc limit 1),
        array(
            select t.tag collate "default" from pgmind._list_explicit_tags(caller.space, m.id) as t (tag)
            order by array_position(m.tags_origin, t.tag collate "default"), t.tag
        )
    from unnest(ids) with ordinality as listed (id, n)
    cross join pgmind._get_memory(caller.space, listed.id) as m
    where pgmind._can_read(m.audience, caller.agent_id)
    order by listed.n;
end
$$;

comment on function pgmind.describe_memories is
'What the view `memories` omits, for each of `ids` that the caller may read: its state (`future` if it is not yet
valid), the periods in which it is live, the newer memory that replaces it or is inferred to, and its explicit tags,
those of restatements included.';
