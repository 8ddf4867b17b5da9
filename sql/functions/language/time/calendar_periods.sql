-- Periods named on the calendar: 8 May 2023, May 8-10, the 21st, last June, summer 2022, Q3, week 31, the 1990s.

-- A month, season, quarter, half-year or holiday, with an optional day or range of days and an optional year.
create or replace function pgmind._parse_calendar_period(kinds text[], token_values int[], now timestamp, bias int)
returns pgmind._parsed_period
language plpgsql immutable parallel safe as $$
declare
    result pgmind._parsed_period := (null, 0, true);
    range_links constant text[] := '{to,and,until}';
    year int;
    month int;
    day int;
    last_day int;
    duration interval := '1 day';
    shift interval;
    start timestamp;
    token_count int;
begin
    if kinds[1] in ('relative', 'rolling') and kinds[2] in ('month', 'season', 'quarter', 'holiday') then
        bias := 2 * sign(token_values[1]);
        year := case when token_values[1] = 0 and kinds[2] <> 'season' then date_part('year', now) end;
        result := (null, 1, false);
    elsif kinds[1] = 'year' and kinds[2] in ('month', 'quarter', 'half_year', 'season')
        and kinds[3] <> 'year' and kinds[3:4] not in ('{number,year}', '{ordinal,year}') then
        year := token_values[1];
        result.token_count := 1;
    elsif kinds[1] = 'weekday' and 'month' = any(kinds[2:3]) and kinds[2:3] && '{number,ordinal}' then
        result.token_count := 1;  -- the date takes precedence over its weekday
    end if;
    kinds := array_replace(kinds[result.token_count + 1:], 'ordinal', 'number');
    token_values := token_values[result.token_count + 1:];

    if kinds[:2] = '{month,number}' and kinds[3] = any(range_links) and kinds[4] = 'number'
        and kinds[5] not in ('month', 'unit') and token_values[4] between token_values[2] + 1 and 31 then
        month := token_values[1]; day := token_values[2]; last_day := token_values[4]; token_count := 4;
    elsif kinds[1] = 'number' and kinds[2] = any(range_links) and kinds[3] = 'number'
        and 'month' = kinds[4 + (kinds[4] = 'in')::int] and token_values[3] between token_values[1] + 1 and 31 then
        token_count := 4 + (kinds[4] = 'in')::int;
        month := token_values[token_count]; day := token_values[1]; last_day := token_values[3];
    elsif kinds[:2] = '{month,number}' and kinds[3] <> 'unit' then
        month := token_values[1]; day := token_values[2]; token_count := 2;
    elsif kinds[:2] = '{number,month}' and (kinds[3] <> 'number' or kinds[4] = 'unit') then  -- not "room 12 May 5th"
        month := token_values[2]; day := token_values[1]; token_count := 2;
    elsif kinds[1] = 'holiday' then
        month := token_values[1] / 100; day := token_values[1] % 100; token_count := 1;
    elsif kinds[1] in ('month', 'season', 'quarter', 'half_year') then
        month := token_values[1]; token_count := 1;
        duration := make_interval(months => case kinds[1] when 'month' then 1 when 'half_year' then 6 else 3 end);
    else
        return result;
    end if;

    if kinds[token_count + 1:token_count + 2] = '{in,year}' then
        token_count := token_count + 1;
    end if;
    if kinds[token_count + 1] = 'year' then
        if kinds[1] = 'season' and month = 0 and kinds[3:4] = '{to,year}' and token_values[4] = token_values[2] + 1 then
            token_count := token_count + 2;  -- winter 2023-24 is winter 2024
        end if;
        year := token_values[token_count + 1];
        token_count := token_count + 1;
    elsif kinds[token_count + 1:token_count + 2] = '{relative,unit}'
        and pgmind._get_unit_name(token_values[token_count + 2]) = 'year' then
        year := date_part('year', now) + token_values[token_count + 1];
        token_count := token_count + 2;
    end if;
    result.token_count := result.token_count + token_count;
    if kinds[1] = 'holiday' and token_values[1] < 0 then
        return (case
            when year is null then pgmind._find_movable_holiday(token_values[1], now, bias)
            else pgmind._get_movable_holiday(token_values[1], year)
        end, result.token_count, result.is_floating and year is null);
    elsif month > 12 or month = 0 and kinds[1] <> 'season' then
        return result;
    end if;

    shift := make_interval(months => month - 1, days => coalesce(day - 1, 0));
    duration := duration * coalesce(last_day - day + 1, 1);
    if year is null then
        result.period := pgmind._find_occurrence('year', shift, duration, now, bias, day);
    else
        start := pgmind._get_year_start(year) + shift;
        if day is null or date_part('day', start) = day then
            result.period := tsrange(start, start + duration);
        end if;
        result.is_floating := false;
    end if;
    return result;
end
$$;

