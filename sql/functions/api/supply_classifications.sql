create or replace function pgmind.supply_classifications(
    items jsonb, space text default null, threshold float8 default 0.5
) returns jsonb
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    caller constant pgmind._caller := pgmind._authorize_caller(space, 'admin');
    counts jsonb;
begin
    perform pgmind._check_classifications(items, threshold);
    counts := pgmind._record_classifications(caller.space, items, threshold);
    update pgmind._update_feed as f set is_client_classified = true
    where f.space = caller.space and not f.is_client_classified;
    perform pgmind._publish_updates(caller.space);
    return counts || jsonb_build_object(
        'more', exists (select from pgmind._list_update_backlogs() as b where b.space = caller.space collate "C")
    );
end
$$;

comment on function pgmind.supply_classifications is
'Record the results for pairs from list_unclassified_pairs. Each item has predecessor_id, successor_id and probability;
one of at least `threshold` becomes an inferred update. Returns the detail of a "classify" task. For admins.';
