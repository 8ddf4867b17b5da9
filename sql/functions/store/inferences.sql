-- Whether an inferred update still applies. A restatement of `older`, or an edit that makes the subjects conflict,
-- voids it at once, although its row stays until the next maintain.
create or replace function pgmind._is_inference_valid(older pgmind._memory, newer pgmind._memory) returns boolean
language plpgsql stable as $$
begin
    return (older.confirmed_at, older.id) < (newer.confirmed_at, newer.id) and not pgmind._has_subject_conflict(
        older, newer, case when older.metadata <> '{}' then (pgmind._get_settings(older.space)).ignored_metadata_keys end
    );
end
$$;
