-- Converts chat messages to items, and recognizes those that an earlier call stored.

-- The text of a message's content: a string, or an array of strings and text parts. Null if there is none.
create or replace function pgmind._extract_message_text(content jsonb) returns text
language sql immutable as $$
    select string_agg(t.part_text, E'\n' order by p.n)
    from jsonb_array_elements(case jsonb_typeof(content) when 'array' then content else jsonb_build_array(content) end)
        with ordinality as p (part, n)
    cross join lateral (
        select case
            when jsonb_typeof(p.part) = 'string' then p.part #>> '{}'
            when coalesce(p.part ->> 'type', 'text') in ('text', 'input_text', 'output_text') then p.part ->> 'text'
        end
    ) as t (part_text)
    where btrim(t.part_text, E' \t\r\n') <> ''
$$;

-- An item for each message that has text from a participant, with the message's position as its ordinal. `defaults`
-- holds the fields of store_many that the messages share.
create or replace function pgmind._parse_messages(
    caller pgmind._caller, messages jsonb, defaults jsonb, model pgmind._model
) returns pgmind._item[]
language plpgsql as $$
declare
    zone constant text := pgmind._normalize_time_zone((pgmind._get_settings(caller.space)).time_zone);
    message jsonb;
    n int := 0;
    label text;
    content text;
    metadata jsonb;
    item pgmind._item;
    items pgmind._item[] := '{}';
begin
    perform pgmind._check_batch('messages', messages), pgmind._check_text('thread', defaults ->> 'thread');
    for message in select jsonb_array_elements(messages) loop
        n := n + 1;
        label := format('message %s: ', n);
        if jsonb_typeof(message -> 'role') is distinct from 'string' then
            perform pgmind._raise_error('invalid', label || 'expected an object with a role and content');
        elsif jsonb_typeof(message -> 'content') in ('number', 'boolean') then
            perform pgmind._raise_error('invalid', label || 'content must be text or an array of parts');
        end if;
        content := pgmind._extract_message_text(coalesce(message -> 'content', message -> 'parts'));
        continue when content is null or lower(message ->> 'role') in ('system', 'developer', 'tool', 'function');

        metadata := coalesce(nullif(message -> 'metadata', 'null'), defaults -> 'metadata');
        if jsonb_typeof(metadata) = 'object' and jsonb_typeof(defaults -> 'metadata') = 'object' then
            metadata := (defaults -> 'metadata') || metadata;
        end if;
        item := pgmind._parse_item(caller, defaults || jsonb_build_object(
            'content', content, 'speaker', coalesce(nullif(message ->> 'name', ''), message ->> 'role'),
            'created_at', message -> 'created_at', 'external_id', message -> 'external_id', 'metadata', metadata,
            'embedding', case when model.id is not null then message -> 'embedding' end
        ), label, zone, model);
        item.ordinal := n;
        items := array_append(items, item);
    end loop;
    return items;
end
$$;

/*
For each message of a call, the id of the stored one that it repeats, or null. Without a date or an external_id, only
its position tells a second "yes" from a resent one, so the call must line up with the thread in one of two ways:

- It begins with the thread's last messages: a retry, a sliding window, or the whole conversation again.
- It begins with the thread's first two messages, or contains the whole thread. Messages may have been edited or
  forgotten since, so the nth occurrence of a text in the call repeats its nth occurrence in the thread.
*/
create or replace function pgmind._align_messages(
    caller pgmind._caller, in_thread text, in_audience bigint, fingerprints uuid[]
) returns bigint[]
language plpgsql stable as $$
declare
    last_ids bigint[];
    last_fingerprints uuid[];
    overlap int := 0;
