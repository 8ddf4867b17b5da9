-- Immutable, so that the planner folds each field to a constant.
create or replace function pgmind._get_tuning() returns pgmind._recall_tuning
language plpgsql immutable as $$
declare
    tuning pgmind._recall_tuning;
begin
    select * into tuning from pgmind._recall_tuning;
    return tuning;
end
$$;
