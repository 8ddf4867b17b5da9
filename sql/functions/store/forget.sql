-- Deletes memories and statements. The caller holds the space lock.

-- Removes memories from every table.
create or replace function pgmind._delete_memories(in_space text, ids bigint[]) returns void
language plpgsql as $$
begin
    perform pgmind._unindex_memories(in_space, ids);
    delete from pgmind._link where space = in_space and from_id = any(ids);
    delete from pgmind._link where space = in_space and to_id = any(ids);
    delete from pgmind._vector where space = in_space and memory_id = any(ids);
    delete from pgmind._memory where space = in_space and id = any(ids);
end
$$;

-- Retag may have spread a tag to other memories. Those copies are deleted once no memory has it explicitly.
create or replace function pgmind._delete_orphaned_inferred_tags(in_space text, tags text[]) returns void
language plpgsql as $$
declare
    in_tag text;
begin
    foreach in_tag in array tags loop
        continue when exists (
            select from pgmind._tag as t where t.space = in_space and t.tag = in_tag and not t.is_inferred
        );
        delete from pgmind._tag as t where t.space = in_space and t.tag = in_tag;
    end loop;
end
$$;

-- Whether anyone but the calling agent has restated the memory. An admin may delete every statement.
create or replace function pgmind._has_other_authors(caller pgmind._caller, in_id bigint) returns boolean
language plpgsql stable as $$
begin
    return exists (
        select from pgmind._restatement as r
        where r.space = caller.space and r.memory_id = in_id and not pgmind._can_forget(caller, r.author_id)
    );
end
$$;

-- Deletes the calling agent's restatements of a memory. False if there are none.
create or replace function pgmind._delete_own_restatements(caller pgmind._caller, in_id bigint) returns boolean
language plpgsql as $$
begin
    delete from pgmind._restatement as r
    where r.space = caller.space and r.memory_id = in_id and r.author_id = caller.agent_id;
    if not found then
        return false;
    end if;
    perform pgmind._recompute_confirmation(caller.space, in_id);
    return true;
end
$$;

-- Deletes the author's statement of a memory that others have restated. The earliest of theirs takes its place and id.
create or replace function pgmind._transfer_memory(caller pgmind._caller, memory pgmind._memory) returns void
language plpgsql as $$
declare
    stemmer constant regdictionary := pgmind._get_stemmer((pgmind._get_settings(caller.space)).language);
    restatement pgmind._restatement;
    item pgmind._item;
    analysis record;
    remaining record;
begin
    perform pgmind._delete_own_restatements(caller, memory.id);
    select * into restatement from pgmind._restatement as r
    where r.space = caller.space and r.memory_id = memory.id
    order by r.created_at
    limit 1;
    item := pgmind._analyze_item(pgmind._convert_restatement_to_item(memory, restatement), '{}');
    select
        case when bool_and(r.expires_at is not null) then max(r.expires_at) end as expires_at,
        array_agg(distinct t.tag) filter (where t.tag is not null) as tags
    into remaining
    from pgmind._restatement as r
    left join unnest(r.tags) as t (tag) on true
    where r.space = caller.space and r.memory_id = memory.id;
    select * into analysis
    from pgmind._analyze_text(item.content, item.speaker, stemmer) as a
    cross join pgmind._compute_text_features(item.content, a.terms, a.length, item.mentioned_days is not null);

    perform pgmind._unindex_memories(caller.space, array[memory.id]);
    if pgmind._compare_texts(memory.content, item.content) <> 'same' then  -- maintain embeds the new text
        delete from pgmind._vector as v where v.space = caller.space and v.memory_id = memory.id;
    end if;
    delete from pgmind._restatement as r
    where r.space = caller.space and r.memory_id = memory.id and r.digest = restatement.digest;
    update pgmind._restatement as r set content = nullif(coalesce(r.content, memory.content), item.content)
    where r.space = caller.space and r.memory_id = memory.id;
    delete from pgmind._tag as t where t.space = caller.space and t.memory_id = memory.id;
    update pgmind._memory as m
    set
        author_id = item.author_id, content = item.content, fingerprint = item.fingerprint, source = item.source,
        created_at = case when m.thread is null then item.created_at else m.created_at end,
        valid_from = case when m.lineage is null then item.created_at else m.valid_from end,
        discovered_on = item.discovered_on, expires_at = remaining.expires_at,
        is_temporary = m.is_temporary and remaining.expires_at is not null, tags_origin = item.tags,
        metadata = item.metadata, external_id = null, mentioned_days = item.mentioned_days, terms = analysis.terms,
        length = analysis.length, substance = analysis.substance, is_question = analysis.is_question,
        has_number = analysis.has_number, has_name = analysis.has_name
    where m.space = caller.space and m.id = memory.id;
    perform pgmind._add_explicit_tags(caller.space, memory.id, coalesce(remaining.tags, '{}'));
    perform pgmind._recompute_confirmation(caller.space, memory.id),
        pgmind._refresh_resumed_periods(caller.space, memory.lineage);
    perform pgmind._reindex_memories(caller.space, array[memory.id]);
