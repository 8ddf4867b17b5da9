-- The filter arguments of recall, why_not, recent, browse, list_memories and forget_matching.

create or replace function pgmind._parse_metadata_path(metadata_path text) returns jsonpath
language plpgsql stable strict as $$
declare
    path jsonpath;
begin
    perform pgmind._check_length('metadata_path', metadata_path, 10000);
    path := metadata_path;
    -- A predicate yields one boolean or null for any document. Any other path would silently match nothing.
    if jsonb_path_query_array_tz('{}', path, silent => true) not in ('[true]', '[false]', '[null]') then
        perform pgmind._raise_error('invalid', 'metadata_path must be a jsonpath predicate',
            'Write a condition, such as $.priority >= 3, $.is_open == true or exists($.ticket).');
    end if;
    return path;
exception when syntax_error or data_exception or undefined_object or feature_not_supported then
    perform pgmind._raise_error('invalid', 'metadata_path is not a valid jsonpath: ' || sqlerrm);
end
$$;

-- Validates a call's filter arguments. An empty value is no filter. _bind_filters completes the result.
create or replace function pgmind._build_filters(
    tags text[], category text, since timestamptz, until timestamptz, discovered_since date, discovered_until date,
    as_of timestamptz, any_tags text[], exclude_tags text[], metadata jsonb, metadata_path text, thread text,
    speaker text, source text, inferred_tags boolean
) returns pgmind._filters
language plpgsql stable as $$
declare
    filters pgmind._filters;
begin
    filters.has_conditions := false;
    if num_nonnulls(
        tags, category, since, until, discovered_since, discovered_until, as_of, any_tags, exclude_tags, metadata,
        metadata_path, thread, speaker, source
    ) = 0 then
        return filters;
    end if;

    perform pgmind._check_category(category);
    if jsonb_typeof(metadata) not in ('object', 'null') then
        perform pgmind._raise_error('invalid', 'the metadata filter must be a JSON object');
    end if;
    filters.as_of := as_of;
    filters.tags := case when tags <> '{}' then nullif(pgmind._parse_tags(tags), '{}') end;
    filters.any_tags := case when any_tags <> '{}' then nullif(pgmind._parse_tags(any_tags), '{}') end;
    filters.exclude_tags := case when exclude_tags <> '{}' then nullif(pgmind._parse_tags(exclude_tags), '{}') end;
    filters.inferred_tags := inferred_tags is not false;
    filters.category := category;
    filters.since := since;
    filters.until := until;
    filters.discovered_since := discovered_since;
    filters.discovered_until := discovered_until;
    filters.metadata := nullif(nullif(metadata, '{}'), 'null');
    filters.metadata_path := pgmind._parse_metadata_path(nullif(btrim(metadata_path), ''));
    filters.thread := nullif(thread, '');
    filters.speaker := nullif(speaker, '');
    filters.source := nullif(source, '');
    filters.has_conditions := pgmind._count_selecting_filters(filters) > 0 or filters.exclude_tags is not null;
    return filters;
end
$$;

-- The space's time zone as a value of Postgres's `timezone` setting, which takes an abbreviation such as PST in hours.
create or replace function pgmind._get_time_zone_setting(in_space text) returns text
language plpgsql stable set timezone = 'UTC' as $$
declare
    time_zone constant text := pgmind._normalize_time_zone((pgmind._get_settings(in_space)).time_zone);
begin
    return set_config('timezone', time_zone, true);
exception when invalid_parameter_value then
    return date_part('epoch', (now() at time zone time_zone) - (now() at time zone 'UTC')) / 3600;
end
$$;

-- Applies `filters` to the memories of `audiences` in one space.
create or replace function pgmind._bind_filters(filters pgmind._filters, in_space text, audiences bigint[])
returns pgmind._filters
language plpgsql stable as $$
begin
    filters.space := in_space;
    filters.audiences := coalesce(audiences, '{}');
    if filters.metadata_path::text ~ '\.(date|time)\w*\(' then
        filters.time_zone := pgmind._get_time_zone_setting(in_space);
    end if;
    return filters;
end
$$;

-- How many filters are set, apart from exclude_tags.
create or replace function pgmind._count_selecting_filters(filters pgmind._filters) returns int
language sql immutable as $$
    select num_nonnulls(
        filters.as_of, filters.tags, filters.any_tags, filters.category, filters.since, filters.until,
        filters.discovered_since, filters.discovered_until, filters.metadata, filters.metadata_path, filters.thread,
        filters.speaker, filters.source
    )
$$;
