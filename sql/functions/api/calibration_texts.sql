create or replace function pgmind.calibration_texts() returns table (query text, passage text)
language sql immutable security definer set search_path = pg_catalog, pg_temp as $$
    select * from pgmind._list_calibration_texts()
$$;

comment on function pgmind.calibration_texts is
'Questions with their answers, on unrelated topics. register_model measures a model by their vectors.';
