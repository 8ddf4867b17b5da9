-- Applies classified and obsolete candidates to _inferred_update. A pair with a memory that is being deleted is left
-- for the next call. A dismissal says that both memories hold, so it covers the pair in either direction.
create or replace function pgmind._publish_updates(in_space text) returns void
language plpgsql as $$
declare
    candidate pgmind._update_candidate;
begin
    for candidate in
        select * from pgmind._update_candidate as c
        where c.space = in_space and c.state <> 'published' and c.state <> 'pending'
        for update skip locked
    loop
        if candidate.state = 'obsolete' or candidate.probability is null or exists (
            select from pgmind._inferred_update as u
            where u.space = in_space and u.predecessor_id = candidate.successor_id
                and u.successor_id = candidate.predecessor_id and u.is_dismissed
        ) then
            delete from pgmind._inferred_update as u
            where u.space = in_space and u.predecessor_id = candidate.predecessor_id
                and u.successor_id = candidate.successor_id and not u.is_dismissed;
        elsif exists (
            select from pgmind._lock_memory_key(in_space, candidate.predecessor_id) as older
            cross join pgmind._lock_memory_key(in_space, candidate.successor_id) as newer
        ) then
            insert into pgmind._inferred_update (space, predecessor_id, successor_id, probability)
            values (in_space, candidate.predecessor_id, candidate.successor_id, candidate.probability)
            on conflict (space, predecessor_id, successor_id) do update set probability = excluded.probability;
        else
            continue;
        end if;

        if candidate.state = 'obsolete' then
            delete from pgmind._update_candidate as c
            where c.space = in_space and c.successor_id = candidate.successor_id
                and c.predecessor_id = candidate.predecessor_id;
        else
            update pgmind._update_candidate as c set state = 'published'
            where c.space = in_space and c.successor_id = candidate.successor_id
                and c.predecessor_id = candidate.predecessor_id;
        end if;
    end loop;
end
$$;

-- The fast part of the `classify` task, given the result of _classify_spaces. It locks memories against deletion, so
-- it runs last in its transaction.
create or replace function pgmind._publish_spaces(outcomes jsonb) returns table (space text, task text, detail jsonb)
language plpgsql as $$
begin
    task := 'classify';
    for space, detail in select o.key, nullif(o.value, 'null') from jsonb_each(outcomes) as o loop
        begin
            perform pgmind._publish_updates(space);
        exception when others then
            detail := pgmind._build_error_outcome(sqlstate, sqlerrm);
        end;
        perform pgmind._record_space_outcome(space, task, detail);
        if detail is not null then
            return next;
        end if;
    end loop;
end
$$;
