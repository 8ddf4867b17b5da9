-- Periods at an offset from another time: 3 days ago, two weeks before 11 August, the Sunday after 25 May.

-- Longer durations, as in "90000 years ago", are not parsed.
create or replace function pgmind._get_max_duration() returns interval
language sql immutable parallel safe as $$
    select interval '150 years'
$$;

-- A duration between `shortest` and `longest`: 3 days, a few weeks, 2-3 months, a year and a half. `token_count` is
-- null if there is none.
create or replace function pgmind._parse_duration(
    kinds text[], token_values int[], out shortest interval, out longest interval, out unit text, out token_count int
)
language plpgsql immutable parallel safe as $$
declare
    min_count float8 := token_values[1];
    max_count float8;
    next_index int;
    remainder record;
begin
    if kinds[:5] in ('{number,unit,and,number,half}', '{number,and,number,half,unit}') then
        min_count := min_count + 0.5;
        token_count := 5;
    elsif kinds[:2] = '{number,unit}' then
        token_count := 2;
    elsif kinds[:4] in ('{number,to,number,unit}', '{number,and,number,unit}') and token_values[3] > min_count then
        max_count := token_values[3];
        token_count := 4;
    elsif kinds[:3] = '{half,number,unit}' then
        min_count := 0.5;
        token_count := 3;
    else
        return;
    end if;
    unit := pgmind._get_unit_name(token_values[array_position(kinds, 'unit')]);
    if min_count < 0 then  -- a vague number
        max_count := -min_count;
        min_count := 2;
    end if;
    shortest := pgmind._get_unit_interval(unit) * min_count;
    longest := pgmind._get_unit_interval(unit) * coalesce(max_count, min_count);
    if unit = 'year' and min_count <> floor(min_count) then
        unit := 'month';
    end if;

    next_index := 3 + (kinds[3] = 'and')::int;  -- 1 month and 2 days
    if token_count = 2 and kinds[next_index:next_index + 1] = '{number,unit}' then
        remainder := pgmind._parse_duration(kinds[next_index:], token_values[next_index:]);
        if pgmind._get_unit_interval(remainder.unit) < pgmind._get_unit_interval(unit) then
            shortest := shortest + remainder.shortest;
            longest := longest + remainder.longest;
            unit := remainder.unit;
            token_count := next_index - 1 + remainder.token_count;
        end if;
    end if;
    if longest is null or longest > pgmind._get_max_duration() then
        token_count := null;
    end if;
end
$$;

-- The period at a duration after (`direction` 1) or before (-1) `origin`. People round minutes, hours, weeks and
-- months, so those get a margin on each side. The other units snap to the calendar.
create or replace function pgmind._compute_offset_period(
    origin timestamp, direction int, shortest interval, longest interval, unit text
) returns tsrange
language plpgsql immutable parallel safe as $$
declare
    earliest constant timestamp := least(origin + shortest * direction, origin + longest * direction);
    latest constant timestamp := greatest(origin + shortest * direction, origin + longest * direction);
    margin constant interval := case unit
        when 'minute' then interval '5 minutes'
        when 'hour' then '30 minutes'
        when 'week' then '3 days'
        when 'fortnight' then '3 days'
        when 'month' then '15 days'
    end;
begin
    if unit in ('minute', 'hour') then
        return tsrange(earliest - margin, latest + margin);
    elsif margin is not null then
        return tsrange(date_trunc('day', earliest) - margin, date_trunc('day', latest) + margin + interval '1 day');
    end if;
    return range_merge(pgmind._get_unit_period(unit, earliest), pgmind._get_unit_period(unit, latest));
end
$$;

-- Three days ago, a week from tomorrow, two weeks before 11 August, two weeks starting 20 May. With `is_within`, the
-- whole period between the origin and that offset: within two weeks from today.
create or replace function pgmind._parse_offset_period(
    kinds text[], token_values int[], now timestamp, bias int, is_within boolean default false
) returns pgmind._parsed_period
language plpgsql immutable parallel safe as $$
declare
    duration constant record := pgmind._parse_duration(kinds, token_values);
    token_count int := duration.token_count + 1;
    link constant text := kinds[token_count];
    is_start constant boolean := link = 'edge' and token_values[token_count] = 1;
    direction constant int := case link when 'ago' then token_values[token_count] when 'before' then -1 else 1 end;
    unit text := duration.unit;
    origin timestamp;
    anchor pgmind._parsed_period;
