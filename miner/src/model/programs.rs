//! Says whether the runs' programs can be compared.

use std::collections::{BTreeMap, BTreeSet};

use super::Model;
use crate::error::MineError;
use crate::wording::counted;

/// By build, how many runs have it, and the first of them.
type Uses = BTreeMap<usize, (usize, usize)>;

impl Model {
    /// Refuses runs of several builds of one file, and runs of programs that have nothing in common.
    pub(crate) fn check_programs(&self, may_share: bool) -> Result<(), MineError> {
        let (mut programs, mut paths) = (Uses::new(), BTreeMap::<_, Uses>::new());
        let mut loaded = BTreeSet::new();
        let note = |uses: &mut Uses, build, run| uses.entry(build).or_insert((0, run)).0 += 1;
        for (index, run) in self.runs.iter().enumerate() {
            if let Some(program) = run.program() {
                note(&mut programs, program, index);
                loaded.extend(run.builds.iter().map(|&build| (program, build)));
            }
            for &build in &run.builds {
                let path = &self.catalogue.builds[build].path;
                note(paths.entry(path).or_default(), build, index);
            }
        }
        let strangers = (!may_share || !self.are_related(&loaded)).then_some(programs);
        let mut clashes = strangers.into_iter().chain(paths.into_values());
        let Some(clash) = clashes.find(|uses| uses.len() > 1) else {
            return Ok(());
        };
        let describe = |(build, (count, first)): (usize, (usize, usize))| {
            format!(
                "{}: {}, such as {}",
                self.catalogue.builds[build],
                counted(count, "run"),
                self.runs[first].name()
            )
        };
        Err(MineError::SeveralPrograms(
            clash.into_iter().map(describe).collect(),
        ))
    }

    /// Whether two programs share a source file that counts, or only one has any. `loaded` has
    /// the pairs of a program and one of its binaries.
    fn are_related(&self, loaded: &BTreeSet<(usize, usize)>) -> bool {
        let (mut users, mut counted) = (BTreeMap::<_, BTreeSet<_>>::new(), BTreeSet::new());
        for &(program, build) in loaded {
            let build = &self.catalogue.builds[build];
            counted.extend((!build.sources.is_empty()).then_some(program));
            for path in build.sources.keys() {
                users.entry(path).or_default().insert(program);
            }
        }
        counted.len() == 1 || users.values().any(|users| users.len() > 1)
    }
}
