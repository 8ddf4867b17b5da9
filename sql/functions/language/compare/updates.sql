-- The exact rules by which a later statement replaces an earlier one. They use grammar only, and no list of nouns.

-- Whether the words form one present-tense clause without conditions. Two events or two guesses can both be true.
create or replace function pgmind._is_simple_present(words text[], content text) returns boolean
language sql immutable parallel safe as $$
    select not words && (
        pgmind._list_words('past auxiliary') || pgmind._list_words('conjunction') || pgmind._list_words('hedge')
        || pgmind._list_words('addition') || '{will}'
    ) and content not like 'A %' and content not like 'An %'
$$;

-- Whether the subject is the same in every statement that uses it. "It works" and "It does not work" can both be true,
-- as can two statements about "someone", "a customer" or "two servers".
create or replace function pgmind._has_definite_subject(words text[], content text) returns boolean
language sql immutable parallel safe as $$
    select words[1] <> all(pgmind._list_words('anaphor') || pgmind._list_words('indefinite'))
        and rtrim(words[1], 's') <> all(array['someone''', 'somebody'''])
        and content !~* '^\W*an?\s' and not (words[1] ~ '^[0-9]+$' and content !~* '^\W*the\s')
$$;

-- Whether `negative` in place of `positive` negates the sentence: "is not", "does not like", "never eats", "dislikes".
create or replace function pgmind._is_negation(prefix text[], positive text[], negative text[], suffix text[])
returns boolean
language sql immutable parallel safe as $$
    select not prefix && pgmind._list_words('negation') and case
        when positive = '{}' and negative in ('{not}', '{never}') then
            pgmind._get_last_word(prefix) = any(pgmind._list_words('present auxiliary'))
            or not prefix && pgmind._list_words('present auxiliary') and not pgmind._is_past_form(suffix[1])
            and (negative = '{never}' or prefix <> '{}' and (
                suffix[1] like '%s' or pgmind._get_last_word(prefix) like '%s'
                or pgmind._get_last_word(prefix) = any(pgmind._list_words('personal pronoun'))
            ))
        when positive = '{}' then negative = '{do,not}'
        when cardinality(positive) > 1 then false
        when negative[:2] = '{does,not}' then
            cardinality(negative) = 3 and positive[1] like '%s'
            and pgmind._remove_inflection(negative[3]) = pgmind._remove_inflection(positive[1])
        when pgmind._get_last_word(prefix) = any(pgmind._list_words('copula')) then
            negative = array['un' || positive[1]] and length(positive[1]) > 3
        else
            negative = array['dis' || positive[1]] and not prefix && pgmind._list_words('present auxiliary')
            and suffix <> '{}' and rtrim(positive[1], 's') in ('like', 'trust', 'agree', 'approve', 'allow')
    end
$$;

-- The index of the first "is", "are", "am" or "=" that follows a subject.
create or replace function pgmind._find_copula(words text[]) returns int
language sql immutable parallel safe as $$
    select least(
        array_position(words, 'is', 2), array_position(words, 'are', 2), array_position(words, '=', 2),
        case when words[:2] = '{i,am}' then 2 end
    )
$$;

/*
Whether the value after `prefix` is the complement of the verb that "now" modifies: "Builds now run on [Buildkite]",
"The cluster now has [5] nodes". A name as a direct object is excluded unless a purpose follows, because it is often
an addition: "The project now uses [React]". `later_words` still includes "now".
*/
create or replace function pgmind._is_announced_value(prefix text[], value_type text, suffix text[], later_words text[])
returns boolean
language plpgsql immutable strict parallel safe as $$
declare
    words constant text[] := array_remove(later_words, ',');
    marker_index constant int := least(
        array_position(words, 'now'), array_position(words, 'nowadays'), array_position(words, 'henceforth')
    );
    last_word constant text := pgmind._get_last_word(prefix);
    has_preposition constant boolean := last_word = any(pgmind._list_words('preposition')) and last_word <> 'with';
    verb_phrase text[] := prefix[marker_index:];
begin
    if marker_index is null then
        return false;
    elsif last_word = any(pgmind._list_words('copula')) then
        return true;
    elsif marker_index in (1, cardinality(words)) then  -- the verb's position is unknown, so only a short clause counts
        return has_preposition and cardinality(prefix) <= 4 and not prefix && pgmind._list_words('present auxiliary');
    elsif prefix[marker_index - 1] = any(pgmind._list_words('copula')) then  -- "is now [hosted] on"
        return has_preposition
            and (cardinality(verb_phrase) = 1 or cardinality(verb_phrase) = 2 and pgmind._is_past_form(verb_phrase[1]));
    end if;
    return not pgmind._is_past_form(verb_phrase[1]) and case cardinality(verb_phrase)
        when 1 then value_type not like '%name' or suffix[1] in ('for', 'as')
        when 2 then has_preposition
    end;
end
$$;

-- 'update' for "X is V" with another number, date or address; 'change' for another value that "now" announces.
create or replace function pgmind._compare_values(
    one text[], other text[], diff pgmind._word_diff, later_words text[], earlier text, later text
) returns text
language plpgsql immutable strict parallel safe as $$
declare
    first_index int := cardinality(diff.prefix) + 1;
    copula_index constant int := pgmind._find_copula(diff.prefix);
    one_end int;
    other_end int;
    value_type text;
begin
    if lower(diff.removed::text collate "C") = lower(diff.added::text collate "C")
        or diff.prefix && pgmind._list_words('negation')
    then
        return null;
    end if;
    while first_index > 3
        and pgmind._classify_value_word(one[first_index - 1], one[first_index - 2], earlier) is not null
    loop
        first_index := first_index - 1;
    end loop;
    one_end := pgmind._find_value_end(one, first_index, earlier);
    other_end := pgmind._find_value_end(other, first_index, later);
    value_type := pgmind._classify_value(one[first_index:one_end], earlier);

    if first_index < 3 or one[one_end + 1:] <> other[other_end + 1:]
        or (value_type = pgmind._classify_value(other[first_index:other_end], later)) is not true
    then
        return null;
    elsif value_type not in ('name', 'versioned name', 'recurring date') and (
        first_index = copula_index + 1
        or first_index = copula_index + 2 and one[first_index - 1] in ('on', 'at') and value_type not like 'number%'
    ) and (one[copula_index] <> '=' or one_end = cardinality(one)) then  -- not "the run with lr = 0.1 diverged"
        return 'update';
    elsif pgmind._is_announced_value(one[:first_index - 1], value_type, one[one_end + 1:], later_words) then
        return 'change';
    end if;
    return null;
end
$$;
