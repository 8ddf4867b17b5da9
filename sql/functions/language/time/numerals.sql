-- Tokens for what the lexicon cannot list: 14, 8th, 2023, 1990s, 2026-03-14, mid-March, nineteen ninety-five.

create or replace function pgmind._tokenize_numeral(word text) returns text
language plpgsql immutable parallel safe as $$
declare
    suffix constant text := ltrim(word, '0123456789');
    digits constant text := left(word, length(word) - length(suffix));
begin
    return case
        when length(digits) = 4 and left(digits, 2) in ('19', '20') then
            case when suffix = '' then 'year:' when suffix = 's' and right(digits, 1) = '0' then 'decade:' end
        when length(digits) between 1 and 3 then case
            when suffix = '' then 'number:'
            when suffix in ('st', 'nd', 'rd', 'th') then 'ordinal:'
            when suffix = 's' and digits like '_0' then 'decade:'
        end
    end || digits;
end
$$;

-- From 1950 to 2049, as in RFC 5322.
create or replace function pgmind._expand_two_digit_year(year int) returns int
language sql immutable parallel safe as $$
    select year + case when year < 50 then 2000 else 1900 end
$$;

-- Converts a numeric date to the tokens of the same date in words. Where both orders are possible, the month comes
-- first with slashes or hyphens (01/02/2024 is 2 January), and the day with dots (1 February).
create or replace function pgmind._tokenize_numeric_date(kinds text[], parts text[], separator text) returns text[]
language plpgsql immutable parallel safe as $$
declare
    first_part constant int := parts[1];
    second_part constant int := parts[2];
    year int := parts[3];
begin
    if kinds = '{number,number,number}' and separator <> '.' and length(parts[3]) = 2 then
        year := pgmind._expand_two_digit_year(year);
        kinds[3] := 'year';
    end if;
    if kinds = '{number,number,year}' or kinds = '{number,number}' and separator = '/' then
        return case
            when first_part > 12 or separator = '.' and second_part <= 12
                then array['month:' || second_part, 'number:' || first_part]
            else array['month:' || first_part, 'number:' || second_part]
        end || case when year is not null then array['year:' || year] end;
    end if;
    return case
        when kinds = '{year,number,number}'
            then array['month:' || second_part, 'number:' || parts[3], 'year:' || first_part]
        when separator = '.' then null
        when kinds = '{year,number}' and second_part > 12 and second_part = (first_part + 1) % 100  -- 2019-20
            then array['year:' || first_part, 'to:1', 'year:' || first_part + 1]
        when kinds = '{year,number}' then array['month:' || second_part, 'year:' || first_part]
        when kinds = '{number,year}' then array['month:' || first_part, 'year:' || second_part]
        when kinds in ('{year,year}', '{number,number}')
            then array[kinds[1] || ':' || first_part, 'to:1', kinds[2] || ':' || second_part]
    end;
end
$$;

-- Spellings of finance and of ISO 8601: FY24, Q3'24, 1H2024, 2024-W10, 20240314. Null for any other word.
create or replace function pgmind._tokenize_period_code(word text) returns text[]
language plpgsql immutable parallel safe as $$
declare
    parts text[] := regexp_match(
        word collate "C", '^(?:([1-4]q|[1-4]h(?!..$))|([qh][1-4])(?!..$))?[-'']?([fc]y)?''?((?:19|20)?[0-9]{2})$'
    );
begin
    if coalesce(parts[1], parts[2], parts[3]) is not null then
        return array_remove(array[
            pgmind._get_time_lexicon() ->> coalesce(reverse(parts[1]), parts[2]),
            'year:' || case when length(parts[4]) = 2 then pgmind._expand_two_digit_year(parts[4]::int)
                else parts[4]::int end
        ], null);
    elsif word collate "C" ~ '^(19|20)[0-9]{2}-?w[0-9]{2}$' then
        return array[pgmind._get_time_lexicon() ->> 'week', 'number:' || right(word, 2), 'year:' || left(word, 4)];
    elsif word collate "C" ~ '^(19|20)[0-9]{6}$' then
        return array['month:' || substr(word, 5, 2), 'number:' || right(word, 2), 'year:' || left(word, 4)];
    end if;
    return null;
