-- The memories that match `scope` in any state and that the caller may forget, with the versions that go with them.
-- Unless `is_dry_run`, it deletes them.
create or replace function pgmind._forget_matching(caller pgmind._caller, scope pgmind._filters, is_dry_run boolean)
returns table (id bigint, content text, state text)
language plpgsql as $$
declare
    stats pgmind._corpus_statistics;
    matching_ids bigint[];
    matching_id bigint;
begin
    if pgmind._count_selecting_filters(scope) = 0 then
        perform pgmind._raise_error('invalid', 'forget_matching needs a non-empty filter other than exclude_tags',
            'forget_space deletes a whole space.');
    elsif not is_dry_run then
        perform pgmind._lock_and_get_memory(caller, null);
    end if;
    stats := pgmind._get_corpus_statistics(caller.space, caller.agent_id);
    scope := pgmind._bind_filters(scope, caller.space, stats.audiences);
    scope.extra_states := case when scope.as_of is null then '{replaced,expired}'::text[] end;

    matching_ids := array(
        select m.id
        from (
            select distinct unnest(
                coalesce(
                    pgmind._list_filter_candidates(scope, stats.memories / 4), pgmind._scan_matching_ids(scope)
                )
            )
        ) as listed (id)
        cross join pgmind._get_memory_in_scope(scope, listed.id) as m
        where pgmind._can_forget(caller, m.author_id)
        order by m.valid_from desc, m.id desc  -- a later version takes its predecessors with it
    );
    return query
    select m.id, case when caller.can_read then m.content end, pgmind._get_state(m, null)
    from (
        select distinct unnest(pgmind._list_versions_through(matching))
        from unnest(matching_ids) as listed (id)
        cross join pgmind._get_memory(caller.space, listed.id) as matching
        -- The chain of a matching successor includes this one's.
        where (
            pgmind._is_permanently_replaced(matching) and matching.replaced_by in (select unnest(matching_ids))
        ) is not true
    ) as forgotten (id)
    cross join pgmind._get_memory(caller.space, forgotten.id) as m
    where pgmind._can_forget(caller, m.author_id)
    order by m.created_at desc, m.id desc;

    if not is_dry_run then
        foreach matching_id in array matching_ids loop
            perform pgmind._forget_memory(caller, m) from pgmind._get_memory(caller.space, matching_id) as m;
        end loop;
    end if;
end
$$;
