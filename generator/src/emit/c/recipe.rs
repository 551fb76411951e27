//! The commands that build a test file: those that are checked are those that are printed.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::subjects::compiler::Compiler;
use crate::subjects::function::Source;

/// A program of more files is not compiled anew for its tests.
const MAX_UNITS: usize = 32;

/// One way to build the tests.
#[derive(Clone, Debug)]
pub(crate) struct Recipe {
    /// The source file that is included, and its number if the tests are of several files.
    pub included: Option<(PathBuf, Option<usize>)>,
    pub linking: Linking,
}

/// Where the rest of the subject's code comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Linking {
    /// The one source file has it all.
    OneFile,
    /// The same, once what the tests never call is left out.
    Pruned,
    Library,
    Sources,
}

impl Recipe {
    /// The ways that may work, the simplest first.
    pub(super) fn candidates(
        source: &Source,
        included: Option<(PathBuf, Option<usize>)>,
    ) -> Vec<Self> {
        use Linking::{Library, OneFile, Pruned, Sources};
        let has_main = source.binary.symbol("main").is_some();
        let ways: &[Linking] = match (source.is_c_file(), has_main, &included) {
            (_, true, None) => &[],
            (true, ..) => &[OneFile, Pruned],
            (false, true, _) => &[OneFile, Pruned, Sources],
            (false, false, None) => &[Library, Sources],
            (false, false, Some(_)) => &[Library, Pruned, Sources],
        };
        let fits = |linking: &&Linking| **linking != Sources || source.units.len() <= MAX_UNITS;
        let recipe = |&linking| Self {
            included: included.clone(),
            linking,
        };
        ways.iter().filter(fits).map(recipe).collect()
    }

    /// The compiler's arguments for the tests in the file `tests`. `place` spells each path.
    pub(super) fn arguments(
        &self,
        source: &Source,
        tests: &Path,
        place: &dyn Fn(&Path) -> PathBuf,
    ) -> Vec<OsString> {
        let joined = |before: &str, path: &Path, after: &str| {
            OsString::from_iter([before.as_ref(), place(path).as_os_str(), after.as_ref()])
        };
        let mut words = Vec::new();
        if let Some((file, part)) = &self.included {
            words.push(joined("-DSUBJECT=\"", file, "\""));
            words.extend(part.map(|part| format!("-DTEST_PART={part}").into()));
        }
        words.push(tests.into());
        let is_included =
            |path: &Path| (self.included.as_ref()).is_some_and(|(file, _)| same_file(file, path));
        let files = match self.linking {
            Linking::Library => std::slice::from_ref(&source.path),
            Linking::Sources => &source.units,
            _ if source.is_c_file() => std::slice::from_ref(&source.path),
            _ => &[],
        };
        words.extend(
            (files.iter().filter(|file| !is_included(file))).map(|file| place(file).into()),
        );
        match self.linking {
            Linking::OneFile => {}
            Linking::Pruned => words.extend(
                [
                    "-ffunction-sections",
                    "-fdata-sections",
                    "-Wl,--gc-sections",
                ]
                .map(OsString::from),
            ),
            Linking::Library => {
                let folder = absolute(&source.path).with_file_name("");
                words.extend(["-Xlinker".into(), joined("-rpath=", &folder, "")]);
            }
            // The tests' own `main` comes first, and wins.
            Linking::Sources => words.push("-Wl,-z,muldefs".into()),
        }
        if self.included.is_some() || self.linking != Linking::Library {
            let flags = flags(source, place).into_iter();
            words.extend(
                flags
                    .filter(|(_, path)| !path.as_deref().is_some_and(is_included))
                    .map(|(word, _)| word),
            );
        }
        words.push("-lm".into());
        words
    }

    /// The shell command that builds and runs the file `name` of `folder`, from that folder.
    pub(super) fn command(&self, source: &Source, folder: &Path, name: &str) -> String {
        let words = self.words(source, name, &|path| relative(path, folder));
        format!("{} && ./a.out", words.join(" "))
    }

    /// The shell's words before and after the name of a file, that build it from any folder.
    pub(super) fn around_file(&self, source: &Source) -> (String, String) {
        let words = self.words(source, "tests.c", &absolute);
        let at = words.iter().position(|it| it == "tests.c").unwrap_or(0);
        (words[..at].join(" "), words[at + 1..].join(" "))
    }