end
$$;

-- Words that join two tokenizable halves: 3/1-3/5, 2014~2018, "5,2023", pre-2020, 3years, 1.5. Null for any other.
create or replace function pgmind._tokenize_joined_word(word text) returns text[]
language plpgsql immutable parallel safe as $$
declare
    parts text[] := regexp_match(word collate "C", '^([0-9]+/[0-9/]+)-([0-9]+/[0-9/]+)$|^([^~]+)~([^~]+)$');
    link text[] := '{to:1}';
    head text[];
    tail text[];
begin
    if word collate "C" ~ '^(pre|post)-[0-9]{4}$' then
        return array[
            case when word ^@ 'pre' then 'before:0' else 'after:0' end, pgmind._tokenize_numeral(right(word, 4))
        ];
    elsif word collate "C" ~ '^[0-9]{1,2}\.5$' then
        return array['number:' || left(word, -2), 'and:0', 'number:1', 'half:0'];
    elsif word collate "C" ~ '^[0-9]{1,3}[a-z]{2,}$'
        and pgmind._get_time_lexicon() ->> ltrim(word, '0123456789') ^@ 'unit:' then
        return array[
            'number:' || substring(word collate "C", '^[0-9]+'),
            pgmind._get_time_lexicon() ->> ltrim(word, '0123456789')
        ];
    elsif parts is null then
        parts := regexp_match(word collate "C", '^([0-9]{1,2}(?:[a-z]{2}|/[0-9]{1,2})?),([0-9]{4})$');
        link := '{}';
    end if;
    if parts is null then
        return null;
    end if;
    parts := array_remove(parts, null);
    head := pgmind._tokenize_compound_word(parts[1]);
    tail := pgmind._tokenize_compound_word(parts[2]);
    return case when head is not null and tail is not null then head || link || tail end;
end
$$;

-- A compound word has tokens only if every part does, which rules out paths, ids and most version numbers.
create or replace function pgmind._tokenize_compound_word(word text) returns text[]
language plpgsql immutable parallel safe as $$
declare
    token text := pgmind._tokenize_numeral(word);
    separator text;
    parts text[];
    part text;
    tokens text[];
    kinds text[];
begin
    if token is not null then
        return array[token];
    elsif ltrim(word, '0123456789') in ('h', 'd', 'w') and length(word) between 2 and 4 and word <> '3d' then
        return array[  -- 24h, 7d
            'number:' || left(word, -1),
            pgmind._get_time_lexicon() ->> case right(word, 1) when 'h' then 'hour' when 'd' then 'day' else 'week' end
        ];
    elsif ltrim(word, '0123456789') in ('-', '/') and length(word) > 1 then  -- "2016/ 11"
        return array[pgmind._tokenize_numeral(left(word, -1)), pgmind._get_time_lexicon() ->> right(word, 1)];
    elsif word collate "C" ~ '^[-/#][0-9]{1,4}$' then  -- "2016 -11", "week #10"
        token := pgmind._tokenize_numeral(substr(word, 2));
        return case when token is not null then array_remove(array[
            pgmind._get_time_lexicon() ->> left(word, 1), token
        ], null) end;
    end if;

    word := case when word like '____-__-__t__:%' then left(word, 10) else replace(word, '–', '-') end;
    tokens := case
        when word collate "C" ~ '^[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]+$' then null  -- the usual case, a numeric date
        when word collate "C" ~ '[0-9]'
            then coalesce(pgmind._tokenize_period_code(word), pgmind._tokenize_joined_word(word))
        when pgmind._get_time_phrases() ? split_part(word, '-', 1) then string_to_array(nullif(rtrim(  -- year-to-date
            pgmind._get_time_phrases() -> split_part(word, '-', 1)
            ->> replace(substr(word, strpos(word, '-') + 1), '-', ' '), ' $'
        ), ''), ' ')
    end;
    if tokens is not null then
        return case when array_position(tokens, null) is null then tokens end;
    end if;
    separator := case when word like '%/%' then '/' when word like '%-%' then '-' else '.' end;
    parts := string_to_array(word, separator);
    if cardinality(parts) = 1 then  -- 2016q3, 12jan2016, january12
        parts := array_remove(regexp_match(
            word collate "C", '^(?:([0-9]{4})([qh][1-4])|([0-9]*)((?:jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)'
            '[a-z]*)([0-9]*))$'
        ), null);
        parts := coalesce(array_remove(parts, ''), '{}');
    end if;
    foreach part in array parts loop
        token := coalesce(pgmind._get_time_lexicon() ->> part, pgmind._tokenize_numeral(part));
        if token is null then
            return null;
        end if;
        tokens := tokens || token;
        kinds := kinds || split_part(token, ':', 1);
    end loop;

    if cardinality(parts) > 1 and btrim(word, '0123456789' || separator) = '' then
        return case when cardinality(parts) <= 3 then pgmind._tokenize_numeric_date(kinds, parts, separator) end;
    elsif kinds in ('{number,month,number}', '{month,number,number}') and parts[3] collate "C" ~ '^[0-9]{2}$' then
        tokens[3] := 'year:' || pgmind._expand_two_digit_year(parts[3]::int);  -- 14-Mar-26
    elsif kinds = '{year,number,month}' then
        return array[tokens[3], tokens[2], tokens[1]];
    elsif kinds = '{month,year,number}' then
        return array[tokens[1], tokens[3], tokens[2]];
    elsif kinds in ('{ordinal,ordinal}', '{month,month}', '{weekday,weekday}', '{quarter,quarter}') then
        return array[tokens[1], 'to:1', tokens[2]];
    end if;
    return tokens;
