/*
The index of metadata_path: a row of _metadata_value for each value in a memory's metadata.

A path consists of the object keys above a value, and the value's type. Arrays add nothing to it, as lax jsonpath
unwraps them. A memory whose values are not indexed has one row with path_hash 0 instead, which every search reads.
*/

create or replace function pgmind._get_max_indexed_values() returns int
language sql immutable as $$
    select 100
$$;

-- The number of bytes of a string that its sort key represents. A multiple of 4.
create or replace function pgmind._get_sort_key_prefix_length() returns int
language sql immutable as $$
    select 32
$$;

-- Appends an object key or a type name to a path. The root's hash is 0.
create or replace function pgmind._extend_path_hash(parent_hash bigint, segment text) returns bigint
language sql immutable as $$
    select hashtextextended(segment collate "C", parent_hash)
$$;

-- An integer that orders values of one type as jsonpath does. An even key represents exactly one value, and an odd key
-- all values between its neighbours, such as long strings with a common prefix.
create or replace function pgmind._compute_sort_key(node jsonb) returns numeric
language plpgsql immutable strict as $$
declare
    prefix_length constant int := pgmind._get_sort_key_prefix_length();
    scaled_number numeric;
    bytes bytea;
    hex_digits text;
    prefix numeric := 0;
begin
    case jsonb_typeof(node)
        when 'number' then
            scaled_number := least(greatest(node::numeric, -1e309), 1e309) * 1e20;
            return floor(scaled_number) + ceil(scaled_number);
        when 'string' then
            bytes := convert_to(node #>> '{}', 'UTF8');
            hex_digits := rpad(encode(substr(bytes, 1, prefix_length), 'hex'), 2 * prefix_length, '0');
            for digit_index in 1 .. 2 * prefix_length by 8 loop
                prefix := prefix * 4294967296 + ('x' || substr(hex_digits, digit_index, 8))::bit(32)::bigint;
            end loop;
            return 2 * prefix + (length(bytes) > prefix_length)::int;
        else
            return 2 * (node = 'true')::int;
    end case;
end
$$;

-- The value's JSON type, and 'irregular date' for a string such as "2026-1-5", which jsonpath's datetime() may accept
-- but which does not sort by date.
create or replace function pgmind._list_value_types(node jsonb) returns text[]
language sql immutable as $$
    select case
        when jsonb_typeof(node) <> 'string' then array[jsonb_typeof(node)]
        when node #>> '{}' collate "C" ~ '^[\s+-]*\d+\s*-[\s+-]*\d+\s*-'
            and node #>> '{}' collate "C" !~ '^\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])(\D|$)'
            then '{string,irregular date}'
        else '{string}'
    end
$$;

-- The rows of one memory.
create or replace function pgmind._compute_metadata_values(metadata jsonb)
returns table (path_hash bigint, sort_key numeric, is_multivalued boolean)
language sql immutable as $$
    with recursive descendants (key_hash, node) as (
        select pgmind._extend_path_hash(0, member.key), member.value from jsonb_each(metadata) as member
        union all
        select child.* from descendants as parent
        cross join lateral (
            select pgmind._extend_path_hash(parent.key_hash, member.key), member.value
            from jsonb_each(case when jsonb_typeof(parent.node) = 'object' then parent.node end) as member
            union all
            select parent.key_hash, element.value
            from jsonb_array_elements(
                case when jsonb_typeof(parent.node) = 'array' then parent.node end
            ) as element
        ) as child
    ),

    bounded as (
        select *, count(*) over () <= pgmind._get_max_indexed_values() as is_indexed
        from (select * from descendants limit pgmind._get_max_indexed_values() + 1) as first_values
    )

    select *, count(*) over (partition by distinct_values.path_hash) > 1
    from (
        select distinct
            case when b.is_indexed then pgmind._extend_path_hash(b.key_hash, value_type) else 0 end,
            case when b.is_indexed then pgmind._compute_sort_key(b.node) else 0 end
        from bounded as b
        cross join unnest(pgmind._list_value_types(b.node)) as value_type
    ) as distinct_values (path_hash, sort_key)
$$;

-- Indexes memories that have no rows yet. This needs no lock.
create or replace function pgmind._insert_metadata_values(in_space text, ids bigint[]) returns void
language plpgsql as $$
begin
    insert into pgmind._metadata_value (space, memory_id, path_hash, sort_key, is_multivalued)
    select in_space, m.id, v.*
    from unnest(ids) as listed (id)
    cross join pgmind._get_memory(in_space, listed.id) as m
    cross join pgmind._compute_metadata_values(m.metadata) as v
    where m.metadata <> '{}';
end
$$;

-- Call it after the metadata of these memories has changed.
create or replace function pgmind._reindex_metadata(in_space text, ids bigint[]) returns void
language plpgsql as $$
begin
    delete from pgmind._metadata_value as v where v.space = in_space and v.memory_id = any(ids);
    perform pgmind._insert_metadata_values(in_space, ids);
end
$$;
