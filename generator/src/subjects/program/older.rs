//! The older build of a program: runs it beside the new one, and says how what they do differs.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::sync::Arc;

use pathlode_tracer::format::InputKind;
use pathlode_tracer::suite::join_words;

use super::executor::{Executor, Fresh, Launcher, Shown};
use super::neutral::Neutral;
use super::replay::SLOWDOWN;
use super::{Options, Program, ProgramInput};
use crate::Result;
use crate::feedback::{Detail, End, Feedback};
use crate::model::Model;
use crate::search::{Aspect, Care, Difference, legible};

/// So many pairs of runs must all differ. Chance does that once in millions.
const QUICK_PAIRS: u32 = 2;
const THOROUGH_PAIRS: u32 = 12;
/// So many files are shown, and so many bytes of each part of an input.
const FILES: usize = 5;
const BYTES: usize = 600;

/// What the older build consists of.
pub(crate) struct OlderBuild {
    /// Of the executable, and then of each library that it is linked with and that is searched.
    pub models: Vec<Arc<Model>>,
    /// Where its libraries are, if it would otherwise load the new ones.
    pub library_path: Option<OsString>,
}

pub(super) struct Older {
    fresh: Fresh,
    /// None if it has no counterpart of the binary that has the probes.
    executor: Option<Executor>,
    /// Of the old build, and of the new one.
    neutral: [Neutral; 2],
}

impl Older {
    pub(super) fn new(build: &OlderBuild, options: &Options, new: &Executor) -> Result<Self> {
        let own = Options {
            models: build.models.clone(),
            opened: 0,
            library_path: build.library_path.clone(),
            ..options.clone()
        };
        let probed = new.launcher.model.change().map(|it| &it.old);
        let probed = probed.filter(|old| build.models.iter().any(|it| Arc::ptr_eq(it, old)));
        let model = probed.unwrap_or(&build.models[0]).clone();
        let mut launcher = Launcher::new(model, None, &own, new.launcher.has_faults)?;
        launcher.cancellation = new.launcher.cancellation.clone();
        let launcher = Arc::new(launcher);
        let executor =
            probed.map(|_| Executor::new(launcher.clone(), options.execution.jobs, new.limits));
        let mut executor = executor.transpose()?;
        if let Some((executor, change)) = executor.as_mut().zip(new.launcher.model.change()) {
            executor.watched.fill(false);
            (change.old_comparisons.iter()).for_each(|it| executor.watched[it.index()] = true);
        }
        Ok(Self {
            neutral: Neutral::of_both([&launcher.binaries, &new.launcher.binaries]),
            fresh: Fresh::new(launcher)?,
            executor,
        })
    }
}

/// The first line that each build always prints alike, and the builds do not.
fn text_aspect(what: &str, versions: [Vec<&[u8]>; 2]) -> Option<Aspect> {
    if versions[0][0] == versions[1][0] {
        return None;
    }
    fn lines<'a>(text: &&'a [u8]) -> Vec<&'a [u8]> {
        text.split_inclusive(|&it| it == b'\n').collect()
    }
    let versions = versions.map(|all| Vec::from_iter(all.iter().map(lines)));
    let [old, new] = [&versions[0][0], &versions[1][0]];
    let is_steady = |at| {
        versions
            .iter()
            .all(|all| all.iter().all(|it| it.get(at) == all[0].get(at)))
    };
    // Where the number of lines varies, only those before the first that varies are comparable.
    let is_rigid = versions
        .iter()
        .all(|all| all.iter().all(|it| it.len() == all[0].len()));
    let mut places = (0..old.len().max(new.len())).take_while(|&at| is_rigid || is_steady(at));
    // Bytes that are no text have line ends by chance.
    let is_text = |lines: &[&[u8]]| lines.iter().all(|it| !it.contains(&0));
    if !(is_text(old) && is_text(new)
        || versions
            .iter()
            .all(|all| all.iter().all(|it| *it == all[0])))
    {
        return None;
    }
    let first = places.find(|&at| old.get(at) != new.get(at) && is_steady(at))?;
    Some(Aspect::of_lines(what, [old, new], first))
}

fn file_aspects(runs: &[Vec<Shown>; 2]) -> Option<Vec<Aspect>> {
    let folders = runs.each_ref().map(|all| {
        all.iter()
            .map(|it| it.files.as_ref())
            .collect::<Option<Vec<_>>>()
    });
    let [Some(old), Some(new)] = folders else {
        return None;
    };
    let aspect = |path| {
        let what = format!(
            "the file {}",
            legible(std::path::Path::as_os_str(path).as_encoded_bytes(), BYTES)
        );
        let versions = [&old, &new].map(|all| Vec::from_iter(all.iter().map(|it| it.get(path))));
        let kinds = versions.each_ref().map(|all| {
            let kind = all[0].map(|it| it.0);
            all.iter()
                .all(|it| it.map(|it| it.0) == kind)
                .then_some(kind)
        });
        match [kinds[0]?, kinds[1]?] {
            [old, new] if old == new => {
                old?;
                text_aspect(
                    &what,
                    versions.map(|all| all.into_iter().flatten().map(|it| &it.1[..]).collect()),
                )
            }
            kinds => Some(Aspect::new(
                what,
                kinds.map(|kind| match kind {
                    None => "is not there".to_owned(),
                    Some(InputKind::File) => "is a file".to_owned(),
                    Some(InputKind::Folder) => "is a folder".to_owned(),
                    Some(_) => "is a link".to_owned(),
                }),
            )),
        }
    };
    let paths = BTreeSet::from_iter(old[0].keys().chain(new[0].keys()).map(|it| it.as_path()));
    Some(paths.into_iter().filter_map(aspect).take(FILES).collect())
}

