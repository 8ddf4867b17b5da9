/*
Update detection fills _inferred_update in four steps. Each is resumable, and only the last locks a row that a writer
may need.

    queue.sql        audit log          -> _update_queue       the memories that have changed
    candidates.sql   _update_queue      -> _update_candidate   each one's nearest earlier memories, prefiltered
    classify.sql     _update_candidate  -> a probability       in PL/Python, or supplied by a client
    publish.sql      _update_candidate  -> _inferred_update

Memories are ordered by (confirmed_at, id), so a restatement counts from its new date and the edges form no cycle.
A memory's candidates are a function of the space's contents. It is queued again whenever they may have changed, so
the result doesn't depend on the order of arrival.
*/

create or replace function pgmind._is_stated_earlier(memory pgmind._memory, other pgmind._memory) returns boolean
language sql immutable as $$
    select (memory.confirmed_at, memory.id) < (other.confirmed_at, other.id)
$$;

-- The memories that were stored, changed or deleted in a range of audit ids.
create or replace function pgmind._list_audited_memories(in_space text, after_id bigint, through_id bigint)
returns table (memory_id bigint)
language sql stable as $$
    select distinct a.subject_id from pgmind._audit as a
    where a.space = in_space and a.id > after_id and a.id <= through_id and a.subject_id is not null
        and a.action not in ('linked', 'unlinked', 'registered', 'rotated', 'revoked')
$$;

-- Queues the memories that have changed since the last call, and those that have one of them as a candidate.
create or replace function pgmind._enqueue_changed_memories(in_space text) returns void
language plpgsql as $$
declare
    previous constant pgmind._update_feed := (select f from pgmind._update_feed as f where f.space = in_space);
    feed pgmind._update_feed;
begin
    select s.space, s.written_at, pgmind._get_last_change_id(in_space)
    into feed.space, feed.written_at, feed.last_change_id
    from pgmind._space as s
    where s.space = in_space;
    if not found or (feed.written_at, feed.last_change_id) = (previous.written_at, previous.last_change_id) then
        return;
    end if;

    with changed as materialized (
        select m.id, m.confirmed_at from pgmind._memory as m where previous.space is null and m.space = in_space
        union all
        select a.memory_id, (select m.confirmed_at from pgmind._get_memory(in_space, a.memory_id) as m)
        from pgmind._list_audited_memories(in_space, previous.last_change_id, feed.last_change_id) as a
    ),

    affected as (
        select changed.id, coalesce(changed.confirmed_at <= previous.max_confirmed_at, false) as is_backfill
        from changed
        union all
        select dependent.successor_id, false
        from changed
        cross join lateral (
            select c.successor_id from pgmind._update_candidate as c
            where c.space = in_space and c.predecessor_id = changed.id
            offset 0
        ) as dependent
    ),

    queued as (
        insert into pgmind._update_queue as q (space, memory_id, is_backfill)
        select in_space, affected.id, bool_or(affected.is_backfill) from affected group by affected.id
        on conflict (space, memory_id) do update set is_backfill = true where excluded.is_backfill
    )

    select greatest(max(changed.confirmed_at), previous.max_confirmed_at) into feed.max_confirmed_at from changed;

    insert into pgmind._update_feed (space, written_at, last_change_id, max_confirmed_at, has_queue)
    values (in_space, feed.written_at, feed.last_change_id, feed.max_confirmed_at, true)
    on conflict (space) do update set
        written_at = excluded.written_at,
        last_change_id = excluded.last_change_id,
        max_confirmed_at = excluded.max_confirmed_at,
        has_queue = true;
end
$$;

-- The number of pairs in one call of the classifier. Candidate selection pauses while this many are pending, so a
-- database without a classifier does no more work than that.
create or replace function pgmind._get_classification_batch_size() returns int
language sql immutable as $$
    select 32
$$;

create or replace function pgmind._count_pending_candidates(in_space text) returns bigint
language sql stable as $$
    select count(*) from pgmind._update_candidate as c
    where c.space = in_space and c.state <> 'published' and c.state = 'pending'
$$;

-- Takes memories from the queue, highest id first, until a batch of pairs is pending or the deadline has passed.
-- Returns whether the queue still has rows.
create or replace function pgmind._process_update_queue(in_space text, deadline timestamptz) returns boolean
language plpgsql as $$
declare
    search constant pgmind._update_search := pgmind._prepare_update_search(in_space);
    pending_count bigint;
    entry pgmind._update_queue;
    memory pgmind._memory;
    has_entries boolean;
begin
    -- A pending pair with a deleted memory can't be classified, and would occupy the batch.
    update pgmind._update_candidate as c set state = 'obsolete'
    where c.space = in_space and c.state <> 'published' and c.state = 'pending' and not exists (
        select from pgmind._get_memory(in_space, c.predecessor_id) as older
        cross join pgmind._get_memory(in_space, c.successor_id) as newer
    );
    pending_count := pgmind._count_pending_candidates(in_space);

    while pending_count < pgmind._get_classification_batch_size() loop
        delete from pgmind._update_queue as q
        where q.space = in_space
            and q.memory_id = (select max(k.memory_id) from pgmind._update_queue as k where k.space = in_space)
        returning q.* into entry;
        exit when not found;

        select * into memory from pgmind._get_memory(in_space, entry.memory_id);
        pending_count := pending_count + pgmind._replace_update_candidates(search, entry.memory_id, memory);
        if entry.is_backfill and memory.id is not null then
            perform pgmind._enqueue_later_neighbours(search, memory);
        end if;
        exit when clock_timestamp() > deadline;
    end loop;

    has_entries := exists (select from pgmind._update_queue as q where q.space = in_space);
    update pgmind._update_feed as f set has_queue = has_entries where f.space = in_space and f.has_queue <> has_entries;
    return has_entries;
end
$$;

-- The spaces in which update detection is enabled and unfinished. `needs_selection`: the database can make progress
-- without a classifier. Its cost depends on neither the number of idle spaces nor the length of the queues.
create or replace function pgmind._list_update_backlogs()
returns table (space text, needs_selection boolean, pending_count bigint)
language sql stable as $$
    select
        backlog.space,
        bool_or(backlog.is_outdated)
        or bool_or(backlog.has_queue) and sum(backlog.pending_count) < pgmind._get_classification_batch_size(),
        sum(backlog.pending_count)
    from (
        select s.space, true, false, 0 from pgmind._list_written_spaces() as s
        where not exists (
            select from pgmind._update_feed as f where f.space = s.space and f.written_at = s.written_at offset 0
        )
        union all
        select f.space, false, true, 0 from pgmind._update_feed as f where f.has_queue
        union all
        select c.space, c.state <> 'pending', false, (c.state = 'pending')::int from pgmind._update_candidate as c
        where c.state <> 'published'
    ) as backlog (space, is_outdated, has_queue, pending_count)
    group by backlog.space
    having (pgmind._get_settings(backlog.space)).infer_updates
        and not pgmind._has_queued_edges(backlog.space)  -- a load's indexes come first
$$;

-- The spaces in which the database itself has update detection to do.
create or replace function pgmind._list_spaces_to_classify() returns table (space text)
language sql stable as $$
    select b.space from pgmind._list_update_backlogs() as b where b.needs_selection or (select pgmind._can_classify())
$$;
