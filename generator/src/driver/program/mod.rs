//! Searches whole programs, and writes a suite for them.

mod binaries;
mod journal;
mod late;
mod mined;
mod older;
mod own_files;
mod plan;
mod plugins;
mod results;
mod runner_tests;
mod searches;
mod seeds;
mod strategies;
mod whole;

use std::collections::HashSet;
use std::path::PathBuf;

use pathlode_miner::wording::counted;

use super::earlier::Earlier;
use super::pipeline::{self, Group, Job};
use super::request::{Context, Event, Origin, ProgramRequest};
use super::tally::withdraw_proof;
use crate::Result;
use crate::emit::summary::{Fingerprint, Generated};
use crate::goals::cover::Targets;
use crate::goals::{Row, Verdict, copies};
pub(super) use journal::remove_journals;
use late::Late;
use plan::{Plan, Planned};
use searches::Searches;
pub(super) use seeds::files_in as seed_files;

pub(super) fn targets(context: Context, wanted: &ProgramRequest) -> Result<Vec<Targets>> {
    let programs = plan(context, wanted, false, &[])?.programs.into_iter();
    Ok(programs.flat_map(|it| it.parts).collect())
}

pub(super) fn generate(context: Context, wanted: &ProgramRequest) -> Result<Generated> {
    let earlier = context
        .request
        .resume
        .then(|| Earlier::read(&context.request.output).ok());
    let mut late = Late::new(
        earlier
            .flatten()
            .map(|it| it.summary.libraries)
            .unwrap_or_default(),
    );
    // What was said of the first plan holds for the later ones.
    let observer = |event: Event| {
        if !matches!(event, Event::Note(_) | Event::Warning(_)) {
            (context.observer)(event);
        }
    };
    let mut attempt = context;
    loop {
        let outcome = search(attempt, wanted, &mut late);
        let Some(library) = late.cause.take() else {
            return outcome;
        };
        context.note(format!(
            "Starting again with {}, which the program has opened",
            library.display()
        ));
        attempt.observer = &observer;
    }
}

/// Fails if it has given `late` a cause to start again.
fn search(context: Context, wanted: &ProgramRequest, late: &mut Late) -> Result<Generated> {
    let (request, folder) = (context.request, &context.request.output);
    let mut plan = plan(context, wanted, true, &late.libraries)?;
    let earlier = Earlier::to_resume(request, &plan.build())?;
    let mut kept = Vec::new();
    if earlier.is_some() {
        kept.extend(seeds::kept_in(folder)?);
    }
    if request.resume {
        kept.extend(journal::recover(context));
    }
    if !kept.is_empty() {
        context.note(format!("Going on from {}", folder.display()));
    }
    let mut kept_counts = Vec::new();
    for program in &mut plan.programs {
        program.starts = seeds::starts(context, &wanted.seeds, &program.starts)?;
        program.starts.append(&mut late.finds);
        let given = program.starts.len();
        (program.starts).extend(
            kept.iter()
                .filter(|it| it.run_as == program.run_as)
                .cloned(),
        );
        kept_counts.push(program.starts.len() - given);
    }
    // The suite of release 0.1 does not say under which name a test was started.
    let first = &plan.programs[0].run_as.clone();
    for mut input in kept
        .into_iter()
        .filter(|it| it.run_as.program == first.program)
    {
        if plan.programs.iter().all(|it| it.run_as != input.run_as) {
            input.run_as = first.clone();
            plan.programs[0].starts.push(input);
            kept_counts[0] += 1;
        }
    }
    let model = &plan.programs[0].parts[0].model;
    let others = plan.parts().skip(1).map(|it| &*it.model);
    let fingerprint = Fingerprint::new(request, model.binary(), model.own_code())?.with(others);
    let (mut jobs, groups) = jobs(&plan);
    if let Some(earlier) = earlier {
        take_over(context, earlier, &fingerprint, &mut jobs);
    }
    context.save(|output| {
        let mut searches = Searches::new(context, wanted, &plan, kept_counts, late);
        let mut generated = pipeline::run_in_order(context, &mut searches, &mut jobs, &groups)?;
        let results = searches.finish()?;
        results.write(
            context,
            (plan.executable().path(), output.staging()),
            &mut generated,
        )?;
        if request.against.is_some() && request.scope.diff.is_none() {
            generated.exhibits.untested.clear();
        }
        generated.before = whole::covered_before(&plan, &generated.rows);
        if request.shard.is_none() && request.targets.is_none() {
            let note = whole::coverage_note(&generated.before, &generated.rows);
            generated.notes.splice(..0, note);
        }
        if let more @ 2.. = plan.programs.len() {
            let names = Vec::from_iter(plan.programs.iter().map(Planned::name));
            generated.notes.push(format!(
                "The suite is for {}: {}. Run it with `trace --suite {} {}`",
                counted(more, "program"),
                pathlode_tracer::wording::listed(&names, 8),
                folder.join("suite.csv").display(),
                plan.executable().path().display(),
            ));
        }
        generated.notes.extend(late.note());
        generated.summary.libraries.clone_from(&late.libraries);
        generated.summary.build = plan.build();
        generated.summary.fingerprint = Some(fingerprint);
        Ok(generated)
    })
}

