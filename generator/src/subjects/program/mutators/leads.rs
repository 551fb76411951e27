//! The inputs that a program has been seen to ask for by itself, and changes to those.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::num::NonZeroU32;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pathlode_tracer::format::{FailingCall, Input, InputKind};
use rand::RngExt;
use rand::seq::{IndexedRandom, IteratorRandom};

use super::options::KnownOption;
use super::{Dictionary, arguments, bytes, pick};
use crate::Random;
use crate::subjects::program::executor::{Survey, Wanted};
use crate::subjects::program::input::{Part, ProgramInput, Varied, is_harmless};

const MAX_FILES: usize = 48;
const MAX_PARTS: usize = 12;
const LONGEST_PATH: usize = 120;
const MAX_VARIABLES: usize = 256;
/// The starts of the names that belong to the loader, the runtimes and the test runner.
#[rustfmt::skip]
const RESERVED: [&str; 14] = [
    "LD_", "GLIBC_", "MALLOC_", "GCOV_", "LLVM_", "PATHLODE_", "RUST_BACKTRACE", "RUST_LIB_BACKTRACE",
    "RUST_MIN_STACK", "ASAN_", "LSAN_", "MSAN_", "TSAN_", "UBSAN_",
];
const RESERVED_NAMES: [&str; 4] = ["PATH", "PWD", "TMPDIR", "LC_ALL"];
/// What a new variable is given first.
pub(crate) const FIRST_VALUES: [&str; 3] = ["1", "", "a"];
const HOME: &str = "HOME";

#[derive(Default)]
pub(crate) struct Leads {
    stdin: bool,
    files: Vec<Wanted>,
    /// Those that the program reads, whether they are varied or not.
    pub variables: Vec<OsString>,
    /// The last call of each kind that has been seen.
    calls: Vec<FailingCall>,
    looks_at_home: bool,
    /// The hidden files that it has found there.
    pub at_home: BTreeSet<PathBuf>,
    /// The paths outside the test's folder that it did not find.
    pub beyond_reach: BTreeSet<PathBuf>,
    /// The libraries that it has opened.
    pub loaded: BTreeSet<PathBuf>,
}

fn is_free(name: &OsStr) -> bool {
    name.to_str().is_some_and(|name| {
        let is_reserved =
            RESERVED.iter().any(|it| name.starts_with(it)) || RESERVED_NAMES.contains(&name);
        !name.is_empty()
            && !is_reserved
            && name
                .bytes()
                .all(|it| it.is_ascii_alphanumeric() || it == b'_')
    })
}

/// `input` with a file or folder there, unless that is in the way of another or has a strange name.
fn with_file(input: &ProgramInput, wanted: &Wanted, bytes: Vec<u8>) -> Option<ProgramInput> {
    // A suite may be checked out where letter case does not count.
    let lower = |path: &Path| PathBuf::from(path.as_os_str().to_ascii_lowercase());
    let (path, is_plain) = (lower(&wanted.path), |name: &OsStr| {
        is_harmless(name.as_bytes()) && !name.as_bytes().starts_with(b".git")
    });
    let clashes = |part: &Part| {
        let own = lower(part.path());
        !part.is_stdin()
            && (own.starts_with(&path)
                || path.starts_with(&own) && part.about.kind != InputKind::Folder)
    };
    let fits =
        (1..=LONGEST_PATH).contains(&path.as_os_str().len()) && input.parts.len() < MAX_PARTS;
    (fits && path.iter().all(is_plain) && !input.parts.iter().any(clashes)).then_some(())?;
    let mut changed = input.clone();
    if wanted.is_folder {
        let (kind, mode) = (InputKind::Folder, 0o755);
        (changed.parts).push(Part::new(Input {
            kind,
            mode,
            ..Input::file(&wanted.path, Vec::new())
        }));
    }
    let path = if wanted.is_folder {
        wanted.path.join("a")
    } else {
        wanted.path.clone()
    };
    changed.parts.push(Part::new(Input::file(path, bytes)));
    Some(changed)
}

fn some_text(dictionary: &Dictionary, random: &mut Random) -> Vec<u8> {
    [
        dictionary.word(random),
        pick([b"=", b" "], random),
        dictionary.word(random),
        b"\n",
    ]
    .concat()
}

