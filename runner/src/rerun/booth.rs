//! Runs one test after another on changed code, each on the user's files as they really are, and
//! with no way to change them.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::hash::{Hash, Hasher};
use std::io::{self, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use bstr::ByteSlice;
use nix::sys::memfd::{MFdFlags, memfd_create};
use pathlode_tracer::format::{Input, InputKind, Judgement, Status, Verdict};
use pathlode_tracer::process::{Invocation, Patches, SpawnError};
use pathlode_tracer::record::RecordError;
use pathlode_tracer::sandbox::{Limits, Sandbox, Scratch, TEMPORARY_FOLDERS, View};
use pathlode_tracer::suite::{Case, contents, stdin_descriptor};
use xxhash_rust::xxh3::Xxh3Default;

use super::{Repeat, Reruns};
use crate::error::{Result, RunError};
use crate::job::Work;
use crate::test::process::{Within, patched};
use crate::test::{Ran, Settled};

#[derive(Clone, Copy)]
pub struct Isolation {
    pub is_sandboxed: bool,
    /// Without views, a sandboxed test can write only to `TMPDIR`.
    pub has_views: bool,
}

/// It stays with the thread that made it, which must do nothing else afterwards.
pub struct Booth<'a> {
    reruns: &'a Reruns,
    interrupt: &'a AtomicBool,
    sandbox: Option<Sandbox>,
    space: Space,
}

enum Space {
    View(View),
    Scratch(Scratch),
}

/// How a test has gone.
pub struct Rerun {
    pub status: Status,
    pub duration: Duration,
    /// Its runner's, with the last line of its output if it failed.
    pub judgement: Option<Judgement>,
    /// Of a plain program's stdout, its stderr, and the files that it left.
    pub digests: [u64; 3],
}

impl<'a> Booth<'a> {
    pub fn new(
        reruns: &'a Reruns,
        isolation: Isolation,
        interrupt: &'a AtomicBool,
    ) -> Result<Self> {
        let folders = TEMPORARY_FOLDERS.map(PathBuf::from).into_iter();
        let folders = Vec::from_iter(folders.chain(reruns.folders.iter().cloned()));
        let space = match isolation.has_views {
            true => Space::View(View::enter(&folders).map_err(RunError::View)?),
            false => Space::Scratch(Scratch::new().map_err(RunError::Scratch)?),
        };
        Ok(Self {
            reruns,
            interrupt,
            sandbox: isolation
                .is_sandboxed
                .then(|| space.sandbox())
                .transpose()?,
            space,
        })
    }

    /// Each of the test's processes is ended after `limit`.
    pub fn run(&mut self, test: usize, patches: Patches, limit: Duration) -> Result<Rerun> {
        self.reset()?;
        let started = Instant::now();
        let mut rerun = match &self.reruns.tests[test] {
            Ok(Repeat::Jobs(plan, jobs)) => self.jobs(*plan, jobs, patches, limit)?,
            Ok(Repeat::Program(invocation, case)) => {
                self.program(invocation.clone(), case.as_deref(), patches, limit)?
            }
            Err(obstacle) => Rerun::judged(Status::Exited(1), Judgement::failed(obstacle)),
        };
        rerun.duration = started.elapsed();
        Ok(rerun)
    }

    fn reset(&mut self) -> Result<()> {
        let is_new = match &mut self.space {
            Space::View(view) => view.reset().map_err(RunError::View)?,
            Space::Scratch(_) => false,
        };
        if is_new && self.sandbox.take().is_some() {
            self.sandbox = Some(self.space.sandbox()?);
        }
        self.space.scratch().clear().map_err(RunError::Scratch)
    }

    /// A test fails with what it depends on.
    fn jobs(
        &self,
        plan: usize,
        jobs: &[usize],
        patches: Patches,
        limit: Duration,
    ) -> Result<Rerun> {
        let mut last = Rerun::judged(Status::Exited(0), Judgement::passed());
        for job in jobs.iter().map(|&job| &self.reruns.plans[plan].jobs[job]) {
            let Work::Test(test) = &job.work else {
                continue;
            };
            let mut invocation = test.invocation.clone();
            if let Err(Settled(judgement, _)) = test.rules.begin(&mut invocation, 0, self.interrupt)
            {
                return Ok(Rerun::judged(Status::Exited(1), judgement));
            }
            let mut ran = self.start(invocation, patches, limit)?;
            let mut judgement = test.rules.judge(&mut ran);
            if judgement.verdict == Verdict::Failed {
                judgement.reason += &telling_line(&ran);
                return Ok(Rerun::judged(ran.status, judgement));
            }
            last = Rerun::judged(ran.status, judgement);
        }
        Ok(last)
    }

