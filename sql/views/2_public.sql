-- security_barrier prevents a caller's predicates from being evaluated on rows that it may not read.

create or replace view pgmind.memories with (security_barrier) as
select
    d.space, d.id, d.content, d.provenance, d.source, d.category, d.tags, d.tags_origin, d.importance, d.strength,
    d.recalls, d.last_used_at, d.pinned, d.dormant, d.state, d.created_at, d.discovered_on, d.expires_at,
    d.replaced_by, d.replaced_at, d.visibility, d.author, d.thread, d.speaker, d.metadata, d.external_id
from pgmind._memory_detail as d
where
    (select w.is_admin from pgmind.whoami() as w)
    or d.space = (select w.space from pgmind.whoami() as w where w.can_read)
    and d.audience in (0, (select w.agent_id from pgmind.whoami() as w))
    or d.audience = 0 and d.space = any(array(
        select unnest(a.read_spaces)
        from pgmind.whoami() as w
        inner join pgmind._agent as a on a.space = w.space and a.id = w.agent_id
        where w.can_read
    ));

comment on view pgmind.memories is
'Every memory that the caller may read, replaced and expired ones too (see `state`). Join it to your own tables.';

create or replace view pgmind.agents with (security_barrier) as
select a.space, a.name, a.can_read, a.can_write, a.created_at, a.revoked_at, a.read_spaces
from pgmind._agent as a
cross join pgmind.whoami() as w
where w.is_admin or a.id = w.agent_id;

comment on view pgmind.agents is 'Registered agents, revoked ones too. An agent sees only itself.';

create or replace view pgmind.audit_log with (security_barrier) as
select
    l.space, l.id, l.happened_at, l.database_role, actor.name as agent, l.action,
    case when subject.id is null then l.subject_id end as memory_id,
    subject.name as subject_agent
from pgmind._audit as l
left join pgmind._agent as actor on actor.space = l.space and actor.id = l.agent_id
left join pgmind._agent as subject on subject.space = l.space and subject.id = l.subject_id
where (select w.is_admin from pgmind.whoami() as w);

comment on view pgmind.audit_log is
'Who stored, replaced, forgot, registered and revoked what, and when. It holds no memory text and no keys. For admins.';
