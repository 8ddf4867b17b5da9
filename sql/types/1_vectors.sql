-- Wrappers for everything that pgmind uses of pgvector. SQL-standard bodies are bound at creation and inlined at use,
-- so pgvector's schema, in which other roles may be able to create objects, is on no function's search_path.

create domain pgmind._halfvec as halfvec;
create domain pgmind._floatvec as vector;

create function pgmind._dot_product(first_vector halfvec, second_vector halfvec) returns float8
language sql immutable parallel safe
return inner_product(first_vector, second_vector);

create function pgmind._dot_product(first_vector vector, second_vector vector) returns float8
language sql immutable parallel safe
return inner_product(first_vector, second_vector);

create function pgmind._normalize_vector(embedding vector) returns halfvec
language sql immutable parallel safe
return l2_normalize(embedding)::halfvec;

create function pgmind._get_dimensions(embedding vector) returns int
language sql immutable parallel safe
return vector_dims(embedding);

create function pgmind._scale_vector(embedding vector, factor float8) returns vector
language sql immutable parallel safe
return embedding * array_fill(factor::real, array[coalesce(vector_dims(embedding), 1)])::vector;

create function pgmind._subtract_vectors(first_vector vector, second_vector vector) returns vector
language sql immutable parallel safe
return first_vector - second_vector;

-- The unit vector halfway between two unit vectors.
create function pgmind._bisect_vectors(first_vector halfvec, second_vector halfvec) returns halfvec
language sql immutable parallel safe
return l2_normalize(first_vector + second_vector);

-- A null vector counts as zero.
create function pgmind._add_nullable_vectors(first_vector vector, second_vector vector) returns vector
language sql immutable parallel safe
return coalesce(first_vector + second_vector, first_vector, second_vector);

create aggregate pgmind._sum_vectors(vector) (sfunc = vector_add, stype = vector, parallel = safe);
