create or replace function pgmind.imported(records jsonb, space text default null) returns setof int
language plpgsql stable security definer set search_path = pg_catalog, pg_temp set timezone = 'UTC' as $$
declare
    caller constant pgmind._caller := pgmind._authorize_caller(space, 'write');
begin
    perform pgmind._check_records(records);
    return query
    select r.ordinal from pgmind._filter_records(records, '{item,memory}') as r
    where pgmind._is_record_imported(caller, r.fields);
end
$$;

comment on function pgmind.imported is
'The positions, from 1, of the records that pgmind.import already knows, so that a client need not embed them.';
