/*
The grammar of standing statements: obligations, prohibitions, preferences and lasting personal conditions.

Each class has `words`, which match in any inflection and can be found in the keyword index, and a `pattern` for the
constructions that consist of stop words. `weight` is the evidence that one match gives. `is_personal` classes describe
a person, and so outlast the conversation in which they were stated.
*/
create or replace function pgmind._list_standing_markers()
returns table (weight float8, is_personal boolean, words text, pattern text)
language sql immutable as $$
    values
        -- Obligation, prohibition, and imperatives that state them
        (
            0.8::float8, false,
            'must shall ought never always mandatory compulsory obliged forbid forbidden prohibit ban disallow '
            'muss niemals immer verboten doit jamais toujours interdit debe nunca siempre prohibido deve sempre',
            '\m(should|shouldn''t|mustn''t|may (not|only)|(not|only) (be )?(allowed|permitted)|under no|off.limits)\M'
            '|^(no|nobody|nothing|only)\M.* (may|can|without|unless|until)\M'
            '|(^|[.:;!] )(please )?(do not|don''t|make sure|ensure|avoid|remember to|from now on)\M'
        ),
        -- Necessity, permission and limits
        (
            0.5, false,
            'require permit restrict limit policy rule convention guideline law comply confidential unless whenever '
            'cannot unable unsafe maximum minimum',
            '\m((has|have|needs?|is|are) to|can''t|allowed|at (most|least)|no (more|later|earlier) than|capped)\M'
            '|^(every|all|any|each|no|nobody|nothing|only)\M|\mneeds? .*\m(approval|sign-off|review|consent|before)\M'
            '|(^|[.:;,] )(please )?(use|keep|write|run|ask|check|put|send|call|answer|reply|treat|follow) '
        ),
        -- Exclusion and habitual negation
        (0.35, false, null, '\m(only|without|needs|does not|doesn''t|do not|don''t|will not|won''t)\M'),
        -- Preference
        (
            0.7, true,
            'prefer favourite favorite dislike hate detest loathe insist refuse avoid bevorzuge préfère prefiero',
            '\m(likes|loves|wants|expects|(i|we|they) (really )?(like|love)|(would|''d) rather|objects? to|call me'
            '|goes by)\M|(not|n''t|never) (like|want|stand|eat|drink|drive)\M'
        ),
        -- Health, disability, diet and observance
        (
            0.85, true,
            'allergy allergic allergisch allergique alérgico alérgica intolerant anaphylaxis coeliac celiac diabetes '
            'diabetic asthma asthmatic epilepsy epileptic migraine arthritis chronic pregnant pacemaker disability '
            'wheelchair impairment deaf colourblind colorblind dyslexia dyslexic autism autistic adhd phobia terrified '
            'disease disorder syndrome vegan vegetarian pescatarian kosher halal sabbath teetotal sober',
            '(phobi[ac]|-blind|\m(is|am|are|''m) (colou?r )?blind|(afraid|scared|fear) of|(sensitive|reacts?) to'
            '|suffers? from|diagnosed with|hard of hearing|(gluten|dairy|nut|lactose)-free|(sea|car|travel.?)sick)\M'
        )
$$;

-- The numbers of the lower-case `lines` that match a marker's `pattern`. Postgres builds a pattern's DFA anew in each
-- call, which costs many times more than scanning a sentence, so all lines are scanned in one call.
create or replace function pgmind._list_matching_lines(lines text, pattern text) returns bigint[]
language plpgsql immutable as $$
begin
    return array(
        select line_number
        from string_to_table(regexp_replace(lines collate "C", pattern, 'MATCH', 'gn'), E'\n')
            with ordinality as marked (line, line_number)
        where strpos(line, 'MATCH') > 0
    );
end
$$;

-- The marker classes, with their words as index terms.
create or replace function pgmind._stem_standing_markers(stemmer regdictionary) returns pgmind._standing_marker[]
language plpgsql stable as $$
begin
    return array(
        select (
            m.weight, m.is_personal, array(select t.term from pgmind._extract_terms(m.words, stemmer) as t), m.pattern
        )::pgmind._standing_marker
        from pgmind._list_standing_markers() as m
    );
end
$$;
