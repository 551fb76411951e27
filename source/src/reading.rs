//! What the reader of a language makes of the forks of unoptimised code.

use pathlode_binary::outline::Body;

use crate::decision::Member;
use crate::map::Sense;

/// The forks that one function, or one copy inlined into it, has in one file.
pub(crate) struct Forks<'a> {
    pub body: &'a Body,
    /// The name of the function whose code it is.
    pub function: &'a str,
    /// In [`Body::forks`], ascending. None is known to be added.
    pub indices: Vec<u32>,
}

/// A fork that is in neither list is one that the compiler added.
#[derive(Default)]
pub(crate) struct Reading {
    pub conditions: Vec<Read>,
    /// The forks that may be conditions, of which the sense is not known; each with any text.
    pub unsure: Vec<(u32, String)>,
}

/// One copy of a condition.
pub(crate) struct Read {
    pub line: u32,
    pub column: u32,
    /// Tells apart the conditions at one place, as those of a macro are.
    pub ordinal: u32,
    pub text: String,
    pub outcomes: Vec<(Sense, Ways)>,
    pub member: Option<Member>,
}

/// The pairs of a fork and a way that decide an outcome.
pub(crate) type Ways = Vec<(u32, u32)>;
