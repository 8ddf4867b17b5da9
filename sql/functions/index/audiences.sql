-- The audiences of the caller's space that it can read. `is_kept` is true if the materialized views of statistics cover
-- the audience; the others are counted on demand.
create or replace function pgmind._list_audiences(caller pgmind._caller)
returns table (audience bigint, is_kept boolean)
language sql stable as $$
    select
        k.audience,
        k.memories > pgmind._get_exact_scan_limit()
        and exists (select from pgmind._overview as o where o.space = caller.space and o.audience = k.audience)
    from pgmind._corpus as k
    where k.space = caller.space and pgmind._can_read(k.audience, caller.agent_id)
    offset 0
$$;
