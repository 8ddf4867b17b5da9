create or replace function pgmind.apply_retag(changes jsonb, space text default null, prune boolean default false)
returns bigint
language plpgsql security definer set search_path = pg_catalog, pg_temp set work_mem = '32MB' as $$
begin
    perform pgmind._authorize_caller(space, 'read');
    return pgmind._apply_tag_changes(pgmind._authorize_caller(space, 'write'), coalesce(changes, '[]'), prune is true);
end
$$;

comment on function pgmind.apply_retag is
'Make only the listed changes of a retag dry run with the same `prune`, and return the number of memories changed.
`changes` is an array of `{id, added, removed, dismissed}`, each but `id` an optional array of tags. A dismissed tag is
never inferred for that memory again. It fails, and changes nothing, if retag no longer proposes one of the changes.';
