-- The `updates` part of check: _inferred_update must agree with the published candidates. A dismissed row is the
-- user's decision, and is always valid.
create or replace function pgmind._find_invalid_updates(in_space text)
returns table (predecessor_id bigint, successor_id bigint)
language sql stable as $$
    select pair.predecessor_id, pair.successor_id
    from (
        select u.predecessor_id, u.successor_id, u.is_dismissed, true, false, false
        from pgmind._inferred_update as u
        where u.space = in_space
        union all
        select u.successor_id, u.predecessor_id, true, false, false, false
        from pgmind._inferred_update as u
        where u.space = in_space and u.is_dismissed
        union all
        select c.predecessor_id, c.successor_id, false, false, c.probability is not null, c.state <> 'published'
        from pgmind._update_candidate as c
        where c.space = in_space
    ) as pair (predecessor_id, successor_id, is_dismissed, is_stored, is_expected, is_in_progress)
    group by pair.predecessor_id, pair.successor_id
    having not bool_or(pair.is_dismissed or pair.is_in_progress)
        and bool_or(pair.is_stored) <> bool_or(pair.is_expected)
        -- The candidates of a deleted memory stay until the next maintain.
        and exists (
            select from pgmind._get_memory(in_space, pair.predecessor_id) as older
            cross join pgmind._get_memory(in_space, pair.successor_id) as newer
        )
$$;

create or replace function pgmind._repair_updates(in_space text) returns void
language plpgsql as $$
declare
    pair record;
begin
    for pair in select * from pgmind._find_invalid_updates(in_space) loop
        delete from pgmind._inferred_update as u
        where u.space = in_space and u.predecessor_id = pair.predecessor_id and u.successor_id = pair.successor_id;
        update pgmind._update_candidate as c set state = 'classified'
        where c.space = in_space and c.predecessor_id = pair.predecessor_id and c.successor_id = pair.successor_id;
    end loop;
    perform pgmind._publish_updates(in_space);
end
$$;
