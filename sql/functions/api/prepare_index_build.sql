create or replace function pgmind.prepare_index_build(space text default null) returns table (statement text)
language sql security definer set search_path = pg_catalog, pg_temp as $$
    select s.statement
    from pgmind._authorize_caller($1, 'admin') as caller
    cross join pgmind._prepare_index_build(caller.space) as s (statement)
$$;

comment on function pgmind.prepare_index_build is
'The statements that rebuild the space''s vector index after a large load, which is faster than the "index" task of
maintain and blocks neither readers nor writers. Run them in order on this connection, outside a transaction, and run
the last one even after an error: it releases a session lock. No rows if a build would not be faster, if one is running,
if it would wait for a stalled transaction, or if the session''s role does not own the tables. For admins.';
