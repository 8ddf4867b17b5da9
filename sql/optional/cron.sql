-- extension: pg_cron
-- Schedules maintenance every minute. pg_cron logs every run, so a second job deletes old log rows.

do $$
begin
    perform cron.schedule('pgmind', '* * * * *', 'call pgmind._keep_up()');
    perform cron.schedule('pgmind-history', '0 3 * * *', $job$
        delete from cron.job_run_details
        where command = 'call pgmind._keep_up()' and end_time < now() - interval '1 day'
    $job$);
exception when insufficient_privilege then
    raise notice 'pgmind: % may not use pg_cron, so run "pgmind maintain --watch" instead', current_user;
end
$$;
