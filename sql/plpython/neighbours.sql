-- Finds the neighbours of a bulk load with matrix products.
-- imports: numpy

create or replace function pgmind._serialize_vector(embedding halfvec) returns bytea
language sql immutable parallel safe
return halfvec_send(embedding);

-- With a `cluster_count` of 1, it returns the rows of an exact _search_neighbours.
create or replace function pgmind._search_neighbours_batch(
    stats pgmind._corpus_statistics, ids bigint[], max_neighbours int, min_cosine float8, cluster_count int
) returns table (id bigint, neighbour_ids bigint[], weights real[])
language plpython3u stable as $python$
-- include: sql/plpython/neighbours.py

def read_blocks(condition, values):
    """Yields the space's vectors that match `condition`, in blocks."""
    plan = plpy.prepare(
        "select memory_id, pgmind._serialize_vector(embedding) as packed from pgmind._vector"
        f" where space = $1 and model = $2 and {condition}",
        ["text", "smallint", "bigint[]"],
    )
    cursor = plan.cursor([stats["space"], stats["model"], values])
    while rows := cursor.fetch(BLOCK_SIZE):
        yield decode_block([row["memory_id"] for row in rows], b"".join(row["packed"] for row in rows))
    cursor.close()

probes = concatenate_blocks(read_blocks("part = 0 and memory_id = any($3) order by memory_id", ids))
centroid = np.array(stats["centroid"].strip("[]").split(","), np.float32)
blocks = read_blocks("audience = any($3)", stats["audiences"])
return find_nearest(probes, blocks, centroid, max_neighbours, min_cosine, cluster_count)
$python$;
