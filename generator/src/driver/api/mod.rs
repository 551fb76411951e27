//! Searches a library through its headers, and writes one file of tests for it.

mod focus;
mod mined;
mod plan;

use std::sync::Arc;
use std::time::{Duration, Instant};

use pathlode_miner::wording::counted;
use serde::{Deserialize, Serialize};

use super::checkpoint;
use super::earlier::Earlier;
use super::pipeline::{self, Group, Job, Strategies, SubjectKind};
use super::request::{ApiRequest, Context, Method};
use super::tally::{best_rows, withdraw_proof};
use crate::Result;
use crate::emit::c::api::Results;
use crate::emit::summary::{Fingerprint, Generated};
use crate::goals::cover::Targets;
use crate::goals::{Row, copies};
use crate::search::{Conclusion, Search};
use crate::strategies::evolve::Evolve;
use crate::strategies::operands::OperandSearch;
use crate::strategies::random::RandomSearch;
use crate::strategies::symbolic::Concolic;
use crate::strategies::trimming::Trimming;
use crate::subjects::api::sequence::Sequence;
use crate::subjects::api::{Calls, Host, Knowledge, OlderLibrary};
pub(super) use focus::instead_of_functions;
use plan::Plan;

const POPULATION: usize = 256;
/// What shrinking one test may cost, in ordinary runs.
const SHRINKING_COST: u64 = 3000;
/// Under a time limit, looking for failures and making them small each get a twentieth as much again, or this.
const FAILURE_TIME: Duration = Duration::from_secs(2);

/// The sequences behind the tests, kept so that the search can go on.
#[derive(Default, Serialize, Deserialize)]
struct Checkpoint {
    operations: Vec<String>,
    inputs: Vec<Sequence>,
}

/// One row for each target, whichever binary has its copies.
fn joined(parts: impl IntoIterator<Item = Vec<Row>>) -> Vec<Row> {
    best_rows(parts.into_iter().flatten())
}

pub(super) fn list(context: Context, wanted: &ApiRequest) -> Result<Vec<Row>> {
    let plan = Plan::new(context, wanted)?;
    Ok(joined(
        plan.parts
            .iter()
            .map(|it| copies::join(it.listing().collect())),
    ))
}

pub(super) fn generate(context: Context, wanted: &ApiRequest) -> Result<Generated> {
    let request = context.request;
    let Plan {
        library,
        host,
        older,
        knowledge,
        parts,
        spared,
        build,
    } = Plan::new(context, wanted)?;
    let fingerprint =
        Fingerprint::new(request, parts[0].model.binary(), parts[0].model.own_code())?;
    let operations = Vec::from_iter(
        knowledge
            .api()
            .operations
            .iter()
            .map(|it| format!("{} {}", it.name, it.is_usable())),
    );
    let (mut earlier_rows, mut inputs) = (Vec::new(), Vec::new());
    if let Some(mut earlier) = Earlier::to_resume(request, &build)? {
        let stored = checkpoint::read::<Checkpoint>(&earlier.folder)
            .filter(|it| it.operations == operations);
        context.note(match stored {
            Some(_) => format!("Going on from {}", earlier.folder.display()),
            None => format!("{}, so the search starts afresh", earlier.why_stale()),
        });
        if !earlier.holds(|then| then.premises == fingerprint.premises) {
            earlier.rows.iter_mut().for_each(withdraw_proof);
        }
        (earlier_rows, inputs) = stored
            .map(|it| (earlier.rows, it.inputs))
            .unwrap_or_default();
    }
    context.save(|output| {
        let results = Results::new(&library, wanted.framework, request.execution.sandboxed);
        let mut searches = Searches {
            context,
            focus: &wanted.focus,
            host,
            older: older.as_ref(),
            knowledge: Some(knowledge),
            inputs,
            kept: Vec::new(),
            results,
        };
        let mut generated = searches.search_all(parts, &earlier_rows)?;
        let Searches {
            knowledge: Some(knowledge),
            kept,
            results,
            ..
        } = searches
        else {
            unreachable!("each search hands the knowledge back");
        };
        results.finish(knowledge.api(), output, &request.output, &mut generated)?;
        checkpoint::write(
            &Checkpoint {
                operations,
                inputs: kept,
            },
            output,
        )?;
        plan::tell_of_uncalled(&knowledge, wanted, &mut generated);
        generated.before = spared;
        (generated.summary.build, generated.summary.fingerprint) = (build, Some(fingerprint));
        Ok(generated)
    })
}

struct Searches<'a> {
    context: Context<'a>,
    focus: &'a [String],
    host: Arc<Host>,
    older: Option<&'a OlderLibrary>,
    /// The search that is running has it.
    knowledge: Option<Knowledge>,
    /// Those to start from, and those of the tests and failures so far.
    inputs: Vec<Sequence>,
    kept: Vec<Sequence>,
    results: Results<'a>,
}

