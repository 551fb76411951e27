//! What a test is given besides its arguments and its data: variables, and calls that fail.
//!
//! The order of fields and variants is part of the stored format.

use std::ffi::OsString;
use std::fmt;
use std::num::NonZeroU32;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// The `set_env` and `inject_faults` of a suite's row.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Surroundings {
    /// Names and values.
    pub variables: Vec<(OsString, OsString)>,
    pub faults: Vec<FailingCall>,
}

impl Surroundings {
    /// As many as `preload/faults.c` holds.
    pub const MAX_FAULTS: usize = 64;

    pub fn is_empty(&self) -> bool {
        self.variables.is_empty() && self.faults.is_empty()
    }

    /// `NAME=value` for each variable.
    pub fn assignments(&self) -> Vec<OsString> {
        let join = |(name, value): &(OsString, OsString)| [&**name, value].join("=".as_ref());
        self.variables.iter().map(join).collect()
    }

    /// Such as `alloc:3 write:1`.
    pub fn fault_words(&self) -> String {
        Vec::from_iter(self.faults.iter().map(FailingCall::to_string)).join(" ")
    }
}

/// One of a program's calls of the C library.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FailingCall {
    pub kind: CallKind,
    /// Its place among the calls of its kind.
    pub number: NonZeroU32,
}

/// `preload/faults.c` lists the functions of each kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum CallKind {
    Alloc,
    Open,
    Read,
    ShortRead,
    Write,
    ShortWrite,
    Close,
    File,
}

const NAMES: [(CallKind, &str); 8] = [
    (CallKind::Alloc, "alloc"),
    (CallKind::Open, "open"),
    (CallKind::Read, "read"),
    (CallKind::ShortRead, "short-read"),
    (CallKind::Write, "write"),
    (CallKind::ShortWrite, "short-write"),
    (CallKind::Close, "close"),
    (CallKind::File, "file"),
];

impl CallKind {
    pub fn named(name: &str) -> Option<Self> {
        let found = NAMES.iter().find(|it| it.1.eq_ignore_ascii_case(name));
        found.map(|it| it.0)
    }
}

impl fmt::Display for FailingCall {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}", NAMES[self.kind as usize].1, self.number)
    }
}

impl FromStr for FailingCall {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        let parse = || {
            let (kind, number) = word.split_once(':')?;
            Some(Self {
                kind: CallKind::named(kind)?,
                number: number.parse().ok()?,
            })
        };
        parse().ok_or_else(|| {
            let kinds = NAMES.map(|it| it.1).join(", ");
            format!(
                "`{word}` names no call: write KIND:N, with N from 1 and one of the kinds {kinds}"
            )
        })
    }
}
