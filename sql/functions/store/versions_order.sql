-- Numbers the versions of a lineage by date, except that each comes before the version that replaced it: an explicit
-- replacement may have the earlier date.
create or replace function pgmind._order_versions(in_space text, in_lineage bigint)
returns table (id bigint, version_number bigint)
language sql stable as $$
    with recursive versions (id, dates, earliest_dates, depth) as (
        select m.id, own.dates, own.dates, 0 from pgmind._memory as m
        cross join lateral (select array[m.discovered_on, m.created_at]::timestamptz[]) as own (dates)
        where m.space = in_space and m.lineage = in_lineage and not exists (
            select from pgmind._get_memory(in_space, m.replaced_by) as successor where successor.lineage = in_lineage
        )
        union all
        select m.id, own.dates, least(own.dates, v.earliest_dates), v.depth + 1 from versions as v
        cross join pgmind._list_previous_versions(in_space, v.id) as m
        cross join lateral (select array[m.discovered_on, m.created_at]::timestamptz[]) as own (dates)
    )

    select v.id, row_number() over (order by v.earliest_dates asc, v.depth desc, v.dates asc, v.id asc)
    from versions as v
$$;
