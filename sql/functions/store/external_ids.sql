-- A record is a memory with an external_id. Its versions are ordered by date, and only its writers join them.

-- The version of a record that is current at `moment`, or nulls.
create or replace function pgmind._get_record_version(
    in_space text, in_external_id text, in_audience bigint, moment timestamptz
) returns pgmind._memory
language plpgsql stable as $$
declare
    version pgmind._memory;
begin
    select * into version from pgmind._memory as m
    where m.space = in_space and m.external_id = in_external_id and m.audience = in_audience and m.valid_from <= moment
    order by m.valid_from desc, m.id desc
    limit 1;
    return version;
end
$$;

-- The id of the current version that the caller can read: a live one first, and of those the caller's private one.
create or replace function pgmind._find_record(caller pgmind._caller, in_external_id text) returns bigint
language plpgsql stable as $$
begin
    return (
        select m.id
        from unnest(array[coalesce(caller.agent_id, -1), 0] || array(
            select c.audience from pgmind._corpus as c where c.space = caller.space and caller.agent_id is null
        )) with ordinality as a (audience, preference)
        cross join unnest(array[pgmind._get_current_time_bound(), 'infinity']) as t (moment)
        cross join pgmind._get_record_version(caller.space, in_external_id, a.audience, t.moment) as m
        where m.id is not null
        order by pgmind._get_state(m, null) <> 'live', a.preference, t.moment
        limit 1
    );
end
$$;

-- Whether the item repeats a version. Fields that the caller omitted are not compared, except for the expiry.
create or replace function pgmind._is_record_unchanged(version pgmind._memory, item pgmind._item) returns boolean
language plpgsql stable as $$
declare
    tags constant text[] := pgmind._get_explicit_tags(version.space, version.id);
    -- A forked conversation repeats its parent's messages, with their dates, in a new thread.
    is_forked_message constant boolean := item.is_dated and version.thread <> item.thread
        and (version.speaker, version.content) is not distinct from (item.speaker, item.content);
begin
    return (version.fingerprint = item.fingerprint or is_forked_message) is true
        and (version.category, version.metadata, version.expires_at)
            is not distinct from (item.category, item.metadata, item.expires_at)
        and (not item.has_tags or tags @> item.tags and tags <@ item.tags)
        and coalesce(item.stated_importance, version.importance) = version.importance
        and (not item.is_dated or item.created_at = version.created_at)
        and (version.replaced_at is null or version.replaced_by is not null);  -- not if its successor was forgotten
end
$$;

create or replace function pgmind._resolve_record(
    caller pgmind._caller, item pgmind._item, settings pgmind._default_settings, label text
) returns pgmind._resolution
language plpgsql as $$
declare
    moment constant timestamptz := case
        when item.is_dated then item.created_at
        else pgmind._get_current_time_bound()
    end;
    previous constant pgmind._memory := pgmind._get_record_version(
        caller.space, item.external_id, item.audience, moment
    );
    following pgmind._memory;
    is_replaced boolean := false;
begin
    select * into following from pgmind._memory as m
    where m.space = caller.space and m.external_id = item.external_id and m.audience = item.audience
        and m.valid_from > moment
    order by m.valid_from, m.id
    limit 1;
    if previous.id is not null and not pgmind._can_modify(caller, previous.audience, previous.author_id)
        or following.id is not null and not pgmind._can_modify(caller, following.audience, following.author_id)
    then
        perform pgmind._raise_error(
            'denied', format('%sexternal_id "%s" belongs to another author', label, item.external_id)
        );
    elsif previous.id is not null and pgmind._is_record_unchanged(previous, item) then
        return (previous.id, 'unchanged', '{}')::pgmind._resolution;
    end if;

    item.created_at := greatest(item.created_at, previous.valid_from);  -- this transaction may have begun earlier
    if not item.has_tags then
        item.tags := pgmind._get_explicit_tags(caller.space, previous.id);
    end if;
    perform pgmind._insert_memories(caller.space, array[item], settings.language);
    perform pgmind._renumber_threads(caller.space, array[item]), pgmind._refresh_match_keys(caller.space, item.id);
    if following.id is not null then
        perform pgmind._replace_version(
            caller, item.id, following.id, following.valid_from, following.valid_from, true
        );
    end if;
    if previous.id is not null then
        is_replaced := pgmind._replace_version(caller, previous.id, item.id, item.created_at, moment, true);
    end if;
    return (
        item.id,
        case when is_replaced and (following.valid_from <= pgmind._get_current_time_bound()) is not true
            then 'replaced' else 'new' end,
        '{}'
    )::pgmind._resolution;
end
$$;

-- The id of the version that the item repeats, or null.
create or replace function pgmind._find_unchanged_record(caller pgmind._caller, item pgmind._item) returns bigint
language plpgsql stable as $$
declare
    version constant pgmind._memory := pgmind._get_record_version(
        caller.space, item.external_id, item.audience,
        case when item.is_dated then item.created_at else pgmind._get_current_time_bound() end
    );
begin
    return case
        when pgmind._can_modify(caller, version.audience, version.author_id)
            and pgmind._is_record_unchanged(version, item)
            then version.id
    end;
end
$$;
