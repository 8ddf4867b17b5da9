create or replace function pgmind.reembed_supply(
    items jsonb default null, space text default null, model text default null
) returns int
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    batch_size constant int := 100;
    caller constant pgmind._caller := pgmind._authorize_caller(space, 'admin');
    target constant pgmind._model := pgmind._get_target_model(model);
    supplied_items pgmind._item[];
begin
    if items is not null then
        supplied_items := pgmind._parse_embeddings(items, target);
    elsif pgmind._can_embed(target.location) then
        supplied_items := pgmind._embed_items(array(
            select jsonb_populate_record(null::pgmind._item, to_jsonb(p))
            from pgmind._list_pending_reembed(caller.space, batch_size) as p
        ), target);
    else
        perform pgmind._raise_error('embedder', format('the database can''t run %s', target.name), 'Pass the items.');
    end if;

    perform pgmind._lock_and_get_memory(caller, null);
    perform pgmind._get_target_model(target.name);  -- another client may have switched or abandoned by now
    return pgmind._advance_reembed(caller.space, supplied_items, target);
end
$$;

comment on function pgmind.reembed_supply is
'Add the new model''s vectors for what reembed_next returned, as items with an id and an embedding, and return how
many were needed. Without items, the database embeds the next batch itself. For admins.';
