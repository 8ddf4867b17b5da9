/*
The relation of a later text to an earlier one:

    same      the same statement                  update    its negation, or "X is V" with another V
    more      the earlier, with detail added      change    another value, announced by "now"
    less      the earlier, without some detail    distinct  anything else

Every result but distinct leaves one live memory, and losing a fact is far worse than storing it twice. So each needs
a rule that accounts for every word that differs.
*/
create or replace function pgmind._compare_texts(earlier text, later text) returns text
language plpgsql immutable strict parallel safe as $$
declare
    keep_mixed_case boolean;
    earlier_words text[];
    later_words text[];
    one text[];
    other text[];
    diff pgmind._word_diff;
begin
    if rtrim(earlier, E' \t\r\n') = rtrim(later, E' \t\r\n') then
        return 'same';
    end if;
    earlier := pgmind._remove_list_marker(earlier);
    later := pgmind._remove_list_marker(later);
    if pgmind._is_document(earlier) or pgmind._is_document(later) then
        return case when rtrim(earlier, E' \t\r\n') = rtrim(later, E' \t\r\n') then 'same' else 'distinct' end;
    end if;

    earlier := pgmind._fold_all_capitals(earlier);
    later := pgmind._fold_all_capitals(later);
    keep_mixed_case := earlier <> lower(earlier collate "C") and later <> lower(later collate "C");
    earlier_words := pgmind._tokenize_statement(earlier, keep_mixed_case);
    later_words := pgmind._tokenize_statement(later, keep_mixed_case);
    one := pgmind._get_content_words(earlier_words);
    other := pgmind._get_content_words(later_words);
    if one = other then
        return case when one = '{}' then 'distinct' else 'same' end;
    end if;
    diff := pgmind._diff_words(one, other);

    if cardinality(one) = cardinality(other) and one @> other then
        if pgmind._is_moved_adverbial(one, other, diff.removed, diff.added)
            or pgmind._is_moved_adverbial(other, one, diff.added, diff.removed)
            or pgmind._is_symmetric_swap(diff, earlier, later)
        then
            return 'same';
        end if;
    elsif 'by' = any(one) and pgmind._is_passive_form(one, other)
        or 'by' = any(other) and pgmind._is_passive_form(other, one)
    then
        return 'same';
    elsif diff.removed = '{}' and pgmind._is_added_detail(earlier_words, later_words, later) then
        return 'more';
    elsif diff.added = '{}' and pgmind._is_added_detail(later_words, earlier_words, earlier) then
        return 'less';
    end if;

    if not (pgmind._is_simple_present(one, earlier) and pgmind._is_simple_present(other, later))
        or not (pgmind._has_definite_subject(one, earlier) and pgmind._has_definite_subject(other, later))
    then
        return 'distinct';
    elsif pgmind._is_negation(diff.prefix, diff.removed, diff.added, diff.suffix)
        or pgmind._is_negation(diff.prefix, diff.added, diff.removed, diff.suffix)
    then
        return 'update';
    end if;
    return coalesce(pgmind._compare_values(one, other, diff, later_words, earlier, later), 'distinct');
end
$$;
