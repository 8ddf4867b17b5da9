create or replace function pgmind.retag(
    space text default null, dry_run boolean default false, prune boolean default false
)
returns table (id bigint, added text[], removed text[], reasons jsonb)
language plpgsql security definer set search_path = pg_catalog, pg_temp set work_mem = '32MB' as $$
declare
    caller constant pgmind._caller := pgmind._authorize_caller(space, 'read');
begin
    if dry_run is not true then
        perform pgmind._authorize_caller(space, 'write');
    end if;
    return query
    select * from pgmind._retag_space(caller.space, caller.agent_id, dry_run is true, prune is true) as r
    order by r.id;
end
$$;

comment on function pgmind.retag is
'Infer tags from each memory''s neighbours, its other tags and its text, and return the changes with their reasons.
A memory never gains a second value for the key of a key:value tag. With prune, also remove inferred tags that are
unsupported or conflicting. Explicit tags are never removed.';
