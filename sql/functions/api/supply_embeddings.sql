create or replace function pgmind.supply_embeddings(items jsonb, space text default null, model text default null)
returns int
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    caller constant pgmind._caller := pgmind._authorize_caller(space, 'admin');
    current_model constant pgmind._model := (select m from pgmind._get_current_model() as m);
    checked pgmind._item[];
begin
    perform pgmind._check_model(model, current_model);
    checked := pgmind._parse_embeddings(items, current_model);
    perform pgmind._lock_and_get_memory(caller, null);
    return pgmind._attach_vectors(caller.space, checked, current_model);
end
$$;

comment on function pgmind.supply_embeddings is
'Give memories the vectors that they lack, and return how many that was. Each item has an id, and an embedding as in
store_many. For admins.';
