-- A retag pass. It is incremental: it covers only the memories whose tags can have changed since the last pass.

-- Writers append to the audit log under the space lock, so no change to a memory can later appear below this id.
create or replace function pgmind._get_last_change_id(in_space text) returns bigint
language sql stable as $$
    select coalesce(max(a.id), 0) from pgmind._audit as a
    where a.space = in_space and a.action not in ('registered', 'rotated', 'revoked')
$$;

-- The memories that an audience can read and that have changed since its last pass. Null if a full pass is needed,
-- because a deleted memory leaves no record of its neighbours.
create or replace function pgmind._list_changed_memories(last_pass pgmind._retag_state) returns bigint[]
language plpgsql stable as $$
begin
    if exists (
        select from pgmind._audit as a
        where a.space = last_pass.space and a.id > last_pass.last_change and a.action in ('forgot', 'retracted')
    ) then
        return null;
    end if;
    return array(
        select c.id
        from (
            select a.subject_id from pgmind._audit as a
            where a.space = last_pass.space and a.id > last_pass.last_change
            union
            -- An expiry may make the previous version live again.
            select unnest(m.id || array(
                select p.id from pgmind._memory as p where p.space = last_pass.space and p.replaced_by = m.id
            ))
            from pgmind._memory as m
            where m.space = last_pass.space and m.expires_at > last_pass.passed_at and m.expires_at <= now()
        ) as c (id)
        cross join pgmind._get_memory_state(last_pass.space, c.id) as m
        where pgmind._can_read(m.audience, last_pass.audience)
    );
end
$$;

create or replace function pgmind._filter_propagating_rules(rules jsonb) returns jsonb
language sql immutable as $$
    select coalesce(jsonb_object_agg(r.key, r.value - '{propagates,min_count,max_count}'::text[]), '{}')
    from jsonb_each(rules) as r
    where (r.value -> 'propagates')::boolean
$$;

-- The tags that have started or stopped propagating, whose member_count has changed, or that imply different tags.
-- `term` is the tag's longest index term.
create or replace function pgmind._list_changed_rules(previous jsonb, rules jsonb)
returns table (tag text, term text)
language sql immutable as $$
    select r.key, pgmind._get_longest_tag_term(r.value)
    from jsonb_each(previous || rules) as r
    where not (previous ? r.key and rules ? r.key)
        or previous -> r.key -> 'member_count' is distinct from rules -> r.key -> 'member_count'
        or array(select t from jsonb_object_keys(previous -> r.key -> 'implies') as t where previous ? t)
        <> array(select t from jsonb_object_keys(rules -> r.key -> 'implies') as t where rules ? t)
$$;

-- The memories whose inferred tags may change: `changed_ids`, the memories with a tag whose rule has changed, the
-- neighbours of both, the memories that may mention such a tag, and those whose term evidence may have changed.
create or replace function pgmind._list_affected_memories(
    in_space text, in_audience bigint, changed_ids bigint[], previous jsonb, rules jsonb
) returns setof bigint
language sql stable as $$
    with changed_rules as materialized (
        select * from pgmind._list_changed_rules(previous, rules)
    ),

    sources (id) as (
        select unnest(changed_ids)
        union
        select unnest(array(select t.memory_id from pgmind._tag as t where t.space = in_space and t.tag = a.tag))
        from changed_rules as a
    )

    select s.id from sources as s
    union
    select unnest(array(select e.id from pgmind._list_edges(in_space, s.id) as e))
    from sources as s
    union
    select unnest(array(
        select p.memory_id from pgmind._posting as p
        where p.space = in_space and p.term = a.term and p.audience = in_audience
    ))
    from changed_rules as a
    union
    select * from pgmind._list_memories_affected_by_terms(in_space, in_audience, changed_ids, rules)
$$;

