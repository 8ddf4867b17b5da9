-- Validates a time zone and returns it in the form that `at time zone` expects. Postgres reads '+02:00' and 'UTC+2'
-- with the POSIX sign (west of Greenwich), so offsets are converted from the ISO sign (east).
create or replace function pgmind._normalize_time_zone(time_zone text) returns text
language plpgsql stable as $$
declare
    zone text := btrim(coalesce(time_zone, pgmind._get_default_time_zone()));
    iso_offset text[];
begin
    if zone in ('UTC', 'Z') then
        return 'UTC';
    end if;
    if zone not like '%/%' and zone collate "C" ~ '[0-9]' and zone not in ('EST5EDT', 'CST6CDT', 'MST7MDT', 'PST8PDT')
    then
        iso_offset := regexp_match(
            upper(zone collate "C"), '^(?:UTC|GMT)? ?([+-])(0?[0-9]|1[0-5])(?::?([0-5][0-9]))?$'
        );
        if iso_offset is not null then
            return format(
                'UTC%s%s:%s', translate(iso_offset[1], '+-', '-+'), iso_offset[2], coalesce(iso_offset[3], '00')
            );
        end if;
    -- Postgres would parse any other name with a digit, such as 'Mars/Base1', as a POSIX rule.
    elsif zone not like '%/%' or zone collate "C" !~ '[0-9]' or lower(zone collate "C") like 'etc/gmt%' then
        begin
            perform timestamp '2000-01-01' at time zone zone;
            return zone;
        exception when invalid_parameter_value then
            null;
        end;
    end if;
    perform pgmind._raise_error('invalid', format('unknown time zone %L', left(zone, 60)),
        'Use a name such as Europe/Berlin, or an offset such as +02:00.');
end
$$;

-- The call's time zone, else the space's. A caller with no key and no `space` gets the database's.
create or replace function pgmind._resolve_time_zone(time_zone text, space text) returns text
language plpgsql stable as $$
begin
    if time_zone is null and (space is not null or exists (select from pgmind._identify_caller())) then
        time_zone := (pgmind._get_settings((pgmind._authorize_caller(space, 'read')).space)).time_zone;
    end if;
    return pgmind._normalize_time_zone(time_zone);
end
$$;
