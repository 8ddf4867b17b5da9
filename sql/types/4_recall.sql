-- The values that the stages of recall pass to one another. functions/recall/recall.sql describes the stages.

-- The arguments of recall that are the same for every space.
create type pgmind._recall_request as (
    query text,
    top_k int,
    filters pgmind._filters,
    asked_at timestamptz,
    time_zone text,
    graph boolean,
    embedding pgmind._floatvec,
    question_embedding pgmind._floatvec,  -- of extract_question(query)
    model text,
    explained_id bigint  -- for why_not: a memory that is scored even if no search finds it
);

-- A query term, with its share of the query's total IDF. See _weigh_keywords for `mask`.
create type pgmind._keyword as (term text, share float8, mask bigint);

-- The memories with the most keywords, and their estimated keyword scores. pg_search gives no scores.
create type pgmind._keyword_matches as (ids bigint[], scores float8[]);

-- A parsed query.
create type pgmind._question as (
    model smallint,
    mean_length float8,
    answer_cosine float8,  -- the model's typical cosine between a question and its answer
    meaning_per_keyword float8,  -- meaning_weight / keyword_weight
    topic text,  -- the query without its time expressions
    has_topic boolean,  -- false if the query asks only what happened in a period
    keywords pgmind._keyword[],
    tag_keywords pgmind._keyword[],  -- the keywords that occur in a tag
    identifier_mask bigint,
    min_evidence float8,
    is_short_question boolean,  -- an English question of a few correctly spelt words, without an identifier
    is_foreign boolean,  -- whether the query is in a language other than English
    needs_contrast boolean,  -- whether only a cosine above the runners-up's is evidence
    expects_time boolean,
    expects_number boolean,
    expects_name boolean,
    speaker text,  -- as an index term: @ann
    author_id bigint,  -- the calling agent, if the query is in the first person
    period tstzrange,
    period_days daterange,
    target_version text,  -- for a question about the past: original, previous or period
    reference_terms text[],  -- the terms of X in "before X"
    needs_vector boolean,  -- false if the query has only a period, or the space has no vectors
    speaker_direction pgmind._floatvec,  -- from the space's centroid to that of the speaker's messages
    -- Centred on the model's mean vector, a cosine means the same in every space. Centred on the space's, it separates
    -- that space's memories better. Both are null without a query vector.
    model_probe pgmind._probe,
    space_probe pgmind._probe
);

-- The features of one memory, which do not depend on the other candidates.
create type pgmind._candidate as (
    id bigint,
    model_cosine float8,
    space_cosine float8,
    bm25 float8,
    keyword_mask bigint,
    time_match float8,
    substance float8,
    audience bigint,
    turn int,
    is_hidden boolean,  -- a replaced memory, which passes its score to its successor and is not returned
    has_lineage boolean,  -- whether it replaces or is replaced by another memory
    is_by_speaker boolean,
    has_answer_type boolean,
    is_question boolean,
    is_introduction boolean,  -- the first message of a thread, if it is long enough to state a subject
    thread text collate "C"
);

-- The feature values that count as a full match.
create type pgmind._score_scale as (model_cosine float8, space_cosine float8, bm25 float8);

-- One space's candidates, before scoring.
create type pgmind._candidate_set as (
    space text,
    scope pgmind._filters,
    settings pgmind._default_settings,
    query_vector pgmind._floatvec,
    question pgmind._question,
    scale pgmind._score_scale,
    background_cosine float8,  -- the model cosine of a candidate that is not an answer
    has_threads boolean,
    candidates pgmind._candidate[]
);

-- Each signal's contribution to a score, under its key in `why`. See _score_candidates.
create type pgmind._signals as (
    meaning real,
    keyword real,
    context real,
    "time" real,
    speaker real,
    answer_type real,
    substance real
);

-- A scored memory. `score` is the sum of `signals`, `graph` and `recency`.
create type pgmind._hit as (
    id bigint,
    score float8,
    graph float8,
    recency float8,
    evidence float8,  -- that it answers the question, to be compared with the question's min_evidence
    keyword_mask bigint,
    outdated_by bigint,
    is_hidden boolean,
    has_lineage boolean,
    is_message boolean,
    is_version boolean,  -- whether it is ordered against another version of its fact, which decay must not undo
    signals pgmind._signals,
    explanation jsonb  -- the keys of `why` that are not contributions
);

-- An edge that may extend the path that ends at `origin_id`. `weight` includes that path's.
create type pgmind._graph_edge as (
    origin_id bigint,
    origin_score float8,
    origin_mask bigint,
    hop_count int,
    id bigint,
    kind text,
    relation text,
    weight float8
);

-- A path through the graph. The score of memory `id` closes the fraction `weight` of its gap to `origin_score`.
create type pgmind._graph_path as (
    id bigint,
    weight float8,
    origin_score float8,
    keyword_mask bigint,  -- the keywords of all memories on the path
    hop_count int,
    previous_id bigint,  -- null if the query itself names the memory's subject
    relation text
);

-- One space's hits, best first.
create type pgmind._ranking as (
    space text,
    scope pgmind._filters,
    is_answered boolean,
    relevance_cut float8,
    strength_weight float8,
    hits pgmind._hit[]
);

-- A row of recall.
create type pgmind._result as (
    id bigint,
    content text,
    provenance text,
    score float8,
    strength float8,
    tags text[],
    category text,
    source text,
    created_at timestamptz,
    discovered_on date,
    thread text,
    speaker text,
    metadata jsonb,
    why jsonb,
    outdated_by bigint,
    state text,
    external_id text,
    space text
);
