//! Says how a run differs from what its row expects.

use std::fmt::Write;
use std::path::Path;

use bstr::ByteSlice;
use pathlode_tracer::format::InputKind;
use pathlode_tracer::suite::{Contents, Expected, ExpectedFiles, Stored};
use regex::bytes::{NoExpand, Regex};

pub(super) const STREAMS: [&str; 2] = ["stdout", "stderr"];
/// So many lines of each side are shown, so much of each, and so many files.
const LINES: usize = 6;
const WIDTH: usize = 160;
const FILES: usize = 5;

/// One thing that is not as expected.
pub(crate) struct Difference {
    /// Such as "stdout differs".
    pub what: String,
    /// Whole lines.
    pub details: String,
}

/// `folders` are the test's before and after it ran.
pub(crate) fn differences(
    expected: &Expected,
    streams: &[Vec<u8>; 2],
    folders: Option<[&Contents; 2]>,
    program: &Path,
) -> Vec<Difference> {
    let mut found = Vec::new();
    for ((stored, printed), name) in expected.streams.iter().zip(streams).zip(STREAMS) {
        let Some(stored) = stored.as_ref().filter(|it| !it.matches(printed)) else {
            continue;
        };
        let printed = without_path(printed, program, &expected.program_name);
        let renamed = renamed(&printed, program, &expected.program_name);
        if !stored.matches(&printed) && !stored.matches(&renamed) {
            found.push(Difference {
                what: format!("{name} differs"),
                details: diff(stored, &renamed),
            });
        }
    }
    if let Some((files, [before, after])) = expected.files.as_ref().zip(folders) {
        let mut all = of_files(files, before, after);
        if let more @ 1.. = all.len().saturating_sub(FILES) {
            all.truncate(FILES);
            all.push(plain(format!("{more} more files differ")));
        }
        found.extend(all);
    }
    found
}

/// What a program that was started as `path` would have printed if it had been started as `name`.
pub(super) fn without_path(printed: &[u8], path: &Path, name: &str) -> Vec<u8> {
    match path.as_os_str().as_encoded_bytes() {
        path if path.contains(&b'/') && !name.is_empty() => printed.replace(path, name),
        _ => printed.to_owned(),
    }
}

/// The same for a program that prints only its file name.
fn renamed(printed: &[u8], program: &Path, earlier: &str) -> Vec<u8> {
    let now = program.file_name().unwrap_or_default().to_string_lossy();
    match Regex::new(&format!(r"(?-u:\b){}(?-u:\b)", regex::escape(&now))) {
        Ok(name) if !earlier.is_empty() => name
            .replace_all(printed, NoExpand(earlier.as_bytes()))
            .into(),
        _ => printed.to_owned(),
    }
}

fn plain(what: String) -> Difference {
    Difference {
        what,
        details: String::new(),
    }
}

fn of_files(expected: &ExpectedFiles, before: &Contents, after: &Contents) -> Vec<Difference> {
    let check = |path: &Path, kind: InputKind, stored: Option<&Stored>| {
        let name = path.display();
        match (after.get(path), stored) {
            (None, _) => Some(plain(format!("{name} is missing"))),
            (Some(found), Some(_)) if found.0 != kind => {
                Some(plain(format!("{name} is another kind of file")))
            }
            (Some((_, bytes)), Some(stored)) if !stored.matches(bytes) => Some(Difference {
                what: format!("{name} differs"),
                details: diff(stored, bytes),
            }),
            _ => None,
        }
    };
    let entries = expected.entries.iter();
    let mut found = Vec::from_iter(
        entries.filter_map(|(path, (kind, stored))| check(path, *kind, Some(stored))),
    );
    let Some(rest) = &expected.rest else {
        return found;
    };
    found.extend(
        rest.varying
            .iter()
            .filter_map(|path| check(path, InputKind::File, None)),
    );
    let is_named = |path: &Path| expected.entries.contains_key(path) || rest.varying.contains(path);
    for (path, was) in before
        .iter()
        .filter(|it| !is_named(it.0) && !rest.gone.contains(it.0))
    {
        found.extend(
            (after.get(path) != Some(was))
                .then(|| check(path, was.0, Some(&Stored::of(&was.1))))
                .flatten(),
        );
    }
    for path in after.keys().filter(|path| !is_named(path)) {
        if rest.gone.contains(path) || !rest.is_open && !before.contains_key(path) {
            found.push(plain(format!("{} should not be there", path.display())));
        }
    }
    found
}

/// The lines from the first that differs to the last, as far as there is room.
fn diff(stored: &Stored, found: &[u8]) -> String {
    let Some(expected) = stored.bytes() else {
        return format!(
            "from its stored digest, and has {} bytes now\n",
            found.len()
        );
    };
    let is_text = |bytes: &[u8]| !bytes.contains(&0) && str::from_utf8(bytes).is_ok();
    if !is_text(expected) || !is_text(found) {
        let same = alike(expected, found);
        let piece = |bytes: &[u8]| {
            bytes[same..bytes.len().min(same + 24)]
                .escape_ascii()
                .to_string()
        };
        let sizes =
            [expected, found].map(|bytes| format!("{} (of {} bytes)", piece(bytes), bytes.len()));
        return format!("at byte {same}:\n- {}\n+ {}\n", sizes[0], sizes[1]);
    }
    let [old, new] =
        [expected, found].map(|bytes| Vec::from_iter(bytes.split_inclusive(|&byte| byte == b'\n')));
    let same = alike(&old, &new);
    let (old, new) = (&old[same..], &new[same..]);
    let tail = alike(old.iter().rev(), new.iter().rev());
    // In a long line, the place of the difference must still be seen.
    let column = old
        .first()
        .zip(new.first())
        .map_or(0, |(a, b)| alike(*a, *b));
    let mut text = format!("at line {}:\n", same + 1);
    for (sign, lines) in [
        ('-', &old[..old.len() - tail]),
        ('+', &new[..new.len() - tail]),
    ] {
        for (number, line) in lines.iter().take(LINES).enumerate() {
            let start = if number == 0 && column > WIDTH - 20 {
                column - WIDTH / 2
            } else {
                0
            };
            let (body, end) = line
                .strip_suffix(b"\n")
                .map_or((*line, " (no line end)"), |body| (body, ""));
            let shown = String::from_utf8_lossy(&body[start..body.len().min(start + WIDTH)])
                .replace('\r', "\\r");
            let [before, after] =
                [start > 0, body.len() > start + WIDTH].map(|is_cut| if is_cut { "…" } else { "" });
            _ = writeln!(text, "{sign} {before}{shown}{after}{end}");
        }
        if let more @ 1.. = lines.len().saturating_sub(LINES) {
            _ = writeln!(text, "{sign} and {more} more");
        }
    }
    text
}

/// How many items the two have in common at their start.
fn alike<I: IntoIterator<Item: PartialEq>>(one: I, other: I) -> usize {
    std::iter::zip(one, other)
        .take_while(|(a, b)| a == b)
        .count()
}
