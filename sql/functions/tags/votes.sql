-- The neighbour vote. `rules` holds only tags that propagate, and `ids` are live memories of one audience.

create or replace function pgmind._get_max_voters() returns int
language sql immutable as $$
    select 12
$$;

/*
Nearest neighbours vote for their explicit tags, weighted by a power of the cosine. A tag's share is its part of the
votes of tagged neighbours. One abstaining voter is added to the total, so that a few distant neighbours cannot decide.
A tag that the memory lacks wins in any of three ways:
  - It has `min_share`.
  - Most memories with the tag are neighbours, so a new tag is not outvoted by an established one. With fewer than
    `min_voter_count` voters, only those at `related_cosine` or closer count.
  - Its share and its term evidence add up to `min_combined_score`. One voter must be at `related_cosine`, or the term
    may have another sense there. The memory must have no explicit tag that propagates: where a caller chose other
    tags, one that only a minority of the neighbours has is less likely.
The planner cannot estimate the sizes of the CTEs, so the settings make it join them by hashing.
*/
create or replace function pgmind._infer_tags_by_vote(in_space text, in_audience bigint, ids bigint[], rules jsonb)
returns table (id bigint, tag text, reason jsonb)
language plpgsql stable set enable_nestloop = off set enable_mergejoin = off as $$
declare
    -- Thresholds are relative to the model's calibrated cosine of a question and its answer.
    related_cosine constant float8 := (select m.related from pgmind._get_current_model() as m);
    min_voter_cosine constant float8 := 0.6 * related_cosine;
    single_voter_cosine constant float8 := (1 + related_cosine) / 2;  -- one voter this close is enough
    vote_exponent constant float8 := 5;
    abstention_weight constant float8 := related_cosine ^ vote_exponent;
    min_share constant float8 := 0.5;
    min_member_fraction constant float8 := 0.6;
    min_voter_count constant int := 3;
    min_candidate_share constant float8 := 0.1;  -- for term evidence to be looked up
    term_weight constant float8 := 0.75;
    min_combined_score constant float8 := 0.67;
    min_confidence constant float8 := (min_combined_score - min_share) / term_weight;
    member_counts constant jsonb := pgmind._project_rule_field(rules, 'member_count');
begin
    return query
    with neighbours as materialized (
        select i.id, e.id as voter, e.weight as cosine
        from unnest(ids) as i (id)
        cross join lateral (
            select e.id, e.weight from pgmind._list_edges(in_space, i.id) as e
            where e.weight >= min_voter_cosine and pgmind._can_read(e.audience, in_audience)
            order by e.weight desc, e.id
            limit pgmind._get_max_voters()
        ) as e
    ),

    ballots as materialized (
        select m.id, g.tags
        from (select n.voter from neighbours as n union select unnest(ids)) as m (id)
        cross join pgmind._get_live_explicit_tags(in_space, m.id, rules) as g
    ),

    votes as materialized (
        select n.id, n.voter, n.cosine, n.cosine::float8 ^ vote_exponent as weight, b.tags
        from neighbours as n
        inner join ballots as b on b.id = n.voter
    ),

    polls as materialized (
        select v.id, v.total, coalesce(own.tags, '{}') as own_tags
        from (select v.id, sum(v.weight) + abstention_weight from votes as v group by v.id) as v (id, total)
        left join ballots as own on own.id = v.id
    ),

    tallies as (
        select
            v.id, v.tag, sum(v.share) as share, v.is_untagged, max(v.cosine) as max_cosine,
            (count(*) > 1 or max(v.cosine) >= single_voter_cosine) and (
                sum(v.share) >= min_share
                or case
                    when count(*) >= min_voter_count then count(*)
                    else count(*) filter (where v.cosine >= related_cosine)
                end > min_member_fraction * (member_counts -> v.tag)::int
            ) is true as has_won
        from (
            select v.id, v.cosine, v.weight / p.total, p.own_tags, p.own_tags = '{}', unnest(v.tags)
            from votes as v
            inner join polls as p on p.id = v.id
        ) as v (id, cosine, share, own_tags, is_untagged, tag)
        where v.tag <> all(v.own_tags)
        group by v.id, v.tag, v.is_untagged
    ),

    candidates as materialized (
        select * from tallies as t
        where t.has_won or t.is_untagged and t.share >= min_candidate_share and t.max_cosine >= related_cosine
    ),

    winners as materialized (
        select c.id, c.tag, c.share, '{}'::jsonb as evidence from candidates as c where c.has_won
        union all
        select c.id, c.tag, c.share, jsonb_build_object(
            'term', e.term, 'term_count', e.term_count, 'match_count', e.match_count
        )
        from (select array_agg(c.id), array_agg(c.tag) from candidates as c where not c.has_won) as pairs (ids, tags)
        cross join pgmind._find_term_evidence(in_space, in_audience, pairs.ids, pairs.tags, min_confidence) as e
        inner join candidates as c on (c.id, c.tag) = (e.id, e.tag)
        where c.share + term_weight * e.confidence >= min_combined_score
    )

    select w.id, w.tag collate "default", w.evidence || jsonb_build_object(
        'signal', 'neighbours', 'voters', count(*), 'share', round(w.share::numeric, 2),
        'voter_ids', array_agg(v.voter order by v.voter)
    )
    from winners as w
    inner join votes as v on v.id = w.id and w.tag = any(v.tags)
    group by w.id, w.tag, w.share, w.evidence;
end
$$;
