-- A restatement repeats a stored memory. It is recorded with its own author, date and provenance, so that it can be
-- separated again: by a backfilled value that precedes it, or when the memory's author forgets it.

-- Null means never.
create or replace function pgmind._get_later_expiry(one timestamptz, other timestamptz) returns timestamptz
language sql immutable as $$
    select case when one is not null and other is not null then greatest(one, other) end
$$;

create or replace function pgmind._insert_restatement(memory pgmind._memory, item pgmind._item) returns void
language plpgsql as $$
declare
    wording constant text := nullif(item.content, memory.content);
begin
    -- Undated repetitions of one day share a row, which has the time of the last.
    insert into pgmind._restatement as r (
        space, memory_id, digest, author_id, created_at, discovered_on, expires_at, source, content, tags, metadata
    )
    values (
        memory.space, memory.id,
        pgmind._compute_digest(jsonb_build_array(
            item.author_id, item.source, item.discovered_on, wording, item.tags, item.metadata,
            case when item.is_dated then extract(epoch from item.created_at) end
        )),
        item.author_id, item.created_at, item.discovered_on, item.expires_at, item.source, wording, item.tags,
        item.metadata
    )
    on conflict (space, memory_id, digest) do update
    set
        created_at = greatest(r.created_at, excluded.created_at),
        expires_at = pgmind._get_later_expiry(r.expires_at, excluded.expires_at);
end
$$;

-- Whether the item may reinforce the memory. Another author's memory, or a record with an external_id, keeps its
-- subject and its start, so the item must add nothing to them.
create or replace function pgmind._can_reinforce(
    memory pgmind._memory, subject pgmind._subject, item pgmind._item, ignored_metadata_keys text[]
) returns boolean
language sql immutable as $$
    select memory.author_id is not distinct from item.author_id and memory.external_id is null
        or item.tags <@ subject.tags
        and subject.metadata @> pgmind._get_subject_metadata(item.metadata, ignored_metadata_keys)
        and (memory.external_id is null or pgmind._get_later_expiry(memory.expires_at, item.expires_at)
            is not distinct from memory.expires_at)
$$;

-- Records the item as a restatement. If it is the earliest statement, the memory gets its date and source.
create or replace function pgmind._reinforce_memory(memory pgmind._memory, item pgmind._item) returns void
language plpgsql as $$
declare
    is_own constant boolean := memory.author_id is not distinct from item.author_id and memory.external_id is null;
    is_earliest constant boolean := is_own and item.is_dated and item.created_at < memory.created_at;
    new_expiry constant timestamptz := pgmind._get_later_expiry(memory.expires_at, item.expires_at);
    new_metadata constant jsonb := pgmind._merge_metadata(
        memory.metadata, case when is_own then item.metadata else '{}' end
    );
begin
    if is_earliest then
        perform pgmind._insert_restatement(memory, pgmind._convert_to_item(memory));
        update pgmind._memory as m
        set created_at = item.created_at, discovered_on = item.discovered_on, source = item.source
        where m.space = memory.space and m.id = memory.id;
    end if;
    if item.content <> memory.content or item.author_id is distinct from memory.author_id
        or not memory.metadata @> item.metadata or not is_earliest
        and (item.created_at, item.source, item.discovered_on)
            <> (memory.created_at, memory.source, memory.discovered_on)
    then
        perform pgmind._insert_restatement(memory, item);
    end if;

    update pgmind._memory as m
    set
        valid_from = case when item.is_dated or m.valid_from > pgmind._get_current_time_bound()
            then least(m.valid_from, item.created_at) else m.valid_from end,
        confirmed_at = greatest(m.confirmed_at, item.created_at),
        confirmed_on = greatest(m.confirmed_on, item.discovered_on),
        expires_at = new_expiry,
        is_temporary = m.is_temporary and new_expiry is not null,
        importance = greatest(m.importance, case when m.external_id is null then item.stated_importance end),
        metadata = new_metadata
    where m.space = memory.space and m.id = memory.id;

    if new_metadata <> memory.metadata then
        perform pgmind._reindex_metadata(memory.space, array[memory.id]);
    end if;
    if new_expiry is distinct from memory.expires_at and memory.lineage is not null then
        perform pgmind._refresh_resumed_periods(memory.space, memory.lineage);
    end if;
    if pgmind._add_explicit_tags(memory.space, memory.id, item.tags) or new_metadata <> memory.metadata then
        perform pgmind._refresh_match_keys(memory.space, memory.id),
            pgmind._propagate_to_successors(memory.space, memory.id);
    end if;
