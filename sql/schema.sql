/*
pgmind: long-term memory for AI agents.

A memory is one fact in a space (a tenant). Its text is immutable: a new value is a new row, which the old row
references. Three indexes are derived from _memory, and updated in the transaction of each write:

    _vector            meaning: a unit vector for each window of the text
    _posting, _term    keywords: an inverted index for BM25
    _edge              the graph: nearest neighbours, shared names and callers' links

A lock on its _space row serializes the writers of a space, so duplicate detection is exact and writers can't deadlock.
Readers take no row locks: recall only appends to _recall_log, which maintain aggregates later.

Every memory has an audience: 0 for the whole space, else the one agent that may read it. Statistics are kept
by audience too, so a private memory affects no other agent's scores. Tables are private. The public API is the
functions and views without a leading underscore, each of which first authorizes its caller.

Errors are of class PM; see _raise_error.
*/

-- Azure checks the privilege to create an extension even if it exists, so IF NOT EXISTS would fail there.
do $$
begin
    if not exists (select from pg_catalog.pg_extension where extname = 'vector') then
        create extension vector;
    end if;
end
$$;

do $$
declare
    pgvector pg_catalog.pg_extension := (select e from pg_catalog.pg_extension as e where extname = 'vector');
begin
    if current_setting('server_version_num')::int < 150000 then
        raise exception 'pgmind needs Postgres 15 or later, and this is %', current_setting('server_version');
    elsif string_to_array(pgvector.extversion, '.')::int[] < '{0,8}' then
        raise exception 'pgmind needs pgvector 0.8 or later, and this is %', pgvector.extversion;
    elsif getdatabaseencoding() <> 'UTF8' then
        raise exception 'pgmind needs a UTF8 database, and this one is %', getdatabaseencoding();
    elsif not has_schema_privilege(pgvector.extnamespace, 'usage') then
        raise insufficient_privilege using
            message = format('pgvector is in the schema %s, which %I may not use',
                pgvector.extnamespace::regnamespace, current_user),
            hint = format('Have its owner run: grant usage on schema %s to %I',
                pgvector.extnamespace::regnamespace, current_user);
    end if;

    if to_regnamespace('pgmind') is null then  -- a role may own the schema and lack CREATE on the database
        create schema pgmind;
    end if;
    comment on schema pgmind is 'Long-term memory for AI agents. Start with pgmind.store and pgmind.recall.';

    -- Case folding must not depend on the database's locale, so use the fastest available Unicode collation.
    execute format('create collation if not exists pgmind._unicode from pg_catalog.%I', (
        select collname from pg_catalog.pg_collation
        where array_position('{pg_c_utf8,und-x-icu,C.utf8,C}', collname) is not null
        order by array_position('{pg_c_utf8,und-x-icu,C.utf8,C}', collname)
        limit 1
    ));

    -- pgvector may be in any schema. Only this script looks it up by name; grants.sql resets both settings.
    perform set_config('pgmind.caller_search_path', current_setting('search_path'), true);
    perform set_config('search_path', format('pg_catalog, %s', pgvector.extnamespace::regnamespace), true);
    perform set_config('check_function_bodies', 'off', true);
end
$$;
