-- Raw cosines are not comparable across models. A fixed set of questions and answers gives the model's centroids, and
-- the mean centred cosine of unrelated and of related pairs.
create or replace function pgmind._compute_calibration(queries pgmind._floatvec[], passages pgmind._floatvec[])
returns table (centroid pgmind._floatvec, query_centroid pgmind._floatvec, unrelated float8, related float8)
language sql stable as $$
    with pairs as materialized (
        select
            n, pgmind._normalize_vector(pair.query)::pgmind._floatvec as query,
            pgmind._normalize_vector(pair.passage) as passage
        from unnest(queries, passages) with ordinality as pair (query, passage, n)
    ),

    centroids as materialized (
        select
            pgmind._scale_vector(pgmind._sum_vectors(passage::pgmind._floatvec), 1.0 / count(*))::pgmind._floatvec
                as centroid,
            pgmind._scale_vector(pgmind._sum_vectors(query), 1.0 / count(*))::pgmind._floatvec as query_centroid
        from pairs
    ),

    probes as materialized (
        select n, pgmind._build_probe(
            pgmind._normalize_vector(pgmind._subtract_vectors(query, query_centroid)), centroid
        ) as probe
        from pairs
        cross join centroids
    )

    select
        (select centroid from centroids),
        (select query_centroid from centroids),
        avg(pgmind._compute_cosine(probe, passage)) filter (where probes.n <> pairs.n),
        avg(pgmind._compute_cosine(probe, passage)) filter (where probes.n = pairs.n)
    from probes
    cross join pairs
$$;

create or replace function pgmind._embed_calibration_texts(kind text, model pgmind._model)
returns pgmind._floatvec[]
language sql as $$
    select array_agg(e.vectors[1]::pgmind._floatvec order by e.item)
    from pgmind._embed_texts(
        array(select case kind when 'query' then query else passage end from pgmind._list_calibration_texts()),
        kind, model
    ) as e
$$;

-- Returns `model` with its calibration, computed from the vectors of calibration_texts(). If `queries` is null, the
-- database embeds the texts itself where it can.
create or replace function pgmind._calibrate_model(model pgmind._model, queries vector[], passages vector[])
returns pgmind._model
language plpgsql as $$
declare
    pair_count constant int := (select count(*) from pgmind._list_calibration_texts());
    min_separation constant float8 := 0.05;
begin
    if queries is null and pgmind._can_embed(model.location) then
        queries := pgmind._embed_calibration_texts('query', model);
        passages := pgmind._embed_calibration_texts('passage', model);
    end if;
    if queries is not null then
        if (cardinality(queries), cardinality(passages)) is distinct from (pair_count, pair_count) then
            perform pgmind._raise_error('invalid',
                format('queries and passages must each hold the %s vectors of pgmind.calibration_texts()', pair_count));
        end if;
        perform pgmind._validate_vector(v, model) from unnest(queries || passages) as v;
        select * into model.centroid, model.query_centroid, model.unrelated, model.related
        from pgmind._compute_calibration(queries::pgmind._floatvec[], passages::pgmind._floatvec[]);
        if model.related < model.unrelated + min_separation then
            perform pgmind._raise_error('invalid',
                'the queries are no closer to their own passages than to the others',
                'Keep the vectors in the order of pgmind.calibration_texts().');
        end if;
    end if;
    return model;
end
$$;

create or replace function pgmind._check_new_model(name text, dimensions int) returns void
language plpgsql stable as $$
declare
    max_dimensions constant int := 3072;
begin
    perform pgmind._check_text('name', name);
    if dimensions is null or dimensions not between 1 and max_dimensions then
        perform pgmind._raise_error('limit',
            format('dimensions is %s, and must be from 1 to %s', dimensions, to_char(max_dimensions, 'FM9,999')));
    end if;
end
$$;

-- Records and calibrates the model. A different model replaces the current one only while no vector is stored.
create or replace function pgmind._register_model(
    name text, dimensions int, queries vector[], passages vector[], location text
) returns void
language plpgsql as $$
declare
    model pgmind._model;
begin
    perform pgmind._check_new_model(name, dimensions);

    select * into model from pgmind._get_current_model();
    if (model.name, model.dimensions) <> (name, dimensions) then
        perform pgmind._pause_writers();  -- no writer may add a vector meanwhile
        if exists (select 1 from pgmind._vector) or exists (select 1 from pgmind._model where not is_current) then
            perform pgmind._raise_error('model', format(
                'the database holds vectors of %s (%s wide), not of %s (%s wide)',
                model.name, model.dimensions, name, dimensions
            ), '"pgmind reembed" moves to another model.');
        end if;
        perform pgmind._drop_hnsw(model);
        delete from pgmind._model as m where m.id = model.id;
        insert into pgmind._model (id, name, dimensions, is_current) values (model.id + 1, name, dimensions, true)
        returning * into model;
        perform pgmind._create_hnsw(model);
    end if;

    model.location := coalesce(location, model.location);
    model := pgmind._calibrate_model(model, queries, passages);
    update pgmind._model as m
    set (location, centroid, query_centroid, unrelated, related)
        = (model.location, model.centroid, model.query_centroid, model.unrelated, model.related)
    where m.id = model.id;
end
$$;
