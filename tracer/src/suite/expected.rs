//! What a test is expected to print and to leave, and how a suite stores that.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use super::error::{SuiteError, reading};
use super::{Test, files, join_words, split_words};
use crate::format::{Input, InputKind};

/// What is longer is stored as its size and its hash, so that a suite stays small.
const LONGEST_STORED: usize = 32 << 10;
const DIGEST: &str = "pathlode digest: ";
/// The file in `expect_files` that speaks of the paths that the folder does not hold.
const REST: &str = ".pathlode-rest";
const REST_TITLE: &str =
    "# What is not named here or stored beside this file stays as it is in `dir`.\n";

/// Bytes as a suite stores them: whole, or as a digest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stored(pub(super) Vec<u8>);

impl Stored {
    pub fn of(bytes: &[u8]) -> Self {
        match bytes.len() > LONGEST_STORED || bytes.starts_with(DIGEST.as_bytes()) {
            true => Self(digest(bytes).into()),
            false => Self(bytes.to_owned()),
        }
    }

    /// `None` if only a digest is stored.
    pub fn bytes(&self) -> Option<&[u8]> {
        Some(&*self.0).filter(|bytes| !bytes.starts_with(DIGEST.as_bytes()))
    }

    pub fn matches(&self, found: &[u8]) -> bool {
        self.bytes().map_or_else(
            || self.0.trim_ascii_end() == digest(found).trim_end().as_bytes(),
            |bytes| bytes == found,
        )
    }
}

fn digest(bytes: &[u8]) -> String {
    format!(
        "{DIGEST}{} bytes, xxh3-128 {:032x}\n",
        bytes.len(),
        xxhash_rust::xxh3::xxh3_128(bytes)
    )
}

/// What is in a folder, by relative path. A link's bytes are its target.
pub type Contents<T = Vec<u8>> = BTreeMap<PathBuf, (InputKind, T)>;

pub fn contents(folder: &Path) -> Result<Contents, SuiteError> {
    let inputs = files::read_folder(folder)?.into_iter();
    Ok(inputs.map(|it| (it.path, (it.kind, it.bytes))).collect())
}

/// What a test must leave in its folder.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ExpectedFiles {
    pub entries: Contents<Stored>,
    /// Without it, nothing is expected of other paths.
    pub rest: Option<Rest>,
}

/// Apart from these, what is not among the entries stays as it was.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rest {
    pub gone: BTreeSet<PathBuf>,
    /// They are there, with any content.
    pub varying: BTreeSet<PathBuf>,
    /// Whether further paths may appear.
    pub is_open: bool,
}

impl ExpectedFiles {
    /// Whether a file of that path can be stored. Some names mean something to git, or to us.
    pub fn can_hold(path: &Path) -> bool {
        let is_special = |name: &[u8]| name.starts_with(b".git") || name.starts_with(b".pathlode-");
        !path.iter().any(|name| is_special(name.as_encoded_bytes()))
    }

    pub(super) fn read(folder: &Path) -> Result<Self, SuiteError> {
        let mut entries = contents(folder)?;
        let wrong = |line: &str| {
            let problem = format!("`{line}` is not `gone PATH`, `varies PATH` or `others`");
            reading(&folder.join(REST))(std::io::Error::new(
                std::io::ErrorKind::InvalidData,
                problem,
            ))
        };
        let parse = |(_, bytes): (_, Vec<u8>)| {
            let (mut rest, text) = (Rest::default(), String::from_utf8_lossy(&bytes));
            let lines = text
                .lines()
                .map(|line| line.trim_start_matches('\u{feff}').trim());
            for line in lines.filter(|line| !line.is_empty() && !line.starts_with('#')) {
                match split_words(line).as_deref() {
                    Some([word, path]) if word == "gone" => _ = rest.gone.insert(path.into()),
                    Some([word, path]) if word == "varies" => _ = rest.varying.insert(path.into()),
                    Some([word]) if word == "others" => rest.is_open = true,
                    _ => return Err(wrong(line)),
                }
            }
            Ok(rest)
        };
        let rest = entries.remove(Path::new(REST)).map(parse).transpose()?;
        let entries = entries
            .into_iter()
            .map(|(path, (kind, bytes))| (path, (kind, Stored(bytes))));
        Ok(Self {
            entries: entries.collect(),
            rest,
        })
    }

    pub(super) fn write(&self, folder: &Path) -> Result<(), SuiteError> {
        let entries = self
            .entries
            .iter()
            .map(|(path, (kind, stored))| match kind {
                InputKind::Folder => Input::folder(path),
                _ => Input {
                    kind: *kind,
                    ..Input::file(path, stored.0.clone())
                },
            });
        let rest = self.rest.iter().map(|rest| {
            let lines = |word, paths: &BTreeSet<PathBuf>| {
                String::from_iter(
                    paths
                        .iter()
                        .map(|it| format!("{word} {}\n", join_words(&[it]))),
                )
            };
            let open = if rest.is_open { "others\n" } else { "" };
            Input::file(
                REST,
                [
                    REST_TITLE,
                    &lines("gone", &rest.gone),
                    &lines("varies", &rest.varying),
                    open,
                ]
                .concat()
                .into(),
            )
        });
        let inputs = Vec::from_iter(entries.chain(rest));
        files::write_folder(&inputs, folder)?;
        files::keep_empty_folders(&inputs, folder)
    }
}

/// A row's `expect_stdout`, `expect_stderr` and `expect_files`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Expected {
    pub streams: [Option<Stored>; 2],
    pub files: Option<ExpectedFiles>,
    /// The file name that the program had, if the streams hold it.
    pub program_name: String,
}

impl Expected {
    pub fn read(test: &Test) -> Result<Self, SuiteError> {
        let [stdout, stderr, files] = test.expected.each_ref().map(Option::as_deref);
        let read = |path: Option<&Path>| {
            path.map(|it| fs::read(it).map(Stored).map_err(reading(it)))
                .transpose()
        };
        Ok(Self {
            streams: [read(stdout)?, read(stderr)?],
            files: files.map(ExpectedFiles::read).transpose()?,
            program_name: test.program_name.clone(),
        })
    }
}
