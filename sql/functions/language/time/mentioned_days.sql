-- The days that a memory's content refers to, or null. "Since May" and "by Friday" mention May and Friday.
-- "Recently" and periods longer than a year are too vague to count.
create or replace function pgmind._extract_mentioned_days(content text, stated_on date) returns datemultirange
language plpgsql immutable parallel safe as $$
declare
    max_duration constant interval := '366 days';
    night_overlap constant interval := '6 hours 1 second';  -- a night belongs to the day on which it began
    expression pgmind._time_expression;
    period tsrange;
    days datemultirange;
begin
    if (
        pgmind._may_contain_time(lower(content collate "C")) and stated_on < date '10000-01-01'
        and pgmind._is_in_calendar_range(stated_on)
    ) is not true then
        return null;
    end if;
    foreach expression in array
        pgmind._scan_time_expressions(pgmind._split_time_words(content), stated_on + time '12:00', false)
    loop
        continue when expression.is_vague;
        for period in select unnest(expression.periods) loop
            continue when upper(period) - lower(period) > max_duration;
            days := coalesce(days, '{}') + multirange(daterange(
                lower(period)::date, greatest(lower(period)::date, (upper(period) - night_overlap)::date), '[]'
            ));
        end loop;
    end loop;
    return days;
end
$$;
