//! `generate --merge`: joins the results of shards, or of several searches of one build.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use pathlode_miner::wording::counted;
use pathlode_tracer::output::OutputFolder;
use pathlode_tracer::suite::{Case, Expected, Suite, SuiteEdit, SuiteWriter};
use pathlode_tracer::table::Table;

use super::earlier::Earlier;
use super::tally::{best_rows, withdraw_proof};
use crate::Result;
use crate::emit::data_flow::{
    TEST_PATH_COLUMNS, TEST_PATHS_FILE, UNFOLLOWED_COLUMNS, UNFOLLOWED_FILE, write_distinct,
};
use crate::emit::differences::DIFFERENCES;
use crate::emit::report::{BEFORE_FILE, Exhibits};
use crate::emit::summary::{Fingerprint, Generated, Summary};
use crate::emit::targets::read_targets;
use crate::error::RequestError;
use crate::goals::{Row, Verdict};

/// What the tests of one part are called in the result.
type NewNames = HashMap<String, String>;

pub(super) fn merge(folders: &[PathBuf], output: &OutputFolder) -> Result<Generated> {
    let mut parts = read_parts(folders)?;
    let (fingerprint, notes) = check_proofs(&mut parts);
    let is_suite = parts[0].folder.join("suite.csv").exists();
    let mut new_names = vec![NewNames::new(); parts.len()];
    let tests = if is_suite {
        join_suites(&mut parts, &mut new_names, output)?
    } else {
        copy_c_tests(&parts, output)?
    };
    join_flow_tables(&parts, &new_names, output)?;
    let mut generated = Generated {
        rows: best_rows(in_turn(&parts)),
        notes,
        tests_file: if is_suite { "suite.csv" } else { "tests" },
        ..Generated::default()
    };
    let summary = &mut generated.summary;
    summary.subject.clone_from(&parts[0].summary.subject);
    summary.build.clone_from(&parts[0].summary.build);
    summary.tests = tests;
    summary.fingerprint = fingerprint;
    summary.refused.clone_from(&parts[0].summary.refused);
    let untested: BTreeSet<&String> = parts
        .iter()
        .flat_map(|part| &part.summary.untested)
        .collect();
    let covered = generated.rows.iter().filter(|row| row.test.is_some());
    let tested: HashSet<&String> = covered.map(|row| &row.function).collect();
    summary.untested = untested
        .into_iter()
        .filter(|name| !tested.contains(name))
        .cloned()
        .collect();
    [summary.failures, summary.misuse] = copy_failures(&parts, output)?;
    summary.executions = parts.iter().map(|part| part.summary.executions).sum();
    generated.exhibits = join_exhibits(&parts, &generated.summary, is_suite);
    generated.before = join_before(&parts, &new_names)?;
    Ok(generated)
}

/// In an order that does not depend on the command line's, each once.
fn read_parts(folders: &[PathBuf]) -> Result<Vec<Earlier>> {
    let mut parts = folders
        .iter()
        .map(|folder| Earlier::read(folder))
        .collect::<Result<Vec<_>>>()?;
    let key = |part: &Earlier| {
        (
            part.summary.shard,
            fs::read(part.folder.join("targets.csv")).ok(),
            part.summary
                .fingerprint
                .as_ref()
                .map(|known| known.premises.clone()),
        )
    };
    parts.sort_by_cached_key(key);
    parts.dedup_by_key(|part| key(part));
    let first = &parts[0];
    let shard_count = |part: &Earlier| part.summary.shard.map(|(_, count)| count);
    for part in &parts {
        let (one, other) = (first.folder.clone(), part.folder.clone());
        if part.summary.build != first.summary.build {
            return Err(RequestError::DifferentBuilds(one, other).into());
        }
        if shard_count(part) != shard_count(first) {
            return Err(RequestError::DifferentSplits(one, other).into());
        }
        if part.summary.interrupted {
            return Err(RequestError::Interrupted(other).into());
        }
    }
    let mut known = parts
        .iter()
        .filter_map(|part| Some((part, &part.summary.fingerprint.as_ref()?.code)));
    if let Some((one, code)) = known.next()
        && let Some((other, _)) = known.find(|(_, other)| *other != code)
    {
        return Err(RequestError::DifferentBuilds(one.folder.clone(), other.folder.clone()).into());
    }
    let count = shard_count(first).unwrap_or(0);
    let present: HashSet<usize> = parts
        .iter()
        .filter_map(|part| Some(part.summary.shard?.0))
        .collect();
    let missing = (0..count).filter(|index| !present.contains(index)).take(20);
    let missing: Vec<String> = missing.map(|index| format!("{index}/{count}")).collect();
    if !missing.is_empty() {
        return Err(RequestError::MissingShards(missing.join(", ")).into());
    }
    Ok(parts)
}

