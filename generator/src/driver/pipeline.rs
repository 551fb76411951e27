//! The steps that every search takes, whatever its subject: start it, run the seeds, schedule the
//! strategies, and conclude.

use std::sync::atomic::Ordering;
use std::time::Instant;

use pathlode_tracer::sandbox::Sandbox;

use super::request::{Context, Event};
use crate::emit::report::FlowGraph;
use crate::emit::summary::Generated;
use crate::error::RequestError;
use crate::goals::cover::Targets;
use crate::search::{Conclusion, Search, Settings, Strategy, Subject, schedule};
use crate::{Error, Result};

pub(super) type Strategies<S> = Vec<Box<dyn Strategy<S>>>;

/// One subject to search. `T` is what its kind needs to start it.
pub(super) struct Job<T> {
    pub name: String,
    pub targets: Targets,
    pub subject: T,
}

/// What differs from one kind of subject to another.
pub(super) trait SubjectKind {
    type Subject: Subject;
    type Description;

    fn start(&mut self, subject: Self::Description, targets: &Targets) -> Result<Self::Subject>;

    /// Whether the other jobs go on after this error in the one called `name`.
    fn may_skip(&self, _name: &str, _error: &Error) -> bool {
        false
    }

    /// Runs the inputs that are known beforehand.
    fn run_seeds(&mut self, _search: &mut Search<Self::Subject>) -> Result<()> {
        Ok(())
    }

    /// The strategies of the request's method, cheapest first.
    fn strategies(
        &self,
        search: &mut Search<Self::Subject>,
        targets: &Targets,
    ) -> Strategies<Self::Subject>;

    fn after_step(&mut self, _search: &Search<Self::Subject>) {}

    /// Picks and names the tests, writes them and the failures, and adds the failures and any
    /// notes to `generated`.
    fn conclude(
        &mut self,
        search: &mut Search<Self::Subject>,
        generated: &mut Generated,
    ) -> Result<Conclusion<<Self::Subject as Subject>::Input>>;
}

/// Searches each job in turn, with an equal part of the time that is left.
pub(super) fn run<K: SubjectKind>(
    context: Context,
    kind: &mut K,
    jobs: Vec<Job<K::Description>>,
) -> Result<Generated> {
    let request = context.request;
    if request.execution.sandboxed {
        Sandbox::check().map_err(RequestError::NoSandbox)?;
    }
    (context.observer)(Event::Interruptible);
    let (started, count) = (Instant::now(), jobs.len());
    let mut generated = Generated::default();
    for (done, job) in jobs.into_iter().enumerate() {
        let mut settings = request.settings.clone();
        settings.max_time = (settings.max_time)
            .map(|all| all.saturating_sub(started.elapsed()) / (count - done) as u32);
        let (name, offset) = (job.name.clone(), started.elapsed().as_secs_f64());
        match search(context, kind, job, settings, offset, &mut generated) {
            Err(error) if kind.may_skip(&name, &error) => context.warn(error),
            other => other?,
        }
    }
    generated.summary.shard = request.shard.map(|shard| (shard.index(), shard.count()));
    generated.summary.interrupted = request.settings.interrupt.load(Ordering::Relaxed);
    Ok(generated)
}

/// Adds the results of one job, which begins `offset` seconds after the first, to `generated`.
fn search<K: SubjectKind>(
    context: Context,
    kind: &mut K,
    Job {
        name,
        targets,
        subject,
    }: Job<K::Description>,
    settings: Settings,
    offset: f64,
    generated: &mut Generated,
) -> Result<()> {
    let (goals, criteria) = targets.judges();
    let subject = kind.start(subject, &targets)?;
    let mut search = Search::new(targets.model.clone(), subject, goals, criteria, settings);
    (context.observer)(Event::Began(&name));
    kind.run_seeds(&mut search)?;
    let mut strategies = kind.strategies(&mut search, &targets);

    let timeline = &mut generated.summary.timeline;
    let earlier = timeline.last().map_or(0, |&(_, covered)| covered);
    let point = |search: &Search<_>| {
        (
            offset + search.elapsed().as_secs_f64(),
            earlier + search.progress().covered,
        )
    };
    schedule(&mut search, &mut strategies, |search| {
        let now = point(search);
        if timeline.last().is_none_or(|&(_, covered)| covered != now.1) {
            timeline.push(now);
        }
        (context.observer)(Event::Progress(search.progress()));
        kind.after_step(search);
    })?;
    timeline.push(point(&search));
    generated.summary.executions += search.executions();
    (context.observer)(Event::Ended);

    let Conclusion { tests, mut rows } = kind.conclude(&mut search, generated)?;
    if let Some(plan) = &targets.flows {
        generated.flows.add_search(plan, &search.goals, &mut rows);
    }
    generated
        .graphs
        .extend(FlowGraph::of_tests(&search.model, &search.goals, &tests));
    generated.summary.tests += tests.len();
    generated.rows.extend(rows);
    Ok(())
}
