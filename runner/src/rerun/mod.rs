//! Finds the tests of recorded runs again, so that they can be run on changed code.

mod booth;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::{env, thread};

use pathlode_tracer::format::{ListedRun, Origin};
use pathlode_tracer::process::Invocation;
use pathlode_tracer::sandbox::View;
use pathlode_tracer::suite::{Case, SuiteError, join_words};
use rustc_hash::FxHashMap;

pub use booth::{Booth, Isolation, Rerun};

use crate::error::{Result, RunError, cannot};
use crate::job::Work;
use crate::plan::Plan;
use crate::source;

/// The tests of some runs, in their order.
pub struct Reruns {
    plans: Vec<Plan>,
    /// Or why a run cannot be repeated.
    tests: Vec<std::result::Result<Repeat, String>>,
    /// Where they may want to write, apart from the system's temporary folders.
    folders: BTreeSet<PathBuf>,
}

enum Repeat {
    /// A plan, and its jobs that must run in turn. The last is the test itself.
    Jobs(usize, Vec<usize>),
    /// Without a case, it runs where it ran, on the files that are there.
    Program(Invocation, Option<Box<Case>>),
}

impl Reruns {
    /// Asks each runner for its tests again. With `has_views`, what that writes is thrown away.
    pub fn of(runs: &[&ListedRun], has_views: bool) -> Result<Self> {
        let mut origins = BTreeMap::new();
        let mut folders = BTreeSet::new();
        for listed in runs {
            folders.extend(
                listed
                    .origin
                    .as_ref()
                    .map(|_| listed.run.working_folder.clone()),
            );
            for origin in listed.origin.iter() {
                folders.extend([origin.folder.clone(), origin.project.clone()]);
                origins
                    .entry((&origin.command, &origin.folder))
                    .or_insert(origin);
                // A build folder may lie outside the project, and its tests write all over it.
                let places = [&listed.run.working_folder, &listed.run.program];
                let is_build =
                    |it: &&std::path::Path| BUILD_MARKS.iter().any(|mark| it.join(mark).exists());
                folders.extend(
                    places
                        .iter()
                        .flat_map(|it| it.ancestors())
                        .filter(is_build)
                        .map(PathBuf::from),
                );
            }
        }
        let list = |origin| list(origin, Some(&folders).filter(|_| has_views));
        let plans = origins
            .values()
            .copied()
            .map(list)
            .collect::<Result<Vec<_>>>()?;
        let jobs = Vec::from_iter(plans.iter().map(|plan| {
            let tests = plan
                .jobs
                .iter()
                .zip(0..)
                .filter(|it| matches!(it.0.work, Work::Test(_)));
            FxHashMap::from_iter(tests.map(|(job, number)| (&*job.name, number)))
        }));
        let mut tests = Vec::new();
        for listed in runs {
            let Some(origin) = &listed.origin else {
                let repeat = program(listed);
                folders.extend(
                    matches!(repeat, Ok(Repeat::Program(_, None)))
                        .then(|| listed.run.working_folder.clone()),
                );
                tests.push(repeat);
                continue;
            };
            let plan = origins.range(..(&origin.command, &origin.folder)).count();
            tests.push(match jobs[plan].get(&*listed.run.name) {
                Some(&job) => Ok(Repeat::Jobs(plan, plans[plan].leading_to(job))),
                None => Err(format!(
                    "`{}` lists it no more",
                    join_words(&origin.command)
                )),
            });
        }
        drop(jobs);
        Ok(Self {
            plans,
            tests,
            folders,
        })
    }

    /// Why the run at this position cannot be repeated, if it cannot.
    pub fn obstacle(&self, test: usize) -> Option<&str> {
        self.tests[test].as_ref().err().map(String::as_str)
    }
}

/// Each is at the top of a build folder: CMake's, Meson's, autoconf's and cargo's.
const BUILD_MARKS: [&str; 4] = [
    "CMakeCache.txt",
    "meson-info",
    "config.status",
    ".rustc_info.json",
];

fn program(listed: &ListedRun) -> std::result::Result<Repeat, String> {
    let run = &listed.run;
    let case = match Case::from_trace(&listed.name, &listed.path) {
        Err(SuiteError::NotReplayable { .. }) if !run.has_inputs => None,
        Err(SuiteError::NotReplayable { reason, .. }) => return Err(reason),
        case => Some(case.map_err(|error| error.to_string())?),
    };
    let recorded = run.arguments.get(1..).unwrap_or_default();
    let invocation = Invocation {
        program: run.program.clone(),
        name: run.arguments.first().cloned(),
        arguments: case
            .as_ref()
            .map_or(recorded, |it| &it.arguments)
            .to_owned(),
        folder: run.working_folder.clone(),
        environment: std::sync::Arc::new(env::vars_os().collect()),
        splits_streams: true,
        ..Invocation::default()
    };
    Ok(Repeat::Program(invocation, case.map(Box::new)))
}

/// A runner writes logs even when it only lists. The plan's own files must outlast the view.
fn list(origin: &Origin, folders: Option<&BTreeSet<PathBuf>>) -> Result<Plan> {
    let temporary = env::temp_dir().canonicalize().map_err(RunError::Scratch)?;
    let folders = folders
        .map(|it| Vec::from_iter(it.iter().filter(|it| !temporary.starts_with(it)).cloned()));
    pathlode_tracer::limits::start_workers().map_err(RunError::Worker)?;
    let work = || {
        let here = env::current_dir().map_err(cannot("find", "the current folder".as_ref()))?;
        let _view = folders
            .as_deref()
            .map(View::enter)
            .transpose()
            .map_err(RunError::View)?;
        env::set_current_dir(&origin.folder).map_err(cannot("enter", &origin.folder))?;
        let plan = source::tests(&origin.command);
        env::set_current_dir(&here).map_err(cannot("enter", &here))?;
        plan
    };
    thread::scope(|scope| {
        let thread = thread::Builder::new()
            .spawn_scoped(scope, work)
            .map_err(RunError::Worker)?;
        thread
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
