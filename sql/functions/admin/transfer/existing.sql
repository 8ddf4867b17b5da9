-- Finds the stored memory that a "memory" record describes. Two records of one file never map to the same memory.

create or replace function pgmind._is_mapped_to_other_record(in_space text, in_run uuid, file_id text, in_id bigint)
returns boolean
language plpgsql stable as $$
begin
    return exists (
        select from pgmind._import_id as i
        where i.space = in_space and i.id = in_id and i.run = in_run and i.id_in_file <> file_id
    );
end
$$;

-- The first memory from `min_id` on that equals the item in text, time, subject and author.
create or replace function pgmind._find_identical_memory(in_space text, item pgmind._item, min_id bigint) returns bigint
language plpgsql stable as $$
begin
    return (
        select m.id from pgmind._memory as m
        where m.space = in_space and m.fingerprint = item.fingerprint and m.created_at = item.created_at
            and hash_record_extended((m.metadata, m.tags_origin, m.external_id, m.author_id), 0)
                = hash_record_extended((item.metadata, item.tags, item.external_id, item.author_id), 0)
            and m.id + 0 >= min_id  -- unlike m.id, this cannot use the primary key
        order by m.id + 0
        limit 1
    );
end
$$;

-- Identical memories are mapped in order of id, so a binary search finds the first one that is unmapped.
create or replace function pgmind._find_unmapped_identical_memory(
    in_space text, in_run uuid, file_id text, item pgmind._item
) returns bigint
language plpgsql stable as $$
declare
    low bigint := 0;
    high bigint := (select max(m.id) from pgmind._memory as m where m.space = in_space);
    middle bigint;
    candidate_id bigint;
    unmapped_id bigint;
begin
    while low <= high loop
        middle := low + (high - low) / 2;
        candidate_id := pgmind._find_identical_memory(in_space, item, middle);
        if pgmind._is_mapped_to_other_record(in_space, in_run, file_id, candidate_id) then
            low := candidate_id + 1;
        else
            unmapped_id := coalesce(candidate_id, unmapped_id);
            high := middle - 1;
        end if;
    end loop;
    return unmapped_id;
end
$$;

-- The memory with the same text, time, audience and subject. If more than `max_candidates` share the text and the time,
-- the others are found only by an identical record, so that the time per record stays bounded.
create or replace function pgmind._find_existing_memory(
    caller pgmind._caller, in_run uuid, file_id text, item pgmind._item
) returns bigint
language plpgsql stable as $$
declare
    max_candidates constant int := 64;
    candidate_ids bigint[] := array(
        select m.id from pgmind._memory as m
        where m.space = caller.space and m.fingerprint = item.fingerprint and m.created_at = item.created_at
        limit max_candidates + 1
    );
    mapped_id bigint;
begin
    if candidate_ids = '{}' then
        return null;
    elsif cardinality(candidate_ids) > max_candidates then
        select i.id into mapped_id from pgmind._import_id as i  -- the record was sent before in this run
        where i.space = caller.space and i.run = in_run and i.kind = 'memory' and i.id_in_file = file_id;
        candidate_ids := coalesce(
            nullif(array[
                coalesce(mapped_id, pgmind._find_unmapped_identical_memory(caller.space, in_run, file_id, item))
            ], '{null}'),
            candidate_ids
        );
    end if;

    return (
        select m.id
        from unnest(candidate_ids) as candidate (id)
        cross join pgmind._get_memory(caller.space, candidate.id) as m
        where m.fingerprint = item.fingerprint and m.created_at = item.created_at
            and pgmind._can_modify(caller, m.audience, m.author_id)
            and (m.external_id <> item.external_id) is not true
            and (m.tags_origin @> item.tags or m.tags_origin <@ item.tags)
            and not pgmind._has_metadata_conflict(m.metadata, item.metadata)
            and not pgmind._is_mapped_to_other_record(caller.space, in_run, file_id, m.id)
        order by m.metadata <> item.metadata, m.tags_origin <> item.tags, m.id
        limit 1
    );
end
$$;
