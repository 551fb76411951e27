//! What a proof may take for granted of this binary.
//!
//! Whatever the engine relies on beyond the instructions goes through here. If the binary may break
//! it, the engine does without. If the binary cannot tell, it is assumed, and noted for the reason.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use pathlode_binary::address::FileAddress;
use pathlode_binary::libc::Hazard;
use pathlode_binary::survey::{Cause, Finding, Survey};
use pathlode_binary::{Binary, FunctionId};
use rustc_hash::FxHashSet;

use super::{Approximation, Engine, Setup};
use crate::{Limit, Term};

/// What a proof has relied on, and no look at the binary can establish.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Assumption {
    #[error("the C locale")]
    Locale,
    #[error("the default floating-point mode (round to nearest)")]
    FloatMode,
    #[error("no other thread or signal handler that writes its memory")]
    Alone,
    #[error("no signal handler that resumes a crash")]
    FinalCrashes,
    #[error("no interposed symbols")]
    OwnSymbols,
    #[error("a C library that does what its manual says")]
    Library,
    #[error("unseen code that keeps to the ABI")]
    Abi,
    #[error("no write out of bounds")]
    InBounds,
    #[error("no change to the loaded code and constants")]
    FixedImage,
    #[error("that pointers stay within live objects and calls keep to the ABI")]
    Provenance,
    #[error("that function pointers in globals keep their initial values")]
    Hooks,
}

#[derive(Default)]
pub(super) struct Trust {
    /// What the binary may do, each with the first evidence. Empty for a search.
    hazards: BTreeMap<Hazard, Finding>,
    /// Why nothing can be proved.
    refusal: Option<Limit>,
    is_library: bool,
    /// What a search takes to be constant besides the read-only segments.
    relro: Range<u64>,
    assumed: RefCell<BTreeSet<Assumption>>,
    /// The hazards that have cost the engine some knowledge.
    met: RefCell<BTreeSet<Hazard>>,
    /// The bytes outside the frames that have been read or written.
    touched: RefCell<FxHashSet<(Term, i64)>>,
}

impl Trust {
    pub(super) fn new(binary: &Binary, setup: &Setup, is_late: &dyn Fn() -> bool) -> Trust {
        let mut trust = Trust::default();
        if setup.approximation == Approximation::Under {
            trust.relro = binary.elf().relro();
            return trust;
        }
        let Some(survey) = binary.survey(is_late) else {
            trust.refusal = Some(Limit::Time);
            return trust;
        };
        let is_stubbed = |finding: &&Finding| match (&finding.cause, &finding.library) {
            (Cause::Import(name), None) => setup.stubs.iter().any(|stub| stub.name == *name),
            _ => false,
        };
        for finding in survey.hazards.iter().filter(|finding| !is_stubbed(finding)) {
            for &hazard in finding.hazard.implied() {
                trust
                    .hazards
                    .entry(hazard)
                    .or_insert_with(|| finding.clone());
            }
        }
        trust.refusal = trust
            .has(Hazard::ChangingCode)
            .then_some(Limit::ChangingCode);
        trust.is_library = binary.elf().is_library();
        if trust.has(Hazard::Unknown) || trust.has(Hazard::Protection) {
            trust.assumed.get_mut().insert(Assumption::FixedImage);
        }
        trust
    }

    pub(super) fn refusal(&self) -> Option<Limit> {
        self.refusal
    }

    pub(super) fn is_library(&self) -> bool {
        self.is_library
    }

    pub(super) fn has(&self, hazard: Hazard) -> bool {
        self.hazards.contains_key(&hazard)
    }

    pub(super) fn assume(&self, assumption: Assumption) {
        self.assumed.borrow_mut().insert(assumption);
    }

    /// Whether the binary is free of `hazard`. If not, the caller must do without.
    fn is_free_of(&self, hazard: Hazard) -> bool {
        if self.has(hazard) {
            self.met.borrow_mut().insert(hazard);
        }
        !self.has(hazard)
    }

    pub(super) fn has_c_locale(&self) -> bool {
        let is_free = self.is_free_of(Hazard::Locale);
        if is_free {
            self.assume(Assumption::Locale);
        }
        is_free
    }

    pub(super) fn has_default_float_mode(&self) -> bool {
        let is_free = self.is_free_of(Hazard::FloatMode);
        if is_free && self.is_library {
            self.assume(Assumption::FloatMode);
        }
        is_free
    }

