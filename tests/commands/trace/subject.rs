//! Runs a fixture untraced and traced, and holds the trace against the fixture's own counts.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::*;

pub(crate) type Counts = BTreeMap<String, u64>;

/// A compiler, its level, and the options of `trace`, which choose among its kinds of probes.
const BUILDS: [(&str, &str, &[&str]); 4] = [
    ("gcc", "-O0", &[]),
    ("gcc", "-O2", &[]),
    ("clang", "-O0", &["--time", "--no-branches"]),
    ("clang", "-O2", &["--time"]),
];

/// A program to trace, in a folder of its own.
pub(crate) struct Subject {
    pub workspace: Workspace,
    pub program: PathBuf,
    pub optimised: bool,
    options: &'static [&'static str],
    compiler: &'static str,
}

/// The fixture as gcc and clang build it at -O0 and -O2.
pub(crate) fn builds(source: &str, flags: &str) -> impl Iterator<Item = Subject> {
    BUILDS
        .into_iter()
        .map(move |(compiler, level, options)| Subject {
            options,
            ..Subject::build(compiler, source, &format!("{level} {flags}"))
        })
}

impl Subject {
    pub(crate) fn build(compiler: &'static str, source: &str, flags: &str) -> Self {
        println!("{compiler} {flags} {source}");
        let driver = match (compiler, source.ends_with(".cpp")) {
            ("gcc", true) => "g++",
            ("clang", true) => "clang++",
            _ => compiler,
        };
        let workspace = Workspace::new();
        Self {
            program: workspace.compile(driver, format!("trace/{source}"), flags),
            workspace,
            optimised: flags.contains("-O2"),
            options: &[],
            compiler,
        }
    }

    /// Builds library.c as the program was built.
    pub(crate) fn library(&self) -> PathBuf {
        let level = if self.optimised { "-O2" } else { "-O0" };
        let flags = format!("{level} -shared -fPIC");
        self.workspace
            .compile(self.compiler, "trace/library.c", &flags)
    }

    /// `trace` with this build's options, killed if it hangs.
    pub(crate) fn trace(&self) -> Command {
        let mut command = self.patiently("trace");
        command.args(self.options);
        command
    }

    fn patiently(&self, program: impl AsRef<Path>) -> Command {
        let mut command = self.workspace.command("timeout");
        command.args(["--foreground", "--signal=KILL", "100"]);
        command.arg(program.as_ref());
        command
    }

    /// Checks that tracing changes nothing, and that the trace is exact.
    #[track_caller]
    pub(crate) fn check(&self) -> &Self {
        self.check_with(&[], 0)
    }

    #[track_caller]
    pub(crate) fn check_with(&self, arguments: &[&str], status: i32) -> &Self {
        let untraced = self
            .patiently(&self.program)
            .args(arguments)
            .exits_with(status);
        let traced = self.record(arguments, status);
        assert_eq!(traced.stdout, untraced.stdout);
        assert_eq!(messages(&traced), messages(&untraced));
        self
    }

    /// Checks only that tracing changes nothing, for a build whose functions cannot be told apart.
    #[track_caller]
    pub(crate) fn check_output(&self) {
        let untraced = self.patiently(&self.program).succeeds();
        assert_eq!(self.trace().arg(&self.program).succeeds(), untraced);
    }

    /// Records the only run of `traces/`, and checks that it is exact.
    #[track_caller]
    pub(crate) fn record(&self, arguments: &[&str], status: i32) -> Finished {
        let mut trace = self.trace();
        trace.args(["--name", "run"]).arg(&self.program);
        let traced = trace.args(arguments).exits_with(status);
        self.check_counts(&traced);
        traced
    }

    #[track_caller]
    pub(crate) fn check_counts(&self, traced: &Finished) {
        let (expected, calls) = (own_counts(traced), self.calls());
        assert!(expected.values().any(|&count| count > 0), "nothing counted");
        let recorded = |name: &String| (name.clone(), calls.get(name).copied().unwrap_or(0));
        assert_eq!(expected.keys().map(recorded).collect::<Counts>(), expected);
        if expected.get("back_in_main").is_some_and(|&count| count > 0) {
            assert_eq!(self.stacks_of("back_in_main"), ["main;back_in_main"]);
        }
        if calls.values().sum::<u64>() < 10_000 {
            check_balance(&self.view("events").rows());
        }
    }

    /// A view of a trace that is complete.
    #[track_caller]
    pub(crate) fn view(&self, format: &str) -> Finished {
        let view = read(&self.workspace, &format!("traces --format {format}"));
        assert!(!view.stderr.contains("the trace is"), "{}", view.stderr);
        view
    }

    #[track_caller]
    pub(crate) fn calls(&self) -> Counts {
        calls(&self.view("calls"))
    }

    /// The distinct stacks, such as `main;leaf`, from which a function was entered.
    #[track_caller]
    pub(crate) fn stacks_of(&self, function: &str) -> Vec<String> {
        let folded = self.view("folded").stdout;
        let mut stacks = Vec::new();
        for line in folded.lines().filter(|line| line.contains(function)) {
            let frames = line.rsplit_once(' ').unwrap().0.split(';');
            let frames: Vec<_> = frames.map(source_name).collect();
            if let Some(last) = frames.iter().rposition(|&frame| frame == function) {
                stacks.push(frames[..=last].join(";"));
            }
        }
        stacks.sort();
        stacks.dedup();
        stacks
    }
}

/// `trace -r` with `arguments`, which are split at spaces.
#[track_caller]
pub(crate) fn read(workspace: &Workspace, arguments: &str) -> Finished {
    workspace
        .trace()
        .arg("-r")
        .args(arguments.split(' '))
        .succeeds()
}

/// The `calls` view, by the name that each function has in its source.
pub(crate) fn calls(view: &Finished) -> Counts {
    let mut counts = Counts::new();
    for row in view.rows() {
        let name = source_name(&row["function"]).to_owned();
        *counts.entry(name).or_default() += row["calls"].parse::<u64>().unwrap();
    }
    counts
}

fn source_name(name: &str) -> &str {
    name.split(['(', '.']).next().unwrap()
}

fn own_counts(run: &Finished) -> Counts {
    let mut counts = Counts::new();
    for line in run
        .stderr
        .lines()
        .filter_map(|line| line.strip_prefix("calls "))
    {
        let (name, count) = line.split_once(' ').unwrap();
        *counts.entry(name.to_owned()).or_default() += count.parse::<u64>().unwrap();
    }
    counts
}

fn messages(run: &Finished) -> Vec<&str> {
    let lines = run.stderr.lines();
    lines.filter(|line| !line.starts_with("calls ")).collect()
}

/// In each task, every exit matches the latest open entry, and time runs forward.
#[track_caller]
pub(crate) fn check_balance(events: &[Row]) {
    let mut tasks: BTreeMap<_, (Vec<_>, u64)> = BTreeMap::new();
    for event in events {
        let (stack, time) = tasks.entry((&event["pid"], &event["tid"])).or_default();
        let call = (&event["address"], event["depth"].parse::<usize>().unwrap());
        if event["flag"] == "E" {
            assert_eq!(call.1, stack.len());
            stack.push(call);
        } else {
            assert_eq!((event["flag"].as_str(), stack.pop()), ("X", Some(call)));
        }
        let now = event["time_ns"].parse().unwrap_or(0);
        assert!(std::mem::replace(time, now) <= now);
    }
    assert!(tasks.values().all(|(stack, _)| stack.is_empty()));
}
