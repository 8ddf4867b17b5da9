-- Selects the pairs that the classifier sees. `similarity` is a cosine on the model's calibrated scale: 0 for
-- unrelated texts and 1 for a question and its answer. So the thresholds hold for any embedding model.

create or replace function pgmind._get_min_update_similarity() returns float8
language sql immutable as $$
    select 0.4::float8
$$;

create or replace function pgmind._prepare_update_search(in_space text) returns pgmind._update_search
language plpgsql stable as $$
declare
    model constant pgmind._model := (select m from pgmind._get_current_model() as m);
    settings constant pgmind._default_settings := pgmind._get_settings(in_space);
begin
    -- The model's centroid rather than the space's, so that a similarity depends only on its two memories.
    return (
        in_space, model.id, pgmind._get_model_centroid(model), model.unrelated, model.related,
        pgmind._get_stemmer(settings.language), settings.ignored_metadata_keys
    )::pgmind._update_search;
end
$$;

-- A memory's nearest neighbours in the audiences that share a reader with it. No rows if it has no vector: embedding
-- it queues it again.
create or replace function pgmind._search_update_neighbours(
    search pgmind._update_search, memory pgmind._memory, depth int
) returns table (id bigint, similarity float8)
language plpgsql as $$
declare
    probe constant pgmind._probe := (
        select pgmind._build_centred_probe(v.embedding::pgmind._floatvec, search.centroid) from pgmind._vector as v
        where v.space = search.space and v.memory_id = memory.id and v.model = search.model and v.part = 0
    );
    stats pgmind._corpus_statistics;
begin
    if probe is null then
        return;
    end if;
    select search.space, array_agg(c.audience), sum(c.embedded), search.model, search.centroid
    into stats.space, stats.audiences, stats.embedded, stats.model, stats.centroid
    from pgmind._corpus as c
    where c.space = search.space and (memory.audience = 0 or c.audience in (0, memory.audience));

    return query
    select n.memory_id, (n.cosine - search.unrelated) / (search.related - search.unrelated)
    from pgmind._search_nearest_memories(stats, probe, depth) as n;
end
$$;

-- The rules that no probability overrides. A memory that was already replaced at the later one's date is no candidate.
create or replace function pgmind._can_outdate(
    search pgmind._update_search, older pgmind._memory, newer pgmind._memory
) returns boolean
language plpgsql stable as $$
begin
    if not pgmind._is_stated_earlier(older, newer) or older.fingerprint = newer.fingerprint
        or older.lineage = newer.lineage or pgmind._get_state(older, newer.confirmed_at) = 'replaced'
    then
        return false;
    end if;
    return not pgmind._has_subject_conflict(older, newer, search.ignored_metadata_keys);
end
$$;

/*
A memory's candidate predecessors: its nearest earlier memories that pass the rules and the prefilter.

A candidate competes only with memories that all readers of the pair can read, so a private memory never changes what
is inferred for another audience. The search is repeated at a greater depth while ineligible memories fill it.
*/
create or replace function pgmind._select_update_candidates(search pgmind._update_search, newer pgmind._memory)
returns table (predecessor_id bigint, similarity real, input_digest bigint)
language plpgsql as $$
declare
    search_depths constant int[] := '{48,256,960}';
    max_candidate_count constant int := 3;
    max_rank constant int := pgmind._get_max_candidate_rank(newer);
    depth int;
    neighbour record;
    older pgmind._memory;
    ranking pgmind._ranked_neighbour[];
    entry pgmind._ranked_neighbour;
    competitors record;
    is_complete boolean;
begin
    if newer.id is null or not pgmind._has_statement(newer) then
        return;
    end if;
    foreach depth in array search_depths loop
        ranking := '{}';
        is_complete := true;
        for neighbour in
            select * from pgmind._search_update_neighbours(search, newer, depth) as n order by n.similarity desc, n.id
        loop
            is_complete := neighbour.similarity < pgmind._get_min_update_similarity();
            exit when is_complete;
            select * into older from pgmind._get_memory(search.space, neighbour.id);
            continue when not found or not pgmind._can_outdate(search, older, newer);

            select
                count(*)::int + 1 as rank, count(*) filter (where r.is_selected) as selected_count,
                coalesce(max(r.similarity) - neighbour.similarity, 0) as similarity_gap
            into competitors
            from unnest(ranking) as r
            where r.audience in (0, newer.audience, older.audience);
            entry := (older.id, older.audience, neighbour.similarity, false);
            if competitors.rank <= max_rank and competitors.selected_count < max_candidate_count then
                entry.is_selected := pgmind._is_update_plausible(
                    search, older, newer, competitors.rank, competitors.similarity_gap
                );
            end if;
            ranking := array_append(ranking, entry);

            -- These two audiences compete with all, so no later neighbour can qualify once they fill the ranking.
            is_complete := older.audience in (0, newer.audience) and (
                competitors.rank = max_rank or competitors.selected_count + entry.is_selected::int = max_candidate_count
            );
            exit when is_complete;
        end loop;
        exit when is_complete
            or not exists (select from pgmind._vector as v where v.space = search.space offset depth);
    end loop;

    return query
    select r.id, r.similarity::real, hashtextextended(format(
        '%s%s', pgmind._get_explicit_tags(search.space, r.id), pgmind._get_explicit_tags(search.space, newer.id)
    ), 0)
    from unnest(ranking) as r
    where r.is_selected;
end
$$;

-- Makes the stored candidates of a memory equal to those selected now, and returns how many became pending.
-- `newer` is null if the memory has been deleted.
create or replace function pgmind._replace_update_candidates(
    search pgmind._update_search, in_id bigint, newer pgmind._memory
) returns int
language plpgsql as $$
declare
    pending_count int;
begin
    with selected as materialized (
        select * from pgmind._select_update_candidates(search, newer)
    ),

    dropped as (
        update pgmind._update_candidate as c set state = 'obsolete'
        where c.space = search.space and c.successor_id = in_id
            and c.predecessor_id not in (select s.predecessor_id from selected as s)
    )

    insert into pgmind._update_candidate as c (space, successor_id, predecessor_id, input_digest, similarity, state)
    select search.space, in_id, s.predecessor_id, s.input_digest, s.similarity, 'pending' from selected as s
    on conflict (space, successor_id, predecessor_id) do update
    set input_digest = excluded.input_digest, similarity = excluded.similarity, state = 'pending'
    where c.input_digest <> excluded.input_digest or c.state = 'obsolete';
    get diagnostics pending_count = row_count;
    return pending_count;
end
$$;

-- Queues the later memories whose candidates may now include `older`.
create or replace function pgmind._enqueue_later_neighbours(search pgmind._update_search, older pgmind._memory)
returns void
language plpgsql as $$
declare
    search_depth constant int := 256;
    max_count constant int := 64;
begin
    insert into pgmind._update_queue (space, memory_id, is_backfill)
    select search.space, n.id, false
    from (
        select * from pgmind._search_update_neighbours(search, older, search_depth) as k
        where k.similarity >= pgmind._get_min_update_similarity()
        order by k.similarity desc, k.id
    ) as n
    where exists (
        select from pgmind._get_memory(search.space, n.id) as newer
        where pgmind._can_outdate(search, older, newer::pgmind._memory)
    )
    limit max_count
    on conflict do nothing;
end
$$;
