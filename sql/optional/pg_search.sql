-- Keyword candidates from ParadeDB's index, once "pgmind paradedb on" has built it.
-- extension: pg_search

/*
pg_search weighs a term by how many rows of the whole table hold it, so other spaces and other agents' private
memories would reorder the candidates. Each term is given its share of the question instead, as a whole number, whose
sums are exact in any order. The index holds the keys of `terms` as JSON strings.
*/
create or replace function pgmind._build_pg_search_query(stats pgmind._corpus_statistics, keywords pgmind._keyword[])
returns paradedb.searchqueryinput
language plpgsql stable as $$
begin
    return paradedb.boolean(must => array[
        paradedb.const_score(0, paradedb.term('space', stats.space)),
        paradedb.const_score(0, paradedb.term_set('audience', stats.audiences)),
        paradedb.boolean(should => array(
            select paradedb.const_score(ceil(65536 * k.share)::real, paradedb.term('keywords', to_jsonb(k.term)::text))
            from unnest(keywords) as k
        ))
    ]);
end
$$;

-- The memories that hold most of the keywords, shortest first. pg_search takes the best few inside the index only if
-- the plan knows the limit.
create or replace function pgmind._search_pg_search(
    stats pgmind._corpus_statistics, keywords pgmind._keyword[], max_count int
)
returns bigint[]
language plpgsql stable set plan_cache_mode = force_custom_plan as $$
declare
    query paradedb.searchqueryinput;
    best record;
    ids bigint[] := '{}';
begin
    if cardinality(keywords) > 0 then
        query := pgmind._build_pg_search_query(stats, keywords);
        for best in
            select m.id, pdb.score(m.id) from pgmind._memory as m
            where m.id @@@ query
            order by pdb.score(m.id) desc, m.length asc, m.id desc
            limit max_count
        loop
            ids := array_append(ids, best.id);
        end loop;
    end if;
    return ids;
end
$$;