/// What all runs of each build agree on, and the builds do not.
fn difference(runs: &[Vec<Shown>; 2]) -> Option<Difference> {
    let ends = runs.each_ref().map(|all| all[0].end);
    let is_steady = runs
        .iter()
        .all(|all| all.iter().all(|it| it.end == all[0].end));
    let status = |it| format!("exits with {it}");
    if runs.iter().flatten().any(|it| it.end.is_failure()) {
        return Difference::by_failure(ends, status).filter(|_| is_steady);
    }
    let statuses = ends.map(|it| status(it.status().unwrap_or_default().into()));
    let mut aspects =
        Vec::from_iter((is_steady && ends[0] != ends[1]).then(|| Aspect::new("status", statuses)));
    for (at, what) in ["stdout", "stderr"].into_iter().enumerate() {
        let versions = runs
            .each_ref()
            .map(|all| all.iter().map(|it| &it.streams[at][..]).collect());
        aspects.extend(text_aspect(what, versions));
    }
    aspects.extend(file_aspects(runs).into_iter().flatten());
    Difference::new(ends, aspects)
}

impl Program {
    pub(super) fn run_older(
        &mut self,
        inputs: &[ProgramInput],
        detail: Detail,
    ) -> Result<Vec<Feedback>> {
        let Some(old) = self.older.as_mut().and_then(|it| it.executor.as_mut()) else {
            return Ok(Vec::new());
        };
        (old.limits, old.always_fork) = (self.executor.limits, self.executor.always_fork);
        old.usual_arguments
            .clone_from(&self.executor.usual_arguments);
        Ok(old
            .run(inputs, detail)?
            .into_iter()
            .map(|it| it.feedback)
            .collect())
    }

    /// The builds take turns in the order of Thue and Morse. So two runs of one enclose a run of the
    /// other, and neither a clock nor a counter, such as that of process ids, can tell them apart.
    pub(super) fn compare_builds(
        &mut self,
        input: &ProgramInput,
        care: Care,
    ) -> Result<Option<Difference>> {
        let Some(older) = &mut self.older else {
            return Ok(None);
        };
        let limits = self.executor.limits;
        let (pairs, limit) = match care {
            Care::Quick => (
                QUICK_PAIRS,
                limits.hang_time.min(SLOWDOWN * limits.search_time),
            ),
            Care::Thorough => (THOROUGH_PAIRS, 2 * limits.hang_time),
        };
        let (mut runs, mut found) = ([Vec::new(), Vec::new()], None);
        for pair in 0..pairs {
            for build in [2 * pair, 2 * pair + 1].map(|it| it.count_ones() as usize % 2) {
                // What depends on the scratch folder must vary within a build too.
                let is_elsewhere = build == 1 && pair == QUICK_PAIRS;
                let mut elsewhere = is_elsewhere
                    .then(|| Fresh::new(self.executor.launcher.clone()))
                    .transpose()?;
                let fresh = match build {
                    0 => &mut older.fresh,
                    _ => elsewhere.as_mut().unwrap_or(&mut self.fresh),
                };
                let Some(mut shown) = fresh.shown(input, limit)? else {
                    return Ok(None);
                };
                older.neutral[build].apply(&mut shown);
                runs[build].push(shown);
            }
            found = difference(&runs);
            let is_hang = found
                .as_ref()
                .is_some_and(|it| it.ends.contains(&End::Hung));
            if is_hang && care == Care::Thorough {
                // One that is merely slower is no hang: the other must have had much time to spare.
                found.take_if(|_| {
                    runs.iter()
                        .flatten()
                        .any(|it| it.end != End::Hung && it.time * 2 * SLOWDOWN > limit)
                });
            }
            if found.is_none() || is_hang {
                break;
            }
        }
        Ok(found)
    }
}

impl ProgramInput {
    /// One line for the arguments, and one for each other part.
    pub(super) fn describe(&self) -> String {
        let text = |bytes: &[u8]| match bytes.len() {
            0..=BYTES => format!("\"{}\"", bytes.escape_ascii()),
            length => format!("\"{}…\" ({length} bytes)", bytes[..BYTES].escape_ascii()),
        };
        let words = [
            ("arguments", join_words(&self.arguments)),
            ("variables", join_words(&self.surroundings.assignments())),
            ("failing calls", self.surroundings.fault_words()),
        ];
        let words = words.into_iter().filter(|it| !it.1.is_empty());
        let parts = self.data_parts().map(|it| match &self.parts[it] {
            part if part.is_stdin() => format!("stdin: {}", text(&part.bytes)),
            part => format!(
                "{}: {}",
                legible(part.path().as_os_str().as_encoded_bytes(), BYTES),
                text(&part.bytes)
            ),
        });
        Vec::from_iter(
            words
                .map(|(what, words)| format!("{what}: {words}"))
                .chain(parts),
        )
        .join("\n")
    }
}
