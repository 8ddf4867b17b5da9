-- 244 random bits, from the same generator as the server's own secrets.
create or replace function pgmind._generate_key() returns text
language sql as $$
    select 'pgm_' || replace(gen_random_uuid()::text || gen_random_uuid()::text, '-', '')
$$;

-- The distinct names in `read_spaces`, without the agent's own space.
create or replace function pgmind._parse_read_spaces(read_spaces text[], agent_space text) returns text[]
language plpgsql stable as $$
begin
    if cardinality(read_spaces) > 1000 then
        perform pgmind._raise_error('limit',
            format('read_spaces has %s names, and the limit is 1,000', cardinality(read_spaces)));
    end if;
    perform pgmind._check_space_name(coalesce(name, '')) from unnest(read_spaces) as name;
    return array(select distinct name from unnest(read_spaces) as name where name <> agent_space order by name);
end
$$;
