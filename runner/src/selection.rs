//! `--select`: reads a list of tests, and chooses them in a plan.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use pathlode_tracer::table::Table;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Deserialize;

use crate::error::{Result, RunError, cannot};
use crate::plan::Plan;

/// The most bytes that a list may have.
const LIMIT: u64 = 256 << 20;

/// What `mine` prints, or one name a line.
pub struct Selection {
    path: PathBuf,
    text: String,
}

#[derive(Deserialize)]
struct Mined {
    kept: Vec<Kept>,
}

#[derive(Deserialize)]
struct Kept {
    name: String,
}

impl Selection {
    /// `-` is stdin. A mined folder stands for its kept runs.
    pub fn read(path: &Path) -> Result<Self> {
        let (path, source): (_, Box<dyn Read>) = if path == "-" {
            ("the selection on stdin".into(), Box::new(io::stdin()))
        } else {
            let path = if path.is_dir() {
                path.join("kept.json")
            } else {
                path.into()
            };
            let file = File::open(&path).map_err(cannot("read", &path))?;
            (path, Box::new(file))
        };
        let (mut decoder, mut text) = (DecodeReaderBytesBuilder::new(), String::new());
        let decoded = decoder.strip_bom(true).build(source);
        let size = decoded
            .take(LIMIT + 1)
            .read_to_string(&mut text)
            .map_err(cannot("read", &path))?;
        match size as u64 {
            ..=LIMIT => Ok(Self { path, text }),
            _ => Err(RunError::LongSelection(path, LIMIT >> 20)),
        }
    }

    /// Narrows `plan`. A name is that of a run, of a test with all its cases, or of a case alone.
    pub fn apply(&self, plan: &mut Plan) -> Result<()> {
        let mut jobs = FxHashMap::<_, Vec<_>>::default();
        let own = FxHashSet::from_iter(plan.jobs.iter().map(|job| job.name.trim()));
        for (number, job) in plan.jobs.iter().enumerate() {
            let aliases = job.aliases.iter().map(|alias| alias.trim());
            for name in aliases
                .filter(|alias| !own.contains(alias))
                .chain([job.name.trim()])
            {
                jobs.entry(name).or_default().push(number);
            }
        }
        let names = self.names(&|name| jobs.contains_key(name))?;
        if names.is_empty() {
            return Err(RunError::EmptySelection(self.path.clone()));
        }
        let (mut chosen, mut unknown, mut seen) =
            (Vec::<usize>::new(), Vec::new(), FxHashSet::default());
        for name in names
            .iter()
            .map(|name| name.trim())
            .filter(|name| seen.insert(*name))
        {
            // A comment may follow a name, and a doc test moves when lines are added above it.
            let shorter = |mark| jobs.get(name.rsplit_once(mark)?.0.trim_end());
            match jobs
                .get(name)
                .or_else(|| [" (line ", " # "].into_iter().find_map(shorter))
            {
                Some(found) => chosen.extend(found),
                None => unknown.push(name.to_owned()),
            }
        }
        chosen.sort_unstable();
        chosen.dedup();
        (plan.chosen, plan.unknown) = (Some(chosen), unknown);
        Ok(())
    }

    fn names(&self, exists: &dyn Fn(&str) -> bool) -> Result<Vec<String>> {
        if let Ok(Mined { kept }) = serde_json::from_str(&self.text) {
            return Ok(kept.into_iter().map(|run| run.name).collect());
        }
        let lines = self.text.split(['\n', '\r']).map(str::trim);
        let lines = lines.filter(|line| exists(line) || !line.is_empty() && !line.starts_with('#'));
        let table = Table::parse(self.text.as_bytes(), &self.path, &["name"]).ok();
        // A test may be called `name`.
        if let Some(mut table) = table.filter(|_| !lines.clone().next().is_some_and(exists)) {
            let (column, mut names) = (table.column("name"), Vec::new());
            while let Some(row) = table.next_row()? {
                names.extend(Some(row.get(column).to_owned()).filter(|name| !name.is_empty()));
            }
            return Ok(names);
        }
        // A spreadsheet quotes a cell that holds its separator.
        let unquoted = |line: &str| {
            Some(
                line.strip_prefix('"')?
                    .strip_suffix('"')?
                    .replace("\"\"", "\""),
            )
        };
        let name = |line| {
            unquoted(line)
                .filter(|_| !exists(line))
                .unwrap_or_else(|| line.to_owned())
        };
        Ok(lines.map(name).collect())
    }
}
