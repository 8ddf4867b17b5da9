-- A thread's messages are numbered in order of time, separately for each audience.

create or replace function pgmind._get_last_turn(in_space text, in_thread text, in_audience bigint) returns int
language plpgsql stable as $$
begin
    return coalesce((
        select m.turn from pgmind._memory as m
        where m.space = in_space and m.thread = in_thread and m.audience = in_audience
        order by m.turn desc
        limit 1
    ), 0);
end
$$;

-- The last turn from `low` to `high` whose message is not later than `moment`, found by binary search.
create or replace function pgmind._find_turn_at(
    in_space text, in_thread text, in_audience bigint, moment timestamptz, low int, high int
) returns int
language plpgsql stable as $$
declare
    middle int;
begin
    while low < high loop
        middle := high - (high - low) / 2;
        if moment < (
            select m.created_at from pgmind._memory as m
            where m.space = in_space and m.thread = in_thread and m.audience = in_audience and m.turn <= middle
            order by m.turn desc
            limit 1
        ) then
            high := middle - 1;
        else
            low := middle;
        end if;
    end loop;
    return low;
end
$$;

/*
Puts new messages, which were inserted after the last turn, in order of time. For backfilled ones the shorter side is
renumbered: later messages move up, or earlier ones move down, below zero if necessary. So loading a history from its
newest page backwards takes linear time.
*/
create or replace function pgmind._renumber_thread(
    in_space text, in_thread text, in_audience bigint, earliest timestamptz, new_ids bigint[]
) returns void
language plpgsql as $$
declare
    last_old int;
    last_time timestamptz;
    before_first int;
    latest timestamptz;
    low int;  -- the old turns above this one and up to `high` are numbered again, with the new ones
    high int;
    moves_down boolean := false;
    moved record;
begin
    select m.turn, m.created_at into last_old, last_time
    from pgmind._memory as m
    where m.space = in_space and m.thread = in_thread and m.audience = in_audience
        and m.id <> all(new_ids)
    order by m.turn desc
    limit 1;
    last_old := coalesce(last_old, 0);
    low := last_old;
    high := last_old;

    if last_time > earliest then
        select min(m.turn) - 1 into before_first
        from pgmind._memory as m
        where m.space = in_space and m.thread = in_thread and m.audience = in_audience;
        select max(n.created_at) into latest
        from (
            select m.created_at from pgmind._memory as m
            where m.space = in_space and m.thread = in_thread and m.audience = in_audience and m.turn > last_old
            offset 0
        ) as n;
        low := pgmind._find_turn_at(in_space, in_thread, in_audience, earliest, before_first, last_old);
        high := pgmind._find_turn_at(in_space, in_thread, in_audience, latest, low, last_old);
        moves_down := high - before_first < last_old - low;
        if moves_down then
            low := before_first;
        else
            high := last_old;
        end if;
    end if;

    for moved in
        select * from (
            select
                m.id, m.turn,
                case when moves_down then high - count(*) over () else low end
                + row_number() over (order by m.created_at, m.id) as new_turn
            from (
                select m.id, m.turn, m.created_at from pgmind._memory as m
                where m.space = in_space and m.thread = in_thread and m.audience = in_audience
                    and m.turn > low and m.turn <= high
                union all
                select m.id, m.turn, m.created_at from pgmind._memory as m
                where m.space = in_space and m.thread = in_thread and m.audience = in_audience and m.turn > last_old
            ) as m
        ) as numbered
        where numbered.turn <> numbered.new_turn
    loop
        update pgmind._memory as m set turn = moved.new_turn where m.space = in_space and m.id = moved.id;
    end loop;
end
$$;
