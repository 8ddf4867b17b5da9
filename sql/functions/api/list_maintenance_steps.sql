create or replace function pgmind.list_maintenance_steps(space text default null, previous_tasks jsonb default null)
returns table (space text, action text)
language sql security definer set search_path = pg_catalog, pg_temp as $$
    select * from pgmind._continue_maintenance($1, $2)
$$;

comment on function pgmind.list_maintenance_steps is
'The next round of a maintenance loop, for one space or for all. Run each step in its own transaction: "maintain" calls
maintain(space, wait => true), "embed" calls unembedded and supply_embeddings, and "classify" calls
list_unclassified_pairs and supply_classifications. Then call this again with the round''s rows, as a JSON array of
{space, task, detail}, until it returns no rows. For admins.';
