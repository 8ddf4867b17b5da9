create or replace function pgmind.model_width(name text, location text) returns int
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
begin
    perform pgmind._authorize_caller(null, 'admin');
    if location is null then
        perform pgmind._raise_error('embedder', 'the model has no location on the server');
    elsif not pgmind._can_embed(location) then
        perform pgmind._raise_error('embedder', 'location can''t be used: this database has no PL/Python embedder',
            'Leave the location out, and the Python client will supply the vectors.');
    end if;
    return (select max(dimensions) from pgmind._measure_model_dimensions(name, location) as dimensions);
end
$$;

comment on function pgmind.model_width is
'Load a model from a directory on the server, and return the dimensions of its vectors. For admins.';
