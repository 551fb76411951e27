//! Notes each file that a run depends on, and tells those from the ones that it makes itself.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use pathlode_binary::address::ProcessAddress;
use pathlode_binary::imprint::Digest;
use pathlode_binary::{real_path, resolve};
use rustc_hash::{FxHashMap, FxHashSet};

use super::calls::{self, Call, argument, base_of};
use crate::format::{Run, Use};
use crate::path::is_system;
use crate::process::{Memory, Registers, Thread};
use crate::record::changes::{Basis, Files, Touched};

/// A run that names more paths gets no fingerprint.
const MOST_PATHS: usize = 200_000;
/// More than the dynamic loader's code takes up.
const LOADER_SIZE: u64 = 1 << 18;

#[derive(Clone)]
pub(in crate::record) struct Reads {
    files: Arc<Files>,
    /// Folders that do not count.
    ignored: Vec<PathBuf>,
    paths: FxHashMap<PathBuf, Known>,
    written: FxHashSet<PathBuf>,
    programs: u32,
    runs_one_case: Option<PathBuf>,
}

#[derive(Clone, Default)]
struct Known {
    /// Its state when it was first opened.
    read: Option<Option<Digest>>,
    /// How else it was used.
    how: Option<Use>,
    /// Whatever is there or beneath it from now on, the run has put there.
    is_made: bool,
}

/// What a system call does to a path.
#[derive(Clone, Copy, PartialEq)]
enum Effect {
    Looks,
    Loads,
    Reads,
    Lists,
    /// It keeps some of what is there.
    Alters {
        reads: bool,
    },
    Replaces,
    /// It fails if something is there.
    Creates,
    Moves,
}

impl Reads {
    pub(crate) fn new(files: Arc<Files>, basis: &Basis, run: &Run, traces: &Path) -> Self {
        let is_one_case = run.arguments.iter().any(|it| it == "--exact");
        let ignored = basis
            .scratch
            .iter()
            .flat_map(|it| [it.clone(), real_path(it)]);
        let mut reads = Self {
            files,
            ignored: ignored.chain([real_path(traces)]).collect(),
            paths: FxHashMap::default(),
            written: FxHashSet::default(),
            programs: 0,
            runs_one_case: is_one_case.then(|| real_path(&run.program)),
        };
        reads.note(&run.program, Effect::Loads);
        reads.note(&run.working_folder, Effect::Looks);
        reads
    }

    /// A process has become the program at `path`.
    pub(crate) fn started(&mut self, path: &Path) {
        self.programs += 1;
        self.note(path, Effect::Loads);
    }

    pub(crate) fn has_started(&self) -> bool {
        self.programs > 0
    }

    /// For a case whose process is a copy of one that `template` has seen start.
    pub(crate) fn inherit(&mut self, template: &Self) {
        self.paths.extend(
            template
                .paths
                .iter()
                .map(|(path, known)| (path.clone(), known.clone())),
        );
        self.programs = template.programs;
    }

    /// At the entry to a system call.
    pub(crate) fn before(&mut self, thread: Thread, memory: &Memory, registers: &Registers) {
        let descriptor = |index| argument(registers, index) as i32;
        match calls::classify(registers.orig_rax as i64) {
            Some(Call::Paths(places)) => {
                for (place, &(folder, path)) in places.iter().enumerate() {
                    let path = memory.read_path(ProcessAddress(argument(registers, path)));
                    let Some(path) = path.filter(|path| !path.as_os_str().is_empty()) else {
                        continue;
                    };
                    let effect = effect(registers, memory, place);
                    let whole =
                        match path == Path::new("/proc/self/exe") && effect == Effect::Reads {
                            true => thread.proc_path("exe").read_link().ok(),
                            false => base_of(&path, thread, folder.map(descriptor))
                                .map(|it| it.join(path)),
                        };
                    whole.iter().for_each(|path| self.note(path, effect));
                }
            }
            Some(Call::List) => {
                let folder = thread
                    .proc_path(format_args!("fd/{}", descriptor(0)))
                    .read_link();
                folder
                    .iter()
                    .for_each(|path| self.note(path, Effect::Lists));
            }
            _ => {}
        }
    }

