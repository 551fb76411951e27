//! The libraries that a program turns out to open only once its search is under way.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use pathlode_binary::real_path;
use pathlode_tracer::wording::listed;

use super::binaries::Binaries;
use super::plan::Plan;
use crate::driver::request::Context;
use crate::goals::cover::Cover;
use crate::search::Search;
use crate::subjects::program::{Program, ProgramInput};

/// With less time than this, a search is not started again.
const LEAST_TIME: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Late {
    pub libraries: Vec<PathBuf>,
    /// The one for which the search is to start again, and what that had found.
    pub cause: Option<PathBuf>,
    pub finds: Vec<ProgramInput>,
    /// Those that it has gone on without.
    unsearched: Vec<PathBuf>,
    seen: HashSet<PathBuf>,
}

impl Late {
    /// `libraries` are those of an earlier request.
    pub(super) fn new(libraries: Vec<PathBuf>) -> Self {
        Self {
            seen: libraries.iter().cloned().collect(),
            libraries,
            ..Self::default()
        }
    }

    /// Takes note of what `search` has seen opened, and says whether it is to start again. The targets
    /// of a shard or a list must stay as they are, and so must those of programs that are done.
    pub(super) fn calls_for_restart(
        &mut self,
        context: Context,
        plan: &Plan,
        search: &Search<Program>,
    ) -> bool {
        let request = context.request;
        for path in search.subject.opened() {
            let is_planned = || {
                plan.parts()
                    .any(|it| real_path(it.model.binary().path()) == *path)
            };
            if self.seen.contains(path) || !self.seen.insert(path.clone()) || is_planned() {
                continue;
            }
            let is_own = path.is_absolute()
                && path.to_str().is_some()
                && Binaries::new(context, &[], &[]).library(path).is_some();
            if !is_own || matches!(request.cover, Cover::DataFlow(_)) {
                continue;
            }
            self.libraries.push(path.clone());
            let has_time = search
                .deadline()
                .is_none_or(|it| it > Instant::now() + LEAST_TIME);
            if has_time
                && plan.programs.len() == 1
                && request.shard.is_none()
                && request.targets.is_none()
            {
                self.cause = Some(path.clone());
                self.finds = search
                    .archive
                    .finds()
                    .iter()
                    .map(|it| it.input.clone())
                    .collect();
            } else {
                self.unsearched.push(path.clone());
            }
        }
        self.cause.is_some()
    }

    pub(super) fn note(&self) -> Option<String> {
        let paths = listed(self.unsearched.iter().map(|it| it.display()), 3);
        (!self.unsearched.is_empty()).then(|| {
            format!("Not searched, since no first input opens it: {paths}. --resume takes it in")
        })
    }
}
