-- Which spaces are due, and the status of the last run.

-- A space may be listed more than once.
create or replace function pgmind._list_maintenance_triggers() returns table (space text)
language sql stable as $$
    select s.space
    from pgmind._list_written_spaces() as s
    where not exists (
        select from pgmind._space_maintenance as last_run
        where last_run.space = s.space and last_run.written_at = s.written_at
            and last_run.settings = (select i.settings from pgmind._install as i where i.only_row) || s.settings
        offset 0
    )
    union all
    select last_run.space from pgmind._space_maintenance as last_run where last_run.due_at <= now()
    union all
    select r.space from pgmind._recall_log as r
$$;

create or replace function pgmind._list_unembedded_spaces() returns table (space text, unembedded_count bigint)
language sql stable as $$
    select s.space, c.missing_count
    from pgmind._list_written_spaces() as s
    cross join pgmind._count_missing_vectors(s.space) as c (missing_count)
    where c.missing_count > 0
$$;

create or replace function pgmind._list_due_spaces() returns setof text
language sql stable as $$
    select distinct t.space from pgmind._list_maintenance_triggers() as t order by 1
$$;

create or replace function pgmind._is_maintenance_due(in_space text) returns boolean
language sql stable as $$
    select exists (select from pgmind._list_maintenance_triggers() as t where t.space = in_space collate "C")
$$;

-- The spaces with any task due, and the number of vectors that each lacks.
create or replace function pgmind._list_space_backlogs() returns table (space text, unembedded_count bigint)
language sql stable as $$
    select due.space, sum(due.unembedded_count)::bigint
    from (
        select t.space, 0 from pgmind._list_maintenance_triggers() as t
        union all
        select d.space, 0 from pgmind._list_spaces_to_classify() as d
        union all
        select u.space, u.unembedded_count from pgmind._list_unembedded_spaces() as u
    ) as due (space, unembedded_count)
    group by due.space
$$;

-- Deletes the space's rows of _write_log, but keeps one while it has a task due. That is decided in the same snapshot,
-- so a concurrent write keeps its row.
create or replace function pgmind._trim_write_log(in_space text) returns void
language plpgsql as $$
begin
    delete from pgmind._write_log as w
    where w.space = in_space and w.id = any(array(
        select k.id from pgmind._write_log as k
        where k.space = in_space
        offset (select count(*) from pgmind._list_space_backlogs() as b where b.space = in_space collate "C")
        for update skip locked
    ));
end
$$;

-- One round of a runner's loop; see list_maintenance_steps. A space gets its vectors before its candidates are
-- selected, and its candidates before a client classifies them.
create or replace function pgmind._plan_maintenance(in_space text) returns table (space text, action text)
language sql stable as $$
    with due as materialized (
        select * from pgmind._list_space_backlogs() where in_space is null
        union all
        select * from pgmind._list_space_backlogs() as b where b.space = in_space collate "C"
    )

    select step.space, step.action
    from (
        select due.space, 1, 'embed' from due
        where due.unembedded_count > 0
            and not (select pgmind._can_embed(m.location) from pgmind._get_current_model() as m)
        union all
        select due.space, 2, 'maintain' from due where in_space is null
        union all
        select in_space, 2, 'maintain'
        union all
        select b.space, 3, 'classify' from pgmind._list_update_backlogs() as b
        where not (select pgmind._can_classify()) and in_space is null
        union all
        select b.space, 3, 'classify' from pgmind._list_update_backlogs() as b
        where not (select pgmind._can_classify()) and b.space = in_space collate "C"
    ) as step (space, position, action)
    order by step.space nulls last, step.position
$$;

-- An error message may quote a memory, so only admins see it.
create or replace function pgmind._get_maintenance_status(caller pgmind._caller) returns jsonb
language plpgsql stable as $$
declare
    max_space_count constant int := 100;
    is_admin constant boolean := caller.agent_id is null;
begin
    return (
        with failing as (
            select null as space, m.failures from pgmind._maintenance as m
            union all
            (
                select s.space, s.failures from pgmind._space_maintenance as s
                where s.failures <> '{}' and (is_admin or s.space = caller.space)
                order by s.space
                limit max_space_count
            )
        )

        select jsonb_build_object(
            'last_run', (select m.ran_at from pgmind._maintenance as m),
            'failures', coalesce(jsonb_agg(jsonb_build_object(
                'space', coalesce(failing.space, case when is_admin then failure.value ->> 'space' end),
                'task', failure.key,
                'at', failure.value -> 'at',
                'error', case when is_admin then failure.value -> 'error' end
            )), '[]')
        )
        from failing
        cross join jsonb_each(failing.failures) as failure
    );
end
$$;
