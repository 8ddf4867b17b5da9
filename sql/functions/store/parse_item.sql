-- Validates the caller's JSON and converts it to an _item.

create or replace function pgmind._parse_tags(tags text[]) returns text[]
language plpgsql stable as $$
begin
    if cardinality(tags) > 100 then
        perform pgmind._raise_error('limit', format('there are %s tags, and the limit is 100', cardinality(tags)));
    end if;
    perform pgmind._check_length('a tag', tag, 200) from unnest(tags) as tag;
    return array(
        select btrim(tag) from unnest(tags) with ordinality as t (tag, n)
        where btrim(tag) <> ''
        group by 1
        order by min(n)
    );
end
$$;

-- ISO 8601 only, as 01/02/2024 would be read by the session's DateStyle; and years that every client can show.
create or replace function pgmind._parse_timestamp(value text, zone text) returns timestamptz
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
create or replace function pgmind._parse_vectors(embedding jsonb, model pgmind._model) returns pgmind._halfvec[]
language plpgsql stable as $$
begin
    if jsonb_typeof(embedding) <> 'array' or coalesce(jsonb_typeof(embedding -> 0), 'number') = 'number' then
        return array[pgmind._validate_vector((embedding #>> '{}')::pgmind._floatvec, model)];
    elsif jsonb_array_length(embedding) > 2000 then
        perform pgmind._raise_error('limit', 'the embedding has more than 2,000 windows');
    end if;
    return array(
        select pgmind._validate_vector(coalesce(v, 'null')::pgmind._floatvec, model)
        from jsonb_array_elements_text(embedding) as v
    );
end
$$;

create or replace function pgmind._compute_digest(value jsonb) returns uuid
language sql stable as $$
    select encode(substr(sha256(convert_to(value::text, 'UTF8')), 1, 16), 'hex')::uuid
$$;

create or replace function pgmind._check_keys(fields jsonb) returns void
language plpgsql stable as $$
declare
    known_keys constant text[] := '{content,source,tags,category,importance,created_at,discovered_on,expires_at,'
        'visibility,supersedes,thread,speaker,metadata,embedding,external_id,deduplicate}';
begin
    if jsonb_typeof(fields) <> 'object' then
        perform pgmind._raise_error('invalid', format('expected an object, and got a JSON %s', jsonb_typeof(fields)));
    elsif fields - known_keys <> '{}' then
        perform pgmind._check_choice('a key', key, known_keys) from jsonb_object_keys(fields) as key;
    elsif jsonb_typeof(fields -> 'content') not in ('string', 'null') then
        perform pgmind._raise_error('invalid', 'content must be text');
    elsif btrim(coalesce(fields ->> 'source', ''), E' \t\r\n') = '' then
        perform pgmind._raise_error('invalid', 'source is required',
            'Say how this was learned, such as "kick-off call" or "web search".');
    elsif jsonb_typeof(fields -> 'tags') not in ('array', 'null') then
        perform pgmind._raise_error('invalid', 'tags must be an array');
    elsif jsonb_typeof(fields -> 'metadata') not in ('object', 'null') then
        perform pgmind._raise_error('invalid', 'metadata must be a JSON object');
    elsif array[
        jsonb_typeof(fields -> 'source'), jsonb_typeof(fields -> 'thread'), jsonb_typeof(fields -> 'speaker'),
        jsonb_typeof(fields -> 'external_id')
    ] && '{object,array}' or fields @? 'strict $.tags[*] ? (@.type() == "object" || @.type() == "array")'
    then
        perform pgmind._raise_error('invalid', 'source, thread, speaker, external_id and each tag must be text');
    end if;
end
$$;

create or replace function pgmind._get_max_metadata_length() returns int
language sql immutable as $$
    select 1000000
$$;

-- Postgres accepts JSON that most parsers cannot read, and one such memory would fail every recall that returns it.
create or replace function pgmind._check_metadata(metadata jsonb, max_length int) returns void
language plpgsql stable as $$
begin
    if metadata @? 'strict $.**{101}' then
        perform pgmind._raise_error('limit', 'metadata is nested more than 100 deep');
    elsif metadata @? 'strict $.** ? (@ > 1.8e308 || @ < -1.8e308)' then
        perform pgmind._raise_error('limit', 'metadata holds a number beyond 1.8e308', 'Store it as a string.');
    end if;
    perform pgmind._check_length('metadata', metadata::text, max_length);
end
$$;

-- Identifies a text that was stored verbatim. Messages and imported records are matched by it.
create or replace function pgmind._compute_fingerprint(audience bigint, thread text, speaker text, content text)
returns uuid
language sql stable as $$
    select pgmind._compute_digest(jsonb_build_array(audience, thread, speaker, content))
$$;

create or replace function pgmind._format_item_label(ordinal bigint, item_count int) returns text
language sql stable as $$
    select case when item_count > 1 then format('item %s: ', ordinal) else '' end
$$;

-- `label` is the prefix of any error message, and names the item.
create or replace function pgmind._parse_item(
    caller pgmind._caller, fields jsonb, label text, zone text, model pgmind._model
) returns pgmind._item
language plpgsql as $$
declare
    i pgmind._item;
    field text;
    hint text;
begin
    perform pgmind._check_keys(fields);
    i.content := fields ->> 'content';
    i.source := fields ->> 'source';
    i.thread := fields ->> 'thread';
    i.speaker := fields ->> 'speaker';
    i.external_id := fields ->> 'external_id';
    i.author_id := caller.agent_id;
    i.category := coalesce(fields ->> 'category', 'fact');
    i.metadata := coalesce(nullif(fields -> 'metadata', 'null'), '{}');
    i.audience := case when fields ->> 'visibility' = 'private' then coalesce(caller.agent_id, -1) else 0 end;
    perform
        pgmind._check_text('content', i.content),
        pgmind._check_length('source', i.source, 2000),
        case when i.thread is not null then pgmind._check_length('thread', i.thread, 400) end,
        case when i.speaker is not null then pgmind._check_length('speaker', i.speaker, 200) end,
        case when i.external_id is not null then pgmind._check_text('external_id', i.external_id) end,
        case when i.external_id is not null then pgmind._check_length('external_id', i.external_id, 400) end,
        case when i.metadata <> '{}' then pgmind._check_metadata(i.metadata, pgmind._get_max_metadata_length()) end,
        pgmind._check_category(i.category),
        pgmind._check_choice('visibility', fields ->> 'visibility', '{shared,private}');
    i.fingerprint := pgmind._compute_fingerprint(i.audience, i.thread, i.speaker, i.content);

    i.tags := '{}';
    i.has_tags := fields ->> 'tags' is not null;
    if i.has_tags then
        i.tags := pgmind._parse_tags(array(select jsonb_array_elements_text(fields -> 'tags')));
    end if;

    field := 'importance';
    i.stated_importance := fields ->> field;
    if i.stated_importance not between 0 and 1 then
        perform pgmind._raise_error(
            'invalid', format('importance is %s, and must be from 0 to 1', i.stated_importance)
        );
    end if;

    field := 'created_at';
    i.is_dated := fields ->> field is not null;
    -- Messages use the wall clock, so that each has a distinct time.
    i.created_at := coalesce(
        pgmind._parse_timestamp(fields ->> field, zone),
        case when i.thread is null then now() else clock_timestamp() end
    );
    field := 'discovered_on';
    i.discovered_on := least(coalesce(
        pgmind._parse_timestamp(left(fields ->> field, 10), 'UTC') at time zone 'UTC',
        greatest(i.created_at at time zone zone, '0001-01-01')
    ), '9999-12-31');
    field := 'expires_at';
    i.expires_at := pgmind._parse_timestamp(nullif(fields ->> field, 'infinity'), zone);
    i.is_temporary := i.expires_at is not null and i.external_id is null;

    field := 'deduplicate';
    i.deduplicate := coalesce((fields ->> field)::boolean, true);

    field := 'supersedes';
    i.supersedes := array_remove(
        string_to_array(translate(coalesce(fields ->> field, ''), '[]{}"', ''), ',')::bigint[], null
    );
    if cardinality(i.supersedes) > 1000 then
        perform pgmind._raise_error('limit', 'supersedes names more than 1,000 memories');
    end if;

    field := 'embedding';
    if nullif(fields -> field, 'null') is not null then
        i.vectors := pgmind._parse_vectors(fields -> field, model);
    end if;
    return i;
exception
    when data_exception or program_limit_exceeded then
        perform pgmind._raise_error('invalid', format('%s%s: %s', label, field, left(sqlerrm, 200)));
    when sqlstate 'PM000' then
        get stacked diagnostics hint = pg_exception_hint;
        perform pgmind._raise_sqlstate(sqlstate, label || sqlerrm, nullif(hint, ''));
end
$$;
