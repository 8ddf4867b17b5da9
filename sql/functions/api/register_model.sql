create or replace function pgmind.register_model(
    name text, dimensions int, queries vector[] default null, passages vector[] default null,
    location text default null
) returns void
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
begin
    perform pgmind._authorize_caller(null, 'admin');
    perform pgmind._register_model(name, dimensions, queries, passages, location);
end
$$;

comment on function pgmind.register_model is
'Record and calibrate the embedding model. Pass the vectors of calibration_texts(), or the directory on the server from
which PL/Python can load the model. Another model is refused once vectors are stored. For admins.';
