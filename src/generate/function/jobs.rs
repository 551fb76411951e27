//! Works out which functions are to be tested, and for which targets.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use pathlode_generator::dataflow::{FlowCriterion, Plan, Scope};
use pathlode_generator::function::criteria::parse_target;
use pathlode_generator::function::plan::Cover;
use pathlode_generator::function::{FunctionError, Interface, Source, stub_name};
use pathlode_generator::model::Model;
use pathlode_generator::table::read_target_ids;
use pathlode_generator::target::Target;

use crate::generate::arguments;
use crate::generate::session::Session;

/// One function to test.
pub(super) struct Job {
    pub interface: Interface,
    pub model: Arc<Model>,
    /// What `--targets` or `--shard` leaves, if not everything.
    pub chosen: Option<Vec<Target>>,
    /// Set for a data-flow criterion, and then so is `chosen`.
    pub flows: Option<Arc<Plan>>,
}

pub(super) fn cover(session: &Session) -> Result<Cover> {
    let options = &session.arguments.function;
    Ok(match session.arguments.cover {
        arguments::Cover::Branches => Cover::Branches {
            callees: options.callees,
        },
        _ if options.callees => {
            bail!(
                "--callees does not go with paths or edge pairs. Name each callee with --function"
            )
        }
        arguments::Cover::Paths => Cover::Paths(options.bounds()),
        _ => Cover::EdgePairs,
    })
}

pub(super) fn jobs(session: &Session, source: &Source) -> Result<Vec<Job>> {
    let mut jobs: Vec<Job> = (interfaces(session, source)?.into_iter())
        .map(|interface| Job {
            model: Arc::new(Model::new(source.binary.clone(), &interface.functions)),
            interface,
            chosen: None,
            flows: None,
        })
        .collect();
    check_wishes(session, &jobs)?;
    if let Some(criterion) = session.arguments.flow_criterion()? {
        return with_flows(session, jobs, criterion);
    }
    let cover = cover(session)?;
    if let Some(path) = &session.arguments.targets {
        choose(&mut jobs, path)?;
    }
    if session.arguments.shard.is_none() {
        return Ok(jobs);
    }
    // Paths and chains come to light as a function is searched, so one shard takes all of them.
    if session.arguments.targets.is_none() && !matches!(cover, Cover::Branches { .. }) {
        return Ok(session.shard(jobs));
    }
    let mut all = Vec::new();
    for (index, job) in jobs.iter_mut().enumerate() {
        let targets = job
            .chosen
            .replace(Vec::new())
            .unwrap_or_else(|| cover.list(&job.model, job.interface.function));
        all.extend(targets.into_iter().map(|target| (index, target)));
    }
    for (index, target) in session.shard(all) {
        jobs[index].chosen.get_or_insert_default().push(target);
    }
    jobs.retain(|job| job.chosen.as_ref().is_some_and(|chosen| !chosen.is_empty()));
    Ok(jobs)
}

/// Gives each job the data-flow targets that `--targets` and `--shard` leave.
fn with_flows(session: &Session, mut jobs: Vec<Job>, criterion: FlowCriterion) -> Result<Vec<Job>> {
    let callees = session.arguments.function.callees;
    let mut all = Vec::new();
    for job in &mut jobs {
        let plan = Plan::new(
            &job.model,
            Scope::Function {
                root: job.interface.function,
                callees,
            },
            criterion,
        )?;
        job.chosen = Some(plan.targets());
        job.flows = Some(plan);
        all.extend(job.chosen.iter().flatten().cloned());
    }
    // Functions that share a callee share some pairs, and all of them belong to one shard.
    let mut ids = HashSet::new();
    all.retain(|target| ids.insert(target.id.clone()));
    let wanted: HashSet<String> = session
        .select(all)?
        .into_iter()
        .map(|target| target.id)
        .collect();
    for chosen in jobs.iter_mut().filter_map(|job| job.chosen.as_mut()) {
        chosen.retain(|target| wanted.contains(&target.id));
    }
    Ok(jobs)
}

