-- A space as JSON records, each of which refers only to earlier ones. docs/import-export.md lists them.

create or replace function pgmind._get_export_format() returns int
language sql immutable as $$
    select 2
$$;

create or replace function pgmind._list_readable_memories(caller pgmind._caller) returns setof pgmind._memory
language sql stable as $$
    select * from pgmind._memory as m where m.space = caller.space and pgmind._can_read(m.audience, caller.agent_id)
$$;

-- An id, unless it is of a memory that is gone or that the caller may not read.
create or replace function pgmind._get_id_if_readable(caller pgmind._caller, in_id bigint) returns bigint
language plpgsql stable strict as $$
begin
    return (
        select m.id from pgmind._get_memory(caller.space, in_id) as m
        where pgmind._can_read(m.audience, caller.agent_id)
    );
end
$$;

-- Of other agents, an agent knows only the names on the memories that it can read.
create or replace function pgmind._export_agents(caller pgmind._caller) returns setof json
language sql stable as $$
    select case
        when a.id = coalesce(caller.agent_id, a.id) then json_build_object(
            'type', 'agent', 'id', a.id, 'name', a.name, 'can_read', a.can_read, 'can_write', a.can_write,
            'created_at', a.created_at, 'revoked_at', a.revoked_at, 'read_spaces', a.read_spaces
        )
        else json_build_object('type', 'agent', 'id', a.id, 'name', a.name)
    end
    from pgmind._agent as a
    where a.space = caller.space and (
        a.id = coalesce(caller.agent_id, a.id)
        or a.id = any(array(select distinct m.author_id from pgmind._list_readable_memories(caller) as m))
    )
    order by a.id
$$;

create or replace function pgmind._export_memories(caller pgmind._caller, embeddings boolean) returns setof json
language sql stable as $$
    select json_build_object(
        'type', 'memory', 'id', m.id, 'content', m.content, 'source', m.source, 'category', m.category,
        'importance', m.importance, 'created_at', m.created_at, 'discovered_on', m.discovered_on,
        'expires_at', m.expires_at, 'replaced_at', m.replaced_at, 'held_since', m.valid_from,
        'confirmed_at', m.confirmed_at, 'confirmed_on', m.confirmed_on,
        'tags_origin', m.tags_origin, 'tags_added', coalesce(tags.added, '{}'),
        'tags_gained', coalesce(tags.inferred, '{}'),
        'visibility', case m.audience when 0 then 'shared' else 'private' end, 'author_id', m.author_id,
        'pinned', m.pinned, 'recalls', coalesce(u.recalls, 0), 'last_used_at', u.last_used_at,
        'dormant_at', u.dormant_at,
        'thread', m.thread, 'speaker', m.speaker, 'metadata', m.metadata, 'external_id', m.external_id,
        'is_temporary', m.is_temporary, 'deduplicate', m.deduplicate,
        'embedding', case when embeddings then (
            select array_agg(v.embedding::text order by v.part) from pgmind._vector as v
            where v.space = m.space and v.memory_id = m.id and v.model = (select id from pgmind._get_current_model())
        ) end
    )
    from pgmind._list_readable_memories(caller) as m
    left join lateral (
        select * from pgmind._usage as u where u.space = m.space and u.memory_id = m.id offset 0
    ) as u on true
    cross join lateral (
        select
            array_agg(t.tag order by t.tag) filter (where not t.is_inferred and t.tag <> all(m.tags_origin)) as added,
            array_agg(t.tag order by t.tag) filter (where t.is_inferred) as inferred
        from pgmind._tag as t
        where t.space = m.space and t.memory_id = m.id
    ) as tags
    order by m.id
$$;

create or replace function pgmind._export_restatements(caller pgmind._caller) returns setof json
language sql stable as $$
    select json_build_object(
        'type', 'restatement', 'id', r.memory_id, 'content', r.content, 'source', r.source, 'created_at', r.created_at,
        'discovered_on', r.discovered_on, 'expires_at', r.expires_at, 'tags', r.tags, 'metadata', r.metadata,
        'author_id', case when r.author_id = coalesce(caller.agent_id, r.author_id) then r.author_id end
    )
    from pgmind._restatement as r
    where r.space = caller.space and pgmind._get_id_if_readable(caller, r.memory_id) is not null
    order by r.memory_id, r.created_at, r.source, r.content, r.digest
$$;

-- A lineage is named after its first readable version, as its own number may be a private memory's id.
create or replace function pgmind._export_versions(caller pgmind._caller) returns setof json
language sql stable as $$
    select json_build_object(
        'type', 'version', 'id', m.id, 'first_id', min(m.id) over (partition by m.lineage),
        'replaced_by', pgmind._get_id_if_readable(caller, m.replaced_by), 'replaced_at', m.replaced_at,
        'is_explicit', m.is_replacement_explicit
    )
    from pgmind._list_readable_memories(caller) as m
    where m.lineage is not null
    order by m.id
$$;

-- A "rival" record is an inferred update: `other_id` outdates `id`, unless it is dismissed.
create or replace function pgmind._export_inferred_updates(caller pgmind._caller) returns setof json
language sql stable as $$
    select json_build_object(
        'type', 'rival', 'id', u.predecessor_id, 'other_id', u.successor_id, 'probability', u.probability,
        'is_dismissed', u.is_dismissed
    )
    from pgmind._inferred_update as u
    where u.space = caller.space and pgmind._get_id_if_readable(caller, u.predecessor_id) is not null
        and pgmind._get_id_if_readable(caller, u.successor_id) is not null
    order by u.predecessor_id, u.successor_id
$$;

create or replace function pgmind._export_links(caller pgmind._caller) returns setof json
language sql stable as $$
    select json_build_object(
        'type', 'link', 'id', l.from_id, 'other_id', l.to_id, 'relation', l.relation, 'weight', l.weight
    )
    from pgmind._link as l
    where l.space = caller.space and pgmind._can_read(l.audience, caller.agent_id)
    order by l.from_id, l.to_id, l.relation
$$;

-- A dismissal holds only its tag's hash, so it is exported if a readable memory has that tag.
create or replace function pgmind._export_dismissed_tags(caller pgmind._caller) returns setof json
language sql stable as $$
    select json_build_object('type', 'dismissed_tag', 'id', d.memory_id, 'tag', known.tag)
    from pgmind._dismissed_tag as d
    inner join (
        select distinct t.tag from pgmind._list_readable_memories(caller) as m
        cross join lateral (select k.tag from pgmind._tag as k where k.space = m.space and k.memory_id = m.id) as t
    ) as known on pgmind._hash_tag(caller.space, known.tag) = d.tag_hash
    where d.space = caller.space and pgmind._get_id_if_readable(caller, d.memory_id) is not null
        and exists (select from pgmind._dismissed_tag as k where k.space = caller.space)  -- skips the join
    order by d.memory_id, known.tag
$$;
