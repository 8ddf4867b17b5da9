create or replace function pgmind.restore(id bigint, space text default null) returns boolean
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    caller constant pgmind._caller := pgmind._authorize_caller(space, 'write');
begin
    return pgmind._restore_memory(caller, pgmind._require_memory(caller, id));
end
$$;

comment on function pgmind.restore is
'Undo the replacement of a memory, so that it is live beside its successor, and dismiss for good the inferred updates
that mark it as outdated. False if there was neither.';
