-- Records the sort keys of memories that are about to be deleted. See list_memories.
create or replace function pgmind._write_tombstones(in_space text, ids bigint[]) returns void
language plpgsql as $$
begin
    insert into pgmind._tombstone (space, memory_id, audience, created_at)
    select in_space, m.id, m.audience, m.created_at from pgmind._memory as m
    where m.space = in_space and m.id = any(ids)
    on conflict (space, memory_id) do nothing;
end
$$;

-- Without this, steady stores and forgets would grow the table for ever.
create or replace function pgmind._delete_expired_tombstones(in_space text) returns void
language plpgsql as $$
declare
    retention constant interval := '24 hours';
begin
    delete from pgmind._tombstone as t where t.space = in_space and t.deleted_at < now() - retention;
end
$$;
