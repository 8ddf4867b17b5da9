-- What the pgbench scripts draw from, and the calls that they make.
create schema benchmark_load;

create table benchmark_load.space (number int primary key, name text not null, key text);
create table benchmark_load.sentence (n int primary key, item jsonb not null);
create table benchmark_load.question (n int primary key, query text not null, embedding text not null);

-- The memories to choose from when forgetting.
create table benchmark_load.memory (space int not null, id bigint not null, lot float8 not null default random());
create index on benchmark_load.memory (space, lot);

-- Logs in if the space's clients have a key, and returns its name.
create function benchmark_load.enter(in_space int) returns text
language plpgsql as $$
declare
    s constant benchmark_load.space := (select t from benchmark_load.space as t where t.number = in_space);
begin
    if s.key is not null then
        perform pgmind.login(s.key);
    end if;
    return s.name;
end
$$;

create function benchmark_load.store(in_space int, in_n int, last_n int default null) returns void
language plpgsql as $$
declare
    space_name constant text := benchmark_load.enter(in_space);
    items constant jsonb := (
        select jsonb_agg(s.item || case when in_space % 2 = 1 and s.n % 4 = 0 then '{"visibility": "private"}'::jsonb else '{}' end)
        from benchmark_load.sentence as s
        where s.n between in_n and coalesce(last_n, in_n)
    );
begin
    insert into benchmark_load.memory (space, id)
    select in_space, stored.id from pgmind.store_many(items, space_name) as stored where stored.action <> 'reinforced';
end
$$;

create function benchmark_load.recall(in_space int, in_n int) returns void
language plpgsql as $$
declare
    space_name constant text := benchmark_load.enter(in_space);
begin
    perform from benchmark_load.question as q
    cross join pgmind.recall(q.query, space_name, top_k => 10, embedding => q.embedding::vector)
    where q.n = in_n;
end
$$;

create function benchmark_load.forget(in_space int) returns void
language plpgsql as $$
declare
    space_name text;
    drawn constant float8 := random();
    chosen bigint;
begin
    delete from benchmark_load.memory
    where ctid = (
        select h.ctid from benchmark_load.memory as h
        where h.space = in_space and h.lot >= drawn
        order by h.lot
        limit 1
        for update skip locked
    )
    returning id into chosen;
    if found then  -- a login without a call is an error
        space_name := benchmark_load.enter(in_space);
        perform pgmind.forget(chosen, space_name);
    end if;
end
$$;

create function benchmark_load.context(in_space int, in_n int) returns void
language plpgsql as $$
declare
    space_name constant text := benchmark_load.enter(in_space);
begin
    perform pgmind.build_context(q.query, space_name, embedding => q.embedding::vector)
    from benchmark_load.question as q
    where q.n = in_n;
end
$$;

-- Makes one kind of write to a record or a conversation. There are few of each, so that clients compete for them.
create function benchmark_load.edit(in_space int, kind int, record_number int, in_n int) returns void
language plpgsql as $$
declare
    space_name constant text := benchmark_load.enter(in_space);
    record_key constant text := 'record ' || record_number;
    record_metadata constant jsonb := jsonb_build_object('record', record_number);
    item jsonb := (
        select s.item || jsonb_build_object('source', 'edit', 'metadata', record_metadata)
        from benchmark_load.sentence as s
        where s.n = in_n
    );
    live_id constant bigint := (select m.id from pgmind.get(space => space_name, external_id => record_key) as m);
begin
    case
        when kind = 1 then
            perform pgmind.forget_matching(space_name, false, metadata => record_metadata);
        when kind <= 4 then  -- two or more of the conversation's messages, as a single one may be a new repetition
            perform pgmind.store_messages(
                jsonb_agg((s.item - '{source,tags}'::text[]) || '{"role": "user"}' order by s.n),
                record_key, 'edit', space_name, metadata => record_metadata
            )
            from benchmark_load.sentence as s
            where s.n between record_number and record_number + 1 + in_n % 5;
        when kind <= 6 or live_id is null then
            item := item || jsonb_build_object('external_id', record_key);
            perform pgmind.store_many(jsonb_build_array(item), space_name);
        when kind = 7 then
            perform pgmind.update_memory(
                live_id, item ->> 'content', space => space_name, embedding_windows => item -> 'embedding'
            );
        when kind = 8 then
            perform pgmind.update_memory(live_id, tags => array['topic-' || in_n % 50], space => space_name);
        when kind = 9 then
            perform pgmind.supersede_memory(live_id, stored.id, space_name)
            from pgmind.store_many(jsonb_build_array(item || '{"deduplicate": false}'), space_name) as stored;
        else
            perform pgmind.retract_memory(live_id, space_name);
    end case;
exception when sqlstate 'PM001' or sqlstate 'PM004' then
    -- Another client may have replaced or deleted the version since it was read. Any other failure is a fault.
    if kind <= 6 or live_id is null or (select m.state from pgmind.get(live_id, space_name) as m) = 'live' then
        raise;
    end if;
end
$$;
