"""Nearest neighbours of many vectors at once, by matrix products.

A large space is divided into k-means clusters, and each probe is compared only with its nearest clusters.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Ids = NDArray[np.int64]
Block = tuple[Ids, Floats]  # memory ids, and a unit vector for each

BLOCK_SIZE = 1000
_PROBE_BATCH_SIZE = 512
_SEARCHED_CLUSTER_COUNT = 8
_CLUSTERS_PER_BLOCK = 10  # blocks are merged until each cluster has enough rows for an efficient product
_TRAINING_ROWS_PER_CLUSTER = 40
_TRAINING_ITERATIONS = 5


def decode_block(ids: Sequence[int], packed: bytes) -> Block:
    """Reads halfvecs in their binary form: four bytes of header, then big-endian halves."""
    vectors = np.frombuffer(packed, ">f2").reshape(len(ids), -1)[:, 2:]
    return np.array(ids, np.int64), vectors.astype(np.float32)


def concatenate_blocks(blocks: Iterable[Block]) -> Block:
    ids, vectors = zip(*blocks, strict=True)
    return np.concatenate(ids), np.concatenate(vectors)


def find_nearest(
    probes: Block,
    blocks: Iterable[Block],
    centroid: Floats,
    max_neighbours: int,
    min_cosine: float,
    cluster_count: int = 1,
) -> Iterator[tuple[int, list[int], list[float]]]:
    """Each probe's id, with the ids and cosines around `centroid` of its closest other memories.

    `blocks` is read once, and the memory used depends only on `probes` and `cluster_count`.
    """
    own_ids, vectors = probes
    directions = _normalize_rows(vectors - centroid)
    products = np.full((len(own_ids), max_neighbours), -np.inf, np.float32)
    squares = np.ones_like(products)
    found = np.zeros(products.shape, np.int64)

    for rows, (ids, candidates) in _pair_by_cluster(directions, iter(blocks), centroid, cluster_count):
        block_products = directions[rows] @ candidates.T
        is_improved = block_products.max(axis=1) > products[rows].min(axis=1)
        rows, block_products = rows[is_improved], block_products[is_improved]
        block_products[own_ids[rows, None] == ids] = -np.inf
        centred_squares = np.maximum(1 - 2 * (candidates @ centroid) + centroid @ centroid, 1e-3)
        joined = np.hstack([products[rows], block_products])
        kept = _find_largest(joined, max_neighbours)
        products[rows] = np.take_along_axis(joined, kept, 1)
        is_old = kept < max_neighbours
        old_columns, new_columns = np.where(is_old, kept, 0), np.where(is_old, 0, kept - max_neighbours)
        for best, new in (squares, centred_squares), (found, ids):
            best[rows] = np.where(is_old, best[rows[:, None], old_columns], new[new_columns])

    cosines = np.minimum((products - (directions @ centroid)[:, None]) / np.sqrt(squares), 1)
    for own_id, others, weights in zip(own_ids.tolist(), found, cosines, strict=True):
        # In ascending order, so that a memory with several windows ends with its closest.
        pairs = sorted(zip(weights.tolist(), others.tolist(), strict=True))
        if close := {other: weight for weight, other in pairs if weight >= min_cosine}:
            yield own_id, list(close), list(close.values())


def _pair_by_cluster(
    directions: Floats, blocks: Iterator[Block], centroid: Floats, cluster_count: int
) -> Iterator[tuple[NDArray[np.intp], Block]]:
    """Yields row numbers of `directions`, with candidates from one of the clusters nearest to those rows."""
    centres = _train_centres(directions, cluster_count)
    rows_by_cluster = _group_by_cluster(directions, centres, _SEARCHED_CLUSTER_COUNT)
    while merged := list(islice(blocks, max(cluster_count // _CLUSTERS_PER_BLOCK, 1))):
        ids, candidates = concatenate_blocks(merged)
        merged.clear()
        members_by_cluster = _group_by_cluster(candidates - centroid, centres, 1)
        for rows, members in zip(rows_by_cluster, members_by_cluster, strict=True):
            cluster = ids[members], candidates[members]
            for start in range(0, len(rows) if len(members) else 0, _PROBE_BATCH_SIZE):
                yield rows[start : start + _PROBE_BATCH_SIZE], cluster


def _train_centres(directions: Floats, cluster_count: int) -> Floats:
    """Spherical k-means on a seeded sample of `directions`."""
    shuffled_rows = np.random.default_rng(0).permutation(len(directions))
    sample = directions[shuffled_rows[: cluster_count * _TRAINING_ROWS_PER_CLUSTER]]
    centres = sample[:cluster_count]
    for _ in range(_TRAINING_ITERATIONS):
        sums = [sample[rows].sum(axis=0) for rows in _group_by_cluster(sample, centres, 1) if len(rows)]
        centres = _normalize_rows(np.stack(sums))
    return centres


def _group_by_cluster(vectors: Floats, centres: Floats, nearest_count: int) -> list[NDArray[np.intp]]:
    """For each centre, the row numbers of the vectors that have it among their `nearest_count` nearest."""
    clusters = np.concatenate(
        [
            _find_largest(vectors[start : start + BLOCK_SIZE] @ centres.T, nearest_count)
            for start in range(0, len(vectors), BLOCK_SIZE)
        ]
    )
    rows = np.argsort(clusters, axis=None, kind="stable") // clusters.shape[1]
    return np.split(rows, np.bincount(clusters.ravel(), minlength=len(centres)).cumsum()[:-1])


def _normalize_rows(vectors: Floats) -> Floats:
    """Scales the rows to unit length, in place."""
    vectors /= np.maximum(np.sqrt(np.einsum("ij,ij->i", vectors, vectors)), 1e-12)[:, None]
    return vectors


def _find_largest(values: Floats, count: int) -> NDArray[np.intp]:
    """The columns of each row's `count` largest values, in no order."""
    if count == 1:
        return np.asarray(values.argmax(axis=1, keepdims=True))
    count = min(count, values.shape[1])
    return np.argpartition(values, -count, axis=1)[:, -count:]
