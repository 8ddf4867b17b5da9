-- Fast checks that keep text without a time expression away from the parser. Planning folds the constant functions.

-- {word: 0} for the words that can name a time. Every expression without digits has one.
create or replace function pgmind._get_time_anchor_words() returns jsonb
language sql immutable parallel safe as $$
    select jsonb_object_agg(entry.key, 0) || '{"nineteen":0, "twenty":0, "thousand":0, "thousands":0, "eve":0}'
    from (
        select * from jsonb_each_text(pgmind._get_time_lexicon())
        union all
        select phrase.key, phrase.value ->> '' from jsonb_each(pgmind._get_time_phrases()) as phrase
    ) as entry
    where entry.value collate "C"
        ~ '\m(unit|workdays|weekdays?|month|seasons?|quarter|half_year|holiday|decade|day|day_part|recently):'
$$;

-- {word: 0} for every word that can be part of an expression.
create or replace function pgmind._get_time_words() returns jsonb
language sql immutable parallel safe as $$
    select pgmind._get_time_lexicon() || pgmind._get_time_anchor_words() || jsonb_object_agg(word, 0)
        || '{"":0, "hundred":0, "hundreds":0, "tens":0, "oh":0, "zero":0, "my":0, "our":0}'
    from jsonb_each(pgmind._get_time_phrases()) as phrase
    cross join jsonb_object_keys(phrase.value) as continuation
    cross join string_to_table(phrase.key || ' ' || continuation, ' ') as word
$$;

-- Every time expression passes. Text of only letters and common punctuation avoids the slower regular expressions.
create or replace function pgmind._may_contain_time(lowered text) returns boolean
language sql immutable parallel safe as $$
    select case
        when lowered collate "C" !~ '[^a-z ?,.]' then pgmind._get_time_anchor_words()
            ?| string_to_array(replace(replace(replace(lowered collate "C", '?', ' '), ',', ' '), '.', ' '), ' ')
        else pgmind._get_time_anchor_words() ?| regexp_split_to_array(lowered collate "C", '[^a-z]+')
            or lowered collate "C"
            ~ '[0-9]([0-9]{3}|/|[-–][0-9]|st|nd|rd|th|[hdwq]\M|q[0-9''])|0[''’]?s\M|[qh][1-4]|(the|[fc]y) ?[0-9]{2}'
    end
$$;

-- The indexes of the words to tokenize: each sequence of time words that has an anchor word or a digit, and the word
-- after it. That may be one past the last word.
create or replace function pgmind._list_time_word_indexes(words text[]) returns int[]
language plpgsql immutable parallel safe as $$
declare
    indexes int[] := '{}';
    word text;
    word_index int := 0;
    previous_break int := 0;
    has_anchor boolean := false;
begin
    foreach word in array words || '_'::text loop
        word_index := word_index + 1;
        word := pgmind._normalize_time_word(word);
        if pgmind._get_time_words() ? word then
            has_anchor := has_anchor or pgmind._get_time_anchor_words() ? split_part(word, '''', 1);
        elsif word collate "C" ~ '[^a-z]' and (word collate "C" ~ '[0-9]' or pgmind._may_contain_time(word)) then
            has_anchor := true;
        elsif word not like '%-%' or not pgmind._get_time_words() ?& string_to_array(word, '-') then  -- forty-five
            if has_anchor then
                for time_word_index in previous_break + 1..word_index loop
                    indexes := indexes || time_word_index;
                end loop;
                has_anchor := false;
            end if;
            previous_break := word_index;
        end if;
    end loop;
    return indexes;
end
$$;