/// A function that cannot be tested is an error if it was asked for by name, else a warning.
fn interfaces(session: &Session, source: &Source) -> Result<Vec<Interface>> {
    let options = &session.arguments.function;
    let (mut catalogue, wishes) = (source.catalogue()?, options.wishes());
    let mut interfaces = Vec::new();
    for function in source.functions(&options.functions)? {
        let name = &source.binary.function(function).name;
        let is_named = super::is_named(session, name);
        match Interface::new(source, &mut catalogue, function, &wishes) {
            _ if name == "main" && !is_named => {}
            Ok(interface) => interfaces.push(interface),
            Err(refusal @ FunctionError::Refused { .. }) if !is_named => {
                session.console.warn(refusal)
            }
            Err(error) => return Err(error.into()),
        }
    }
    if interfaces.is_empty() {
        bail!(
            "{}: none of the functions that --function names can be tested",
            source.path.display()
        );
    }
    Ok(interfaces)
}

/// An `--arg` or a `--stub` that concerns no function is a slip.
fn check_wishes(session: &Session, jobs: &[Job]) -> Result<()> {
    let options = &session.arguments.function;
    let interfaces = || jobs.iter().map(|job| &job.interface);
    let names = |mut names: Vec<&str>| {
        names.sort_unstable();
        names.dedup();
        if names.is_empty() {
            "none".to_owned()
        } else {
            names[..names.len().min(20)].join(", ")
        }
    };
    for stub in options.stubs.iter().map(|wish| stub_name(wish)) {
        if !interfaces().any(|interface| interface.stubs.iter().any(|used| used.name == stub)) {
            let imports = names(
                interfaces()
                    .flat_map(|interface| &interface.imports)
                    .map(String::as_str)
                    .collect(),
            );
            bail!(
                "--stub {stub}: nothing under test calls it. The outside functions that are called: {imports}"
            );
        }
    }
    for argument in &options.inputs {
        if !interfaces().any(|interface| interface.signature.arguments.contains(argument)) {
            let inputs = names(
                interfaces()
                    .flat_map(|interface| &interface.signature.roots)
                    .map(|root| root.name.as_str())
                    .collect(),
            );
            bail!(
                "--arg '{}' fits no input: a range needs numbers, and a length a pointer. The inputs: {inputs}",
                argument.text()
            );
        }
    }
    Ok(())
}

/// Gives each job its targets in the file, and drops those that have none.
fn choose(jobs: &mut Vec<Job>, path: &Path) -> Result<()> {
    let outcomes: Vec<Vec<Target>> = (jobs.iter())
        .map(|job| Cover::Branches { callees: true }.list(&job.model, job.interface.function))
        .collect();
    for (line, text) in read_targets(path)? {
        let listed = |own: bool| {
            let is_it = |job: &Job, target: &Target| {
                target.id == text && (!own || target.function == Some(job.interface.function))
            };
            (0..jobs.len()).find_map(|index| {
                Some((
                    index,
                    Ok(outcomes[index]
                        .iter()
                        .find(|target| is_it(&jobs[index], target))?
                        .clone()),
                ))
            })
        };
        let parsed = || {
            let readings = jobs.iter().enumerate().filter_map(|(index, job)| {
                Some((
                    index,
                    parse_target(&job.model, job.interface.function, &text)?,
                ))
            });
            readings.min_by_key(|(_, reading)| reading.is_err())
        };
        let (index, target) = match listed(true).or_else(|| listed(false)).or_else(parsed) {
            Some((index, Ok(target))) => (index, target),
            Some((_, Err(cause))) => bail!(
                "{}, line {line}: {cause}. `generate --list` shows the outcomes",
                path.display()
            ),
            None => bail!(
                "{}, line {line}: `{text}` is no target of the functions that --function names. Take ids from `generate --list`",
                path.display()
            ),
        };
        jobs[index].chosen.get_or_insert_default().push(target);
    }
    jobs.retain(|job| job.chosen.is_some());
    Ok(())
}

/// The `target` column of a table, or else each line of a plain list that is not a `#` comment.
fn read_targets(path: &Path) -> Result<Vec<(u64, String)>> {
    let not_a_table = match read_target_ids(path) {
        Ok(ids) => return Ok(ids),
        Err(error) => error,
    };
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let text = String::from_utf8_lossy(&bytes)
        .replace("\r\n", "\n")
        .replace('\r', "\n");
    let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::trim));
    let lines: Vec<(u64, &str)> = lines
        .filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
        .collect();
    if lines.first().is_none_or(|(_, line)| !line.contains(':')) {
        return Err(not_a_table.into());
    }
    // A row of a list may have been copied without its header.
    let id = |line: &str| match line.split_once(',') {
        Some((id, rest)) if rest.starts_with(char::is_alphabetic) => id.to_owned(),
        _ => line.to_owned(),
    };
    Ok(lines
        .into_iter()
        .map(|(number, line)| (number, id(line)))
        .collect())
}
