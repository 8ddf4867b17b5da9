-- The types and the tuning of build_context. functions/recall/context.sql describes its stages.

-- A class of language/standing.sql, with its words as index terms.
create type pgmind._standing_marker as (weight float8, is_personal boolean, terms text[], pattern text);

-- A memory that a context may hold. One memory may have an entry in several sections.
create type pgmind._context_entry as (
    space text,
    id bigint,
    section text,  -- pinned, standing, recalled or recent
    score float8,  -- orders the entries of one section, across spaces
    depth int,  -- 0, or the number of inferred updates between the selected memory and this successor
    outdated_by bigint,
    confirmed_at timestamptz,
    digest text,  -- equal for memories that make the same statement
    content text,
    line text,
    token_count int
);

-- A row of list_context_memories.
create type pgmind._context_row as (
    space text,
    id bigint,
    section text,
    content text,
    outdated_by bigint,
    fragment text
);

-- The arguments of build_context that recall does not have.
create type pgmind._context_options as (max_tokens int, sections text[], exclude_ids bigint[], reinforce boolean);

create view pgmind._context_tuning as
select
    -- The budget
    1000 as default_max_tokens,
    100 as min_tokens,
    100000 as max_tokens,
    100000 as max_excluded_ids,
    20 as min_line_tokens,
    0.5::float8 as max_line_share,  -- a memory is truncated to this share of the budget
    6::float8 as pinned_share,  -- the sections divide a scarce budget in these proportions
    2::float8 as standing_share,
    1.5::float8 as recalled_share,
    -- Lowers recall's cut for an answered query: an omitted memory costs more than a superfluous line.
    0.5::float8 as relevance_cut_factor,

    -- Tokens per character. The language model's tokenizer is unknown, so these are on the high side.
    0.25::float8 as tokens_per_letter,
    0.75::float8 as tokens_per_symbol,
    0.5::float8 as tokens_per_non_ascii_byte,

    -- The later neighbours of the best hits
    2 as max_neighbour_origins,
    12 as neighbour_search_depth,
    3 as max_later_neighbours,
    0.2::float8 as min_neighbour_cosine,

    -- The search for standing memories
    200 as candidates_per_source,
    100 as nearest_candidates,
    200 as postings_per_marker,
    1500 as max_marker_postings,
    4000 as max_scanned_memories,  -- of those that are prominent, and of those that a filter's index lists
    20 as max_successor_depth,

    -- The standing score, from 0 to 1
    0.3::float8 as min_standing_score,
    600 as max_standing_length,  -- in characters; a longer text is a document, whatever words it contains
    0.42::float8 as message_factor,  -- most of what a conversation demands holds only for its own task
    0.5::float8 as dated_factor,  -- a statement about particular days is seldom a rule
    0.6::float8 as strategy_weight,
    0.4::float8 as failure_weight,
    0.5::float8 as base_importance,
    2::float8 as relevance_weight;  -- of the cosine to the query, relative to the standing score
