-- Holidays whose date changes from year to year, and the days around a holiday.

-- Western Easter Sunday, by the anonymous Gregorian algorithm (Meeus, Astronomical Algorithms, chapter 8).
create or replace function pgmind._compute_easter(year int) returns timestamp
language plpgsql immutable parallel safe as $$
declare
    lunar_year constant int := year % 19;
    century constant int := year / 100;
    moon_offset constant int := (
        19 * lunar_year + century - century / 4 - (century - (century + 8) / 25 + 1) / 3 + 15
    ) % 30;
    sunday_offset constant int := (32 + 2 * (century % 4) + 2 * (year % 100 / 4) - moon_offset - year % 4) % 7;
    correction constant int := 7 * ((lunar_year + 11 * moon_offset + 22 * sunday_offset) / 451);
begin
    return pgmind._get_year_start(year) + interval '2 months 21 days'
        + make_interval(days => moon_offset + sunday_offset - correction);
end
$$;

-- `holiday` is -1 for Easter, or for the United States' holidays -2 Memorial Day, -3 Labor Day and -4 Thanksgiving.
create or replace function pgmind._get_movable_holiday(holiday int, year int) returns tsrange
language sql immutable parallel safe as $$
    select case holiday
        when -1 then pgmind._get_unit_period('day', pgmind._compute_easter(year))
        when -2 then pgmind._find_weekday(0, pgmind._get_year_start(year) + interval '4 months 24 days', 1)
        when -3 then pgmind._find_weekday(0, pgmind._get_year_start(year) + interval '8 months', 1)
        when -4 then pgmind._find_weekday(3, pgmind._get_year_start(year) + interval '10 months 21 days', 1)
    end
$$;

-- The occurrence that `bias` selects, as in _find_occurrence.
create or replace function pgmind._find_movable_holiday(holiday int, now timestamp, bias int) returns tsrange
language sql immutable parallel safe as $$
    select day
    from generate_series(-1, 1) as year_offset
    cross join pgmind._get_movable_holiday(holiday, date_part('year', now)::int + year_offset) as day
    where bias = 0 or pgmind._matches_bias(lower(day), upper(day), now, bias)
    order by greatest(now - lower(day), lower(day) - now)
    limit 1
$$;

-- The week of a holiday, or the nearest weekend extended to include it: Christmas week, Labor Day weekend.
create or replace function pgmind._get_holiday_period(day tsrange, unit text) returns tsrange
language sql immutable parallel safe as $$
    select case unit
        when 'week' then pgmind._get_unit_period(unit, lower(day))
        else range_merge(day, pgmind._find_weekday(null, lower(day), 0))
    end
$$;
