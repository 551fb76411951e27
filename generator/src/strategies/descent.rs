//! Minimises a distance directly, one number at a time, by steps of every power of two. Floats step
//! through their own order, so a narrow window or an exact value is found at any magnitude.

use crate::Result;
use crate::feedback::{Detail, Distance, Feedback};
use crate::search::Search;
use crate::subjects::function::Function;
use crate::subjects::function::input::{Input, Leaf};

/// Each round gains more than one bit.
const MAX_ROUNDS: usize = 64;
const MAX_RUNS: usize = 6000;

/// Changes `leaves` for as long as `distance` falls, and gives the best input.
pub(super) fn descend(
    search: &mut Search<Function>,
    (mut best, mut nearest): (Input, Distance),
    leaves: &[Leaf],
    detail: Detail,
    distance: impl Fn(&Search<Function>, &Feedback) -> Distance,
) -> Result<(Input, Distance)> {
    let mut budget = MAX_RUNS as u64;
    // Resizing a buffer would move the other leaves.
    let leaves = leaves
        .iter()
        .filter(|leaf| !leaf.field.is_length && !leaf.field.in_union);
    for (leaf, scalar) in leaves.filter_map(|leaf| Some((leaf, leaf.field.scalar()?))) {
        let mut powers = 0..u32::from(scalar.width).min(100);
        for _ in 0..MAX_ROUNDS {
            if nearest == Distance::ZERO || budget == 0 || search.should_stop() {
                return Ok((best, nearest));
            }
            let rank = scalar.rank(best.get(leaf));
            let steps: Vec<(u32, i128)> = powers
                .clone()
                .flat_map(|power| [(power, 1 << power), (power, -1 << power)])
                .collect();
            let moved = |&(_, step): &(u32, i128)| {
                let mut input = best.clone();
                input.set(leaf, scalar.of_rank(rank.wrapping_add(step)));
                input
            };
            let mut inputs: Vec<Input> = steps.iter().map(moved).collect();
            let runs = search.run_with(&inputs, detail)?;
            budget = budget.saturating_sub(
                runs.iter()
                    .map(|run| crate::search::Subject::cost(&search.subject, run))
                    .sum(),
            );
            let sound = runs
                .iter()
                .enumerate()
                .filter(|(_, run)| !run.end.is_failure());
            let Some((found, index)) = sound
                .map(|(index, run)| (distance(search, run), index))
                .min()
                .filter(|&(found, _)| found < nearest)
            else {
                break;
            };
            (best, nearest) = (inputs.swap_remove(index), found);
            powers = 0..(steps[index].0 + 2).min(powers.end.max(steps[index].0 + 1));
        }
    }
    Ok((best, nearest))
}
