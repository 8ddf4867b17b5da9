create or replace function pgmind._is_tag_dismissed(in_space text, in_id bigint, tag text) returns boolean
language sql stable as $$
    select exists (
        select from pgmind._dismissed_tag as d
        where d.space = in_space and d.memory_id = in_id and d.tag_hash = pgmind._hash_tag(in_space, tag)
    )
$$;

/*
The tags to add to and, with `prune`, to remove from the memories. A null reason means removal.

Two `key:value` tags conflict if they have the same key. A memory gains such a tag only if it is the sole value of its
key among the tags that the memory keeps and those that the signals propose.
*/
create or replace function pgmind._compute_tag_changes(
    in_space text, in_audience bigint, ids bigint[], rules jsonb, prune boolean
) returns table (id bigint, tag text, reason jsonb)
language sql stable as $$
    -- Stored tags have a null reason, and proposed ones a null is_inferred.
    with direct (id, tag, reason, is_inferred) as (
        select i.id, t.tag, null::jsonb, t.is_inferred
        from unnest(ids) as i (id)
        cross join lateral (
            select t.tag, t.is_inferred from pgmind._tag as t where t.space = in_space and t.memory_id = i.id offset 0
        ) as t
        union all
        select *, null from pgmind._infer_tags_by_vote(in_space, in_audience, ids, rules)
        union all
        select *, null from pgmind._infer_tags_by_phrase(in_space, ids, rules)
    ),

    -- A proposed tag that conflicts with another implies nothing.
    premises as (
        select
            d.id, d.tag, count(d.is_inferred) > 0 as is_stored,
            count(d.is_inferred) > 0 or pgmind._get_tag_key(d.tag) is null
            or count(*) over (partition by d.id, pgmind._get_tag_key(d.tag)) = 1 as is_valid
        from direct as d
        where d.is_inferred is not true and (
            pgmind._get_tag_key(d.tag) is not null or (select pgmind._project_rule_field(rules, 'implies')) ? d.tag
        )
        group by d.id, d.tag
    ),

    evidence as (
        select * from direct
        union all
        select p.id, i.key, jsonb_build_object('signal', 'implied', 'by', p.tag, 'share', i.value), null
        from premises as p
        cross join jsonb_each(rules -> p.tag -> 'implies') as i
        where p.is_valid and rules ? i.key and (p.is_stored or not pgmind._is_tag_dismissed(in_space, p.id, p.tag))
    ),

    tags as (
        select
            e.id, e.tag, pgmind._get_tag_key(e.tag) as key,
            (array_agg(e.reason order by e.reason ->> 'signal' desc nulls last, e.reason ->> 'by'))[1] as reason,
            count(e.is_inferred) > 0 as is_stored,
            bool_or(e.is_inferred is false) as is_explicit
        from evidence as e
        -- An explicit tag with no key neither changes nor conflicts.
        where pgmind._get_tag_key(e.tag) is not null or e.is_inferred
            or e.is_inferred is null and not exists (
                select from pgmind._list_explicit_tags(in_space, e.id) as g where g = e.tag
            )
        group by e.id, e.tag
    ),

    counted as (
        select
            t.*,
            count(*) filter (where t.is_explicit or t.reason is not null or not prune) over same_key as value_count,
            count(*) filter (where t.is_explicit or t.reason is not null and t.is_stored) over same_key as kept_count
        from tags as t
        window same_key as (partition by t.id, t.key)
    )

    select c.id, c.tag, case when not c.is_stored then c.reason end
    from counted as c
    where case
        when not c.is_stored
            then (c.key is null or c.value_count = 1) and not pgmind._is_tag_dismissed(in_space, c.id, c.tag)
        else prune and not c.is_explicit and (c.reason is null or c.key is not null and c.kept_count > 1)
    end
$$;
