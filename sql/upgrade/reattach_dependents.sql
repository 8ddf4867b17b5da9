-- Restores the definitions that detach_dependents.sql saved.
do $$
declare
    command text;
begin
    foreach command in array current_setting('pgmind.reattach_commands')::text[] loop
        execute command;
    end loop;
end
$$;
