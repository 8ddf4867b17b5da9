create or replace function pgmind.reembed_clear(space text default null) returns int
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
begin
    return pgmind._clear_reembed_batch(pgmind._authorize_caller(space, 'admin'));
end
$$;

comment on function pgmind.reembed_clear is
'Delete the inactive model''s vectors for one batch of memories, and return the batch''s size; 0 when none is left.
After the switch it also rebuilds their edges. Before the switch it undoes reembed_supply. For admins.';
