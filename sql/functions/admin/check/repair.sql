-- The caller holds the space's lock. No repair changes a memory's content.

create or replace function pgmind._repair_vectors(in_space text) returns void
language plpgsql as $$
declare
    invalid record;
begin
    for invalid in select * from pgmind._find_invalid_vectors(in_space) loop
        delete from pgmind._vector as v
        where v.space = in_space and v.memory_id = invalid.memory_id and v.model = invalid.model;
    end loop;
end
$$;

create or replace function pgmind._repair_statistics(in_space text) returns void
language plpgsql as $$
begin
    delete from pgmind._corpus where space = in_space;
    insert into pgmind._corpus (space, audience, memories, total_length)
    select in_space, audience, count(*), sum(length) from pgmind._memory where space = in_space group by audience;
    perform pgmind._recount_vectors(in_space);
end
$$;

create or replace function pgmind._repair_threads(in_space text) returns void
language plpgsql as $$
declare
    message record;
begin
    for message in
        select * from (
            select id, turn, case
                when thread is not null then row_number() over (partition by thread, audience order by created_at, id)
            end as expected_turn
            from pgmind._memory
            where space = in_space
        ) as numbered
        where turn is distinct from expected_turn
    loop
        update pgmind._memory set turn = message.expected_turn where space = in_space and id = message.id;
    end loop;
end
$$;

-- A link can't be derived again, so it is deleted only if an endpoint is missing.
create or replace function pgmind._repair_links(in_space text) returns void
language plpgsql as $$
declare
    invalid record;
begin
    for invalid in select * from pgmind._find_invalid_links(in_space) loop
        if invalid.audience is null then
            delete from pgmind._link as l
            where (l.space, l.from_id, l.to_id) = (in_space, invalid.from_id, invalid.to_id);
        else
            update pgmind._link as l set audience = invalid.audience
            where (l.space, l.from_id, l.to_id) = (in_space, invalid.from_id, invalid.to_id);
        end if;
    end loop;
end
$$;

-- A search is slow, so only a memory that has an invalid edge, or no outgoing one, searches for its neighbours again.
create or replace function pgmind._repair_edges(in_space text) returns void
language plpgsql as $$
declare
    invalid_id bigint;
    ids bigint[];
begin
    for invalid_id in select distinct b.from_id from pgmind._find_invalid_edges(in_space) as b loop
        delete from pgmind._edge as e where e.space = in_space and e.from_id = invalid_id;
    end loop;
    for ids in select * from pgmind._list_id_batches(in_space) loop
        perform pgmind._add_to_graph(in_space, array(
            select i.id from unnest(ids) as i (id)
            where not exists (select from pgmind._edge as e where e.space = in_space and e.from_id = i.id offset 0)
        ));
    end loop;
end
$$;

create or replace function pgmind._repair_part(in_space text, part text) returns void
language plpgsql as $$
begin
    case part
        when 'keywords' then perform pgmind._reindex_keywords(in_space);
        when 'vectors' then perform pgmind._repair_vectors(in_space);
        when 'statistics' then perform pgmind._repair_statistics(in_space);
        when 'threads' then perform pgmind._repair_threads(in_space);
        when 'links' then perform pgmind._repair_links(in_space);
        when 'names' then
            delete from pgmind._name where space = in_space;
            perform pgmind._add_names(in_space, ids) from pgmind._list_id_batches(in_space) as ids;
        when 'sequences' then perform pgmind._repair_sequences(in_space);
        when 'edges' then perform pgmind._repair_edges(in_space);
        when 'versions' then perform pgmind._repair_versions(in_space);
        when 'match_keys' then
            perform pgmind._rebuild_match_keys(in_space, array(select pgmind._find_invalid_match_keys(in_space)));
        when 'metadata' then
            perform pgmind._reindex_metadata(in_space, array(select pgmind._find_invalid_metadata_values(in_space)));
        when 'updates' then perform pgmind._repair_updates(in_space);
    end case;
end
$$;
