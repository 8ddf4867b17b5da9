-- The PL/Python layer defines _run_classifier. After a failure to load the model, clients take over until the retry.
create or replace function pgmind._can_classify() returns boolean
language plpgsql stable as $$
declare
    retry_interval constant interval := '5 minutes';
begin
    return to_regproc('pgmind._run_classifier') is not null and exists (
        select from pgmind._classifier as c
        where c.only_row and coalesce(c.failed_at + retry_interval < now(), true)
    );
end
$$;

-- The classifier's input for the pending pairs, newest first.
create or replace function pgmind._list_pending_pairs(in_space text, max_count int)
returns table (
    predecessor_id bigint, predecessor_content text, predecessor_tags text[],
    successor_id bigint, successor_content text, successor_tags text[]
)
language sql stable as $$
    select
        older.id, older.content, pgmind._get_explicit_tags(in_space, older.id),
        newer.id, newer.content, pgmind._get_explicit_tags(in_space, newer.id)
    from pgmind._update_candidate as c
    cross join pgmind._get_memory(in_space, c.predecessor_id) as older
    cross join pgmind._get_memory(in_space, c.successor_id) as newer
    where c.space = in_space and c.state <> 'published' and c.state = 'pending'
    order by c.successor_id desc, c.predecessor_id desc
    limit max_count
$$;

-- The classifier's false positives are mostly pairs on different topics, so a less similar pair needs a higher
-- probability than `threshold`: 0.81 at the similarity of a question and its answer, and 0.6 at twice that.
create or replace function pgmind._is_credible_update(probability float8, threshold float8, similarity float8)
returns boolean
language plpgsql immutable as $$
declare
    similarity_weight constant float8 := 0.21;
    min_combined_score constant float8 := 1.02;
begin
    return probability >= greatest(threshold, min_combined_score - similarity_weight * similarity);
end
$$;

-- Records the probabilities of pending pairs, and ignores any other pair. Returns the counts of pairs and of updates.
create or replace function pgmind._record_classifications(in_space text, items jsonb, threshold float8) returns jsonb
language plpgsql as $$
declare
    item record;
    pair_count int := 0;
    update_count int := 0;
    is_update boolean;
begin
    for item in
        select * from jsonb_to_recordset(items) as i (predecessor_id bigint, successor_id bigint, probability float8)
        order by i.successor_id desc, i.predecessor_id desc
    loop
        update pgmind._update_candidate as c
        set
            state = 'classified',
            probability = case
                when pgmind._is_credible_update(item.probability, threshold, c.similarity)
                    then round(item.probability::numeric, 6)
            end
        where c.space = in_space and c.successor_id = item.successor_id and c.predecessor_id = item.predecessor_id
            and c.state = 'pending'
        returning c.probability is not null into is_update;
        if found then
            pair_count := pair_count + 1;
            update_count := update_count + is_update::int;
        end if;
    end loop;
    return jsonb_build_object('pairs', pair_count, 'updates', update_count);
end
$$;

create or replace function pgmind._check_classifications(items jsonb, threshold float8) returns void
language plpgsql stable as $$
declare
    max_item_count constant int := 10000;
    item jsonb;
    item_number int;
begin
    if jsonb_typeof(items) is distinct from 'array' then
        perform pgmind._raise_error('invalid', 'items must be a JSON array');
    elsif jsonb_array_length(items) > max_item_count then
        perform pgmind._raise_error(
            'limit', format('items has %s elements, and the limit is %s', jsonb_array_length(items), max_item_count)
        );
    elsif (threshold between 0 and 1) is not true then
        perform pgmind._raise_error('invalid', format('threshold is %L, and must be between 0 and 1', threshold));
    end if;
    for item, item_number in select * from jsonb_array_elements(items) with ordinality loop
        if (item ->> 'predecessor_id' ~ '^[0-9]{1,18}$' and item ->> 'successor_id' ~ '^[0-9]{1,18}$') is not true then
            perform pgmind._raise_error(
                'invalid', format('item %s: predecessor_id and successor_id must be memory ids', item_number)
            );
        elsif (item @@ 'strict $.probability >= 0 && $.probability <= 1') is not true then
            perform pgmind._raise_error(
                'invalid', format('item %s: probability must be a number between 0 and 1', item_number)
            );
        end if;
    end loop;
