-- Centred cosine similarity. A model's vectors share a common direction, and so do a space's, which inflates raw
-- cosines. Subtracting the centroid removes it.

-- Counts and centroid of the memories of a space that an agent (null: an admin) can read.
create or replace function pgmind._get_corpus_statistics(in_space text, agent_id bigint)
returns pgmind._corpus_statistics
language plpgsql stable as $$
declare
    -- The model's centroid counts as this many memories, so that a tiny space is not centred on itself.
    prior_weight constant float8 := 20;
    stats pgmind._corpus_statistics;
    embedding_sum pgmind._floatvec;
    model_centroid pgmind._floatvec;
begin
    select
        in_space, array_agg(c.audience), coalesce(sum(c.memories), 0),
        greatest(sum(c.total_length) / sum(c.memories), 1), coalesce(sum(c.embedded), 0),
        pgmind._sum_vectors(c.vector_sum)
    into stats.space, stats.audiences, stats.memories, stats.mean_length, stats.embedded, embedding_sum
    from pgmind._corpus as c
    where c.space = in_space and pgmind._can_read(c.audience, agent_id);

    select m.id, m.centroid into stats.model, model_centroid from pgmind._get_current_model() as m;
    stats.centroid := pgmind._scale_vector(
        pgmind._add_nullable_vectors(embedding_sum, pgmind._scale_vector(model_centroid, prior_weight)),
        1 / (stats.embedded + prior_weight)
    );
    return stats;
end
$$;

-- Precomputes the terms of _compute_cosine that depend only on the unit vector `direction` and the centroid.
create or replace function pgmind._build_probe(direction pgmind._halfvec, centroid pgmind._floatvec)
returns pgmind._probe
language plpgsql immutable strict as $$
begin
    return (
        direction, centroid::pgmind._halfvec,
        pgmind._dot_product(direction::pgmind._floatvec, centroid), pgmind._dot_product(centroid, centroid)
    )::pgmind._probe;
end
$$;

create or replace function pgmind._build_centred_probe(embedding pgmind._floatvec, centroid pgmind._floatvec)
returns pgmind._probe
language sql immutable as $$
    select pgmind._build_probe(pgmind._normalize_vector(pgmind._subtract_vectors(embedding, centroid)), centroid)
$$;

-- The cosine of the probe and (embedding - centroid), for a unit `embedding`, without allocating a vector. The lower
-- bound on the squared norm avoids division by zero.
create or replace function pgmind._compute_cosine(probe pgmind._probe, embedding halfvec) returns float8
language sql immutable as $$
    select (pgmind._dot_product(probe.direction, embedding) - probe.centroid_projection)
        / sqrt(greatest(1 - 2 * pgmind._dot_product(probe.centroid, embedding) + probe.centroid_squared_norm, 1e-3))
$$;
