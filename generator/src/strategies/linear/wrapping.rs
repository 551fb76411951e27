//! Solves nested equalities in wrapping arithmetic. Changing one input alone breaks the earlier ones,
//! so each is measured along the directions that keep those before it true.

use super::leaves::{moved, numbers};
use super::modular::Congruences;
use crate::Result;
use crate::feedback::{Detail, Feedback, Operands};
use crate::model::{ComparisonKind, Condition};
use crate::search::Search;
use crate::subjects::function::Function;
use crate::subjects::function::input::Input;

const MAX_EQUALITIES: usize = 8;
const MAX_LEAVES: usize = 12;

/// An input that keeps the equalities among the decisions before `position`, and makes the operands
/// of the one at `position` equal too, if they are all linear.
pub(super) fn equalise(
    search: &mut Search<Function>,
    input: &Input,
    run: &Feedback,
    position: usize,
) -> Result<Option<Input>> {
    let (signature, model) = (search.subject.shared_signature(), search.model.clone());
    let mut leaves = numbers(&signature, input);
    leaves.retain(|leaf| {
        leaf.field
            .scalar()
            .is_some_and(|scalar| !scalar.float && scalar.width >= 32)
            && !leaf.field.is_length
            && !leaf.field.in_union
    });
    let mut equalities: Vec<usize> = (0..position)
        .filter(|&earlier| {
            model.condition(run.decisions[earlier].outcome) == Some(Condition::Equal)
        })
        .collect();
    if equalities.is_empty()
        || equalities.len() > MAX_EQUALITIES
        || !(2..=MAX_LEAVES).contains(&leaves.len())
    {
        return Ok(None);
    }
    equalities.push(position);
    let gap = |other: &Feedback, at: usize| {
        let decision = other.decisions.get(at).filter(|_| {
            other.decisions[..at]
                .iter()
                .zip(&run.decisions)
                .all(|(a, b)| a.outcome == b.outcome)
        })?;
        let compared = &other.compared[decision.compared? as usize];
        match (
            &compared.operands,
            model.comparison(compared.comparison).kind,
        ) {
            (Operands::Integers(left, right), ComparisonKind::Integer { bytes, .. }) => {
                Some((left.wrapping_sub(*right), 8 * u32::from(bytes)))
            }
            _ => None,
        }
    };
    let mut system = Congruences::new(leaves.len());
    for at in equalities {
        let Some((before, bits)) = gap(run, at) else {
            continue;
        };
        let probes: Vec<Input> = system
            .directions
            .iter()
            .map(|direction| moved(input, &leaves, direction))
            .collect();
        let effects: Vec<Option<u64>> = search
            .run_with(&probes, Detail::ALL)?
            .iter()
            .map(|probe| Some(gap(probe, at)?.0.wrapping_sub(before)))
            .collect();
        let mut usable = effects.iter();
        system
            .directions
            .retain(|_| usable.next().is_some_and(Option::is_some));
        if !system.advance(
            effects.into_iter().flatten().collect(),
            before.wrapping_neg(),
            bits,
        ) {
            return Ok(None);
        }
    }
    Ok(Some(moved(input, &leaves, &system.point)))
}
