//! The programs that a project's own tests have run, as far as they take an input.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pathlode_binary::{Elf, real_path};
use pathlode_miner::{KeptRun, Mined};
use pathlode_tracer::suite::RunAs;
use pathlode_tracer::wording::listed;

use super::binaries::Binaries;
use super::plan::Draft;
use super::seeds::command_of;
use crate::Result;
use crate::driver::request::ProgramRequest;
use crate::error::RequestError;
use crate::subjects::program::ProgramInput;

/// The libraries that `runs` have loaded, if they are still what was traced.
pub(super) fn loaded_by(mined: &Mined, runs: &[&KeptRun]) -> Vec<PathBuf> {
    let is_loaded = |number: &usize| runs.iter().any(|run| run.builds.contains(number));
    let builds = (0..mined.builds.len())
        .filter(is_loaded)
        .map(|it| &mined.builds[it]);
    let is_same = |path: &Path, id: &[u8]| {
        Elf::open(path).is_ok_and(|it| it.is_library() && it.build_id() == id)
    };
    builds
        .filter(|it| is_same(&it.path, &it.build_id))
        .map(|it| it.path.clone())
        .collect()
}

/// Adds those that can be searched to `drafts`, and names the others.
pub(super) fn add(
    drafts: &mut Vec<Draft>,
    wanted: &ProgramRequest,
    mined: &Mined,
    binaries: &mut Binaries,
) -> Result<()> {
    let (context, mut by_build) = (binaries.context, BTreeMap::<usize, Vec<&KeptRun>>::new());
    for run in mined.runs.iter().filter(|it| it.command.is_some()) {
        run.builds
            .iter()
            .for_each(|&build| by_build.entry(build).or_default().push(run));
    }
    let (mut idle, mut gone) = (Vec::new(), Vec::new());
    for (build, runs) in by_build {
        let (build, program) = (&mined.builds[build], real_path(&mined.builds[build].path));
        if Elf::open(&program).is_ok_and(|it| it.is_library()) {
            continue;
        }
        let Some(executable) = binaries
            .executable(&program)
            .ok()
            .filter(|it| it.build_id() == build.build_id || context.request.is_of_patch())
        else {
            gone.push(program.display().to_string());
            continue;
        };
        let mut by_name = BTreeMap::<OsString, Vec<ProgramInput>>::new();
        for (argv0, input) in runs.iter().filter_map(|run| command_of(run, &program)) {
            by_name
                .entry(RunAs::new(&program, &program, &argv0).name)
                .or_default()
                .push(input);
        }
        if by_name.is_empty() {
            by_name.insert(OsString::new(), vec![ProgramInput::default()]);
        }
        let known = drafts.len();
        let mut is_searched = false;
        for (name, starts) in by_name {
            let own = drafts
                .first()
                .map_or(program.clone(), |it| real_path(it.executable.path()));
            let run_as = RunAs {
                name,
                ..RunAs::new(&own, &program, program.as_os_str())
            };
            let mut draft = Draft::new(Arc::clone(&executable), program.as_os_str(), run_as);
            let has_data = starts.iter().any(|it| it.data_parts().next().is_some());
            let takes_input = has_data
                || wanted.varied.arguments && is_own_program(&draft, mined, binaries)
                || draft
                    .scout(context, wanted)?
                    .survey(&starts[0])?
                    .reads_stdin;
            if !takes_input {
                continue;
            }
            is_searched = true;
            let starts = starts.into_iter().map(ProgramInput::with_some_data);
            match drafts[..known]
                .iter_mut()
                .find(|it| it.run_as == draft.run_as)
            {
                Some(same) => same.starts.extend(starts),
                None => {
                    (draft.starts, draft.loaded) = (starts.collect(), loaded_by(mined, &runs));
                    drafts.push(draft);
                }
            }
        }
        idle.extend((!is_searched).then(|| program.display().to_string()));
    }
    if !gone.is_empty() {
        context.warn(format!(
            "not searched, since gone or rebuilt after it was traced: {}",
            listed(&gone, 5)
        ));
    }
    if drafts.is_empty() {
        return Err(RequestError::NoInput(listed([idle, gone].concat(), 5)).into());
    }
    if !idle.is_empty() {
        context.warn(format!(
            "not searched, since it reads no stdin and no test's command gives it a file: {}. \
             Name such a program with its arguments after `--`, or test its library with --api",
            listed(&idle, 5)
        ));
    }
    Ok(())
}

/// Whether its `main` is no test code.
fn is_own_program(draft: &Draft, mined: &Mined, binaries: &Binaries) -> bool {
    let binary = &draft.executable;
    let main = binary
        .functions()
        .iter()
        .find(|it| it.name == "main" || it.name.ends_with("::main"));
    main.is_some_and(|main| {
        (binaries.context.own_code_within(&mined.projects, binary)).counts(Some(main.location))
    })
}
