-- Logical replication copies rows and not sequences, so a sequence can be behind the ids that are in use.

-- For each sequence, the greatest of its values that the space uses. The audit log keeps the ids of deleted memories,
-- which must not be assigned again.
create or replace function pgmind._list_max_ids(in_space text) returns table (sequence_id regclass, max_id bigint)
language sql stable as $$
    select 'pgmind._id'::regclass, greatest(
        (select max(greatest(m.id, m.lineage)) from pgmind._memory as m where m.space = in_space),
        (select max(a.id) from pgmind._agent as a where a.space = in_space),
        (select max(l.subject_id) from pgmind._audit as l where l.space = in_space),
        (select max(i.id) from pgmind._import_id as i where i.space = in_space)
    )
    union all
    select 'pgmind._audit_id_seq'::regclass, (select max(l.id) from pgmind._audit as l where l.space = in_space)
$$;

create or replace function pgmind._find_lagging_sequences(in_space text)
returns table (sequence_id regclass, max_id bigint)
language sql stable as $$
    select used.sequence_id, used.max_id
    from pgmind._list_max_ids(in_space) as used
    inner join (
        select tableoid, last_value + is_called::int from pgmind._id
        union all
        select tableoid, last_value + is_called::int from pgmind._audit_id_seq
    ) as s (sequence_id, next_value) on s.sequence_id = used.sequence_id
    where s.next_value <= used.max_id
$$;

create or replace function pgmind._repair_sequences(in_space text) returns void
language sql as $$
    -- nextval keeps the sequence from moving backward if writers to other spaces have advanced it meanwhile.
    select setval(s.sequence_id, greatest(s.max_id, nextval(s.sequence_id)))
    from pgmind._find_lagging_sequences(in_space) as s
$$;
