-- Support for reading the snapshot of views/3_statistics.sql.

-- Identifies a tag without its text. The space is part of the hash, because a GIN index has no leading column for it.
create or replace function pgmind._hash_tag(in_space text, tag text) returns bigint
language sql immutable as $$
    select hashtextextended(tag collate "C", hashtextextended(in_space collate "C", 0))
$$;

-- A superset of the memories whose snapshot rows are wrong for any reason but decay and maintain's own passes.
create or replace function pgmind._list_changes_since_snapshot(in_space text, in_audience bigint) returns bigint[]
language plpgsql stable as $$
declare
    snapshot record;
begin
    select p.last_change_id, p.taken_at into snapshot from pgmind._snapshot_positions as p
    where p.space = in_space and p.audience = in_audience;
    return array(
        with logged as materialized (
            select a.action, a.subject_id from pgmind._audit as a
            where a.space = in_space and a.id > snapshot.last_change_id and a.action <> 'embedded'
        ),

        changed (id) as (
            select l.subject_id from logged as l where l.subject_id is not null
            union
            select m.id from pgmind._memory as m
            where m.space = in_space and m.expires_at between snapshot.taken_at and now()
            union
            select m.id from pgmind._memory as m
            where m.space = in_space and m.valid_from between snapshot.taken_at and pgmind._get_current_time_bound()
        )

        select c.id from changed as c
        union
        -- A version that begins or expires changes the state of its predecessors.
        select unnest(array(select p.id from pgmind._memory as p where p.space = in_space and p.replaced_by = c.id))
        from changed as c
        union
        -- A successor inherits its predecessor's tags and pin.
        select m.replaced_by from changed as c
        cross join pgmind._get_memory(in_space, c.id) as m
        where m.replaced_by is not null
        union
        select s.id from pgmind._strengths as s
        where s.space = in_space and s.audience = in_audience
            and exists (select from logged as l where l.action = 'forgot_space')
    );
end
$$;