end
$$;

/*
Deletes the caller's statements in `ids`, which are `memory` and versions before it. A predecessor that remains is
live again if `is_retraction`, if it had not ended, or if `memory` only repeated or extended it. Else it stays replaced.
*/
create or replace function pgmind._delete_versions(
    caller pgmind._caller, memory pgmind._memory, ids bigint[], is_retraction boolean
) returns void
language plpgsql as $$
declare
    tags constant text[] := array(
        select distinct t.tag from pgmind._tag as t
        where t.space = caller.space and t.memory_id = any(ids) and not t.is_inferred
    );
    deleted_ids bigint[] := '{}';
    survivors pgmind._memory[];
    version pgmind._memory;
    successor pgmind._memory;
    version_id bigint;
begin
    perform pgmind._clear_retag_state(caller.space, ids);
    foreach version_id in array ids loop
        if pgmind._has_other_authors(caller, version_id) then
            perform pgmind._transfer_memory(caller, pgmind._read_memory(caller.space, version_id));
        else
            deleted_ids := array_append(deleted_ids, version_id);
        end if;
    end loop;

    survivors := array(
        select p from unnest(deleted_ids) as d (id)
        cross join pgmind._list_previous_versions(caller.space, d.id) as p
        where p.id not in (select unnest(deleted_ids))
    );
    perform pgmind._copy_links(memory, p) from unnest(survivors) as p
    where is_retraction and p.audience = memory.audience;
    perform pgmind._write_tombstones(caller.space, deleted_ids), pgmind._delete_memories(caller.space, deleted_ids);
    perform pgmind._delete_orphaned_inferred_tags(caller.space, tags);

    foreach version in array survivors loop
        successor := pgmind._read_memory(
            caller.space, case when memory.id = any(deleted_ids) then memory.replaced_by else memory.id end
        );
        if is_retraction or not pgmind._is_permanently_replaced(version)
            or version.replaced_by = memory.id and not version.is_replacement_explicit
            and pgmind._compare_texts(version.content, memory.content) in ('same', 'more')
        then
            perform pgmind._set_successor(version, successor, case
                when successor.id = memory.id then memory.valid_from else memory.replaced_at
            end, memory.is_replacement_explicit);
            perform pgmind._write_audit_log(caller, 'restored', array[version.id]);
        else
            perform pgmind._set_successor(
                version, case when not successor.is_temporary then successor end, version.replaced_at, true
            );
        end if;
    end loop;
end
$$;

-- A memory and the versions that it replaced. A version that is or will be live is excluded, with those before it.
create or replace function pgmind._list_versions_through(memory pgmind._memory) returns bigint[]
language plpgsql stable as $$
begin
    return array(
        with recursive versions (id) as (
            select memory.id
            union
            select p.id from versions as v
            cross join pgmind._list_previous_versions(memory.space, v.id) as p
            where pgmind._is_permanently_replaced(p)
        )

        select v.id from versions as v
    );
end
$$;

-- Deletes a memory and the versions that it replaced, except those of other authors, and returns their number.
create or replace function pgmind._forget_memory(caller pgmind._caller, memory pgmind._memory) returns bigint
language plpgsql as $$
declare
    ids bigint[];
begin
    memory := pgmind._read_memory(caller.space, memory.id);  -- an earlier deletion may have changed it
    if memory.id is null or not pgmind._can_forget(caller, memory.author_id) then
        return 0;
    end if;
    ids := array(
        select m.id from unnest(pgmind._list_versions_through(memory)) as v (id)
        cross join pgmind._get_memory(caller.space, v.id) as m
        where pgmind._can_forget(caller, m.author_id)
    );
    perform pgmind._delete_versions(caller, memory, ids, false);
    perform pgmind._write_audit_log(caller, 'forgot', ids);
    return cardinality(ids);
end
$$;

create or replace function pgmind._check_forget_permission(caller pgmind._caller, memory pgmind._memory, operation text)
returns void
language plpgsql stable as $$
begin
    if not pgmind._can_forget(caller, memory.author_id) then
        perform pgmind._raise_error('denied',
            format('only its author or an admin may %s memory %s', operation, memory.id),
            'To correct it, store the new value with supersedes.');
    end if;
end
$$;
