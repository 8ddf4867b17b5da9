/*
Converts text to index terms. Postgres's text search parser depends on the locale, drops anything that resembles
markup and cannot segment Chinese, so only its stemmers are used.

    Deploys, café          deploy, cafe
    ERR_CONN_RESET         err_conn_reset, err, conn, reset
    src/getUser.py         src/getuser.py, getuser.py, src, getus, get, user, py
    9f3c2ab41d             9f3c2ab41d, 9f3c2ab
    备份                   备, 份, 备份
*/

-- Regular expression classes, as constants that the planner folds.
create or replace function pgmind._get_unsegmented_script_class() returns text
language sql immutable as $$
    -- Thai, Lao, Myanmar, Khmer, kana, Han, Hangul and emoji
    select '\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af'
        '\u2600-\u27bf\U0001f300-\U0001faff\U00020000-\U0003ffff'
$$;

create or replace function pgmind._get_letter_class() returns text
language sql immutable as $$
    -- The letters and digits of the other scripts, independent of the locale.
    select '[0-9A-Za-z\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u060b\u0620-\u06d3\u06d5-\u0963\u0966-\u0dff'
        '\u0f40-\u0fff\u10a0-\u177f\u1800-\u1fff]'
$$;

-- Removes accents and ligatures from Latin and Greek letters. In other scripts a combining mark changes the letter.
create or replace function pgmind._strip_accents(content text) returns text
language sql immutable as $$
    select case when octet_length(content) = length(content) then content else pgmind._normalize_unicode(content) end
$$;

-- normalize() is quadratic in a run of combining marks, cannot be cancelled, and may expand one character to 18. So
-- long input is split recursively, at a space where possible.
create or replace function pgmind._normalize_unicode(content text) returns text
language plpgsql immutable strict as $$
declare
    max_chunk_length constant int := 400;
    space_search_length constant int := 100;
    content_length constant int := length(content);
    split_index int := content_length / 2;
begin
    if content_length > max_chunk_length then
        split_index := split_index + strpos(substr(content, split_index + 1, space_search_length), ' ');
        return left(
            pgmind._normalize_unicode(left(content, split_index))
            || pgmind._normalize_unicode(substr(content, split_index + 1)),
            2 * content_length
        );
    end if;
    return normalize(
        regexp_replace(
            replace(translate(normalize(content, nfkd), 'øØłŁđĐıς’', 'oOlLdDiσ'''), 'ß', 'ss') collate "C",
            '([A-Za-zΑ-ω])[\u0300-\u036f]+', '\1', 'g'
        ),
        nfc
    );
end
$$;

create or replace function pgmind._fold_case(word text) returns text
language sql immutable as $$
    select lower(word collate pgmind._unicode)
$$;

create or replace function pgmind._get_stemmer(language text) returns regdictionary
language sql stable as $$
    select ('pg_catalog.' || case language when 'simple' then language else language || '_stem' end)::regdictionary
$$;

-- Returns an empty array for a stop word.
create or replace function pgmind._stem_word(word text, stemmer regdictionary) returns text[]
language sql immutable as $$
    select ts_lexize(stemmer, coalesce(
        case when stemmer = 'pg_catalog.english_stem'::regdictionary
            then pgmind._get_irregular_forms() ->> pgmind._fold_case(word)
        end,
        pgmind._fold_case(word)
    ))
$$;

-- Unigrams and bigrams, which index scripts without spaces and need no dictionary.
create or replace function pgmind._extract_ngrams(run text) returns text[]
language sql immutable as $$
    select array_agg(gram)
    from (
        select letter, letter || lead(letter) over () from string_to_table(run, null) as letter
    ) as pairs (single, pair)
    cross join lateral (values (single), (pair)) as grams (gram)
    where gram is not null
$$;

-- The terms of an identifier: the whole, its file name, its parts and its camelCase words.
create or replace function pgmind._split_identifier(token text, stemmer regdictionary) returns text[]
language plpgsql immutable as $$
declare
    short_hash_length constant int := 7;  -- as git abbreviates a commit
    whole constant text := pgmind._fold_case(token);
    pieces constant text[] := array_remove(string_to_array(translate(token, '_-./:\@+#''', '          '), ' '), '');
    terms text[] := case when pieces <> array[token] then array[whole] end;
    piece text;
    word text;
begin
    if strpos(whole, '/') > 0 and strpos(split_part(whole, '/', -1), '.') > 0 then
        terms := terms || split_part(whole, '/', -1);
    end if;
    foreach piece in array pieces loop  -- array_append works in place, whereas || copies both arrays
        terms := array_append(terms, (pgmind._stem_word(piece, stemmer))[1]);
        if length(piece) > short_hash_length and ltrim(piece, '0123456789abcdef') = ''
            and ltrim(piece, '0123456789') <> '' then
            terms := array_append(terms, left(piece, short_hash_length));
        elsif piece collate "C" ~ '[a-z][A-Z]' then
            foreach word in array string_to_array(
                regexp_replace(piece collate "C", '([a-z])([A-Z])', '\1 \2', 'g'), ' '
            ) loop
                terms := array_append(terms, (pgmind._stem_word(word, stemmer))[1]);
            end loop;
        end if;
    end loop;
    return array_remove(terms, null);
end
$$;

-- Each distinct term, with its count and the index of its first token. A very long term is shortened with a hash.
create or replace function pgmind._extract_terms(content text, stemmer regdictionary)
returns table (term text, occurrences int, first_place int)
language sql immutable as $$
    select
        case
            when length(term) > pgmind._get_max_term_length()
                then left(term, pgmind._get_max_term_length() / 2) || md5(term)
            else term
        end collate "C",
        count(*)::int,
        min(token_index)::int
    from regexp_matches(
        pgmind._strip_accents(content) collate "C",
        pgmind._get_letter_class() || '+(?:(?:_+|[-./:\\@'']|://)' || pgmind._get_letter_class() || '+)*(?:\+\+|#)?'
            || '|[' || pgmind._get_unsegmented_script_class() || ']+',
        'g'
    ) with ordinality as tokens (token, token_index)
    cross join unnest(case
        when token[1] ~ '^[A-Z]?[a-z]+(?:''(?:[dmst]|ll|re|ve))?$'
            then pgmind._stem_word(split_part(token[1], '''', 1), stemmer)
        when token[1] ~ ('^[' || pgmind._get_unsegmented_script_class() || ']') then pgmind._extract_ngrams(token[1])
        else pgmind._split_identifier(token[1], stemmer)
    end) as term
    group by 1
$$;

create or replace function pgmind._get_max_term_length() returns int
language sql immutable parallel safe as $$
    select 64
$$;
