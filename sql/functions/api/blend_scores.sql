create or replace function pgmind.blend_scores(scores float8[], reranker_scores float8[])
returns table (item int, score float8)
language plpgsql immutable security definer set search_path = pg_catalog, pg_temp as $$
declare
    -- A cross-encoder sees neither dates nor threads, and ranks worse than recall when used alone.
    reranker_weight constant float8 := 0.15;
begin
    if cardinality(scores) is distinct from cardinality(reranker_scores)
        or exists (select from unnest(scores, reranker_scores) as s (one, other) where s.one + s.other is null)
    then
        perform pgmind._raise_error('invalid', 'scores and reranker_scores must have the same length, and no nulls');
    end if;
    return query
    select s.item::int, s.recall_score + reranker_weight * (s.reranker_score - s.recall_score) as blended_score
    from unnest(scores, reranker_scores) with ordinality as s (recall_score, reranker_score, item)
    order by blended_score desc, s.item;
end
$$;

comment on function pgmind.blend_scores is
'Combine the scores of a recall with a cross-encoder''s scores from 0 to 1 for the same hits. Returns the hits in their
new order: `item` is a position in the arrays, counted from 1, and the cross-encoder contributes 15% of `score`.';
