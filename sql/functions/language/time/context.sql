-- Whether no noun follows words[word_index] that it could modify.
create or replace function pgmind._ends_phrase(words text[], word_index int) returns boolean
language sql immutable parallel safe as $$
    select pgmind._get_trailing_punctuation(words[word_index]) <> ''
        or pgmind._normalize_time_word(coalesce(words[word_index + 1], '')) = any(
            '{"", i, we, you, he, she, they, it, the, a, an, my, our, and, or, but, when, while, with, at, in, on, to,
              for, about, that, so, as, because, after, before, did, do, what, there, too, -, i''m, i''ve, i''ll,
              we''re, we''ve, we''ll, onward, onwards}'
        )
$$;

-- Whether words[first_index..last_index], which the grammar matched as `kinds`, denote a time in their context.
-- A wrong window does more harm than a missed one, so an ambiguous form needs evidence from the surrounding words.
-- The comment on each rule gives examples of what it rejects.
create or replace function pgmind._is_time_expression(
    words text[], first_index int, last_index int, kinds text[], token_values int[], now timestamp
) returns boolean
language plpgsql immutable parallel safe as $$
declare
    max_years_back constant int := 25;  -- for a number to be a year on weak evidence
    max_years_ahead constant int := 10;
    round_amount constant int := 2000;  -- more often a quantity than a year
    max_ranking_ordinal constant int := 20;  -- a higher ordinal in words is seldom a rank
    opener_count constant int := (kinds[1] in ('since', 'after', 'before', 'until', 'from', 'between'))::int;
    opener_words constant text[] := '{"", the, to, of, on, or, before, after, later, earlier, than}';
    shape constant text := array_to_string(kinds[opener_count + 1:], ' ');
    head_index int := first_index + opener_count;  -- the first word after the opener
    head_word text;
    last_word constant text := pgmind._normalize_time_word(words[last_index]);
    raw_next_word constant text := case
        when pgmind._get_trailing_punctuation(words[last_index]) = '' then coalesce(words[last_index + 1], '') else ''
    end;
    next_word constant text := pgmind._normalize_time_word(raw_next_word);
    lead_word text;  -- the word before the head and its article
    has_article boolean;
    is_numeric boolean;
    is_whole_text boolean;
    is_plausible_year boolean;
    has_strong_cue boolean;  -- the lead word usually introduces a time
    has_cue boolean;  -- it often does
    ends_phrase boolean;
    is_in_name boolean;  -- its last word and the next are capitalised