fn plan(
    context: Context,
    wanted: &ProgramRequest,
    searches: bool,
    late: &[PathBuf],
) -> Result<Plan> {
    let mut plan = match &wanted.origin {
        Origin::Command { program, arguments } => {
            Plan::for_command(context, wanted, (program, arguments), (searches, late))?
        }
        Origin::Mined {
            runs,
            moved_to,
            fresh,
        } => mined::plan(context, wanted, runs, (moved_to.as_deref(), *fresh), late)?,
    };
    let parts = plan.programs.iter_mut().flat_map(|it| &mut it.parts);
    context.request.select(&mut Vec::from_iter(parts))?;
    Ok(plan)
}

/// A job for each binary of each program, and a group for each program.
fn jobs(plan: &Plan) -> (Vec<Job>, Vec<Group>) {
    let (mut jobs, mut groups) = (Vec::new(), Vec::new());
    for program in &plan.programs {
        let name = if plan.programs.len() > 1 {
            program.name()
        } else {
            "generate".into()
        };
        let first = jobs.len();
        jobs.extend(
            program
                .parts
                .iter()
                .map(|it| Job::new(name.clone(), it.clone())),
        );
        groups.push(Group {
            jobs: first..jobs.len(),
            weight: program
                .parts
                .iter()
                .map(|it| it.list().len())
                .sum::<usize>() as f64,
            is_optional: false,
        });
    }
    let least = groups.iter().map(|it| it.weight).sum::<f64>() / groups.len() as f64 / 4.0 + 1.0;
    groups
        .iter_mut()
        .for_each(|it| it.weight = it.weight.max(least));
    (jobs, groups)
}

/// Gives each job what an earlier search has said of its targets.
fn take_over(context: Context, mut earlier: Earlier, fingerprint: &Fingerprint, jobs: &mut [Job]) {
    let has_proofs = (earlier.rows.iter()).any(|row| row.verdict == Some(Verdict::Infeasible));
    if has_proofs && !earlier.holds(|then| then.premises == fingerprint.premises) {
        context.note(format!(
            "{}, so its infeasible rows are proved again",
            earlier.why_stale()
        ));
        earlier.rows.iter_mut().for_each(withdraw_proof);
    }
    let is_alone = jobs.len() == 1;
    for job in jobs {
        // Two binaries may each have a function of one name.
        let listed = Vec::from_iter(job.targets.listing());
        let own = HashSet::<_>::from_iter(listed.iter().map(|it| (&it.target, &it.file)));
        let is_own = |it: &&Row| is_alone || own.contains(&(&it.target, &it.file));
        let rows = earlier.rows.iter().filter(is_own).cloned().collect();
        job.rows = copies::spread(rows, listed.into_iter());
    }
}
