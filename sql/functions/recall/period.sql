-- How well a memory matches the period that a question names, and which memories lie in it.

-- 1 inside `period`, decaying exponentially outside it.
create or replace function pgmind._compute_period_proximity(period tstzrange, instant timestamptz) returns float8
language sql immutable as $$
    select case
        when period @> instant then 1
        when instant < lower(period) then exp(-least(
            date_part('epoch', lower(period) - instant) / 86400 / (pgmind._get_tuning()).days_before_period, 50
        ))
        else exp(-least(
            date_part('epoch', instant - upper(period)) / 86400 / (pgmind._get_tuning()).days_after_period, 50
        ))
    end
$$;

-- The largest share of a mentioned range that lies in `days`. The square root lets "last week" match one of its days.
create or replace function pgmind._compute_mention_overlap(days daterange, mentioned_days datemultirange) returns float8
language plpgsql immutable strict as $$
begin
    if not days && mentioned_days then
        return 0;
    end if;
    return (
        select sqrt(max((upper(mention * days) - lower(mention * days)) / (upper(mention) - lower(mention))::float8))
        from unnest(mentioned_days) as mention
    );
end
$$;

-- From 0 to 1. It is not inlined, so that the many questions without a period do not pay to initialize it.
create or replace function pgmind._compute_time_match(
    period tstzrange, days daterange, has_topic boolean, created_at timestamptz, confirmed_at timestamptz,
    discovered_on date, mentioned_days datemultirange
) returns float8
language plpgsql immutable as $$
begin
    if period @> created_at or period @> confirmed_at or days @> discovered_on then
        return 1;
    elsif not has_topic then
        return coalesce(
            pgmind._compute_mention_overlap(days, mentioned_days) >= (pgmind._get_tuning()).min_mention_overlap, false
        )::int;
    end if;
    return greatest(
        (pgmind._get_tuning()).near_period_match * pgmind._compute_period_proximity(period, created_at),
        pgmind._compute_mention_overlap(days, mentioned_days)
    );
end
$$;

create or replace function pgmind._get_time_match(question pgmind._question, memory pgmind._memory) returns float8
language sql immutable as $$
    select case when question.period is null then 0 else pgmind._compute_time_match(
        question.period, question.period_days, question.has_topic, memory.created_at, memory.confirmed_at,
        memory.discovered_on, memory.mentioned_days
    ) end
$$;

-- The newest memories that were created in the period, were discovered in it or mention it: `max_count` of each.
create or replace function pgmind._list_period_memories(
    scope pgmind._filters, question pgmind._question, max_count bigint
) returns bigint[]
language plpgsql stable as $$
declare
    late_days constant int := case when question.has_topic then (pgmind._get_tuning()).days_after_period else 0 end;
    first_day constant date := coalesce(lower(question.period_days), '-infinity');
    end_day constant date := coalesce(upper(question.period_days), 'infinity');
begin
    return array(
        (
            select m.id from pgmind._memory as m
            where m.space = scope.space and pgmind._get_exclusion_reason(scope, m) is null
                and m.created_at >= coalesce(lower(question.period), '-infinity')
                and m.created_at < coalesce(upper(question.period), 'infinity')
            order by m.created_at desc, m.id desc
            limit max_count
        )
        union
        (
            select m.id from pgmind._memory as m
            where m.space = scope.space and pgmind._get_exclusion_reason(scope, m) is null
                and m.discovered_on >= first_day and m.discovered_on < end_day + late_days
            order by m.discovered_on desc
            limit max_count
        )
        union
        (
            select m.id from pgmind._memory as m
            where m.space = scope.space and pgmind._get_exclusion_reason(scope, m) is null
                and m.mentioned_days is not null
                and lower(m.mentioned_days) > first_day - (pgmind._get_tuning()).mention_lookback_days
                and lower(m.mentioned_days) < end_day
            order by lower(m.mentioned_days) desc
            limit max_count
        )
    );
end
$$;

-- All memories of the period, or null if there are more than `max_count`.
create or replace function pgmind._list_whole_period(scope pgmind._filters, question pgmind._question, max_count bigint)
returns bigint[]
language plpgsql stable as $$
declare
    ids bigint[];
begin
    if not exists (  -- an index-only scan rules out most large periods
        select from pgmind._memory as m
        where m.space = scope.space and m.created_at >= coalesce(lower(question.period), '-infinity')
            and m.created_at < coalesce(upper(question.period), 'infinity')
        order by m.created_at
        offset max_count
    ) then
        ids := pgmind._list_period_memories(scope, question, max_count + 1);
    end if;
    return case when cardinality(ids) <= max_count then ids end;
end
$$;

-- For a question without a topic: of the period's newest memories, those nearest to the query vector.
create or replace function pgmind._search_period(
    scope pgmind._filters, stats pgmind._corpus_statistics, question pgmind._question, pool_size int
) returns bigint[]
language plpgsql stable as $$
declare
    direction constant pgmind._halfvec := (question.space_probe).direction;
    ids constant bigint[] := pgmind._list_period_memories(
        scope, question,
        pool_size * case when direction is null then 1 else (pgmind._get_tuning()).period_oversampling end
    );
begin
    if direction is null or cardinality(ids) <= pool_size then
        return ids;
    end if;
    return (pgmind._search_nearest_among(stats, direction, pool_size, ids)).ids;
end
$$;
