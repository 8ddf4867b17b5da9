/*
Statistics that require a scan of a space. A small audience is counted on demand. For a large one, maintain refreshes a
snapshot with a row for each memory (_strengths), and the sums over it. Readers correct those sums for the memories that
have changed since: they subtract each one's snapshot row and add its current row.

The rows outlive a forget until the next refresh, so they contain no text: a tag is stored as its hash, and is shown
only while a memory that the caller can read still has it.
*/

create or replace function pgmind._list_large_audiences() returns table (space text, audience bigint)
language sql stable as $$
    select c.space, c.audience from pgmind._corpus as c
    where c.memories > pgmind._get_exact_scan_limit()
        and current_setting('pgmind.installing', true) is distinct from 'on'
$$;

-- The per-memory values that the statistics aggregate. `strength` is rounded, so that a refresh rewrites only the
-- rows that still decay.
create or replace function pgmind._count_strengths(in_space text, in_audience bigint)
returns table (
    id bigint, strength float8, state text, category text, agent text, band text, tag_hashes bigint[],
    explicit_tag_hashes bigint[]
)
language sql stable as $$
    select
        d.id, round(d.strength * 1000) / 1000, d.state, d.category, coalesce(d.author, ''),
        case when d.dormant then 'dormant' else '0.' || 2 * least(floor(d.strength * 5), 4)::int end,
        array(
            select distinct pgmind._hash_tag(in_space, t.tag) from pgmind._tag as t
            where t.space = in_space and t.memory_id = d.id
            order by 1
        ),
        array(
            select pgmind._hash_tag(in_space, t.tag) from pgmind._tag as t
            where t.space = in_space and t.memory_id = d.id and not t.is_inferred
            order by 1
        )
    from pgmind._memory_detail as d
    where d.space = in_space and d.audience = in_audience
$$;

-- grants.sql populates the views, in this order. The position in the audit log is read before the snapshot is taken,
-- so no change is missed, and correcting for one that the snapshot already has is harmless.
create materialized view pgmind._snapshot_positions as
select a.space, a.audience, pgmind._get_last_change_id(a.space) as last_change_id, now() as taken_at
from pgmind._list_large_audiences() as a
with no data;

create unique index _snapshot_positions_key on pgmind._snapshot_positions (space, audience);

create materialized view pgmind._strengths as
select a.space, a.audience, s.id, s.strength, s.state, s.category, s.agent, s.band, s.tag_hashes, s.explicit_tag_hashes
from pgmind._list_large_audiences() as a
cross join pgmind._count_strengths(a.space, a.audience) as s
with no data;

create unique index _strengths_key on pgmind._strengths (space, audience, id);
create index _strengths_order on pgmind._strengths (space, audience, strength, id) where state = 'live';
create index _strengths_tags on pgmind._strengths using gin (tag_hashes) with (fastupdate = off)
where tag_hashes <> '{}';

create materialized view pgmind._overview as
select s.space, s.audience, s.state, s.category, s.agent, s.band, count(*) as memories
from pgmind._strengths as s
group by s.space, s.audience, s.state, s.category, s.agent, s.band
with no data;

create unique index _overview_key on pgmind._overview (space, audience, state, category, agent, band);

create materialized view pgmind._tag_statistics as
select
    s.space, s.audience, s.category, s.agent, t.tag_hash, count(*) as memories,
    count(*) filter (where t.tag_hash <> all(s.explicit_tag_hashes)) as inferred_count
from pgmind._strengths as s
cross join unnest(s.tag_hashes) as t (tag_hash)
where s.state = 'live'
group by s.space, s.audience, s.category, s.agent, t.tag_hash
with no data;

create unique index _tag_statistics_key on pgmind._tag_statistics (space, audience, category, agent, tag_hash);

-- Refreshes the views if a large space has changed, at a rate that bounds the time spent refreshing.
create or replace function pgmind._refresh_views() returns jsonb
language plpgsql as $$
declare
    min_interval constant interval := '5 minutes';
    min_idle_ratio constant int := 20;  -- to the duration of the last refresh
    started_at constant timestamptz := clock_timestamp();
    state constant pgmind._maintenance := (select m from pgmind._maintenance as m);
begin
    if state.refreshed_at + greatest(min_idle_ratio * state.refresh_took, min_interval) > now() or not exists (
        select from pgmind._space_maintenance as u where u.is_large and coalesce(u.ran_at > state.refreshed_at, true)
        union all
        select from pgmind._list_written_spaces() as s
        where exists (select from pgmind._list_large_audiences() as a where a.space = s.space collate "C" offset 0)
            and not exists (select from pgmind._space_maintenance as u where u.space = s.space and u.is_large offset 0)
        union all
        select from pgmind._overview as o
        where not exists (
            select from pgmind._list_large_audiences() as a where a.space = o.space and a.audience = o.audience offset 0
        )
    ) then
        return null;
    end if;

    refresh materialized view concurrently pgmind._snapshot_positions;
    refresh materialized view concurrently pgmind._strengths;
    refresh materialized view concurrently pgmind._overview;
    refresh materialized view concurrently pgmind._tag_statistics;
    update pgmind._maintenance set refreshed_at = started_at, refresh_took = clock_timestamp() - started_at
    where only_row;
    return jsonb_build_object('seconds', round(extract(epoch from clock_timestamp() - started_at), 3));
end
$$;
