-- The relevance cut: whether any memory answers the question.

/*
The evidence that the best hit needs. In a larger space the best match by chance is closer. A query term that no memory
contains suggests that the answer is missing, above all if it is a noun: verbs are paraphrased more often.
*/
create or replace function pgmind._compute_min_evidence(
    memory_count float8, unknown_term_count int, has_unknown_noun boolean
) returns float8
language sql immutable as $$
    select
        least(
            (pgmind._get_tuning()).base_min_evidence
            + (pgmind._get_tuning()).min_evidence_per_log_size * ln(memory_count),
            (pgmind._get_tuning()).medium_space_min_evidence
        )
        + least(
            (pgmind._get_tuning()).min_evidence_per_log_large_size
            * greatest(ln(memory_count / (pgmind._get_tuning()).large_space_size), 0),
            (pgmind._get_tuning()).max_large_space_evidence
        )
        + (pgmind._get_tuning()).min_evidence_for_unknown_noun * has_unknown_noun::int
        + (pgmind._get_tuning()).min_evidence_per_unknown_term
        * least(ln(memory_count) / (pgmind._get_tuning()).full_vocabulary_log_size, 1)
        * (has_unknown_noun::int + least(
            greatest(unknown_term_count - (pgmind._get_tuning()).tolerated_unknown_terms, 0),
            (pgmind._get_tuning()).max_counted_unknown_terms
        ))
$$;

-- A model maps all texts in a language that it does not know close together. The runners-up show how close.
create or replace function pgmind._estimate_background_cosine(candidates pgmind._candidate[]) returns float8
language plpgsql immutable as $$
begin
    return (
        select least(greatest(avg(runners_up.cosine), 0), 0.99)
        from (
            select (c.model_cosine + c.space_cosine) / 2 as cosine from unnest(candidates) as c
            where c.model_cosine is not null
            order by 1 desc
            limit 3 offset 1
        ) as runners_up
    );
end
$$;

-- Keywords alone are certain evidence if a memory has all of them, an identifier, or some and no vector.
create or replace function pgmind._compute_evidence(
    question pgmind._question, background_cosine float8, cosine float8, keyword_mask bigint, coverage float8,
    time_match float8
) returns float8
language sql immutable as $$
    select case
        when not question.has_topic then time_match * (pgmind._get_tuning()).certain_evidence
        when keyword_mask & question.identifier_mask <> 0 or coverage >= case
            when cosine is null then (pgmind._get_tuning()).certain_coverage_without_vector else 1
        end then (pgmind._get_tuning()).certain_evidence
        else
            (cosine - background_cosine) / (1 - background_cosine) / question.answer_cosine
            + (pgmind._get_tuning()).coverage_evidence * coverage + (pgmind._get_tuning()).time_evidence * time_match
    end
$$;
