-- Stage 1: parses the query into keywords, vectors, a period and a speaker.

create or replace function pgmind._get_query_vector(query text, embedding pgmind._floatvec, model pgmind._model)
returns pgmind._floatvec
language plpgsql as $$
begin
    if embedding is not null then
        return pgmind._validate_vector(embedding, model);
    elsif pgmind._can_embed(model.location) then
        return (pgmind._embed_text(query, 'query', model))[1];
    end if;
    perform pgmind._raise_keyword_only_notice('this search is by keyword alone');
    return null;
end
$$;

-- The unit vector from the space's centroid to that of a speaker's messages. Null if the speaker has few.
create or replace function pgmind._compute_speaker_direction(stats pgmind._corpus_statistics, speaker text)
returns pgmind._floatvec
language plpgsql stable as $$
declare
    sample_size constant int := (pgmind._get_tuning()).speaker_sample_size;
begin
    return (
        select pgmind._normalize_vector(pgmind._subtract_vectors(
            pgmind._scale_vector(pgmind._sum_vectors(v.embedding::pgmind._floatvec), 1.0 / count(*)), stats.centroid
        ))
        from pgmind._vector as v
        where v.space = stats.space and (v.model = stats.model and v.part = 0) is true and v.memory_id = any(array(
            select p.memory_id from pgmind._posting as p
            where p.space = stats.space and p.term = speaker and p.audience = 0
            order by p.density desc, p.memory_id desc
            limit sample_size
        ))
        having count(*) = sample_size  -- the mean of fewer messages represents their topics
    );
end
$$;

-- `question` with its probes. `is_shared_scale` is true if its scores will be compared with another space's.
create or replace function pgmind._add_probes(
    question pgmind._question, stats pgmind._corpus_statistics, model pgmind._model, query_vector pgmind._floatvec,
    is_shared_scale boolean
) returns pgmind._question
language plpgsql immutable as $$
declare
    direction pgmind._floatvec;
begin
    if query_vector is null or not question.needs_vector then
        return question;
    end if;
    question.model_probe := case
        when model.centroid is null
            then pgmind._build_centred_probe(query_vector, pgmind._scale_vector(query_vector, 0))
        else pgmind._build_probe(
            pgmind._normalize_vector(pgmind._subtract_vectors(query_vector, model.query_centroid)), model.centroid
        )
    end;
    direction := pgmind._normalize_vector(pgmind._subtract_vectors(query_vector, stats.centroid));
    -- A speaker's name moves the query vector towards all of that speaker's messages. This projects that component out.
    if question.speaker_direction is not null then
        direction := pgmind._normalize_vector(pgmind._subtract_vectors(direction, pgmind._scale_vector(
            question.speaker_direction, pgmind._dot_product(direction, question.speaker_direction)
        )));
    end if;
    question.space_probe := case
        when is_shared_scale then question.model_probe
        else pgmind._build_probe(direction::pgmind._halfvec, stats.centroid)
    end;
    return question;
end
$$;

-- Everything but the probes, so that it can run while the query is being embedded.
create or replace function pgmind._parse_question(
    caller pgmind._caller, stats pgmind._corpus_statistics, settings pgmind._default_settings, model pgmind._model,
    query text, asked_at timestamptz, time_zone text
) returns pgmind._question
language plpgsql stable as $$
declare
    question pgmind._question;
    stemmer constant regdictionary := pgmind._get_stemmer(settings.language);
    time_window constant record := pgmind._parse_time_window(query, asked_at, time_zone);
    version_request constant record := pgmind._classify_target_version(query);
    terms text[];
    topic_terms text[];
    speaker_terms text[];
    weighted record;
    unknown_term_count int;
    is_period_only boolean;
    is_corrected boolean := false;
    answer_type constant record := pgmind._classify_answer_type(query);
begin
    question.model := stats.model;
    question.mean_length := stats.mean_length;
    question.answer_cosine := model.related;
    question.meaning_per_keyword := settings.meaning_weight / greatest(settings.keyword_weight, 0.001);
    question.topic := time_window.topic;
    question.period := time_window.during;
    question.is_foreign := pgmind._is_foreign_language(query);
    if caller.agent_id is not null and pgmind._mentions_self(query) then
        question.author_id := caller.agent_id;
    end if;

    select
        coalesce(array_agg(t.term), '{}'),
        coalesce(array_agg(t.term) filter (where not t.is_speaker and t.term <> all(pgmind._get_filler_stems())), '{}'),
        array_agg(t.term) filter (where t.is_speaker)
    into terms, topic_terms, speaker_terms
    from (
        select extracted.term, exists (
            select from pgmind._term as k
            where k.space = stats.space and k.term = '@' || extracted.term and k.audience = any(stats.audiences)
            offset 0
        ) as is_speaker
        from pgmind._extract_terms(question.topic, stemmer) as extracted (term, occurrences, first_position)
        order by extracted.first_position
    ) as t;
    question.speaker := '@' || speaker_terms[1];
    question.expects_time := answer_type.a_time;
    question.expects_number := answer_type.a_number;
    question.expects_name := answer_type.a_name;

    is_period_only := question.period is not null
        and topic_terms <@ (pgmind._get_generic_activity_stems() || pgmind._get_planning_stems());
    terms := case when is_period_only then '{}' when topic_terms = '{}' then terms else topic_terms end;
    weighted := pgmind._weigh_keywords(stats, terms);
    if cardinality(weighted.unknown_terms) > (pgmind._get_tuning()).min_unknown_term_share * cardinality(terms) then
        topic_terms := pgmind._correct_terms(stats, question.topic, terms, weighted.unknown_terms, stemmer);
        if topic_terms <> terms then
            weighted := pgmind._weigh_keywords(stats, topic_terms);
            is_corrected := true;
        end if;
    end if;
    question.keywords := weighted.keywords;
    question.tag_keywords := weighted.tag_keywords;
    question.identifier_mask := weighted.identifier_mask;
    question.is_short_question := cardinality(terms) <= (pgmind._get_tuning()).max_short_question_terms
        and weighted.identifier_mask = 0 and not is_corrected and not question.is_foreign
        and pgmind._is_interrogative(query);
    unknown_term_count := cardinality(weighted.unknown_terms);
    question.min_evidence := pgmind._compute_min_evidence(
        stats.memories, unknown_term_count,
        unknown_term_count > 0 and not question.is_foreign
        and pgmind._has_noun_among(question.topic, weighted.unknown_terms, stemmer)
    );
    question.needs_contrast := question.is_foreign
        and unknown_term_count >= (pgmind._get_tuning()).min_unknown_share_for_contrast * cardinality(terms);

    -- With a period, a bare verb or a single unknown term only orders that period's memories.
    question.has_topic := question.period is null or not (
        is_period_only or pgmind._is_bare_verb_question(question.topic)
        or question.keywords = '{}' and unknown_term_count = 1
    );
    question.target_version := version_request.target_version;
    if question.period is not null then
        question.period_days := daterange(
            (lower(question.period) at time zone time_zone)::date,
            ((upper(question.period) - interval '1 microsecond') at time zone time_zone)::date, '[]'
        );
        if upper(question.period) <= asked_at then
            question.target_version := 'period';
        end if;
    end if;
    if version_request.reference is not null then
        question.reference_terms
            := array(select t.term from pgmind._extract_terms(version_request.reference, stemmer) as t);
    end if;

    question.needs_vector := stats.embedded > 0 and not is_period_only;
    if question.needs_vector and question.speaker is not null and topic_terms <> '{}' then
        question.speaker_direction := pgmind._compute_speaker_direction(stats, question.speaker);
    end if;
    return question;
end
$$;
