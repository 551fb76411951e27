//! Reads a mined folder, or the part of it that `mine`'s output names.

mod stored;

use std::ffi::OsString;
use std::io::Read;
use std::path::{Path, PathBuf};

use pathlode_binary::address::FileAddress;
use pathlode_tracer::table::{Table, TableError};
use rustc_hash::FxHashMap;
use serde::Deserialize;

use crate::error::MineError;
pub(crate) use stored::MODEL_FILE;
use stored::{StoredModel, VERSION};

/// A branch's address, and which way out of it was taken.
pub type Outcome = (FileAddress, u32);

/// The kept runs, and what they did in their main program. What they did elsewhere is left out.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Mined {
    pub folder: PathBuf,
    /// Where the binary was when it was traced.
    pub program: PathBuf,
    pub build_id: Vec<u8>,
    /// The node rank model: the functions that any run entered, kept or not, by rank.
    pub nodes: Vec<FileAddress>,
    /// The outcomes that any run took, kept or not.
    pub taken: Vec<Outcome>,
    /// Those that cover most come first.
    pub runs: Vec<KeptRun>,
    /// Empty for a folder of release 0.1.
    #[doc(hidden)]
    pub builds: Vec<TracedBuild>,
    /// The top folders of the projects whose own tests are among the runs.
    #[doc(hidden)]
    pub projects: Vec<PathBuf>,
}

/// An executable or library, and what all runs did in it.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct TracedBuild {
    pub path: PathBuf,
    pub build_id: Vec<u8>,
    pub functions: Vec<FileAddress>,
    pub outcomes: Vec<Outcome>,
}

/// A run that `mine` kept. Its arguments and inputs are the test of its name in [`Mined::suite`],
/// unless it cannot be replayed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct KeptRun {
    pub name: String,
    pub trace: PathBuf,
    /// None for a script under `--only`.
    pub argv0: Option<OsString>,
    pub status: Option<u8>,
    /// False if its trace is damaged, incomplete, empty or of another program, so that it is no path
    /// to aim for.
    pub whole: bool,
    /// The set bits of its characteristic sequence value over functions, by rank.
    pub functions: Vec<FileAddress>,
    pub outcomes: Vec<Outcome>,
    /// The places in [`Mined::builds`] of those that it loaded.
    #[doc(hidden)]
    pub builds: Vec<usize>,
    /// For a project's test, its working folder and its command.
    #[doc(hidden)]
    pub command: Option<(PathBuf, Vec<OsString>)>,
}

impl Mined {
    /// Reads all the kept runs of a mined folder.
    pub fn open(folder: &Path) -> Result<Self, MineError> {
        let stored = read_model(folder)?;
        let Some(program) = stored.program else {
            return Err(unusable(
                folder,
                "it was mined from event files, which name no program; mine traces, or name the program after `--`",
            ));
        };
        let build_count = stored.builds.len();
        let runs = stored.kept.into_iter().map(|run| KeptRun {
            functions: members(&run.functions, &stored.functions),
            outcomes: members(&run.outcomes, &stored.outcomes),
            name: run.name,
            trace: OsString::from(run.trace).into(),
            argv0: run.argv0.map(Into::into),
            status: run.status,
            whole: run.whole,
            builds: Vec::from_iter(run.builds.into_iter().filter(|&it| it < build_count)),
            command: {
                let mut words = run.command.into_iter().map(OsString::from);
                words.next().map(|folder| (folder.into(), words.collect()))
            },
        });
        let builds = stored.builds.into_iter().map(|build| TracedBuild {
            path: OsString::from(build.path).into(),
            build_id: build.build_id,
            functions: build.functions,
            outcomes: build.outcomes,
        });
        Ok(Self {
            builds: builds.collect(),
            projects: Vec::from_iter(
                stored
                    .projects
                    .into_iter()
                    .map(|it| OsString::from(it).into()),
            ),
            folder: folder.to_owned(),
            program: OsString::from(program.path).into(),
            build_id: program.build_id,
            runs: runs.collect(),
            nodes: stored.functions.into_iter().flatten().collect(),
            taken: stored.outcomes.into_iter().flatten().collect(),
        })
    }

