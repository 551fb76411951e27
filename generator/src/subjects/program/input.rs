//! What one run of a whole program is given: arguments, stdin and files.

use std::ffi::{OsStr, OsString};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::sync::Arc;

use pathlode_tracer::format::{FailingCall, Input, InputKind, Surroundings};
use pathlode_tracer::suite::{Case, RunAs};

use crate::subjects::bytes::buffer::{Buffer, Buffered};
use crate::{Error, Result};

/// The name that `@@` stands for.
pub(crate) const INPUT_FILE: &str = "input";
const PLACEHOLDER: &[u8] = b"@@";
const LONGEST_ARGUMENT: usize = 2048;
/// The most variables and faults that the search gives one input.
const MAX_VARIABLES: usize = 6;
const MAX_FAULTS: usize = 3;
/// What either adds to the size of an input, so that one which does without is preferred.
const SURROUNDINGS_SIZE: usize = 64;

/// Whether a made-up argument may be used. It must name nothing outside the test's folder, so that
/// the suite is self-contained, and mean nothing to a shell, to which some programs hand it on.
pub(super) fn is_harmless(argument: &[u8]) -> bool {
    let is_plain =
        |byte: &u8| byte.is_ascii_graphic() && !b"/~`$;&|<>(){}".contains(byte) || *byte == b' ';
    argument.len() <= LONGEST_ARGUMENT
        && argument.iter().all(is_plain)
        && !argument.windows(2).any(|pair| pair == b"..")
}

/// One input of a whole program. Copies share whatever they have not changed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct ProgramInput {
    /// Without `argv[0]`.
    pub arguments: Arc<Vec<OsString>>,
    /// Stdin first, if there is one, and then what the working folder holds.
    pub parts: Vec<Part>,
    pub surroundings: Arc<Surroundings>,
    /// The same in all inputs of one search.
    pub run_as: Arc<RunAs>,
}

/// What a search may change besides the data.
#[derive(Clone, Copy, Debug, Default)]
pub struct Varied {
    pub arguments: bool,
    pub variables: bool,
    pub faults: bool,
}

/// Stdin, a file, a folder or a symbolic link.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Part {
    /// Its kind, path, mode and time. It holds no bytes.
    pub about: Arc<Input>,
    pub bytes: Arc<Vec<u8>>,
}

impl Part {
    pub(crate) fn new(mut input: Input) -> Self {
        let bytes = Arc::new(std::mem::take(&mut input.bytes));
        Self {
            about: Arc::new(input),
            bytes,
        }
    }

    pub(crate) fn is_stdin(&self) -> bool {
        matches!(self.about.kind, InputKind::StdinFile | InputKind::StdinPipe)
    }

    /// Whether its bytes are for the search to choose.
    pub(crate) fn is_data(&self) -> bool {
        self.is_stdin() || self.about.kind == InputKind::File
    }

    /// Relative to the working folder; empty for stdin.
    pub(crate) fn path(&self) -> &Path {
        &self.about.path
    }

    fn whole(&self) -> Input {
        Input {
            bytes: self.bytes.to_vec(),
            ..Input::clone(&self.about)
        }
    }
}

impl ProgramInput {
    /// A command line as the user typed it, with copies of the files that it names, and with an
    /// empty file for `@@` or else an empty stdin.
    pub(crate) fn from_command(arguments: &[OsString]) -> Result<Self> {
        let folder = std::env::current_dir().map_err(Error::system("find the working folder"))?;
        let mut case = Case::from_arguments("", &folder, arguments)?;
        let mut name = INPUT_FILE.to_owned();
        while case.files.iter().any(|file| file.path.starts_with(&name)) {
            name.push('_');
        }
        let mut has_placeholder = false;
        for argument in &mut case.arguments {
            let bytes = argument.as_bytes();
            if let Some(at) = bytes.windows(2).position(|pair| pair == PLACEHOLDER) {
                *argument =
                    OsString::from_vec([&bytes[..at], name.as_bytes(), &bytes[at + 2..]].concat());
                has_placeholder = true;
            }
        }
        if has_placeholder {
            case.files.insert(0, Input::file(name, Vec::new()));
        } else {
            case.stdin = Some(Input::stdin(Vec::new()));
        }
        Ok(Self::from_case(case))
    }

    /// The same, with an empty stdin if it has no data at all.
    pub(crate) fn with_some_data(mut self) -> Self {
        if self.data_parts().next().is_none() {
            self.parts.insert(0, Part::new(Input::stdin(Vec::new())));
        }
        self
    }

    /// The same, with `bytes` as its stdin, or else as its first file.
    pub(crate) fn with_main_data(&self, bytes: Vec<u8>) -> Self {
        let input = self.clone().with_some_data();
        input.with_bytes(input.data_parts().next().unwrap_or(0), bytes)
    }

    pub(crate) fn from_case(case: Case) -> Self {
        let parts = case.stdin.into_iter().chain(case.files).map(Part::new);
        Self {
            arguments: Arc::new(case.arguments),
            parts: parts.collect(),
            surroundings: Arc::new(case.surroundings),
            run_as: Arc::new(case.run_as),
        }
    }