    fn words(&self, source: &Source, name: &str, place: &dyn Fn(&Path) -> PathBuf) -> Vec<String> {
        shell_words(
            &source.compiler,
            self.arguments(source, name.as_ref(), place),
            place,
        )
    }
}

/// A compiler's command with its `arguments`, quoted for the shell.
pub(super) fn shell_words(
    compiler: &Compiler,
    arguments: Vec<OsString>,
    place: &dyn Fn(&Path) -> PathBuf,
) -> Vec<String> {
    let command = compiler
        .command
        .iter()
        .map(|word| match word.contains('/') {
            true => place(word.as_ref()).into(),
            false => OsString::from(word),
        });
    command
        .chain(arguments)
        .map(|word| quote(&word.to_string_lossy()))
        .collect()
}

/// The folders of a binary's own headers, then `$CFLAGS`: each word, and the file that it is.
pub(super) fn flags(
    source: &Source,
    place: &dyn Fn(&Path) -> PathBuf,
) -> Vec<(OsString, Option<PathBuf>)> {
    let folders = source.header_folders.iter().filter(|_| !source.is_c_file());
    (folders.map(|it| (prefixed("-I", &place(it)), None)))
        .chain(placed_flags(&source.compiler, place))
        .collect()
}

fn prefixed(prefix: &str, path: &Path) -> OsString {
    OsString::from_iter([prefix.as_ref(), path.as_os_str()])
}

/// The user's flags alone.
pub(super) fn placed_flags(
    compiler: &Compiler,
    place: &dyn Fn(&Path) -> PathBuf,
) -> impl Iterator<Item = (OsString, Option<PathBuf>)> {
    compiler.flags.iter().map(move |word| {
        let prefix = ["-I", "-L", "-isystem", "-iquote", ""]
            .into_iter()
            .find(|it| word.starts_with(it));
        let (prefix, path) = word.split_at(prefix.map_or(0, str::len));
        match Path::new(path) {
            path if path.exists() => (
                prefixed(prefix, &place(path)),
                prefix.is_empty().then(|| path.to_owned()),
            ),
            _ => (word.into(), None),
        }
    })
}

/// With the links among its folders resolved, as `..` from a folder would find it.
pub(super) fn absolute(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let resolved = match path.file_name().filter(|_| !path.is_dir()) {
        Some(name) => (path.with_file_name("").canonicalize()).map(|folder| folder.join(name)),
        None => path.canonicalize(),
    };
    resolved.unwrap_or(path)
}

fn same_file(one: &Path, other: &Path) -> bool {
    absolute(one) == absolute(other)
}

/// The way from `folder` to `path`, or the whole path if they share only the root.
pub(super) fn relative(path: &Path, folder: &Path) -> PathBuf {
    let path = absolute(path);
    let shared = folder.ancestors().enumerate().find_map(|(up, above)| {
        above.parent()?;
        Some((up, path.strip_prefix(above).ok()?))
    });
    match shared {
        Some((0, rest)) => Path::new(".").join(rest),
        Some((up, rest)) => PathBuf::from_iter(vec![".."; up])
            .components()
            .chain(rest.components())
            .collect(),
        None => path,
    }
}

/// A word for the shell that can also stand in a C comment.
fn quote(word: &str) -> String {
    let is_plain = |letter: char| letter.is_alphanumeric() || "-_+=.,/:@".contains(letter);
    let Some(start) = word.find(|letter| !is_plain(letter)) else {
        return if word.is_empty() { "''" } else { word }.to_owned();
    };
    let (plain, rest) = word.split_at(word[..start].find('=').map_or(0, |at| at + 1));
    let rest = rest
        .replace('\'', "'\"'\"'")
        .replace("*/", "*''/")
        .replace("/*", "/''*")
        .replace('?', "?''");
    format!("{plain}'{}'", rest.replace(char::is_control, " "))
}

#[cfg(test)]
mod tests {
    use super::quote;

    #[test]
    fn a_quoted_word_comes_back_from_the_shell_and_ends_no_comment() {
        for word in [
            "a b",
            "it's",
            "-DX=\"a b\"",
            "a*/b/*c",
            "??/",
            "$HOME`id`\\",
            "",
            "-Ié",
        ] {
            let quoted = quote(word);
            assert_eq!(shlex::split(&quoted).unwrap(), [word]);
            assert!(
                !["*/", "/*", "??"].iter().any(|it| quoted.contains(it)),
                "{quoted}"
            );
        }
    }
}
