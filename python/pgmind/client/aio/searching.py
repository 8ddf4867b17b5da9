"""Calls the SQL functions that take a query, which the client embeds if the database can't."""

from dataclasses import replace
from typing import Any

from pgmind.client.aio.executor import AsyncExecutor
from pgmind.client.aio.handshake import get_model
from pgmind.client.concurrency import run_blocking_async
from pgmind.client.model_cache import ModelCache
from pgmind.client.statements import Statement
from pgmind.embedding.vectors import is_embeddable
from pgmind.results import Hit
from pgmind.validation import validate_text

RERANK_CANDIDATE_COUNT = 50
_SHORT_QUERY_LENGTH = 200  # extract_question returns null for such a query, so the round trip is skipped

_BLEND_SCORES = "select item, score from pgmind.blend_scores(%s::float8[], %s::float8[])"


async def run_search[R](
    executor: AsyncExecutor,
    models: ModelCache,
    function: str,
    result_class: type[R],
    arguments: dict[str, Any],
) -> list[R]:
    query = validate_text(arguments["query"], "query")
    with models.invalidate_on_mismatch():
        model = await get_model(executor, models)
        arguments = {**arguments, "model": model.name}
        if arguments["embedding"] is None and not model.in_database and is_embeddable(query):
            texts = {"embedding": query}
            if len(query) > _SHORT_QUERY_LENGTH and (
                question := await executor.fetch_value("extract_question", {"query": query})
            ):
                texts["question_embedding"] = question
            vectors = await run_blocking_async(models.embed_texts, model, list(texts.values()), "query")
            arguments |= zip(texts, vectors, strict=True)
        return await executor.fetch_results(function, result_class, arguments)


async def recall_reranked(
    executor: AsyncExecutor, models: ModelCache, reranker_name: str | None, arguments: dict[str, Any]
) -> list[Hit]:
    """Recalls candidates, scores them with a cross-encoder, and has SQL blend the two scores."""
    reranker = await run_blocking_async(models.load_reranker, reranker_name)
    top_k = arguments["top_k"]
    if isinstance(top_k, int) and 0 < top_k < RERANK_CANDIDATE_COUNT:
        arguments = {**arguments, "top_k": RERANK_CANDIDATE_COUNT}
    hits = await run_search(executor, models, "recall", Hit, arguments)
    if not hits:
        return hits
    reranker_scores = await run_blocking_async(
        reranker.scores, arguments["query"], [hit.content for hit in hits]
    )
    rows = await executor.fetch_rows(Statement(_BLEND_SCORES, [[hit.score for hit in hits], reranker_scores]))
    ranked = ((hits[item - 1], score) for item, score in rows[:top_k])
    return [
        replace(hit, score=score, why={**hit.why, "score_before_rerank": hit.score}) for hit, score in ranked
    ]
