/*
Each function counts the rows of one kind that are wrong, missing or orphaned. The expected rows (+1) and the stored
rows (-1) are grouped together, and should sum to zero. That needs no join, so no plan can make it quadratic.
*/

-- One statement for each batch, because each jsonb_each call retains memory until its statement ends.
create or replace function pgmind._compute_expected_postings(in_space text)
returns table (term text, audience bigint, density real, memory_id bigint)
language plpgsql stable as $$
declare
    ids bigint[];
begin
    for ids in select * from pgmind._list_id_batches(in_space) loop
        return query select * from pgmind._compute_postings(in_space, ids);
    end loop;
end
$$;

create or replace function pgmind._count_keyword_problems(in_space text) returns bigint
language sql stable as $$
    with postings as materialized (
        select term collate "C", audience, density, memory_id from pgmind._compute_expected_postings(in_space)
    )

    select (
        select count(*) from pgmind._memory as m
        cross join pgmind._analyze_text(
            m.content, m.speaker, (select pgmind._get_stemmer((pgmind._get_settings(in_space)).language))
        ) as a
        where m.space = in_space and (m.terms, m.length) <> (a.terms, a.length)
    ) + (
        select count(*) from (
            select from (
                select *, 1 as sign from postings
                union all
                select term, audience, density, memory_id, -1 from pgmind._posting where space = in_space
            ) as both_sides
            group by term, audience, density, memory_id
            having sum(sign) <> 0
        ) as mismatches
    ) + (
        select count(*) from (
            select from (
                select term, audience, 1 as memories from postings
                union all
                select term, audience, -memories from pgmind._term where space = in_space
            ) as both_sides
            group by term, audience
            having sum(memories) <> 0 or count(*) = 1
        ) as mismatches
    )
$$;

create or replace function pgmind._count_name_problems(in_space text) returns bigint
language sql stable as $$
    select count(*) from (
        select from (
            select m.id, m.audience, n.is_subject, n.name collate "C" as name, n.verb collate "C" as verb, 1 as sign
            from pgmind._memory as m
            cross join pgmind._select_indexed_names(m.content, m.speaker) as n
            where m.space = in_space
            union all
            select memory_id, audience, is_subject, name, verb, -1 from pgmind._name where space = in_space
        ) as both_sides
        group by id, audience, is_subject, name, verb
        having sum(sign) <> 0
    ) as mismatches
$$;

-- The memories whose rows of _metadata_value are wrong. One that an upgrade has not indexed yet has only its marker.
create or replace function pgmind._find_invalid_metadata_values(in_space text) returns setof bigint
language sql stable as $$
    select distinct memory_id from (
        select m.id as memory_id, v.path_hash, v.sort_key, v.is_multivalued, 1 as sign
        from pgmind._memory as m
        cross join pgmind._compute_metadata_values(m.metadata) as v
        where m.space = in_space and m.metadata <> '{}'
        union all
        select memory_id, path_hash, sort_key, is_multivalued, -1 from pgmind._metadata_value where space = in_space
    ) as both_sides
    group by memory_id, path_hash, sort_key, is_multivalued
    having sum(sign) <> 0 and not (
        memory_id <= coalesce((select s.unindexed_through_id from pgmind._space as s where s.space = in_space), 0)
        and exists (
            select from pgmind._metadata_value as marker
            where marker.space = in_space and marker.memory_id = both_sides.memory_id and marker.path_hash = 0
        )
    )
$$;

-- A forgotten message leaves a gap, so turns need only rise with time.
create or replace function pgmind._count_thread_problems(in_space text) returns bigint
language sql stable as $$
    select count(*) from (
        select thread, turn, lag(turn) over (partition by thread, audience order by created_at, id) as previous_turn
        from pgmind._memory
        where space = in_space
    ) as m
    where case when m.thread is null then m.turn is not null else m.turn is null or m.turn <= m.previous_turn end
$$;

-- The memories that have invalid vectors for some model. Having none is valid, as a memory may be embedded later.
create or replace function pgmind._find_invalid_vectors(in_space text) returns table (memory_id bigint, model smallint)
language sql stable as $$
    select v.memory_id, v.model
    from pgmind._vector as v
    where v.space = in_space
    group by v.memory_id, v.model
    having (
        array_agg(distinct v.audience) = array(select m.audience from pgmind._get_memory(in_space, v.memory_id) as m)
        and array_agg(distinct pgmind._get_dimensions(v.embedding::pgmind._floatvec)) = array(
            select k.dimensions from pgmind._model as k
            where k.id = v.model and (k.is_current or v.memory_id <= pgmind._get_reembed_watermark(in_space))
        )
        and min(v.part) = 0 and max(v.part) = count(*) - 1
        and max(abs(pgmind._dot_product(v.embedding, v.embedding) - 1)) < 0.01
    ) is not true
$$;

-- Running sums accumulate rounding errors in proportion to the number of vectors added.
create or replace function pgmind._are_sums_close(a pgmind._floatvec, b pgmind._floatvec, vector_count numeric)
returns boolean
language sql immutable as $$
    select case
        when pgmind._get_dimensions(a) = pgmind._get_dimensions(b)
            then sqrt(pgmind._dot_product(pgmind._subtract_vectors(a, b), pgmind._subtract_vectors(a, b)))
                < 0.1 + 1e-4 * vector_count
        else a is null and b is null
    end
$$;

create or replace function pgmind._count_statistics_problems(in_space text) returns bigint
language sql stable as $$
    select count(*) from (
        select from (
            select
                audience, 1 as memories, length, 0 as embedded,
                null::pgmind._floatvec as expected_sum, null::pgmind._floatvec as stored_sum
            from pgmind._memory
            where space = in_space
            union all
            select v.audience, 0, 0, 1, v.embedding::pgmind._floatvec, null
            from pgmind._vector as v
            where v.space = in_space and v.part = 0 and v.model = (select m.id from pgmind._get_current_model() as m)
                and pgmind._get_dimensions(v.embedding::pgmind._floatvec)
                    = (select m.dimensions from pgmind._get_current_model() as m)
            union all
            select audience, -memories, -total_length, -embedded, null, vector_sum::pgmind._floatvec
            from pgmind._corpus
            where space = in_space
        ) as both_sides
        group by audience
        having (sum(memories), sum(length), sum(embedded)) <> (0, 0, 0) or max(memories) < 1
            or not pgmind._are_sums_close(
                pgmind._sum_vectors(expected_sum), pgmind._sum_vectors(stored_sum), count(expected_sum)
            )
    ) as mismatches
$$;
