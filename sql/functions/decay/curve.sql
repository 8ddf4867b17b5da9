-- The inputs of a memory's decay curve, or no row if the caller cannot read it. `idle_days` is the time since the
-- last use, counted as the setting decay_active_days_only says.
create or replace function pgmind._get_decay_parameters(caller pgmind._caller, in_id bigint)
returns table (importance float8, decay float8, recalls float8, idle_days float8, dormant_below float8)
language sql stable as $$
    select
        d.importance, d.decay, d.recalls,
        case
            when settings.decay_active_days_only then (
                select count(*) from pgmind._active_day as a
                where a.space = d.space and a.day > (d.last_used_at at time zone 'UTC')::date
            )
            else greatest(date_part('epoch', now() - d.last_used_at) / 86400, 0)
        end,
        settings.dormant_below
    from pgmind._memory_detail as d
    cross join pgmind._get_settings(caller.space) as settings
    where d.space = caller.space and d.id = in_id and pgmind._can_read(d.audience, caller.agent_id)
$$;
