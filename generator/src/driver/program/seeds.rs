//! The inputs that a search starts from: the plan's, and those of `--seeds`.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use pathlode_binary::real_path;
use pathlode_miner::wording::counted;
use pathlode_miner::{KeptRun, Mined};
use pathlode_tracer::suite::{Case, Suite, Test};

use crate::Result;
use crate::driver::request::Context;
use crate::emit::suite::UNCONFIRMED;
use crate::error::RequestError;
use crate::subjects::program::ProgramInput;

const LARGEST_SEED: u64 = 16 << 20;
const MAX_SEED_BYTES: usize = 1 << 30;
/// Each seed file is tried with so many of the mined command lines.
const COMMAND_LINES: usize = 4;

/// An input that becomes a test as it is.
pub(super) struct Recorded {
    pub name: String,
    pub input: ProgramInput,
    /// The exit status that it had, if that is known.
    pub status: Option<u8>,
}

impl Recorded {
    pub(super) fn start(&self) -> ProgramInput {
        self.input.clone().with_some_data()
    }
}

/// `planned` are of one program, and so is all that this gives.
pub(super) fn starts(
    context: Context,
    sources: &[PathBuf],
    planned: &[ProgramInput],
) -> Result<Vec<ProgramInput>> {
    let mut shapes: Vec<&ProgramInput> = Vec::new();
    for start in planned {
        if shapes.len() < COMMAND_LINES
            && shapes
                .iter()
                .all(|known| known.arguments != start.arguments)
        {
            shapes.push(start);
        }
    }
    let mut starts = Vec::new();
    let mut bytes = 0;
    for source in sources {
        let suite = if source.is_dir() {
            source.join("suite.csv")
        } else {
            source.clone()
        };
        if suite.ends_with("suite.csv") && suite.is_file() {
            let own = &planned[0].run_as;
            let tests = tests_of(&suite)?.into_iter();
            let tests = tests.filter(|it| {
                it.run_as == *own || it.run_as.program == own.program && it.run_as.name.is_empty()
            });
            starts.extend(tests.map(|it| ProgramInput {
                run_as: own.clone(),
                ..it
            }));
            continue;
        }
        let files = files_in(source)?;
        if files.is_empty() {
            return Err(RequestError::NoSeeds(source.clone()).into());
        }
        for file in files {
            if file
                .metadata()
                .is_ok_and(|about| about.len() > LARGEST_SEED)
            {
                context.warn(format!(
                    "{} is left out: a seed may have {} MiB",
                    file.display(),
                    LARGEST_SEED >> 20
                ));
                continue;
            }
            let data = fs::read(&file).map_err(RequestError::file("read the seed", &file))?;
            bytes += data.len() * shapes.len();
            if bytes > MAX_SEED_BYTES {
                let (path, mebibytes) = (source.clone(), MAX_SEED_BYTES >> 20);
                return Err(RequestError::TooManySeeds { path, mebibytes }.into());
            }
            starts.extend(
                shapes
                    .iter()
                    .map(|shape| shape.with_main_data(data.clone())),
            );
        }
    }
    starts.extend(planned.iter().cloned());
    Ok(starts)
}

/// The input and the `argv[0]` with which a test has started `program`, unless a script did that.
pub(super) fn command_of(run: &KeptRun, program: &Path) -> Option<(OsString, ProgramInput)> {
    let (folder, words) = run.command.as_ref()?;
    let at = words
        .iter()
        .position(|word| real_path(folder.join(word)) == program)?;
    let case = Case::from_arguments(&run.name, folder, &words[at + 1..]).ok();
    Some((
        words[at].clone(),
        ProgramInput::from_case(case.filter(|_| at == 0)?),
    ))
}

/// The inputs of the mined runs of any program that has the file name of `program`.
pub(super) fn of_namesake(
    context: Context,
    mined: &Mined,
    program: &Path,
) -> Result<Vec<ProgramInput>> {
    let is_namesake = |it: &Path| it.file_name() == program.file_name();
    let mut inputs = Vec::new();
    if mined.runs.iter().any(|it| it.command.is_none()) {
        inputs = tests_of(&mined.suite())?;
        inputs.retain(|it| {
            it.run_as.name.is_empty() && is_namesake(&it.run_as.program_beside(&mined.program))
        });
    }
    for build in mined.builds.iter().filter(|it| is_namesake(&it.path)) {
        let commands = mined
            .runs
            .iter()
            .filter_map(|it| command_of(it, &real_path(&build.path)));
        inputs.extend(commands.map(|it| it.1));
    }
    if !inputs.is_empty() {
        context.note(format!(
            "Starting from {}",
            counted(inputs.len(), "mined run")
        ));
    }
    Ok(inputs
        .into_iter()
        .map(ProgramInput::with_some_data)
        .collect())
}

/// The tests and the other inputs in an earlier output folder.
pub(super) fn kept_in(folder: &Path) -> Result<Vec<ProgramInput>> {
    let mut inputs = tests_of(&folder.join("suite.csv"))?;
    let crashes = folder.join("crashes");
    // Merging gives each part's failures a folder of their own.
    let parts = fs::read_dir(&crashes).into_iter().flatten().flatten();
    let mut others: Vec<PathBuf> = parts.map(|part| part.path()).collect();
    others.sort();
    others.extend([crashes, folder.join(UNCONFIRMED)]);
    for suite in others.iter().map(|other| other.join("suite.csv")) {
        if suite.exists() {
            inputs.extend(tests_of(&suite)?);
        }
    }
    Ok(inputs)
}

/// The inputs of a suite, each with its own arguments.
fn tests_of(suite: &Path) -> Result<Vec<ProgramInput>> {
    Suite::read(suite)?.tests.iter().map(input_of).collect()
}

pub(super) fn recorded(test: &Test) -> Result<Recorded> {
    Ok(Recorded {
        name: test.name.clone(),
        input: input_of(test)?,
        status: test.status,
    })
}

fn input_of(test: &Test) -> Result<ProgramInput> {
    let mut case = Case::load(test)?;
    if test.dir.is_none() {
        let named = Case::from_arguments(&test.name, &test.suite_folder, &test.arguments)?;
        (case.arguments, case.files) = (named.arguments, named.files);
    }
    Ok(ProgramInput::from_case(case))
}

/// `source` itself, or the files beneath it in order of name. Hidden ones and linked folders are left out.
pub(in crate::driver) fn files_in(source: &Path) -> Result<Vec<PathBuf>> {
    let unreadable = |path: &Path| RequestError::file("read the seeds in", path.to_owned());
    if !source.metadata().map_err(unreadable(source))?.is_dir() {
        return Ok(vec![source.to_owned()]);
    }
    let (mut files, mut folders) = (Vec::new(), vec![source.to_owned()]);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(&folder).map_err(unreadable(&folder))? {
            let entry = entry.map_err(unreadable(&folder))?;
            if entry.file_name().as_encoded_bytes().starts_with(b".") {
                continue;
            }
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                folders.push(entry.path());
            } else if entry.path().is_file() {
                files.push(entry.path());
            }
        }
    }
    files.sort();
    Ok(files)
}
