//! Hands the part of a circuit that matters to batsat, within limits.

use crate::Deadline;

use batsat::{Callbacks, ClauseKind, Lit, SolverInterface, lbool};

use super::circuit::{Bit, Circuit, Gate};
use crate::solver::Effort;

pub(super) enum Outcome {
    Satisfiable(Values),
    Unsatisfiable,
    Unknown,
}

/// The output of each gate.
pub(super) struct Values(Vec<bool>);

impl Values {
    pub(super) fn of(&self, bit: Bit) -> bool {
        self.0[bit.gate()] != bit.is_negated()
    }
}

/// Stops batsat after a number of conflicts, or at a deadline.
struct Brake<'a> {
    conflicts_left: i64,
    deadline: &'a Deadline,
    is_late: bool,
}

impl Callbacks for Brake<'_> {
    fn on_new_clause(&mut self, _: &[Lit], _: ClauseKind) {
        self.conflicts_left -= 1;
        self.is_late = self.deadline.has_passed();
    }

    fn stop(&self) -> bool {
        self.conflicts_left < 0 || self.is_late
    }
}

/// Looks for inputs that make every `required` bit true.
pub(super) fn run(
    circuit: &Circuit,
    required: &[Bit],
    effort: Effort,
    deadline: &Deadline,
    work: &mut u64,
) -> Outcome {
    let brake = Brake {
        conflicts_left: 0,
        deadline,
        is_late: false,
    };
    let mut solver = batsat::Solver::new(batsat::SolverOpts::default(), brake);
    // batsat tries "false" first, so each variable stands for a change from the gate's starting value.
    let literals: Vec<Option<Lit>> = needed(circuit, required)
        .into_iter()
        .zip(&circuit.start)
        .map(|(needed, &start)| needed.then(|| Lit::new(solver.new_var_default(), !start)))
        .collect();
    let literal =
        |bit: Bit| literals[bit.gate()].map(|lit| if bit.is_negated() { !lit } else { lit });
    let mut buffer = Vec::new();
    let mut add = |output: Option<Lit>, others: &[Bit]| {
        buffer.clear();
        buffer.extend(
            output
                .into_iter()
                .chain(others.iter().filter_map(|&bit| literal(bit))),
        );
        solver.add_clause_reuse(&mut buffer);
    };
    for (index, (&gate, &output)) in circuit.gates.iter().zip(&literals).enumerate() {
        if index % 4096 == 0 && deadline.has_passed() {
            return Outcome::Unknown;
        }
        if let Some(output) = output {
            define(gate, &mut |value, others| {
                add(Some(if value { output } else { !output }), others)
            });
        }
    }
    required.iter().for_each(|&bit| add(None, &[bit]));

    let size = u64::from(solver.num_vars());
    let mut answer = lbool::UNDEF;
    let mut conflicts = 50;
    while answer == lbool::UNDEF
        && solver.num_propagations() < effort.propagations()
        && !solver.cb().is_late
    {
        solver.cb_mut().conflicts_left = conflicts;
        answer = solver.solve_limited(&[]);
        let rate = solver.num_propagations() / solver.num_conflicts().max(1);
        let affordable = effort
            .propagations()
            .saturating_sub(solver.num_propagations())
            / rate.max(1);
        conflicts = (8 * conflicts).min(affordable as i64 + 20);
    }
    *work += 40 * size + 10 * solver.num_propagations();
    if answer != lbool::TRUE {
        return if answer == lbool::FALSE {
            Outcome::Unsatisfiable
        } else {
            Outcome::Unknown
        };
    }
    let value = |(lit, &start): (&Option<Lit>, &bool)| {
        lit.map_or(start, |lit| solver.value_lit(lit) == lbool::TRUE)
    };
    Outcome::Satisfiable(Values(
        literals.iter().zip(&circuit.start).map(value).collect(),
    ))
}

/// Which gates the required bits depend on.
fn needed(circuit: &Circuit, required: &[Bit]) -> Vec<bool> {
    let mut needed = vec![false; circuit.size()];
    required.iter().for_each(|bit| needed[bit.gate()] = true);
    for (index, &gate) in circuit.gates.iter().enumerate().rev() {
        if needed[index] {
            define(gate, &mut |_, inputs| {
                inputs.iter().for_each(|bit| needed[bit.gate()] = true)
            });
        }
    }
    needed
}

/// Tseitin's clauses for a gate. Each says that the output has a value, or else one of some bits is true.
fn define(gate: Gate, clause: &mut dyn FnMut(bool, &[Bit])) {
    let mut both_ways = |a: Bit, b: Bit| {
        clause(true, &[!a, !b]);
        clause(false, &[a, b]);
    };
    match gate {
        Gate::Input => {}
        Gate::Majority(a, b, c) => [(a, b), (a, c), (b, c)]
            .into_iter()
            .for_each(|(a, b)| both_ways(a, b)),
        Gate::Choice(condition, a, b) => {
            both_ways(a, b);
            for (chosen, input) in [(condition, a), (!condition, b)] {
                clause(true, &[!chosen, !input]);
                clause(false, &[!chosen, input]);
            }
        }
        Gate::False => clause(false, &[]),
        Gate::And(a, b) => {
            clause(true, &[!a, !b]);
            clause(false, &[a]);
            clause(false, &[b]);
        }
        Gate::Xor(a, b) => {
            for (a, b) in [(a, b), (!a, !b)] {
                clause(true, &[!a, b]);
                clause(false, &[a, b]);
            }
        }
    }
}
