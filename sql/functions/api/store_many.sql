create or replace function pgmind.store_many(items jsonb, space text default null, model text default null)
returns table (id bigint, action text, similar_ids bigint[])
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    caller constant pgmind._caller := pgmind._authorize_caller(space, 'write');
begin
    perform pgmind._check_batch('items', items);
    return query select * from unnest(pgmind._parse_and_store_items(caller, items, model));
end
$$;

comment on function pgmind.store_many is
'Store up to 10,000 memories, all or none, with the same outcome as one store after another. Each item is an object
with store''s arguments but space. `model` names the model of any embeddings given, to have it checked.';
