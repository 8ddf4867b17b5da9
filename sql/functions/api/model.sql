create or replace function pgmind.model()
returns table (name text, dimensions int, calibrated boolean, in_database boolean, location text)
language sql stable security definer set search_path = pg_catalog, pg_temp as $$
    select
        m.name, m.dimensions, m.centroid is not null, pgmind._can_embed(m.location),
        (select m.location from pgmind.whoami() as w where w.is_admin)
    from pgmind._get_current_model() as m
$$;

comment on function pgmind.model is
'The embedding model of this database, and whether the database can run it itself.';
