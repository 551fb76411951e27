//! The library's own part of its preprocessed headers, and the macros that they define.

use std::path::{Path, PathBuf};

use pathlode_binary::normalize;

/// A file, by its position, and a line in it.
pub(crate) type Spot = (usize, usize);

#[derive(Clone, Debug)]
pub(crate) struct Macro {
    pub name: String,
    pub parameters: Option<Vec<String>>,
    pub body: String,
    pub spot: Spot,
}

#[derive(Default)]
pub(crate) struct Text {
    /// Without directives and attributes.
    pub code: String,
    /// Where each line of that comes from.
    pub spots: Vec<Spot>,
    /// The lines of each file as it is written, comments included.
    pub files: Vec<Vec<String>>,
    pub macros: Vec<Macro>,
}

impl Text {
    /// `preprocessed` is the output of `-E -dD`. A header is own if it is `named`, or if a named one
    /// includes it and it is no system header.
    pub(super) fn of(preprocessed: &str, named: &[PathBuf]) -> Self {
        let (mut text, mut paths) = (Self::default(), Vec::<PathBuf>::new());
        let (mut file, mut line) = (None, 0);
        for row in preprocessed.lines() {
            if let Some((number, path, is_system)) = marker(row) {
                let is_kin = |it: &PathBuf| {
                    it.parent()
                        .is_some_and(|it| !it.ends_with("include") && path.starts_with(it))
                };
                let is_own = named.contains(&path) || !is_system || named.iter().any(is_kin);
                let is_ours = path.file_stem().is_some_and(|it| it == "shim");
                if is_own && !is_ours && path.is_file() && !paths.contains(&path) {
                    let bytes = std::fs::read(&path).unwrap_or_default();
                    text.files.push(
                        String::from_utf8_lossy(&bytes)
                            .lines()
                            .map(str::to_owned)
                            .collect(),
                    );
                    paths.push(path.clone());
                }
                (file, line) = (paths.iter().position(|it| *it == path), number);
                continue;
            }
            if let Some(file) = file {
                text.add(row, (file, line));
            }
            line += 1;
        }
        text.code = without_attributes(&text.code);
        text
    }

    fn add(&mut self, row: &str, spot: Spot) {
        if let Some(definition) = row.strip_prefix("#define ") {
            let (name, rest) =
                definition.split_at(definition.find([' ', '(']).unwrap_or(definition.len()));
            let list = rest.strip_prefix('(').and_then(|it| it.split_once(')'));
            let names = |list: &str| {
                list.split(',')
                    .map(|it| it.trim().to_owned())
                    .filter(|it| !it.is_empty())
                    .collect()
            };
            self.macros.push(Macro {
                name: name.to_owned(),
                parameters: list.map(|it| names(it.0)),
                body: list.map_or(rest, |it| it.1).trim().to_owned(),
                spot,
            });
        } else if let Some(name) = row.strip_prefix("#undef ") {
            self.macros.retain(|it| it.name != name.trim());
        } else if !row.starts_with('#') && !row.trim().is_empty() {
            self.code.extend([row, "\n"]);
            self.spots.push(spot);
        }
    }

    /// The lines `from..to` of a file as it is written.
    pub(crate) fn lines(&self, file: usize, from: usize, to: usize) -> &[String] {
        let lines = &self.files[file];
        let to = to.saturating_sub(1).min(lines.len());
        &lines[from.saturating_sub(1).min(to)..to]
    }
}

/// Such as `# 12 "/usr/include/stdio.h" 3 4`.
fn marker(row: &str) -> Option<(usize, PathBuf, bool)> {
    let (number, rest) = row.strip_prefix("# ")?.split_once(" \"")?;
    let (name, flags) = rest.rsplit_once('"')?;
    let path = std::path::absolute(Path::new(&unescaped(name))).ok()?;
    Some((number.parse().ok()?, normalize(&path), flags.contains('3')))
}

/// clang writes the bytes beyond ASCII in octal.
fn unescaped(name: &str) -> String {
    let (mut bytes, mut rest) = (Vec::new(), name.as_bytes());
    while let [first, tail @ ..] = rest {
        let octal = tail
            .get(..3)
            .and_then(|it| u8::from_str_radix(str::from_utf8(it).ok()?, 8).ok());
        let (byte, used) = match (first, octal, tail.first()) {
            (b'\\', Some(byte), _) => (byte, 3),
            (b'\\', _, Some(&byte)) => (byte, 1),
            _ => (*first, 0),
        };
        bytes.push(byte);
        rest = &tail[used..];
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Attributes may stand where no grammar expects them.
fn without_attributes(code: &str) -> String {
    let mut pieces = code.split("__attribute__");
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let mut depth = 0;
        let end = piece.find(|letter| {
            depth += i32::from(letter == '(') - i32::from(letter == ')');
            depth == 0 && letter == ')'
        });
        let (attribute, rest) = piece.split_at(end.map_or(0, |at| at + 1));
        plain.extend(attribute.matches('\n').chain([" ", rest]));
    }
    plain
}
