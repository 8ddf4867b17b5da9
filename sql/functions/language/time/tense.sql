-- Tense detection, which decides whether "Monday" or "June" is the last one or the next.

-- The `bias` for the expression at words[word_index]. A statement follows its tense. A question is about the past
-- unless it is in the future tense or asks what is planned.
create or replace function pgmind._choose_time_bias(words text[], word_index int, kinds text[], is_question boolean)
returns int
language sql immutable parallel safe as $$
    select case
        when kinds in (  -- these do not depend on the bias
            '{day}', '{recently}', '{relative,unit}', '{relative,weekday}', '{number,unit}', '{number,unit,ago}'
        ) then -1
        when not is_question
            then case pgmind._detect_tense(words, word_index) when 'past' then -1 when 'unknown' then 0 else 1 end
        when words && '{will,Will,shall,I''ll,i''ll,we''ll,We''ll}'
            and pgmind._detect_tense(words, word_index) = 'future' then 1
        when pgmind._is_future_question(words, word_index, kinds) then 1
        else -1
    end
$$;

-- Whether the words before words[word_index] ask about plans in the present tense: "what is planned for ...".
create or replace function pgmind._has_plan_phrase(words text[], word_index int) returns boolean
language plpgsql immutable parallel safe as $$
declare
    max_distance constant int := 12;
begin
    return words && '{planned,planning,plan,plans,scheduled,booked,due,coming,upcoming,going}'
        and lower(array_to_string(words[word_index - max_distance:word_index - 1], ' ') collate "C") ~ (
            '(\m(is|are|am|do|does|anything)|''s)\M( (we|i|you|there|still|have|the|our|my))* '
            '(planned|planning|plans?|scheduled|booked|due|coming up|upcoming|going to)\M'
            '(?!.*([.?!,]|\m(was|were|had|did|from|we|i|that)\M))'
        );
end
$$;

-- The tense around words[word_index]: past, present, future or unknown. The nearest verb before it decides, else the
-- nearest after it.
create or replace function pgmind._detect_tense(words text[], word_index int) returns text
language plpgsql immutable parallel safe as $$
declare
    max_distance constant int := 10;
    direction int;
    verb_index int;
    word text;
    guess text := 'unknown';
begin
    foreach direction in array '{-1, 1}'::int[] loop
        for distance in 1..max_distance loop
            verb_index := word_index + direction * distance;
            exit when words[verb_index] is null
                or right(words[verb_index - (direction > 0)::int], 1) in ('.', '?', '!');
            word := pgmind._normalize_time_word(words[verb_index]);
            if word in ('will', 'shall', 'gonna', 'won''t') or word like '%''ll' then
                return 'future';
            elsif '{"was":0, "were":0, "did":0, "had":0, "been":0, "went":0, "got":0, "saw":0, "met":0, "ran":0,
                    "took":0, "made":0, "came":0, "left":0, "bought":0, "gave":0, "won":0, "lost":0, "began":0,
                    "sent":0, "wrote":0, "broke":0, "flew":0, "spent":0, "found":0}'::jsonb ? word then
                return 'past';
            elsif '{"is":0, "are":0, "am":0, "i''m":0, "we''re":0, "it''s":0, "let''s":0, "plan":0, "plans":0,
                    "need":0, "needs":0, "want":0, "wants":0, "must":0, "should":0, "starts":0, "ends":0,
                    "expires":0}'::jsonb ? word then
                return 'present';
            elsif word in ('due', 'scheduled', 'planned', 'planning', 'booked', 'postponed') then
                guess := 'present';
            elsif guess = 'unknown' and word like '___%ed' then
                guess := 'past';
            end if;
        end loop;
        exit when guess <> 'unknown';
    end loop;
    return guess;
end
$$;

-- Whether a question in the present tense refers to the future: "what's on Monday?", "is the office open on Friday?".
-- With more words in between, the time may belong to another verb: "what is the bug we hit on Monday?".
create or replace function pgmind._is_future_question(words text[], word_index int, kinds text[])
returns boolean
language plpgsql immutable parallel safe as $$
declare
    max_distance constant int := 8;
    -- A month or a date allows no topic words: "what is the revenue in June?" may mean last June.
    topic_words_left int := case
        when kinds[1 + (kinds[1] in ('before', 'until'))::int] in ('weekday', 'unit') then 2 else 0
    end;
    has_or_needs boolean := false;
    word text;
begin
    if kinds[1] <> 'since' and pgmind._has_plan_phrase(words, word_index) then
        return true;
    elsif kinds[1] in ('since', 'after', 'from') then
        return false;
    end if;
    for previous_index in reverse word_index - 1..greatest(word_index - max_distance, 1) loop
        word := pgmind._normalize_time_word(words[previous_index]);
        has_or_needs := has_or_needs or word in ('have', 'need');
        if pgmind._get_trailing_punctuation(words[previous_index]) <> ''
            or word = any('{from, of, about, was, were, did, had, been, has}') then
            return false;
        elsif word = any('{is, are, am, what''s, whats, who''s, when''s, where''s, there''s}') then
            return true;
        elsif word in ('do', 'does') and has_or_needs then
            return true;
        elsif word <> all('{"", on, in, at, for, over, to, the, a, my, our, any, anything, there, do, have, need,
                            up, due, coming, happening, going, planned, scheduled, booked, agenda, calendar, schedule,
                            plan, plans}')
              and not (word in ('i', 'we', 'you')
                and pgmind._normalize_time_word(words[previous_index - 1]) in ('am', 'are', 'do')) then
            topic_words_left := topic_words_left - 1;
            if topic_words_left < 0 or word in ('i', 'we', 'you', 'he', 'she', 'they') or word like '___%ed'
               or pgmind._detect_tense(array['', word], 1) = 'past' then
                return false;
            end if;
        end if;
    end loop;
    return false;
end
$$;