begin
    while opener_count > 0 and pgmind._normalize_time_word(words[head_index]) = any(opener_words) loop
        head_index := head_index + 1;
    end loop;
    head_word := pgmind._normalize_time_word(words[head_index]);
    has_article := coalesce(lower(words[head_index - 1] collate "C") = 'the', false);
    lead_word := coalesce(lower(ltrim(words[head_index - 1 - has_article::int], '("') collate "C"), '');

    if lead_word in ('every', 'each') or next_word = 'of' and head_word <> 'this' and shape in (
        'relative unit', 'rolling unit', 'relative number unit', 'rolling number unit', 'portion relative unit',
        'relative day_part', 'relative weekday', 'rolling weekday', 'season', 'unit', 'ordinal', 'year',
        'unit number', 'ordinal unit', 'ordinal weekday'
    ) then
        return false;  -- every Monday, the last day of the trip
    elsif head_word in ('following', 'preceding') and (has_article or last_word not in ('week', 'month', 'year')) then
        return false;  -- the following week is relative to an event, not to now
    elsif shape in ('day', 'day_part', 'relative day_part', 'relative unit') then  -- my last year at school
        return not (
            head_word = 'last' and next_word in ('at', 'in', 'as')
            and lead_word in ('my', 'his', 'their', 'our', 'your')
        );
    elsif shape = 'recently' then  -- most recently
        return lead_word not in ('most', 'least', 'more');
    end if;

    is_numeric := pgmind._starts_with_digit(head_word);
    is_whole_text := last_index = cardinality(words)
        and (head_index - has_article::int = 1 or head_index = 2 and lead_word in ('my', 'our'));
    is_plausible_year := coalesce(
        token_values[array_position(kinds, 'year')] - date_part('year', now)
        between -max_years_back and max_years_ahead,
        false
    );
    has_strong_cue := lead_word = any('{in, during, since, until, till, throughout, before, after}')
        or kinds[1] in ('until', 'before') and lead_word in ('of', 'to')
        or opener_count > 0 and lead_word = 'than' and token_values[1] = 0
        or lead_word = 'from' and next_word in ('onward', 'onwards');
    has_cue := has_strong_cue
        or lead_word = any('{on, from, between, by, for, of, over, around, through, at, within, due}');
    ends_phrase := pgmind._ends_phrase(words, last_index);
    is_in_name := not ends_phrase and pgmind._is_capitalized(raw_next_word)
        and pgmind._is_capitalized(words[last_index]);

    -- Numbers
    if is_numeric and (
        lead_word = any('{version, port, ports, id, line, lines, top}')
        or lead_word = any('{release, build, ticket, issue, invoice}') and shape = 'month year'
    ) then
        return false;
    elsif left(head_word, 2) in ('fy', 'cy') or lead_word in ('fy', 'cy', 'fiscal') then
        return true;
    elsif opener_count > 0 and first_index = last_index then  -- pre-1920 coins
        return next_word = '';
    elsif length(head_word) = 8 and btrim(head_word, '0123456789') = '' then  -- order 20240314
        return has_strong_cue or lead_word in ('on', 'from', 'between');
    elsif 'month' = any(kinds) and 'year' <> all(kinds) and words[last_index + 1] collate "C" ~ '^1[0-9]{3}\M' then
        return false;  -- 5 May 1887 is not the latest 5 May
    elsif is_numeric and head_index = last_index and shape = 'month number' then  -- 1/2, 24/7, passed 12/15
        return ends_phrase and head_word not in ('24/7', '1/2', '1/3', '2/3', '1/4', '3/4') and (
            has_strong_cue and lead_word <> 'in' or lead_word in ('on', 'due', 'from', 'between') or is_whole_text
            or not has_cue and token_values[cardinality(kinds)] > 12
            and pgmind._detect_tense(words, head_index) = 'future'
        );
    elsif shape = 'year number number' then  -- in 2019 3 2-bedroom flats
        return ends_phrase and lead_word in ('on', 'due', 'since', 'until');
    elsif shape = 'number to number' then  -- pages 4-22
        return head_index = last_index and ends_phrase and lead_word in ('on', 'due', 'since', 'until');
    elsif is_numeric and head_index = last_index and shape = 'month year'
        or shape in ('year to number', 'year and number', 'number to year', 'number and year') then  -- at 1/2000
        return case
            when has_cue then lead_word not in ('at', 'of', 'on') and (ends_phrase or head_index = last_index)
            else is_plausible_year and ends_phrase and not has_article and last_word not like '%/2000'
        end;
    elsif is_numeric and head_index = last_index and shape = 'month number year' then  -- 2024.3.1, 10-20-30
        return head_word collate "C" ~ '^[0-9]{4}[-/]|[0-9]{4}$|[a-z]' or case
            when head_word like '%-%' then lead_word in ('on', 'due', 'since', 'until') or head_word like '%-0_'
            else has_cue or head_word like '%/%' and ends_phrase and (is_plausible_year or head_word like '0%')
        end;
    elsif shape in ('year', 'year to year', 'year and year', 'year until year') then  -- after 2000 ms, grew by 1950
        return (
            has_strong_cue or lead_word in ('year', 'years')
            or shape = 'year to year' and head_index = last_index and is_plausible_year and ends_phrase
            and token_values[opener_count + 1] <> round_amount and token_values[cardinality(kinds)] > token_values[1]
            or has_cue and lead_word not in ('on', 'at', 'over') and is_plausible_year
            and (token_values[cardinality(kinds)] <> round_amount or shape <> 'year')
        ) and not has_article and (
            ends_phrase or next_word in ('was', 'is', 'has', 'his', 'this')
            or next_word not like '%s' and next_word not in ('kb', 'mb', 'gb', 'px', 'km', 'people', 'feet', 'usd')
        ) and not words[head_index - 3:head_index - 2] && '{port, ports, line, lines, timeout, limit}';
    elsif shape in ('decade', 'portion decade') then  -- in her late 70s, the 30s timeout
        return case
            when token_values[cardinality(kinds)] < 100 then has_article and ends_phrase and (has_cue or is_whole_text)
            else has_article or shape <> 'decade'
        end;
    elsif shape = 'ordinal' then  -- the 3rd floor, I prefer the second
        return has_article and ends_phrase and (is_numeric or token_values[cardinality(kinds)] > max_ranking_ordinal)
            and (lead_word in ('on', 'for', 'by') or has_strong_cue and lead_word <> 'in');

    -- Months and seasons
    elsif shape = 'month' then  -- may I, ask Jan, April Ludgate, in June's desk
        return not is_in_name and not has_article and last_word not like '%''s' and case
            when head_word in ('january', 'february', 'july', 'september', 'october', 'november', 'december') then true
            when head_word = 'march' and pgmind._is_capitalized(words[head_index]) then has_cue
            when is_whole_text or lead_word in ('for', 'from') and pgmind._has_plan_phrase(words, first_index)
                then ends_phrase
            when head_word in ('feb', 'apr', 'aug', 'sep', 'sept', 'oct', 'nov', 'dec') and next_word = ''
                and words[head_index] collate "C" ~ '^[A-Z][a-z]' then true
            when length(head_word) = 3 or head_word = 'march' then has_strong_cue
                and (ends_phrase or pgmind._is_capitalized(words[head_index]) and lead_word in ('in', 'since'))
            else has_strong_cue and (ends_phrase or lead_word not in ('before', 'after'))
        end;
    elsif shape in ('month number', 'month ordinal') then  -- you may first, gave April two
        return last_word not in ('a', 'an') and case
            when head_index = last_index
                then has_cue or ends_phrase and not has_article and pgmind._is_capitalized(words[head_index])
                    and words[head_index] <> upper(words[head_index] collate "C")
            when not pgmind._starts_with_digit(last_word)
                then has_cue and ends_phrase or shape = 'month ordinal' and last_word like '%-%'
                    or ends_phrase and (
                        token_values[cardinality(kinds)] > 12 or left(head_word, 3) not in ('may', 'mar', 'apr', 'jun')
                        and (shape = 'month ordinal' or length(head_word) > 3)
                    )
            else head_word not in ('may', 'march', 'mar') or has_cue or next_word = ''
                or pgmind._is_capitalized(words[head_index])
        end;
    elsif shape in ('number month', 'ordinal month') then  -- step 2 may fail, a March day
        return head_word not in ('a', 'an') and (
            is_numeric or has_cue
            or shape = 'ordinal month' and (has_article or lower(words[last_index - 1] collate "C") = 'of')
        ) and (
            last_word not in ('may', 'march', 'mar') or pgmind._is_capitalized(words[last_index])
            or has_cue and ends_phrase or next_word = '' and shape = 'ordinal month'
        );
    elsif cardinality(kinds) = opener_count + 2 and kinds[opener_count + 1] in ('relative', 'rolling', 'portion')
        and kinds[opener_count + 2] in ('month', 'season', 'weekday') and shape <> 'portion weekday' then
        return last_word not in ('may', 'march', 'spring', 'fall', 'sat', 'sun', 'wed')  -- this may fail, I last sat
            or not is_in_name and lead_word not in ('i', 'we', 'you', 'he', 'she', 'they') and (
                pgmind._is_capitalized(words[last_index]) and last_word not in ('spring', 'sun')
                or (ends_phrase or pgmind._is_capitalized(raw_next_word)) and (head_word, last_word) <> ('this', 'may')
            );
    elsif shape = 'season' then  -- fall back, in spring boot, written in Spring
        return not is_in_name
            and (has_strong_cue or has_article and (lead_word in ('over', 'for') or is_whole_text))
            and (ends_phrase or head_word not in ('spring', 'fall') and not has_article)
            and (has_article or words[head_index] not like 'Spring%');

    -- Weekdays and units
    elsif shape in ('weekday', 'weekday day_part', 'portion weekday') and head_word || last_word not like '%day%' then
        return ends_phrase and not has_article and (  -- we sat, on Sun hardware
            has_strong_cue and lead_word <> 'in' or lead_word in ('on', 'by') and head_word <> 'sun'
            or head_word not in ('mon', 'wed', 'sat', 'sun', 'thu') and lead_word <> 'a'
        );
    elsif shape in ('weekday', 'weekday day_part', 'portion weekday') then  -- on a Friday, the Sunday Times
        return lead_word <> all('{a, any, first, second, third, black, cyber, good, patch, easter, ash, palm, happy}')
            and (not is_in_name or lead_word = 'on') and not (has_article and next_word in ('before', 'after'))
            and next_word not in ('mornings', 'afternoons', 'evenings', 'nights');
    elsif shape = 'ordinal weekday' then  -- my first Monday at work
        return next_word = '' and lead_word not in ('my', 'his', 'her', 'our', 'their', 'your', 'a');
    elsif shape = 'rolling unit' then  -- the last minute, the next day, most recent year, the previous week before
        return (has_cue or head_word = 'past' or last_word in ('week', 'weekend', 'month', 'quarter', 'year'))
            and (head_word <> 'recent' or last_word like '%s') and (last_word <> 'minute' or lead_word = 'in')
            and next_word not in ('before', 'after') and (head_word, last_word) <> ('next', 'day');
    elsif shape = 'unit' then  -- a weekend class
        return is_whole_text and head_index > 1
            or head_word = 'weekend' and has_article and lead_word in ('over', 'during', 'at', 'on', 'since', 'for')
            and next_word not in ('before', 'after');
    elsif shape in ('unit number', 'unit number to number', 'unit number and number') then  -- twice a week 3 times
        return head_word in ('week', 'weeks', 'wk') and pgmind._starts_with_digit(last_word) and not has_article
            and ((has_cue or lead_word = 'calendar') and ends_phrase or is_whole_text);
    end if;

    return case
        when kinds[opener_count + 1:] <@ '{ordinal,portion,and,to,until}'
            then is_numeric and has_article and ends_phrase and lead_word in ('between', 'from', 'on')
        when shape = 'month and month' then (has_strong_cue or lead_word = 'between') and not is_in_name
        when shape in (  -- open Monday to Friday
            'month to month', 'weekday to weekday', 'weekday until weekday', 'weekday and weekday', 'season and season'
        ) then has_cue or is_whole_text
        when shape = 'year month' and words[last_index] = 'may' then ends_phrase  -- in 2019 may have
        when shape = 'holiday unit' then has_cue and ends_phrase
        when shape in ('holiday', 'holiday and holiday') then has_cue and ends_phrase and lead_word not in ('of', 'in')
        when shape = 'quarter' then has_cue or not is_in_name and words[last_index] not like '%:'  -- Q1: a question
        when shape = 'half_year' then  -- the h1 tag
            (has_strong_cue or lead_word = 'for') and ends_phrase and not has_article
            and pgmind._is_capitalized(words[head_index])
        when shape = 'ordinal unit' then ends_phrase and (has_cue or is_whole_text or last_word = 'century')
        when shape = 'weekday ordinal' or last_word = 'back' then ends_phrase  -- give 2 days back pay
        else true
    end;
end
$$;
