-- A replacement dated after this time has not taken effect. The margin allows for a client clock that runs fast.
create or replace function pgmind._get_current_time_bound() returns timestamptz
language sql stable as $$
    select statement_timestamp() + interval '1 minute'
$$;

-- The state of a memory at `as_of`, or now if that is null: live, replaced, expired or future. Without `as_of`, a
-- future-dated memory is live. views/1_memory_detail.sql repeats this expression.
create or replace function pgmind._get_state(memory pgmind._memory, as_of timestamptz) returns text
language sql stable as $$
    select case
        when memory.valid_from > as_of then 'future'
        when memory.replaced_at <= coalesce(as_of, pgmind._get_current_time_bound())
            and (memory.resumed_during @> coalesce(as_of, now())) is not true then 'replaced'
        when memory.expires_at <= coalesce(as_of, now()) then 'expired'
        else 'live'
    end
$$;
