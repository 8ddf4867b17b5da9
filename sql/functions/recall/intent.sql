-- What a query's wording says about the answer that it expects. The patterns are English; other languages lose these
-- refinements and nothing else.

-- The question in a long prompt: its last sentence with a question mark, a final one that starts with a question word,
-- or else the last sentence. Null if `query` is short, or has no short sentence.
create or replace function pgmind._extract_final_question(query text) returns text
language plpgsql immutable as $$
declare
    max_length constant int := (pgmind._get_tuning()).long_query_length;
    scanned_length constant int := (pgmind._get_tuning()).question_scan_length;
    -- Terminal punctuation, or a capitalized question word after a word in lower case.
    boundary_pattern constant text := '([.!?])\s+|([。！？])|([a-z]) (?=(?:Wh(?:at|o|en|ere|ich|y)|How)\M)';
    markup_pattern constant text := '^([[:space:][:punct:]]*|\s*<[^>]*>\s*|\s*\w+:\s*)$';
begin
    if length(query) <= max_length then
        return null;
    elsif length(query) > 2 * scanned_length then  -- a question is at either end
        query := left(query, scanned_length) || E'\n' || right(query, scanned_length);
    end if;
    return (
        select btrim(numbered.sentence)
        from (
            select sentence, row_number() over (order by sentence_number desc) as position_from_end
            from string_to_table(regexp_replace(query collate "C", boundary_pattern, E'\\1\\2\\3\n', 'g'), E'\n')
                with ordinality as sentences (sentence, sentence_number)
            where length(sentence) <= max_length and sentence !~ markup_pattern
        ) as numbered
        order by
            sentence ~ '[?？]'
            or position_from_end <= (pgmind._get_tuning()).final_sentence_count
            and pgmind._is_interrogative(sentence) desc,
            position_from_end asc
        limit 1
    );
end
$$;

create or replace function pgmind._is_interrogative(query text) returns boolean
language sql immutable as $$
    select query collate "C" ~* '^\s*(wh(at|o|en|ere|ich|y)|how)\M|\?\s*$'
$$;

create or replace function pgmind._is_past_tense(query text) returns boolean
language sql immutable as $$
    select query collate "C" ~* '\m(was|were|did|had|could)\M'
$$;

-- Which version of a changed fact the query asks for: original, previous, or null for the current one.
-- `reference` is X in "before X".
create or replace function pgmind._classify_target_version(query text, out target_version text, out reference text)
language plpgsql immutable as $$
declare
    words constant text := lower(query collate "C");
    is_past_tense boolean;
begin
    -- One cheap test rules out most queries.
    if words !~ 'origin|initial|first|earli|begin|start|before|pr(ior|ev|ed)|former|use|old|until|past|back' then
        return;
    end if;
    -- A question without an auxiliary verb may be in the simple past: "who ran it before?"
    is_past_tense := pgmind._is_past_tense(words)
        or words !~ '\m(is|are|am|do|does|can|should|must|will)\M' and words ~ '^(who|what|which|where|how)\M';
    if words ~ '\m(originally|initially|at first|at the (very )?(start|beginning)|to (start|begin) with)\M'
        or is_past_tense and words ~ '\m(original|initial|earliest|(the|our|my|his|her|their|very|s) first)\M'
    then
        target_version := 'original';
    elsif words ~ '\m(previously|formerly|predecessor|in the past|back then)\M'
        or words ~ '\m(previous|former)\M(?! (day|week|month|year))'
        or words ~ '\mused to (be|have|use|live|work)\M|\m(who|i|we|you|he|she|they) used to\M|\mdid\M.* used? to\M'
        or is_past_tense and words ~ '\m(before|prior to|until|earlier|(the|our|my|his|her|their|s) old)\M'
    then
        target_version := 'previous';
        reference := substring(words from '\m(?:before|prior to|until) ([^,?.]*)');
    end if;
end
$$;

-- Whether `topic` asks for events by a bare verb, as in "what changed?" or "what did we ship?". Such a verb rarely
-- occurs in the memories that answer the question, so it must not outweigh the period.
create or replace function pgmind._is_bare_verb_question(topic text) returns boolean
language sql immutable as $$
    select topic collate "C" ~ (
        '^(?:[Ww]hat|[Ww]ho|(?:[Dd]id |[Hh]as )?[Aa]nything)(?:''s| (?:has|have|had|was|were|is|are|got|did|do|will))?'
        '(?: (?:I|we|you|they))?(?: (?:been|be|get|got))? [a-z]+(?: (?:on|up|out|for|to))?\W*$'
    )
$$;

-- Stems that ask for a period's plans without naming a topic: "what is coming up in May?"
create or replace function pgmind._get_planning_stems() returns text[]
language sql immutable as $$
    select '{agenda,ahead,book,calendar,come,diari,due,event,plan,schedul,upcom}'::text[]
$$;

-- Whether the text is in the first person singular.
create or replace function pgmind._mentions_self(content text) returns boolean
language sql immutable as $$
    select content collate "C" ~* '\m(i|my|me|mine)\M'
$$;

-- Whether `query` is in another script than Latin, or has more stop words of another language than of English.
create or replace function pgmind._is_foreign_language(query text) returns boolean
language plpgsql stable as $$
declare
    words text[];
begin
    if query collate "C" !~ '[A-Za-z]{2}' or octet_length(query) > 1.3 * length(query) then
        return octet_length(query) > length(query);
    elsif query collate "C" ~* '\m(the|what|who|when|where|which|how|why|does|did|my|our|with|and)\M' then
        return false;
    end if;
    words := regexp_split_to_array(pgmind._fold_case(left(query, 200)) collate "C", '[[:space:][:punct:]¿¡]+');
    return 'english' <> (
        select language
        from unnest('{english,danish,dutch,finnish,french,german,hungarian,italian,norwegian,portuguese,spanish,'
            'swedish,turkish}'::text[]) as language
        cross join lateral (
            select count(*) from unnest(words) as word
            where word <> '' and ts_lexize(pgmind._get_stemmer(language), word) = '{}'
        ) as stop_words (word_count)
        where language = 'english' or word_count >= (pgmind._get_tuning()).min_foreign_stop_words
        order by word_count desc, language = 'english' desc
        limit 1
    );
end
$$;

-- Whether one of `terms` is a noun of `query`: a name, or a word between a determiner and the next stop word.
create or replace function pgmind._has_noun_among(query text, terms text[], stemmer regdictionary) returns boolean
language plpgsql immutable as $$
declare
    determiners constant text[] := '{a,an,the,my,our,your,his,her,their,any,which,what}';
    is_in_noun_phrase boolean := false;
    is_first_word boolean := true;
    word text;
    stems text[];
begin
    foreach word in array string_to_array(
        translate(left(query, (pgmind._get_tuning()).long_query_length), '?!.,;:"()-’', '          '''), ' '
    ) loop
        continue when word = '';
        stems := pgmind._stem_word(split_part(word, '''', 1), stemmer);
        if stems && terms and (
            is_in_noun_phrase or not is_first_word and ascii(word) between ascii('A') and ascii('Z')
        ) then
            return true;
        end if;
        is_in_noun_phrase := lower(word) = any(determiners) or word like '%''s' or is_in_noun_phrase and stems <> '{}';
        is_first_word := false;
    end loop;
    return false;
end
$$;
