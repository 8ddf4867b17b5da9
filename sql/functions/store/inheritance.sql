-- A version's tags, pin, links and subject metadata follow the fact to its successors.

-- Adds the keys that `base` lacks, unless the result would exceed the limit that an import enforces.
create or replace function pgmind._merge_metadata(base jsonb, extra jsonb) returns jsonb
language sql immutable as $$
    select case
        when extra = '{}' or length((extra || base)::text) > pgmind._get_max_metadata_length() then base
        else extra || base
    end
$$;

-- Adds explicit tags, but no key:value tag that conflicts with one that the memory has. True if any was added.
create or replace function pgmind._add_explicit_tags(in_space text, in_id bigint, tags text[]) returns boolean
language plpgsql as $$
declare
    own_tags text[];
begin
    if tags = '{}' then
        return false;
    end if;
    own_tags := pgmind._get_explicit_tags(in_space, in_id);
    if tags <@ own_tags then
        return false;
    end if;
    insert into pgmind._tag (space, memory_id, tag, is_inferred)
    select in_space, in_id, t.tag, false from unnest(tags) as t (tag)
    where not pgmind._is_conflicting_tag(t.tag, own_tags)
    on conflict do nothing;
    if not found then
        return false;
    end if;
    perform pgmind._index_tags(in_space, array[in_id]), pgmind._delete_conflicting_inferred_tags(in_space, in_id);
    return true;
end
$$;

-- An explicit key:value tag overrides an inferred one with the same key.
create or replace function pgmind._delete_conflicting_inferred_tags(in_space text, in_id bigint) returns void
language plpgsql as $$
declare
    own_tags constant text[] := pgmind._get_explicit_tags(in_space, in_id);
begin
    delete from pgmind._tag as t
    where t.space = in_space and t.memory_id = in_id and t.is_inferred and pgmind._is_conflicting_tag(t.tag, own_tags);
end
$$;

-- Passes on what a memory has, from version to version, until one gains nothing.
create or replace function pgmind._propagate_to_successors(in_space text, in_id bigint) returns void
language plpgsql as $$
declare
    old pgmind._memory := pgmind._read_memory(in_space, in_id);
    new pgmind._memory;
    new_metadata jsonb;
    has_new_subject boolean;
    has_new_links boolean;
begin
    while old.replaced_by is not null loop
        new := pgmind._read_memory(in_space, old.replaced_by);
        new_metadata := new.metadata;
        has_new_subject := false;
        has_new_links := false;
        if old.audience = new.audience then
            has_new_links := pgmind._copy_links(old, new);
            -- A record with an external_id has exactly the tags that its writer passes.
            if old.thread is null and new.external_id is null then
                has_new_subject := pgmind._add_explicit_tags(
                    in_space, new.id, pgmind._get_explicit_tags(in_space, old.id)
                );
            end if;
            if not old.is_replacement_explicit and old.metadata <> '{}' then
                new_metadata := pgmind._merge_metadata(new.metadata, pgmind._get_subject_metadata(
                    old.metadata, (pgmind._get_settings(in_space)).ignored_metadata_keys
                ));
            end if;
        end if;

        if old.pinned > new.pinned or new_metadata <> new.metadata then
            has_new_subject := true;
            update pgmind._memory as m set pinned = m.pinned or old.pinned, metadata = new_metadata
            where m.space = in_space and m.id = new.id
            returning * into new;
            perform pgmind._reindex_metadata(in_space, array[new.id]);
        end if;
        if has_new_subject then
            perform pgmind._refresh_match_keys(in_space, new.id);
        end if;
        exit when not (has_new_subject or has_new_links);
        old := new;
    end loop;
end
$$;
