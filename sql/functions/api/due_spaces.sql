create or replace function pgmind.due_spaces() returns table (space text, unembedded bigint)
language plpgsql stable security definer set search_path = pg_catalog, pg_temp as $$
begin
    perform pgmind._authorize_caller(null, 'admin');
    return query select * from pgmind._list_space_backlogs() order by 1;
end
$$;

comment on function pgmind.due_spaces is
'The spaces that have maintenance due, and how many vectors each lacks. For admins.';
