create or replace function pgmind.embed_passages(texts text[], space text default null, model text default null)
returns table (item int, embedding jsonb)
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    current_model constant pgmind._model := (select m from pgmind._get_current_model() as m);
begin
    perform pgmind._authorize_caller(space, 'write');
    perform pgmind._check_model(model, current_model);
    if texts is null or array_ndims(texts) > 1 or array_position(texts, null) is not null then
        perform pgmind._raise_error('invalid', 'texts must be a one-dimensional array without nulls');
    elsif cardinality(texts) > 10000 or exists (select from unnest(texts) as t (value) where length(t.value) > 100000)
    then
        perform pgmind._raise_error('limit', 'the limit is 10,000 texts a call, of 100,000 characters each');
    elsif not pgmind._can_embed(current_model.location) then
        perform pgmind._raise_error('embedder', 'this database can''t embed text',
            'Add the PL/Python layer with "pgmind install", or embed in the client.');
    end if;
    return query
    select e.item, to_jsonb(e.vectors::text[])
    from pgmind._embed_texts(texts, 'passage', current_model) as e
    order by e.item;
end
$$;

comment on function pgmind.embed_passages is
'Embed up to 10,000 texts without storing them or taking a lock. `item` counts from 1, and `embedding` is the value
for an item of store_many. Call it first when one transaction will make several store_many calls.';