end
$$;

-- The value of a number word, such as "ninety", "five" or "ninety-five", else null.
create or replace function pgmind._parse_number_word(word text) returns int
language sql immutable parallel safe as $$
    select case when word not in ('a', 'an') and bool_and(coalesce(token ~ '^number:[0-9]', false))
        then sum(nullif(split_part(token, ':', 2), '')::int)::int end
    from (select pgmind._get_time_lexicon() ->> part from string_to_table(word, '-') as part) as parts (token)
$$;

-- A year or decade in words that starts at words[first_index]: two thousand and eight, nineteen oh one, twenty
-- twenty-four, the nineteen seventies. Returns nulls if there is none.
create or replace function pgmind._tokenize_spelled_year(
    words text[], first_index int, out token text, out last_index int
)
language plpgsql immutable parallel safe as $$
declare
    first_word constant text := pgmind._normalize_time_word(words[first_index]);
    second_word constant text := pgmind._normalize_time_word(words[first_index + 1]);
    century constant int := case first_word when 'nineteen' then 1900 else 2000 end;
    word_index int := first_index + 1;
    remainder int;
    ones int;
begin
    if (first_word = 'two') <> (second_word in ('thousand', 'thousands')) or second_word is null
        or pgmind._get_trailing_punctuation(words[first_index]) <> '' then
        return;
    elsif second_word in ('thousands', 'hundreds', 'tens')
        or pgmind._get_time_lexicon() ->> second_word ^@ 'decade:' then
        remainder := coalesce(
            split_part(pgmind._get_time_lexicon() ->> second_word, ':', 2)::int, 10 * (second_word = 'tens')::int
        );
        token := 'decade:' || century + remainder;
        last_index := word_index;
        return;
    elsif second_word in ('thousand', 'hundred') then
        token := 'year:' || century;
        last_index := word_index;
        word_index := word_index + 1 + coalesce(lower(words[word_index + 1] collate "C") = 'and', false)::int;
    elsif second_word in ('oh', 'zero') then
        word_index := word_index + 1;
    end if;

    remainder := pgmind._parse_number_word(pgmind._normalize_time_word(words[word_index]));
    if remainder between (case when word_index = first_index + 1 then 10 else 1 end) and 99
        and pgmind._get_trailing_punctuation(words[word_index - 1]) = '' then
        if remainder >= 20 and remainder % 10 = 0 and pgmind._get_trailing_punctuation(words[word_index]) = '' then
            ones := pgmind._parse_number_word(pgmind._normalize_time_word(words[word_index + 1]));
        end if;
        token := 'year:' || century + remainder + case when ones < 10 then ones else 0 end;
        last_index := word_index + coalesce(ones < 10, false)::int;
    end if;
end
$$;
