//! How each run of a plan ended.

use std::sync::LazyLock;
use std::time::Duration;

use pathlode_tracer::format::{Conclusion, End, Ending, Failure, Judgement, Status, Verdict};
use pathlode_tracer::record::Recording;
use regex::bytes::Regex;
use serde::Serialize;

use crate::expect::compare::Difference;
use crate::job::{Job, Work};
use crate::test::worker::Outcome;

/// So much of the start of a failing test's output is kept, and so much of its end.
const OUTPUT_KEPT: usize = 64 << 10;

/// What came of a request. Its serialised form is what `trace --json` prints.
#[derive(Serialize)]
pub struct Results {
    /// In name order, whichever ended first.
    pub runs: Vec<RunResult>,
    /// How many an interrupt has kept from running.
    #[serde(skip)]
    pub left: usize,
    /// The runs in the folder whose tests the runner lists no more.
    #[serde(skip)]
    pub strangers: Vec<String>,
    /// Under `--changed`, how many tests were not chosen.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unaffected: Option<usize>,
}

#[derive(Serialize)]
pub struct RunResult {
    pub name: String,
    status: Option<u8>,
    expected_status: Option<u8>,
    /// For a runner's test, whether it failed.
    pub differs: bool,
    pub crashed: bool,
    pub timed_out: bool,
    pub seconds: f64,
    pub recorded_before: bool,
    /// Under `--changed`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chosen_because: Option<String>,
    pub failures: Vec<Failure>,
    /// What of its output is not as its row expects.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub differences: Vec<String>,
    /// To show with its problem: a failing test's output, or the differences in full.
    #[serde(skip)]
    pub output: String,
    #[serde(flatten)]
    pub test: Option<TestResult>,
    #[serde(skip)]
    pub calls: u64,
    #[serde(skip)]
    pub warnings: Vec<String>,
    #[serde(skip)]
    ending: Option<Status>,
}

/// What more there is to say of a runner's test.
#[derive(Serialize)]
pub struct TestResult {
    pub verdict: Verdict,
    pub reason: String,
    /// Whether its verdict or its coverage differs from one run to another.
    pub flaky: bool,
    #[serde(skip)]
    pub verdict_varies: bool,
    /// Each as `FILE:LINE`.
    pub varying_lines: Vec<String>,
}

impl RunResult {
    fn ended(
        name: &str,
        ending: Option<Status>,
        duration: Duration,
        failures: Vec<Failure>,
    ) -> Self {
        Self {
            name: name.to_owned(),
            status: ending.map(Status::code),
            expected_status: None,
            differs: false,
            crashed: matches!(ending, Some(Status::Signalled(_))) || !failures.is_empty(),
            timed_out: ending == Some(Status::TimedOut),
            seconds: duration.as_secs_f64(),
            recorded_before: false,
            chosen_because: None,
            failures,
            differences: Vec::new(),
            output: String::new(),
            test: None,
            calls: 0,
            warnings: Vec::new(),
            ending,
        }
    }

    pub(crate) fn new(job: &Job, recording: Recording, differences: Vec<Difference>) -> Self {
        let run = Self::of_job(job, recording.end, recording.failures);
        let detailed = differences.iter().filter(|it| !it.details.is_empty());
        Self {
            differs: run.differs || !differences.is_empty(),
            output: detailed
                .map(|it| format!("{} {}", it.what, it.details))
                .collect(),
            differences: differences.into_iter().map(|it| it.what).collect(),
            calls: recording.calls,
            warnings: recording.warnings,
            ..run
        }
    }

    /// A run that the folder held already.
    pub(crate) fn earlier(job: &Job, ending: Ending) -> Self {
        let mut run = Self::of_job(job, ending.end, ending.failures);
        run.recorded_before = true;
        if let (Work::Test(_), Some(conclusion)) = (&job.work, ending.conclusion) {
            run.conclude(conclusion, &[]);
        }
        run
    }

