-- While the model changes, a space's memories up to `through_id` have vectors of both models, and the others of the
-- current one alone. Writers allocate ids under the space lock, so a new memory's id is always above `through_id`.
create table pgmind._reembed_state (
    space text collate "C" primary key,
    through_id bigint not null
);
