//! Groups target paths by their common prefixes, as in section III of Zhu, Xu and Jiao.

use crate::strategies::witnesses::common_prefix;

/// The length of the common prefix over that of the longer path.
fn similarity<T: PartialEq>(first: &[T], second: &[T]) -> f64 {
    common_prefix(first, second) as f64 / first.len().max(second.len()).max(1) as f64
}

/// How many paths each group gets. Later groups are left with less similar paths, which are harder,
/// so unless they are to be `equal` the sizes fall evenly, the largest at most twice the smallest.
pub(super) fn sizes(paths: usize, groups: usize, equal: bool) -> Vec<usize> {
    let groups = groups.clamp(1, paths.max(1));
    let with_slope = |step: usize| {
        let rest = paths.checked_sub(step * groups * (groups - 1) / 2)?;
        let size = |group| {
            rest / groups + usize::from(group < rest % groups) + step * (groups - 1 - group)
        };
        Some((0..groups).map(size).collect::<Vec<_>>())
            .filter(|sizes| step == 0 || sizes[0] <= 2 * sizes[groups - 1])
    };
    let steepest = if equal || groups == 1 {
        0
    } else {
        paths / groups
    };
    (0..=steepest)
        .rev()
        .find_map(with_slope)
        .unwrap_or_default()
}

/// The positions in `paths` of each group's members. A group is the path with the largest sum of
/// similarities to those that remain, and the paths most similar to that one.
pub(super) fn group<T: PartialEq>(paths: &[&[T]], sizes: &[usize]) -> Vec<Vec<usize>> {
    let matrix: Vec<Vec<f64>> = paths
        .iter()
        .map(|first| {
            paths
                .iter()
                .map(|second| similarity(first, second))
                .collect()
        })
        .collect();
    let mut remaining: Vec<usize> = (0..paths.len()).collect();
    let mut take = |size: usize| {
        let sums = remaining.iter().map(|&path| {
            (
                remaining
                    .iter()
                    .map(|&other| matrix[path][other])
                    .sum::<f64>(),
                path,
            )
        });
        let (_, basic) = sums.rev().max_by(|a, b| a.0.total_cmp(&b.0))?;
        remaining.sort_by(|&a, &b| {
            matrix[basic][b]
                .total_cmp(&matrix[basic][a])
                .then(a.cmp(&b))
        });
        Some(remaining.drain(..size.min(remaining.len())).collect())
    };
    sizes.iter().filter_map(|&size| take(size)).collect()
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::random::seeded_cases;

    proptest! {
        #![proptest_config(seeded_cases(128))]

        #[test]
        fn each_path_is_in_one_group_of_the_size_asked(paths in vec(vec(0..2u8, 1..8), 1..30), count in 1..6usize, equal: bool) {
            let paths: Vec<&[u8]> = paths.iter().map(Vec::as_slice).collect();
            let sizes = sizes(paths.len(), count, equal);
            let groups = group(&paths, &sizes);
            prop_assert_eq!(groups.iter().map(Vec::len).collect::<Vec<_>>(), sizes);
            let mut members = groups.concat();
            members.sort_unstable();
            prop_assert!(members.into_iter().eq(0..paths.len()));
        }

        #[test]
        fn families_with_no_common_prefix_are_not_mixed(tails in vec(vec(0..2u8, 0..8), 12)) {
            let paths: Vec<Vec<u8>> = (0..12).map(|at| [&[at as u8 % 3], &tails[at][..]].concat()).collect();
            let paths: Vec<&[u8]> = paths.iter().map(Vec::as_slice).collect();
            for members in group(&paths, &[4, 4, 4]) {
                prop_assert!(members.iter().all(|at| at % 3 == members[0] % 3));
            }
        }
    }

    #[test]
    fn twenty_two_paths_are_split_as_in_the_paper() {
        assert_eq!(sizes(22, 4, false), [7, 6, 5, 4]);
        assert_eq!(sizes(39, 4, true), [10, 10, 10, 9]);
    }

    #[test]
    fn sizes_add_up_and_the_largest_is_at_most_twice_the_smallest() {
        for (paths, groups) in (1..60).flat_map(|paths| (1..9).map(move |groups| (paths, groups))) {
            let sizes = sizes(paths, groups, false);
            assert_eq!(sizes.iter().sum::<usize>(), paths);
            assert!(sizes[0] <= 2 * sizes[sizes.len() - 1], "{sizes:?}");
        }
    }

    /// The four paths of the paper's Example 1.
    #[test]
    fn paths_with_a_long_common_prefix_share_a_group() {
        let paths: [&[u8]; 4] = [
            &[0, 1, 2, 10],
            &[0, 1, 3, 5, 6, 10],
            &[0, 1, 3, 5, 7, 8, 10],
            &[0, 1, 3, 5, 7, 9, 10],
        ];
        assert_eq!(similarity(paths[2], paths[3]), 5.0 / 7.0);
        let mut groups = group(&paths, &[2, 2]);
        groups
            .iter_mut()
            .for_each(|members| members.sort_unstable());
        assert_eq!(groups, [[2, 3], [0, 1]]);
    }
}
