-- The changes that retag makes to one memory. `reasons` has an entry for each tag.
create type pgmind._retagged as (id bigint, added text[], removed text[], reasons jsonb);
