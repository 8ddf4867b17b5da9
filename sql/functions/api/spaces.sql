create or replace function pgmind.spaces(top_k int default 500) returns table (space text)
language plpgsql stable security definer set search_path = pg_catalog, pg_temp as $$
declare
    caller constant pgmind._caller := pgmind._authorize_caller(null, 'read');
begin
    perform pgmind._check_top_k(top_k);
    if caller.agent_id is not null then
        return query select caller.space;
    else
        return query
        select s.space collate "default" from pgmind._space as s
        order by s.written_at desc, s.space
        limit coalesce(top_k, 500);
    end if;
end
$$;

comment on function pgmind.spaces is 'The spaces that the caller may read, most recently written first.';
