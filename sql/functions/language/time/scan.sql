-- The first time expressions among `words`, in one pass. Consecutive time words form a run of tokens, which
-- _parse_token_run parses.
create or replace function pgmind._scan_time_expressions(words text[], now timestamp, is_question boolean)
returns pgmind._time_expression[]
language plpgsql immutable parallel safe as $$
declare
    max_expressions constant int := 8;
    max_run_length constant int := 24;
    token_budget int := 2000;  -- bounds the work on a text that consists of time words
    expressions pgmind._time_expression[] := '{}';
    word_index int;
    last_index int := 0;  -- of the current token, which may span several words
    raw_word text;
    word text;
    previous_word text;
    punctuation text := '';  -- after the run's last word
    token text;
    tokens text[];
    spelled_year record;
    phrase record;
    phrase_length int;
    ends_clause boolean;
    run_length int := 0;
    kinds text[];
    token_values int[];
    first_indexes int[];
    last_indexes int[];
begin
    foreach word_index in array pgmind._list_time_word_indexes(words) loop
        raw_word := coalesce(words[word_index], '.');
        word := pgmind._normalize_time_word(raw_word);
        token := pgmind._get_time_lexicon() ->> word;
        phrase_length := null;
        if word_index > last_index and pgmind._may_start_time_phrase(word, words[word_index + 1]) then
            phrase := pgmind._match_time_phrase(pgmind._get_lookahead_words(words, word_index));
            phrase_length := phrase.word_count;
        end if;
        if phrase_length is not null then
            tokens := phrase.tokens;
            token := tokens[1];
        elsif token is null then
            tokens := case
                when word like '%''s' then array[coalesce(
                    pgmind._get_time_lexicon() ->> left(word, -2), pgmind._tokenize_numeral(replace(word, '''', ''))
                )]
                when run_length > 0 and raw_word collate "C" ~ '^''[0-9]{2}\M[.,?!]?$'  -- May '23
                    then array['year:' || pgmind._expand_two_digit_year(word::int)]
                when run_length > 0 and word in ('my', 'our') and kinds[run_length] = 'portion' then '{filler:0}'
                when (
                    pgmind._starts_with_digit(word) or rtrim(word, '0123456789') <> word or word like '%-%'
                    or word like '%.%'
                ) and length(word) <= pgmind._get_max_compound_length() then pgmind._tokenize_compound_word(word)
            end;
            continue when tokens[1] is null and run_length = 0 or word_index <= last_index;
            token := tokens[1];
            if raw_word = ',' then
                punctuation := ',';
                continue;
            end if;
        elsif word_index <= last_index or run_length = 0 and word in ('the', 'on', 'and', 'or') then
            continue;
        else
            tokens := array[token];
        end if;
        last_index := word_index + coalesce(phrase_length - 1, 0);
        if word in ('two', 'nineteen', 'twenty') then
            spelled_year := pgmind._tokenize_spelled_year(pgmind._get_lookahead_words(words, word_index), 1);
            token := coalesce(spelled_year.token, token);
            tokens := array[token];
            last_index := word_index + coalesce(spelled_year.last_index - 1, 0);
        end if;
        ends_clause := word_index = cardinality(words) or pgmind._get_trailing_punctuation(raw_word) <> ''
            or words[word_index + 1] in ('.', '?', '!');

        if run_length > 0 and (
            token is null or run_length >= max_run_length or punctuation <> '' and not pgmind._is_date_punctuation(
                punctuation, previous_word, kinds[run_length], split_part(token, ':', 1),
                pgmind._normalize_time_word(words[word_index + 1]), ends_clause
            )
        ) then
            if pgmind._has_time_anchor(kinds, token_values) then
                expressions := expressions || pgmind._parse_token_run(
                    words, kinds, token_values, first_indexes, last_indexes, now, is_question
                );
                token_budget := token_budget - run_length;
                exit when token_budget <= 0 or cardinality(expressions) >= max_expressions;
            end if;
            run_length := 0;
        end if;
        continue when token is null or run_length = 0 and phrase_length is null and word in ('the', 'on', 'and', 'or');

        if run_length = 0 then
            kinds := '{}';
            token_values := '{}';
            first_indexes := '{}';
            last_indexes := '{}';
            previous_word := lower(words[word_index - 1] collate "C");
        end if;
        foreach token in array tokens loop
            if phrase_length is null or word = 'dozen' then
                token := pgmind._resolve_token_in_context(
                    token, word, previous_word, kinds[run_length], token_values[run_length], kinds[run_length - 1],
                    ends_clause
                );
            end if;
            continue when token = 'filler:0';
            if token ^@ '+' then
                run_length := run_length + 1;
                kinds[run_length] := 'relative';
                token_values[run_length] := 0;
                first_indexes[run_length] := word_index;
                last_indexes[run_length] := word_index;
            end if;
            if not token ^@ '<' then
                run_length := run_length + 1;
                first_indexes[run_length] := word_index;
            end if;
            kinds[run_length] := ltrim(split_part(token, ':', 1), '<+');
            token_values[run_length] := split_part(token, ':', 2);
            last_indexes[run_length] := last_index;
        end loop;
        previous_word := word;
        punctuation := pgmind._get_trailing_punctuation(
            case when last_index = word_index then raw_word else words[last_index] end
        );
    end loop;
    return expressions[:max_expressions];
end
$$;

-- Enough words for the longest phrase or spelled year, padded with nulls. A slice would copy all of `words` first.
create or replace function pgmind._get_lookahead_words(words text[], word_index int) returns text[]
language sql immutable parallel safe as $$
    select array[
        words[word_index], words[word_index + 1], words[word_index + 2], words[word_index + 3], words[word_index + 4]
    ]
$$;

create or replace function pgmind._get_max_compound_length() returns int
language sql immutable parallel safe as $$
    select length('2026-03-14T09:00:00.000000000+02:00')
$$;

-- Whether the tokens include one that can name a time. Numbers and connectives alone cannot, except for "4-22".
create or replace function pgmind._has_time_anchor(kinds text[], token_values int[]) returns boolean
language sql immutable parallel safe as $$
    select not kinds <@ '{number,relative,rolling,portion,edge,half,ago,now,before,after,since,until,from,between,to,
        and,in,other,ending,onward,""}' or token_values[array_position(kinds, 'to')] is not distinct from 1
$$;

-- Whether a unit with no other token can name a time: "the weekend", or "my week" as the whole text.
create or replace function pgmind._is_time_alone(unit_value int, words text[]) returns boolean
language sql immutable parallel safe as $$
    select pgmind._get_unit_name(unit_value) = 'weekend' or cardinality(words) <= 2
$$;

-- The expressions in one run of tokens. The index arrays hold each token's first and last word.
create or replace function pgmind._parse_token_run(
    words text[], run_kinds text[], token_values int[], first_indexes int[], last_indexes int[], now timestamp,
    is_question boolean
) returns pgmind._time_expression[]
language plpgsql immutable parallel safe as $$
declare
    padding constant text[] := '{"","","","","",""}';  -- so that a rule that looks past the run's end sees no null
    -- The context rules scan their array, so they get only the words near the run.
    context_size constant int := 32;
    kinds_after_number constant text[] := '{unit,month,weekdays,workdays,seasons,to,and,until}';
    narrowing_kinds constant text[] := '{number,ordinal,month,quarter,half_year,onward}';
    word_offset constant int := greatest(first_indexes[1] - context_size - 1, 0);
    nearby_words constant text[] := words[word_offset + 1:last_indexes[cardinality(last_indexes)] + context_size];
    expressions pgmind._time_expression[];
    token_index int := 1;
    token_count int;
    end_index int;
    kinds text[] := run_kinds;
    parsed record;
    part pgmind._parsed_period;
begin
    loop
        token_count := 1;
        if kinds[1] not in ('to', 'and', 'ago', 'now', 'edge', 'other', 'weekdays', 'seasons', 'ending', 'onward')
            and (kinds <> '{unit}' or pgmind._is_time_alone(token_values[token_index], words))
            and (kinds[1] <> 'in' or kinds[2] = 'number')
            and (kinds[1] <> 'number' or kinds[2] = any(kinds_after_number))
            and (token_index = 1 or first_indexes[token_index] > last_indexes[token_index - 1]) then
            parsed := pgmind._parse_time_expression(
                kinds || padding, token_values[token_index:], now,
                pgmind._choose_time_bias(nearby_words, first_indexes[token_index] - word_offset, kinds, is_question)
            );
            if parsed.periods is not null then
                token_count := parsed.token_count;
                end_index := token_index + token_count - 1;
                if pgmind._is_time_expression(
                    nearby_words, first_indexes[token_index] - word_offset, last_indexes[end_index] - word_offset,
                    kinds[:token_count], token_values[token_index:end_index], now
                ) then
                    if parsed.preposition = '' and kinds[token_count + 1:] && narrowing_kinds then
                        part := pgmind._parse_narrowing(
                            range_merge(parsed.periods), kinds[token_count + 1:] || padding,
                            token_values[end_index + 1:]
                        );
                        if part.period is not null  -- not "in June on the 3rd floor"
                            and pgmind._ends_phrase(words, last_indexes[end_index + part.token_count]) then
                            parsed.periods := multirange(part.period);
                            token_count := token_count + part.token_count;
                        elsif kinds[token_count + 1] = 'onward' then
                            parsed.preposition := case token_values[end_index + 1] when 1 then 'since' else 'until' end;
                            token_count := token_count + 1;
                        end if;
                        end_index := token_index + token_count - 1;
                    end if;
                    expressions := expressions || (
                        parsed.periods, parsed.preposition, kinds[:token_count] = '{recently}',
                        pgmind._is_counted_in_hours(kinds[:token_count], token_values[token_index:end_index]),
                        first_indexes[token_index], last_indexes[end_index]
                    )::pgmind._time_expression;
                end if;
            elsif kinds[3] = 'year' and 'month' = any(kinds[:2]) and kinds[:2] && '{number,ordinal}' then
                token_count := 3;  -- 30 February 2023 must not be read as February 2023
            end if;
        end if;
        token_index := token_index + token_count;
        kinds := run_kinds[token_index:];
        exit when not pgmind._has_time_anchor(kinds, token_values[token_index:]);
    end loop;
    return expressions;
end
$$;

create or replace function pgmind._is_counted_in_hours(kinds text[], token_values int[]) returns boolean
language sql immutable parallel safe as $$
    select coalesce(
        pgmind._get_unit_name(token_values[array_position(kinds, 'unit')]) in ('minute', 'hour')
        and kinds[array_position(kinds, 'unit') + 1] is distinct from 'in', false
    )
$$;
