/*
Every weight and threshold of recall that is not a setting. Functions read them as (pgmind._get_tuning()).name, which
the planner folds to a constant. The settings weigh the signals; the fractions here divide a signal into its parts.
*/
create view pgmind._recall_tuning as
select
    -- Query parsing
    400 as long_query_length,  -- in characters; the question in a longer query is searched for by itself first
    3 as final_sentence_count,
    4000 as question_scan_length,  -- at each end of the query
    24 as max_keywords,
    3::float8 as identifier_idf_factor,
    0.1::float8 as max_rare_tag_share,  -- such a tag counts as an identifier, if no text contains its word
    256 as max_counted_tag_postings,
    50 as speaker_sample_size,  -- messages that estimate a speaker's mean vector
    2 as min_foreign_stop_words,

    -- Spelling correction
    0.3::float8 as min_unknown_term_share,  -- below it, the other terms are enough to find the answer
    4 as max_corrected_words,
    3 as min_correction_length,
    5 as min_substitution_length,
    7 as min_two_edit_length,
    5 as max_misspelt_suffix_length,
    4000 as max_vocabulary_scan,  -- terms read for each word
    500 as max_tag_vocabulary_scan,

    -- Candidate search. The pool holds 32 of 1,000 memories, 114 of 100,000 and 360 of a million.
    32 as min_pool_size,
    500 as max_pool_size,
    5.7::float8 as pool_size_per_fourth_root,
    0.36::float8 as pool_size_per_square_root,
    2 as pool_size_per_result,
    40 as speaker_pool_size,  -- the indexes do not know a message's speaker
    120 as wide_pool_size,
    0.75::float8 as wide_pool_tie_share,  -- the pool is widened if this share of it is nearly tied with the best
    0.85::float8 as wide_pool_tie_ratio,
    0.6::float8 as min_pool_fill,  -- the share of the pool that must be in scope
    300 as extra_keyword_matches,  -- beyond the search depth
    0.2::float8 as min_keyword_score_for_vector_lookup,
    100000::float8 as vector_lookup_space_size,  -- beyond it, that score falls in inverse proportion to the size
    40 as min_postings_per_candidate,
    400 as max_postings_per_candidate,
    2500::float8 as memories_per_candidate_posting,  -- between those bounds, as posting lists grow with the space
    1.5::float8 as postings_per_keyword_share,  -- the share of the postings budget that a keyword may use
    9::float8 as max_filter_rarity,  -- bounds the growth of the postings budget under a filter
    1.6::float8 as max_posting_credit,

    -- Filtered search
    10 as listed_per_searched,  -- listing this many memories costs as much as searching one deeper
    40 as scanned_per_searched,  -- the same for scanning memories that no index lists
    0.25::float8 as min_listed_match_share,
    50 as listed_per_candidate,  -- a pool this large adds little to the cost of reading a list's vectors
    0.5::float8 as sample_size_per_square_root,  -- about 9 matches where listing costs as much as searching
    30 as sample_match_count,  -- matches after which a selectivity estimate is precise enough
    0.8::float8 as initial_depth_factor,
    85::float8 as page_listing_factor,  -- listing n memories for a page costs as much as scanning 85 / n of the space

    -- Time
    1::float8 as days_before_period,  -- decay constants: events are reported after they happen, and seldom before
    5::float8 as days_after_period,
    0.85::float8 as near_period_match,
    0.3::float8 as min_time_match,
    7 as mention_lookback_days,  -- a mentioned range that starts this long before a period may reach into it
    0.5::float8 as min_mention_overlap,  -- for a query without a topic
    4 as period_oversampling,
    0.35::float8 as time_boost_floor,  -- the share of window_boost that does not depend on the topic
    0.2::float8 as outside_period_factor,  -- for a query without a topic

    -- Meaning and keywords
    0.4::float8 as model_cosine_share,  -- the rest is the space cosine
    0.4::float8 as bm25_share,  -- the rest is coverage
    1.2::float8 as bm25_k1,
    0.4::float8 as bm25_b,  -- low, as a longer memory is more often the answer
    0.5::float8 as min_bm25_scale,
    0.5::float8 as full_credit_coverage,
    5 as max_short_question_terms,
    0.3::float8 as short_question_weight_shift,  -- keyword_weight falls by this share, and meaning_weight rises by it
    0.7::float8 as tag_term_saturation,  -- a term in a tag, relative to one occurrence in the text

    -- Thread context. Distances are in turns.
    12 as min_context_seeds,
    6 as candidates_per_context_seed,
    0.5::float8 as seed_speaker_weight,
    2::float8 as seed_time_weight,
    2 as near_turns,
    4 as far_turns,
    0.55::float8 as nearby_meaning_share,
    0.38::float8 as preceding_keyword_share,
    0.32::float8 as surrounding_keyword_share,
    0.14::float8 as preceding_question_weight,
    0.08::float8 as introduction_weight,  -- a thread's first message usually states its subject
    12 as min_introduction_length,  -- in terms; a shorter first message is usually a greeting
    0.15::float8 as thread_gap_share,  -- a message closes this share of its gap to the best score in its thread
    0.13::float8 as message_overlap_discount,  -- of the keyword score, at a full match in meaning

    -- Signals that count only as far as the topic matches. A topic match ranges from 0 to 2.
    0.6::float8 as sufficient_topic_match,
    1.2::float8 as sufficient_topic_match_for_answer_type,
    0.6::float8 as min_fact_substance,  -- a memory outside a thread is meant to be short
    0.5::float8 as max_substance_penalty,

    -- Graph
    3 as max_graph_origins,
    0.75::float8 as min_origin_score_ratio,
    12 as max_named_hits,
    0.9::float8 as named_subject_weight,
    0.1::float8 as named_subject_coverage,  -- the added coverage at which a named subject has its full weight
    30 as preferred_hit_count,
    6 as max_paths_per_hop,
    0.2::float8 as similar_edge_factor,  -- the candidate search has already found similar memories,
    0.5::float8 as queried_name_edge_factor,  -- and those that contain a name in the query
    0.12::float8 as min_edge_weight,
    0.25::float8 as min_unscored_edge_weight,
    0.8::float8 as link_base_weight,
    0.7::float8 as edge_base_weight,
    2::float8 as edge_coverage_gain,
    0.2::float8 as min_missing_coverage,
    0.3::float8 as answered_edge_factor,  -- when the path already covers the whole query
    4::float8 as missing_coverage_gain,
    0.5::float8 as message_path_factor,  -- a message already gains from its thread
    0.93::float8 as max_path_weight,
    0.45::float8 as min_second_hop_weight,
    0.9::float8 as second_hop_factor,
    10 as graph_entry_rank,  -- a memory that only the graph finds is scored if it can reach
    0.5::float8 as graph_entry_score_ratio,  -- this share of the score at that rank

    -- Versions of a fact
    1e-6::float8 as version_margin,  -- the score difference that orders two versions
    2000 as max_version_edges,
    5 as max_history_origins,
    8 as max_tied_hits,
    0.8::float8 as near_tie_ratio,
    0.65::float8 as min_rewording_cosine,
    0.2::float8 as max_lost_foreign_coverage,  -- an inserted word breaks up character pairs
    2 as max_neighbour_origins,
    3 as max_later_neighbours,
    0.27::float8 as min_later_neighbour_cosine,
    0.1::float8 as min_later_neighbour_score_ratio,
    3 as max_figure_origins,
    0.7::float8 as min_figure_origin_score_ratio,
    0.38::float8 as min_correction_cosine,
    0.55::float8 as min_correction_meaning_ratio,

    -- The relevance cut. Evidence is in units of the model's cosine between a question and its answer.
    0.5::float8 as coverage_evidence,
    0.5::float8 as time_evidence,
    0.4::float8 as min_unknown_share_for_contrast,  -- of a foreign query's terms
    10::float8 as certain_evidence,
    0.15::float8 as certain_coverage_without_vector,
    0.36::float8 as base_min_evidence,
    0.085::float8 as min_evidence_per_log_size,
    0.76::float8 as medium_space_min_evidence,
    1000::float8 as large_space_size,
    0.05::float8 as min_evidence_per_log_large_size,
    0.15::float8 as max_large_space_evidence,
    0.24::float8 as min_evidence_for_unknown_noun,
    0.1::float8 as min_evidence_per_unknown_term,
    2 as tolerated_unknown_terms,
    6::float8 as full_vocabulary_log_size,  -- a smaller space lacks most words, so an unknown one means less
    3 as max_counted_unknown_terms,
    100 as max_default_results,

    -- Reinforcement
    5 as max_reinforced_hits,
    0.9::float8 as min_reinforced_score_ratio;
