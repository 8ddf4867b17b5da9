create or replace function pgmind.reembed_start(
    name text, dimensions int, queries vector[] default null, passages vector[] default null,
    location text default null
) returns void
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
begin
    perform pgmind._authorize_caller(null, 'admin');
    perform pgmind._start_reembed(name, dimensions, queries, passages, location);
end
$$;

comment on function pgmind.reembed_start is
'Begin a move to another model or width, with the arguments of register_model. "pgmind reembed" runs this and the
steps after it: reembed_next, reembed_supply, reembed_switch, reembed_clear and reembed_finish. For admins.';
