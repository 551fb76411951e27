//! The rewriter against plain evaluation, and each method of the solver against z3 or the CPU's floats.

use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Random;

use super::trial::Trial;
use super::*;
use crate::term::{FloatOp, Format, Op, mask};

/// A term, its value as computed without any rewriting, and its text for z3.
#[derive(Clone)]
struct Sample {
    term: Term,
    value: u64,
    text: String,
}

struct Maker<'a> {
    terms: &'a Terms,
    random: Random,
    made: Vec<Sample>,
    declarations: String,
}

pub(crate) fn edgy(random: &mut Random, width: u8) -> u64 {
    let power = 1u64 << random.random_range(0..width);
    let choices = [
        0,
        1,
        u64::MAX,
        power,
        power - 1,
        !power,
        mask(width - 1),
        !mask(width - 1),
        random.random_range(0..20),
        random.random(),
    ];
    choices[random.random_range(0..choices.len())] & mask(width)
}

impl<'a> Maker<'a> {
    fn new(terms: &'a Terms, seed: u64, widths: &[u8]) -> Maker<'a> {
        let mut maker = Maker {
            terms,
            random: Random::seed_from_u64(seed),
            made: Vec::new(),
            declarations: String::new(),
        };
        for (index, &width) in widths.iter().enumerate() {
            let value = edgy(&mut maker.random, width);
            maker.declarations += &format!("(declare-const v{index} (_ BitVec {width}))");
            maker.made.push(Sample {
                term: terms.sampled_variable(width, value),
                value,
                text: format!("v{index}"),
            });
        }
        maker
    }

    fn any(&mut self) -> Sample {
        let first = if self.random.random() {
            self.made.len().saturating_sub(3)
        } else {
            0
        };
        self.made[self.random.random_range(first..self.made.len())].clone()
    }

    fn of_width(&mut self, width: u8) -> Sample {
        let (found, value) = (self.any(), edgy(&mut self.random, width));
        match self.random.random_range(0..3) {
            0 => Sample {
                term: Term::constant(value, width),
                value,
                text: format!("(_ bv{value} {width})"),
            },
            _ => self.resized(found, width),
        }
    }

    fn resized(&mut self, a: Sample, width: u8) -> Sample {
        let from = a.term.width();
        if width <= from {
            let low = if self.random.random() {
                0
            } else {
                self.random.random_range(0..=from - width)
            };
            let text = format!("((_ extract {} {low}) {})", low + width - 1, a.text);
            return Sample {
                term: self.terms.extract(a.term, low, width),
                value: a.value >> low & mask(width),
                text,
            };
        }
        let is_signed = self.random.random();
        let value = if is_signed {
            Op::SignExtend.apply([a.value, 0, 0], from, width)
        } else {
            a.value
        };
        let text = format!(
            "((_ {}_extend {}) {})",
            if is_signed { "sign" } else { "zero" },
            width - from,
            a.text
        );
        Sample {
            term: self.terms.extend(a.term, width, is_signed),
            value,
            text,
        }
    }

    fn condition(&mut self) -> Sample {
        type Build = fn(&Terms, Term, Term) -> Term;
        let comparisons: [(Op, &str, Build); 3] = [
            (Op::Eq, "=", Terms::eq),
            (Op::Ult, "bvult", Terms::ult),
            (Op::Slt, "bvslt", Terms::slt),
        ];
        let (op, name, build) = comparisons[self.random.random_range(0..3)];
        let mut a = self.any();
        let mut b = self.of_width(a.term.width());
        if self.random.random() {
            std::mem::swap(&mut a, &mut b);
        }
        let (term, value) = (
            build(self.terms, a.term, b.term),
            op.apply([a.value, b.value, 0], a.term.width(), 1),
        );
        match self.random.random() {
            true => Sample {
                term,
                value,
                text: format!("(ite ({name} {} {}) #b1 #b0)", a.text, b.text),
            },
            false => Sample {
                term: self.terms.not(term),
                value: value ^ 1,
                text: format!("(ite ({name} {} {}) #b0 #b1)", a.text, b.text),
            },
        }
    }

    fn grow(&mut self, widths: &[u8]) -> Sample {
        type Build = fn(&Terms, Term, Term) -> Term;
        let operations: [(Op, &str, Build); 12] = [
            (Op::And, "bvand", Terms::and),
            (Op::Or, "bvor", Terms::or),
            (Op::Xor, "bvxor", Terms::xor),
            (Op::Add, "bvadd", Terms::add),
            (Op::Mul, "bvmul", Terms::mul),
            (Op::UDiv, "bvudiv", Terms::udiv),
            (Op::URem, "bvurem", Terms::urem),
            (Op::SDiv, "bvsdiv", Terms::sdiv),
            (Op::SRem, "bvsrem", Terms::srem),
            (Op::Shl, "bvshl", Terms::shl),
            (Op::LShr, "bvlshr", Terms::lshr),
            (Op::AShr, "bvashr", Terms::ashr),
        ];
        let (terms, a) = (self.terms, self.any());
        let width = a.term.width();
        let b = self.of_width(width);
        let call = |name: &str| format!("({name} {} {})", a.text, b.text);
        let made = match self.random.random_range(0..22) {
            12 => Sample {
                term: terms.not(a.term),
                value: !a.value & mask(width),
                text: format!("(bvnot {})", a.text),
            },
            13 | 14 => Sample {
                term: terms.sub(a.term, b.term),
                value: a.value.wrapping_sub(b.value) & mask(width),
                text: call("bvsub"),
            },
            15 if 2 * width <= widths[widths.len() - 1] => Sample {
                term: terms.concat(a.term, b.term),
                value: a.value << width | b.value,
                text: call("concat"),
            },
            15..18 => {
                let width = widths[self.random.random_range(0..widths.len())];
                self.resized(a, width)
            }
            18 | 19 => {
                let c = self.condition();
                let text = format!("(ite (= {} #b1) {} {})", c.text, a.text, b.text);
                Sample {
                    term: terms.ite(c.term, a.term, b.term),
                    value: if c.value == 1 { a.value } else { b.value },
                    text,
                }
            }
            20.. => self.condition(),
            index => {
                let (op, name, build) = operations[index];
                Sample {
                    term: build(terms, a.term, b.term),
                    value: op.apply([a.value, b.value, 0], width, width),
                    text: call(name),
                }
            }
        };
        let name = format!("e{}", self.made.len());
        self.declarations += &format!(
            "(define-fun {name} () (_ BitVec {}) {})",
            made.term.width(),
            made.text
        );
        self.made.push(Sample {
            text: name,
            ..made.clone()
        });
        made
    }
}

#[test]
fn rewriting_keeps_every_value_and_facts_admit_it() {
    for seed in 0..6000 {
        let terms = Terms::default();
        let mut maker = Maker::new(&terms, seed, &[8, 32, 64]);
        for _ in 0..30 {
            let made = maker.grow(&[1, 5, 8, 16, 32, 64]);
            assert_eq!(
                terms.sample(made.term),
                made.value,
                "seed {seed}: {}",
                maker.declarations
            );
            assert!(
                terms.facts(made.term).admits(made.value),
                "seed {seed}: {}",
                maker.declarations
            );
        }
    }
}

/// Every factor and shift at eight bits, so that a bound that is off by one shows.
#[test]
fn a_product_becomes_a_quotient_only_where_they_are_equal() {
    let mut quotients = 0;
    for (factor, shift, is_signed) in (1..256).flat_map(|factor| {
        (4..15).flat_map(move |shift| [(factor, shift, false), (factor, shift, true)])
    }) {
        let terms = Terms::default();
        let x = terms.variable(8);
        let build = |x| {
            let product = terms.mul(terms.extend(x, 16, is_signed), Term::constant(factor, 16));
            let count = product.like(shift);
            if is_signed {
                terms.ashr(product, count)
            } else {
                terms.lshr(product, count)
            }
        };
        let tape = crate::term::Tape::new(&terms, &[build(x)]);
        quotients += usize::from(
            tape.slots
                .iter()
                .any(|slot| matches!(slot.op, Op::UDiv | Op::SDiv)),
        );
        for value in 0..256 {
            let mut model = Model::default();
            model.set(x, value);
            assert_eq!(
                Some(tape.values(&terms, &model)[tape.roots[0]]),
                build(x.like(value)).value(),
                "{value} × {factor} >> {shift}"
            );
        }
    }
    assert!(quotients > 100, "only {quotients} were recognised");
}

#[test]
fn every_method_agrees_with_z3() {
    let (mut script, mut findings) = (String::new(), Vec::new());
    for seed in 0..250 {
        let terms = Terms::default();
        let mut maker = Maker::new(&terms, seed, &[4, 4, 8]);
        (0..seed % 12).for_each(|_| drop(maker.grow(&[1, 4, 8, 12])));
        let conditions: Vec<Sample> = (0..4).map(|_| maker.condition()).collect();
        let asserts: String = conditions
            .iter()
            .map(|condition| format!("(assert (= {} #b1))", condition.text))
            .collect();
        script += &format!("(push){}{asserts}(check-sat)(pop)\n", maker.declarations);
        let roots: Vec<Term> = conditions.iter().map(|condition| condition.term).collect();
        let trial = || Trial::new(&terms, &roots, &Model::default());
        let chain = match Solver::default().check(&terms, &roots, &Model::default(), Effort::Normal)
        {
            Answer::Satisfiable(model)
                if roots.iter().all(|&root| model.evaluate(&terms, root) == 1) =>
            {
                Finding::Solved
            }
            Answer::Unsatisfiable(_) => Finding::Refuted,
            other => panic!("seed {seed}: {other:?}"),
        };
        let complete = [
            chain,
            sat::decide(&mut trial(), Effort::Normal, &Deadline::default(), true),
        ];
        let partial = [
            order::solve(&mut trial()),
            linear::solve(&mut trial()),
            sat::decide(&mut trial(), Effort::Normal, &Deadline::default(), false),
        ];
        findings.push((complete, partial));
    }
    let z3 = ExternalSolver::find().expect("z3 is installed");
    let answers = z3
        .ask(
            &script,
            Duration::from_secs(300),
            &crate::Deadline::default(),
        )
        .unwrap();
    assert_eq!(answers.lines().count(), findings.len(), "{answers}");
    for (seed, (answer, (complete, partial))) in answers.lines().zip(findings).enumerate() {
        let truth = if answer == "sat" {
            Finding::Solved
        } else {
            Finding::Refuted
        };
        assert_eq!(complete, [truth; 2], "seed {seed}");
        assert!(
            partial
                .iter()
                .all(|&finding| finding == truth || finding == Finding::Open),
            "seed {seed}"
        );
    }
}

pub(crate) fn edgy_float(random: &mut Random, format: Format) -> u64 {
    let exponent = match random.random_range(0..3) {
        0 => edgy(random, format.exponent()),
        1 => format.bias() + random.random_range(0..70) - 3,
        _ => random.random::<u64>() & mask(format.exponent()),
    };
    (random.random::<u64>() & format.sign())
        | exponent << format.fraction
        | edgy(random, format.fraction)
}

/// A problem that says: with these operands, the result is not what the CPU computes.
fn float_mismatch(terms: &Terms, random: &mut Random, op: FloatOp) -> Vec<Term> {
    let from = [32, 64][random.random_range(0..2)];
    let width = match op {
        FloatOp::Eq | FloatOp::Lt | FloatOp::Le => 1,
        FloatOp::Convert => 96 - from,
        FloatOp::FromSigned | FloatOp::ToSigned => [32, 64][random.random_range(0..2)],
        _ => from,
    };
    let first = edgy_float(random, Format::of(from));
    let second = if random.random_ratio(1, 4) {
        first ^ edgy(random, from)
    } else {
        edgy_float(random, Format::of(from))
    };
    let [a, b] = [first, second].map(|value| terms.sampled_variable(from, value));
    let result = terms.float(op, a, b, width);
    [a, b]
        .map(|x| terms.eq(x, x.like(terms.sample(x))))
        .into_iter()
        .chain([terms.ne(result, result.like(terms.sample(result)))])
        .collect()
}

#[test]
fn float_circuits_compute_what_the_cpu_does() {
    use FloatOp::*;
    let mut random = Random::seed_from_u64(1);
    for (op, cases) in [
        (Add, 200),
        (Sub, 100),
        (Mul, 80),
        (Div, 60),
        (Eq, 50),
        (Lt, 50),
        (Le, 50),
        (Convert, 150),
        (FromSigned, 100),
        (ToSigned, 100),
    ] {
        for _ in 0..cases {
            let terms = Terms::default();
            let mut problem = float_mismatch(&terms, &mut random, op);
            let decide = |problem: &[Term]| {
                sat::decide(
                    &mut Trial::new(&terms, problem, &Model::default()),
                    Effort::Normal,
                    &Deadline::default(),
                    true,
                )
            };
            let operands: Vec<u64> = terms
                .variables(&problem)
                .iter()
                .map(|&x| terms.sample(x))
                .collect();
            assert_eq!(
                decide(&problem),
                Finding::Refuted,
                "{op:?} of {operands:x?}"
            );
            if cases == 50 {
                problem[2] = terms.not(problem[2]);
                assert_eq!(decide(&problem), Finding::Solved, "{op:?} of {operands:x?}");
            }
        }
    }
}

#[test]
fn an_external_solver_finds_models_and_refutations() {
    let (terms, external) = (
        Terms::default(),
        ExternalSolver::find().expect("z3 is installed"),
    );
    let x = terms.variable(32);
    let root = terms.float(FloatOp::Sqrt, x, x, 32);
    let solve = |condition| {
        let mut trial = Trial::new(&terms, &[condition], &Model::default());
        (
            external.solve(&mut trial, &crate::Deadline::default()),
            trial.assignments()[0].1,
        )
    };
    let float = |value: f32| x.like(value.to_bits().into());
    assert_eq!(
        solve(terms.float(FloatOp::Lt, root, float(-1.0), 1)).0,
        Finding::Refuted
    );
    assert_eq!(
        solve(terms.eq(terms.lookup(&[5, 9, 7], x, 8), Term::constant(7, 8))),
        (Finding::Solved, 2)
    );
}

#[test]
fn a_core_holds_only_the_conditions_that_clash() {
    let terms = Terms::default();
    let [a, b, c, d] = [32; 4].map(|width| terms.variable(width));
    let conditions = [
        terms.slt(a, b),
        terms.slt(a, d),
        terms.slt(b, c),
        terms.ne(d, c),
        terms.slt(c, a),
    ];
    assert_eq!(
        Solver::default().smallest_core(&terms, &conditions),
        [conditions[0], conditions[2], conditions[4]]
    );
}

#[test]
fn one_term_takes_a_bounded_number_of_rewrites() {
    // Truncating a sum truncates each product in it, and so each sum in that.
    let terms = Terms::default();
    let mut sums: Vec<Term> = (3..11)
        .map(|sample| terms.sampled_variable(64, sample))
        .collect();
    for _ in 0..6 {
        let products: Vec<Term> = sums
            .iter()
            .map(|&sum| terms.mul(sum, terms.offset(sum, 1)))
            .collect();
        let sum = |first: usize| {
            let parts = products.iter().zip(first as u64 + 1..);
            parts.fold(Term::word(1), |sum, (&product, factor)| {
                terms.add(sum, terms.mul(product, Term::word(factor)))
            })
        };
        sums = (0..8).map(sum).collect();
    }
    let before = terms.work();
    let low = terms.extract(sums[0], 0, 32);
    assert!((1..10_000).contains(&(terms.work() - before)));
    assert_eq!(terms.sample(low), terms.sample(sums[0]) & 0xffff_ffff);
}
