create or replace function pgmind.reembed_spaces() returns table (space text, reached bigint, pending bigint)
language plpgsql stable security definer set search_path = pg_catalog, pg_temp as $$
begin
    perform pgmind._authorize_caller(null, 'admin');
    return query select * from pgmind._get_reembed_progress() as p order by p.space collate "C";
end
$$;

comment on function pgmind.reembed_spaces is
'For each space, how many memories a change of model has reached and not yet cleared, and how many it has not.
For admins.';
