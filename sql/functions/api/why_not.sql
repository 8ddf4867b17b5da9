create or replace function pgmind.why_not(
    query text, id bigint, space text default null, top_k int default null, tags text[] default null,
    category text default null, since timestamptz default null, until timestamptz default null,
    discovered_since date default null, discovered_until date default null, as_of timestamptz default null,
    asked_at timestamptz default null, time_zone text default null, graph boolean default true,
    embedding vector default null, model text default null, any_tags text[] default null,
    exclude_tags text[] default null, metadata jsonb default null, metadata_path text default null,
    thread text default null, speaker text default null, source text default null, inferred_tags boolean default true,
    spaces text[] default null, question_embedding vector default null
) returns table (reason text, detail text, rank int, score float8, why jsonb)
language sql security definer set search_path = pg_catalog, pg_temp rows 1 as $$
    select * from pgmind._explain_absence(
        pgmind._authorize_readers(space, spaces),
        (
            query, top_k,
            pgmind._build_filters(
                tags, category, since, until, discovered_since, discovered_until, as_of, any_tags, exclude_tags,
                metadata, metadata_path, thread, speaker, source, inferred_tags
            ),
            asked_at, time_zone, graph, embedding, question_embedding, model, null
        )::pgmind._recall_request,
        id
    )
$$;

comment on function pgmind.why_not is
'Why recall, with the same arguments, leaves a memory out. The reason is the name of a filter, or replaced, expired,
no_answer, cut, rank, candidates, not_found or returned.';
