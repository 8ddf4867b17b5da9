create or replace function pgmind.build_context(
    query text default null, space text default null, max_tokens int default 1000, spaces text[] default null,
    sections text[] default null, exclude_ids bigint[] default null, tags text[] default null,
    category text default null, since timestamptz default null, until timestamptz default null,
    discovered_since date default null, discovered_until date default null, as_of timestamptz default null,
    any_tags text[] default null, exclude_tags text[] default null, metadata jsonb default null,
    metadata_path text default null, thread text default null, speaker text default null, source text default null,
    inferred_tags boolean default true, asked_at timestamptz default null, time_zone text default null,
    reinforce boolean default true, embedding vector default null, question_embedding vector default null,
    model text default null
) returns text
language sql security definer set search_path = pg_catalog, pg_temp as $$
    select coalesce(string_agg(c.fragment, '' order by c.ordinality), '') from pgmind._build_context(
        pgmind._authorize_readers(space, spaces),
        (
            query, null,
            pgmind._build_filters(
                tags, category, since, until, discovered_since, discovered_until, as_of, any_tags, exclude_tags,
                metadata, metadata_path, thread, speaker, source, inferred_tags
            ),
            asked_at, time_zone, true, embedding, question_embedding, model, null
        )::pgmind._recall_request,
        (max_tokens, sections, exclude_ids, reinforce)::pgmind._context_options
    ) with ordinality as c
$$;

comment on function pgmind.build_context is
'Text for a prompt, within `max_tokens`: pinned memories, standing constraints and preferences, then what `query`
recalls, or without a query the newest memories. It is empty if there are none. An outdated memory follows its
successor, marked. `sections` chooses among pinned, standing, recalled and recent, and `exclude_ids` omits memories that
a conversation already has. The other arguments are those of recall.';
