/*
In autocommit, a login ends with its own statement, and the next call would run with the role's own rights. So login
opens a WITH HOLD cursor, which the first call that identifies the caller closes. Postgres executes a cursor that is
still open at commit, and this one fails the commit if it belongs to the login's own statement.
*/

create or replace function pgmind._open_login_guard() returns void
language plpgsql as $$
begin
    perform pgmind._close_login_guard();
    execute format(
        'declare pgmind_login_guard cursor with hold for select pgmind._reject_autocommit_login(%L)',
        extract(epoch from statement_timestamp())
    );
    perform set_config('pgmind.has_unused_login', 'on', true);
end
$$;

create or replace function pgmind._close_login_guard() returns void
language plpgsql as $$
declare
    guard refcursor := 'pgmind_login_guard';
begin
    if exists (select from pg_cursors as c where c.name = guard::text) then
        close guard;
    end if;
    perform set_config('pgmind.has_unused_login', '', true);
end
$$;

-- Runs at commit with the caller's privileges, so it calls no other private function.
create or replace function pgmind._reject_autocommit_login(login_epoch numeric) returns void
language plpgsql set search_path = pg_catalog, pg_temp as $$
begin
    if extract(epoch from statement_timestamp()) = login_epoch then
        raise exception using errcode = 'PM006', message = 'login has no effect outside a transaction block',
            hint = 'Call it after BEGIN, or in the same statement as the call that needs it.';
    end if;
end
$$;

/*
Whether the start of `query` calls login in its first statement, outside literals and comments. Two forms are
excluded because admin calls precede their login legitimately: one that creates the key, and a lateral join, which is
ordered, but whose stable functions the planner may call for an estimate.
*/
create or replace function pgmind._has_unordered_login(query text) returns boolean
language sql immutable parallel safe as $function$
    select query ~* (
        '^(?:[^;''"$/-]|''[^''\\]*''|"[^"]*"|[$][0-9]|-(?!-)|/(?![*])|--[^\n]*\n|/[*](?:[^*]|[*]+[^*/])*[*]+/)*'
        '\mpgmind[.]login\s*[(](?![^()]*[)]\s+(?:as\s+)?\w+(?:\s*,|\s+cross\s+join)\s*lateral\M)'
    ) and query !~* '\m(?:register_agent|rotate_key)\s*[(]'
$function$;

-- Called for a caller without a key. Postgres skips a CTE that nothing references, and may evaluate a statement's
-- functions in any order, so a call beside a login could otherwise run with the role's own rights.
create or replace function pgmind._reject_call_before_login() returns void
language plpgsql stable as $$
declare
    max_scanned_length constant int := 4000;
    query constant text collate "C" := left(current_query(), max_scanned_length);
begin
    if strpos(lower(query), 'login') > 0 and pgmind._has_unordered_login(query) then
        perform pgmind._raise_error('key', 'this call ran before the login in its statement, or the login never ran',
            'Call login after BEGIN, or write: select r.* from pgmind.login($1) as l, '
            'lateral pgmind.recall($2, space => l.space) as r');
    end if;
end
$$;
