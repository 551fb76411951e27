//! Proves mutants equivalent, in every copy of their code.

use std::collections::BTreeSet;

use pathlode_symbolic::{Deadline, Engine, Setup, Solver};

use crate::find::Planting;

/// The reason for which `mutant` changes nothing, if it finds one, and the engine's work in all.
/// Each copy gets about so much `work`.
pub fn prove(
    plantings: &[Planting],
    mutant: u32,
    work: u64,
    deadline: &Deadline,
) -> (Option<String>, u64) {
    let (mut assumed, mut spent) = (BTreeSet::new(), 0);
    for planting in plantings {
        for variant in planting.variants_of(mutant) {
            let engine = Engine::new(
                planting.binary.clone(),
                Setup::default(),
                Solver::new(None, deadline.clone()),
            );
            let proof =
                engine.prove_equivalent(variant.function, &variant.changes, variant.returned, work);
            spent += engine.work();
            let Some(proof) = proof else {
                return (None, spent);
            };
            assumed.extend(
                proof
                    .assumes_writable
                    .then(|| "that what it reads can be written".to_owned()),
            );
            assumed.extend(engine.assumptions().iter().map(ToString::to_string));
        }
    }
    let claim = "it changes the result and the effects of no call, unless that crashes anyway";
    let reason = match assumed.is_empty() {
        true => claim.to_owned(),
        false => format!(
            "{claim}; assuming {}",
            Vec::from_iter(assumed).join(" and ")
        ),
    };
    (Some(reason), spent)
}
