-- The inverted index for BM25: _posting, _term and the lengths in _corpus. The caller holds the space lock.

-- The sort key of a term's postings, which approximates their BM25 order. It uses a fixed length offset instead of the
-- space's mean length, so that a posting's key can always be recomputed from its memory.
create or replace function pgmind._compute_term_density(occurrences int, length int) returns real
language sql immutable as $$
    select (occurrences::float8 / (length + pgmind._get_density_length_offset()))::real
$$;

-- A memory's term counts and length. The speaker's name is indexed with the prefix @, which no content term has.
create or replace function pgmind._analyze_text(content text, speaker text, stemmer regdictionary)
returns table (terms jsonb, length int)
language sql stable as $$
    select coalesce(jsonb_object_agg(term, occurrences), '{}'), coalesce(sum(occurrences), 0)::int
    from (
        select term, occurrences from pgmind._extract_terms(content, stemmer)
        union all
        select '@' || term, 0 from pgmind._extract_terms(speaker, stemmer) where speaker is not null
    ) as counted
$$;

create or replace function pgmind._compute_postings(in_space text, ids bigint[])
returns table (term text, audience bigint, density real, memory_id bigint)
language sql stable as $$
    select t.key collate "C", m.audience, pgmind._compute_term_density(t.value::int, m.length), m.id
    from pgmind._memory as m
    cross join jsonb_each(m.terms) as t
    where m.space = in_space and m.id = any(ids)
$$;

-- `sign` is 1 for added memories and -1 for removed ones.
create or replace function pgmind._update_keyword_statistics(in_space text, ids bigint[], sign int) returns void
language plpgsql as $$
begin
    insert into pgmind._term as t (space, term, audience, memories)
    select in_space, p.term, p.audience, sign * count(*)
    from pgmind._compute_postings(in_space, ids) as p
    group by p.term, p.audience
    on conflict (space, term, audience) do update set memories = t.memories + excluded.memories;

    insert into pgmind._corpus as c (space, audience, memories, total_length)
    select in_space, m.audience, sign * count(*), sign * sum(m.length)
    from pgmind._memory as m
    where m.space = in_space and m.id = any(ids)
    group by m.audience
    on conflict (space, audience) do update
    set memories = c.memories + excluded.memories, total_length = c.total_length + excluded.total_length;
end
$$;

-- Needs no lock, unlike the statistics.
create or replace function pgmind._insert_postings(in_space text, ids bigint[]) returns void
language plpgsql as $$
begin
    insert into pgmind._posting (space, term, audience, density, memory_id)
    select in_space, p.* from pgmind._compute_postings(in_space, ids) as p;
end
$$;

create or replace function pgmind._add_keywords(in_space text, ids bigint[]) returns void
language plpgsql as $$
begin
    perform pgmind._insert_postings(in_space, ids), pgmind._update_keyword_statistics(in_space, ids, 1);
end
$$;

create or replace function pgmind._remove_keywords(in_space text, ids bigint[]) returns void
language plpgsql as $$
declare
    posting record;
begin
    perform pgmind._update_keyword_statistics(in_space, ids, -1);

    -- One delete per full key, because a join could be planned as a scan of the space.
    for posting in select * from pgmind._compute_postings(in_space, ids) loop
        delete from pgmind._posting as p
        where (p.space, p.term, p.audience, p.density, p.memory_id)
            = (in_space, posting.term, posting.audience, posting.density, posting.memory_id);
        delete from pgmind._term as t
        where (t.space, t.term, t.audience, t.memories) = (in_space, posting.term, posting.audience, 0);
    end loop;
end
$$;

-- Rebuilds the space's keyword index with its current language setting.
create or replace function pgmind._reindex_keywords(in_space text) returns void
language plpgsql as $$
declare
    stemmer constant regdictionary := pgmind._get_stemmer((pgmind._get_settings(in_space)).language);
    ids bigint[];
    changed record;
begin
    delete from pgmind._posting where space = in_space;
    delete from pgmind._term where space = in_space;
    update pgmind._corpus set memories = 0, total_length = 0 where space = in_space;

    for ids in select * from pgmind._list_id_batches(in_space) loop
        for changed in
            select m.id, a.terms, a.length from pgmind._memory as m
            cross join pgmind._analyze_text(m.content, m.speaker, stemmer) as a
            where m.space = in_space and m.id = any(ids) and (m.terms, m.length) <> (a.terms, a.length)
        loop
            update pgmind._memory as m set terms = changed.terms, length = changed.length
            where m.space = in_space and m.id = changed.id;
        end loop;
        perform pgmind._add_keywords(in_space, ids), pgmind._index_tags(in_space, ids);
    end loop;
end
$$;

-- Part of every stored posting key: changing it requires _reindex_keywords.
create or replace function pgmind._get_density_length_offset() returns int
language sql immutable parallel safe as $$
    select 8
$$;
