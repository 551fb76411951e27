//! Chooses the builds whose counts belong to each source file, and says which do not.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use pathlode_source::{MappedFile, SourceMap, Standing, State};
use pathlode_tracer::wording::counted;

use crate::builds::Build;
use crate::remark::{Listener, Remark};

/// A build, and a file in its map.
type Copy = (usize, usize);

/// For each build, whether each of its files is of the version that is reported.
///
/// That is the version on disk if any run had it, and else that of the latest run.
pub(crate) fn choose(builds: &[Build], maps: &[SourceMap], tell: Listener) -> Vec<Vec<bool>> {
    let mut by_path = BTreeMap::<&str, Vec<Copy>>::new();
    for (build, map) in maps.iter().enumerate() {
        let used = map
            .lines
            .iter()
            .map(|it| it.file)
            .chain(map.functions.iter().map(|it| it.file));
        for file in BTreeSet::from_iter(used) {
            let mapped = &map.files[file as usize];
            if mapped.standing == Standing::Counted {
                by_path
                    .entry(&mapped.path)
                    .or_default()
                    .push((build, file as usize));
            }
        }
    }
    let file = |&(build, file): &Copy| -> &MappedFile { &maps[build].files[file] };
    let mut is_kept = Vec::from_iter(maps.iter().map(|map| vec![true; map.files.len()]));
    let (mut mixed, mut changed, mut newer) = (Vec::new(), Vec::new(), Vec::new());
    let mut outdated = BTreeSet::new();
    for (&path, copies) in &by_path {
        let rank = |copy: &&Copy| (file(copy).state == State::Current, builds[copy.0].last);
        let Some(best) = copies.iter().max_by_key(rank) else {
            continue;
        };
        let is_rebuilt = |copy: &Copy| {
            let is_later = |it: &Build| {
                it.module.path == builds[copy.0].module.path && it.last > builds[copy.0].last
            };
            copies.iter().any(|other| {
                is_later(&builds[other.0])
                    && builds[other.0].module.table_hash != builds[copy.0].module.table_hash
            })
        };
        let is_same =
            |copy: &&Copy| match (file(best).state, file(copy).version.zip(file(best).version)) {
                (State::Current, _) => file(copy).state == State::Current,
                (_, Some((own, best))) => own == best,
                (_, None) => !is_rebuilt(copy),
            };
        let others = Vec::from_iter(copies.iter().filter(|copy| !is_same(copy)));
        for &&(build, file) in &others {
            is_kept[build][file] = false;
            outdated.insert(build);
        }
        mixed.extend((!others.is_empty()).then_some(path));
        changed.extend((file(best).state == State::Changed).then_some(path));
        newer.extend((file(best).state == State::Newer).then_some(path));
    }
    let warn = |paths: &[&str], text: &str| {
        if let [first, rest @ ..] = paths {
            let more = if rest.is_empty() {
                String::new()
            } else {
                format!(" and {}", counted(rest.len(), "more file"))
            };
            tell(Remark::Warning(format!("{first}{more}: {text}")));
        }
    };
    let runs = counted(
        outdated
            .iter()
            .map(|&build| builds[build].runs)
            .sum::<usize>(),
        "run",
    );
    warn(
        &mixed,
        &format!(
            "left out the counts of {runs} of another version; record them again, or delete them"
        ),
    );
    let advice = "so the lines are those of the old text, and branches have no senses; build and record again";
    warn(&changed, &format!("changed since the build, {advice}"));
    warn(
        &newer,
        &format!("written after the build, and may have changed, {advice}"),
    );
    warn_of_rebuilds(builds, &outdated, tell);
    is_kept
}

/// Builds from one source still differ by their options, or by a header of macros.
fn warn_of_rebuilds(builds: &[Build], outdated: &BTreeSet<usize>, tell: Listener) {
    let mut tables = BTreeMap::<&Path, BTreeSet<&[u8]>>::new();
    for (_, build) in builds
        .iter()
        .enumerate()
        .filter(|(index, _)| !outdated.contains(index))
    {
        tables
            .entry(&build.module.path)
            .or_default()
            .insert(&build.module.build_id);
    }
    if let Some((path, ids)) = tables.iter().find(|(_, ids)| ids.len() > 1) {
        tell(Remark::Warning(format!(
            "the runs are of {} different builds of {}, and are summed by source line",
            ids.len(),
            path.display()
        )));
    }
}
