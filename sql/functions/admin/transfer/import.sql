-- A record with no type is an item of store_many.
create or replace function pgmind._filter_records(records jsonb, types text[]) returns table (fields jsonb, ordinal int)
language sql immutable as $$
    select r.fields, r.n::int from jsonb_array_elements(records) with ordinality as r (fields, n)
    where types is null or coalesce(r.fields ->> 'type', 'item') = any(types)
$$;

create or replace function pgmind._build_rejection(ordinal int, problem text) returns pgmind._import_outcome
language sql immutable as $$
    select (ordinal, null, 'rejected', left(problem, 500))::pgmind._import_outcome
$$;

create or replace function pgmind._check_records(records jsonb) returns void
language plpgsql stable as $$
begin
    if jsonb_typeof(records) is distinct from 'array' then
        perform pgmind._raise_error('invalid', 'records must be a JSON array of objects');
    elsif jsonb_array_length(records) > 10000 then
        perform pgmind._raise_error(
            'limit', 'there are more than 10,000 records', 'Make several calls with the same run.'
        );
    end if;
    perform pgmind._raise_error('version',
        format('the export is in format %s, and this pgmind reads formats 1 to %s',
            coalesce(left(r.fields ->> 'format', 20), 'null'), pgmind._get_export_format()),
        'Upgrade pgmind in this database.')
    from pgmind._filter_records(records, '{pgmind}') as r
    where not exists (
        select from generate_series(1, pgmind._get_export_format()) as f where f::text = r.fields ->> 'format'
    );
end
$$;

-- Imports the records that are not memories or items, one at a time, and returns those that it rejects
-- and the memories that have left a document.
create or replace function pgmind._import_records(
    caller pgmind._caller, in_run uuid, records jsonb, before_memories boolean
)
returns setof pgmind._import_outcome
language plpgsql as $$
declare
    fields jsonb;
    ordinal int;
begin
    -- A link may refer to an item that has an `id` and a `key`.
    perform pgmind._map_id(caller, in_run, 'memory', r.fields ->> 'id', stored.id)
    from pgmind._filter_records(records, '{item}') as r
    cross join pgmind._find_imported_memory(caller, r.fields) as stored (id)
    where not before_memories and r.fields ->> 'id' is not null and stored.id is not null;

    for fields, ordinal in
        select * from pgmind._filter_records(records, null) as r
        where r.fields ->> 'type' not in ('item', 'memory')
            and (r.fields ->> 'type' in ('pgmind', 'agent', 'document')) = before_memories
    loop
        begin
            case fields ->> 'type'
                when 'agent' then perform pgmind._import_agent(caller, in_run, fields);
                when 'document' then
                    return query select ordinal, pgmind._import_document(caller, fields), 'removed', null::text;
                when 'directory' then
                    return query select ordinal, pgmind._import_directory(caller, fields), 'removed', null::text;
                when 'restatement' then perform pgmind._import_restatement(caller, in_run, fields);
                when 'version' then perform pgmind._import_version(caller, in_run, fields);
                when 'rival' then perform pgmind._import_inferred_update(caller, in_run, fields);
                when 'link' then perform pgmind._import_link(caller, in_run, fields);
                when 'dismissed_tag' then perform pgmind._import_dismissed_tag(caller, in_run, fields);
                when 'active_day' then perform pgmind._import_active_day(caller, fields);
                when 'pgmind', 'end' then  -- and whatever an abandoned import left
                    delete from pgmind._import_id as i
                    where i.space = caller.space and (i.run = in_run or i.mapped_at < now() - interval '7 days');
                else
                    perform pgmind._raise_error(
                        'invalid', format('"%s" is not a record type', left(fields ->> 'type', 60))
                    );
            end case;
        exception when data_exception or sqlstate 'PM000' then
            return next pgmind._build_rejection(ordinal, sqlerrm);
        end;
    end loop;
end
$$;

-- Whether importing an item or a "memory" record would certainly store nothing.
create or replace function pgmind._is_record_imported(caller pgmind._caller, fields jsonb) returns boolean
language plpgsql stable as $$
declare
    item pgmind._item;
begin
    if coalesce(fields ->> 'type', 'item') = 'item' then
        return pgmind._find_imported_memory(caller, fields) is not null
            or fields ->> 'external_id' is not null and pgmind._find_unchanged_record(caller, pgmind._parse_item(
                caller, fields - '{type,id,key,previous_key,embedding}'::text[], '',
                pgmind._normalize_time_zone((pgmind._get_settings(caller.space)).time_zone), null
            )) is not null;
    end if;

    -- Only the import itself can map the author of a private memory.
    item := pgmind._parse_record_item(caller, fields - 'embedding', null);
    return item.audience = 0 and exists (
        select from pgmind._get_memory(caller.space, pgmind._find_existing_memory(caller, null, null, item)) as m
        where m.replaced_at is not distinct from (pgmind._parse_record_state(fields)).replaced_at
    );
exception when data_exception or sqlstate 'PM000' then
    return false;
end
$$;
