//! The lines that a unified diff adds or changes.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use encoding_rs_io::DecodeReaderBytesBuilder;
use pathlode_binary::normalize;

/// The largest diff, in bytes.
const LIMIT: u64 = 1 << 30;

#[derive(Clone, Debug, Default)]
pub struct Diff {
    files: Vec<Patched>,
}

#[derive(Clone, Debug)]
struct Patched {
    name: PathBuf,
    /// The file of that name in the current folder or one above it.
    found: Option<PathBuf>,
    lines: Arc<BTreeSet<u32>>,
    /// The first added line that the file which was found does not have in its place.
    misfit: Option<u32>,
}

#[derive(Debug, thiserror::Error)]
pub enum DiffError {
    #[error("cannot read the diff {0}: {1}")]
    Unreadable(PathBuf, io::Error),
    #[error("{0}: the diff is larger than 1 GiB")]
    TooLarge(PathBuf),
    #[error("{path}, line {line}: {cause}")]
    Malformed {
        path: PathBuf,
        line: usize,
        cause: &'static str,
    },
}

impl Diff {
    /// `-` is stdin. An empty diff changes nothing.
    pub fn read(path: &Path) -> Result<Self, DiffError> {
        let unreadable = |cause| DiffError::Unreadable(path.into(), cause);
        let source: Box<dyn Read> = match path == Path::new("-") {
            true => Box::new(io::stdin()),
            false => Box::new(File::open(path).map_err(unreadable)?),
        };
        let mut decoder = DecodeReaderBytesBuilder::new();
        let decoded = decoder.utf8_passthru(true).strip_bom(true).build(source);
        let mut bytes = Vec::new();
        if decoded
            .take(LIMIT + 1)
            .read_to_end(&mut bytes)
            .map_err(unreadable)? as u64
            > LIMIT
        {
            return Err(DiffError::TooLarge(path.into()));
        }
        let mut text = String::from_utf8_lossy(&bytes);
        if !text.contains('\n') {
            text = text.replace('\r', "\n").into();
        }
        let added = parse(&text).map_err(|(line, cause)| {
            let path = path.into();
            DiffError::Malformed { path, line, cause }
        })?;
        let here = std::env::current_dir().unwrap_or_default();
        let files = added.into_iter().map(|(name, lines)| {
            // `diff -ru old new` and git put a folder of their own in front.
            let short = PathBuf::from_iter(name.components().skip(1));
            let is_gits = ["a", "b", "c", "i", "o", "w"]
                .iter()
                .any(|it| name.starts_with(it));
            let names = if is_gits {
                [&short, &name]
            } else {
                [&name, &short]
            };
            let names = names.into_iter().filter(|name| name.file_name().is_some());
            let mut places = names.flat_map(|name| here.ancestors().map(move |up| up.join(name)));
            let found = places.find(|it| it.is_file());
            Patched {
                misfit: found.as_ref().and_then(|it| misfit(it, &lines)),
                found: found.and_then(|it| it.canonicalize().ok()),
                name: if is_gits { short.clone() } else { name.clone() },
                lines: Arc::new(lines.into_keys().collect()),
            }
        });
        let files = files.collect();
        Ok(Self { files })
    }

    /// Each file that is not as the diff leaves it, with the first line that differs.
    pub fn misfits(&self) -> impl Iterator<Item = (&Path, u32)> {
        (self.files.iter()).filter_map(|file| Some((&*file.name, file.misfit?)))
    }

    /// `real` is `path` without symbolic links.
    pub(crate) fn lines_of(&self, path: &Path, real: &Path) -> Arc<BTreeSet<u32>> {
        let is_it = |file: &&Patched| file.found.as_deref() == Some(real);
        // The sources may have been built from another copy of the tree than the one that is here.
        let ends_it = |file: &&Patched| {
            let root = |found: &PathBuf| {
                let root = found.ancestors().nth(file.name.components().count());
                root.is_some_and(|root| real.starts_with(root))
            };
            path.ends_with(&file.name) && !file.found.as_ref().is_some_and(root)
        };
        let longest =
            || (self.files.iter().filter(ends_it)).max_by_key(|it| it.name.iter().count());
        let file = self.files.iter().find(is_it).or_else(longest);
        file.map(|file| file.lines.clone()).unwrap_or_default()
    }
}

type Added<'t> = BTreeMap<PathBuf, BTreeMap<u32, &'t str>>;

/// Blanks and what is not ASCII may have been converted on the way.
fn misfit(path: &Path, added: &BTreeMap<u32, &str>) -> Option<u32> {
    let bytes = std::fs::read(path).ok()?;
    let lines = Vec::from_iter(bytes.split(|&byte| byte == b'\n'));
    let letters = |line: &[u8]| Vec::from_iter(line.iter().copied().filter(u8::is_ascii_graphic));
    let differs = |(number, text): &(&u32, &&str)| {
        let line = lines.get((**number as usize).wrapping_sub(1));
        line.is_none_or(|line| letters(line) != letters(text.as_bytes()))
    };
    added.iter().find(differs).map(|(&number, _)| number)
}

