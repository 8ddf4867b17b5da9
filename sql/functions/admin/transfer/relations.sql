-- The records that follow a file's memories and refer to them.

create or replace function pgmind._import_restatement(caller pgmind._caller, run uuid, fields jsonb) returns void
language plpgsql as $$
declare
    memory constant pgmind._memory := pgmind._get_mapped_memory(caller, run, fields ->> 'id');
    author constant pgmind._caller := pgmind._resolve_record_author(caller, run, fields);
    item pgmind._item := pgmind._parse_record_item(
        author, fields - 'embedding' || jsonb_build_object('content', coalesce(fields ->> 'content', memory.content)),
        null
    );
begin
    if not fields ? 'expires_at' then  -- format 1
        item.expires_at := memory.expires_at;
    end if;
    if not exists (
        select from pgmind._restatement as r
        where r.space = caller.space and r.memory_id = memory.id
            and (r.created_at, r.source, coalesce(r.content, memory.content), r.metadata)
            = (item.created_at, item.source, item.content, item.metadata)
            and (r.author_id = item.author_id or item.author_id is null)
    ) then
        perform pgmind._insert_restatement(memory, item);
        update pgmind._memory as m
        set confirmed_at = greatest(m.confirmed_at, item.created_at),
            confirmed_on = greatest(m.confirmed_on, item.discovered_on)
        where m.space = caller.space and m.id = memory.id
            and (m.confirmed_at < item.created_at or m.confirmed_on < item.discovered_on);
    end if;
end
$$;

-- A memory that has a successor in this space keeps it.
create or replace function pgmind._import_version(caller pgmind._caller, run uuid, fields jsonb) returns void
language plpgsql as $$
declare
    old constant pgmind._memory := pgmind._get_mapped_memory(caller, run, fields ->> 'id');
    replaced_at constant timestamptz := pgmind._parse_timestamp(fields ->> 'replaced_at', 'UTC');
    new pgmind._memory;
begin
    if fields ->> 'replaced_by' is not null and old.replaced_by is null then
        new := pgmind._get_mapped_memory(caller, run, fields ->> 'replaced_by');
        if new.audience not in (0, old.audience) then
            perform pgmind._raise_error('denied', 'a private memory can''t replace one that others can read');
        elsif new.id = old.id or pgmind._is_earlier_version(new, old) then
            perform pgmind._raise_error(
                'invalid', format('memory %s would be a later version of itself', fields ->> 'id')
            );
        end if;
        perform pgmind._set_successor(
            old, new, coalesce(replaced_at, greatest(new.created_at, old.valid_from)),
            (fields ->> 'is_explicit')::boolean is true
        );
        perform pgmind._write_audit_log(caller, 'replaced', array[old.id]);
    end if;
    if fields ->> 'first_id' is not null then
        perform pgmind._join_lineages(
            pgmind._get_mapped_memory(caller, run, fields ->> 'first_id'), pgmind._read_memory(caller.space, old.id)
        );
    end if;
end
$$;

create or replace function pgmind._import_link(caller pgmind._caller, run uuid, fields jsonb) returns void
language plpgsql as $$
begin
    perform pgmind._link_memories(
        caller, (pgmind._get_mapped_memory(caller, run, fields ->> 'id')).id,
        (pgmind._get_mapped_memory(caller, run, fields ->> 'other_id')).id, fields ->> 'relation',
        (fields ->> 'weight')::float8, false
    );
end
$$;

-- A rival of format 1 has no probability. It was only a similar text, so it is left to the classifier.
create or replace function pgmind._import_inferred_update(caller pgmind._caller, run uuid, fields jsonb) returns void
language plpgsql as $$
declare
    old constant pgmind._memory := pgmind._get_mapped_memory(caller, run, fields ->> 'id');
    new constant pgmind._memory := pgmind._get_mapped_memory(caller, run, fields ->> 'other_id');
    in_probability constant real := fields ->> 'probability';
    in_is_dismissed constant boolean := (fields ->> 'is_dismissed')::boolean is true;
begin
    if old.id = new.id then
        perform pgmind._raise_error('invalid', 'id and other_id must be two different memories');
    elsif in_probability not between 0 and 1 then
        perform pgmind._raise_error('invalid', format('probability is %s, and must be from 0 to 1', in_probability));
    elsif in_probability is null and not in_is_dismissed then
        return;
    end if;
    insert into pgmind._inferred_update as u (space, predecessor_id, successor_id, probability, is_dismissed)
    values (caller.space, old.id, new.id, coalesce(in_probability, 0), in_is_dismissed)
    on conflict (space, predecessor_id, successor_id)
    do update set is_dismissed = u.is_dismissed or excluded.is_dismissed;
    if not in_is_dismissed then  -- the classifier may revise it later
        insert into pgmind._update_candidate (
            space, successor_id, predecessor_id, input_digest, similarity, probability, state
        )
        values (caller.space, new.id, old.id, 0, 1, in_probability, 'classified')
        on conflict (space, successor_id, predecessor_id)
        do update set state = 'classified', probability = excluded.probability;
    end if;
end
$$;

create or replace function pgmind._import_dismissed_tag(caller pgmind._caller, run uuid, fields jsonb) returns void
language plpgsql as $$
begin
    perform pgmind._check_text('tag', fields ->> 'tag');
    insert into pgmind._dismissed_tag (space, memory_id, tag_hash)
    select caller.space, m.id, pgmind._hash_tag(caller.space, t.tag)
    from pgmind._get_mapped_memory(caller, run, fields ->> 'id') as m
    cross join unnest(pgmind._parse_tags(array[fields ->> 'tag'])) as t (tag)
    on conflict do nothing;
end
$$;

-- Active days affect the decay of every memory in the space, so an agent's import skips them.
create or replace function pgmind._import_active_day(caller pgmind._caller, fields jsonb) returns void
language plpgsql as $$
begin
    perform pgmind._check_text('day', fields ->> 'day');
    insert into pgmind._active_day (space, day)
    select caller.space, pgmind._parse_date(fields ->> 'day') where caller.agent_id is null
    on conflict do nothing;
end
$$;
