-- Periods relative to today: yesterday, last night, this week, the past 3 days, on Monday, year to date, recently.
create or replace function pgmind._parse_relative_period(kinds text[], token_values int[], now timestamp, bias int)
returns pgmind._parsed_period
language plpgsql immutable parallel safe as $$
declare
    tonight_overlap constant interval := '4 hours';  -- until then, "tonight" began yesterday
    today constant timestamp := date_trunc('day', now);
    first_value constant int := token_values[1];
    unit_index constant int := array_position(kinds[:4], 'unit');
    unit constant text := pgmind._get_unit_name(token_values[unit_index]);
    period tsrange;
    token_count int := 2;
    duration record;
begin
    if kinds[1] = 'day' then
        return (pgmind._get_unit_period('day', today + make_interval(days => first_value)), 1, false);
    elsif kinds[1] = 'recently' then
        return (pgmind._compute_rolling_period(now, -1, make_interval(days => first_value), 'day'), 1, false);
    elsif (kinds[:3] = '{unit,to,now}' or kinds[:4] = '{relative,unit,to,now}' and first_value = 0)
        and unit in ('week', 'month', 'quarter', 'year') then
        return (tsrange(date_trunc(unit, now), today + interval '1 day'), unit_index + 2, false);
    elsif kinds[:unit_index] in ('{weekday,relative,unit}', '{weekday,in,relative,unit}') and unit = 'week' then
        token_count := unit_index;
        period := pgmind._get_day_of_week(now, token_values[unit_index - 1], first_value);
    elsif kinds[:2] = '{relative,unit}' and unit = 'week' and kinds[3] in ('from', 'between') and kinds[4] = 'weekday'
        and kinds[5] in ('to', 'and', 'until') and kinds[6] = 'weekday' then
        token_count := 6;
        period := range_merge(
            pgmind._get_day_of_week(now, first_value, token_values[4]),
            pgmind._get_day_of_week(now, first_value, token_values[6])
        );
    elsif (kinds[:3] = '{relative,unit,weekday}' or kinds[:4] = '{relative,unit,other,weekday}'
        or kinds[:4] = '{relative,unit,to,weekday}' and token_values[3] = 1) and unit = 'week' then
        token_count := array_position(kinds, 'weekday');
        period := pgmind._get_day_of_week(now, first_value, token_values[token_count]);
    elsif kinds[:2] = '{relative,weekday}' and first_value = 0 then
        period := pgmind._get_day_of_week(now, 0, token_values[2]);
    elsif kinds[1] in ('relative', 'rolling') and kinds[2] = 'weekday' then
        period := pgmind._find_weekday(token_values[2], now, 2 * sign(first_value)::int);
    elsif kinds[:2] = '{rolling,unit}' and unit = 'weekend' then
        period := pgmind._find_weekday(null, now, 2 * sign(first_value)::int);
    elsif kinds[:2] = '{rolling,unit}'
        or kinds[:2] = '{relative,unit}' and unit in ('hour', 'fortnight') and first_value <> 0 then
        period := pgmind._compute_rolling_period(
            now, sign(first_value)::int, pgmind._get_unit_interval(unit) * abs(first_value), unit
        );
    elsif kinds[:2] = '{relative,unit}' and unit not in ('minute', 'hour', 'day') then  -- not "last minute"
        period := pgmind._get_unit_period(unit, now + pgmind._get_unit_interval(unit) * first_value);
    elsif kinds[:3] = '{number,workdays,ago}' and token_values[3] < 0 then
        return (pgmind._find_past_workday(now, first_value), 3, false);
    elsif kinds[:3] in ('{relative,number,workdays}', '{rolling,number,workdays}') and first_value < 0 then
        period := pgmind._find_past_workday(now, abs(token_values[2]));
        return (range_merge(period, pgmind._get_unit_period('day', now)), 3, false);
    elsif kinds[:2] in ('{relative,number}', '{rolling,number}', '{rolling,half}') then
        duration := pgmind._parse_duration(kinds[2:], token_values[2:]);
        token_count := 1 + duration.token_count;
        if token_count is not null and first_value <> 0 then
            period := pgmind._compute_rolling_period(now, sign(first_value)::int, duration.longest, duration.unit);
        end if;
    elsif kinds[:2] = '{relative,day_part}' and (first_value = 0 or first_value = -1 and token_values[2] >= 3) then
        period := pgmind._get_day_part_period(token_values[2], today + make_interval(days => first_value));
    elsif kinds[1] = 'day_part' and first_value = 5 then
        return (pgmind._get_day_part_period(first_value, date_trunc('day', now - tonight_overlap)), 1, false);
    elsif kinds[1] = 'weekday' then  -- on a Monday, "on Monday" is not today
        return (pgmind._find_weekday(first_value, now, 2 * bias), 1, true);
    elsif kinds[:3] = '{number,weekdays,ago}' and first_value > 0 and token_values[3] < 0 then  -- three Fridays ago
        return (pgmind._find_weekday(token_values[2], now - make_interval(weeks => first_value - 1), -2), 3, false);
    elsif kinds[:3] = '{number,seasons,ago}' and first_value > 0 and token_values[3] < 0 then  -- two summers ago
        return (pgmind._find_season(token_values[2], now - make_interval(years => first_value - 1), -2), 3, false);
    elsif kinds[1] = 'unit' and unit = 'weekend' then
        return (pgmind._find_weekday(null, now, bias), 1, false);
    elsif kinds[1] = 'unit' and unit in ('week', 'month', 'year') and kinds[2] = '' then
        return (pgmind._get_unit_period(unit, now), 1, false);
    elsif kinds[:2] = '{in,number}' and bias > 0 then  -- without a future tense, "in 3 days" is a duration
        duration := pgmind._parse_duration(kinds[2:], token_values[2:]);
        token_count := 1 + duration.token_count;
        period := case
            when token_count is null then null
            when first_value = 1 then pgmind._compute_rolling_period(now, 1, duration.longest, duration.unit)
            else pgmind._compute_offset_period(now, 1, duration.shortest, duration.longest, duration.unit)
        end;
    end if;
    return (period, token_count, false);
end
$$;

create or replace function pgmind._get_day_of_week(now timestamp, week_offset int, weekday int) returns tsrange
language sql immutable parallel safe as $$
    select pgmind._get_unit_period(
        'day', date_trunc('week', now) + make_interval(weeks => week_offset, days => weekday)
    )
$$;

-- The period that ends (`direction` -1) or starts (1) now, in whole days unless `unit` is shorter than a day.
create or replace function pgmind._compute_rolling_period(now timestamp, direction int, duration interval, unit text)
returns tsrange
language sql immutable parallel safe as $$
    select case
        when unit in ('minute', 'hour') and direction < 0 then tsrange(now - duration, now + interval '1 second')
        when unit in ('minute', 'hour') then tsrange(now, now + duration)
        when direction < 0 then tsrange(date_trunc('day', now - duration), date_trunc('day', now) + interval '1 day')
        else tsrange(date_trunc('day', now), date_trunc('day', now + duration) + interval '1 day')
    end
$$;
