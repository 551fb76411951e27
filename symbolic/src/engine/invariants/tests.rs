//! The audit must reject what is not an inductive invariant.

use std::process::Command;
use std::sync::Arc;

use pathlode_binary::Binary;

use super::*;
use crate::{Setup, Solver};

const LOOP: &str = "int f(unsigned n) { int x = 0; while (n--) x = x < 5 ? 7 : 2; return x; }";

fn prover(folder: &std::path::Path) -> Prover {
    std::fs::write(folder.join("f.c"), LOOP).unwrap();
    let mut gcc = Command::new("gcc");
    gcc.args(["-g", "-shared", "-fPIC", "f.c", "-o", "f.so"]);
    assert!(gcc.current_dir(folder).status().unwrap().success());
    let binary = Arc::new(Binary::open(folder.join("f.so")).unwrap());
    let f = binary.function_at(binary.symbol("f").unwrap().address);
    let engine = Engine::new(binary, Setup::default(), Solver::default());
    let start = engine.start(f.unwrap()).unwrap();
    Prover::new(engine, &start, Runs::AnyCall).unwrap()
}

#[test]
fn a_fixed_point_that_lacks_a_reachable_value_fails_the_audit() {
    let folder = tempfile::tempdir().unwrap();
    let Prover {
        world, parameters, ..
    } = &prover(folder.path());
    let mut found = Fixpoint::find(world, parameters, u64::MAX).unwrap();
    world.audit.set(Audit::Passing);
    assert!(found.audit(parameters).is_ok());
    let cells = found
        .nodes
        .iter_mut()
        .flat_map(|node| &mut node.store.cells);
    let mut holding = cells.filter(|cell| cell.value.range == Range::of(0, 7, 32));
    holding.next().unwrap().value.range = Range::of(0, 6, 32);
    assert!(found.audit(parameters).is_err());
}

#[test]
fn a_conclusion_that_does_not_follow_fails_the_audit() {
    let folder = tempfile::tempdir().unwrap();
    let world = &prover(folder.path()).world;
    let (terms, mut known) = (&world.engine.terms, world.knowledge());
    let digit = Value::number(Range::of(0, 9, 64), Set::EMPTY);
    let doubled = terms.mul(
        known.declare(digit, world.variables(Place::register(0))),
        crate::Term::word(2),
    );
    world.audit.set(Audit::Passing);
    known.claim(terms.between(doubled, 0, 18));
    assert!(world.audit.get() == Audit::Passing);
    known.claim(terms.between(doubled, 0, 17));
    assert!(world.audit.get() == Audit::Failed);
}
