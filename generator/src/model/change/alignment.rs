//! Pairs the instructions of two versions of a function.

/// With more pairs than this between their common start and end, all that lies there counts as changed.
const MOST_PAIRS: usize = 16 << 20;

/// For each of `new`, its place in `old` within a longest common subsequence.
pub(super) fn align(old: &[u64], new: &[u64]) -> Vec<Option<usize>> {
    let start = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let ends = old[start..].iter().rev().zip(new[start..].iter().rev());
    let end = ends.take_while(|(a, b)| a == b).count();
    let (was, is) = (&old[start..old.len() - end], &new[start..new.len() - end]);
    let mut partners = Vec::from_iter((0..start).map(Some));
    partners.resize(start + is.len(), None);
    partners.extend((old.len() - end..old.len()).map(Some));
    if was.len() * is.len() > MOST_PAIRS {
        return partners;
    }
    let cell = |a: usize, b: usize| a * (is.len() + 1) + b;
    let mut longest = vec![0u16; cell(was.len(), is.len()) + 1];
    for a in (0..was.len()).rev() {
        for b in (0..is.len()).rev() {
            longest[cell(a, b)] = match was[a] == is[b] {
                true => longest[cell(a + 1, b + 1)] + 1,
                false => longest[cell(a + 1, b)].max(longest[cell(a, b + 1)]),
            };
        }
    }
    let (mut a, mut b) = (0, 0);
    while a < was.len() && b < is.len() {
        if was[a] == is[b] {
            partners[start + b] = Some(start + a);
            (a, b) = (a + 1, b + 1);
        } else if longest[cell(a + 1, b)] >= longest[cell(a, b + 1)] {
            a += 1;
        } else {
            b += 1;
        }
    }
    partners
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_inserted_or_replaced_has_no_partner() {
        let partners = align(&[1, 2, 3, 4, 5, 6], &[1, 9, 3, 8, 4, 6]);
        assert_eq!(partners, [Some(0), None, Some(2), None, Some(3), Some(5)]);
    }
}
