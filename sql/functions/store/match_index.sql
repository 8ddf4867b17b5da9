-- Maintains _match_key, and finds the stored memories that an item may be joined to.

-- When a statement counts as made: at created_at, unless it was discovered on an earlier day. So an old discovery
-- never replaces a newer value. A client in another time zone may be a day off, so the day must be earlier in both.
create or replace function pgmind._get_statement_time(in_space text, created_at timestamptz, discovered_on date)
returns timestamptz
language sql stable as $$
    select case
        when discovered_on >= (created_at at time zone 'UTC')::date then created_at
        when discovered_on >= (
            created_at at time zone pgmind._normalize_time_zone((pgmind._get_settings(in_space)).time_zone)
        )::date then created_at
        else (discovered_on + time '12:00') at time zone 'UTC'
    end
$$;

-- The time at which an item is compared with stored versions. An undated item follows everything up to the present.
create or replace function pgmind._get_item_time(in_space text, item pgmind._item) returns timestamptz
language plpgsql stable as $$
declare
    stated_at constant timestamptz := pgmind._get_statement_time(in_space, item.created_at, item.discovered_on);
begin
    return case
        when item.is_dated or stated_at < item.created_at then stated_at
        else pgmind._get_current_time_bound()
    end;
end
$$;

create or replace function pgmind._build_subject(
    content text, author_id bigint, tags text[], metadata jsonb, ignored_metadata_keys text[]
) returns pgmind._subject
language plpgsql stable as $$
begin
    if cardinality(tags) > 1 then
        tags := array(select t from unnest(tags) as t order by t collate "C");
    end if;
    return (
        tags, pgmind._get_subject_metadata(metadata, ignored_metadata_keys),
        case when pgmind._is_first_person(content) then coalesce(author_id, 0) end
    )::pgmind._subject;
end
$$;

create or replace function pgmind._hash_subject(subject pgmind._subject) returns bigint
language sql stable as $$
    select hashtextextended(subject::text collate "C", 0)
$$;

-- Whether two memories may be about the same subject: the tags of one contain those of the other, no tag key or
-- metadata key has two values, and first-person statements have one author.
create or replace function pgmind._are_subjects_compatible(one pgmind._subject, other pgmind._subject) returns boolean
language sql immutable as $$
    select (one.tags @> other.tags or one.tags <@ other.tags) and (one.author_id <> other.author_id) is not true
        and not pgmind._has_metadata_conflict(one.metadata, other.metadata)
        and not pgmind._has_tag_conflict(one.tags, other.tags)
$$;

-- Fills in the fields of an item that are derived from its text. This needs no lock.
create or replace function pgmind._analyze_item(item pgmind._item, ignored_metadata_keys text[]) returns pgmind._item
language plpgsql stable as $$
declare
    keys record;
begin
    item.mentioned_days := pgmind._extract_mentioned_days(item.content, item.discovered_on);
    if item.thread is null then
        keys := pgmind._compute_match_keys(
            item.audience, item.speaker, item.content, item.mentioned_days, item.discovered_on
        );
        item.subject_key := pgmind._hash_subject(
            pgmind._build_subject(item.content, item.author_id, item.tags, item.metadata, ignored_metadata_keys)
        );
        -- A memory with an identity of its own is found only by its restatements.
        if item.deduplicate and item.external_id is null then
            item.index_keys := keys.index_keys;
            item.lookup_keys := keys.lookup_keys;
        else
            item.index_keys := keys.index_keys[:1];
        end if;
    end if;
    return item;
end
$$;

-- The item that would store this memory again, without its id, its vectors and its derived fields.
create or replace function pgmind._convert_to_item(memory pgmind._memory) returns pgmind._item
language plpgsql stable as $$
declare
    item pgmind._item := jsonb_populate_record(null::pgmind._item, to_jsonb(memory) - 'id');
begin
    item.tags := pgmind._get_explicit_tags(memory.space, memory.id);
    item.has_tags := true;
    item.stated_importance := memory.importance;
    item.is_dated := true;
    item.supersedes := '{}';
    return item;
end
$$;

-- The statement time after which a memory is permanently replaced.
create or replace function pgmind._get_version_end(memory pgmind._memory) returns timestamptz
language plpgsql stable as $$
begin
    if memory.resumed_during is not null then
        return coalesce(upper(memory.resumed_during), 'infinity');
    end if;
    return least(coalesce(memory.replaced_at, 'infinity'), (
        select nullif(pgmind._get_statement_time(s.space, s.created_at, s.discovered_on), s.created_at)
        from pgmind._get_memory(memory.space, memory.replaced_by) as s
    ));
end
$$;

