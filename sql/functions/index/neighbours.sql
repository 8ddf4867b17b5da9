-- Reads a memory's edges of all three kinds: explicit links, similarity edges and shared names.

-- A name that is the subject of more memories than this, or is mentioned by more, is too common to connect them.
create or replace function pgmind._get_max_name_frequency() returns int
language sql immutable as $$
    select 16
$$;

create or replace function pgmind._list_subject_names(in_space text, ids bigint[]) returns setof pgmind._name
language sql stable as $$
    select * from pgmind._name where space = in_space and memory_id = any(ids) and is_subject offset 0
$$;

-- The memories whose subject is one of the names of memory `in_id`, up to _get_max_name_frequency() for each name.
create or replace function pgmind._list_mentioned_subjects(in_space text, audiences bigint[], in_id bigint)
returns table (id bigint)
language sql stable as $$
    select subject.memory_id
    from pgmind._name as own
    cross join lateral (
        select n.memory_id from pgmind._name as n
        where n.space = in_space and n.name = own.name and n.audience = any(audiences) and n.is_subject
        limit pgmind._get_max_name_frequency()
    ) as subject
    where own.space = in_space and own.memory_id = in_id
$$;

-- The other memories of one audience that contain a name, with the counts of subjects and mentions. The scan stops once
-- the name is known to be too common. If it is too common as a subject, only `preferred_ids` are returned.
create or replace function pgmind._list_name_occurrences(
    in_space text, in_name text, in_audience bigint, excluded_id bigint, preferred_ids bigint[]
)
returns table (id bigint, is_subject boolean, verb text, subjects bigint, mentions bigint)
language sql stable as $$
    select occurrence.*, totals.subjects, totals.mentions
    from (
        select
            array_agg(memory_id) as ids, array_agg(is_subject) as are_subjects, array_agg(verb) as verbs,
            count(*) filter (where is_subject) as subjects, count(*) filter (where not is_subject) as mentions
        from (
            select n.memory_id, n.is_subject, n.verb from pgmind._name as n
            where n.space = in_space and n.name = in_name and n.audience = in_audience
            order by n.is_subject desc
            limit 2 * pgmind._get_max_name_frequency() + 1
        ) as sample
        having bool_or(memory_id <> excluded_id)
    ) as totals
    cross join lateral (
        select * from unnest(totals.ids, totals.are_subjects, totals.verbs) as h (id, is_subject, verb)
        where totals.subjects <= pgmind._get_max_name_frequency()
            and (h.is_subject or totals.mentions <= pgmind._get_max_name_frequency())
        union all
        select s.memory_id, true, null from pgmind._list_subject_names(in_space, preferred_ids) as s
        where totals.subjects > pgmind._get_max_name_frequency() and s.name = in_name and s.audience = in_audience
    ) as occurrence
    where occurrence.id <> excluded_id
$$;

-- The weight of an edge through a name: highest from a mention to the only memory with that name as its subject.
create or replace function pgmind._compute_name_weight(
    from_subject boolean, to_subject boolean, has_verb boolean, subjects float8, mentions float8
) returns float8
language sql immutable as $$
    select case when has_verb then 1 else pgmind._get_name_edge_factor('no_verb') end * case
        when from_subject and to_subject
            then pgmind._get_name_edge_factor('subject_to_subject') / sqrt(greatest(subjects - 1, 1))
        when to_subject then 1 / sqrt(subjects)
        when from_subject
            then pgmind._get_name_edge_factor('subject_to_mention') / mentions / sqrt(greatest(subjects, 1))
        else pgmind._get_name_edge_factor('mention_to_mention') / greatest(mentions - 1, 1)
    end
$$;

-- Relative to an edge from a mention with a relation verb to a subject. The planner folds each call to a constant.
create or replace function pgmind._get_name_edge_factor(kind text) returns float8
language sql immutable parallel safe as $$
    select case kind
        when 'no_verb' then 0.8::float8
        when 'subject_to_subject' then 0.9
        when 'subject_to_mention' then 0.65
        when 'mention_to_mention' then 0.3
        when 'dissimilar' then 0.75
    end
$$;

create or replace function pgmind._list_links(in_space text, in_id bigint)
returns table (id bigint, audience bigint, weight real, relation text)
language sql stable as $$
    select l.to_id, l.audience, l.weight, l.relation from pgmind._link as l
    where l.space = in_space and l.from_id = in_id
    union all
    select l.from_id, l.audience, l.weight, l.relation from pgmind._link as l
    where l.space = in_space and l.to_id = in_id
$$;

-- Every edge of a memory that is visible to `audiences`. Two memories may be connected by several edges.
create or replace function pgmind._list_neighbours(
    in_space text, audiences bigint[], in_id bigint, preferred_ids bigint[]
) returns table (id bigint, weight float8, relation text, kind text, name text)
language sql stable as $$
    select l.id, l.weight, l.relation, 'link', null from pgmind._list_links(in_space, in_id) as l
    where l.audience = any(audiences)
    union all
    select e.id, e.weight, e.relation, 'similar', null from pgmind._list_edges(in_space, in_id) as e
    where array_position(audiences, e.audience) is not null
    union all
    select
        other.id,
        pgmind._compute_name_weight(
            own.is_subject, other.is_subject, coalesce(own.verb, other.verb) is not null, other.subjects, other.mentions
        ),
        coalesce(own.verb, other.verb, case when own.is_subject and other.is_subject then 'about' else 'mentions' end)
            || ' ' || own.name,
        'name', own.name
    from pgmind._name as own
    cross join unnest(audiences) as a (audience)
    cross join pgmind._list_name_occurrences(
        in_space, own.name, a.audience, in_id, case when not own.is_subject then preferred_ids end
    ) as other
    where own.space = in_space and own.memory_id = in_id
$$;

-- A factor for an edge through a name: 1 if the two memories are similar, and lowest if they share only the name. No
-- row if either lacks a vector. It computes the centred cosine directly, because a probe pays off only over many.
create or replace function pgmind._compute_name_edge_similarity(in_space text, in_id bigint, other_id bigint)
returns table (factor float8)
language sql stable as $$
    select 1 - (1 - pgmind._get_name_edge_factor('dissimilar')) * least(greatest(
        1 - (pgmind._dot_product(a.embedding, b.embedding) - projection.a - projection.b + projection.centroid)
        / m.related
        / sqrt(greatest(
            (1 - 2 * projection.a + projection.centroid) * (1 - 2 * projection.b + projection.centroid), 1e-6
        )), 0
    ), 1)
    from pgmind._get_current_model() as m
    inner join pgmind._vector as a on (a.space, a.memory_id, a.model, a.part) = (in_space, in_id, m.id, 0)
    inner join pgmind._vector as b on (b.space, b.memory_id, b.model, b.part) = (in_space, other_id, m.id, 0)
    cross join lateral (
        select
            coalesce(pgmind._dot_product(a.embedding::pgmind._floatvec, m.centroid), 0),
            coalesce(pgmind._dot_product(b.embedding::pgmind._floatvec, m.centroid), 0),
            coalesce(pgmind._dot_product(m.centroid, m.centroid), 0)
        offset 0
    ) as projection (a, b, centroid)
$$;