/// Fails with a line's number and the cause.
fn parse(text: &str) -> Result<Added<'_>, (usize, &'static str)> {
    let (mut added, mut file, mut is_diff) = (Added::new(), None, false);
    let mut lines = (1..).zip(text.lines());
    while let Some((number, line)) = lines.next() {
        if line.starts_with("\x1b[") {
            return Err((number, "the diff is coloured; make it with --color=never"));
        } else if line.starts_with("@@@") {
            return Err((number, "the diff is of a merge; make it against one parent"));
        } else if let Some(name) = line.strip_prefix("+++ ") {
            let name = normalize(&file_name(name));
            if added.insert(name.clone(), BTreeMap::new()).is_some() && name != *"/dev/null" {
                return Err((
                    number,
                    "a file is patched twice; make one diff of all the commits",
                ));
            }
            file = Some(name);
        } else if let Some(header) = line.strip_prefix("@@ -") {
            let malformed = (number, "this hunk has no file, or its header is malformed");
            let (mut old, mut at, mut new) = hunk_header(header).ok_or(malformed)?;
            let added = file
                .as_ref()
                .and_then(|it| added.get_mut(it))
                .ok_or(malformed)?;
            while old > 0 || new > 0 {
                let short = (number, "this hunk has other lines than its header says");
                // Editors strip the blank off an empty line of context, and drop one at the end.
                let line = lines.next().map(|(_, line)| line);
                let mark = line
                    .or((old == new).then_some(""))
                    .ok_or(short)?
                    .chars()
                    .next();
                let (is_old, is_new) = match mark {
                    None if line.is_none() => break,
                    None | Some(' ') => (true, true),
                    Some('-') => (true, false),
                    Some('+') => (false, true),
                    Some('\\') => continue,
                    _ => return Err(short),
                };
                added.extend(line.filter(|_| !is_old).map(|line| (at, &line[1..])));
                old = old.checked_sub(is_old.into()).ok_or(short)?;
                new = new.checked_sub(is_new.into()).ok_or(short)?;
                at = at.saturating_add(is_new.into());
            }
            is_diff = true;
        }
        is_diff |= line.starts_with("diff --git ") || line.starts_with("Binary files ");
        if line.starts_with("***************") {
            return Err((
                number,
                "this is a context diff; make a unified one with `diff -u`",
            ));
        }
    }
    match is_diff || text.trim().is_empty() {
        true => Ok(added),
        false => Err((
            1,
            "this is no unified diff; make one with `git diff` or `diff -u`",
        )),
    }
}

/// How many old lines there are, the first new line, and how many new lines.
fn hunk_header(header: &str) -> Option<(u32, u32, u32)> {
    let range = |text: &str| {
        let (first, count) = text.split_once(',').unwrap_or((text, "1"));
        Some((first.parse::<u32>().ok()?, count.parse().ok()?))
    };
    let (old, new) = header.split_once(" @@")?.0.split_once(" +")?;
    let (old, new) = (range(old)?, range(new)?);
    Some((old.1, new.0, new.1))
}

/// A tab ends a name, and git and diff quote an unusual one as C does.
fn file_name(text: &str) -> PathBuf {
    let text = text.split('\t').next().unwrap_or_default().trim_end();
    let Some(quoted) = text.strip_prefix('"').and_then(|it| it.strip_suffix('"')) else {
        return text.into();
    };
    let (mut name, mut bytes) = (Vec::new(), quoted.bytes());
    while let Some(byte) = bytes.next() {
        name.push(match (byte == b'\\').then(|| bytes.next()).flatten() {
            None => byte,
            Some(first @ b'0'..=b'3') => {
                (bytes.by_ref().take(2)).fold(first - b'0', |value, digit| value << 3 | digit & 7)
            }
            Some(b't') => b'\t',
            Some(b'n') => b'\n',
            Some(other) => other,
        });
    }
    OsString::from_vec(name).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn added(text: &str) -> Vec<(String, Vec<u32>)> {
        let files = parse(text).unwrap().into_iter();
        let plain = |(name, lines): (PathBuf, BTreeMap<u32, _>)| {
            (
                name.display().to_string(),
                Vec::from_iter(lines.into_keys()),
            )
        };
        files.map(plain).collect()
    }

    #[test]
    fn content_that_looks_like_a_header_is_content() {
        let text = "Subject: x\n--- a/f.c\n+++ b/f.c\t2020-01-01\n@@ -1,3 +1,4 @@ int f()\n a\n\n\
                    --- gone\n+++ i;\n+b\n\\ No newline at end of file\n@@ -9 +10 @@\n-x\n+y\n-- \n";
        let expected = [("b/f.c".to_owned(), vec![3, 4, 10])];
        assert_eq!(added(text), expected);
        assert_eq!(added(&text.replace('\n', "\r\n")), expected);
    }

    #[test]
    fn a_quoted_name_is_read_as_git_wrote_it() {
        let text = "+++ \"b/\\303\\251 \\\"x.c\"\n@@ -0,0 +1 @@\n+a\n";
        assert_eq!(added(text), [("b/é \"x.c".to_owned(), vec![1])]);
    }

    #[test]
    fn what_is_no_whole_unified_diff_is_refused() {
        for text in [
            "int main() {}",
            "1c1\n< a\n---\n> b",
            "+++ f\n@@ -1 +1,3 @@\n a\n+b\n",
        ] {
            assert!(parse(text).is_err(), "{text}");
        }
        assert_eq!(added(" \n"), []);
    }
}
