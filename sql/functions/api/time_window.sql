create or replace function pgmind.time_window(
    query text, asked_at timestamptz default null, time_zone text default null, space text default null
) returns tstzrange
language plpgsql stable security definer set search_path = pg_catalog, pg_temp as $$
begin
    perform pgmind._check_length('query', query, 100000);
    return (pgmind._parse_time_window(query, coalesce(asked_at, now()), pgmind._resolve_time_zone(time_zone, space))).during;
end $$;

comment on function pgmind.time_window is
    'The time that a question names ("yesterday", "in June", "since 2023"), as a half-open range, or null. '
    'asked_at (default: now) and time_zone (a name or an ISO offset; default: the space''s) anchor it.';
