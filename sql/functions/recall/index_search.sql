-- Candidate search in the vector and keyword indexes, which know nothing of filters.

-- Grows with the space, as more memories score nearly as high as the tenth best.
create or replace function pgmind._get_pool_size(memory_count float8) returns int
language sql immutable as $$
    select least(greatest(
        (pgmind._get_tuning()).min_pool_size,
        (pgmind._get_tuning()).pool_size_per_fourth_root * sqrt(sqrt(memory_count)),
        (pgmind._get_tuning()).pool_size_per_square_root * sqrt(memory_count)
    ), (pgmind._get_tuning()).max_pool_size)::int
$$;

-- The best keyword matches for a search of `depth` memories. _search_indexes describes the parameters.
create or replace function pgmind._search_keywords(
    stats pgmind._corpus_statistics, question pgmind._question, pool_size int, depth int, allowed_ids bigint[]
) returns pgmind._keyword_matches
language plpgsql stable as $$
declare
    typical_density constant float8 := pgmind._compute_term_density(1, stats.mean_length::int);
    -- The number of memories for each one in scope.
    rarity constant float8 := coalesce(stats.memories / cardinality(allowed_ids)::float8, depth / pool_size::float8);
    postings_budget constant int := greatest(
        pool_size * sqrt(least(rarity, (pgmind._get_tuning()).max_filter_rarity))
        * greatest(
            (pgmind._get_tuning()).min_postings_per_candidate,
            least(
                stats.memories / (pgmind._get_tuning()).memories_per_candidate_posting,
                (pgmind._get_tuning()).max_postings_per_candidate
            )
        ),
        depth * greatest(cardinality(question.keywords), 2)  -- so that a short result implies that there are no more
    );
    matches pgmind._keyword_matches;
begin
    if to_regclass('pgmind._memory_pg_search') is not null and not pg_is_in_recovery() and depth <= pool_size
        and allowed_ids is null
    then
        matches.ids := pgmind._search_pg_search(stats, question.keywords, depth)
            || array(select t.id from pgmind._scan_tag_postings(stats, question.tag_keywords, depth) as t);
        return matches;
    end if;

    select array_agg(best.id), coalesce(array_agg(pgmind._scale_keyword_coverage(best.credit)), '{}') into matches
    from (
        select p.id, sum(p.credit) as credit
        from (
            select * from pgmind._scan_postings(stats, question.keywords, postings_budget, typical_density)
            union all
            select * from pgmind._scan_tag_postings(stats, question.tag_keywords, postings_budget / 2)
        ) as p
        where allowed_ids is null or p.id in (select unnest(allowed_ids))
        group by p.id
        order by 2 desc, 1 desc
        limit depth + (pgmind._get_tuning()).extra_keyword_matches
    ) as best;
    return matches;
end
$$;

/*
The `depth` memories with the best estimated score, by keywords and vectors together. The vector of a memory that only
keywords find is read if it has enough of them. Otherwise the memory is assumed to be as near as the last of
`nearest_ids`, which is its upper bound.
*/
create or replace function pgmind._fuse_search_results(
    stats pgmind._corpus_statistics, question pgmind._question, direction pgmind._halfvec, nearest_ids bigint[],
    products float8[], matches pgmind._keyword_matches, depth int
) returns bigint[]
language plpgsql stable as $$
declare
    product_bound constant float8 := coalesce(products[cardinality(products)], 0);
    product_weight constant float8 := question.meaning_per_keyword
        / greatest(products[1] - (question.space_probe).centroid_projection, question.answer_cosine);
    -- A large space has enough weak keyword matches to fill the pool, if they all get the upper bound.
    min_lookup_score constant float8 := (pgmind._get_tuning()).min_keyword_score_for_vector_lookup
        * least((pgmind._get_tuning()).vector_lookup_space_size / stats.memories, 1);
begin
    return array(
        select found.id
        from (
            select unnest(matches.ids), unnest(matches.scores), null::float8
            union all
            select unnest(nearest_ids), 0, unnest(products)
        ) as found (id, keyword_score, product)
        group by found.id
        order by
            max(found.keyword_score) + product_weight * coalesce(
                max(found.product),
                case when max(found.keyword_score) > min_lookup_score then (
                    select max(pgmind._dot_product(direction, v.embedding)) from pgmind._vector as v
                    where v.space = stats.space and v.memory_id = found.id and v.model = stats.model
                ) end,
                product_bound
            ) desc,
            found.id desc
        limit depth
    );
end
$$;

/*
The `depth` most promising memories, best first, of the whole space or of `allowed_ids`. The caller expects about
`pool_size` of them to be in scope, and passes `matches` if it has already called _search_keywords with these arguments.
`is_complete` is true if a deeper search would find no more.
*/
create or replace function pgmind._search_indexes(
    stats pgmind._corpus_statistics, question pgmind._question, pool_size int, depth int, allowed_ids bigint[],
    matches pgmind._keyword_matches default null, out ids bigint[], out is_complete boolean
)
language plpgsql as $$
declare
    direction constant pgmind._halfvec
        := pgmind._bisect_vectors((question.space_probe).direction, (question.model_probe).direction);
    nearest record;
    nearest_ids bigint[];
    products float8[];
begin
    matches := coalesce(matches, pgmind._search_keywords(stats, question, pool_size, depth, allowed_ids));
    if direction is not null then
        if allowed_ids is null then
            nearest := pgmind._search_nearest_vectors(stats, direction, depth);
        else
            nearest := pgmind._search_nearest_among(stats, direction, depth, allowed_ids);
        end if;
        nearest_ids := nearest.ids;
        products := nearest.products;
    end if;
    ids := case
        when matches.scores is null then nearest_ids[:depth] || matches.ids
        else pgmind._fuse_search_results(stats, question, direction, nearest_ids, products, matches, depth)
    end;
    is_complete := cardinality(ids) < depth and coalesce(cardinality(nearest_ids), 0) < depth;
end
$$;