begin
    select array_agg(t.id order by t.turn), array_agg(t.fingerprint order by t.turn) into last_ids, last_fingerprints
    from (
        select m.id, m.turn, m.fingerprint from pgmind._memory as m
        where m.space = caller.space and m.thread = in_thread and m.audience = in_audience
            and pgmind._can_modify(caller, m.audience, m.author_id)
        order by m.turn desc
        limit cardinality(fingerprints) + 1
    ) as t;
    for first_index in 1 .. coalesce(cardinality(last_ids), 0) loop
        continue when last_fingerprints[first_index] <> fingerprints[1];
        if last_fingerprints[first_index:] = fingerprints[:cardinality(last_ids) - first_index + 1] then
            overlap := cardinality(last_ids) - first_index + 1;
            exit;
        end if;
    end loop;

    if overlap < 2 and cardinality(last_ids) >= 2 and cardinality(fingerprints) >= 2 and (
        cardinality(last_ids) <= cardinality(fingerprints) and last_fingerprints <@ fingerprints
        or fingerprints[:2] = array(
            select m.fingerprint from pgmind._memory as m
            where m.space = caller.space and m.thread = in_thread and m.audience = in_audience
                and pgmind._can_modify(caller, m.audience, m.author_id)
            order by m.turn
            limit 2
        )
    ) then
        return array(
            select o.id
            from (
                select f.fingerprint, array_agg(f.n order by f.n) as positions
                from unnest(fingerprints) with ordinality as f (fingerprint, n)
                group by f.fingerprint
            ) as g
            cross join unnest(g.positions, array(
                select m.id from pgmind._memory as m
                where m.space = caller.space and m.fingerprint = g.fingerprint
                    and pgmind._can_modify(caller, m.audience, m.author_id)
                order by m.created_at
                limit cardinality(g.positions)
            )) as o (position, id)
            order by o.position
        );
    end if;
    return last_ids[cardinality(last_ids) - overlap + 1:];
end
$$;

-- For each message that is stored already, its ordinal and its id.
create or replace function pgmind._find_stored_messages(caller pgmind._caller, items pgmind._item[])
returns table (ordinal int, id bigint)
language plpgsql stable as $$
begin
    return query
    select * from (
        select a.ordinal, a.id
        from (
            select
                i.thread, i.audience, array_agg(i.ordinal order by i.ordinal) as ordinals,
                array_agg(i.fingerprint order by i.ordinal) as fingerprints
            from unnest(items) as i
            group by i.thread, i.audience
        ) as g
        cross join unnest(
            g.ordinals, pgmind._align_messages(caller, g.thread, g.audience, g.fingerprints)
        ) as a (ordinal, id)
        where a.ordinal in (select i.ordinal from unnest(items) as i where not i.is_dated and i.external_id is null)
        union all
        select i.ordinal, case when i.external_id is not null then pgmind._find_unchanged_record(caller, i) else (
            select m.id from pgmind._memory as m
            where m.space = caller.space and m.fingerprint = i.fingerprint and m.created_at = i.created_at
                and pgmind._can_modify(caller, m.audience, m.author_id)
            limit 1
        ) end
        from unnest(items) as i
        where i.is_dated or i.external_id is not null
    ) as stored
    where stored.id is not null;
end
$$;

create or replace function pgmind._filter_new_messages(caller pgmind._caller, items pgmind._item[])
returns pgmind._item[]
language plpgsql stable as $$
begin
    return array(
        select i from unnest(items) as i
        where i.ordinal not in (select s.ordinal from pgmind._find_stored_messages(caller, items) as s)
    );
end
$$;

-- The body of store_messages.
create or replace function pgmind._store_messages(
    caller pgmind._caller, messages jsonb, defaults jsonb, model_name text
)
returns setof pgmind._outcome
language plpgsql as $$
declare
    model constant pgmind._model := (select m from pgmind._get_current_model() as m);
    items pgmind._item[];
    embedded_items pgmind._item[];
    new_items pgmind._item[];
    outcomes pgmind._outcome[];
    new_outcomes pgmind._outcome[];
    stored record;
begin
    perform pgmind._check_model(model_name, model);
    items := pgmind._parse_messages(caller, messages, defaults, model);
    outcomes := array_fill((null, 'skipped', '{}')::pgmind._outcome, array[jsonb_array_length(messages)]);
    -- Embeds before the lock. Under it, a concurrent call may turn out to have stored the same messages.
    embedded_items := pgmind._embed_items(pgmind._filter_new_messages(caller, items), model);
    if cardinality(embedded_items) > 0 then
        perform pgmind._lock_space(caller.space);
    end if;
    for stored in select * from pgmind._find_stored_messages(caller, items) loop
        outcomes[stored.ordinal] := (stored.id, 'unchanged', '{}')::pgmind._outcome;
    end loop;

    new_items := array(
        select distinct on (i.ordinal) i from unnest(embedded_items || items) as i
        where (outcomes[i.ordinal]).id is null
        order by i.ordinal, i.vectors is null
    );
    if cardinality(new_items) > 0 then
        new_outcomes := pgmind._store_items(caller, new_items, model, pgmind._get_settings(caller.space));
        for n in 1 .. cardinality(new_items) loop
            outcomes[(new_items[n]).ordinal] := new_outcomes[n];
        end loop;
    end if;
    return query select * from unnest(outcomes);
end
$$;
