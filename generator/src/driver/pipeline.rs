//! The steps that every search takes, whatever its subject: start it, run the seeds, schedule the
//! strategies, and conclude.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use pathlode_miner::wording::counted;
use pathlode_tracer::sandbox::{Sandbox, SandboxError};

use super::request::{Context, Event};
use super::selection::RowKey;
use super::tally;
use super::turns::{Stage, Turns, weighted_share};
use crate::emit::data_flow::Findings;
use crate::emit::report::FlowGraph;
use crate::emit::summary::Generated;
use crate::error::RequestError;
use crate::goals::cover::Targets;
use crate::goals::{Reason, Row, Verdict, copies};
use crate::search::{Conclusion, Search, Settings, Strategy, Subject, schedule};
use crate::{Error, Result};

pub(super) type Strategies<S> = Vec<Box<dyn Strategy<S>>>;
type InputOf<K> = <<K as SubjectKind>::Subject as Subject>::Input;

/// One subject, and what its latest search has found.
pub(super) struct Job {
    pub name: String,
    pub targets: Targets,
    pub stage: Stage,
    /// The next search takes over their proofs and iterations.
    pub rows: Vec<Row>,
    /// None until it has been searched by this request.
    pub tests: Option<usize>,
    graphs: Vec<FlowGraph>,
    flows: Findings,
}

impl Job {
    pub(super) fn new(name: String, targets: Targets) -> Self {
        Self {
            name,
            targets,
            stage: Stage::Waiting,
            rows: Vec::new(),
            tests: None,
            graphs: Vec::new(),
            flows: Findings::default(),
        }
    }
}

/// What differs from one kind of subject to another. `job` is a position among the jobs.
pub(super) trait SubjectKind {
    type Subject: Subject;

    fn start(&mut self, job: usize, targets: &Targets) -> Result<Self::Subject>;

    /// Whether the other jobs go on after this error.
    fn passes_over(&mut self, _job: usize, _error: &Error) -> bool {
        false
    }

    /// Runs the inputs that are known beforehand, those of earlier searches among them.
    fn run_seeds(&mut self, job: usize, search: &mut Search<Self::Subject>) -> Result<()>;

    /// The strategies of the request's method, cheapest first.
    fn strategies(
        &self,
        search: &mut Search<Self::Subject>,
        targets: &Targets,
    ) -> Strategies<Self::Subject>;

    fn after_step(&mut self, _search: &Search<Self::Subject>) {}

    /// Picks and names the tests, and keeps them and the failures in place of the job's earlier ones.
    fn conclude(
        &mut self,
        job: usize,
        search: &mut Search<Self::Subject>,
        generated: &mut Generated,
    ) -> Result<Conclusion<InputOf<Self>>>;
}

/// Searches the jobs in turns, until all are finished or the time is up. A job that is not waiting
/// has results of an earlier request, which are replayed first.
pub(super) fn run<K: SubjectKind>(
    context: Context,
    kind: &mut K,
    jobs: &mut [Job],
) -> Result<Generated> {
    run_for(context, kind, jobs, context.request.settings.max_time)
}

/// The same within a part of the request's time.
pub(super) fn run_for<K: SubjectKind>(
    context: Context,
    kind: &mut K,
    jobs: &mut [Job],
    max_time: Option<Duration>,
) -> Result<Generated> {
    let (mut pipeline, settings) = (Pipeline::new(context, kind)?, &context.request.settings);
    for (index, job) in jobs.iter_mut().enumerate() {
        if job.stage != Stage::Waiting {
            // Results that lack a job's earlier tests must not replace those that have them.
            context.check_interrupt()?;
            pipeline.replay(index, job)?;
        }
    }
    let mut turns = Turns::new(Instant::now(), max_time);
    let mut stages = Vec::from_iter(jobs.iter().map(|job| job.stage));
    context.check_interrupt()?;
    while let Some((index, max_time)) = turns.next(Instant::now(), &stages) {
        let job = &mut jobs[index];
        pipeline.take_turn(
            index,
            job,
            Settings {
                max_time,
                ..settings.clone()
            },
            true,
        )?;
        stages[index] = job.stage;
        if settings.is_interrupted() || jobs.len() == 1 {
            break;
        }
    }
    Ok(pipeline.sum_up(jobs))
}

