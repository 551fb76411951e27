//! Spares a library's search what mined runs cover, and starts it from their data.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use pathlode_binary::{Binary, FunctionId};
use pathlode_miner::Mined;
use pathlode_miner::wording::counted;
use pathlode_tracer::suite::{Case, Suite};

use crate::Result;
use crate::driver::request::Context;
use crate::error::ApiError;
use crate::goals::cover::Targets;
use crate::goals::patch::Place;
use crate::goals::{Row, Target, Verdict, copies};
use crate::model::{Model, OutcomeId};
use crate::subjects::api::{Knowledge, Library};
use crate::subjects::bytes::literals;

/// Equal for one outcome or function of the source, whichever binary it is compiled into.
#[derive(PartialEq, Eq, Hash)]
enum Key {
    Outcome(PathBuf, u32, Option<u32>, String),
    Function(PathBuf, u32),
}

fn key_of_outcome(model: &Model, outcome: OutcomeId) -> Option<Key> {
    let it = model.in_source(outcome)?;
    let sense = it
        .sense
        .as_ref()
        .map_or_else(|| model.outcome_name(outcome), ToString::to_string);
    let text = it.text.as_deref().unwrap_or_default();
    Some(Key::Outcome(
        file(model, it.location.file),
        it.location.line,
        it.column,
        format!("{text} {sense}"),
    ))
}

fn key_of_function(model: &Model, function: FunctionId) -> Key {
    let location = model.binary().function(function).location;
    Key::Function(file(model, location.file), location.line)
}

fn file(model: &Model, number: u32) -> PathBuf {
    PathBuf::from(&*model.own_code().files()[number as usize].path)
}

fn key_of(model: &Model, target: &Target) -> Option<Key> {
    match target.goal.outcome() {
        // A trace does not say which conditions were masked.
        _ if target.kind == crate::goals::TargetKind::Mcdc => None,
        Some(outcome) => key_of_outcome(model, outcome),
        // A run that enters a function need not come to its changed code.
        None if target.goal.opaque::<Place>().is_some() => None,
        None => Some(key_of_function(model, target.function?)),
    }
}

/// Gives the rows that are no longer targets. Mutants all stay, since a run that reaches one need not kill it.
pub(super) fn spare(
    context: Context,
    mined: &Mined,
    library: &Library,
    parts: &mut [Targets],
    knowledge: &mut Knowledge,
) -> Result<Vec<Row>> {
    let (mut covered, mut gone) = (HashSet::new(), 0);
    for build in &mined.builds {
        let own = parts
            .iter()
            .find(|it| it.model.binary().build_id() == build.build_id)
            .map(|it| it.model.clone());
        let other = || {
            let binary = Binary::open(&build.path)
                .ok()
                .filter(|it| it.build_id() == build.build_id)?;
            let own_code = crate::model::OwnCode::of(&binary, &context.request.scope, false);
            Some(Arc::new(Model::whole(Arc::new(binary), own_code)))
        };
        let Some(model) = own.clone().or_else(other) else {
            gone += 1;
            continue;
        };
        let outcomes = build.outcomes.iter().filter_map(|&it| model.outcome_at(it));
        covered.extend(outcomes.filter_map(|it| key_of_outcome(&model, it)));
        let functions = build
            .functions
            .iter()
            .filter_map(|&it| model.binary().function_at(it));
        covered.extend(functions.map(|it| key_of_function(&model, it)));
        // A test program's strings are what its author thought worth passing.
        literals(&model)
            .into_iter()
            .filter(|it| own.is_none() && it.len() > 3)
            .for_each(|it| knowledge.add_sample(it));
    }
    let is_entered = |it: &Targets| {
        it.model
            .functions()
            .iter()
            .any(|&function| covered.contains(&key_of_function(&it.model, function)))
    };
    if !parts.iter().any(is_entered) && !context.request.is_of_patch() {
        return Err(ApiError::NotMined(mined.folder.clone(), library.path.clone()).into());
    }
    if gone > 0 {
        context.warn(format!(
            "{} that was traced is gone or rebuilt, so what it covered is searched for again",
            counted(gone, "program or library")
        ));
    }
    let tests = Suite::read(&mined.suite())
        .map(|it| it.tests)
        .unwrap_or_default();
    for case in tests.iter().filter_map(|it| Case::load(it).ok()) {
        case.stdin
            .iter()
            .chain(&case.files)
            .for_each(|it| knowledge.add_sample(&it.bytes));
    }
    let mut spared = Vec::new();
    for targets in parts.iter_mut().filter(|it| it.model.mutants().is_none()) {
        let is_covered =
            |it: &Target| key_of(&targets.model, it).is_some_and(|it| covered.contains(&it));
        let (before, open): (Vec<_>, Vec<_>) = targets.list().into_iter().partition(is_covered);
        let row = |it| Row {
            verdict: Some(Verdict::Covered),
            ..Row::listing(&targets.model, it)
        };
        spared.extend(copies::join(before.iter().map(row).collect()));
        targets.narrow(open, true);
    }
    Ok(spared)
}
