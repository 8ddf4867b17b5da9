-- Listing the memories that the filters metadata and metadata_path match.

-- At most `max_count` ids that match `metadata`, or else `metadata_path`, from the GIN index. Null if it cannot serve
-- them: GIN supports only bitmap scans, and of jsonpath only equality.
create or replace function pgmind._list_equal_metadata(
    in_space text, contained jsonb, metadata_path jsonpath, max_count bigint
) returns bigint[]
language plpgsql stable set enable_bitmapscan = on set enable_indexscan = off as $$
declare
    -- The canonical text of a path that compares an accessor with a constant, possibly in a conjunction.
    equality_pattern constant text := '^\([^|!]*\$(\."[^"]*"|\[\*\])+ == [^$|!]*(&& [^|!]*)?\)$';
begin
    -- The space is compared in a form that no index serves, so that the plan reads only the GIN index.
    if contained is not null then
        return array(
            select m.id from pgmind._memory as m
            where m.metadata <> '{}' and m.metadata @> contained and (m.space = in_space) is true
            limit max_count
        );
    elsif metadata_path::text ~ equality_pattern then
        return array(
            select m.id from pgmind._memory as m
            where m.metadata <> '{}' and m.metadata @@ metadata_path and (m.space = in_space) is true
            limit max_count
        );
    end if;
    return null;
end
$$;

create or replace function pgmind._scan_metadata_values(
    in_space text, in_path_hash bigint, in_multivalued boolean, min_key numeric, max_key numeric
) returns setof bigint
language sql stable as $$
    select v.memory_id from pgmind._metadata_value as v
    where v.space = in_space and v.path_hash = in_path_hash and v.is_multivalued = in_multivalued
        and v.sort_key between coalesce(min_key, '-infinity') and coalesce(max_key, 'infinity')
    order by v.sort_key
$$;

/*
A superset of the ids that satisfy `metadata_path`, or null if the index of values cannot list them in `max_count` rows.

Each conjunction is listed by its most selective condition. Its conditions on one path intersect only for a memory with
one value there: [0, 5] satisfies $.a > 1 && $.a < 2.
*/
create or replace function pgmind._list_metadata_path_matches(in_space text, metadata_path jsonpath, max_count bigint)
returns bigint[]
language plpgsql stable as $$
declare
    max_predicate_length constant int := 2000;  -- parsing is quadratic in the number of operators
    predicate constant text := regexp_replace(metadata_path::text, '^strict ', '');
    conjunctions jsonb;
    conjunction jsonb;
    conjunction_ids bigint[];
    ids bigint[];
begin
    if length(predicate) > max_predicate_length then
        return null;
    end if;
    conjunctions := pgmind._extract_conditions(predicate, 0);
    ids := array(select * from pgmind._scan_metadata_values(in_space, 0, false, 0, 0) limit max_count + 1);
    for conjunction in select jsonb_array_elements(conjunctions) loop
        select listed.ids into conjunction_ids
        from (
            select distinct
                c.path_hash, c.min_key, c.max_key,
                max(c.min_key) over same_path as common_min_key, min(c.max_key) over same_path as common_max_key
            from jsonb_to_recordset(conjunction) as c (path_hash bigint, min_key numeric, max_key numeric)
            window same_path as (partition by c.path_hash)
        ) as c
        cross join lateral (
            select array(
                select *
                from pgmind._scan_metadata_values(in_space, c.path_hash, false, c.common_min_key, c.common_max_key)
                union all
                select * from pgmind._scan_metadata_values(in_space, c.path_hash, true, c.min_key, c.max_key)
                limit max_count + 1
            )
            offset 0
        ) as listed (ids)
        order by cardinality(listed.ids)
        limit 1;
        ids := ids || conjunction_ids;
        if conjunction_ids is null or cardinality(ids) > max_count then
            return null;
        end if;
    end loop;
    return ids;
end
$$;
