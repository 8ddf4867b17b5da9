-- Splits a text into words, and decides how consecutive tokens combine into a run.

create or replace function pgmind._split_time_words(content text) returns text[]
language plpgsql immutable parallel safe as $$
begin
    content := replace(replace(replace(replace(replace(replace(replace(replace(content,
        e'\n', ' '), e'\r', ' '), e'\t', ' '), '—', ' '), e'\u00a0', ' '), '’', ''''), '“', '"'), '”', '"');
    if content collate "C" ~ '[0-9]( [-/.]|[-/.] [0-9]|[-–][A-Z])' then
        content := regexp_replace(  -- "5 / 3 / 2020" is one word
            content collate "C", '\m([0-9]{1,4}) ?([-/.]) ?([0-9]{1,2}) ?\2 ?([0-9]{2,4})\M', '\1\2\3\2\4', 'g'
        );
        content := regexp_replace(  -- "May 5-June 7" has two ends
            content collate "C", '([a-z]\.? [0-9]{1,2})[-–]([A-Z][a-z]+\.? [0-9])', '\1 - \2', 'g'
        );
    end if;
    return array_remove(string_to_array(content, ' '), '');
end
$$;

-- Whether a run continues across punctuation, as in "Monday, Oct. 2, 2023". `kind` is that of the next token,
-- and `next_word` follows that token.
create or replace function pgmind._is_date_punctuation(
    punctuation text, previous_word text, previous_kind text, kind text, next_word text, ends_clause boolean
) returns boolean
language sql immutable parallel safe as $$
    select case punctuation
        when ',' then kind = 'year' and previous_kind in ('number', 'ordinal', 'month', 'season', 'quarter')
            or previous_kind = 'weekday' and kind in ('month', 'number', 'ordinal')
            or previous_kind = 'unit' and kind = 'number' and previous_word ~ '^(year|month|week)s?$'
            or previous_kind = 'year' and kind = 'ordinal' and next_word in ('quarter', 'half')
            or previous_kind = 'year' and kind in ('month', 'quarter') and ends_clause
        when '.' then previous_kind in ('month', 'weekday') and kind in ('number', 'ordinal', 'year', 'filler')
            and (length(previous_word) <= 4 and previous_word <> 'may' or previous_kind = 'month' and ends_clause)
            and (kind <> 'filler' or previous_kind = 'month' and next_word collate "C" ~ '^[0-9]{4}$')
        else false
    end
$$;

-- Adjusts a token to the run before it. The prefix '<' means that it replaces the run's last token, and '+' that an
-- implied "this" comes before it.
create or replace function pgmind._resolve_token_in_context(
    token text, word text, previous_word text, previous_kind text, previous_value int, earlier_kind text,
    ends_clause boolean
) returns text
language sql immutable parallel safe as $$
    select case
        when word = 'of' then case
            when previous_word = 'as' then 'until:0'
            when previous_kind = 'edge' then '<portion:' || previous_value::text
            when previous_kind in ('unit', 'weekday', 'half', 'day_part') then 'in:0'
            else token
        end
        when (token ^@ 'number:-' or word = 'dozen') and previous_word = 'a' and previous_kind = 'number'
            then '<' || token
        when token like 'number:__' and pgmind._starts_with_digit(word) then case
            when previous_word in ('fy', 'cy') or previous_kind = 'month' and ends_clause and right(token, 2) >= '50'
                then 'year:' || pgmind._expand_two_digit_year(right(token, 2)::int)::text  -- FY 24, August 99
            when ends_clause and right(token, 2) > '12' and (previous_word = 'the' or previous_word like '%day')
                then 'ordinal:' || right(token, 2)  -- on the 27, Monday 21
            else token
        end
        when previous_kind = 'number' and previous_value in (20, 30, 40, 50, 60, 70, 80, 90)  -- twenty-first
            and (token like 'number:_' or token like 'ordinal:_')
            and not pgmind._starts_with_digit(word) and word not in ('a', 'an')
            then '<' || left(token, -1) || (previous_value + right(token, 1)::int)::text
        when word in ('past', 'last', 'coming', 'upcoming') and previous_word = 'this' and previous_kind = 'relative'
            then case when token = 'relative:1' then '<relative:1' else '<rolling:-1' end
        when previous_word = 'the' and token in ('relative:-1', 'relative:1')
            and word not in ('previous', 'preceding', 'following')
            then 'rolling:' || split_part(token, ':', 2)
        when word in ('week', 'month', 'quarter', 'year') and (  -- the end of the month
            previous_kind = 'portion'
            or previous_word = 'the' and previous_kind = 'in' and earlier_kind in ('unit', 'half', 'weekday')
        ) then '+' || token
        when word = 'to' and previous_word = 'prior' or word = 'in' and previous_kind = 'portion'
            or word = 'on' and previous_kind in ('portion', 'edge', 'weekday', 'until', 'in', 'before', 'after', 'from')
            then 'filler:0'
        when token = 'edge:1' and previous_word = 'week' then 'in:0'
        when word = 'to' and previous_word = 'up' then 'until:1'
        when word = 'date' and previous_word = 'to' then 'now:0'
        when word = 'than' then case previous_word when 'more' then 'before:1' when 'less' then 'since:1' else token end
        when word = 'day' and previous_word = 'other' then 'recently:7'
        else token
    end
$$;
