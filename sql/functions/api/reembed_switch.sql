create or replace function pgmind.reembed_switch(model text default null) returns boolean
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    target pgmind._model;
begin
    perform pgmind._authorize_caller(null, 'admin');
    perform pgmind._pause_writers();
    target := pgmind._get_target_model(model);
    if exists (select from pgmind._list_unsupplied_spaces()) then
        return false;
    end if;

    update pgmind._model set is_current = false where is_current;
    update pgmind._model set is_current = true where id = target.id;
    perform pgmind._recount_spaces();
    perform pgmind._create_hnsw(target);
    return true;
end
$$;

comment on function pgmind.reembed_switch is
'Make the new model the current one, or return false if some memory still lacks its vector. Either way writers wait
until the transaction ends, so it can supply the last few and call this again. For admins.';
