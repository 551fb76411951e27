//! Makes a plan of a project's own tests: asks their runner, and splits executables into cases.

use std::env;
use std::ffi::OsString;
use std::sync::Arc;

use pathlode_binary::imprint::Checkout;
use pathlode_tracer::format::{Origin, number_repeats};
use pathlode_tracer::limits::start_workers;
use pathlode_tracer::sandbox::Scratch;
use pathlode_tracer::suite::join_words;
use rustc_hash::FxHashMap;

use super::frameworks::{self, Split};
use super::listed::Listed;
use super::runners::{self, Request};
use crate::error::{Result, RunError, cannot};
use crate::job::{Job, Work};
use crate::plan::Plan;
use crate::test::Test;

/// The tests that `command` would run. The runner builds what it would build.
pub fn tests(command: &[OsString]) -> Result<Plan> {
    start_workers().map_err(RunError::Worker)?;
    let scratch = Scratch::new().map_err(RunError::Scratch)?;
    let folder = env::current_dir().map_err(cannot("find", "the current folder".as_ref()))?;
    let runner = runners::of(command);
    let mut listing = runner.list(&Request {
        command,
        folder: &folder,
        environment: Arc::new(env::vars_os().collect()),
        scratch: scratch.path(),
    })?;
    let mut splits = frameworks::split(&listing.tests, scratch.path());
    let origin = Origin {
        command: command.to_owned(),
        folder: folder.clone(),
        project: listing.project.canonicalize().unwrap_or(listing.project),
        ..Origin::default()
    };
    let mut groups = Vec::from_iter(listing.tests.iter().map(|test| test.constraints.clone()));
    let mut jobs = Vec::new();
    for group in in_order(&listing.tests)? {
        let (test, split) = (&listing.tests[group], std::mem::take(&mut splits[group]));
        let follows = test
            .constraints
            .follows()
            .map(|other| listing.tests[other].name.clone());
        let origin = Arc::new(Origin {
            test: test.name.clone(),
            follows: follows.collect(),
            ..origin.clone()
        });
        groups[group].takes_turns = !matches!(
            split,
            Split::Cases {
                side_by_side: true,
                ..
            }
        );
        if matches!(split, Split::Unlisted) {
            (listing.warnings).push(format!(
                "{} does not list its cases, so it is one run",
                test.name
            ));
        }
        jobs.extend(jobs_of(test, split, group, &origin));
    }
    if jobs.is_empty() {
        return Err(RunError::NoTests(join_words(command), runner.advice()));
    }
    name_apart(&mut jobs);
    Ok(Plan {
        jobs,
        groups,
        workers: listing.workers,
        checkout: Some(Checkout::around(&origin.project, &folder)),
        source: [folder.into()].into_iter().chain(origin.command).collect(),
        project: origin.project,
        warnings: listing.warnings,
        scratch: Some(scratch),
        ..Plan::default()
    })
}

/// The first alias of each is its name where another has the same.
fn jobs_of(test: &Listed, split: Split, group: usize, origin: &Arc<Origin>) -> Vec<Job> {
    let full_name = test.full_name.as_ref().unwrap_or(&test.name);
    let own_names = || {
        [full_name, &test.name]
            .into_iter()
            .chain(&test.alias)
            .cloned()
    };
    let job = |name, aliases, invocation, rules, is_disabled| {
        let origin = origin.clone();
        let work = if is_disabled {
            Work::Disabled
        } else {
            Work::Test(Test {
                invocation,
                rules,
                origin,
            })
        };
        Job {
            name,
            aliases,
            group,
            work,
        }
    };
    let whole = |invocation, rules| {
        vec![job(
            test.name.clone(),
            own_names().collect(),
            invocation,
            rules,
            test.is_disabled,
        )]
    };
    let are_bare = test.parts.as_ref().is_some_and(|parts| parts.are_bare);
    let cases = match split {
        Split::Whole | Split::Unlisted => {
            return whole(test.invocation.clone(), test.rules.clone());
        }
        Split::OneCase(invocation, rules) => return whole(invocation, rules),
        Split::Cases { cases, .. } => cases,
    };
    let jobs = cases.into_iter().map(|case| {
        let name = if are_bare {
            case.name.clone()
        } else {
            format!("{}/{}", test.name, case.name)
        };
        let aliases = [format!("{full_name}/{}", case.name), case.name]
            .into_iter()
            .chain(own_names());
        job(
            name,
            aliases.collect(),
            case.invocation,
            case.rules,
            case.is_disabled,
        )
    });
    jobs.collect()
}

fn name_apart(jobs: &mut [Job]) {
    let mut uses = FxHashMap::<_, usize>::default();
    jobs.iter()
        .for_each(|job| *uses.entry(job.name.clone()).or_default() += 1);
    for job in jobs.iter_mut().filter(|job| uses[&job.name] > 1) {
        std::mem::swap(&mut job.name, &mut job.aliases[0]);
    }
    number_repeats(jobs.iter_mut().map(|job| &mut job.name));
}

/// The order of the listing, except that a test comes after those that it waits for.
fn in_order(tests: &[Listed]) -> Result<Vec<usize>> {
    let (mut order, mut is_done) = (Vec::new(), vec![None; tests.len()]);
    let mut pending = Vec::from_iter((0..tests.len()).rev().map(|test| (test, false)));
    while let Some((test, is_ready)) = pending.pop() {
        match (is_done[test], is_ready) {
            (Some(true), _) => {}
            (_, true) => {
                is_done[test] = Some(true);
                order.push(test);
            }
            (Some(false), _) => return Err(RunError::Circle(tests[test].name.clone())),
            (None, _) => {
                is_done[test] = Some(false);
                pending.push((test, true));
                pending.extend(
                    tests[test]
                        .constraints
                        .after
                        .iter()
                        .rev()
                        .map(|&it| (it, false)),
                );
            }
        }
    }
    Ok(order)
}
