-- The window that a question names, and its `topic`: the question without the time expressions.
-- `zone` comes from _normalize_time_zone.
create or replace function pgmind._parse_time_window(
    query text, asked_at timestamptz, zone text, out during tstzrange, out topic text
)
language plpgsql stable as $$
declare
    now timestamp;
    words text[];
    expression pgmind._time_expression;
    period tsrange;
    zoned_period tstzrange;
    bounds tstzrange;  -- the intersection of the open-ended expressions
    vague_period tstzrange;
    preposition text;
    first_index int;
    last_index int;
begin
    topic := query;
    if pgmind._may_contain_time(lower(query collate "C")) is not true then
        return;
    end if;
    if not pgmind._is_in_calendar_range(asked_at at time zone 'UTC') then
        perform pgmind._raise_error('invalid', 'asked_at must be within the years 1 to 9999', null);
    end if;
    now := asked_at at time zone zone;
    words := pgmind._split_time_words(query);

    foreach expression in array pgmind._scan_time_expressions(words, now, true) loop
        period := range_merge(expression.periods);
        first_index := expression.first_index;
        last_index := expression.last_index;
        preposition := expression.preposition;
        if pgmind._normalize_time_word(words[last_index]) like '%''s' then  -- "after today's standup" includes today
            preposition := case preposition
                when 'after' then 'since' when 'before' then 'until' else preposition
            end;
        end if;
        period := case preposition
            when 'since' then tsrange(lower(period), null)
            when 'after' then tsrange(upper(period), null)
            when 'before' then tsrange(null, lower(period))
            when 'until' then tsrange(null, upper(period))
            else period
        end;
        if expression.is_counted_in_hours then  -- elapsed time ignores daylight saving
            zoned_period := tstzrange(
                asked_at + make_interval(secs => date_part('epoch', lower(period) - now)),
                asked_at + make_interval(secs => date_part('epoch', upper(period) - now))
            );
        else
            continue when lower(period) at time zone zone >= upper(period) at time zone zone;  -- a skipped day
            zoned_period := tstzrange(lower(period) at time zone zone, upper(period) at time zone zone);
        end if;
        if expression.is_vague then
            vague_period := zoned_period;
        elsif lower_inf(zoned_period) or upper_inf(zoned_period) then
            bounds := case when bounds && zoned_period then bounds * zoned_period
                           else coalesce(range_merge(bounds, zoned_period), zoned_period) end;
        else
            during := coalesce(range_merge(during, zoned_period), zoned_period);
        end if;

        while lower(words[first_index - 1] collate "C")
            = any('{the,in,on,during,over,within,as,up,other,back,throughout,more,less}') loop
            first_index := first_index - 1;
        end loop;
        words[last_index] := nullif(
            substr(words[last_index], length(rtrim(words[last_index], '.?!')) + 1), ''
        );
        for word_index in first_index..last_index - 1 loop
            words[word_index] := null;
        end loop;
    end loop;

    during := case when during && bounds then during * bounds
                   else coalesce(range_merge(during, bounds), during, bounds, vague_period) end;
    if during is null or during = '(,)' then
        during := null;
    else
        topic := btrim(replace(replace(array_to_string(words, ' '), ' ?', '?'), ' . ', '. '));
    end if;
end
$$;
