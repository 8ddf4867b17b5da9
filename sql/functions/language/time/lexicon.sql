/*
The time parser turns words into tokens (prefilter, lexicon, phrases, numerals, tokens), matches runs of tokens against
a grammar (scan, expression, ranges and the *periods files), and checks each match against the surrounding words
(context, tense).

A token is "kind:value". "8th of May, 2023" has the kinds {ordinal,month,year} and the values {8,5,2023}.

    kind                          value
    number, ordinal               itself; a vague number ("few") is minus its maximum; "final" is -1
    year, decade                  the first year; below 100 for a decade without its century
    month                         1 to 12
    season(s), quarter, half_year the first month; winter is 0
    holiday                       month * 100 + day, or see _get_movable_holiday
    weekday, weekdays             0 for Monday
    day                           days from today
    day_part                      see _get_day_part_period
    unit                          see _get_unit_name
    relative                      -1 last, 0 this, 1 next
    rolling                       "the past", "the next": a signed count of units from now
    portion                       see _compute_period_portion
    edge                          "start", "end": becomes that portion if "of" follows
    ago                           -1 ago, 1 hence
    same                          "the same week": its unit; 0 for "this time"
    onward                        1 "or later", -1 "or earlier"
    recently                      a number of days
    since, before                 1 for "less than" and "more than"
    until                         1 if it can end a range, unlike "by"
    in                            1 for "within"
    to, and                       1 for punctuation
    filler                        dropped from the run
    half, now, workdays, ending, after, from, between, other
*/
create or replace function pgmind._get_time_lexicon() returns jsonb
language sql immutable parallel safe as $$
    select '{
        "a":"number:1", "an":"number:1", "one":"number:1", "two":"number:2", "three":"number:3", "four":"number:4",
        "five":"number:5", "six":"number:6", "seven":"number:7", "eight":"number:8", "nine":"number:9",
        "ten":"number:10", "eleven":"number:11", "twelve":"number:12", "thirteen":"number:13", "fourteen":"number:14",
        "fifteen":"number:15", "sixteen":"number:16", "seventeen":"number:17", "eighteen":"number:18",
        "nineteen":"number:19", "twenty":"number:20", "thirty":"number:30", "forty":"number:40", "fifty":"number:50",
        "sixty":"number:60", "seventy":"number:70", "eighty":"number:80", "ninety":"number:90", "couple":"number:-3",
        "few":"number:-5", "several":"number:-7", "half":"half:0",

        "first":"ordinal:1", "second":"ordinal:2", "third":"ordinal:3", "fourth":"ordinal:4", "fifth":"ordinal:5",
        "sixth":"ordinal:6", "seventh":"ordinal:7", "eighth":"ordinal:8", "ninth":"ordinal:9", "tenth":"ordinal:10",
        "eleventh":"ordinal:11", "twelfth":"ordinal:12", "thirteenth":"ordinal:13", "fourteenth":"ordinal:14",
        "fifteenth":"ordinal:15", "sixteenth":"ordinal:16", "seventeenth":"ordinal:17", "eighteenth":"ordinal:18",
        "nineteenth":"ordinal:19", "twentieth":"ordinal:20", "thirtieth":"ordinal:30", "final":"ordinal:-1",

        "minute":"unit:1", "minutes":"unit:1", "min":"unit:1", "mins":"unit:1", "hour":"unit:2", "hours":"unit:2",
        "hr":"unit:2", "hrs":"unit:2", "day":"unit:3", "days":"unit:3", "nights":"unit:3", "weekend":"unit:4",
        "weekends":"unit:4", "week":"unit:5", "weeks":"unit:5", "wk":"unit:5", "wks":"unit:5", "fortnight":"unit:6",
        "month":"unit:7", "months":"unit:7", "quarter":"unit:8", "quarters":"unit:8", "year":"unit:9",
        "years":"unit:9", "yr":"unit:9", "yrs":"unit:9", "decade":"unit:10", "decades":"unit:10", "workweek":"unit:5",
        "century":"unit:11", "centuries":"unit:11", "wkend":"unit:4", "fortnights":"unit:6", "mos":"unit:7",
        "mth":"unit:7", "mths":"unit:7", "qtr":"unit:8", "workdays":"workdays:0",

        "monday":"weekday:0", "mon":"weekday:0", "tuesday":"weekday:1", "tue":"weekday:1", "tues":"weekday:1",
        "wednesday":"weekday:2", "wed":"weekday:2", "thursday":"weekday:3", "thu":"weekday:3", "thur":"weekday:3",
        "thurs":"weekday:3", "friday":"weekday:4", "fri":"weekday:4", "saturday":"weekday:5", "sat":"weekday:5",
        "sunday":"weekday:6", "sun":"weekday:6", "mondays":"weekdays:0", "tuesdays":"weekdays:1",
        "wednesdays":"weekdays:2", "thursdays":"weekdays:3", "fridays":"weekdays:4", "saturdays":"weekdays:5",
        "sundays":"weekdays:6", "weds":"weekday:2",

        "january":"month:1", "jan":"month:1", "february":"month:2", "feb":"month:2", "march":"month:3",
        "mar":"month:3", "april":"month:4", "apr":"month:4", "may":"month:5", "june":"month:6", "jun":"month:6",
        "july":"month:7", "jul":"month:7", "august":"month:8", "aug":"month:8", "september":"month:9",
        "sep":"month:9", "sept":"month:9", "october":"month:10", "oct":"month:10", "november":"month:11",
        "nov":"month:11", "december":"month:12", "dec":"month:12",

        "spring":"season:3", "summer":"season:6", "autumn":"season:9", "fall":"season:9", "winter":"season:0",
        "q1":"quarter:1", "q2":"quarter:4", "q3":"quarter:7", "q4":"quarter:10", "h1":"half_year:1",
        "h2":"half_year:7", "christmas":"holiday:1225", "xmas":"holiday:1225", "halloween":"holiday:1031",
        "noughties":"decade:0", "twenties":"decade:20", "thirties":"decade:30", "forties":"decade:40",
        "fifties":"decade:50", "sixties":"decade:60", "seventies":"decade:70", "eighties":"decade:80",
        "nineties":"decade:90", "1q":"quarter:1", "2q":"quarter:4", "3q":"quarter:7", "4q":"quarter:10",
        "springs":"seasons:3", "summers":"seasons:6", "autumns":"seasons:9", "winters":"seasons:0",
        "easter":"holiday:-1", "thanksgiving":"holiday:-4",

        "yesterday":"day:-1", "today":"day:0", "tomorrow":"day:1", "tmrw":"day:1", "now":"now:0",
        "recently":"recently:30", "lately":"recently:30", "morning":"day_part:1", "afternoon":"day_part:2",
        "evening":"day_part:3", "night":"day_part:4", "tonight":"day_part:5", "tmr":"day:1", "yday":"day:-1",

        "last":"relative:-1", "previous":"relative:-1", "this":"relative:0", "current":"relative:0",
        "next":"relative:1", "coming":"relative:1", "upcoming":"relative:1", "past":"rolling:-1",
        "recent":"rolling:-3", "ago":"ago:-1", "back":"ago:-1", "early":"portion:1", "mid":"portion:2",
        "late":"portion:3", "earlier":"portion:4", "later":"portion:5", "beginning":"edge:1", "start":"edge:1",
        "middle":"edge:2", "end":"edge:3", "rest":"edge:5", "starting":"edge:1", "commencing":"edge:1",
        "following":"relative:1", "preceding":"relative:-1", "hence":"ago:1", "remainder":"edge:5",
        "trailing":"rolling:-1", "ending":"ending:0", "ended":"ending:0", "onward":"onward:1", "onwards":"onward:1",

        "before":"before:0", "prior":"before:0", "after":"after:0", "since":"since:0", "until":"until:1",
        "till":"until:1", "til":"until:1", "by":"until:0", "from":"from:0", "between":"between:0", "to":"to:0",
        "through":"to:0", "thru":"to:0", "-":"to:1", "–":"to:1", "and":"and:0", "or":"and:0", "in":"in:0",
        "of":"filler:0", "the":"filler:0", "on":"other:0", "than":"other:0", "~":"to:1", "/":"and:1", "within":"in:1",
        "calendar":"filler:0", "date":"other:0", "fy":"filler:0", "cy":"filler:0", "full":"filler:0",
        "whole":"filler:0", "entire":"filler:0"
    }'::jsonb
$$;

create or replace function pgmind._is_capitalized(word text) returns boolean
language sql immutable parallel safe as $$
    select ascii(word) between ascii('A') and ascii('Z')
$$;

create or replace function pgmind._starts_with_digit(word text) returns boolean
language sql immutable parallel safe as $$
    select ascii(word) between ascii('0') and ascii('9')
$$;

-- The punctuation that ends a word, or ''.
create or replace function pgmind._get_trailing_punctuation(word text) returns text
language sql immutable parallel safe as $$
    select case when strpos('.,?!;:)', right(word, 1)) > 0 then right(word, 1) else '' end
$$;

-- Strips punctuation and folds case. Only ASCII is folded, so the result does not depend on the database's locale.
create or replace function pgmind._normalize_time_word(word text) returns text
language sql immutable parallel safe as $$
    select lower(btrim(word, '.,?!;:()"''*[]|') collate "C")
$$;
