/*
Extracts the names in a text, each with its role: subject, object of a relation verb, or plain mention.

    Billing depends on Ledger, says Ana Ruiz    billing (subject), ledger (depends on), ana ruiz
    redis runs on db_7                          redis (subject), db_7 (runs on)
    Note: the Bank of Japan sets rates          note (subject), bank of japan (subject), bank, japan
*/

-- Verbs that relate a memory to the following name more strongly than a plain mention does.
create or replace function pgmind._get_relation_verb_pattern() returns text
language sql immutable as $$
    select '(?:(?:depends?|relies|rely|runs?|based|built|hosted) on|(?:belongs?|reports?|married|deploys?|writes?) to'
        '|(?:owned|managed|maintained|led|run|made|built|created|founded|written|caused|blocked|replaced|used) by'
        '|work(?:s|ed)? (?:at|for|on|with)|(?:lives?|born|based|located|written|stored) in|(?:part|member) of'
        '|reads from|uses|calls|requires|needs|owns|manages|maintains|leads|replaces|blocks|causes|contains)'
$$;

-- Lower-case words that may occur either inside one name or between two names.
create or replace function pgmind._get_name_particles() returns text
language sql immutable as $$
    select 'of|the|and|&|in|on|for|to|a|at|de|del|der|la|le|du|da|di|van|von'
$$;

-- Matches a sequence of capitalised words, or an identifier. After a relation verb or the subject marker \x01, any word
-- matches. It is one pattern without capture groups, because Postgres caches few compiled patterns and resolves
-- captures slowly.
create or replace function pgmind._get_name_pattern() returns text
language sql immutable as $$
    select replace(replace(
        '(?:(?:\x01|\m' || pgmind._get_relation_verb_pattern() || ' )'
            || '(?:(?:[Tt]he|[Aa]n?|[Oo]ur|[Mm]y) )?(?:[a-z]<rest>|<run>)'
            || '|\m(?:[a-z]+(?:[A-Z0-9]|[_./][a-z0-9][a-z0-9]|-[0-9])<rest>|<run>)'
            -- A word that opens a later sentence is matched only to be skipped, unless a verb or more name follows.
            || '|(?:[.!?] |\n)[A-Z][a-z]+(?= (?!(?:[a-z]+(?:s|ed)|had|will|can|of|and|de|van|von)\M)[a-z]))',
        '<run>', '(?:[A-Z]\. )*[[:upper:]]<rest>(?: (?:(?:' || pgmind._get_name_particles()
            || ') )*(?:[A-Z]\. )*[[:upper:]]<rest>| [0-9][0-9]?[0-9]?\M)*'),
        '<rest>', '[[:alnum:]]*(?:[-.''_/][[:alnum:]]+)*[+#]*')
$$;

-- Splits a name into words, without capitals, punctuation or possessive suffix.
create or replace function pgmind._normalize_name_words(phrase text) returns text[]
language sql immutable as $$
    select array_remove(string_to_array(replace(
        translate(pgmind._fold_case(phrase), E'\x01\t\n\r.,;:!?"`()[]“”', '                  ') || ' ', '''s ', ' '
    ), ' '), '')
$$;

-- Joins the words, dropping leading stop words, which are capitalised only at the start of a sentence ("The", "When").
create or replace function pgmind._join_name_words(words text[]) returns text
language plpgsql immutable as $$
begin
    for word_index in 1 .. cardinality(words) loop
        if ts_lexize('pg_catalog.english_stem', split_part(words[word_index], '''', 1)) <> '{}' then
            return array_to_string(words[word_index:], ' ');
        end if;
    end loop;
    return null;
end
$$;

-- Inserts \x01 at each subject position: the start of the text, and after a label such as "Decision:". A leading
-- "speaker:" is removed first.
create or replace function pgmind._mark_subjects(content text, speaker text) returns text
language plpgsql immutable as $$
declare
    max_label_length constant int := 80;
    body text := substr(content, case when starts_with(content, speaker || ':') then length(speaker) + 2 else 1 end);
    colon_index int;
begin
    body := ltrim(translate(pgmind._strip_accents(body), E'\x01`*', ''), E' \t\r\n"“''#-[(');
    colon_index := strpos(left(body, max_label_length), ': ');
    return E'\x01' || case
        when colon_index > 0 then overlay(body placing E'\x01' from colon_index + 1) else body
    end;
end
$$;

-- Returns one row per occurrence, for the first `max_matches` matches.
create or replace function pgmind._extract_names(content text, speaker text)
returns table (name text, is_subject boolean, verb text)
language plpgsql immutable rows 5 as $$
declare
    max_matches constant int := 200;
    max_name_length constant int := 120;
    separators constant text[] := string_to_array(pgmind._get_name_particles() || '|i|i''m|i''ve|i''ll|i''d', '|');
    phrase text;
    words text[];
    start_index int;
begin
    for phrase in
        select matched[1]
        from regexp_matches(
            pgmind._mark_subjects(content, speaker) collate pgmind._unicode, pgmind._get_name_pattern(), 'g'
        ) as matched
        where length(matched[1]) <= max_name_length and strpos(E'.!?\n', left(matched[1], 1)) = 0
        limit max_matches
    loop
        words := pgmind._normalize_name_words(phrase);
        is_subject := starts_with(phrase, E'\x01');
        verb := null;
        if ascii(phrase) between ascii('a') and ascii('z') and strpos(phrase, ' ') > 0 then
            start_index := case when words[2] = any('{on,to,by,at,for,with,in,of,from}') then 3 else 2 end;
            verb := array_to_string(words[:start_index - 1], ' ');
            words := words[start_index:];
        end if;
        name := pgmind._join_name_words(words);
        continue when name is null;
        return next;

        -- "Ana and Bo" may be one name or two.
        continue when not string_to_array(name, ' ') && separators;
        is_subject := false;
        start_index := 1;
        for word_index in 1 .. cardinality(words) + 1 loop
            continue when words[word_index] <> all(separators);
            name := pgmind._join_name_words(words[start_index:word_index - 1]);
            start_index := word_index + 1;
            if name is not null then
                return next;
            end if;
        end loop;
    end loop;
end
$$;

-- The distinct names under which a memory is indexed: subjects first, then objects of relation verbs.
create or replace function pgmind._select_indexed_names(content text, speaker text)
returns table (is_subject boolean, name text, verb text)
language sql immutable as $$
    select bool_or(n.is_subject), n.name, case when not bool_or(n.is_subject) then min(n.verb) end
    from pgmind._extract_names(content, speaker) with ordinality as n
    where n.name is distinct from pgmind._fold_case(speaker)
    group by n.name
    order by 1 desc, min(n.verb) is null, min(n.ordinality)
    limit pgmind._get_max_indexed_names()
$$;

create or replace function pgmind._get_max_indexed_names() returns int
language sql immutable parallel safe as $$
    select 32
$$;
