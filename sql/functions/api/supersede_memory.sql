create or replace function pgmind.supersede_memory(id bigint, replaced_by bigint, space text default null)
returns boolean
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    caller constant pgmind._caller := pgmind._authorize_caller(space, 'write');
    old pgmind._memory;
    new pgmind._memory;
begin
    if id is null or replaced_by is null or id = replaced_by then
        perform pgmind._raise_error('invalid', 'id and replaced_by must be the ids of two different memories');
    end if;
    old := pgmind._require_memory(caller, id);
    new := pgmind._require_memory(caller, replaced_by);
    if pgmind._is_earlier_version(new, old) then
        perform pgmind._raise_error('invalid', format('memory %s is an earlier version of memory %s', replaced_by, id),
            'To make the earlier version live again, use retract_memory or restore.');
    end if;
    return pgmind._supersede_version(caller, id, replaced_by, new.valid_from, new.valid_from, '');
end
$$;

comment on function pgmind.supersede_memory is
'Confirm that the stored memory `replaced_by` replaces memory `id`. False if it already does. If `id` has another
successor, the later of the two replaces the earlier.';