/// Searches each job once, in order, for a time that goes by its targets, until `is_done`.
pub(super) fn run_in_order<K: SubjectKind>(
    context: Context,
    kind: &mut K,
    jobs: &mut [Job],
    is_done: impl Fn(&K) -> bool,
) -> Result<Generated> {
    let (mut pipeline, settings) = (Pipeline::new(context, kind)?, &context.request.settings);
    let weights = Vec::from_iter(jobs.iter().map(|job| job.targets.list().len()));
    let mut left = settings.max_time;
    context.check_interrupt()?;
    for (index, job) in jobs.iter_mut().enumerate() {
        let max_time = left.map(|left| weighted_share(left, &weights[index..]));
        let started = Instant::now();
        pipeline.take_turn(
            index,
            job,
            Settings {
                max_time,
                ..settings.clone()
            },
            true,
        )?;
        left = left
            .zip(max_time)
            .map(|(left, own)| left.saturating_sub(own.min(started.elapsed())));
        if is_done(pipeline.kind) {
            break;
        }
    }
    Ok(pipeline.sum_up(jobs))
}

struct Pipeline<'a, K> {
    context: Context<'a>,
    kind: &'a mut K,
    started: Instant,
    /// The targets that earlier turns have covered.
    covered: HashSet<RowKey>,
    generated: Generated,
}

impl<'a, K: SubjectKind> Pipeline<'a, K> {
    fn new(context: Context<'a>, kind: &'a mut K) -> Result<Self> {
        if context.request.execution.sandboxed {
            Sandbox::check().map_err(|error| match error {
                SandboxError::Setup { .. } => Error::from(error),
                _ => RequestError::NoSandbox(error).into(),
            })?;
        }
        Ok(Self {
            context,
            kind,
            started: Instant::now(),
            covered: HashSet::new(),
            generated: Generated::default(),
        })
    }

    /// Makes tests of a job's earlier inputs again. What was said of the other targets stands.
    fn replay(&mut self, index: usize, job: &mut Job) -> Result<()> {
        let (stage, earlier) = (job.stage, job.rows.clone());
        let settings = Settings {
            max_time: Some(Duration::ZERO),
            ..self.context.request.settings.clone()
        };
        self.take_turn(index, job, settings, false)?;
        let open = earlier
            .iter()
            .filter(|row| row.verdict != Some(Verdict::Covered));
        let open: HashMap<&str, &Row> = open.map(|row| (&*row.target, row)).collect();
        for row in &mut job.rows {
            if let Some(&earlier) = open.get(&*row.target).filter(|_| row.test.is_none()) {
                *row = earlier.clone();
            }
        }
        if !job.rows.iter().any(Row::is_cut_short) || stage != Stage::Finished {
            job.stage = stage;
        }
        Ok(())
    }

    fn take_turn(
        &mut self,
        index: usize,
        job: &mut Job,
        settings: Settings,
        searches: bool,
    ) -> Result<()> {
        match self.search(index, job, settings, searches) {
            Err(error) if job.tests.is_none() && self.kind.passes_over(index, &error) => {
                self.context.warn(error);
                (job.stage, job.rows) = (Stage::Finished, Vec::new());
                Ok(())
            }
            other => other,
        }
    }

