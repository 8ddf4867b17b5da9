/*
Derives necessary conditions on _metadata_value from a jsonpath predicate's canonical text. They only select candidates:
_get_exclusion_reason evaluates the predicate itself.

The result is in disjunctive normal form: a JSON array of conjunctions, each an array of conditions. A condition
{path_hash, min_key, max_key} holds if the memory has a row in that range. An expression that is not recognized, such as
a negation, yields [[]], which holds for every memory.
*/

-- Splits an expression at its last || outside parentheses, or else at its last &&. `is_balanced` is false if the
-- expression closes a parenthesis that it has not opened.
create or replace function pgmind._split_predicate(
    expression text, out is_balanced boolean, out connective text, out left_operand text, out right_operand text
)
language plpgsql immutable as $$
declare
    -- Without escape sequences, a string ends at the next quote.
    unescaped constant text := regexp_replace(expression, '\\.', '__', 'g');
    token text;
    token_start int := 1;
    depth int := 0;
begin
    is_balanced := true;
    for token in select (regexp_matches(unescaped collate "C", '"[^"]*"|[()]|[&|]{2}|[^"()&|]+', 'g'))[1] loop
        depth := depth + (token = '(')::int - (token = ')')::int;
        is_balanced := is_balanced and depth >= 0;
        if depth = 0 and (token = '||' or token = '&&' and connective is distinct from '||') then
            connective := token;
            left_operand := rtrim(left(expression, token_start - 1));
            right_operand := ltrim(substr(expression, token_start + 2));
        end if;
        token_start := token_start + length(token);
    end loop;
end
$$;

-- The hash of the keys in an accessor such as $."a"[*]."b", where @ has `current_hash`.
create or replace function pgmind._hash_accessor(accessor text, current_hash bigint) returns bigint
language plpgsql immutable as $$
declare
    key_hash bigint := case when starts_with(accessor, '@') then current_hash else 0 end;
    quoted_key text;
