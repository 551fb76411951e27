//! The steps that every search takes, whatever its subject: start it, run the seeds, schedule the
//! strategies, and conclude.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use pathlode_miner::wording::counted;

use super::request::{Context, Event};
use super::selection::RowKey;
use super::turns::{Stage, Turns};
use super::{patch, tally};
use crate::emit::data_flow::Findings;
use crate::emit::differences::Exhibit;
use crate::emit::report::FlowGraph;
use crate::emit::summary::Generated;
use crate::goals::cover::Targets;
use crate::goals::{Reason, Row, Verdict, copies};
use crate::search::{Conclusion, Member, Progress, Search, Settings, Strategy, Subject, schedule};
use crate::strategies::operands::Boundaries;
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
    differences: Vec<Exhibit>,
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
            differences: Vec::new(),
        }
    }

    /// A test counts for the same line in any binary, and a proof only for its own.
    fn leave_out_decided(&mut self, earlier: &[Self]) {
        let model = &self.targets.model;
        let rows = earlier.iter().flat_map(|job| {
            let is_same = Arc::ptr_eq(&job.targets.model, model);
            job.rows.iter().filter(move |row| match row.verdict {
                Some(Verdict::Infeasible) => is_same,
                verdict => verdict == Some(Verdict::Covered),
            })
        });
        let decided = HashSet::<_>::from_iter(rows.map(|row| (&row.target, &row.file)));
        if !decided.is_empty() {
            let mut open = self.targets.list();
            open.retain(|it| !decided.contains(&(&it.id, &Row::listing(model, it).file)));
            self.targets.narrow(open, false);
        }
    }
}

/// Jobs that are searched side by side: the binaries of one subject.
pub(super) struct Group {
    pub jobs: Range<usize>,
    /// Its part of the time, beside the others'.
    pub weight: f64,
    /// Whether it is left out if the groups before it have left it no targets.
    pub is_optional: bool,
}

/// What differs from one kind of subject to another. `job` is a position among the jobs.
pub(super) trait SubjectKind {
    type Subject: Boundaries + 'static;
    /// If set, what it takes longer than this to begin counts against the time limit.
    const START_UP: Option<Duration> = None;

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

    fn after_step(&mut self, _job: usize, _search: &Search<Self::Subject>) -> Result<()> {
        Ok(())
    }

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
    let (mut pipeline, settings) = (Pipeline::new(context, kind)?, &context.request.settings);
    for (index, job) in jobs.iter_mut().enumerate() {
        if job.stage != Stage::Waiting {
            // Results that lack a job's earlier tests must not replace those that have them.
            context.check_interrupt()?;
            pipeline.replay(index, job)?;
        }
    }
    let mut turns = Turns::new(Instant::now(), settings.max_time);
    let mut stages = Vec::from_iter(jobs.iter().map(|job| job.stage));
    context.check_interrupt()?;
    while let Some((index, max_time)) = turns.next(Instant::now(), &stages) {
        let job = &mut jobs[index];
        pipeline.take_turn(index, job, max_time, true)?;
        stages[index] = job.stage;
        if settings.is_interrupted() || jobs.len() == 1 {
            break;
        }
    }
    Ok(pipeline.sum_up(jobs))
}

