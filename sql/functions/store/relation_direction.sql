-- Whether `in_relation` is a link from `in_id` to `other_id`, or a verb and a name that `in_id` states.
create or replace function pgmind._is_relation_subject(in_space text, in_id bigint, other_id bigint, in_relation text)
returns boolean
language sql stable as $$
    select exists (
        select from pgmind._link as l
        where l.space = in_space and l.from_id = in_id and l.to_id = other_id and l.relation = in_relation
        union all
        select from pgmind._name as n
        where n.space = in_space and n.memory_id = in_id and n.verb || ' ' || n.name = in_relation
    )
$$;

-- 'outgoing' or 'incoming', as seen from `in_id`. Null if both memories or neither are the relation's subject.
create or replace function pgmind._get_relation_direction(
    in_space text, in_id bigint, other_id bigint, in_relation text
) returns text
language plpgsql stable as $$
declare
    is_outgoing constant boolean := pgmind._is_relation_subject(in_space, in_id, other_id, in_relation);
    is_incoming constant boolean := pgmind._is_relation_subject(in_space, other_id, in_id, in_relation);
begin
    return case when is_outgoing = is_incoming then null when is_outgoing then 'outgoing' else 'incoming' end;
end
$$;
