-- Stage 5 without a recorded update: orders memories that look like versions of one fact, and marks none of them.

-- Whether the classifier has judged this pair, either way.
create or replace function pgmind._is_classified(in_space text, older_id bigint, newer_id bigint) returns boolean
language plpgsql stable as $$
begin
    return exists (
        select from pgmind._update_candidate as c
        where c.space = in_space and c.successor_id = newer_id and c.predecessor_id = older_id
            and (c.state = 'published') is true
    );
end
$$;

-- Covers changes that the classifier has not seen yet or cannot read: a newer memory that rewords the best hit, has
-- its keywords and is nearly tied with it ranks above it.
create or replace function pgmind._rank_newer_rewording(pool pgmind._candidate_set, hits pgmind._hit[])
returns pgmind._hit[]
language plpgsql stable as $$
declare
    best constant pgmind._hit := hits[1];
    newer_id bigint;
begin
    select m.id into newer_id
    from unnest(hits[2:(pgmind._get_tuning()).max_tied_hits]) as h
    cross join lateral (
        select from pgmind._list_edges(pool.space, best.id) as e
        where e.id = h.id and e.weight >= (pgmind._get_tuning()).min_rewording_cosine
        offset 0
    ) as edge
    cross join pgmind._get_memory(pool.space, h.id) as m
    cross join pgmind._get_memory(pool.space, best.id) as older
    where h.score >= (pgmind._get_tuning()).near_tie_ratio * best.score and not h.is_hidden
        and (h.signals).time >= (best.signals).time and (h.signals).speaker >= (best.signals).speaker
        and pgmind._compute_coverage(best.keyword_mask & ~h.keyword_mask)
        <= case when (pool.question).is_foreign then (pgmind._get_tuning()).max_lost_foreign_coverage else 0 end
        and (m.confirmed_at, m.id) > (older.confirmed_at, older.id) and m.speaker is not distinct from older.speaker
        and m.valid_from <= coalesce((pool.scope).as_of, pgmind._get_current_time_bound())
        and ((pool.question).is_foreign or not pgmind._is_classified(pool.space, older.id, m.id))
    order by m.confirmed_at desc, m.id desc
    limit 1;
    return case when found then pgmind._rank_above(pool, hits, newer_id, best, 0) else hits end;
end
$$;

/*
Covers changes that the classifier missed, so that the caller does not get an old value alone: the nearest later
neighbours of the best facts pass the relevance cut. A neighbour from the same day must announce a change.
*/
create or replace function pgmind._include_later_neighbours(pool pgmind._candidate_set, hits pgmind._hit[])
returns pgmind._hit[]
language plpgsql stable as $$
declare
    best_score constant float8 := (hits[1]).score;
    min_score constant float8 := best_score * (pool.settings).relevance_cut + (pgmind._get_tuning()).version_margin;
    hit_ids constant bigint[] := pgmind._list_hit_ids(hits);
    neighbour record;
    hit pgmind._hit;
begin
    for neighbour in
        select origin as origin_hit, array_position(hit_ids, later.id) as hit_index
        from unnest(hits[:(pgmind._get_tuning()).max_neighbour_origins]) as origin
        cross join pgmind._get_memory(pool.space, origin.id) as older
        cross join lateral (
            select m.id from pgmind._list_edges(pool.space, origin.id) as e
            cross join pgmind._get_memory(pool.space, e.id) as m
            where e.weight >= (pgmind._get_tuning()).min_later_neighbour_cosine and e.id = any(hit_ids)
                and (m.confirmed_at, m.id) > (older.confirmed_at, older.id)
                and (m.confirmed_on > older.confirmed_on or pgmind._has_change_term(m.terms))
            order by e.weight desc, m.id desc
            limit (pgmind._get_tuning()).max_later_neighbours
        ) as later
        where origin.score >= (pgmind._get_tuning()).near_tie_ratio * best_score and not origin.is_message
    loop
        hit := hits[neighbour.hit_index];
        if hit.score between (pgmind._get_tuning()).min_later_neighbour_score_ratio * best_score and min_score then
            hits[neighbour.hit_index] := pgmind._promote_hit(hit, min_score, 'version_of', neighbour.origin_hit);
        end if;
    end loop;
    return pgmind._sort_hits(hits);
end
$$;

-- The terms that start with a digit.
create or replace function pgmind._list_numeric_terms(terms jsonb) returns text[]
language plpgsql immutable as $$
begin
    return array(select term from jsonb_object_keys(terms) as term where ascii(term) between ascii('0') and ascii('9'));
end
$$;

/*
In a chat, a figure is often corrected in passing, in a message that matches the question worse than the original. If
one of the best hits is a message with a figure, its speaker's most similar later message with another figure ranks
first.
*/
create or replace function pgmind._rank_later_figure(pool pgmind._candidate_set, hits pgmind._hit[])
returns pgmind._hit[]
language plpgsql stable as $$
declare
    in_space constant text := pool.space;
    best constant pgmind._hit := hits[1];
    correction_id bigint;
begin
    select later_hit.id into correction_id
    from unnest(hits[:(pgmind._get_tuning()).max_figure_origins]) as origin
    cross join lateral (
        select * from pgmind._get_memory(in_space, origin.id) as m where m.has_number and m.thread is not null offset 0
    ) as original
    cross join lateral (
        select e.id, e.weight from pgmind._list_edges(in_space, original.id) as e
        where e.weight >= (pgmind._get_tuning()).min_correction_cosine
        offset 0
    ) as edge
    cross join lateral (
        select from pgmind._get_memory(in_space, edge.id) as later
        where later.has_number and later.thread is not null and later.speaker is not distinct from original.speaker
            and later.author_id is not distinct from original.author_id
            and (later.created_at, later.id) > (original.created_at, original.id)
            and (
                pgmind._list_numeric_terms(later.terms) = '{}'
                or not original.terms ?& pgmind._list_numeric_terms(later.terms)
            )
        offset 0
    ) as later
    inner join unnest(hits) as later_hit on edge.id = later_hit.id
    where origin.score >= (pgmind._get_tuning()).min_figure_origin_score_ratio * best.score
        and (later_hit.signals).meaning
        >= (pgmind._get_tuning()).min_correction_meaning_ratio * (origin.signals).meaning
    order by edge.weight + (later_hit.signals).meaning + (later_hit.signals).keyword desc, later_hit.id desc
    limit 1;
    if not found or correction_id = best.id then
        return hits;
    end if;
    return pgmind._rank_above(pool, hits, correction_id, best, 0);
end
$$;

-- Applies those of the rules above that suit a question about the present.
create or replace function pgmind._rank_newer_memories(pool pgmind._candidate_set, hits pgmind._hit[], is_cut boolean)
returns pgmind._hit[]
language plpgsql stable as $$
begin
    if (hits[2]).score >= (pgmind._get_tuning()).near_tie_ratio * (hits[1]).score then
        hits := pgmind._rank_newer_rewording(pool, hits);
    end if;
    if pool.has_threads and not pgmind._is_past_tense((pool.question).topic) then
        hits := pgmind._rank_later_figure(pool, hits);
    end if;
    return case
        when is_cut and not (hits[1]).is_message then pgmind._include_later_neighbours(pool, hits) else hits
    end;
end
$$;
