-- Whose fact a memory states. Its subject consists of its explicit tags, its metadata and, for a first-person
-- statement, its speaker and author.

-- Whether the text has a first-person pronoun. "I" must be a capital, and "US" is a country.
create or replace function pgmind._is_first_person(content text) returns boolean
language sql immutable parallel safe as $$
    select content collate pgmind._unicode ~ (
        '\m(?:I|i(?=[ ''’])|[Uu]s|[Mm](?:[eyEY]|ine|yself)|[Ww][eE]|[Oo](?:urs?|UR)'
        '|[Ii]ch|[Mm]i(?:r|ch|s)?|[Mm]eine?[mnrs]?|[Ww]ir|[Uu]nsere?[mnrs]?'
        '|[Jj]e|[Jj](?=[''’])|[Mm](?:on|a|es|oi)(?= [[:lower:]])|[Nn]ous|[Nn]otre'
        '|[Yy]o|[Ss]oy|[Ee]stoy|[Tt]engo|[Nn]uestr[oa]s?|[Mm]i[oa]|[Ee]u|[Mm]eu|[Mm]inha|[Ii]k|[Mm]ijn'
        '|[Яя]|[Мм](?:ы|о[йяёеи]|еня|не)|[Нн]аш[аеи]?)\M|[我私僕俺]|(?:^| )(?:[나저]는|[내제]가? |우리)'
    )
$$;

-- The metadata without its bookkeeping keys: those of the setting, and those that pgmind's importers and hooks write.
create or replace function pgmind._get_subject_metadata(metadata jsonb, ignored_metadata_keys text[]) returns jsonb
language plpgsql immutable parallel safe as $$
begin
    if metadata = '{}' then
        return metadata;
    end if;
    metadata := metadata - (ignored_metadata_keys || '{compartment,context_paths,done}'::text[]);
    if metadata @? 'strict $.keyvalue() ? (@.key starts with "pgmind_")' then
        if metadata ? 'pgmind_heading_level' then  -- a Markdown heading, which the content repeats
            metadata := metadata - 'section';
        end if;
        return metadata - array(select k from jsonb_object_keys(metadata) as k where starts_with(k, 'pgmind_'));
    end if;
    return metadata;
end
$$;

-- Whether a top-level key has a different value in each object.
create or replace function pgmind._has_metadata_conflict(one jsonb, other jsonb) returns boolean
language plpgsql immutable parallel safe as $$
begin
    return (one || other) <> (other || one);
end
$$;

-- Whether `tag` is a key:value tag that `tags` lacks, while `tags` has another value for its key.
create or replace function pgmind._is_conflicting_tag(tag text, tags text[]) returns boolean
language plpgsql immutable parallel safe as $$
declare
    tag_key constant text := pgmind._get_tag_key(tag);
    other text;
begin
    if tag_key is not null and tag <> all(tags) then
        foreach other in array tags loop
            if pgmind._get_tag_key(other) = tag_key then
                return true;
            end if;
        end loop;
    end if;
    return false;
end
$$;

create or replace function pgmind._has_tag_conflict(one text[], other text[]) returns boolean
language plpgsql immutable parallel safe as $$
declare
    tag text;
begin
    foreach tag in array one || other loop
        if pgmind._is_conflicting_tag(tag, one) or pgmind._is_conflicting_tag(tag, other) then
            return true;
        end if;
    end loop;
    return false;
end
$$;

create or replace function pgmind._get_explicit_tags(in_space text, in_id bigint) returns text[]
language plpgsql stable as $$
begin
    return array(
        select t.tag from pgmind._tag as t
        where t.space = in_space and t.memory_id = in_id and not t.is_inferred
        order by t.tag
    );
end
$$;

-- Whether two memories are certainly about different subjects, so that neither can update the other. Plain tags are
-- no evidence of that, because agents tag inconsistently.
create or replace function pgmind._has_subject_conflict(
    one pgmind._memory, other pgmind._memory, ignored_metadata_keys text[]
) returns boolean
language plpgsql stable as $$
declare
    tags text[];
begin
    if (one.speaker, one.author_id) is distinct from (other.speaker, other.author_id)
        and pgmind._is_first_person(one.content) and pgmind._is_first_person(other.content)
        or pgmind._has_metadata_conflict(
            pgmind._get_subject_metadata(one.metadata, ignored_metadata_keys), other.metadata
        )
    then
        return true;
    end if;
    tags := pgmind._get_explicit_tags(one.space, one.id);
    return strpos(tags::text, ':') > 0
        and pgmind._has_tag_conflict(tags, pgmind._get_explicit_tags(other.space, other.id));
end
$$;
