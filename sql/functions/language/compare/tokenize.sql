-- Text to normalized words. Only ASCII letters are case-folded, so the result does not depend on the locale.

-- Long text is too slow to tokenize, and whitespace is significant in indented text. Such text is compared verbatim.
create or replace function pgmind._is_document(content text) returns boolean
language sql immutable parallel safe as $$
    select length(content) > 4000 or strpos(content, E'\n ') > 0 or strpos(content, E'\n\t') > 0
$$;

create or replace function pgmind._remove_list_marker(content text) returns text
language sql immutable parallel safe as $$
    select case
        when left(ltrim(content), 2) in ('- ', '* ', '• ') then substr(ltrim(content), 3)
        else content
    end
$$;

-- Capital letters mark neither names nor identifiers in a sentence that has no others.
create or replace function pgmind._fold_all_capitals(content text) returns text
language sql immutable parallel safe as $$
    select case
        when content = upper(content collate "C") and content like '% % %' then lower(content collate "C")
        else content
    end collate "default"
$$;

-- A whitespace-delimited token without its punctuation. A mixed-case identifier keeps its case if `keep_mixed_case`.
create or replace function pgmind._normalize_token(token text, previous_word text, keep_mixed_case boolean) returns text
language plpgsql immutable strict parallel safe as $$
declare
    word text collate "C" := rtrim(token, '.,;:!?');
    unit text collate "C";
begin
    if ascii(token) between ascii('0') and ascii('9') then  -- a quote after a number is a unit, so it stays
        unit := ltrim(word, '0123456789.:');
        return case
            when lower(unit) = any(pgmind._list_words('attached unit')) then rtrim(word, unit) || ' ' || lower(unit)
            when word like '%,000' or word like '_,___' then replace(word, ',', '')
            else word
        end;
    end if;
    word := ltrim(rtrim(word, '.,;:!?"'''), '"''');
    if token in ('..', '::', '""', '''''') then
        return token;
    elsif word = lower(word) or word !~ '^[A-Z][A-Za-z''-]*$'
        or keep_mixed_case and word ~ '[a-z][A-Z]'
        or word = 'A' and previous_word not in ('', ',')  -- vitamin A
        or ascii(previous_word) between ascii('0') and ascii('9') and lower(word) like '_b'  -- 5 MB, 5 Mb
    then
        return word;
    end if;
    return lower(word);
end
$$;

-- Whether an article, "still" or "really" can be omitted between these words: not in "a few" or "still water".
create or replace function pgmind._is_omissible_word(previous_word text, word text, next_word text) returns boolean
language sql immutable parallel safe as $$
    select case word
        when 'still' then
            previous_word = any(pgmind._list_words('copula') || pgmind._list_words('personal pronoun'))
            or next_word = any(pgmind._list_words('present auxiliary'))
            or next_word like '%s' and previous_word not like '%s'  -- a subject and its verb
        when 'really' then previous_word <> 'not'
        else ascii(next_word) >= ascii('0') and next_word not in ('few', 'little', '=', '<', '>')
            and (word <> 'a' or next_word <> all(pgmind._list_words('present auxiliary')))
    end
$$;

-- The words of a statement, with ',' for each punctuation mark that separates clauses. Symbols are kept.
create or replace function pgmind._tokenize_statement(content text, keep_mixed_case boolean) returns text[]
language plpgsql immutable strict parallel safe as $$
declare
    tokens text[];
    token text collate "C";
    word text collate "C";
    previous_word text collate "C" := '';
    output text collate "C" := '';
begin
    if octet_length(content) > length(content) then
        content := translate(normalize(content), E'\u00a0\u2018\u2019\u201c\u201d', ' ''''''''');
        content := replace(replace(content, E'\u3002', '. '), E'\uff01', '. ');
    end if;
    tokens := pgmind._split_at_whitespace(content);

    for n in 1 .. cardinality(tokens) loop
        token := tokens[n];
        word := case
            when ascii(token) >= ascii('a') and token = lower(token) and ascii(right(token, 1)) >= ascii('a') then token
            -- A shell's "not".
            when token = '!' and ascii(tokens[n + 1]) not between ascii('A') and ascii('Z') then token
            else pgmind._normalize_token(token, previous_word, keep_mixed_case)
        end;
        if word = any(pgmind._list_words('article') || '{still,really,may}') then
            if word <> 'may' then
                continue when token not like '%,'
                    and pgmind._is_omissible_word(previous_word, word, lower(tokens[n + 1] collate "C"));
            elsif previous_word in ('in', 'on') or ascii(tokens[n + 1]) between ascii('0') and ascii('9')
                or token like 'M%' and (ascii(previous_word) between ascii('0') and ascii('9') or previous_word = 'is')
            then
                word := 'May';
            end if;
        end if;

        if word <> all(pgmind._list_words('filler') || '{""}') then
            previous_word := coalesce(pgmind._expand_word(word), word);
            output := output || ' ' || previous_word;
        end if;
        continue when word = token;
        if right(token, 1) = '?' then
            output := output || ' ?';
        elsif right(token, 1) in ('.', ',', ';', ':', '!') and previous_word not in ('', ',') then
            output := output || case previous_word when 'no' then ', ,' else ' ,' end;  -- "No, ship it"
            previous_word := ',';
        end if;
    end loop;

    output := btrim(replace(output, ' no longer ', ' now not '), ' ,');
    return string_to_array(regexp_replace(output, pgmind._get_introduction_pattern(), ''), ' ');
end
$$;

-- The words without separators and without "now". "Don't deploy now" keeps it, as it differs from "don't deploy".
create or replace function pgmind._get_content_words(words text[]) returns text[]
language plpgsql immutable strict parallel safe as $$
declare
    word text;
begin
    words := array_remove(words, ',');
    if words && pgmind._list_words('change')
        and not (pgmind._get_last_word(words) = 'now' and words && pgmind._list_words('negation'))
    then
        foreach word in array pgmind._list_words('change') loop
            words := array_remove(words, word);
        end loop;
    end if;
    return words;
end
$$;

create or replace function pgmind._get_last_word(words text[]) returns text
language sql immutable parallel safe as $$
    select words[cardinality(words)]
$$;

-- Splits two word arrays so that `one` is prefix || removed || suffix and `other` is prefix || added || suffix.
create or replace function pgmind._diff_words(one text[], other text[]) returns pgmind._word_diff
language plpgsql immutable strict parallel safe as $$
declare
    first_index int := 1;
    one_end int := cardinality(one);
    other_end int := cardinality(other);
begin
    while one[first_index] = other[first_index] loop
        first_index := first_index + 1;
    end loop;
    while least(one_end, other_end) >= first_index and one[one_end] = other[other_end] loop
        one_end := one_end - 1;
        other_end := other_end - 1;
    end loop;
    return (
        one[:first_index - 1], one[first_index:one_end], other[first_index:other_end], one[one_end + 1:]
    )::pgmind._word_diff;
end
$$;

-- A stem that is shared by a verb's regular forms. It is stored in match keys, so it uses no dictionary that a
-- Postgres upgrade could change.
create or replace function pgmind._remove_inflection(word text) returns text
language sql immutable parallel safe as $$
    select case word when 'has' then 'hav' else left(word, 2) || rtrim(substr(word, 3), 'sedyi') end
$$;

create or replace function pgmind._is_past_form(word text) returns boolean
language sql immutable parallel safe as $$
    select word like '%__ed' and word not like '%eed' or pgmind._get_irregular_forms() ? word
$$;
