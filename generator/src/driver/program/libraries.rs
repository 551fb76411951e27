//! The shared libraries of a program that are the user's own code.

use std::collections::HashSet;
use std::sync::Arc;

use pathlode_binary::address::FileAddress;
use pathlode_binary::{Binary, is_toolchain_file};
use pathlode_miner::Mined;

use crate::Result;
use crate::driver::request::Context;
use crate::driver::selection::RowKey;
use crate::goals::branches::Branches;
use crate::goals::cover::{Cover, Targets};
use crate::goals::data_flow::Scope;
use crate::goals::{Row, Verdict};
use crate::model::{Model, OutcomeId, OwnCode};

const SYSTEM_FOLDERS: [&str; 4] = ["/lib", "/lib64", "/usr/lib", "/usr/lib64"];

/// The targets of each that `program` is linked with, and that has any.
pub(super) fn targets(context: Context, program: &Binary) -> Result<Vec<Targets>> {
    let (request, mut all) = (context.request, Vec::new());
    let paths = program.other_libraries().iter().map(|it| it.path());
    let paths = paths.filter(|it| !SYSTEM_FOLDERS.iter().any(|system| it.starts_with(system)));
    let is_own = |it: &Binary| {
        it.files()
            .iter()
            .any(|it| !is_toolchain_file(&it.to_string_lossy()))
    };
    for binary in paths.filter_map(|it| Binary::open(it).ok()).filter(is_own) {
        if !matches!(request.cover, Cover::Branches) {
            let path = binary.path().display();
            context.warn(format!(
                "{path} is not searched: in a library, only branches are targets"
            ));
            continue;
        }
        let own_code = OwnCode::of(&binary, &request.scope, request.targets.is_some());
        let model = Arc::new(Model::whole(Arc::new(binary), own_code));
        let targets = Targets::new(model, Scope::Program, request.cover)?;
        if request.targets.is_some() || !targets.list().is_empty() {
            all.push(targets);
        }
    }
    Ok(all)
}

/// Takes from a library's targets those that a mined run took, and gives their rows.
pub(super) fn spare(targets: &mut Targets, mined: &Mined) -> Vec<Row> {
    let model = targets.model.clone();
    let builds = mined
        .builds
        .iter()
        .filter(|it| it.build_id == model.binary().build_id());
    let taken = HashSet::<_>::from_iter(builds.flat_map(|it| outcomes(&model, &it.outcomes)));
    let keys = taken
        .iter()
        .map(|&it| RowKey::of(&model, &Branches::target(&model, it)));
    let keys = HashSet::<_>::from_iter(keys);
    let all = targets.list().into_iter();
    let (covered, missed): (Vec<_>, _) = all.partition(|it| keys.contains(&RowKey::of(&model, it)));
    targets.guides.retain(|guide| !taken.contains(guide));
    targets.chosen = Some(missed);
    let row = |it| Row {
        verdict: Some(Verdict::Covered),
        ..Row::listing(&model, it)
    };
    covered.iter().map(row).collect()
}

/// Names what the mined runs went through, and this search does not.
pub(super) fn warn_of_others(context: Context, mined: &Mined, parts: &[Targets]) {
    let is_searched = |id: &[u8]| parts.iter().any(|it| it.model.binary().build_id() == id);
    let others = mined
        .builds
        .iter()
        .filter(|it| !it.outcomes.is_empty() && !is_searched(&it.build_id));
    let names = Vec::from_iter(others.map(|it| it.path.display().to_string()));
    if !names.is_empty() && matches!(context.request.cover, Cover::Branches) {
        context.warn(format!(
            "the mined runs also went through code that is not searched, since {} is not linked with that build of it: {}",
            mined.program.display(),
            names.join(", ")
        ));
    }
}

/// Those of `model` among the ways that a mined folder names.
pub(super) fn outcomes<'a>(
    model: &'a Model,
    ways: &'a [(FileAddress, u32)],
) -> impl Iterator<Item = OutcomeId> + 'a {
    ways.iter().filter_map(|&(address, way)| {
        model
            .branch(model.branch_at(address)?)
            .outcomes()
            .nth(way as usize)
    })
}
