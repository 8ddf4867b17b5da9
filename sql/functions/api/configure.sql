create or replace function pgmind.configure(name text, value text default null, space text default null)
returns void
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    caller constant pgmind._caller := pgmind._authorize_caller(space, 'admin');
    setting constant jsonb := pgmind._parse_setting(name, value);
    affected text[];
begin
    if space is not null then
        perform pgmind._lock_space(caller.space);
        update pgmind._space as s set settings = pgmind._merge_setting(s.settings, name, setting)
        where s.space = caller.space;
    else
        if name = 'language' then
            perform pgmind._pause_writers();  -- no writer may index in the old language meanwhile
        end if;
        update pgmind._install as i set settings = pgmind._merge_setting(i.settings, name, setting);
        perform pgmind._log_write_to_all_spaces();
    end if;

    if name = 'language' then
        affected := array(
            select s.space from pgmind._space as s
            where s.space = configure.space or configure.space is null and not s.settings ? 'language'
        );
        perform pgmind._reindex_keywords(unnest(affected));
    end if;
end
$$;

comment on function pgmind.configure is
'Change a setting for one space, or for every space that has no value of its own. A null value resets it. For admins.';
