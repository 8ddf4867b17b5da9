create or replace function pgmind.export(space text default null, embeddings boolean default false)
returns setof json
language plpgsql stable security definer
set search_path = pg_catalog, pg_temp set timezone = 'UTC' set extra_float_digits = 1 as $$
declare
    caller constant pgmind._caller := pgmind._authorize_caller(space, 'read');
begin
    return next json_build_object(
        'type', 'pgmind', 'format', pgmind._get_export_format(), 'space', caller.space, 'exported_at', now(),
        'model', (select m.name from pgmind._get_current_model() as m),
        'memories', (select count(*) from pgmind._list_readable_memories(caller))
    );
    return query select * from pgmind._export_agents(caller);
    return query select * from pgmind._export_memories(caller, embeddings);
    return query select * from pgmind._export_restatements(caller);
    return query select * from pgmind._export_versions(caller);
    return query select * from pgmind._export_inferred_updates(caller);
    return query select * from pgmind._export_links(caller);
    return query select * from pgmind._export_dismissed_tags(caller);

    return query
    select json_build_object('type', 'active_day', 'day', a.day)
    from pgmind._active_day as a
    where a.space = caller.space and caller.agent_id is null
    order by a.day;

    return next json_build_object('type', 'end');
end
$$;

comment on function pgmind.export is
'All that the caller may read of a space, from one snapshot, as records for pgmind.import. With `embeddings`, a
database that has the same model need not embed the texts again.';
