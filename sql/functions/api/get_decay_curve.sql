create or replace function pgmind.get_decay_curve(id bigint, space text default null)
returns table (day float8, strength float8, idle_days float8, dormant_day float8)
language plpgsql stable security definer set search_path = pg_catalog, pg_temp as $$
declare
    caller constant pgmind._caller := pgmind._authorize_caller(space, 'read');
    step_count constant int := 120;
    spans constant int[] := '{14,30,60,90,180,365}';  -- in days; the first that reaches dormancy is used
    idle_margin constant float8 := 1.2;
begin
    return query
    select point.day, point.strength, m.idle_days, min(point.day) filter (where point.is_dormant) over ()
    from pgmind._get_decay_parameters(caller, id) as m
    cross join lateral (
        select greatest(idle_margin * m.idle_days, coalesce(min(days), spans[cardinality(spans)])) as days
        from unnest(spans) as days
        where pgmind.strength(m.importance, m.decay, days, m.recalls) < m.dormant_below
    ) as span
    cross join lateral (
        select sample.day, value as strength, value < m.dormant_below as is_dormant
        from (select step * span.days / step_count from generate_series(0, step_count) as step) as sample (day)
        cross join pgmind.strength(m.importance, m.decay, sample.day, m.recalls) as value
    ) as point
    order by point.day;
end
$$;

comment on function pgmind.get_decay_curve is
'A memory''s strength at 121 evenly spaced days after its last use. The curve extends past `idle_days`, the present, and
to `dormant_day`, the first point below the setting dormant_below (null if none is).
No rows if there is no such memory.';
