create or replace function pgmind.reembed_status()
returns table (model text, dimensions int, in_database boolean, switched boolean)
language plpgsql stable security definer set search_path = pg_catalog, pg_temp rows 1 as $$
begin
    perform pgmind._authorize_caller(null, 'admin');
    return query
    select m.name, m.dimensions, pgmind._can_embed(m.location), o.is_switched
    from pgmind._get_inactive_model() as o
    inner join pgmind._model as m on m.is_current = o.is_switched;
end
$$;

comment on function pgmind.reembed_status is
'The model that the database is moving to, and whether it has switched yet. No row if it is not moving. For admins.';
