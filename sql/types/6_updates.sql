-- The parameters of update detection's candidate search in one space; see _prepare_update_search.
create type pgmind._update_search as (
    space text,
    model smallint,
    centroid pgmind._floatvec,
    unrelated float8,
    related float8,
    stemmer regdictionary,
    ignored_metadata_keys text[]
);

-- An earlier memory in the ranking of _select_update_candidates.
create type pgmind._ranked_neighbour as (id bigint, audience bigint, similarity float8, is_selected boolean);
