create or replace function pgmind.status() returns jsonb
language plpgsql stable security definer set search_path = pg_catalog, pg_temp as $$
declare
    caller constant pgmind._caller := pgmind._authorize_caller(null, 'read');
    counts record;
begin
    select
        count(distinct k.space) as spaces, coalesce(sum(k.memories), 0) as memories,
        coalesce(sum(k.memories - k.embedded), 0) as unembedded
    into counts
    from pgmind._corpus as k
    where (caller.agent_id is null or k.space = caller.space) and pgmind._can_read(k.audience, caller.agent_id);

    return to_jsonb(counts) || jsonb_build_object(
        'version', pgmind.version(),
        'layers', (select layers from pgmind._install where only_row),
        'postgres', split_part(current_setting('server_version'), ' ', 1),
        'pgvector', (select extversion from pg_extension where extname = 'vector'),
        'model', (select to_jsonb(m) from pgmind.model() as m),
        'maintenance', pgmind._get_maintenance_status(caller),
        'updates', pgmind._get_update_status(caller),
        'warnings', to_jsonb(pgmind._list_server_warnings())
    );
end
$$;

comment on function pgmind.status is
'Versions, the models, the state of maintenance and counts of what the caller may read, as JSON.';
