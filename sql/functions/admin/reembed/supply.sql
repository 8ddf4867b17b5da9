-- The first `max_rows` memories above the space's watermark.
create or replace function pgmind._list_pending_reembed(in_space text, max_rows int)
returns table (id bigint, audience bigint, content text)
language sql stable as $$
    select m.id, m.audience, m.content from pgmind._memory as m
    where m.space = in_space and m.id > (select pgmind._get_reembed_watermark(in_space))
    order by m.id
    limit max_rows
$$;

-- Converts JSON objects with an id and an embedding to items with an id and vectors.
create or replace function pgmind._parse_embeddings(items jsonb, model pgmind._model) returns pgmind._item[]
language plpgsql stable as $$
declare
    max_items constant int := 10000;
    element jsonb;
    item pgmind._item;
    parsed_items pgmind._item[] := '{}';
begin
    if jsonb_typeof(items) is distinct from 'array' then
        perform pgmind._raise_error('invalid', 'items must be a JSON array of objects');
    elsif jsonb_array_length(items) > max_items then
        perform pgmind._raise_error('limit', format('there are more than %s items', to_char(max_items, 'FM99,999')));
    end if;

    for element in select jsonb_array_elements(items) loop
        if element ->> 'id' is null or element ->> 'embedding' is null then
            raise null_value_not_allowed using message = 'it needs an id and an embedding';
        end if;
        item.id := element ->> 'id';
        item.vectors := pgmind._parse_vectors(element -> 'embedding', model);
        parsed_items := array_append(parsed_items, item);
    end loop;
    return parsed_items;
exception when data_exception then
    perform pgmind._raise_error('invalid',
        format('item %s: %s', cardinality(parsed_items) + 1, left(sqlerrm, 200)));
end
$$;

-- Inserts the vectors of `supplied_items` and raises the watermark. Memories that were forgotten or supplied in the
-- meantime are skipped. The caller holds the space lock.
create or replace function pgmind._advance_reembed(in_space text, supplied_items pgmind._item[], model pgmind._model)
returns int
language plpgsql as $$
declare
    ids constant bigint[] := array(select g.id from unnest(supplied_items) as g);
    max_id constant bigint := (select max(id) from unnest(ids) as id);
    items pgmind._item[] := '{}';
    item pgmind._item;
    memory record;
begin
    for memory in
        select p.id, p.audience from pgmind._list_pending_reembed(in_space, cardinality(ids) + 1) as p
        where p.id <= max_id
    loop
        item := supplied_items[array_position(ids, memory.id)];
        if item.id is null then
            perform pgmind._raise_error('invalid', format('memory %s is left out', memory.id),
                'Supply all that reembed_next returned, or the first of them.');
        end if;
        item.audience := memory.audience;
        items := array_append(items, item);
    end loop;

    if cardinality(items) > 0 then
        perform pgmind._add_vectors(in_space, items, model);
        insert into pgmind._reembed_state (space, through_id) values (in_space, item.id)
        on conflict (space) do update set through_id = excluded.through_id;
    end if;
    return cardinality(items);
end
$$;
