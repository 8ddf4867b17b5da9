-- Dropping an index blocks readers, and so does waiting for its lock behind a long transaction such as pg_dump, hence
-- the lock timeout.
create or replace function pgmind.reembed_finish() returns boolean
language plpgsql security definer set search_path = pg_catalog, pg_temp set lock_timeout = '100ms' as $$
begin
    perform pgmind._authorize_caller(null, 'admin');
    perform pgmind._pause_writers();
    if exists (select from pgmind._list_uncleared_spaces()) then
        perform pgmind._raise_error('invalid', 'some memories still have vectors of both models',
            'Call reembed_clear on each space until it returns 0.');
    end if;

    perform pgmind._drop_hnsw(o.model) from pgmind._get_inactive_model() as o;
    delete from pgmind._reembed_state;
    delete from pgmind._model where not is_current;
    return true;
exception when lock_not_available then
    return false;
end
$$;

comment on function pgmind.reembed_finish is
'End a change of model by dropping the one that is not current, with its index. Returns false, rather than block
recall, while another transaction is using the vectors. For admins.';
