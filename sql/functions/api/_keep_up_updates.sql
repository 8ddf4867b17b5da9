-- For the embedded server's worker, which calls it after every write: update detection alone, a transaction a batch.
-- It returns in time for the worker's periodic tasks, and writes nothing if nothing is due.
create or replace procedure pgmind._keep_up_updates()
language plpgsql as $$
declare
    time_budget constant interval := '30 seconds';
    deadline constant timestamptz := clock_timestamp() + time_budget;
    has_more boolean := true;
begin
    while has_more and clock_timestamp() < deadline loop
        select bool_or(t.detail @> '{"more": true}') into has_more from pgmind.classify_updates() as t;
        commit;
    end loop;
end
$$;
