/*
maintain yields to writers. It skips locked rows, has a short lock_timeout, and locks nothing that store or recall
needs until its last steps. A task that could not get a lock stays due.
*/

-- Takes the lock that serializes runners, until the transaction ends. Returns null on success, and otherwise the
-- detail of the `skipped` row.
create or replace function pgmind._acquire_maintenance_lock(wait boolean) returns jsonb
language plpgsql set lock_timeout = '2s' as $$
declare
    lock_key constant bigint := hashtextextended('pgmind.maintain', 0);
begin
    if current_setting('transaction_read_only')::boolean then
        perform pgmind._raise_error(
            'invalid', 'maintain writes, and this transaction is read-only', 'Run it on the primary.'
        );
    elsif wait then
        perform pg_advisory_xact_lock(lock_key);
    elsif not pg_try_advisory_xact_lock(lock_key) then
        return '{"busy": true}';
    end if;
    return null;
exception when lock_not_available then
    return '{"busy": true, "more": true}';
end
$$;

create or replace function pgmind._run_maintenance(in_space text, wait boolean)
returns table (space text, task text, detail jsonb)
language plpgsql as $$
declare
    due_space text;
    global_failures jsonb;
    classifications jsonb;
    unembedded_spaces text[] := '{}';
begin
    perform pgmind._authorize_caller(in_space, 'admin');
    detail := pgmind._acquire_maintenance_lock(wait);
    if detail is not null then
        return query select in_space, 'skipped', detail;
        return;
    end if;
    insert into pgmind._maintenance as m (ran_at, failures) values (now(), '{}')
    on conflict (only_row) do update set ran_at = excluded.ran_at
    returning m.failures into global_failures;

    -- The slow tasks run first, while no memory is locked.
    if in_space is null then
        task := 'refresh';
        detail := pgmind._run_task(task, null, null);
        global_failures := pgmind._record_task_outcome(global_failures, task, detail) - 'schedule';
        return query select space, task, detail where detail is not null;
    end if;
    return query select * from pgmind._run_edge_task('neighbours', in_space);
    classifications := pgmind._classify_spaces(in_space);

    foreach due_space in array case
        when in_space is null then array(select * from pgmind._list_due_spaces())
        when pgmind._is_maintenance_due(in_space) then array[in_space]
        else '{}'
    end loop
        for space, task, detail in select due_space, * from pgmind._maintain_space(due_space) loop
            if task = 'schedule' then  -- the space's own row could not be written
                global_failures := pgmind._record_task_outcome(
                    global_failures, task, detail || jsonb_build_object('space', due_space)
                );
            end if;
            return next;
        end loop;
    end loop;

    if (select pgmind._can_embed(m.location) from pgmind._get_current_model() as m) then
        if in_space is null then
            unembedded_spaces := array(select u.space from pgmind._list_unembedded_spaces() as u);
        elsif pgmind._count_missing_vectors(in_space) > 0 then
            unembedded_spaces := array[in_space];
        end if;
        return query select * from pgmind._embed_spaces(unembedded_spaces);
    end if;

    return query select * from pgmind._run_edge_task('edges', in_space);
    return query select * from pgmind._index_upgraded_spaces(in_space);
    return query select * from pgmind._publish_spaces(classifications);

    foreach due_space in array case
        when in_space is null then array(select s.space from pgmind._list_written_spaces() as s)
        else array[in_space]
    end loop
        perform pgmind._trim_write_log(due_space);
    end loop;

    task := 'rebuild';
    detail := pgmind._run_task(task, null, null);
    global_failures := pgmind._record_task_outcome(global_failures, task, detail);
    update pgmind._maintenance set failures = global_failures where only_row;
    return query select null, task, detail where detail is not null;
end
$$;

-- A loop ends after a round in which no task reported "more". So neither a failing task nor a steady stream of recalls,
-- which both keep a space due, prolongs it.
create or replace function pgmind._continue_maintenance(in_space text, previous_tasks jsonb)
returns table (space text, action text)
language plpgsql as $$
begin
    perform pgmind._authorize_caller(in_space, 'admin');
    if previous_tasks is null or previous_tasks @? '$[*].detail ? (@.more == true)' then
        return query select * from pgmind._plan_maintenance(in_space);
    end if;
end
$$;