    fn of_job(job: &Job, end: End, failures: Vec<Failure>) -> Self {
        let mut run = Self::ended(&job.name, Some(end.status), end.duration, failures);
        if let Work::Program(program) = &job.work {
            run.expected_status = program.expected_status;
            run.differs = program
                .expected_status
                .is_some_and(|it| it != end.status.code());
        }
        run
    }

    pub(crate) fn of_test(name: &str, outcome: Outcome) -> Self {
        let recorded = outcome
            .recording
            .map(|it| (it.failures, it.calls, it.warnings));
        let (failures, calls, warnings) = recorded.unwrap_or_default();
        let mut run = Self::ended(name, outcome.status, outcome.duration, failures);
        run.conclude(outcome.conclusion, &outcome.output);
        Self {
            calls,
            warnings,
            ..run
        }
    }

    pub(crate) fn disabled(name: &str) -> Self {
        Self::never_run(name, Judgement::skipped("disabled"))
    }

    pub(crate) fn interrupted(name: &str) -> Self {
        Self::never_run(name, Judgement::skipped("trace was interrupted"))
    }

    /// A selected name that no test has.
    pub(crate) fn unknown(name: &str) -> Self {
        Self::never_run(
            name,
            Judgement::failed("it was selected, but the command lists no such test"),
        )
    }

    fn never_run(name: &str, judgement: Judgement) -> Self {
        let mut run = Self::ended(name, None, Duration::ZERO, Vec::new());
        run.conclude(Conclusion::of_one_run(judgement), &[]);
        run
    }

    fn conclude(&mut self, conclusion: Conclusion, output: &[u8]) {
        let Judgement { verdict, reason } = conclusion.judgement;
        let lines = conclusion.varying_lines.iter();
        self.differs = verdict == Verdict::Failed;
        self.test = Some(TestResult {
            verdict,
            reason,
            flaky: conclusion.verdict_varies || lines.len() > 0,
            verdict_varies: conclusion.verdict_varies,
            varying_lines: lines.map(|(file, line)| format!("{file}:{line}")).collect(),
        });
        if self.differs {
            self.output = readable(output);
        }
    }

    /// Whether its row has another exit status.
    pub fn has_other_status(&self) -> bool {
        self.expected_status
            .is_some_and(|it| Some(it) != self.status)
    }

    /// What is wrong with the run. For a test, that is why it failed. Otherwise it is another status
    /// or output than its row has, a signal or time-out that no row expects, or a failure, whatever the status.
    pub fn problem(&self) -> Option<String> {
        let ending = match (&self.test, self.expected_status) {
            (Some(test), _) => self.differs.then(|| test.reason.clone())?,
            (_, Some(expected)) if self.has_other_status() => {
                format!("{}, but the suite has status {expected}", self.ending?)
            }
            (_, None) if self.crashed || self.timed_out => self.ending?.to_string(),
            _ if self.failures.is_empty() => {
                return Some(self.differences.join(", ")).filter(|it| !it.is_empty());
            }
            _ => self.ending?.to_string(),
        };
        let differences = String::from_iter(self.differences.iter().map(|it| format!("; {it}")));
        Some(ending + &Failure::in_brief(&self.failures) + &differences)
    }
}

/// Without colours, and without the middle of a long one.
fn readable(output: &[u8]) -> String {
    static COLOUR: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?-u)\x1b\[[0-9;]*[mK]|\x1b\(B").expect("it is valid"));
    let text = |part| String::from_utf8_lossy(&COLOUR.replace_all(part, b"")).replace("\r\n", "\n");
    match output.len().saturating_sub(2 * OUTPUT_KEPT) {
        0 => text(output),
        gap => {
            let (start, end) = (
                text(&output[..OUTPUT_KEPT]),
                text(&output[OUTPUT_KEPT + gap..]),
            );
            format!("{start}\n[{gap} bytes left out]\n{end}")
        }
    }
}
