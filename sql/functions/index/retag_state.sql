/*
Deletes the space's retag state, which contains tag names, so the next pass is a full one. Call it before memories are
deleted or lose tags. With `ids`, it does nothing unless one of those memories has an explicit tag.
*/
create or replace function pgmind._clear_retag_state(in_space text, ids bigint[] default null) returns void
language plpgsql as $$
begin
    if ids is null or exists (
        select from pgmind._tag as t where t.space = in_space and t.memory_id = any(ids) and not t.is_inferred
    ) then
        -- A delete alone would miss the uncommitted row of a concurrent first pass.
        perform pgmind._lock_retag_state(in_space, audience)
        from unnest(array(select c.audience from pgmind._corpus as c where c.space = in_space order by 1)) as audience;
        delete from pgmind._retag_state as s where s.space = in_space;
    end if;
end
$$;

-- Locks an audience's row until the transaction ends, inserting one that matches no pass if there is none.
create or replace function pgmind._lock_retag_state(in_space text, in_audience bigint) returns void
language plpgsql as $$
begin
    insert into pgmind._retag_state (space, audience, last_change, passed_at, basis, pruned, rules)
    values (in_space, in_audience, 0, now(), '', false, '{}')
    on conflict (space, audience) do update set pruned = false where false;
end
$$;
