//! Makes a self-contained test of a recorded run.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use pathlode_binary::normalize;

use super::relocation::Relocation;
use super::{Case, SuiteError, files, named_paths};
use crate::format::{Input, InputKind, Note, ReadOptions, Record, Run, Status, TraceReader};
use crate::path::{MAX_LINKS, as_path, is_system};

impl Case {
    /// The run in a trace, with arguments that name copies of its inputs.
    ///
    /// [`SuiteError::NotReplayable`] says why a sound trace makes no test.
    pub fn from_trace(name: &str, trace: &Path) -> Result<Self, SuiteError> {
        let not_replayable = |reason| SuiteError::NotReplayable {
            trace: trace.to_owned(),
            reason,
        };
        let reader = TraceReader::open(trace, &ReadOptions::inputs_only())?;
        let run = reader.run().clone();
        if let Some(reason) = obstacle(&run) {
            return Err(not_replayable(reason.into()));
        }
        let (mut inputs, mut status, mut surroundings) = (Vec::new(), None, Default::default());
        for record in reader {
            match record? {
                Record::Input(input) => inputs.push(input),
                Record::Surroundings(recorded) => surroundings = recorded,
                Record::Note(Note::InputsIncomplete(reason)) => return Err(not_replayable(reason)),
                Record::End(end) if !matches!(end.status, Status::Interrupted) => {
                    status = Some(end.status.code());
                }
                _ => {}
            }
        }
        let case = Self::from_run(name, &run, inputs);
        Ok(Self {
            status,
            surroundings,
            ..case
        })
    }

    /// A command line that would be run in `folder`, with copies of the files and folders that it
    /// names.
    pub fn from_arguments(
        name: &str,
        folder: &Path,
        arguments: &[OsString],
    ) -> Result<Self, SuiteError> {
        let mut inputs = Vec::new();
        for path in arguments.iter().flat_map(|word| named_paths(word)) {
            let path = normalize(&folder.join(path));
            if is_system(&path) || folder.starts_with(&path) {
                continue;
            }
            if path.is_file() {
                inputs.push(Input {
                    path: path.clone(),
                    ..files::read_stdin(&path, InputKind::File)?
                });
            } else if path.is_dir() {
                inputs.push(Input::folder(&path));
                let inner = files::read_folder(&path)?.into_iter();
                inputs.extend(inner.map(|input| Input {
                    path: path.join(&input.path),
                    ..input
                }));
            }
        }
        Ok(Self::relocated(name, folder, arguments, inputs))
    }

    pub(super) fn from_run(name: &str, run: &Run, inputs: Vec<Input>) -> Self {
        Self::relocated(
            name,
            &run.working_folder,
            run.arguments.get(1..).unwrap_or_default(),
            inputs,
        )
    }

    fn relocated(name: &str, folder: &Path, arguments: &[OsString], inputs: Vec<Input>) -> Self {
        let is_stdin = |kind| matches!(kind, InputKind::StdinFile | InputKind::StdinPipe);
        let (stdin, files): (Vec<_>, _) =
            inputs.into_iter().partition(|input| is_stdin(input.kind));
        let mut relocation = Relocation::new(folder, &files);
        let arguments = arguments.iter();
        let arguments = arguments.map(|word| relocation.rewrite(word)).collect();
        let append = |mut whole: Input, part: Input| {
            whole.bytes.extend(part.bytes);
            whole
        };
        Self {
            stdin: stdin.into_iter().reduce(append),
            files: relocate(files, &relocation),
            ..Self::new(name, arguments)
        }
    }
}

fn obstacle(run: &Run) -> Option<&'static str> {
    let is_descriptor = |path: &Path| {
        let number = path
            .strip_prefix("/dev/fd")
            .or(path.strip_prefix("/proc/self/fd"));
        number.is_ok_and(|number| !["", "0", "1", "2"].map(Path::new).contains(&number))
    };
    let mut paths = run
        .arguments
        .iter()
        .skip(1)
        .flat_map(|word| named_paths(word));
    if run.only && !run.has_inputs {
        Some("it is a whole command, recorded under --only or --tests")
    } else if !run.has_inputs {
        Some("it was recorded without its inputs")
    } else if paths.any(is_descriptor) {
        Some("an argument names a descriptor that its shell had opened")
    } else {
        None
    }
}

/// The inputs at their places in the test's folder. The first record of a file is the one from
/// before the run changed it.
fn relocate(inputs: Vec<Input>, relocation: &Relocation) -> Vec<Input> {
    let links = Links::new(&inputs, relocation);
    let mut files = BTreeMap::new();
    for mut input in inputs {
        let is_link = input.kind == InputKind::Symlink;
        let path = links.resolve(&relocation.absolute(&input.path), !is_link);
        let Some(path) = path.filter(|path| !is_system(path)) else {
            continue;
        };
        let target = is_link.then(|| link_target(&path, &input));
        let mut places = relocation.places(&path).into_iter().peekable();
        while let Some(place) = places.next() {
            let bytes = match (&target, places.peek()) {
                (Some(target), _) => relocation
                    .link_target(&place, target)
                    .into_os_string()
                    .into_vec(),
                (None, Some(_)) => input.bytes.clone(),
                (None, None) => std::mem::take(&mut input.bytes),
            };
            let path = place.clone();
            files.entry(place).or_insert(Input {
                path,
                bytes,
                ..input
            });
        }
    }
    for folder in &relocation.folders {
        let is_link = |above: &Path| {
            files
                .get(above)
                .is_some_and(|file| file.kind != InputKind::Folder)
        };
        if !folder.ancestors().any(is_link) {
            files
                .entry(folder.clone())
                .or_insert_with(|| Input::folder(folder));
        }
    }
    files.remove(Path::new(""));
    files.into_values().collect()
}

fn link_target(path: &Path, link: &Input) -> PathBuf {
    normalize(&path.with_file_name(as_path(&link.bytes)))
}

/// The recorded links, by which a file that was named through one gets its real place.
struct Links(BTreeMap<PathBuf, PathBuf>);

impl Links {
    fn new(inputs: &[Input], relocation: &Relocation) -> Self {
        let mut found: Vec<_> = inputs
            .iter()
            .filter(|input| input.kind == InputKind::Symlink)
            .collect();
        found.sort_by_key(|link| link.path.components().count());
        let mut links = Self(BTreeMap::new());
        for link in found {
            if let Some(path) = links.resolve(&relocation.absolute(&link.path), false) {
                let target = link_target(&path, link);
                links.0.entry(path).or_insert(target);
            }
        }
        links
    }

    /// None if the links form a loop.
    fn resolve(&self, path: &Path, follow_last: bool) -> Option<PathBuf> {
        let mut path = path.to_owned();
        for _ in 0..MAX_LINKS {
            let parts = path.ancestors().skip(usize::from(!follow_last));
            let Some((link, target)) = parts.filter_map(|part| self.0.get_key_value(part)).last()
            else {
                return Some(path);
            };
            path = target.iter().chain(path.strip_prefix(link).ok()?).collect();
        }
        None
    }
}
