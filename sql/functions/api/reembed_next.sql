create or replace function pgmind.reembed_next(space text default null, top_k int default 100)
returns table (id bigint, content text)
language plpgsql stable security definer set search_path = pg_catalog, pg_temp as $$
declare
    caller constant pgmind._caller := pgmind._authorize_caller(space, 'admin');
begin
    perform pgmind._check_top_k(top_k), pgmind._get_target_model(null);
    return query select p.id, p.content from pgmind._list_pending_reembed(caller.space, coalesce(top_k, 100)) as p;
end
$$;

comment on function pgmind.reembed_next is
'The next memories that need a vector of the new model, for reembed_supply. For admins.';
