-- Calendar arithmetic, in local time. Weeks start on Monday.

-- The unit that a unit token's value stands for. The values ascend with the unit's length.
create or replace function pgmind._get_unit_name(token_value int) returns text
language sql immutable parallel safe as $$
    select ('{minute,hour,day,weekend,week,fortnight,month,quarter,year,decade,century}'::text[])[token_value]
$$;

create or replace function pgmind._get_unit_interval(unit text) returns interval
language sql immutable parallel safe as $$
    select case unit
        when 'minute' then interval '1 minute'
        when 'hour' then '1 hour'
        when 'day' then '1 day'
        when 'weekend' then '7 days'
        when 'week' then '7 days'
        when 'fortnight' then '14 days'
        when 'month' then '1 month'
        when 'quarter' then '3 months'
        when 'year' then '1 year'
        when 'decade' then '10 years'
        when 'century' then '100 years'
    end
$$;

-- The calendar unit that contains `moment`; for a weekend, the one that ends its week.
create or replace function pgmind._get_unit_period(unit text, moment timestamp) returns tsrange
language plpgsql immutable parallel safe as $$
declare
    start constant timestamp := date_trunc(
        case when unit in ('weekend', 'fortnight') then 'week' else unit end, moment
    );
begin
    return tsrange(
        start + case unit when 'weekend' then interval '5 days' else '0' end, start + pgmind._get_unit_interval(unit)
    );
end
$$;

create or replace function pgmind._get_year_start(year int) returns timestamp
language sql immutable parallel safe as $$
    select timestamp '2000-01-01' + make_interval(years => year - 2000)  -- make_date rejects the year 0
$$;

-- An ISO 8601 week of the year that starts at `year_start`, or null if it has no such week. Week -1 is the last.
create or replace function pgmind._get_iso_week(year_start timestamp, week int) returns tsrange
language plpgsql immutable parallel safe as $$
declare
    last_week constant timestamp := date_trunc('week', year_start + interval '1 year -4 days');
    start constant timestamp := case
        when week < 0 then last_week
        else date_trunc('week', year_start + interval '3 days') + make_interval(weeks => week - 1)
    end;
begin
    return case when week <> 0 and start <= last_week then tsrange(start, start + interval '7 days') end;
end
$$;

-- Whether a period is on the side of `now` that a nonzero `bias` asks for. See _find_occurrence.
create or replace function pgmind._matches_bias(start timestamp, finish timestamp, now timestamp, bias int)
returns boolean
language sql immutable parallel safe as $$
    select case bias when -2 then finish <= now when -1 then start <= now when 1 then finish > now else start > now end
$$;

/*
One occurrence of a period that recurs every `cycle` (week, month or year), starts `shift` into the cycle and lasts
`duration`. With `day`, only occurrences that start on that day of the month count (29 February, the 31st).

bias: -2 the last that has ended, -1 the last that has begun, 0 the nearest,
       1 the first that has not ended, 2 the first that has not begun.
*/
create or replace function pgmind._find_occurrence(
    cycle text, shift interval, duration interval, now timestamp, bias int, day int default null
) returns tsrange
language plpgsql immutable parallel safe as $$
declare
    max_cycles constant int := 8;  -- leap days can be eight years apart
    step constant interval := pgmind._get_unit_interval(cycle);
    start timestamp;
    earlier tsrange;
    later tsrange;
begin
    if bias = 0 then
        earlier := pgmind._find_occurrence(cycle, shift, duration, now, -1, day);
        later := pgmind._find_occurrence(cycle, shift, duration, now, 1, day);
        return case when now - upper(earlier) <= lower(later) - now then earlier else later end;
    end if;
    for cycle_count in -1..max_cycles loop
        start := date_trunc(cycle, now) + step * (cycle_count * sign(bias)) + shift;
        if (day is null or date_part('day', start) = day)
            and pgmind._matches_bias(start, start + duration, now, bias) then
            return tsrange(start, start + duration);
        end if;
    end loop;
    return null;
end
$$;

-- `weekday` is 0 for Monday, and null for the weekend.
create or replace function pgmind._find_weekday(weekday int, now timestamp, bias int) returns tsrange
language sql immutable parallel safe as $$
    select pgmind._find_occurrence(
        'week', make_interval(days => coalesce(weekday, 5)),
        case when weekday is null then interval '2 days' else '1 day' end, now, bias
    )
$$;

create or replace function pgmind._find_season(first_month int, now timestamp, bias int) returns tsrange
language sql immutable parallel safe as $$
    select pgmind._find_occurrence('year', make_interval(months => first_month - 1), '3 months', now, bias)
$$;

-- `part` is 1 morning, 2 afternoon, 3 evening, 4 night or 5 tonight. A night extends into the next day.
create or replace function pgmind._get_day_part_period(part int, day timestamp) returns tsrange
language sql immutable parallel safe as $$
    select tsrange(
        day + make_interval(hours => ('{0, 12, 17, 17, 17}'::int[])[part]),
        day + make_interval(hours => ('{12, 18, 24, 30, 30}'::int[])[part])
    )
$$;

create or replace function pgmind._is_one_day(period tsrange) returns boolean
language sql immutable parallel safe as $$
    select upper(period) - lower(period) = interval '1 day'
$$;

create or replace function pgmind._is_one_year(period tsrange) returns boolean
language sql immutable parallel safe as $$
    select period = pgmind._get_unit_period('year', lower(period))
$$;

-- Whether a moment is far enough from the limits of Postgres's timestamps to count from.
create or replace function pgmind._is_in_calendar_range(moment timestamp) returns boolean
language sql immutable parallel safe as $$
    select moment >= timestamp '0001-01-01' and moment < timestamp '10000-01-01'
$$;

-- The `day_count`-th day from Monday to Friday before `now`, or null if `day_count` is not positive.
create or replace function pgmind._find_past_workday(now timestamp, day_count int) returns tsrange
language sql immutable parallel safe as $$
    select pgmind._get_unit_period('day', max(day))
    from (
        select day, row_number() over (order by day desc) as day_number
        from generate_series(now - make_interval(days => 2 * day_count + 2), now - interval '1 day', '1 day') as day
        where date_part('isodow', day) <= 5
    ) as workdays
    where day_number = day_count
    having count(*) > 0
$$;