end
$$;

create or replace function pgmind._convert_restatement_to_item(memory pgmind._memory, restatement pgmind._restatement)
returns pgmind._item
language plpgsql stable as $$
declare
    item pgmind._item := jsonb_populate_record(pgmind._convert_to_item(memory), to_jsonb(restatement));
begin
    item.content := coalesce(restatement.content, memory.content);
    item.fingerprint := pgmind._compute_fingerprint(item.audience, item.thread, item.speaker, item.content);
    item.is_temporary := item.expires_at is not null;
    item.deduplicate := true;
    return item;
end
$$;

-- Removes the restatements made after `moment` at which a rule has the memory replaced, and returns them as items to
-- store again: the value has returned.
create or replace function pgmind._displace_restatements(
    memory pgmind._memory, moment timestamptz, ignored_metadata_keys text[]
) returns pgmind._item[]
language plpgsql as $$
declare
    restatement pgmind._restatement;
    item pgmind._item;
    items pgmind._item[] := '{}';
begin
    if memory.confirmed_at <= moment then
        return items;
    end if;
    memory := pgmind._read_memory(memory.space, memory.id);
    for restatement in
        select * from pgmind._restatement as r
        where r.space = memory.space and r.memory_id = memory.id
            and pgmind._get_statement_time(r.space, r.created_at, r.discovered_on) > moment
            and not memory.is_replacement_explicit and (
                pgmind._get_state(memory, r.created_at) = 'replaced' or pgmind._get_version_end(memory) <= moment
            )
        order by r.created_at
    loop
        item := pgmind._convert_restatement_to_item(memory, restatement);
        if pgmind._compare_texts(memory.content, item.content) = 'same' then  -- else maintain embeds it
            item.vectors := pgmind._get_vectors(memory.space, memory.id);
        end if;
        items := array_append(items, pgmind._analyze_item(item, ignored_metadata_keys));
        delete from pgmind._restatement as r
        where r.space = memory.space and r.memory_id = memory.id and r.digest = restatement.digest;
    end loop;
    if cardinality(items) > 0 then
        perform pgmind._recompute_confirmation(memory.space, memory.id);
    end if;
    return items;
end
$$;

-- The vectors of the current model, or null.
create or replace function pgmind._get_vectors(in_space text, in_id bigint) returns pgmind._halfvec[]
language plpgsql stable as $$
begin
    return (
        select array_agg(v.embedding::pgmind._halfvec order by v.part) from pgmind._vector as v
        where v.space = in_space and v.memory_id = in_id
            and v.model = (select m.id from pgmind._get_current_model() as m)
    );
end
$$;

-- Call it after restatements were deleted.
create or replace function pgmind._recompute_confirmation(in_space text, in_id bigint) returns void
language plpgsql as $$
declare
    latest record;
begin
    select max(r.created_at) as created_at, max(r.discovered_on) as discovered_on into latest
    from pgmind._restatement as r
    where r.space = in_space and r.memory_id = in_id;
    update pgmind._memory as m
    set confirmed_at = greatest(m.created_at, latest.created_at),
        confirmed_on = greatest(m.discovered_on, latest.discovered_on)
    where m.space = in_space and m.id = in_id;
end
$$;
