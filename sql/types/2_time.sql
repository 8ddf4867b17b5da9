-- A time expression found in a text, in local time.
create type pgmind._time_expression as (
    periods tsmultirange,
    preposition text,  -- since, after, before or until; else ''
    is_vague boolean,  -- "recently"
    is_counted_in_hours boolean,
    first_index int,  -- of its words
    last_index int
);

-- What a grammar rule matched. `period` is null if it matched nothing.
create type pgmind._parsed_period as (
    period tsrange,
    token_count int,
    is_floating boolean  -- located by the bias alone, like "June", so the other end of a range may still move it
);
