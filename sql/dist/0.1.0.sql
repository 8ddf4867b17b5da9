do $release$
declare
    enabled_layers text[] := string_to_array(current_setting('pgmind.install_layers', true), ',');
    installed_version text;
begin
perform pg_advisory_xact_lock(123589519568484);
if to_regprocedure('pgmind.version()') is not null then
    installed_version := pgmind.version();
end if;
execute $file$
-- sql/schema.sql
/*
pgmind: long-term memory for AI agents.

A memory is one fact in a space (a tenant). Its text never changes: a new value is a new row, which the old
one points to. Around _memory stand three derived indexes, all current when a write commits:

    _vector            meaning: a unit vector for each window of the text
    _posting, _term    keywords: an inverted index for BM25
    _edge              the graph: nearest neighbours, shared names and callers' links

Writers to one space take turns on its _space row, so duplicates are found exactly and nothing deadlocks.
Readers lock nothing: recall only appends to _use, which maintain folds in later.

Every memory has an audience: 0 for the whole space, else the one agent that may read it. Statistics are kept
by audience too, so a private memory moves nobody else's scores. Tables are private. Callers get the
functions and views without a leading underscore, which begin by asking who is calling.

Errors are of class PM; see _fail.
*/

create extension if not exists vector;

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

    if to_regnamespace('pgmind') is null then  -- a role may have been given the schema, and no right to make one
        create schema pgmind;
    end if;
    comment on schema pgmind is 'Long-term memory for AI agents. Start with pgmind.store and pgmind.recall.';

    -- Letter case must not depend on the database's locale: take the quickest Unicode collation there is.
    execute format('create collation if not exists pgmind._unicode from pg_catalog.%I', (
        select collname from pg_catalog.pg_collation
        where array_position('{pg_c_utf8,und-x-icu,C.utf8,C}', collname) is not null
        order by array_position('{pg_c_utf8,und-x-icu,C.utf8,C}', collname)
        limit 1
    ));

    -- pgvector may be in any schema. Only this script looks it up by name; grants.sql puts both settings back.
    perform set_config('pgmind.caller_search_path', current_setting('search_path'), true);
    perform set_config('search_path', format('pg_catalog, %s', pgvector.extnamespace::regnamespace), true);
    perform set_config('check_function_bodies', 'off', true);
end
$$;
$file$;
if installed_version is not null then
execute $file$
-- sql/upgrade/clear.sql
-- An upgrade begins by dropping all that holds no data: functions, views and types. What the user's own objects
-- depend on stays, and is replaced in place.

-- Waiting for one table while holding another would deadlock with callers, so take all of them or start again.
-- _agent comes first, as it does for every verb, so that new calls wait there while they hold nothing.
do $$
declare
    callers_timeout constant text := current_setting('lock_timeout');
    relations constant text := (
        select string_agg(oid::regclass::text, ', ' order by relname <> '_agent', relkind desc, oid) from pg_class
        where relnamespace = 'pgmind'::regnamespace and relkind in ('r', 'v') and (relkind = 'v' or relname ~ '^_')
    );
    stranger constant name := (
        select n from pgmind._public_names() as n, pgmind._install where n <> all(public_names) limit 1
    );
begin
    if pgmind._is_distributed() then  -- one connection to each node, so that each step sees the last
        set local citus.multi_shard_modify_mode = sequential;
    end if;
    if stranger is not null then
        raise exception 'pgmind.% is not pgmind''s own, and an upgrade would drop it', stranger
            using hint = 'Move it to another schema.';
    end if;
    for attempt in 1..11 loop
        begin
            -- Longer each time: a queue of writers must drain, and autovacuum gives way only after deadlock_timeout.
            perform set_config('lock_timeout', (250 * attempt)::text, true);
            execute 'lock table ' || relations;
            exit;
        exception when lock_not_available or deadlock_detected then
            if attempt = 11 then
                raise lock_not_available using message = 'a long transaction is using pgmind: try again later';
            end if;
            perform pg_sleep(0.25);
        end;
    end loop;
    perform set_config('lock_timeout', callers_timeout, true);
end
$$;

-- A restored dump of a distributed database has every row in plain tables, and sequences that know nothing of the ids
-- that workers drew. It becomes a single-server database.
do $$
begin
    if to_regclass('pgmind._id_shift') is null or pgmind._is_distributed() then
        return;
    end if;
    perform setval(s.name, greatest(
        nextval(s.name),
        (select max(id) from pgmind._agent),
        (select max(greatest(id, subject_id)) from pgmind._audit),
        (select max(greatest(id, lineage)) from pgmind._memory),
        (select max(id) from pgmind._import_id)
    ))
    from unnest('{pgmind._id,pgmind._audit_id_seq}'::regclass[]) as s (name);
    alter table pgmind._use set unlogged, replica identity default;
    drop table pgmind._id_shift;

    -- The restored views read no table, so Citus means to send them, and all that is built on them, to new workers.
    -- They are about to read local tables, which would make adding a worker fail.
    if exists (select from pg_extension where extname = 'citus') then
        perform citus_unmark_object_distributed(o.classid, o.objid, o.objsubid, checkobjectexistence => false)
        from pg_dist_object as o
        where (o.classid, o.objid) in (
            with recursive built (classid, objid) as (
                select tableoid, oid from pg_class
                where relnamespace = 'pgmind'::regnamespace and relkind = 'v' and relname !~ '^_'
                union
                select case when r.oid is null then d.classid else 'pg_class'::regclass end, coalesce(r.ev_class, d.objid)
                from built as b
                inner join pg_depend as d on d.refclassid = b.classid and d.refobjid = b.objid
                left join pg_rewrite as r on r.tableoid = d.classid and r.oid = d.objid
            )
            select * from built
        );
    end if;
end
$$;

do $$
declare
    command text;
    progress boolean := true;
    propagation constant text := current_setting('citus.enable_ddl_propagation', true);
begin
    -- grants.sql gives back the rights that the user has granted.
    perform set_config('pgmind.granted', coalesce(jsonb_agg(g), '[]')::text, true)
    from (
        select o.name, a.grantee, a.is_grantable
        from (
            select proname, proacl, proowner from pg_proc where pronamespace = 'pgmind'::regnamespace
            union all
            select relname, relacl, relowner from pg_class where relnamespace = 'pgmind'::regnamespace and relkind = 'v'
        ) as o (name, acl, owner)
        cross join aclexplode(o.acl) as a
        where a.grantee not in (0, o.owner) and o.name !~ '^_' and a.privilege_type in ('SELECT', 'EXECUTE')
            and pg_get_userbyid(a.grantee) not in ('pgmind_agent', 'pgmind_admin')
    ) as g;

    -- Hollow out the public views, so that one which must stay holds nothing private in place. While the tables are
    -- local, Citus must not see that: it would take the view for one that every worker can have.
    if propagation = 'on' and not pgmind._is_distributed() then
        set local citus.enable_ddl_propagation = off;
    end if;
    for command in
        select format('create or replace view %s as select %s', c.oid::regclass, string_agg(
            format('null::%s%s as %I', format_type(a.atttypid, a.atttypmod),
                ' collate ' || nullif(a.attcollation, 0)::regcollation, a.attname), ', ' order by a.attnum))
        from pg_class as c
        inner join pg_attribute as a on a.attrelid = c.oid
        where c.relnamespace = 'pgmind'::regnamespace and c.relkind = 'v' and c.relname !~ '^_'
        group by c.oid
    loop
        execute command;
    end loop;
    if propagation = 'on' then
        set local citus.enable_ddl_propagation = on;
    end if;
    if to_regnamespace('pgmind_cluster') is not null then  -- on Citus, grants.sql generates it again
        perform pgmind._drop_cluster_code();
    end if;

    while progress loop
        progress := false;
        for command in
            select format('drop %s %s', case when o.type in ('type', 'composite type') then 'type' else o.type end, o.identity)
            from pg_depend as d
            cross join pg_identify_object(d.classid, d.objid, 0) as o
            where d.refclassid = 'pg_namespace'::regclass and d.refobjid = 'pgmind'::regnamespace
                and o.type in ('function', 'procedure', 'aggregate', 'view', 'materialized view', 'type', 'composite type')
            order by d.objid desc
        loop
            begin
                execute command;
                progress := true;
            exception when dependent_objects_still_exist then null;
            end;
        end loop;
    end loop;

    -- All that is public gets a comment, so grants.sql knows by its absence what this version no longer has.
    for command in
        select format('comment on routine %s is null', oid::regprocedure) from pg_proc
        where pronamespace = 'pgmind'::regnamespace
        union all
        select format('comment on view %s is null', oid::regclass) from pg_class
        where relnamespace = 'pgmind'::regnamespace and relkind = 'v'
    loop
        execute command;
    end loop;
end
$$;
$file$;
end if;
if installed_version <> '0.1.0' then
end if;
execute $file$
-- sql/types/1_vectors.sql
-- All that pgmind uses of pgvector. These bodies are bound when they are created and inlined when they are
-- used, so pgvector's schema, where others may be able to create objects, is on no function's search_path.

create domain pgmind._half as halfvec;
create domain pgmind._full as vector;

create function pgmind._dot(a halfvec, b halfvec) returns float8
language sql immutable parallel safe
return inner_product(a, b);

create function pgmind._dot(a vector, b vector) returns float8
language sql immutable parallel safe
return inner_product(a, b);

create function pgmind._unit(v vector) returns halfvec
language sql immutable parallel safe
return l2_normalize(v)::halfvec;

create function pgmind._width(v vector) returns int
language sql immutable parallel safe
return vector_dims(v);

create function pgmind._scaled(v vector, factor float8) returns vector
language sql immutable parallel safe
return v * array_fill(factor::real, array[coalesce(vector_dims(v), 1)])::vector;

create function pgmind._minus(a vector, b vector) returns vector
language sql immutable parallel safe
return a - b;

create function pgmind._midway(a halfvec, b halfvec) returns halfvec
language sql immutable parallel safe
return l2_normalize(a + b);

-- A missing vector counts as zero.
create function pgmind._plus(a vector, b vector) returns vector
language sql immutable parallel safe
return coalesce(a + b, a, b);

create aggregate pgmind._sum(vector) (sfunc = vector_add, stype = vector, parallel = safe);
$file$;
execute $file$
-- sql/types/2_settings.sql
-- Every setting: its name, type and default. The view's row type carries them through the functions, and
-- only what an admin has changed is stored.

create domain pgmind._share as float8 check (value between 0 and 1);
create domain pgmind._amount as float8 check (value between 0 and 1e6);

create view pgmind._default_settings as
select
    'english'::text as language,
    'UTC'::text as time_zone,
    false as exhaustive,
    0.3::pgmind._share as meaning_weight,
    0.4::pgmind._share as keyword_weight,
    1::pgmind._share as context_weight,
    0.25::pgmind._share as window_boost,
    0.15::pgmind._share as speaker_boost,
    0.08::pgmind._share as answer_type_boost,
    0.28::pgmind._share as substance_weight,
    1::pgmind._share as graph_weight,
    0.58::pgmind._share as relevance_cut,
    0.02::pgmind._share as strength_weight,
    0.16::pgmind._amount as decay_fact,
    0.10::pgmind._amount as decay_strategy,
    0.20::pgmind._amount as decay_assumption,
    0.35::pgmind._amount as decay_failure,
    false as decay_active_days_only,
    0.05::pgmind._share as dormant_below,
    6::pgmind._amount as retag_interval_hours,
    false as retag_prune;

comment on column pgmind._default_settings.language is
'The language for stemming and stop words, or "simple" for none. Changing it rebuilds the keyword index.';
comment on column pgmind._default_settings.time_zone is
'The time zone of a caller who names none, and of the day on which a memory was discovered.';
comment on column pgmind._default_settings.exhaustive is
'Score every memory instead of a bounded set of candidates. Slow: for checking results.';
comment on column pgmind._default_settings.meaning_weight is 'Weight of closeness in meaning.';
comment on column pgmind._default_settings.keyword_weight is 'Weight of BM25.';
comment on column pgmind._default_settings.window_boost is 'Added for a memory inside the time that the query names.';
comment on column pgmind._default_settings.context_weight is
'How far a message is credited with what its neighbours in the thread match.';
comment on column pgmind._default_settings.speaker_boost is 'Added when the query names the memory''s speaker.';
comment on column pgmind._default_settings.answer_type_boost is
'Added when the query asks when, how many or who, and the memory holds a date, a number or a name.';
comment on column pgmind._default_settings.substance_weight is
'Taken from a memory that says little: a question, or small talk.';
comment on column pgmind._default_settings.graph_weight is
'How far a memory rises towards a better hit that the graph joins it to.';
comment on column pgmind._default_settings.relevance_cut is
'Without top_k, the share of the best score that a memory needs to be returned.';
comment on column pgmind._default_settings.strength_weight is 'The share of its score that a faded memory loses.';
comment on column pgmind._default_settings.decay_fact is 'Daily decay rate of facts.';
comment on column pgmind._default_settings.decay_strategy is 'Daily decay rate of strategies.';
comment on column pgmind._default_settings.decay_assumption is 'Daily decay rate of assumptions.';
comment on column pgmind._default_settings.decay_failure is 'Daily decay rate of failures.';
comment on column pgmind._default_settings.decay_active_days_only is
'Count only the days on which the space was used, so that nothing fades over a holiday.';
comment on column pgmind._default_settings.dormant_below is 'The strength below which a memory goes dormant.';
comment on column pgmind._default_settings.retag_interval_hours is 'How often maintain retags; 0 for never.';
comment on column pgmind._default_settings.retag_prune is
'Whether maintain also removes gained tags that have lost their support.';
$file$;
execute $file$
-- sql/types/3_calls.sql
-- What the steps of a call hand to one another.

create type pgmind._caller as (
    space text,
    agent_id bigint,  -- null for an admin
    can_read boolean
);

-- One item of store_many, checked and with its defaults filled in.
create type pgmind._item as (
    id bigint,
    place int,  -- in the call, from 1
    audience bigint,
    fingerprint uuid,
    content text,
    source text,
    tags text[],
    category text,
    stated_importance float8,
    created_at timestamptz,
    is_dated boolean,  -- whether the caller gave created_at
    discovered_on date,
    expires_at timestamptz,
    supersedes bigint[],
    thread text,
    speaker text,
    metadata jsonb,
    vectors pgmind._half[]
);

create type pgmind._outcome as (id bigint, action text, similar_ids bigint[]);

-- What a caller can read of a space, in figures.
create type pgmind._statistics as (
    space text,
    audiences bigint[],
    memories bigint,
    mean_length float8,
    model smallint,
    embedded bigint,
    centre pgmind._full
);

-- A vector made ready for comparing with many others, around a centre; see _cosine.
create type pgmind._probe as (
    direction pgmind._half,
    centre pgmind._half,
    centre_along float8,
    centre_square float8
);
$file$;
execute $file$
-- sql/types/4_recall.sql
-- What the steps of recall hand to one another.

-- Which memories a search may return. A null filter lets all through.
create type pgmind._scope as (
    space text,
    audiences bigint[],
    tags text[],
    category text,
    since timestamptz,
    until timestamptz,
    discovered_since date,
    discovered_until date,
    as_of timestamptz
);

-- A term with its share of the question's inverse document frequency; see _keywords for the bits.
create type pgmind._keyword as (term text, share float8, bits bigint);

create type pgmind._question as (
    model smallint,
    mean_length float8,
    related float8,  -- the model's cosine of a question with its answer
    meaning_per_keyword float8,  -- their weights' ratio
    unknown_terms int,
    identifiers bigint,
    has_topic boolean,
    topic text,  -- the query without its words of time
    wants_time boolean,
    wants_number boolean,
    wants_name boolean,
    speaker text,  -- as a term: @ann
    during tstzrange,
    days daterange,
    keywords pgmind._keyword[],
    -- Around the model's centre, cosines mean the same in every space. Around the space's, they tell its memories
    -- apart better. Both are null without a vector.
    absolute pgmind._probe,
    local pgmind._probe
);

-- What is known of a memory by itself.
create type pgmind._candidate as (
    id bigint,
    absolute float8,
    local float8,
    bm25 float8,
    held bigint,  -- the bits of the keywords that it holds
    timeliness float8,
    substance float8,
    audience bigint,
    rival_id bigint,
    by_speaker boolean,
    has_answer_type boolean,
    asks boolean,
    tells_of_change boolean,
    turn int,
    thread text collate "C"
);

-- What counts as a full match for this question.
create type pgmind._scale as (absolute float8, local float8, bm25 float8, has_topic boolean);

-- The score is the sum of the shares that follow it.
create type pgmind._hit as (
    id bigint,
    score float8,
    meaning float8,
    keyword float8,
    context float8,
    "time" float8,
    speaker float8,
    answer_type float8,
    substance float8,
    graph float8,
    recency float8,
    held bigint,
    edge jsonb
);

-- A finished ranking, best first.
create type pgmind._ranking as (
    scope pgmind._scope,
    hits pgmind._hit[],
    is_answered boolean,  -- whether anything fits at all
    relevance_cut float8,
    strength_weight float8
);

-- A row of recall.
create type pgmind._result as (
    id bigint,
    content text,
    provenance text,
    score float8,
    strength float8,
    tags text[],
    category text,
    source text,
    created_at timestamptz,
    discovered_on date,
    thread text,
    speaker text,
    metadata jsonb,
    why jsonb
);
$file$;
execute $file$
-- sql/types/4_upkeep.sql
-- What retag changes of one memory. `reasons` has an entry for each tag.
create type pgmind._retagged as (id bigint, added text[], removed text[], reasons jsonb);
$file$;
execute $file$
-- sql/types/5_graph.sql
-- A memory that the walk has reached. Its score closes the share `pull` of the gap up to `ceiling`.
create type pgmind._step as (
    id bigint,
    pull float8,
    ceiling float8,  -- the score of the hit that the path began at
    held bigint,  -- the keywords held along the path
    hops int,
    via bigint,  -- the memory before it, or null if the question led here
    relation text
);
$file$;
execute $file$
-- sql/types/8_transfer.sql
-- What the steps of an import hand to one another.

create type pgmind._import_outcome as (item int, id bigint, action text, problem text);

-- What a "memory" record holds beyond store's arguments.
create type pgmind._past as (
    id bigint,
    is_new boolean,
    author_id bigint,
    replaced_at timestamptz,
    held_since timestamptz,
    confirmed_at timestamptz,
    confirmed_on date,
    pinned boolean,
    recalls float8,
    last_used_at timestamptz,
    dormant_at timestamptz,
    tags_added text[],
    tags_gained text[]
);
$file$;
if installed_version is null then
execute $file$
-- sql/tables/1_install.sql
-- What holds for the whole database.

create table pgmind._install (
    only_row boolean primary key default true check (only_row),
    version text not null default '',  -- this and the next two are set at the end of each install and upgrade
    layers text[] not null default '{}',
    public_names name[] not null default '{}',
    settings jsonb not null default '{}'
);

create table pgmind._model (
    id smallint primary key,
    name text not null,
    dimensions int not null,
    is_current boolean not null,
    location text,  -- the folder on the server that PL/Python loads it from
    -- Calibration: the mean passage and query, and around them the cosine of unrelated texts and of a query with
    -- its answer.
    centre vector,
    query_centre vector,
    unrelated float8 not null default 0,
    related float8 not null default 0.55
);

create unique index _model_current on pgmind._model (is_current) where is_current;

-- Memories, agents and lines of versions draw from one sequence, so an id means one thing.
create sequence pgmind._id;

insert into pgmind._install default values;
insert into pgmind._model (id, name, dimensions, is_current)
values (1, 'sentence-transformers/all-MiniLM-L6-v2', 384, true);
$file$;
execute $file$
-- sql/tables/2_space.sql
-- A tenant. Updating its row is the lock that writers take turns on.
create table pgmind._space (
    space text collate "C" primary key,
    written_at timestamptz not null default now(),
    settings jsonb not null default '{}',
    lane smallint  -- the HNSW index that it was given when it outgrew exact scans
);

-- Running totals for BM25 and for centring vectors.
create table pgmind._corpus (
    space text collate "C" not null,
    audience bigint not null,
    memories bigint not null,
    total_length bigint not null,
    embedded bigint not null default 0,
    vector_sum vector,
    primary key (space, audience)
) with (toast_tuple_target = 8160, fillfactor = 50);

create table pgmind._agent (
    space text collate "C" not null,
    id bigint not null default nextval('pgmind._id'),
    name text not null,
    key_hash bytea,  -- null once revoked
    can_read boolean not null,
    can_write boolean not null,
    created_at timestamptz not null default now(),
    revoked_at timestamptz,
    primary key (space, id),
    check ((key_hash is null) = (revoked_at is not null))
);

create unique index _agent_name on pgmind._agent (space, name) where revoked_at is null;
create index _agent_key on pgmind._agent (key_hash);

-- Only ever inserted into, and outlives what it names.
create table pgmind._audit (
    space text collate "C" not null,
    id bigint generated by default as identity,
    happened_at timestamptz not null default now(),
    database_role name not null,
    agent_id bigint,
    action text not null,
    subject_id bigint,  -- a memory or an agent
    primary key (space, id)
);
$file$;
execute $file$
-- sql/tables/3_memory.sql
create table pgmind._memory (
    space text collate "C" not null references pgmind._space,
    id bigint not null,
    audience bigint not null,  -- 0 for the whole space, an agent's id, or -1 for admins alone
    author_id bigint,  -- null for an admin
    created_at timestamptz not null,
    expires_at timestamptz,
    -- The first and last time that anyone stated it. It was held from held_since until replaced_at.
    held_since timestamptz not null,
    confirmed_at timestamptz not null,
    replaced_at timestamptz,
    replaced_by bigint,
    lineage bigint,  -- shared by the versions of one fact; null while there is only one
    rival_id bigint,  -- a newer memory that may or may not be a new value of this one
    importance float8 not null check (importance between 0 and 1),
    discovered_on date not null,
    confirmed_on date not null,
    turn int,  -- its place in the thread
    length int not null,  -- in terms
    substance real not null,
    asks boolean not null,
    has_number boolean not null,
    has_name boolean not null,
    pinned boolean not null default false,
    category text not null check (category in ('fact', 'strategy', 'assumption', 'failure')),
    thread text collate "C",
    speaker text,
    mentioned datemultirange,  -- the days that its text refers to
    terms jsonb not null,  -- {term: occurrences}, and {@word: 0} for each word of the speaker's name
    fingerprint uuid not null,
    content text not null,
    source text not null,
    tags_origin text[] not null,
    metadata jsonb not null,
    primary key (space, id)
) with (toast_tuple_target = 8160);

-- Every index starts with the space, so on a young table's statistics any of them looks as good as the right one.
-- A predicate, even one that always holds, keeps each to the queries that compare its column.
create index _memory_kind on pgmind._memory (space, audience, category) where category is not null;
create index _memory_held on pgmind._memory (space, held_since) where held_since is not null;
create index _memory_created on pgmind._memory (space, created_at, id) where created_at is not null;
create index _memory_discovered on pgmind._memory (space, discovered_on) where discovered_on is not null;
create index _memory_mentioned on pgmind._memory (space, lower(mentioned)) where mentioned is not null;
create index _memory_turn on pgmind._memory (space, thread, audience, turn) where thread is not null;
create index _memory_author on pgmind._memory (space, author_id, created_at, id) where author_id is not null;
create index _memory_lineage on pgmind._memory (space, lineage, replaced_at) where lineage is not null;
create index _memory_fingerprint on pgmind._memory (space, fingerprint, created_at) where fingerprint is not null;

-- Each later time that a memory was stated, with its own provenance.
create table pgmind._restatement (
    space text collate "C" not null,
    memory_id bigint not null,
    digest uuid not null,  -- of what it adds, so that saying the same again adds nothing
    author_id bigint,
    created_at timestamptz not null,
    discovered_on date not null,
    source text not null,
    content text,  -- null if word for word
    metadata jsonb not null,
    primary key (space, memory_id, digest),
    foreign key (space, memory_id) references pgmind._memory on delete cascade
);

-- Callers write the rows that are not gained and retag writes the rest, so neither waits for the other.
create table pgmind._tag (
    space text collate "C" not null,
    memory_id bigint not null,
    tag text collate "C" not null,
    gained boolean not null,
    primary key (space, memory_id, tag, gained),
    foreign key (space, memory_id) references pgmind._memory on delete cascade
);

create index _tag_members on pgmind._tag (space, tag, memory_id) where tag is not null;
$file$;
execute $file$
-- sql/tables/4_indexes.sql
-- Derived from _memory under the space's lock. They hold many rows a memory, and a foreign key check on each
-- would cost more than the insert, so _erase removes them itself.

create table pgmind._vector (
    space text collate "C" not null,
    memory_id bigint not null,
    audience bigint not null,
    model smallint not null,
    part smallint not null,  -- the window of the text, from 0
    lane smallint,  -- its HNSW index: none in small spaces, which are scanned exactly, nor while it waits for maintain
    embedding halfvec not null,
    primary key (space, memory_id, model, part)
);

alter table pgmind._vector alter column embedding set storage plain;
create index _vector_unindexed on pgmind._vector (space, model) where lane is null;

create table pgmind._term (
    space text collate "C" not null,
    term text collate "C" not null,
    audience bigint not null,
    memories bigint not null,
    primary key (space, term, audience)
) with (fillfactor = 80);

-- In key order, a term's strongest and newest postings come last, so a search can stop early.
create table pgmind._posting (
    space text collate "C" not null,
    term text collate "C" not null,
    audience bigint not null,
    density real not null,
    memory_id bigint not null,
    primary key (space, term, audience, density, memory_id)
);
$file$;
execute $file$
-- sql/tables/5_usage.sql
-- Recalls, until maintain folds them into _usage. Unlogged, so that a recall never waits for the disk; a crash
-- costs a few minutes of reinforcement and no memory.
create unlogged table pgmind._use (
    space text collate "C" not null,
    used_at timestamptz not null,
    agent_id bigint,
    memory_ids bigint[] not null
);

create index _use_space on pgmind._use (space);

-- Only maintain writes these two, so it never holds a row that store needs.
create table pgmind._usage (
    space text collate "C" not null,
    memory_id bigint not null,
    recalls float8 not null default 0,  -- fractional: a hit passes a share to its neighbours
    last_used_at timestamptz,
    dormant_at timestamptz,
    primary key (space, memory_id),
    foreign key (space, memory_id) references pgmind._memory on delete cascade
);

create table pgmind._active_day (
    space text collate "C" not null,
    day date not null,
    primary key (space, day)
);
$file$;
execute $file$
-- sql/tables/6_graph.sql
-- The graph has three kinds of edge. Each serves both directions, and its audience is that of its more private end.

-- Nearest neighbours, a row a pair. `from_id` is the memory whose search found the other.
create table pgmind._edge (
    space text collate "C" not null,
    from_id bigint not null,
    to_id bigint not null,
    audience bigint not null,
    weight real not null,
    primary key (space, from_id, to_id)
);

create index _edge_incoming on pgmind._edge (space, to_id, audience, weight, from_id) where to_id is not null;

-- Memories that share a name are joined through it when they are read. So a name costs one row a memory however
-- many hold it, and the order in which they came leaves no trace.
create table pgmind._name (
    space text collate "C" not null,
    memory_id bigint not null,
    audience bigint not null,
    is_subject boolean not null,
    name text collate "C" not null,
    verb text collate "C",  -- such as "depends on"; null for a subject or a bare mention
    primary key (space, memory_id, is_subject, name)
);

create index _name_holders on pgmind._name (space, name, audience, is_subject) include (memory_id, verb)
where name is not null;

-- What callers have said belongs together. Unlike the other two, it can't be rebuilt from the memories.
create table pgmind._link (
    space text collate "C" not null,
    from_id bigint not null,
    to_id bigint not null,
    audience bigint not null,
    weight real not null check (weight > 0 and weight <= 1),
    relation text collate "C" not null,
    primary key (space, from_id, to_id, relation)
);

create index _link_incoming on pgmind._link (space, to_id) where to_id is not null;
$file$;
execute $file$
-- sql/tables/7_upkeep.sql
-- Where retag and maintain left off. Both read the audit log as a feed of what has changed since.

-- The last pass over one audience's memories. Without a row, the next pass is a full one.
create table pgmind._tag_pass (
    space text collate "C" not null,
    audience bigint not null,
    last_change bigint not null,  -- in _audit
    passed_at timestamptz not null,
    basis text not null,  -- the model and the language
    pruned boolean not null,
    rules jsonb not null,  -- see _tag_rule
    primary key (space, audience)
);

create index _memory_expiry on pgmind._memory (space, expires_at) where expires_at is not null;

create table pgmind._upkeep (
    space text collate "C" primary key,
    ran_at timestamptz not null,
    due_at timestamptz not null,  -- if nothing is written, recalled or configured before then
    -- As the last run found them.
    written_at timestamptz not null,
    settings jsonb not null,
    last_change bigint not null,
    decayed_at timestamptz,
    retagged_at timestamptz,
    failures jsonb not null  -- {task: {at, error}}, each until the task next succeeds
);

-- The same, for the tasks that belong to no one space.
create table pgmind._maintenance (
    only_row boolean primary key default true check (only_row),
    ran_at timestamptz not null,
    refreshed_at timestamptz,
    refresh_took interval,
    failures jsonb not null
);
$file$;
execute $file$
-- sql/tables/8_reembed.sql
-- While the model changes, a space's memories up to `through_id` have vectors of both models, and the others of the
-- current one alone. Writers draw their ids under the space's lock, so a new memory is always above the mark.
create table pgmind._transition (
    space text collate "C" primary key,
    through_id bigint not null
);
$file$;
execute $file$
-- sql/tables/8_transfer.sql
-- Rows of files that were stored already, so that a second import doesn't state them again. `importer` is an
-- agent's id, or 0 for an admin: nobody learns what another has imported.
create table pgmind._imported (
    space text collate "C" not null,
    importer bigint not null,
    key uuid not null,
    memory_id bigint not null,
    primary key (space, importer, key),
    foreign key (space, memory_id) references pgmind._memory on delete cascade
);

create index _imported_memory on pgmind._imported (space, memory_id) where memory_id is not null;

-- What a file's ids stand for here, for as long as its import runs.
create table pgmind._import_id (
    space text collate "C" not null,
    run uuid not null,
    kind text not null check (kind in ('agent', 'memory')),
    id_in_file text collate "C" not null,
    id bigint,  -- null for an agent that the importer may not speak for
    mapped_at timestamptz not null default now(),
    primary key (space, run, kind, id_in_file)
);

create index _import_id_taken on pgmind._import_id (space, id, run) where id is not null;
$file$;
execute $file$
-- sql/tables/9_statistics.sql
-- One plan serves every space, so let it be the plan for a space that fills the table. Where small spaces are the
-- rule, the planner would otherwise think nothing of reading a whole one.
do $$
declare
    by_space regclass;
begin
    for by_space in
        select t.oid from pg_class as t
        inner join pg_attribute as a on a.attrelid = t.oid and a.attname = 'space'
        where t.relnamespace = 'pgmind'::regnamespace and t.relkind = 'r'
            and t.relname not in ('_space', '_corpus', '_agent')
    loop
        execute format('alter table %s alter column space set (n_distinct = 1)', by_space);
    end loop;
end
$$;
$file$;
execute $file$
-- sql/tables/9_vacuum.sql
/*
Recall reads postings from their index alone, but only for pages that are unchanged since the last vacuum. Forgetting
one memory in a hundred changes enough of them to treble the pages that it reads, so the default of a fifth is too late.

_vector keeps the default: its dead rows cost a search little, and each vacuum mends much of the HNSW graph. The small,
hot tables need no setting, as they pass the default threshold in every round.
*/
alter table pgmind._posting set (autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_insert_scale_factor = 0.01);

alter table pgmind._edge set (autovacuum_vacuum_scale_factor = 0.05, autovacuum_vacuum_insert_scale_factor = 0.05);
alter table pgmind._name set (autovacuum_vacuum_scale_factor = 0.05, autovacuum_vacuum_insert_scale_factor = 0.05);
alter table pgmind._tag set (autovacuum_vacuum_scale_factor = 0.05, autovacuum_vacuum_insert_scale_factor = 0.05);
alter table pgmind._term set (autovacuum_vacuum_scale_factor = 0.05);
alter table pgmind._memory set (autovacuum_vacuum_scale_factor = 0.05);
$file$;
execute $file$
-- sql/calibration.sql
-- The default model's calibration, so that an install needs no model at hand.
-- Written by `python -m pgmind.release calibration`.

update pgmind._model set unrelated = -0.006642, related = 0.418590, centre = '[
-0.003481, 0.029405, 0.022447, 0.015831, -0.006281, -0.002049, -0.018201, -0.006522, -0.001782, -0.001547, 0.004493,
0.005887, -0.010277, -0.012111, -0.005315, -0.002355, -0.014672, -0.011512, -0.000938, -0.015990, 0.001014,
-0.012819, 0.003112, 0.018429, 0.015653, 0.027000, -0.011758, -0.002640, 0.005984, -0.005536, -0.014984, 0.020639,
-0.002543, 0.008738, 0.002453, 0.018799, 0.002202, 0.001438, 0.011081, 0.003259, 0.011326, -0.011186, 0.000890,
0.009704, -0.014887, -0.005983, 0.002459, 0.003327, 0.034239, 0.010148, -0.001438, -0.000869, -0.024480, -0.007457,
-0.004347, 0.007024, -0.002991, -0.009613, 0.017051, 0.004178, -0.008614, 0.002740, -0.026325, 0.022057, 0.003229,
-0.009813, -0.018604, -0.000679, -0.002523, -0.010390, 0.001594, 0.012674, 0.003451, -0.001074, 0.000839, -0.000485,
0.016483, -0.016663, 0.013378, -0.002754, -0.029221, -0.000844, 0.003085, 0.021188, 0.007703, 0.004811, 0.019897,
-0.001017, 0.008177, -0.003838, 0.007272, -0.014639, -0.009567, 0.012589, -0.028129, 0.006610, -0.017723, 0.002022,
-0.004884, 0.034034, -0.001136, 0.016625, 0.008440, 0.008807, 0.003710, -0.023405, 0.008419, 0.006356, -0.005584,
-0.012652, -0.003920, -0.004271, 0.012292, 0.013088, -0.007250, 0.025409, 0.005785, 0.009471, -0.005233, 0.012901,
0.010589, 0.009555, -0.008531, -0.016014, -0.032316, 0.006721, 0.018257, 0.000000, 0.010754, 0.005352, 0.014460,
0.000848, 0.035692, -0.014057, -0.019155, 0.004388, -0.013024, 0.002327, -0.001202, -0.025081, -0.011833, 0.002995,
-0.007798, -0.023225, -0.005704, 0.020270, 0.007029, 0.011724, 0.000792, -0.018707, 0.000015, 0.010690, -0.002899,
0.003191, 0.012321, 0.003062, 0.014940, 0.012763, 0.009057, 0.008358, -0.000617, 0.002117, -0.004916, 0.019283,
0.012016, -0.016091, -0.000571, -0.010414, -0.012383, 0.006992, -0.002302, 0.003339, 0.013771, -0.008849, 0.021836,
0.000066, 0.020973, 0.006960, 0.009078, 0.003910, -0.009820, 0.004951, -0.019329, -0.003615, 0.016590, -0.017332,
0.000765, 0.004852, 0.014675, 0.004292, 0.001667, 0.005774, -0.003050, -0.000862, -0.005428, 0.000350, -0.001418,
0.001564, 0.001076, -0.002874, 0.017515, -0.014396, -0.019933, -0.006534, 0.004187, -0.009631, 0.006361, 0.008316,
0.014517, -0.007869, 0.005157, 0.002451, 0.004567, 0.004237, 0.010669, -0.017572, -0.013923, 0.001123, -0.007529,
-0.000541, 0.015218, -0.015734, -0.005429, 0.000000, 0.010095, -0.013809, -0.026793, 0.018396, 0.008566, -0.009680,
-0.016977, 0.021420, -0.003513, 0.016879, -0.001374, 0.001276, 0.003715, 0.005738, 0.009381, -0.000346, 0.034699,
0.004420, -0.014825, 0.004303, -0.002744, 0.019855, -0.015783, 0.012249, -0.004397, 0.018802, -0.000514, 0.010705,
-0.037432, -0.018449, -0.019154, -0.021999, -0.027936, -0.011335, -0.006692, 0.025321, -0.017486, -0.014091,
-0.006241, 0.014492, 0.026111, -0.015060, 0.014626, 0.030072, 0.001021, 0.004865, 0.000950, 0.001980, -0.003283,
0.005206, -0.003907, -0.002546, -0.012390, 0.008508, -0.003870, -0.007387, 0.014073, -0.009267, -0.003277, 0.001950,
-0.003279, -0.001443, -0.014092, 0.020492, -0.001271, -0.006142, 0.002078, 0.007496, 0.000356, 0.009498, 0.003946,
0.016429, -0.016130, -0.008878, -0.015923, 0.009767, -0.014622, -0.004400, -0.007376, -0.009988, -0.016891,
-0.009610, -0.013088, 0.003853, -0.003482, -0.011446, 0.008632, -0.012235, -0.005740, 0.022957, -0.004223,
-0.006553, -0.000473, 0.001586, -0.004391, -0.000000, 0.006106, 0.008299, 0.016352, 0.004639, 0.024201, -0.020425,
0.014695, 0.023974, 0.001036, -0.001819, 0.011522, 0.007485, 0.005352, 0.006479, 0.009624, -0.004585, 0.015631,
-0.010816, -0.023401, -0.011257, -0.028551, 0.000370, 0.010963, -0.002568, -0.004772, 0.002795, 0.006053, 0.034178,
0.018783, -0.002577, 0.005934, -0.000200, -0.005985, -0.027636, -0.014072, 0.001070, -0.011353, -0.011174, 0.002569,
-0.007156, -0.018141, -0.001596, -0.001495, 0.008112, -0.011707, 0.010862, -0.008031, -0.001828, -0.001666,
-0.002635, 0.007355, 0.000115, 0.011013, 0.020095, 0.000953, -0.022735, -0.008088, -0.002458, 0.002991, 0.007740,
0.003731, -0.010029, -0.019001, 0.014150
]', query_centre = '[
-0.009670, 0.022667, 0.004562, 0.023080, -0.016926, 0.005468, 0.029383, -0.012221, 0.006210, 0.018283, 0.007497,
-0.013384, -0.011972, -0.015675, -0.016727, -0.007860, -0.003637, -0.019861, -0.010521, -0.016996, -0.015974,
0.005226, -0.006075, 0.014366, 0.012541, 0.028877, -0.005440, -0.005765, -0.002538, -0.021947, -0.008156, 0.010566,
0.005991, 0.006734, -0.010801, 0.015881, 0.026702, -0.006083, 0.008433, 0.011202, -0.015525, -0.030091, 0.001377,
0.012280, 0.013504, -0.004568, 0.009800, 0.009489, 0.033952, 0.008299, 0.001595, -0.004254, -0.022938, -0.000246,
-0.004939, 0.003894, -0.007990, 0.007417, 0.017245, 0.002017, 0.000426, -0.000673, -0.038517, 0.038243, 0.014840,
-0.028009, -0.016632, -0.002826, 0.006234, -0.020983, -0.004596, 0.002893, 0.009931, -0.013950, 0.001435, -0.016167,
0.029528, -0.006019, 0.009752, -0.016162, -0.016585, -0.025787, -0.005874, 0.020568, 0.021042, 0.006549, 0.022090,
0.016723, -0.015185, -0.003376, 0.008989, -0.000764, -0.016768, 0.011092, -0.026149, 0.022061, -0.000300, -0.024243,
-0.006635, 0.076030, 0.007159, 0.020519, 0.019057, 0.003951, -0.007095, -0.012875, -0.000771, 0.010636, -0.003190,
-0.009033, -0.021526, -0.002400, -0.001658, 0.010266, 0.007394, -0.004793, 0.017437, 0.002606, -0.003388, -0.009586,
0.002729, 0.007199, -0.019074, 0.000001, -0.033457, -0.007757, -0.010330, -0.000000, 0.023251, -0.013323, -0.002807,
0.024030, 0.019427, 0.000223, -0.000915, -0.001584, -0.007305, 0.005391, -0.006242, -0.023781, -0.013117, -0.009207,
0.020129, -0.004672, -0.028698, 0.014629, -0.013796, 0.010219, -0.016309, 0.010042, -0.009005, 0.017872, 0.012044,
0.009166, 0.004343, -0.008666, -0.000777, 0.010563, 0.014422, 0.017231, -0.012471, -0.013994, 0.002508, 0.014332,
-0.009064, -0.016505, -0.000401, -0.001498, -0.003647, 0.001664, 0.001781, 0.003210, 0.006916, -0.000004, 0.018672,
-0.001368, 0.003887, 0.022901, -0.001882, -0.010101, -0.021420, 0.008149, -0.012828, 0.016618, 0.019845, -0.014098,
-0.001597, 0.002373, 0.031218, 0.013601, -0.009075, 0.005284, -0.007147, -0.006345, 0.004740, -0.002623, 0.018444,
-0.016271, -0.016725, 0.003510, 0.009329, -0.009471, -0.032494, 0.003190, -0.020455, -0.010644, -0.016268, 0.012482,
-0.000712, -0.005052, -0.002628, 0.009111, -0.011962, 0.003926, -0.004383, -0.006069, 0.006234, -0.004919,
-0.034106, -0.006729, 0.028091, -0.036083, -0.019686, 0.000000, -0.000626, -0.014970, -0.025729, 0.012910, 0.000039,
-0.005823, -0.013381, 0.028563, 0.007086, 0.023324, -0.010355, -0.003789, 0.031196, 0.007573, 0.015737, -0.004897,
0.035361, 0.012827, 0.000499, -0.014271, -0.017664, 0.027269, 0.002361, -0.003764, -0.008195, 0.015151, 0.009528,
-0.003031, -0.035324, -0.016584, 0.001117, -0.020352, -0.021546, 0.021718, 0.005024, 0.033555, -0.004816, 0.007468,
-0.014898, 0.012808, 0.030528, -0.008262, 0.010509, 0.056049, -0.000291, 0.002807, 0.009238, 0.012048, 0.003144,
0.005976, -0.005382, -0.011044, 0.001883, 0.001089, 0.005781, -0.004156, 0.001388, -0.007565, -0.004080, 0.007155,
0.009550, 0.008355, -0.006800, 0.009529, -0.010691, -0.003198, -0.012702, -0.009360, 0.013226, 0.001127, 0.011539,
0.009587, -0.009138, -0.003840, -0.011490, -0.000459, -0.001624, -0.003006, -0.008169, -0.006699, -0.025171,
-0.015927, -0.017452, 0.012230, -0.010481, -0.020617, 0.032407, -0.017059, -0.003084, 0.002908, 0.002580, 0.010584,
-0.000317, -0.005830, -0.009827, -0.000000, 0.000627, 0.018516, -0.005312, -0.003554, 0.019449, -0.013728, 0.016467,
0.002985, -0.004054, -0.004976, 0.010455, 0.001127, -0.002014, -0.002239, 0.029784, -0.000740, 0.002453, 0.010780,
-0.027399, -0.003744, -0.002431, -0.003018, 0.003912, -0.001089, 0.012399, 0.001932, 0.009677, 0.051528, 0.002359,
0.026340, -0.001365, 0.028501, -0.020156, -0.034377, -0.026639, -0.007022, 0.000355, -0.016646, 0.012890, -0.022950,
-0.011718, 0.027519, 0.005709, 0.007367, 0.010889, 0.011200, -0.002415, -0.001395, -0.006135, -0.019448, -0.029183,
0.002058, 0.027404, 0.007448, -0.007557, -0.013345, 0.011538, -0.016327, -0.006688, 0.017051, -0.000838, 0.003396,
-0.005759, -0.002818
]'
where is_current;
$file$;
end if;
execute $file$
-- sql/functions/access/agents.sql
-- 244 random bits, from the same generator as the server's own secrets.
create or replace function pgmind._new_key() returns text
language sql as $$
    select 'pgm_' || replace(gen_random_uuid()::text || gen_random_uuid()::text, '-', '')
$$;

create or replace function pgmind.register_agent(
    name text, space text default null, can_read boolean default true, can_write boolean default true
) returns text
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    c constant pgmind._caller := pgmind._authorize(space, 'admin');
    key constant text := pgmind._new_key();
    agent_id bigint;
begin
    perform pgmind._check_length('name', name, 200), pgmind._check_text('name', name);

    insert into pgmind._agent (space, name, key_hash, can_read, can_write)
    values (c.space, name, pgmind._key_hash(key), coalesce(can_read, true), coalesce(can_write, true))
    on conflict do nothing
    returning id into agent_id;
    if not found then
        perform pgmind._fail('invalid', format('space "%s" already has an agent "%s"', c.space, name),
            'pgmind.rotate_key gives it a new key.');
    end if;

    perform pgmind._log(c, 'registered', array[agent_id]);
    return key;
end
$$;

comment on function pgmind.register_agent is
'Add an agent to a space and return its key. Only a hash is kept, so the key is shown this once. For admins.';

create or replace function pgmind.rotate_key(name text, space text default null) returns text
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    c constant pgmind._caller := pgmind._authorize(space, 'admin');
    key constant text := pgmind._new_key();
    agent_id bigint;
begin
    update pgmind._agent as a set key_hash = pgmind._key_hash(key)
    where a.space = c.space and a.name = rotate_key.name and a.revoked_at is null
    returning a.id into agent_id;
    if not found then
        perform pgmind._fail('not_found', format('space "%s" has no agent "%s"', c.space, name));
    end if;

    perform pgmind._log(c, 'rotated', array[agent_id]);
    return key;
end
$$;

comment on function pgmind.rotate_key is
'Give an agent a new key and return it. The old key stops working; the agent keeps its memories. For admins.';

create or replace function pgmind.revoke_agent(name text, space text default null) returns boolean
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    c constant pgmind._caller := pgmind._authorize(space, 'admin');
    agent_id bigint;
begin
    update pgmind._agent as a set key_hash = null, revoked_at = now()
    where a.space = c.space and a.name = revoke_agent.name and a.revoked_at is null
    returning a.id into agent_id;
    if found then
        perform pgmind._log(c, 'revoked', array[agent_id]);
    end if;
    return agent_id is not null;
end
$$;

comment on function pgmind.revoke_agent is
'End an agent''s access from its next call on. Its memories stay. False if there is no such agent. For admins.';

create or replace function pgmind.grant_access(role_name regrole, level text default 'agent') returns void
language plpgsql set search_path = pg_catalog, pg_temp as $$
begin
    perform pgmind._check_choice('level', coalesce(level, ''), '{agent,admin}');
    execute format('grant %I to %s', 'pgmind_' || level, role_name);
end
$$;

comment on function pgmind.grant_access is
'Let a database role use pgmind, as an "agent" (it must log in with a key) or an "admin". For the owner.';
$file$;
execute $file$
-- sql/functions/access/identity.sql
/*
A caller's identity is its key, held in the setting pgmind.key and checked again by every call. So it can't be
forged without the key, and a revocation takes effect at once. With no key, an admin is whoever has the right
to empty a space: the owner, superusers and members of pgmind_admin.
*/

create or replace function pgmind._key_hash(key text) returns bytea
language sql stable as $$
    select sha256(convert_to(key, 'UTF8'))
$$;

-- current_user would name the owner, as the public functions are security definers.
create or replace function pgmind._calling_role() returns name
language sql stable as $$
    select coalesce(nullif(current_setting('role'), 'none')::name, session_user)
$$;

create or replace function pgmind.whoami()
returns table (agent_id bigint, agent text, space text, can_read boolean, can_write boolean, is_admin boolean)
language plpgsql stable security definer set search_path = pg_catalog, pg_temp rows 1 as $$
declare
    key constant text := current_setting('pgmind.key', true);
begin
    perform from pgmind._agent where false;  -- every verb's first lock, at which an upgrade makes new calls wait
    if to_regclass('pgmind._id_shift') is not null then  -- only distribute makes it
        perform pgmind._check_not_restored();
    end if;
    if key <> '' then
        return query
        select a.id, a.name, a.space, a.can_read, a.can_write, false
        from pgmind._agent as a
        where a.key_hash = pgmind._key_hash(key);
    elsif has_function_privilege(pgmind._calling_role(), 'pgmind.forget_space(text)'::regprocedure, 'execute') then
        can_read := true;
        can_write := true;
        is_admin := true;
        return next;
    end if;
end
$$;

comment on function pgmind.whoami is
'The caller: the logged-in agent, or an admin. No row for a caller who is neither.';

create or replace function pgmind.login(key text)
returns table (agent text, space text, can_read boolean, can_write boolean)
language plpgsql security definer set search_path = pg_catalog, pg_temp rows 1 as $$
begin
    perform set_config('pgmind.key', key, true);
    return query select w.agent, w.space, w.can_read, w.can_write from pgmind.whoami() as w where not w.is_admin;
    if not found then
        perform pgmind._fail('key', 'the key is unknown or revoked');
    end if;
end
$$;

comment on function pgmind.login is
'Act as the agent that holds this key until the transaction ends. Call it after BEGIN; nothing carries over to the
next client of a pooled connection.';

-- The first step of every verb. `need` is read, write or admin.
create or replace function pgmind._authorize(space text, need text) returns pgmind._caller
language plpgsql stable as $$
declare
    me record;
begin
    select * into me from pgmind.whoami();
    if not found then
        perform pgmind._fail('key', 'no valid key: it is missing, unknown or revoked',
            'Call pgmind.login(key) in the same transaction.');
    elsif me.is_admin then
        space := coalesce(space, nullif(current_setting('pgmind.space', true), ''));
        perform pgmind._check_length('space', space, 200);
    elsif need = 'admin' then
        perform pgmind._fail('denied', format('agent "%s" is not an admin', me.agent));
    elsif space <> me.space then
        perform pgmind._fail('denied', format('agent "%s" belongs to space "%s"', me.agent, me.space));
    elsif need = 'read' and not me.can_read or need = 'write' and not me.can_write then
        perform pgmind._fail('denied', format('agent "%s" may not %s', me.agent, need));
    end if;
    return (coalesce(space, me.space, 'default'), me.agent_id, me.can_read)::pgmind._caller;
end
$$;

create or replace function pgmind._may_read(audience bigint, agent_id bigint) returns boolean
language sql immutable as $$
    select agent_id is null or audience in (0, agent_id)
$$;

-- What a write may find and change. An agent that can't read meets only its own memories.
create or replace function pgmind._may_meet(c pgmind._caller, audience bigint, author_id bigint) returns boolean
language sql immutable as $$
    select pgmind._may_read(audience, c.agent_id) and (c.can_read or author_id is not distinct from c.agent_id)
$$;

create or replace function pgmind._may_forget(c pgmind._caller, author_id bigint) returns boolean
language sql immutable as $$
    select c.agent_id is null or author_id is not distinct from c.agent_id
$$;

create or replace function pgmind._log(c pgmind._caller, action text, subject_ids bigint[]) returns void
language plpgsql as $$
begin
    insert into pgmind._audit (space, database_role, agent_id, action, subject_id)
    select c.space, pgmind._calling_role(), c.agent_id, _log.action, unnest(subject_ids);
end
$$;
$file$;
execute $file$
-- sql/functions/check/check.sql
-- Stable, so that each count is of one snapshot while writers carry on.
create or replace function pgmind._problems(in_space text, part text) returns bigint
language plpgsql stable as $$
begin
    case part
        when 'keywords' then return pgmind._keyword_problems(in_space);
        when 'vectors' then return (select count(*) from pgmind._bad_vectors(in_space));
        when 'statistics' then return pgmind._statistics_problems(in_space);
        when 'threads' then return pgmind._thread_problems(in_space);
        when 'links' then return (select count(*) from pgmind._bad_links(in_space));
        when 'names' then return pgmind._name_problems(in_space);
        when 'edges' then return (select count(*) from pgmind._bad_edges(in_space)) + (
            -- A search would trip over a vector of the wrong width.
            select case when count(*) = 0 then pgmind._stranded(in_space) else 0 end from pgmind._bad_vectors(in_space)
        );
    end case;
end
$$;

-- Those of the derived tables too, as a space whose memories are all gone may have left rows there.
create or replace function pgmind._spaces_to_check() returns setof text
language sql stable as $$
    select space from pgmind._space
    union select space from pgmind._corpus
    union select distinct space from pgmind._term
    union select distinct space from pgmind._posting
    union select distinct space from pgmind._vector
    union select distinct space from pgmind._name
    union select distinct space from pgmind._edge
    union select distinct space from pgmind._link
    order by 1
$$;

create or replace function pgmind._check(in_space text, repair boolean)
returns table (part text, problems bigint, repaired boolean)
language plpgsql as $$
declare
    -- Each rests only on those before it.
    parts constant text[] := '{keywords,vectors,statistics,threads,links,names,edges}';
    counts bigint[] := array(select pgmind._problems(in_space, p) from unnest(parts) as p);
    is_repairing constant boolean := repair is true and 0 < any(counts);
begin
    if is_repairing then
        perform pgmind._locked((in_space, null, true)::pgmind._caller, null);
        for n in 1 .. cardinality(parts) loop
            -- One repair can bring a later part's fault to light.
            if counts[n] > 0 or 0 < any(counts[:n]) and pgmind._problems(in_space, parts[n]) > 0 then
                perform pgmind._repair(in_space, parts[n]);
            end if;
        end loop;
    end if;

    return query
    select f.part, f.problems, case when is_repairing then pgmind._problems(in_space, f.part) = 0 else false end
    from unnest(parts, counts) as f (part, problems)
    where f.problems > 0;
end
$$;

create or replace function pgmind.check(space text default null, repair boolean default false)
returns table ("space" text, part text, problems bigint, repaired boolean)
language sql security definer set search_path = pg_catalog, pg_temp as $$
    select pgmind._authorize(space, 'admin');

    select s.name, found.*
    from (
        select space where space is not null
        union all
        select * from pgmind._spaces_to_check() where space is null
    ) as s (name)
    cross join pgmind._check(s.name, repair) as found;
$$;

comment on function pgmind.check is
'Compare what is derived from the memories with the memories, in one space or all. There is a row for each part that
differs: keywords, vectors, statistics, threads, links, names or edges. `repair` rebuilds those parts, while the
space''s writers wait. A bad vector is dropped, for maintain to embed again. For admins.';
$file$;
execute $file$
-- sql/functions/check/graph.sql
-- Which neighbours a memory has depends on the order in which they all came and went. So edges are checked for being
-- true, and only roughly for being complete.

-- The memories whose edges the current model chose, each with the vector of its first window.
create or replace function pgmind._first_windows(in_space text)
returns table (id bigint, audience bigint, embedding pgmind._full)
language sql stable as $$
    select v.memory_id, v.audience, v.embedding::pgmind._full
    from pgmind._vector as v
    where v.space = in_space and v.model = (select m.id from pgmind._current_model() as m) and v.part = 0
        and pgmind._width(v.embedding::pgmind._full) = (select m.dimensions from pgmind._current_model() as m)
        and v.memory_id > coalesce((select pgmind._mark_of(in_space) from pgmind._other_model() where is_switched), 0)
$$;

-- The memory that each wrong edge comes from.
create or replace function pgmind._bad_edges(in_space text) returns table (from_id bigint)
language sql stable as $$
    -- It lacks an end, or would show one to the wrong readers.
    select e.from_id from pgmind._edge as e
    left join pgmind._by_id(in_space, e.from_id) as one on true
    left join pgmind._by_id(in_space, e.to_id) as other on true
    where e.space = in_space and (e.audience = one.audience and other.audience in (0, e.audience)) is not true
    union all
    -- Its weight is not the closeness of its ends.
    select own.id
    from (
        select w.id, pgmind._probe_of(w.embedding, (select pgmind._centre_of(m) from pgmind._current_model() as m)) as probe
        from pgmind._first_windows(in_space) as w
        offset 0
    ) as own
    cross join lateral (
        select e.to_id, e.weight from pgmind._edge as e where e.space = in_space and e.from_id = own.id offset 0
    ) as e
    where abs(e.weight - (
        select least(max(pgmind._cosine(own.probe, v.embedding)), 1) from pgmind._vector as v
        where v.space = in_space and v.memory_id = e.to_id and v.model = (select m.id from pgmind._current_model() as m)
            and pgmind._width(v.embedding::pgmind._full) = (select m.dimensions from pgmind._current_model() as m)
        having count(*) > 0
    )) > 0.02
$$;

-- Memories with no edge, though an older one is close and has room for it. Forgetting strands a few, so they count
-- only once there is one for every ten that have edges.
create or replace function pgmind._stranded(in_space text) returns bigint
language plpgsql stable as $$
declare
    searches constant int := 200;
    model constant pgmind._model := (select m from pgmind._current_model() as m);
    s pgmind._statistics;
    own record;
    probe pgmind._probe;
    joined bigint := 0;
    alone bigint := 0;
    stranded bigint := 0;
begin
    s.space := in_space;
    s.model := model.id;
    s.embedded := (select sum(c.embedded) from pgmind._corpus as c where c.space = in_space);
    for own in
        select w.id, w.audience, exists (select from pgmind._edges_of(in_space, w.id) offset 0) as is_joined
        from pgmind._first_windows(in_space) as w
        order by w.id desc
    loop
        joined := joined + own.is_joined::int;
        alone := alone + (not own.is_joined)::int;
        continue when own.is_joined or alone > searches;
        s.audiences := array[own.audience];
        probe := pgmind._probe_of(
            (select w.embedding from pgmind._first_windows(in_space) as w where w.id = own.id), pgmind._centre_of(model)
        );
        stranded := stranded + exists (
            select from pgmind._nearest(s, probe, 3) as n
            where n.memory_id < own.id and n.cosine > (model.unrelated + model.related) / 2 + 0.05
                and (select count(*) from pgmind._edges_of(in_space, n.memory_id)) < 10
        )::int;
    end loop;
    stranded := stranded * greatest(alone, searches) / searches;
    return case when 10 * stranded > joined then stranded else 0 end;
end
$$;

-- Callers' links, with the audience that each should have: null if it lacks an end.
create or replace function pgmind._bad_links(in_space text)
returns table (from_id bigint, to_id bigint, audience bigint)
language sql stable as $$
    select l.from_id, l.to_id, due.audience
    from pgmind._link as l
    left join pgmind._by_id(in_space, l.from_id) as one on true
    left join pgmind._by_id(in_space, l.to_id) as other on true
    cross join lateral (
        select case
            when one.audience = 0 then other.audience
            when other.audience in (0, one.audience) then one.audience
        end
    ) as due (audience)
    where l.space = in_space and l.audience is distinct from due.audience
$$;
$file$;
execute $file$
-- sql/functions/check/problems.sql
/*
Each function counts the rows of one kind that are wrong, missing or left over. What the memories call for (+1) and
what is stored (-1) are grouped together, and should cancel. That takes no join, so no plan can make it quadratic.
*/

-- A statement a batch, as each jsonb_each keeps a little memory until its statement ends.
create or replace function pgmind._postings_due(in_space text)
returns table (term text, audience bigint, density real, memory_id bigint)
language plpgsql stable as $$
declare
    ids bigint[];
begin
    for ids in select * from pgmind._id_batches(in_space) loop
        return query select * from pgmind._postings_of(in_space, ids);
    end loop;
end
$$;

create or replace function pgmind._keyword_problems(in_space text) returns bigint
language sql stable as $$
    with postings as materialized (
        select term collate "C", audience, density, memory_id from pgmind._postings_due(in_space)
    )

    select (
        select count(*) from pgmind._memory as m
        cross join pgmind._analysed(m.content, m.speaker, (select pgmind._stemmer((pgmind._settings(in_space)).language))) as a
        where m.space = in_space and (m.terms, m.length) <> (a.terms, a.length)
    ) + (
        select count(*) from (
            select from (
                select *, 1 as sign from postings
                union all
                select term, audience, density, memory_id, -1 from pgmind._posting where space = in_space
            ) as both_sides
            group by term, audience, density, memory_id
            having sum(sign) <> 0
        ) as uneven
    ) + (
        select count(*) from (
            select from (
                select term, audience, 1 as memories from postings
                union all
                select term, audience, -memories from pgmind._term where space = in_space
            ) as both_sides
            group by term, audience
            having sum(memories) <> 0 or count(*) = 1
        ) as uneven
    )
$$;

create or replace function pgmind._name_problems(in_space text) returns bigint
language sql stable as $$
    select count(*) from (
        select from (
            select m.id, m.audience, n.is_subject, n.name collate "C" as name, n.verb collate "C" as verb, 1 as sign
            from pgmind._memory as m
            cross join pgmind._names_kept(m.content, m.speaker) as n
            where m.space = in_space
            union all
            select memory_id, audience, is_subject, name, verb, -1 from pgmind._name where space = in_space
        ) as both_sides
        group by id, audience, is_subject, name, verb
        having sum(sign) <> 0
    ) as uneven
$$;

-- A forgotten message leaves a gap, so turns need only rise with time.
create or replace function pgmind._thread_problems(in_space text) returns bigint
language sql stable as $$
    select count(*) from (
        select thread, turn, lag(turn) over (partition by thread, audience order by created_at, id) as before
        from pgmind._memory
        where space = in_space
    ) as m
    where case when m.thread is null then m.turn is not null else m.turn is null or m.turn <= m.before end
$$;

-- The memories whose vectors of some model can't be right. Having none is no fault, as a memory may be embedded later.
create or replace function pgmind._bad_vectors(in_space text) returns table (memory_id bigint, model smallint)
language sql stable as $$
    select v.memory_id, v.model
    from pgmind._vector as v
    where v.space = in_space
    group by v.memory_id, v.model
    having (
        array_agg(distinct v.audience) = array(select m.audience from pgmind._by_id(in_space, v.memory_id) as m)
        and array_agg(distinct pgmind._width(v.embedding::pgmind._full)) = array(
            select k.dimensions from pgmind._model as k
            where k.id = v.model and (k.is_current or v.memory_id <= pgmind._mark_of(in_space))
        )
        and min(v.part) = 0 and max(v.part) = count(*) - 1
        and max(abs(pgmind._dot(v.embedding, v.embedding) - 1)) < 0.01
    ) is not true
$$;

-- Running sums gather rounding errors, in proportion to what went into them.
create or replace function pgmind._sums_agree(a pgmind._full, b pgmind._full, vectors numeric) returns boolean
language sql immutable as $$
    select case
        when pgmind._width(a) = pgmind._width(b)
            then sqrt(pgmind._dot(pgmind._minus(a, b), pgmind._minus(a, b))) < 0.1 + 1e-4 * vectors
        else a is null and b is null
    end
$$;

create or replace function pgmind._statistics_problems(in_space text) returns bigint
language sql stable as $$
    select count(*) from (
        select from (
            select audience, 1 as memories, length, 0 as embedded, null::pgmind._full as held, null::pgmind._full as kept
            from pgmind._memory
            where space = in_space
            union all
            select v.audience, 0, 0, 1, v.embedding::pgmind._full, null
            from pgmind._vector as v
            where v.space = in_space and v.part = 0 and v.model = (select m.id from pgmind._current_model() as m)
                and pgmind._width(v.embedding::pgmind._full) = (select m.dimensions from pgmind._current_model() as m)
            union all
            select audience, -memories, -total_length, -embedded, null, vector_sum::pgmind._full
            from pgmind._corpus
            where space = in_space
        ) as both_sides
        group by audience
        having (sum(memories), sum(length), sum(embedded)) <> (0, 0, 0) or max(memories) < 1
            or not pgmind._sums_agree(pgmind._sum(held), pgmind._sum(kept), count(held))
    ) as uneven
$$;
$file$;
execute $file$
-- sql/functions/check/repair.sql
-- The caller holds the space's lock. No repair touches what a memory says.

create or replace function pgmind._repair_vectors(in_space text) returns void
language plpgsql as $$
declare
    bad record;
begin
    for bad in select * from pgmind._bad_vectors(in_space) loop
        delete from pgmind._vector as v where v.space = in_space and v.memory_id = bad.memory_id and v.model = bad.model;
    end loop;
end
$$;

create or replace function pgmind._repair_statistics(in_space text) returns void
language plpgsql as $$
begin
    delete from pgmind._corpus where space = in_space;
    insert into pgmind._corpus (space, audience, memories, total_length)
    select in_space, audience, count(*), sum(length) from pgmind._memory where space = in_space group by audience;
    perform pgmind._recount_vectors(in_space);
end
$$;

create or replace function pgmind._repair_threads(in_space text) returns void
language plpgsql as $$
declare
    moved record;
begin
    for moved in
        select * from (
            select id, turn, case
                when thread is not null then row_number() over (partition by thread, audience order by created_at, id)
            end as due
            from pgmind._memory
            where space = in_space
        ) as numbered
        where turn is distinct from due
    loop
        update pgmind._memory set turn = moved.due where space = in_space and id = moved.id;
    end loop;
end
$$;

-- A link can't be made again, so it goes only if one of its ends has.
create or replace function pgmind._repair_links(in_space text) returns void
language plpgsql as $$
declare
    bad record;
begin
    for bad in select * from pgmind._bad_links(in_space) loop
        if bad.audience is null then
            delete from pgmind._link as l where (l.space, l.from_id, l.to_id) = (in_space, bad.from_id, bad.to_id);
        else
            update pgmind._link as l set audience = bad.audience
            where (l.space, l.from_id, l.to_id) = (in_space, bad.from_id, bad.to_id);
        end if;
    end loop;
end
$$;

-- A search is slow, so only a memory that has a wrong edge, or none of its own, looks for its neighbours again.
create or replace function pgmind._repair_edges(in_space text) returns void
language plpgsql as $$
declare
    bad_id bigint;
    ids bigint[];
begin
    for bad_id in select distinct b.from_id from pgmind._bad_edges(in_space) as b loop
        delete from pgmind._edge as e where e.space = in_space and e.from_id = bad_id;
    end loop;
    for ids in select * from pgmind._id_batches(in_space) loop
        perform pgmind._connect(in_space, array(
            select i.id from unnest(ids) as i (id)
            where not exists (select from pgmind._edge as e where e.space = in_space and e.from_id = i.id offset 0)
        ));
    end loop;
end
$$;

create or replace function pgmind._repair(in_space text, part text) returns void
language plpgsql as $$
begin
    case part
        when 'keywords' then perform pgmind._reindex_keywords(in_space);
        when 'vectors' then perform pgmind._repair_vectors(in_space);
        when 'statistics' then perform pgmind._repair_statistics(in_space);
        when 'threads' then perform pgmind._repair_threads(in_space);
        when 'links' then perform pgmind._repair_links(in_space);
        when 'names' then
            delete from pgmind._name where space = in_space;
            perform pgmind._add_names(in_space, ids) from pgmind._id_batches(in_space) as ids;
        when 'edges' then perform pgmind._repair_edges(in_space);
    end case;
end
$$;
$file$;
execute $file$
-- sql/functions/cluster/distribute.sql
/*
pgmind on Citus.

A verb is dozens of small statements, many of which Citus can't plan, and it would plan the others anew each time.
So Citus sees just one: the call. Each shard has a copy of the functions that names its own tables (shard_code.sql),
and on the coordinator each verb becomes a relay to the copy that holds its space (relay.sql). Both are generated from
the catalog, so a new table or verb needs no change here. Copies are text, and every node has them all, so Citus can
move shards as it likes.
*/

create or replace function pgmind._is_distributed() returns boolean
language plpgsql stable as $$
begin
    if to_regclass('pg_catalog.pg_dist_partition') is null then
        return false;
    end if;
    return exists (
        select from pg_catalog.pg_dist_partition where logicalrelid = 'pgmind._space'::regclass and partmethod = 'h'
    );
end
$$;

-- A dump keeps the relays but not the shards that they lead to. upgrade/clear.sql mends that. It reads pg_class, so
-- that a call which waited for distribute sees both catalogs as they were.
create or replace function pgmind._check_not_restored() returns void
language plpgsql stable as $$
begin
    if not pgmind._is_distributed()
        and exists (select from pg_class where relname = '_id_shift' and relnamespace = 'pgmind'::regnamespace)
    then
        perform pgmind._fail('version', 'this database was restored from a distributed one, and has no shards',
            'Run "pgmind upgrade --reapply", which makes it a single-server database with every row.');
    end if;
end
$$;

create or replace function pgmind._check_cluster(shards int) returns void
language plpgsql as $$
begin
    if shards not between 1 and 256 then
        perform pgmind._fail('limit', format('shards is %s, and must be from 1 to 256', shards));
    elsif not exists (select from pg_extension where extname = 'citus') then
        perform pgmind._fail('invalid', 'this database has no Citus', 'Create the extension on every node.');
    elsif not citus_is_coordinator() or not exists (select from pg_dist_node where groupid = 0) then
        perform pgmind._fail('invalid', 'this is not a registered Citus coordinator',
            'Connect to the coordinator, and call citus_set_coordinator_host.');
    elsif not exists (select from citus_get_active_worker_nodes())
        or exists (select from pg_dist_node where groupid = 0 and shouldhaveshards)
    then
        perform pgmind._fail('invalid', 'shards must go to workers, and not to the coordinator',
            'Call citus_add_node, and turn the coordinator''s shouldhaveshards off with citus_set_node_property.');
    elsif exists (select from pg_extension where extname = 'pgmind') then
        perform pgmind._fail('invalid', 'pgmind was installed as an extension, whose objects Citus does not manage',
            'Install it with "pgmind install" or its SQL script.');
    elsif to_regclass('pgmind._memory_pg_search') is not null then
        perform pgmind._fail('invalid', 'the pg_search index can''t be distributed', 'Run "pgmind paradedb off".');
    elsif (select count(*) from pgmind._model) > 1 then
        perform pgmind._fail('model', 'a change of model is under way', 'Let "pgmind reembed" finish first.');
    end if;
end
$$;

-- Agents draw their ids on the coordinator, below those of the workers (see _next_id). After a restore, the sequence
-- stands among the workers' ids, so it goes back to just past the low ones.
create or replace function pgmind._rewind_ids() returns void
language plpgsql as $$
declare
    workers_first constant bigint := 1e12;
begin
    if (select last_value from pgmind._id) >= workers_first then
        execute format('alter sequence pgmind._id restart with %s', 1 + greatest(
            0,
            (select max(id) from pgmind._agent where id < workers_first),
            (select max(subject_id) from pgmind._audit where subject_id < workers_first),
            (select max(id) from pgmind._memory where id < workers_first),
            (select max(lineage) from pgmind._memory where lineage < workers_first)
        ));
    end if;
end
$$;

-- Tables with a space are split by it. The others, and the agents, whose keys name no space, go to every node.
create or replace function pgmind._distribute_tables(shards int) returns void
language plpgsql as $$
declare
    t record;
begin
    create table if not exists pgmind._id_shift (
        space text collate "C" primary key,
        node int not null,
        shift bigint not null  -- see _next_id
    );

    for t in
        select
            c.oid::regclass as name, c.relname = '_space' as is_first,
            c.relname <> '_agent' and exists (
                select from pg_attribute as a where a.attrelid = c.oid and a.attname = 'space'
            ) as is_split
        from pg_class as c
        where c.relnamespace = 'pgmind'::regnamespace and c.relkind = 'r' and starts_with(c.relname, '_')
            and not exists (select from pg_dist_partition as p where p.logicalrelid = c.oid and p.colocationid <> 0)
            and not relation_is_a_known_shard(c.oid)
        order by is_first desc, c.relname <> '_memory', c.oid  -- what is referred to comes first
    loop
        -- A shard moves by logical replication, which needs a log and a way to tell rows apart.
        execute format('alter table %s set logged', t.name);
        if not exists (select from pg_index where indrelid = t.name and indisprimary) then
            execute format('alter table %s replica identity full', t.name);
        end if;

        if t.is_first then
            perform create_distributed_table(t.name, 'space', colocate_with => 'none', shard_count => shards);
        elsif t.is_split then
            perform create_distributed_table(t.name, 'space', colocate_with => 'pgmind._space');
        else
            perform create_reference_table(t.name);
        end if;
    end loop;

    -- Citus leaves the old rows behind, where no forget would reach them.
    perform truncate_local_data_after_distributing_table(p.logicalrelid)
    from pg_dist_partition as p
    inner join pg_class as c on c.oid = p.logicalrelid
    where c.relnamespace = 'pgmind'::regnamespace;
    for t in select oid::regclass as name from pg_class where relnamespace = 'pgmind'::regnamespace and relkind = 'm' loop
        execute format('refresh materialized view %s with no data', t.name);
    end loop;
end
$$;

-- Citus sends a worker only what a distributed object depends on, and a body in quotes depends on nothing.
create or replace function pgmind._distribute_definitions() returns void
language plpgsql as $$
declare
    f record;
begin
    execute format('create type pgmind_cluster.needs as (letters text collate pgmind._unicode, %s)', (
        select string_agg(format('%I %s', t.typname, t.oid::regtype), ', ')
        from pg_type as t
        left join pg_class as c on c.oid = t.typrelid
        where t.typnamespace = 'pgmind'::regnamespace and (t.typtype in ('d', 'e') or c.relkind in ('c', 'v'))
    ));
    for f in
        select p.oid, p.prokind from pg_proc as p
        where p.pronamespace = 'pgmind'::regnamespace
            and not exists (select from pg_dist_object as o where o.classid = p.tableoid and o.objid = p.oid)
    loop
        if f.prokind = 'a' then
            perform create_distributed_function(f.oid::regprocedure);
        else  -- create_distributed_function would check the body before its callees are there
            execute pg_get_functiondef(f.oid);
        end if;
    end loop;
end
$$;

create or replace function pgmind._drop_cluster_code() returns void
language plpgsql set client_min_messages = warning as $$
declare
    generated regnamespace;
begin
    for generated in select oid from pg_namespace where nspname ~ '^pgmind_(cluster|shard_\d+)$' loop
        execute format('drop schema %s cascade', generated);
    end loop;
end
$$;

-- Also the last step of an upgrade, which has dropped the generated code and may have added tables.
create or replace function pgmind._spread(shards int) returns void
language plpgsql
set search_path = pg_catalog, pg_temp set check_function_bodies = off set client_min_messages = warning as $$
begin
    set local citus.multi_shard_modify_mode = sequential;
    create schema pgmind_cluster;
    perform pgmind._distribute_tables(shards);
    perform pgmind._distribute_definitions();
    perform pgmind._copy_code_to_shards();
    perform pgmind._install_relays();
end
$$;

create or replace function pgmind.distribute(shards int default null) returns void
language plpgsql set search_path = pg_catalog, pg_temp as $$
declare
    wanted constant int := coalesce(shards, 16);
    existing int;
begin
    perform pgmind._authorize(null, 'admin'), pgmind._check_cluster(wanted);
    perform pg_advisory_xact_lock(x'70676d696e64'::bigint);  -- "pgmind", the lock of installs and upgrades
    if not pgmind._is_distributed() then
        lock table pgmind._agent;  -- so that no call draws an id from here on
        perform pgmind._rewind_ids();
        perform pgmind._spread(wanted);
    end if;
    select count(*) into existing from pg_dist_shard where logicalrelid = 'pgmind._space'::regclass;
    if shards <> existing then
        perform pgmind._fail('invalid', format('pgmind is already distributed in %s shards, not %s', existing, shards),
            'The number is fixed. To change it, restore a dump into a new database, and distribute that.');
    end if;
end
$$;

comment on function pgmind.distribute is
'Spread the spaces over the workers of a Citus cluster, with what they hold, in 16 shards by default. Other calls wait
until it commits. Calling it again changes nothing, and another number of shards is refused. For the owner.';
$file$;
execute $file$
-- sql/functions/cluster/relay.sql
-- What runs on the coordinator: a verb checks the key, and hands the call to the shard that holds its space.

-- The verbs that span spaces or write to every node stay on the coordinator. These are their steps within one space.
create or replace function pgmind._relayed_steps() returns name[]
language sql immutable as $$
    select '{_log,_reindex_keywords,_maintain_space,_is_due,_vectors_missing,_embed_spaces,_check}'::name[]
$$;

-- And these take no space: each shard does them for all that it holds.
create or replace function pgmind._shard_steps() returns name[]
language sql immutable as $$
    select '{_lock_spaces,_model_width,_reembed_progress,_spaces_unsupplied,_recount_spaces,_spaces_uncleared}'::name[]
$$;

-- A name that leads to each shard, in one order, so that two callers who visit them all don't deadlock.
create or replace function pgmind._a_space_of_each_shard() returns text[]
language sql stable as $$
    select array(
        select min(n)::text from generate_series(1, 10000) as n
        group by get_shard_id_for_distribution_column('pgmind._space', n::text)
        order by min(n)
    )
$$;

-- The functions to relay, each with the expression that gives its spaces.
create or replace function pgmind._relays() returns table (oid oid, name name, spaces text)
language sql stable as $$
    select p.oid, p.proname, case
        when p.proname = any(pgmind._shard_steps()) then format('%L::text[]', (select pgmind._a_space_of_each_shard()))
        when p.prosecdef then format('array[$%s]', array_position(p.proargnames[:p.pronargs], 'space'))
        when p.proargtypes[0] = 'pgmind._caller'::regtype then 'array[($1).space]'
        when p.proargtypes[0] = 'text[]'::regtype then '$1'
        else 'array[$1]'
    end
    from pg_proc as p
    where p.pronamespace = 'pgmind'::regnamespace and (
        p.proname = any(pgmind._relayed_steps() || pgmind._shard_steps())
        or p.prosecdef and 'space' = any(p.proargnames[:p.pronargs])
        and p.proname <> all('{register_agent,rotate_key,revoke_agent,configure,forget_space,maintain,check}')
        and p.proname <> all('{settings,time_window,instant}')  -- which need only a setting, and the last two no key
    )
$$;

-- The query that makes `call` in a space's shard. The count is there to have Citus send it to that shard's worker.
create or replace function pgmind._route(in_space text, writes boolean, call text, outputs text) returns text
language plpgsql as $$
declare
    me record;
begin
    select * into me from pgmind.whoami();
    if not found then
        perform pgmind._authorize(in_space, 'read');
    end if;
    in_space := coalesce(me.space, in_space, nullif(current_setting('pgmind.space', true), ''), 'default');

    -- Citus takes the call for a read. A write that changes nothing gets it two-phase commit, and holds off a move.
    if writes and not current_setting('transaction_read_only')::boolean then
        delete from pgmind._id_shift as s where s.space = in_space and s.node < 0;
    end if;

    return format(
        'select %s from (select pgmind._enter(%L) as entered, count(*) from pgmind._id_shift where space = %L) as here, '
        'lateral (select * from pgmind_shard_%s.%s as f where here.entered offset 0) as f',
        outputs,
        to_jsonb(me) || jsonb_build_object(
            'in_space', in_space, 'role', pgmind._calling_role(), 'patience', current_setting('lock_timeout')
        ),
        in_space, get_shard_id_for_distribution_column('pgmind._space', in_space), call
    );
end
$$;

-- Gives a function another body, and keeps its signature, rights and comment.
create or replace function pgmind._replace_body(target regprocedure, body text) returns void
language plpgsql as $$
declare
    p constant pg_proc := (select f from pg_proc as f where f.oid = target);
begin
    execute format('create or replace function pgmind.%I(%s) returns %s language sql %s %s %s as %L',
        p.proname, pg_get_function_arguments(p.oid), pg_get_function_result(p.oid),
        case when p.prosecdef then 'security definer' end,
        'rows ' || nullif(p.prorows, 0), 'set search_path = pg_catalog, pg_temp', body
    );
end
$$;

create or replace function pgmind._install_relay(target regprocedure, spaces text) returns void
language plpgsql as $$
declare
    p constant pg_proc := (select f from pg_proc as f where f.oid = target);
    arguments constant text := (select string_agg('$' || n, ', ') from generate_series(1, p.pronargs) as n);
    is_void constant boolean := p.prorettype = 'void'::regtype;
begin
    execute format(
        'create function pgmind_cluster.%I(%s) returns %s language plpgsql as %L',
        p.proname, oidvectortypes(p.proargtypes),
        case when p.proretset or is_void then pg_get_function_result(p.oid) else 'setof ' || p.prorettype::regtype end,
        format(
            'declare in_space text; begin foreach in_space in array %s loop '
            '%s execute pgmind._route(in_space, %L, %L, %L) %s; end loop; end',
            spaces, case when not is_void then 'return query' end, p.provolatile = 'v',
            format('%I(%s)', p.proname, arguments), case when is_void then 'f::text' else 'f.*' end,
            'using ' || case when spaces = '$1' then 'array[in_space]' else arguments end
        )
    );
    perform pgmind._replace_body(target, format('select * from pgmind_cluster.%I(%s)', p.proname, arguments));
end
$$;

-- The spaces of the public views. One that was emptied keeps its agents and its audit log.
create or replace function pgmind._spaces_in_view(view_name text) returns text[]
language plpgsql as $$
begin
    if not exists (select from pgmind.whoami() as w where w.is_admin) then
        return array(select w.space from pgmind.whoami() as w);
    elsif view_name = 'agents' then
        return array(select distinct a.space from pgmind._agent as a);
    elsif view_name = 'audit_log' then
        return array(select distinct a.space from pgmind._audit as a);
    end if;
    return array(select s.space from pgmind._space as s);
end
$$;

-- Citus would ask a worker who is calling. So a view reads a space at a time, and a filter on the space skips the rest.
create or replace function pgmind._install_view_relay(target regclass) returns void
language plpgsql as $$
declare
    name constant name := (select relname from pg_class where oid = target);
begin
    execute format($ddl$
        create function pgmind_cluster.%1$I(text) returns table (%2$s)
        language plpgsql security definer set search_path = pg_catalog, pg_temp as $relay$
        begin
            return query execute pgmind._route($1, false, '%1$I($1)', 'f.*') using $1;
        end
        $relay$;

        create or replace view %3$s with (security_barrier) as
        select s.space collate "C" as space, %4$s
        from unnest(pgmind_cluster.spaces(%1$L)) as s (space)
        cross join pgmind_cluster.%1$I(s.space) as r;
    $ddl$, name, pgmind._columns_of(target, '%I %s'), target, (
        select string_agg(format('r.%I%s', a.attname, ' collate ' || nullif(a.attcollation, 0)::regcollation), ', '
            order by a.attnum)
        from pg_attribute as a
        where a.attrelid = target and a.attname <> 'space'
    ));
end
$$;

-- A worker can't write to a table that every node has. So it is to find a file's agents registered, and has only to
-- report those that can't be.
create or replace function pgmind._import_agents_ahead(records jsonb, space text, run text) returns void
language plpgsql as $$
declare
    c constant pgmind._caller := pgmind._authorize(space, 'write');
    agents constant jsonb := jsonb_path_query_array(records, '$[*] ? (@.type == "agent")');
begin
    if c.agent_id is null and agents <> '[]' then
        perform pgmind._check_records(records);
        perform pgmind._import_each(c, pgmind._digest(jsonb_build_array(c.agent_id, run)), agents, true);
    end if;
end
$$;

-- What the coordinator must do differently, besides relaying.
create or replace function pgmind._adapt_coordinator() returns void
language plpgsql as $$
begin
    alter function pgmind._create_hnsw set schema pgmind_cluster;
    create function pgmind._create_hnsw(model pgmind._model) returns void
    language sql as 'select pgmind_cluster._create_hnsw(model); select pgmind._copy_hnsw_scan_to_shards()';

    perform
        pgmind._replace_body('pgmind.import'::regproc,
            'select pgmind._import_agents_ahead($1, $2, $3); select * from pgmind_cluster.import($1, $2, $3, $4)'),
        pgmind._replace_body('pgmind._refresh_views'::regproc, 'select null::jsonb'),
        pgmind._replace_body('pgmind._restore_hnsw'::regproc, $body$
            select pgmind._create_hnsw(m) from pgmind._current_model() as m where not pgmind._has_hnsw(m);
            select null::jsonb
        $body$);
end
$$;

create or replace function pgmind._install_relays() returns void
language plpgsql as $$
declare
    f record;
begin
    for f in select * from pgmind._relays() loop
        perform pgmind._install_relay(f.oid, f.spaces);
    end loop;

    create function pgmind_cluster.spaces(text) returns text[]
    language sql security definer set search_path = pg_catalog, pg_temp as 'select pgmind._spaces_in_view($1)';
    for f in
        select oid from pg_class
        where relnamespace = 'pgmind'::regnamespace and relkind = 'v' and not starts_with(relname, '_')
    loop
        perform pgmind._install_view_relay(f.oid);
    end loop;

    perform pgmind._adapt_coordinator();

    for f in
        select oid::regprocedure as name, prosecdef from pg_proc
        where pronamespace = 'pgmind'::regnamespace and prokind = 'f'
            and (prosecdef or proretset and prosrc ~ pgmind._relation_pattern('\w+'))
    loop
        -- Citus can't make generic plans, and doesn't see the tables of a function that is inlined, which a setting
        -- prevents. With one connection to each worker, a call sees what its transaction wrote to every node.
        execute format('alter function %s set plan_cache_mode = auto', f.name);
        if f.prosecdef then
            execute format('alter function %s set citus.multi_shard_modify_mode = sequential', f.name);
            execute format('alter function %s set datestyle = iso', f.name);
            execute format('alter function %s set extra_float_digits = 1', f.name);
        end if;
    end loop;
    revoke all on all routines in schema pgmind from public;
end
$$;
$file$;
execute $file$
-- sql/functions/cluster/shard_code.sql
-- What runs on a worker: for each shard, a schema with a copy of every function that leads to a table.

-- The coordinator has checked the key, and says who is calling. Only the owner can reach the code that believes it.
create or replace function pgmind._enter(caller text) returns boolean
language sql as $$
    select set_config('pgmind.key', 'relayed', true);  -- so that whoami itself can't take the owner for the caller
    select set_config('pgmind.space', caller::jsonb ->> 'in_space', true);
    select set_config('lock_timeout', caller::jsonb ->> 'patience', true);
    select set_config('pgmind.caller', caller, true) is not null;
$$;

create or replace function pgmind._relayed(field text) returns text
language sql stable as $$
    select current_setting('pgmind.caller')::jsonb ->> field
$$;

create or replace function pgmind._relayed_whoami()
returns table (agent_id bigint, agent text, space text, can_read boolean, can_write boolean, is_admin boolean)
language sql stable rows 1 as $$
    select * from jsonb_to_record(current_setting('pgmind.caller')::jsonb)
        as me (agent_id bigint, agent text, space text, can_read boolean, can_write boolean, is_admin boolean)
$$;

-- Ids must rise within a space, and stay below 2^53 for JavaScript. Citus starts each node's sequence at a multiple of
-- 2^48, so they are shifted down to a multiple of 10^12, or else to just past all that the space has used elsewhere.
create or replace function pgmind._next_id() returns bigint
language plpgsql as $$
declare
    ids constant regclass := 'pgmind._id';
    in_space constant text := pgmind._relayed('in_space');
    drawn constant bigint := nextval(ids);
    here constant int := drawn >> 48;
    ahead bigint := (select s.shift from pgmind._id_shift as s where s.space = in_space and s.node = here);
begin
    if ahead is not null then
        return drawn + ahead;
    end if;
    insert into pgmind._id_shift as s (space, node, shift)
    values (in_space, here, greatest(
        (select max(greatest(a.id, a.subject_id)) from pgmind._audit as a where a.space = in_space),
        (select max(greatest(m.id, m.lineage)) from pgmind._memory as m where m.space = in_space),
        here * 1e12::bigint + drawn - (here::bigint << 48)
    ) - drawn)
    on conflict (space) do update set node = here, shift = case when s.node = here then s.shift else excluded.shift end
    returning s.shift into ahead;
    return nextval(ids) + ahead;
end
$$;

-- The audit log is read as a feed, so its ids must rise too.
create or replace function pgmind._relayed_log(c pgmind._caller, action text, subject_ids bigint[]) returns void
language plpgsql as $$
begin
    insert into pgmind._audit (space, id, database_role, agent_id, action, subject_id)
    select c.space, pgmind._next_id(), pgmind._relayed('role'), c.agent_id, _relayed_log.action, s.id
    from unnest(subject_ids) as s (id);
end
$$;

-- A shard has a row type of its own, so a function that takes a table's row must take any.
create or replace function pgmind._row_type_pattern() returns text
language sql stable as $$
    select format('pgmind\.(%s)(?=,|$)', string_agg(c.relname, '|'))
    from pg_class as c
    inner join pg_dist_partition as p on p.logicalrelid = c.oid
    where c.relnamespace = 'pgmind'::regnamespace and p.partmethod = 'h'
$$;

-- Every function and view as a worker should have it. A view would be dropped with a shard that moves, so it becomes
-- a function. So does a table that every node has, which keeps its row type and bars writing to one copy of it.
-- A materialized view stays empty, which has its readers count on the spot.
create or replace function pgmind._worker_sources() returns table (name text, definition text, body text)
language sql stable as $$
    with sources (name, header, body) as (
        select
            p.proname::text,
            format('(%s) returns %s language %s %s %s cost %s %s %s',
                regexp_replace(pg_get_function_arguments(p.oid), (select pgmind._row_type_pattern()), 'anyelement'),
                pg_get_function_result(p.oid), l.lanname,
                case p.provolatile when 'v' then 'volatile' else 'stable' end,
                case when p.proisstrict then 'strict' end, p.procost, 'rows ' || nullif(p.prorows, 0),
                pgmind._set_clauses(
                    case
                        when p.proname = any(pgmind._relayed_steps() || pgmind._shard_steps())
                            then 'pgmind.maintain'::regproc
                        else p.oid
                    end
                )
            ),
            case when p.proname = '_log' then 'begin perform pgmind._relayed_log($1, $2, $3); end' else p.prosrc end
        from pg_proc as p
        inner join pg_language as l on l.oid = p.prolang
        where p.pronamespace = 'pgmind'::regnamespace and p.prokind = 'f' and p.prosqlbody is null
        union all
        select
            v.relname, format('() returns setof %s language sql stable', v.oid::regclass),
            pg_get_viewdef(v.oid, true)
        from pg_class as v
        where v.relnamespace = 'pgmind'::regnamespace and v.relkind = 'v'
        union all
        select
            v.relname, format('(text) returns setof %s language sql stable %s', v.oid::regclass, pgmind._set_clauses('pgmind.get'::regproc)),
            format('select * from %s as v where v.space = $1', v.oid::regclass)
        from pg_class as v
        where v.relnamespace = 'pgmind'::regnamespace and v.relkind = 'v' and not starts_with(v.relname, '_')
        union all
        select
            v.relname, format('() returns table (%s) language sql stable', pgmind._columns_of(v.oid, '%I %s')),
            format('select %s from pgmind._space where false', pgmind._columns_of(v.oid, 'null::%2$s'))
        from pg_class as v
        where v.relnamespace = 'pgmind'::regnamespace and v.relkind = 'm'
        union all
        select
            t.relname, format('() returns setof %s language sql stable', t.oid::regclass),
            format('select * from %s_%s', t.oid::regclass, s.shardid)
        from pg_class as t
        inner join pg_dist_shard as s on s.logicalrelid = t.oid and s.shardminvalue is null
        where t.relnamespace = 'pgmind'::regnamespace
    )

    select s.name, s.header, regexp_replace(regexp_replace(replace(replace(replace(s.body,
        'pgmind.whoami()', 'pgmind._relayed_whoami()'),
        'pgmind._calling_role()', $q$pgmind._relayed('role')::name$q$),
        $q$nextval('pgmind._id')$q$, 'pgmind._next_id()'),
        'insert into pgmind\._agent\M[^;]*',  -- see _import_agents_ahead
        $q$perform pgmind._fail('invalid', 'the agent''s can_read and can_write must be true or false')$q$),
        'pgmind\._model\M(?=[^;]* for share)',  -- a function's rows can't be locked
        (select '\&_' || shardid from pg_dist_shard where logicalrelid = 'pgmind._model'::regclass))
    from sources as s
$$;

create or replace function pgmind._set_clauses(of_function oid) returns text
language sql stable as $$
    select string_agg(case
        when starts_with(setting, 'search_path=') then 'set ' || setting
        else format('set %s = %L', split_part(setting, '=', 1), split_part(setting, '=', 2))
    end, ' ')
    from pg_proc as p
    cross join unnest(p.proconfig) as setting
    where p.oid = of_function and not starts_with(setting, 'lock_timeout=')  -- the caller's is relayed
$$;

-- `pattern` is a format for each column's name and type.
create or replace function pgmind._columns_of(relation regclass, pattern text) returns text
language sql stable as $$
    select string_agg(format(pattern, a.attname, format_type(a.atttypid, a.atttypmod)), ', ' order by a.attnum)
    from pg_attribute as a
    where a.attrelid = relation and a.attnum > 0 and not a.attisdropped
$$;

-- Matches one of these relations where it is read, written or listed in an array, but not where it is a type.
create or replace function pgmind._relation_pattern(names text) returns text
language sql immutable as $$
    select format($re$((?:\m(?:from|join|into|update|using|table)\s+\(*)|[{,'])pgmind\.(%s)\M(?!\()$re$, names)
$$;

-- The functions and views that lead to a table or ask who is calling, and that a relay leads to.
create or replace function pgmind._shard_bound() returns text[]
language sql stable as $$
    with recursive mentions as materialized (
        select distinct s.name, m[1] collate "C" as other
        from pgmind._worker_sources() as s
        cross join regexp_matches(s.body, 'pgmind\.(\w+)', 'g') as m
    ),

    bound (name) as (
        select relname::text from pg_class where relnamespace = 'pgmind'::regnamespace and relkind = 'r'
        union
        values ('_relayed_whoami'), ('_relayed')
        union
        select unnest(pgmind._shard_steps())
        union
        select proname from pg_proc
        where pronamespace = 'pgmind'::regnamespace
            and pg_get_function_arguments(oid) ~ (select pgmind._row_type_pattern())
        union
        select m.name from bound as b inner join mentions as m on m.other = b.name
    ),

    reached (name) as (
        select r.name::text from pgmind._relays() as r
        union
        select relname from pg_class where relnamespace = 'pgmind'::regnamespace and relkind in ('v', 'm')
        union
        select m.other from reached as r inner join mentions as m on m.name = r.name
    )

    select array(select name from bound intersect select name from reached)
$$;

-- Each table's name in the shard that holds the same spaces as this shard of _space.
create or replace function pgmind._shard_tables(shard bigint) returns table (name text, shard_id bigint)
language sql stable as $$
    select c.relname, s.shardid
    from pg_class as c
    inner join pg_dist_shard as s on s.logicalrelid = c.oid
    where c.relnamespace = 'pgmind'::regnamespace
        and s.shardminvalue = (select shardminvalue from pg_dist_shard where shardid = shard)
$$;

-- Runs a script that defines functions in "pgmind_shard" once for each shard, with that shard's schema and tables.
create or replace function pgmind._define_in_shards(template text) returns void
language plpgsql set check_function_bodies = off as $$
declare
    tables constant text := (
        select string_agg(c.relname, '|') from pg_class as c
        inner join pg_dist_partition as p on p.logicalrelid = c.oid
        where c.relnamespace = 'pgmind'::regnamespace and p.partmethod = 'h'
    );
    script text;
    shard bigint;
    t record;
begin
    -- <<table>> stands for the id of that table's shard, which ends the names of its indexes too.
    template := regexp_replace(template, pgmind._relation_pattern(tables), '\1pgmind.\2_<<\2>>', 'gi');
    template := replace(template, 'pgmind._vector_hnsw_%s_%s', 'pgmind._vector_hnsw_%s_%s_<<_vector>>');
    for shard in select shardid from pg_dist_shard where logicalrelid = 'pgmind._space'::regclass loop
        script := replace(template, 'pgmind_shard', 'pgmind_shard_' || shard);
        for t in select * from pgmind._shard_tables(shard) loop
            script := replace(script, format('<<%s>>', t.name), t.shard_id::text);
        end loop;
        execute script;
    end loop;
end
$$;

create or replace function pgmind._copy_code_to_shards() returns void
language plpgsql as $$
declare
    bound constant text[] := pgmind._shard_bound();
    views constant text := (
        select string_agg(relname, '|') from pg_class
        where relnamespace = 'pgmind'::regnamespace and relname = any(bound)
            and oid not in (select logicalrelid from pg_dist_partition where partmethod = 'h')
    );
begin
    perform pgmind._define_in_shards('create schema pgmind_shard;' || string_agg(
        format('create function pgmind_shard.%I %s as $copy$%s$copy$;', s.name, s.definition, regexp_replace(
            regexp_replace(s.body, pgmind._relation_pattern(views), '\1pgmind.\2()', 'gi'),
            format('pgmind\.(%s)\(', array_to_string(bound, '|')), 'pgmind_shard.\1(', 'g'
        )), E'\n'
    ))
    from pgmind._worker_sources() as s
    where s.name = any(bound);
end
$$;

-- The one function that changes between upgrades: it is made anew for each model.
create or replace function pgmind._copy_hnsw_scan_to_shards() returns void
language sql as $$
    select pgmind._define_in_shards(
        replace(pg_get_functiondef('pgmind._hnsw_scan'::regproc), 'pgmind._hnsw_scan(', 'pgmind_shard._hnsw_scan(')
    )
$$;
$file$;
execute $file$
-- sql/functions/compare/adds_detail.sql
-- Whether `long` says all that `short` does, and more. Both come from _sentence; `content` is long's text.
-- Only known ways of adding detail count: an unknown word in an unknown place may change everything.
create or replace function pgmind._adds_detail(short text[], long text[], content text) returns boolean
language plpgsql immutable strict parallel safe as $$
declare
    edit record := pgmind._difference(short, long);
    added text[] := edit.new;
    paused boolean := added[1] = ',';
    opener text := added[1 + paused::int];
    english boolean := long && (pgmind._lexicon('english') || pgmind._lexicon('verb'))
                       or lower(' ' || content collate "C") like any ('{% the %,%ed %}');
begin
    if edit.old <> '{}' or not english or short && '{?,if,unless,when,whenever}'
       or added && (pgmind._lexicon('hedge') || pgmind._lexicon('change') || pgmind._lexicon('move')) then
        return false;
    elsif opener = 'because' then
        return edit.tail = '{}' and cardinality(short) > 1;
    -- "Don't deploy on Fridays" forbids less than "don't deploy".
    elsif cardinality(short) < 3 or long && pgmind._lexicon('negation') then
        return false;
    elsif edit.tail <> '{}' then
        -- "has a [brown] dog", and "Ann[, who leads Search,] lives in Oslo"; not "a [lapsed] member".
        return (cardinality(added) <= 2 and pgmind._last(edit.head) = any (pgmind._lexicon('verb'))
                and pgmind._value_kind(added[1], content) = 'word' and not added && pgmind._lexicon('preposition')
                and not added[1] like any ('{%__ed,un%,non%,ex-%}')
                and (strpos(content, ' a ' || added[1]) > 0 or strpos(content, ' an ' || added[1]) > 0))
            or (paused and opener in ('who', 'which') and pgmind._last(added) = ',');
    end if;

    return case
        when cardinality(added) = 1 then  -- "uses Postgres [16]"
            pgmind._value_kind(opener, content) = 'number' and pgmind._last(short, 1) in ('use', 'uses')
            and pgmind._value_kind(pgmind._last(short), content) = 'name'
        when added && '{long,soon,needed,possible,necessary}' then false  -- "so long as", "as needed"
        when opener = any (pgmind._lexicon('aside')) then  -- but not "5 [and a quarter]"
            opener <> 'and' or pgmind._value_kind(pgmind._last(short), content) <> 'number' or cardinality(added) > 3
        when opener = any (pgmind._lexicon('manner') || pgmind._lexicon('scope')) then
            not short && (pgmind._lexicon('rule') || pgmind._lexicon('outcome'))
            and not added && pgmind._lexicon('habit')
            and (pgmind._is_particular(short, content)
                 or opener = 'at' and pgmind._family(added[2:]) = 'clock'
                 or opener = any (pgmind._lexicon('manner'))
                    and pgmind._value_kind(pgmind._last(short), content) = 'name'
                    and pgmind._ends_in(
                        trim_array(short, 1), pgmind._lexicon('route') || pgmind._lexicon('place link')))
        -- "in Oslo[, Norway]", or a further clause, but not a label such as ", documentation".
        else paused and (
            pgmind._last(short, 1) = 'in' and pgmind._phrase_kind(added[2:], content) = 'name'
            and strpos(lower(content collate "C"), ', ' || opener) > 0
            or added[3:] && pgmind._lexicon('verb') and not added && pgmind._lexicon('past'))
    end;
end
$$;

-- Whether a place, time, means or purpose would only fill a sentence in: "Bob joined", "Ann is learning Spanish".
-- It would narrow a general claim, a figure or an order: "exports are slow", "the timeout is 30", "use tabs".
create or replace function pgmind._is_particular(words text[], content text) returns boolean
language plpgsql immutable strict parallel safe as $$
declare
    copula int := least(array_position(words, 'is'), array_position(words, 'are'), array_position(words, 'am'));
begin
    if pgmind._last(words) like '%___ly' and pgmind._value_kind(pgmind._last(words), content) = 'word' then
        return false;  -- how it goes may depend on where: "works remotely", "finished cleanly"
    elsif copula is not null then
        return words[copula + 1] like '%ing' or strpos(content, ' a ' || words[copula + 1]) > 0
               or strpos(content, ' an ' || words[copula + 1]) > 0;
    end if;
    return (words[2:] && pgmind._lexicon('particular') or array_to_string(words[2:], ' ') collate "C" ~ '[^e]ed( |$)')
           and pgmind._value_kind(pgmind._last(words), content) <> 'number'
           and pgmind._value_kind(pgmind._last(words, 1), content) <> 'number';
end
$$;
$file$;
execute $file$
-- sql/functions/compare/compare.sql
-- How a later text stands to an earlier one:
--   same      the same fact                     less      only part of what the earlier says
--   more      the earlier, with detail added    update    a contradiction, or a new value of the same thing
--   doubt     perhaps one of those              distinct  another fact
-- The first four leave one live memory, and losing a fact is far worse than keeping it twice. So each needs a
-- known pattern that accounts for every word that differs; similarity alone never earns more than 'doubt'.
create or replace function pgmind._compare(earlier text, later text) returns text
language plpgsql immutable strict parallel safe as $$
declare
    longest_parsed constant int := 4000;
    folded text collate "C";
    word text collate "C";
    shared int := 0;
    missing int := 0;
begin
    if earlier = later then
        return 'same';
    end if;
    -- Documents are too long to parse, and in indented text the spacing has a meaning.
    if greatest(length(earlier), length(later)) > longest_parsed
       or strpos(earlier || later, e'\n ') > 0 or strpos(earlier || later, e'\n\t') > 0 then
        return case
            when rtrim(earlier, e' \t\r\n') = rtrim(later, e' \t\r\n') then 'same'
            when left(earlier, 200) = left(later, 200) or right(earlier, 200) = right(later, 200) then 'doubt'
            else 'distinct' end;
    end if;

    -- Most pairs end here: few of the shorter text's words so much as begin in the longer.
    folded := lower(case when length(earlier) > length(later) then earlier else later end collate "C");
    foreach word in array string_to_array(
        lower(case when length(earlier) > length(later) then later else earlier end collate "C"), ' '
    ) loop
        continue when length(word) < 3 or word in ('the', 'and');
        if strpos(folded, left(rtrim(word, '.,'), 5)) > 0 then
            shared := shared + 1;
        else
            missing := missing + 1;
        end if;
    end loop;
    if missing > 3 and missing > shared then
        return 'distinct';
    end if;

    return coalesce(
        pgmind._verdict(
            -- In a text that is all capitals, they mark neither names nor code.
            case when earlier = upper(earlier collate "C") and earlier like '% % %' then lower(earlier collate "C")
                 else earlier end,
            case when later = upper(later collate "C") and later like '% % %' then lower(later collate "C")
                 else later end),
        case when shared >= greatest(2 * missing - 1, 1) then 'doubt' else 'distinct' end);
end
$$;

-- The verdict of the first pattern that fits, or null.
create or replace function pgmind._verdict(earlier text, later text) returns text
language plpgsql immutable strict parallel safe as $$
declare
    cased boolean := earlier <> lower(earlier collate "C") and later <> lower(later collate "C");
    earlier_words text[] := pgmind._sentence(earlier, cased);
    later_words text[] := pgmind._sentence(later, cased);
    a text[] := pgmind._gist(earlier_words);
    b text[] := pgmind._gist(later_words);
    edit record;
begin
    if a = b then
        return case when a = '{}' then 'distinct' else 'same' end;
    end if;
    edit := pgmind._difference(a, b);

    if cardinality(a) = cardinality(b) and a @> b then
        if pgmind._moves_adverbial(a, b, edit.old, edit.new) or pgmind._moves_adverbial(b, a, edit.new, edit.old)
           or pgmind._swaps_equals(edit.head, edit.old, edit.new, edit.tail, earlier) then
            return 'same';
        end if;
    elsif ('by' = any (a) and pgmind._is_passive_of(a, b)) or ('by' = any (b) and pgmind._is_passive_of(b, a)) then
        return 'same';
    elsif edit.old = '{}' and pgmind._adds_detail(earlier_words, later_words, later) then
        return 'more';
    elsif edit.new = '{}' and pgmind._adds_detail(later_words, earlier_words, earlier) then
        return 'less';
    end if;

    if pgmind._updates(a, b, later_words && pgmind._lexicon('change'), earlier, later) then
        return 'update';
    end if;

    if edit.head <> '{}' and later_words && (pgmind._lexicon('change') || pgmind._lexicon('move')) then
        return 'doubt';
    end if;
    -- Another number or name before any verb is another subject: "Rack 14 holds", "Rack 15 holds".
    if not edit.head && pgmind._lexicon('verb') and not later_words && pgmind._lexicon('change')
       and (pgmind._phrase_kind(edit.old, earlier) <> 'word' and pgmind._phrase_kind(edit.new, later) <> 'word'
            or pgmind._value_kind(edit.old[1], earlier) = 'number'
               and pgmind._value_kind(edit.new[1], later) = 'number') then
        return 'distinct';
    end if;
    return null;
end
$$;
$file$;
execute $file$
-- sql/functions/compare/lexicon.sql
-- All the English that _compare knows. Callers pass constants, so each list is built once, at plan time.

create or replace function pgmind._spaced(content text) returns text[]
language sql immutable parallel safe as $$
select array_remove(string_to_array(translate(content, e'\n\r\t', '   '), ' '), '')
$$;

create or replace function pgmind._lexicon(list text) returns text[]
language sql immutable parallel safe as $$
select pgmind._spaced(case list
    when 'article' then 'a an the'
    when 'filler' then 'please actually indeed basically currently presently'
    when 'change' then 'now nowadays anymore henceforth'
    when 'addition' then 'also too additionally another both'
    when 'be' then 'is are am'
    when 'past' then 'was were did had been'
    when 'pronoun' then 'i we you he she they'
    when 'pointer' then 'it this that these those there here he she they 1 each'
    when 'negation' then 'not no never none nobody nothing neither nor without hardly rarely seldom'
    when 'preposition' then 'in on at for from to of by with during after before since under over into'
    when 'adverbial' then 'in on at for during after before since every each by yesterday today tomorrow last
        next if when unless because'
    when 'adverb' then 'usually often always sometimes normally typically generally also later then recently
        already originally finally automatically'
    when 'clause' then 'and or but if when whenever unless because while that which who whom whose where whether
        although though so until then'
    when 'sequence' then 'then first respectively order between before after followed'
    -- Words after which a text may no longer assert what it would without them.
    when 'hedge' then 'if unless only except but or when whenever while until till provided assuming although
        though however whether maybe perhaps probably possibly may might could would some sometimes
        occasionally almost nearly partly allegedly apparently supposedly reportedly according think thinks
        thought believe believes say says said claim claims claimed guess hope hopes wish suppose seems
        theory principle paper dream dreams joke kidding former formerly ex previous previously
        past once used future aspiring prospective potential possible would-be retired fake false wrong
        incorrect untrue outdated obsolete deprecated cancelled canceled reverted ignore pretend imaginary
        toy trainee student apprentice assistant deputy acting interim amateur alleged supposed temporary
        temporarily instead rather most least less case condition half
        lie myth rumor rumour nonsense wannabe mock honorary novel fiction
        unconfirmed unverified pending many few several ?'
    -- What may open an added detail. An 'aside' narrows nothing. A 'scope' can narrow anything but an event or a
    -- 'particular', and a 'manner' anything but those and a route. A 'rule' or an 'outcome' holds only as it is stated.
    when 'aside' then 'and because since which who named called so'
    when 'manner' then 'with using via as'
    when 'scope' then 'in on at for from by'
    when 'rule' then 'prefer prefers should must can may might could would always all avoid allowed required
        enabled disabled best'
    when 'outcome' then 'crash crashes crashed crashing fail fails failed failing pass passes passed passing succeeded
        hang hangs hanging breaks breaking leaks leaking working worked timing timed well fine'
    when 'route' then 'sent_to go_to goes_to built_with builds_with'
    when 'habit' then 'mondays tuesdays wednesdays thursdays fridays saturdays sundays weekdays weekends holidays
        mornings afternoons evenings nights'
    when 'particular' then 'has have lives live works work uses use wants plays owns teaches studies leads manages
        met bought went left wrote built made took got sold won'
    when 'english' then 'the and with of are because since using which from his her their every'
    when 'verb' then 'is are am has have do does can must will like likes love loves hate hates prefer prefers
        want wants need needs use uses run runs live lives work works own owns hold holds eat eats drink drinks
        speak speaks support supports require requires cost costs start starts listen listens report reports
        drive drives lead leads manage manages deploy deploys expire expires go goes ='
    -- A thing has one of each of these at a time, so a second value displaces the first.
    when 'attribute' then 'timeout limit port version deadline budget price cost rate size length threshold
        quota interval ttl retention period count capacity age salary rent weight height birthday date time
        address email extension url endpoint host hostname path directory password token key region
        timezone zone title manager boss lead owner ceo cto maintainer editor branch level status
        standup meeting launch release target goal maximum minimum max min default fee balance headcount
        window duration frequency temperature currency pin'
    when 'unique' then 'favorite current default preferred primary latest maximum minimum phone'
    -- Words that lead to a value. A 'sole link' takes one; a 'usual link' takes several, unless told of a change.
    when 'sole link' then 'works_at i_work_at is_married_to am_married_to costs is_due is_due_on is_due_by
        expires_on expires_in expires_after expire_after expires_at starts_at starts_on is_scheduled_for
        is_set_to defaults_to'
    when 'usual link' then 'works_in works_as works_for reports_to deploy_to deploys_to deployed_to deployed_on deployed_with
        owned_by managed_by maintained_by led_by written_in listens_on go_to goes_to drives happen_on
        happens_on meet_on meets_on held_on held_in deploy_on'
    when 'in charge' then 'leads heads manages maintains owns'
    when 'place link' then 'live_in lives_in live_at lives_at lives_on based_in located_in located_at run_on
        runs_on run_in runs_in run_at runs_at hosted_on hosted_in hosted_at stored_in stored_on is_in is_at are_in'
    when 'counting' then 'is are am has have cost costs use uses need needs require requires run runs listens
        allows takes weighs earns pays owns'
    when 'move' then 'moved relocated migrated switched changed increased decreased raised lowered reduced
        bumped updated upgraded downgraded rescheduled postponed extended'
    when 'auxiliary' then 'has have was were been just recently'
    when 'lately' then 'recently today yesterday last_week last_month this_week this_month'
    when 'unit' then 'am pm ms km kg cm mm ml'
    when 'date' then 'monday tuesday wednesday thursday friday saturday sunday mondays tuesdays wednesdays
        thursdays fridays saturdays sundays january february march april May june july august september
        october november december noon midnight'
    -- Names of these families answer another question than a place or a person does.
    when 'origin' then 'english french german spanish italian portuguese dutch swedish norwegian danish finnish polish
        russian ukrainian greek turkish arabic hebrew hindi chinese japanese korean american british irish scottish
        canadian australian indian mexican brazilian swiss'
    when 'department' then 'marketing sales engineering finance legal support hr product design security operations
        research accounting management'
    when 'platform' then 'linux windows macos mac ios android chrome firefox safari arm x86'
    when 'format' then 'markdown json yaml xml csv parquet pdf html'
    when 'duration' then 'ms milliseconds second seconds minute minutes hour hours day days week weeks month
        months year years am pm'
end)
$$;

create or replace function pgmind._spelled_out(word text) returns text
language sql immutable parallel safe as $$
select $json${
    "isn't": "is not", "aren't": "are not", "wasn't": "was not", "weren't": "were not", "don't": "do not",
    "doesn't": "does not", "didn't": "did not", "hasn't": "has not", "haven't": "have not", "hadn't": "had not",
    "can't": "can not", "cannot": "can not", "won't": "will not", "wouldn't": "would not",
    "couldn't": "could not", "shouldn't": "should not", "mustn't": "must not",
    "i'm": "i am", "we're": "we are", "you're": "you are", "they're": "they are", "it's": "it is",
    "he's": "he is", "she's": "she is", "that's": "that is", "there's": "there is",
    "i've": "i have", "we've": "we have", "you've": "you have", "they've": "they have",
    "i'll": "i will", "we'll": "we will", "you'll": "you will", "he'll": "he will", "she'll": "she will",
    "they'll": "they will", "it'll": "it will",
    "one": "1", "two": "2", "three": "3", "four": "4", "five": "5", "six": "6", "seven": "7", "eight": "8",
    "nine": "9", "ten": "10", "eleven": "11", "twelve": "12", "fifteen": "15", "twenty": "20", "thirty": "30",
    "sixty": "60", "secs": "seconds", "mins": "minutes", "hrs": "hours",
    "favourite": "favorite", "colour": "color", "a.m": "am", "p.m": "pm"
}$json$::jsonb ->> word
$$;

-- Each pair is listed one way round. A state counts only after "is" or "are", and a choice after "prefers".
create or replace function pgmind._opposites(list text) returns text[]
language sql immutable parallel safe as $$
select pgmind._spaced(case list
    when 'verb' then 'likes/dislikes like/dislike loves/hates love/hate likes/hates like/hate loves/dislikes
        love/dislike trusts/distrusts agrees/disagrees approves/disapproves supports/opposes allows/forbids
        accepts/rejects always/never'
    when 'state' then 'enabled/disabled on/off true/false open/closed up/down public/private active/inactive
        allowed/forbidden allowed/banned allowed/prohibited required/optional mandatory/optional
        online/offline available/unavailable locked/unlocked supported/unsupported valid/invalid
        safe/unsafe stable/unstable married/single married/divorced employed/unemployed broken/fixed
        passing/failing'
    when 'choice' then 'tabs/spaces light/dark tea/coffee short/long concise/detailed formal/informal
        formal/casual metric/imperial celsius/fahrenheit mornings/evenings mornings/afternoons window/aisle'
end)
$$;

-- A lead-in that says nothing of its own, as a pattern over _sentence's words.
create or replace function pgmind._lead_in() returns text
language sql immutable parallel safe as $$
select '^(?:(?:just )?(?:note|remember|keep in mind|(?:as )?reminder) (?:that|,)|(?:fyi|btw|by way|for record)(?: ,)?'
    || '|(?:again|update|also|yes|ok|as (?:i )?(?:mentioned|noted|said)(?: before| earlier)?) ,) '
$$;
$file$;
execute $file$
-- sql/functions/compare/rewords.sql
-- Rewordings that keep who does what to whom. Each function looks one way, and _compare tries both.

-- "On Fridays we deploy" and "We deploy on Fridays"; "Usually Ann walks" and "Ann usually walks".
create or replace function pgmind._moves_adverbial(a text[], b text[], old text[], new text[]) returns boolean
language plpgsql immutable strict parallel safe as $$
begin
    if old[1] = any (pgmind._lexicon('adverb')) and old[2:] || old[1] = new then
        return cardinality(old) <= 4 and not a && pgmind._lexicon('negation')
               and not old[2:] && (pgmind._lexicon('clause') || pgmind._lexicon('hedge'));
    end if;
    if a[1] = any (pgmind._lexicon('adverbial')) then
        for cut in 1 .. least(8, cardinality(a) - 2) loop
            if a[cut + 1:] || a[:cut] = b then
                -- With a second clause, the move may change which one is meant.
                return not a[2:] && pgmind._lexicon('clause') and a[cut] <> all (pgmind._lexicon('preposition'));
            end if;
        end loop;
    end if;
    return false;
end
$$;

-- "Search is called by Billing" and "Billing calls Search", in the same tense.
create or replace function pgmind._is_passive_of(a text[], b text[]) returns boolean
language plpgsql immutable strict parallel safe as $$
declare
    pivot int := array_position(a, 'by');
    agent text[] := a[pivot + 1:];
    verb text := b[cardinality(agent) + 1];
begin
    return coalesce(
        b = agent || verb || a[:pivot - 3]
        and pgmind._stem(verb) = pgmind._stem(a[pivot - 1]) and verb not like '%ing'
        and case when a[pivot - 2] in ('is', 'are') then verb not like '%ed'
                 when a[pivot - 2] in ('was', 'were') then verb = a[pivot - 1] end,
        false);
end
$$;

-- "Ann is the lead" and "The lead is Ann"; "tea and coffee" and "coffee and tea".
create or replace function pgmind._swaps_equals(head text[], old text[], new text[], tail text[], content text)
returns boolean language plpgsql immutable strict parallel safe as $$
declare
    pivot int := array_position(old, 'is');
begin
    if head = '{}' and tail = '{}' and new = old[pivot + 1:] || old[pivot] || old[:pivot - 1] then
        return old && (pgmind._lexicon('attribute') || pgmind._lexicon('unique'))
               and not old && pgmind._lexicon('clause') and strpos(content, ' is a') = 0;
    end if;
    -- Only a pair that is the whole subject or the whole object, so that no neighbour belongs to one of the two.
    return cardinality(old) = 3 and old[2] in ('and', 'or') and new = array[old[3], old[2], old[1]]
           and (head = '{}' and tail[1] = any (pgmind._lexicon('verb') || pgmind._lexicon('past'))
                or tail = '{}' and cardinality(head) > 1
                   and pgmind._last(head) = any (pgmind._lexicon('verb') || pgmind._lexicon('preposition')))
           and not (head || tail) && (pgmind._lexicon('sequence') || pgmind._lexicon('clause'))
           and pgmind._value_kind(old[1], content) <> 'number';
end
$$;
$file$;
execute $file$
-- sql/functions/compare/sentence.sql
-- What stands between two spaces, less its punctuation and in one spelling.
create or replace function pgmind._word(piece text, previous text, cased boolean) returns text
language plpgsql immutable strict parallel safe as $$
declare
    word text collate "C" := rtrim(piece, '.,;:!?');
    unit text collate "C";
begin
    if ascii(piece) between 48 and 57 then  -- here a quote is a unit
        unit := ltrim(word, '0123456789.:');
        return case when lower(unit) = any (pgmind._lexicon('unit')) then rtrim(word, unit) || ' ' || lower(unit)
                    when word like '%,000' or word like '_,___' then replace(word, ',', '')
                    else word end;
    end if;
    word := ltrim(rtrim(word, '.,;:!?"'''), '"''');
    if piece in ('..', '::', '""', '''''') then
        return piece;
    elsif word = lower(word) or word !~ '^[A-Z][A-Za-z''-]*$'
          or cased and word ~ '[a-z][A-Z]'
          or word = 'A' and previous not in ('', ',')  -- vitamin A
          or ascii(previous) between 48 and 57 and lower(word) like '_b' then  -- 5 MB, 5 Mb
        return word;
    end if;
    return lower(word);
end
$$;

-- A text as the words that carry its meaning, with ',' for each pause. Symbols stay as they are, and so does
-- the case of anything that looks like code ("FooBar" only if `cased`). Only ASCII is folded, so no locale has a say.
create or replace function pgmind._sentence(content text, cased boolean) returns text[]
language plpgsql immutable strict parallel safe as $$
declare
    plain text collate "C" := content;
    pieces text[];
    piece text collate "C";
    word text collate "C";
    previous text collate "C" := '';
    following text collate "C";
    kept text collate "C" := '';
begin
    if octet_length(plain) > length(plain) then
        plain := replace(normalize(plain), e'\u00a0', ' ');
        plain := regexp_replace(plain, '[\u2018\u2019\u201c\u201d]', '''', 'g');
        plain := regexp_replace(plain, '[\u3002\uff01]', '. ', 'g');
    end if;
    pieces := pgmind._spaced(plain);

    for i in 1 .. cardinality(pieces) loop
        piece := pieces[i];
        word := pgmind._word(piece, previous, cased);
        if piece = '!' and ascii(pieces[i + 1]) not between 65 and 90 then  -- a shell's "not"
            word := piece;
        elsif word = 'may' and (previous in ('in', 'on') or ascii(pieces[i + 1]) between 48 and 57
                                or ascii(previous) between 48 and 57 and piece like 'M%') then
            word := 'May';
        end if;

        if word = any (pgmind._lexicon('article') || '{still,really}') then
            following := lower(pieces[i + 1]);
            continue when piece not like '%,' and case
                when word = 'still' then  -- but not "still water"
                    previous = any (pgmind._lexicon('be') || pgmind._lexicon('pronoun'))
                    or following = any (pgmind._lexicon('verb')) or (following like '%s' and previous not like '%s')
                when word = 'really' then previous <> 'not'
                else ascii(following) >= 48 and following not in ('few', 'little', '=', '<', '>')
                     and (word <> 'a' or following <> all (pgmind._lexicon('verb')))
            end;
        end if;

        if word <> '' and word <> all (pgmind._lexicon('filler')) then
            previous := coalesce(pgmind._spelled_out(word), word);
            kept := kept || ' ' || previous;
        end if;
        if right(piece, 1) = '?' then
            kept := kept || ' ?';
        elsif right(piece, 1) in ('.', ',', ';', ':', '!') and word <> piece and previous not in ('', ',') then
            kept := kept || case previous when 'no' then ', ,' else ' ,' end;  -- "No, ship it"
            previous := ',';
        end if;
    end loop;

    kept := replace(kept, ' no longer ', ' now not ');
    return string_to_array(regexp_replace(btrim(kept, ' ,'), pgmind._lead_in(), ''), ' ');
end
$$;

-- A sentence without its pauses and its "now". "Don't deploy now" keeps it: that is not "don't deploy".
create or replace function pgmind._gist(words text[]) returns text[]
language plpgsql immutable strict parallel safe as $$
declare
    gist text[] := array_remove(words, ',');
    word text;
begin
    if gist && pgmind._lexicon('change')
       and not (gist[cardinality(gist)] = 'now' and gist && pgmind._lexicon('negation')) then
        foreach word in array pgmind._lexicon('change') loop
            gist := array_remove(gist, word);
        end loop;
    end if;
    return gist;
end
$$;

-- Two sentences as head + old + tail and head + new + tail.
create or replace function pgmind._difference(
    a text[], b text[], out head text[], out old text[], out new text[], out tail text[]
) language plpgsql immutable strict parallel safe as $$
declare
    start int := 1;
    a_end int := cardinality(a);
    b_end int := cardinality(b);
begin
    while a[start] = b[start] loop
        start := start + 1;
    end loop;
    while least(a_end, b_end) >= start and a[a_end] = b[b_end] loop
        a_end := a_end - 1;
        b_end := b_end - 1;
    end loop;
    head := a[:start - 1];
    old := a[start:a_end];
    new := b[start:b_end];
    tail := a[a_end + 1:];
end
$$;

create or replace function pgmind._last(words text[], back int default 0) returns text
language sql immutable parallel safe as $$
select words[cardinality(words) - back]
$$;

create or replace function pgmind._stem(word text) returns text
language sql immutable parallel safe as $$
select case word when 'has' then 'have' when 'goes' then 'go'
       else coalesce((ts_lexize('pg_catalog.english_stem', word))[1], word) end
$$;
$file$;
execute $file$
-- sql/functions/compare/updates.sql
-- Whether the later gist, b, displaces the earlier, a. `changed` is whether the later sentence says "now".
create or replace function pgmind._updates(a text[], b text[], changed boolean, earlier text, later text)
returns boolean language plpgsql immutable strict parallel safe as $$
declare
    edit record := pgmind._difference(a, b);
begin
    -- Two events, two guesses or two cases can both be true, so a match counts only in one plain, present clause.
    return not edit.head && pgmind._lexicon('negation')
       and (pgmind._opposes(edit.head, edit.old, edit.new)
            or pgmind._denies(edit.head, edit.old, edit.new, edit.tail)
            or pgmind._denies(edit.head, edit.new, edit.old, edit.tail)
            or pgmind._revalues(edit.head, edit.old, edit.new, edit.tail, changed, earlier, later)
            or pgmind._reports_change(edit.head, edit.old, edit.new, edit.tail, earlier, later))
       and not a && pgmind._lexicon('past') and earlier not like 'A %' and earlier not like 'An %'
       and not (a || array_remove(b, 'instead'))
               && (pgmind._lexicon('clause') || pgmind._lexicon('hedge') || pgmind._lexicon('addition'));
end
$$;

-- "likes" and "dislikes"; "is enabled" and "is disabled"; "prefers tabs" and "prefers spaces".
create or replace function pgmind._opposes(head text[], old text[], new text[]) returns boolean
language sql immutable parallel safe as $$
select cardinality(old) = 1 and cardinality(new) = 1
   and array[old[1] || '/' || new[1], new[1] || '/' || old[1]] && case
           when pgmind._last(head) = any (pgmind._lexicon('be')) then pgmind._opposites('state')
           when pgmind._last(head) in ('prefer', 'prefers') then pgmind._opposites('choice')
           when not head && pgmind._lexicon('verb') then pgmind._opposites('verb') end
    or (pgmind._last(head) in ('prefer', 'prefers') and old[2] in ('over', 'to') and cardinality(old) = 3
        and new = array[old[3], old[2], old[1]])
$$;

-- Whether `negative` denies `positive`: "is not", "does not like", "never eats", "stopped drinking".
create or replace function pgmind._denies(head text[], positive text[], negative text[], tail text[]) returns boolean
language sql immutable parallel safe as $$
select case
    when positive = '{}' and negative in ('{not}', '{never}') then
        pgmind._last(head) = any (pgmind._lexicon('verb')) or tail[1] = any (pgmind._lexicon('verb'))
        or head <> '{}' and tail[1] like '%s'
    when positive = '{}' then negative = '{do,not}'
    when cardinality(positive) = 1 and (positive[1] like '%s' or positive[1] = any (pgmind._lexicon('verb'))) then
        negative[:cardinality(negative) - 1] in ('{does,not}', '{stopped}', '{has,stopped}', '{quit}')
        and pgmind._stem(pgmind._last(negative)) = pgmind._stem(positive[1])
end
$$;

-- The same sentence with another value.
create or replace function pgmind._revalues(
    head text[], old text[], new text[], tail text[], changed boolean, earlier text, later text
) returns boolean language plpgsql immutable strict parallel safe as $$
declare
    kind text := pgmind._phrase_kind(old, earlier);
    copula int := array_position(head, 'is');
begin
    if new = '{}' or old = '{}' or lower(old::text collate "C") = lower(new::text collate "C")
       or (kind = pgmind._phrase_kind(new, later)) is not true or not pgmind._can_displace(old, new, kind) then
        return false;
    elsif head = '{}' then  -- "Bob is now the team lead"
        return changed and kind = 'name' and strpos(later, ' the ') > 0
               and (tail[1] = 'is' and pgmind._is_attribute(tail) or tail[1] = any (pgmind._lexicon('in charge')));
    elsif cardinality(head) < 2 or head[1] = any (pgmind._lexicon('pointer'))
          -- With a verb still to come, the value is part of the subject.
          or tail && pgmind._lexicon('verb') or pgmind._last(tail) like '%ed' then
        return false;
    end if;

    if pgmind._is_attribute(head[:copula - 1])
       and (copula = cardinality(head) or kind in ('number', 'date') and copula >= cardinality(head) - 2
            and pgmind._last(head) = any (pgmind._lexicon('date') || '{at,on,to}')) then
        -- A plain word may only describe: "the default branch is main", "the default branch is protected".
        return kind <> 'word'
            or (changed or head && '{favorite,preferred}') and tail = '{}'
               and not (old[1] like any ('{%___ed,%ble}') or new[1] like any ('{%___ed,%ble}'));
    end if;
    return kind <> 'word' and (pgmind._ends_in(head, pgmind._lexicon('sole link')) or head[2:] = '{=}' and tail = '{}')
        or kind = 'number' and tail = '{years,old}' and cardinality(head) = 2
        or changed and (
            kind = 'number' and (head && pgmind._lexicon('counting') or (new || tail) && pgmind._lexicon('duration'))
            or pgmind._ends_in(head, pgmind._lexicon('usual link') || pgmind._lexicon('place link'))
               -- "Now goes to therapy" and "now runs on Windows" may only add to what there was.
               and (kind <> 'word' or pgmind._last(head) = 'as') and pgmind._family(new) is distinct from 'platform'
            -- One uses or prefers many things, but one for a given purpose.
            or pgmind._last(head) in ('use', 'uses', 'prefer', 'prefers') and tail[1] in ('for', 'as'));
end
$$;

-- The later sentence tells of the change: "moved to Bergen", "switched from npm to pnpm", "pnpm instead of npm".
create or replace function pgmind._reports_change(
    head text[], old text[], new text[], tail text[], earlier text, later text
) returns boolean language plpgsql immutable strict parallel safe as $$
declare
    was text[] := old || tail;
    news text[] := new || tail;
    pivot int := array_position(news, 'instead');
    link int := case when was[3] = any (pgmind._lexicon('preposition')) then 3
                     when was[2] = any (pgmind._lexicon('preposition')) then 2 else 1 end;
begin
    if head = '{}' or head[1] = any (pgmind._lexicon('pointer')) then
        return false;
    elsif pivot > 1 then
        return news[pivot:] = '{instead,of}' || was and pivot <= 4;
    end if;

    while news[1] = any (pgmind._lexicon('auxiliary')) loop
        news := news[2:];
    end loop;
    if pgmind._ends_in(news, pgmind._lexicon('lately')) then
        news := trim_array(news, case when pgmind._last(news) in ('week', 'month') then 2 else 1 end);
    end if;
    pivot := array_position(news, 'to');
    if pivot is null or news[1] <> all (pgmind._lexicon('move')) or was[1] <> all (pgmind._lexicon('verb')) then
        return false;
    elsif news[2] = 'from' then
        return news[3:pivot - 1] = was[link + 1:] and news[pivot + 1:] <> was[link + 1:]
               and (was[1] in ('use', 'uses', 'is') or pgmind._ends_in(
                   was[:link],
                   pgmind._lexicon('sole link') || pgmind._lexicon('usual link') || pgmind._lexicon('place link')));
    end if;
    return pivot = 2 and news[3:] <> was[link + 1:]
       and nullif(pgmind._phrase_kind(news[3:], later), 'word') = pgmind._phrase_kind(was[link + 1:], earlier)
       and pgmind._can_displace(was[link + 1:], news[3:], pgmind._phrase_kind(news[3:], later))
       and (was[1] = 'is' and pgmind._is_attribute(head)
            or news[1] in ('moved', 'relocated', 'migrated')
               and pgmind._ends_in(was[:link], pgmind._lexicon('place link'))
               -- A person who "is in Marketing" stays there after a move.
               and (was[1] <> 'is' or pgmind._value_kind(pgmind._last(head), earlier) <> 'name'));
end
$$;
$file$;
execute $file$
-- sql/functions/compare/values.sql
-- What sort of value a word of `content` is. A name has a capital there.
create or replace function pgmind._value_kind(word text, content text) returns text
language sql immutable parallel safe as $$
select case
    when word = any (pgmind._lexicon('date')) then 'date'
    when word collate "C" ~ '^[^A-Za-z/]?v?[0-9]' then 'number'
    when translate(word, '/\@_.0123456789', '') <> word then 'code'
    when strpos(content, word) = 0 or ascii(word) between 65 and 90 then 'name'
    else 'word'
end
$$;

-- The kind of a short value ("30 seconds", "New York", "March 3"), or null for any other run of words.
create or replace function pgmind._phrase_kind(words text[], content text) returns text
language plpgsql immutable strict parallel safe as $$
declare
    kind text := pgmind._value_kind(words[1], content);
    word text;
begin
    if cardinality(words) not between 1 and 3 then
        return null;
    elsif words && pgmind._lexicon('date') then
        kind := 'date';
    end if;
    foreach word in array words loop
        if not (case kind
            when 'date' then pgmind._value_kind(word, content) in ('date', 'number')
            when 'number' then word = words[1] or word = any (pgmind._lexicon('duration'))
            when 'name' then pgmind._value_kind(word, content) = 'name'
            else cardinality(words) = 1
        end) then
            return null;
        end if;
    end loop;
    return kind;
end
$$;

-- Whether some words end in a phrase from the given list.
create or replace function pgmind._ends_in(head text[], phrases text[]) returns boolean
language sql immutable parallel safe as $$
select array[pgmind._last(head),
             pgmind._last(head, 1) || '_' || pgmind._last(head),
             pgmind._last(head, 2) || '_' || pgmind._last(head, 1) || '_' || pgmind._last(head)] && phrases
$$;

-- Whether a subject is something with one value: "API timeout", "owner of Billing", "Ann's favorite tea".
create or replace function pgmind._is_attribute(subject text[]) returns boolean
language sql immutable parallel safe as $$
select subject[coalesce(least(array_position(subject, 'of'), array_position(subject, 'for')) - 1, cardinality(subject))]
           = any (pgmind._lexicon('attribute'))
    or subject && pgmind._lexicon('unique')
$$;

-- What a short value measures or names, where its words show it.
create or replace function pgmind._family(words text[]) returns text
language plpgsql immutable strict parallel safe as $$
begin
    return case
        when words && '{am,pm}' or words[1] like '%_:__' then 'clock'
        when words && pgmind._lexicon('duration') then 'duration'
        when words[1] like '%\%' then 'share'
        when left(words[1], 1) in ('$', '€', '£') then 'money'
        when words <@ pgmind._lexicon('origin') then 'origin'
        when words <@ pgmind._lexicon('department') then 'department'
        when words <@ pgmind._lexicon('platform') then 'platform'
        when words <@ pgmind._lexicon('format') then 'format'
    end;
end
$$;

-- "15 minutes" and "9 am", or "Bob" and "French", can both be true of one thing. A bare number may be of any family.
create or replace function pgmind._can_displace(old text[], new text[], kind text) returns boolean
language sql immutable parallel safe as $$
select case kind when 'number' then (pgmind._family(old) = pgmind._family(new)) is not false
       else pgmind._family(old) is not distinct from pgmind._family(new) end
$$;
$file$;
execute $file$
-- sql/functions/errors.sql
create or replace function pgmind._raise(code text, message text, hint text) returns void
language plpgsql stable as $$
begin
    if hint is null then
        raise exception using errcode = code, message = message;
    end if;
    raise exception using errcode = code, message = message, hint = hint;
end
$$;

-- Every error that pgmind raises on purpose, PM001 to PM008. Clients map the SQLSTATE to an exception.
-- A message may quote an argument of any length.
create or replace function pgmind._fail(kind text, message text, hint text default null) returns void
language sql stable as $$
    select pgmind._raise(
        'PM00' || array_position('{invalid,limit,model,not_found,denied,key,embedder,version}', kind), left(message, 1000), hint
    )
$$;

create or replace function pgmind._check_length(field text, value text, most int) returns void
language plpgsql stable as $$
begin
    if length(value) > most then
        perform pgmind._fail('limit', format('%s has %s characters, and the limit is %s',
            field, to_char(length(value), 'FM9,999,999,999'), to_char(most, 'FM9,999,999')));
    end if;
end
$$;

-- Content and queries.
create or replace function pgmind._check_text(field text, value text) returns void
language plpgsql stable as $$
begin
    perform pgmind._check_length(field, value, 100000);
    if value is null or btrim(value, E' \t\r\n') = '' then
        perform pgmind._fail('invalid', field || ' is empty');
    end if;
end
$$;

create or replace function pgmind._check_choice(field text, value text, choices text[]) returns void
language plpgsql stable as $$
begin
    if value <> all(choices) then
        perform pgmind._fail('invalid', format('%s is "%s", and must be one of: %s',
            field, left(value, 60), array_to_string(choices, ', ')));
    end if;
end
$$;

create or replace function pgmind._check_category(category text) returns void
language sql stable as $$
    select pgmind._check_choice('category', category, '{fact,strategy,assumption,failure}')
$$;

create or replace function pgmind._check_top_k(top_k int) returns void
language plpgsql stable as $$
begin
    if top_k < 1 then
        perform pgmind._fail('invalid', format('top_k is %s, and must be at least 1', top_k));
    elsif top_k > 10000 then
        perform pgmind._fail('limit', format('top_k is %s, and the limit is 10,000', top_k));
    end if;
end
$$;

-- The same words whether the memory is missing or another agent's.
create or replace function pgmind._fail_not_found(id bigint, label text default '') returns void
language sql stable as $$
    select pgmind._fail('not_found', format('%sthere is no memory %s in this space', label, id))
$$;
$file$;
execute $file$
-- sql/functions/graph/edges.sql
-- Keeping the graph current. The caller holds the space's lock.

-- Both directions of a memory's edges to its nearest neighbours.
create or replace function pgmind._edges_of(in_space text, in_id bigint)
returns table (id bigint, audience bigint, weight real, relation text)
language sql stable as $$
    select e.to_id, e.audience, e.weight, 'similar' from pgmind._edge as e
    where e.space = in_space and e.from_id = in_id
    union all
    select e.from_id, e.audience, e.weight, 'similar' from pgmind._edge as e
    where e.space = in_space and e.to_id = in_id
$$;

/*
Gives a memory its edges. Each neighbour makes room by dropping the weakest edge that came to it from the same
audience, so a private edge never costs a shared one its place, and de-duplication sees all that a new memory found.
*/
create or replace function pgmind._attach(
    in_space text, in_id bigint, in_audience bigint, neighbour_ids bigint[], weights real[]
) returns void
language plpgsql as $$
declare
    most_incoming constant int := 20;
begin
    with unjoined as materialized (
        select n.id, n.weight from unnest(neighbour_ids, weights) as n (id, weight)
        where n.id <> all(array(select e.id from pgmind._edges_of(in_space, in_id) as e))
    ),

    evicted as (
        delete from pgmind._edge
        where ctid = any(array(
            select weakest.ctid
            from unjoined
            cross join lateral (
                select e.ctid from pgmind._edge as e
                where e.space = in_space and e.to_id = unjoined.id and e.audience = in_audience
                order by e.weight desc, e.from_id desc
                offset most_incoming - 1
            ) as weakest
        ))
    )

    insert into pgmind._edge (space, from_id, to_id, audience, weight)
    select in_space, in_id, unjoined.id, in_audience, unjoined.weight from unjoined;
end
$$;

-- For each memory, those of its `wanted` nearest that are at least as close as `weakest`.
create or replace function pgmind._search_each(
    s pgmind._statistics, ids bigint[], wanted int, weakest float8
) returns table (id bigint, neighbour_ids bigint[], weights real[])
language plpgsql as $$
declare
    own record;
begin
    foreach id in array ids loop
        select pgmind._probe_of(v.embedding::pgmind._full, s.centre) as probe, (count(*) over ())::int as windows
        into own
        from pgmind._vector as v
        where v.space = s.space and v.memory_id = id and v.model = s.model
        order by v.part
        limit 1;

        select array_agg(closest.memory_id), array_agg(closest.cosine) into neighbour_ids, weights
        from (
            select n.memory_id, least(n.cosine, 1) as cosine
            from pgmind._nearest(s, own.probe, wanted + own.windows) as n
            where n.memory_id <> id and n.cosine >= weakest
            order by 2 desc, 1
            limit wanted
        ) as closest;
        if neighbour_ids is not null then
            return next;
        end if;
    end loop;
end
$$;

-- numpy reads all of a space's vectors and multiplies every pair, so its cost for each new memory grows with the
-- space, while HNSW's hardly does. The costs are in microseconds.
create or replace function pgmind._numpy_pays(s pgmind._statistics, added int) returns boolean
language sql stable as $$
    select added >= 32
        and s.embedded * (4.0 / added + 0.04) < least(0.4 * s.embedded, 800)
        and to_regproc('pgmind._search_together') is not null
$$;

-- Joins memories to their names, and to their nearest neighbours among what their own audience can read.
create or replace function pgmind._connect(in_space text, ids bigint[]) returns void
language plpgsql as $$
declare
    wanted constant int := 10;
    model constant pgmind._model := (select m from pgmind._current_model() as m);
    weakest constant float8 := (model.unrelated + model.related) / 2;
    s pgmind._statistics;
    added record;
begin
    perform pgmind._add_names(in_space, ids);

    for added in
        select v.audience, array_agg(v.memory_id order by v.memory_id) as ids from pgmind._vector as v
        where v.space = in_space and v.memory_id = any(ids) and v.model = model.id and v.part = 0
        group by v.audience
    loop
        -- Around the model's centre, as the space's moves: a weight depends on its two memories alone.
        select in_space, array_agg(c.audience), sum(c.embedded), model.id, pgmind._centre_of(model)
        into s.space, s.audiences, s.embedded, s.model, s.centre
        from pgmind._corpus as c
        where c.space = in_space and c.audience in (0, added.audience);

        if pgmind._numpy_pays(s, cardinality(added.ids)) then
            perform pgmind._attach(in_space, n.id, added.audience, n.neighbour_ids, n.weights)
            from pgmind._search_together(s, added.ids, wanted, weakest) as n;
        else
            perform pgmind._attach(in_space, n.id, added.audience, n.neighbour_ids, n.weights)
            from pgmind._search_each(s, added.ids, wanted, weakest) as n;
        end if;
    end loop;
end
$$;

-- The origin, until the model is calibrated.
create or replace function pgmind._centre_of(model pgmind._model) returns pgmind._full
language sql immutable as $$
    select coalesce(model.centre::pgmind._full, array_fill(0::real, array[model.dimensions])::pgmind._full)
$$;

-- For memories that are being erased: it takes their callers' links too.
create or replace function pgmind._disconnect(in_space text, ids bigint[]) returns void
language plpgsql as $$
begin
    delete from pgmind._edge where space = in_space and from_id = any(ids);
    delete from pgmind._edge where space = in_space and to_id = any(ids);
    delete from pgmind._link where space = in_space and from_id = any(ids);
    delete from pgmind._link where space = in_space and to_id = any(ids);
    delete from pgmind._name where space = in_space and memory_id = any(ids);
end
$$;
$file$;
execute $file$
-- sql/functions/graph/link.sql
create or replace function pgmind._linkable(c pgmind._caller, id bigint) returns pgmind._memory
language plpgsql as $$
declare
    memory constant pgmind._memory := pgmind._locked(c, id);
begin
    if memory.id is null then
        perform pgmind._fail_not_found(id);
    end if;
    return memory;
end
$$;

-- Counted by audience, so that one agent's private links neither use up nor show in another's allowance.
create or replace function pgmind._check_links(in_space text, in_id bigint, in_audience bigint) returns void
language plpgsql stable as $$
declare
    most constant int := 100;
begin
    if (select count(*) from pgmind._links_of(in_space, in_id) as l where l.audience = in_audience) > most then
        perform pgmind._fail('limit', format('memory %s has %s links, which is the limit', in_id, most),
            'Remove one by linking it again with weight 0, or use a tag for a large group.');
    end if;
end
$$;

create or replace function pgmind.link(
    id bigint, other_id bigint, space text default null, relation text default null, weight float8 default null
) returns void
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    c constant pgmind._caller := pgmind._authorize(space, 'write');
    label constant text := coalesce(nullif(btrim(relation), ''), 'related');
    one pgmind._memory;
    other pgmind._memory;
    readers bigint;
begin
    perform pgmind._check_length('relation', relation, 200);
    if id is null or other_id is null or id = other_id then
        perform pgmind._fail('invalid', 'link needs the ids of two different memories');
    elsif weight not between 0 and 1 then
        perform pgmind._fail('invalid', format('weight is %s, and must be from 0 to 1', weight));
    end if;

    one := pgmind._linkable(c, id);
    other := pgmind._linkable(c, other_id);
    readers := coalesce(nullif(one.audience, 0), other.audience);
    if other.audience not in (0, readers) then
        perform pgmind._fail('invalid', format('memories %s and %s are private to different readers', id, other_id));
    end if;

    delete from pgmind._link as l
    where l.space = c.space and l.from_id in (one.id, other.id) and l.to_id in (one.id, other.id)
        and l.relation = label;
    if link.weight = 0 then
        perform pgmind._log(c, 'unlinked', array[one.id, other.id]);
        return;
    end if;

    insert into pgmind._link (space, from_id, to_id, audience, weight, relation)
    values (c.space, one.id, other.id, readers, greatest(coalesce(link.weight, 1), 1e-6), label);
    perform
        pgmind._check_links(c.space, one.id, readers), pgmind._check_links(c.space, other.id, readers),
        pgmind._log(c, 'linked', array[one.id, other.id]);
end
$$;

comment on function pgmind.link is
'Join two memories, so that recalling one brings up the other. `relation` says how (default "related"), and `weight`
how firmly, from 0 to 1 (default 1). Linking again sets a new weight, and 0 removes the link. Whoever can read both
memories sees it. A memory can have 100 links.';

create or replace function pgmind.related(id bigint, space text default null, top_k int default null)
returns table ("id" bigint, content text, provenance text, relation text, weight float8)
language sql stable security definer set search_path = pg_catalog, pg_temp rows 10 as $$
    select * from pgmind._related(pgmind._authorize(space, 'read'), id, coalesce(top_k, 10))
$$;

comment on function pgmind.related is
'The live memories that the graph joins to one, up to top_k (default 10): those linked to it, then the rest by weight.
`relation` is a link''s own, "similar", or how they share a name, such as "depends on ledger".';

create or replace function pgmind._related(c pgmind._caller, in_id bigint, top_k int)
returns table (id bigint, content text, provenance text, relation text, weight float8)
language plpgsql stable as $$
declare
    f pgmind._scope;
    alike bigint[];
begin
    perform pgmind._check_top_k(top_k);
    if not exists (select from pgmind._by_id(c.space, in_id) as m where pgmind._may_read(m.audience, c.agent_id)) then
        perform pgmind._fail_not_found(in_id);
    end if;
    f.space := c.space;
    f.audiences := (pgmind._statistics_of(c.space, c.agent_id)).audiences;
    alike := array(select e.id from pgmind._edges_of(c.space, in_id) as e);

    return query
    with edges as (
        select
            n.id, n.kind = 'link' as is_link, n.relation,
            n.weight * case when n.kind = 'name' then pgmind._likeness(c.space, in_id, n.id) else 1 end as weight
        from pgmind._neighbours(c.space, f.audiences, in_id, alike) as n
    ),

    -- A neighbour is as close as its strongest edge, and is described by the one that says most.
    closest as (
        select
            e.id, bool_or(e.is_link) as is_link,
            coalesce(max(e.weight) filter (where e.is_link), max(e.weight)) as weight,
            array_agg(e.relation order by e.is_link desc, e.relation = 'similar', e.weight desc, e.relation) as labels
        from edges as e
        cross join pgmind._admitted(f, e.id)
        group by e.id
        order by 2 desc, 3 desc, 1 desc
        limit top_k
    )

    select n.id, d.content, d.provenance, n.labels[1] collate "default", n.weight::real::numeric::float8
    from closest as n
    cross join lateral (
        select v.content, v.provenance from pgmind._described as v where v.space = c.space and v.id = n.id offset 0
    ) as d
    order by n.is_link desc, n.weight desc, n.id desc;
end
$$;
$file$;
execute $file$
-- sql/functions/graph/names.sql
/*
The names in a text, and the part that each plays in it.

    Billing depends on Ledger, says Ana Ruiz    billing (subject), ledger (depends on), ana ruiz
    redis runs on db_7                          redis (subject), db_7 (runs on)
    Note: the Bank of Japan sets rates          note (subject), bank of japan (subject), bank, japan
*/

-- Words that tie a memory to the name after them more firmly than a mention does.
create or replace function pgmind._verb_pattern() returns text
language sql immutable as $$
    select '(?:(?:depends?|relies|rely|runs?|based|built|hosted) on|(?:belongs?|reports?|married|deploys?|writes?) to'
        '|(?:owned|managed|maintained|led|run|made|built|created|founded|written|caused|blocked|replaced|used) by'
        '|work(?:s|ed)? (?:at|for|on|with)|(?:lives?|born|based|located|written|stored) in|(?:part|member) of'
        '|reads from|uses|calls|requires|needs|owns|manages|maintains|leads|replaces|blocks|causes|contains)'
$$;

-- The small words inside a name, which may as well stand between two names.
create or replace function pgmind._name_joints() returns text
language sql immutable as $$
    select 'of|the|and|&|in|on|for|to|a|at|de|del|der|la|le|du|da|di|van|von'
$$;

/*
Capitalised words in a row, or an identifier. After a verb, or the \x01 that marks a subject's place, any word will
do. It is one expression without captures, as Postgres keeps few compiled and is slow to find what a group matched.
*/
create or replace function pgmind._name_pattern() returns text
language sql immutable as $$
    select replace(replace(
        '(?:(?:\x01|\m' || pgmind._verb_pattern() || ' )(?:(?:[Tt]he|[Aa]n?|[Oo]ur|[Mm]y) )?(?:[a-z]<rest>|<run>)'
            || '|\m(?:[a-z]+(?:[A-Z0-9]|[_./][a-z0-9][a-z0-9]|-[0-9])<rest>|<run>)'
            -- A word that opens a later sentence is matched only to be skipped, unless a verb or more name follows.
            || '|(?:[.!?] |\n)[A-Z][a-z]+(?= (?!(?:[a-z]+(?:s|ed)|had|will|can|of|and|de|van|von)\M)[a-z]))',
        '<run>', '(?:[A-Z]\. )*[[:upper:]]<rest>(?: (?:(?:' || pgmind._name_joints()
            || ') )*(?:[A-Z]\. )*[[:upper:]]<rest>| [0-9][0-9]?[0-9]?\M)*'),
        '<rest>', '[[:alnum:]]*(?:[-.''_/][[:alnum:]]+)*[+#]*')
$$;

-- What two spellings of a name have in common: no capitals, accents, punctuation or possessive.
create or replace function pgmind._name_words(phrase text) returns text[]
language sql immutable as $$
    select array_remove(string_to_array(replace(
        translate(pgmind._lower(phrase), E'\x01\t\n\r.,;:!?"`()[]“”', '                  ') || ' ', '''s ', ' '
    ), ' '), '')
$$;

-- Less the words that are capitalised only because they open a sentence: "The", "When", "I'm".
create or replace function pgmind._name_of(words text[]) returns text
language plpgsql immutable as $$
begin
    for n in 1 .. cardinality(words) loop
        if ts_lexize('pg_catalog.english_stem', split_part(words[n], '''', 1)) <> '{}' then
            return array_to_string(words[n:], ' ');
        end if;
    end loop;
    return null;
end
$$;

-- A subject opens the text, or follows a label such as "Decision:". A message is not about its own speaker.
create or replace function pgmind._with_subjects_marked(content text, speaker text) returns text
language plpgsql immutable as $$
declare
    longest_label constant int := 80;
    said text := substr(content, case when starts_with(content, speaker || ':') then length(speaker) + 2 else 1 end);
    colon int;
begin
    said := ltrim(translate(pgmind._unaccented(said), E'\x01`*', ''), E' \t\r\n"“''#-[(');
    colon := strpos(left(said, longest_label), ': ');
    return E'\x01' || case when colon > 0 then overlay(said placing E'\x01' from colon + 1) else said end;
end
$$;

-- A name may come up more than once. Only the first few hundred are read.
create or replace function pgmind._names_in(content text, speaker text)
returns table (name text, is_subject boolean, verb text)
language plpgsql immutable rows 5 as $$
declare
    most constant int := 200;
    longest constant int := 120;
    joints constant text[] := string_to_array(pgmind._name_joints() || '|i|i''m|i''ve|i''ll|i''d', '|');
    phrase text;
    words text[];
    start int;
begin
    for phrase in
        select matched[1]
        from regexp_matches(
            pgmind._with_subjects_marked(content, speaker) collate pgmind._unicode, pgmind._name_pattern(), 'g'
        ) as matched
        where length(matched[1]) <= longest and strpos(E'.!?\n', left(matched[1], 1)) = 0
        limit most
    loop
        words := pgmind._name_words(phrase);
        is_subject := starts_with(phrase, E'\x01');
        verb := null;
        if ascii(phrase) between ascii('a') and ascii('z') and strpos(phrase, ' ') > 0 then
            start := case when words[2] = any('{on,to,by,at,for,with,in,of,from}') then 3 else 2 end;
            verb := array_to_string(words[:start - 1], ' ');
            words := words[start:];
        end if;
        name := pgmind._name_of(words);
        continue when name is null;
        return next;

        -- "Ana and Bo" may be one name or two.
        continue when not string_to_array(name, ' ') && joints;
        is_subject := false;
        start := 1;
        for n in 1 .. cardinality(words) + 1 loop
            continue when words[n] <> all(joints);
            name := pgmind._name_of(words[start:n - 1]);
            start := n + 1;
            if name is not null then
                return next;
            end if;
        end loop;
    end loop;
end
$$;

-- The names that a memory is indexed under.
create or replace function pgmind._names_kept(content text, speaker text)
returns table (is_subject boolean, name text, verb text)
language sql immutable as $$
    select bool_or(n.is_subject), n.name, case when not bool_or(n.is_subject) then min(n.verb) end
    from pgmind._names_in(content, speaker) with ordinality as n
    where n.name is distinct from pgmind._lower(speaker)
    group by n.name
    order by 1 desc, min(n.verb) is null, min(n.ordinality)
    limit 32
$$;

create or replace function pgmind._add_names(in_space text, ids bigint[]) returns void
language plpgsql as $$
begin
    insert into pgmind._name (space, memory_id, audience, is_subject, name, verb)
    select in_space, m.id, m.audience, kept.*
    from pgmind._memory as m
    cross join pgmind._names_kept(m.content, m.speaker) as kept
    where m.space = in_space and m.id = any(ids)
    on conflict do nothing;
end
$$;
$file$;
execute $file$
-- sql/functions/graph/neighbours.sql
-- Reading a memory's edges, of all three kinds.

-- A name that more memories than this are about, or mention, singles none of them out.
create or replace function pgmind._crowd() returns int
language sql immutable as $$
    select 16
$$;

create or replace function pgmind._subjects_of(in_space text, ids bigint[]) returns setof pgmind._name
language sql stable as $$
    select * from pgmind._name where space = in_space and memory_id = any(ids) and is_subject offset 0
$$;

/*
The other memories of one audience that hold a name, with how many are about it and how many mention it. Reading
stops once they are known to be a crowd. Of a crowd that is about the name, only those in `favoured` are returned.
*/
create or replace function pgmind._holders(
    in_space text, in_name text, in_audience bigint, own_id bigint, favoured bigint[]
)
returns table (id bigint, is_subject boolean, verb text, subjects bigint, mentions bigint)
language sql stable as $$
    select holder.*, seen.subjects, seen.mentions
    from (
        select
            array_agg(memory_id) as ids, array_agg(is_subject) as are_subjects, array_agg(verb) as verbs,
            count(*) filter (where is_subject) as subjects, count(*) filter (where not is_subject) as mentions
        from (
            select n.memory_id, n.is_subject, n.verb from pgmind._name as n
            where n.space = in_space and n.name = in_name and n.audience = in_audience
            order by n.is_subject desc
            limit 2 * pgmind._crowd() + 1
        ) as few
        having bool_or(memory_id <> own_id)
    ) as seen
    cross join lateral (
        select * from unnest(seen.ids, seen.are_subjects, seen.verbs) as h (id, is_subject, verb)
        where seen.subjects <= pgmind._crowd() and (h.is_subject or seen.mentions <= pgmind._crowd())
        union all
        select s.memory_id, true, null from pgmind._subjects_of(in_space, favoured) as s
        where seen.subjects > pgmind._crowd() and s.name = in_name and s.audience = in_audience
    ) as holder
    where holder.id <> own_id
$$;

-- An edge through a name is strongest from a memory that uses the name to the one memory that is about it.
create or replace function pgmind._name_weight(
    from_subject boolean, to_subject boolean, has_verb boolean, subjects float8, mentions float8
) returns float8
language sql immutable as $$
    select case when has_verb then 1 else 0.8::float8 end * case
        when from_subject and to_subject then 0.9 / sqrt(greatest(subjects - 1, 1))
        when to_subject then 1 / sqrt(subjects)
        when from_subject then 0.65 / mentions / sqrt(greatest(subjects, 1))
        else 0.3 / greatest(mentions - 1, 1)
    end
$$;

create or replace function pgmind._links_of(in_space text, in_id bigint)
returns table (id bigint, audience bigint, weight real, relation text)
language sql stable as $$
    select l.to_id, l.audience, l.weight, l.relation from pgmind._link as l
    where l.space = in_space and l.from_id = in_id
    union all
    select l.from_id, l.audience, l.weight, l.relation from pgmind._link as l
    where l.space = in_space and l.to_id = in_id
$$;

-- Every edge of a memory that these audiences can see. Two memories may be joined more than once.
create or replace function pgmind._neighbours(in_space text, audiences bigint[], in_id bigint, favoured bigint[])
returns table (id bigint, weight float8, relation text, kind text, name text)
language sql stable as $$
    select l.id, l.weight, l.relation, 'link', null from pgmind._links_of(in_space, in_id) as l
    where l.audience = any(audiences)
    union all
    select e.id, e.weight, e.relation, 'similar', null from pgmind._edges_of(in_space, in_id) as e
    where array_position(audiences, e.audience) is not null
    union all
    select
        other.id,
        pgmind._name_weight(
            own.is_subject, other.is_subject, coalesce(own.verb, other.verb) is not null, other.subjects, other.mentions
        ),
        coalesce(own.verb, other.verb, case when own.is_subject and other.is_subject then 'about' else 'mentions' end)
            || ' ' || own.name,
        'name', own.name
    from pgmind._name as own
    cross join unnest(audiences) as a (audience)
    cross join pgmind._holders(
        in_space, own.name, a.audience, in_id, case when not own.is_subject then favoured end
    ) as other
    where own.space = in_space and own.memory_id = in_id
$$;

-- What an edge through a name keeps of its weight: all if the two memories are alike, less if the name is all they
-- share. It is _cosine's measure, for a pair that is compared only once.
create or replace function pgmind._likeness(in_space text, id bigint, other_id bigint) returns float8
language plpgsql stable as $$
declare
    name_alone constant float8 := 0.75;
begin
    return coalesce((
        select name_alone + (1 - name_alone) * least(greatest(
            (pgmind._dot(a.embedding, b.embedding) - lean.a - lean.b + lean.centre) / m.related
            / sqrt(greatest((1 - 2 * lean.a + lean.centre) * (1 - 2 * lean.b + lean.centre), 1e-6)), 0
        ), 1)
        from pgmind._current_model() as m
        inner join pgmind._vector as a on (a.space, a.memory_id, a.model, a.part) = (in_space, _likeness.id, m.id, 0)
        inner join pgmind._vector as b on (b.space, b.memory_id, b.model, b.part) = (in_space, other_id, m.id, 0)
        cross join lateral (
            select
                coalesce(pgmind._dot(a.embedding::pgmind._full, m.centre), 0),
                coalesce(pgmind._dot(b.embedding::pgmind._full, m.centre), 0),
                coalesce(pgmind._dot(m.centre, m.centre), 0)
            offset 0
        ) as lean (a, b, centre)
    ), 1);
end
$$;
$file$;
execute $file$
-- sql/functions/graph/walk.sql
/*
The second round. A memory that is joined to a good hit rises towards that hit, and never past it. It rises further
the firmer the edge is, and the more it holds of what the question asks and the hit leaves out.
*/

-- A message already draws on the turns around it, so the graph counts for less.
create or replace function pgmind._pull(strength float8, thread text) returns float8
language sql immutable as $$
    select least(strength * case when thread is null then 1 else 0.5::float8 end, 0.93)
$$;

create or replace function pgmind._is_named(topic text, name text) returns boolean
language sql immutable as $$
    select strpos(topic, ' ' || name || ' ') > 0
$$;

-- What the walk needs of a memory: nulls if it is out of scope.
create or replace function pgmind._visit(
    f pgmind._scope, q pgmind._question, id bigint, out held bigint, out thread text
)
language plpgsql stable as $$
declare
    terms jsonb;
    keyword pgmind._keyword;
begin
    select m.terms, m.thread, 0 into terms, thread, held from pgmind._admitted(f, id) as m;
    foreach keyword in array q.keywords loop
        if terms ? keyword.term then
            held := held | keyword.bits;
        end if;
    end loop;
end
$$;

-- The hits that are about something that the question names and the best hit leaves out.
create or replace function pgmind._named_by(f pgmind._scope, q pgmind._question, hits pgmind._hit[], ids bigint[])
returns pgmind._step[]
language plpgsql stable as $$
declare
    in_space constant text := f.space;
    best constant pgmind._hit := hits[1];
    hit pgmind._hit;
    adding bigint[];
    about pgmind._name;
    added float8;
    alike float8;
    steps pgmind._step[] := '{}';
begin
    foreach hit in array hits[2:12] loop
        if hit.held & ~best.held <> 0 then
            adding := adding || hit.id;
        end if;
    end loop;
    if adding is null then
        return steps;
    end if;

    for about in select * from pgmind._subjects_of(in_space, adding) loop
        continue when not pgmind._is_named(q.topic, about.name);
        added := pgmind._coverage((hits[array_position(ids, about.memory_id)]).held & ~best.held);
        select count(*) into alike from (
            select from pgmind._name as n
            where n.space = in_space and n.name = about.name and n.audience = about.audience and n.is_subject
            limit pgmind._crowd()
        ) as few;
        steps := steps || (
            about.memory_id,
            pgmind._pull(0.9 * least(added / 0.1, 1) / sqrt(alike), (pgmind._visit(f, q, about.memory_id)).thread),
            best.score, 0, 0, null, 'about ' || about.name
        )::pgmind._step;
    end loop;
    return steps;
end
$$;

-- How much of a path's pull crosses an edge. `sought` is the share of the question that the path does not hold,
-- and `supplied` the share that the far end adds.
create or replace function pgmind._firmness(kind text, weight float8, sought float8, supplied float8) returns float8
language sql immutable as $$
    select weight * case kind
        when 'link' then 0.8 + supplied  -- the caller said so, whatever the question
        else (0.7 + 2 * supplied / greatest(sought, 0.2)) * least(0.3 + 4 * sought, 1)
    end
$$;

-- One hop from each of `origins`, along the heaviest edges, to memories in scope that are not among `passed`.
create or replace function pgmind._hop(
    f pgmind._scope, q pgmind._question, hits pgmind._hit[], ids bigint[], origins pgmind._step[], passed bigint[]
) returns pgmind._step[]
language plpgsql stable as $$
declare
    -- The first round has already found what is merely alike, and what holds a name that the question gives.
    if_similar constant float8 := 0.2;
    if_named constant float8 := 0.5;
    faintest constant float8 := 0.12;
    worth_a_look constant float8 := 0.25;
    visits_left int := 6;
    in_space constant text := f.space;
    audiences constant bigint[] := f.audiences;
    topic constant text := q.topic;
    favoured constant bigint[] := ids[:30];
    edge record;
    origin pgmind._step;
    sought float8;
    known bigint;
    far record;
    pull float8;
    steps pgmind._step[] := '{}';
begin
    for edge in
        select * from (
            select
                o.ordinality::int as origin, n.id, n.relation, n.kind,
                o.pull * n.weight * case
                    when n.kind = 'similar' then if_similar when pgmind._is_named(topic, n.name) then if_named else 1
                end as weight
            from unnest(origins) with ordinality as o
            cross join pgmind._neighbours(in_space, audiences, o.id, favoured) as n
            offset 0
        ) as e
        where e.weight >= faintest and e.id <> all(passed)
        order by e.weight desc, array_position(favoured, e.id), e.id desc
    loop
        origin := origins[edge.origin];
        sought := 1 - pgmind._coverage(origin.held);

        -- Most edges can be dismissed by what the first round knows, without reading the memory.
        known := (hits[array_position(ids, edge.id)]).held;
        continue when case
            when known is null then edge.weight < worth_a_look and edge.kind <> 'link'
            else pgmind._firmness(edge.kind, edge.weight, sought, pgmind._coverage(known & ~origin.held)) < faintest
        end;
        far := pgmind._visit(f, q, edge.id);
        continue when far.held is null;

        pull := pgmind._firmness(edge.kind, edge.weight, sought, pgmind._coverage(far.held & ~origin.held));
        if edge.kind = 'name' then
            pull := pull * pgmind._likeness(in_space, origin.id, edge.id);
        end if;
        steps := steps || (
            edge.id, pgmind._pull(pull, far.thread), origin.ceiling, origin.held | far.held, origin.hops + 1, origin.id,
            edge.relation
        )::pgmind._step;
        visits_left := visits_left - 1;
        exit when visits_left = 0;
    end loop;
    return steps;
end
$$;

-- Up to two hops from the best few hits. A memory may be reached more than once.
create or replace function pgmind._walk(f pgmind._scope, q pgmind._question, hits pgmind._hit[], ids bigint[])
returns pgmind._step[]
language plpgsql stable as $$
declare
    seeds constant int := 3;
    good_enough constant float8 := 0.75;
    second_hop constant float8 := 0.9;
    worth_going_on constant float8 := 0.45;
    best constant pgmind._hit := hits[1];
    hit pgmind._hit;
    origins pgmind._step[] := '{}';
    steps pgmind._step[];
    step pgmind._step;
    onward pgmind._step;
begin
    foreach hit in array hits[:seeds] loop
        exit when hit.score < good_enough * best.score;
        -- Once the best hit holds the whole question, nothing is left to seek from the others either.
        origins := origins || (
            hit.id, hit.score / best.score, hit.score,
            case when pgmind._coverage(best.held) = 1 then best.held else hit.held end, 0, null, null
        )::pgmind._step;
    end loop;
    steps := pgmind._hop(f, q, hits, ids, origins, ids[:1]);

    foreach step in array steps loop
        if step.pull >= worth_going_on and step.id <> all(ids[:cardinality(origins)])
            and step.pull * step.ceiling > coalesce(onward.pull * onward.ceiling, 0)
        then
            onward := step;
        end if;
    end loop;
    if onward.id is null then
        return steps;
    end if;
    onward.pull := onward.pull * second_hop;
    return steps || pgmind._hop(f, q, hits, ids, array[onward], array[best.id, onward.via]);
end
$$;
$file$;
execute $file$
-- sql/functions/graph/with_graph.sql
-- From the walk's steps to scores.

-- The hits, best first, each raised by the step that raises it most. `ids` are theirs, in the same order.
create or replace function pgmind._raised(hits pgmind._hit[], ids bigint[], steps pgmind._step[], weight float8)
returns pgmind._hit[]
language plpgsql immutable as $$
declare
    before constant pgmind._hit[] := hits;
    step pgmind._step;
    hit pgmind._hit;
    place int;
    lift float8;
begin
    foreach step in array steps loop
        place := array_position(ids, step.id);
        hit := before[place];
        lift := weight * step.pull * (step.ceiling - hit.score);
        if hit.score + lift > (hits[place]).score then
            hit.score := hit.score + lift;
            hit.graph := hit.graph + lift;
            hit.edge := jsonb_build_object('from', step.via, 'relation', step.relation, 'hops', step.hops);
            hits[place] := hit;
        end if;
    end loop;
    return array(select h from unnest(hits) as h order by h.score desc, h.id desc);
end
$$;

create or replace function pgmind._with_graph(
    f pgmind._scope, q pgmind._question, cfg pgmind._default_settings, scale pgmind._scale, hits pgmind._hit[]
) returns pgmind._hit[]
language plpgsql stable as $$
declare
    -- With less than this from the graph, a memory that the first round missed would stay far down.
    worth_scoring constant float8 := coalesce(0.5 * (hits[10]).score, 0);
    ids bigint[] := array(select h.id from unnest(hits) as h);
    steps pgmind._step[];
    step pgmind._step;
    missed bigint[] := '{}';
    hit pgmind._hit;
begin
    if ((hits[1]).score > 0) is not true then
        return hits;
    end if;

    -- In the form that names have, for _is_named.
    q.topic := ' ' || array_to_string(pgmind._name_words(pgmind._unaccented(left(q.topic, 1000))), ' ') || ' ';
    steps := pgmind._named_by(f, q, hits, ids);
    if cardinality(steps) > 0 then
        hits := pgmind._raised(hits, ids, steps, cfg.graph_weight);
        ids := array(select h.id from unnest(hits) as h);
    end if;

    steps := pgmind._walk(f, q, hits, ids);
    foreach step in array steps loop
        if step.pull * step.ceiling >= worth_scoring and step.id <> all(ids) then
            missed := missed || step.id;
        end if;
    end loop;
    if cardinality(missed) > 0 then
        foreach hit in array pgmind._score(cfg, scale, pgmind._measure(f, q, missed), null) loop
            hits := hits || hit;
            ids := ids || hit.id;
        end loop;
    end if;
    return case when cardinality(steps) > 0 then pgmind._raised(hits, ids, steps, cfg.graph_weight) else hits end;
end
$$;
$file$;
execute $file$
-- sql/functions/install.sql
create or replace function pgmind._public_names() returns setof name
language sql stable as $$
    select proname from pg_proc where pronamespace = 'pgmind'::regnamespace and proname !~ '^_'
    union
    select relname from pg_class where relnamespace = 'pgmind'::regnamespace and relname !~ '^_' and relkind in ('v', 'm')
$$;
$file$;
execute $file$
-- sql/functions/maintain/due.sql
-- What is due, and how the last run went.

-- One pass over three small tables, so that it is cheap with many idle spaces too. A space may come up twice.
create or replace function pgmind._calls_for_upkeep() returns table (space text)
language sql stable as $$
    select s.space
    from pgmind._space as s
    left join pgmind._upkeep as u on u.space = s.space
    where u.space is null or u.due_at <= now() or u.written_at <> s.written_at
        or u.settings <> (select i.settings from pgmind._install as i where i.only_row) || s.settings
    union all
    select u.space from pgmind._use as u
$$;

create or replace function pgmind._due_spaces() returns setof text
language sql stable as $$
    select distinct c.space from pgmind._calls_for_upkeep() as c order by 1
$$;

create or replace function pgmind._is_due(in_space text) returns boolean
language sql stable as $$
    select exists (select from pgmind._calls_for_upkeep() as c where c.space = in_space)
$$;

create or replace function pgmind.due_spaces() returns table (space text, unembedded bigint)
language plpgsql stable security definer set search_path = pg_catalog, pg_temp as $$
begin
    perform pgmind._authorize(null, 'admin');
    return query
    select due.name, sum(due.missing)::bigint
    from (
        select d, 0 from pgmind._due_spaces() as d
        union all
        select c.space collate "default", c.memories - c.embedded from pgmind._corpus as c where c.memories > c.embedded
    ) as due (name, missing)
    group by due.name
    order by due.name;
end
$$;

comment on function pgmind.due_spaces is
'The spaces that have upkeep due, and how many vectors each lacks, so that a runner can give each a transaction of its
own. For admins.';

-- An error's words may quote a memory, so they are for admins.
create or replace function pgmind._maintenance_status(c pgmind._caller) returns jsonb
language sql stable as $$
    with failing as (
        select null as space, m.failures from pgmind._maintenance as m
        union all
        (
            select u.space, u.failures from pgmind._upkeep as u
            where u.failures <> '{}' and (c.agent_id is null or u.space = c.space)
            order by u.space
            limit 100
        )
    )

    select jsonb_build_object(
        'last_run', (select m.ran_at from pgmind._maintenance as m),
        'failures', coalesce(jsonb_agg(jsonb_build_object(
            'space', case when c.agent_id is null then coalesce(f.space, t.value ->> 'space') else f.space end,
            'task', t.key, 'at', t.value -> 'at',
            'error', case when c.agent_id is null then t.value -> 'error' end
        )), '[]')
    )
    from failing as f
    cross join jsonb_each(f.failures) as t
$$;
$file$;
execute $file$
-- sql/functions/maintain/maintain.sql
/*
maintain gives way to everyone. It skips rows that are locked, gives up on any other lock almost at once, and writes
nothing that store or recall needs until its very last steps. What it gave up on stays due.
*/

-- Embeds first, for all the spaces, and only then takes their locks.
create or replace function pgmind._embed_spaces(spaces text[]) returns table (space text, task text, detail jsonb)
language plpgsql as $$
declare
    model constant pgmind._model := (select m from pgmind._current_model() as m);
    batch constant int := 200;
    items pgmind._item[] := '{}';
    owners text[] := '{}';
    own pgmind._item[];
    outcomes jsonb := '{}';
begin
    task := 'embed';
    foreach space in array spaces loop
        begin
            own := pgmind._embed_missing(space, batch - cardinality(items), model);
            items := items || own;
            owners := owners || array_fill(space, array[cardinality(own)]);
        exception when others then
            outcomes := outcomes || jsonb_build_object(space, pgmind._outcome_of(sqlstate, sqlerrm));
        end;
    end loop;

    foreach space in array spaces loop
        detail := outcomes -> space;
        own := array(select items[n] from unnest(array_positions(owners, space)) as n);
        begin
            if own <> '{}' then
                perform from pgmind._space as s where s.space = _embed_spaces.space for no key update nowait;
                detail := jsonb_build_object('memories', pgmind._attach_vectors(space, own, model));
                detail := detail || jsonb_build_object('more', pgmind._vectors_missing(space) > 0);
            end if;
        exception when others then
            detail := pgmind._outcome_of(sqlstate, sqlerrm);
        end;
        continue when detail is null;
        update pgmind._upkeep as u set failures = pgmind._with_outcome(u.failures, task, detail)
        where u.ctid = any(array(
            select k.ctid from pgmind._upkeep as k where k.space = _embed_spaces.space for no key update skip locked
        ));
        return next;
    end loop;
end
$$;

create or replace function pgmind._maintain(in_space text) returns table (space text, task text, detail jsonb)
language plpgsql as $$
declare
    c constant pgmind._caller := pgmind._authorize(in_space, 'admin');
    name text;
    failed jsonb;
    unembedded text[] := '{}';
begin
    if current_setting('transaction_read_only')::boolean then
        perform pgmind._fail('invalid', 'maintain writes, and this transaction is read-only', 'Run it on the primary.');
    elsif not pg_try_advisory_xact_lock(hashtextextended('pgmind.maintain', 0)) then
        return query values (in_space, 'skipped', '{"busy": true}'::jsonb);
        return;
    end if;
    insert into pgmind._maintenance as m (ran_at, failures) values (now(), '{}')
    on conflict (only_row) do update set ran_at = excluded.ran_at
    returning m.failures into failed;

    -- First, as it is slow, and no memory is held yet.
    if in_space is null then
        task := 'refresh';
        detail := pgmind._attempt(task, null, null);
        failed := pgmind._with_outcome(failed, task, detail) - 'upkeep';
        return query select space, task, detail where detail is not null;
    end if;

    foreach name in array case
        when in_space is null then array(select * from pgmind._due_spaces())
        when pgmind._is_due(in_space) then array[in_space]
        else '{}'
    end loop
        for space, task, detail in select name, * from pgmind._maintain_space(name) loop
            if task = 'upkeep' then  -- it could not keep its own record
                failed := pgmind._with_outcome(failed, task, detail || jsonb_build_object('space', name));
            end if;
            return next;
        end loop;
    end loop;

    if (select pgmind._can_embed(m.location) from pgmind._current_model() as m) then
        if in_space is null then
            unembedded := array(select distinct k.space from pgmind._corpus as k where k.memories > k.embedded);
        elsif pgmind._vectors_missing(in_space) > 0 then
            unembedded := array[in_space];
        end if;
        return query select * from pgmind._embed_spaces(unembedded);
    end if;

    task := 'rebuild';
    detail := pgmind._attempt(task, null, null);
    failed := pgmind._with_outcome(failed, task, detail);
    update pgmind._maintenance set failures = failed where only_row;
    return query select null, task, detail where detail is not null;
end
$$;

create or replace function pgmind.maintain(space text default null)
returns table (space text, task text, detail jsonb)
language sql security definer set search_path = pg_catalog, pg_temp
set lock_timeout = '50ms' set work_mem = '32MB' as $$
    select * from pgmind._maintain($1)
$$;

comment on function pgmind.maintain is
'Do the upkeep that is due in one space, or in all, and return a row for each task. Call it again while a detail says
"more". Commit soon after: until then, a forget may have to wait. For admins.';

-- For a scheduler: everything that is due, with a transaction for each space, so that nothing is held for long.
create or replace procedure pgmind._keep_up()
language plpgsql as $$
declare
    due text;
    more boolean;
begin
    foreach due in array array(select * from pgmind._due_spaces()) || '{null}' loop
        loop
            select bool_or(m.detail @> '{"more": true}') into more from pgmind.maintain(due) as m;
            commit;
            exit when more is not true;
        end loop;
    end loop;
end
$$;
$file$;
execute $file$
-- sql/functions/maintain/tasks.sql
-- A task returns null if there was nothing to do, and otherwise its figures. It may end in {busy} or {error} instead.

create or replace function pgmind._outcome_of(state text, message text) returns jsonb
language sql immutable as $$
    select case
        when state in ('55P03', '40001', '40P01') then '{"busy": true}'
        else jsonb_build_object('error', left(message, 500))
    end
$$;

create or replace function pgmind._is_settled(outcome jsonb) returns boolean
language sql immutable as $$
    select not coalesce(outcome ?| '{busy,error}' or outcome @> '{"more": true}', false)
$$;

create or replace function pgmind._with_outcome(failures jsonb, task text, outcome jsonb) returns jsonb
language sql stable as $$
    select case
        when outcome ? 'error' then failures || jsonb_build_object(task, outcome || jsonb_build_object('at', now()))
        when outcome ? 'busy' then failures
        else failures - task
    end
$$;

-- One task in a subtransaction, so that its failure undoes nothing else.
create or replace function pgmind._attempt(task text, u pgmind._upkeep, cfg pgmind._default_settings) returns jsonb
language plpgsql as $$
begin
    case task
        when 'reinforce' then return pgmind._fold_uses(u.space);
        when 'arrivals' then return pgmind._greet_changes(u.space, u.last_change, cfg.dormant_below);
        when 'decay' then return pgmind._decay(u.space, null, cfg.dormant_below);
        when 'index' then return pgmind._index_vectors(u.space);
        when 'refresh' then return pgmind._refresh_views();
        when 'rebuild' then return pgmind._restore_hnsw();
        when 'retag' then return (
            select jsonb_build_object(
                'memories', count(*), 'added', coalesce(sum(cardinality(r.added)), 0),
                'removed', coalesce(sum(cardinality(r.removed)), 0)
            )
            from pgmind._retag(u.space, null, false, cfg.retag_prune) as r
        );
    end case;
exception when others then
    return pgmind._outcome_of(sqlstate, sqlerrm);
end
$$;

create or replace function pgmind._maintain_space(in_space text) returns table (task text, detail jsonb)
language plpgsql as $$
declare
    daily constant interval := '24 hours';
    cfg constant pgmind._default_settings := pgmind._settings(in_space);
    retag_every constant interval := nullif(cfg.retag_interval_hours, 0) * interval '1 hour';
    u pgmind._upkeep;
    present record;
    is_settled boolean := true;
begin
    select s.written_at, i.settings || s.settings as settings, pgmind._last_change(in_space) as last_change
    into present
    from pgmind._space as s
    inner join pgmind._install as i on i.only_row
    where s.space = in_space;
    if not found then  -- a recall of a space that holds nothing
        delete from pgmind._use as r where r.space = in_space;
        return;
    end if;

    delete from pgmind._upkeep as k where k.space = in_space returning k.* into u;
    if not found then
        u.space := in_space;
        u.last_change := 0;
        u.failures := '{}';
    end if;
    if u.settings <> present.settings then
        u.decayed_at := null;
    end if;

    foreach task in array '{reinforce,arrivals,decay,retag,index}'::text[] loop
        continue when case task
            when 'arrivals' then u.last_change = present.last_change
            when 'decay' then u.decayed_at + daily > now()
            when 'retag' then retag_every is null or u.retagged_at + retag_every > now()
        end;
        detail := pgmind._attempt(task, u, cfg);
        u.failures := pgmind._with_outcome(u.failures, task, detail);
        if not pgmind._is_settled(detail) then
            is_settled := false;
        elsif task = 'arrivals' then
            u.last_change := present.last_change;
        elsif task = 'decay' then
            u.decayed_at := now();
        elsif task = 'retag' then
            u.retagged_at := now();
        end if;
        if detail is not null then
            return next;
        end if;
    end loop;

    u.ran_at := clock_timestamp();
    u.due_at := case when is_settled then least(u.decayed_at + daily, u.retagged_at + retag_every) else now() end;
    u.written_at := present.written_at;
    u.settings := present.settings;
    insert into pgmind._upkeep select u.*;
exception when others then
    task := 'upkeep';
    detail := pgmind._outcome_of(sqlstate, sqlerrm);
    return next;
end
$$;
$file$;
execute $file$
-- sql/functions/maintain/usage.sql
-- Reinforcement and dormancy. Both pass along the graph, but never from a private memory to another audience's.

create or replace function pgmind._close_to(in_space text, in_id bigint) returns table (id bigint, weight real)
language sql stable as $$
    select n.id, max(n.weight)
    from (
        select e.id, e.weight from pgmind._edges_of(in_space, in_id) as e
        where e.weight >= (select m.related from pgmind._current_model() as m)
        union all
        select l.id, l.weight from pgmind._links_of(in_space, in_id) as l
    ) as n
    group by n.id
$$;

create or replace function pgmind._note_active_days(in_space text, moments timestamptz[]) returns void
language plpgsql as $$
begin
    insert into pgmind._active_day (space, day)
    select distinct in_space, (moment at time zone 'UTC')::date from unnest(moments) as moment
    on conflict do nothing;
end
$$;

-- A hit counts as one recall, restarts the memory's clock and wakes it. Its neighbours get a share of the recall.
create or replace function pgmind._fold_uses(in_space text) returns jsonb
language plpgsql as $$
declare
    neighbours_share constant float8 := 0.25;
    uses pgmind._use[];
    reinforced bigint;
begin
    with taken as (
        delete from pgmind._use as u
        where u.space = in_space
            and u.ctid = any(array(select b.ctid from pgmind._use as b where b.space = in_space limit 100000))
        returning u
    )
    select array_agg(t.u) into uses from taken as t;
    if uses is null then
        return null;
    end if;
    perform pgmind._note_active_days(in_space, array(select u.used_at from unnest(uses) as u));

    with hits as materialized (
        select h.*, m.audience
        from (
            select i.id, count(*) as recalls, max(u.used_at) as used_at
            from unnest(uses) as u
            cross join unnest(u.memory_ids) as i (id)
            group by i.id
        ) as h
        cross join pgmind._standing(in_space, h.id) as m
    ),

    credits as (
        select h.id, h.recalls::float8, h.used_at from hits as h
        union all
        select n.id, h.recalls * neighbours_share * least(n.weight, 1), null
        from hits as h
        cross join pgmind._close_to(in_space, h.id) as n
        cross join pgmind._standing(in_space, n.id) as m
        where m.is_live and pgmind._may_read(h.audience, m.audience)
    )

    insert into pgmind._usage as u (space, memory_id, recalls, last_used_at)
    select in_space, c.id, sum(c.recalls), max(c.used_at)
    from credits as c
    group by c.id
    having exists (select from pgmind._held(in_space, c.id))
    on conflict (space, memory_id) do update set
        recalls = u.recalls + excluded.recalls,
        last_used_at = greatest(u.last_used_at, excluded.last_used_at),
        dormant_at = case when excluded.last_used_at is null then u.dormant_at end;
    get diagnostics reinforced = row_count;

    return jsonb_build_object('recalls', cardinality(uses), 'memories', reinforced);
end
$$;

-- The strength of every memory in a space, or of these and their neighbours.
create or replace function pgmind._vitals(in_space text, ids bigint[])
returns table (id bigint, audience bigint, strength float8, pinned boolean, dormant boolean, state text)
language sql stable as $$
    select d.id, d.audience, d.strength, d.pinned, d.dormant, d.state
    from pgmind._described as d
    where ids is null and d.space = in_space
    union all
    select d.id, d.audience, d.strength, d.pinned, d.dormant, d.state
    from (
        select unnest(ids)
        union
        select n.id from unnest(ids) as i (id) cross join pgmind._close_to(in_space, i.id) as n
    ) as wanted (id)
    cross join lateral (
        select d.id, d.audience, d.strength, d.pinned, d.dormant, d.state from pgmind._described as d
        where d.space = in_space and d.id = wanted.id
        offset 0
    ) as d
$$;

-- Puts to sleep what has faded and has no strong neighbour, and wakes the rest. Null `ids` stands for all.
create or replace function pgmind._decay(in_space text, ids bigint[], faded float8) returns jsonb
language plpgsql as $$
declare
    strong constant float8 := greatest(0.15, faded);
    slept bigint;
    woke bigint;
begin
    with vitals as materialized (
        select * from pgmind._vitals(in_space, ids)
    ),

    -- A row for each memory, and one more for each strong neighbour that it has.
    facts as (
        select v.id, v.audience, v.dormant, v.strength < faded and not v.pinned as is_weak, null::bigint as supporter
        from vitals as v
        where ids is null or v.id in (select unnest(ids))
        union all
        select n.id, null, null, null, v.audience
        from vitals as v
        cross join pgmind._close_to(in_space, v.id) as n
        where v.strength >= strong and v.state = 'live' and exists (select from vitals as w where w.strength < faded)
    ),

    verdicts as (
        select
            f.id, bool_or(f.dormant) as dormant,
            bool_or(f.is_weak)
            and not array[0, max(f.audience)] && array_agg(f.supporter) as sleeps
        from facts as f
        group by f.id
    ),

    written as (
        insert into pgmind._usage (space, memory_id, dormant_at)
        select in_space, v.id, case when v.sleeps then clock_timestamp() end
        from verdicts as v
        where case when v.sleeps <> v.dormant then exists (select from pgmind._held(in_space, v.id)) end
        on conflict (space, memory_id) do update set dormant_at = excluded.dormant_at
        returning dormant_at
    )

    select count(w.dormant_at), count(*) - count(w.dormant_at) into slept, woke from written as w;
    return jsonb_build_object('slept', slept, 'woke', woke);
end
$$;

-- Notes the days on which the space was written to. What arrives already faded, as a backfill does, need not wait for
-- tomorrow's decay.
create or replace function pgmind._greet_changes(in_space text, after bigint, faded float8) returns jsonb
language plpgsql as $$
declare
    weak bigint[];
begin
    perform pgmind._note_active_days(in_space, array(
        select distinct a.happened_at from pgmind._audit as a
        where a.space = in_space and a.id > after and a.action in ('stored', 'reinforced')
    ));
    if after > 0 then  -- else this is the first run, and the daily decay follows
        weak := array(
            select distinct a.subject_id from pgmind._audit as a
            where a.space = in_space and a.id > after and faded > (
                select d.strength from pgmind._described as d where d.space = in_space and d.id = a.subject_id
            )
        );
    end if;
    return case when weak <> '{}' then pgmind._decay(in_space, weak, faded) end;
end
$$;
$file$;
execute $file$
-- sql/functions/maintain/vectors.sql
-- Vectors that are missing, and the HNSW index. Each call does a bounded amount, and says if there is `more`.

create or replace function pgmind._vectors_missing(in_space text) returns bigint
language sql stable as $$
    select coalesce(sum(c.memories - c.embedded), 0)::bigint from pgmind._corpus as c where c.space = in_space
$$;

-- Newest first, and no further than the count says there are, so that a few new rows cost no scan of the space.
create or replace function pgmind._unembedded(in_space text, most int)
returns table (id bigint, content text)
language sql stable as $$
    select m.id, m.content
    from pgmind._memory as m
    where m.space = in_space and not exists (
        select from pgmind._vector as v
        where v.space = in_space and v.memory_id = m.id and v.model = (select c.id from pgmind._current_model() as c)
        offset 0
    )
    order by m.id desc
    limit least(most, pgmind._vectors_missing(in_space))
$$;

-- Uses the items' id and vectors. A memory that has been forgotten or embedded meanwhile is passed over. The caller
-- holds the space's lock.
create or replace function pgmind._attach_vectors(in_space text, given pgmind._item[], model pgmind._model) returns int
language plpgsql as $$
declare
    item pgmind._item;
    items pgmind._item[] := '{}';
    ids bigint[] := '{}';
begin
    perform pgmind._check_still_current(model);
    foreach item in array given loop
        select m.audience into item.audience from pgmind._by_id(in_space, item.id) as m
        where item.id <> all(ids) and not exists (
            select from pgmind._vector as v where v.space = in_space and v.memory_id = item.id and v.model = model.id
        );
        if found then
            items := array_append(items, item);
            ids := array_append(ids, item.id);
        end if;
    end loop;

    perform pgmind._add_vectors(in_space, items, model);
    perform pgmind._connect(in_space, ids);
    perform pgmind._log((in_space, null, true)::pgmind._caller, 'embedded', ids);
    update pgmind._space as s set written_at = clock_timestamp() where s.space = in_space;
    return cardinality(ids);
end
$$;

-- The slow half of embedding, which needs no lock.
create or replace function pgmind._embed_missing(in_space text, most int, model pgmind._model) returns pgmind._item[]
language plpgsql as $$
begin
    return pgmind._with_vectors(array(
        select jsonb_populate_record(null::pgmind._item, to_jsonb(u)) from pgmind._unembedded(in_space, most) as u
    ), model);
end
$$;

create or replace function pgmind.unembedded(space text default null, top_k int default 100)
returns table (id bigint, content text)
language plpgsql stable security definer set search_path = pg_catalog, pg_temp as $$
declare
    c constant pgmind._caller := pgmind._authorize(space, 'admin');
begin
    perform pgmind._check_top_k(top_k);
    return query select * from pgmind._unembedded(c.space, coalesce(top_k, 100));
end
$$;

comment on function pgmind.unembedded is
'Memories that have no vector yet, for a client to embed and hand to supply_embeddings. For admins.';

create or replace function pgmind.supply_embeddings(items jsonb, space text default null, model text default null)
returns int
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    c constant pgmind._caller := pgmind._authorize(space, 'admin');
    current_model constant pgmind._model := (select m from pgmind._current_model() as m);
    checked pgmind._item[];
begin
    perform pgmind._check_model(model, current_model);
    checked := pgmind._read_embeddings(items, current_model);
    perform pgmind._locked(c, null);
    return pgmind._attach_vectors(c.space, checked, current_model);
end
$$;

comment on function pgmind.supply_embeddings is
'Give memories the vectors that they lack, and return how many that was. Each item has an id, and an embedding as in
store_many. For admins.';

-- In a space that has outgrown exact scans, brings the vectors that wait into the index.
create or replace function pgmind._index_vectors(in_space text) returns jsonb
language plpgsql as $$
declare
    batch constant int := 2500;
    current_model constant pgmind._model := (select m from pgmind._current_model() as m);
    in_lane constant smallint := (select s.lane from pgmind._space as s where s.space = in_space);
    moved int;
begin
    if in_lane is null or in_lane = any(pgmind._lost_lanes(current_model)) then
        return null;
    end if;
    update pgmind._vector as v set lane = in_lane
    where v.ctid = any(array(
        select u.ctid from pgmind._vector as u
        where u.space = in_space and u.model = current_model.id and u.lane is null
        limit batch
        for no key update skip locked
    ));
    get diagnostics moved = row_count;
    return case when moved > 0 then jsonb_build_object('vectors', moved, 'more', moved = batch) end;
end
$$;

-- Building an index shuts writers out. So it is made empty, and _index_vectors fills it while they carry on.
create or replace function pgmind._restore_hnsw() returns jsonb
language plpgsql as $$
declare
    batch constant int := 50000;
    current_model constant pgmind._model := (select m from pgmind._current_model() as m);
    lost constant int[] := pgmind._lost_lanes(current_model);
    moved int;
begin
    if lost = '{}' then
        return null;
    end if;
    update pgmind._vector as v set lane = null
    where v.ctid = any(array(
        select u.ctid from pgmind._vector as u
        where u.model = current_model.id and u.lane = any(lost)
        limit batch
        for no key update skip locked
    ));
    get diagnostics moved = row_count;
    -- Only once those updates are committed will a build pass over the rows' old versions.
    if moved > 100 then
        return jsonb_build_object('created', false, 'more', true);
    end if;

    lock table pgmind._vector in share mode nowait;
    perform pgmind._create_hnsw(current_model);
    update pgmind._upkeep as u set due_at = now()
    where u.space in (select s.space from pgmind._space as s where s.lane = any(lost));
    return jsonb_build_object('created', true, 'more', true);
end
$$;
$file$;
execute $file$
-- sql/functions/memory/forget.sql
-- Removes memories from every table. The caller holds the space's lock.
create or replace function pgmind._erase(in_space text, ids bigint[]) returns void
language plpgsql as $$
begin
    perform pgmind._count_vectors(in_space, ids, -1);
    perform pgmind._remove_keywords(in_space, ids);
    perform pgmind._disconnect(in_space, ids);
    delete from pgmind._vector where space = in_space and memory_id = any(ids);
    delete from pgmind._memory where space = in_space and id = any(ids);
    delete from pgmind._corpus where space = in_space and memories = 0;
end
$$;

-- Earlier versions by other authors are not the caller's to remove. They stay, and stay replaced.
create or replace function pgmind._forget(c pgmind._caller, memory pgmind._memory) returns bigint
language plpgsql as $$
declare
    ids constant bigint[] := array(
        select m.id
        from unnest(pgmind._with_earlier_versions(memory)) as v (id)
        cross join pgmind._by_id(c.space, v.id) as m
        where pgmind._may_forget(c, m.author_id)
    );
begin
    perform pgmind._erase(c.space, ids);
    update pgmind._memory as m set replaced_by = memory.replaced_by
    where m.space = c.space and m.lineage = memory.lineage and m.replaced_by = any(ids);
    perform pgmind._log(c, 'forgot', ids);
    return cardinality(ids);
end
$$;

create or replace function pgmind.forget(id bigint, space text default null) returns bigint
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    c constant pgmind._caller := pgmind._authorize(space, 'write');
    memory constant pgmind._memory := pgmind._locked(c, id);
begin
    if memory.id is null then
        return 0;
    elsif not pgmind._may_forget(c, memory.author_id) then
        perform pgmind._fail('denied', format('only its author or an admin may forget memory %s', id),
            'To correct it, store the new value with supersedes.');
    end if;
    return pgmind._forget(c, memory);
end
$$;

comment on function pgmind.forget is
'Delete a memory with its earlier versions, and return how many rows that was. No old value comes back. For its
author or an admin.';

create or replace function pgmind.forget_dormant(space text default null, dry_run boolean default true)
returns table (id bigint, content text)
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    c constant pgmind._caller := pgmind._authorize(space, 'write');
    ids bigint[];
begin
    perform pgmind._authorize(space, 'read');
    if not dry_run then
        perform pgmind._locked(c, null);
    end if;
    ids := array(
        select v.id from pgmind.memories as v
        cross join pgmind._by_id(c.space, v.id) as m
        where v.space = c.space and v.dormant and v.state <> 'replaced' and pgmind._may_forget(c, m.author_id)
            -- One that was just recalled is awake, though maintain has yet to say so.
            and v.id not in (select unnest(u.memory_ids) from pgmind._use as u where u.space = c.space)
    );

    return query select m.id, m.content from pgmind._memory as m where m.space = c.space and m.id = any(ids);
    if not dry_run then
        perform pgmind._forget(c, m::pgmind._memory)
        from unnest(ids) as d (id)
        cross join pgmind._by_id(c.space, d.id) as m;
    end if;
end
$$;

comment on function pgmind.forget_dormant is
'List the dormant memories that the caller may forget. With dry_run => false, delete them too.';

create or replace function pgmind.forget_space(space text) returns bigint
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    c constant pgmind._caller := pgmind._authorize(space, 'admin');
    removed bigint := 0;
    ids bigint[];
    derived regclass;
begin
    if space is null then
        perform pgmind._fail('invalid', 'forget_space needs the name of a space');
    end if;
    perform pgmind._lock_space(c.space);

    -- In batches, as a statement keeps its cascades in memory.
    for ids in select array_agg(m.id) from pgmind._memory as m where m.space = c.space group by m.id / 10000 loop
        delete from pgmind._memory as m where m.space = c.space and m.id = any(ids);
        removed := removed + cardinality(ids);
    end loop;
    -- From the catalog, so that a table added later can't be left holding a forgotten space's words.
    for derived in
        select t.oid from pg_class as t
        inner join pg_attribute as a on a.attrelid = t.oid and a.attname = 'space'
        where t.relnamespace = 'pgmind'::regnamespace and t.relkind = 'r'
            and t.relname not in ('_memory', '_space', '_agent', '_audit')
    loop
        execute format('delete from %s where space = $1', derived) using c.space;
    end loop;
    delete from pgmind._space as s where s.space = c.space and s.settings = '{}';

    perform pgmind._log(c, 'forgot_space', '{null}');
    return removed;
end
$$;

comment on function pgmind.forget_space is
'Delete every memory of a space, and return how many. Its agents, settings and audit log stay. For admins.';
$file$;
execute $file$
-- sql/functions/memory/lookup.sql
-- One memory by its key. The offset keeps the planner from turning a join with it into a scan of the space.
create or replace function pgmind._by_id(in_space text, in_id bigint) returns setof pgmind._memory
language sql stable as $$
    select * from pgmind._memory where space = in_space and id = in_id offset 0
$$;

-- A memory that the caller is about to change, or nulls, read after taking the space's lock.
create or replace function pgmind._locked(c pgmind._caller, in_id bigint) returns pgmind._memory
language plpgsql as $$
declare
    found_memory pgmind._memory;
begin
    update pgmind._space set written_at = now() where space = c.space;
    select * into found_memory from pgmind._by_id(c.space, in_id) as m
    where pgmind._may_meet(c, m.audience, m.author_id);
    return found_memory;
end
$$;
$file$;
execute $file$
-- sql/functions/memory/strength.sql
create or replace function pgmind.strength(importance float8, decay float8, days float8, recalls float8 default 0)
returns float8
language sql immutable parallel safe
-- A float that gets too small is an error, not zero, hence the bounds.
return least(
    1,
    case when importance > 1e-100 then importance else 0 end
    * exp(-least(decay * (1 - 0.8 * importance) * least(greatest(days, 0), 1e9), 400))
    * (1 + 0.2 * recalls)
);

comment on function pgmind.strength is
'The forgetting curve: a memory''s strength, from 0 to 1, so many days after its last use. `decay` is the daily rate
of its category.';

create or replace function pgmind.pin(id bigint, space text default null, pinned boolean default true)
returns boolean
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    c constant pgmind._caller := pgmind._authorize(space, 'write');
    memory constant pgmind._memory := pgmind._locked(c, id);
begin
    update pgmind._memory as m set pinned = coalesce(pin.pinned, true) where m.space = c.space and m.id = memory.id;
    return found;
end
$$;

comment on function pgmind.pin is
'Keep a memory from going dormant, or stop doing so. False if there is no such memory.';
$file$;
execute $file$
-- sql/functions/memory/versions.sql
-- A fact's versions share a lineage. Each points to the one that replaced it, and the last is live.

-- A replacement dated later than this has yet to happen. Clocks differ, so the next minute counts as the present.
create or replace function pgmind._present() returns timestamptz
language sql stable as $$
    select statement_timestamp() + interval '1 minute'
$$;

-- Until its successor's date comes, a version is recalled beside the successor, and ahead of it.
create or replace function pgmind._keep_ahead(in_space text, in_id bigint) returns void
language plpgsql as $$
begin
    update pgmind._memory as m set rival_id = in_id
    where m.space = in_space
        and m.id = (
            select v.replaced_by from pgmind._by_id(in_space, in_id) as v where v.replaced_at > pgmind._present()
        );
end
$$;

create or replace function pgmind._live_version(in_space text, in_lineage bigint) returns bigint
language plpgsql stable strict as $$
begin
    return (
        select m.id from pgmind._memory as m
        where m.space = in_space and m.lineage = in_lineage and m.replaced_at is null
        limit 1
    );
end
$$;

-- A memory and every version that led to it.
create or replace function pgmind._with_earlier_versions(m pgmind._memory) returns bigint[]
language plpgsql stable as $$
declare
    ids bigint[] := array[m.id];
    predecessors jsonb;
    n int := 1;
begin
    select jsonb_object_agg(v.replaced_by, v.ids) into predecessors
    from (
        select e.replaced_by, jsonb_agg(e.id) as ids from pgmind._memory as e
        where e.space = m.space and e.lineage = m.lineage and e.replaced_by is not null
        group by e.replaced_by
    ) as v;

    while n <= cardinality(ids) loop
        ids := ids || array(select jsonb_array_elements(predecessors -> ids[n]::text)::bigint);
        n := n + 1;
    end loop;
    return ids;
end
$$;

-- The new version takes over the old one's tags and pin, so that filters and pins follow the fact.
create or replace function pgmind._replace(c pgmind._caller, old pgmind._memory, new_id bigint) returns void
language plpgsql as $$
declare
    new constant pgmind._memory := (select m::pgmind._memory from pgmind._by_id(c.space, new_id) as m);
    line constant bigint := coalesce(old.lineage, new.lineage, old.id);
begin
    if new.lineage <> line then
        update pgmind._memory as m set lineage = line where m.space = c.space and m.lineage = new.lineage;
    end if;
    update pgmind._memory as m
    set lineage = line, replaced_by = new_id, replaced_at = greatest(new.created_at, old.held_since)
    where m.space = c.space and m.id = old.id;
    update pgmind._memory as m set lineage = line, pinned = m.pinned or old.pinned
    where m.space = c.space and m.id = new_id;
    perform pgmind._keep_ahead(c.space, old.id);
    if old.replaced_by <> new_id then  -- what was due to follow it still is
        update pgmind._memory as m set replaced_by = old.replaced_by, replaced_at = old.replaced_at
        where m.space = c.space and m.id = new_id
            and exists (select from pgmind._by_id(c.space, old.replaced_by) as v where v.audience = m.audience);
        perform pgmind._keep_ahead(c.space, new_id);
    end if;

    if old.audience = new.audience and old.thread is null then
        insert into pgmind._tag (space, memory_id, tag, gained)
        select t.space, new_id, t.tag, t.gained from pgmind._tag as t
        where t.space = c.space and t.memory_id = old.id and not t.gained
        on conflict do nothing;
    end if;
    perform pgmind._log(c, 'replaced', array[old.id]);
end
$$;

-- A replacement that only adds detail: the old statement still stands behind the new one.
create or replace function pgmind._merge(c pgmind._caller, old pgmind._memory, new_id bigint) returns void
language plpgsql as $$
begin
    perform pgmind._replace(c, old, new_id);
    update pgmind._memory as m
    set
        importance = greatest(m.importance, old.importance),
        category = coalesce(nullif(m.category, 'fact'), old.category),
        metadata = old.metadata || m.metadata
    where m.space = c.space and m.id = new_id;
end
$$;

-- An old value that arrives late takes its place in the history of the live one.
create or replace function pgmind._backfill(c pgmind._caller, live pgmind._memory, item pgmind._item) returns void
language plpgsql as $$
declare
    line constant bigint := coalesce(live.lineage, live.id);
    successor pgmind._memory;
begin
    update pgmind._memory as m set lineage = line where m.space = c.space and m.id = live.id;

    select * into successor from pgmind._memory as m
    where m.space = c.space and m.lineage = line and m.audience = item.audience
        and (m.held_since > item.created_at or m.id = live.id)
    order by m.held_since, m.id
    limit 1;

    update pgmind._memory as m set replaced_by = item.id, replaced_at = least(m.replaced_at, item.created_at)
    where m.space = c.space and m.lineage = line and m.replaced_by = successor.id
        and (m.discovered_on, m.held_since) <= (item.discovered_on, item.created_at);
    update pgmind._memory as m
    set lineage = line, replaced_by = successor.id, replaced_at = case
        when successor.held_since > item.created_at then successor.held_since
        else greatest(successor.confirmed_at, item.created_at)  -- it fell between two statements of the live value
    end
    where m.space = c.space and m.id = item.id;
    perform pgmind._keep_ahead(c.space, item.id);
end
$$;

-- Replaces what the caller named. A memory that has been replaced already stays as it is.
create or replace function pgmind._supersede(
    c pgmind._caller, outcome pgmind._outcome, item pgmind._item, label text
) returns pgmind._outcome
language plpgsql as $$
declare
    old_id bigint;
    old pgmind._memory;
begin
    foreach old_id in array item.supersedes loop
        select * into old from pgmind._by_id(c.space, old_id) as m
        where m.id < item.id and pgmind._may_meet(c, m.audience, m.author_id);
        if not found then
            perform pgmind._fail_not_found(old_id, label);
        elsif item.audience not in (0, old.audience) then
            perform pgmind._fail('denied',
                format('%sa private memory can''t supersede memory %s, which others can read', label, old_id));
        elsif (old.replaced_at is null or old.replaced_at > greatest(item.created_at, pgmind._present()))
            and exists (select from pgmind._by_id(c.space, outcome.id) as m where m.id <> old_id and m.replaced_at is null)
        then
            perform pgmind._replace(c, old, outcome.id);
            outcome.action := 'replaced';
        end if;
    end loop;
    return outcome;
end
$$;

create or replace function pgmind.restore(id bigint, space text default null) returns boolean
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    c constant pgmind._caller := pgmind._authorize(space, 'write');
    old constant pgmind._memory := pgmind._locked(c, id);
    line bigint;
begin
    if old.id is null then
        perform pgmind._fail_not_found(id);
    elsif old.replaced_at is null then
        return false;
    end if;

    line := nextval('pgmind._id');
    update pgmind._memory as m set lineage = line
    where m.space = c.space and m.id = any((select pgmind._with_earlier_versions(old))::bigint[]);
    update pgmind._memory as m set replaced_by = null, replaced_at = null, rival_id = old.replaced_by
    where m.space = c.space and m.id = old.id;
    update pgmind._memory as m set rival_id = null
    where m.space = c.space and m.id = old.replaced_by and m.rival_id = old.id;
    perform pgmind._log(c, 'restored', array[old.id]);
    return true;
end
$$;

comment on function pgmind.restore is
'Undo the replacement of a memory: it is live again, beside the one that replaced it. False if it was live.';
$file$;
execute $file$
-- sql/functions/model/calibration_texts.sql
create or replace function pgmind.calibration_texts() returns table (query text, passage text)
language sql immutable set search_path = pg_catalog, pg_temp as $$
    values
    ('When is the dentist appointment?', 'I booked a teeth cleaning for Thursday at half past three.'),
    ('How are database backups taken?', 'A nightly job dumps every table and copies the archive to cold storage.'),
    ('What does my sister do for a living?', 'Priya has just started as a nurse on the children''s ward.'),
    ('Why did the bread come out flat?', 'The yeast was past its date, so the dough never rose.'),
    ('Who painted the ceiling of the chapel?', 'Michelangelo spent four years on the frescoes of the Sistine Chapel.'),
    ('refund policy', 'Customers can send goods back within thirty days and get their money back.'),
    ('How do plants make their food?', 'In photosynthesis, leaves use sunlight to turn water and carbon dioxide into sugar.'),
    ('Which laptop did I order?', 'I went with the 14-inch ThinkPad, since it was lighter and had the better keyboard.'),
    ('What caused the outage?', 'The site was down for two hours because a certificate expired on the load balancer.'),
    ('Where should we stay in Lisbon?', 'A friend recommended a small guesthouse in Alfama with a view of the river.'),
    ('Is the car due for a service?', 'The mechanic said to change the oil again at 60,000 miles.'),
    ('What instrument is Tom learning?', 'Tom: I had my third cello lesson today, and my fingers are so sore!'),
    ('How much is the rent?', 'The landlord raised it to 1,450 a month, bills not included.'),
    ('Who won the match?', 'United scored twice in stoppage time and took the derby 3-2.'),
    ('allergies', 'She carries an adrenaline pen because peanuts make her throat swell.'),
    ('How do I undo a commit?', 'Use git revert to add a change that cancels an earlier one without rewriting history.'),
    ('Why do we have tides?', 'The Moon''s gravity pulls on the oceans, so the sea rises and falls twice a day.'),
    ('What did the client think of the proposal?', 'They liked the design but found the quote too high, and asked for a cheaper option.'),
    ('When should tomatoes be planted out?', 'Move the seedlings to the garden once the last frost has passed.'),
    ('What kind of films does she enjoy?', 'Ana loves old black-and-white thrillers, above all Hitchcock''s.'),
    ('How can I sleep better?', 'Keep the bedroom cool and dark, and avoid coffee after lunch.'),
    ('What is the notice period?', 'Either party may end this agreement by writing to the other ninety days beforehand.'),
    ('Why did the Western Roman Empire fall?', 'Invasions, civil wars and a shrinking tax base wore it down until the last emperor was deposed in 476.'),
    ('pets', 'We adopted a grey kitten from the shelter and named her Olive.'),
    ('How do users sign in?', 'Authentication goes through the company''s single sign-on, with a one-time code as a second factor.'),
    ('What am I training for?', 'I signed up for a half marathon in October. Any tips on building up my mileage without hurting my knees?'),
    ('What happens to bonds when interest rates rise?', 'Their prices fall, because new issues pay a higher coupon.'),
    ('How was the wedding?', 'The ceremony was lovely, the bride''s father cried, and we danced until two.'),
    ('Which is the highest mountain in Africa?', 'Kilimanjaro is a dormant volcano in Tanzania. Its summit stands 5,895 metres above the sea.'),
    ('How do I fix a dripping tap?', 'Turn off the water, unscrew the handle and replace the worn washer.'),
    ('What is the book club reading?', 'We picked Middlemarch for next month, though it is nearly nine hundred pages.'),
    ('Why is the page slow?', 'Profiling showed one query for each row of the list; batching them cut the load time to 200 ms.'),
    ('Who looks after the kids on Fridays?', 'Grandma picks the twins up from school at the end of the week and gives them dinner.'),
    ('vaccines', 'A shot trains the immune system to recognise a virus before it meets the real one.'),
    ('What will the weather be like?', 'Expect heavy showers and strong winds along the coast, clearing by evening.'),
    ('How does he like his coffee?', 'Marcus always orders a double espresso with no sugar.'),
    ('When are taxes due?', 'The annual return must be filed and paid by the end of January.'),
    ('What language am I studying?', 'I have been practising Japanese every morning and can now read about two hundred kanji.'),
    ('How many people are we hiring?', 'The budget covers two engineers and one designer this year.'),
    ('What do octopuses eat?', 'These cephalopods hunt crabs, clams and small fish, mostly at night.'),
    ('Where is the spare key?', 'There is one under the blue flowerpot by the back door.'),
    ('How are members of parliament chosen?', 'Voters in each constituency elect the candidate who gets the most ballots.'),
    ('What should I wear to the interview?', 'The office is fairly formal, so a dark suit and plain shoes are a safe choice.'),
    ('flight details', 'We leave from Terminal 2 at 07:40 and land in Toronto just before noon.'),
    ('Why was Lena upset?', 'Lena: Honestly it hurt that nobody remembered my birthday. I spent the evening alone.'),
    ('What is a prime number?', 'An integer greater than one that has no divisors except one and itself.'),
    ('Did the campaign work?', 'Newsletter sign-ups doubled after the spring adverts, although sales barely moved.'),
    ('What colour are we painting the bedroom?', 'We settled on sage green for the walls, with white trim.'),
    ('How do I stop the model from overfitting?', 'Add dropout, gather more training data, and stop when the validation loss starts to climb.'),
    ('Which game have they been playing?', 'The boys spent all weekend building a castle in Minecraft.'),
    ('What is the dose?', 'Take one 500 mg tablet twice a day, with meals, for a week.'),
    ('How do solar panels work?', 'Photovoltaic cells release electrons when light strikes them, which produces a current.'),
    ('Where did Omar grow up?', 'Omar was born in Alexandria and lived there until he left for university.'),
    ('Why is the delivery late?', 'The container is being held at customs because the supplier left out an invoice.'),
    ('photography tips', 'A wide aperture blurs the background, and the hour before sunset gives the softest light.'),
    ('What do Buddhists believe?', 'The teaching holds that craving causes suffering, and that meditation and right conduct can end it.'),
    ('How should replies be written?', 'The user prefers short answers in plain language, with no emoji.'),
    ('Does the insurance cover flooding?', 'The policy pays for fire and theft but excludes damage from rising water.'),
    ('What was the subject of her thesis?', 'Her doctoral research examined how medieval trade routes spread the plague.'),
    ('How do I get to the station?', 'Take the number 12 bus from the square and get off at the fourth stop.'),
    ('What causes earthquakes?', 'Stress builds where tectonic plates meet, until the rock slips along a fault.'),
    ('Does he volunteer anywhere?', 'On Saturdays Dev serves meals at a homeless shelter downtown.'),
    ('wifi problems', 'The connection keeps dropping upstairs, so I moved the router and changed its channel.'),
    ('What did I make in the craft class?', 'I knitted a striped wool scarf. It is a bit uneven, but I am proud of it.')
$$;

comment on function pgmind.calibration_texts is
'Questions with their answers, on unrelated topics. register_model measures a model by their vectors.';
$file$;
execute $file$
-- sql/functions/model/hnsw.sql
/*
A search of an HNSW index wades through the rows of every space in it. So a model has several indexes, its lanes, and
each space that outgrows exact scans joins the emptiest. The first few large spaces have one to themselves.
*/

-- Up to this many memories, an exact scan is as quick as HNSW, and writes are quicker without it.
create or replace function pgmind._exact_scan_limit() returns int
language sql immutable as $$
    select 2000
$$;

create or replace function pgmind._lanes() returns setof int
language sql immutable as $$
    select generate_series(1, 8)
$$;

-- The space's lane, or null while it is small. The caller holds the space's lock.
create or replace function pgmind._take_lane(in_space text) returns smallint
language plpgsql as $$
declare
    taken smallint;
begin
    if (select sum(c.memories) from pgmind._corpus as c where c.space = in_space) > pgmind._exact_scan_limit() then
        taken := (select s.lane from pgmind._space as s where s.space = in_space);
        if taken is null then
            select l.lane into taken
            from pgmind._lanes() as l (lane)
            left join pgmind._space as s on s.lane = l.lane
            left join pgmind._corpus as c on c.space = s.space
            group by l.lane
            order by sum(c.memories) nulls first, l.lane
            limit 1;
            update pgmind._space as s set lane = taken where s.space = in_space;
        end if;
    end if;
    return taken;
end
$$;

-- HNSW needs the width and the lane as constants, so the indexes and their queries are made for each model.
create or replace function pgmind._create_hnsw(model pgmind._model) returns void
language plpgsql as $$
declare
    pgvector constant text := (select extnamespace::regnamespace from pg_extension where extname = 'vector');
    lane int;
    branches text := '';
begin
    for lane in select pgmind._lanes() loop
        execute format($ddl$
            create index if not exists _vector_hnsw_%1$s_%4$s on pgmind._vector
            using hnsw ((embedding::%3$s.halfvec(%2$s)) %3$s.halfvec_ip_ops) where lane = %4$s and model = %1$s
        $ddl$, model.id, model.dimensions, pgvector, lane);
        branches := branches || format($branch$
            when %4$s then
                return query
                select v.memory_id, pgmind._dot(direction, v.embedding)
                from pgmind._vector as v
                where v.space = s.space and v.audience = any(s.audiences) and v.lane = %4$s and v.model = %1$s
                    and s.model = %1$s  -- not so for a recall that began before a change of model
                order by v.embedding::%3$s.halfvec(%2$s) operator(%3$s.<#>) direction
                limit depth;
        $branch$, model.id, model.dimensions, pgvector, lane);
    end loop;

    execute format($ddl$
        create or replace function pgmind._hnsw_scan(
            s pgmind._statistics, in_lane int, direction pgmind._half, depth int
        ) returns table (memory_id bigint, product float8)
        language plpgsql stable set enable_sort = off as $scan$
        begin
            case in_lane %s end case;
        end
        $scan$;
        revoke all on function pgmind._hnsw_scan from public;
    $ddl$, branches);
end
$$;

create or replace function pgmind._drop_hnsw(model pgmind._model) returns void
language plpgsql as $$
declare
    lane int;
begin
    for lane in select pgmind._lanes() loop
        execute format('drop index if exists pgmind._vector_hnsw_%s_%s', model.id, lane);
    end loop;
end
$$;

create or replace function pgmind._lost_lanes(model pgmind._model) returns int[]
language sql stable as $$
    select array(
        select lane from pgmind._lanes() as lane
        where to_regclass(format('pgmind._vector_hnsw_%s_%s', model.id, lane)) is null
    )
$$;

create or replace function pgmind._has_hnsw(model pgmind._model) returns boolean
language sql stable as $$
    select pgmind._lost_lanes(model) = '{}'
$$;

-- Null if an exact scan is quicker. Each row that HNSW meets, in any space, costs about twenty of such a scan.
create or replace function pgmind._lane_to_search(s pgmind._statistics, depth int) returns int
language plpgsql stable as $$
begin
    return (
        select p.lane from pgmind._space as p
        where p.space = s.space and 20.0 * depth * (
            select greatest(i.reltuples / s.embedded, 1) from pg_class as i
            where i.oid = to_regclass(format('pgmind._vector_hnsw_%s_%s', s.model, p.lane))
        ) < s.embedded
    );
end
$$;
$file$;
execute $file$
-- sql/functions/model/model.sql
create or replace function pgmind._current_model() returns setof pgmind._model
language sql stable as $$
    select * from pgmind._model where is_current
$$;

-- The PL/Python layer defines _embed.
create or replace function pgmind._can_embed(location text) returns boolean
language sql stable as $$
    select location is not null and to_regproc('pgmind._embed') is not null
$$;

create or replace function pgmind.model()
returns table (name text, dimensions int, calibrated boolean, in_database boolean, location text)
language sql stable security definer set search_path = pg_catalog, pg_temp as $$
    select
        m.name, m.dimensions, m.centre is not null, pgmind._can_embed(m.location),
        (select m.location from pgmind.whoami() as w where w.is_admin)
    from pgmind._current_model() as m
$$;

comment on function pgmind.model is
'The embedding model of this database, and whether the database can run it itself.';

create or replace function pgmind._check_model(name text, model pgmind._model) returns void
language plpgsql stable as $$
begin
    if name <> model.name then
        perform pgmind._fail('model',
            format('the database uses the model %s, and this client uses %s', model.name, name),
            'Vectors of different models can''t be compared. Use the database''s model.');
    end if;
end
$$;

-- A writer asks once it holds the space's lock, as reembed may have switched models while it waited.
create or replace function pgmind._check_still_current(model pgmind._model) returns void
language plpgsql as $$
begin
    if current_setting('transaction_isolation') <> 'read committed' then
        perform from pgmind._model where is_current for share;  -- fails if the snapshot predates a switch
    end if;
    perform pgmind._fail('model', format('the database changed to the model %s during this call', m.name), 'Try again.')
    from pgmind._current_model() as m
    where m.id <> model.id;
end
$$;

create or replace function pgmind._checked_vector(v pgmind._full, model pgmind._model) returns pgmind._half
language plpgsql stable as $$
begin
    if pgmind._width(v) <> model.dimensions then
        perform pgmind._fail('model', format('the embedding has %s dimensions, and the database''s model, %s, has %s',
            pgmind._width(v), model.name, model.dimensions));
    elsif pgmind._dot(v, v) in (0, 'infinity') then
        perform pgmind._fail('invalid', 'the embedding has no direction: it is all zeros, or far too large');
    end if;
    return pgmind._unit(v);
end
$$;

-- A row for each text, with a vector for each of its windows. `kind` is query or passage.
create or replace function pgmind._embedded(texts text[], kind text, model pgmind._model)
returns table (item int, vectors pgmind._half[])
language plpgsql as $$
begin
    return query
    select e.item, array_agg(e.embedding::pgmind._half order by e.part)
    from pgmind._embed(texts, kind, model.name, model.location) as e
    group by e.item;
end
$$;

create or replace function pgmind._notice_keywords_only(what text) returns void
language plpgsql stable as $$
begin
    raise notice 'pgmind: this database can''t embed text, so %', what
        using hint = 'Pass an embedding, use the Python client, or add the PL/Python layer with "pgmind install".';
end
$$;
$file$;
execute $file$
-- sql/functions/model/register_model.sql
-- Raw cosines mean nothing across models. A fixed set of questions and answers shows where this model's vectors
-- gather, and how close they are around that centre when they do and don't belong together.
create or replace function pgmind._calibration(queries pgmind._full[], passages pgmind._full[])
returns table (centre pgmind._full, query_centre pgmind._full, unrelated float8, related float8)
language sql stable as $$
    with pairs as materialized (
        select n, pgmind._unit(q)::pgmind._full as query, pgmind._unit(p) as passage
        from unnest(queries, passages) with ordinality as given (q, p, n)
    ),

    middle as materialized (
        select
            pgmind._scaled(pgmind._sum(passage::pgmind._full), 1.0 / count(*))::pgmind._full as centre,
            pgmind._scaled(pgmind._sum(query), 1.0 / count(*))::pgmind._full as query_centre
        from pairs
    ),

    probes as materialized (
        select n, pgmind._probe_along(pgmind._unit(pgmind._minus(query, query_centre)), centre) as probe
        from pairs
        cross join middle
    )

    select
        (select centre from middle),
        (select query_centre from middle),
        avg(pgmind._cosine(probe, passage)) filter (where probes.n <> pairs.n),
        avg(pgmind._cosine(probe, passage)) filter (where probes.n = pairs.n)
    from probes
    cross join pairs
$$;

create or replace function pgmind._calibration_vectors(kind text, model pgmind._model) returns pgmind._full[]
language sql as $$
    select array_agg(e.vectors[1]::pgmind._full order by e.item)
    from pgmind._embedded(
        array(select case kind when 'query' then query else passage end from pgmind.calibration_texts()), kind, model
    ) as e
$$;

-- The model, measured by the vectors of calibration_texts(). Without them, by its own if the database can run it.
create or replace function pgmind._calibrated(model pgmind._model, queries vector[], passages vector[])
returns pgmind._model
language plpgsql as $$
declare
    pairs constant int := (select count(*) from pgmind.calibration_texts());
begin
    if queries is null and pgmind._can_embed(model.location) then
        queries := pgmind._calibration_vectors('query', model);
        passages := pgmind._calibration_vectors('passage', model);
    end if;
    if queries is not null then
        if (cardinality(queries), cardinality(passages)) is distinct from (pairs, pairs) then
            perform pgmind._fail('invalid',
                format('queries and passages must each hold the %s vectors of pgmind.calibration_texts()', pairs));
        end if;
        perform pgmind._checked_vector(v, model) from unnest(queries || passages) as v;
        select * into model.centre, model.query_centre, model.unrelated, model.related
        from pgmind._calibration(queries::pgmind._full[], passages::pgmind._full[]);
        if model.related < model.unrelated + 0.05 then
            perform pgmind._fail('invalid', 'the queries are no closer to their own passages than to the others',
                'Keep the vectors in the order of pgmind.calibration_texts().');
        end if;
    end if;
    return model;
end
$$;

create or replace function pgmind._check_new_model(name text, dimensions int) returns void
language plpgsql stable as $$
begin
    perform pgmind._check_text('name', name);
    if dimensions is null or dimensions not between 1 and 3072 then
        perform pgmind._fail('limit', format('dimensions is %s, and must be from 1 to 3,072', dimensions));
    end if;
end
$$;

create or replace function pgmind.register_model(
    name text, dimensions int, queries vector[] default null, passages vector[] default null,
    location text default null
) returns void
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    model pgmind._model;
begin
    perform pgmind._authorize(null, 'admin'), pgmind._check_new_model(name, dimensions);

    select * into model from pgmind._current_model();
    if (model.name, model.dimensions) <> (name, dimensions) then
        perform pgmind._pause_writers();  -- no writer may add a vector meanwhile
        if exists (select 1 from pgmind._vector) or exists (select 1 from pgmind._model where not is_current) then
            perform pgmind._fail('model', format('the database holds vectors of %s (%s wide), not of %s (%s wide)',
                model.name, model.dimensions, name, dimensions), '"pgmind reembed" moves to another model.');
        end if;
        perform pgmind._drop_hnsw(model);
        delete from pgmind._model as m where m.id = model.id;
        insert into pgmind._model (id, name, dimensions, is_current) values (model.id + 1, name, dimensions, true)
        returning * into model;
        perform pgmind._create_hnsw(model);
    end if;

    model.location := coalesce(location, model.location);
    model := pgmind._calibrated(model, queries, passages);
    update pgmind._model as m
    set (location, centre, query_centre, unrelated, related)
        = (model.location, model.centre, model.query_centre, model.unrelated, model.related)
    where m.id = model.id;
end
$$;

comment on function pgmind.register_model is
'Record and calibrate the embedding model. Pass the vectors of calibration_texts(), or the folder on the server from
which PL/Python can load the model. Another model is refused once vectors are stored. For admins.';
$file$;
execute $file$
-- sql/functions/model/similarity.sql
-- Every model's vectors lean one way, and every space's another. Cosines are taken around that centre.

create or replace function pgmind._statistics_of(in_space text, agent_id bigint) returns pgmind._statistics
language plpgsql stable as $$
declare
    -- The model's centre counts as this many memories, so that a space of three is not centred on itself.
    prior_weight constant float8 := 20;
    s pgmind._statistics;
    total pgmind._full;
    prior pgmind._full;
begin
    select
        in_space, array_agg(c.audience), coalesce(sum(c.memories), 0),
        greatest(sum(c.total_length) / sum(c.memories), 1), coalesce(sum(c.embedded), 0), pgmind._sum(c.vector_sum)
    into s.space, s.audiences, s.memories, s.mean_length, s.embedded, total
    from pgmind._corpus as c
    where c.space = in_space and pgmind._may_read(c.audience, agent_id);

    select m.id, m.centre into s.model, prior from pgmind._current_model() as m;
    s.centre := pgmind._scaled(
        pgmind._plus(total, pgmind._scaled(prior, prior_weight)), 1 / (s.embedded + prior_weight)
    );
    return s;
end
$$;

create or replace function pgmind._probe_along(direction pgmind._half, centre pgmind._full) returns pgmind._probe
language plpgsql immutable strict as $$
begin
    return (
        direction, centre::pgmind._half, pgmind._dot(direction::pgmind._full, centre), pgmind._dot(centre, centre)
    )::pgmind._probe;
end
$$;

create or replace function pgmind._probe_of(v pgmind._full, centre pgmind._full) returns pgmind._probe
language sql immutable as $$
    select pgmind._probe_along(pgmind._unit(pgmind._minus(v, centre)), centre)
$$;

-- The cosine of the probe and (v - centre), for a unit vector v, without making a new vector.
create or replace function pgmind._cosine(p pgmind._probe, v halfvec) returns float8
language sql immutable as $$
    select (pgmind._dot(p.direction, v) - p.centre_along)
        / sqrt(greatest(1 - 2 * pgmind._dot(p.centre, v) + p.centre_square, 1e-3))
$$;
$file$;
execute $file$
-- sql/functions/model/vector_index.sql
-- The `depth` windows that lie furthest in a direction, furthest first: their memories, and how far. A memory may
-- come up more than once.
create or replace function pgmind._furthest_along(
    s pgmind._statistics, direction pgmind._half, depth int, out ids bigint[], out products float8[]
)
language plpgsql as $$
declare
    in_lane constant int := case when s.embedded > pgmind._exact_scan_limit() then pgmind._lane_to_search(s, depth) end;
    callers_breadth text;
    callers_mode text;
    indexed bigint;
begin
    if in_lane is not null then
        callers_breadth := current_setting('hnsw.ef_search', true);
        callers_mode := current_setting('hnsw.iterative_scan', true);
        perform set_config('hnsw.ef_search', least(depth + 16, 1000)::text, true),
            set_config('hnsw.iterative_scan', 'relaxed_order', true);
        with from_index as materialized (
            select * from pgmind._hnsw_scan(s, in_lane, direction, depth)
        ),

        furthest as (
            select memory_id, product from from_index
            union all
            select v.memory_id, pgmind._dot(direction, v.embedding) from pgmind._vector as v
            where v.space = s.space and v.model = s.model and v.audience = any(s.audiences) and v.lane is null
            order by 2 desc
            limit depth
        )

        select array_agg(memory_id), array_agg(product), (select count(*) from from_index)
        into ids, products, indexed
        from furthest;
        perform set_config('hnsw.ef_search', callers_breadth, true),
            set_config('hnsw.iterative_scan', callers_mode, true);
        if indexed = depth then  -- otherwise the index gave up among others' rows
            return;
        end if;
    end if;

    select array_agg(memory_id), array_agg(product) into ids, products
    from (
        select v.memory_id, pgmind._dot(direction, v.embedding) as product from pgmind._vector as v
        where v.space = s.space
            -- Not an index condition, which would be checked at greater cost; and shared memories need no look-up.
            and (v.model = s.model and (v.audience = 0 or v.audience = any(s.audiences))) is true
        order by 2 desc
        limit depth
    ) as furthest;
end
$$;

create or replace function pgmind._furthest_among(
    s pgmind._statistics, direction pgmind._half, depth int, among bigint[], out ids bigint[], out products float8[]
)
language plpgsql stable as $$
begin
    select array_agg(memory_id), array_agg(product) into ids, products
    from (
        select v.memory_id, pgmind._dot(direction, v.embedding) as product from pgmind._vector as v
        where v.space = s.space and v.memory_id = any(among) and (v.model = s.model and v.audience = any(s.audiences)) is true
        order by 2 desc
        limit depth
    ) as furthest;
end
$$;

-- The furthest memories, with the cosine of each memory's closest window.
create or replace function pgmind._nearest(s pgmind._statistics, p pgmind._probe, depth int)
returns table (memory_id bigint, cosine float8)
language plpgsql as $$
declare
    ids constant bigint[] := (pgmind._furthest_along(s, p.direction, depth)).ids;
begin
    return query
    select v.memory_id, max(pgmind._cosine(p, v.embedding))
    from pgmind._vector as v
    where v.space = s.space and v.memory_id = any(ids) and v.model = s.model
    group by v.memory_id;
end
$$;

-- `sign` is 1 for memories that arrive and -1 for those that leave. A memory's first window stands for it.
create or replace function pgmind._count_vectors(in_space text, ids bigint[], sign int) returns void
language plpgsql as $$
begin
    update pgmind._corpus as c
    set
        embedded = c.embedded + sign * change.memories,
        vector_sum = case
            when c.embedded + sign * change.memories > 0
                then pgmind._plus(c.vector_sum, pgmind._scaled(change.total, sign))
        end
    from (
        select v.audience, count(*) as memories, pgmind._sum(v.embedding::pgmind._full) as total
        from pgmind._vector as v
        where v.space = in_space and v.memory_id = any(ids) and v.part = 0
            and v.model = (select m.id from pgmind._current_model() as m)
        group by v.audience
    ) as change
    where c.space = in_space and c.audience = change.audience;
end
$$;

/*
Uses the items' id, audience and vectors. The caller holds the space's lock.

Adding to HNSW costs more than the rest of a store, so a few vectors may wait for maintain to do it. Searches scan
those exactly meanwhile.
*/
create or replace function pgmind._add_vectors(in_space text, items pgmind._item[], model pgmind._model) returns void
language plpgsql as $$
declare
    most_waiting constant int := 200;
    in_lane constant smallint := pgmind._take_lane(in_space);
    must_index boolean := false;
    ids bigint[];
begin
    if in_lane is not null then
        must_index := exists (
            select from pgmind._vector as v
            where v.space = in_space and v.model = (_add_vectors.model).id and v.lane is null
            offset greatest(most_waiting - cardinality(items), 0)
        ) or cardinality(items) > most_waiting or not model.is_current;
    end if;

    with added as (
        insert into pgmind._vector (space, memory_id, audience, model, part, lane, embedding)
        select in_space, i.id, i.audience, model.id, v.n - 1, case when must_index then in_lane end, v.embedding
        from unnest(items) as i
        cross join unnest(i.vectors) with ordinality as v (embedding, n)
        returning memory_id, part
    )

    select array_agg(memory_id) into ids from added where part = 0;

    if ids is not null and model.is_current then
        perform pgmind._count_vectors(in_space, ids, 1);
        if must_index and cardinality(items) >= 100 then  -- a load would scan the waiting ones for each item
            perform pgmind._index_vectors(in_space);
        end if;
    end if;
end
$$;
$file$;
execute $file$
-- sql/functions/recall/candidates.sql
-- The first round: a bounded pool of memories from each channel, measured exactly.

create or replace function pgmind._measure(f pgmind._scope, q pgmind._question, ids bigint[])
returns pgmind._candidate[]
language plpgsql stable as $$
begin
    return array(
        select (
            m.id, cosines.absolute, cosines.local, coalesce(words.bm25, 0), coalesce(words.held, 0),
            case when q.during is null then 0 else pgmind._timeliness(q, m) end,
            -- A fact that stands alone is meant to be short.
            case when m.thread is null then 0.6 + 0.4 * m.substance else m.substance end,
            m.audience, m.rival_id, coalesce(m.terms ? q.speaker, false),
            q.wants_time and m.mentioned is not null or q.wants_number and m.has_number or q.wants_name and m.has_name,
            m.asks, pgmind._tells_of_change(m.terms), m.turn, m.thread
        )::pgmind._candidate
        from pgmind._memory as m
        cross join lateral (
            select
                max(pgmind._cosine(q.absolute, v.embedding)) as absolute,
                max(pgmind._cosine(q.local, v.embedding)) as local
            from pgmind._vector as v
            where v.space = f.space and v.memory_id = m.id and v.model = q.model
        ) as cosines
        cross join lateral (
            select
                sum(k.share * pgmind._saturation((m.terms -> k.term)::float8, m.length / q.mean_length)) as bm25,
                bit_or(k.bits) as held
            from unnest(q.keywords) as k
            where m.terms ? k.term
        ) as words
        where m.space = f.space and m.id = any(ids) and pgmind._barred_by(f, m) is null
    );
end
$$;

-- The more memories there are, the more are nearly as good as the tenth best: 32 of a thousand, 101 of 100,000 and 320
-- of a million.
create or replace function pgmind._pool_size(memories float8) returns int
language sql immutable as $$
    select least(greatest(32, 5.7 * sqrt(sqrt(memories)), 0.32 * sqrt(memories)), 500)::int
$$;

-- A pool that suits the number of memories in scope, and is no smaller than `fewest`.
create or replace function pgmind._candidates(f pgmind._scope, s pgmind._statistics, q pgmind._question, fewest int)
returns pgmind._candidate[]
language plpgsql as $$
declare
    wanted constant int := greatest(pgmind._pool_size(s.memories), fewest);
    enough constant int := 0.6 * wanted;
    timely bigint[];
    shortlist record;
    pool pgmind._candidate[];
begin
    if q.during is not null then
        timely := case
            when q.has_topic then pgmind._search(f, s, q, fewest, true)
            else pgmind._latest_in_window(f, s, q, wanted)
        end;
    end if;

    if not pgmind._is_filtered(f) then  -- the usual case, in which nearly everything is in scope
        shortlist := pgmind._shortlist(s, q, wanted, wanted, null);
        pool := pgmind._measure(f, q, shortlist.ids || timely);
        if shortlist.is_all or cardinality(pool) >= enough + coalesce(cardinality(timely), 0) then
            return pool;
        elsif (select count(*) from unnest(pool) as c where c.id = any(shortlist.ids)) >= enough then
            return pool;
        end if;
    end if;
    return pgmind._measure(f, q, pgmind._search(f, s, q, fewest, false) || timely);
end
$$;

-- top_k is a promise, so when too little matches, the newest memories make up the number.
create or replace function pgmind._filled(
    f pgmind._scope, s pgmind._statistics, q pgmind._question, pool pgmind._candidate[], top_k int
) returns pgmind._candidate[]
language plpgsql stable as $$
declare
    newest constant refcursor := pgmind._newest(f, s);
    ids bigint[] := array(select c.id from unnest(pool) as c);
    next_id bigint;
begin
    for n in 1 .. top_k loop
        fetch newest into next_id;
        exit when not found;
        ids := array_append(ids, next_id);
    end loop;
    close newest;
    return pgmind._measure(f, q, ids);
end
$$;
$file$;
execute $file$
-- sql/functions/recall/context.sql
-- A message is read with its neighbours: "Lisbon, in May" answers the question before it.

-- The pool, with the messages around its most promising ones.
create or replace function pgmind._with_neighbours(
    f pgmind._scope, q pgmind._question, scale pgmind._scale, pool pgmind._candidate[]
) returns pgmind._candidate[]
language plpgsql stable as $$
declare
    seeds constant int := greatest(cardinality(pool) / 6, 20);
begin
    return pool || pgmind._measure(f, q, array(
        select around.id
        from (
            select c.thread, c.audience, c.turn from unnest(pool) as c
            where c.thread is not null
            order by pgmind._share_of(c.local, scale.local) + c.bm25 / scale.bm25 + 0.5 * c.by_speaker::int
                + 2 * c.timeliness desc
            limit seeds
        ) as seed
        cross join lateral (
            select m.id from pgmind._memory as m
            where m.space = f.space and m.thread = seed.thread and m.audience = seed.audience
                and m.turn between seed.turn - 4 and seed.turn + 4
            offset 0
        ) as around
        except
        select c.id from unnest(pool) as c
    ));
end
$$;

-- For each message: the closest meaning nearby, the question's coverage by the turns around it, what those and the
-- turns that lead up to it add to its own keywords, and how well the turn before matches if it was a question.
create or replace function pgmind._contexts(scale pgmind._scale, pool pgmind._candidate[])
returns table (id bigint, nearby float8, around float8, keywords_gained float8, prompt float8)
language plpgsql immutable strict rows 50 as $$
begin
    return query
    select
        w.id, w.nearby, w.around,
        0.38 * (pgmind._telling(w.lead_up) - pgmind._telling(w.own))
        + 0.32 * (pgmind._telling(w.around) - pgmind._telling(w.own)),
        w.prompt
    from (
        select
            c.id,
            pgmind._share_of(max(c.local) over (thread range between 2 preceding and 2 following), scale.local)
                as nearby,
            pgmind._coverage(c.held) as own,
            pgmind._coverage(bit_or(c.held) over (thread range between 2 preceding and current row)) as lead_up,
            pgmind._coverage(bit_or(c.held) over (thread range between 4 preceding and 4 following)) as around,
            max(case when c.asks then (pgmind._share_of(c.local, scale.local) + pgmind._coverage(c.held)) / 2 end)
                over (thread range between 1 preceding and 1 preceding) as prompt
        from unnest(pool) as c
        where c.thread is not null
        window thread as (partition by c.thread, c.audience order by c.turn)
    ) as w;
end
$$;
$file$;
execute $file$
-- sql/functions/recall/keywords.sql
-- BM25, with work that does not grow with the space.

-- A hash, an error code or a file name, which no paraphrase can stand in for.
create or replace function pgmind._is_identifier(term text) returns boolean
language sql immutable as $$
    select length(term) > 4 and term collate "C" ~ '^[a-z].*[0-9_./]|[0-9][a-z]+[0-9]|[0-9]{6}'
$$;

/*
The rarest of the terms that the space holds. Those that it lacks count towards the whole, so that a memory which
matches only a question's common words scores little.

Each keyword also gets a run of bits as long as its share. The keywords held by several messages together are then
a bit_or, and their joint share a bit_count.
*/
create or replace function pgmind._keywords(
    s pgmind._statistics, terms text[], out keywords pgmind._keyword[], out unknown int, out identifiers bigint
)
language plpgsql stable as $$
declare
    most constant int := 24;
    identifier_emphasis constant float8 := 3;
    counted record;
    shared float8 := 0;
    bits bigint;
begin
    keywords := '{}';
    identifiers := 0;
    unknown := 0;
    for counted in
        select *, least(sum(idf) over (), most * max(idf) over ()) as total
        from (
            select
                given.term, known.memories, known.is_identifier,
                -- A write may have committed since the space was counted.
                ln((s.memories + 1) / (least(coalesce(known.memories, 0), s.memories) + 0.5))
                * case when known.is_identifier then identifier_emphasis else 1 end as idf
            from unnest(terms) as given (term)
            cross join lateral (
                select
                    sum(t.memories)::float8 as memories,
                    count(*) > 0 and pgmind._is_identifier(given.term) as is_identifier
                from pgmind._term as t
                where t.space = s.space and t.term = given.term and t.audience = any(s.audiences)
            ) as known
        ) as weighed
        order by idf desc, term
    loop
        if counted.memories is null then
            unknown := unknown + 1;
        elsif cardinality(keywords) < most then
            bits := pgmind._first_bits(shared + counted.idf / counted.total) - pgmind._first_bits(shared);
            shared := shared + counted.idf / counted.total;
            keywords := array_append(keywords, (counted.term, counted.idf / counted.total, bits)::pgmind._keyword);
            identifiers := identifiers | case when counted.is_identifier then bits else 0 end;
        end if;
    end loop;
end
$$;

create or replace function pgmind._first_bits(share float8) returns bigint
language sql immutable as $$
    select (1::bigint << round(62 * share)::int) - 1
$$;

-- The share of the question that these keywords make up.
create or replace function pgmind._coverage(bits bigint) returns float8
language sql immutable as $$
    select bit_count(bits::bit(62)) / 62::float8
$$;

-- A match of less than half of the question counts for ever less, as one common word is no sign of an answer.
create or replace function pgmind._telling(match float8) returns float8
language sql immutable as $$
    select match * least(2 * match, 1)
$$;

-- BM25's term frequency part with k1 = 1.2 and b = 0.75: 1 for one occurrence in a memory of average length.
create or replace function pgmind._saturation(occurrences float8, relative_length float8) returns float8
language sql immutable as $$
    select (1 + 1.2) / (1 + 1.2 * (1 - 0.75 + 0.75 * relative_length) / occurrences)
$$;

-- About the share of the question that each keyword gives a memory, from `budget` postings an audience. The rarest
-- terms come first, as a memory that holds several is found only where their lists are whole.
create or replace function pgmind._keyword_credits(
    s pgmind._statistics, keywords pgmind._keyword[], budget int, typical_density float8
) returns table (id bigint, credit float8)
language sql stable as $$
    select credits.*
    from unnest(s.audiences) as a (audience)
    cross join lateral (
        select strongest.memory_id, k.share * (1.6 - typical_density / (strongest.density + typical_density))
        from unnest(keywords) as k
        cross join lateral (
            select p.memory_id, p.density from pgmind._posting as p
            where p.space = s.space and p.term = k.term and p.audience = a.audience
            order by p.density desc, p.memory_id desc
            limit budget / 2
        ) as strongest
        limit budget
    ) as credits
$$;

create or replace function pgmind._best_by_keyword(
    s pgmind._statistics, keywords pgmind._keyword[], wanted int, budget int
) returns bigint[]
language plpgsql stable as $$
declare
    typical constant float8 := pgmind._density(1, s.mean_length::int);
begin
    return array(
        select c.id from pgmind._keyword_credits(s, keywords, budget, typical) as c
        group by c.id
        order by sum(c.credit) desc, c.id desc
        limit wanted
    );
end
$$;
$file$;
execute $file$
-- sql/functions/recall/question.sql
-- From a query's text to what the search needs of it.

-- The terms that are part of a speaker's name, in order.
create or replace function pgmind._speakers_among(s pgmind._statistics, terms text[]) returns text[]
language plpgsql stable as $$
begin
    return array(
        select given.term from unnest(terms) as given (term)
        where exists (
            select from pgmind._term as t
            where t.space = s.space and t.term = '@' || given.term and t.audience = any(s.audiences)
            offset 0
        )
    );
end
$$;

-- A name pulls a query's vector towards everything that the speaker says. This takes that pull out.
create or replace function pgmind._without_speaker(s pgmind._statistics, direction pgmind._half, speaker text)
returns pgmind._half
language plpgsql stable as $$
declare
    sample_size constant int := 50;
    typical pgmind._half;
begin
    select pgmind._unit(pgmind._minus(pgmind._scaled(pgmind._sum(said.embedding), 1.0 / count(*)), s.centre))
    into typical
    from (
        select (
            select v.embedding::pgmind._full from pgmind._vector as v
            where v.space = s.space and v.memory_id = p.memory_id and v.model = s.model and v.part = 0
        ) as embedding
        from pgmind._posting as p
        where p.space = s.space and p.term = speaker and p.audience = 0
        order by p.density desc, p.memory_id desc
        limit sample_size
    ) as said
    having count(said.embedding) = sample_size;  -- with fewer, it would take out what they spoke of

    return coalesce(pgmind._unit(pgmind._minus(
        direction::pgmind._full, pgmind._scaled(typical::pgmind._full, coalesce(pgmind._dot(direction, typical), 0))
    )), direction);
end
$$;

create or replace function pgmind._query_vector(query text, given pgmind._full, model pgmind._model)
returns pgmind._full
language plpgsql as $$
begin
    if given is not null then
        return pgmind._checked_vector(given, model);
    elsif pgmind._can_embed(model.location) then
        return (select e.vectors[1] from pgmind._embedded(array[query], 'query', model) as e);
    end if;
    perform pgmind._notice_keywords_only('this search is by keyword alone');
    return null;
end
$$;

create or replace function pgmind._read_question(
    s pgmind._statistics, cfg pgmind._default_settings, model pgmind._model,
    query text, v pgmind._full, asked_at timestamptz, zone text
) returns pgmind._question
language plpgsql stable as $$
declare
    q pgmind._question;
    timing constant record := pgmind._read_time(query, asked_at, zone);
    wants constant record := pgmind._asks_for(query);
    stemmer constant regdictionary := pgmind._stemmer(cfg.language);
    terms constant text[] := array(select t.term from pgmind._terms(timing.topic, stemmer) as t order by t.first_place);
    speakers constant text[] := pgmind._speakers_among(s, terms);
    topic text[] := terms;
    term text;
    weighed record;
    is_only_time boolean;
    direction pgmind._half;
begin
    q.model := s.model;
    q.mean_length := s.mean_length;
    q.related := model.related;
    q.meaning_per_keyword := cfg.meaning_weight / greatest(cfg.keyword_weight, 0.001);
    q.wants_time := wants.a_time;
    q.wants_number := wants.a_number;
    q.wants_name := wants.a_name;
    q.speaker := '@' || speakers[1];

    if terms && (speakers || pgmind._filler()) then
        foreach term in array speakers || pgmind._filler() loop
            topic := array_remove(topic, term);
        end loop;
    end if;
    q.topic := timing.topic;
    q.during := timing.during;
    q.has_topic := q.during is null or not topic <@ pgmind._activities();
    if q.during is not null then
        q.days := daterange(
            (lower(q.during) at time zone zone)::date,
            ((upper(q.during) - interval '1 microsecond') at time zone zone)::date, '[]'
        );
    end if;

    weighed := pgmind._keywords(s, case when not q.has_topic then '{}' when topic = '{}' then terms else topic end);
    q.keywords := weighed.keywords;
    q.unknown_terms := weighed.unknown;
    q.identifiers := weighed.identifiers;

    is_only_time := not q.has_topic;
    -- "What did we accomplish yesterday?": one word that no memory holds may order the window, and no more.
    q.has_topic := q.has_topic and not (q.during is not null and q.keywords = '{}' and q.unknown_terms = 1);

    if v is not null and s.embedded > 0 and not is_only_time then
        q.absolute := case
            when model.centre is null then pgmind._probe_of(v, pgmind._scaled(v, 0))
            else pgmind._probe_along(pgmind._unit(pgmind._minus(v, model.query_centre)), model.centre)
        end;
        direction := pgmind._unit(pgmind._minus(v, s.centre));
        if q.speaker is not null and topic <> '{}' then
            direction := pgmind._without_speaker(s, direction, q.speaker);
        end if;
        q.local := pgmind._probe_along(direction, s.centre);
    end if;
    return q;
end
$$;
$file$;
execute $file$
-- sql/functions/recall/rank.sql
-- Whether anything answers the question. The more memories there are, the closer the best comes by chance, and the
-- more it means that a word of the question is in none of them.
create or replace function pgmind._evidence_needed(s pgmind._statistics, q pgmind._question) returns float8
language sql immutable as $$
    select least(0.25 + 0.04 * ln(s.memories) + 0.1 * greatest(ln(s.memories / 1000::float8), 0), 0.8)
        + 0.1 * least(q.unknown_terms, 5) * least(ln(s.memories) / 6, 1)
        + case when q.keywords = '{}' then 0.04 else 0 end
$$;

-- Everything that recall and why_not share: from the caller's arguments to scored memories.
create or replace function pgmind._rank(
    c pgmind._caller, query text, f pgmind._scope, top_k int, asked_at timestamptz, time_zone text, graph boolean,
    embedding pgmind._full, model_name text, also_id bigint default null
) returns pgmind._ranking
language plpgsql as $$
declare
    cfg constant pgmind._default_settings := pgmind._settings(c.space);
    s constant pgmind._statistics := pgmind._statistics_of(c.space, c.agent_id);
    model pgmind._model;
    v pgmind._full;
    zone text;
    q pgmind._question;
    fewest int := 2 * top_k;
    wanted int;
    pool pgmind._candidate[];
    best record;
    hits pgmind._hit[];
begin
    select * into model from pgmind._model as m where m.id = s.model;  -- even if reembed has just switched
    perform
        pgmind._check_text('query', query), pgmind._check_top_k(top_k), pgmind._check_category(f.category),
        pgmind._check_model(model_name, model);
    f.space := c.space;
    f.audiences := s.audiences;
    if f.tags is not null then
        f.tags := nullif(pgmind._read_tags(f.tags), '{}');
    end if;
    zone := pgmind._zone(coalesce(time_zone, cfg.time_zone));
    v := pgmind._query_vector(query, embedding, model);
    if s.memories = 0 then
        return (f, '{}', false, cfg.relevance_cut, cfg.strength_weight)::pgmind._ranking;
    end if;
    q := pgmind._read_question(s, cfg, model, query, v, coalesce(asked_at, now()), zone);
    if q.speaker is not null then  -- the indexes can't tell whose a message is
        fewest := greatest(fewest, 64);
    end if;

    loop
        pool := case
            when cfg.exhaustive then pgmind._measure(f, q, pgmind._narrowest(f, null))
            else pgmind._candidates(f, s, q, fewest)
        end;
        if also_id is not null then
            pool := pool || pgmind._measure(f, q, array[also_id]);
        end if;
        if cardinality(pool) < top_k then
            pool := pgmind._filled(f, s, q, pool, top_k);
        end if;

        best := pgmind._survey(q, pool);
        if best.has_threads and cfg.context_weight > 0 and q.has_topic then
            pool := pgmind._with_neighbours(f, q, best.scale, pool);
            hits := pgmind._score(cfg, best.scale, pool, pool);
        else
            hits := pgmind._score(cfg, best.scale, pool, null);
        end if;

        -- If most of the pool is about as good as its best, there may be more like it.
        wanted := greatest(pgmind._pool_size(s.memories), fewest);
        exit when top_k is not null or wanted >= 120
            or ((hits[wanted * 3 / 4]).score >= 0.85 * (hits[1]).score) is not true;
        fewest := 120;
    end loop;

    if graph is not false and cfg.graph_weight > 0 and q.has_topic then
        hits := pgmind._with_graph(f, q, cfg, best.scale, hits);
    end if;
    if best.has_rivals then
        hits := pgmind._newer_first(hits, pool, cfg.strength_weight);
    end if;

    return (
        f,
        hits,
        coalesce(case
            when q.has_topic
                then best.evidence >= pgmind._evidence_needed(s, q) or best.is_certain
            else (hits[1]).time > 0
        end, false),
        cfg.relevance_cut,
        cfg.strength_weight
    )::pgmind._ranking;
end
$$;
$file$;
execute $file$
-- sql/functions/recall/recall.sql
create or replace function pgmind.recall(
    query text,
    space text default null,
    top_k int default null,
    tags text[] default null,
    category text default null,
    since timestamptz default null,
    until timestamptz default null,
    discovered_since date default null,
    discovered_until date default null,
    as_of timestamptz default null,
    asked_at timestamptz default null,
    time_zone text default null,
    graph boolean default true,
    reinforce boolean default true,
    embedding vector default null,
    model text default null
) returns table (
    id bigint, content text, provenance text, score float8, strength float8, tags text[], category text,
    source text, created_at timestamptz, discovered_on date, thread text, speaker text, metadata jsonb, why jsonb
)
language sql security definer set search_path = pg_catalog, pg_temp rows 10 as $$
    select * from pgmind._recall(
        query, space, top_k,
        (null, null, tags, category, since, until, discovered_since, discovered_until, as_of)::pgmind._scope,
        asked_at, time_zone, graph, reinforce, embedding, model
    )
$$;

comment on function pgmind.recall is
'The memories that answer a question, best first. Without top_k: those that stand up against the best, at most 100,
and none if nothing fits. Filters are inclusive, and a memory must carry all of `tags`. `as_of` recalls what was held
then. `asked_at` and `time_zone` anchor words such as "yesterday". `why` splits each score among its signals.';

-- recall's body is apart because PL/pgSQL can't give an argument and a result column the same name.
create or replace function pgmind._recall(
    query text, in_space text, top_k int, f pgmind._scope, asked_at timestamptz, time_zone text, graph boolean,
    reinforce boolean, embedding pgmind._full, model text
) returns setof pgmind._result
language plpgsql as $$
declare
    c constant pgmind._caller := pgmind._authorize(in_space, 'read');
    r constant pgmind._ranking := pgmind._rank(c, query, f, top_k, asked_at, time_zone, graph, embedding, model);
    result pgmind._result;
    strong_ids bigint[] := '{}';
    strong float8;
begin
    for result in select * from pgmind._results(r, top_k) loop
        return next result;
        strong := coalesce(strong, 0.9 * result.score);
        if r.is_answered and result.score >= strong and cardinality(strong_ids) < 5 then
            strong_ids := array_append(strong_ids, result.id);
        end if;
    end loop;

    if reinforce is not false and f.as_of is null and (r.scope).audiences is not null
        and not current_setting('transaction_read_only')::boolean
    then
        begin
            insert into pgmind._use (space, used_at, agent_id, memory_ids) values (c.space, now(), c.agent_id, strong_ids);
        exception when disk_full then null;  -- it costs the reinforcement, and not the answer
        end;
    end if;
end
$$;
$file$;
execute $file$
-- sql/functions/recall/results.sql
-- From a ranking to the rows that the caller gets.

-- A dormant memory must be what the question asks for, and not just come close.
create or replace function pgmind._score_needed(r pgmind._ranking, dormant boolean) returns float8
language sql immutable as $$
    select (r.hits[1]).score * greatest(r.relevance_cut, case when dormant then 0.85 end, 1e-9)
$$;

create or replace function pgmind._why(h pgmind._hit, scaling float8, faded float8) returns jsonb
language sql stable as $$
    select jsonb_build_object(
        'meaning', (h.meaning * scaling)::real,
        'keyword', (h.keyword * scaling)::real,
        'context', (h.context * scaling)::real,
        'time', (h.time * scaling)::real,
        'speaker', (h.speaker * scaling)::real,
        'answer_type', (h.answer_type * scaling)::real,
        'substance', (h.substance * scaling)::real,
        'graph', (h.graph * scaling)::real,
        'recency', (h.recency * scaling)::real,
        'strength', round(-1e6 * h.score * scaling * faded) / 1e6
    ) || case when h.edge is null then '{}' else jsonb_build_object('edge', h.edge) end
$$;

-- Strength comes in last and takes a small share at most, so it reorders near-ties and buries nothing.
create or replace function pgmind._results(r pgmind._ranking, top_k int) returns setof pgmind._result
language plpgsql stable as $$
declare
    in_space constant text := (r.scope).space;
    weight constant float8 := r.strength_weight;
    most constant int := coalesce(top_k, 100);
    scaling constant float8 := 1 / greatest((r.hits[1]).score, 1);
    needed constant float8 := case when top_k is null then pgmind._score_needed(r, false) else 0 end;
    needed_if_dormant constant float8 := case when top_k is null then pgmind._score_needed(r, true) else 0 end;
    within_reach constant float8 := greatest(needed, (r.hits[most]).score * (1 - weight));
    finalists pgmind._hit[];
    ids bigint[];
begin
    if top_k is null and not r.is_answered then
        return;
    end if;
    select array_agg(h order by h.id), array_agg(h.id order by h.id) into finalists, ids
    from unnest(r.hits) as h
    where h.score >= within_reach;

    return query
    select
        d.id, d.content, d.provenance, (d.hit).score * scaling * (1 - weight * (1 - d.strength)), d.strength, d.tags,
        d.category, d.source, d.created_at, d.discovered_on, d.thread collate "default", d.speaker, d.metadata,
        pgmind._why(d.hit, scaling, weight * (1 - d.strength))
    from (
        select m.*, finalists[width_bucket(m.id, ids)] as hit from pgmind._described as m
        where m.space = in_space and m.id = any(ids)
        offset 0
    ) as d
    where (d.hit).score >= needed_if_dormant or not d.dormant
    order by 4 desc, d.created_at desc, d.id desc
    limit most;
end
$$;
$file$;
execute $file$
-- sql/functions/recall/rivals.sql
/*
Of two memories that may be values of one thing, the newer comes first, unless the question points to the older.
If the newer tells of a change, it at least comes along, so that nobody is handed the old value alone.
*/
create or replace function pgmind._newer_first(hits pgmind._hit[], pool pgmind._candidate[], strength_weight float8)
returns pgmind._hit[]
language plpgsql immutable as $$
declare
    near_tie constant float8 := 0.8;
    alongside constant float8 := 0.7;
    ids constant bigint[] := array(select h.id from unnest(hits) as h);
    leaders constant bigint[] := ids[:120];  -- further down, a lift changes nothing that matters
    rivals record;
    older pgmind._hit;
    newer pgmind._hit;
    lift float8;
    has_moved boolean := false;
begin
    for rivals in
        with doubted as materialized (
            select c.id, c.rival_id from unnest(pool) as c where c.rival_id is not null and c.id = any(leaders)
        )

        select
            array_position(ids, d.id) as older, array_position(ids, d.rival_id) as newer,
            d.rival_id = any(array(select c.id from unnest(pool) as c where c.tells_of_change)) as tells_of_change
        from doubted as d
        where d.rival_id = any(ids)
        order by d.id
    loop
        older := hits[rivals.older];
        newer := hits[rivals.newer];
        lift := older.score * case
            when newer.score >= near_tie * older.score and older.held & ~newer.held = 0 and newer.time >= older.time
                then 1.001 + 1.1 * strength_weight  -- more than strength can undo
            when rivals.tells_of_change and newer.held <> 0 then alongside
        end - newer.score;
        if lift > 0 then
            newer.score := newer.score + lift;
            newer.recency := newer.recency + lift;
            hits[rivals.newer] := newer;
            has_moved := true;
        end if;
    end loop;
    return case when has_moved then array(select h from unnest(hits) as h order by h.score desc, h.id desc) else hits end;
end
$$;
$file$;
execute $file$
-- sql/functions/recall/scope.sql
-- Which memories a search may return, and how to list them when the filters leave few.

-- The space's memories that the caller can read, each with the first thing that bars it, if any.
create or replace function pgmind._barred_by(f pgmind._scope, m pgmind._memory) returns text
language sql stable as $$
    select case
        when m.audience <> all(f.audiences) then 'access'
        when m.held_since > f.as_of then 'as_of'
        when m.replaced_at is not null and m.replaced_at <= coalesce(f.as_of, pgmind._present()) then 'replaced'
        when m.expires_at <= coalesce(f.as_of, now()) then 'expired'
        when m.category <> f.category then 'category'
        when m.created_at < f.since then 'since'
        when m.created_at > f.until then 'until'
        when m.discovered_on < f.discovered_since then 'discovered_since'
        when m.discovered_on > f.discovered_until then 'discovered_until'
        when f.tags is not null and not pgmind._has_tags(m.space, m.id, f.tags) then 'tags'
    end
$$;

create or replace function pgmind._has_tags(in_space text, in_id bigint, tags text[]) returns boolean
language plpgsql stable as $$
begin
    return tags <@ array(
        select t.tag collate "default" from pgmind._tag as t where t.space = in_space and t.memory_id = in_id
    );
end
$$;

-- The memory with this id, if it is in scope.
create or replace function pgmind._admitted(f pgmind._scope, in_id bigint) returns setof pgmind._memory
language sql stable as $$
    select * from pgmind._memory as m
    where m.space = f.space and m.id = in_id and pgmind._barred_by(f, m) is null
    offset 0
$$;

create or replace function pgmind._is_filtered(f pgmind._scope) returns boolean
language sql immutable as $$
    select num_nonnulls(f.tags, f.category, f.since, f.until, f.discovered_since, f.discovered_until, f.as_of) > 0
$$;

-- The ids that pass the most selective filter, if they are no more than `most`. Each is read from its own index.
create or replace function pgmind._narrowest(f pgmind._scope, most bigint) returns bigint[]
language plpgsql stable as $$
begin
    return (
        select passing.ids
        from (
            select array(
                select t.memory_id from pgmind._tag as t where t.space = f.space and t.tag = wanted limit most + 1
            )
            from unnest(f.tags) as wanted
            union all
            select array(
                select m.id from pgmind._memory as m
                where m.space = f.space
                    and m.created_at between coalesce(f.since, '-infinity') and coalesce(f.until, 'infinity')
                order by m.created_at
                limit most + 1
            )
            where num_nonnulls(f.since, f.until) > 0
            union all
            select array(
                select m.id from pgmind._memory as m
                where m.space = f.space and m.held_since <= f.as_of
                order by m.held_since
                limit most + 1
            )
            where f.as_of is not null
            union all
            select array(
                select m.id from pgmind._memory as m
                where m.space = f.space and m.discovered_on
                    between coalesce(f.discovered_since, '-infinity') and coalesce(f.discovered_until, 'infinity')
                order by m.discovered_on
                limit most + 1
            )
            where num_nonnulls(f.discovered_since, f.discovered_until) > 0
            union all
            select array(
                select m.id from pgmind._memory as m
                where m.space = f.space and m.audience = any(f.audiences)
                    and m.category between coalesce(f.category, 'a') and coalesce(f.category, 'z')
                order by m.audience, m.category
                limit most + 1
            )
            where f.category is not null or most is null or not pgmind._is_filtered(f)
        ) as passing (ids)
        where most is null or cardinality(passing.ids) <= most
        order by cardinality(passing.ids)
        limit 1
    );
end
$$;

-- Listing m memories costs about as much as reading n / m times further for them.
create or replace function pgmind._worth_listing(s pgmind._statistics) returns bigint
language sql immutable as $$
    select greatest(sqrt(85 * s.memories), 100)::bigint
$$;

-- The scope's ids, newest first. It is read lazily, so stop when you have enough.
create or replace function pgmind._newest(f pgmind._scope, s pgmind._statistics) returns refcursor
language plpgsql stable as $$
declare
    listed constant bigint[] := case
        when pgmind._is_filtered(f) then pgmind._narrowest(f, pgmind._worth_listing(s))
    end;
    newest refcursor;
begin
    if listed is not null then
        open newest no scroll for
        select m.id from (select distinct unnest(listed)) as l (id)
        cross join pgmind._admitted(f, l.id) as m
        order by m.created_at desc, m.id desc;
    else
        open newest no scroll for
        select m.id from pgmind._memory as m
        where m.space = f.space and m.created_at <= coalesce(f.until, 'infinity') and pgmind._barred_by(f, m) is null
        order by m.created_at desc, m.id desc;
    end if;
    return newest;
end
$$;
$file$;
execute $file$
-- sql/functions/recall/score.sql
-- From measurements to a score. The settings weigh the signals; the fractions here split a signal into its parts.

-- What the pool as a whole says. A match is judged against the best one, unless even that is poor.
create or replace function pgmind._survey(
    q pgmind._question, pool pgmind._candidate[],
    out scale pgmind._scale, out has_threads boolean, out has_rivals boolean,
    out evidence float8,  -- that something answers the question
    out is_certain boolean  -- from keywords alone: all of them, an identifier, or some where there is no vector
)
language plpgsql immutable as $$
begin
    select
        greatest(max(c.absolute), q.related), greatest(max(c.local), q.related), greatest(max(c.bm25), 0.5),
        q.has_topic, bool_or(c.thread is not null), bool_or(c.rival_id is not null),
        max(c.absolute / q.related + 0.25 * pgmind._coverage(c.held) + 0.25 * c.timeliness),
        bool_or(
            pgmind._coverage(c.held) >= case when c.absolute is null then 0.15 else 1 end or c.held & q.identifiers <> 0
        )
    into scale.absolute, scale.local, scale.bm25, scale.has_topic, has_threads, has_rivals, evidence, is_certain
    from unnest(pool) as c;
end
$$;

create or replace function pgmind._share_of(value float8, best float8) returns float8
language sql immutable as $$
    select least(greatest(value, 0) / best, 1)
$$;

-- Squared, so that among poor matches nothing but the topic decides.
create or replace function pgmind._fit(match float8, enough float8) returns float8
language sql immutable as $$
    select least(match * match / (enough * enough), 1)
$$;

-- `in_context` is the pool if any of it is in a thread, else null.
create or replace function pgmind._score(
    cfg pgmind._default_settings, scale pgmind._scale, pool pgmind._candidate[], in_context pgmind._candidate[]
) returns pgmind._hit[]
language plpgsql immutable as $$
begin
    return array(
        with own as (
            select
                c.id, c.held, c.timeliness, c.substance, c.by_speaker, c.has_answer_type,
                least(c.bm25 / scale.bm25, 1) as bm25,
                pgmind._coverage(c.held) as coverage,
                -- Until a memory has a vector, its keywords stand in for it.
                pgmind._share_of(coalesce(c.absolute, pgmind._coverage(c.held) * scale.absolute), scale.absolute)
                    as absolute,
                pgmind._share_of(coalesce(c.local, pgmind._coverage(c.held) * scale.local), scale.local) as local
            from unnest(pool) as c
            offset 0
        ),

        matches as (
            select
                own.*,
                greatest(x.nearby, own.local) - own.local as nearer,
                coalesce(x.keywords_gained, 0) as keywords_gained,
                coalesce(x.prompt, 0) as prompt,
                case when scale.has_topic then greatest(x.nearby, own.local) + coalesce(x.around, own.coverage) else 2 end
                    as topic
            from own
            left join pgmind._contexts(scale, in_context) as x on x.id = own.id
            offset 0
        ),

        shares as (
            select
                id,
                held,
                cfg.meaning_weight * (0.4 * absolute + 0.6 * local)
                * case when scale.has_topic or timeliness > 0 then 1 else 0.2 end as meaning,
                cfg.keyword_weight * (0.4 * pgmind._telling(bm25) + 0.6 * pgmind._telling(coverage)) as keyword,
                cfg.context_weight
                * (0.55 * cfg.meaning_weight * nearer + cfg.keyword_weight * keywords_gained + 0.14 * prompt) as context,
                -- What follows says nothing of the topic, so it counts only as far as the topic fits.
                cfg.window_boost * timeliness * (0.35 + 0.65 * pgmind._fit(topic, 0.6)) as time,
                cfg.speaker_boost * by_speaker::int * greatest(pgmind._fit(topic, 0.6), timeliness) as speaker,
                cfg.answer_type_boost * has_answer_type::int * pgmind._fit(topic, 1.2) as answer_type,
                cfg.substance_weight * (substance - 1) * pgmind._fit(topic, 0.6) as substance
            from matches
            offset 0
        )

        select (id, score, meaning, keyword, context, time, speaker, answer_type, lost, 0, 0, held, null)::pgmind._hit
        from shares
        cross join lateral (select greatest(substance, -0.5 * (meaning + keyword + context)) as lost) as bounded
        cross join lateral (select meaning + keyword + context + time + speaker + answer_type + lost as score) as total
        order by score desc, id desc
    );
end
$$;
$file$;
execute $file$
-- sql/functions/recall/search.sql
-- Searching under a filter, or in the time that the question names.

create or replace function pgmind._is_sought(f pgmind._scope, q pgmind._question, only_timely boolean, m pgmind._memory)
returns boolean
language sql stable as $$
    select case when not only_timely or pgmind._timeliness(q, m) >= 0.3 then pgmind._barred_by(f, m) is null end
$$;

-- Fingerprints are hashes, so the first memories in their order are a fair sample.
create or replace function pgmind._share_sought(f pgmind._scope, q pgmind._question, only_timely boolean, most int)
returns float8
language plpgsql stable set enable_sort = off as $$
declare
    telling constant int := 30;
begin
    return (
        select case when count(*) = telling then telling / max(place)::float8 else (count(*) + 0.5) / most end
        from (
            select sample.place from (
                select m, row_number() over (order by m.fingerprint) as place from pgmind._memory as m
                where m.space = f.space and m.fingerprint >= '00000000-0000-0000-0000-000000000000'
                    and array_position(f.audiences, m.audience) > 0
                order by m.fingerprint
                limit most
            ) as sample
            where pgmind._is_sought(f, q, only_timely, sample.m)
            limit telling
        ) as sought
    );
end
$$;

-- Null if there are more than `most`.
create or replace function pgmind._listed(f pgmind._scope, q pgmind._question, only_timely boolean, most bigint)
returns bigint[]
language plpgsql stable as $$
declare
    filtered bigint[];
begin
    if not only_timely then
        return pgmind._narrowest(f, most);
    elsif pgmind._is_filtered(f) then  -- a narrow filter is quicker to read than the window
        filtered := pgmind._narrowest(f, most / 10);
    end if;
    if filtered is null then
        return pgmind._whole_window(f, q, most);
    end if;
    return array(
        select m.id from pgmind._memory as m
        where m.space = f.space and m.id = any(filtered) and pgmind._is_sought(f, q, true, m)
    );
end
$$;

/*
A pool's worth of the most promising memories in scope, or of those that are also timely.

The indexes know nothing of filters. So a search either goes deep enough for that many to pass, or lists what passes
and looks among that, whichever is less work. If too few pass after all, it goes deeper, and so lists in the end.
*/
create or replace function pgmind._search(
    f pgmind._scope, s pgmind._statistics, q pgmind._question, fewest int, only_timely boolean
) returns bigint[]
language plpgsql as $$
declare
    listed_per_searched constant int := 10;  -- at the same cost
    few constant int := greatest(2 * fewest, 5 * sqrt(s.memories), 64);
    listed bigint[] := pgmind._listed(f, q, only_timely, few);
    wanted int;
    depth bigint;
    share float8;
    shortlist record;
    passed bigint[];
begin
    if listed is null then
        share := pgmind._share_sought(f, q, only_timely, few / 5);
    end if;
    wanted := greatest(pgmind._pool_size(coalesce(share * s.memories, cardinality(listed))), fewest);
    depth := greatest(0.8 * wanted / share, wanted);

    loop
        if listed is null and share * s.memories < listed_per_searched * depth then
            listed := pgmind._listed(f, q, only_timely, 2 * listed_per_searched * depth);
            depth := case when listed is null then depth else wanted end;
        end if;
        -- Among a few, a common word's postings may find none, and only vectors make up for that.
        if cardinality(listed) <= 2 * wanted
            or listed is not null and ((q.local).direction is null or s.embedded < s.memories)
        then
            return listed;
        end if;

        shortlist := pgmind._shortlist(s, q, wanted, least(depth, 1e9)::int, listed);
        passed := array(
            select m.id from unnest(shortlist.ids) as promising (id)
            cross join pgmind._by_id(f.space, promising.id) as m
            where pgmind._is_sought(f, q, only_timely, m)
            limit wanted
        );
        if shortlist.is_all or cardinality(passed) >= wanted / 2 then
            return passed;
        end if;
        depth := depth * wanted / (cardinality(passed) + 3) + depth;
    end loop;
end
$$;
$file$;
execute $file$
-- sql/functions/recall/shortlist.sql
-- Which memories are worth measuring, from what the two indexes can tell.

/*
The `most` that promise most by keywords and meaning together. A memory that only its keywords bring is first taken to
be as close as the last of the near ones, which it can't exceed. Of the best `checked`, the good keyword matches then
have their vectors read.
*/
create or replace function pgmind._fused(
    s pgmind._statistics, q pgmind._question, direction pgmind._half, near_ids bigint[], products float8[],
    among bigint[], postings int, checked int, most int
) returns bigint[]
language plpgsql stable as $$
declare
    worth_checking constant float8 := 0.2;
    typical constant float8 := pgmind._density(1, s.mean_length::int);
    bound constant float8 := coalesce(products[cardinality(products)], 0);
    scale constant float8 := q.meaning_per_keyword / greatest(products[1] - (q.local).centre_along, q.related);
begin
    return array(
        with promising as (
            select id, pgmind._telling(sum(credit)) as keywords, max(product) as product
            from (
                select c.id, c.credit, null::float8 from pgmind._keyword_credits(s, q.keywords, postings, typical) as c
                where among is null or c.id in (select unnest(among))
                union all
                select unnest(near_ids), 0, unnest(products)
            ) as credits (id, credit, product)
            group by id
            order by pgmind._telling(sum(credit)) + scale * coalesce(max(product), bound) desc, id desc
            limit checked
        )

        select p.id from promising as p
        order by p.keywords + scale * coalesce(p.product, case when p.keywords > worth_checking then (
            select max(pgmind._dot(direction, v.embedding)) from pgmind._vector as v
            where v.space = s.space and v.memory_id = p.id and v.model = s.model
        ) end, bound) desc, p.id desc
        limit most
    );
end
$$;

-- The `depth` memories that promise most, best first, of the whole space or `among` these.
create or replace function pgmind._shortlist(
    s pgmind._statistics, q pgmind._question, wanted int, depth int, among bigint[],
    out ids bigint[], out is_all boolean
)
language plpgsql as $$
declare
    vectors constant int := depth + least(depth, 50);
    -- How many memories there are for each one in scope.
    rarity constant float8 := coalesce(s.memories / cardinality(among)::float8, depth / wanted::float8);
    reach constant int := greatest(pgmind._pool_size(s.memories), wanted * sqrt(least(rarity, 9)));
    postings constant int := greatest(
        reach * greatest(40, pgmind._pool_size(s.memories) / 4),
        depth * greatest(cardinality(q.keywords), 2)  -- so that a short list means that there are no more
    );
    direction constant pgmind._half := pgmind._midway((q.local).direction, (q.absolute).direction);
    near_ids bigint[];
    products float8[];
    near record;
begin
    if direction is not null then
        if among is null then
            near := pgmind._furthest_along(s, direction, vectors);
        else
            near := pgmind._furthest_among(s, direction, vectors, among);
        end if;
        near_ids := near.ids;
        products := near.products;
    end if;

    if to_regclass('pgmind._memory_pg_search') is null or pg_is_in_recovery() or depth > wanted or among is not null then
        ids := pgmind._fused(s, q, direction, near_ids, products, among, postings, depth + 300, depth);
    else
        ids := near_ids[:depth] || pgmind._best_by_pg_search(s, q.keywords, depth);
    end if;
    is_all := cardinality(ids) < depth and coalesce(cardinality(near_ids), 0) < vectors;
end
$$;
$file$;
execute $file$
-- sql/functions/recall/timeliness.sql
-- How well a memory fits the time that a question names.

-- People tell of things some days afterwards, and seldom before, so the window's later edge is the softer.
create or replace function pgmind._nearness(during tstzrange, moment timestamptz) returns float8
language sql immutable as $$
    select case
        when during @> moment then 1
        when moment < lower(during) then exp(-least(date_part('epoch', lower(during) - moment) / 86400, 50))
        else exp(-least(date_part('epoch', moment - upper(during)) / 86400 / 5, 50))
    end
$$;

-- The share of the mentioned days that lie in the window, eased: "last week" still fits a day of it.
create or replace function pgmind._overlap(days daterange, mentioned datemultirange) returns float8
language plpgsql immutable strict as $$
begin
    return (
        select sqrt(max((upper(period * days) - lower(period * days)) / (upper(period) - lower(period))::float8))
        from unnest(mentioned) as period
    );
end
$$;

-- 1 inside the window, and less around it. Not inlined: most questions name no time, and shouldn't pay to set it up.
create or replace function pgmind._timeliness(q pgmind._question, m pgmind._memory) returns float8
language plpgsql immutable as $$
begin
    if q.during @> m.created_at or q.during @> m.confirmed_at or q.days @> m.discovered_on then
        return 1;
    elsif not q.has_topic then
        return coalesce(q.days @> m.mentioned, false)::int;
    end if;
    return greatest(0.85 * pgmind._nearness(q.during, m.created_at), pgmind._overlap(q.days, m.mentioned));
end
$$;

-- The newest memories of the window by each of their dates, up to `most` a date.
create or replace function pgmind._in_window(f pgmind._scope, q pgmind._question, most bigint) returns bigint[]
language plpgsql stable as $$
declare
    late constant int := case when q.has_topic then 5 else 0 end;  -- days; see _nearness
    first_day constant date := coalesce(lower(q.days), '-infinity');
    end_day constant date := coalesce(upper(q.days), 'infinity');
begin
    return array(
        (
            select m.id from pgmind._memory as m
            where m.space = f.space and pgmind._barred_by(f, m) is null
                and m.created_at >= coalesce(lower(q.during), '-infinity')
                and m.created_at < coalesce(upper(q.during), 'infinity')
            order by m.created_at desc, m.id desc
            limit most
        )
        union
        (
            select m.id from pgmind._memory as m
            where m.space = f.space and pgmind._barred_by(f, m) is null
                and m.discovered_on >= first_day and m.discovered_on < end_day + late
            order by m.discovered_on desc
            limit most
        )
        union
        (
            select m.id from pgmind._memory as m
            where m.space = f.space and pgmind._barred_by(f, m) is null and m.mentioned is not null
                and lower(m.mentioned) >= first_day - 6 and lower(m.mentioned) < end_day
            order by lower(m.mentioned) desc
            limit most
        )
    );
end
$$;

-- All the memories of the window, if they are no more than `most`.
create or replace function pgmind._whole_window(f pgmind._scope, q pgmind._question, most bigint) returns bigint[]
language plpgsql stable as $$
declare
    ids bigint[];
begin
    if not exists (  -- a quick way to tell that they are too many
        select from pgmind._memory as m
        where m.space = f.space and m.created_at >= coalesce(lower(q.during), '-infinity')
            and m.created_at < coalesce(upper(q.during), 'infinity')
        order by m.created_at
        offset most
    ) then
        ids := pgmind._in_window(f, q, most + 1);
    end if;
    return case when cardinality(ids) <= most then ids end;
end
$$;

-- For a question that names little but a time: of the window's newest memories, those that are closest to it.
create or replace function pgmind._latest_in_window(
    f pgmind._scope, s pgmind._statistics, q pgmind._question, wanted int
) returns bigint[]
language plpgsql stable as $$
declare
    direction constant pgmind._half := (q.local).direction;
    ids constant bigint[] := pgmind._in_window(f, q, case when direction is null then wanted else 4 * wanted end);
begin
    if direction is null or cardinality(ids) <= wanted then
        return ids;
    end if;
    return (pgmind._furthest_among(s, direction, wanted, ids)).ids;
end
$$;
$file$;
execute $file$
-- sql/functions/recall/why_not.sql
create or replace function pgmind._explain_bar(reason text, m pgmind._memory) returns text
language sql stable as $$
    select case reason
        when 'replaced' then coalesce('it was replaced by memory ' || m.replaced_by, 'it was replaced')
        when 'expired' then 'it expired at ' || (to_json(m.expires_at) #>> '{}')
        when 'as_of' then 'it was not yet held at that time'
        when 'category' then 'its category is ' || m.category
        when 'tags' then 'it lacks one of the tags'
        when 'since' then 'it was created before then'
        when 'until' then 'it was created after then'
        when 'discovered_since' then 'it was discovered before then'
        when 'discovered_until' then 'it was discovered after then'
    end
$$;

create or replace function pgmind.why_not(
    query text,
    id bigint,
    space text default null,
    top_k int default null,
    tags text[] default null,
    category text default null,
    since timestamptz default null,
    until timestamptz default null,
    discovered_since date default null,
    discovered_until date default null,
    as_of timestamptz default null,
    asked_at timestamptz default null,
    time_zone text default null,
    graph boolean default true,
    embedding vector default null,
    model text default null
) returns table (reason text, detail text, rank int, score float8, why jsonb)
language plpgsql security definer set search_path = pg_catalog, pg_temp rows 1 as $$
declare
    c constant pgmind._caller := pgmind._authorize(space, 'read');
    f constant pgmind._scope := (null, null, tags, category, since, until, discovered_since, discovered_until, as_of);
    r pgmind._ranking := pgmind._rank(c, query, f, top_k, asked_at, time_zone, graph, embedding, model);
    memory pgmind._memory;
    is_returned boolean;
    own_score float8;
begin
    select * into memory from pgmind._by_id(c.space, why_not.id) as m where pgmind._may_read(m.audience, c.agent_id);
    if not found then
        return query select 'not_found', format('there is no memory %s in this space', id), rank, score, why;
        return;
    end if;
    reason := pgmind._barred_by(r.scope, memory);
    if reason is not null then
        detail := pgmind._explain_bar(reason, memory);
        return next;
        return;
    end if;

    is_returned := exists (select from pgmind._results(r, top_k) as x where x.id = memory.id);
    if not exists (select from unnest(r.hits) as h where h.id = memory.id) then
        r := pgmind._rank(c, query, f, top_k, asked_at, time_zone, graph, embedding, model, memory.id);
    end if;
    select x.ordinality, x.score, x.why into rank, score, why
    from pgmind._results(r, cardinality(r.hits)) with ordinality as x
    where x.id = memory.id;
    own_score := (select h.score from unnest(r.hits) as h where h.id = memory.id);

    if is_returned then
        reason := 'returned';
        detail := format('it is returned, at rank %s', rank);
    elsif top_k is null and not r.is_answered then
        reason := 'no_answer';
        detail := 'nothing in the space fits the question well enough';
    elsif top_k is null and own_score < pgmind._score_needed(r, false) then
        reason := 'cut';
        detail := format('it has %s%% of the best score, and relevance_cut asks for %s%%',
            floor(100 * own_score / (r.hits[1]).score), round(100 * r.relevance_cut));
    elsif rank > coalesce(top_k, 100) then
        reason := 'rank';
        detail := format('%s memories score higher, and %s are returned', rank - 1, coalesce(top_k, 100));
    elsif top_k is null and own_score < pgmind._score_needed(
        r, (select d.dormant from pgmind._described as d where d.space = c.space and d.id = memory.id)
    ) then
        reason := 'dormant';
        detail := 'it is dormant, and too weak a match to be woken';
    else
        reason := 'candidates';
        detail := 'it scores well enough, but was among neither the nearest vectors nor the best keyword matches';
    end if;
    return next;
end
$$;

comment on function pgmind.why_not is
'Why the same recall leaves a memory out. The reason is the name of a filter, or replaced, expired, no_answer, cut,
dormant, rank, candidates, not_found or returned.';
$file$;
execute $file$
-- sql/functions/reembed/start.sql
/*
A change of model, in steps that each commit. Recall and store know only the current model throughout.

    start            adds the new model beside the current one, with an empty index
    next, supply     raise each space's mark in _transition, giving the memories below it a second vector
    switch           swaps the two models, once every mark is at the top
    clear            lowers the marks again, taking away the vectors of the model that is not current
    finish           drops that model

So to abandon a change is to clear and finish without having switched.
*/

-- The model that is being moved to or, after the switch, from. Ids only rise, which tells the two apart.
create or replace function pgmind._other_model() returns table (model pgmind._model, is_switched boolean)
language sql stable as $$
    select other, other.id < c.id
    from pgmind._model as other
    cross join pgmind._current_model() as c
    where not other.is_current
$$;

create or replace function pgmind._incoming_model(name text) returns pgmind._model
language plpgsql stable as $$
declare
    incoming constant pgmind._model := (select o.model from pgmind._other_model() as o where not o.is_switched);
begin
    if incoming.id is null or name <> incoming.name then
        perform pgmind._fail('model', format('the database is not moving to %s', coalesce(name, 'another model')),
            'pgmind.reembed_status() says what is under way.');
    end if;
    return incoming;
end
$$;

create or replace function pgmind._mark_of(in_space text) returns bigint
language sql stable as $$
    select coalesce((select t.through_id from pgmind._transition as t where t.space = in_space), 0)
$$;

create or replace function pgmind._lock_spaces() returns void
language plpgsql as $$
begin
    lock table pgmind._space in exclusive mode;
end
$$;

-- Until the transaction ends. Readers carry on.
create or replace function pgmind._pause_writers() returns void
language plpgsql as $$
begin
    if current_setting('transaction_isolation') <> 'read committed' then
        perform pgmind._fail('invalid', 'this step must see every committed memory, so it needs READ COMMITTED');
    end if;
    perform pgmind._lock_spaces();
end
$$;

create or replace function pgmind._model_width(name text, location text) returns setof int
language plpgsql stable as $$
begin
    return query select pgmind._width(e.embedding::pgmind._full) from pgmind._embed('{test}', 'query', name, location) as e;
end
$$;

create or replace function pgmind.model_width(name text, location text) returns int
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
begin
    perform pgmind._authorize(null, 'admin');
    if location is null then
        perform pgmind._fail('embedder', 'the model has no location on the server');
    elsif not pgmind._can_embed(location) then
        perform pgmind._fail('embedder', 'a model location is of no use: this database has no PL/Python embedder',
            'Leave the location out, and the Python client will supply the vectors.');
    end if;
    return (select max(w) from pgmind._model_width(name, location) as w);
end
$$;

comment on function pgmind.model_width is
'Load a model from a folder on the server, and return the width of its vectors. For admins.';

create or replace function pgmind.reembed_start(
    name text, dimensions int, queries vector[] default null, passages vector[] default null,
    location text default null
) returns void
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    incoming pgmind._model;
    present pgmind._model;
begin
    perform pgmind._authorize(null, 'admin'), pgmind._check_new_model(name, dimensions);
    incoming.name := name;
    incoming.dimensions := dimensions;
    incoming.location := location;
    incoming.is_current := false;
    incoming := pgmind._calibrated(incoming, queries, passages);
    if incoming.centre is null then
        perform pgmind._fail('invalid', 'the new model needs calibrating',
            'Give the vectors of pgmind.calibration_texts(), or a location that the database can run it from.');
    end if;

    perform pgmind._pause_writers();
    select * into present from pgmind._current_model();
    if exists (select from pgmind._other_model()) then
        perform pgmind._fail('model', 'a change of model is already under way',
            '"pgmind reembed" completes it, and "pgmind reembed --abandon" gives it up.');
    elsif (present.name, present.dimensions) = (name, dimensions) then
        perform pgmind._fail('invalid', format('the database already uses %s', name));
    end if;

    incoming.id := present.id + 1;
    insert into pgmind._model select incoming.*;
    perform pgmind._create_hnsw(incoming);
    perform pgmind._create_hnsw(present);  -- searches go to the index named last
end
$$;

comment on function pgmind.reembed_start is
'Begin a move to another model or width, with the arguments of register_model. "pgmind reembed" runs this and the
steps after it: reembed_next, reembed_supply, reembed_switch, reembed_clear and reembed_finish. For admins.';

create or replace function pgmind.reembed_status()
returns table (model text, dimensions int, in_database boolean, switched boolean)
language plpgsql stable security definer set search_path = pg_catalog, pg_temp rows 1 as $$
begin
    perform pgmind._authorize(null, 'admin');
    return query
    select m.name, m.dimensions, pgmind._can_embed(m.location), o.is_switched
    from pgmind._other_model() as o
    inner join pgmind._model as m on m.is_current = o.is_switched;
end
$$;

comment on function pgmind.reembed_status is
'The model that the database is moving to, and whether it has switched yet. No row if it is not moving. For admins.';

create or replace function pgmind._reembed_progress() returns table (space text, reached bigint, pending bigint)
language sql stable as $$
    select k.space, k.memories - above.memories, above.memories
    from (select c.space, sum(c.memories)::bigint as memories from pgmind._corpus as c group by c.space) as k
    cross join lateral (
        select count(*) as memories from pgmind._memory as m
        where m.space = k.space and m.id > (select pgmind._mark_of(k.space))
    ) as above
$$;

create or replace function pgmind.reembed_spaces() returns table (space text, reached bigint, pending bigint)
language plpgsql stable security definer set search_path = pg_catalog, pg_temp as $$
begin
    perform pgmind._authorize(null, 'admin');
    return query select * from pgmind._reembed_progress() as p order by p.space collate "C";
end
$$;

comment on function pgmind.reembed_spaces is
'For each space, how many memories a change of model has reached and not yet cleared, and how many it has not.
For admins.';
$file$;
execute $file$
-- sql/functions/reembed/supply.sql
-- The lowest memories above the space's mark.
create or replace function pgmind._pending(in_space text, most int)
returns table (id bigint, audience bigint, content text)
language sql stable as $$
    select m.id, m.audience, m.content from pgmind._memory as m
    where m.space = in_space and m.id > (select pgmind._mark_of(in_space))
    order by m.id
    limit most
$$;

create or replace function pgmind.reembed_next(space text default null, top_k int default 100)
returns table (id bigint, content text)
language plpgsql stable security definer set search_path = pg_catalog, pg_temp as $$
declare
    c constant pgmind._caller := pgmind._authorize(space, 'admin');
begin
    perform pgmind._check_top_k(top_k), pgmind._incoming_model(null);
    return query select p.id, p.content from pgmind._pending(c.space, coalesce(top_k, 100)) as p;
end
$$;

comment on function pgmind.reembed_next is
'The next memories that need a vector of the new model, for reembed_supply. For admins.';

-- From JSON objects with an id and an embedding, to items with an id and vectors.
create or replace function pgmind._read_embeddings(items jsonb, model pgmind._model) returns pgmind._item[]
language plpgsql stable as $$
declare
    given jsonb;
    item pgmind._item;
    checked pgmind._item[] := '{}';
begin
    if jsonb_typeof(items) is distinct from 'array' then
        perform pgmind._fail('invalid', 'items must be a JSON array of objects');
    elsif jsonb_array_length(items) > 10000 then
        perform pgmind._fail('limit', 'there are more than 10,000 items');
    end if;

    for given in select jsonb_array_elements(items) loop
        if given ->> 'id' is null or given ->> 'embedding' is null then
            raise null_value_not_allowed using message = 'it needs an id and an embedding';
        end if;
        item.id := given ->> 'id';
        item.vectors := pgmind._read_vectors(given -> 'embedding', model);
        checked := array_append(checked, item);
    end loop;
    return checked;
exception when data_exception then
    perform pgmind._fail('invalid', format('item %s: %s', cardinality(checked) + 1, left(sqlerrm, 200)));
end
$$;

-- Uses the items' id and vectors, and passes over what has been forgotten or supplied meanwhile. The caller holds the
-- space's lock.
create or replace function pgmind._advance(in_space text, given pgmind._item[], model pgmind._model) returns int
language plpgsql as $$
declare
    ids constant bigint[] := array(select g.id from unnest(given) as g);
    highest constant bigint := (select max(id) from unnest(ids) as id);
    items pgmind._item[] := '{}';
    item pgmind._item;
    memory record;
begin
    for memory in
        select p.id, p.audience from pgmind._pending(in_space, cardinality(ids) + 1) as p where p.id <= highest
    loop
        item := given[array_position(ids, memory.id)];
        if item.id is null then
            perform pgmind._fail('invalid', format('memory %s is left out', memory.id),
                'Supply all that reembed_next returned, or the first of them.');
        end if;
        item.audience := memory.audience;
        items := array_append(items, item);
    end loop;

    if cardinality(items) > 0 then
        perform pgmind._add_vectors(in_space, items, model);
        insert into pgmind._transition (space, through_id) values (in_space, item.id)
        on conflict (space) do update set through_id = excluded.through_id;
    end if;
    return cardinality(items);
end
$$;

create or replace function pgmind.reembed_supply(
    items jsonb default null, space text default null, model text default null
) returns int
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    batch constant int := 100;
    c constant pgmind._caller := pgmind._authorize(space, 'admin');
    incoming constant pgmind._model := pgmind._incoming_model(model);
    given pgmind._item[];
begin
    if items is not null then
        given := pgmind._read_embeddings(items, incoming);
    elsif pgmind._can_embed(incoming.location) then
        given := pgmind._with_vectors(array(
            select jsonb_populate_record(null::pgmind._item, to_jsonb(p)) from pgmind._pending(c.space, batch) as p
        ), incoming);
    else
        perform pgmind._fail('embedder', format('the database can''t run %s', incoming.name), 'Pass the items.');
    end if;

    perform pgmind._locked(c, null);
    perform pgmind._incoming_model(incoming.name);  -- another client may have switched or abandoned by now
    return pgmind._advance(c.space, given, incoming);
end
$$;

comment on function pgmind.reembed_supply is
'Add the new model''s vectors for what reembed_next returned, as items with an id and an embedding, and return how
many were needed. Without items, the database embeds the next batch itself. For admins.';
$file$;
execute $file$
-- sql/functions/reembed/switch.sql
-- A space's ids in rising batches, so that no array grows with the space.
create or replace function pgmind._id_batches(in_space text) returns setof bigint[]
language sql stable as $$
    select array_agg(m.id order by m.id)
    from (select id, row_number() over (order by id) as n from pgmind._memory where space = in_space) as m
    group by m.n / 5000
    order by m.n / 5000
$$;

-- Counts and sums the current model's vectors afresh. The caller holds the space's lock.
create or replace function pgmind._recount_vectors(in_space text) returns void
language plpgsql as $$
begin
    update pgmind._corpus set embedded = 0, vector_sum = null where space = in_space;
    perform pgmind._count_vectors(in_space, ids, 1) from pgmind._id_batches(in_space) as ids;
end
$$;

create or replace function pgmind._recount_spaces() returns void
language plpgsql as $$
begin
    perform pgmind._recount_vectors(s.space) from pgmind._space as s;
end
$$;

create or replace function pgmind._spaces_unsupplied() returns setof text
language sql stable as $$
    select s.space from pgmind._space as s cross join pgmind._pending(s.space, 1)
$$;

create or replace function pgmind._spaces_uncleared() returns setof text
language sql stable as $$
    select t.space from pgmind._transition as t
    cross join lateral (select from pgmind._memory as m where m.space = t.space and m.id <= t.through_id limit 1) as m
$$;

create or replace function pgmind.reembed_switch(model text default null) returns boolean
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    incoming pgmind._model;
begin
    perform pgmind._authorize(null, 'admin');
    perform pgmind._pause_writers();
    incoming := pgmind._incoming_model(model);
    if exists (select from pgmind._spaces_unsupplied()) then
        return false;
    end if;

    update pgmind._model set is_current = false where is_current;
    update pgmind._model set is_current = true where id = incoming.id;
    perform pgmind._recount_spaces();
    perform pgmind._create_hnsw(incoming);
    return true;
end
$$;

comment on function pgmind.reembed_switch is
'Make the new model the current one, or return false if some memory still lacks its vector. Either way writers wait
until the transaction ends, so it can supply the last few and call this again. For admins.';

create or replace function pgmind.reembed_clear(space text default null) returns int
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    batch constant int := 200;
    c constant pgmind._caller := pgmind._authorize(space, 'admin');
    other record;
    mark bigint;
    ids bigint[];
begin
    perform pgmind._locked(c, null);
    select * into other from pgmind._other_model();
    mark := pgmind._mark_of(c.space);
    ids := array(
        select m.id from pgmind._memory as m where m.space = c.space and m.id <= mark order by m.id desc limit batch
    );
    if ids = '{}' then
        delete from pgmind._transition as t where t.space = c.space;
        return 0;
    end if;

    delete from pgmind._vector as v where v.space = c.space and v.memory_id = any(ids) and v.model = (other.model).id;
    update pgmind._transition as t set through_id = ids[cardinality(ids)] - 1 where t.space = c.space;
    if other.is_switched then
        -- The old model chose and weighed the edges of the memories below the mark, and the tags rest on those.
        delete from pgmind._edge as e where e.space = c.space and e.from_id = any(ids);
        delete from pgmind._edge as e where e.space = c.space and e.to_id = any(ids) and (e.from_id <= mark) is true;
        perform pgmind._connect(c.space, ids);
        delete from pgmind._tag_pass as p where p.space = c.space;
    end if;
    return cardinality(ids);
end
$$;

comment on function pgmind.reembed_clear is
'Take a batch of memories'' vectors of the model that is not current, and return how many memories that was; 0 at the
end. After the switch it also finds their neighbours anew, and before it, it undoes reembed_supply. For admins.';

-- Dropping an index shuts readers out, and so would queueing for it behind a long one, such as pg_dump. On
-- Citus, pausing the writers takes the timeout to each worker.
create or replace function pgmind.reembed_finish() returns boolean
language plpgsql security definer set search_path = pg_catalog, pg_temp set lock_timeout = '100ms' as $$
begin
    perform pgmind._authorize(null, 'admin');
    perform pgmind._pause_writers();
    if exists (select from pgmind._spaces_uncleared()) then
        perform pgmind._fail('invalid', 'some memories still have vectors of both models',
            'Call reembed_clear on each space until it returns 0.');
    end if;

    perform pgmind._drop_hnsw(o.model) from pgmind._other_model() as o;
    delete from pgmind._transition;
    delete from pgmind._model where not is_current;
    return true;
exception when lock_not_available then
    return false;
end
$$;

comment on function pgmind.reembed_finish is
'End a change of model by dropping the one that is not current, with its index. Returns false, rather than hold up
recall, while another transaction is using the vectors. For admins.';
$file$;
execute $file$
-- sql/functions/settings/settings.sql
-- Immutable, so that the planner makes a constant of it.
create or replace function pgmind._defaults() returns pgmind._default_settings
language sql immutable as $$
    select * from pgmind._default_settings
$$;

-- The defaults, under the database's choices, under the space's.
create or replace function pgmind._settings(space text) returns pgmind._default_settings
language plpgsql stable as $$
declare
    chosen jsonb;
begin
    select i.settings || coalesce((select s.settings from pgmind._space as s where s.space = _settings.space), '{}')
    into chosen
    from pgmind._install as i
    where i.only_row;
    return jsonb_populate_record(pgmind._defaults(), chosen);
end
$$;

create or replace function pgmind._default_time_zone() returns text
language sql stable as $$
    select (pgmind._settings(null)).time_zone
$$;

create or replace function pgmind.settings(space text default null)
returns table (name text, value jsonb, description text)
language plpgsql stable security definer set search_path = pg_catalog, pg_temp as $$
declare
    c constant pgmind._caller := pgmind._authorize(space, 'read');
    chosen constant jsonb := to_jsonb(pgmind._settings(case when c.agent_id is null then space else c.space end));
begin
    return query
    select a.attname::text collate "default", chosen -> a.attname::text, col_description(a.attrelid, a.attnum)
    from pg_attribute as a
    where a.attrelid = 'pgmind._default_settings'::regclass
    order by a.attnum;
end
$$;

comment on function pgmind.settings is 'Every setting with its value: for one space, or for the database.';

-- A setting's value as its own type would print it.
create or replace function pgmind._read_setting(name text, value text) returns jsonb
language plpgsql stable as $$
declare
    defaults constant pgmind._default_settings := pgmind._defaults();
begin
    if name is null or not to_jsonb(defaults) ? name then
        perform pgmind._fail('invalid', format('there is no setting "%s"', name),
            'pgmind.settings() and "pgmind config" list them.');
    elsif value is null then
        return null;
    elsif name = 'time_zone' then
        perform pgmind._zone(value);
    elsif name = 'language' then
        value := lower(value);
        perform pgmind._check_choice(name, value, array(
            select replace(dictname, '_stem', '') from pg_ts_dict
            where dictnamespace = 'pg_catalog'::regnamespace order by 1
        ));
    end if;
    return to_jsonb(jsonb_populate_record(defaults, jsonb_build_object(name, value))) -> name;
exception
    when check_violation then
        perform pgmind._fail('invalid', format('%s is out of range for %s', value, name),
            'Weights and shares lie between 0 and 1, and no number is negative.');
    when data_exception then
        perform pgmind._fail('invalid', format('%s: %s', name, sqlerrm));
end
$$;

create or replace function pgmind._with_setting(settings jsonb, name text, value jsonb) returns jsonb
language sql stable as $$
    select jsonb_strip_nulls(settings || jsonb_build_object(name, value))
$$;

create or replace function pgmind.configure(name text, value text default null, space text default null)
returns void
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    c constant pgmind._caller := pgmind._authorize(space, 'admin');
    setting constant jsonb := pgmind._read_setting(name, value);
    affected text[];
begin
    if space is not null then
        perform pgmind._lock_space(c.space);
        update pgmind._space as s set settings = pgmind._with_setting(s.settings, name, setting)
        where s.space = c.space;
    else
        if name = 'language' then
            perform pgmind._pause_writers();  -- no writer may index in the old language meanwhile
        end if;
        update pgmind._install as i set settings = pgmind._with_setting(i.settings, name, setting);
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
$file$;
execute $file$
-- sql/functions/status.sql
create or replace function pgmind.version() returns text
language sql stable security definer set search_path = pg_catalog, pg_temp as $$
    select version from pgmind._install where only_row
$$;

comment on function pgmind.version is 'The version of the installed schema.';

create or replace function pgmind.status() returns jsonb
language plpgsql stable security definer set search_path = pg_catalog, pg_temp as $$
declare
    c constant pgmind._caller := pgmind._authorize(null, 'read');
    counts record;
begin
    select
        count(distinct k.space) as spaces, coalesce(sum(k.memories), 0) as memories,
        coalesce(sum(k.memories - k.embedded), 0) as unembedded
    into counts
    from pgmind._corpus as k
    where (c.agent_id is null or k.space = c.space) and pgmind._may_read(k.audience, c.agent_id);

    return to_jsonb(counts) || jsonb_build_object(
        'version', pgmind.version(),
        'layers', (select layers from pgmind._install where only_row),
        'postgres', split_part(current_setting('server_version'), ' ', 1),
        'pgvector', (select extversion from pg_extension where extname = 'vector'),
        'model', (select to_jsonb(m) from pgmind.model() as m),
        'maintenance', pgmind._maintenance_status(c)
    );
end
$$;

comment on function pgmind.status is 'Versions, the model and counts of what the caller may read, as JSON.';
$file$;
execute $file$
-- sql/functions/store/duplicates.sql
-- What a new memory means for the ones already there.

-- Whether the item was learned before the memory was last stated.
create or replace function pgmind._predates(item pgmind._item, m pgmind._memory) returns boolean
language sql stable as $$
    -- A client east of the database may date a discovery tomorrow, which must not outrank a correction today.
    select (item.discovered_on, item.created_at) < (m.confirmed_on, m.confirmed_at)
        and not (item.created_at >= m.confirmed_at and item.discovered_on = m.confirmed_on - 1
            and item.discovered_on >= (item.created_at at time zone 'UTC')::date)
$$;

-- Whether the fact had another value at some time between `moment` and this version.
create or replace function pgmind._changed_since(m pgmind._memory, moment timestamptz) returns boolean
language plpgsql stable as $$
begin
    return m.lineage is not null and moment < m.held_since and exists (
        select from pgmind._memory as v
        where v.space = m.space and v.lineage = m.lineage and v.replaced_at > moment and v.replaced_at <= m.held_since
            and v.held_since > moment
    );
end
$$;

-- The memory that says word for word what the item says, and was held at the item's time.
create or replace function pgmind._twin(c pgmind._caller, item pgmind._item) returns bigint
language plpgsql stable as $$
begin
    if item.thread is not null then
        return (
            select m.id from pgmind._memory as m
            where m.space = c.space and m.fingerprint = item.fingerprint and m.created_at = item.created_at
                and pgmind._may_meet(c, m.audience, m.author_id)
            limit 1
        );
    end if;
    return (
        select m.id from pgmind._memory as m
        where m.space = c.space and m.fingerprint = item.fingerprint and pgmind._may_meet(c, m.audience, m.author_id)
            and array_position(item.supersedes, m.id) is null
            and (
                item.is_dated and m.created_at = item.created_at and m.discovered_on = item.discovered_on
                or item.created_at < coalesce(least(m.replaced_at, m.expires_at), 'infinity')
                and not pgmind._changed_since(m, item.created_at)
            )
        order by m.created_at
        limit 1
    );
end
$$;

-- Null is never.
create or replace function pgmind._later_expiry(a timestamptz, b timestamptz) returns timestamptz
language sql immutable as $$
    select case when a is not null and b is not null then greatest(a, b) end
$$;

create or replace function pgmind._reinforce(c pgmind._caller, known_id bigint, item pgmind._item)
returns pgmind._outcome
language plpgsql as $$
declare
    known pgmind._memory;
    wording text;
begin
    update pgmind._memory as m
    set
        held_since = least(m.held_since, item.created_at),
        confirmed_at = greatest(m.confirmed_at, item.created_at),
        confirmed_on = greatest(m.confirmed_on, item.discovered_on),
        expires_at = case
            when item.created_at < m.confirmed_at then m.expires_at
            else pgmind._later_expiry(m.expires_at, item.expires_at)
        end,
        importance = greatest(m.importance, item.stated_importance),
        metadata = item.metadata || m.metadata
    where m.space = c.space and m.id = known_id
    returning * into known;

    -- Stated again, it is now the newer of the two.
    update pgmind._memory as m set rival_id = known_id
    where m.space = c.space and m.id = known.rival_id and m.confirmed_at <= item.created_at
        and m.replaced_by is distinct from known_id;
    if found then
        update pgmind._memory as m set rival_id = null where m.space = c.space and m.id = known_id;
    end if;
    if known.lineage is not null and known.created_at > pgmind._present() then  -- it may have come early
        update pgmind._memory as m set replaced_at = greatest(known.held_since, m.held_since)
        where m.space = c.space and m.lineage = known.lineage and m.replaced_by = known_id
            and m.replaced_at > known.held_since;
    end if;

    wording := nullif(item.content, known.content);
    if wording is not null or not known.metadata @> item.metadata
        or (item.source, item.discovered_on) <> (known.source, known.discovered_on)
    then
        insert into pgmind._restatement (
            space, memory_id, digest, author_id, created_at, discovered_on, source, content, metadata
        )
        values (
            c.space, known_id,
            pgmind._digest(jsonb_build_array(item.source, item.discovered_on, wording, item.metadata)),
            c.agent_id, item.created_at, item.discovered_on, item.source, wording, item.metadata
        )
        on conflict do nothing;
    end if;

    insert into pgmind._tag (space, memory_id, tag, gained)
    select c.space, known_id, unnest(item.tags), false
    on conflict do nothing;
    return (known_id, 'reinforced', '{}')::pgmind._outcome;
end
$$;

-- The live versions of the few earlier memories that are closest to the item, by vector or else by keyword.
create or replace function pgmind._rivals(c pgmind._caller, item pgmind._item)
returns table (memory pgmind._memory, closeness real)
language sql stable as $$
    with closest as (
        select coalesce(pgmind._live_version(c.space, m.lineage), m.id) as id, max(n.weight) as weight
        from (
            select e.id, e.weight from pgmind._edges_of(c.space, item.id) as e where e.weight >= 0.3
            union all
            select k.id, 0.01 from unnest(pgmind._wordalikes(c, item)) as k (id)
        ) as n
        cross join pgmind._by_id(c.space, n.id) as m
        where n.id < item.id and m.thread is null
        group by 1
        order by 2 desc, 1 desc
        limit 6
    )

    select m::pgmind._memory, closest.weight
    from closest
    cross join pgmind._by_id(c.space, closest.id) as m
    where m.audience = item.audience and pgmind._may_meet(c, m.audience, m.author_id) and m.thread is null
        and m.speaker is not distinct from item.speaker
        and m.replaced_at is null and item.created_at < coalesce(m.expires_at, 'infinity')
$$;

-- Stands in for the graph while the item, or any memory of its audience, has no vector.
create or replace function pgmind._wordalikes(c pgmind._caller, item pgmind._item) returns bigint[]
language plpgsql stable as $$
declare
    s pgmind._statistics;
begin
    select k.memories, k.embedded into s.memories, s.embedded
    from pgmind._corpus as k
    where k.space = c.space and k.audience = item.audience;
    if s.embedded = s.memories then
        return null;
    end if;

    s.space := c.space;
    s.audiences := array[item.audience];
    return pgmind._best_by_keyword(s, (pgmind._keywords(s, array(
        select jsonb_object_keys(m.terms) from pgmind._by_id(c.space, item.id) as m
    ))).keywords, 6, 400);
end
$$;

-- How the item differs from the memory. Words of change ("now runs on") are in the later text, whichever arrived first.
-- `changed_terms` are the item's, if it tells of a change.
create or replace function pgmind._judge(m pgmind._memory, item pgmind._item, changed_terms text[]) returns text
language plpgsql stable as $$
declare
    verdict constant text := pgmind._compare(m.content, item.content);
begin
    if verdict in ('doubt', 'distinct', 'update') and pgmind._predates(item, m) then
        return case pgmind._compare(item.content, m.content)
            when 'update' then 'update'
            when 'distinct' then verdict
            else 'doubt'
        end;
    elsif verdict = 'distinct' and m.terms ?| changed_terms then
        return 'doubt';  -- it tells of a change to something that the memory names, in other words
    end if;
    return verdict;
end
$$;

-- Settles an item that has just been inserted. Only a clear verdict changes another memory.
create or replace function pgmind._reconcile(c pgmind._caller, item pgmind._item) returns pgmind._outcome
language plpgsql as $$
declare
    look_alike constant real := 0.7;  -- distinct memories this close are still worth the caller's attention
    outcome pgmind._outcome := (item.id, 'new', '{}');
    rival record;
    old pgmind._memory;
    is_settled boolean := false;
begin
    for rival in
        with judged as materialized (
            select r.*, pgmind._judge(r.memory, item, (
                select array(select jsonb_object_keys(own.terms)) from pgmind._by_id(c.space, item.id) as own
                where pgmind._tells_of_change(own.terms)
            )) as verdict
            from pgmind._rivals(c, item) as r
        )

        select * from judged
        where verdict <> 'distinct' or closeness >= look_alike
        order by array_position('{same,update,more,less,doubt}', verdict), closeness desc
    loop
        old := rival.memory;
        if is_settled or rival.verdict in ('doubt', 'distinct')
            or rival.verdict = 'more'  -- detail that is older, or that expires sooner, can't stand for the fact
            and (pgmind._predates(item, old) or item.expires_at < coalesce(old.expires_at, 'infinity'))
        then
            outcome.similar_ids := outcome.similar_ids || old.id;
            if rival.verdict <> 'distinct' and outcome.id = item.id then
                perform pgmind._mark_rivals(c.space, old.id, item.id, pgmind._predates(item, old));
            end if;
            continue;
        end if;

        is_settled := true;
        if rival.verdict in ('same', 'less') and not pgmind._changed_since(old, item.created_at) then
            perform pgmind._erase(c.space, array[item.id]);
            outcome := pgmind._reinforce(c, old.id, item);
        elsif pgmind._predates(item, old) then
            perform pgmind._backfill(c, old, item);
        elsif rival.verdict = 'more' then
            perform pgmind._merge(c, old, item.id);
            outcome.action := 'merged';
        else
            perform pgmind._replace(c, old, item.id);
            outcome.action := 'replaced';
        end if;
    end loop;
    return outcome;
end
$$;

create or replace function pgmind._mark_rivals(in_space text, old_id bigint, new_id bigint, is_backfill boolean)
returns void
language plpgsql as $$
begin
    update pgmind._memory as m set rival_id = case when is_backfill then old_id else new_id end
    where m.space = in_space and m.id = case when is_backfill then new_id else old_id end;
end
$$;
$file$;
execute $file$
-- sql/functions/store/read_item.sql
-- From the caller's JSON to a checked _item.

create or replace function pgmind._read_tags(tags text[]) returns text[]
language plpgsql stable as $$
begin
    if cardinality(tags) > 100 then
        perform pgmind._fail('limit', format('there are %s tags, and the limit is 100', cardinality(tags)));
    end if;
    perform pgmind._check_length('a tag', tag, 200) from unnest(tags) as tag;
    return array(
        select btrim(tag) from unnest(tags) with ordinality as given (tag, n)
        where btrim(tag) <> ''
        group by 1
        order by min(n)
    );
end
$$;

-- ISO 8601 only, as 01/02/2024 would be read by the session's DateStyle; and years that every client can show.
create or replace function pgmind._read_instant(value text, zone text) returns timestamptz
language plpgsql stable strict as $$
declare
    utc_offset constant text := ltrim(substr(value, 11), 'Tt0123456789:. ');
    instant timestamptz;
begin
    if translate(left(value, 10), '123456789', '000000000') = '0000-00-00' then
        instant := case
            when utc_offset = '' then value::timestamp at time zone zone
            when rtrim(utc_offset, '0123456789:') in ('+', '-') or utc_offset in ('Z', 'z', 'UTC')
                then value::timestamptz
        end;
    end if;
    if instant is null or instant not between '0001-01-01 00:00+00' and '9999-12-31 23:59:59.999999+00' then
        raise invalid_datetime_format
            using message = format('"%s" is not an ISO 8601 date in the years 1 to 9999', left(value, 40));
    end if;
    return instant;
end
$$;

-- One vector, or one for each window of a long text; each as a JSON array or in pgvector's text form.
create or replace function pgmind._read_vectors(embedding jsonb, model pgmind._model) returns pgmind._half[]
language plpgsql stable as $$
begin
    if jsonb_typeof(embedding) <> 'array' or coalesce(jsonb_typeof(embedding -> 0), 'number') = 'number' then
        return array[pgmind._checked_vector((embedding #>> '{}')::pgmind._full, model)];
    elsif jsonb_array_length(embedding) > 2000 then
        perform pgmind._fail('limit', 'the embedding has more than 2,000 windows');
    end if;
    return array(
        select pgmind._checked_vector(coalesce(v, 'null')::pgmind._full, model)
        from jsonb_array_elements_text(embedding) as v
    );
end
$$;

create or replace function pgmind._digest(value jsonb) returns uuid
language sql stable as $$
    select encode(substr(sha256(convert_to(value::text, 'UTF8')), 1, 16), 'hex')::uuid
$$;

create or replace function pgmind._check_keys(given jsonb) returns void
language plpgsql stable as $$
declare
    known constant text[] := '{content,source,tags,category,importance,created_at,discovered_on,expires_at,'
        'visibility,supersedes,thread,speaker,metadata,embedding}';
begin
    if jsonb_typeof(given) <> 'object' then
        perform pgmind._fail('invalid', format('expected an object, and got a JSON %s', jsonb_typeof(given)));
    elsif given - known <> '{}' then
        perform pgmind._check_choice('a key', key, known) from jsonb_object_keys(given) as key;
    elsif jsonb_typeof(given -> 'content') not in ('string', 'null') then
        perform pgmind._fail('invalid', 'content must be text');
    elsif btrim(coalesce(given ->> 'source', ''), E' \t\r\n') = '' then
        perform pgmind._fail('invalid', 'source is required',
            'Say how this was learned, such as "kick-off call" or "web search".');
    elsif jsonb_typeof(given -> 'tags') not in ('array', 'null') then
        perform pgmind._fail('invalid', 'tags must be an array');
    elsif jsonb_typeof(given -> 'metadata') not in ('object', 'null') then
        perform pgmind._fail('invalid', 'metadata must be a JSON object');
    elsif array[jsonb_typeof(given -> 'source'), jsonb_typeof(given -> 'thread'), jsonb_typeof(given -> 'speaker')]
        && '{object,array}' or given @? 'strict $.tags[*] ? (@.type() == "object" || @.type() == "array")'
    then
        perform pgmind._fail('invalid', 'source, thread, speaker and each tag must be text');
    end if;
end
$$;

-- Postgres holds JSON that most parsers can't read, and one such memory would fail every recall that found it.
create or replace function pgmind._check_metadata(metadata jsonb) returns void
language plpgsql stable as $$
begin
    if metadata @? 'strict $.**{101}' then
        perform pgmind._fail('limit', 'metadata is nested more than 100 deep');
    elsif metadata @? 'strict $.** ? (@ > 1.8e308 || @ < -1.8e308)' then
        perform pgmind._fail('limit', 'metadata holds a number beyond 1.8e308', 'Store it as a string.');
    end if;
    perform pgmind._check_length('metadata', metadata::text, 1000000);
end
$$;

-- `label` starts any error's message, to say which item it is about.
create or replace function pgmind._read_item(
    c pgmind._caller, given jsonb, label text, zone text, model pgmind._model
) returns pgmind._item
language plpgsql as $$
declare
    i pgmind._item;
    field text;
    hint text;
begin
    perform pgmind._check_keys(given);
    i.content := given ->> 'content';
    i.source := given ->> 'source';
    i.thread := given ->> 'thread';
    i.speaker := given ->> 'speaker';
    i.category := coalesce(given ->> 'category', 'fact');
    i.metadata := coalesce(nullif(given -> 'metadata', 'null'), '{}');
    i.audience := case when given ->> 'visibility' = 'private' then coalesce(c.agent_id, -1) else 0 end;
    perform
        pgmind._check_text('content', i.content),
        pgmind._check_length('source', i.source, 2000),
        pgmind._check_length('thread', i.thread, 400),
        pgmind._check_length('speaker', i.speaker, 200),
        case when i.metadata <> '{}' then pgmind._check_metadata(i.metadata) end,
        pgmind._check_category(i.category),
        pgmind._check_choice('visibility', given ->> 'visibility', '{shared,private}');
    i.fingerprint := pgmind._digest(jsonb_build_array(i.audience, i.thread, i.speaker, i.content));

    i.tags := '{}';
    if given ->> 'tags' is not null then
        i.tags := pgmind._read_tags(array(select jsonb_array_elements_text(given -> 'tags')));
    end if;

    field := 'importance';
    i.stated_importance := given ->> field;
    if i.stated_importance not between 0 and 1 then
        perform pgmind._fail('invalid', format('importance is %s, and must be from 0 to 1', i.stated_importance));
    end if;

    field := 'created_at';
    i.is_dated := given ->> field is not null;
    -- Messages get the wall clock, so that each has a time of its own.
    i.created_at := coalesce(
        pgmind._read_instant(given ->> field, zone), case when i.thread is null then now() else clock_timestamp() end
    );
    field := 'discovered_on';
    i.discovered_on := least(coalesce(
        pgmind._read_instant(left(given ->> field, 10), 'UTC') at time zone 'UTC',
        greatest(i.created_at at time zone zone, '0001-01-01')
    ), '9999-12-31');
    field := 'expires_at';
    i.expires_at := pgmind._read_instant(nullif(given ->> field, 'infinity'), zone);

    field := 'supersedes';
    i.supersedes := array_remove(string_to_array(translate(given ->> field, '[]{}"', ''), ',')::bigint[], null);
    if cardinality(i.supersedes) > 1000 then
        perform pgmind._fail('limit', 'supersedes names more than 1,000 memories');
    end if;

    field := 'embedding';
    if nullif(given -> field, 'null') is not null then
        i.vectors := pgmind._read_vectors(given -> field, model);
    end if;
    return i;
exception
    when data_exception or program_limit_exceeded then
        perform pgmind._fail('invalid', format('%s%s: %s', label, field, left(sqlerrm, 200)));
    when sqlstate 'PM000' then
        get stacked diagnostics hint = pg_exception_hint;
        perform pgmind._raise(sqlstate, label || sqlerrm, nullif(hint, ''));
end
$$;
$file$;
execute $file$
-- sql/functions/store/store.sql
-- Held until the transaction ends. Whatever is slow and can be done first, such as embedding, comes before it.
create or replace function pgmind._lock_space(in_space text) returns void
language plpgsql as $$
begin
    insert into pgmind._space (space) values (in_space)
    on conflict (space) do update set written_at = excluded.written_at;
end
$$;

create or replace function pgmind._item_label(place bigint, items int) returns text
language sql stable as $$
    select case when items > 1 then format('item %s: ', place) else '' end
$$;

-- Fills in the vectors that the caller left out, if this database can.
create or replace function pgmind._with_vectors(items pgmind._item[], model pgmind._model) returns pgmind._item[]
language plpgsql as $$
declare
    texts constant text[] := array(select i.content from unnest(items) as i where i.vectors is null);
    done pgmind._item[] := '{}';
    embeddings refcursor;
    item pgmind._item;
begin
    if cardinality(texts) = 0 then
        return items;
    elsif not pgmind._can_embed(model.location) then
        perform pgmind._notice_keywords_only('the memory is found by keyword until "pgmind maintain" embeds it');
        return items;
    end if;

    open embeddings for select e.vectors from pgmind._embedded(texts, 'passage', model) as e order by e.item;
    foreach item in array items loop
        if item.vectors is null then
            fetch embeddings into item.vectors;
        end if;
        done := array_append(done, item);
    end loop;
    close embeddings;
    return done;
end
$$;

create or replace function pgmind.store_many(items jsonb, space text default null, model text default null)
returns table (id bigint, action text, similar_ids bigint[])
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    c constant pgmind._caller := pgmind._authorize(space, 'write');
    zone constant text := pgmind._zone((pgmind._settings(c.space)).time_zone);
    current_model constant pgmind._model := (select m from pgmind._current_model() as m);
    total int;
    checked pgmind._item[];
begin
    if jsonb_typeof(items) is distinct from 'array' then
        perform pgmind._fail('invalid', 'items must be a JSON array of objects');
    end if;
    total := jsonb_array_length(items);
    if total > 10000 then
        perform pgmind._fail('limit', format('there are %s items, and the limit is 10,000 a call', total),
            'Make several calls in one transaction.');
    elsif total = 0 then
        return;
    end if;
    perform pgmind._check_model(model, current_model);

    checked := pgmind._with_vectors(array(
        select pgmind._read_item(c, given, pgmind._item_label(n, total), zone, current_model)
        from jsonb_array_elements(items) with ordinality as elements (given, n)
    ), current_model);

    return query select * from unnest(pgmind._store(c, checked, current_model));
end
$$;

comment on function pgmind.store_many is
'Store up to 10,000 memories, all or none, with the same outcome as one store after another. Each item is an object
with store''s arguments but space. `model` names the model of any embeddings given, to have it checked.';

-- Not a security definer: turning `supersedes` into JSON may run a cast of the caller's own making.
create or replace function pgmind.store(
    content text,
    source text default null,
    space text default null,
    tags text[] default null,
    category text default null,
    importance float8 default null,
    created_at timestamptz default null,
    discovered_on date default null,
    expires_at timestamptz default null,
    visibility text default null,
    supersedes anycompatible default null::bigint,
    thread text default null,
    speaker text default null,
    metadata jsonb default null,
    embedding vector default null
) returns table (id bigint, action text, similar_ids bigint[])
language plpgsql set search_path = pg_catalog, pg_temp rows 1 as $$
begin
    return query select * from pgmind.store_many(jsonb_build_array(jsonb_build_object(
        'content', content, 'source', source, 'tags', tags, 'category', category, 'importance', importance,
        'created_at', created_at, 'discovered_on', discovered_on, 'expires_at', expires_at,
        'visibility', visibility, 'supersedes', supersedes, 'thread', thread, 'speaker', speaker,
        'metadata', metadata, 'embedding', embedding::text
    )), space);
end
$$;

comment on function pgmind.store is
'Store one fact. `source`, how it was learned, is required. `supersedes` is an id or an array of ids. The action is
new, reinforced (already known), merged (adds detail) or replaced (a new value); similar_ids are close memories that
were left alone.';
$file$;
execute $file$
-- sql/functions/store/threads.sql
-- A thread's messages are numbered in order of time, apart for each audience.

create or replace function pgmind._last_turn(in_space text, in_thread text, in_audience bigint) returns int
language plpgsql stable as $$
begin
    return coalesce((
        select m.turn from pgmind._memory as m
        where m.space = in_space and m.thread = in_thread and m.audience = in_audience
        order by m.turn desc
        limit 1
    ), 0);
end
$$;

-- The last turn from `low` to `high` that no later message than `moment` has reached, found by halving.
create or replace function pgmind._turn_at(
    in_space text, in_thread text, in_audience bigint, moment timestamptz, low int, high int
) returns int
language plpgsql stable as $$
declare
    middle int;
begin
    while low < high loop
        middle := high - (high - low) / 2;
        if moment < (
            select m.created_at from pgmind._memory as m
            where m.space = in_space and m.thread = in_thread and m.audience = in_audience and m.turn <= middle
            order by m.turn desc
            limit 1
        ) then
            high := middle - 1;
        else
            low := middle;
        end if;
    end loop;
    return low;
end
$$;

/*
New messages go to the end. If they are backfilled, room is made for them on the shorter side: later messages move
up, or earlier ones move down, below zero if need be. So a history can be loaded from its newest page backwards.
*/
create or replace function pgmind._order_thread(
    in_space text, in_thread text, in_audience bigint, earliest timestamptz, first_new_id bigint
) returns void
language plpgsql as $$
declare
    last_old int;
    last_time timestamptz;
    before_first int;
    latest timestamptz;
    low int;  -- the old turns above this one and up to `high` are numbered again, with the new ones
    high int;
    moves_down boolean := false;
    moved record;
begin
    select m.turn, m.created_at into last_old, last_time
    from pgmind._memory as m
    where m.space = in_space and m.thread = in_thread and m.audience = in_audience
        and (m.id < first_new_id) is true  -- not an index condition: walk the thread
    order by m.turn desc
    limit 1;
    last_old := coalesce(last_old, 0);
    low := last_old;
    high := last_old;

    if last_time > earliest then
        select min(m.turn) - 1 into before_first
        from pgmind._memory as m
        where m.space = in_space and m.thread = in_thread and m.audience = in_audience;
        select max(n.created_at) into latest
        from (
            select m.created_at from pgmind._memory as m
            where m.space = in_space and m.thread = in_thread and m.audience = in_audience and m.turn > last_old
            offset 0
        ) as n;
        low := pgmind._turn_at(in_space, in_thread, in_audience, earliest, before_first, last_old);
        high := pgmind._turn_at(in_space, in_thread, in_audience, latest, low, last_old);
        moves_down := high - before_first < last_old - low;
        if moves_down then
            low := before_first;
        else
            high := last_old;
        end if;
    end if;

    for moved in
        select * from (
            select
                m.id, m.turn,
                case when moves_down then high - count(*) over () else low end
                + row_number() over (order by m.created_at, m.id) as due
            from (
                select m.id, m.turn, m.created_at from pgmind._memory as m
                where m.space = in_space and m.thread = in_thread and m.audience = in_audience
                    and m.turn > low and m.turn <= high
                union all
                select m.id, m.turn, m.created_at from pgmind._memory as m
                where m.space = in_space and m.thread = in_thread and m.audience = in_audience and m.turn > last_old
            ) as m
        ) as numbered
        where numbered.turn <> numbered.due
    loop
        update pgmind._memory as m set turn = moved.due where m.space = in_space and m.id = moved.id;
    end loop;
end
$$;

-- The ids of a thread's messages in scope, newest first. It is read lazily, unless several audiences share the thread.
create or replace function pgmind._newest_in_thread(f pgmind._scope, in_thread text) returns refcursor
language plpgsql stable as $$
declare
    present constant bigint[] := array(
        select a.audience from unnest(f.audiences) as a (audience)
        where exists (
            select from pgmind._memory as m
            where m.space = f.space and m.thread = in_thread and m.audience = a.audience
            offset 0
        )
    );
    newest refcursor;
begin
    if cardinality(present) = 1 then
        open newest no scroll for
        select m.id from pgmind._memory as m
        where m.space = f.space and m.thread = in_thread and m.audience = present[1] and pgmind._barred_by(f, m) is null
        order by m.turn desc;
    else
        open newest no scroll for
        select t.id
        from (
            select m.id, m.created_at from pgmind._memory as m
            where m.space = f.space and m.thread = in_thread and pgmind._barred_by(f, m) is null
            offset 0
        ) as t
        order by t.created_at desc, t.id desc;
    end if;
    return newest;
end
$$;

/*
For each item, the stored message that it repeats, if any. Without a time, a second "yes" looks like the first, so
undated messages count as repeats only where the call lines up with the thread: from its first two messages on, or
as a retry of the thread's last message.
*/
create or replace function pgmind._replays(c pgmind._caller, items pgmind._item[]) returns bigint[]
language plpgsql stable as $$
declare
    replays bigint[] := array_fill(null::bigint, array[cardinality(items)]);
    run record;
    next_turn int;
    known_id bigint;
begin
    for run in
        select
            i.thread, i.audience,
            array_agg(i.place order by i.place) as places, array_agg(i.fingerprint order by i.place) as fingerprints
        from unnest(items) as i
        where i.thread is not null and not i.is_dated
        group by i.thread, i.audience
    loop
        select min(m.turn) into next_turn
        from pgmind._memory as m
        where m.space = c.space and m.fingerprint = run.fingerprints[1] and (
            m.turn = (select pgmind._last_turn(c.space, run.thread, run.audience))
            or pgmind._message_at(c, run.thread, run.audience, m.turn + 1, run.fingerprints[2]) is not null
        );

        for n in 1 .. cardinality(run.places) loop
            known_id := pgmind._message_at(c, run.thread, run.audience, next_turn + n - 1, run.fingerprints[n]);
            exit when known_id is null;
            replays[run.places[n]] := known_id;
        end loop;
    end loop;
    return replays;
end
$$;

create or replace function pgmind._message_at(
    c pgmind._caller, in_thread text, in_audience bigint, in_turn int, in_fingerprint uuid
) returns bigint
language plpgsql stable as $$
begin
    return (
        select m.id from pgmind._memory as m
        where m.space = c.space and m.thread = in_thread and m.audience = in_audience and m.turn = in_turn
            and (m.fingerprint = in_fingerprint) is true and pgmind._may_meet(c, m.audience, m.author_id)
    );
end
$$;
$file$;
execute $file$
-- sql/functions/store/write.sql
-- A session keeps its plans until the statistics change, and autovacuum can't see a load that has yet to commit.
create or replace function pgmind._analyse_if_outgrown() returns void
language plpgsql set client_min_messages = error as $$
declare
    outgrown regclass;
begin
    for outgrown in
        select oid from pg_class
        where oid = any('{pgmind._memory,pgmind._vector,pgmind._term,pgmind._posting,pgmind._tag,pgmind._edge,'
                'pgmind._name}'::regclass[])
            and pg_relation_size(oid) / current_setting('block_size')::int > 4 * relpages::bigint + 4
    loop
        execute format('analyze (skip_locked) %s', outgrown);
    end loop;
end
$$;

-- Adds the items as they are, with everything derived from them. The caller holds the space's lock.
create or replace function pgmind._insert(c pgmind._caller, items pgmind._item[], model pgmind._model) returns void
language plpgsql as $$
declare
    stemmer constant regdictionary := pgmind._stemmer((pgmind._settings(c.space)).language);
    ids bigint[];
    has_threads boolean;
    has_tags boolean;
begin
    with added as (
        insert into pgmind._memory as m (
            space, id, audience, author_id, created_at, held_since, confirmed_at, expires_at, discovered_on,
            confirmed_on, importance, category, thread, speaker, turn, mentioned, terms, length, substance, asks,
            has_number, has_name, fingerprint, content, source, tags_origin, metadata
        )
        select
            c.space, i.id, i.audience, c.agent_id, i.created_at, i.created_at, i.created_at, i.expires_at,
            i.discovered_on, i.discovered_on, coalesce(i.stated_importance, 0.5), i.category, i.thread, i.speaker,
            case when i.thread is not null then
                pgmind._last_turn(c.space, i.thread, i.audience)
                + row_number() over (partition by i.thread, i.audience order by i.created_at, i.id)
            end,
            days.mentioned, a.terms, a.length, t.substance, t.asks, t.has_number, t.has_name, i.fingerprint,
            i.content, i.source, i.tags, i.metadata
        from unnest(items) as i
        cross join pgmind._analysed(i.content, i.speaker, stemmer) as a
        cross join pgmind._mentioned_days(i.content, i.discovered_on) as days (mentioned)
        cross join pgmind._traits(i.content, a.terms, a.length, days.mentioned is not null) as t
        returning m.id, m.thread, m.tags_origin
    )

    select array_agg(a.id order by a.id), bool_or(a.thread is not null), bool_or(a.tags_origin <> '{}')
    into ids, has_threads, has_tags
    from added as a;

    if has_tags then
        insert into pgmind._tag (space, memory_id, tag, gained)
        select c.space, i.id, unnest(i.tags), false from unnest(items) as i;
    end if;
    perform pgmind._add_keywords(c.space, ids);
    perform pgmind._add_vectors(c.space, items, model);
    if (ids[1] - 1) / 128 < ids[cardinality(ids)] / 128 then  -- now and then
        perform pgmind._analyse_if_outgrown();
    end if;
    if has_threads then
        perform pgmind._order_thread(c.space, i.thread, i.audience, min(i.created_at), min(i.id))
        from unnest(items) as i
        where i.thread is not null
        group by i.thread, i.audience;
    end if;
    perform pgmind._connect(c.space, ids);
end
$$;

/*
Most items are unheard of, and are inserted together. Then each is settled in order, against the memories with
lower ids, so that a batch ends as the same calls made one by one would.
*/
create or replace function pgmind._store(c pgmind._caller, items pgmind._item[], model pgmind._model)
returns pgmind._outcome[]
language plpgsql as $$
declare
    numbered pgmind._item[] := '{}';
    unheard pgmind._item[] := '{}';
    is_unheard boolean[];
    replays bigint[];
    item pgmind._item;
    known_id bigint;
    outcome pgmind._outcome;
    outcomes pgmind._outcome[] := '{}';
begin
    perform pgmind._lock_space(c.space);
    perform pgmind._check_still_current(model);

    foreach item in array items loop
        item.id := nextval('pgmind._id');
        item.place := cardinality(numbered) + 1;
        numbered := array_append(numbered, item);
        if item.thread is not null and not item.is_dated then
            replays := '{}';
        end if;
    end loop;
    if replays is not null then
        replays := pgmind._replays(c, numbered);
    end if;

    is_unheard := array(
        select
            row_number() over (
                partition by i.fingerprint, case when i.thread is not null then i.created_at end order by i.place
            ) = 1
            and pgmind._twin(c, i) is null
        from unnest(numbered) as i
        order by i.place
    );
    foreach item in array numbered loop
        is_unheard[item.place] := is_unheard[item.place] and replays[item.place] is null;
        if is_unheard[item.place] then
            unheard := array_append(unheard, item);
        end if;
    end loop;
    if cardinality(unheard) > 0 then
        perform pgmind._insert(c, unheard, model);
    end if;

    foreach item in array numbered loop
        known_id := case when not is_unheard[item.place] then coalesce(replays[item.place], pgmind._twin(c, item)) end;
        if known_id is not null then
            outcome := pgmind._reinforce(c, known_id, item);
        else
            if not is_unheard[item.place] then  -- its twin was replaced earlier in this call
                perform pgmind._insert(c, array[item], model);
            end if;
            outcome := case
                when item.thread is null and coalesce(item.supersedes, '{}') = '{}' then pgmind._reconcile(c, item)
                else (item.id, 'new', '{}')::pgmind._outcome
            end;
        end if;
        if item.supersedes <> '{}' then
            outcome := pgmind._supersede(c, outcome, item, pgmind._item_label(item.place, cardinality(items)));
        end if;
        outcomes := array_append(outcomes, outcome);
    end loop;

    perform pgmind._log(c, case o.action when 'reinforced' then o.action else 'stored' end, array_agg(o.id))
    from unnest(outcomes) as o
    group by o.action;
    return outcomes;
end
$$;
$file$;
execute $file$
-- sql/functions/tags/pass.sql
-- A pass looks only at the memories whose tags can have changed since the last one.

-- Writers log under the space's lock, so no change to a memory can still turn up below this id.
create or replace function pgmind._last_change(in_space text) returns bigint
language sql stable as $$
    select coalesce(max(a.id), 0) from pgmind._audit as a
    where a.space = in_space and a.action not in ('registered', 'rotated', 'revoked')
$$;

-- The memories that an audience can read and that have changed since its last pass. Null if a full pass is needed,
-- as after a forget, which leaves no trace of whom it affected.
create or replace function pgmind._changed_since(last pgmind._tag_pass) returns bigint[]
language plpgsql stable as $$
begin
    if exists (
        select from pgmind._audit as a where a.space = last.space and a.id > last.last_change and a.action = 'forgot'
    ) then
        return null;
    end if;
    return array(
        select c.id
        from (
            select a.subject_id from pgmind._audit as a where a.space = last.space and a.id > last.last_change
            union
            select m.id from pgmind._memory as m
            where m.space = last.space and m.expires_at > last.passed_at and m.expires_at <= now()
        ) as c (id)
        cross join pgmind._standing(last.space, c.id) as m
        where pgmind._may_read(m.audience, last.audience)
    );
end
$$;

create or replace function pgmind._travelling(rules jsonb) returns jsonb
language sql immutable as $$
    select coalesce(jsonb_object_agg(r.key, r.value - '{travels,low,high}'::text[]), '{}')
    from jsonb_each(rules) as r
    where (r.value -> 'travels')::boolean
$$;

-- The tags that have started or stopped travelling, that are few and have changed in number, or that imply other
-- travelling tags than they did.
create or replace function pgmind._altered_tags(earlier jsonb, rules jsonb) returns table (tag text, cue text)
language sql immutable as $$
    select r.key, pgmind._cue(r.value)
    from jsonb_each(earlier || rules) as r
    where not (earlier ? r.key and rules ? r.key)
        or earlier -> r.key -> 'carriers' is distinct from rules -> r.key -> 'carriers'
        or array(select t from jsonb_object_keys(earlier -> r.key -> 'implies') as t where earlier ? t)
        <> array(select t from jsonb_object_keys(rules -> r.key -> 'implies') as t where rules ? t)
$$;

-- Whom the changes can affect: those memories and the carriers of altered tags, the neighbours of both, and
-- whatever may mention an altered tag.
create or replace function pgmind._affected(
    in_space text, in_audience bigint, changed bigint[], earlier jsonb, rules jsonb
) returns setof bigint
language sql stable as $$
    with altered as materialized (
        select * from pgmind._altered_tags(earlier, rules)
    ),

    sources (id) as (
        select unnest(changed)
        union
        select unnest(array(select t.memory_id from pgmind._tag as t where t.space = in_space and t.tag = a.tag))
        from altered as a
    )

    select s.id from sources as s
    union
    select unnest(array(select e.id from pgmind._edges_of(in_space, s.id) as e))
    from sources as s
    union
    select unnest(array(
        select p.memory_id from pgmind._posting as p
        where p.space = in_space and p.term = a.cue and p.audience = in_audience
    ))
    from altered as a
$$;

-- Writes the changes, unless it is a dry run, and returns them by memory. One that is being forgotten is left alone.
create or replace function pgmind._retag_batch(
    in_space text, in_audience bigint, ids bigint[], rules jsonb, dry_run boolean, prune boolean
) returns setof pgmind._retagged
language plpgsql as $$
declare
    changes pgmind._retagged[] := array(
        select (
            c.id,
            coalesce(array_agg(c.tag order by c.tag collate "C") filter (where c.reason is not null), '{}'),
            coalesce(array_agg(c.tag order by c.tag collate "C") filter (where c.reason is null), '{}'),
            jsonb_object_agg(c.tag, coalesce(c.reason, '{"signal": "none"}'))
        )::pgmind._retagged
        from pgmind._tag_changes(in_space, in_audience, ids, rules) as c
        where prune or c.reason is not null
        group by c.id
    );
    change pgmind._retagged;
begin
    if not dry_run then
        changes := array(select c from unnest(changes) as c where exists (select from pgmind._held(in_space, c.id)));
        insert into pgmind._tag (space, memory_id, tag, gained)
        select in_space, c.id, unnest(c.added), true from unnest(changes) as c
        on conflict do nothing;

        for change in select * from unnest(changes) as c where c.removed <> '{}' loop
            delete from pgmind._tag as t
            where t.space = in_space and t.memory_id = change.id and t.gained
                and array_position(change.removed, t.tag) is not null;
        end loop;
    end if;
    return query select * from unnest(changes);
end
$$;

create or replace function pgmind._retag_audience(in_space text, in_audience bigint, dry_run boolean, prune boolean)
returns setof pgmind._retagged
language plpgsql as $$
declare
    batch_size constant int := 10000;
    up_to bigint;
    s pgmind._statistics;
    present_basis text;
    last pgmind._tag_pass;
    changed bigint[];
    all_rules jsonb;
    travelled jsonb;
    travelling jsonb;
    batch bigint[];
begin
    if not dry_run then  -- passes take turns on this row, which no other verb needs
        insert into pgmind._tag_pass values (in_space, in_audience, 0, now(), '', false, '{}')
        on conflict (space, audience) do update set pruned = false where false;
    end if;
    up_to := pgmind._last_change(in_space);
    s := pgmind._statistics_of(in_space, in_audience);
    present_basis := s.model || ' ' || (pgmind._settings(in_space)).language;

    select * into last from pgmind._tag_pass as p
    where p.space = in_space and p.audience = in_audience and p.basis = present_basis and (p.pruned or not prune);
    changed := case when found then pgmind._changed_since(last) end;
    if changed = '{}' then
        return;
    end if;

    all_rules := pgmind._tag_rules(
        in_space, in_audience, case when changed is null then '{}' else last.rules end, changed, s.memories
    );
    travelled := pgmind._travelling(last.rules);
    travelling := pgmind._travelling(all_rules);

    for batch in
        select array_agg(numbered.id)
        from (
            select c.id, row_number() over (order by c.id) as n
            from (
                select m.id from pgmind._memory as m
                where changed is null and m.space = in_space and m.audience = in_audience
                union all
                select * from pgmind._affected(in_space, in_audience, changed, travelled, travelling)
                where changed is not null
            ) as c (id)
            cross join pgmind._standing(in_space, c.id) as m
            where m.is_live and m.audience = in_audience and (prune or travelling <> '{}')
        ) as numbered
        group by numbered.n / batch_size
    loop
        return query select * from pgmind._retag_batch(in_space, in_audience, batch, travelling, dry_run, prune);
    end loop;

    if not dry_run then
        update pgmind._tag_pass as p
        set last_change = up_to, passed_at = now(), basis = present_basis, pruned = prune, rules = all_rules
        where p.space = in_space and p.audience = in_audience;
    end if;
end
$$;
$file$;
execute $file$
-- sql/functions/tags/retag.sql
-- Keeps a memory from being deleted while rows that refer to it are written. No row if a delete got there first.
-- Stores and updates don't wait for this lock.
create or replace function pgmind._held(in_space text, in_id bigint) returns table (audience bigint)
language plpgsql rows 1 as $$
begin
    return query
    select m.audience from pgmind._memory as m where m.space = in_space and m.id = in_id for key share skip locked;
end
$$;

create or replace function pgmind._retag(in_space text, agent_id bigint, dry_run boolean, prune boolean)
returns setof pgmind._retagged
language plpgsql as $$
declare
    audience bigint;
begin
    for audience in select unnest((pgmind._statistics_of(in_space, agent_id)).audiences) order by 1 loop
        return query select * from pgmind._retag_audience(in_space, audience, dry_run, prune);
    end loop;
end
$$;

create or replace function pgmind.retag(
    space text default null, dry_run boolean default false, prune boolean default false
)
returns table (id bigint, added text[], removed text[], reasons jsonb)
language plpgsql security definer set search_path = pg_catalog, pg_temp set work_mem = '32MB' as $$
declare
    c constant pgmind._caller := pgmind._authorize(space, 'read');
begin
    if dry_run is not true then
        perform pgmind._authorize(space, 'write');
    end if;
    return query select * from pgmind._retag(c.space, c.agent_id, dry_run is true, prune is true) as r order by r.id;
end
$$;

comment on function pgmind.retag is
'Give memories the tags that their neighbours carry, that their own tags imply or that their text mentions, and say
why. With prune, also remove gained tags that no longer fit. Tags that a caller gave are never removed.';
$file$;
execute $file$
-- sql/functions/tags/rules.sql
/*
Which tags may travel, and which they imply. Only tags that callers gave are counted, and only they vote, so a pass
never feeds on its own output. All of it is worked out for one audience, from what that audience can read.
*/

-- The offsets here keep each lookup a probe by key, however many memories a pass covers.
create or replace function pgmind._standing(in_space text, in_id bigint)
returns table (audience bigint, is_live boolean)
language sql stable as $$
    select m.audience, (m.replaced_at <= pgmind._present() or m.expires_at <= now()) is not true
    from pgmind._memory as m
    where m.space = in_space and m.id = in_id
    offset 0
$$;

create or replace function pgmind._given_tags(in_space text, in_id bigint) returns setof text
language sql stable as $$
    select t.tag from pgmind._tag as t where t.space = in_space and t.memory_id = in_id and not t.gained offset 0
$$;

-- Every tag of a space, at one probe each of _tag_members, which serves only a condition on the tag.
create or replace function pgmind._tags_in(in_space text) returns setof text
language sql stable as $$
    with recursive walk (tag) as (
        select min(t.tag) from pgmind._tag as t where t.space = in_space and t.tag >= ''
        union all
        select (select min(t.tag) from pgmind._tag as t where t.space = in_space and t.tag > w.tag)
        from walk as w
        where w.tag is not null
    )

    select tag from walk where tag is not null
$$;

-- The memories that were given a tag, among those that a reader may see. A null reader is an admin.
create or replace function pgmind._carriers(in_space text, reader bigint, in_tag text)
returns table (id bigint, is_live boolean)
language sql stable as $$
    select t.memory_id, m.is_live
    from pgmind._tag as t
    cross join pgmind._standing(in_space, t.memory_id) as m
    where t.space = in_space and t.tag = in_tag and not t.gained and pgmind._may_read(m.audience, reader)
$$;

-- 2024, 2024-03-01T10:00, Q1-2024, 3/1/24, march-2024, due:15-mar and standup-2024-03-01, but not cve-2024-3094.
create or replace function pgmind._is_date_shaped(tag text) returns boolean
language plpgsql immutable as $$
declare
    year constant text := '(19|20)\d\d';
    month constant text := '(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?'
        '|oct(ober)?|nov(ember)?|dec(ember)?)';
    filler constant text := '(\d\d?(st|nd|rd|th)?|[-/.,_ :+qhwtz]|fy|week|' || month || ')*';
begin
    return tag collate "C" ~ '\d' and tag collate "C" ~* (
        '^([a-z_]+[:=/])?' || filler || '(' || year || '|' || month || ')' || filler || '$'
        || '|' || year || '[-/._]?(0[1-9]|1[0-2])[-/._]?[0-3]\d(?!\d)|^\d\d?([-/])\d\d?[-/]\d\d$'
    );
end
$$;

-- The tags that nearly always come with this one, and how often. The newest carriers decide, which bounds the work
-- and lets a habit change.
create or replace function pgmind._implications(in_space text, in_audience bigint, in_tag text)
returns table (carriers int, implies jsonb)
language plpgsql stable as $$
declare
    sample constant int := 50;
    nearly_always constant float8 := 0.9;
    ids constant bigint[] := array(
        select c.id from pgmind._carriers(in_space, in_audience, in_tag) as c
        where c.is_live
        order by c.id desc
        limit sample
    );
begin
    return query
    select cardinality(ids), jsonb_object_agg(together.tag, round(together.memories::numeric / cardinality(ids), 2))
    from (
        select g.tag, count(*) as memories
        from unnest(ids) as i (id)
        cross join pgmind._given_tags(in_space, i.id) as g (tag)
        where g.tag <> in_tag
        group by g.tag
    ) as together
    -- Less one, as the memory that lacks the tag is no evidence against itself.
    where together.memories >= greatest(pgmind._fewest_carriers(), nearly_always * (cardinality(ids) - 1));
end
$$;

create or replace function pgmind._fewest_carriers() returns int
language sql immutable as $$
    select 3
$$;

/*
What a pass needs to know of a tag, or null for one that is too rare or is a date. `carriers` counts the live ones, if
they are few. All of them number from `low` to `high`, and are counted again only when the limit lies between the two,
so that a tag which is on everything is not counted by every pass. `touched` is how many have changed since `earlier`.
*/
create or replace function pgmind._tag_rule(
    in_space text, in_audience bigint, in_tag text, earlier jsonb, touched bigint, memories bigint,
    stemmer regdictionary
) returns jsonb
language plpgsql stable as $$
declare
    most_carriers constant bigint := greatest(memories / 4, 6);  -- a quarter of a small space would let none travel
    low bigint := earlier -> 'low';
    high bigint := (earlier -> 'high')::bigint + touched;
    newest record;
begin
    select * into newest from pgmind._implications(in_space, in_audience, in_tag);
    if newest.carriers < pgmind._fewest_carriers() or pgmind._is_date_shaped(in_tag) then
        return null;
    elsif earlier is null then
        low := newest.carriers;
        select count(*) into high from pgmind._tag as t where t.space = in_space and t.tag = in_tag;
    end if;
    if low <= most_carriers and most_carriers < high then
        select count(*), count(*) into low, high from pgmind._carriers(in_space, in_audience, in_tag);
    end if;

    return jsonb_strip_nulls(jsonb_build_object(
        'travels', high <= most_carriers, 'implies', newest.implies, 'low', low, 'high', high,
        'phrase', coalesce(earlier ->> 'phrase', pgmind._phrase(in_tag)),
        'terms', coalesce(earlier ->> 'terms', pgmind._tag_terms(in_tag, stemmer)),
        'carriers', case when newest.carriers < 2 * pgmind._most_voters() then newest.carriers end
    ));
end
$$;

-- {tag: rule}: the earlier rules, with those redone that the changed memories bear on. Null redoes them all.
create or replace function pgmind._tag_rules(
    in_space text, in_audience bigint, earlier jsonb, changed bigint[], memories bigint
) returns jsonb
language plpgsql stable as $$
declare
    stemmer constant regdictionary := pgmind._stemmer((pgmind._settings(in_space)).language);
begin
    return (
        with affected (tag, touched) as (
            select tag, 0 from pgmind._tags_in(in_space) as tag where changed is null
            union all
            select g.tag, 1
            from unnest(changed) as c (id)
            cross join pgmind._given_tags(in_space, c.id) as g (tag)
            union all
            -- The space may have outgrown a tag that was too common.
            select r.key, 0 from jsonb_each(earlier) as r where not (r.value -> 'travels')::boolean
        ),

        redone as materialized (
            select a.tag, pgmind._tag_rule(
                in_space, in_audience, a.tag, earlier -> a.tag, sum(a.touched), memories, stemmer
            ) as rule
            from affected as a
            group by a.tag
        )

        select jsonb_strip_nulls(earlier || coalesce(jsonb_object_agg(r.tag, r.rule), '{}')) from redone as r
    );
end
$$;
$file$;
execute $file$
-- sql/functions/tags/signals.sql
-- The three signals. `rules` holds only the tags that may travel, and `ids` are live memories of one audience.

-- {tag: one field of its rule}, for the tags that have it.
create or replace function pgmind._by_tag(rules jsonb, field text) returns jsonb
language sql immutable as $$
    select jsonb_object_agg(r.key, r.value -> field) from jsonb_each(rules) as r where r.value ? field
$$;

create or replace function pgmind._most_voters() returns int
language sql immutable as $$
    select 16
$$;

/*
A vote weighs its cosine to the fifth power. A tag wins in either of two ways:
  - It has a large share of the votes of the neighbours that have tags. One more voter is counted, who votes for
    nothing, so that a few distant neighbours decide nothing.
  - Most of the memories that carry it are neighbours: three or more, or two close ones. So a young tag is not
    outvoted by an old one.
*/
create or replace function pgmind._voted_tags(in_space text, in_audience bigint, ids bigint[], rules jsonb)
returns table (id bigint, tag text, reason jsonb)
language plpgsql stable as $$
declare
    -- Cosines are set against the model's own figure for a question and its answer.
    near constant float8 := (select m.related from pgmind._current_model() as m);
    farthest_voter constant float8 := 0.6 * near;
    lone_voter constant float8 := (1 + near) / 2;  -- from here on, one neighbour is enough
    winning_share constant float8 := 0.41;
    most_of constant float8 := 0.6;
    carriers constant jsonb := pgmind._by_tag(rules, 'carriers');
begin
    return query
    -- By voter, so that each is looked up once, however many memories it is near.
    with heard as (
        select e.id as voter, array_agg(i.id) as ids, array_agg(e.weight) as cosines
        from unnest(ids) as i (id)
        cross join lateral (
            select e.id, e.weight from pgmind._edges_of(in_space, i.id) as e
            where e.weight >= farthest_voter and pgmind._may_read(e.audience, in_audience)
            order by e.weight desc, e.id
            limit pgmind._most_voters()
        ) as e
        group by e.id
    ),

    ballots as materialized (
        select h.ids, h.cosines, array(select g from pgmind._given_tags(in_space, h.voter) as g where rules ? g) as tags
        from heard as h
        cross join pgmind._standing(in_space, h.voter) as m
        where m.is_live
    ),

    -- The null tag tallies the turnout.
    votes as (
        select b.id, b.cosine, b.cosine ^ 5 as weight, unnest(b.tags) collate "C" as tag
        from (
            select b.tags || '{null}' as tags, unnest(b.ids) as id, unnest(b.cosines)::float8 as cosine
            from ballots as b
            where b.tags <> '{}'
        ) as b
    ),

    tallies as (
        select v.id, v.tag, count(*) as voters, count(*) filter (where v.cosine >= near) as near_voters, sum(v.weight)
        from votes as v
        group by v.id, v.tag
        having count(*) > 1 or max(v.cosine) >= lone_voter
    ),

    shares as (
        select t.*, t.sum / (max(t.sum) over (partition by t.id) + near ^ 5) as share from tallies as t
    )

    select s.id, s.tag collate "default", jsonb_build_object(
        'signal', 'neighbours', 'voters', s.voters, 'share', round(s.share::numeric, 2)
    )
    from shares as s
    where s.tag is not null and (
        s.share >= winning_share
        or case when s.voters >= 3 then s.voters else s.near_voters end > most_of * (carriers -> s.tag)::int
    );
end
$$;

-- " Machine-Learning!" is " machine learning ": whole words, so that one phrase can be sought in another.
create or replace function pgmind._phrase(content text) returns text
language sql immutable as $$
    select ' ' || array_to_string(array(
        select word[1] from regexp_matches(
            pgmind._lower(pgmind._unaccented(content)) collate "C",
            pgmind._letter() || '+(?:\+\+|#)?|[' || pgmind._unspaced() || ']', 'g'
        ) as word
    ), ' ') || ' '
$$;

-- The keywords of any text that has the tag's phrase, longest first. A tag of stop words, such as "it", has none and
-- is not sought.
create or replace function pgmind._tag_terms(tag text, stemmer regdictionary) returns text
language sql immutable as $$
    select string_agg(t.term, ' ' order by length(t.term) desc, t.term)
    from pgmind._terms(pgmind._phrase(tag), stemmer) as t
$$;

create or replace function pgmind._cue(rule jsonb) returns text
language sql immutable as $$
    select split_part(rule ->> 'terms', ' ', 1)
$$;

create or replace function pgmind._mentioned_tags(in_space text, ids bigint[], rules jsonb)
returns table (id bigint, tag text, reason jsonb)
language plpgsql stable as $$
declare
    terms_of constant jsonb := pgmind._by_tag(rules, 'terms');
    by_cue constant jsonb := (
        select jsonb_object_agg(c.cue, c.tags)
        from (select pgmind._cue(r.value), jsonb_agg(r.key) from jsonb_each(rules) as r group by 1) as c (cue, tags)
        where c.cue is not null
    );
begin
    return query
    with suspects as materialized (
        select m.id, m.content, array(
            select t.tag
            from (
                select jsonb_array_elements_text(by_cue -> k.term)
                from (select jsonb_object_keys(m.terms)) as k (term)
                where by_cue ? k.term
            ) as t (tag)
            where m.terms ?& string_to_array(terms_of ->> t.tag, ' ')
        ) as tags
        from unnest(ids) as i (id)
        cross join pgmind._by_id(in_space, i.id) as m
    ),

    phrased as materialized (
        select s.id, s.tags, pgmind._phrase(s.content) as phrase from suspects as s where s.tags <> '{}'
    )

    select p.id, t.tag, '{"signal": "phrase"}'::jsonb
    from phrased as p
    cross join unnest(p.tags) as t (tag)
    where strpos(p.phrase, rules -> t.tag ->> 'phrase') > 0;
end
$$;

-- What it takes to make the memories' gained tags those that they have earned. A null reason removes the tag.
create or replace function pgmind._tag_changes(in_space text, in_audience bigint, ids bigint[], rules jsonb)
returns table (id bigint, tag text, reason jsonb)
language sql stable as $$
    with direct (id, tag, reason, gained) as (
        select i.id, t.tag, null::jsonb, t.gained
        from unnest(ids) as i (id)
        cross join lateral (
            select t.tag, t.gained from pgmind._tag as t where t.space = in_space and t.memory_id = i.id offset 0
        ) as t
        union all
        select *, null from pgmind._voted_tags(in_space, in_audience, ids, rules)
        union all
        select *, null from pgmind._mentioned_tags(in_space, ids, rules)
    ),

    evidence as (
        select * from direct
        union all
        select d.id, i.key, jsonb_build_object('signal', 'implied', 'by', d.tag, 'share', i.value), null
        from (
            select distinct d.id, d.tag from direct as d
            where d.gained is not true and (select pgmind._by_tag(rules, 'implies')) ? d.tag
        ) as d
        cross join jsonb_each(rules -> d.tag -> 'implies') as i
        where rules ? i.key
    )

    select e.id, e.tag, (array_agg(e.reason order by e.reason ->> 'signal' desc nulls last, e.reason ->> 'by'))[1]
    from evidence as e
    group by e.id, e.tag
    -- Earned and not yet carried, or gained and no longer earned.
    having count(e.gained) = 0 or count(e.reason) = 0 and bool_and(e.gained)
$$;
$file$;
execute $file$
-- sql/functions/text/english.sql
-- What pgmind knows of English beyond its stemmer. Other languages lose these refinements and nothing else.

-- People ask "what did she buy?" of a memory that says "bought".
create or replace function pgmind._irregular_forms() returns jsonb
language sql immutable as $$
    select '{
        "became": "become", "began": "begin", "begun": "begin", "broke": "break", "broken": "break",
        "brought": "bring", "built": "build", "bought": "buy", "caught": "catch", "children": "child",
        "chose": "choose", "chosen": "choose", "came": "come", "drew": "draw", "drawn": "draw", "drank": "drink",
        "drove": "drive", "driven": "drive", "ate": "eat", "eaten": "eat", "felt": "feel", "found": "find",
        "flew": "fly", "flown": "fly", "forgot": "forget", "forgotten": "forget", "got": "get", "gotten": "get",
        "gave": "give", "given": "give", "went": "go", "gone": "go", "grew": "grow", "grown": "grow",
        "heard": "hear", "held": "hold", "kept": "keep", "knew": "know", "known": "know", "led": "lead",
        "learnt": "learn", "left": "leave", "lost": "lose", "made": "make", "men": "man", "met": "meet",
        "paid": "pay", "people": "person", "rode": "ride", "ridden": "ride", "ran": "run", "said": "say",
        "saw": "see", "seen": "see", "sold": "sell", "sent": "send", "sang": "sing", "sung": "sing",
        "slept": "sleep", "spoke": "speak", "spoken": "speak", "spent": "spend", "swam": "swim", "took": "take",
        "taken": "take", "taught": "teach", "told": "tell", "thought": "think", "threw": "throw", "thrown": "throw",
        "wore": "wear", "worn": "wear", "won": "win", "women": "woman", "wrote": "write", "written": "write"
    }'::jsonb
$$;

-- Stems that a question uses to ask, or to speak of remembering, and that say nothing of its topic.
create or replace function pgmind._filler() returns text[]
language sql immutable as $$
    select '{anyth,chat,convers,could,discuss,ever,happen,kind,know,mani,mention,might,much,often,pleas,recal,rememb,'
        'remind,say,someth,talk,tell,thing,type,would}'::text[]
$$;

-- With a time and nothing but these, a question has no topic: "what did we work on yesterday?"
create or replace function pgmind._activities() returns text[]
language sql immutable as $$
    select '{cover,done,everyth,get,give,go,learn,list,memori,new,note,recap,save,show,store,summar,summari,'
        'summaris,topic,us,work}'::text[]
$$;

-- Whether a text with these terms tells of a change: "we moved the builds to Buildkite".
create or replace function pgmind._tells_of_change(terms jsonb) returns boolean
language sql immutable as $$
    select terms ?| '{anymor,chang,instead,migrat,move,reloc,renam,replac,switch,upgrad}'
$$;

-- The kinds of answer that a question asks for.
create or replace function pgmind._asks_for(query text, out a_time boolean, out a_number boolean, out a_name boolean)
language plpgsql immutable as $$
declare
    words constant text := lower(ltrim(query) collate "C");
begin
    a_time := words like any('{when %,%how long %,%what year%,%what month%,%what day%,%what date%,%which year%,'
        '%which month%,%which day%}'::text[]);
    a_number := words like any('{%how many %,%how much %,%how long %,%how old %,%how often %}'::text[]);
    a_name := words like any('{who %,where %,which %,% name%}'::text[]);
end
$$;

-- What a text is like, whatever the question. Substance, from 0 to 1, is high for long and specific statements.
create or replace function pgmind._traits(
    content text, terms jsonb, length int, has_time boolean,
    out asks boolean, out has_number boolean, out has_name boolean, out substance real
)
language plpgsql immutable as $$
declare
    questions float8 := 0;  -- the share of the text that ends in a question mark
begin
    asks := strpos(content, '?') > 0;
    if asks then
        select sum(length(split_part(translate(piece, '!', '.'), '.', -1)) + 1) / length(content)::float8
        into questions
        from unnest(trim_array(string_to_array(content, '?'), 1)) as piece;
    end if;
    has_number := terms ?| '{two,three,four,five,six,seven,eight,nine,ten,twice}' or content collate "C" ~ '[0-9]';
    has_name := content collate "C" ~ '[a-z,] "?[A-Z][a-z]';
    substance := 0.46 * least(ln(1 + length) / ln(30), 1) + 0.36 * (1 - questions)
        + 0.18 * (has_time or has_number or has_name)::int;
end
$$;
$file$;
execute $file$
-- sql/functions/text/keyword_index.sql
-- Orders a term's postings much as BM25 would. It ignores the space's mean length, which moves, so that a
-- posting's key can always be worked out again from its memory.
create or replace function pgmind._density(occurrences int, length int) returns real
language sql immutable as $$
    select (occurrences::float8 / (length + 8))::real
$$;

-- The speaker's name is indexed too, marked with an @, which starts no term of the text.
create or replace function pgmind._analysed(content text, speaker text, stemmer regdictionary)
returns table (terms jsonb, length int)
language sql stable as $$
    select coalesce(jsonb_object_agg(term, occurrences), '{}'), coalesce(sum(occurrences), 0)::int
    from (
        select term, occurrences from pgmind._terms(content, stemmer)
        union all
        select '@' || term, 0 from pgmind._terms(speaker, stemmer) where speaker is not null
    ) as counted
$$;

create or replace function pgmind._postings_of(in_space text, ids bigint[])
returns table (term text, audience bigint, density real, memory_id bigint)
language sql stable as $$
    select t.key collate "C", m.audience, pgmind._density(t.value::int, m.length), m.id
    from pgmind._memory as m
    cross join jsonb_each(m.terms) as t
    where m.space = in_space and m.id = any(ids)
$$;

-- `sign` is 1 for memories that arrive and -1 for those that leave.
create or replace function pgmind._count_keywords(in_space text, ids bigint[], sign int) returns void
language plpgsql as $$
begin
    insert into pgmind._term as t (space, term, audience, memories)
    select in_space, p.term, p.audience, sign * count(*)
    from pgmind._postings_of(in_space, ids) as p
    group by p.term, p.audience
    on conflict (space, term, audience) do update set memories = t.memories + excluded.memories;

    insert into pgmind._corpus as c (space, audience, memories, total_length)
    select in_space, m.audience, sign * count(*), sign * sum(m.length)
    from pgmind._memory as m
    where m.space = in_space and m.id = any(ids)
    group by m.audience
    on conflict (space, audience) do update
    set memories = c.memories + excluded.memories, total_length = c.total_length + excluded.total_length;
end
$$;

create or replace function pgmind._add_keywords(in_space text, ids bigint[]) returns void
language plpgsql as $$
begin
    insert into pgmind._posting (space, term, audience, density, memory_id)
    select in_space, p.* from pgmind._postings_of(in_space, ids) as p;

    perform pgmind._count_keywords(in_space, ids, 1);
end
$$;

create or replace function pgmind._remove_keywords(in_space text, ids bigint[]) returns void
language plpgsql as $$
declare
    gone record;
begin
    perform pgmind._count_keywords(in_space, ids, -1);

    -- By whole key, a row at a time: as a join it could be planned as a scan of the space.
    for gone in select * from pgmind._postings_of(in_space, ids) loop
        delete from pgmind._posting as p
        where (p.space, p.term, p.audience, p.density, p.memory_id)
            = (in_space, gone.term, gone.audience, gone.density, gone.memory_id);
        delete from pgmind._term as t
        where (t.space, t.term, t.audience, t.memories) = (in_space, gone.term, gone.audience, 0);
    end loop;
end
$$;

create or replace function pgmind._reindex_keywords(in_space text) returns void
language plpgsql as $$
declare
    stemmer constant regdictionary := pgmind._stemmer((pgmind._settings(in_space)).language);
    ids bigint[];
    changed record;
begin
    delete from pgmind._posting where space = in_space;
    delete from pgmind._term where space = in_space;
    update pgmind._corpus set memories = 0, total_length = 0 where space = in_space;

    for ids in select * from pgmind._id_batches(in_space) loop
        for changed in
            select m.id, a.terms, a.length from pgmind._memory as m
            cross join pgmind._analysed(m.content, m.speaker, stemmer) as a
            where m.space = in_space and m.id = any(ids) and (m.terms, m.length) <> (a.terms, a.length)
        loop
            update pgmind._memory as m set terms = changed.terms, length = changed.length
            where m.space = in_space and m.id = changed.id;
        end loop;
        perform pgmind._add_keywords(in_space, ids);
    end loop;
end
$$;
$file$;
execute $file$
-- sql/functions/text/terms.sql
/*
Text to keywords. Postgres's own parser depends on the locale, drops whatever looks like markup and can't split
Chinese, so only its stemmers are used.

    Deploys, café          deploy, cafe
    ERR_CONN_RESET         err_conn_reset, err, conn, reset
    src/getUser.py         src/getuser.py, getuser.py, src, getus, get, user, py
    9f3c2ab41d             9f3c2ab41d, 9f3c2ab
    备份                   备, 份, 备份
*/

-- Regular expression classes, as constants that the planner folds.
create or replace function pgmind._unspaced() returns text
language sql immutable as $$
    -- Thai, Lao, Myanmar, Khmer, kana, Han, Hangul and emoji
    select '\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af'
        '\u2600-\u27bf\U0001f300-\U0001faff\U00020000-\U0003ffff'
$$;

create or replace function pgmind._letter() returns text
language sql immutable as $$
    -- Everything else that is not punctuation, whatever the locale thinks.
    select '[0-9A-Za-z\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u060b\u0620-\u06d3\u06d5-\u0963\u0966-\u0dff'
        '\u0f40-\u0fff\u10a0-\u177f\u1800-\u1fff]'
$$;

-- Without accents and ligatures. Marks stay on other scripts, where they make another letter.
create or replace function pgmind._unaccented(content text) returns text
language sql immutable as $$
    select case when octet_length(content) = length(content) then content else pgmind._normalized(content) end
$$;

-- normalize is quadratic in a run of marks, can't be cancelled, and may turn one character into 18. So it gets pieces.
create or replace function pgmind._normalized(content text) returns text
language plpgsql immutable strict as $$
declare
    size constant int := length(content);
    cut int := size / 2;
begin
    if size > 400 then
        cut := cut + strpos(substr(content, cut + 1, 100), ' ');
        return left(pgmind._normalized(left(content, cut)) || pgmind._normalized(substr(content, cut + 1)), 2 * size);
    end if;
    return normalize(
        regexp_replace(
            replace(translate(normalize(content, nfkd), 'øØłŁđĐıς’', 'oOlLdDiσ'''), 'ß', 'ss') collate "C",
            '([A-Za-zΑ-ω])[\u0300-\u036f]+', '\1', 'g'
        ),
        nfc
    );
end
$$;

create or replace function pgmind._lower(word text) returns text
language sql immutable as $$
    select lower(word collate pgmind._unicode)
$$;

create or replace function pgmind._stemmer(language text) returns regdictionary
language sql stable as $$
    select ('pg_catalog.' || case language when 'simple' then language else language || '_stem' end)::regdictionary
$$;

-- None for a stop word.
create or replace function pgmind._stems(word text, stemmer regdictionary) returns text[]
language sql immutable as $$
    select ts_lexize(stemmer, coalesce(
        case when stemmer = 'pg_catalog.english_stem'::regdictionary
            then pgmind._irregular_forms() ->> pgmind._lower(word)
        end,
        pgmind._lower(word)
    ))
$$;

-- Every character and every pair: scripts without spaces need no dictionary this way.
create or replace function pgmind._grams(run text) returns text[]
language sql immutable as $$
    select array_agg(gram)
    from (select c, c || lead(c) over () from string_to_table(run, null) as c) as pairs (single, pair)
    cross join lateral (values (single), (pair)) as grams (gram)
    where gram is not null
$$;

-- An identifier whole, and the pieces that someone might remember of it.
create or replace function pgmind._identifier_terms(token text, stemmer regdictionary) returns text[]
language plpgsql immutable as $$
declare
    whole constant text := pgmind._lower(token);
    pieces constant text[] := array_remove(string_to_array(translate(token, '_-./:\@+#''', '          '), ' '), '');
    terms text[] := case when pieces <> array[token] then array[whole] end;
    piece text;
    hump text;
begin
    if strpos(whole, '/') > 0 and strpos(split_part(whole, '/', -1), '.') > 0 then
        terms := terms || split_part(whole, '/', -1);
    end if;
    foreach piece in array pieces loop  -- array_append works in place, where joining two arrays copies both
        terms := array_append(terms, (pgmind._stems(piece, stemmer))[1]);
        if length(piece) > 7 and ltrim(piece, '0123456789abcdef') = '' and ltrim(piece, '0123456789') <> '' then
            terms := array_append(terms, left(piece, 7));  -- a hash, as git shortens it
        elsif piece collate "C" ~ '[a-z][A-Z]' then
            foreach hump in array string_to_array(
                regexp_replace(piece collate "C", '([a-z])([A-Z])', '\1 \2', 'g'), ' '
            ) loop
                terms := array_append(terms, (pgmind._stems(hump, stemmer))[1]);
            end loop;
        end if;
    end loop;
    return array_remove(terms, null);
end
$$;

create or replace function pgmind._terms(content text, stemmer regdictionary)
returns table (term text, occurrences int, first_place int)
language sql immutable as $$
    select
        case when length(term) > 64 then left(term, 32) || md5(term) else term end collate "C",
        count(*)::int,
        min(place)::int
    from regexp_matches(
        pgmind._unaccented(content) collate "C",
        pgmind._letter() || '+(?:(?:_+|[-./:\\@'']|://)' || pgmind._letter() || '+)*(?:\+\+|#)?'
            || '|[' || pgmind._unspaced() || ']+',
        'g'
    ) with ordinality as tokens (token, place)
    cross join unnest(case
        when token[1] ~ '^[A-Z]?[a-z]+(?:''(?:[dmst]|ll|re|ve))?$'
            then pgmind._stems(split_part(token[1], '''', 1), stemmer)
        when token[1] ~ ('^[' || pgmind._unspaced() || ']') then pgmind._grams(token[1])
        else pgmind._identifier_terms(token[1], stemmer)
    end) as term
    group by 1
$$;
$file$;
execute $file$
-- sql/functions/time/calendar.sql
-- Calendar arithmetic. The grammar works in local time, and weeks start on Monday.

-- 1 minute, 2 hour, 3 day, 4 weekend, 5 week, 6 fortnight, 7 month, 8 quarter, 9 year, 10 decade
create or replace function pgmind._time_unit(unit int) returns interval
language sql immutable parallel safe as $$
    select ('{1 minute, 1 hour, 1 day, 7 days, 7 days, 14 days, 1 month, 3 months, 1 year, 10 years}'
            ::interval[])[unit]
$$;

-- The calendar unit that holds a moment; for a weekend, the one that ends its week.
create or replace function pgmind._unit_at(unit int, moment timestamp) returns tsrange
language plpgsql immutable parallel safe as $$
declare
    start timestamp := date_trunc(
        ('{minute, hour, day, week, week, week, month, quarter, year, decade}'::text[])[unit], moment);
begin
    return tsrange(start + make_interval(days => case unit when 4 then 5 else 0 end),
                   start + pgmind._time_unit(unit));
end $$;

-- One occurrence of what comes round every week, month or year: it starts `shift` into the cycle and lasts
-- `span`. With `day`, only occurrences that start on that day of the month count (29 February, the 31st).
-- lean: -2 the last that is over, -1 the last that has begun, 0 the nearest,
--        1 the first that is not over, 2 the first that has not begun.
create or replace function pgmind._occurrence(
    cycle text, shift interval, span interval, now timestamp, lean int, day int default null
) returns tsrange
language plpgsql immutable parallel safe as $$
declare
    step interval := pgmind._time_unit(case cycle when 'week' then 5 when 'month' then 7 else 9 end);
    start timestamp;
    earlier tsrange;
    later tsrange;
begin
    if lean = 0 then
        earlier := pgmind._occurrence(cycle, shift, span, now, -1, day);
        later := pgmind._occurrence(cycle, shift, span, now, 1, day);
        return case when now - upper(earlier) <= lower(later) - now then earlier else later end;
    end if;
    for turn in -1..8 loop  -- leap days can be eight years apart
        start := date_trunc(cycle, now) + step * (turn * sign(lean)) + shift;
        if (day is null or date_part('day', start) = day)
           and (case lean when -2 then start + span <= now when -1 then start <= now
                          when 1 then start + span > now else start > now end) then
            return tsrange(start, start + span);
        end if;
    end loop;
    return null;
end $$;

-- A day of the week, or with 7 the weekend.
create or replace function pgmind._weekday_near(weekday int, now timestamp, lean int) returns tsrange
language sql immutable parallel safe as $$
    select pgmind._occurrence('week', make_interval(days => case weekday when 7 then 5 else weekday end),
                              make_interval(days => case weekday when 7 then 2 else 1 end), now, lean)
$$;

-- 1 morning, 2 afternoon, 3 evening, 4 and 5 night, which runs into the next day.
create or replace function pgmind._part_of_day(part int, day timestamp) returns tsrange
language sql immutable parallel safe as $$
    select tsrange(day + make_interval(hours => ('{0, 12, 17, 17, 17}'::int[])[part]),
                   day + make_interval(hours => ('{12, 18, 24, 30, 30}'::int[])[part]))
$$;

create or replace function pgmind._is_one_day(period tsrange) returns boolean
language sql immutable parallel safe as $$
    select upper(period) - lower(period) = interval '1 day'
$$;
$file$;
execute $file$
-- sql/functions/time/context.sql
-- Whether words[first..last], which the grammar read as `shape`, speak of time where they stand.
-- A wrong window does more harm than a missed one, so a form that has another meaning needs support from its
-- neighbours. The comment on each rule shows what it turns away.
create or replace function pgmind._means_time(
    words text[], first int, last int, shape text, now timestamp
) returns boolean
language plpgsql immutable parallel safe as $$
declare
    core text := ltrim(shape, 'sbauFB');  -- without since, before, from, ...
    head int := first;
    word text;           -- the core's first word
    final text := pgmind._bare_word(words[last]);
    article boolean;     -- "the" comes before it
    lead text;           -- the word before that
    follower text := case when pgmind._pause(words[last]) = '' then coalesce(words[last + 1], '') else '' end;
    next text := pgmind._bare_word(follower);
    figures boolean;     -- it starts with a digit
    introduced boolean;  -- by a word that mostly introduces times
    suggested boolean;   -- by a word that often does
    closed boolean;      -- no noun follows that it could be describing
    in_name boolean;     -- it and the next word are capitalised
begin
    if core <> shape then
        head := head + 1;
        while pgmind._bare_word(words[head]) in ('', 'the', 'to', 'of', 'on') loop
            head := head + 1;
        end loop;
    end if;
    word := pgmind._bare_word(words[head]);
    article := coalesce(lower(words[head - 1] collate "C") = 'the', false);
    lead := coalesce(lower(ltrim(words[head - 1 - article::int], '("') collate "C"), '');

    if lead in ('every', 'each') or next = 'of' and word <> 'this' and core = any (
        '{RU, pU, RnU, pnU, ERU, RP, RW, pW, S, U, o, Y}'
    ) then
        return false;  -- every Monday, the last day of the trip
    elsif core in ('T', 'P', 'RP', 'RU') then  -- my last year at school
        return not (word = 'last' and next in ('at', 'in', 'as') and lead in ('my', 'his', 'their', 'our', 'your'));
    elsif core = 'r' then  -- most recently
        return lead not in ('most', 'least', 'more');
    end if;

    figures := ascii(word) between 48 and 57;
    introduced := lead = any ('{in, during, since, until, till, throughout, before, after}')
                  or left(shape, 1) in ('u', 'b') and lead in ('of', 'to');
    suggested := introduced or lead = any ('{on, from, between, by, for, of, over, around, through, at, within, due}');
    closed := next = any ('{"", i, we, you, he, she, they, it, the, a, an, my, our, and, or, but, when, while, with,
                            at, in, on, to, for, about, that, so, as, because, after, before, did, do, what,
                            there, too, -, i''m, i''ve, i''ll, we''re, we''ve, we''ll}');
    in_name := not closed and pgmind._capitalised(follower) and pgmind._capitalised(words[last]);

    if figures and lead = any ('{version, port, ports, id, line, lines, top}') then
        return false;
    elsif core like '%M%' and core not like '%Y%' and words[last + 1] collate "C" ~ '^1[0-9]{3}\M' then
        return false;  -- 5 May 1887 is not the latest 5 May
    elsif figures and head = last and core in ('Mn', 'MY', 'MnY') then  -- 1/2, 24/7, 2024.3.1
        return case core
            when 'Mn' then (introduced and lead <> 'in' or lead in ('on', 'due')) and closed
                           and word not in ('24/7', '1/2', '1/3', '2/3', '1/4', '3/4')
            when 'MY' then suggested and lead not in ('at', 'of', 'on')
            else suggested or word collate "C" ~ '^[0-9]{4}[-/]|[0-9]{4}$'
        end;
    elsif core in ('Y', 'YtY', 'Y&Y', 'YuY') then  -- port 2019, after 2000 ms, grew by 1950
        return (introduced or lead = 'year'
                or suggested and lead not in ('on', 'at', 'over') and (word <> '2000' or core <> 'Y')
                   and left(word, 4)::int - date_part('year', now) between -25 and 10)
           and not article
           and (closed or next in ('was', 'is', 'has', 'his', 'this')
                or next not like '%s' and next not in ('kb', 'mb', 'gb', 'px', 'km', 'people', 'feet', 'usd'))
           and not words[head - 3:head - 2] && '{port, ports, line, lines, timeout, limit}';
    elsif core = 'M' then  -- may I, ask Jan, April Ludgate, in June's desk
        return not in_name and not article and final not like '%''s' and case
            when word in ('january', 'february', 'july', 'september', 'october', 'november', 'december') then true
            when word = 'march' and pgmind._capitalised(words[head]) then suggested
            when length(word) = 3 or word = 'march' then
                introduced and (closed or pgmind._capitalised(words[head]) and lead in ('in', 'since'))
            else introduced and (closed or lead not in ('before', 'after'))
        end;
    elsif core in ('Mn', 'Mo') then  -- you may first, gave April two
        return final not in ('a', 'an') and case
            when head = last then suggested
            when ascii(final) > 57 then suggested and closed or core = 'Mo' and final like '%-%'
            else word not in ('may', 'march', 'mar') or suggested or pgmind._capitalised(words[head])
        end;
    elsif core in ('nM', 'oM') then  -- step 2 may fail, a March day
        return word not in ('a', 'an') and (figures or core = 'oM' and article or suggested)
           and (final not in ('may', 'march', 'mar') or pgmind._capitalised(words[last]) or suggested and closed);
    elsif core in ('RM', 'EM', 'pM', 'RS', 'ES', 'pS', 'RW', 'pW') then  -- this may fail, when I last sat
        return final not in ('may', 'march', 'spring', 'fall', 'sat', 'sun', 'wed')
            or not in_name and lead not in ('i', 'we', 'you', 'he', 'she', 'they')
               and (pgmind._capitalised(words[last]) and final not in ('spring', 'sun')
                    or (closed or pgmind._capitalised(follower)) and (word, final) <> ('this', 'may'));
    elsif core = 'S' then  -- fall back, in spring boot, written in Spring
        return (introduced or article and lead in ('over', 'for')) and not in_name
           and (closed or word not in ('spring', 'fall') and not article)
           and (article or words[head] not like 'Spring%');
    elsif core in ('W', 'WP', 'EW') and word || final not like '%day%' then  -- we sat, on Sun hardware
        return (introduced and lead <> 'in' or lead in ('on', 'by') and word <> 'sun') and closed and not article;
    elsif core in ('W', 'WP', 'EW') then  -- on a Friday, Black Friday, the Sunday Times, Saturday nights
        return lead <> all ('{a, any, first, second, third, black, cyber, good, patch, easter, ash, palm, happy}')
           and (not in_name or lead = 'on') and not (article and next in ('before', 'after'))
           and next not in ('mornings', 'afternoons', 'evenings', 'nights');
    elsif core = 'pU' then  -- the last minute, the next day, most recent year, the previous week before
        return (suggested or word = 'past' or final in ('week', 'weekend', 'month', 'quarter', 'year'))
           and (word <> 'recent' or final like '%s') and (final <> 'minute' or lead = 'in')
           and next not in ('before', 'after') and (word, final) <> ('next', 'day');
    elsif core = 'o' then  -- the 3rd floor
        return figures and article and closed and (lead = 'on' or introduced and lead <> 'in');
    elsif core = 'U' then  -- a weekend class
        return word = 'weekend' and article and lead in ('over', 'during', 'at', 'on', 'since')
           and next not in ('before', 'after');
    end if;

    return case
        when btrim(core, 'oE&tu') = '' then figures and article and closed and lead in ('between', 'from', 'on')
        when core = 'M&M' then (introduced or lead = 'between') and not in_name  -- April and June said
        when core in ('MtM', 'WtW', 'WuW', 'W&W', 'S&S') then suggested         -- open Monday to Friday
        when core in ('K', 'K&K') then suggested and closed and lead not in ('of', 'in')
        when core = 'Q' then suggested or not in_name and words[last] not like '%:'  -- Q1: a question
        when core = 'V' then introduced and closed and not article and pgmind._capitalised(words[head])
        when core = 'X' then article
        when core = 'Wo' or final = 'back' then closed  -- give 2 days back pay
        else true
    end;
end $$;
$file$;
execute $file$
-- sql/functions/time/counted.sql
-- Periods found by counting: 3 days ago, the past few weeks, in two months, the week before 9 June.

-- A length of time, between `shortest` and `longest`: 3 days, a few weeks, 2-3 months, a year and a half.
create or replace function pgmind._read_length(
    shape text, vals int[], out shortest interval, out longest interval, out unit int, out used int
)
language plpgsql immutable parallel safe as $$
declare
    low float8 := vals[1];
    high float8;
    more record;
begin
    if shape ^@ 'nU&nH' then
        unit := vals[2]; low := low + 0.5; used := 5;
    elsif shape ^@ 'nU' then
        unit := vals[2]; used := 2;
    elsif shape ^@ 'n&nHU' then
        unit := vals[5]; low := low + 0.5; used := 5;
    elsif left(shape, 4) in ('ntnU', 'n&nU') and vals[3] > low then
        unit := vals[4]; high := vals[3]; used := 4;
    elsif shape ^@ 'HnU' then
        unit := vals[3]; low := 0.5; used := 3;
    else
        return;
    end if;
    if low < 0 then  -- a vague number holds the most that it can mean
        high := -low;
        low := 2;
    end if;
    shortest := pgmind._time_unit(unit) * low;
    longest := pgmind._time_unit(unit) * coalesce(high, low);
    if unit = 9 and low <> floor(low) then
        unit := 7;
    end if;
    if shape ^@ 'nUnU' or shape ^@ 'nU&nU' then
        used := strpos(substr(shape, 2), 'n');
        more := pgmind._read_length(substr(shape, used + 1), vals[used + 1:]);
        if more.unit < unit then
            shortest := shortest + more.shortest;
            longest := longest + more.longest;
            unit := more.unit;
            used := used + more.used;
        else
            used := 2;
        end if;
    end if;
    if longest is null or longest > interval '150 years' then  -- history, not memory
        used := null;
    end if;
end $$;

-- Where a count from `origin` lands, forwards (1) or backwards (-1). People round weeks and months, so those
-- reach half a unit to each side; days, weekends, quarters and years are the calendar's.
create or replace function pgmind._counted_from(
    origin timestamp, direction int, shortest interval, longest interval, unit int
) returns tsrange
language plpgsql immutable parallel safe as $$
declare
    early timestamp := least(origin + shortest * direction, origin + longest * direction);
    late timestamp := greatest(origin + shortest * direction, origin + longest * direction);
    slack interval := ('{5 minutes, 30 minutes, 0, 0, 3 days, 3 days, 15 days}'::interval[])[unit];
begin
    if unit <= 2 then
        return tsrange(early - slack, late + slack);
    elsif unit between 5 and 7 then
        return tsrange(date_trunc('day', early) - slack, date_trunc('day', late) + slack + interval '1 day');
    end if;
    return range_merge(pgmind._unit_at(unit, early), pgmind._unit_at(unit, late));
end $$;

-- The stretch that ends (-1) or starts (1) now, in whole days unless it is counted in hours or minutes.
create or replace function pgmind._rolling(now timestamp, direction int, span interval, unit int)
returns tsrange
language sql immutable parallel safe as $$
    select case
        when unit <= 2 and direction < 0 then tsrange(now - span, now + interval '1 second')
        when unit <= 2 then tsrange(now, now + span)
        when direction < 0 then tsrange(date_trunc('day', now - span), date_trunc('day', now) + interval '1 day')
        else tsrange(date_trunc('day', now), date_trunc('day', now + span) + interval '1 day')
    end
$$;

-- Three days ago, a week from tomorrow, two weeks before 11 August.
create or replace function pgmind._read_counted(
    shape text, vals int[], now timestamp, lean int, out during tsrange, out used int, out floating boolean
)
language plpgsql immutable parallel safe as $$
declare
    length record := pgmind._read_length(shape, vals);
    link text := substr(shape, length.used + 1, 1);
    origin record;
begin
    used := length.used + 1;
    floating := false;
    if link = 'g' then
        during := pgmind._counted_from(now, -1, length.shortest, length.longest, length.unit);
    elsif link in ('b', 'a', 'F') and substr(shape, used + 1, 1) = 'N' then
        during := pgmind._counted_from(now, case link when 'b' then -1 else 1 end,
                                       length.shortest, length.longest, length.unit);
        used := used + 1;
    elsif link in ('b', 'a', 'F') and length.unit > 2 then
        origin := pgmind._read_period(substr(shape, used + 1), vals[used + 1:], now, lean);
        if origin.during is not null and (link <> 'F' or pgmind._is_one_day(origin.during)) then
            during := pgmind._counted_from(
                case link when 'b' then lower(origin.during) else upper(origin.during) - interval '1 day' end,
                case link when 'b' then -1 else 1 end, length.shortest, length.longest, length.unit);
            used := used + origin.used;
        end if;
    end if;
end $$;

-- The day before yesterday, the Sunday after 25 May, the night before Christmas, the week before last.
create or replace function pgmind._read_adjacent(
    shape text, vals int[], now timestamp, lean int, out during tsrange, out used int, out floating boolean
)
language plpgsql immutable parallel safe as $$
declare
    direction int := case when shape like '_b%' then -1 else 1 end;
    origin record := pgmind._read_period(substr(shape, 3), vals[3:], now, lean);
    edge timestamp := case direction when -1 then lower(origin.during) else upper(origin.during) end;
    other timestamp;
begin
    floating := false;
    if edge is null then
        if shape like 'U_R%' and vals[3] = direction then
            during := pgmind._unit_at(vals[1], now + pgmind._time_unit(vals[1]) * 2 * direction);
            used := 3;
        end if;
        return;
    end if;
    used := 2 + origin.used;
    if shape ^@ 'P' then
        during := pgmind._part_of_day(vals[1], date_trunc('day', edge) + make_interval(days => least(direction, 0)));
    elsif shape ^@ 'W' or vals[1] = 4 then
        during := pgmind._weekday_near(case when shape ^@ 'W' then vals[1] else 7 end, edge,
                                       case direction when -1 then -2 else 1 end);
    elsif vals[1] > 2 then
        other := edge + pgmind._time_unit(vals[1]) * direction;
        during := tsrange(least(edge, other), greatest(edge, other));
    end if;
end $$;
$file$;
execute $file$
-- sql/functions/time/expression.sql
-- The top of the grammar: which family reads a period, and how periods join into an expression.

create or replace function pgmind._read_period(
    shape text, vals int[], now timestamp, lean int, out during tsrange, out used int, out floating boolean
)
language plpgsql immutable parallel safe as $$
declare
    reading record;
begin
    if shape collate "C" ~ '^(E[^r]|[UP]i|[oRp]n?[UWH]i|o[UH]Y|oUR)' then
        reading := pgmind._read_part(shape, vals, now, lean);
        during := reading.during;
    elsif left(shape, 2) in ('Ub', 'Ua', 'Wb', 'Wa', 'Pb', 'Pa') then
        reading := pgmind._read_adjacent(shape, vals, now, lean);
        during := reading.during;
    elsif left(shape, 3) in ('RUb', 'pUb', 'RWb', 'pWb') then  -- the last weekend before 10 April
        reading := pgmind._read_adjacent(substr(shape, 2), vals[2:], now, lean);
        reading.used := reading.used + 1;
        during := reading.during;
    elsif left(shape, 1) in ('n', 'H') and strpos(shape, 'U') > 0 then
        reading := pgmind._read_counted(shape, vals, now, lean);
        during := reading.during;
    end if;
    if during is null and left(shape, 4) collate "C" ~ '^([MSQVKYXo]|[RpW][MSQKo]|W?nM|n[t&u][no]M)' then
        reading := pgmind._read_named(shape, vals, now, lean);
        during := reading.during;
    end if;
    if during is null then
        reading := pgmind._read_relative(shape, vals, now, lean);
        during := reading.during;
    end if;
    used := reading.used;
    floating := reading.floating;
    if substr(shape, used + 1, 1) = 'P' and pgmind._is_one_day(during) then
        during := pgmind._part_of_day(vals[used + 1], lower(during));
        used := used + 1;
    end if;
end $$;

-- A period, or two joined by "to" or "and". It takes in a leading since, before, after or until, and leaves
-- the meaning of that to the caller: a question's window opens, while a statement only mentions the period.
create or replace function pgmind._read_expression(
    shape text, vals int[], now timestamp, lean int, out during tsmultirange, out used int
)
language plpgsql immutable parallel safe as $$
declare
    opener text := case when strpos('sbauFB', left(shape, 1)) > 0 then left(shape, 1) else '' end;
    one_at int := length(opener) + 1;
    two_at int;
    one record;
    two record;
    link text;
begin
    if opener <> '' and substr(shape, 2, 1) = 'N' then  -- between now and Friday
        if substr(shape, 3, 1) not in ('t', 'u', '&') then
            return;
        end if;
        shape := overlay(shape placing 'T' from 2);
        lean := 1;
    end if;
    one := pgmind._read_period(substr(shape, one_at), vals[one_at:], now,
                               case opener when 's' then -1 else lean end);
    if one.during is null or shape like '_r%' and opener <> '' then
        return;
    end if;
    used := length(opener) + one.used;
    link := substr(shape, used + 1, 1);

    if opener in ('', 'F', 'B') and (link in ('t', '&') or link = 'u' and vals[used + 1] = 1) then
        two_at := used + 2;
        two := pgmind._read_period(translate(substr(shape, two_at, 1), 'N', 'T') || substr(shape, two_at + 1),
                                   vals[two_at:], now, lean);
        -- An end without a year takes its place from the other: "11 August to 15 August 2023".
        if two.floating and (link <> '&' or opener = 'B') then
            two := pgmind._read_period(substr(shape, two_at), vals[two_at:], lower(one.during), 1);
        elsif one.floating and not two.floating and substr(shape, two_at, two.used) like '%Y%' then
            one := pgmind._read_period(substr(shape, one_at), vals[one_at:], lower(two.during), -1);
        end if;
        if one.during is not null and two.during is not null then
            used := used + 1 + two.used;
            during := case when link = '&' and opener <> 'B' then tsmultirange(one.during, two.during)
                           else tsmultirange(range_merge(one.during, two.during)) end;
            return;
        end if;
    end if;
    during := multirange(one.during);
end $$;
$file$;
execute $file$
-- sql/functions/time/instant.sql
-- Postgres casts a literal before a function sees it, by the session's TimeZone, and a bare date to its midnight.
create or replace function pgmind.instant(
    value text, time_zone text default null, space text default null, end_of_day boolean default false
) returns timestamptz
language plpgsql stable security definer set search_path = pg_catalog, pg_temp as $$
declare
    zone constant text := pgmind._callers_zone(time_zone, space);
begin
    return pgmind._read_instant(
        case when end_of_day and length(value) = 10 then value || ' 23:59:59.999999' else value end, zone
    );
exception when data_exception then
    perform pgmind._fail('invalid', left(sqlerrm, 200), 'Write it as 2026-08-01 or 2026-08-01T09:30:00+02:00.');
end $$;

comment on function pgmind.instant is
    'ISO 8601 text as a timestamptz, whatever the session''s TimeZone: with no offset, it is in time_zone (default: '
    'the space''s). A bare date is its midnight, or with end_of_day its last instant, which suits recall''s until.';
$file$;
execute $file$
-- sql/functions/time/lexicon.sql
-- The words that speak of time. Each maps to a token: a letter for its kind, then its value.
--
--   n number (negative: vague)   U unit (see _time_unit)    R last, this, next    b before      F from
--   o ordinal                    W weekday, Monday = 0      p the past, the next  a after       B between
--   Y year                       M month                    E early, mid, late    s since       t to
--   X decade                     S season, Q quarter and    H half                u until       & and, or
--   T today, yesterday, ...      V half-year: first month   g ago                 i in, of      - filler
--   P part of a day              K holiday, as mmdd         r recently            N now
--   D weekday, in the plural     e start, end: E if "of" follows                  _ on, than
--
-- A phrase's kinds make a string, its shape: "8th of May, 2023" is 'oMY', with the values {8,5,2023}.
-- The grammar matches on prefixes of shapes, which needs no regular expression.
create or replace function pgmind._time_lexicon() returns jsonb
language sql immutable parallel safe as $$
    select '{
        "a":"n1", "an":"n1", "one":"n1", "two":"n2", "three":"n3", "four":"n4", "five":"n5", "six":"n6",
        "seven":"n7", "eight":"n8", "nine":"n9", "ten":"n10", "eleven":"n11", "twelve":"n12",
        "thirteen":"n13", "fourteen":"n14", "fifteen":"n15", "sixteen":"n16", "seventeen":"n17",
        "eighteen":"n18", "nineteen":"n19", "twenty":"n20", "thirty":"n30", "forty":"n40", "fifty":"n50",
        "sixty":"n60", "seventy":"n70", "eighty":"n80", "ninety":"n90",
        "couple":"n-3", "few":"n-5", "several":"n-7", "half":"H0",

        "first":"o1", "second":"o2", "third":"o3", "fourth":"o4", "fifth":"o5", "sixth":"o6",
        "seventh":"o7", "eighth":"o8", "ninth":"o9", "tenth":"o10", "eleventh":"o11", "twelfth":"o12",
        "thirteenth":"o13", "fourteenth":"o14", "fifteenth":"o15", "sixteenth":"o16", "seventeenth":"o17",
        "eighteenth":"o18", "nineteenth":"o19", "twentieth":"o20", "thirtieth":"o30", "final":"o-1",

        "minute":"U1", "minutes":"U1", "min":"U1", "mins":"U1", "hour":"U2", "hours":"U2", "hr":"U2",
        "hrs":"U2", "day":"U3", "days":"U3", "nights":"U3", "weekend":"U4", "weekends":"U4", "week":"U5",
        "weeks":"U5", "wk":"U5", "wks":"U5", "fortnight":"U6", "month":"U7", "months":"U7", "quarter":"U8",
        "quarters":"U8", "year":"U9", "years":"U9", "yr":"U9", "yrs":"U9", "decade":"U10", "decades":"U10",

        "monday":"W0", "mon":"W0", "tuesday":"W1", "tue":"W1", "tues":"W1", "wednesday":"W2", "wed":"W2",
        "thursday":"W3", "thu":"W3", "thur":"W3", "thurs":"W3", "friday":"W4", "fri":"W4",
        "saturday":"W5", "sat":"W5", "sunday":"W6", "sun":"W6",
        "mondays":"D0", "tuesdays":"D1", "wednesdays":"D2", "thursdays":"D3", "fridays":"D4",
        "saturdays":"D5", "sundays":"D6",

        "january":"M1", "jan":"M1", "february":"M2", "feb":"M2", "march":"M3", "mar":"M3", "april":"M4",
        "apr":"M4", "may":"M5", "june":"M6", "jun":"M6", "july":"M7", "jul":"M7", "august":"M8", "aug":"M8",
        "september":"M9", "sep":"M9", "sept":"M9", "october":"M10", "oct":"M10", "november":"M11",
        "nov":"M11", "december":"M12", "dec":"M12",

        "spring":"S3", "summer":"S6", "autumn":"S9", "fall":"S9", "winter":"S0",
        "q1":"Q1", "q2":"Q4", "q3":"Q7", "q4":"Q10", "h1":"V1", "h2":"V7",
        "christmas":"K1225", "xmas":"K1225", "halloween":"K1031",

        "yesterday":"T-1", "today":"T0", "tomorrow":"T1", "tmrw":"T1", "now":"N0",
        "recently":"r30", "lately":"r30",
        "morning":"P1", "afternoon":"P2", "evening":"P3", "night":"P4", "tonight":"P5",

        "last":"R-1", "previous":"R-1", "this":"R0", "current":"R0", "next":"R1", "coming":"R1",
        "upcoming":"R1", "past":"p-1", "recent":"p-3", "ago":"g0", "back":"g0",
        "early":"E1", "mid":"E2", "late":"E3", "earlier":"E4", "later":"E5",
        "beginning":"e1", "start":"e1", "middle":"e2", "end":"e3", "rest":"e5", "starting":"e1",
        "commencing":"e1",

        "before":"b0", "prior":"b0", "after":"a0", "since":"s0", "until":"u1", "till":"u1", "til":"u1",
        "by":"u0", "from":"F0", "between":"B0", "to":"t0", "through":"t0", "thru":"t0", "-":"t0", "–":"t0",
        "and":"&0", "or":"&0", "in":"i0", "of":"-0", "the":"-0", "on":"_0", "than":"_0"
    }'::jsonb
$$;

-- Whether a text is worth reading: a few substring searches that every time expression passes.
create or replace function pgmind._may_name_time(lowered text) returns boolean
language sql immutable parallel safe as $$
    select lowered collate "C" like any (
               '{%day%, %week%, %month%, %year%, "% ago%", %night%, %morning%, %noon%, %evening%, %tomorrow%, %tmrw%,
                 %recent%, %lately%, %quarter%, %decade%, %hour%, %minute%, %uary%, %march%, %april%, %may%,
                 %june%, %july%, %august%, %tember%, %october%, %vember%, %cember%, %spring%, %summer%,
                 %autumn%, %fall%, %winter%, %tmas%, %xmas%, %halloween%}'::text[])
        or lowered collate "C" ~ '[0-9]([0-9]{3}|/|st|nd|rd|th|[hdw]\M)|[qh][1-4]'
        or lowered collate "C" like any (
               '{%jan%, %feb%, %mar%, %apr%, %jun%, %jul%, %aug%, %sep%, %oct%, %nov%, %dec%, %mon%, %tue%,
                 %wed%, %thu%, %fri%, %sat%, %sun%, %mins%, %hr%, %wk%, %yr%}'::text[])
           and lowered collate "C" ~ ('\m(jan|feb|mar|apr|ju[nl]|aug|sept?|oct|nov|dec|mon|tues?|wed|thur?s?|fri|sat|sun'
                                      '|mins|(hr|wk|yr)s?)\M')
$$;

create or replace function pgmind._capitalised(word text) returns boolean
language sql immutable parallel safe as $$
    select ascii(word) between 65 and 90
$$;

-- The punctuation that ends a word, or ''.
create or replace function pgmind._pause(word text) returns text
language sql immutable parallel safe as $$
    select case when strpos('.,?!;:)', right(word, 1)) > 0 then right(word, 1) else '' end
$$;

-- A word as the lexicon spells it. Only ASCII is folded, so that the database's locale plays no part.
create or replace function pgmind._bare_word(word text) returns text
language sql immutable parallel safe as $$
    select lower(btrim(word, '.,?!;:()"''*[]') collate "C")
$$;
$file$;
execute $file$
-- sql/functions/time/mentioned_days.sql
-- The days that a memory's own text refers to, or null. "Since May" and "by Friday" mention May and Friday;
-- "recently" and anything longer than a year are too vague to count.
create or replace function pgmind._mentioned_days(content text, said_on date) returns datemultirange
language plpgsql immutable parallel safe as $$
declare
    reading record;
    period tsrange;
    days datemultirange;
begin
    if (pgmind._may_name_time(lower(content collate "C")) and said_on < date '10000-01-01'
        and pgmind._on_calendar(said_on)) is not true then
        return null;
    end if;
    reading := pgmind._scan_time(pgmind._time_words(content), said_on + time '12:00', false);
    for i in 1..coalesce(cardinality(reading.periods), 0) loop
        continue when reading.shapes[i] = 'r';
        for period in select unnest(reading.periods[i]) loop
            continue when upper(period) - lower(period) > interval '366 days';
            -- A night belongs to the day on which it began.
            days := coalesce(days, '{}') + multirange(daterange(
                lower(period)::date,
                greatest(lower(period)::date, (upper(period) - interval '6 hours 1 second')::date), '[]'));
        end loop;
    end loop;
    return days;
end $$;
$file$;
execute $file$
-- sql/functions/time/named.sql
-- Periods named on the calendar: 8 May 2023, May 8-10, the 21st, last June, summer 2022, Q3, 2019, the 1990s.
--
-- Every reader of the grammar takes the shape and values of the tokens ahead (see lexicon.sql), the local time
-- and a lean (see _occurrence). It gives the period, or null, and the number of tokens `used`. A `floating`
-- period, such as "June", got its place from the lean alone, so a neighbour may still move it.
create or replace function pgmind._read_named(
    shape text, vals int[], now timestamp, lean int, out during tsrange, out used int, out floating boolean
)
language plpgsql immutable parallel safe as $$
declare
    form text := translate(shape, 'o', 'n');
    year int;
    month int;
    day int;
    last_day int;
    span interval := '1 day';
    shift interval;
    start timestamp;
    taken int;
begin
    used := 0;
    floating := true;
    if left(form, 2) in ('RM', 'RS', 'RQ', 'RK', 'pM', 'pS', 'pK') then
        lean := 2 * sign(vals[1]);
        year := case when vals[1] = 0 and form not like '_S%' then date_part('year', now) end;
        used := 1;
        floating := false;
    elsif left(form, 2) in ('YM', 'YQ', 'YV') and form not like 'YM%Y%' then
        year := vals[1];
        used := 1;
    elsif left(form, 3) in ('WMn', 'WnM') or shape ^@ 'Wo' then
        used := 1;  -- the date outranks its weekday
    end if;
    if used = 1 then
        form := substr(form, 2);
        vals := vals[2:];
    end if;

    if left(form, 4) in ('Mntn', 'Mn&n', 'Mnun') and substr(form, 5, 1) not in ('M', 'U') and vals[4] > vals[2]
       and vals[4] <= 31 then
        month := vals[1]; day := vals[2]; last_day := vals[4]; taken := 4;
    elsif left(form, 4) in ('ntnM', 'n&nM', 'nunM') and vals[3] > vals[1] and vals[3] <= 31 then
        month := vals[4]; day := vals[1]; last_day := vals[3]; taken := 4;
    elsif form ^@ 'Mn' and not form ^@ 'MnU' then
        month := vals[1]; day := vals[2]; taken := 2;
    elsif form ^@ 'nM' and (not form ^@ 'nMn' or form ^@ 'nMnU') then  -- room 12 May 5th is on the 5th
        month := vals[2]; day := vals[1]; taken := 2;
    elsif form ^@ 'K' then
        month := vals[1] / 100; day := vals[1] % 100; taken := 1;
    elsif left(form, 1) in ('M', 'S', 'Q', 'V') then
        month := vals[1]; taken := 1;
        span := make_interval(months => case left(form, 1) when 'M' then 1 when 'V' then 6 else 3 end);
    elsif left(form, 1) in ('Y', 'X') then
        during := pgmind._unit_at(case when form ^@ 'Y' then 9 else 10 end, make_date(vals[1], 1, 1));
        used := 1;
        floating := false;
        return;
    elsif substr(shape, used + 1, 1) = 'o' and vals[1] between 1 and 31 then
        floating := not (form ^@ 'nRU' and vals[3] = 7);  -- the 20th of next month
        during := pgmind._occurrence(
            'month', make_interval(days => vals[1] - 1), span,
            case when floating then now else date_trunc('month', now) + make_interval(months => vals[2]) end,
            case when floating then lean else 1 end, vals[1]);
        used := used + case when floating then 1 else 3 end;
        return;
    else
        return;
    end if;

    if substr(form, taken + 1, 1) = 'Y' then
        year := vals[taken + 1];
        taken := taken + 1;
    elsif substr(form, taken + 1, 2) = 'RU' and vals[taken + 2] = 9 then
        year := date_part('year', now) + vals[taken + 1];
        taken := taken + 2;
    end if;
    used := used + taken;
    if month > 12 or month = 0 and not form ^@ 'S' then
        return;
    end if;

    shift := make_interval(months => month - 1, days => coalesce(day - 1, 0));
    span := span * coalesce(last_day - day + 1, 1);
    if year is null then
        during := pgmind._occurrence('year', shift, span, now, lean, day);
    else
        start := timestamp '2000-01-01' + make_interval(years => year - 2000) + shift;
        during := case when day is null or date_part('day', start) = day then tsrange(start, start + span) end;
        floating := false;
    end if;
end $$;
$file$;
execute $file$
-- sql/functions/time/numerals.sql
-- Tokens for the words that the lexicon cannot list: 14, 8th, 2023, 1990s, 2026-03-14, 3/14, mid-March.

create or replace function pgmind._numeral_token(word text) returns text
language plpgsql immutable parallel safe as $$
declare
    suffix text := ltrim(word, '0123456789');
    digits text := left(word, length(word) - length(suffix));
begin
    return case
        when length(digits) = 4 and left(digits, 2) in ('19', '20') then
            case when suffix = '' then 'Y' when suffix = 's' and right(digits, 1) = '0' then 'X' end
        when length(digits) between 1 and 3 then
            case when suffix = '' then 'n' when suffix in ('st', 'nd', 'rd', 'th') then 'o' end
    end || digits;
end $$;

-- A date in figures, as the tokens of the same date in words. Where both orders are possible, the month
-- comes first with slashes or hyphens (01/02/2024 is 2 January) and the day with dots (1 February).
create or replace function pgmind._figures_tokens(shape text, parts text[], mark text) returns text[]
language plpgsql immutable parallel safe as $$
declare
    a int := parts[1];
    b int := parts[2];
    year int := parts[3];
begin
    if shape = 'nnn' and mark = '/' and length(parts[3]) = 2 then
        year := year + case when year < 70 then 2000 else 1900 end;
        shape := 'nnY';
    end if;
    if shape = 'nnY' or shape = 'nn' and mark = '/' then
        return case when a > 12 or mark = '.' and b <= 12 then array['M' || b, 'n' || a]
                    else array['M' || a, 'n' || b] end
            || case when year is not null then array['Y' || year] end;
    end if;
    return case
        when shape = 'Ynn' then array['M' || b, 'n' || parts[3], 'Y' || a]
        when mark = '.' then null
        when shape = 'Yn' then array['M' || b, 'Y' || a]
        when shape = 'nY' then array['M' || a, 'Y' || b]
        when shape = 'YY' then array['Y' || a, 't0', 'Y' || b]
        when shape = 'nn' then array['n' || a, 't0', 'n' || b]
    end;
end $$;

-- A joined word counts only if every part does, which rules out paths, ids and most versions.
create or replace function pgmind._compound_tokens(word text) returns text[]
language plpgsql immutable parallel safe as $$
declare
    mark text;
    parts text[];
    part text;
    token text;
    tokens text[];
    shape text := '';
begin
    token := pgmind._numeral_token(word);
    if token is not null then
        return array[token];
    elsif ltrim(word, '0123456789') in ('h', 'd', 'w') and length(word) <= 4 and word <> '3d' then  -- 24h, 7d
        return array['n' || left(word, -1), case right(word, 1) when 'h' then 'U2' when 'd' then 'U3' else 'U5' end];
    end if;
    word := case when word like '____-__-__t__:%' then left(word, 10) else replace(word, '–', '-') end;
    mark := case when word like '%/%' then '/' when word like '%-%' then '-' else '.' end;
    parts := string_to_array(word, mark);
    foreach part in array parts loop
        token := coalesce(pgmind._time_lexicon() ->> part, pgmind._numeral_token(part));
        if token is null then
            return null;
        end if;
        tokens := tokens || token;
        shape := shape || left(token, 1);
    end loop;
    if cardinality(parts) > 1 and btrim(word, '0123456789' || mark) = '' then
        return case when cardinality(parts) <= 3 then pgmind._figures_tokens(shape, parts, mark) end;
    end if;
    return case when shape = 'oo'
                then array[tokens[1], 't0', tokens[2]] else tokens end;
end $$;
$file$;
execute $file$
-- sql/functions/time/parts.sql
-- Parts of a period: early June, the end of last year, the last week of July, the first half of 2024.

-- 1, 2, 3: the early, middle and late third, in whole days or months. 4, 5: before and after now.
create or replace function pgmind._portion(portion int, whole tsrange, now timestamp) returns tsrange
language plpgsql immutable parallel safe as $$
declare
    days int := upper(whole)::date - lower(whole)::date;
    third interval := case when days >= 89 then make_interval(months => round(days / 91.3)::int)
                           else make_interval(days => days / 3) end;
begin
    return case
        when days < 3 or portion > 3 and not whole @> now then whole
        when portion = 1 then tsrange(lower(whole), lower(whole) + third)
        when portion = 2 then tsrange(lower(whole) + third, upper(whole) - third)
        when portion = 3 then tsrange(upper(whole) - third - make_interval(days => (days = 7)::int), upper(whole))
        when portion = 4 then whole * tsrange(null, date_trunc('day', now) + interval '1 day')
        else whole * tsrange(date_trunc('day', now), null)
    end;
end $$;

-- The nth (or with -1 the last) `count` units, weekday or half of a period.
create or replace function pgmind._nth_part(nth int, count int, kind text, value int, whole tsrange)
returns tsrange
language plpgsql immutable parallel safe as $$
declare
    days int := upper(whole)::date - lower(whole)::date;
    span interval;
    part tsrange;
begin
    if kind = 'W' or kind = 'U' and value = 4 then
        part := pgmind._weekday_near(
            case kind when 'W' then value else 7 end,
            case when nth < 0 then upper(whole) - interval '1 day'
                 else lower(whole) + make_interval(weeks => nth - 1) end,
            case when nth < 0 then -1 else 1 end);
        return case when part && whole then part end;
    end if;
    span := case when kind = 'U' then pgmind._time_unit(value) * count
                 when days >= 180 then make_interval(months => round(days / 60.9)::int)
                 else make_interval(days => (days + 1) / 2) end;
    if span * abs(nth) > interval '150 years' then
        return null;
    end if;
    return nullif(whole * case when nth < 0 then tsrange(upper(whole) - span, upper(whole))
                               else tsrange(lower(whole) + span * (nth - 1), lower(whole) + span * nth) end,
                  'empty');
end $$;

create or replace function pgmind._read_part(
    shape text, vals int[], now timestamp, lean int, out during tsrange, out used int, out floating boolean
)
language plpgsql immutable parallel safe as $$
declare
    skip int := case when shape ^@ 'EtE' then 3 when shape ^@ 'E' then 1
                     when shape like 'o_Y%' or shape like 'oUR%' then 2
                     else strpos(shape, 'i') end;
    counted boolean := shape like '_n%';
    whole record := pgmind._read_period(substr(shape, skip + 1), vals[skip + 1:], now, lean);
begin
    if whole.during is null then
        return;
    end if;
    used := skip + whole.used;
    floating := whole.floating;
    if shape ^@ 'E' then
        during := range_merge(pgmind._portion(vals[1], whole.during, now),
                              pgmind._portion(vals[skip], whole.during, now));  -- mid to late June
    elsif shape ^@ 'oUR' and (vals[2] not in (5, 8) or vals[4] is distinct from 9) then
        return;  -- "my first day last week", unlike "the third quarter last year"
    elsif shape ^@ 'Pi' then
        during := case when pgmind._is_one_day(whole.during)
                       then pgmind._part_of_day(vals[1], lower(whole.during)) end;
    elsif shape ^@ 'Ui' then  -- the week of 9 June, the month of May
        during := case when vals[1] > 3 and pgmind._is_one_day(whole.during)
                            then pgmind._unit_at(vals[1], lower(whole.during))
                       when vals[1] = 7 then whole.during end;
    elsif shape ^@ 'o' or vals[1] = -1 then
        during := pgmind._nth_part(vals[1], case when counted then abs(vals[2]) else 1 end,
                                   substr(shape, 2 + counted::int, 1), vals[2 + counted::int], whole.during);
    end if;
end $$;
$file$;
execute $file$
-- sql/functions/time/relative.sql
-- Periods placed by today: yesterday, last night, this week, the past 3 days, on Monday, recently.
create or replace function pgmind._read_relative(
    shape text, vals int[], now timestamp, lean int, out during tsrange, out used int, out floating boolean
)
language plpgsql immutable parallel safe as $$
declare
    today timestamp := date_trunc('day', now);
    head text := left(shape, 2);
    length record;
begin
    used := 2;
    floating := false;
    if shape ^@ 'T' then
        during := pgmind._unit_at(3, today + make_interval(days => vals[1]));
        used := 1;
    elsif shape ^@ 'r' then
        during := pgmind._rolling(now, -1, make_interval(days => vals[1]), 3);
        used := 1;
    elsif (shape ^@ 'WRU' or shape ^@ 'WiRU') and vals[strpos(shape, 'U')] = 5 then
        used := strpos(shape, 'U');
        during := pgmind._unit_at(3, date_trunc('week', now) + make_interval(days => 7 * vals[used - 1] + vals[1]));
    elsif shape ^@ 'RUW' and vals[2] = 5 then
        during := pgmind._unit_at(3, date_trunc('week', now) + make_interval(days => 7 * vals[1] + vals[3]));
        used := 3;
    elsif head = 'RW' and vals[1] = 0 then
        during := pgmind._unit_at(3, date_trunc('week', now) + make_interval(days => vals[2]));
    elsif head in ('RW', 'pW') then
        during := pgmind._weekday_near(vals[2], now, 2 * sign(vals[1])::int);
    elsif head = 'pU' and vals[2] = 4 then
        during := pgmind._weekday_near(7, now, 2 * sign(vals[1])::int);
    elsif head = 'pU' then  -- "recent weeks" holds its count as its value
        during := pgmind._rolling(now, sign(vals[1])::int, pgmind._time_unit(vals[2]) * abs(vals[1]), vals[2]);
    elsif head = 'RU' and vals[2] in (2, 6) and vals[1] <> 0 then
        during := pgmind._rolling(now, vals[1], pgmind._time_unit(vals[2]), vals[2]);
    elsif head = 'RU' and vals[2] > 3 then  -- "last minute" and "last day" mean something else
        during := pgmind._unit_at(vals[2], now + pgmind._time_unit(vals[2]) * vals[1]);
    elsif head in ('Rn', 'pn', 'pH') then
        length := pgmind._read_length(substr(shape, 2), vals[2:]);
        used := 1 + length.used;
        if used is not null and vals[1] <> 0 then
            during := pgmind._rolling(now, sign(vals[1])::int, length.longest, length.unit);
        end if;
    elsif head = 'RP' and (vals[1] = 0 or vals[1] = -1 and vals[2] >= 3) then
        during := pgmind._part_of_day(vals[2], today + make_interval(days => vals[1]));
    elsif shape ^@ 'P' and vals[1] = 5 then  -- in the small hours, tonight began yesterday
        during := pgmind._part_of_day(5, date_trunc('day', now - interval '4 hours'));
        used := 1;
    elsif shape ^@ 'W' then  -- on a Monday, "on Monday" is not today
        during := pgmind._weekday_near(vals[1], now, 2 * lean);
        used := 1;
        floating := true;
    elsif shape ^@ 'nDg' and vals[1] > 0 then  -- three Fridays ago
        during := pgmind._weekday_near(vals[2], now - make_interval(weeks => vals[1] - 1), -2);
        used := 3;
    elsif shape ^@ 'U' and vals[1] = 4 then
        during := pgmind._weekday_near(7, now, lean);
        used := 1;
    elsif head = 'in' and lean > 0 then  -- without a future tense, "in 3 days" is how long it took
        length := pgmind._read_length(substr(shape, 2), vals[2:]);
        used := 1 + length.used;
        if used is not null then
            during := pgmind._counted_from(now, 1, length.shortest, length.longest, length.unit);
        end if;
    end if;
end $$;
$file$;
execute $file$
-- sql/functions/time/scan.sql
-- One pass over a text: runs of time words become tokens, the grammar reads them, and the context confirms.

create or replace function pgmind._time_words(content text) returns text[]
language sql immutable parallel safe as $$
    select string_to_array(
        replace(replace(replace(replace(replace(replace(replace(replace(content,
            e'\n', ' '), e'\r', ' '), e'\t', ' '), '—', ' '), e'\u00a0', ' '), '’', ''''), '“', '"'), '”', '"'), ' ')
$$;

-- The first eight expressions among the words, each with its shape and its first and last word.
-- A question leans to the past unless it says "will" or asks what is coming; a statement follows its tense.
create or replace function pgmind._scan_time(
    words text[], now timestamp, is_question boolean,
    out periods tsmultirange[], out shapes text[], out hourly boolean[], out firsts int[], out lasts int[]
)
language plpgsql immutable parallel safe as $$
declare
    max_expressions constant int := 8;
    max_run constant int := 24;
    attempts_left int := 2000;  -- bounds the work on text made of time words
    says_will constant boolean := words && '{will, Will}';
    place int := 0;
    raw text;
    word text;
    previous text;
    token text;
    tokens text[];
    pause text := '';           -- the punctuation after the run's last word
    shape text := '';
    vals int[];
    starts int[];
    ends int[];
    rest text;
    size int;
    at int;
    reading record;
    lean int;
begin
    foreach raw in array words || '.'::text loop
        place := place + 1;
        word := pgmind._bare_word(raw);
        token := pgmind._time_lexicon() ->> word;
        if token is null then
            tokens := case
                when word like '%''s' then array[coalesce(pgmind._time_lexicon() ->> left(word, -2),
                                                          pgmind._numeral_token(replace(word, '''', '')))]
                when (ascii(word) between 48 and 57 or word like '%-%') and length(word) <= 35
                    then pgmind._compound_tokens(word) end;
            token := tokens[1];
            continue when token is null and (shape = '' or raw = '');
        else
            tokens := array[token];
        end if;

        -- A run ends at any other word, and at punctuation but for that of "Monday, Oct. 2, 2023".
        if shape <> '' and (token is null or length(shape) >= max_run or pause <> '' and not (
               pause = ',' and (token ^@ 'Y' and right(shape, 1) in ('n', 'o', 'M', 'S', 'Q')
                                or right(shape, 1) = 'W' and left(token, 1) in ('M', 'n', 'o'))
               or pause = '.' and right(shape, 1) in ('M', 'W') and length(previous) <= 4 and previous <> 'may'
                  and left(token, 1) in ('n', 'o', 'Y'))) then
            at := 1;
            while btrim(substr(shape, at), 'nRpEeHgNbasuFBt&i_') <> '' loop
                attempts_left := attempts_left - 1;
                size := null;
                rest := substr(shape, at);
                if rest collate "C" !~ '^([t&gNe_D]|i[^n]|n[^UMDt&u])' and (at = 1 or starts[at] > ends[at - 1]) then
                    lean := case when rest in ('T', 'r', 'RU', 'nU', 'nUg', 'RW') then -1
                                 when not is_question then least(pgmind._tense(words, starts[at]), 1)
                                 when says_will and pgmind._tense(words, starts[at]) = 2 then 1
                                 when pgmind._asks_ahead(words, starts[at], rest) then 1 else -1 end;
                    reading := pgmind._read_expression(rest, vals[at:], now, lean);
                    if reading.during is not null then
                        size := reading.used;
                        if pgmind._means_time(words, starts[at], ends[at + size - 1], left(rest, size), now)
                        then
                            periods := periods || reading.during;
                            shapes := shapes || left(rest, size);
                            hourly := hourly || coalesce(
                                vals[at + nullif(strpos(left(rest, size), 'U'), 0) - 1] <= 2 and left(rest, size) not like '%Ui%', false);
                            firsts := firsts || starts[at];
                            lasts := lasts || ends[at + size - 1];
                        end if;
                    elsif left(rest, 3) in ('MnY', 'nMY', 'MoY', 'oMY') then
                        size := 3;  -- 30 February 2023 is not February 2023
                    end if;
                end if;
                if attempts_left = 0 or cardinality(periods) = max_expressions then
                    return;
                end if;
                at := at + coalesce(size, 1);
            end loop;
            shape := '';
        end if;
        continue when token is null or shape = '' and word in ('the', 'on', 'and', 'or');

        if shape = '' then
            vals := '{}'; starts := '{}'; ends := '{}';
            previous := lower(words[place - 1] collate "C");
        end if;
        foreach token in array tokens loop
            token := pgmind._token_in_context(token, word, previous, shape, vals[length(shape)]);
            if token ^@ '<' then  -- it absorbs the token before
                size := length(shape);
                shape := left(shape, -1) || substr(token, 2, 1);
                vals[size] := substr(token, 3);
                ends[size] := place;
            elsif token <> '-0' then
                if token ^@ '+' then  -- "the end of the month" means this month
                    shape := shape || 'R'; vals := vals || 0; starts := starts || place; ends := ends || place;
                    token := substr(token, 2);
                end if;
                shape := shape || left(token, 1);
                vals := vals || substr(token, 2)::int;
                starts := starts || place;
                ends := ends || place;
            end if;
        end loop;
        previous := word;
        pause := pgmind._pause(raw);
    end loop;
end $$;

-- A token as the one before it changes it. '<' puts it in that one's place, and '+' puts "this" before it.
create or replace function pgmind._token_in_context(
    token text, word text, previous text, shape text, last_value int
) returns text
language sql immutable parallel safe as $$
    select case
        when word = 'of' then case when previous = 'as' then 'u0'
                                   when right(shape, 1) = 'e' then '<E' || last_value::text
                                   when right(shape, 1) in ('U', 'W', 'H', 'P') then 'i0' else token end
        when token ^@ 'n-' and previous = 'a' and right(shape, 1) = 'n' then '<' || token
        when left(token, 1) in ('n', 'o') and right(shape, 1) = 'n' and last_value in (20, 30, 40, 50, 60, 70, 80, 90)
             and length(token) = 2 and ascii(word) > 57 and word not in ('a', 'an')
            then '<' || left(token, 1) || (last_value + right(token, 1)::int)::text
        when word in ('past', 'last', 'coming', 'upcoming') and previous = 'this' and right(shape, 1) = 'R'
            then case when token = 'R1' then '<R1' else '<p-1' end
        when previous = 'the' and token in ('R-1', 'R1') and word <> 'previous' then 'p' || substr(token, 2)
        when previous = 'the' and token in ('U5', 'U7', 'U8', 'U9')
             and (right(shape, 1) = 'E' or right(shape, 2) in ('Ui', 'Hi', 'Wi')) then '+' || token
        when word = 'to' and previous = 'prior' or word = 'in' and right(shape, 1) = 'E'
             or word = 'on' and strpos('EWuibaF', right(shape, 1)) > 0 then '-0'
        when token = 'e1' and previous = 'week' then 'i0'
        when word = 'to' and previous = 'up' then 'u1'
        when word = 'than' then case previous when 'more' then 'b0' when 'less' then 's0' else token end
        when word = 'day' and previous = 'other' then 'r7'
        else token
    end
$$;
$file$;
execute $file$
-- sql/functions/time/tense.sql
-- The tense of the sentence around words[at]: -1 past, 0 unknown, 1 present, 2 future.
-- The nearest verb before it decides, or else the nearest after it.
create or replace function pgmind._tense(words text[], at int) returns int
language plpgsql immutable parallel safe as $$
declare
    direction int;
    place int;
    word text;
    guess int := 0;
begin
    foreach direction in array '{-1, 1}'::int[] loop
        for distance in 1..10 loop
            place := at + direction * distance;
            exit when words[place] is null or right(words[place - (direction > 0)::int], 1) in ('.', '?', '!');
            word := pgmind._bare_word(words[place]);
            if word in ('will', 'shall', 'gonna', 'won''t') or word like '%''ll' then
                return 2;
            elsif '{"was":0, "were":0, "did":0, "had":0, "been":0, "went":0, "got":0, "saw":0, "met":0, "ran":0,
                    "took":0, "made":0, "came":0, "left":0, "bought":0, "gave":0, "won":0, "lost":0, "began":0,
                    "sent":0, "wrote":0, "broke":0, "flew":0, "spent":0, "found":0}'::jsonb ? word then
                return -1;
            elsif '{"is":0, "are":0, "am":0, "i''m":0, "we''re":0, "it''s":0, "let''s":0, "plan":0, "plans":0,
                    "need":0, "needs":0, "want":0, "wants":0, "must":0, "should":0, "starts":0, "ends":0,
                    "expires":0}'::jsonb ? word then
                return 1;
            elsif word in ('due', 'scheduled', 'planned', 'planning', 'booked', 'postponed') then
                guess := 1;
            elsif guess = 0 and word like '___%ed' then
                guess := -1;
            end if;
        end loop;
        exit when guess <> 0;
    end loop;
    return guess;
end $$;

-- Whether a question in the present tense is about what is to come at words[at]: "what's on Monday?", "is the office
-- open on Friday?". With more words between, another verb may own the time: "what is the bug we hit on Monday?".
create or replace function pgmind._asks_ahead(words text[], at int, shape text) returns boolean
language plpgsql immutable parallel safe as $$
declare
    -- A month or a date needs more: "what is the revenue in June?" may well be about the last one.
    topic_words_left int := case when left(ltrim(shape, 'bu'), 1) in ('W', 'U') then 2 else 0 end;
    has_or_needs boolean := false;
    word text;
begin
    if left(shape, 1) in ('s', 'a', 'F') then
        return false;
    end if;
    for place in reverse at - 1..greatest(at - 8, 1) loop
        word := pgmind._bare_word(words[place]);
        has_or_needs := has_or_needs or word in ('have', 'need');
        if pgmind._pause(words[place]) <> '' or word = any ('{from, of, about, was, were, did, had, been, has}') then
            return false;
        elsif word = any ('{is, are, am, what''s, whats, who''s, when''s, where''s, there''s}') then
            return true;
        elsif word in ('do', 'does') and has_or_needs then
            return true;
        elsif word <> all ('{"", on, in, at, for, over, to, the, a, my, our, any, anything, there, do, have, need,
                            up, due, coming, happening, going, planned, scheduled, booked, agenda, calendar, schedule,
                            plan, plans}')
              and not (word in ('i', 'we', 'you') and pgmind._bare_word(words[place - 1]) in ('am', 'are', 'do')) then
            topic_words_left := topic_words_left - 1;
            if topic_words_left < 0 or word in ('i', 'we', 'you', 'he', 'she', 'they') or word like '___%ed'
               or pgmind._tense(array['', word], 1) < 0 then
                return false;
            end if;
        end if;
    end loop;
    return false;
end $$;
$file$;
execute $file$
-- sql/functions/time/time_window.sql
-- The window that a question names, and the question without those words. `zone` comes from _zone.
create or replace function pgmind._read_time(
    query text, asked_at timestamptz, zone text, out during tstzrange, out topic text
)
language plpgsql stable as $$
declare
    now timestamp;
    words text[];
    reading record;
    period tsrange;
    piece tstzrange;
    bounds tstzrange;  -- what since, before and after leave
    recent tstzrange;
    opener text;
    first int;
    last int;
begin
    topic := query;
    if pgmind._may_name_time(lower(query collate "C")) is not true then
        return;
    end if;
    if not pgmind._on_calendar(asked_at at time zone 'UTC') then
        perform pgmind._fail('invalid', 'asked_at must be within the years 1 to 9999', null);
    end if;
    now := asked_at at time zone zone;
    words := pgmind._time_words(query);
    reading := pgmind._scan_time(words, now, true);

    for i in 1..coalesce(cardinality(reading.periods), 0) loop
        period := range_merge(reading.periods[i]);
        first := reading.firsts[i];
        last := reading.lasts[i];
        opener := left(reading.shapes[i], 1);
        if pgmind._bare_word(words[last]) like '%''s' then  -- "after today's standup" includes today
            opener := translate(opener, 'ab', 'su');
        end if;
        period := case opener
            when 's' then tsrange(lower(period), null)
            when 'a' then tsrange(upper(period), null)
            when 'b' then tsrange(null, lower(period))
            when 'u' then tsrange(null, upper(period))
            else period
        end;
        if reading.hourly[i] then  -- hours are counted on a clock that ignores daylight saving
            piece := tstzrange(asked_at + make_interval(secs => date_part('epoch', lower(period) - now)),
                               asked_at + make_interval(secs => date_part('epoch', upper(period) - now)));
        else
            continue when lower(period) at time zone zone >= upper(period) at time zone zone;  -- a skipped day
            piece := tstzrange(lower(period) at time zone zone, upper(period) at time zone zone);
        end if;
        if reading.shapes[i] = 'r' then
            recent := piece;
        elsif lower_inf(piece) or upper_inf(piece) then
            bounds := case when bounds && piece then bounds * piece
                           else coalesce(range_merge(bounds, piece), piece) end;
        else
            during := coalesce(range_merge(during, piece), piece);
        end if;

        while lower(words[first - 1] collate "C") in ('the', 'in', 'on', 'during', 'over', 'within', 'as', 'up',
                                                      'other', 'back', 'throughout', 'more', 'less') loop
            first := first - 1;
        end loop;
        words[last] := nullif(substr(words[last], length(rtrim(words[last], '.?!')) + 1), '');
        for place in first..last - 1 loop
            words[place] := null;
        end loop;
    end loop;

    during := case when during && bounds then during * bounds
                   else coalesce(range_merge(during, bounds), during, bounds, recent) end;
    if during is null or during = '(,)' then
        during := null;
    else
        topic := btrim(replace(replace(array_to_string(words, ' '), ' ?', '?'), ' . ', '. '));
    end if;
end $$;

-- Whether a moment is far enough from the ends of Postgres's calendar to count from.
create or replace function pgmind._on_calendar(moment timestamp) returns boolean
language sql immutable parallel safe as $$
    select moment >= timestamp '0001-01-01' and moment < timestamp '10000-01-01'
$$;

create or replace function pgmind.time_window(
    query text, asked_at timestamptz default null, time_zone text default null, space text default null
) returns tstzrange
language plpgsql stable security definer set search_path = pg_catalog, pg_temp as $$
begin
    perform pgmind._check_length('query', query, 100000);
    return (pgmind._read_time(query, coalesce(asked_at, now()), pgmind._callers_zone(time_zone, space))).during;
end $$;

comment on function pgmind.time_window is
    'The time that a question names ("yesterday", "in June", "since 2023"), as a half-open range, or null. '
    'asked_at (default: now) and time_zone (a name or an ISO offset; default: the space''s) anchor it.';
$file$;
execute $file$
-- sql/functions/time/zone.sql
-- A caller's time zone, checked and in the form that `at time zone` reads as the caller meant it.
-- Postgres gives '+02:00' and 'UTC+2' the POSIX sign, west of Greenwich; people mean ISO's, east.
create or replace function pgmind._zone(time_zone text) returns text
language plpgsql stable as $$
declare
    zone text := btrim(coalesce(time_zone, pgmind._default_time_zone()));
    iso text[];
begin
    if zone in ('UTC', 'Z') then
        return 'UTC';
    end if;
    if zone not like '%/%' and zone collate "C" ~ '[0-9]' and zone not in ('EST5EDT', 'CST6CDT', 'MST7MDT', 'PST8PDT')
    then
        iso := regexp_match(upper(zone collate "C"), '^(?:UTC|GMT)? ?([+-])(0?[0-9]|1[0-5])(?::?([0-5][0-9]))?$');
        if iso is not null then
            return format('UTC%s%s:%s', translate(iso[1], '+-', '-+'), iso[2], coalesce(iso[3], '00'));
        end if;
    -- Postgres would take any other name with a digit, such as 'Mars/Base1', for a POSIX rule.
    elsif zone not like '%/%' or zone collate "C" !~ '[0-9]' or lower(zone collate "C") like 'etc/gmt%' then
        begin
            perform timestamp '2000-01-01' at time zone zone;
            return zone;
        exception when invalid_parameter_value then
            null;
        end;
    end if;
    perform pgmind._fail('invalid', format('unknown time zone %L', left(zone, 60)),
                         'Use a name such as Europe/Berlin, or an offset such as +02:00.');
end $$;

-- The zone that recall would use. A caller with no key who names no space gets the database's.
create or replace function pgmind._callers_zone(time_zone text, space text) returns text
language plpgsql stable as $$
begin
    if time_zone is null and (space is not null or exists (select from pgmind.whoami())) then
        time_zone := (pgmind._settings((pgmind._authorize(space, 'read')).space)).time_zone;
    end if;
    return pgmind._zone(time_zone);
end $$;
$file$;
execute $file$
-- sql/functions/transfer/export.sql
-- A space as JSON records, each of which refers only to earlier ones. docs/import-export.md lists them.

create or replace function pgmind._export_format() returns int
language sql immutable as $$
    select 1
$$;

create or replace function pgmind._readable(c pgmind._caller) returns setof pgmind._memory
language sql stable as $$
    select * from pgmind._memory as m where m.space = c.space and pgmind._may_read(m.audience, c.agent_id)
$$;

-- An id, unless it is of a memory that is gone or that the caller may not read.
create or replace function pgmind._if_readable(c pgmind._caller, in_id bigint) returns bigint
language plpgsql stable strict as $$
begin
    return (select m.id from pgmind._by_id(c.space, in_id) as m where pgmind._may_read(m.audience, c.agent_id));
end
$$;

-- Of other agents, an agent knows only the names on the memories that it can read.
create or replace function pgmind._export_agents(c pgmind._caller) returns setof json
language sql stable as $$
    select case
        when a.id = coalesce(c.agent_id, a.id) then json_build_object(
            'type', 'agent', 'id', a.id, 'name', a.name, 'can_read', a.can_read, 'can_write', a.can_write,
            'created_at', a.created_at, 'revoked_at', a.revoked_at
        )
        else json_build_object('type', 'agent', 'id', a.id, 'name', a.name)
    end
    from pgmind._agent as a
    where a.space = c.space and (
        a.id = coalesce(c.agent_id, a.id) or a.id = any(array(select distinct m.author_id from pgmind._readable(c) as m))
    )
    order by a.id
$$;

create or replace function pgmind._export_memories(c pgmind._caller, embeddings boolean) returns setof json
language sql stable as $$
    select json_build_object(
        'type', 'memory', 'id', m.id, 'content', m.content, 'source', m.source, 'category', m.category,
        'importance', m.importance, 'created_at', m.created_at, 'discovered_on', m.discovered_on,
        'expires_at', m.expires_at, 'replaced_at', m.replaced_at, 'held_since', m.held_since,
        'confirmed_at', m.confirmed_at, 'confirmed_on', m.confirmed_on,
        'tags_origin', m.tags_origin, 'tags_added', coalesce(tags.added, '{}'), 'tags_gained', coalesce(tags.gained, '{}'),
        'visibility', case m.audience when 0 then 'shared' else 'private' end, 'author_id', m.author_id,
        'pinned', m.pinned, 'recalls', coalesce(u.recalls, 0), 'last_used_at', u.last_used_at, 'dormant_at', u.dormant_at,
        'thread', m.thread, 'speaker', m.speaker, 'metadata', m.metadata,
        'embedding', case when embeddings then (
            select array_agg(v.embedding::text order by v.part) from pgmind._vector as v
            where v.space = m.space and v.memory_id = m.id and v.model = (select id from pgmind._current_model())
        ) end
    )
    from pgmind._readable(c) as m
    left join lateral (
        select * from pgmind._usage as u where u.space = m.space and u.memory_id = m.id offset 0
    ) as u on true
    cross join lateral (
        select
            array_agg(t.tag order by t.tag) filter (where not t.gained and t.tag <> all(m.tags_origin)) as added,
            array_agg(t.tag order by t.tag) filter (where t.gained) as gained
        from pgmind._tag as t
        where t.space = m.space and t.memory_id = m.id
    ) as tags
    order by m.id
$$;

create or replace function pgmind._export_restatements(c pgmind._caller) returns setof json
language sql stable as $$
    select json_build_object(
        'type', 'restatement', 'id', r.memory_id, 'content', r.content, 'source', r.source, 'created_at', r.created_at,
        'discovered_on', r.discovered_on, 'metadata', r.metadata,
        'author_id', case when r.author_id = coalesce(c.agent_id, r.author_id) then r.author_id end
    )
    from pgmind._restatement as r
    where r.space = c.space and pgmind._if_readable(c, r.memory_id) is not null
    order by r.memory_id, r.created_at, r.digest
$$;

-- A lineage is named after its first readable version, as its own number may be a private memory's id.
create or replace function pgmind._export_versions(c pgmind._caller) returns setof json
language sql stable as $$
    select json_build_object(
        'type', 'version', 'id', m.id, 'first_id', min(m.id) over (partition by m.lineage),
        'replaced_by', pgmind._if_readable(c, m.replaced_by), 'replaced_at', m.replaced_at
    )
    from pgmind._readable(c) as m
    where m.lineage is not null
    order by m.id
$$;

create or replace function pgmind.export(space text default null, embeddings boolean default false)
returns setof json
language plpgsql stable security definer
set search_path = pg_catalog, pg_temp set timezone = 'UTC' set extra_float_digits = 1 as $$
declare
    c constant pgmind._caller := pgmind._authorize(space, 'read');
begin
    return next json_build_object(
        'type', 'pgmind', 'format', pgmind._export_format(), 'space', c.space, 'exported_at', now(),
        'model', (select m.name from pgmind._current_model() as m), 'memories', (select count(*) from pgmind._readable(c))
    );
    return query select * from pgmind._export_agents(c);
    return query select * from pgmind._export_memories(c, embeddings);
    return query select * from pgmind._export_restatements(c);
    return query select * from pgmind._export_versions(c);

    return query
    select json_build_object('type', 'rival', 'id', m.id, 'other_id', m.rival_id)
    from pgmind._readable(c) as m
    where pgmind._if_readable(c, m.rival_id) is not null
    order by m.id;

    return query
    select json_build_object(
        'type', 'link', 'id', l.from_id, 'other_id', l.to_id, 'relation', l.relation, 'weight', l.weight
    )
    from pgmind._link as l
    where l.space = c.space and pgmind._may_read(l.audience, c.agent_id)
    order by l.from_id, l.to_id, l.relation;

    return query
    select json_build_object('type', 'active_day', 'day', a.day)
    from pgmind._active_day as a
    where a.space = c.space and c.agent_id is null
    order by a.day;

    return next json_build_object('type', 'end');
end
$$;

comment on function pgmind.export is
'All that the caller may read of a space, from one snapshot, as records for pgmind.import. With `embeddings`, a
database that has the same model need not embed the texts again.';
$file$;
execute $file$
-- sql/functions/transfer/export_graph.sql
-- Each pair once for each way in which it is joined. An edge through a name has its stronger direction's weight.
create or replace function pgmind._graph_edges(c pgmind._caller)
returns table (source bigint, target bigint, kind text, relation text, weight float8)
language sql stable as $$
    select l.from_id, l.to_id, 'link', l.relation, l.weight from pgmind._link as l
    where l.space = c.space and pgmind._may_read(l.audience, c.agent_id)
    union all
    select least(m.id, n.id), greatest(m.id, n.id), n.kind, min(n.relation collate "C"), max(n.weight)
    from pgmind._readable(c) as m
    cross join pgmind._neighbours(c.space, array_remove(array[0, nullif(m.audience, 0)], null), m.id, '{}') as n
    where n.kind <> 'link' and pgmind._if_readable(c, n.id) is not null
    group by 1, 2, 3
    union all
    select m.id, m.replaced_by, 'replaced_by', 'replaced by', 1 from pgmind._readable(c) as m
    where pgmind._if_readable(c, m.replaced_by) is not null
$$;

create or replace function pgmind.export_graph(space text default null) returns setof json
language plpgsql stable security definer set search_path = pg_catalog, pg_temp set timezone = 'UTC' as $$
declare
    c constant pgmind._caller := pgmind._authorize(space, 'read');
begin
    return next json_build_object('type', 'graph', 'space', c.space, 'memories', (select count(*) from pgmind._readable(c)));

    return query
    select json_build_object(
        'type', 'memory', 'id', m.id, 'content', m.content, 'source', m.source, 'category', m.category, 'tags', m.tags,
        'importance', m.importance, 'strength', m.strength, 'state', m.state, 'visibility', m.visibility,
        'author', m.author, 'created_at', m.created_at, 'discovered_on', m.discovered_on, 'thread', m.thread,
        'speaker', m.speaker
    )
    from pgmind.memories as m
    where m.space = c.space
    order by m.id;

    return query
    select json_build_object(
        'type', 'edge', 'id', e.source, 'other_id', e.target, 'kind', e.kind, 'relation', e.relation,
        'weight', e.weight::real
    )
    from pgmind._graph_edges(c) as e;
end
$$;

comment on function pgmind.export_graph is
'The graph that the caller may read, from one snapshot: a header, each memory, then each edge. An edge''s kind is link,
similar, name or replaced_by.';
$file$;
execute $file$
-- sql/functions/transfer/ids.sql
-- From a file's ids to this space's.

create or replace function pgmind._map_id(c pgmind._caller, in_run uuid, in_kind text, in_file text, in_id bigint)
returns void
language plpgsql as $$
begin
    perform pgmind._check_length('id', in_file, 200), pgmind._check_text('id', in_file);
    insert into pgmind._import_id as i (space, run, kind, id_in_file, id)
    values (c.space, in_run, in_kind, in_file, in_id)
    on conflict (space, run, kind, id_in_file) do update set mapped_at = excluded.mapped_at
    where i.id is not distinct from excluded.id;
    if not found then
        perform pgmind._fail('invalid', format('an earlier %s has the id %s too', in_kind, in_file));
    end if;
end
$$;

create or replace function pgmind._mapped_id(c pgmind._caller, in_run uuid, in_kind text, in_file text)
returns bigint
language plpgsql stable as $$
declare
    mapped bigint;
begin
    select i.id into mapped from pgmind._import_id as i
    where i.space = c.space and i.run = in_run and i.kind = in_kind and i.id_in_file = in_file;
    if not found then
        perform pgmind._fail('not_found',
            format('it refers to %s %s, which was not imported', in_kind, coalesce(left(in_file, 60), 'null')));
    end if;
    return mapped;
end
$$;

create or replace function pgmind._mapped_memory(c pgmind._caller, run uuid, in_file text) returns pgmind._memory
language plpgsql stable as $$
declare
    mapped constant bigint := pgmind._mapped_id(c, run, 'memory', in_file);
    memory pgmind._memory;
begin
    select * into memory from pgmind._by_id(c.space, mapped);
    if not found then
        perform pgmind._fail('not_found', format('it refers to memory %s, which has been forgotten', in_file));
    end if;
    return memory;
end
$$;

-- Who a record is by. An admin speaks for anyone; whatever an agent imports is its own.
create or replace function pgmind._as_author(c pgmind._caller, run uuid, given jsonb) returns pgmind._caller
language plpgsql stable as $$
declare
    author_id bigint;
begin
    if given ->> 'author_id' is not null then
        author_id := pgmind._mapped_id(c, run, 'agent', given ->> 'author_id');
    end if;
    if c.agent_id is null then
        c.agent_id := author_id;
    elsif given ->> 'visibility' = 'private' and given ? 'author_id' and author_id is distinct from c.agent_id then
        perform pgmind._fail('denied', 'it is private to someone else, so only an admin may import it');
    end if;
    return c;
end
$$;

/*
A file's agent is the very same one, if the space has it; else the space's agent of that name. A revoked agent
never passes its memories to a namesake. One that is missing is registered with a key that nobody holds.
*/
create or replace function pgmind._import_agent(c pgmind._caller, run uuid, given jsonb) returns void
language plpgsql as $$
declare
    agent pgmind._agent;
begin
    agent.name := given ->> 'name';
    agent.created_at := pgmind._read_instant(given ->> 'created_at', 'UTC');
    agent.revoked_at := pgmind._read_instant(given ->> 'revoked_at', 'UTC');
    perform pgmind._check_length('name', agent.name, 200), pgmind._check_text('name', agent.name);

    select a.id into agent.id from pgmind._agent as a
    where a.space = c.space and a.name = agent.name
        and (a.created_at = agent.created_at or a.revoked_at is not distinct from agent.revoked_at)
    order by (a.created_at = agent.created_at) is true desc, a.revoked_at is not distinct from agent.revoked_at desc
    limit 1;

    if c.agent_id is not null then
        agent.id := case when agent.id = c.agent_id then agent.id end;
    elsif agent.id is null then
        insert into pgmind._agent (space, name, key_hash, can_read, can_write, created_at, revoked_at)
        values (
            c.space, agent.name, case when agent.revoked_at is null then pgmind._key_hash(pgmind._new_key()) end,
            coalesce((given ->> 'can_read')::boolean, true), coalesce((given ->> 'can_write')::boolean, true),
            coalesce(agent.created_at, now()), agent.revoked_at
        )
        returning id into agent.id;
        perform pgmind._log(c, 'registered', array[agent.id]);
    end if;
    perform pgmind._map_id(c, run, 'agent', given ->> 'id', agent.id);
end
$$;
$file$;
execute $file$
-- sql/functions/transfer/import.sql
-- A record with no type is an item of store_many.
create or replace function pgmind._records_of(records jsonb, types text[]) returns table (given jsonb, place int)
language sql immutable as $$
    select r.given, r.n::int from jsonb_array_elements(records) with ordinality as r (given, n)
    where types is null or coalesce(r.given ->> 'type', 'item') = any(types)
$$;

create or replace function pgmind._rejected(place int, problem text) returns pgmind._import_outcome
language sql immutable as $$
    select (place, null, 'rejected', left(problem, 500))::pgmind._import_outcome
$$;

create or replace function pgmind._check_records(records jsonb) returns void
language plpgsql stable as $$
begin
    if jsonb_typeof(records) is distinct from 'array' then
        perform pgmind._fail('invalid', 'records must be a JSON array of objects');
    elsif jsonb_array_length(records) > 10000 then
        perform pgmind._fail('limit', 'there are more than 10,000 records', 'Make several calls with the same run.');
    end if;
    perform pgmind._fail('version',
        format('the export is in format %s, and this pgmind reads format %s',
            coalesce(left(r.given ->> 'format', 20), 'null'), pgmind._export_format()),
        'Upgrade pgmind in this database.')
    from pgmind._records_of(records, '{pgmind}') as r
    where r.given ->> 'format' is distinct from pgmind._export_format()::text;
end
$$;

create or replace function pgmind._imported_as(c pgmind._caller, in_key jsonb) returns bigint
language plpgsql stable strict as $$
begin
    return (
        select i.memory_id from pgmind._imported as i
        where i.space = c.space and i.importer = coalesce(c.agent_id, 0) and i.key = pgmind._digest(in_key)
    );
end
$$;

-- Items are judged as store judges them, but once only: stated again, an old value would replace the new one.
create or replace function pgmind._import_items(c pgmind._caller, records jsonb, model pgmind._model)
returns setof pgmind._import_outcome
language plpgsql as $$
declare
    zone constant text := pgmind._zone((pgmind._settings(c.space)).time_zone);
    given jsonb;
    place int;
    known_id bigint;
    item pgmind._item;
    items pgmind._item[] := '{}';
    places int[] := '{}';
    keys jsonb[] := '{}';
    outcomes pgmind._outcome[];
begin
    for given, place in select * from pgmind._records_of(records, '{item}') loop
        known_id := pgmind._imported_as(c, given -> 'key');
        if known_id is not null then
            return next (place, known_id, 'known', null)::pgmind._import_outcome;
            continue;
        end if;

        begin
            item := pgmind._read_item(c, given - '{type,key}'::text[], '', zone, model);
            if item.supersedes <> '{}' then
                perform pgmind._fail('invalid', 'an imported item can''t have supersedes');
            end if;
        exception when data_exception or sqlstate 'PM000' then
            return next pgmind._rejected(place, sqlerrm);
            continue;
        end;
        -- The key tells a second "yes" from a retry, so store needn't guess.
        item.is_dated := item.is_dated or item.thread is not null and given ->> 'key' is not null;
        items := array_append(items, item);
        places := array_append(places, place);
        keys := array_append(keys, nullif(given -> 'key', 'null'));
    end loop;
    if cardinality(items) = 0 then
        return;
    end if;

    outcomes := pgmind._store(c, pgmind._with_vectors(items, model), model);
    insert into pgmind._imported (space, importer, key, memory_id)
    select c.space, coalesce(c.agent_id, 0), pgmind._digest(o.key), o.id
    from unnest(keys, outcomes) as o (key, id, action, similar_ids)
    where o.key is not null
    on conflict do nothing;
    return query
    select o.place, o.id, o.action, null::text from unnest(places, outcomes) as o (place, id, action, similar_ids);
end
$$;

-- Takes records one at a time, and returns those that it refused.
create or replace function pgmind._import_each(c pgmind._caller, in_run uuid, records jsonb, before_memories boolean)
returns setof pgmind._import_outcome
language plpgsql as $$
declare
    given jsonb;
    place int;
begin
    for given, place in
        select * from pgmind._records_of(records, null) as r
        where r.given ->> 'type' not in ('item', 'memory') and (r.given ->> 'type' in ('pgmind', 'agent')) = before_memories
    loop
        begin
            case given ->> 'type'
                when 'agent' then perform pgmind._import_agent(c, in_run, given);
                when 'restatement' then perform pgmind._import_restatement(c, in_run, given);
                when 'version' then perform pgmind._import_version(c, in_run, given);
                when 'rival', 'link' then perform pgmind._import_pair(c, in_run, given);
                when 'active_day' then perform pgmind._import_active_day(c, given);
                when 'pgmind', 'end' then  -- and whatever an abandoned import left
                    delete from pgmind._import_id as i
                    where i.space = c.space and (i.run = in_run or i.mapped_at < now() - interval '7 days');
                else
                    perform pgmind._fail('invalid', format('"%s" is no type of record', left(given ->> 'type', 60)));
            end case;
        exception when data_exception or sqlstate 'PM000' then
            return next pgmind._rejected(place, sqlerrm);
        end;
    end loop;
end
$$;

create or replace function pgmind.import(
    records jsonb, space text default null, run text default null, model text default null
) returns table (item int, id bigint, action text, problem text)
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    c constant pgmind._caller := pgmind._authorize(space, 'write');
    own_run constant uuid := pgmind._digest(jsonb_build_array(c.agent_id, run));
    current_model pgmind._model;
begin
    perform pgmind._check_records(records);
    perform pgmind._lock_space(c.space);
    current_model := (select m from pgmind._current_model() as m);
    perform pgmind._check_still_current(current_model);
    perform pgmind._check_model(model, current_model);
    perform pgmind._check_model(header.given ->> 'model', current_model)
    from pgmind._records_of(records, '{pgmind}') as header
    where model is null and records @? '$[*].embedding ? (@ != null)';

    return query select * from pgmind._import_each(c, own_run, records, true);
    return query select * from pgmind._import_memories(c, own_run, records, current_model);
    return query select * from pgmind._import_items(c, records, current_model);
    return query select * from pgmind._import_each(c, own_run, records, false);
end
$$;

comment on function pgmind.import is
'Take up to 10,000 records of pgmind.export, or items of store_many with a `key` that keeps each from being stored
twice. Give the calls of one file the same `run`, in order. There is a row for each memory, whose action is store''s or
"known", and for each record that was "rejected", with its problem; `item` counts from 1.';

create or replace function pgmind.imported(records jsonb, space text default null) returns setof int
language plpgsql stable security definer set search_path = pg_catalog, pg_temp set timezone = 'UTC' as $$
declare
    c constant pgmind._caller := pgmind._authorize(space, 'write');
    given jsonb;
    place int;
    item pgmind._item;
    ended timestamptz;
begin
    perform pgmind._check_records(records);
    return query
    select r.place from pgmind._records_of(records, '{item}') as r where pgmind._imported_as(c, r.given -> 'key') is not null;

    for given, place in select * from pgmind._records_of(records, '{memory}') loop
        begin
            item := pgmind._record_item(c, given - 'embedding', null);
            ended := (pgmind._read_past(given)).replaced_at;
        exception when data_exception or sqlstate 'PM000' then
            continue;
        end;
        -- Whose a private one is, only the import itself can tell.
        if item.audience = 0 and exists (
            select from pgmind._memory as m
            where m.space = c.space and m.fingerprint = item.fingerprint and m.created_at = item.created_at
                and m.replaced_at is not distinct from ended and pgmind._may_meet(c, m.audience, m.author_id)
        ) then
            return next place;
        end if;
    end loop;
end
$$;

comment on function pgmind.imported is
'Which of these records, from 1, pgmind.import is sure to know already, so that a client needn''t embed them.';
$file$;
execute $file$
-- sql/functions/transfer/memories.sql
-- A "memory" record goes in as it is: nothing judges whether it repeats or updates another.

create or replace function pgmind._read_day(value text) returns date
language sql stable as $$
    select (pgmind._read_instant(left(value, 10), 'UTC') at time zone 'UTC')::date
$$;

-- The part of a record that store would take.
create or replace function pgmind._record_item(author pgmind._caller, given jsonb, model pgmind._model)
returns pgmind._item
language plpgsql as $$
begin
    if given ->> 'created_at' is null then
        perform pgmind._fail('invalid', 'created_at is required');
    end if;
    return pgmind._read_item(
        author,
        given - '{type,id,author_id,replaced_at,held_since,confirmed_at,confirmed_on,tags_origin,tags_added,'
            'tags_gained,pinned,recalls,last_used_at,dormant_at}'::text[]
        || jsonb_strip_nulls(jsonb_build_object('tags', given -> 'tags_origin')),
        '', 'UTC', model
    );
end
$$;

-- What has happened to a memory since it was stored, checked.
create or replace function pgmind._read_past(given jsonb) returns pgmind._past
language plpgsql stable as $$
declare
    p pgmind._past;
begin
    p.replaced_at := pgmind._read_instant(given ->> 'replaced_at', 'UTC');
    p.held_since := pgmind._read_instant(given ->> 'held_since', 'UTC');
    p.confirmed_at := pgmind._read_instant(given ->> 'confirmed_at', 'UTC');
    p.confirmed_on := pgmind._read_day(given ->> 'confirmed_on');
    p.last_used_at := pgmind._read_instant(given ->> 'last_used_at', 'UTC');
    p.dormant_at := pgmind._read_instant(given ->> 'dormant_at', 'UTC');
    p.pinned := coalesce((given ->> 'pinned')::boolean, false);
    p.recalls := coalesce((given ->> 'recalls')::float8, 0);
    if p.recalls <> 0 and p.recalls not between 1e-100 and 1e15 then
        perform pgmind._fail('invalid', format('recalls is %s, which is no count', p.recalls));
    end if;

    -- One at a time, as a memory may have gathered more tags than one call can give.
    p.tags_added := array(
        select unnest(pgmind._read_tags(array[t])) from jsonb_array_elements_text(nullif(given -> 'tags_added', 'null')) as t
    );
    p.tags_gained := array(
        select unnest(pgmind._read_tags(array[t])) from jsonb_array_elements_text(nullif(given -> 'tags_gained', 'null')) as t
    );
    return p;
end
$$;

-- The same words, stored at the same instant for the same readers, and not taken by another record of this file.
create or replace function pgmind._counterpart(c pgmind._caller, in_run uuid, in_file text, item pgmind._item)
returns bigint
language plpgsql stable as $$
begin
    return (
        select m.id from pgmind._memory as m
        where m.space = c.space and m.fingerprint = item.fingerprint and m.created_at = item.created_at
            and pgmind._may_meet(c, m.audience, m.author_id)
            and not exists (
                select from pgmind._import_id as i
                where i.space = c.space and i.id = m.id and i.run = in_run and i.id_in_file <> in_file
                offset 0
            )
        order by m.id + 0
        limit 1
    );
end
$$;

-- A memory that was here already only ever gains by it. Its replacement, if any, comes with the "version" record.
create or replace function pgmind._restore_past(in_space text, p pgmind._past) returns void
language plpgsql as $$
begin
    update pgmind._memory as m
    set
        author_id = case when p.is_new then p.author_id else m.author_id end,
        replaced_at = case when p.is_new then p.replaced_at else m.replaced_at end,
        held_since = least(m.held_since, p.held_since),
        confirmed_at = greatest(m.confirmed_at, p.confirmed_at),
        confirmed_on = greatest(m.confirmed_on, p.confirmed_on),
        pinned = m.pinned or p.pinned
    where m.space = in_space and m.id = p.id and (
        p.is_new and (p.author_id is distinct from m.author_id or p.replaced_at is not null) or p.pinned > m.pinned
        or p.held_since < m.held_since or p.confirmed_at > m.confirmed_at or p.confirmed_on > m.confirmed_on
    );

    insert into pgmind._tag (space, memory_id, tag, gained)
    select in_space, p.id, unnest(p.tags_added), false
    union all
    select in_space, p.id, unnest(p.tags_gained), true where p.is_new
    on conflict do nothing;

    if p.recalls > 0 or coalesce(p.last_used_at, p.dormant_at) is not null then
        insert into pgmind._usage as u (space, memory_id, recalls, last_used_at, dormant_at)
        values (in_space, p.id, p.recalls, p.last_used_at, case when p.is_new then p.dormant_at end)
        on conflict (space, memory_id) do update
        set recalls = greatest(u.recalls, p.recalls), last_used_at = greatest(u.last_used_at, p.last_used_at);
    end if;
end
$$;

create or replace function pgmind._import_memories(c pgmind._caller, run uuid, records jsonb, model pgmind._model)
returns setof pgmind._import_outcome
language plpgsql as $$
declare
    given jsonb;
    place int;
    author pgmind._caller;
    item pgmind._item;
    past pgmind._past;
    unheard pgmind._item[] := '{}';
    pasts pgmind._past[] := '{}';
begin
    for given, place in select * from pgmind._records_of(records, '{memory}') loop
        begin
            author := pgmind._as_author(c, run, given);
            item := pgmind._record_item(author, given - 'supersedes', model);
            past := pgmind._read_past(given);
            past.author_id := author.agent_id;
            past.id := pgmind._counterpart(c, run, given ->> 'id', item);
            past.is_new := past.id is null;
            past.id := coalesce(past.id, nextval('pgmind._id'));
            perform pgmind._map_id(c, run, 'memory', given ->> 'id', past.id);
        exception when data_exception or sqlstate 'PM000' then
            return next pgmind._rejected(place, sqlerrm);
            continue;
        end;

        item.id := past.id;
        pasts := array_append(pasts, past);
        if past.is_new then
            unheard := array_append(unheard, item);
        else
            perform pgmind._reinforce(author, past.id, item);
        end if;
        return next (place, past.id, case when past.is_new then 'new' else 'known' end, null)::pgmind._import_outcome;
    end loop;

    if cardinality(unheard) > 0 then
        perform pgmind._insert(c, pgmind._with_vectors(unheard, model), model);
    end if;
    perform pgmind._restore_past(c.space, p) from unnest(pasts) as p;
    perform pgmind._log(c, 'imported', array(select p.id from unnest(pasts) as p));
end
$$;
$file$;
execute $file$
-- sql/functions/transfer/relations.sql
-- The records that follow a file's memories and refer to them.

create or replace function pgmind._import_restatement(c pgmind._caller, run uuid, given jsonb) returns void
language plpgsql as $$
declare
    memory constant pgmind._memory := pgmind._mapped_memory(c, run, given ->> 'id');
    author constant pgmind._caller := pgmind._as_author(c, run, given);
    item pgmind._item := pgmind._record_item(
        author, given - 'embedding' || jsonb_build_object('content', coalesce(given ->> 'content', memory.content)), null
    );
begin
    item.expires_at := memory.expires_at;
    perform pgmind._reinforce(author, memory.id, item);
end
$$;

create or replace function pgmind._join_lineages(in_space text, first_id bigint, other_id bigint) returns void
language plpgsql as $$
declare
    line constant bigint := (select coalesce(m.lineage, m.id) from pgmind._by_id(in_space, first_id) as m);
    other_line constant bigint := (select m.lineage from pgmind._by_id(in_space, other_id) as m);
begin
    if other_line <> line then
        update pgmind._memory as m set lineage = line where m.space = in_space and m.lineage = other_line;
    end if;
    update pgmind._memory as m set lineage = line
    where m.space = in_space and m.id in (first_id, other_id) and m.lineage is distinct from line;
end
$$;

create or replace function pgmind._leads_to(in_space text, version_id bigint, later_id bigint) returns boolean
language plpgsql stable as $$
begin
    while version_id <> later_id loop
        select m.replaced_by into version_id from pgmind._by_id(in_space, version_id) as m;
    end loop;
    return version_id is not null;
end
$$;

-- A memory that this space has replaced in its own way stays as it is.
create or replace function pgmind._import_version(c pgmind._caller, run uuid, given jsonb) returns void
language plpgsql as $$
declare
    old constant pgmind._memory := pgmind._mapped_memory(c, run, given ->> 'id');
    ended constant timestamptz := pgmind._read_instant(given ->> 'replaced_at', 'UTC');
    new pgmind._memory;
begin
    if given ->> 'replaced_by' is not null and old.replaced_by is null then
        new := pgmind._mapped_memory(c, run, given ->> 'replaced_by');
        if new.audience not in (0, old.audience) then
            perform pgmind._fail('denied', 'a private memory can''t replace one that others can read');
        elsif pgmind._leads_to(c.space, new.id, old.id) then
            perform pgmind._fail('invalid', format('memory %s would be a later version of itself', given ->> 'id'));
        end if;

        update pgmind._memory as m
        set replaced_by = new.id, replaced_at = coalesce(ended, greatest(new.created_at, m.held_since))
        where m.space = c.space and m.id = old.id;
        perform pgmind._join_lineages(c.space, old.id, new.id);
        perform pgmind._log(c, 'replaced', array[old.id]);
    end if;
    if given ->> 'first_id' is not null then
        perform pgmind._join_lineages(c.space, (pgmind._mapped_memory(c, run, given ->> 'first_id')).id, old.id);
    end if;
end
$$;

create or replace function pgmind._import_pair(c pgmind._caller, run uuid, given jsonb) returns void
language plpgsql as $$
declare
    one constant pgmind._memory := pgmind._mapped_memory(c, run, given ->> 'id');
    other constant pgmind._memory := pgmind._mapped_memory(c, run, given ->> 'other_id');
begin
    if given ->> 'type' = 'link' then
        perform pgmind.link(one.id, other.id, c.space, given ->> 'relation', (given ->> 'weight')::float8);
    elsif one.id = other.id or one.audience <> other.audience then
        perform pgmind._fail('invalid', 'rivals are two memories with the same readers');
    elsif one.rival_id is null then
        perform pgmind._mark_rivals(c.space, one.id, other.id, false);
    end if;
end
$$;

-- These set the pace of everyone's forgetting, so an agent's import leaves them out.
create or replace function pgmind._import_active_day(c pgmind._caller, given jsonb) returns void
language plpgsql as $$
begin
    perform pgmind._check_text('day', given ->> 'day');
    insert into pgmind._active_day (space, day)
    select c.space, pgmind._read_day(given ->> 'day') where c.agent_id is null
    on conflict do nothing;
end
$$;
$file$;
execute $file$
-- sql/views/1_described.sql
-- Every memory as callers see it, before the rules of access. It is a view, and calls no private function, because
-- only a view lends its owner's rights to an agent's own query. Columns that aren't selected cost nothing.
create or replace view pgmind._described as
select
    m.space,
    m.id,
    m.content,
    -- "[web search, 2026-08-01]", then the same for the latest few other times that it was learned
    format('[%s, %s]', m.source, to_char(m.discovered_on::timestamp, 'YYYY-MM-DD')) || array_to_string(
        array(
            select format(' [%s, %s]', r.source, to_char(r.discovered_on::timestamp, 'YYYY-MM-DD')) as citation
            from pgmind._restatement as r
            where r.space = m.space and r.memory_id = m.id
                and (r.source, r.discovered_on) <> (m.source, m.discovered_on)
            group by r.discovered_on, r.source
            order by r.discovered_on desc, r.source asc
            limit 4
        ), ''
    ) as provenance,
    m.source,
    m.category,
    m.tags_origin || array(
        select distinct t.tag collate "default" as tag from pgmind._tag as t
        where t.space = m.space and t.memory_id = m.id and array_position(m.tags_origin, t.tag) is null
        order by 1
    ) as tags,
    m.tags_origin,
    m.importance,
    pgmind.strength(m.importance, derived.decay, case
        when cfg.decay_active_days_only then (
            select count(*) from pgmind._active_day as a
            where a.space = m.space and a.day > (derived.last_used_at at time zone 'UTC')::date
        )
        else date_part('epoch', now() - derived.last_used_at) / 86400
    end, coalesce(u.recalls, 0)) as strength,
    coalesce(u.recalls, 0) as recalls,
    derived.last_used_at,
    m.pinned,
    not m.pinned and coalesce(u.dormant_at > derived.last_used_at, false) as dormant,
    case
        when m.replaced_at <= statement_timestamp() + interval '1 minute' then 'replaced'  -- see _present
        when m.expires_at <= now() then 'expired'
        else 'live'
    end as state,
    m.created_at,
    m.discovered_on,
    m.expires_at,
    m.replaced_by,
    m.replaced_at,
    case m.audience when 0 then 'shared' else 'private' end as visibility,
    (select a.name from pgmind._agent as a where a.space = m.space and a.id = m.author_id) as author,
    m.thread,
    m.speaker,
    m.metadata,
    m.audience,
    derived.decay
from pgmind._space as s
cross join jsonb_populate_record(
    (select d from pgmind._default_settings as d),
    (select i.settings from pgmind._install as i where i.only_row) || s.settings
) as cfg
inner join pgmind._memory as m on m.space = s.space
left join lateral (
    select * from pgmind._usage as k
    where k.space = m.space and k.memory_id = m.id
    offset 0  -- noqa: AM09
) as u on true
cross join lateral (
    select
        -- Stating it again counts as a use at once; a recall counts once maintain has folded it in.
        greatest(u.last_used_at, m.confirmed_at) as last_used_at,
        case m.category
            when 'fact' then cfg.decay_fact
            when 'strategy' then cfg.decay_strategy
            when 'assumption' then cfg.decay_assumption
            else cfg.decay_failure
        end::float8 as decay
) as derived;
$file$;
execute $file$
-- sql/views/2_public.sql
-- The barrier keeps a caller's own conditions from running on rows that it may not see.

create or replace view pgmind.memories with (security_barrier) as
select
    d.space, d.id, d.content, d.provenance, d.source, d.category, d.tags, d.tags_origin, d.importance, d.strength,
    d.recalls, d.last_used_at, d.pinned, d.dormant, d.state, d.created_at, d.discovered_on, d.expires_at,
    d.replaced_by, d.replaced_at, d.visibility, d.author, d.thread, d.speaker, d.metadata
from pgmind._described as d
where
    (select w.is_admin from pgmind.whoami() as w)
    or d.space = (select w.space from pgmind.whoami() as w where w.can_read)
    and d.audience in (0, (select w.agent_id from pgmind.whoami() as w));

comment on view pgmind.memories is
'Every memory that the caller may read, replaced and expired ones too (see `state`). Join it to your own tables.';

create or replace view pgmind.agents with (security_barrier) as
select a.space, a.name, a.can_read, a.can_write, a.created_at, a.revoked_at
from pgmind._agent as a
cross join pgmind.whoami() as w
where w.is_admin or a.id = w.agent_id;

comment on view pgmind.agents is 'Registered agents, revoked ones too. An agent sees only itself.';

create or replace view pgmind.audit_log with (security_barrier) as
select
    l.space, l.id, l.happened_at, l.database_role, actor.name as agent, l.action,
    case when subject.id is null then l.subject_id end as memory_id,
    subject.name as subject_agent
from pgmind._audit as l
left join pgmind._agent as actor on actor.space = l.space and actor.id = l.agent_id
left join pgmind._agent as subject on subject.space = l.space and subject.id = l.subject_id
where (select w.is_admin from pgmind.whoami() as w);

comment on view pgmind.audit_log is
'Who stored, replaced, forgot, registered and revoked what, and when. It holds no memory text and no keys. For admins.';
$file$;
execute $file$
-- sql/views/3_reading.sql
-- These return the row type of pgmind.memories, so they come after it.

create or replace function pgmind.get(id bigint, space text default null) returns setof pgmind.memories
language plpgsql stable security definer set search_path = pg_catalog, pg_temp rows 1 as $$
declare
    c constant pgmind._caller := pgmind._authorize(space, 'read');
begin
    return query select * from pgmind.memories as m where m.space = c.space and m.id = get.id;
end
$$;

comment on function pgmind.get is 'One memory, whether live, replaced or expired. No row if there is none.';

create or replace function pgmind.history(id bigint, space text default null) returns setof pgmind.memories
language plpgsql stable security definer set search_path = pg_catalog, pg_temp as $$
declare
    c constant pgmind._caller := pgmind._authorize(space, 'read');
    line bigint;
    ids bigint[];
begin
    select m.lineage, array[m.id] into line, ids
    from pgmind._by_id(c.space, history.id) as m
    where pgmind._may_read(m.audience, c.agent_id);
    if line is not null then
        ids := array(select m.id from pgmind._memory as m where m.space = c.space and m.lineage = line);
    end if;

    return query
    select * from pgmind.memories as m
    where m.space = c.space and m.id = any(ids)
    order by m.replaced_at is null, m.discovered_on, m.created_at, m.id;
end
$$;

comment on function pgmind.history is 'Every version of the fact that a memory states, oldest first.';

create or replace function pgmind.restatements(id bigint, space text default null)
returns table (content text, source text, created_at timestamptz, discovered_on date, metadata jsonb)
language plpgsql stable security definer set search_path = pg_catalog, pg_temp as $$
declare
    c constant pgmind._caller := pgmind._authorize(space, 'read');
begin
    return query
    select coalesce(r.content, m.content), r.source, r.created_at, r.discovered_on, r.metadata
    from pgmind._by_id(c.space, restatements.id) as m
    inner join pgmind._restatement as r on r.space = c.space and r.memory_id = restatements.id
    where pgmind._may_read(m.audience, c.agent_id)
    order by r.created_at;
end
$$;

comment on function pgmind.restatements is
'Each time that a memory was reinforced from another source, on another day or in other words.';

create or replace function pgmind.recent(
    space text default null, top_k int default 20, tags text[] default null, category text default null,
    thread text default null, dormant boolean default false
) returns setof pgmind.memories
language plpgsql stable security definer set search_path = pg_catalog, pg_temp as $$
declare
    c constant pgmind._caller := pgmind._authorize(space, 'read');
    s constant pgmind._statistics := pgmind._statistics_of(c.space, c.agent_id);
    scope pgmind._scope;
    newest refcursor;
    wanted constant int := coalesce(top_k, 20);
    next_id bigint;
    batch bigint[];
    seen int := 0;
    ids bigint[] := '{}';
begin
    perform pgmind._check_top_k(top_k), pgmind._check_category(category);
    scope.space := c.space;
    scope.audiences := s.audiences;
    scope.tags := nullif(pgmind._read_tags(tags), '{}');
    scope.category := category;

    newest := case
        when thread is null then pgmind._newest(scope, s)
        else pgmind._newest_in_thread(scope, thread)
    end;
    loop
        batch := '{}';
        for n in 1 .. least(greatest(wanted, 2 * seen), 2000) loop  -- more each time, as most may be dormant
            fetch newest into next_id;
            exit when not found;
            batch := array_append(batch, next_id);
        end loop;
        seen := seen + cardinality(batch);
        ids := ids || array(
            select d.id from pgmind._described as d
            where d.space = c.space and d.id = any(batch) and (recent.dormant or not d.dormant)
        );
        exit when batch = '{}' or cardinality(ids) >= wanted;
    end loop;
    close newest;

    return query
    select * from pgmind.memories as m
    where m.space = c.space and m.id = any(ids)
    order by m.created_at desc, m.id desc
    limit wanted;
end
$$;

comment on function pgmind.recent is
'The newest live memories, newest first. Dormant ones are left out, unless `dormant` is true.';
$file$;
execute $file$
-- sql/views/4_figures.sql
/*
Figures that take a scan of a space. An audience with few memories is counted on the spot. For the others, maintain
keeps these materialized views. They outlast a forget until the next refresh, so they hold no text: a tag is kept as
its hash, and shown only while a memory that the caller can read still carries it.
*/

create or replace function pgmind._large_audiences() returns table (space text, audience bigint)
language sql stable as $$
    select c.space, c.audience from pgmind._corpus as c
    where c.memories > pgmind._exact_scan_limit() and current_setting('pgmind.installing', true) is distinct from 'on'
$$;

create or replace function pgmind._tag_hash(tag text) returns bigint
language sql immutable as $$
    select hashtextextended(tag collate "C", 0)
$$;

-- Rounded, so that a refresh rewrites only the rows that are still fading.
create or replace function pgmind._count_strengths(in_space text, in_audience bigint)
returns table (id bigint, strength float8)
language sql stable as $$
    select d.id, round(d.strength * 1000) / 1000
    from pgmind._described as d
    where d.space = in_space and d.audience = in_audience and d.state = 'live'
$$;

create or replace function pgmind._count_overview(in_space text, in_audience bigint)
returns table (facet text, value text, memories bigint)
language sql stable as $$
    with kinds as (
        select
            d.state, d.category, d.visibility, coalesce(d.author, '') as agent,
            case when not d.dormant then least(floor(d.strength * 5), 4)::int end as band, count(*) as memories
        from pgmind._described as d
        where d.space = in_space and d.audience = in_audience
        group by 1, 2, 3, 4, 5
    )

    select f.facet, f.value, sum(k.memories)::bigint
    from kinds as k
    cross join lateral (
        values
        ('state', k.state), ('category', k.category), ('visibility', k.visibility), ('agent', k.agent),
        ('strength', coalesce('0.' || 2 * k.band, 'dormant'))
    ) as f (facet, value)
    where k.state = 'live' or f.facet = 'state'
    group by f.facet, f.value
$$;

create or replace function pgmind._count_tags(in_space text, in_audience bigint)
returns table (tag_hash bigint, memories bigint, gained bigint)
language sql stable as $$
    select pgmind._tag_hash(t.tag), count(*), count(*) filter (where t.gained)
    from pgmind._memory as m
    cross join lateral (
        select t.tag, bool_and(t.gained) as gained from pgmind._tag as t
        where t.space = in_space and t.memory_id = m.id
        group by t.tag
    ) as t
    where m.space = in_space and m.audience = in_audience
        and (m.replaced_at <= pgmind._present() or m.expires_at <= now()) is not true
    group by 1
$$;

-- grants.sql makes them readable, except on Citus.
create materialized view pgmind._strengths as
select a.space, a.audience, s.id, s.strength
from pgmind._large_audiences() as a
cross join pgmind._count_strengths(a.space, a.audience) as s
with no data;

create unique index _strengths_key on pgmind._strengths (space, audience, id);
create index _strengths_order on pgmind._strengths (space, audience, strength, id);

create materialized view pgmind._overview as
select a.space, a.audience, o.facet, o.value, o.memories
from pgmind._large_audiences() as a
cross join pgmind._count_overview(a.space, a.audience) as o
with no data;

create unique index _overview_key on pgmind._overview (space, audience, facet, value);

create materialized view pgmind._tag_statistics as
select a.space, a.audience, t.tag_hash, t.memories, t.gained
from pgmind._large_audiences() as a
cross join pgmind._count_tags(a.space, a.audience) as t
with no data;

create unique index _tag_statistics_key on pgmind._tag_statistics (space, audience, tag_hash);

-- Once a large space has changed, but never so often that refreshing takes more than a twentieth of the time.
create or replace function pgmind._refresh_views() returns jsonb
language plpgsql as $$
declare
    started constant timestamptz := clock_timestamp();
    last constant pgmind._maintenance := (select m from pgmind._maintenance as m);
begin
    if last.refreshed_at + greatest(20 * last.refresh_took, interval '5 minutes') > now() or not exists (
        select from pgmind._large_audiences() as a
        left join pgmind._upkeep as u on u.space = a.space
        where coalesce(u.ran_at > last.refreshed_at, true)
        union all
        (select from pgmind._overview as o where (o.space, o.audience) not in (select * from pgmind._large_audiences()))
    ) then
        return null;
    end if;

    refresh materialized view concurrently pgmind._strengths;
    refresh materialized view concurrently pgmind._overview;
    refresh materialized view concurrently pgmind._tag_statistics;
    update pgmind._maintenance set refreshed_at = started, refresh_took = clock_timestamp() - started where only_row;
    return jsonb_build_object('seconds', round(extract(epoch from clock_timestamp() - started), 3));
end
$$;
$file$;
execute $file$
-- sql/views/4_overview.sql
-- The readers of the figures.

create or replace function pgmind._audiences_of(c pgmind._caller) returns table (audience bigint, is_kept boolean)
language sql stable as $$
    select
        k.audience,
        k.memories > pgmind._exact_scan_limit()
        and exists (select from pgmind._overview as o where o.space = c.space and o.audience = k.audience)
    from pgmind._corpus as k
    where k.space = c.space and pgmind._may_read(k.audience, c.agent_id)
    offset 0
$$;

create or replace function pgmind.overview(space text default null)
returns table (facet text, value text, memories bigint)
language plpgsql stable security definer set search_path = pg_catalog, pg_temp as $$
declare
    c constant pgmind._caller := pgmind._authorize(space, 'read');
begin
    return query
    select f.facet, nullif(f.value, ''), sum(f.memories)::bigint
    from pgmind._audiences_of(c) as a
    cross join lateral (
        select o.facet, o.value, o.memories from pgmind._overview as o
        where a.is_kept and o.space = c.space and o.audience = a.audience
        union all
        select * from (select * from pgmind._count_overview(c.space, a.audience) offset 0) as n where not a.is_kept
    ) as f
    group by f.facet, f.value
    order by f.facet, f.value;
end
$$;

comment on function pgmind.overview is
'Counts of memories by state, and of live ones by strength (bands of 0.2, or dormant), category, visibility and agent.
In a large space they are as of maintain''s last refresh.';

create or replace function pgmind.tag_statistics(space text default null, top_k int default 100)
returns table (tag text, memories bigint, gained bigint, travels boolean, implies text[])
language plpgsql stable security definer set search_path = pg_catalog, pg_temp as $$
declare
    c constant pgmind._caller := pgmind._authorize(space, 'read');
    rules constant jsonb := (
        select pgmind._travelling(p.rules) from pgmind._tag_pass as p where p.space = c.space and p.audience = 0
    );
begin
    perform pgmind._check_top_k(top_k);
    return query
    with counted (tag_hash, memories, gained, tag) as (
        select f.*, null
        from pgmind._audiences_of(c) as a
        cross join lateral (
            select t.tag_hash, t.memories, t.gained from pgmind._tag_statistics as t
            where a.is_kept and t.space = c.space and t.audience = a.audience
            union all
            select * from (select * from pgmind._count_tags(c.space, a.audience) offset 0) as n where not a.is_kept
        ) as f
        union all
        select pgmind._tag_hash(t), null, null, t from pgmind._tags_in(c.space) as t
    ),

    named as (
        select min(n.tag) as tag, sum(n.memories)::bigint as memories, sum(n.gained)::bigint as gained
        from counted as n
        group by n.tag_hash
        having sum(n.memories) > 0
        order by 2 desc, 1
        offset 0
    )

    select n.tag, n.memories, n.gained, coalesce(rules ? n.tag, false), array(
        select i.tag from jsonb_object_keys(rules -> n.tag -> 'implies') as i (tag)
        where rules ? i.tag and pgmind._is_carried(c, i.tag)
        order by 1
    )
    from named as n
    where pgmind._is_carried(c, n.tag)
    order by n.memories desc, n.tag
    limit coalesce(top_k, 100);
end
$$;

comment on function pgmind.tag_statistics is
'The commonest tags: how many live memories carry each, how many of those gained it from retag, and, as of the last
pass, whether it may travel and which tags it implies.';

create or replace function pgmind._is_carried(c pgmind._caller, in_tag text) returns boolean
language plpgsql stable as $$
begin
    return exists (
        select from pgmind._tag as t
        cross join pgmind._standing(c.space, t.memory_id) as m
        where t.space = c.space and t.tag = in_tag and pgmind._may_read(m.audience, c.agent_id)
    );
end
$$;
$file$;
execute $file$
-- sql/views/5_browse.sql
-- Listing a space a page at a time. A few candidates are sorted on the spot; many are walked in order, by index.

create or replace function pgmind.spaces(top_k int default 500) returns table (space text)
language plpgsql stable security definer set search_path = pg_catalog, pg_temp as $$
declare
    c constant pgmind._caller := pgmind._authorize(null, 'read');
begin
    perform pgmind._check_top_k(top_k);
    if c.agent_id is not null then
        return query select c.space;
    else
        return query
        select s.space collate "default" from pgmind._space as s
        order by s.written_at desc, s.space
        limit coalesce(top_k, 500);
    end if;
end
$$;

comment on function pgmind.spaces is 'The spaces that the caller may read, the last written first.';

-- The memory with this id, if it is in scope and by one of the authors. Null authors means anyone.
create or replace function pgmind._browsable(f pgmind._scope, authors bigint[], in_id bigint)
returns setof pgmind._memory
language sql stable as $$
    select * from pgmind._admitted(f, in_id) as m where authors is null or m.author_id = any(authors)
$$;

-- At most `most` ids, among which are all that pass. Null if there are more, and so a walk will soon fill its page.
create or replace function pgmind._few_candidates(f pgmind._scope, authors bigint[], most bigint) returns bigint[]
language plpgsql stable as $$
declare
    ids bigint[];
begin
    if pgmind._is_filtered(f) then
        ids := pgmind._narrowest(f, most);
    end if;
    if ids is null and authors is not null then
        ids := array(
            select m.id from pgmind._memory as m
            where m.space = f.space and m.author_id = any(authors)
            order by m.author_id, m.created_at
            limit most + 1
        );
    end if;
    -- Filters that each pass many may have few in common.
    if coalesce(cardinality(ids) > most, true) and cardinality(f.tags) + num_nonnulls(f.category, authors) > 1 then
        ids := array(
            select m.id
            from (
                select t.id
                from unnest(f.tags) as wanted
                cross join unnest(array(
                    select distinct k.memory_id from pgmind._tag as k where k.space = f.space and k.tag = wanted
                )) as t (id)
                group by t.id
                having count(*) = cardinality(f.tags)
            ) as tagged
            cross join pgmind._by_id(f.space, tagged.id) as m
            where m.category = coalesce(f.category, m.category) and (authors is null or m.author_id = any(authors))
            limit most + 1
        );
    end if;
    return case when cardinality(ids) <= most then ids end;
end
$$;

create or replace function pgmind._sort_keys(f pgmind._scope, authors bigint[], ids bigint[], by_strength boolean)
returns table (id bigint, sort_key numeric)
language sql stable as $$
    select m.id, case
        when by_strength
            then (select d.strength::numeric from pgmind._described as d where d.space = f.space and d.id = m.id)
        else extract(epoch from m.created_at)
    end
    from (select distinct unnest(ids)) as l (id)
    cross join pgmind._browsable(f, authors, l.id) as m
$$;

-- The first `depth` that pass from each ordered list: an audience's by strength, and an author's or everyone's by
-- age. `sign` is 1 to ascend and -1 to descend.
create or replace function pgmind._walk(
    c pgmind._caller, f pgmind._scope, authors bigint[], by_strength boolean, sign int, depth bigint
) returns table (id bigint, sort_key numeric)
language plpgsql stable as $$
declare
    walk constant text := $query$
        select l.id, %1$s from %2$s as l
        where %3$s and exists (select from pgmind._browsable($1, $2, l.id) offset 0)
        order by l.%4$I %5$s, l.id %5$s
        limit $4
    $query$;
    list record;
begin
    for list in
        select
            case when a.is_kept then 'pgmind._strengths' else 'pgmind._count_strengths(($1).space, $3)' end as source,
            case when a.is_kept then 'l.space = ($1).space and l.audience = $3' else 'true' end as condition,
            a.audience as owner
        from pgmind._audiences_of(c) as a
        where by_strength
        union all
        select
            'pgmind._memory',
            'l.space = ($1).space and '
            || case when author is null then 'l.created_at <= ''infinity''' else 'l.author_id = $3' end,
            author
        from unnest(coalesce(authors, '{null}')) as author
        where not by_strength
    loop
        return query execute format(
            walk,
            case when by_strength then 'l.strength::numeric' else 'extract(epoch from l.created_at)' end,
            list.source,
            list.condition,
            case when by_strength then 'strength' else 'created_at' end,
            case sign when 1 then 'asc' else 'desc' end
        ) using f, authors, list.owner, depth;
    end loop;
end
$$;

create or replace function pgmind.browse(
    space text default null, top_k int default 20, skip int default 0, sort text default 'newest',
    tags text[] default null, category text default null, agent text default null
) returns setof pgmind.memories
language plpgsql stable security definer set search_path = pg_catalog, pg_temp as $$
declare
    c constant pgmind._caller := pgmind._authorize(space, 'read');
    s constant pgmind._statistics := pgmind._statistics_of(c.space, c.agent_id);
    by_strength constant boolean := coalesce(sort in ('strongest', 'weakest'), false);
    sign constant int := case when sort in ('oldest', 'weakest') then 1 else -1 end;
    depth constant bigint := coalesce(top_k, 20) + coalesce(skip::bigint, 0);
    scope pgmind._scope;
    authors bigint[];
    few bigint[];
    ids bigint[];
begin
    perform pgmind._check_top_k(top_k), pgmind._check_category(category);
    if skip < 0 then
        perform pgmind._fail('invalid', format('skip is %s, and must not be negative', skip));
    elsif sort not in ('newest', 'oldest', 'strongest', 'weakest') then
        perform pgmind._fail('invalid', 'sort must be newest, oldest, strongest or weakest');
    end if;
    scope.space := c.space;
    scope.audiences := s.audiences;
    scope.tags := nullif(pgmind._read_tags(tags), '{}');
    scope.category := category;
    if agent is not null then  -- a revoked agent's name may have been given again
        authors := array(select a.id from pgmind._agent as a where a.space = c.space and a.name = agent);
    end if;
    few := pgmind._few_candidates(scope, authors, pgmind._worth_listing(s));

    ids := array(
        select k.id
        from (
            select * from pgmind._sort_keys(scope, authors, few, by_strength) where few is not null
            union all
            select * from pgmind._walk(c, scope, authors, by_strength, sign, depth) where few is null
        ) as k
        order by sign * k.sort_key, sign * k.id
        limit coalesce(top_k, 20) offset skip
    );
    return query
    select * from pgmind.memories as m
    where m.space = c.space and m.id = any(ids)
    order by array_position(ids, m.id);
end
$$;

comment on function pgmind.browse is
'A page of live memories, dormant ones too: the newest, oldest, strongest or weakest first. It takes those with all
of `tags`, of `category` and written by `agent`. In a large space, order by strength is as of maintain''s last refresh.';
$file$;
if current_setting('pgmind.install_as_extension', true) = 'on' then
execute $file$
-- sql/extension.sql
-- Only under CREATE EXTENSION. pg_dump leaves out an extension's rows unless it is asked for them.

do $$
declare
    holder regclass;
begin
    for holder in
        select oid from pg_class where relnamespace = 'pgmind'::regnamespace and relkind in ('r', 'S') and relname ~ '^_'
    loop
        perform pg_extension_config_dump(holder, '');
    end loop;
end
$$;

-- A restore creates the extension first, so the dump's rows meet the two that the script inserts. They take their
-- place, and the restored model gets its index, which pg_dump leaves out too.
create or replace function pgmind._restore_row() returns trigger
language plpgsql as $$
declare
    seed pgmind._model;
begin
    if tg_table_name = '_install' then
        update pgmind._install set settings = new.settings where only_row;
        return null;
    end if;
    delete from pgmind._model as m where m.id = new.id or m.is_current and new.is_current returning * into seed;
    if found then
        perform pgmind._drop_hnsw(seed);
    end if;
    if new.is_current then
        perform pgmind._create_hnsw(new);
    end if;
    return new;
end
$$;

create or replace trigger _restore before insert on pgmind._install for each row execute function pgmind._restore_row();
create or replace trigger _restore before insert on pgmind._model for each row execute function pgmind._restore_row();
$file$;
end if;
enabled_layers := enabled_layers || (select layers from pgmind._install);
if 'plpython/embed' = any(enabled_layers) then
create extension if not exists plpython3u;
execute $file$
-- sql/plpython/embed.sql
-- Embeds text inside the database, with the module that the Python client uses.
-- imports: numpy onnxruntime tokenizers

-- A function of its own, so that a connection runs the module once rather than on every call.
create or replace function pgmind._import_embedder() returns void
language plpython3u as $python$
import os

# numpy would start a thread for each core in each connection, and they spin as they wait.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

"""Turns text into vectors, from a folder that `pgmind.models.fetch` made.

This file is also the body of a PL/Python function, so it imports nothing from pgmind.
"""

import ctypes
import json
import os
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

Vectors = np.ndarray[Any, np.dtype[np.float32]]

MANIFEST = "pgmind.json"
OVERLAP = 1 / 8  # of a window, so that a sentence on the boundary is whole in one of the two
QUERY_WINDOWS = 4  # bounds the time of a very long query
MAX_THREADS = 8
_M_ARENA_MAX = -8  # from malloc.h


class Embedder:
    """One model, safe to share between threads.

    Each window runs alone on one core. On a CPU that is as quick as padded batches, it needs little
    memory, and a text's vector never depends on the texts that came with it.
    """

    def __init__(self, name: str, folder: Path, manifest: dict[str, Any]) -> None:
        self._manifest = manifest
        self.name = name
        self.dimensions: int = manifest["dimensions"]
        self._tokenize = _tokenizer(folder / "tokenizer.json")
        self._prompts: dict[str, str] = manifest["prompts"]
        sessions = {file: _session(folder / file) for file in set(manifest["graphs"].values())}
        self._sessions = {kind: sessions[file] for kind, file in manifest["graphs"].items()}
        _glibc("malloc_trim", 0)

    def windows(
        self, texts: Sequence[str], kind: str = "passage", check: Callable[[], object] = lambda: None
    ) -> list[Vectors]:
        """Unit vectors for each text: a row for each window of a passage, and one row for a query.

        `check` is called between windows, and can cancel the work by raising.
        """
        if kind not in self._prompts:
            raise ValueError(f"kind must be 'query' or 'passage', not {kind!r}")
        if isinstance(texts, str):
            raise TypeError("texts must be a list of strings, not one string")
        jobs = ((item, ids) for item, text in enumerate(texts) for ids in self._split(text, kind))
        found: list[list[Vectors]] = [[] for _ in texts]
        session = self._sessions[kind]

        def run(job: tuple[int, list[int]]) -> tuple[int, Vectors]:
            return job[0], session.run(None, {"input_ids": np.array([job[1]], np.int64)})[0][0]

        small = sum(map(len, texts)) < 4 * self._manifest["window"]
        for item, vector in map(run, jobs) if small and len(texts) == 1 else _in_parallel(run, jobs):
            found[item].append(vector)
            check()
        if not small:
            self._release(kind)
        units = [_unit(np.stack(rows)) for rows in found]
        return [_mean(rows)[None] for rows in units] if kind == "query" else units

    def embed(self, texts: Sequence[str], kind: str = "passage") -> Vectors:
        """One unit vector for each text: the mean of its windows."""
        means = [_mean(rows) for rows in self.windows(texts, kind)]
        return np.array(means, np.float32).reshape(len(texts), self.dimensions)

    def _release(self, kind: str) -> None:
        """Give back a large job's memory, which each connection of a pool would otherwise keep for good."""
        shrink = runtime().RunOptions()
        shrink.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
        self._sessions[kind].run(None, {"input_ids": np.array(self._split("", kind), np.int64)}, shrink)
        _glibc("malloc_trim", 0)

    def _split(self, text: str, kind: str) -> list[list[int]]:
        """The token ids of each window, with the model's prompt and special tokens."""
        prompt = self._prompts[kind]
        ids = self._tokenize(prompt + text)
        prompt_length = len(self._tokenize(prompt.rstrip())) if prompt else 0
        head, body = self._manifest["opening"] + ids[:prompt_length], ids[prompt_length:]
        tail = self._manifest["closing"]
        parts = spans(len(body), self._manifest["window"] - len(head) - len(tail))
        if kind == "query" and len(parts) > QUERY_WINDOWS:
            parts = [parts[i * (len(parts) - 1) // (QUERY_WINDOWS - 1)] for i in range(QUERY_WINDOWS)]
        return [head + body[start:stop] + tail or [0] for start, stop in parts]  # a graph needs a token


def load(name: str, folder: str | Path) -> Embedder:
    """Load the model `name` from its folder."""
    manifest = json.loads(Path(folder, MANIFEST).read_bytes())
    # A model that goes by a folder's path has no name to check.
    if manifest["name"] not in (None, name) and not Path(name).expanduser().is_dir():
        raise ValueError(f"{folder} holds the model {manifest['name']}, not {name}")
    return Embedder(name, Path(folder), manifest)


def vector_text(vector: Any) -> str:
    """A vector in pgvector's text form. Nine digits keep every float32 exact."""
    values = np.asarray(vector).tolist()
    return "[" + ("%.9g," * len(values) % tuple(values))[:-1] + "]"


def spans(length: int, room: int) -> list[tuple[int, int]]:
    """The fewest overlapping ranges, of even size and at most `room`, that cover `length` tokens."""
    if length <= room:
        return [(0, length)]
    overlap = int(room * OVERLAP)
    fresh = length - overlap
    count = -(-fresh // (room - overlap))
    return [(i * fresh // count, (i + 1) * fresh // count + overlap) for i in range(count)]


def _unit(vectors: Vectors) -> Vectors:
    lengths = np.sqrt((vectors * vectors).sum(axis=-1, keepdims=True))
    units: Vectors = vectors / np.maximum(lengths, 1e-12)
    return units


def _mean(rows: Vectors) -> Vectors:
    return rows[0] if len(rows) == 1 else _unit(rows.mean(axis=0))


def _tokenizer(path: Path) -> Callable[[str], list[int]]:
    """A function from text to token ids, in which text such as [SEP] is only text."""
    import tokenizers

    tokenizer: Any = tokenizers.Tokenizer.from_file(str(path))
    if hasattr(tokenizer, "compile"):  # PyPI has tokenizers 1, and conda-forge 0.2x
        encode = partial(tokenizer.compile().encode, encode_special_tokens=True)
    else:
        tokenizer.encode_special_tokens = True
        encode = tokenizer.encode
    return lambda text: list(encode(text, add_special_tokens=False).ids)


def runtime() -> Any:
    """The module onnxruntime."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # else it reports its use to Microsoft
    import onnxruntime

    return onnxruntime


def _session(path: Path) -> Any:
    options = runtime().SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # it would keep a plan for every length of text
    options.log_severity_level = 4  # failures are raised
    return runtime().InferenceSession(str(path), options, providers=["CPUExecutionProvider"])


def use_one_heap() -> None:
    """For a process that is ours to tune: a heap of a thread's own can't be trimmed."""
    _glibc("mallopt", _M_ARENA_MAX, 1)


def _glibc(function: str, *arguments: int) -> None:
    """Call glibc's allocator, which unlike the others keeps freed memory until it is asked for it."""
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "gnu_get_libc_version"):
        getattr(libc, function)(*arguments)


def _in_parallel(run: Callable[[Any], Any], jobs: Iterator[Any]) -> Iterator[Any]:
    """Like `map`, on every core, and never far ahead of its reader."""
    from concurrent.futures import Future, ThreadPoolExecutor

    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    threads = min(cores, MAX_THREADS)
    pending: deque[Future[Any]] = deque()
    pool = ThreadPoolExecutor(threads, "pgmind-embed", initializer=_block_signals)
    try:
        for job in jobs:
            pending.append(pool.submit(run, job))
            if len(pending) > 8 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _block_signals() -> None:
    """Postgres's signal handlers must run on the backend's own thread."""
    if hasattr(signal, "pthread_sigmask"):
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())

use_one_heap()
GD["pgmind.embedder"] = {"load": load, "vector_text": vector_text}
$python$;

-- A row for each window of each text; a query has one. `item` counts from 1, and `part` from 0.
create or replace function pgmind._embed(texts text[], kind text, model text, location text)
returns table (item int, part int, embedding text)
language plpython3u stable rows 1 as $python$
if SD.get("loaded") != (model, location):
    try:
        plpy.execute("select pgmind._import_embedder()")
        SD["embedder"] = GD["pgmind.embedder"]["load"](model, location)
    except plpy.spiexceptions.QueryCanceled:
        raise
    except Exception as error:
        plpy.error(
            f"cannot load the model {model} from {location}: {error}",
            sqlstate="PM007",
            hint="Write the model with `pgmind fetch-model FOLDER [--model NAME]`, where the server's user can read it.",
        )
    SD["loaded"] = (model, location)
    SD["nothing"] = plpy.prepare("select")

embedder, vector_text, nothing = SD["embedder"], GD["pgmind.embedder"]["vector_text"], SD["nothing"]

# Postgres acts on a cancel or a timeout only while it runs SQL.
windows = embedder.windows(texts, kind, check=nothing.execute)
return (
    (item, part, vector_text(vector))
    for item, vectors in enumerate(windows, start=1)
    for part, vector in enumerate(vectors)
)
$python$;
$file$;
end if;
if 'plpython/neighbours' = any(enabled_layers) then
create extension if not exists plpython3u;
execute $file$
-- sql/plpython/neighbours.sql
-- Finds the neighbours of a bulk load with matrix products.
-- imports: numpy

create or replace function pgmind._packed(v halfvec) returns bytea
language sql immutable parallel safe
return halfvec_send(v);

-- _search_each, for when _numpy_pays.
create or replace function pgmind._search_together(
    s pgmind._statistics, ids bigint[], wanted int, weakest float8
) returns table (id bigint, neighbour_ids bigint[], weights real[])
language plpython3u stable as $python$
"""Nearest neighbours of many vectors at once, as pgmind._search_each finds them one by one."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Ids = NDArray[np.int64]
Block = tuple[Ids, Floats]  # memory ids, and a unit vector for each

_PROBES_AT_ONCE = 256


def block(ids: Sequence[int], packed: bytes) -> Block:
    """Reads halfvecs in their binary form: four bytes of header, then big-endian halves."""
    vectors = np.frombuffer(packed, ">f2").reshape(len(ids), -1)[:, 2:]
    return np.array(ids, np.int64), vectors.astype(np.float32)


def nearest(
    probes: Block, blocks: Iterable[Block], centre: Floats, wanted: int, weakest: float
) -> Iterator[tuple[int, list[int], list[float]]]:
    """Each probe's id, with the ids and cosines around `centre` of its closest other memories.

    `blocks` is read once, and only one of them is held at a time.
    """
    own_ids, vectors = probes
    directions = vectors - centre
    directions /= np.maximum(np.linalg.norm(directions, axis=1, keepdims=True), 1e-12)
    products = np.full((len(own_ids), wanted), -np.inf, np.float32)
    squares = np.ones_like(products)
    found = np.zeros(products.shape, np.int64)

    for ids, candidates in blocks:
        centred_squares = np.maximum(1 - 2 * candidates @ centre + centre @ centre, 1e-3)
        for start in range(0, len(own_ids), _PROBES_AT_ONCE):
            rows = slice(start, start + _PROBES_AT_ONCE)
            fresh = directions[rows] @ candidates.T
            fresh[own_ids[rows, None] == ids] = -np.inf
            best = _largest(fresh, wanted)
            joined = np.hstack([products[rows], np.take_along_axis(fresh, best, 1)])
            kept = _largest(joined, wanted)
            products[rows] = np.take_along_axis(joined, kept, 1)
            squares[rows] = np.take_along_axis(np.hstack([squares[rows], centred_squares[best]]), kept, 1)
            found[rows] = np.take_along_axis(np.hstack([found[rows], ids[best]]), kept, 1)

    cosines = np.minimum((products - (directions @ centre)[:, None]) / np.sqrt(squares), 1)
    for own_id, others, weights in zip(own_ids.tolist(), found, cosines, strict=True):
        # In rising order, so that a memory with several windows ends with its closest.
        pairs = sorted(zip(weights.tolist(), others.tolist(), strict=True))
        if close := {other: weight for weight, other in pairs if weight >= weakest}:
            yield own_id, list(close), list(close.values())


def _largest(values: Floats, count: int) -> NDArray[np.intp]:
    """The columns of each row's `count` largest values, in no order."""
    count = min(count, values.shape[1])
    return np.argpartition(values, -count, axis=1)[:, -count:]

def read(condition, values):
    """The space's vectors, a thousand at a time."""
    plan = plpy.prepare(
        "select memory_id, pgmind._packed(embedding) as packed from pgmind._vector"
        f" where space = $1 and model = $2 and {condition}",
        ["text", "smallint", "bigint[]"],
    )
    cursor = plan.cursor([s["space"], s["model"], values])
    while rows := cursor.fetch(1000):
        yield block([row["memory_id"] for row in rows], b"".join(row["packed"] for row in rows))
    cursor.close()

probes = tuple(map(np.concatenate, zip(*read("part = 0 and memory_id = any($3) order by memory_id", ids))))
centre = np.array(s["centre"].strip("[]").split(","), np.float32)
return nearest(probes, read("audience = any($3)", s["audiences"]), centre, wanted, weakest)
$python$;
$file$;
end if;
if 'optional/cron' = any(enabled_layers) then
create extension if not exists pg_cron;
execute $file$
-- sql/optional/cron.sql
-- extension: pg_cron
-- Upkeep every minute. pg_cron keeps a row for every run, so a second job clears out the old ones.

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
$file$;
end if;
if 'optional/pg_search' = any(enabled_layers) then
create extension if not exists pg_search;
execute $file$
-- sql/optional/pg_search.sql
-- Keyword candidates from ParadeDB's index, once "pgmind paradedb on" has built it.
-- extension: pg_search

/*
pg_search weighs a term by how many rows of the whole table hold it, so other spaces and other agents' private
memories would reorder the candidates. Each term is given its share of the question instead, as a whole number, whose
sums are exact in any order. The index holds the keys of `terms` as JSON strings.
*/
create or replace function pgmind._pg_search_query(s pgmind._statistics, keywords pgmind._keyword[])
returns paradedb.searchqueryinput
language plpgsql stable as $$
begin
    return paradedb.boolean(must => array[
        paradedb.const_score(0, paradedb.term('space', s.space)),
        paradedb.const_score(0, paradedb.term_set('audience', s.audiences)),
        paradedb.boolean(should => array(
            select paradedb.const_score(ceil(65536 * k.share)::real, paradedb.term('keywords', to_jsonb(k.term)::text))
            from unnest(keywords) as k
        ))
    ]);
end
$$;

-- The memories that hold most of the keywords, shortest first. pg_search takes the best few inside the index only if
-- the plan knows the limit.
create or replace function pgmind._best_by_pg_search(s pgmind._statistics, keywords pgmind._keyword[], wanted int)
returns bigint[]
language plpgsql stable set plan_cache_mode = force_custom_plan as $$
declare
    query paradedb.searchqueryinput;
    best record;
    ids bigint[] := '{}';
begin
    if cardinality(keywords) > 0 then
        query := pgmind._pg_search_query(s, keywords);
        for best in
            select m.id, pdb.score(m.id) from pgmind._memory as m
            where m.id @@@ query
            order by pdb.score(m.id) desc, m.length asc, m.id desc
            limit wanted
        loop
            ids := array_append(ids, best.id);
        end loop;
    end if;
    return ids;
end
$$;
$file$;
end if;
update pgmind._install set version = '0.1.0', layers = array(
    select name from unnest('{plpython/embed,plpython/neighbours,optional/cron,optional/pg_search}'::text[]) as name
    where name = any(enabled_layers)
) where only_row;
execute $file$
-- sql/grants.sql
-- Runs last, on every install and upgrade: planner settings, ownership, rights, then what is derived.

do $$
declare
    model pgmind._model;
begin
    select * into model from pgmind._model where is_current;  -- on its own, or Citus would take the call to a shard
    perform pgmind._create_hnsw(model);
end
$$;

-- Every query here is written for one plan, by index, and a session keeps the plan that it made first, perhaps
-- while the tables were empty. Planning again would cost more than running.
do $$
declare
    entry regprocedure;
begin
    for entry in
        select oid from pg_proc
        where pronamespace = 'pgmind'::regnamespace and prosecdef and proname not in ('whoami', 'login')
    loop
        execute format(
            'alter function %s set plan_cache_mode = force_generic_plan set enable_seqscan = off '
            'set enable_bitmapscan = off set jit = off set max_parallel_workers_per_gather = 0',
            entry
        );
    end loop;
end
$$;

do $$
declare
    owner constant regrole := (select relowner from pg_class where oid = 'pgmind._install'::regclass);
    earlier_names constant name[] := (select public_names from pgmind._install);
    item record;
begin
    for item in
        select o.type, o.identity, o.identity !~ '^pgmind\._' and obj_description(d.objid, d.classid::regclass::name) is null
            and substring(o.identity from '^pgmind\."?(\w+)') = any(earlier_names) as is_stale
        from pg_depend as d
        cross join pg_identify_object(d.classid, d.objid, 0) as o
        where d.refclassid = 'pg_namespace'::regclass and d.refobjid = 'pgmind'::regnamespace
            and (o.type in ('function', 'procedure', 'aggregate', 'view', 'materialized view', 'type')
                or o.type = 'table' and o.identity ~ '^pgmind\._')
    loop
        if item.is_stale then  -- upgrade/clear.sql kept it for a dependent, which this error will name
            execute format('drop %s %s', item.type, item.identity);
        elsif owner <> to_regrole(quote_ident(current_user)) then  -- else a superuser's upgrade would lend its rights
            execute format('alter %s %s owner to %s', item.type, item.identity, owner);
        end if;
    end loop;
    update pgmind._install set public_names = array(select pgmind._public_names() order by 1) where only_row;
end
$$;

revoke all on all routines in schema pgmind from public;

do $$
declare
    for_admins constant name[] := '{configure,forget_space,register_model,register_agent,rotate_key,revoke_agent,'
        'maintain,due_spaces,unembedded,supply_embeddings,audit_log,check,model_width,reembed_start,'
        'reembed_status,reembed_spaces,reembed_next,reembed_supply,reembed_switch,reembed_clear,reembed_finish}';
    for_the_owner constant name[] := '{grant_access,distribute}';
    role_name name;
    item record;
begin
    foreach role_name in array '{pgmind_agent,pgmind_admin}'::name[] loop
        begin
            if to_regrole(role_name) is null then
                execute format('create role %I nologin', role_name);
            end if;
        exception
            when unique_violation or duplicate_object then null;  -- another database's install made it first
            when insufficient_privilege then
                raise notice 'pgmind: % may not create the role %, so only the owner has access', current_user, role_name;
                continue;
        end;

        execute format('grant usage on schema pgmind to %I', role_name);
        for item in
            select proname as name, 'execute on function ' || oid::regprocedure as privilege
            from pg_proc where pronamespace = 'pgmind'::regnamespace
            union all
            select relname, 'select on ' || oid::regclass
            from pg_class where relnamespace = 'pgmind'::regnamespace and relkind = 'v'
        loop
            continue when starts_with(item.name, '_') or item.name = any(for_the_owner)
                or item.name = any(for_admins) and role_name = 'pgmind_agent';
            execute format('grant %s to %I', item.privilege, role_name);
        end loop;
    end loop;

    for item in
        select g.*, case when to_regclass('pgmind.' || g.name) is null then 'routine' else 'table' end as kind
        from jsonb_to_recordset(nullif(current_setting('pgmind.granted', true), '')::jsonb)
            as g (name name, grantee oid, is_grantable boolean)
        where g.name in (select pgmind._public_names())
    loop
        execute format('grant %s on %s pgmind.%I to %s %s', case item.kind when 'table' then 'select' else 'execute' end,
            item.kind, item.name, item.grantee::regrole, case when item.is_grantable then 'with grant option' end);
    end loop;
end
$$;

do $$
declare
    figures regclass;
begin
    if pgmind._is_distributed() then
        perform pgmind._spread(null);
    else  -- they start empty, for maintain to fill: an upgrade holds everyone up, and must not scan the spaces
        perform set_config('pgmind.installing', 'on', true);
        for figures in
            select oid from pg_class where relnamespace = 'pgmind'::regnamespace and not relispopulated order by oid
        loop
            execute format('refresh materialized view %s', figures);
        end loop;
        perform set_config('pgmind.installing', '', true);
        update pgmind._maintenance set refreshed_at = null where only_row;
    end if;
    perform set_config('search_path', current_setting('pgmind.caller_search_path'), true);
end
$$;

reset check_function_bodies;
$file$;
end
$release$;
