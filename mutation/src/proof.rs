//! Proves mutants equivalent, in every copy of their code.

use pathlode_symbolic::{Deadline, Engine, Setup, Solver};

use crate::find::Planting;

/// The reason for which `mutant` changes nothing. Each copy gets about so much of the engine's `work`.
pub fn prove(
    plantings: &[Planting],
    mutant: u32,
    work: u64,
    deadline: &Deadline,
) -> Option<String> {
    let (mut assumed, mut proved) = (Vec::new(), Vec::new());
    for planting in plantings {
        let binary = &planting.binary;
        for variant in planting.variants_of(mutant) {
            let function = binary.function(variant.function);
            let engine = Engine::new(
                binary.clone(),
                Setup::default(),
                Solver::new(None, deadline.clone()),
            );
            let proof = engine.prove_equivalent(
                variant.function,
                &variant.changes,
                variant.returned,
                work,
            )?;
            assumed.extend(
                proof
                    .assumes_writable
                    .then(|| "that what it reads can be written".to_owned()),
            );
            assumed.extend(engine.assumptions().iter().map(ToString::to_string));
            proved.push(&function.name);
        }
    }
    assumed.sort();
    assumed.dedup();
    let claim = format!(
        "no call of {} that does not crash has another result or effect",
        proved.first()?
    );
    Some(match assumed.is_empty() {
        true => claim,
        false => format!("{claim}, assuming {}", assumed.join(" and ")),
    })
}
