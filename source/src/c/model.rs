//! The tests that a C or C++ file makes. Offsets are those of the file as it is written.

use std::ops::Range;

use pathlode_binary::outline::Relation;

use crate::decision::Member;

/// A test that is not made of others with `&&` or `||`, or a `switch`.
pub(super) struct Site {
    /// Where it starts, or where the macro that has it is used.
    pub start: usize,
    /// Tells it from the others that start there.
    pub ordinal: u32,
    pub text: String,
    /// Where a compiler may put its jumps: the head of its statement.
    pub extent: Range<usize>,
    /// Where a compiler most likely does.
    pub anchors: Vec<usize>,
    pub is_in_macro: bool,
    /// The function that has it, in [`Parsed::functions`].
    pub function: usize,
    /// Its place in the code of gcc and of clang.
    pub order: [u32; 2],
    pub kind: Kind,
    pub member: Option<Member>,
}

pub(super) enum Kind {
    Leaf(Leaf),
    Switch(Vec<Label>),
}

#[derive(Default)]
pub(super) struct Leaf {
    /// Where it leads if true and if false, in [`Parsed::goals`].
    pub goals: [usize; 2],
    /// What it compares, if that is plain.
    pub comparison: Option<Comparison>,
    /// Whether an odd number of `!` stands before it.
    pub is_negated: bool,
    /// Whether a flag could be all that it tests.
    pub may_be_flag: bool,
    /// Whether it is the last operand of `&&` or `||`, which clang may store and not jump on.
    pub is_last: bool,
    /// Whether clang always does.
    pub is_stored: bool,
    /// Whether it chooses between two constants, which takes no jump.
    pub is_selector: bool,
    /// The sites that decide it, if it is a `?:` or a hint around `&&` or `||`. A compiler may jump
    /// from those straight to its goals.
    pub parts: Range<usize>,
    /// Whether it is such a hint, which has no test of its own.
    pub is_hint: bool,
    /// Whether it is in an `assert`, and so the system's. It still takes its fork, if it has one.
    pub is_asserted: bool,
    /// Whether it is only an arm of a `?:` that is tested, and no condition itself.
    pub is_arm: bool,
}

/// It leaves out any `!` in front.
#[derive(Clone, Copy)]
pub(super) struct Comparison {
    /// With any constant on the right.
    pub relation: Relation,
    pub constant: Constant,
    /// Whether the source has an operator, which C++ may turn into a call.
    pub is_written: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Constant {
    Absent,
    /// One side is a name that may be a constant's.
    Named,
    Unknown,
    Value(i64),
}

/// What runs after a test.
#[derive(Clone, Default)]
pub(super) struct Goal {
    /// The sites of the operand of `&&` or `||` that comes next.
    pub operand: Range<usize>,
    /// The statement that comes next, if its place tells it from the test.
    pub region: Option<Range<usize>>,
    /// The arm of `?:` that comes next, likewise.
    pub arm: Option<Range<usize>>,
    /// Whether it is an arm of `?:`.
    pub is_arm: bool,
    /// Whether that `?:` is tested.
    pub is_tested: bool,
    /// Where a constant arm leads, in a `?:` that is tested.
    pub yields: Option<usize>,
    /// Of two goals of one test, unoptimised code has the lower first.
    pub rank: i64,
    /// Whether it is the body of a loop, which gcc puts above the test.
    pub is_above_in_gcc: bool,
    /// Whether gcc may put it elsewhere.
    pub may_move: bool,
    /// Whether clang may, behind the end of a variable that the head of a loop declares.
    pub may_move_in_clang: bool,
}

/// The labels in front of one statement of a `switch`, which lead to the same code.
pub(super) struct Label {
    pub text: String,
    pub is_default: bool,
    /// Up to the next label. Empty for a `default` that is not written.
    pub region: Range<usize>,
    pub may_move: bool,
}

#[derive(Default)]
pub(super) struct Parsed {
    pub sites: Vec<Site>,
    pub goals: Vec<Goal>,
    /// The last names of the functions and lambdas. The first stands for what is outside them all.
    pub functions: Vec<String>,
    /// Where the file could not be parsed.
    pub errors: Vec<Range<usize>>,
}