    fn program(
        &self,
        mut invocation: Invocation,
        case: Option<&Case>,
        patches: Patches,
        limit: Duration,
    ) -> Result<Rerun> {
        let scratch = self.space.scratch().path();
        if let Some(case) = case {
            case.write_files(scratch)?;
            invocation.folder = scratch.to_owned();
            let environment = Arc::make_mut(&mut invocation.environment);
            environment.insert("PWD".into(), scratch.into());
            let own =
                (case.surroundings).environment(|name| environment.get(OsStr::new(name)).cloned());
            environment.extend(own.map_err(RunError::Scratch)?);
            let stdin = case.stdin.as_ref().map(open).transpose();
            invocation.stdin = stdin.map_err(RunError::Scratch)?.map(Arc::new);
        }
        let ran = self.start(invocation, patches, limit)?;
        // Each booth has a folder of its own.
        let neutral = |bytes: &[u8]| bytes.replace(scratch.as_os_str().as_encoded_bytes(), "");
        let files = contents(scratch).ok().map(|files| {
            let files = files.into_iter();
            Vec::from_iter(files.map(|(path, (kind, bytes))| (path, kind as u8, neutral(&bytes))))
        });
        Ok(Rerun {
            status: ran.status,
            duration: Duration::ZERO,
            judgement: None,
            digests: [
                digest(neutral(&ran.output)),
                digest(neutral(&ran.errors)),
                digest(files),
            ],
        })
    }

    fn start(&self, mut invocation: Invocation, patches: Patches, limit: Duration) -> Result<Ran> {
        let environment = Arc::make_mut(&mut invocation.environment);
        environment.insert("TMPDIR".into(), self.space.scratch().path().into());
        // The leak check needs ptrace for itself.
        (environment.entry("LSAN_OPTIONS".into()).or_default()).push(":detect_leaks=0");
        // Nobody reads a mutant's backtrace, which takes longer than most tests.
        environment.remove(&OsString::from("RUST_BACKTRACE"));
        match patched(
            &invocation,
            patches,
            self.sandbox.as_ref(),
            &Within(limit),
            self.interrupt,
        ) {
            Err(cause @ SpawnError::Exec { .. }) => Ok(Ran {
                status: Status::Exited(127),
                output: cause.to_string().into(),
                errors: Vec::new(),
            }),
            ran => Ok(ran.map_err(RecordError::from)?),
        }
    }
}

impl Space {
    fn scratch(&self) -> &Scratch {
        match self {
            Self::View(view) => view.scratch(),
            Self::Scratch(scratch) => scratch,
        }
    }

    fn sandbox(&self) -> Result<Sandbox> {
        let folders = match self {
            Self::View(view) => view.folders().cloned().collect(),
            Self::Scratch(_) => Vec::new(),
        };
        Ok(Sandbox::with_folders(
            self.scratch().path(),
            folders,
            Limits::default(),
        )?)
    }
}

impl Rerun {
    fn judged(status: Status, judgement: Judgement) -> Self {
        Self {
            status,
            duration: Duration::ZERO,
            judgement: Some(judgement),
            digests: [0; 3],
        }
    }
}

fn digest(value: impl Hash) -> u64 {
    let mut hasher = Xxh3Default::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// The line of its output that says what was refused, or else the last.
fn telling_line(ran: &Ran) -> String {
    let lines = ran.output.lines().chain(ran.errors.lines());
    let mut lines = lines.map(<[u8]>::trim_ascii).filter(|it| !it.is_empty());
    let is_refusal =
        |it: &&[u8]| it.contains_str("ermission denied") || it.contains_str("not permitted");
    let line = lines.clone().find(is_refusal).or_else(|| lines.next_back());
    line.map_or(String::new(), |it| {
        format!(" ({})", String::from_iter(it.chars().take(160)))
    })
}

fn open(stdin: &Input) -> io::Result<OwnedFd> {
    let mut file = File::from(memfd_create("stdin", MFdFlags::MFD_CLOEXEC)?);
    file.write_all(&stdin.bytes)?;
    file.set_modified(stdin.modified)?;
    let path = Path::new("/proc/self/fd").join(file.as_raw_fd().to_string());
    stdin_descriptor(&path, stdin.kind == InputKind::StdinPipe)
}
