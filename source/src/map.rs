//! What one binary's code stands for in the source.

use std::fmt;

use pathlode_binary::address::FileAddress;

use crate::file::MappedFile;

/// It lists only what counts. A `file` indexes `files`, and so do those of the binary's table.
#[derive(Debug, Default)]
pub struct SourceMap {
    pub files: Vec<MappedFile>,
    pub functions: Vec<SourceFunction>,
    /// The file and declaring line of each function that has code, also where that line does not count.
    pub compiled: Vec<(u32, u32)>,
    /// By file and line.
    pub lines: Vec<SourceLine>,
    /// By file and key.
    pub conditions: Vec<Condition>,
    /// The pairs of a file and a line that have code, and that a comment leaves out.
    pub marked_lines: Vec<(u32, u32)>,
    /// Those that belong to a test, in a file that counts.
    pub case_lines: Vec<(u32, u32)>,
}

/// Something that a run counts, by its number in its module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Counter {
    Line(u32),
    Outcome(u32),
    /// The first tallies are the calls of the table's functions.
    Tally(u32),
}

/// One copy of a function: a template's instance, all its inlined copies, or none at all.
#[derive(Clone, Debug)]
pub struct SourceFunction {
    pub name: String,
    /// Equal for the copies of a function. With `file` and `declared`, it tells functions apart.
    pub last_name: String,
    pub file: u32,
    /// Where its code opens. An inlined function has only the line that declares it.
    pub line: u32,
    pub declared: u32,
    /// Absent if it was never compiled in.
    pub calls: Option<Counter>,
    pub is_inlined: bool,
}

#[derive(Clone, Debug)]
pub struct SourceLine {
    pub file: u32,
    pub line: u32,
    /// Its count is their sum. It has none if it was never compiled in.
    pub counters: Vec<Counter>,
    /// The line that declares its function, if that was never compiled in. Where another binary
    /// has the function, its code says better which lines count.
    pub absent_function: Option<u32>,
}

/// A test that the source makes, with all its copies in the binary.
#[derive(Clone, Debug)]
pub struct Condition {
    pub file: u32,
    pub key: ConditionKey,
    /// On one line; empty if it is not known.
    pub text: String,
    /// True and false, a `switch`'s labels, or else the ways of a jump.
    pub outcomes: Vec<Outcome>,
    /// Whether it is no condition but a jump that the compiler added, as `--all-code` lists them.
    pub is_added: bool,
    /// Known for C and C++. A hint around `&&` or `||` has none: its operands stand for it.
    pub member: Option<crate::decision::Member>,
}

/// In one version of one file, equal keys mean the same condition with the same outcomes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ConditionKey {
    pub line: u32,
    /// From 1, in bytes; 0 if it is not known.
    pub column: u32,
    pub(crate) ordinal: u32,
    /// 0 if the outcomes have senses. Else what tells the jump from others that may differ.
    pub(crate) shape: u64,
    pub(crate) outcomes: u32,
}

#[derive(Clone, Debug)]
pub struct Outcome {
    pub sense: Option<Sense>,
    /// Its count is their sum. A label that the compiler found unreachable has none.
    pub edges: Vec<Edge>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Sense {
    True,
    False,
    /// Such as `case 'a'`, `default`, or a `match` arm's pattern.
    Label(String),
}

impl fmt::Display for Sense {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::True => "true",
            Self::False => "false",
            Self::Label(label) => label,
        })
    }
}

/// One way out of one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge {
    pub address: FileAddress,
    pub way: u32,
    /// An outcome if the instruction is a branch, or a tally if it decides without a jump.
    pub counter: Counter,
}