    fn note(&mut self, path: &Path, effect: Effect) {
        let path = resolve(path);
        let is_made = |path: &Path| self.paths.get(path).is_some_and(|it| it.is_made);
        // What lies above the checkout is another folder in each copy of it.
        let is_above = effect != Effect::Lists && self.files.checkout.0.starts_with(&path);
        let is_ignored = is_system(&path) || self.ignored.iter().any(|it| path.starts_with(it));
        if is_above || is_ignored || path.ancestors().any(is_made) || self.paths.len() > MOST_PATHS
        {
            return;
        }
        let is_new = || path.symlink_metadata().is_err();
        let (reads, writes, makes) = match effect {
            Effect::Looks | Effect::Loads | Effect::Lists => (false, false, false),
            Effect::Reads => (!path.is_dir(), false, false),
            Effect::Alters { .. } | Effect::Creates if is_new() => (false, true, true),
            Effect::Alters { reads } => (reads, true, false),
            Effect::Creates => (false, false, false),
            Effect::Replaces => (false, true, true),
            Effect::Moves => (true, true, true),
        };
        if writes {
            path.parent()
                .into_iter()
                .for_each(|it| self.note(it, Effect::Looks));
            self.written.insert(path.clone());
        }
        let known = self.paths.entry(path.clone()).or_default();
        if reads {
            known
                .read
                .get_or_insert_with(|| self.files.state(&path, Use::Read));
        }
        known.is_made = makes;
        known.how = match effect {
            Effect::Loads => Some(Use::Loaded),
            Effect::Lists => Some(Use::Listed),
            // A log that it adds to is nothing that it depends on.
            _ if writes => None,
            _ => known.how.or(Some(Use::Read)),
        };
    }

    /// `None` if it has named too many.
    pub(crate) fn finish(self) -> Option<Touched> {
        let mut touched = Touched {
            written: self.written,
            programs: self.programs,
            runs_one_case: self.runs_one_case,
            ..Touched::default()
        };
        (self.paths.len() <= MOST_PATHS).then_some(())?;
        for (path, known) in self.paths {
            let how = known
                .how
                .filter(|&it| it != Use::Read || known.read.is_none());
            touched.others.extend(how.map(|how| (path.clone(), how)));
            touched.read.extend(known.read.map(|state| (path, state)));
        }
        Some(touched)
    }
}

/// `place` says which of the call's paths.
fn effect(registers: &Registers, memory: &Memory, place: usize) -> Effect {
    use libc::*;
    let loader = memory.auxiliary(AT_BASE);
    let opens = |flags: u64| match flags as i32 {
        _ if loader != 0 && registers.rip.wrapping_sub(loader) < LOADER_SIZE => Effect::Loads,
        flags if flags & (O_DIRECTORY | O_PATH) != 0 => Effect::Looks,
        flags if flags & O_TRUNC != 0 => Effect::Replaces,
        flags if flags & (O_CREAT | O_EXCL) == O_CREAT | O_EXCL => Effect::Creates,
        flags if flags & (O_CREAT | O_WRONLY) != 0 => Effect::Alters {
            reads: flags & O_WRONLY == 0,
        },
        _ => Effect::Reads,
    };
    #[allow(non_upper_case_globals)]
    match (registers.orig_rax as i64, place) {
        (SYS_open, _) => opens(registers.rsi),
        (SYS_openat, _) => opens(registers.rdx),
        (SYS_openat2, _) => opens(memory.read_word(ProcessAddress(registers.rdx)).unwrap_or(0)),
        (SYS_execve, _) => Effect::Loads,
        (SYS_truncate, _) => Effect::Alters { reads: true },
        (SYS_rename | SYS_renameat | SYS_renameat2, 0) => Effect::Moves,
        (SYS_link | SYS_linkat, 0) => Effect::Reads,
        (
            SYS_creat | SYS_unlink | SYS_unlinkat | SYS_rmdir | SYS_rename | SYS_renameat
            | SYS_renameat2,
            _,
        ) => Effect::Replaces,
        (
            SYS_mkdir | SYS_mkdirat | SYS_mknod | SYS_mknodat | SYS_link | SYS_linkat | SYS_symlink
            | SYS_symlinkat,
            _,
        ) => Effect::Creates,
        _ => Effect::Looks,
    }
}
