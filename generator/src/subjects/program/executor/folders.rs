//! The numbered working folders of a batch's jobs, kept filled with as few system calls as can be.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nix::fcntl::{OFlag, OpenHow, ResolveFlag, openat2};
use pathlode_tracer::sandbox::Scratch;

use crate::instrument::harness::server::MAX_JOBS;
use crate::subjects::program::{Part, ProgramInput};
use crate::{Error, Result};

/// What is known of one folder.
#[derive(Clone)]
enum Content {
    Absent,
    /// It holds these, and no run has changed them.
    Parts(Vec<Part>),
    Unknown,
}

pub(super) struct Folders {
    scratch: Scratch,
    root: File,
    program: PathBuf,
    contents: Vec<Content>,
    /// How many folders have been made anew since the whole scratch folder was last emptied.
    remade: usize,
}

/// What a program leaves beside the numbered folders, as in TMPDIR, goes after this many remakes.
const REMAKES_BETWEEN_CLEARS: usize = 4096;

impl Folders {
    pub(super) fn new(program: &Path) -> Result<Self> {
        let scratch = Scratch::in_memory().map_err(Error::system("make a scratch folder"))?;
        let root = File::open(scratch.path()).map_err(Error::file(scratch.path()))?;
        Ok(Self {
            scratch,
            root,
            program: program.into(),
            contents: vec![Content::Absent; MAX_JOBS],
            remade: 0,
        })
    }

    pub(super) fn root(&self) -> &Path {
        self.scratch.path()
    }

    pub(super) fn folder(&self, job: usize) -> PathBuf {
        self.root().join(format!("{job:02}"))
    }

    pub(super) fn stdin(&self, job: usize) -> PathBuf {
        self.root().join(stdin_name(job))
    }

    /// Notes that a run may have changed the folder.
    pub(super) fn spoil(&mut self, job: usize) {
        self.contents[job] = Content::Unknown;
    }

    /// Empties the scratch folder. No run may be going on.
    pub(super) fn clear(&mut self) -> Result<()> {
        self.contents.fill(Content::Absent);
        self.remade = 0;
        self.scratch.clear().map_err(Error::file(self.root()))
    }

    /// Gives each input the folder of its position. No run may be going on.
    pub(super) fn fill(&mut self, inputs: &[ProgramInput]) -> Result<()> {
        let fill_all = |folders: &mut Self| {
            inputs
                .iter()
                .enumerate()
                .try_for_each(|(job, input)| folders.fill_one(job, input))
        };
        if self.remade < REMAKES_BETWEEN_CLEARS && fill_all(self).is_ok() {
            return Ok(());
        }
        self.clear()?;
        fill_all(self)
    }

    fn fill_one(&mut self, job: usize, input: &ProgramInput) -> Result<()> {
        let before = std::mem::replace(&mut self.contents[job], Content::Unknown);
        let is_updated = match &before {
            Content::Parts(parts) => self.update(job, parts, &input.parts).unwrap_or(false),
            _ => false,
        };
        if !is_updated {
            if !matches!(before, Content::Absent) {
                fs::remove_dir_all(self.folder(job)).map_err(Error::file(self.folder(job)))?;
                // It is there only if that input had a stdin.
                _ = fs::remove_file(self.stdin(job));
                self.remade += 1;
            }
            self.make(job, input)?;
        }
        self.contents[job] = Content::Parts(input.parts.clone());
        Ok(())
    }

    fn make(&self, job: usize, input: &ProgramInput) -> Result<()> {
        let folder = self.folder(job);
        // Unlike `write_files`, this fails if a run has left a link under the folder's name.
        fs::create_dir(&folder).map_err(Error::file(&folder))?;
        if input.parts.iter().any(|part| !part.is_stdin()) {
            input.to_case("").write_files_for(&folder, &self.program)?;
        }
        let Some(stdin) = input.stdin() else {
            return Ok(());
        };
        let write = || {
            let file = File::create_new(self.stdin(job))?;
            file.set_permissions(Permissions::from_mode(stdin.about.mode & 0o777 | 0o400))?;
            overwrite(file, stdin, 0)
        };
        write().map_err(Error::file(self.stdin(job)))
    }

    /// Rewrites the bytes that differ, if nothing else does.
    fn update(&self, job: usize, old: &[Part], new: &[Part]) -> io::Result<bool> {
        let is_alike = |(old, new): (&Part, &Part)| {
            old.about == new.about && (new.is_data() || old.bytes == new.bytes)
        };
        if old.len() != new.len() || !old.iter().zip(new).all(is_alike) {
            return Ok(false);
        }
        for (old, new) in old.iter().zip(new) {
            if new.is_data() && !Arc::ptr_eq(&old.bytes, &new.bytes) {
                let path = match new.is_stdin() {
                    true => stdin_name(job).into(),
                    false => Path::new(&format!("{job:02}")).join(new.path()),
                };
                // A run in another folder may have put a link here, and we are not in the sandbox.
                let how = OpenHow::new()
                    .flags(OFlag::O_WRONLY | OFlag::O_NONBLOCK | OFlag::O_CLOEXEC)
                    .resolve(ResolveFlag::RESOLVE_BENEATH | ResolveFlag::RESOLVE_NO_SYMLINKS);
                overwrite(
                    openat2(&self.root, &path, how)?.into(),
                    new,
                    old.bytes.len(),
                )?;
            }
        }
        Ok(true)
    }
}

fn stdin_name(job: usize) -> String {
    format!("{job:02}i")
}

fn overwrite(mut file: File, part: &Part, old_length: usize) -> io::Result<()> {
    file.write_all(&part.bytes)?;
    if part.bytes.len() < old_length {
        file.set_len(part.bytes.len() as u64)?;
    }
    file.set_modified(part.about.modified)
}
