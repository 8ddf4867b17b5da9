/*
Match keys find the memories that _compare_texts can relate to a text, exactly and without a vector search. A memory
is indexed under its `index_keys`, and a new text looks up its `lookup_keys`. If one text finds another, the reverse
holds too. A key is a sum of word hashes, so it ignores word order:

    statement  all words but auxiliaries and negation   finds restatements and negations
    prefix     the words before a possible detail       joins a statement and its longer form
    template   all words but the value                  finds other values

Keys are stored in _match_key: a release that changes them must reset _space.unindexed_through_id.
*/

-- The citations that recall's callers append to a memory's content, such as "[web search, 2026-08-01]".
create or replace function pgmind._get_citation_pattern() returns text
language sql immutable parallel safe as $$
    select '(?:\s*\[(?:[^][]|\[[^][]*\])*, [0-9]{4}-[0-9]{2}-[0-9]{2}\])+\s*$'
$$;

-- The days of the event that a text describes, or null. The same words about other days describe another event.
create or replace function pgmind._get_event_days(content text, mentioned_days datemultirange, discovered_on date)
returns datemultirange
language sql immutable parallel safe as $$
    select coalesce(mentioned_days, case
        when content collate pgmind._unicode ~ pgmind._get_foreign_day_pattern()
            then multirange(daterange(discovered_on, discovered_on, '[]'))
    end)
$$;

create or replace function pgmind._hash_word(word text) returns bigint
language sql immutable parallel safe as $$
    select case
        when word = any('{",",not,never,do,does,is,are,was,were,by}'::text[] || pgmind._list_words('change')) then 0
        else hashtextextended(pgmind._remove_inflection(lower(case
            when word like 'dis%' then substr(word, 4)
            when word like 'un%' then substr(word, 3)
            else word
        end collate "C")), 0) >> 16  -- leaves room for the sum
    end
$$;

-- The sum of the hashes of the words that a template omits: the values after the copula, or else the last value.
create or replace function pgmind._hash_value_words(words text[], content text) returns bigint
language plpgsql immutable strict parallel safe as $$
declare
    copula_index constant int := pgmind._find_copula(words);
    word_type text;
    hash bigint;
begin
    for n in reverse cardinality(words) .. coalesce(copula_index + 1, 3) loop
        word_type := pgmind._classify_value_word(words[n], words[n - 1], content);
        exit when word_type is null and hash is not null and copula_index is null;
        if word_type is not null then
            hash := coalesce(hash, 0) + pgmind._hash_word(words[n]);
        end if;
    end loop;
    return hash;
end
$$;

-- Whether the words have the form "X is V", where V begins with a number, a date or an address.
create or replace function pgmind._is_assignment(words text[], content text) returns boolean
language plpgsql immutable strict parallel safe as $$
declare
    value_index int := pgmind._find_copula(words) + 1;
begin
    if words[value_index] in ('on', 'at') then
        value_index := value_index + 1;
    end if;
    return words[1] <> all(pgmind._list_words('anaphor'))
        and pgmind._classify_value_word(words[value_index], '', content) in ('number', 'date', 'address');
end
$$;

-- The first of the index_keys is the statement key. Memories of different audiences or speakers share no key.
create or replace function pgmind._compute_match_keys(
    audience bigint, speaker text, content text, mentioned_days datemultirange, discovered_on date,
    out index_keys bigint[], out lookup_keys bigint[]
)
language plpgsql stable as $$
declare
    max_prefix_count constant int := 3;
    max_template_length constant int := 30;
    seed constant bigint := hashtextextended(coalesce(speaker, '') collate "C", audience);
    citation text;
    event_seed bigint;
    words text[];
    total bigint := 0;
    value_hash bigint;
    is_announced boolean;
begin
    if right(rtrim(content, E' \t\r\n'), 1) = ']' then
        citation := substring(right(content, 10000) from pgmind._get_citation_pattern());
    end if;
    if citation is not null then
        content := left(content, -length(citation));
        begin
            discovered_on := substring(citation from ', ([0-9]{4}-[0-9]{2}-[0-9]{2})\]')::date;
        exception when data_exception then
            null;  -- not a real citation
        end;
        mentioned_days := pgmind._extract_mentioned_days(content, discovered_on);
    end if;
    event_seed := seed # coalesce(hash_multirange(pgmind._get_event_days(content, mentioned_days, discovered_on)), 0);
    content := pgmind._remove_list_marker(content);
    if not pgmind._is_document(content) then
        content := pgmind._fold_all_capitals(content);
        words := pgmind._tokenize_statement(content, false);
    end if;
    if coalesce(words, '{}') = '{}' then
        index_keys := array[hashtextextended(rtrim(content, E' \t\r\n') collate "C", event_seed)];
        lookup_keys := index_keys;
        return;
    end if;

    index_keys := '{}';
    lookup_keys := '{}';
    for n in 1 .. cardinality(words) loop
        if words[n] = any(pgmind._list_words('detail opener') || '{","}') then
            if (n > 3 or words[n] = 'because') and words[n - 1] <> ',' then  -- only the last few are kept
                index_keys := hashint8extended(total, event_seed # 1) || index_keys[:max_prefix_count - 1];
                lookup_keys := hashint8extended(total, event_seed) || lookup_keys[:max_prefix_count - 1];
            end if;
        end if;
        total := total + pgmind._hash_word(words[n]);
    end loop;
    index_keys := hashint8extended(total, event_seed) || index_keys;
    lookup_keys := array[index_keys[1], hashint8extended(total, event_seed # 1)] || lookup_keys;

    if cardinality(words) <= max_template_length and pgmind._is_simple_present(words, content) then
        is_announced := words && pgmind._list_words('change');
        words := pgmind._get_content_words(words);
        value_hash := pgmind._hash_value_words(words, content);
    end if;
    if value_hash is not null then
        if not words && pgmind._list_words('relative date') then
            event_seed := seed;  -- a date in the value must not separate the texts
        end if;
        -- Announced statements have their own key, so that "Ann owns ticket N" does not look up its whole series.
        index_keys := index_keys || hashint8extended(total - value_hash, event_seed # (2 + is_announced::int));
        lookup_keys := lookup_keys || hashint8extended(total - value_hash, event_seed # 3);
        if is_announced or pgmind._is_assignment(words, content) then
            lookup_keys := lookup_keys || hashint8extended(total - value_hash, event_seed # 2);
        end if;
    end if;
end
$$;
