create or replace function pgmind.strength(importance float8, decay float8, days float8, recalls float8 default 0)
returns float8
language sql immutable parallel safe
-- Views call this for each row as the agent's own role. It must be inlined and can call no private function, so its
-- constants are literals.
return least(
    1,
    case when importance > 1e-100 then importance else 0 end  -- minimum importance, against underflow
    * exp(-least(
        decay
        * (1 - 0.8 * importance)  -- maximum reduction of the decay rate
        * least(greatest(days, 0), 1e9),  -- maximum days, against overflow
        400  -- maximum exponent, against underflow
    ))
    * (1 + 0.2 * recalls)  -- gain per recall
);

comment on function pgmind.strength is
'The forgetting curve: a memory''s strength, from 0 to 1, `days` days after its last use. `decay` is the daily rate
of its category.';
