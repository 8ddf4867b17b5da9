-- Maps the ids in a file to ids in this space.

create or replace function pgmind._map_id(caller pgmind._caller, in_run uuid, in_kind text, file_id text, in_id bigint)
returns void
language plpgsql as $$
begin
    perform pgmind._check_length('id', file_id, 200), pgmind._check_text('id', file_id);
    insert into pgmind._import_id as i (space, run, kind, id_in_file, id)
    values (caller.space, in_run, in_kind, file_id, in_id)
    on conflict (space, run, kind, id_in_file) do update set mapped_at = excluded.mapped_at
    where i.id is not distinct from excluded.id;
    if not found then
        perform pgmind._raise_error('invalid', format('an earlier %s has the id %s too', in_kind, file_id));
    end if;
end
$$;

create or replace function pgmind._get_mapped_id(caller pgmind._caller, in_run uuid, in_kind text, file_id text)
returns bigint
language plpgsql stable as $$
declare
    mapped bigint;
begin
    select i.id into mapped from pgmind._import_id as i
    where i.space = caller.space and i.run = in_run and i.kind = in_kind and i.id_in_file = file_id;
    if not found then
        perform pgmind._raise_error('not_found',
            format('it refers to %s %s, which was not imported', in_kind, coalesce(left(file_id, 60), 'null')));
    end if;
    return mapped;
end
$$;

create or replace function pgmind._get_mapped_memory(caller pgmind._caller, run uuid, file_id text)
returns pgmind._memory
language plpgsql stable as $$
declare
    mapped constant bigint := pgmind._get_mapped_id(caller, run, 'memory', file_id);
    memory pgmind._memory;
begin
    select * into memory from pgmind._get_memory(caller.space, mapped);
    if not found then
        perform pgmind._raise_error('not_found', format('it refers to memory %s, which has been forgotten', file_id));
    end if;
    return memory;
end
$$;

-- The author of a record. An admin may import for any author; an agent is the author of all that it imports.
create or replace function pgmind._resolve_record_author(caller pgmind._caller, run uuid, fields jsonb)
returns pgmind._caller
language plpgsql stable as $$
declare
    author_id bigint;
begin
    if fields ->> 'author_id' is not null then
        author_id := pgmind._get_mapped_id(caller, run, 'agent', fields ->> 'author_id');
    end if;
    if caller.agent_id is null then
        caller.agent_id := author_id;
    elsif fields ->> 'visibility' = 'private' and fields ? 'author_id'
        and author_id is distinct from caller.agent_id
    then
        perform pgmind._raise_error('denied', 'it is private to someone else, so only an admin may import it');
    end if;
    return caller;
end
$$;

/*
Maps a file's agent to the same agent if the space has it, else to the agent of that name. A revoked agent never maps
to an active one. A missing agent is registered with a key that is discarded.
*/
create or replace function pgmind._import_agent(caller pgmind._caller, run uuid, fields jsonb) returns void
language plpgsql as $$
declare
    agent pgmind._agent;
begin
    agent.name := fields ->> 'name';
    agent.created_at := pgmind._parse_timestamp(fields ->> 'created_at', 'UTC');
    agent.revoked_at := pgmind._parse_timestamp(fields ->> 'revoked_at', 'UTC');
    perform pgmind._check_length('name', agent.name, 200), pgmind._check_text('name', agent.name);

    select a.id into agent.id from pgmind._agent as a
    where a.space = caller.space and a.name = agent.name
        and (a.created_at = agent.created_at or a.revoked_at is not distinct from agent.revoked_at)
    order by (a.created_at = agent.created_at) is true desc, a.revoked_at is not distinct from agent.revoked_at desc
    limit 1;

    if caller.agent_id is not null then
        agent.id := case when agent.id = caller.agent_id then agent.id end;
    elsif agent.id is null then
        agent.read_spaces := pgmind._parse_read_spaces(
            array(select jsonb_array_elements_text(nullif(fields -> 'read_spaces', 'null'))), caller.space
        );
        insert into pgmind._agent (space, name, key_hash, can_read, can_write, created_at, revoked_at, read_spaces)
        values (
            caller.space, agent.name,
            case when agent.revoked_at is null then pgmind._hash_key(pgmind._generate_key()) end,
            coalesce((fields ->> 'can_read')::boolean, true), coalesce((fields ->> 'can_write')::boolean, true),
            coalesce(agent.created_at, now()), agent.revoked_at,
            agent.read_spaces
        )
        returning id into agent.id;
        perform pgmind._write_audit_log(caller, 'registered', array[agent.id]);
    end if;
    perform pgmind._map_id(caller, run, 'agent', fields ->> 'id', agent.id);
end
$$;
