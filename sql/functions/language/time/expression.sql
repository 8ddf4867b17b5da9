/*
The top of the grammar. Every _parse_* rule takes the kinds and values of the tokens ahead (see lexicon.sql), the local
time `now`, and a `bias` towards the past or the future (see _find_occurrence).
*/

-- Tries each family of rules that can start with these tokens, most specific first.
create or replace function pgmind._parse_period(kinds text[], token_values int[], now timestamp, bias int)
returns pgmind._parsed_period
language plpgsql immutable parallel safe as $$
declare
    prefix_length constant int := pgmind._get_subperiod_prefix_length(kinds);
    result pgmind._parsed_period;
    next_index int;
    part tsrange;
begin
    if prefix_length is not null then
        result := pgmind._parse_subperiod(kinds, token_values, now, bias, prefix_length);
    elsif kinds[:2] = '{unit,ending}' then  -- the week ending 9 June is 1 week ending 9 June
        result := pgmind._parse_offset_period('{number}' || kinds, 1 || token_values, now, bias);
        result.token_count := result.token_count - 1;
    elsif kinds[1] = 'same' then
        result := pgmind._parse_corresponding_period(kinds, token_values, now);
    elsif kinds[1] in ('unit', 'weekday', 'day_part', 'season') and kinds[2] in ('before', 'after') then
        result := pgmind._parse_adjacent_period(kinds, token_values, now, bias);
    elsif kinds[1] in ('relative', 'rolling') and kinds[2] in ('unit', 'weekday') and kinds[3] = 'before' then
        result := pgmind._parse_adjacent_period(kinds[2:], token_values[2:], now, bias);  -- last Friday before 10 April
        result.token_count := result.token_count + 1;
    elsif kinds[1] in ('number', 'half') and 'unit' = any(kinds) then
        result := pgmind._parse_offset_period(kinds, token_values, now, bias);
    elsif kinds[1] in ('in', 'since') and token_values[1] = 1 then  -- within, less than
        result := pgmind._parse_offset_period(kinds[2:], token_values[2:], now, bias, true);
        result.token_count := result.token_count + 1;
    elsif kinds[:2] = '{unit,number}' and kinds[3] in ('month', 'year', 'relative')
        and pgmind._get_unit_name(token_values[1]) = (case kinds[3] when 'month' then 'week' else 'quarter' end) then
        -- Week 3 of March is the third week of March.
        result := pgmind._parse_subperiod(
            '{ordinal,unit}' || kinds[3:], token_values[2:2] || token_values[:1] || token_values[3:], now, bias, 2
        );
    elsif kinds[1] = 'ordinal' and kinds[2] in ('unit', 'weekday') then
        result := pgmind._parse_implied_subperiod(kinds, token_values, now, bias);
    end if;
    if result.period is null and kinds[:5] && '{month,season,quarter,half_year,holiday}' then
        result := pgmind._parse_calendar_period(kinds, token_values, now, bias);
    end if;
    if result.period is null
        and (kinds[1] in ('year', 'decade', 'number', 'ordinal') or kinds[:2] = '{unit,number}') then
        result := pgmind._parse_numbered_period(kinds, token_values, now, bias);
    end if;
    if result.period is null and (kinds[1] in ('number', 'ordinal') or kinds[:2] = '{weekday,ordinal}')
        and kinds[2] <> 'month' then
        result := pgmind._parse_day_of_month(kinds, token_values, now, bias);
    end if;
    if result.period is null then
        result := pgmind._parse_relative_period(kinds, token_values, now, bias);
    end if;

    -- A part may also follow its whole: Friday evening; 2016, the third quarter.
    next_index := result.token_count + 1;
    if kinds[next_index] = 'day_part' and pgmind._is_one_day(result.period) then
        part := pgmind._get_day_part_period(token_values[next_index], lower(result.period));
        return (part, next_index, result.is_floating);
    elsif kinds[next_index - 1:next_index] = '{holiday,unit}' and result.period is not null
        and pgmind._get_unit_name(token_values[next_index]) in ('week', 'weekend') then
        part := pgmind._get_holiday_period(result.period, pgmind._get_unit_name(token_values[next_index]));
        return (part, next_index, result.is_floating);
    elsif kinds[next_index] = 'ordinal' and kinds[next_index + 2] <> 'in' and pgmind._is_one_year(result.period) and (
        kinds[next_index + 1] = 'half'
        or kinds[next_index + 1] = 'unit' and pgmind._get_unit_name(token_values[next_index + 1]) in ('week', 'quarter')
    ) then
        part := pgmind._compute_nth_subperiod(
            token_values[next_index], 1, kinds[next_index + 1], token_values[next_index + 1], result.period
        );
        return (part, next_index + 1, false);
    end if;
    return result;
