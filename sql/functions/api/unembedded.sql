create or replace function pgmind.unembedded(space text default null, top_k int default 100)
returns table (id bigint, content text)
language plpgsql stable security definer set search_path = pg_catalog, pg_temp as $$
declare
    caller constant pgmind._caller := pgmind._authorize_caller(space, 'admin');
begin
    perform pgmind._check_top_k(top_k);
    return query select * from pgmind._list_unembedded(caller.space, coalesce(top_k, 100));
end
$$;

comment on function pgmind.unembedded is
'Memories that have no vector yet, for a client to embed and pass to supply_embeddings. For admins.';
