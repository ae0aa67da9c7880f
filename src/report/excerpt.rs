//! Shortens the two values of a change around their difference.

/// Returns `before` and `after`, each shortened to about `limit` characters. Values that differ stay different.
pub(super) fn shorten_around_difference(
    before: Option<&str>,
    after: Option<&str>,
    limit: usize,
) -> [Option<String>; 2] {
    let (old, new) = (before.unwrap_or_default(), after.unwrap_or_default());
    if [old, new].iter().all(|value| value.chars().nth(limit).is_none()) {
        return [before, after].map(|value| value.map(String::from));
    }
    let prefix_length = measure_common_length(old.chars(), new.chars());
    let suffix_length = measure_common_length(old[prefix_length..].chars().rev(), new[prefix_length..].chars().rev());
    let context_count = limit / 4;
    let shorten = |value: &str| {
        let (prefix, rest) = value.split_at(prefix_length);
        let (difference, suffix) = rest.split_at(rest.len() - suffix_length);
        let start = prefix.char_indices().rev().nth(context_count).map(|(offset, c)| offset + c.len_utf8());
        let end = suffix.char_indices().nth(context_count).map(|(offset, _)| offset);
        [
            start.map_or("", |_| "…"),
            &prefix[start.unwrap_or(0)..],
            &super::truncate_middle(difference, limit.max(2)),
            &suffix[..end.unwrap_or(suffix.len())],
            end.map_or("", |_| "…"),
        ]
        .concat()
    };
    [before, after].map(|value| value.map(shorten))
}

/// Returns the length in bytes of the characters that `a` and `b` yield before they differ.
fn measure_common_length(a: impl Iterator<Item = char>, b: impl Iterator<Item = char>) -> usize {
    a.zip(b).take_while(|(a, b)| a == b).map(|(c, _)| c.len_utf8()).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn different_values_stay_different() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..2000 {
            let mut generate =
                |count| (0..random.usize(..count)).map(|_| ["a", "é"][random.usize(..2)]).collect::<String>();
            let (prefix, suffix) = (generate(60), generate(60));
            let [before, after] = [generate(30), generate(30)].map(|middle| format!("{prefix}{middle}{suffix}"));
            let [old, new] = shorten_around_difference(Some(&before), Some(&after), 16);
            assert_eq!(old == new, before == after, "{before} {after}");
            assert!(old.unwrap().chars().count() < 70);
        }
    }
}
