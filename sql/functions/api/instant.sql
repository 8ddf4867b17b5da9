-- Postgres casts a literal before a function sees it, by the session's TimeZone, and a bare date to its midnight.
create or replace function pgmind.instant(
    value text, time_zone text default null, space text default null, end_of_day boolean default false
) returns timestamptz
language plpgsql stable security definer set search_path = pg_catalog, pg_temp as $$
declare
    zone constant text := pgmind._resolve_time_zone(time_zone, space);
begin
    return pgmind._parse_timestamp(
        case when end_of_day and length(value) = 10 then value || ' 23:59:59.999999' else value end, zone
    );
exception when data_exception then
    perform pgmind._raise_error('invalid', left(sqlerrm, 200), 'Write it as 2026-08-01 or 2026-08-01T09:30:00+02:00.');
end $$;

comment on function pgmind.instant is
    'ISO 8601 text as a timestamptz, whatever the session''s TimeZone: with no offset, it is in time_zone (default: '
    'the space''s). A bare date is its midnight, or with end_of_day its last instant, which suits recall''s until.';
