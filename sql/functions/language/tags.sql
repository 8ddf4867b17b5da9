-- The key of a `key:value` tag, in lower case, else null. URLs and `namespace::name` tags have no key.
create or replace function pgmind._get_tag_key(tag text) returns text
language sql immutable parallel safe as $$
    select case
        when strpos(tag, ':') > 1 and substr(tag, strpos(tag, ':') + 1, 1) not in ('', ':')
            and substr(tag, strpos(tag, ':') + 1, 2) <> '//'
            then pgmind._fold_case(split_part(tag, ':', 1)) collate "C"
    end
$$;