    fn search(
        &mut self,
        index: usize,
        job: &mut Job,
        settings: Settings,
        searches: bool,
    ) -> Result<()> {
        let (kind, observer, targets) = (&mut *self.kind, self.context.observer, &job.targets);
        let offset = self.started.elapsed();
        let (goals, criteria) = targets.judges();
        let subject = kind.start(index, targets)?;
        let mut search = Search::new(targets.model.clone(), subject, goals, criteria, settings);
        observer(Event::Began(&job.name));
        kind.run_seeds(index, &mut search)?;
        let earlier_runs = search.resume(&job.rows);
        let mut strategies = match searches {
            true => kind.strategies(&mut search, targets),
            false => Vec::new(),
        };

        let (timeline, covered) = (&mut self.generated.summary.timeline, &mut self.covered);
        let mut seen = 0;
        let mut point = |search: &Search<K::Subject>| {
            if std::mem::replace(&mut seen, search.progress().covered) != seen {
                let rows = search.goals.covered_rows();
                covered.extend(rows.map(|target| RowKey::of(&search.model, target)));
            }
            ((offset + search.elapsed()).as_secs_f64(), covered.len())
        };
        schedule(&mut search, &mut strategies, |search| {
            let now = point(search);
            if timeline.last().is_none_or(|&(_, covered)| covered != now.1) {
                timeline.push(now);
            }
            observer(Event::Progress(search.progress()));
            kind.after_step(search);
        })?;
        timeline.push(point(&search));
        // The runs of an earlier request count, and those of an earlier turn have been counted.
        let counted = job.tests.map_or(0, |_| earlier_runs);
        self.generated.summary.executions += search.executions() - counted;
        observer(Event::Ended);

        let is_cut_short = search.should_stop() && search.has_work();
        let Conclusion { tests, mut rows } =
            kind.conclude(index, &mut search, &mut self.generated)?;
        job.flows = Findings::default();
        if let Some(plan) = &targets.flows {
            job.flows.add_search(plan, &search.goals, &mut rows);
        }
        job.stage = match is_cut_short {
            true => Stage::cut_short(&rows),
            false => Stage::Finished,
        };
        job.graphs = FlowGraph::of_tests(&search.model, &search.goals, &tests);
        (job.tests, job.rows) = (Some(tests.len()), rows);
        Ok(())
    }

    fn sum_up(self, jobs: &mut [Job]) -> Generated {
        let (request, mut generated) = (self.context.request, self.generated);
        generated.summary.shard = request.shard.map(|shard| (shard.index(), shard.count()));
        generated.summary.interrupted = request.settings.is_interrupted();
        let left_out = jobs.iter().map(|job| &job.targets).flat_map(|targets| {
            (targets.left_out()).map(|outcome| targets.model.outcome_name(outcome))
        });
        let left_out = HashSet::<String>::from_iter(left_out).len();
        if left_out > 0 && request.targets.is_none() && !request.scope.all_code {
            let is_narrowed = jobs
                .iter()
                .any(|job| job.targets.model.own_code().is_narrowed);
            generated.notes.push(format!(
                "Left out: {} in {}system code, marked lines or the compiler's own jumps; see --all-code",
                counted(left_out, "outcome"),
                if is_narrowed { "code not chosen, " } else { "" },
            ));
        }
        let mut rows = Vec::new();
        for job in jobs {
            if job.stage == Stage::Waiting {
                let reason = match generated.summary.interrupted {
                    true => Reason::Interrupted,
                    false => Reason::TimeRanOut,
                };
                let untried = |row| Row {
                    verdict: Some(Verdict::Unknown),
                    reasons: vec![reason.clone()],
                    ..row
                };
                job.rows = job.targets.listing().map(untried).collect();
            }
            generated.exhibits.note_sources(&job.targets.model);
            generated.summary.tests += job.tests.unwrap_or(0);
            (job.graphs.drain(..)).for_each(|graph| graph.join(&mut generated.graphs));
            generated.flows.append(std::mem::take(&mut job.flows));
            rows.push((job.name.clone(), std::mem::take(&mut job.rows)));
        }
        generated.rows = copies::join(tally::across_callers(rows));
        generated
    }
}