-- Returns the changes by memory, and writes them unless `dry_run`. A memory that is being deleted is skipped.
create or replace function pgmind._retag_batch(
    in_space text, in_audience bigint, ids bigint[], rules jsonb, dry_run boolean, prune boolean
) returns setof pgmind._retagged
language plpgsql as $$
declare
    changes pgmind._retagged[] := array(
        select (
            c.id,
            coalesce(array_agg(c.tag order by c.tag collate "C") filter (where c.reason is not null), '{}'),
            coalesce(array_agg(c.tag order by c.tag collate "C") filter (where c.reason is null), '{}'),
            jsonb_object_agg(c.tag, coalesce(c.reason, '{"signal": "none"}'))
        )::pgmind._retagged
        from pgmind._compute_tag_changes(in_space, in_audience, ids, rules, prune) as c
        group by c.id
    );
    change pgmind._retagged;
begin
    if not dry_run then
        changes := array(
            select c from unnest(changes) as c where exists (select from pgmind._lock_memory_key(in_space, c.id))
        );
        insert into pgmind._tag (space, memory_id, tag, is_inferred)
        select in_space, c.id, unnest(c.added), true from unnest(changes) as c
        on conflict do nothing;

        for change in select * from unnest(changes) as c where c.removed <> '{}' loop
            delete from pgmind._tag as t
            where t.space = in_space and t.memory_id = change.id and t.is_inferred
                and array_position(change.removed, t.tag) is not null;
        end loop;
    end if;
    return query select * from unnest(changes);
end
$$;

create or replace function pgmind._retag_audience(
    in_space text, in_audience bigint, dry_run boolean, prune boolean
) returns setof pgmind._retagged
language plpgsql as $$
declare
    batch_size constant int := 10000;
    last_change_id bigint;
    stats pgmind._corpus_statistics;
    current_basis text;
    last_pass pgmind._retag_state;
    changed_ids bigint[];
    all_rules jsonb;
    previous_rules jsonb;
    current_rules jsonb;
    batch bigint[];
begin
    if not dry_run then  -- serializes passes without blocking stores
        perform pgmind._lock_retag_state(in_space, in_audience);
    end if;
    last_change_id := pgmind._get_last_change_id(in_space);
    stats := pgmind._get_corpus_statistics(in_space, in_audience);
    current_basis := stats.model || ' ' || (pgmind._get_settings(in_space)).language;

    select * into last_pass from pgmind._retag_state as p
    where p.space = in_space and p.audience = in_audience and p.basis = current_basis and (p.pruned or not prune);
    changed_ids := case when found then pgmind._list_changed_memories(last_pass) end;
    if changed_ids = '{}' then
        return;
    end if;

    all_rules := pgmind._build_tag_rules(
        in_space, in_audience, case when changed_ids is null then '{}' else last_pass.rules end, changed_ids,
        stats.memories
    );
    previous_rules := pgmind._filter_propagating_rules(last_pass.rules);
    current_rules := pgmind._filter_propagating_rules(all_rules);

    for batch in
        select array_agg(numbered.id)
        from (
            select c.id, row_number() over (order by c.id) as n
            from (
                select m.id from pgmind._memory as m
                where changed_ids is null and m.space = in_space and m.audience = in_audience
                union all
                select * from pgmind._list_affected_memories(
                    in_space, in_audience, changed_ids, previous_rules, current_rules
                )
                where changed_ids is not null
            ) as c (id)
            cross join pgmind._get_memory_state(in_space, c.id) as m
            where m.is_live and m.audience = in_audience and (prune or current_rules <> '{}')
        ) as numbered
        group by numbered.n / batch_size
    loop
        return query select * from pgmind._retag_batch(in_space, in_audience, batch, current_rules, dry_run, prune);
    end loop;

    if not dry_run then
        update pgmind._retag_state as p
        set last_change = last_change_id, passed_at = now(), basis = current_basis, pruned = prune, rules = all_rules
        where p.space = in_space and p.audience = in_audience;
    end if;
end
$$;

-- One pass over each audience that the agent (null: an admin) can read.
create or replace function pgmind._retag_space(in_space text, agent_id bigint, dry_run boolean, prune boolean)
returns setof pgmind._retagged
language plpgsql as $$
declare
    audience bigint;
begin
    for audience in select unnest((pgmind._get_corpus_statistics(in_space, agent_id)).audiences) order by 1 loop
        return query select * from pgmind._retag_audience(in_space, audience, dry_run, prune);
    end loop;
end
$$;
