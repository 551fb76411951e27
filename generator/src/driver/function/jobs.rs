//! Works out which functions are to be tested, and for which targets.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use pathlode_coverage::view::Place;

use crate::Result;
use crate::driver::request::{Context, FunctionRequest, Method, Request};
use crate::emit::report::place_of;
use crate::emit::targets::read_target_ids;
use crate::error::{FunctionError, RequestError};
use crate::goals::Target;
use crate::goals::cover::{Cover, Targets};
use crate::goals::data_flow::Scope;
use crate::goals::notation::parse_target;
use crate::model::Model;
use crate::subjects::function::{InputSpecification, Interface, Source, stub_name};

/// One function to test.
pub(super) struct Job {
    pub interface: Interface,
    pub targets: Targets,
}

pub(super) struct Planned {
    pub jobs: Vec<Job>,
    pub refused: Vec<Refusal>,
}

/// A function that a glob matched but that cannot be called, and why.
pub(super) type Refusal = (Place, String);

/// Whether a function was asked for by its name, and not by a glob.
pub(super) fn is_named(wanted: &FunctionRequest, name: &str) -> bool {
    let mut patterns = wanted.patterns.iter();
    patterns.any(|pattern| pattern.rsplit(':').next() == name.split('(').next())
}

pub(super) fn plan(context: Context, wanted: &FunctionRequest, source: &Source) -> Result<Planned> {
    let request = context.request;
    if matches!(request.cover, Cover::DataFlow(_)) && request.method == Method::ProofsOnly {
        return Err(RequestError::ProofsOfPairs.into());
    }
    let (interfaces, refused) = interfaces(context, wanted, source)?;
    check_used(&wanted.inputs, &interfaces)?;
    let mut jobs = Vec::new();
    for interface in interfaces {
        context.check_interrupt()?;
        let model = Arc::new(Model::new(source.binary.clone(), &interface.functions));
        let scope = Scope::Function {
            root: interface.function,
            callees: wanted.callees,
        };
        jobs.push(Job {
            targets: Targets::new(model, scope, request.cover)?,
            interface,
        });
    }
    let jobs = select(request, jobs)?;
    Ok(Planned { jobs, refused })
}

/// Leaves the jobs the targets that the request's file and shard name.
fn select(request: &Request, mut jobs: Vec<Job>) -> Result<Vec<Job>> {
    let is_data_flow = matches!(request.cover, Cover::DataFlow(_));
    if let Some(path) = request.targets.as_ref().filter(|_| !is_data_flow) {
        let chosen = choose(&jobs, path)?;
        narrow(&mut jobs, chosen);
    }
    // Paths and chains come to light as a function is searched, so one shard takes all of them.
    if request.shard.is_none() && !(is_data_flow && request.targets.is_some())
        || jobs.iter().any(|job| job.targets.grows())
    {
        return Ok(request.deal(jobs));
    }
    // Functions that share a callee share some targets, and all of them belong to one shard.
    let own = |(index, job): (usize, &Job)| job.targets.list().into_iter().map(move |t| (index, t));
    let mut all: Vec<(usize, Target)> = jobs.iter().enumerate().flat_map(own).collect();
    let mut ids = HashSet::new();
    let distinct = all.iter().map(|(_, target)| target.clone());
    let distinct = distinct.filter(|it| ids.insert(it.id.clone())).collect();
    let held = if is_data_flow {
        request.select(distinct)?
    } else {
        request.deal(distinct)
    };
    let held: HashSet<String> = held.into_iter().map(|target| target.id).collect();
    all.retain(|(_, target)| held.contains(&target.id));
    narrow(&mut jobs, all);
    Ok(jobs)
}

/// Leaves each job the targets with its index, and drops those that have none.
fn narrow(jobs: &mut Vec<Job>, chosen: Vec<(usize, Target)>) {
    jobs.iter_mut().for_each(|job| job.targets.chosen = None);
    for (index, target) in chosen {
        (jobs[index].targets.chosen.get_or_insert_default()).push(target);
    }
    jobs.retain(|job| job.targets.chosen.is_some());
}

