-- Every memory with its public columns, without access rules. It calls no private function, because a view applies
-- its owner's privileges only to relations. Columns that a query does not select are not computed.
create or replace view pgmind._memory_detail as
select
    m.space,
    m.id,
    m.content,
    -- "[web search, 2026-08-01]", followed by the same for the latest restatements
    format('[%s, %s]', m.source, to_char(m.discovered_on::timestamp, 'YYYY-MM-DD')) || array_to_string(
        array(
            select format(' [%s, %s]', r.source, to_char(r.discovered_on::timestamp, 'YYYY-MM-DD')) as citation
            from pgmind._restatement as r
            where r.space = m.space and r.memory_id = m.id
                and (r.source, r.discovered_on) <> (m.source, m.discovered_on)
            group by r.discovered_on, r.source
            order by r.discovered_on desc, r.source asc
            limit 4
        ), ''
    ) as provenance,
    m.source,
    m.category,
    m.tags_origin || array(
        select distinct t.tag collate "default" as tag from pgmind._tag as t
        where t.space = m.space and t.memory_id = m.id and array_position(m.tags_origin, t.tag) is null
        order by 1
    ) as tags,
    m.tags_origin,
    m.importance,
    pgmind.strength(m.importance, derived.decay, case
        when cfg.decay_active_days_only then (
            select count(*) from pgmind._active_day as a
            where a.space = m.space and a.day > (derived.last_used_at at time zone 'UTC')::date
        )
        else date_part('epoch', now() - derived.last_used_at) / 86400
    end, coalesce(u.recalls, 0)) as strength,
    coalesce(u.recalls, 0) as recalls,
    derived.last_used_at,
    m.pinned,
    not m.pinned and coalesce(u.dormant_at > derived.last_used_at, false) as dormant,
    case  -- as in _get_state
        when m.replaced_at <= statement_timestamp() + interval '1 minute' and not derived.is_resumed then 'replaced'
        when m.expires_at <= now() then 'expired'
        else 'live'
    end as state,
    m.created_at,
    m.discovered_on,
    m.expires_at,
    case when not derived.is_resumed then m.replaced_by end as replaced_by,
    case when not derived.is_resumed then m.replaced_at end as replaced_at,
    case m.audience when 0 then 'shared' else 'private' end as visibility,
    (select a.name from pgmind._agent as a where a.space = m.space and a.id = m.author_id) as author,
    m.thread,
    m.speaker,
    m.metadata,
    m.audience,
    derived.decay,
    m.external_id
from pgmind._space as s
cross join lateral (  -- as in _get_settings, but only the settings of decay
    select
        coalesce((overrides -> 'decay_fact')::float8, d.decay_fact) as decay_fact,
        coalesce((overrides -> 'decay_strategy')::float8, d.decay_strategy) as decay_strategy,
        coalesce((overrides -> 'decay_assumption')::float8, d.decay_assumption) as decay_assumption,
        coalesce((overrides -> 'decay_failure')::float8, d.decay_failure) as decay_failure,
        coalesce((overrides -> 'decay_active_days_only')::boolean, d.decay_active_days_only) as decay_active_days_only
    from pgmind._default_settings as d
    cross join jsonb_concat((select i.settings from pgmind._install as i where i.only_row), s.settings) as overrides
    offset 0  -- noqa: AM09
) as cfg
inner join pgmind._memory as m on m.space = s.space
left join lateral (
    select * from pgmind._usage as k
    where k.space = m.space and k.memory_id = m.id
    offset 0  -- noqa: AM09
) as u on true
cross join lateral (
    select
        coalesce(m.resumed_during @> now(), false) as is_resumed,
        -- A restatement counts as a use at once; a recall counts after maintain has processed it.
        greatest(u.last_used_at, m.confirmed_at) as last_used_at,
        case m.category
            when 'fact' then cfg.decay_fact
            when 'strategy' then cfg.decay_strategy
            when 'assumption' then cfg.decay_assumption
            else cfg.decay_failure
        end::float8 as decay
) as derived;
