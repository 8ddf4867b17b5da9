-- The embedding model: lookup, validation of vectors, and calls to the PL/Python embedder.

create or replace function pgmind._get_current_model() returns setof pgmind._model
language sql stable as $$
    select * from pgmind._model where is_current
$$;

-- Whether the database can run a model stored at `location`. The PL/Python layer defines _run_embedder.
create or replace function pgmind._can_embed(location text) returns boolean
language sql stable as $$
    select location is not null and to_regproc('pgmind._run_embedder') is not null
$$;

-- Raises unless the client's model `name`, if given, is the database's.
create or replace function pgmind._check_model(name text, model pgmind._model) returns void
language plpgsql stable as $$
begin
    if name <> model.name then
        perform pgmind._raise_error('model',
            format('the database uses the model %s, and this client uses %s', model.name, name),
            'Vectors of different models can''t be compared. Use the database''s model.');
    end if;
end
$$;

-- Called after taking the space lock, because reembed may have switched models while the writer waited for it.
create or replace function pgmind._check_model_is_current(model pgmind._model) returns void
language plpgsql as $$
begin
    if current_setting('transaction_isolation') <> 'read committed' then
        perform from pgmind._model where is_current for share;  -- fails if the snapshot predates a switch
    end if;
    perform pgmind._raise_error('model',
        format('the database changed to the model %s during this call', m.name), 'Try again.')
    from pgmind._get_current_model() as m
    where m.id <> model.id;
end
$$;

-- Checks the dimensions and the norm of a caller's embedding, and returns it as a unit vector.
create or replace function pgmind._validate_vector(embedding pgmind._floatvec, model pgmind._model)
returns pgmind._halfvec
language plpgsql stable as $$
begin
    if pgmind._get_dimensions(embedding) <> model.dimensions then
        perform pgmind._raise_error('model', format(
            'the embedding has %s dimensions, and the database''s model, %s, has %s',
            pgmind._get_dimensions(embedding), model.name, model.dimensions
        ));
    elsif pgmind._dot_product(embedding, embedding) in (0, 'infinity') then
        perform pgmind._raise_error('invalid', 'the embedding has no direction: its norm is zero or overflows');
    end if;
    return pgmind._normalize_vector(embedding);
end
$$;

-- Returns one row per text, with one vector per window. `kind` is 'query' or 'passage'.
create or replace function pgmind._embed_texts(texts text[], kind text, model pgmind._model)
returns table (item int, vectors pgmind._halfvec[])
language plpgsql as $$
begin
    return query
    select e.item, array_agg(e.embedding::pgmind._halfvec order by e.part)
    from pgmind._run_embedder(texts, kind, model.name, model.location) as e
    group by e.item;
end
$$;

-- Like _embed_texts, for one text.
create or replace function pgmind._embed_text(content text, kind text, model pgmind._model) returns pgmind._halfvec[]
language plpgsql as $$
begin
    return array(
        select e.embedding::pgmind._halfvec
        from pgmind._run_embedder(array[content], kind, model.name, model.location) as e
    );
end
$$;

-- Starts to embed `texts` and returns at once, so that SQL that needs no vector runs in parallel with the model.
-- The next call of _embed_text or _embed_texts collects the result, if it has the same arguments.
create or replace function pgmind._prefetch_embeddings(texts text[], kind text, model pgmind._model) returns void
language plpgsql as $$
begin
    if pgmind._can_embed(model.location) then
        perform from pgmind._run_embedder(texts, kind, model.name, model.location, is_prefetch => true);
    end if;
end
$$;

create or replace function pgmind._prefetch_embedding(content text, kind text, model pgmind._model) returns void
language sql as $$
    select pgmind._prefetch_embeddings(array[content], kind, model)
$$;

create or replace function pgmind._raise_keyword_only_notice(consequence text) returns void
language plpgsql stable as $$
begin
    raise notice 'pgmind: this database can''t embed text, so %', consequence
        using hint = 'Pass an embedding, use the Python client, or add the PL/Python layer with "pgmind install".';
end
$$;