impl Leads {
    /// Takes in a survey of `input`. Gives that with each thing that is asked for the first time.
    pub(crate) fn follow(
        &mut self,
        (input, survey): (&ProgramInput, &Survey),
        varied: Varied,
        dictionary: &Dictionary,
        random: &mut Random,
    ) -> Vec<ProgramInput> {
        let mut inputs = Vec::new();
        if survey.reads_stdin
            && input.stdin().is_none()
            && !std::mem::replace(&mut self.stdin, true)
        {
            inputs.push(input.with_stdin(some_text(dictionary, random)));
        }
        for wanted in &survey.missing {
            if self.files.len() < MAX_FILES
                && !self.files.contains(wanted)
                && let Some(changed) = with_file(input, wanted, some_text(dictionary, random))
            {
                self.files.push(wanted.clone());
                inputs.push(changed);
            }
        }
        for name in survey.variables.iter().filter(|it| is_free(it)) {
            if self.variables.len() < MAX_VARIABLES && !self.variables.contains(name) {
                self.variables.push(name.clone());
                let values = FIRST_VALUES.iter().filter(|_| varied.variables);
                inputs
                    .extend(values.filter_map(|value| input.with_variable(name, value.as_bytes())));
            }
        }
        // The test's folder becomes the home of a program that looks for a file there.
        let home = std::env::home_dir().filter(|_| survey.variables.iter().any(|it| it == HOME));
        let is_at_home = |path: &PathBuf| home.as_ref().is_some_and(|it| path.starts_with(it));
        for (path, is_there) in &survey.elsewhere {
            let inside = home.as_ref().and_then(|it| path.strip_prefix(it).ok());
            // The project itself may lie there.
            if inside.is_some_and(|it| !is_there || it.as_os_str().as_bytes().starts_with(b".")) {
                self.at_home
                    .extend((*is_there && path.is_file()).then(|| path.clone()));
                if !std::mem::replace(&mut self.looks_at_home, true) {
                    inputs.extend(input.with_variable(HOME.as_ref(), b"."));
                }
            }
        }
        let missing = survey
            .elsewhere
            .iter()
            .filter(|it| !it.1 && !is_at_home(&it.0));
        let room = MAX_VARIABLES.saturating_sub(self.beyond_reach.len());
        self.beyond_reach
            .extend(missing.take(room).map(|it| it.0.clone()));
        self.loaded.extend(survey.loaded.iter().cloned());
        for &(call, ..) in survey.calls.iter().filter(|_| varied.faults) {
            match self.calls.iter_mut().find(|it| it.kind == call.kind) {
                Some(last) => last.number = last.number.max(call.number),
                None => self.calls.push(call),
            }
        }
        inputs
    }

    /// `input` with its own folder as its home, if it would look into the user's.
    pub(crate) fn with_own_home(
        &self,
        input: &ProgramInput,
        is_given: bool,
    ) -> Option<ProgramInput> {
        let has_one = input.surroundings.variables.iter().any(|it| it.0 == HOME);
        let may_change = !is_given || self.at_home.is_empty();
        (self.looks_at_home && !has_one && may_change)
            .then(|| input.with_variable(HOME.as_ref(), b"."))?
    }

    /// Whether the search has added this part to some input, so that a test may do without it.
    pub(super) fn has_added(&self, part: &Part) -> bool {
        match part.is_stdin() {
            true => self.stdin,
            false => self
                .files
                .iter()
                .any(|it| part.path().starts_with(&it.path)),
        }
    }

    /// Now and then gives `input` with another file, variable or fault.
    pub(super) fn mutate(
        &self,
        input: &ProgramInput,
        (varied, options): (Varied, &[KnownOption]),
        dictionary: &Dictionary,
        random: &mut Random,
    ) -> Option<ProgramInput> {
        let has_variables = varied.variables && !self.variables.is_empty();
        if !self.stdin && self.files.is_empty() && !has_variables && self.calls.is_empty() {
            return None;
        }
        let is_set = !input.surroundings.variables.is_empty();
        match random.random_range(0..100) {
            0 if self.stdin && input.stdin().is_none() => {
                Some(input.with_stdin(some_text(dictionary, random)))
            }
            1 | 2 => with_file(
                input,
                self.files.choose(random)?,
                some_text(dictionary, random),
            ),
            3..7 => self.change_fault(input, random),
            7..12 if has_variables => self.change_variable(input, options, dictionary, random),
            12..32 if has_variables && is_set => {
                self.change_variable(input, options, dictionary, random)
            }
            // A run seldom gets far past a fault.
            50.. if varied.faults && !input.surroundings.faults.is_empty() => {
                let mut sound = input.clone();
                Arc::make_mut(&mut sound.surroundings).faults.pop();
                random
                    .random::<bool>()
                    .then_some(sound.clone())
                    .or_else(|| self.change_fault(&sound, random))
            }
            _ => None,
        }
    }

    fn change_fault(&self, input: &ProgramInput, random: &mut Random) -> Option<ProgramInput> {
        let last = self.calls.choose(random)?;
        let most =
            (2u32 << random.random_range(0..=last.number.ilog2().min(30))).min(last.number.get());
        let number = NonZeroU32::new(random.random_range(1..=most))?;
        input.with_fault(FailingCall { number, ..*last })
    }

    fn change_variable(
        &self,
        input: &ProgramInput,
        options: &[KnownOption],
        dictionary: &Dictionary,
        random: &mut Random,
    ) -> Option<ProgramInput> {
        let set = input
            .surroundings
            .variables
            .iter()
            .filter(|it| is_free(&it.0))
            .choose(random);
        let (name, mut value) = match set.filter(|_| random.random_ratio(3, 4)) {
            Some((name, value)) => (name, value.clone().into_vec()),
            None => (self.variables.choose(random)?, Vec::new()),
        };
        match (random.random_range(0..8), options.choose(random)) {
            // Many programs take options from a variable.
            (0 | 1, Some(option)) => {
                value.extend((!value.is_empty()).then_some(b' '));
                value.extend(&option.name);
            }
            (0..4, _) => value = arguments::value(input, dictionary, random),
            _ => bytes::mutate(&mut value, dictionary, random),
        }
        input.with_variable(name, &value)
    }
}