    /// Whether an instruction that crashes ends the run.
    pub(super) fn are_crashes_final(&self) -> bool {
        let is_free = self.is_free_of(Hazard::Signals);
        if is_free && self.has(Hazard::Concurrency) {
            self.assume(Assumption::FinalCrashes);
        }
        is_free
    }

    /// Whether a call through a pointer, or of an unknown import, returns once at most.
    pub(super) fn do_unknown_calls_return_once(&self) -> bool {
        self.is_free_of(Hazard::ReturningTwice)
    }

    /// Whether memory outside the frames keeps its value from one access to the next.
    pub(super) fn has_memory_alone(&self) -> bool {
        self.is_free_of(Hazard::Concurrency)
    }

    /// Notes an access outside the frames. Only a read of what was accessed before relies on that.
    pub(super) fn note_access(&self, base: Term, offsets: Range<i64>, is_read: bool) {
        if self.is_library && !self.assumed.borrow().contains(&Assumption::Alone) {
            let mut touched = self.touched.borrow_mut();
            let again = offsets.filter(|&offset| !touched.insert((base, offset)));
            if again.count() > 0 && is_read {
                self.assume(Assumption::Alone);
            }
        }
    }
}

impl Engine {
    /// What the engine has assumed so far. Each of its proofs depends on all of it.
    pub fn assumptions(&self) -> Vec<Assumption> {
        self.trust.assumed.borrow().iter().copied().collect()
    }

    /// What the engine has had to do without, or why it has refused, in words.
    pub fn obstacles(&self) -> Vec<String> {
        let met = self.trust.met.borrow();
        let hazards = self
            .trust
            .hazards
            .iter()
            .filter(|(hazard, _)| met.contains(hazard) || **hazard == Hazard::ChangingCode);
        let effect = |(hazard, _): &(&Hazard, &Finding)| match hazard {
            Hazard::ChangingCode => "its instructions are unknown",
            Hazard::FloatMode => "the floating-point mode is unknown",
            Hazard::Locale => "the locale is unknown",
            Hazard::Protection => "constants may change",
            Hazard::Signals => "a crash may be resumed",
            Hazard::ReturningTwice => "any unknown call may return twice",
            _ => "memory may change at any time",
        };
        let hazards: Vec<_> = hazards.collect();
        let obstacles = hazards.chunk_by(|a, b| a.1 == b.1).map(|same| {
            let effects: Vec<&str> = same.iter().map(effect).collect();
            format!("{}, since {}", effects.join(" and "), same[0].1)
        });
        obstacles.collect()
    }

    /// Whether another thread or a signal handler may run at any time.
    pub fn is_shared(&self) -> bool {
        self.trust.has(Hazard::Concurrency)
    }

    /// Whether a function may run again while a call of it is under way.
    pub fn is_reentrant(&self, function: FunctionId) -> bool {
        let are_exports_called =
            self.trust.has(Hazard::Unknown) || !self.binary.other_libraries().is_empty();
        let mut known = self.reentrant.borrow_mut();
        *known.entry(function).or_insert_with(|| {
            let survey = self.binary.survey(&|| self.is_late());
            survey.is_none_or(|survey| survey.entries.is_reentrant(function, are_exports_called))
        })
    }

    /// Whether a reference by name reaches the binary's own definition. In a library, a weak one
    /// is there to be replaced, unless it is one of the equal copies of a C++ definition.
    pub(super) fn binds_to_own(&self, name: &str, definition: FileAddress) -> bool {
        if !self.trust.is_library {
            return true;
        }
        let is_weak = self
            .survey()
            .is_some_and(|survey| survey.weak.contains(&definition));
        let binds = !is_weak || name.starts_with("_Z");
        if binds {
            self.trust.assume(Assumption::OwnSymbols);
        }
        binds
    }

    /// Whether these bytes of the image are what the file and its relocations say, at all times.
    pub(super) fn is_fixed(&self, bytes: Range<u64>) -> bool {
        let segment = self.binary.elf().segment_at(FileAddress(bytes.start));
        let is_read_only =
            segment.is_some_and(|s| !s.writable && bytes.end - s.address.0 <= s.size);
        let Some(Survey { constants, .. }) = self.survey() else {
            return is_read_only
                || (self.trust.relro.contains(&bytes.start) && bytes.end <= self.trust.relro.end);
        };
        constants.is_slot(&self.binary, &bytes)
            || ((is_read_only || constants.is_data(&bytes))
                && self.trust.is_free_of(Hazard::Protection))
    }

    /// Only a proof needs it, and has made it before it starts.
    pub(super) fn survey(&self) -> Option<&Survey> {
        self.proves().then(|| self.binary.survey(&|| true))?
    }
}
