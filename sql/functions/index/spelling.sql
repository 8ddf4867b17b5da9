-- Spelling correction against a space's vocabulary, without pg_trgm or fuzzystrmatch.

-- Whether the Damerau-Levenshtein distance between `source` and `target` is at most `max_edits`.
create or replace function pgmind._is_within_edit_distance(source text, target text, max_edits int) returns boolean
language plpgsql immutable strict as $$
begin
    if source = target then
        return true;
    elsif max_edits = 0 or abs(length(source) - length(target)) > max_edits then
        return false;
    end if;
    while left(source, 1) = left(target, 1) loop
        source := substr(source, 2);
        target := substr(target, 2);
    end loop;
    return pgmind._is_within_edit_distance(substr(source, 2), target, max_edits - 1)
        or pgmind._is_within_edit_distance(source, substr(target, 2), max_edits - 1)
        or pgmind._is_within_edit_distance(substr(source, 2), substr(target, 2), max_edits - 1)
        or left(source, 2) = reverse(left(target, 2))
        and pgmind._is_within_edit_distance(substr(source, 3), substr(target, 3), max_edits - 1);
end
$$;

-- `word` without vowels and doubled letters, which is where most spelling errors lie.
create or replace function pgmind._get_consonant_skeleton(word text) returns text
language sql immutable as $$
    select regexp_replace(translate(word, 'aeiouy', '') collate "C", '(.)\1', '\1', 'g')
$$;

/*
How many edits turn `word` into the vocabulary's `term`, or null if it is no plausible misspelling. The vocabulary
holds stems, and a misspelt word may stem differently, so both the word and its `stem` are compared.

There is no dictionary to tell a misspelling from a real word that the space lacks, so the edits that most often give
another real word are excluded: a change of the last consonant, a substitution in a short word, and two edits that
change the consonants.
*/
create or replace function pgmind._count_spelling_edits(word text, stem text, term text, stemmer regdictionary)
returns int
language plpgsql immutable as $$
declare
    suffix constant text := case when starts_with(word, term) then substr(word, length(term) + 1) end;
    is_long constant boolean := length(word) >= (pgmind._get_tuning()).min_substitution_length;
    spelling text;
begin
    foreach spelling in array array[word, stem] loop
        if pgmind._is_within_edit_distance(spelling, term, 1) and (
            length(spelling) = length(term) and translate(spelling, term, '') || translate(term, spelling, '') = ''
            or (is_long or length(spelling) < length(term)) and (
                right(rtrim(spelling, 'aeiouy'), 1) = right(rtrim(term, 'aeiouy'), 1)
                or length(spelling) >= (pgmind._get_tuning()).min_two_edit_length
            )
        ) then
            return 1;
        end if;
    end loop;
    if length(stem) >= (pgmind._get_tuning()).min_two_edit_length and pgmind._is_within_edit_distance(stem, term, 2)
        and pgmind._get_consonant_skeleton(stem) = pgmind._get_consonant_skeleton(term)
    then
        return 2;
    elsif length(suffix) <= (pgmind._get_tuning()).max_misspelt_suffix_length then
        -- "washng" and "meetnig": the suffix lacks a vowel or has two letters swapped, so the stemmer left it on.
        return (
            select 1
            from generate_series(0, length(suffix) - 1) as split
            cross join unnest(array['a', 'e', 'i', 'o', 'u', null]) as vowel
            where array[term] = pgmind._stem_word(term || left(suffix, split) || coalesce(
                vowel || substr(suffix, split + 1), reverse(substr(suffix, split + 1, 2)) || substr(suffix, split + 3)
            ), stemmer)
            limit 1
        );
    end if;
    return null;
end
$$;

-- The closest term that the caller's memories contain, or null. It starts with the first letter of `word`, or with
-- its first two letters swapped.
create or replace function pgmind._correct_spelling(
    stats pgmind._corpus_statistics, word text, stem text, stemmer regdictionary
) returns text
language plpgsql stable as $$
declare
    min_length constant int := greatest(length(stem) - (pgmind._get_tuning()).max_misspelt_suffix_length, 3);
    max_length constant int := length(word) + 2;
    last_character constant text := chr(1114111);
    prefixes constant text[] := array[left(word, 1), reverse(left(word, 2))];
begin
    return (
        select similar_term.term
        from (
            select distinct scanned.term, scanned.memories
            from unnest(prefixes) as prefix
            cross join lateral (
                (
                    select t.term, t.memories, t.audience from pgmind._term as t
                    where t.space = stats.space and t.term >= prefix and t.term < prefix || last_character
                    order by t.term
                    limit (pgmind._get_tuning()).max_vocabulary_scan
                )
                union all
                (
                    select t.term, 1, t.audience from pgmind._tag_term as t
                    where t.space = stats.space and t.term >= prefix and t.term < prefix || last_character
                    order by t.term
                    limit (pgmind._get_tuning()).max_tag_vocabulary_scan
                )
            ) as scanned
            -- A cheap necessary condition: at most one letter of the term is absent from the word.
            where case when length(scanned.term) between min_length and max_length
                then length(translate(scanned.term, word, '')) <= 1 and scanned.audience = any(stats.audiences)
            end
            offset 0
        ) as similar_term
        cross join pgmind._count_spelling_edits(word, stem, similar_term.term, stemmer) as edit_count
        where edit_count is not null
        order by edit_count, similar_term.memories desc, similar_term.term
        limit 1
    );
end
$$;

-- `terms`, with each of `unknown_terms` replaced by its correction if it has one. `query` supplies the unstemmed words.
create or replace function pgmind._correct_terms(
    stats pgmind._corpus_statistics, query text, terms text[], unknown_terms text[], stemmer regdictionary
) returns text[]
language plpgsql stable as $$
declare
    misspelt record;
    correction text;
begin
    for misspelt in
        select distinct word, stem
        from regexp_split_to_table(
            pgmind._fold_case(pgmind._strip_accents(left(query, (pgmind._get_tuning()).long_query_length))) collate "C",
            '[[:space:][:punct:]]+'
        ) as word
        cross join unnest(pgmind._stem_word(word, stemmer)) as stem
        where stem = any(unknown_terms) and length(word) >= (pgmind._get_tuning()).min_correction_length
            and word !~ '[0-9]'
        order by word
        limit (pgmind._get_tuning()).max_corrected_words
    loop
        correction := pgmind._correct_spelling(stats, misspelt.word, misspelt.stem, stemmer);
        if correction is not null then
            terms := array_replace(array_remove(terms, correction), misspelt.stem, correction);
        end if;
    end loop;
    return terms;
end
$$;