    /// Reads the runs that rows of `mine`'s output name. Errors call `source` by `name`. If its
    /// `mined` column was cut off, the runs are looked for in `default_folder`.
    pub fn from_selection(
        source: impl Read,
        name: &Path,
        default_folder: &Path,
    ) -> Result<Self, MineError> {
        let mut table = Table::parse(source, name, &["name"])?;
        let [run_name, trace, folder] =
            ["name", "trace", "mined"].map(|column| table.column(column));
        let mut rows = Vec::new();
        while let Some(row) = table.next_row()? {
            let folder = Some(row.get(folder))
                .filter(|cell| !cell.is_empty())
                .map_or(default_folder, Path::new);
            rows.push((
                row.line(),
                row.get(run_name).to_owned(),
                row.get(trace).to_owned(),
                folder.to_owned(),
            ));
        }
        let Some((.., folder)) = rows.first() else {
            let problem =
                "it has a header but no runs: `mine` failed, or a filter removed every row";
            return Err(TableError::new(name, None, problem).into());
        };
        let mut mined = Self::open(folder)?;
        let places: FxHashMap<&str, usize> = mined
            .runs
            .iter()
            .map(|run| run.name.trim())
            .zip(0..)
            .collect();
        let mut selected = vec![false; mined.runs.len()];
        for (line, run_name, trace, _) in &rows {
            let is_same = |&&place: &&usize| {
                trace.is_empty() || mined.runs[place].trace.to_string_lossy() == **trace
            };
            let Some(&place) = places.get(run_name.as_str()).filter(is_same) else {
                let problem = format!(
                    "`{run_name}` is not among the kept runs in {}: run `mine` again, and use its new output",
                    folder.display()
                );
                return Err(TableError::new(name, Some(*line), problem).into());
            };
            selected[place] = true;
        }
        let mut selected = selected.into_iter();
        mined.runs.retain(|_| selected.next() == Some(true));
        Ok(mined)
    }

    /// The suite file with every kept run that can be replayed, selected or not.
    pub fn suite(&self) -> PathBuf {
        self.folder.join("suite.csv")
    }
}

fn read_model(folder: &Path) -> Result<StoredModel, MineError> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    let path = folder.join(MODEL_FILE);
    let bytes = std::fs::read(&path).map_err(|cause| {
        unusable(folder, format!("not a mined folder, since {MODEL_FILE} cannot be read ({cause}); make one with `mine traces/`"))
    })?;
    let damaged = |cause| {
        unusable(
            &path,
            format!("the file is damaged ({cause}); run `mine` again"),
        )
    };
    match serde_json::from_slice(&bytes).map_err(damaged)? {
        Versioned {
            version: ..=VERSION,
        } => serde_json::from_slice(&bytes).map_err(damaged),
        Versioned { version } => Err(unusable(
            &path,
            format!(
                "written in version {version} of the format, and this release reads up to version {VERSION}; upgrade Pathlode"
            ),
        )),
    }
}

fn members<T: Copy>(bits: &str, items: &[Option<T>]) -> Vec<T> {
    let set = bits.bytes().zip(items).filter(|&(bit, _)| bit == b'1');
    set.filter_map(|(_, item)| *item).collect()
}

fn unusable(path: &Path, problem: impl Into<String>) -> MineError {
    MineError::Mined {
        path: path.to_owned(),
        problem: problem.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/samples/version-1");

    fn select(text: &str) -> Result<Vec<String>, String> {
        let mined = Mined::from_selection(text.as_bytes(), Path::new("stdin"), Path::new(SAMPLE));
        let runs = mined.map_err(|error| error.to_string())?.runs;
        Ok(runs.into_iter().map(|run| run.name).collect())
    }

    #[test]
    fn a_folder_of_version_1_is_read() {
        let mined = Mined::open(Path::new(SAMPLE)).unwrap();
        assert_eq!(
            (mined.program, mined.build_id),
            ("/src/steps".into(), vec![0xab, 0xcd])
        );
        assert_eq!(
            (mined.nodes, mined.taken.len()),
            (vec![FileAddress(4400), FileAddress(4500)], 2)
        );
        let [long, cut] = &mined.runs[..] else {
            panic!()
        };
        assert_eq!(long.argv0.as_ref().unwrap().as_encoded_bytes(), b"s\xff");
        assert_eq!(long.outcomes, [(FileAddress(4410), 1)]);
        assert_eq!(
            (&cut.functions[..], cut.whole),
            (&[FileAddress(4400)][..], false)
        );
    }

    #[test]
    fn a_newer_folder_is_refused_by_its_version() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join(MODEL_FILE), r#"{"version":7}"#).unwrap();
        assert!(
            Mined::open(folder.path())
                .unwrap_err()
                .to_string()
                .contains("version 7")
        );
    }

    #[test]
    fn a_selection_names_runs_of_its_folder_or_is_an_error() {
        assert_eq!(
            select("name,trace\ncut,/traces/cut.trace\n").unwrap(),
            ["cut"]
        );
        assert_eq!(
            select(&format!("name,mined\ncut,{SAMPLE}\nlong,{SAMPLE}\n")).unwrap(),
            ["long", "cut"]
        );
        assert!(select("name,trace\n").unwrap_err().contains("no runs"));
        assert!(
            select("name,trace\ncut,/stale.trace\n")
                .unwrap_err()
                .contains("line 2")
        );
    }
}
