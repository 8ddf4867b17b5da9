-- Candidate search under filters, or within the period that the question names (`in_period`).

create or replace function pgmind._is_search_match(
    scope pgmind._filters, question pgmind._question, in_period boolean, memory pgmind._memory
) returns boolean
language sql stable as $$
    select case
        when not in_period or pgmind._get_time_match(question, memory) >= (pgmind._get_tuning()).min_time_match
            then pgmind._get_exclusion_reason(scope, memory) is null
    end
$$;

-- The share of the caller's memories that match. Fingerprints are hashes, so their index yields a uniform sample.
create or replace function pgmind._estimate_selectivity(
    scope pgmind._filters, stats pgmind._corpus_statistics, question pgmind._question, in_period boolean
) returns float8
language plpgsql stable set enable_sort = off as $$
declare
    max_matches constant int := (pgmind._get_tuning()).sample_match_count;
    max_sample_size constant int
        := greatest(max_matches, (pgmind._get_tuning()).sample_size_per_square_root * sqrt(stats.memories));
begin
    return (
        select case
            when count(*) = max_matches then max_matches / max(sample_index)::float8
            else (count(*) + 0.5) / max_sample_size
        end
        from (
            select sample.sample_index
            from (
                select m, row_number() over (order by m.fingerprint) as sample_index from pgmind._memory as m
                where m.space = scope.space and m.fingerprint >= '00000000-0000-0000-0000-000000000000'
                    and array_position(scope.audiences, m.audience) > 0
                order by m.fingerprint
                limit max_sample_size
            ) as sample
            where pgmind._is_search_match(scope, question, in_period, sample.m)
            limit max_matches
        ) as matches
    );
end
$$;

-- Those of `ids` that match, in their order, up to `max_count`.
create or replace function pgmind._select_search_matches(
    scope pgmind._filters, question pgmind._question, in_period boolean, ids bigint[], max_count int
) returns bigint[]
language plpgsql stable as $$
begin
    return array(
        select m.id from unnest(ids) as found (id)
        cross join pgmind._get_memory(scope.space, found.id) as m
        where pgmind._is_search_match(scope, question, in_period, m)
        limit max_count
    );
end
$$;

-- `ids`, or only their matches if a sample has few. A search among them would otherwise be repeated at greater depth.
create or replace function pgmind._narrow_listed_ids(
    scope pgmind._filters, question pgmind._question, in_period boolean, ids bigint[]
) returns bigint[]
language plpgsql stable as $$
declare
    sample_size constant int := (pgmind._get_tuning()).sample_match_count;
    min_match_count constant int := sample_size * (pgmind._get_tuning()).min_listed_match_share;
begin
    if cardinality(pgmind._select_search_matches(scope, question, in_period, ids[:sample_size], min_match_count))
        = min_match_count
    then
        return ids;
    end if;
    return pgmind._select_search_matches(scope, question, in_period, ids, null);
end
$$;

-- A superset of the matching ids, or null if no index lists them in `max_count` rows.
create or replace function pgmind._list_search_matches(
    scope pgmind._filters, question pgmind._question, in_period boolean, max_count bigint
) returns bigint[]
language plpgsql stable as $$
declare
    filtered_ids bigint[];
begin
    if not in_period then
        return pgmind._list_filter_candidates(scope, max_count);
    elsif scope.has_conditions then  -- a selective filter is cheaper to read than the period
        filtered_ids := pgmind._list_filter_candidates(
            scope, max_count / (pgmind._get_tuning()).listed_per_searched
        );
    end if;
    if filtered_ids is null then
        return pgmind._list_whole_period(scope, question, max_count);
    end if;
    return pgmind._select_search_matches(scope, question, true, filtered_ids, null);
end
$$;

/*
A pool of the most promising matches. It either searches the indexes deep enough for that many to match, or lists the
matches and searches among those, whichever is estimated to cost less. If too few match, it searches deeper, and so
lists in the end. A filter therefore cannot starve the result.
*/
create or replace function pgmind._search_with_filters(
    scope pgmind._filters, stats pgmind._corpus_statistics, question pgmind._question, min_pool_size int,
    in_period boolean
) returns bigint[]
language plpgsql as $$
declare
    listed_per_searched constant int := (pgmind._get_tuning()).listed_per_searched;
    selectivity constant float8 := pgmind._estimate_selectivity(scope, stats, question, in_period);
    estimated_count constant float8 := selectivity * stats.memories;
    pool_size int := greatest(pgmind._get_pool_size(estimated_count), min_pool_size);
    depth bigint := greatest((pgmind._get_tuning()).initial_depth_factor * pool_size / selectivity, pool_size);
    listed_ids bigint[];
    search record;
    matching_ids bigint[];
begin
    loop
        if listed_ids is null and estimated_count < listed_per_searched * depth then
            listed_ids := pgmind._list_search_matches(scope, question, in_period, 2 * listed_per_searched * depth);
            if cardinality(listed_ids) > 2 * pool_size then
                listed_ids := pgmind._narrow_listed_ids(scope, question, in_period, listed_ids);
            elsif listed_ids is null and not in_period
                and stats.memories < (pgmind._get_tuning()).scanned_per_searched * depth
            then
                listed_ids := pgmind._scan_matching_ids(scope);
            end if;
            if listed_ids is not null then
                pool_size := greatest(pgmind._get_pool_size(cardinality(listed_ids)), min_pool_size, least(
                    cardinality(listed_ids) / (pgmind._get_tuning()).listed_per_candidate,
                    pgmind._get_pool_size(stats.memories)
                ));
                depth := pool_size;
            end if;
        end if;
        -- The scanned postings of a common term may contain no listed memory, and only vectors compensate for that.
        if cardinality(listed_ids) <= 2 * pool_size
            or listed_ids is not null and ((question.space_probe).direction is null or stats.embedded < stats.memories)
        then
            return listed_ids;
        end if;

        search := pgmind._search_indexes(stats, question, pool_size, least(depth, 1e9)::int, listed_ids);
        matching_ids := pgmind._select_search_matches(scope, question, in_period, search.ids, pool_size);
        if search.is_complete or cardinality(matching_ids) >= pool_size / 2 then
            -- The best results may be replaced memories, which lead to their successors.
            return matching_ids || case when not in_period then search.ids[:pool_size] end;
        end if;
        depth := depth * pool_size / (cardinality(matching_ids) + 3) + depth;
    end loop;
end
$$;