end
$$;

-- A period, or two joined by "to" or "and". A leading since, after, before or until is returned as `preposition` for
-- the caller to interpret: it makes a question's window open-ended, while a statement only mentions the period.
create or replace function pgmind._parse_time_expression(
    kinds text[], token_values int[], now timestamp, bias int,
    out periods tsmultirange, out token_count int, out preposition text
)
language plpgsql immutable parallel safe as $$
declare
    opener constant text := case
        when kinds[1] in ('since', 'after', 'before', 'until', 'from', 'between') then kinds[1] else ''
    end;
    start_index constant int := 1 + (opener <> '')::int;
    is_comparison constant boolean := opener in ('since', 'before') and token_values[1] = 1;
    end_index int;
    range_start pgmind._parsed_period;
    range_end pgmind._parsed_period;
    link text;
    is_list boolean;
begin
    preposition := case when opener in ('from', 'between') then '' else opener end;
    if is_comparison and opener = 'since' then  -- less than 2 weeks from today
        range_start := pgmind._parse_period(kinds, token_values, now, bias);
        if range_start.period is not null then
            select multirange(range_start.period), range_start.token_count, '' into periods, token_count, preposition;
            return;
        end if;
    elsif opener <> '' and kinds[2] = 'now' then  -- between now and Friday
        if kinds[3] not in ('to', 'until', 'and') then
            return;
        end if;
        kinds[2] := 'day';
        bias := 1;
    end if;

    if opener in ('', 'from', 'between') and pgmind._starts_elided_range(kinds[start_index:], opener <> '') then
        range_start := pgmind._parse_elided_range(kinds[start_index:], token_values[start_index:], now, bias);
    end if;
    if range_start.period is null then
        range_start := pgmind._parse_period(
            kinds[start_index:], token_values[start_index:], now, case opener when 'since' then -1 else bias end
        );
    end if;
    if range_start.period is null or opener <> '' and kinds[2] = 'recently' then
        return;
    end if;
    periods := multirange(range_start.period);
    token_count := start_index - 1 + range_start.token_count;
    if is_comparison and opener = 'before' and kinds[:token_count] && '{from,after}' then  -- more than a week from now
        preposition := 'after';
    end if;

    link := kinds[token_count + 1];
    if opener in ('', 'from', 'between')
        and (link in ('to', 'and') or link = 'until' and token_values[token_count + 1] = 1) then
        end_index := token_count + 2;
        is_list := link = 'and' and opener <> 'between';
        if kinds[end_index] = 'now' then
            kinds[end_index] := 'day';
        end if;
        range_end := pgmind._parse_period(kinds[end_index:], token_values[end_index:], now, bias);
        -- A floating end is located from the other: "11 August to 15 August 2023", "Tuesday to Friday next week".
        if range_end.is_floating and not is_list then
            range_end := pgmind._parse_period(
                kinds[end_index:], token_values[end_index:], lower(range_start.period), 1
            );
        elsif range_start.is_floating and not range_end.is_floating and (
            'year' = any(kinds[end_index:end_index + range_end.token_count - 1])
            or kinds[end_index] = kinds[start_index]
        ) then
            range_start := pgmind._parse_period(
                kinds[start_index:], token_values[start_index:], lower(range_end.period), -1
            );
        end if;
        if range_start.period is not null and range_end.period is not null then
            token_count := token_count + 1 + range_end.token_count;
            periods := case
                when is_list then tsmultirange(range_start.period, range_end.period)
                else tsmultirange(range_merge(range_start.period, range_end.period))
            end;
        end if;
    end if;
end
$$;