/// Withdraws each proof that may rest on something which another part does not share. Gives the
/// fingerprint of the whole if it has one, and what the user should be told.
fn check_proofs(parts: &mut [Earlier]) -> (Option<Fingerprint>, Vec<String>) {
    let fingerprints = || parts.iter().map(|part| part.summary.fingerprint.as_ref());
    let premises: HashSet<_> = fingerprints()
        .map(|known| Some(known?.premises.clone()))
        .collect();
    let (agree, is_known) = (premises.len() == 1, !premises.contains(&None));
    if agree && is_known {
        // No search has had the task of the whole.
        let first = fingerprints().next().flatten().cloned();
        return (
            first.map(|first| Fingerprint {
                task: String::new(),
                ..first
            }),
            Vec::new(),
        );
    }
    // A proof that every part has made holds under the options of each.
    let mut provers: HashMap<String, (usize, usize)> = HashMap::new();
    for row in parts.iter().flat_map(|part| &part.rows) {
        let (proved, had) = provers.entry(row.target.clone()).or_default();
        (*proved, *had) = (
            *proved + usize::from(row.verdict == Some(Verdict::Infeasible)),
            *had + 1,
        );
    }
    let (count, only_one_is_known) = (parts.len(), premises.len() == 2 && !is_known);
    let (mut notes, mut withdrawn) = (Vec::new(), 0);
    for part in parts {
        let is_unchecked = part.summary.fingerprint.is_none();
        let mut is_kept = false;
        for row in (part.rows.iter_mut()).filter(|row| row.verdict == Some(Verdict::Infeasible)) {
            let (proved, had) = provers[&row.target];
            if proved == count || agree && proved == had || only_one_is_known && !is_unchecked {
                is_kept = true;
            } else {
                withdraw_proof(row);
                withdrawn += 1;
            }
        }
        if is_kept && is_unchecked {
            notes.push(format!("{}: check them with --resume", part.why_stale()));
        }
    }
    if withdrawn > 0 {
        let proofs = counted(withdrawn, "proof");
        notes.push(format!("{proofs} left out, since the folders may be of different options or releases: search each again with --resume and the same options"));
    }
    (None, notes)
}

/// Shards are dealt their targets in turn, so taking rows in turn brings the first order back.
fn in_turn(parts: &[Earlier]) -> impl Iterator<Item = Row> {
    let longest = parts.iter().map(|part| part.rows.len()).max().unwrap_or(0);
    (0..longest).flat_map(|turn| {
        parts
            .iter()
            .filter_map(move |part| part.rows.get(turn).cloned())
    })
}

