-- Parts of a period: early June, the end of last year, the last week of July, the first half of 2024.

-- `portion` 1, 2 and 3 are the early, middle and late third, in whole days or months. Those of a week overlap:
-- Monday to Wednesday, Tuesday to Thursday, Thursday to Sunday. 4 ("earlier") and 5 ("later") are the parts up to and
-- from today.
create or replace function pgmind._compute_period_portion(portion int, whole tsrange, now timestamp) returns tsrange
language plpgsql immutable parallel safe as $$
declare
    min_quarter_days constant int := 89;
    mean_quarter_days constant float8 := 91.3;
    days constant int := upper(whole)::date - lower(whole)::date;
    third constant interval := case
        when days >= min_quarter_days then make_interval(months => round(days / mean_quarter_days)::int)
        else make_interval(days => days / 3)
    end;
begin
    return case
        when days < 3 or portion > 3 and not whole @> now then whole
        when days = 7 and portion <= 3 then tsrange(
            lower(whole) + make_interval(days => ('{0, 1, 3}'::int[])[portion]),
            lower(whole) + make_interval(days => ('{3, 4, 7}'::int[])[portion])
        )
        when portion = 1 then tsrange(lower(whole), lower(whole) + third)
        when portion = 2 then tsrange(lower(whole) + third, upper(whole) - third)
        when portion = 3 then tsrange(upper(whole) - third, upper(whole))
        when portion = 4 then whole * tsrange(null, date_trunc('day', now) + interval '1 day')
        else whole * tsrange(date_trunc('day', now), null)
    end;
end
$$;

-- The `ordinal`-th (-1: last) part of `whole`. The token (`kind`, `token_value`) names the part: a weekday, a half, or
-- `unit_count` units. A week of a year is an ISO week, and a week of a month is counted from the 1st.
create or replace function pgmind._compute_nth_subperiod(
    ordinal int, unit_count int, kind text, token_value int, whole tsrange
) returns tsrange
language plpgsql immutable parallel safe as $$
declare
    min_half_year_days constant int := 180;
    mean_month_days constant float8 := 30.45;
    days constant int := upper(whole)::date - lower(whole)::date;
    unit constant text := case when kind = 'unit' then pgmind._get_unit_name(token_value) end;
    duration interval;
    part tsrange;
begin
    if kind = 'weekday' or unit = 'weekend' then
        part := pgmind._find_weekday(
            case when unit is null then token_value end,
            case
                when ordinal < 0 then upper(whole) - interval '1 day'
                else lower(whole) + make_interval(weeks => ordinal - 1)
            end,
            case when ordinal < 0 then -1 else 1 end
        );
        return case when part && whole then part end;
    elsif unit = 'week' and unit_count = 1 and pgmind._is_one_year(whole) then
        return pgmind._get_iso_week(lower(whole), ordinal);
    end if;

    duration := case
        when kind = 'unit' then pgmind._get_unit_interval(unit) * unit_count
        when days >= min_half_year_days then make_interval(months => round(days / mean_month_days / 2)::int)
        else make_interval(days => (days + 1) / 2)
    end;
    if duration > pgmind._get_max_duration() / greatest(abs(ordinal), 1)
        or lower(whole) + duration > upper(whole) then  -- "last year in May" is not a part of May
        return null;
    end if;
    return nullif(whole * case
        when ordinal < 0 then tsrange(upper(whole) - duration, upper(whole))
        else tsrange(lower(whole) + duration * (ordinal - 1), lower(whole) + duration * ordinal)
    end, 'empty');
end
$$;

-- A part followed by its whole, which starts after `prefix_length` tokens.
create or replace function pgmind._parse_subperiod(
    kinds text[], token_values int[], now timestamp, bias int, prefix_length int
) returns pgmind._parsed_period
language plpgsql immutable parallel safe as $$
declare
    whole constant pgmind._parsed_period := pgmind._parse_period(
        kinds[prefix_length + 1:], token_values[prefix_length + 1:], now, bias
    );
    part_index constant int := 2 + (kinds[2] = 'number')::int;
    unit constant text := pgmind._get_unit_name(token_values[array_position(kinds[:2], 'unit')]);
    period tsrange;
begin
    if whole.period is null then
        return null;
    elsif kinds[1] = 'portion' then
        period := range_merge(  -- mid to late June
            pgmind._compute_period_portion(token_values[1], whole.period, now),
            pgmind._compute_period_portion(token_values[prefix_length], whole.period, now)
        );
    elsif kinds[:3] = '{ordinal,unit,relative}'
        and (unit not in ('week', 'quarter') or not pgmind._is_one_year(whole.period)) then
        return null;  -- "my first day last week", unlike "the third quarter last year"
    elsif kinds[1] = 'day_part' then
        period := case
            when pgmind._is_one_day(whole.period) then pgmind._get_day_part_period(token_values[1], lower(whole.period))
        end;
    elsif kinds[1] = 'weekday' then  -- Monday of week 10
        period := case when upper(whole.period) - lower(whole.period) = interval '7 days'
            then pgmind._find_weekday(token_values[1], lower(whole.period), 1) end;
    elsif kinds[1] = 'unit' then  -- the week of 9 June, the month of May
        period := case
            when unit not in ('minute', 'hour', 'day') and pgmind._is_one_day(whole.period)
                then pgmind._get_unit_period(unit, lower(whole.period))
            when unit in ('month', 'year') then whole.period
        end;
    elsif kinds[1] = 'ordinal' or token_values[1] = -1 then
        period := pgmind._compute_nth_subperiod(
            token_values[1], case when kinds[2] = 'number' then abs(token_values[2]) else 1 end,
            kinds[part_index], token_values[part_index], whole.period
        );
    end if;
    return (period, prefix_length + whole.token_count, whole.is_floating);
end
$$;

-- The number of tokens before the whole, if the tokens start with a part of a period, else null.
create or replace function pgmind._get_subperiod_prefix_length(kinds text[]) returns int
language sql immutable parallel safe as $$
    select case
        when kinds[1] = 'portion'
            then case when kinds[2:3] = '{to,portion}' then 3 when kinds[2] <> 'recently' then 1 end
        when kinds[1] in ('unit', 'day_part', 'weekday') then case when kinds[2] = 'in' then 2 end
        when kinds[1] not in ('ordinal', 'relative', 'rolling') then null
        when kinds[2] in ('unit', 'weekday', 'half') and kinds[3] = 'in' then 3
        when kinds[2] = 'number' and kinds[3] in ('unit', 'weekday', 'half') and kinds[4] = 'in' then 4
        when kinds[:3] in ('{ordinal,unit,year}', '{ordinal,half,year}', '{ordinal,unit,relative}') then 2
    end
$$;

-- A part whose whole is implied: the third quarter (of a year), the second Sunday (of this month).
create or replace function pgmind._parse_implied_subperiod(kinds text[], token_values int[], now timestamp, bias int)
returns pgmind._parsed_period
language sql immutable parallel safe as $$
    select case
        when kinds[2] = 'weekday' then pgmind._compute_nth_subperiod(
            token_values[1], 1, 'weekday', token_values[2], pgmind._get_unit_period('month', now)
        )
        when kinds[2] = 'unit' and pgmind._get_unit_name(token_values[2]) = 'quarter'
            and token_values[1] between 1 and 4
            then pgmind._find_occurrence('year', interval '3 months' * (token_values[1] - 1), '3 months', now, bias)
    end, 2, kinds[2] = 'unit'
$$;
