-- Declared immutable so that the planner folds it to a constant.
create or replace function pgmind._get_default_settings() returns pgmind._default_settings
language sql immutable as $$
    select * from pgmind._default_settings
$$;

-- The effective settings: the space's values override the database's, which override the defaults.
create or replace function pgmind._get_settings(space text) returns pgmind._default_settings
language plpgsql stable as $$
declare
    overrides jsonb;
begin
    select i.settings
        || coalesce((select s.settings from pgmind._space as s where s.space = _get_settings.space), '{}')
    into overrides
    from pgmind._install as i
    where i.only_row;
    return jsonb_populate_record(pgmind._get_default_settings(), overrides);
end
$$;

create or replace function pgmind._get_default_time_zone() returns text
language sql stable as $$
    select (pgmind._get_settings(null)).time_zone
$$;

-- Validates `value` for the setting `name`, and returns it as JSON of the setting's type. Null resets the setting.
create or replace function pgmind._parse_setting(name text, value text) returns jsonb
language plpgsql stable as $$
declare
    defaults constant pgmind._default_settings := pgmind._get_default_settings();
begin
    if name is null or not to_jsonb(defaults) ? name then
        perform pgmind._raise_error('invalid', format('there is no setting "%s"', name),
            'pgmind.settings() and "pgmind config" list them.');
    elsif value is null then
        return null;
    elsif name = 'time_zone' then
        perform pgmind._normalize_time_zone(value);
    elsif name = 'ignored_metadata_keys' then  -- a JSON array, an array literal or a comma-separated list
        return to_jsonb(case left(ltrim(value), 1)
            when '[' then array(select k from jsonb_array_elements_text(value::jsonb) as k where k is not null)
            when '{' then array(select k from unnest(value::text[]) as k where k is not null)
            else array(select btrim(k) from string_to_table(value, ',') as k where btrim(k) <> '')
        end);
    elsif name = 'language' then
        value := lower(value);
        perform pgmind._check_choice(name, value, array(
            select replace(dictname, '_stem', '') from pg_ts_dict
            where dictnamespace = 'pg_catalog'::regnamespace order by 1
        ));
    end if;
    return to_jsonb(jsonb_populate_record(defaults, jsonb_build_object(name, value))) -> name;
exception
    when check_violation then
        perform pgmind._raise_error('invalid', format('%s is out of range for %s', value, name),
            'Weights and fractions must be between 0 and 1, and no number may be negative.');
    when data_exception then
        perform pgmind._raise_error('invalid', format('%s: %s', name, sqlerrm));
end
$$;

create or replace function pgmind._merge_setting(settings jsonb, name text, value jsonb) returns jsonb
language sql stable as $$
    select jsonb_strip_nulls(settings || jsonb_build_object(name, value))
$$;