/// Writes each distinct test once, renames those whose names are taken, and returns their number.
fn join_suites(
    parts: &mut [Earlier],
    new_names: &mut [NewNames],
    output: &OutputFolder,
) -> Result<usize> {
    let mut suite = SuiteWriter::create(output.staging())?;
    let mut written: HashMap<Vec<OsString>, Vec<(Case, String)>> = HashMap::new();
    let (mut names, mut originals) = (HashSet::new(), Vec::new());
    for (part, renamed) in parts.iter_mut().zip(new_names) {
        for test in Suite::read(&part.folder)?.tests {
            let mut case = Case::load(&test)?;
            case.name.clear();
            let alike = written.entry(case.arguments.clone()).or_default();
            let name = match alike.iter().find(|(known, _)| *known == case) {
                Some((_, name)) => name.clone(),
                None => {
                    let numbered = (names.len() + 1..).map(|number| format!("test-{number:03}"));
                    let mut wishes = [test.name.clone()].into_iter().chain(numbered);
                    let name = wishes
                        .find(|name| names.insert(name.clone()))
                        .unwrap_or_default();
                    alike.push((case.clone(), name.clone()));
                    case.name.clone_from(&name);
                    suite.add(&case)?;
                    originals.push(test.clone());
                    name
                }
            };
            renamed.insert(test.name, name);
        }
        let tests = part.rows.iter_mut().filter_map(|row| row.test.as_mut());
        for test in tests.filter(|it| !Path::new(it).starts_with(DIFFERENCES)) {
            let lost = || RequestError::LostTest(part.folder.clone(), test.clone());
            *test = renamed.get(test).ok_or_else(lost)?.clone();
        }
    }
    suite.flush()?;
    let mut edit = SuiteEdit::open(output.staging())?;
    for (row, test) in originals.iter().enumerate() {
        edit.store(row, &Expected::read(test)?, test)?;
    }
    edit.save()?;
    Ok(names.len())
}

/// Each `tests.c` is a program of its own, so they stay apart.
fn copy_c_tests(parts: &[Earlier], output: &OutputFolder) -> Result<usize> {
    for (number, part) in parts.iter().enumerate() {
        let extension = if part.folder.join("tests.cc").exists() {
            "cc"
        } else {
            "c"
        };
        copy(
            &part.folder.join(format!("tests.{extension}")),
            &output.staging().join(format!("tests/{number}.{extension}")),
        )?;
    }
    Ok(parts.iter().map(|part| part.summary.tests).sum())
}

/// What the report shows of the parts' tests and failures, at their new places.
fn join_exhibits(parts: &[Earlier], summary: &Summary, is_suite: bool) -> Exhibits {
    let mut all = Exhibits::default();
    for (number, part) in parts.iter().enumerate() {
        let own = Exhibits::read(&part.folder);
        all.program = all.program.or(own.program);
        all.changed.extend(own.changed);
        all.newer.extend(own.newer);
        all.moved.extend(own.moved);
        for difference in own.differences {
            let is_new = all
                .differences
                .iter()
                .all(|it| it.file() != difference.file());
            all.differences.extend(is_new.then_some(difference));
        }
        for mut test in own.c_tests {
            let rows = part.rows.iter();
            let rows = rows.filter(|row| row.test.as_ref() == Some(&test.name));
            test.targets = rows.map(|row| row.target.clone()).collect();
            test.file = test.file.replacen("tests", &format!("tests/{number}"), 1);
            all.c_tests.push(test);
        }
        all.failures
            .extend(own.failures.into_iter().map(|mut failure| {
                failure.name = format!("{number}/{}", failure.name);
                failure
            }));
        if is_suite && number > 0 {
            let untested: HashSet<_> = own.untested.iter().collect();
            all.untested.retain(|function| untested.contains(function));
            continue;
        }
        for function in own.untested {
            let mut names = summary.untested.iter().chain(&summary.refused);
            let stands = is_suite || names.any(|name| *name == function.0.function);
            if stands && (is_suite || all.untested.iter().all(|known| known.0 != function.0)) {
                all.untested.push(function);
            }
        }
    }
    all
}

