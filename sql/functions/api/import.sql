create or replace function pgmind.import(
    records jsonb, space text default null, run text default null, model text default null
) returns table (item int, id bigint, action text, problem text)
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    caller constant pgmind._caller := pgmind._authorize_caller(space, 'write');
    own_run constant uuid := pgmind._compute_digest(jsonb_build_array(caller.agent_id, run));
    current_model pgmind._model;
begin
    perform pgmind._check_records(records);
    perform pgmind._lock_space(caller.space);
    current_model := (select m from pgmind._get_current_model() as m);
    perform pgmind._check_model_is_current(current_model);
    perform pgmind._check_model(model, current_model);
    perform pgmind._check_model(header.fields ->> 'model', current_model)
    from pgmind._filter_records(records, '{pgmind}') as header
    where model is null and records @? '$[*].embedding ? (@ != null)';

    return query select * from pgmind._import_records(caller, own_run, records, true);
    return query select * from pgmind._import_memories(caller, own_run, records, current_model);
    return query select * from pgmind._import_items(caller, records, current_model);
    return query select * from pgmind._import_records(caller, own_run, records, false);
end
$$;

comment on function pgmind.import is
'Take up to 10,000 records of pgmind.export, or items of store_many with an `external_id` or a `key` that keeps each
from being stored twice. Give the calls of one file the same `run`, in order. There is a row for each memory, whose
action is store''s or "known", and for each record that was "rejected", with its problem; `item` counts from 1.
A `document` record lists the keys of a file''s items, so that edited and removed ones become history. It
gets a row, with the action "removed", for each memory that becomes history without a successor.';
