//! What an outline holds. Traces store these types, so none of them may change.

use serde::{Deserialize, Serialize};

use crate::address::FileAddress;

/// What it takes to relate a binary's code to its source, without the binary.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outline {
    /// One for each of [`crate::Binary::files`], then those that only declare inlined functions.
    pub files: Vec<FileFacts>,
    /// Where the compiler found the project's headers.
    pub folders: Vec<String>,
    /// One for each of [`crate::Binary::functions`].
    pub bodies: Vec<Body>,
    pub inlined: Vec<Inlined>,
    /// Pairs of a file and a line whose only code is clean-up, or a check that the compiler added.
    pub added_lines: Vec<(u32, u32)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileFacts {
    /// Where it was when the outline was made, or else what DWARF says.
    pub path: String,
    /// The path that the compiler opened.
    pub name: String,
    pub content: Content,
}

/// What a source file held when it was compiled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Content {
    Unknown,
    /// The compiler's word, or that of a file older than the binary.
    Md5([u8; 16]),
    /// The file was written after the binary, and then had this digest.
    Later([u8; 16]),
}

/// A position in a source file. Lines and columns count from 1, and 0 is unknown.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Place {
    pub file: u32,
    pub line: u32,
    pub column: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Compiler {
    #[default]
    Other,
    Gcc,
    Clang,
    Rustc,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Language {
    #[default]
    Other,
    C,
    Cpp,
    Rust,
}

/// One function of the binary.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Body {
    pub compiler: Compiler,
    pub language: Language,
    /// Whether there is evidence that it was compiled without optimisation.
    pub is_plain: bool,
    /// Whether the compiler wrote it, as it does an implicit destructor.
    pub is_artificial: bool,
    /// The line that declares it, or 0.
    pub declared: u32,
    /// By address. The forks in a toolchain's files are left out.
    pub forks: Vec<Fork>,
    /// By address. Only a plain body with forks has them.
    pub blocks: Vec<Block>,
}

/// Straight-line code, which ends at a fork at the latest.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Block {
    /// Where its instructions come from, in their order and without repeats.
    pub places: Vec<Place>,
    /// The blocks that can follow: behind a fork, one for each of its ways.
    pub next: Vec<u32>,
    /// The fork that ends it, in [`Body::forks`].
    pub fork: Option<u32>,
    /// Whether it calls a function or writes to memory.
    pub has_effect: bool,
    /// Whether it does nothing but go on.
    pub is_bare: bool,
}

/// An instruction that goes one way or another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fork {
    pub address: FileAddress,
    pub kind: ForkKind,
    pub place: Place,
    /// Tells the inlined copies in one body apart; 0 is the function's own code.
    pub copy: u32,
    /// The function in [`Outline::inlined`] that the copy is of.
    pub inlined: Option<u32>,
    /// What holds on way 0.
    pub test: Option<Test>,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ForkKind {
    /// A conditional [`crate::Branch`], whose outcomes are its ways.
    Jump,
    /// A jump table, whose outcomes are its ways.
    Table,
    /// A conditional move. Way 0 makes it.
    Move,
    /// An instruction that stores a comparison as 1, on way 0, or as 0.
    Set,
    /// Where clang stores the last operand of `&&` or `||`. Way 0 stores true.
    Operand,
}

impl ForkKind {
    /// Whether control goes on to the same place either way.
    pub fn is_value(self) -> bool {
        matches!(self, Self::Move | Self::Set | Self::Operand)
    }
}

/// What the machine code alone says of why a fork is there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Origin {
    Unknown,
    /// It tests a flag that only ever gets constants, or the stored result of `&&` or `||`.
    Flag,
    /// A check or clean-up that the compiler added.
    Added,
}

/// A comparison of numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Test {
    pub relation: Relation,
    /// The right side, if it is a constant.
    pub constant: Option<i64>,
    /// Whether the left side is the lowest bit of a byte, which is how LLVM tests a `bool`.
    pub is_bool: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Relation {
    Equal,
    Unequal,
    Less,
    NotLess,
    Greater,
    NotGreater,
}

impl Relation {
    /// What holds of the two sides in the other order.
    pub fn mirrored(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::Greater => Self::Less,
            Self::NotLess => Self::NotGreater,
            Self::NotGreater => Self::NotLess,
            equality => equality,
        }
    }

    pub fn negated(self) -> Self {
        match self {
            Self::Equal => Self::Unequal,
            Self::Unequal => Self::Equal,
            Self::Less => Self::NotLess,
            Self::NotLess => Self::Less,
            Self::Greater => Self::NotGreater,
            Self::NotGreater => Self::Greater,
        }
    }
}

/// A function of which the compiler put copies into others.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Inlined {
    pub name: String,
    pub file: u32,
    pub line: u32,
}

/// The numbers of what a run counts besides outcomes and lines: the calls of each function, then
/// those of each inlined function, then both ways of each fork that yields a value.
impl Outline {
    pub fn inlined_tally(&self, inlined: u32) -> u32 {
        self.bodies.len() as u32 + inlined
    }

    /// Each fork that yields a value, with the tally of its way 0.
    pub fn value_tallies(&self) -> impl Iterator<Item = (&Fork, u32)> {
        let forks = self.bodies.iter().flat_map(|body| &body.forks);
        let first = self.inlined_tally(self.inlined.len() as u32);
        forks
            .filter(|fork| fork.kind.is_value())
            .zip((first..).step_by(2))
    }

    pub fn tallies(&self) -> u32 {
        self.inlined_tally(self.inlined.len() as u32) + 2 * self.value_tallies().count() as u32
    }

    /// Whether every index in it names something, for a binary of so many files and functions.
    pub fn fits(&self, files: usize, functions: usize) -> bool {
        let within = |index: u32, length: usize| (index as usize) < length;
        let body_fits = |body: &Body| {
            let mut ends = body.blocks.iter().filter_map(|block| block.fork);
            let has_ways = |block: &Block| block.fork.is_none() || !block.next.is_empty();
            let mut next = body.blocks.iter().flat_map(|block| &block.next);
            let ends_fit = (0..body.forks.len() as u32).all(|fork| ends.next() == Some(fork));
            (body.blocks.is_empty() || ends_fit && ends.next().is_none())
                && body.blocks.iter().all(has_ways)
                && next.all(|&block| within(block, body.blocks.len()))
                && body.forks.iter().all(|fork| {
                    within(fork.place.file, files)
                        && (fork.inlined).is_none_or(|index| within(index, self.inlined.len()))
                })
        };
        self.files.len() >= files
            && self.bodies.len() == functions
            && self.bodies.iter().all(body_fits)
            && (self.inlined.iter()).all(|inlined| within(inlined.file, self.files.len()))
    }
}
