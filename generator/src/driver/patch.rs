//! What a search of a diff, or against an older build, adds to the pipeline.

use super::request::{Context, Method};
use crate::emit::differences::Exhibit;
use crate::goals::cover::Targets;
use crate::goals::{Reason, Row, TargetId, Verdict};
use crate::search::{Search, Strategy, Subject};
use crate::strategies::differing::Differing;
use crate::strategies::operands::Boundaries;
use crate::strategies::steering::Steering;

impl Context<'_> {
    /// If no code of the subject's binaries has changed, the first is searched for any difference at all.
    pub(super) fn take_any_difference(self, parts: &mut [Targets]) {
        if parts.iter().all(|it| it.differences().is_empty()) {
            self.note(
                "No function differs from the older build's, so the search has nothing to aim at",
            );
            parts[0].takes_any_difference = true;
        }
    }
}

pub(super) fn strategies<S: Boundaries + 'static>(
    search: &Search<S>,
    method: Method,
) -> Vec<Box<dyn Strategy<S>>> {
    let mut strategies = Vec::<Box<dyn Strategy<S>>>::new();
    if search.model.is_of_patch()
        && matches!(
            method,
            Method::Auto | Method::AutoWithoutSolver | Method::Ga
        )
    {
        strategies.push(Box::new(Steering::new(search)));
    }
    if search.model.change().is_some() && method != Method::ProofsOnly {
        strategies.push(Box::new(Differing::new(search, method == Method::Random)));
    }
    strategies
}

/// The differences of a search that has been concluded. The row of one that makes no test names its file.
pub(super) fn differences<S: Subject>(search: &Search<S>, rows: &mut [Row]) -> Vec<Exhibit> {
    let id = |it: &TargetId| search.goals.target(*it).id.clone();
    let mut exhibits = Vec::new();
    for found in &search.contrasts.found {
        let exhibit = exhibits.push_mut(Exhibit {
            targets: found.targets.iter().map(id).collect(),
            input: search.subject.describe(&found.input),
            aspects: found.difference.aspects.clone(),
        });
        for &target in &found.targets {
            let Some(row) = rows.iter_mut().find(|it| it.target == id(&target)) else {
                continue;
            };
            let parts = Vec::from_iter(
                exhibit
                    .aspects
                    .iter()
                    .map(|it| it.what.split(", from").next().unwrap_or_default()),
            );
            let mut remarks = vec![format!(
                "the builds differ in {}: see {}",
                parts.join(" and "),
                exhibit.file()
            )];
            let others = found.suspects.iter().filter(|&&it| it != target);
            let others = others.filter_map(|&it| search.goals.target(it).function);
            let others = Vec::from_iter(others.map(|it| search.model.function_name(it)));
            if !others.is_empty() {
                let others = pathlode_tracer::wording::listed(&others, 3);
                remarks.push(format!("the cause may also be the change to {others}"));
            }
            if row.test.is_none() {
                remarks
                    .push("it is no test, since the new build does not end well on it".to_owned());
                (row.verdict, row.test) = (Some(Verdict::Covered), Some(exhibit.file()));
                row.strategy = search.goals.account(target).strategy;
            }
            row.reasons = remarks.into_iter().map(Reason::Remark).collect();
            row.reasons
                .extend(search.goals.account(target).disproved.clone());
        }
    }
    exhibits
}
