-- English-specific refinements beyond the stemmer. Other languages work without them.

-- Maps irregular forms to their base form, so that "what did she buy?" matches "bought".
create or replace function pgmind._get_irregular_forms() returns jsonb
language sql immutable as $$
    select '{
        "became": "become", "began": "begin", "begun": "begin", "broke": "break", "broken": "break",
        "brought": "bring", "built": "build", "bought": "buy", "caught": "catch", "children": "child",
        "chose": "choose", "chosen": "choose", "came": "come", "drew": "draw", "drawn": "draw", "drank": "drink",
        "drove": "drive", "driven": "drive", "ate": "eat", "eaten": "eat", "felt": "feel", "found": "find",
        "flew": "fly", "flown": "fly", "forgot": "forget", "forgotten": "forget", "got": "get", "gotten": "get",
        "gave": "give", "given": "give", "went": "go", "gone": "go", "grew": "grow", "grown": "grow",
        "heard": "hear", "held": "hold", "kept": "keep", "knew": "know", "known": "know", "led": "lead",
        "learnt": "learn", "left": "leave", "lost": "lose", "made": "make", "men": "man", "met": "meet",
        "paid": "pay", "people": "person", "rode": "ride", "ridden": "ride", "ran": "run", "said": "say",
        "saw": "see", "seen": "see", "sold": "sell", "sent": "send", "sang": "sing", "sung": "sing",
        "slept": "sleep", "spoke": "speak", "spoken": "speak", "spent": "spend", "swam": "swim", "took": "take",
        "taken": "take", "taught": "teach", "told": "tell", "thought": "think", "threw": "throw", "thrown": "throw",
        "wore": "wear", "worn": "wear", "won": "win", "women": "woman", "wrote": "write", "written": "write"
    }'::jsonb
$$;

-- Stems that phrase a question or refer to remembering, and carry no information about its topic.
create or replace function pgmind._get_filler_stems() returns text[]
language sql immutable as $$
    select '{anyth,chat,convers,could,discuss,ever,happen,kind,know,mani,mention,might,much,often,pleas,recal,rememb,'
        'remind,say,someth,talk,tell,thing,type,would}'::text[]
$$;

-- A question with a period and only these stems has no topic: "what did we work on yesterday?"
create or replace function pgmind._get_generic_activity_stems() returns text[]
language sql immutable as $$
    select '{cover,done,everyth,get,give,go,learn,list,memori,new,note,recap,save,show,store,summar,summari,'
        'summaris,topic,us,work}'::text[]
$$;

-- Whether the terms announce a change: "we moved the builds to Buildkite".
create or replace function pgmind._has_change_term(terms jsonb) returns boolean
language sql immutable as $$
    select terms ?| '{anymor,chang,instead,migrat,move,reloc,renam,replac,switch,upgrad}'
$$;

-- Whether a question asks for a time, a number or a name.
create or replace function pgmind._classify_answer_type(
    query text, out a_time boolean, out a_number boolean, out a_name boolean
)
language plpgsql immutable as $$
declare
    words constant text := lower(ltrim(query) collate "C");
begin
    a_time := words like any('{when %,%how long %,%what year%,%what month%,%what day%,%what date%,%which year%,'
        '%which month%,%which day%}'::text[]);
    a_number := words like any('{%how many %,%how much %,%how long %,%how old %,%how often %}'::text[]);
    a_name := words like any('{who %,where %,which %,% name%}'::text[]);
end
$$;

-- Query-independent features of a text. `substance`, from 0 to 1, is high for long, specific statements.
create or replace function pgmind._compute_text_features(
    content text, terms jsonb, length int, has_time boolean,
    out is_question boolean, out has_number boolean, out has_name boolean, out substance real
)
language plpgsql immutable as $$
declare
    length_weight constant float8 := 0.46;
    statement_weight constant float8 := 0.36;
    specificity_weight constant float8 := 0.18;
    saturation_length constant int := 30;  -- in terms
    question_fraction float8 := 0;  -- of the characters, in sentences that end in a question mark
begin
    is_question := strpos(content, '?') > 0;
    if is_question then
        select sum(length(split_part(translate(segment, '!', '.'), '.', -1)) + 1) / length(content)::float8
        into question_fraction
        from unnest(trim_array(string_to_array(content, '?'), 1)) as segment;
    end if;
    has_number := terms ?| '{two,three,four,five,six,seven,eight,nine,ten,twice}' or content collate "C" ~ '[0-9]';
    has_name := content collate "C" ~ '[a-z,] "?[A-Z][a-z]';
    substance := length_weight * least(ln(1 + length) / ln(saturation_length), 1)
        + statement_weight * (1 - question_fraction)
        + specificity_weight * (has_time or has_number or has_name)::int;
end
$$;
