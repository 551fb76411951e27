//! The expressions of a file, in one form for C, C++ and Rust. Offsets are those of its text.

use std::ops::Range;

/// How deep an expression is followed. What lies deeper is [`Form::Unknown`].
pub(crate) const DEEPEST: usize = 100;

const OPERATORS: [&str; 18] = [
    "+", "-", "*", "/", "%", "<<", ">>", "&", "|", "^", "&&", "||", "==", "!=", "<", "<=", ">",
    ">=",
];

/// An expression that is part of no other.
#[derive(Debug)]
pub struct Statement {
    /// Where a compiler puts its code.
    pub span: Range<usize>,
    /// The lambdas and closures in it, whose code is other functions'.
    pub holes: Vec<Range<usize>>,
    pub role: Role,
    pub expression: Expression,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The program would compile without it.
    Effect,
    /// Its function returns it, and names the type.
    Result,
    Other,
}

#[derive(Debug)]
pub struct Expression {
    pub span: Range<usize>,
    /// With the parentheses around it.
    pub outer: Range<usize>,
    /// Where a compiler puts the code of its own operation.
    pub anchors: Vec<usize>,
    /// Whether `span` holds no more than it, as it may where a macro has a part.
    pub is_written: bool,
    pub form: Form,
    pub parts: Vec<Expression>,
}

#[derive(Debug, PartialEq)]
pub enum Form {
    Number(i64),
    Truth(bool),
    Name(String),
    /// Each of these three has two parts. A step's second is a 1 that is not written.
    Binary(Sign),
    Update(Sign),
    Step(Sign),
    /// Also the initialisation of a variable that may change.
    Assign,
    Not,
    Cast,
    /// Its first part is what it calls.
    Call,
    /// It has no effect of its own, like a member, an element or a choice.
    Access,
    Unknown,
}

/// An operator, without the `=` of an update or the second half of a step.
#[derive(Clone, Debug, PartialEq)]
pub struct Sign {
    pub text: &'static str,
    /// All of it, or the use of the macro that has it.
    pub span: Range<usize>,
}

impl Sign {
    pub(crate) fn new(text: &str, span: Range<usize>) -> Option<Self> {
        let text = OPERATORS.into_iter().find(|it| *it == text)?;
        Some(Self { text, span })
    }
}

impl Expression {
    pub(crate) fn new(span: Range<usize>, form: Form, parts: Vec<Self>) -> Self {
        Self {
            outer: span.clone(),
            span,
            anchors: Vec::new(),
            is_written: false,
            form,
            parts,
        }
    }

    /// Without the casts around it.
    pub fn uncast(&self) -> &Self {
        match (&self.form, &self.parts[..]) {
            (Form::Cast, [inner]) => inner.uncast(),
            _ => self,
        }
    }

    /// Whether it or any part of it is so.
    pub fn any(&self, is_so: &impl Fn(&Self) -> bool) -> bool {
        is_so(self) || self.parts.iter().any(|part| part.any(is_so))
    }

    /// Whether the source shows anything that it does besides giving a value.
    pub fn has_effects(&self) -> bool {
        use Form::{Assign, Call, Step, Unknown, Update};
        self.any(&|it| matches!(it.form, Update(_) | Step(_) | Assign | Call | Unknown))
    }
}

/// Every node of a tree, each before its children.
pub(crate) fn nodes(root: tree_sitter::Node<'_>) -> impl Iterator<Item = Visit<'_>> {
    let (mut cursor, mut above, mut is_done) = (root.walk(), Vec::new(), false);
    std::iter::from_fn(move || {
        let visit = (!is_done).then(|| Visit {
            node: cursor.node(),
            field: cursor.field_name().unwrap_or_default(),
            parent: above.last().copied().unwrap_or(root),
        })?;
        if cursor.goto_first_child() {
            above.push(visit.node);
            return Some(visit);
        }
        while !is_done && !cursor.goto_next_sibling() {
            is_done = !cursor.goto_parent();
            above.pop();
        }
        Some(visit)
    })
}

#[derive(Clone, Copy)]
pub(crate) struct Visit<'t> {
    pub node: tree_sitter::Node<'t>,
    /// What it is to its parent.
    pub field: &'t str,
    pub parent: tree_sitter::Node<'t>,
}
