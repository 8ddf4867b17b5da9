create or replace function pgmind.list_unclassified_pairs(space text default null, top_k int default 100)
returns table (
    predecessor_id bigint, predecessor_content text, predecessor_tags text[],
    successor_id bigint, successor_content text, successor_tags text[]
)
language plpgsql stable security definer set search_path = pg_catalog, pg_temp as $$
declare
    caller constant pgmind._caller := pgmind._authorize_caller(space, 'admin');
begin
    perform pgmind._check_top_k(top_k);
    return query select * from pgmind._list_pending_pairs(caller.space, coalesce(top_k, 100));
end
$$;

comment on function pgmind.list_unclassified_pairs is
'The pairs of an earlier and a later memory that maintain has selected, newest first, for a client to classify and
pass to supply_classifications. maintain selects about 32 at a time. For admins.';