begin
    for quoted_key in select (regexp_matches(accessor collate "C", '"(?:[^"\\]|\\.)*"', 'g'))[1] loop
        key_hash := pgmind._extend_path_hash(key_hash, quoted_key::jsonb #>> '{}');
    end loop;
    return key_hash;
end
$$;

-- The normal form of one condition. A null bound is no bound. The root object has no row to test.
create or replace function pgmind._build_value_condition(
    key_hash bigint, value_type text, min_key numeric default null, max_key numeric default null
) returns jsonb
language sql stable as $$
    select case when key_hash = 0 then '[[]]' else jsonb_build_array(jsonb_build_array(jsonb_build_object(
        'path_hash', pgmind._extend_path_hash(key_hash, value_type), 'min_key', min_key, 'max_key', max_key
    ))) end
$$;

create or replace function pgmind._build_existence_conditions(key_hash bigint) returns jsonb
language sql stable as $$
    select jsonb_agg(pgmind._build_value_condition(key_hash, value_type) -> 0)
    from unnest(array['number', 'string', 'boolean', 'null', 'object', 'array']) as value_type
$$;

create or replace function pgmind._build_comparison_conditions(key_hash bigint, comparison text, literal jsonb)
returns jsonb
language plpgsql stable as $$
declare
    value_type constant text := jsonb_typeof(literal);
    sort_key constant numeric := pgmind._compute_sort_key(literal);
    exclusive_step constant int := (sort_key % 2 = 0)::int;  -- an odd key also represents other values
begin
    return case comparison
        when '==' then pgmind._build_value_condition(key_hash, value_type, sort_key, sort_key)
        when '>=' then pgmind._build_value_condition(key_hash, value_type, min_key => sort_key)
        when '<=' then pgmind._build_value_condition(key_hash, value_type, max_key => sort_key)
        when '>' then pgmind._build_value_condition(key_hash, value_type, min_key => sort_key + exclusive_step)
        when '<' then pgmind._build_value_condition(key_hash, value_type, max_key => sort_key - exclusive_step)
        when 'starts with' then pgmind._build_value_condition(
            key_hash, value_type, sort_key, sort_key - 1 + 2 * 256::numeric ^ greatest(
                pgmind._get_sort_key_prefix_length() - length(convert_to(literal #>> '{}', 'UTF8')), 0
            )
        )
        -- null differs from every other value, but values of two other types are not comparable.
        when '!=' then case
            when value_type = 'null' then pgmind._build_existence_conditions(key_hash)
            else pgmind._build_comparison_conditions(key_hash, '<', literal)
                || pgmind._build_comparison_conditions(key_hash, '>', literal)
                || pgmind._build_value_condition(key_hash, 'null')
        end
    end;
end
$$;

-- ISO 8601 strings sort by their local date, which time zone offsets move by up to two days.
create or replace function pgmind._build_date_conditions(key_hash bigint, comparison text, literal text) returns jsonb
language plpgsql stable as $$
declare
    max_offset_days constant int := 2;
    date_parts constant int[] := regexp_match(
        literal collate "C", '^([1-8]\d{3})-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])(?:\D|$)'
    );
    literal_date constant date := make_date(date_parts[1], date_parts[2], 1) + date_parts[3] - 1;
begin
    return pgmind._build_value_condition(key_hash, 'irregular date') || pgmind._build_value_condition(
        key_hash, 'string',
        case when comparison in ('==', '>', '>=') then
            pgmind._compute_sort_key(to_jsonb(literal_date - max_offset_days))
        end,
        case when comparison in ('==', '<', '<=') then
            pgmind._compute_sort_key(to_jsonb(literal_date + max_offset_days + 1))
        end
    );
end
$$;

-- The conditions of an expression without && or || at its top level.
create or replace function pgmind._extract_simple_conditions(expression text, current_hash bigint) returns jsonb
language plpgsql stable as $$
declare
    string_pattern constant text := '"(?:[^"\\]|\\.)*"';
    accessor_pattern constant text := '([$@](?:\.' || string_pattern || '|\[(?:\*|\d+|last)\])*)';
    date_method_pattern constant text := '\.(?:datetime|date|timestamp|timestamp_tz)\(\)';
    literal_pattern constant text := '(' || string_pattern || '|-?\d+(?:\.\d+)?|true|false|null)';
    comparison_pattern constant text := ' ([=!]=|[<>]=?) ';
    subject constant text collate "C" := expression;
    parts text[];
    key_hash bigint;
begin
    parts := regexp_match(subject, '^' || accessor_pattern || '(.*)$');
    if parts is not null then
        key_hash := pgmind._hash_accessor(parts[1], current_hash);
        return coalesce(
            (
                select pgmind._build_comparison_conditions(key_hash, p[1], p[2]::jsonb)
                from regexp_matches(parts[2], '^ ([=!]=|[<>]=?|starts with) ' || literal_pattern || '$') as p
            ),
            (  -- these methods also convert strings
                select pgmind._build_comparison_conditions(key_hash, p[1], p[2]::jsonb)
                    || pgmind._build_value_condition(key_hash, 'string')
                from regexp_matches(
                    parts[2], '^\.(?:double|number)\(\)' || comparison_pattern || literal_pattern || '$'
                ) as p
            ),
            (
                select pgmind._build_date_conditions(key_hash, p[1], p[2]::jsonb #>> '{}')
                from regexp_matches(
                    parts[2],
                    '^' || date_method_pattern || comparison_pattern || '(' || string_pattern || ')'
                    || date_method_pattern || '$'
                ) as p
            ),
            case when starts_with(parts[2], ' like_regex ') then pgmind._build_value_condition(key_hash, 'string') end,
            '[[]]'
        );
    end if;

    parts := regexp_match(subject, '^' || literal_pattern || comparison_pattern || accessor_pattern || '$');
    if parts is not null then
        return pgmind._build_comparison_conditions(
            pgmind._hash_accessor(parts[3], current_hash), translate(parts[2], '<>', '><'), parts[1]::jsonb
        );
    end if;

    parts := regexp_match(subject, '^exists \(' || accessor_pattern || '(?:\?\((.*)\))?\)$');
    if parts is not null then
        key_hash := pgmind._hash_accessor(parts[1], current_hash);
        return coalesce(
            nullif(pgmind._extract_conditions(parts[2], key_hash), '[[]]'), pgmind._build_existence_conditions(key_hash)
        );
    elsif subject like '(%)' then
        return pgmind._extract_conditions(substr(subject, 2, length(subject) - 2), current_hash);
    end if;
    return '[[]]';
end
$$;

-- The conditions of any expression, in which @ has `current_hash`.
create or replace function pgmind._extract_conditions(expression text, current_hash bigint) returns jsonb
language plpgsql stable strict as $$
declare
    max_conjunctions constant int := 64;
    split constant record := pgmind._split_predicate(expression);
    left_conditions jsonb;
    right_conditions jsonb;
begin
    if not split.is_balanced then
        return '[[]]';
    elsif split.connective is null then
        return pgmind._extract_simple_conditions(expression, current_hash);
    end if;
    left_conditions := pgmind._extract_conditions(split.left_operand, current_hash);
    right_conditions := pgmind._extract_conditions(split.right_operand, current_hash);
    if split.connective = '||' then
        return left_conditions || right_conditions;
    elsif jsonb_array_length(left_conditions) * jsonb_array_length(right_conditions) > max_conjunctions then
        return left_conditions;  -- either operand of && is a necessary condition
    end if;
    return (
        select jsonb_agg(l.conjunction || r.conjunction)
        from jsonb_array_elements(left_conditions) as l (conjunction)
        cross join jsonb_array_elements(right_conditions) as r (conjunction)
    );
end
$$;
