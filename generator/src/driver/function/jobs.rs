//! Works out which functions are to be tested, and for which targets.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use pathlode_coverage::view::Place;

use crate::Result;
use crate::driver::request::{Context, FunctionRequest, Method, Request};
use crate::driver::selection::RowKey;
use crate::emit::report::place_of;
use crate::emit::targets::read_target_ids;
use crate::error::{FunctionError, RequestError};
use crate::goals::branches::Branches;
use crate::goals::cover::{Cover, Targets};
use crate::goals::data_flow::Scope;
use crate::goals::notation::parse_target;
use crate::goals::{Goal, Target, patch};
use crate::model::{Model, OwnCode};
use crate::subjects::function::{InputSpecification, Interface, OlderSource, Source, stub_name};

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

pub(super) fn plan(
    context: Context,
    wanted: &FunctionRequest,
    (source, older): (&Source, Option<&Arc<Source>>),
    own_code: &Arc<OwnCode>,
) -> Result<Planned> {
    let request = context.request;
    if matches!(request.cover, Cover::DataFlow(_)) && request.method == Method::ProofsOnly {
        return Err(RequestError::ProofsOfPairs.into());
    }
    let (interfaces, refused) = interfaces(context, wanted, (source, older))?;
    check_used(&wanted.inputs, &interfaces)?;
    let (mut jobs, mutants) = (Vec::new(), context.mutants(&source.binary)?);
    for interface in interfaces {
        context.check_interrupt()?;
        let mut model = Model::new(
            source.binary.clone(),
            own_code.clone(),
            &interface.functions,
        )
        .with_mutants(mutants.clone());
        if let Some(older) = &interface.older {
            let old = Model::new(
                older.builds.old().clone(),
                Arc::default(),
                &older.interface.functions,
            );
            model = model.against(Arc::new(old), older.builds.clone());
        }
        let model = Arc::new(model);
        let scope = Scope::Function {
            root: interface.function,
            callees: wanted.callees,
        };
        let mut targets = Targets::new(model, scope, request.cover)?;
        let function = source.binary.function(interface.function);
        targets.overrides_scope = is_named(wanted, &function.name)
            && !own_code.is_narrowed
            && !own_code.counts(Some(function.location));
        jobs.push(Job { targets, interface });
    }
    let jobs = select(request, jobs)?;
    Ok(Planned { jobs, refused })
}

/// Leaves the jobs the targets that the request's scope, file and shard name.
fn select(request: &Request, mut jobs: Vec<Job>) -> Result<Vec<Job>> {
    let is_data_flow = matches!(request.cover, Cover::DataFlow(_));
    if request.targets.is_none() {
        let is_outside = |Job { targets, interface }: &Job| {
            let is_whole = targets.overrides_scope
                || is_data_flow
                    && !targets.model.own_code().is_narrowed
                    && targets.model.has_own_lines(interface.function);
            !is_whole && targets.list().is_empty()
        };
        jobs.retain(|job| !is_outside(job));
        // Paths and chains come to light as a function is searched, so one shard takes all of them.
        if request.shard.is_none() || jobs.iter().any(|job| job.targets.grows()) {
            return Ok(request.deal(jobs));
        }
    }
    let chosen = request
        .targets
        .as_ref()
        .filter(|_| !is_data_flow && !matches!(request.cover, Cover::Mutants | Cover::Mcdc));
    let chosen = chosen.map(|path| choose(&jobs, path)).transpose()?;
    let mut all = Vec::from_iter(jobs.iter_mut().map(|job| &mut job.targets));
    match chosen {
        Some(lists) => request.deal_rows(&mut all, lists),
        None => request.select(&mut all)?,
    }
    jobs.retain(|job| !job.targets.list().is_empty());
    Ok(jobs)
}

/// A function that cannot be tested is an error if it was asked for by name, else a warning.
fn interfaces(
    context: Context,
    wanted: &FunctionRequest,
    (source, older): (&Source, Option<&Arc<Source>>),
) -> Result<(Vec<Interface>, Vec<Refusal>)> {
    let mut catalogue = source.catalogue()?;
    let mut older = older.map(|it| OlderSource::new(it, source)).transpose()?;
    let (mut interfaces, mut refused) = (Vec::new(), Vec::new());
    for function in source.functions(&wanted.patterns)? {
        context.check_interrupt()?;
        let name = &source.binary.function(function).name;
        let is_named = is_named(wanted, name);
        let interface = match &mut older {
            Some(older) => older.interface((source, &mut catalogue), function, &wanted.inputs),
            None => Interface::new(source, &mut catalogue, function, &wanted.inputs),
        };
        match interface {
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

/// For each job, the targets that the file names. An id stands for all copies of its condition.
fn choose(jobs: &[Job], path: &Path) -> Result<Vec<Vec<Target>>> {
    let mut outcomes = Vec::new();
    for (index, job) in jobs.iter().enumerate() {
        let scope = Scope::Function {
            root: job.interface.function,
            callees: true,
        };
        let all = Targets::new(job.targets.model.clone(), scope, Cover::Branches)?.in_all_code();
        let straight = Some(Branches::straight(
            &job.targets.model,
            job.interface.function,
        ));
        let straight = straight.filter(|it| matches!(it.goal, Goal::Opaque(_)));
        let keyed = |target| (index, RowKey::of(&job.targets.model, &target), target);
        let of_patch = job
            .targets
            .list()
            .into_iter()
            .filter(|it| it.goal.opaque::<patch::Place>().is_some());
        outcomes.extend(all.into_iter().chain(straight).chain(of_patch).map(keyed));
    }
    let under_test = HashSet::<_>::from_iter(jobs.iter().map(|job| Some(job.interface.function)));
    let find = |(line, text): (u64, String)| {
        if let Some((_, key, _)) = outcomes.iter().find(|(.., target)| target.id == text) {
            // A callee that is not under test itself may be reached from any of its callers.
            let copies = outcomes.iter().filter(|(index, other, target)| {
                other == key
                    && (target.function == Some(jobs[*index].interface.function)
                        || !under_test.contains(&target.function))
            });
            return Ok(Vec::from_iter(copies.map(|it| (it.0, it.2.clone()))));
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
    let mut lists = vec![Vec::new(); jobs.len()];
    for found in read_targets(path)?.into_iter().map(find) {
        let found: Result<_> = found;
        (found?.into_iter()).for_each(|(index, target)| lists[index].push(target));
    }
    Ok(lists)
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