-- Call it after a memory's subject or replacement has changed.
create or replace function pgmind._refresh_match_keys(in_space text, in_id bigint) returns void
language plpgsql as $$
declare
    memory constant pgmind._memory := pgmind._read_memory(in_space, in_id);
    version_end constant timestamptz := pgmind._get_version_end(memory);
    new_subject_key constant bigint := pgmind._hash_subject(pgmind._build_subject(
        memory.content, memory.author_id, pgmind._get_explicit_tags(in_space, in_id), memory.metadata,
        (pgmind._get_settings(in_space)).ignored_metadata_keys
    ));
begin
    update pgmind._match_key as k set ends_at = version_end, subject_key = new_subject_key
    where k.space = in_space and k.memory_id = in_id and (k.ends_at <> version_end or k.subject_key <> new_subject_key);
end
$$;

create or replace function pgmind._rebuild_match_keys(in_space text, ids bigint[]) returns void
language plpgsql as $$
declare
    ignored_metadata_keys constant text[] := (pgmind._get_settings(in_space)).ignored_metadata_keys;
begin
    delete from pgmind._match_key as k where k.space = in_space and k.memory_id = any(ids);
    insert into pgmind._match_key (space, memory_id, key, subject_key, ends_at)
    select distinct in_space, m.id, unnest(i.index_keys), i.subject_key, pgmind._get_version_end(m)
    from pgmind._memory as m
    cross join pgmind._analyze_item(pgmind._convert_to_item(m), ignored_metadata_keys) as i
    where m.space = in_space and m.id = any(ids) and m.thread is null;
end
$$;

/*
The memories that share a match key with the item, are not permanently replaced by `moment`, and have its subject.

Subjects that are compatible but not equal are joined only if no third memory is compatible with just one of the two:
an untagged value replaces neither the staging nor the production value. Beyond `max_subjects` that cannot be ruled
out in bounded time, so only equal subjects are joined.
*/
create or replace function pgmind._find_matches(
    caller pgmind._caller, item pgmind._item, moment timestamptz, ignored_metadata_keys text[]
) returns table (memory pgmind._memory, subject pgmind._subject, starts_at timestamptz)
language plpgsql stable as $$
declare
    max_subjects constant int := 16;
    max_versions constant int := 8;
    own constant pgmind._subject := pgmind._build_subject(
        item.content, item.author_id, item.tags, item.metadata, ignored_metadata_keys
    );
begin
    return query
    with recursive subject_keys (key, subject_key, depth) as (  -- a skip scan
        select l.key, (
            select min(k.subject_key) from pgmind._match_key as k where k.space = caller.space and k.key = l.key
        ), 1
        from unnest(item.lookup_keys) as l (key)
        union all
        select s.key, (
            select min(k.subject_key) from pgmind._match_key as k
            where k.space = caller.space and k.key = s.key and k.subject_key > s.subject_key
        ), s.depth + 1
        from subject_keys as s
        where s.subject_key is not null and s.depth <= max_subjects
    ),

    searched as (
        select s.key, s.subject_key from subject_keys as s
        where s.subject_key is not null
            and not exists (select from subject_keys as d where d.depth > max_subjects and d.subject_key is not null)
        union
        select s.key, item.subject_key from subject_keys as s where s.depth = 1 and s.subject_key is not null
    ),

    related as materialized (
        select m::pgmind._memory as memory, pgmind._build_subject(
            m.content, m.author_id, pgmind._get_explicit_tags(caller.space, m.id), m.metadata, ignored_metadata_keys
        ) as subject
        from (
            select distinct v.memory_id from searched as s
            cross join lateral (
                select k.memory_id from pgmind._match_key as k
                where k.space = caller.space and k.key = s.key and k.subject_key = s.subject_key and k.ends_at > moment
                order by k.ends_at
                limit max_versions
            ) as v
        ) as found_ids
        cross join pgmind._get_memory(caller.space, found_ids.memory_id) as m
        where m.id is distinct from item.id and m.id <> all(item.supersedes) and m.audience = item.audience
            and m.speaker is not distinct from item.speaker and pgmind._can_modify(caller, m.audience, m.author_id)
    )

    select r.memory, r.subject,
        pgmind._get_statement_time(caller.space, (r.memory).valid_from, (r.memory).discovered_on)
    from related as r
    where case
        when r.subject = own then true
        when pgmind._are_subjects_compatible(r.subject, own) then not exists (
            select from related as third
            where pgmind._are_subjects_compatible(third.subject, own)
                <> pgmind._are_subjects_compatible(third.subject, r.subject)
        )
    end
    order by 3, (r.memory).id;
end
$$;
