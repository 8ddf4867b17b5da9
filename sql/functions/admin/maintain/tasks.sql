-- A task's outcome is null if there was nothing to do, and otherwise a JSON object: its counts, with "more" if it is
-- unfinished; or "busy"; or "error".

create or replace function pgmind._build_error_outcome(error_state text, message text) returns jsonb
language plpgsql immutable as $$
declare
    -- lock_not_available, serialization_failure and deadlock_detected
    contention_states constant text[] := '{55P03,40001,40P01}';
    max_message_length constant int := 500;
begin
    if error_state = any(contention_states) then
        return '{"busy": true}';
    end if;
    return jsonb_build_object('error', left(message, max_message_length));
end
$$;

create or replace function pgmind._is_task_complete(outcome jsonb) returns boolean
language sql immutable as $$
    select not coalesce(outcome ?| '{busy,error}' or outcome @> '{"more": true}', false)
$$;

-- Returns `failures` with the task's error added, or removed if it succeeded.
create or replace function pgmind._record_task_outcome(failures jsonb, task text, outcome jsonb) returns jsonb
language sql stable as $$
    select case
        when outcome ? 'error' then failures || jsonb_build_object(task, outcome || jsonb_build_object('at', now()))
        when outcome ? 'busy' then failures
        else failures - task
    end
$$;

-- For the tasks that run outside _maintain_space.
create or replace function pgmind._record_space_outcome(in_space text, task text, outcome jsonb) returns void
language plpgsql as $$
begin
    update pgmind._space_maintenance as s set failures = pgmind._record_task_outcome(s.failures, task, outcome)
    where s.space = in_space and (outcome ? 'error' or s.failures ? task) and exists (
        select from pgmind._space_maintenance as k where k.space = in_space for no key update skip locked
    );
end
$$;

-- Runs one task in a subtransaction, so that its failure rolls back nothing else.
create or replace function pgmind._run_task(
    task text, last_run pgmind._space_maintenance, settings pgmind._default_settings
) returns jsonb
language plpgsql as $$
begin
    case task
        when 'reinforce' then return pgmind._apply_recall_log(last_run.space);
        when 'arrivals' then
            return pgmind._process_new_memories(last_run.space, last_run.last_change, settings.dormant_below);
        when 'decay' then
            perform pgmind._delete_expired_tombstones(last_run.space);
            return pgmind._update_dormancy(last_run.space, null, settings.dormant_below);
        when 'index' then return pgmind._index_vectors(last_run.space);
        when 'refresh' then return pgmind._refresh_views();
        when 'rebuild' then return pgmind._restore_hnsw();
        when 'retag' then return (
            select jsonb_build_object(
                'memories', count(*), 'added', coalesce(sum(cardinality(r.added)), 0),
                'removed', coalesce(sum(cardinality(r.removed)), 0)
            )
            from pgmind._retag_space(last_run.space, null, false, settings.retag_prune) as r
        );
    end case;
exception when others then
    return pgmind._build_error_outcome(sqlstate, sqlerrm);
end
$$;

-- Runs the tasks of one space that need no model, and records when they are next due.
create or replace function pgmind._maintain_space(in_space text) returns table (task text, detail jsonb)
language plpgsql as $$
declare
    decay_interval constant interval := '24 hours';
    space_settings constant pgmind._default_settings := pgmind._get_settings(in_space);
    retag_interval constant interval := nullif(space_settings.retag_interval_hours, 0) * interval '1 hour';
    run pgmind._space_maintenance;
    snapshot record;
    has_queued_edges constant boolean := pgmind._has_queued_edges(in_space);
    is_complete boolean := not has_queued_edges;
begin
    select s.written_at, i.settings || s.settings as settings, pgmind._get_last_change_id(in_space) as last_change
    into snapshot
    from pgmind._space as s
    inner join pgmind._install as i on i.only_row
    where s.space = in_space;
    if not found then  -- a recall was logged for a space that has no memories
        delete from pgmind._recall_log as r where r.space = in_space;
        return;
    end if;

    delete from pgmind._space_maintenance as s where s.space = in_space returning s.* into run;
    if not found then
        run.space := in_space;
        run.last_change := 0;
        run.failures := '{}';
    end if;
    if run.settings <> snapshot.settings then
        run.decayed_at := null;
    end if;

    foreach task in array '{reinforce,arrivals,decay,retag,index}'::text[] loop
        continue when case task
            when 'arrivals' then run.last_change = snapshot.last_change
            when 'decay' then run.decayed_at + decay_interval > now()
            when 'retag' then has_queued_edges or retag_interval is null or run.retagged_at + retag_interval > now()
        end;
        detail := pgmind._run_task(task, run, space_settings);
        if task = 'index' and has_queued_edges and detail ? 'vectors' then  -- the neighbour search may be waiting
            detail := detail || '{"more": true}';
        end if;
        run.failures := pgmind._record_task_outcome(run.failures, task, detail);
        if not pgmind._is_task_complete(detail) then
            is_complete := false;
        elsif task = 'arrivals' then
            run.last_change := snapshot.last_change;
        elsif task = 'decay' then
            run.decayed_at := now();
        elsif task = 'retag' then
            run.retagged_at := now();
        end if;
        if detail is not null then
            return next;
        end if;
    end loop;

    run.ran_at := clock_timestamp();
    run.due_at := case
        when is_complete then least(run.decayed_at + decay_interval, run.retagged_at + retag_interval)
        else now()
    end;
    run.written_at := snapshot.written_at;
    run.settings := snapshot.settings;
    run.is_large := exists (select from pgmind._list_large_audiences() as a where a.space = in_space collate "C");
    insert into pgmind._space_maintenance select run.*;
exception when others then
    task := 'schedule';
    detail := pgmind._build_error_outcome(sqlstate, sqlerrm);
    return next;
end
$$;
