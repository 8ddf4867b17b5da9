-- The closed English word classes that text comparison uses. Callers pass a constant, so the planner folds each list.

create or replace function pgmind._split_at_whitespace(content text) returns text[]
language sql immutable parallel safe as $$
    select array_remove(string_to_array(translate(content, E'\n\r\t', '   '), ' '), '')
$$;

create or replace function pgmind._list_words(word_class text) returns text[]
language sql immutable parallel safe as $$
    select pgmind._split_at_whitespace(case word_class
        when 'article' then 'a an the'
        when 'filler' then 'please actually indeed basically currently presently'
        when 'change' then 'now nowadays anymore henceforth'
        when 'addition' then 'also too additionally another both'
        when 'copula' then 'is are am ='
        when 'present auxiliary' then 'is are am has have do does can must should'
        when 'past auxiliary' then 'was were did had been'
        when 'personal pronoun' then 'i we you he she they'
        when 'anaphor' then 'it this that these those there here he she they its his her their 1 each'
        when 'indefinite' then 'someone somebody something anyone anybody anything other others certain various'
        when 'negation' then 'not no never none nobody nothing neither nor without hardly rarely seldom'
        when 'preposition' then 'in on at for from to of by with during after before since under over into through
            via as'
        when 'adverbial' then 'in on at for during after before since every each by yesterday today tomorrow last next
            if when unless because'
        when 'adverb' then 'usually often always sometimes normally typically generally also later then recently
            already originally finally automatically'
        when 'conjunction' then 'and or but if when whenever unless because while that which who whom whose where
            whether although though so until then'
        when 'sequence' then 'then first respectively between before after'
        -- Words that make an assertion conditional, partial, uncertain or reported.
        when 'hedge' then 'if unless only except but or when whenever while until till provided assuming although though
            however whether maybe perhaps probably possibly may might could would some sometimes occasionally almost
            nearly partly allegedly apparently supposedly reportedly according think thinks thought believe believes
            say says said claims claimed hope hopes seems formerly previously once temporarily instead rather
            most least less many few several ?'
        when 'detail opener' then 'and because since which who with using via as in on at from by'
        when 'relative date' then 'today yesterday tomorrow tonight last next this ago today''s yesterday''s tomorrow''s
            monday''s tuesday''s wednesday''s thursday''s friday''s saturday''s sunday''s'
        when 'date' then 'monday tuesday wednesday thursday friday saturday sunday january february march april May
            june july august september october november december jan feb mar apr jun jul aug sep sept oct nov dec'
        when 'recurring date' then 'mondays tuesdays wednesdays thursdays fridays saturdays sundays weekdays weekends
            holidays mornings afternoons evenings nights'
        when 'duration unit' then 'ms milliseconds second seconds minute minutes hour hours day days week weeks month
            months year years'
        when 'attached unit' then 'am pm ms km kg cm mm ml'
    end)
$$;

-- The full form of a contraction, a numeral or a spelling variant, else null.
create or replace function pgmind._expand_word(word text) returns text
language sql immutable parallel safe as $$
    select $json${
        "isn't": "is not", "aren't": "are not", "wasn't": "was not", "weren't": "were not", "don't": "do not",
        "doesn't": "does not", "didn't": "did not", "hasn't": "has not", "haven't": "have not", "hadn't": "had not",
        "can't": "can not", "cannot": "can not", "won't": "will not", "wouldn't": "would not",
        "couldn't": "could not", "shouldn't": "should not", "mustn't": "must not",
        "i'm": "i am", "we're": "we are", "you're": "you are", "they're": "they are", "it's": "it is",
        "he's": "he is", "she's": "she is", "that's": "that is", "there's": "there is",
        "i've": "i have", "we've": "we have", "you've": "you have", "they've": "they have",
        "i'll": "i will", "we'll": "we will", "you'll": "you will", "he'll": "he will", "she'll": "she will",
        "they'll": "they will", "it'll": "it will",
        "one": "1", "two": "2", "three": "3", "four": "4", "five": "5", "six": "6", "seven": "7", "eight": "8",
        "nine": "9", "ten": "10", "eleven": "11", "twelve": "12", "fifteen": "15", "twenty": "20", "thirty": "30",
        "sixty": "60", "secs": "seconds", "mins": "minutes", "hrs": "hours",
        "favourite": "favorite", "colour": "color", "a.m": "am", "p.m": "pm"
    }$json$::jsonb ->> word
$$;

-- An introductory phrase that adds no information, as a pattern over the output of _tokenize_statement.
create or replace function pgmind._get_introduction_pattern() returns text
language sql immutable parallel safe as $$
    select '^(?:(?:just )?(?:note|remember|keep in mind|(?:as )?reminder) (?:that|,)'
        '|(?:fyi|btw|by way|for record)(?: ,)?'
        '|(?:again|update|also|yes|ok|as (?:i )?(?:mentioned|noted|said)(?: before| earlier)?) ,) '
$$;

-- "Today" and "yesterday" in languages that the time parser does not read.
create or replace function pgmind._get_foreign_day_pattern() returns text
language sql immutable parallel safe as $$
    select '\m(?:[Hh]eute|[Gg]estern|[Hh]oy|[Aa]yer|[Aa]ujourd|[Oo]ggi|[Ii]eri|[Hh]oje|[Oo]ntem|[Vv]andaag|[Gg]isteren'
        '|[Сс]егодня|[Вв]чера)\M|[今昨][天日]|오늘|어제'
$$;
