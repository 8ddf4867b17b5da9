-- requires: views
create or replace function pgmind.recent(
    space text default null, top_k int default 20, tags text[] default null, category text default null,
    thread text default null, dormant boolean default false
) returns setof pgmind.memories
language plpgsql stable security definer set search_path = pg_catalog, pg_temp as $$
declare
    caller constant pgmind._caller := pgmind._authorize_caller(space, 'read');
    stats constant pgmind._corpus_statistics := pgmind._get_corpus_statistics(caller.space, caller.agent_id);
    scope pgmind._filters;
    newest refcursor;
    wanted constant int := coalesce(top_k, 20);
    next_id bigint;
    batch bigint[];
    seen int := 0;
    ids bigint[] := '{}';
begin
    perform pgmind._check_top_k(top_k), pgmind._check_category(category);
    scope.space := caller.space;
    scope.audiences := stats.audiences;
    scope.tags := nullif(pgmind._parse_tags(tags), '{}');
    scope.category := category;

    newest := case
        when thread is null then pgmind._open_newest_cursor(scope, stats)
        else pgmind._open_thread_cursor(scope, thread)
    end;
    loop
        batch := '{}';
        for n in 1 .. least(greatest(wanted, 2 * seen), 2000) loop  -- more each time, as most may be dormant
            fetch newest into next_id;
            exit when not found;
            batch := array_append(batch, next_id);
        end loop;
        seen := seen + cardinality(batch);
        ids := ids || array(
            select d.id from pgmind._memory_detail as d
            where d.space = caller.space and d.id = any(batch) and (recent.dormant or not d.dormant)
        );
        exit when batch = '{}' or cardinality(ids) >= wanted;
    end loop;
    close newest;

    return query
    select * from pgmind.memories as m
    where m.space = caller.space and m.id = any(ids)
    order by m.created_at desc, m.id desc
    limit wanted;
end
$$;

comment on function pgmind.recent is
'The newest live memories, newest first. Dormant ones are left out, unless `dormant` is true.';
