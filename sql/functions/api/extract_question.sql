create or replace function pgmind.extract_question(query text) returns text
language sql stable security definer set search_path = pg_catalog, pg_temp as $$
    select pgmind._extract_final_question(query) from pgmind._authorize_caller(null, 'read')
$$;

comment on function pgmind.extract_question is
'The question in a long query, which recall searches for first, or null if the query is short. A client that
embeds queries itself passes this text''s vector to recall as `question_embedding`.';
