-- Rewordings that preserve the meaning, and additions that only add detail. Each function tests one direction.

-- "On Fridays we deploy" and "We deploy on Fridays"; "Usually Ann walks" and "Ann usually walks".
create or replace function pgmind._is_moved_adverbial(one text[], other text[], removed text[], added text[])
returns boolean
language plpgsql immutable strict parallel safe as $$
declare
    max_adverb_distance constant int := 3;
    max_adverbial_length constant int := 8;
begin
    if removed[1] = any(pgmind._list_words('adverb')) and removed[2:] || removed[1] = added then
        return cardinality(removed) <= max_adverb_distance + 1 and not one && pgmind._list_words('negation')
            and not removed[2:] && (pgmind._list_words('conjunction') || pgmind._list_words('hedge'));
    elsif one[1] = any(pgmind._list_words('adverbial')) then
        for n in 1 .. least(max_adverbial_length, cardinality(one) - 2) loop
            if one[n + 1:] || one[:n] = other then
                -- With two clauses, the move may change which one the adverbial modifies.
                return not one[2:] && pgmind._list_words('conjunction')
                    and one[n] <> all(pgmind._list_words('preposition'));
            end if;
        end loop;
    end if;
    return false;
end
$$;

-- "Search is called by Billing" and "Billing calls Search", in the same tense.
create or replace function pgmind._is_passive_form(passive text[], active text[]) returns boolean
language plpgsql immutable strict parallel safe as $$
declare
    by_index constant int := array_position(passive, 'by');
    agent constant text[] := passive[by_index + 1:];
    verb constant text := active[cardinality(agent) + 1];
begin
    return active = agent || verb || passive[:by_index - 3]
        and pgmind._remove_inflection(verb) = pgmind._remove_inflection(passive[by_index - 1])
        and case
            when passive[by_index - 2] in ('is', 'are') then verb not like '%ed'
            when passive[by_index - 2] in ('was', 'were') then verb = passive[by_index - 1]
        end;
end
$$;

-- "Ann is the lead" and "The lead is Ann"; "French and German" and "German and French".
create or replace function pgmind._is_symmetric_swap(diff pgmind._word_diff, earlier text, later text) returns boolean
language plpgsql immutable strict parallel safe as $$
declare
    words constant text[] := diff.removed;
    copula_index constant int := array_position(words, 'is');
begin
    if diff.prefix = '{}' and diff.suffix = '{}'
        and diff.added = words[copula_index + 1:] || words[copula_index] || words[:copula_index - 1]
    then
        return not words && pgmind._list_words('conjunction') and strpos(earlier || later, ' is a') = 0
            and (earlier like 'The %') <> (later like 'The %') and strpos(earlier || later, ' is the ') > 0;
    end if;
    -- Only two names at the end of the sentence, so that no adjacent word belongs to one of them.
    return cardinality(words) = 3 and words[2] in ('and', 'or') and diff.added = array[words[3], words[2], words[1]]
        and diff.suffix = '{}' and cardinality(diff.prefix) > 1
        and pgmind._classify_value(array[words[1], words[3]], earlier) = 'name'
        and pgmind._classify_value(array[pgmind._get_last_word(diff.prefix)], earlier) is null
        and not diff.prefix && (
            pgmind._list_words('sequence') || pgmind._list_words('conjunction') || pgmind._list_words('copula')
        );
end
$$;

/*
Whether `long` is `short` followed by detail that leaves it true: a reason, a second clause, or a phrase that
qualifies a name. A phrase after any other word may restrict the statement: "Changes need a review in production".
Both arrays come from _tokenize_statement, and `content` is the text of `long`.
*/
create or replace function pgmind._is_added_detail(short text[], long text[], content text) returns boolean
language plpgsql immutable strict parallel safe as $$
declare
    added constant text[] := long[cardinality(short) + 1:];
    has_separator constant boolean := added[1] = ',';
    opener constant text := added[1 + has_separator::int];
    last_word_type constant text := pgmind._classify_value_word(pgmind._get_last_word(short), '', content);
begin
    if long[:cardinality(short)] <> short or cardinality(added) < 2 or short && '{?,if,unless,when,whenever}'
        or added && (pgmind._list_words('hedge') || pgmind._list_words('change'))
    then
        return false;
    elsif opener = 'because' then
        return cardinality(short) > 1;
    elsif cardinality(short) < 3 or long && pgmind._list_words('negation') then
        return false;  -- "don't deploy on Fridays" forbids less than "don't deploy"
    end if;

    return case
        when opener = 'and' then last_word_type is distinct from 'number'  -- not "5 and a quarter"
        when opener in ('which', 'who') then has_separator
        when opener = 'at' and pgmind._classify_value(added[2:3], content) = 'time' then
            not short && pgmind._list_words('present auxiliary')
        when opener = any(pgmind._list_words('detail opener')) then
            last_word_type = 'name' and not short && '{can,must,should,may,always,all}'
            and not added && (pgmind._list_words('recurring date') || '{long,soon,needed,possible,necessary}')
        else has_separator and last_word_type = 'name' and (
            opener in ('it', 'he', 'she', 'they') and not added && pgmind._list_words('past auxiliary')
            or short[cardinality(short) - 1] = 'in' and pgmind._classify_value(added[2:], content) = 'name'
            and strpos(lower(content collate "C"), ', ' || opener) > 0  -- "in Oslo, Norway"
        )
    end;
end
$$;
