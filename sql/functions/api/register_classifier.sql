create or replace function pgmind.register_classifier(location text) returns boolean
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
begin
    perform pgmind._authorize_caller(null, 'admin'), pgmind._check_text('location', location);
    if to_regproc('pgmind._run_classifier') is null then
        return false;
    end if;
    perform pgmind._run_classifier('[]', location);
    insert into pgmind._classifier (location) values (register_classifier.location)
    on conflict (only_row) do update set location = excluded.location, failed_at = null, error = null;
    return true;
end
$$;

comment on function pgmind.register_classifier is
'Have the database run the update classifier, from the directory `location` on the server. False if the PL/Python layer
is not installed, and an error if the model can''t be loaded from there. For admins.';