/// A function that cannot be tested is an error if it was asked for by name, else a warning.
fn interfaces(
    context: Context,
    wanted: &FunctionRequest,
    source: &Source,
) -> Result<(Vec<Interface>, Vec<Refusal>)> {
    let mut catalogue = source.catalogue()?;
    let (mut interfaces, mut refused) = (Vec::new(), Vec::new());
    for function in source.functions(&wanted.patterns)? {
        context.check_interrupt()?;
        let name = &source.binary.function(function).name;
        let is_named = is_named(wanted, name);
        match Interface::new(source, &mut catalogue, function, &wanted.inputs) {
            _ if name == "main" && !is_named => {}
            Ok(interface) => interfaces.push(interface),
            Err(refusal @ FunctionError::Refused { .. }) if !is_named => {
                refused.push((place_of(&source.binary, function), refusal.to_string()));
                context.warn(refusal);
            }
            Err(error) => return Err(error.into()),
        }
    }
    if interfaces.is_empty() {
        return Err(RequestError::AllRefused(source.path.clone()).into());
    }
    Ok((interfaces, refused))
}

/// An `--arg` or a `--stub` that concerns no function is a slip.
fn check_used(inputs: &InputSpecification, interfaces: &[Interface]) -> Result<()> {
    let names = |mut names: Vec<&str>| {
        names.sort_unstable();
        names.dedup();
        names.truncate(20);
        names.extend(names.is_empty().then_some("none"));
        names.join(", ")
    };
    let all = || interfaces.iter();
    for name in inputs.stubs.iter().map(|stub| stub_name(stub).to_owned()) {
        if !all().any(|interface| interface.stubs.iter().any(|used| used.name == name)) {
            let imports = all().flat_map(|interface| &interface.imports);
            let imports = names(imports.map(String::as_str).collect());
            let cause = format!(
                "nothing under test calls it. The outside functions that are called: {imports}"
            );
            return Err(FunctionError::Stub { name, cause }.into());
        }
    }
    for argument in &inputs.arguments {
        if !all().any(|interface| interface.signature.arguments.contains(argument)) {
            let roots = all().flat_map(|interface| &interface.signature.roots);
            let inputs = names(roots.map(|root| root.name.as_str()).collect());
            let text = argument.text().to_owned();
            return Err(RequestError::UnusedArgument { text, inputs }.into());
        }
    }
    Ok(())
}

/// The targets in the file, each with the index of its job.
fn choose(jobs: &[Job], path: &Path) -> Result<Vec<(usize, Target)>> {
    let mut outcomes = Vec::new();
    for (index, job) in jobs.iter().enumerate() {
        let scope = Scope::Function {
            root: job.interface.function,
            callees: true,
        };
        let targets = Targets::new(job.targets.model.clone(), scope, Cover::Branches)?;
        outcomes.extend(targets.list().into_iter().map(|target| (index, target)));
    }
    let find = |(line, text): (u64, String)| {
        // A callee that is not under test itself may be reached from any of its callers.
        let listed = outcomes.iter().filter(|(_, target)| target.id == text);
        let is_own = |(index, target): &&(usize, Target)| {
            target.function == Some(jobs[*index].interface.function)
        };
        match listed.clone().find(is_own) {
            Some(own) => return Ok(vec![own.clone()]),
            None if listed.clone().next().is_some() => return Ok(listed.cloned().collect()),
            None => {}
        }
        let readings = jobs.iter().enumerate().filter_map(|(index, job)| {
            let reading = parse_target(&job.targets.model, job.interface.function, &text)?;
            Some(reading.map(|target| (index, target)))
        });
        let cause = match readings.min_by_key(Result::is_err) {
            Some(Ok(found)) => return Ok(vec![found]),
            Some(Err(cause)) => format!("{cause}. `generate --list` shows the outcomes"),
            None => format!(
                "`{text}` is no target of the functions that --function names. Take ids from `generate --list`"
            ),
        };
        let path = path.to_owned();
        Err(RequestError::Target { path, line, cause }.into())
    };
    let found = read_targets(path)?.into_iter().map(find);
    Ok(found.collect::<Result<Vec<_>>>()?.concat())
}

/// The `target` column of a table, or else each line of a plain list that is not a `#` comment.
fn read_targets(path: &Path) -> Result<Vec<(u64, String)>> {
    let not_a_table = match read_target_ids(path) {
        Ok(ids) => return Ok(ids),
        Err(error) => error,
    };
    let bytes = std::fs::read(path).map_err(RequestError::file("read", path))?;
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
