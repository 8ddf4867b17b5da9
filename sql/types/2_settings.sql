-- Every setting, with its type and default. Functions pass settings as this view's row type. Only the values that an
-- admin has changed are stored.

create domain pgmind._fraction as float8 check (value between 0 and 1);
create domain pgmind._nonnegative as float8 check (value between 0 and 1e6);

create view pgmind._default_settings as
select
    'english'::text as language,
    'UTC'::text as time_zone,
    '{}'::text[] as ignored_metadata_keys,
    false as exhaustive,
    0.3::pgmind._fraction as meaning_weight,
    0.4::pgmind._fraction as keyword_weight,
    1::pgmind._fraction as context_weight,
    0.25::pgmind._fraction as window_boost,
    0.15::pgmind._fraction as speaker_boost,
    0.08::pgmind._fraction as answer_type_boost,
    0.28::pgmind._fraction as substance_weight,
    1::pgmind._fraction as graph_weight,
    0.58::pgmind._fraction as relevance_cut,
    0.02::pgmind._fraction as strength_weight,
    0.16::pgmind._nonnegative as decay_fact,
    0.10::pgmind._nonnegative as decay_strategy,
    0.20::pgmind._nonnegative as decay_assumption,
    0.35::pgmind._nonnegative as decay_failure,
    false as decay_active_days_only,
    0.05::pgmind._fraction as dormant_below,
    6::pgmind._nonnegative as retag_interval_hours,
    true as infer_updates,
    false as retag_prune;

comment on column pgmind._default_settings.language is
'The language for stemming and stop words, or "simple" for none. Changing it rebuilds the keyword index.';
comment on column pgmind._default_settings.time_zone is
'The default time zone of a call, and the time zone of a memory''s discovery date.';
comment on column pgmind._default_settings.ignored_metadata_keys is
'Comma-separated metadata keys that are only bookkeeping, such as a message id. They never tell two subjects apart.';
comment on column pgmind._default_settings.exhaustive is
'Score every memory instead of a bounded set of candidates. Slow: for checking results.';
comment on column pgmind._default_settings.meaning_weight is 'Weight of embedding similarity.';
comment on column pgmind._default_settings.keyword_weight is 'Weight of BM25.';
comment on column pgmind._default_settings.window_boost is
'Score added to a memory within the period that the query names.';
comment on column pgmind._default_settings.context_weight is
'Weight of the matches of a message''s neighbours in its thread.';
comment on column pgmind._default_settings.speaker_boost is 'Score added when the query names the memory''s speaker.';
comment on column pgmind._default_settings.answer_type_boost is
'Score added when the query asks when, how many or who, and the memory holds a date, a number or a name.';
comment on column pgmind._default_settings.substance_weight is
'Maximum penalty for a memory with little information, such as a question or small talk.';
comment on column pgmind._default_settings.graph_weight is
'How far a memory''s score moves towards that of a better hit that it is connected to in the graph.';
comment on column pgmind._default_settings.relevance_cut is
'Without top_k, the fraction of the best score that a memory needs to be returned.';
comment on column pgmind._default_settings.strength_weight is 'The fraction of its score lost at strength 0.';
comment on column pgmind._default_settings.decay_fact is 'Daily decay rate of facts.';
comment on column pgmind._default_settings.decay_strategy is 'Daily decay rate of strategies.';
comment on column pgmind._default_settings.decay_assumption is 'Daily decay rate of assumptions.';
comment on column pgmind._default_settings.decay_failure is 'Daily decay rate of failures.';
comment on column pgmind._default_settings.decay_active_days_only is
'Count only the days on which the space was used, so that nothing decays while it is idle.';
comment on column pgmind._default_settings.dormant_below is 'The strength below which a memory goes dormant.';
comment on column pgmind._default_settings.retag_interval_hours is
'Hours between retag passes; 0 disables them.';
comment on column pgmind._default_settings.infer_updates is
'Whether maintain runs the update classifier. Turning it off keeps the updates inferred so far.';
comment on column pgmind._default_settings.retag_prune is
'Whether maintain also removes inferred tags that no signal supports any longer.';
