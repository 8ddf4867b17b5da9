-- Rejects most pairs at a small fraction of the classifier's cost. A pair's `rank` is its position among the newer
-- memory's nearest earlier memories, from 1.

-- A message mixes topics, so the one that it corrects is often further down the ranking than a fact's predecessor.
create or replace function pgmind._get_max_candidate_rank(newer pgmind._memory) returns int
language sql immutable as $$
    select case when newer.thread is null then 5 else 10 end
$$;

-- The sentences that are not questions.
create or replace function pgmind._list_statements(content text) returns table (sentence text)
language plpgsql immutable as $$
declare
    max_length constant int := 4000;  -- bounds the cost
    sentence_pattern constant text := '(?:[^.!?。！？\n]|\.\w)+[.!?。！？]*';  -- "3.5" ends no sentence
begin
    return query
    select s.captures[1] collate "default"
    from regexp_matches(left(content, max_length) collate "C", sentence_pattern, 'g') as s (captures)
    where s.captures[1] !~ '[?？]' and s.captures[1] ~ '\S';
end
$$;

create or replace function pgmind._has_statement(memory pgmind._memory) returns boolean
language plpgsql immutable as $$
begin
    return not memory.is_question or exists (select from pgmind._list_statements(memory.content));
end
$$;

-- The terms of the statements that contain a number.
create or replace function pgmind._extract_figure_terms(content text, stemmer regdictionary) returns jsonb
language plpgsql stable as $$
declare
    number_pattern constant text := '[0-9]|\m(once|twice|two|three|four|five|six|seven|eight|nine|ten|twelve)\M';
    figure_statements constant text := (
        select string_agg(s.sentence, ' ') from pgmind._list_statements(content) as s
        where s.sentence collate "C" ~* number_pattern
    );
begin
    return (select a.terms from pgmind._analyze_text(coalesce(figure_statements, ''), null, stemmer) as a);
end
$$;

-- The words of a speaker's name, which have the value 0, don't count.
create or replace function pgmind._count_shared_terms(terms jsonb, other_terms jsonb) returns int
language plpgsql immutable as $$
begin
    return (select count(*) from jsonb_each(terms) as t where t.value <> '0' and other_terms ? t.key);
end
$$;

-- `similarity_gap` is the distance from the similarity of rank 1.
create or replace function pgmind._is_update_plausible(
    search pgmind._update_search, older pgmind._memory, newer pgmind._memory, rank int, similarity_gap float8
) returns boolean
language plpgsql stable as $$
declare
    max_unconditional_rank constant int := 2;
    max_similarity_gap constant float8 := 0.3;
    min_term_overlap constant float8 := 0.3;  -- of the shorter text
    max_short_length constant int := 10;  -- in terms: such a message has one topic, and is quick to classify
    max_fact_length constant int := 20;  -- in terms: a longer text outside a thread is a document of several facts
    min_revision_overlap constant float8 := 0.5;  -- of the shorter document
    min_shared_figure_terms constant int := 2;
    change_pattern constant text := '\m(now|no longer|actually|correction|these days|stopped|quit)\M';
    shorter_length constant int := greatest(least(older.length, newer.length), 1);
    term_overlap constant float8 := pgmind._count_shared_terms(older.terms, newer.terms)::float8 / shorter_length;
    has_overlap constant boolean := term_overlap >= min_term_overlap;
    has_change_cue constant boolean := pgmind._has_change_term(newer.terms)
        or newer.content collate "C" ~* change_pattern;
begin
    if not pgmind._has_statement(older) then
        return false;
    elsif newer.thread is null and shorter_length > max_fact_length and term_overlap < min_revision_overlap then
        return false;  -- a document is outdated by its revision, and not by another one on a related subject
    elsif newer.thread is null then
        return rank <= max_unconditional_rank
            or similarity_gap <= max_similarity_gap and (has_overlap or has_change_cue);
    elsif rank = 1 and (has_overlap or newer.length <= max_short_length)
        or rank <= max_unconditional_rank and (has_change_cue or older.has_number and newer.has_number)
    then
        return true;
    end if;
    return older.has_number and newer.has_number and min_shared_figure_terms <= pgmind._count_shared_terms(
        pgmind._extract_figure_terms(older.content, search.stemmer),
        pgmind._extract_figure_terms(newer.content, search.stemmer)
    );
end
$$;
