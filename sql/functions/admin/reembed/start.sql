/*
A change of model, in steps that each commit. Recall and store use only the current model throughout.

    start            adds the target model beside the current one, with empty indexes
    next, supply     raise each space's watermark in _reembed_state; memories below it have a vector of both models
    switch           makes the target model current, once every watermark has reached the last memory
    clear            lowers the watermarks, deleting the vectors of the inactive model
    finish           drops the inactive model

To abandon a change, clear and finish without switching.
*/

-- The target model or, after the switch, the previous one. Model ids ascend, which distinguishes the two cases.
create or replace function pgmind._get_inactive_model() returns table (model pgmind._model, is_switched boolean)
language sql stable as $$
    select other, other.id < c.id
    from pgmind._model as other
    cross join pgmind._get_current_model() as c
    where not other.is_current
$$;

create or replace function pgmind._get_target_model(name text) returns pgmind._model
language plpgsql stable as $$
declare
    target constant pgmind._model := (select o.model from pgmind._get_inactive_model() as o where not o.is_switched);
begin
    if target.id is null or name <> target.name then
        perform pgmind._raise_error('model',
            format('the database is not moving to %s', coalesce(name, 'another model')),
            'pgmind.reembed_status() shows the change in progress.');
    end if;
    return target;
end
$$;

create or replace function pgmind._get_reembed_watermark(in_space text) returns bigint
language sql stable as $$
    select coalesce((select t.through_id from pgmind._reembed_state as t where t.space = in_space), 0)
$$;

create or replace function pgmind._measure_model_dimensions(name text, location text) returns setof int
language plpgsql stable as $$
begin
    return query
    select pgmind._get_dimensions(e.embedding::pgmind._floatvec)
    from pgmind._run_embedder('{test}', 'query', name, location) as e;
end
$$;

create or replace function pgmind._get_reembed_progress() returns table (space text, reached bigint, pending bigint)
language sql stable as $$
    select k.space, k.memories - above.memories, above.memories
    from (select c.space, sum(c.memories)::bigint as memories from pgmind._corpus as c group by c.space) as k
    cross join lateral (
        select count(*) as memories from pgmind._memory as m
        where m.space = k.space and m.id > (select pgmind._get_reembed_watermark(k.space))
    ) as above
$$;

-- Adds the target model beside the current one, calibrated and with empty indexes.
create or replace function pgmind._start_reembed(
    name text, dimensions int, queries vector[], passages vector[], location text
) returns void
language plpgsql as $$
declare
    target pgmind._model;
    current_model pgmind._model;
begin
    perform pgmind._check_new_model(name, dimensions);
    target.name := name;
    target.dimensions := dimensions;
    target.location := location;
    target.is_current := false;
    target := pgmind._calibrate_model(target, queries, passages);
    if target.centroid is null then
        perform pgmind._raise_error('invalid', 'the new model needs calibrating',
            'Give the vectors of pgmind.calibration_texts(), or a location that the database can run it from.');
    end if;

    perform pgmind._pause_writers();
    select * into current_model from pgmind._get_current_model();
    if exists (select from pgmind._get_inactive_model()) then
        perform pgmind._raise_error('model', 'a change of model is already under way',
            '"pgmind reembed" completes it, and "pgmind reembed --abandon" cancels it.');
    elsif (current_model.name, current_model.dimensions) = (name, dimensions) then
        perform pgmind._raise_error('invalid', format('the database already uses %s', name));
    end if;

    target.id := current_model.id + 1;
    insert into pgmind._model select target.*;
    perform pgmind._create_hnsw(target);
    perform pgmind._create_hnsw(current_model);  -- _scan_hnsw is generated for the model passed last
end
$$;