end
$$;

-- Runs the PL/Python classifier on one batch of pending pairs. Null if there is none.
create or replace function pgmind._classify_pending_pairs(in_space text) returns jsonb
language plpgsql as $$
declare
    pairs constant jsonb := (
        select jsonb_agg(p) from pgmind._list_pending_pairs(in_space, pgmind._get_classification_batch_size()) as p
    );
    result record;
begin
    if pairs is null then
        return null;
    end if;
    select * into result
    from pgmind._run_classifier(pairs, (select c.location from pgmind._classifier as c where c.only_row));
    return pgmind._record_classifications(in_space, result.items, result.threshold);
exception when sqlstate 'PM007' then
    return jsonb_build_object('unavailable', sqlerrm, 'more', true);
end
$$;

-- The slow part of the `classify` task in one space: all steps but publishing. Returns the task's outcome.
create or replace function pgmind._classify_space(in_space text, deadline timestamptz) returns jsonb
language plpgsql as $$
declare
    has_queue boolean;
    outcome jsonb;
    pending_count bigint;
begin
    perform pgmind._enqueue_changed_memories(in_space);
    has_queue := pgmind._process_update_queue(in_space, deadline);
    if pgmind._can_classify() then
        outcome := pgmind._classify_pending_pairs(in_space);
    end if;

    pending_count := pgmind._count_pending_candidates(in_space);
    if has_queue and pending_count < pgmind._get_classification_batch_size()
        or pending_count > 0 and pgmind._can_classify()
    then
        return coalesce(outcome, '{"pairs": 0, "updates": 0}') || '{"more": true}';
    end if;
    return outcome;
exception when others then
    return pgmind._build_error_outcome(sqlstate, sqlerrm);
end
$$;

-- Runs _classify_space where it is due, in one space or in all, until the time budget is spent. Returns
-- {space: outcome}, for _publish_spaces.
create or replace function pgmind._classify_spaces(in_space text) returns jsonb
language plpgsql as $$
declare
    time_budget constant interval := '1 second';
    deadline constant timestamptz := clock_timestamp() + time_budget;
    spaces text[];
    due_space text;
    outcome jsonb;
    outcomes jsonb[] := '{}';
begin
    if in_space is null then
        spaces := array(select d.space from pgmind._list_spaces_to_classify() as d);
        -- The most recently written first, so that a backlog elsewhere doesn't delay a new memory.
        spaces := array(select s.space from pgmind._space as s where s.space = any(spaces) order by s.written_at desc);
    else
        spaces := array(
            select d.space from pgmind._list_spaces_to_classify() as d where d.space = in_space collate "C"
        );
    end if;

    foreach due_space in array spaces loop
        if clock_timestamp() > deadline then
            outcomes := array_append(outcomes, '{"pairs": 0, "updates": 0, "more": true}');
            exit;
        end if;
        outcome := pgmind._classify_space(due_space, deadline);
        outcomes := array_append(outcomes, outcome);
        if outcome ? 'unavailable' then
            update pgmind._classifier as c set failed_at = now(), error = outcome ->> 'unavailable' where c.only_row;
        elsif (outcome ->> 'pairs')::int > 0 then
            update pgmind._classifier as c set failed_at = null, error = null where c.only_row and c.error is not null;
        end if;
    end loop;
    return (select jsonb_object_agg(spaces[n], outcomes[n]) from generate_subscripts(outcomes, 1) as n);
end
$$;

-- `classifier` is where pairs are classified: database, client or unavailable. The counts and the error are for admins.
create or replace function pgmind._get_update_status(caller pgmind._caller) returns jsonb
language plpgsql stable as $$
declare
    can_classify constant boolean := pgmind._can_classify();
    has_client constant boolean := exists (select 1 from pgmind._update_feed as f where f.is_client_classified);
    load_error constant text := (select c.error from pgmind._classifier as c where c.only_row);
    pending_count bigint;
begin
    if caller.agent_id is null then
        pending_count := (select count(*) from pgmind._list_update_backlogs());
    end if;
    return jsonb_build_object(
        'classifier', case
            when can_classify and load_error is null then 'database'
            when has_client then 'client'
            else 'unavailable'
        end,
        'error', case when caller.agent_id is null then load_error end,
        'pending_spaces', pending_count
    );
end
$$;
