create or replace function pgmind.recall(
    query text, space text default null, top_k int default null, tags text[] default null, category text default null,
    since timestamptz default null, until timestamptz default null, discovered_since date default null,
    discovered_until date default null, as_of timestamptz default null, asked_at timestamptz default null,
    time_zone text default null, graph boolean default true, reinforce boolean default true,
    embedding vector default null, model text default null, any_tags text[] default null,
    exclude_tags text[] default null, metadata jsonb default null, metadata_path text default null,
    thread text default null, speaker text default null, source text default null, inferred_tags boolean default true,
    spaces text[] default null, question_embedding vector default null
) returns table (
    id bigint, content text, provenance text, score float8, strength float8, tags text[], category text,
    source text, created_at timestamptz, discovered_on date, thread text, speaker text, metadata jsonb, why jsonb,
    outdated_by bigint, state text, external_id text, space text
)
language sql security definer set search_path = pg_catalog, pg_temp rows 10 as $$
    select * from pgmind._recall(
        pgmind._authorize_readers(space, spaces),
        (
            query, top_k,
            pgmind._build_filters(
                tags, category, since, until, discovered_since, discovered_until, as_of, any_tags, exclude_tags,
                metadata, metadata_path, thread, speaker, source, inferred_tags
            ),
            asked_at, time_zone, graph, embedding, question_embedding, model, null
        )::pgmind._recall_request,
        reinforce
    )
$$;

comment on function pgmind.recall is
'The memories that answer a question, best first. Without `top_k`, it returns those that score close to the best, at
most 100, and none if nothing matches. A memory that a later one updates follows that one, and names it in
`outdated_by`. A question about the past also returns replaced memories, which `state` marks. `spaces` searches several
spaces together. `asked_at` and `time_zone` anchor words such as "yesterday". `why` divides each score among its
signals. The filters are those of list_memories.';