-- Days of a month that is not named: the 21st, Friday the 13th, the 20th of next month, 4 to 22 this month.
create or replace function pgmind._parse_day_of_month(kinds text[], token_values int[], now timestamp, bias int)
returns pgmind._parsed_period
language plpgsql immutable parallel safe as $$
declare
    day_index constant int := 1 + (kinds[1] = 'weekday')::int;
    day constant int := token_values[day_index];
    shift constant interval := make_interval(days => day - 1);
    is_range constant boolean := kinds[day_index + 1] in ('to', 'and', 'until')
        and kinds[day_index + 2] in ('number', 'ordinal') and token_values[day_index + 2] between day + 1 and 31;
    last_day_index constant int := day_index + 2 * is_range::int;
    month_index constant int := last_day_index + 1 + (kinds[last_day_index + 1] = 'in')::int;
    period tsrange;
    alternative tsrange;
begin
    if kinds[day_index] not in ('number', 'ordinal') or day not between 1 and 31 then
        return null;
    elsif kinds[month_index:month_index + 1] = '{relative,unit}' and (is_range or kinds[day_index] = 'ordinal')
        and pgmind._get_unit_name(token_values[month_index + 1]) = 'month' then
        period := pgmind._find_occurrence(
            'month', shift, make_interval(days => token_values[last_day_index] - day + 1),
            date_trunc('month', now) + make_interval(months => token_values[month_index]), 1, day
        );
        return (period, month_index + 1, false);
    elsif kinds[day_index] <> 'ordinal' then
        return null;
    end if;

    period := pgmind._find_occurrence('month', shift, '1 day', now, bias, day);
    if kinds[1] = 'weekday' and date_part('isodow', lower(period)) <> token_values[1] + 1 then
        alternative := pgmind._find_occurrence(
            'month', shift, '1 day', now, case when lower(period) > now then -1 else 2 end, day
        );
        if date_part('isodow', lower(alternative)) = token_values[1] + 1 then
            period := alternative;
        end if;
    end if;
    return (period, day_index, true);
end
$$;

-- Periods named by numbers: 2019, the 1990s, the seventies, the 20th century, week 31, 2016 / 11, 2016 11 7, 4-22.
create or replace function pgmind._parse_numbered_period(kinds text[], token_values int[], now timestamp, bias int)
returns pgmind._parsed_period
language plpgsql immutable parallel safe as $$
declare
    min_century constant int := 2;  -- the first would start in the year 0
    max_century constant int := 22;
    number constant int := token_values[1];
    is_punctuated constant boolean := kinds[2] in ('to', 'and') and token_values[2] = 1 and kinds[4] = '';
    year_index int;
    start timestamp;
    period tsrange;
begin
    if is_punctuated and array[kinds[1], kinds[3]] in ('{year,number}', '{number,year}')
        and least(number, token_values[3]) between 1 and 12 then
        start := make_date(greatest(number, token_values[3]), least(number, token_values[3]), 1);
        return (pgmind._get_unit_period('month', start), 3, false);
    elsif is_punctuated and kinds[:3] = '{number,to,number}' and number between 1 and 12
        and token_values[3] between 13 and 31 then
        period := pgmind._find_occurrence(
            'year', make_interval(months => number - 1, days => token_values[3] - 1), '1 day', now, bias,
            token_values[3]
        );
        return (period, 3, true);
    elsif kinds[:4] = '{year,number,number,""}' and token_values[2] between 1 and 12 then
        return pgmind._parse_calendar_period(
            '{month,number,year,"","",""}', token_values[2:3] || number, now, bias
        );
    elsif kinds[1] = 'year' then
        return (pgmind._get_unit_period('year', pgmind._get_year_start(number)), 1, false);
    elsif kinds[1] = 'decade' then  -- without a century, the last one that has begun
        start := pgmind._get_year_start(case
            when number >= 100 then number
            else date_part('year', now)::int - (date_part('year', now)::int + 100 - number) % 100
        end);
        return (pgmind._get_unit_period('decade', start), 1, false);
    elsif kinds[:2] = '{ordinal,unit}' and pgmind._get_unit_name(token_values[2]) = 'century'
        and number between min_century and max_century then
        return (tsrange(pgmind._get_year_start(100 * (number - 1)), pgmind._get_year_start(100 * number)), 2, false);
    elsif kinds[:2] = '{unit,number}' and pgmind._get_unit_name(number) = 'week' and token_values[2] > 0
        and kinds[3] not in ('unit', 'month') then
        year_index := 3 + (kinds[3] = 'in')::int;
        if kinds[year_index] = 'year' then
            period := pgmind._get_iso_week(pgmind._get_year_start(token_values[year_index]), token_values[2]);
            return (period, year_index, false);
        elsif kinds[3:4] = '{relative,unit}' and pgmind._get_unit_name(token_values[4]) = 'year' then
            start := date_trunc('year', now) + make_interval(years => token_values[3]);
            return (pgmind._get_iso_week(start, token_values[2]), 4, false);
        end if;
        start := date_trunc('year', now);
        period := pgmind._get_iso_week(start, token_values[2]);
        if bias < 0 and lower(period) > now or bias > 0 and upper(period) <= now then
            period := pgmind._get_iso_week(start + make_interval(years => sign(bias)::int), token_values[2]);
        end if;
        return (period, 2, true);
    end if;
    return null;
end
$$;
