create or replace function pgmind.related(id bigint, space text default null, top_k int default null)
returns table ("id" bigint, content text, provenance text, relation text, weight float8, direction text)
language sql stable security definer set search_path = pg_catalog, pg_temp rows 10 as $$
    select r.*, pgmind._get_relation_direction(caller.space, related.id, r.id, r.relation)
    from pgmind._authorize_caller(related.space, 'read') as caller
    cross join pgmind._list_related(caller, related.id, coalesce(top_k, 10)) as r
$$;

comment on function pgmind.related is
'The live memories that the graph joins to one, up to top_k (default 10): those linked to it, then the rest by weight.
`relation` is a link''s own, "similar", or how they share a name, such as "depends on ledger". `direction` is
`outgoing` if memory `id` is the subject of the relation, `incoming` if the other is, and null if it is symmetric.';
