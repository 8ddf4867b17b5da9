create or replace function pgmind.check(space text default null, repair boolean default false)
returns table ("space" text, part text, problems bigint, repaired boolean)
language sql security definer set search_path = pg_catalog, pg_temp as $$
    select pgmind._authorize_caller(space, 'admin'), pgmind._raise_server_warnings();

    select s.name, found.*
    from (
        select space where space is not null
        union all
        select * from pgmind._list_spaces_to_check() where space is null
    ) as s (name)
    cross join pgmind._check_space(s.name, repair) as found;
$$;

comment on function pgmind.check is
'Compare what is derived from the memories with the memories, in one space or all. There is a row for each part that
differs: keywords, vectors, statistics, threads, links, names, edges, versions, match_keys, updates, metadata or
sequences.
`repair` rebuilds those parts, and blocks the space''s writers meanwhile. An invalid vector is dropped, for maintain to
embed again. For admins.';