begin
    if link = 'ago' and not is_within then
        origin := now;
        if kinds[token_count + 1] = 'day' and unit not in ('minute', 'hour') then  -- a year ago today
            origin := now + make_interval(days => token_values[token_count + 1]);
            unit := 'day';
            token_count := token_count + 1;
        end if;
    elsif link = 'ending' and unit not in ('minute', 'hour') then
        token_count := token_count + (kinds[token_count + 1] in ('in', 'other'))::int;
        anchor := pgmind._parse_period(kinds[token_count + 1:], token_values[token_count + 1:], now, bias);
        return (case when anchor.period is not null
            then nullif(tsrange(upper(anchor.period) - duration.longest, upper(anchor.period)), 'empty')
        end, token_count + anchor.token_count, false);
    elsif link in ('before', 'after', 'from') and kinds[token_count + 1] = 'now' then
        origin := now;
        token_count := token_count + 1;
    elsif (link in ('before', 'after', 'from') or is_start) and duration.unit not in ('minute', 'hour') then
        token_count := token_count + (is_start and kinds[token_count + 1] = 'from')::int;
        anchor := pgmind._parse_period(kinds[token_count + 1:], token_values[token_count + 1:], now, bias);
        token_count := token_count + anchor.token_count;
        origin := case
            when link = 'before' or is_start then lower(anchor.period)
            when link = 'after' or pgmind._is_one_day(anchor.period) then upper(anchor.period) - interval '1 day'
        end;
    end if;

    return (case
        when origin is null then null
        when is_start then nullif(tsrange(origin, origin + duration.longest), 'empty')
        when is_within then pgmind._compute_rolling_period(origin, direction, duration.longest, duration.unit)
        else pgmind._compute_offset_period(origin, direction, duration.shortest, duration.longest, unit)
    end, token_count, false);
end
$$;

-- The current period, one or more units ago: the same week last year, this day last month, this time two years ago.
create or replace function pgmind._parse_corresponding_period(kinds text[], token_values int[], now timestamp)
returns pgmind._parsed_period
language plpgsql immutable parallel safe as $$
declare
    unit constant text := case when kinds[3] = 'unit' then pgmind._get_unit_name(token_values[3]) end;
    unit_count constant int := case
        when kinds[2] = 'relative' then nullif(token_values[2], 0)
        when kinds[2] = 'number' and kinds[4] = 'ago' and token_values[2] > 0 then token_values[2] * token_values[4]
    end;
    shift constant interval := pgmind._get_unit_interval(unit) * unit_count;
    -- "This time" is as precise as the next shorter unit.
    part_unit constant text := coalesce(
        pgmind._get_unit_name(token_values[1]),
        case unit when 'year' then 'month' when 'month' then 'week' else 'day' end
    );
begin
    if shift is null or greatest(shift, -shift) > pgmind._get_max_duration()
        or pgmind._get_unit_interval(part_unit) >= pgmind._get_unit_interval(unit) then
        return null;
    end if;
    return (case token_values[1]
        when 0 then pgmind._compute_offset_period(now, 1, shift, shift, part_unit)
        else pgmind._get_unit_period(part_unit, now + shift)
    end, 3 + (kinds[2] = 'number')::int, false);
end
$$;

-- The day before yesterday, the Sunday after 25 May, the night before Christmas, the week before last.
create or replace function pgmind._parse_adjacent_period(kinds text[], token_values int[], now timestamp, bias int)
returns pgmind._parsed_period
language plpgsql immutable parallel safe as $$
declare
    direction constant int := case kinds[2] when 'before' then -1 else 1 end;
    unit constant text := case when kinds[1] = 'unit' then pgmind._get_unit_name(token_values[1]) end;
    anchor constant pgmind._parsed_period := pgmind._parse_period(kinds[3:], token_values[3:], now, bias);
    origin constant timestamp := case direction when -1 then lower(anchor.period) else upper(anchor.period) end;
    far_end constant timestamp := origin + pgmind._get_unit_interval(unit) * direction;
    period tsrange;
begin
    if origin is null then
        if token_values[3] = direction and (kinds[3] = 'relative' or kinds[3] = 'rolling' and kinds[4] = '') then
            period := case kinds[1]
                when 'unit' then pgmind._get_unit_period(unit, now + pgmind._get_unit_interval(unit) * 2 * direction)
                when 'weekday'
                    then pgmind._find_weekday(token_values[1], now + make_interval(weeks => direction), 2 * direction)
                when 'day_part' then pgmind._get_day_part_period(
                    token_values[1], date_trunc('day', now) + make_interval(days => 2 * direction)
                )
                when 'season'
                    then pgmind._find_season(token_values[1], now + make_interval(years => direction), 2 * direction)
            end;
        end if;
        return (period, 3, false);
    elsif kinds[1] = 'day_part' then
        period := pgmind._get_day_part_period(
            token_values[1], date_trunc('day', origin) + make_interval(days => least(direction, 0))
        );
    elsif kinds[1] = 'weekday' or unit = 'weekend' then
        period := pgmind._find_weekday(
            case when unit is null then token_values[1] end, origin, case direction when -1 then -2 else 1 end
        );
    elsif unit not in ('minute', 'hour') then
        period := tsrange(least(origin, far_end), greatest(origin, far_end));
    end if;
    return (period, 2 + anchor.token_count, false);
end
$$;
