-- BM25 over the postings, with work that does not grow with the space.

-- A hash, an error code or a file name, which has no paraphrase.
create or replace function pgmind._is_identifier(term text) returns boolean
language sql immutable as $$
    select length(term) > 4 and term collate "C" ~ '^[a-z].*[0-9_./]|[0-9][a-z]+[0-9]|[0-9]{6}'
$$;

-- A mask of the lowest bits, whose length is `share` of the 62 bits of a whole query.
create or replace function pgmind._build_share_mask(share float8) returns bigint
language sql immutable as $$
    select (1::bigint << round(62 * share)::int) - 1
$$;

-- The share of the query's IDF that the keywords in `mask` account for.
create or replace function pgmind._compute_coverage(mask bigint) returns float8
language sql immutable as $$
    select bit_count(mask::bit(62)) / 62::float8
$$;

-- Penalizes low coverage: a single common term is weak evidence of relevance.
create or replace function pgmind._scale_keyword_coverage(coverage float8) returns float8
language sql immutable as $$
    select coverage * least(coverage / (pgmind._get_tuning()).full_credit_coverage, 1)
$$;

-- BM25's term frequency factor. It is 1 for one occurrence in a memory of average length.
create or replace function pgmind._compute_term_saturation(occurrences float8, relative_length float8) returns float8
language sql immutable as $$
    select (1 + (pgmind._get_tuning()).bm25_k1) / (
        1 + (pgmind._get_tuning()).bm25_k1
        * (1 - (pgmind._get_tuning()).bm25_b + (pgmind._get_tuning()).bm25_b * relative_length) / occurrences
    )
$$;

/*
The rarest of `terms` that occur in the space's texts or tags, as keywords. Unknown terms count towards the total IDF,
so that a memory which matches only the common words of a query scores low.

Each keyword gets a run of bits whose length is its share. The keywords of several memories are then a bit_or, and
their joint coverage a bit_count.
*/
create or replace function pgmind._weigh_keywords(
    stats pgmind._corpus_statistics, terms text[],
    out keywords pgmind._keyword[], out tag_keywords pgmind._keyword[], out unknown_terms text[],
    out identifier_mask bigint
)
language plpgsql stable as $$
declare
    max_keywords constant int := (pgmind._get_tuning()).max_keywords;
    max_tag_postings constant int := (pgmind._get_tuning()).max_counted_tag_postings;
    weighted record;
    keyword pgmind._keyword;
    cumulative_share float8 := 0;
begin
    keywords := '{}';
    unknown_terms := '{}';
    identifier_mask := 0;
    for weighted in
        select *, least(sum(idf) over (), max_keywords * max(idf) over ()) as total_idf
        from (
            select
                query.term, frequency.*,
                -- least(): a write may have committed since `stats` was read.
                ln((stats.memories + 1) / (least(frequency.memory_count, stats.memories) + 0.5))
                * case when frequency.is_identifier then (pgmind._get_tuning()).identifier_idf_factor else 1 end as idf
            from unnest(terms) as query (term)
            cross join lateral (
                select coalesce(sum(t.memories::float8), 0) as memory_count from pgmind._term as t
                where t.space = stats.space and t.term = query.term and t.audience = any(stats.audiences)
            ) as in_text
            cross join lateral (
                -- Where counting stops, the estimate is the geometric mean of the count's bounds.
                select case
                    when count(*) < max_tag_postings then count(*) else sqrt(count(*) * stats.memories)
                end as memory_count
                from (
                    select from pgmind._tag_term as t
                    where t.space = stats.space and t.term = query.term and t.audience = any(stats.audiences)
                    limit max_tag_postings
                ) as postings
            ) as in_tags
            cross join lateral (
                select
                    greatest(in_text.memory_count, in_tags.memory_count) as memory_count,
                    in_tags.memory_count > 0 as is_in_tag,
                    case
                        when in_text.memory_count > 0 then pgmind._is_identifier(query.term)
                        -- No vector represents a word that occurs only in tags, so only keywords can find it.
                        else in_tags.memory_count
                            between 1 and greatest((pgmind._get_tuning()).max_rare_tag_share * stats.memories, 1)
                    end as is_identifier
            ) as frequency
        ) as with_idf
        order by idf desc, term
    loop
        if weighted.memory_count = 0 then
            unknown_terms := array_append(unknown_terms, weighted.term);
        elsif cardinality(keywords) < max_keywords then
            keyword.term := weighted.term;
            keyword.share := weighted.idf / weighted.total_idf;
            keyword.mask := pgmind._build_share_mask(cumulative_share + keyword.share)
                - pgmind._build_share_mask(cumulative_share);
            cumulative_share := cumulative_share + keyword.share;
            keywords := array_append(keywords, keyword);
            if weighted.is_in_tag then
                tag_keywords := array_append(tag_keywords, keyword);
            end if;
            if weighted.is_identifier then
                identifier_mask := identifier_mask | keyword.mask;
            end if;
        end if;
    end loop;
end
$$;

-- Approximates each keyword's BM25 credit to a memory, from at most `budget` postings per audience. The rarest terms
-- are read first and get the most postings, as a memory with several terms is found only in complete lists.
create or replace function pgmind._scan_postings(
    stats pgmind._corpus_statistics, keywords pgmind._keyword[], budget int, typical_density float8
) returns table (id bigint, credit float8)
language sql stable as $$
    select credits.*
    from unnest(stats.audiences) as a (audience)
    cross join lateral (
        select
            densest.memory_id,
            k.share
            * ((pgmind._get_tuning()).max_posting_credit - typical_density / (densest.density + typical_density))
        from unnest(keywords) as k
        cross join lateral (
            select p.memory_id, p.density from pgmind._posting as p
            where p.space = stats.space and p.term = k.term and p.audience = a.audience
            order by p.density desc, p.memory_id desc
            limit (budget * least(0.5, (pgmind._get_tuning()).postings_per_keyword_share * k.share))::int + 1
        ) as densest
        limit budget
    ) as credits
$$;

-- The same for tags: the newest `max_count` memories per keyword and audience.
create or replace function pgmind._scan_tag_postings(
    stats pgmind._corpus_statistics, keywords pgmind._keyword[], max_count int
) returns table (id bigint, credit float8)
language sql stable as $$
    select newest.memory_id, k.share * (pgmind._get_tuning()).tag_term_saturation
    from unnest(keywords) as k
    cross join unnest(stats.audiences) as a (audience)
    cross join lateral (
        select t.memory_id from pgmind._tag_term as t
        where t.space = stats.space and t.term = k.term and t.audience = a.audience
        order by t.memory_id desc
        limit max_count
    ) as newest
$$;
