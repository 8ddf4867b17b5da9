-- Values are recognized by their form alone: numbers, dates, addresses and capitalized names.

-- number, date, recurring date, unit, address or name; null for any other word. `content` is the word's original text.
create or replace function pgmind._classify_value_word(word text, previous_word text, content text) returns text
language sql immutable parallel safe as $$
    select case
        when word = any(pgmind._list_words('date')) or word in ('noon', 'midnight') then 'date'
        when word = any(pgmind._list_words('recurring date')) then 'recurring date'
        when word = any(pgmind._list_words('duration unit') || '{am,pm}')
            and ascii(previous_word) between ascii('0') and ascii('9') then 'unit'
        when rtrim(word, 'abcdefghijklmnopqrstuvwxyz''') = '' then case
            -- Tokenizing has lowered its capitals.
            when length(word) > 1 and strpos(content, word) = 0
                and strpos(lower(content collate "C"), word) > 0 then 'name'
        end
        when word collate "C" ~ '^[-+~(]?[$€£¥₹]?v?[0-9][-0-9.,:/)]*(?:[%€]|[A-Za-z][A-Za-z]?)?$' then 'number'
        when word collate "C" ~ '[[:alnum:]]@|://|^[~.]?/.|[[:alnum:]][.][a-z][a-z]|[a-z]:[0-9]' then 'address'
        when word <> lower(word collate pgmind._unicode) or word collate "C" ~ '[a-z][-_]?[0-9]|[a-z]-[a-z]+-[0-9]'
            then 'name'
    end
$$;

-- The index of the last word of the value that begins at `first_index`, or first_index - 1 if none begins there.
create or replace function pgmind._find_value_end(words text[], first_index int, content text) returns int
language plpgsql immutable strict parallel safe as $$
begin
    for n in first_index .. cardinality(words) loop
        if pgmind._classify_value_word(words[n], words[n - 1], content) is null then
            return n - 1;
        end if;
    end loop;
    return cardinality(words);
end
$$;

-- The type of a value, such as date, duration, email or "number $". Only a value of the same type can replace it:
-- "15 minutes" and "9 am" can both be true of one meeting. Null if the words are not one value.
create or replace function pgmind._classify_value(words text[], content text) returns text
language plpgsql immutable strict parallel safe as $$
declare
    word_types text[] := '{}';
    first_word constant text collate "C" := words[1];
begin
    for n in 1 .. cardinality(words) loop
        word_types := word_types || coalesce(pgmind._classify_value_word(words[n], words[n - 1], content), 'other');
    end loop;
    return case
        when word_types = '{}' or 'other' = any(word_types) then null
        when word_types <@ '{name}' then 'name'
        when 'recurring date' = any(word_types) then 'recurring date'
        when words <@ '{noon,midnight}' then 'time'
        when 'date' = any(word_types) or first_word ~ '^[0-9]+([-/])[0-9][0-9]?\1[0-9]+$' and cardinality(words) <= 2
            then 'date'
        when word_types[1] = 'name' then case when word_types <@ '{name,number}' then 'versioned name' end
        when word_types = '{address}' then case
            when strpos(first_word, '://') > 0 then 'url'
            when strpos(first_word, '@') > 0 then 'email'
            when left(first_word, 1) in ('/', '~', '.') then 'path'
            else 'host'
        end
        when word_types[1] <> 'number' then null
        when words && '{am,pm}' or first_word ~ '^[0-9][0-9]?:[0-9][0-9]$' then 'time'
        when 'unit' = any(word_types) then 'duration'
        when word_types[2:3] = '{name,name}' then 'street address'
        when first_word ~ '^([0-9]+[.]){3}[0-9]' then 'host'
        else 'number ' || translate(array_to_string(words, ''), '0123456789.,:/-+~()', '')
    end;
end
$$;
