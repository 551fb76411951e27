//! What is known of a Rust file once it is parsed. All positions are offsets into its text.

use std::ops::Range;

use pathlode_binary::outline::Relation;

use crate::map::Sense;

pub(super) type Span = Range<usize>;

#[derive(Default)]
pub(super) struct Parsed {
    /// Of those that start together, the one that is decided first comes first.
    pub sites: Vec<Site>,
    /// By start.
    pub functions: Vec<Function>,
    pub macros: Vec<Macro>,
    /// By start.
    pub calls: Vec<Call>,
    pub gates: Vec<Gate>,
    pub modules: Vec<Module>,
    /// Where statements and their like start: the places that are expected to have code.
    pub steps: Vec<usize>,
    /// What the parser did not understand, outside macros.
    pub errors: Vec<Span>,
}

/// A decision that the source makes.
pub(super) struct Site {
    pub kind: Kind,
    /// Where it is reported.
    pub start: usize,
    pub text: String,
    /// Where its forks are.
    pub anchors: Vec<Span>,
    /// What may run between its forks.
    pub head: Vec<Span>,
    /// The true one first, or those of a `match`.
    pub arms: Vec<Arm>,
    pub around: Around,
}

#[derive(Clone, Default)]
pub(super) struct Around {
    /// The function, or the rule of a macro.
    pub home: Span,
    /// The innermost loop.
    pub repeated: Option<Span>,
    pub is_in_rule: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// An expression of type `bool`.
    Test { form: Form, is_negated: bool },
    /// `for` or `?`, which test an enum of the library. This arm is that of its variant 0.
    Variant { zero: usize },
    /// `match` or `let`. It is open if a macro scatters its forks: the macro's caller supplies a
    /// part of a pattern, or the value is a macro call.
    Patterns { is_open: bool },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Comparison(Relation),
    /// It has forks of its own at its start, as a macro call or a `match` has.
    Compound,
    /// `cfg!`, a literal, or what `assert!` tests, none of which rustc's own coverage counts.
    Uncounted,
    /// A comparison with `true` or `false`, which the compiler rewrites.
    Rewritten,
    Value,
}

#[derive(Clone)]
pub(super) struct Arm {
    pub sense: Sense,
    pub pattern: Span,
    pub guard: Span,
    pub target: Target,
}

/// Where an outcome leads.
#[derive(Clone, Default)]
pub(super) struct Target {
    /// What only it runs. If that is nothing, this is empty and lies where control goes on.
    pub body: Span,
    pub exit: Exit,
    /// Where its first statement is, if that is a jump.
    pub jump: Option<usize>,
}

/// How a target is left if it has no code.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Exit {
    Falls,
    Continues,
    /// It leaves the innermost loop.
    Leaves,
    #[default]
    Unknown,
}

pub(super) struct Function {
    pub span: Span,
    /// `None` for a closure or an `async` block.
    pub name: Option<String>,
    /// With the modules and the type around it in its file.
    pub path: String,
    pub body: usize,
    pub is_async: bool,
    pub is_in_macro: bool,
}

/// A `macro_rules!`.
pub(super) struct Macro {
    pub name: String,
    pub span: Span,
    /// For each rule, the macros that it calls.
    pub rules: Vec<Vec<String>>,
    pub has_repetition: bool,
}

/// A call of a macro.
pub(super) struct Call {
    pub span: Span,
    /// Its own, then those called in its arguments.
    pub names: Vec<String>,
    /// The pattern of a `matches!`.
    pub pattern: Span,
    pub is_in_macro: bool,
}

/// Code that an attribute may leave out.
pub(super) struct Gate {
    pub span: Span,
    /// The predicate of a `cfg`, without blanks. Another attribute may do anything.
    pub predicate: Option<String>,
}

/// A `mod name;`.
pub(super) struct Module {
    pub start: usize,
    /// The inline modules around it, and its name.
    pub path: Vec<String>,
}

impl Parsed {
    pub(super) fn macro_at(&self, offset: usize) -> Option<&Macro> {
        self.macros.iter().find(|it| it.span.contains(&offset))
    }

    /// The calls around `offset`, the innermost first.
    pub(super) fn calls_at(&self, offset: usize) -> impl Iterator<Item = &Call> {
        let before = &self.calls[..self.calls.partition_point(|it| it.span.start <= offset)];
        let outermost = before.iter().rposition(|it| !it.is_in_macro).unwrap_or(0);
        let calls = before[outermost..].iter().rev();
        calls.filter(move |it| it.span.contains(&offset))
    }
}
