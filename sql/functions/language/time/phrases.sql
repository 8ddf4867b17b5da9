-- Fixed phrases, and abbreviations that stand for several tokens.

-- {first word: {remaining words: tokens}}. "$" means that the phrase must end its clause.
create or replace function pgmind._get_time_phrases() returns jsonb
language sql immutable parallel safe as $$
    select '{
        "ytd": {"": "unit:9 to:0 now:0"}, "qtd": {"": "unit:8 to:0 now:0"}, "mtd": {"": "unit:7 to:0 now:0"},
        "wtd": {"": "unit:5 to:0 now:0"}, "w/c": {"": "unit:5 in:0"}, "w/e": {"": "unit:5 ending:0"},
        "midweek": {"": "portion:2 relative:0 unit:5"}, "midyear": {"": "portion:2 relative:0 unit:9"},
        "midsummer": {"": "portion:2 season:6"},

        "fiscal": {"year": "unit:9", "years": "unit:9", "quarter": "unit:8", "quarters": "unit:8", "month": "unit:7"},
        "financial": {"year": "unit:9", "years": "unit:9", "quarter": "unit:8", "quarters": "unit:8"},
        "work": {"week": "unit:5", "days": "workdays:0"}, "working": {"week": "unit:5", "days": "workdays:0"},
        "business": {"week": "unit:5", "days": "workdays:0"}, "present": {"year": "relative:0 unit:9"},
        "remaining": {"of": "portion:5", "days of": "portion:5"},
        "half": {"year": "number:6 unit:7"}, "dozen": {"": "number:12"},
        "year": {"to date": "unit:9 to:0 now:0"}, "year-end": {"": "portion:3"},
        "quarter": {"to date": "unit:8 to:0 now:0"}, "month": {"to date": "unit:7 to:0 now:0"},
        "week": {"number": "unit:5", "to date": "unit:5 to:0 now:0"},

        "early": {"part of": "portion:1"}, "earlier": {"part of": "portion:1", "than": "before:0"},
        "later": {"part of": "portion:3", "than": "after:0"}, "close": {"of": "portion:3"},
        "latter": {"part of": "portion:3", "half": "ordinal:2 half:0"},
        "same": {"time": "same:0", "day": "same:3", "week": "same:5", "month": "same:7", "quarter": "same:8"},
        "this": {"time": "same:0", "day": "same:3"},

        "no": {"later than": "until:0", "earlier than": "since:0"},
        "on": {"or before": "until:0", "or after": "since:0"},
        "or": {"later": "onward:1 $", "after": "onward:1 $", "earlier": "onward:-1 $", "before": "onward:-1 $"},
        "and": {"later": "onward:1 $", "after": "onward:1 $", "earlier": "onward:-1 $", "before": "onward:-1 $"},
        "to": {"present": "until:1 now:0 $", "the present": "until:1 now:0 $"},

        "new": {
            "year''s day": "holiday:101", "years day": "holiday:101",
            "year''s eve": "holiday:1231", "years eve": "holiday:1231"
        },
        "valentine''s": {"day": "holiday:214"}, "valentines": {"day": "holiday:214"},
        "christmas": {"eve": "holiday:1224", "day": "holiday:1225"}, "boxing": {"day": "holiday:1226"},
        "easter": {"sunday": "holiday:-1"}, "memorial": {"day": "holiday:-2"}, "labor": {"day": "holiday:-3"},
        "thanksgiving": {"day": "holiday:-4"}
    }'::jsonb
$$;

-- The tokens of the longest phrase that `words` start with, and its number of words. Returns nulls if there is none.
create or replace function pgmind._match_time_phrase(words text[], out tokens text[], out word_count int)
language plpgsql immutable parallel safe as $$
declare
    continuations constant jsonb := pgmind._get_time_phrases() -> pgmind._normalize_time_word(words[1]);
    continuation text := '';
    phrase_tokens text;
    ends_clause boolean;
begin
    for word_index in 1..cardinality(words) loop
        if word_index > 1 then
            continuation := ltrim(continuation || ' ' || pgmind._normalize_time_word(words[word_index]));
        end if;
        phrase_tokens := continuations ->> continuation;
        ends_clause := pgmind._get_trailing_punctuation(words[word_index]) <> '' or words[word_index + 1] is null;
        if phrase_tokens not like '%$' or phrase_tokens is not null and ends_clause then
            tokens := string_to_array(rtrim(phrase_tokens, ' $'), ' ');
            word_count := word_index;
        end if;
        exit when ends_clause;
    end loop;
end
$$;

-- {first two words of a phrase: 0}; for a phrase of one word, that word and a space. Planning folds each call.
create or replace function pgmind._get_time_phrase_starts() returns jsonb
language sql immutable parallel safe as $$
    select jsonb_object_agg(phrase.key || ' ' || split_part(continuation, ' ', 1), 0)
    from jsonb_each(pgmind._get_time_phrases()) as phrase
    cross join jsonb_object_keys(phrase.value) as continuation
$$;

-- A fast check, because most of the words that can start a phrase are common.
create or replace function pgmind._may_start_time_phrase(word text, raw_next_word text) returns boolean
language sql immutable parallel safe as $$
    select pgmind._get_time_phrases() ? word and pgmind._get_time_phrase_starts()
        ?| array[word || ' ', word || ' ' || pgmind._normalize_time_word(raw_next_word)]
$$;