impl Searches<'_> {
    /// A shared library is searched first, and then what is left of its headers' code, which is
    /// compiled into the host.
    fn search_all(&mut self, parts: Vec<Targets>, earlier: &[Row]) -> Result<Generated> {
        let sizes = Vec::from_iter(parts.iter().map(|it| it.list().len() as f64));
        let last_share = (sizes.get(1)).map_or(0.0, |own| {
            (own / (own + sizes[0]).max(1.0) / 2.0).clamp(0.03, 0.25)
        });
        let group = |at: usize| Group {
            jobs: at..at + 1,
            weight: if at == 0 {
                1.0 - last_share
            } else {
                last_share
            },
            is_optional: at > 0,
        };
        let groups = Vec::from_iter((0..parts.len()).map(group));
        let mut jobs = Vec::from_iter(
            parts
                .into_iter()
                .map(|it| Job::new("generate".to_owned(), it)),
        );
        for job in &mut jobs {
            job.rows = copies::spread(earlier.to_vec(), job.targets.listing());
        }
        pipeline::run_in_order(self.context, self, &mut jobs, &groups)
    }
}

impl SubjectKind for Searches<'_> {
    type Subject = Calls;

    fn start(&mut self, _: usize, targets: &Targets) -> Result<Calls> {
        let request = self.context.request;
        let knowledge = self.knowledge.take().expect("no other search is running");
        Calls::new(
            (self.host.clone(), self.older),
            knowledge,
            targets,
            request.execution,
            request.settings.interrupt.clone(),
        )
    }

    fn run_seeds(&mut self, _: usize, search: &mut Search<Calls>) -> Result<()> {
        search.run(&[&self.inputs[..], &self.kept].concat())?;
        search.contrast_all(&self.inputs)?;
        let random = &mut search.stream("first calls");
        for round in 0.. {
            let Some(inputs) = search
                .subject
                .first_inputs(round, random)
                .filter(|_| round == 0 || !search.should_stop())
            else {
                break;
            };
            for batch in inputs.chunks(POPULATION) {
                if round == 0 || !search.should_stop() {
                    search.run(batch)?;
                }
            }
        }
        Ok(())
    }

    fn strategies(&self, search: &mut Search<Calls>, _: &Targets) -> Strategies<Calls> {
        let method = self.context.request.method;
        let mut strategies: Strategies<Calls> = match method {
            Method::Random => vec![Box::new(RandomSearch::new(search, POPULATION))],
            Method::Linear => vec![Box::new(OperandSearch::linear(search))],
            Method::Symbolic | Method::ProofsOnly => vec![Box::new(Concolic::new(true))],
            _ => vec![
                Box::new(Trimming::default()),
                Box::new(Evolve::new(search, POPULATION)),
            ],
        };
        let is_auto = matches!(method, Method::Auto | Method::AutoWithoutSolver);
        strategies.extend(is_auto.then(|| Box::new(OperandSearch::new(search)) as _));
        strategies.extend((method == Method::Auto).then(|| Box::new(Concolic::new(false)) as _));
        strategies.extend(method.killer(search, POPULATION / 16));
        strategies
    }

    fn conclude(
        &mut self,
        _: usize,
        search: &mut Search<Calls>,
        _: &mut Generated,
    ) -> Result<Conclusion<Sequence>> {
        let mut conclusion = search.conclude(SHRINKING_COST, |number| number.to_string())?;
        let settings = &self.context.request.settings;
        let allowance = || {
            let deadline = (settings.max_time).map(|it| Instant::now() + FAILURE_TIME.max(it / 20));
            move || settings.is_interrupted() || deadline.is_some_and(|it| Instant::now() > it)
        };
        let random = &mut search.stream("truncation");
        let corpus = Vec::from_iter(search.archive.corpus().iter().map(|it| &it.input));
        search.subject.try_truncated(&corpus, random, allowance())?;
        let mut failures = search.subject.failures(allowance())?;
        let is_named = |name: &String| self.focus.is_empty() || focus::is_named(self.focus, name);
        failures.retain(|it| {
            is_named(&it.function) || it.stack.iter().any(|it| is_named(&it.function))
        });
        self.kept.extend(
            conclusion
                .tests
                .iter()
                .map(|it| it.input.clone())
                .chain(failures.iter().map(|it| it.sequence.clone())),
        );
        (self.kept).extend(search.contrasts.found.iter().map(|it| it.input.clone()));
        self.results.add(search, &mut conclusion, failures);
        self.knowledge = Some(search.subject.knowledge.clone());
        Ok(conclusion)
    }
}

/// Such as `3 functions: a, b, c`.
fn some_of(names: &[String], what: &str) -> String {
    const NAMED: usize = 5;
    let more = if names.len() > NAMED {
        " and more: see report.html"
    } else {
        ""
    };
    format!(
        "{} {what}: {}{more}",
        counted(names.len(), "function"),
        names[..names.len().min(NAMED)].join(", ")
    )
}
