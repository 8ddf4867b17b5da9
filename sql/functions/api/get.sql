-- requires: views
create or replace function pgmind.get(id bigint default null, space text default null, external_id text default null)
returns setof pgmind.memories
language plpgsql stable security definer set search_path = pg_catalog, pg_temp rows 1 as $$
declare
    caller constant pgmind._caller := pgmind._authorize_caller(space, 'read');
    found_id bigint := id;
begin
    if id is not null and external_id is not null then
        perform pgmind._raise_error('invalid', 'pass either id or external_id, not both');
    elsif external_id is not null then
        found_id := pgmind._find_record(caller, external_id);
    end if;
    return query select * from pgmind.memories as m where m.space = caller.space and m.id = found_id;
end
$$;

comment on function pgmind.get is
'One memory, whether live, replaced or expired: by `id`, or the current version of an `external_id`. No row if there is
none.';
