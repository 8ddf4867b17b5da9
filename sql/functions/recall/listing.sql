-- Listing memories without a query. A few matches are read from a filter's index and sorted. Many are found by
-- scanning the space in sort order.

-- The number of matches up to which sorting them is cheaper than the scan.
create or replace function pgmind._get_listing_threshold(stats pgmind._corpus_statistics) returns bigint
language sql immutable as $$
    select greatest(sqrt((pgmind._get_tuning()).page_listing_factor * stats.memories), 100)::bigint
$$;

-- The newest `max_count` matching ids that sort after (`after_created_at`, `after_id`), or from the start if null.
create or replace function pgmind._list_newest_ids(
    scope pgmind._filters, stats pgmind._corpus_statistics, max_count int, after_created_at timestamptz, after_id bigint
) returns bigint[]
language plpgsql stable as $$
declare
    listed_ids bigint[];
begin
    if scope.thread is not null and after_id is null then  -- turns are in date order
        listed_ids := array(
            select latest.id
            from unnest(scope.audiences) as a (audience)
            cross join lateral (
                select m.id from pgmind._memory as m
                where m.space = scope.space and m.thread = scope.thread collate "C" and m.audience = a.audience
                    and pgmind._get_exclusion_reason(scope, m) is null
                order by m.turn desc
                limit max_count
            ) as latest
        );
    elsif scope.has_conditions then
        listed_ids := pgmind._list_filter_candidates(scope, pgmind._get_listing_threshold(stats));
    end if;
    if after_id is null or after_created_at > scope.until then
        after_created_at := coalesce(scope.until, 'infinity');
        after_id := 9223372036854775807;
    end if;
    if listed_ids is not null then
        return array(
            select m.id from (select distinct unnest(listed_ids)) as listed (id)
            cross join pgmind._get_memory_in_scope(scope, listed.id) as m
            where (m.created_at, m.id) < (after_created_at, after_id)
            order by m.created_at desc, m.id desc
            limit max_count
        );
    end if;
    return array(
        select m.id from pgmind._memory as m
        where m.space = scope.space and (m.created_at, m.id) < (after_created_at, after_id)
            and m.created_at >= coalesce(scope.since, '-infinity') and pgmind._get_exclusion_reason(scope, m) is null
        order by m.created_at desc, m.id desc
        limit max_count
    );
end
$$;

-- The ids of one page of list_memories or recent.
create or replace function pgmind._list_page_ids(
    caller pgmind._caller, scope pgmind._filters, page_size int, after_id bigint, include_dormant boolean
) returns bigint[]
language plpgsql stable as $$
declare
    max_batch_size constant int := 2000;
    stats constant pgmind._corpus_statistics := pgmind._get_corpus_statistics(caller.space, caller.agent_id);
    batch_size int := page_size;
    after_created_at timestamptz;
    batch_ids bigint[];
    ids bigint[] := '{}';
begin
    scope := pgmind._bind_filters(scope, caller.space, stats.audiences);
    loop
        if after_id is not null then
            select k.created_at into after_created_at
            from (
                select m.created_at, m.audience from pgmind._get_memory(caller.space, after_id) as m
                union all
                select t.created_at, t.audience from pgmind._tombstone as t
                where t.space = caller.space and t.memory_id = after_id
            ) as k
            where pgmind._can_read(k.audience, caller.agent_id);
            if not found then
                perform pgmind._raise_not_found(after_id, 'after_id: ');
            end if;
        end if;
        batch_ids := pgmind._list_newest_ids(scope, stats, batch_size, after_created_at, after_id);
        if include_dormant then
            return batch_ids;
        end if;

        ids := ids || array(
            select d.id from pgmind._memory_detail as d
            where d.space = caller.space and d.id = any(batch_ids) and not d.dormant
            order by d.created_at desc, d.id desc
        );
        if cardinality(ids) >= page_size or cardinality(batch_ids) < batch_size then
            return ids[:page_size];
        end if;
        after_id := batch_ids[batch_size];
        batch_size := greatest(least(2 * batch_size, max_batch_size), page_size);  -- most may be dormant
    end loop;
end
$$;