/// Searches each group once, in order, for what the groups before it have left undecided.
pub(super) fn run_in_order<K: SubjectKind>(
    context: Context,
    kind: &mut K,
    jobs: &mut [Job],
    groups: &[Group],
) -> Result<Generated> {
    let (mut pipeline, settings) = (Pipeline::new(context, kind)?, &context.request.settings);
    let mut left = settings.max_time;
    context.check_interrupt()?;
    for (position, group) in groups.iter().enumerate() {
        let (earlier, own) = jobs[..group.jobs.end].split_at_mut(group.jobs.start);
        own.iter_mut()
            .for_each(|job| job.leave_out_decided(earlier));
        if group.is_optional && own.iter().all(|it| it.targets.list().is_empty()) {
            own.iter_mut()
                .for_each(|it| (it.stage, it.rows) = (Stage::Finished, Vec::new()));
            continue;
        }
        let weights: f64 = groups[position..].iter().map(|it| it.weight).sum();
        let max_time = left.map(|left| left.mul_f64(group.weight / weights));
        let started = if position == 0 {
            context.started
        } else {
            Instant::now()
        };
        let latest = K::START_UP.map(|time| started + time / groups.len() as u32);
        let spent = pipeline.search((group.jobs.start, own), (max_time, latest), true)?;
        left = (left.zip(max_time)).map(|(left, own)| left.saturating_sub(own.min(spent)));
        if settings.is_interrupted() {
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
        context.check_sandbox()?;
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
        self.take_turn(index, job, Some(Duration::ZERO), false)?;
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
        max_time: Option<Duration>,
        searches: bool,
    ) -> Result<()> {
        match self.search(
            (index, std::slice::from_mut(job)),
            (max_time, None),
            searches,
        ) {
            Err(error) if job.tests.is_none() && self.kind.passes_over(index, &error) => {
                self.context.warn(error);
                (job.stage, job.rows) = (Stage::Finished, Vec::new());
                Ok(())
            }
            other => other.map(drop),
        }
    }

    /// Searches the jobs from position `first` on side by side. Their time counts from when they have
    /// been started, or from `latest`. Says how much of it they have taken.
    fn search(
        &mut self,
        (first, jobs): (usize, &mut [Job]),
        (max_time, latest): (Option<Duration>, Option<Instant>),
        searches: bool,
    ) -> Result<Duration> {
        let (kind, observer) = (&mut *self.kind, self.context.observer);
        let settings = Settings {
            max_time,
            ..self.context.request.settings.clone()
        };
        let mut started = Vec::new();
        for (index, Job { targets, .. }) in (first..).zip(&*jobs) {
            let (goals, criteria) = targets.judges();
            let subject = kind.start(index, targets)?;
            started.push(Search::new(
                targets.model.clone(),
                subject,
                goals,
                criteria,
                settings.clone(),
            ));
        }
        let start = latest.into_iter().fold(Instant::now(), Instant::min);
        observer(Event::Began(&jobs[0].name));
        let (mut members, mut counted) = (Vec::new(), 0);
        for ((index, job), mut search) in (first..).zip(&*jobs).zip(started) {
            search.count_from(start);
            kind.run_seeds(index, &mut search)?;
            // The runs of an earlier request count, and those of an earlier turn have been counted.
            let earlier_runs = search.resume(&job.rows);
            counted += job.tests.map_or(0, |_| earlier_runs);
            let strategies = searches.then(|| kind.strategies(&mut search, &job.targets));
            let mut strategies = strategies.unwrap_or_default();
            if !strategies.is_empty() {
                strategies.extend(patch::strategies(&search, self.context.request.method));
            }
            members.push(Member::new(search, strategies));
        }
        let is_late = |it: &Member<K::Subject>| {
            it.search.should_stop() && !it.search.is_interrupted() && it.search.has_work()
        };
        if latest.is_some() && members.iter().any(is_late) {
            let name = jobs[0].targets.model.binary().path().display();
            (self.generated.notes).push(format!("No search of {name} fitted: starting it and running the first inputs took all of --max-time"));
        }

        let (timeline, covered) = (&mut self.generated.summary.timeline, &mut self.covered);
        let (mut seen, began) = (vec![0; members.len()], self.started);
        let mut point = |members: &[Member<K::Subject>]| {
            for (Member { search, .. }, seen) in members.iter().zip(&mut seen) {
                if std::mem::replace(seen, search.progress().covered) != *seen {
                    let rows = search.goals.covered_rows();
                    covered.extend(rows.map(|target| RowKey::of(&search.model, target)));
                }
            }
            (began.elapsed().as_secs_f64(), covered.len())
        };
        schedule(&mut members, |members, stepped| {
            let now = point(members);
            if timeline.last().is_none_or(|&(_, covered)| covered != now.1) {
                timeline.push(now);
            }
            let each = members.iter().map(|it| it.search.progress());
            each.reduce(Progress::and)
                .into_iter()
                .for_each(|it| observer(Event::Progress(it)));
            kind.after_step(first + stepped, &members[stepped].search)
        })?;
        timeline.push(point(&members));
        self.generated.summary.executions +=
            members.iter().map(|it| it.search.executions()).sum::<u64>() - counted;
        observer(Event::Ended);

        let spent = start.elapsed();
        let searches = members
            .into_iter()
            .map(|Member { search, .. }| (search.should_stop() && search.has_work(), search));
        let mut searches = Vec::from_iter(searches.enumerate());
        // Each replays the tests of those before it.
        searches.sort_by_key(|(_, (_, search))| search.progress().covered);
        for (at, (is_cut_short, search)) in searches {
            self.conclude(first + at, &mut jobs[at], search, is_cut_short)?;
        }
        Ok(spent)
    }

    fn conclude(
        &mut self,
        index: usize,
        job: &mut Job,
        mut search: Search<K::Subject>,
        is_cut_short: bool,
    ) -> Result<()> {
        let Conclusion { tests, mut rows } =
            self.kind
                .conclude(index, &mut search, &mut self.generated)?;
        job.differences = patch::differences(&search, &mut rows);
        job.flows = Findings::default();
        if let Some(plan) = &job.targets.flows {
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
            generated.exhibits.differences.append(&mut job.differences);
            generated.summary.tests += job.tests.unwrap_or(0);
            (job.graphs.drain(..)).for_each(|graph| graph.join(&mut generated.graphs));
            generated.flows.append(std::mem::take(&mut job.flows));
            rows.push((job.name.clone(), std::mem::take(&mut job.rows)));
        }
        generated.rows = copies::join(tally::across_callers(rows));
        generated
    }
}
