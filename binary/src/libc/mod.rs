//! What is known of the functions of the C library and of the compilers' runtimes.
//!
//! A name that is not in the table is unknown, and may do anything.

mod table;

use std::sync::LazyLock;

use iced_x86::Register;
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Facts {
    pub control: ControlEffect,
    pub state: StateUse,
    pub hazard: Option<Hazard>,
    pub writes: Writes,
    pub compares: Option<BytesCall>,
}

/// What a call can do to the flow of control.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ControlEffect {
    /// It returns, and runs no code of the program.
    Returns,
    /// It may call the program's functions, or throw.
    CallsBack,
    /// It never returns, and runs no more of the program.
    Ends,
    /// It never returns, but may run handlers.
    Exits,
    /// It may return again later, as `setjmp` does.
    ReturnsTwice,
}

/// What a call has to do with anything but its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StateUse {
    /// It leaves nothing that a later call could observe, output aside.
    Stateless,
    Stateful,
    /// Its results differ from one day, or one machine, to the next.
    Changeable,
}

/// A way in which a call changes the rules for the code that runs after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hazard {
    /// A thread, a signal handler or another process may write to memory at any time.
    Concurrency,
    /// A signal handler may run at any time, and resume an instruction that has crashed.
    Signals,
    /// Any page may be shared, or be replaced by another.
    Mapping,
    /// A function of which nothing is known may be one that returns twice.
    ReturningTwice,
    /// Floats may round otherwise, or be flushed to zero.
    FloatMode,
    /// Characters and numbers may be read otherwise than in the C locale.
    Locale,
    /// Constants may become writable.
    Protection,
    /// The code that runs may not be that of the file.
    ChangingCode,
    /// Nothing is known of it.
    Unknown,
}

impl Hazard {
    /// This one, and those that it may amount to.
    pub fn implied(&self) -> &[Hazard] {
        match self {
            Self::Unknown => &[
                Self::Unknown,
                Self::Signals,
                Self::Concurrency,
                Self::FloatMode,
                Self::Locale,
            ],
            Self::Signals => &[Self::Signals, Self::Concurrency],
            Self::Mapping => &[Self::Concurrency, Self::Protection],
            _ => std::slice::from_ref(self),
        }
    }
}

/// What a call writes of its caller's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Writes {
    /// Whatever its prototype allows.
    AsDeclared,
    Nothing,
    /// One buffer, which it may copy from a source.
    Buffer {
        destination: Register,
        length: Length,
        source: Option<Register>,
    },
    /// What the arguments from this position on point to, as `scanf` does.
    Arguments(usize),
}

/// How many bytes a write covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Length {
    Fixed(u64),
    /// A register counts items of this size.
    Counted(Register, u8),
    /// The call returns the number of bytes.
    Returned,
    /// The call returns a number of items, whose size is in this register.
    ReturnedItems(Register),
    /// Up to the NUL that the call leaves there, within the size in the register if there is one.
    Text(Option<Register>),
    /// As `Text`, unless the call returns null.
    Line,
    /// This many bytes if the call changes any of them, else none.
    IfChanged(u64),
}

/// How a function compares two pieces of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BytesCall {
    /// The operands end at a NUL.
    pub terminated: bool,
    /// The third argument limits their length.
    pub bounded: bool,
    pub ignores_case: bool,
    /// It looks for the right operand anywhere in the left, so zero does not mean equal.
    pub searches: bool,
}

impl Length {
    pub fn fixed(self) -> Option<u64> {
        match self {
            Self::Fixed(bytes) => Some(bytes),
            _ => None,
        }
    }
}

impl ControlEffect {
    pub fn never_returns(self) -> bool {
        matches!(self, Self::Ends | Self::Exits)
    }
}

static BY_NAME: LazyLock<FxHashMap<&str, Facts>> = LazyLock::new(|| table::entries().collect());

/// What is known of the function with this linker name.
pub fn facts(symbol: &str) -> Facts {
    let listed = || BY_NAME.get(symbol).or(BY_NAME.get(plain_name(symbol)));
    listed()
        .copied()
        .or_else(|| table::by_pattern(symbol))
        .unwrap_or(table::UNKNOWN)
}

/// The standard's name for a checked, large-file, unlocked or newer variant that glibc's headers
/// substitute.
pub fn plain_name(symbol: &str) -> &str {
    let checked = symbol
        .strip_prefix("__")
        .and_then(|name| name.strip_suffix("_chk"));
    let name = checked
        .or(symbol.strip_prefix("__isoc99_"))
        .or(symbol.strip_prefix("__isoc23_"))
        .unwrap_or(symbol);
    name.trim_end_matches("64").trim_end_matches("_unlocked")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_is_listed_twice() {
        assert_eq!(table::entries().count(), BY_NAME.len());
    }

    #[test]
    fn a_variant_has_the_facts_of_the_standard_function() {
        for (variant, standard) in [
            ("__isoc23_sscanf", "sscanf"),
            ("__longjmp_chk", "longjmp"),
            ("__fgets_unlocked_chk", "fgets"),
            ("mmap64", "mmap"),
            ("sqrtf", "sqrt"),
        ] {
            assert_ne!(facts(standard), table::UNKNOWN);
            assert_eq!(facts(variant), facts(standard), "{variant}");
        }
    }
}
