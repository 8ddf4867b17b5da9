-- Inserts new memories and their index entries, a set at a time.

-- Inserts analyzed items that have ids, with their tags and match keys. This needs no lock.
create or replace function pgmind._insert_memories(in_space text, items pgmind._item[], language text) returns void
language plpgsql as $$
declare
    stemmer constant regdictionary := pgmind._get_stemmer(language);
    tagged_ids bigint[];
    ids_with_metadata bigint[];
begin
    with memories as (
        insert into pgmind._memory (
            space, id, audience, author_id, created_at, valid_from, confirmed_at, expires_at, is_temporary,
            discovered_on, confirmed_on, importance, category, thread, speaker, turn, mentioned_days, terms, length,
            substance, is_question, has_number, has_name, fingerprint, content, source, tags_origin, metadata,
            external_id, deduplicate
        )
        select
            in_space, i.id, i.audience, i.author_id, i.created_at, i.created_at, i.created_at, i.expires_at,
            i.is_temporary, i.discovered_on, i.discovered_on, coalesce(i.stated_importance, 0.5), i.category, i.thread,
            i.speaker,
            case when i.thread is not null then
                pgmind._get_last_turn(in_space, i.thread, i.audience)
                + row_number() over (partition by i.thread, i.audience order by i.created_at, i.id)
            end,
            i.mentioned_days, a.terms, a.length, f.substance, f.is_question, f.has_number, f.has_name,
            i.fingerprint, i.content, i.source, i.tags, i.metadata, i.external_id, i.deduplicate
        from unnest(items) as i
        cross join pgmind._analyze_text(i.content, i.speaker, stemmer) as a
        cross join pgmind._compute_text_features(i.content, a.terms, a.length, i.mentioned_days is not null) as f
    ),

    match_keys as (
        insert into pgmind._match_key (space, memory_id, key, subject_key, ends_at)
        select in_space, i.id, unnest(i.index_keys), i.subject_key, 'infinity' from unnest(items) as i
        on conflict do nothing
    )

    select array_agg(i.id) filter (where i.tags <> '{}'), array_agg(i.id) filter (where i.metadata <> '{}')
    into tagged_ids, ids_with_metadata
    from unnest(items) as i;

    if tagged_ids is not null then
        insert into pgmind._tag (space, memory_id, tag, is_inferred)
        select in_space, i.id, unnest(i.tags), false from unnest(items) as i;
        perform pgmind._index_tags(in_space, tagged_ids);
    end if;
    if ids_with_metadata is not null then
        perform pgmind._insert_metadata_values(in_space, ids_with_metadata);
    end if;
end
$$;

-- Call it after each _insert_memories that includes messages. The caller holds the space lock.
create or replace function pgmind._renumber_threads(in_space text, items pgmind._item[]) returns void
language plpgsql as $$
begin
    perform pgmind._renumber_thread(in_space, i.thread, i.audience, min(i.created_at), array_agg(i.id))
    from unnest(items) as i
    where i.thread is not null
    group by i.thread, i.audience;
end
$$;

-- A session keeps its plans until the statistics change, and autovacuum cannot see an uncommitted load.
create or replace function pgmind._analyze_grown_tables() returns void
language plpgsql set client_min_messages = error as $$
declare
    grown_table regclass;
begin
    for grown_table in
        select oid from pg_class
        where oid = any('{pgmind._memory,pgmind._vector,pgmind._term,pgmind._posting,pgmind._tag,pgmind._edge,'
                'pgmind._name,pgmind._match_key}'::regclass[])
            and pg_relation_size(oid) / current_setting('block_size')::int > 4 * relpages::bigint + 4
    loop
        execute format('analyze (skip_locked) %s', grown_table);
    end loop;
end
$$;

-- Adds inserted memories to the indexes that need no vector. The caller holds the space lock.
create or replace function pgmind._index_texts(in_space text, ids bigint[]) returns void
language plpgsql as $$
declare
    analyze_interval constant int := 128;
begin
    perform pgmind._add_keywords(in_space, ids), pgmind._add_names(in_space, ids);
    if (ids[1] - 1) / analyze_interval < ids[cardinality(ids)] / analyze_interval then
        perform pgmind._analyze_grown_tables();
    end if;
end
$$;

-- Adds inserted memories to the keyword, vector and graph indexes. The caller holds the space lock.
create or replace function pgmind._index_memories(in_space text, items pgmind._item[], model pgmind._model) returns void
language plpgsql as $$
declare
    ids constant bigint[] := array(select i.id from unnest(items) as i);
begin
    perform pgmind._index_texts(in_space, ids), pgmind._add_vectors(in_space, items, model),
        pgmind._add_edges(in_space, ids);
end
$$;

-- Removes memories from the keyword and graph indexes and from the totals. Their vectors stay.
create or replace function pgmind._unindex_memories(in_space text, ids bigint[]) returns void
language plpgsql as $$
begin
    perform pgmind._update_vector_statistics(in_space, ids, -1);
    perform pgmind._remove_keywords(in_space, ids);
    perform pgmind._remove_from_graph(in_space, ids);
    delete from pgmind._match_key where space = in_space and memory_id = any(ids);
    delete from pgmind._corpus where space = in_space and memories = 0;
end
$$;

-- The reverse of _unindex_memories, after the content or the audience has changed.
create or replace function pgmind._reindex_memories(in_space text, ids bigint[]) returns void
language plpgsql as $$
begin
    perform pgmind._add_keywords(in_space, ids);
    perform pgmind._update_vector_statistics(in_space, ids, 1);
    perform pgmind._add_to_graph(in_space, ids);
    perform pgmind._rebuild_match_keys(in_space, ids), pgmind._index_tags(in_space, ids);
    perform pgmind._reindex_metadata(in_space, ids);
end
$$;
