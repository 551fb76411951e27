//! Gathers the tests and failures of all searches of a request, and writes them as one suite.

use std::collections::{BTreeSet, HashSet};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use pathlode_miner::wording::counted;
use pathlode_runner::Update;
use pathlode_tracer::suite::{Case, join_words};
use pathlode_tracer::wording::listed;

use crate::Result;
use crate::driver::request::Context;
use crate::emit::differences::DIFFERENCES;
use crate::emit::suite::{UNCONFIRMED, case_of, write_failures, write_inputs, write_suite};
use crate::emit::summary::Generated;
use crate::search::{Search, Test};
use crate::subjects::program::{Failure, Program, ProgramInput, Triage};

/// The replays for the expected results come last, and go on until the request has taken its time
/// limit and this part of it again, or for so long.
const OVERTIME_SHARE: u32 = 6;
const LEAST_EXPECTING_TIME: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct Results {
    cases: Vec<Case>,
    names: HashSet<String>,
    /// The generated ones among the tests.
    pub generated: Vec<(String, ProgramInput)>,
    pub triage: Triage,
    unconfirmed: Vec<ProgramInput>,
    /// The inputs of the differences that make no test.
    differing: Vec<ProgramInput>,
    patience: Duration,
    /// The files that the program looks for and no test can hold, and those that it reads in `$HOME`.
    beyond_reach: BTreeSet<PathBuf>,
    at_home: BTreeSet<PathBuf>,
}

impl Results {
    pub(super) fn has(&self, name: &str) -> bool {
        self.names.contains(name)
    }

    /// Takes in a search that has been concluded. `is_recorded` tells the tests that were given.
    pub(super) fn add(
        &mut self,
        search: &mut Search<Program>,
        tests: &[Test<ProgramInput>],
        is_recorded: impl Fn(&str) -> bool,
    ) -> Result<()> {
        let differing = search.contrasts.found.iter().map(|it| &it.input);
        (self.differing).extend(
            differing
                .filter(|&it| tests.iter().all(|test| test.input != *it))
                .cloned(),
        );
        let program = &mut search.subject;
        for test in tests.iter().filter(|it| self.names.insert(it.name.clone())) {
            self.cases.push(case_of(program, test)?);
            (self.generated).extend(
                (!is_recorded(&test.name)).then(|| (test.name.clone(), test.input.clone())),
            );
        }
        self.unconfirmed
            .extend(program.take_unconfirmed(tests.iter().map(|it| &it.input)));
        program.add_late_failures(&mut self.triage.failures);
        self.patience = self.patience.max(program.patience());
        self.beyond_reach.extend(program.beyond_reach().cloned());
        self.at_home.extend(program.files_at_home().cloned());
        Ok(())
    }

    /// `program` is the suite's own.
    pub(super) fn write(
        self,
        context: Context,
        (program, folder): (&Path, &Path),
        generated: &mut Generated,
    ) -> Result<()> {
        generated.notes.extend(self.notes());
        if !self.unconfirmed.is_empty() {
            write_inputs(&self.unconfirmed, &folder.join(UNCONFIRMED))?;
        }
        if !self.differing.is_empty() {
            write_inputs(&self.differing, &folder.join(DIFFERENCES))?;
        }
        write_suite(&self.cases, folder)?;
        let request = context.request;
        let time = request.settings.max_time.map(|time| {
            let whole = time.saturating_add(time / OVERTIME_SHARE);
            LEAST_EXPECTING_TIME.max(whole.saturating_sub(context.started.elapsed()))
        });
        let update = Update {
            suite: folder,
            program: &Path::new(".").join(program),
            sandbox: request.execution.sandboxed,
            timeout: self.patience,
            accepts_status: false,
            workers: NonZeroUsize::new(request.execution.jobs),
            deadline: time.and_then(|time| Instant::now().checked_add(time)),
            interrupt: &request.settings.interrupt,
        };
        generated.notes.extend(update.run()?.omissions());
        for failure in write_failures(program, &self.triage.failures, &folder.join("crashes"))? {
            (generated.summary.failures).push(format!("{}: {}", failure.name, failure.what));
            generated.exhibits.failures.push(failure);
        }
        let absolute = std::path::absolute(program).unwrap_or_else(|_| program.to_owned());
        generated.exhibits.program = Some(join_words(&[absolute]));
        generated.summary.subject = program.display().to_string();
        generated.summary.tests = self.cases.len();
        generated.tests_file = "suite.csv";
        Ok(())
    }

    fn notes(&self) -> Vec<String> {
        let paths =
            |all: &BTreeSet<PathBuf>| listed(all.iter().map(|it| it.display().to_string()), 3);
        let flaky = self.cases.iter().filter(|it| it.flaky).count();
        let slow = self
            .triage
            .slow
            .iter()
            .filter_map(|it| Some(it.function()?.to_owned()));
        let slow = Vec::from_iter(BTreeSet::from_iter(slow));
        let notes = [
            (!self.unconfirmed.is_empty()).then(|| {
                format!(
                    "There was no time to replay {}: --resume takes up what is in {UNCONFIRMED}/",
                    counted(self.unconfirmed.len(), "find")
                )
            }),
            (self.triage.failures.iter().any(Failure::is_leak)).then(|| {
                "A leak counts as a crash; LSAN_OPTIONS=detect_leaks=0 turns that off".to_owned()
            }),
            (flaky > 0).then(|| {
                format!(
                    "{} gave different results on two replays: see the column `flaky`",
                    counted(flaky, "test")
                )
            }),
            (!slow.is_empty()).then(|| {
                format!(
                    "Slow but making progress, and so no hang: inputs that loop in {}",
                    listed(&slow, 3)
                )
            }),
            (!self.beyond_reach.is_empty()).then(|| {
                format!(
                    "Not searched, since no test's folder can hold it: {}",
                    paths(&self.beyond_reach)
                )
            }),
            (!self.at_home.is_empty()).then(|| format!(
                "The program reads {}, which is not copied: generated tests have a home of their own, but given ones rest on it",
                paths(&self.at_home)
            )),
        ];
        notes.into_iter().flatten().collect()
    }
}
