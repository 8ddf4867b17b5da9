-- Error reporting, and the argument checks that several public functions share.

create or replace function pgmind._raise_sqlstate(code text, message text, hint text) returns void
language plpgsql stable as $$
begin
    if hint is null then
        raise exception using errcode = code, message = message;
    end if;
    raise exception using errcode = code, message = message, hint = hint;
end
$$;

-- Raises PM001 to PM008, by the position of `kind` in the list. Clients map each SQLSTATE to an exception class. The
-- message is truncated because it may quote an argument of any length.
create or replace function pgmind._raise_error(kind text, message text, hint text default null) returns void
language sql stable as $$
    select pgmind._raise_sqlstate(
        'PM00' || array_position('{invalid,limit,model,not_found,denied,key,embedder,version}', kind),
        left(message, 1000), hint
    )
$$;

create or replace function pgmind._check_length(field text, value text, max_length int) returns void
language plpgsql stable as $$
begin
    if length(value) > max_length then
        perform pgmind._raise_error('limit', format('%s has %s characters, and the limit is %s',
            field, to_char(length(value), 'FM9,999,999,999'), to_char(max_length, 'FM9,999,999')));
    end if;
end
$$;

-- The limit on a memory's content and on a query, in characters.
create or replace function pgmind._get_max_text_length() returns int
language sql immutable parallel safe as $$
    select 100000
$$;

-- Validates a memory's content or a query: not blank, and within the length limit.
create or replace function pgmind._check_text(field text, value text) returns void
language plpgsql stable as $$
begin
    perform pgmind._check_length(field, value, pgmind._get_max_text_length());
    if value is null or btrim(value, E' \t\r\n') = '' then
        perform pgmind._raise_error('invalid', field || ' is empty');
    end if;
end
$$;

create or replace function pgmind._check_choice(field text, value text, choices text[]) returns void
language plpgsql stable as $$
begin
    if value <> all(choices) then
        perform pgmind._raise_error('invalid', format('%s is "%s", and must be one of: %s',
            field, left(value, 60), array_to_string(choices, ', ')));
    end if;
end
$$;

create or replace function pgmind._check_category(category text) returns void
language sql stable as $$
    select pgmind._check_choice('category', category, '{fact,strategy,assumption,failure}')
$$;

create or replace function pgmind._check_top_k(top_k int) returns void
language plpgsql stable as $$
declare
    max_top_k constant int := 10000;
begin
    if top_k < 1 then
        perform pgmind._raise_error('invalid', format('top_k is %s, and must be at least 1', top_k));
    elsif top_k > max_top_k then
        perform pgmind._raise_error('limit',
            format('top_k is %s, and the limit is %s', top_k, to_char(max_top_k, 'FM9,999,999')));
    end if;
end
$$;

-- The message is the same for a missing memory and for another agent's, so it reveals neither. `prefix` names the item
-- of a batch.
create or replace function pgmind._raise_not_found(id bigint, prefix text default '') returns void
language sql stable as $$
    select pgmind._raise_error('not_found', format('%sthere is no memory %s in this space', prefix, id))
$$;