    pub(crate) fn to_case(&self, name: &str) -> Case {
        let mut case = Case::new(name, self.arguments.to_vec());
        case.surroundings = Surroundings::clone(&self.surroundings);
        case.run_as = RunAs::clone(&self.run_as);
        case.stdin = self.stdin().map(Part::whole);
        case.files = self
            .parts
            .iter()
            .filter(|part| !part.is_stdin())
            .map(Part::whole)
            .collect();
        case
    }

    pub(crate) fn stdin(&self) -> Option<&Part> {
        self.parts.first().filter(|part| part.is_stdin())
    }

    /// The positions in `parts` of those whose bytes can be chosen.
    pub(crate) fn data_parts(&self) -> impl Iterator<Item = usize> + Clone + '_ {
        (0..self.parts.len()).filter(|&index| self.parts[index].is_data())
    }

    /// The same, with other bytes in one part.
    pub(crate) fn with_bytes(&self, part: usize, bytes: Vec<u8>) -> Self {
        let mut changed = self.clone();
        changed.parts[part].bytes = Arc::new(bytes);
        changed
    }

    /// For one that has no stdin.
    pub(crate) fn with_stdin(&self, bytes: Vec<u8>) -> Self {
        let mut changed = self.clone();
        changed.parts.insert(0, Part::new(Input::stdin(bytes)));
        changed
    }

    /// The same, with made-up words before its arguments, if it may have those.
    pub(crate) fn with_leading(&self, words: &[&[u8]]) -> Option<Self> {
        let mut changed = self.clone();
        let leading = words.iter().map(|it| OsStr::from_bytes(it).into());
        Arc::make_mut(&mut changed.arguments).splice(..0, leading);
        words.iter().all(|it| is_harmless(it)).then_some(changed)
    }

    /// The same, with a made-up value for a variable, if it may have that.
    pub(crate) fn with_variable(&self, name: &OsStr, value: &[u8]) -> Option<Self> {
        let mut changed = self.clone();
        let variables = &mut Arc::make_mut(&mut changed.surroundings).variables;
        variables.retain(|it| it.0 != name);
        variables.push((name.into(), OsStr::from_bytes(value).into()));
        variables.sort();
        (is_harmless(value) && variables.len() <= MAX_VARIABLES).then_some(changed)
    }

    pub(crate) fn with_fault(&self, call: FailingCall) -> Option<Self> {
        let mut changed = self.clone();
        let faults = &mut Arc::make_mut(&mut changed.surroundings).faults;
        (faults.len() < MAX_FAULTS && !faults.contains(&call)).then(|| faults.push(call))?;
        Some(changed)
    }

    /// The same, with stdin and each file cut off after `length` bytes.
    pub(crate) fn truncated(&self, length: usize) -> Self {
        let mut short = self.clone();
        for part in short
            .parts
            .iter_mut()
            .filter(|part| part.is_data() && part.bytes.len() > length)
        {
            part.bytes = Arc::new(part.bytes[..length].to_vec());
        }
        short
    }
}

impl Buffered for ProgramInput {
    fn buffers(&self, with_arguments: bool) -> Vec<Buffer> {
        let arguments = (0..self.arguments.len()).filter(|_| with_arguments);
        let parts = self.data_parts().map(Buffer::Part);
        arguments.map(Buffer::Argument).chain(parts).collect()
    }

    fn bytes(&self, buffer: Buffer) -> &[u8] {
        match buffer {
            Buffer::Part(part) => (self.parts.get(part))
                .filter(|part| part.is_data())
                .map_or(&[], |part| &part.bytes),
            Buffer::Argument(position) => {
                (self.arguments.get(position)).map_or(&[], |word| word.as_bytes())
            }
            Buffer::Variable(position) => {
                (self.surroundings.variables.get(position)).map_or(&[], |it| it.1.as_bytes())
            }
        }
    }

    fn with(&self, buffer: Buffer, bytes: Vec<u8>) -> Option<Self> {
        match buffer {
            Buffer::Part(part) => Some(self.with_bytes(part, bytes)),
            Buffer::Variable(position) => {
                self.with_variable(&self.surroundings.variables.get(position)?.0, &bytes)
            }
            Buffer::Argument(position) => is_harmless(&bytes).then(|| {
                let mut changed = self.clone();
                Arc::make_mut(&mut changed.arguments)[position] = OsString::from_vec(bytes);
                changed
            }),
        }
    }

    fn size(&self) -> usize {
        let arguments = self.arguments.iter().map(|argument| argument.len());
        let Surroundings { variables, faults } = &*self.surroundings;
        arguments
            .chain(variables.iter().map(|it| SURROUNDINGS_SIZE + it.1.len()))
            .chain(faults.iter().map(|_| SURROUNDINGS_SIZE))
            .chain(self.parts.iter().map(|part| part.bytes.len()))
            .map(|bytes| bytes + 1)
            .sum()
    }

    fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        (&self.arguments, &self.surroundings).hash(&mut hasher);
        self.parts
            .iter()
            .for_each(|part| (part.path(), part.about.mode, &part.bytes).hash(&mut hasher));
        hasher.finish()
    }
}