fn join_before(parts: &[Earlier], new_names: &[NewNames]) -> Result<Vec<Row>> {
    let mut all = Vec::new();
    for (part, renamed) in parts.iter().zip(new_names) {
        let path = part.folder.join(BEFORE_FILE);
        if path.exists() {
            all.extend(read_targets(&path)?.into_iter().map(|mut row| {
                row.test = row
                    .test
                    .map(|old| renamed.get(&old).cloned().unwrap_or(old));
                row
            }));
        }
    }
    Ok(best_rows(all))
}

/// Joins the test paths, with the number of the part in a last column, and the unfollowed variables.
fn join_flow_tables(
    parts: &[Earlier],
    new_names: &[NewNames],
    output: &OutputFolder,
) -> Result<()> {
    let (of_paths, of_variables) = (TEST_PATH_COLUMNS, UNFOLLOWED_COLUMNS);
    let test = of_paths.iter().position(|&column| column == "test");
    let (mut paths, mut unfollowed) = (Vec::new(), Vec::new());
    for (number, (part, renamed)) in parts.iter().zip(new_names).enumerate() {
        for mut row in read_rows(&part.folder.join(TEST_PATHS_FILE), &of_paths)? {
            if let Some(test) = test.map(|column| &mut row[column]) {
                *test = renamed.get(test).unwrap_or(test).clone();
            }
            row.push(number.to_string());
            paths.push(row);
        }
        unfollowed.extend(read_rows(
            &part.folder.join(UNFOLLOWED_FILE),
            &of_variables,
        )?);
    }
    let with_part = [&of_paths[..], &["part"]].concat();
    write_distinct(&paths, &with_part, TEST_PATHS_FILE, output)?;
    write_distinct(&unfollowed, &of_variables, UNFOLLOWED_FILE, output)
}

/// These columns of each row, or nothing if the part has no such table.
fn read_rows(path: &Path, columns: &[&str]) -> Result<Vec<Vec<String>>> {
    let mut rows = Vec::new();
    if path.exists() {
        let mut table = Table::open(path, columns)?;
        let columns: Vec<_> = columns.iter().map(|name| table.column(name)).collect();
        while let Some(row) = table.next_row()? {
            rows.push(
                columns
                    .iter()
                    .map(|&column| row.get(column).to_owned())
                    .collect(),
            );
        }
    }
    Ok(rows)
}

/// Copies the `crashes` folder of each part that has a failure which no earlier part had. Gives
/// the lines of the failures, and those of likely misuse.
fn copy_failures(parts: &[Earlier], output: &OutputFolder) -> Result<[Vec<String>; 2]> {
    let (mut lines, mut seen) = ([Vec::new(), Vec::new()], HashSet::new());
    for (number, part) in parts.iter().enumerate() {
        let before = seen.len();
        for (lines, own) in lines
            .iter_mut()
            .zip([&part.summary.failures, &part.summary.misuse])
        {
            let new = (own.iter())
                .filter(|line| seen.insert(line.split_once(": ").map(|(_, what)| what)));
            lines.extend(new.map(|line| format!("{number}/{line}")));
        }
        if seen.len() > before {
            copy(
                &part.folder.join("crashes"),
                &output.staging().join(format!("crashes/{number}")),
            )?;
        }
    }
    Ok(lines)
}

/// Copies a file, a link or a folder, and makes the folders above the copy.
fn copy(from: &Path, to: &Path) -> Result<()> {
    fn copy_all(from: &Path, to: &Path) -> io::Result<()> {
        fs::create_dir_all(to.parent().unwrap_or(to))?;
        let about = from.symlink_metadata()?;
        if about.is_dir() {
            fs::read_dir(from)?.try_for_each(|entry| {
                let name = entry?.file_name();
                copy_all(&from.join(&name), &to.join(&name))
            })
        } else if about.is_symlink() {
            std::os::unix::fs::symlink(from.read_link()?, to)
        } else {
            fs::copy(from, to)?;
            fs::File::open(to)?.set_modified(about.modified()?)
        }
    }
    Ok(copy_all(from, to).map_err(RequestError::file("copy", from))?)
}
