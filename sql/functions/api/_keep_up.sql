-- For a scheduler: all that the database can do by itself, with a transaction for each step. With
-- `can_build_index`, it returns as soon as the caller should run the statements of prepare_index_build.
create or replace procedure pgmind._keep_up(can_build_index boolean default false)
language plpgsql as $$
declare
    spaces text[];
    due_space text;
    previous_tasks jsonb;
begin
    loop
        spaces := array(
            select s.space from pgmind.list_maintenance_steps(null, previous_tasks) as s where s.action = 'maintain'
        );
        exit when spaces = '{}';
        previous_tasks := '[]';
        foreach due_space in array spaces loop
            previous_tasks := previous_tasks || (
                select coalesce(jsonb_agg(t), '[]') from pgmind.maintain(due_space) as t where t.detail ? 'more'
            );
            commit;
            if can_build_index and exists (
                select from jsonb_to_recordset(previous_tasks) as t (space text, task text)
                where case when t.task = 'index' then pgmind._is_index_build_faster(t.space) end
            ) then
                return;
            end if;
        end loop;
    end loop;
end
$$;
