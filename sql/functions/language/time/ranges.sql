-- Ranges that omit what their ends share, and periods that the following words narrow.

-- Whether the tokens start like a range with one end reduced to its number.
create or replace function pgmind._starts_elided_range(kinds text[], has_opener boolean) returns boolean
language sql immutable parallel safe as $$
    select case kinds[1]
        when 'unit' then kinds[2:4] in ('{number,to,number}', '{number,and,number}') and kinds[5] <> 'unit'
        when 'ordinal' then kinds[2] in ('to', 'and', 'until')
            and (kinds[3] = 'ordinal' and kinds[4] in ('unit', 'half') or kinds[3:4] = '{month,ordinal}')
        when 'number' then has_opener and kinds[2] in ('to', 'and', 'until') and kinds[3:4] = '{month,number}'
    end
$$;

-- The first to the third quarter, from 2 to April 7, weeks 10 to 12. The complete end is parsed with each number.
create or replace function pgmind._parse_elided_range(kinds text[], token_values int[], now timestamp, bias int)
returns pgmind._parsed_period
language plpgsql immutable parallel safe as $$
declare
    start_number constant int := token_values[1 + (kinds[1] = 'unit')::int];
    number_index int;
    range_start pgmind._parsed_period;
    range_end pgmind._parsed_period;
begin
    if kinds[1] = 'unit' then
        kinds := kinds[:1] || kinds[4:];
        token_values := token_values[:1] || token_values[4:];
    else
        kinds := kinds[3:];
        token_values := token_values[3:];
    end if;
    number_index := 1 + (kinds[1] <> 'ordinal')::int;
    range_end := pgmind._parse_period(kinds, token_values, now, bias);
    if range_end.period is null or range_end.token_count < 2 or start_number >= token_values[number_index] then
        return null;
    elsif range_end.is_floating then
        now := lower(range_end.period);
        bias := -1;
    end if;
    token_values[number_index] := start_number;
    range_start := pgmind._parse_period(kinds, token_values, now, bias);
    return (range_merge(range_start.period, range_end.period), range_end.token_count + 2, false);
end
$$;

-- The part of a month or year that the tokens after it name: "2019 from March to May", "November between 19 and 20",
-- "last month on the 5th", "last year's Q3".
create or replace function pgmind._parse_narrowing(whole tsrange, kinds text[], token_values int[])
returns pgmind._parsed_period
language plpgsql immutable parallel safe as $$
declare
    skipped_count constant int := (kinds[1] in ('in', 'other'))::int;
    has_opener constant boolean := kinds[1] in ('from', 'between');
    head_kind constant text := kinds[1 + skipped_count + has_opener::int];
    part record;
begin
    if whole = pgmind._get_unit_period('month', lower(whole)) then
        -- "From 3 to 5" may be hours or amounts, so bare numbers are days only if one is above 12.
        if kinds[2:5] in ('{number,to,number,""}', '{number,and,number,""}') and has_opener
            and token_values[4] > 12 then
            kinds := array_replace(kinds, 'number', 'ordinal');
        elsif head_kind <> 'ordinal' then
            return null;
        end if;
    elsif not pgmind._is_one_year(whole) or head_kind not in ('month', 'quarter', 'half_year') then
        return null;
    end if;
    part := pgmind._parse_time_expression(
        kinds[skipped_count + 1:], token_values[skipped_count + 1:], lower(whole), 1
    );
    if range_merge(part.periods) <@ whole
        and not kinds[:skipped_count + part.token_count] && '{relative,rolling,unit}' then
        return (range_merge(part.periods), skipped_count + part.token_count, false);
    end if;
    return null;
end
$$;
