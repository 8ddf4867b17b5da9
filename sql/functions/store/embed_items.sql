-- Fills in the vectors that the caller omitted, if this database can embed text.
create or replace function pgmind._embed_items(items pgmind._item[], model pgmind._model) returns pgmind._item[]
language plpgsql as $$
declare
    texts constant text[] := array(select i.content from unnest(items) as i where i.vectors is null);
    embedded_items pgmind._item[] := '{}';
    embeddings refcursor;
    item pgmind._item;
begin
    if cardinality(texts) = 0 then
        return items;
    elsif not pgmind._can_embed(model.location) then
        perform pgmind._raise_keyword_only_notice('the memory is found by keyword until "pgmind maintain" embeds it');
        return items;
    end if;

    open embeddings for select e.vectors from pgmind._embed_texts(texts, 'passage', model) as e order by e.item;
    foreach item in array items loop
        if item.vectors is null then
            fetch embeddings into item.vectors;
        end if;
        embedded_items := array_append(embedded_items, item);
    end loop;
    close embeddings;
    return embedded_items;
end
$$;

/*
Returns whether the items' vectors should be collected only when they are needed, and if so starts to compute them. The
model then runs in parallel with the inserts that need no vector.

A bulk write collects them before it takes the space lock. A single item collects them under the lock, which
`max_length` keeps brief. If it repeats a stored statement, it will probably reinforce that memory and need no vector.
*/
create or replace function pgmind._defer_embedding(in_space text, items pgmind._item[], model pgmind._model)
returns boolean
language plpgsql as $$
declare
    max_length constant int := 1000;
    item constant pgmind._item := items[1];
begin
    if cardinality(items) > 1 then
        if not pgmind._is_bulk_write(cardinality(items)) then
            return false;
        end if;
        perform pgmind._prefetch_embeddings(array_agg(i.content), 'passage', model)
        from unnest(items) as i
        where i.vectors is null
        having count(*) > 0;
        return found;
    elsif item.vectors is not null or length(item.content) > max_length then
        return false;
    end if;
    perform pgmind._prefetch_embedding(item.content, 'passage', model)
    where not (item.thread is null and item.deduplicate and exists (
        select from pgmind._memory as m where m.space = in_space and m.fingerprint = item.fingerprint
    ));
    return true;
end
$$;
