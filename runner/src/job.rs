//! One run of a plan: its name, and what is run.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use pathlode_tracer::format::{Conclusion, Ending, Judgement, Verdict, conclude};
use pathlode_tracer::record::{Basis, Launch, Recorder, Recording};
use pathlode_tracer::sandbox::{Limits, Sandbox, Scratch};
use pathlode_tracer::suite::{self, Expected, contents};

use crate::error::{Result, RunError, cannot};
use crate::expect::compare::{Difference, differences};
use crate::test::Test;
use crate::test::process::capture;

/// Gives a command its arguments and inputs. The path is the empty folder for its copies, if any.
type SetUp = dyn Fn(&mut Command, &Path) -> Result<()> + Send + Sync;

pub(crate) struct Job {
    /// Unique in its plan.
    pub name: String,
    /// The other names that select it.
    pub aliases: Vec<String>,
    pub group: usize,
    pub work: Work,
}

pub(crate) enum Work {
    Program(Program),
    Test(Test),
    /// A test that its runner lists and does not run.
    Disabled,
}

/// A run of the request's program, for a row of a suite or a file of a corpus.
pub(crate) struct Program {
    pub expected_status: Option<u8>,
    /// Whether it runs on copies of its inputs, which is what the sandbox needs.
    pub runs_on_copies: bool,
    pub set_up: Box<SetUp>,
    /// Absent for a file of a corpus.
    pub row: Option<Box<suite::Test>>,
    /// Whether that states results which are to be checked.
    pub is_checked: bool,
}

impl Job {
    pub(crate) fn of_program(name: String, program: Program) -> Self {
        Self {
            name,
            aliases: Vec::new(),
            group: 0,
            work: Work::Program(program),
        }
    }

    pub(crate) fn is_disabled(&self) -> bool {
        matches!(self.work, Work::Disabled)
    }
}

impl Program {
    /// Also says how the run differs from what its row expects of its output.
    pub(crate) fn record(
        &self,
        name: &str,
        recorder: &Recorder,
        program: &OsStr,
        use_sandbox: bool,
        basis: Option<Basis>,
    ) -> Result<(Recording, Vec<Difference>)> {
        let mut launch = match &self.row {
            Some(row) => Launch::of_test(program, row)?,
            None => Launch::new(program)?,
        };
        let file = PathBuf::from(launch.command.get_program());
        let is_other = (self.row.iter()).any(|it| !it.run_as.program.as_os_str().is_empty());
        let program = if is_other { file.as_os_str() } else { program };
        launch.name = Some(name.to_owned());
        launch.command.stdout(Stdio::null()).stderr(Stdio::null());
        let scratch = self.runs_on_copies.then(Scratch::new).transpose();
        let scratch = scratch.map_err(RunError::Scratch)?;
        let folder = scratch.as_ref().map_or(Path::new(""), Scratch::path);
        launch.basis = basis.map(|basis| Basis {
            scratch: self.runs_on_copies.then(|| folder.into()),
            ..basis
        });
        (self.set_up)(&mut launch.command, folder)?;
        let sandbox = (self.runs_on_copies && use_sandbox)
            .then(|| Sandbox::for_program(folder, Limits::default(), &file));
        let sandbox = sandbox.transpose()?;
        sandbox
            .iter()
            .for_each(|sandbox| sandbox.confine(&mut launch.command));
        let (mut recording, differences) = match self.checked() {
            None => (recorder.record(launch)?, Vec::new()),
            Some(test) => record_and_compare(launch, recorder, test, folder, program.as_ref())?,
        };
        let breach = sandbox.and_then(|sandbox| sandbox.take_breach());
        let warning = breach.map(|breach| format!("it {breach}, and the sandbox ended it"));
        recording.warnings.extend(warning);
        Ok((recording, differences))
    }

    fn checked(&self) -> Option<&suite::Test> {
        self.row.as_deref().filter(|_| self.is_checked)
    }

    /// Whether a run that ended so need not be repeated. It must have printed what is expected now.
    pub(crate) fn is_settled_by(&self, ending: &Ending) -> bool {
        let is_older = |path: &PathBuf| ending.is_newer_than(path);
        let has_passed =
            (ending.conclusion.iter()).any(|it| it.judgement.verdict == Verdict::Passed);
        self.checked()
            .is_none_or(|test| has_passed && test.expected.iter().flatten().all(is_older))
    }
}

fn record_and_compare(
    mut launch: Launch,
    recorder: &Recorder,
    test: &suite::Test,
    folder: &Path,
    program: &Path,
) -> Result<(Recording, Vec<Difference>)> {
    let expected = Expected::read(test)?;
    let record = |[out, errors]: [_; 2]| {
        launch.command.stdout(out).stderr(errors);
        recorder.record(launch)
    };
    let (recording, _, streams) = capture(None, record).map_err(RunError::Worker)?;
    let before = test
        .dir
        .as_deref()
        .filter(|_| expected.files.is_some())
        .map(contents)
        .transpose()?;
    // A pipe or a device among what it left is as wrong as any other file that should not be there.
    let after = before.as_ref().map(|_| contents(folder));
    let folders = before
        .as_ref()
        .zip(after.as_ref().and_then(|it| it.as_ref().ok()));
    let mut found = differences(&expected, &streams, folders.map(Into::into), program);
    found.extend(after.and_then(|it| it.err()).map(|cause| Difference {
        what: "its folder cannot be compared".into(),
        details: format!("{cause}\n"),
    }));
    let recording = recording?;
    if found.is_empty() {
        let concluded = conclude(
            &recording.trace,
            &Conclusion::of_one_run(Judgement::passed()),
        );
        concluded.map_err(cannot("write", &recording.trace))?;
    }
    Ok((recording, found))
}
