create or replace function pgmind.forget_memories(ids bigint[], space text default null, dry_run boolean default true)
returns table (id bigint, content text, state text, action text)
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
begin
    return query
    select * from pgmind._forget_listed(pgmind._authorize_caller(space, 'write'), ids, dry_run is not false);
end
$$;

comment on function pgmind.forget_memories is
'Forget each of `ids`, and return those memories and their earlier versions. `action` is `deleted`, `withdrawn` (only
the caller''s statement is deleted, and other authors'' stay) or `kept` (another author''s). Nothing changes unless
`dry_run` is false. Then pass the ids that the dry run did not keep: the call fails if it would change any other.';
