//! Expands the project's own macros in one file, and keeps where each token came from.
//!
//! The compiler's options are not known. So an arm of `#if` that has code in the binary is taken, and
//! elsewhere the condition is worked out from the project's headers. System headers are not read.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pathlode_binary::is_toolchain_file;
use pathlode_binary::outline::Language;
use rustc_hash::{FxHashMap, FxHashSet};

use super::arithmetic::holds;
use super::macros::Macros;
use super::tokens::{Token, spell, split};
use crate::file::OnDisk;
use crate::memo::Memo;
use crate::text::Text;

/// How deep headers may include each other.
const DEEPEST: usize = 200;

/// What both compilers define on x86-64 Linux.
const PREDEFINED: &str = "__GNUC__ 12\n__linux__ 1\n__unix__ 1\n__x86_64__ 1\n__LP64__ 1\n__ELF__ 1\n\
    __STDC__ 1\n__extension__\n__attribute__(x)\n__declspec(x)\n_Pragma(x)\n__restrict\n__restrict__\n\
    __inline\n__inline__\n__typeof(x) int\n__typeof__(x) int\ntypeof(x) int\n__auto_type int\n\
    __builtin_va_arg(list, type) va_arg(list)\nva_arg(list, type) va_arg(list)";

/// A file without its directives, and with its macros expanded.
#[derive(Default)]
pub(super) struct Expanded {
    pub tokens: Vec<Placed>,
    /// Whether a header in quotes was not found, so that a name may be a macro of the project.
    pub lacks_header: bool,
}

pub(super) struct Placed {
    pub token: Token,
    /// Where the file has the token, or the use of the macro that gave it.
    pub site: Range<usize>,
}

/// The directives of each header that has been read, without their `#`.
#[derive(Default)]
pub(super) struct Headers(Memo<PathBuf, Option<Directives>>);

type Directives = Arc<Vec<Vec<Token>>>;

impl Headers {
    fn get(&self, path: &Path) -> Option<Directives> {
        let read = || {
            let tokens = split(OnDisk::read(path)?.text.bytes());
            let directives = lines(&tokens).filter(|line| line[0].is("#"));
            Some(Arc::new(
                directives.map(|line| line[1..].to_vec()).collect(),
            ))
        };
        self.0.get(path.to_owned(), read)
    }
}

fn lines(tokens: &[Token]) -> impl Iterator<Item = &[Token]> {
    tokens.chunk_by(|_, next| !next.starts_line)
}

struct Preprocessor<'a> {
    headers: &'a Headers,
    folders: &'a [PathBuf],
    macros: Macros,
    included: FxHashSet<PathBuf>,
    output: Expanded,
}

/// The `#if`s that are open in one file: for each, whether its current arm is taken, and whether no
/// later one can be.
#[derive(Default)]
struct Arms(Vec<(bool, bool)>);

/// `code` has the lines of the file that have code, sorted.
pub(super) fn expand(
    path: &Path,
    text: &Text,
    language: Language,
    (headers, folders): (&Headers, &[PathBuf]),
    code: &[u32],
) -> Expanded {
    let mut state = Preprocessor {
        headers,
        folders,
        macros: Macros::default(),
        included: FxHashSet::from_iter(path.canonicalize()),
        output: Expanded::default(),
    };
    let version = match language {
        Language::Cpp => "__cplusplus 201703L",
        _ => "__STDC_VERSION__ 201710L",
    };
    for definition in PREDEFINED.lines().chain([version]) {
        state.macros.define(&split(definition.as_bytes()));
    }
    let tokens = split(text.bytes());
    let evidence = evidence(&tokens, text, code);
    let (mut arms, mut pending) = (Arms::default(), Vec::new());
    for line in lines(&tokens) {
        if line[0].is("#") {
            // The arguments of a macro may go on past a conditional.
            if line
                .get(1)
                .is_some_and(|it| it.is("define") || it.is("undef") || it.is("include"))
            {
                state.emit(&std::mem::take(&mut pending));
            }
            let known = evidence.get(&line[0].range.start).copied();
            state.obey(&line[1..], known, path, &mut arms, 0);
        } else if arms.is_active() {
            pending.extend_from_slice(line);
        }
    }
    state.emit(&pending);
    state.output
}

/// For the directives of each `#if` that has code in an arm, by offset: whether their own arm has.
fn evidence(tokens: &[Token], text: &Text, code: &[u32]) -> FxHashMap<usize, bool> {
    let (mut known, mut open) = (FxHashMap::default(), Vec::<Vec<usize>>::new());
    let has_code = |from: usize, to: usize| {
        let next = code.partition_point(|&line| line <= text.position(from).0);
        code.get(next)
            .is_some_and(|&line| line < text.position(to).0)
    };
    for line in lines(tokens).filter(|line| line[0].is("#") && line.len() > 1) {
        let at = line[0].range.start;
        match &*line[1].text {
            "if" | "ifdef" | "ifndef" => open.push(vec![at]),
            "elif" | "elifdef" | "elifndef" | "else" => _ = open.last_mut().map(|it| it.push(at)),
            "endif" => {
                let starts = [open.pop().unwrap_or_default(), vec![at]].concat();
                if has_code(starts[0], at) {
                    known.extend(
                        starts
                            .windows(2)
                            .map(|arm| (arm[0], has_code(arm[0], arm[1]))),
                    );
                }
            }
            _ => {}
        }
    }
    known
}

impl Arms {
    fn is_active(&self) -> bool {
        self.0.last().is_none_or(|arm| arm.0)
    }
}

impl Preprocessor<'_> {
    fn obey(
        &mut self,
        directive: &[Token],
        known: Option<bool>,
        file: &Path,
        arms: &mut Arms,
        depth: usize,
    ) {
        let [word, rest @ ..] = directive else { return };
        let is_defined = || rest.first().is_some_and(|name| self.macros.has(&name.text));
        let test = || match word.text.trim_start_matches("el") {
            "if" => holds(rest, &self.macros),
            "ifdef" => is_defined(),
            "ifndef" => !is_defined(),
            _ => true,
        };
        match &*word.text {
            "if" | "ifdef" | "ifndef" => {
                let is_taken = arms.is_active() && known.unwrap_or_else(test);
                arms.0.push((is_taken, is_taken || !arms.is_active()));
            }
            "elif" | "elifdef" | "elifndef" | "else" => {
                if let Some((is_taken, is_settled)) = arms.0.last_mut() {
                    *is_taken = !*is_settled && known.unwrap_or_else(test);
                    *is_settled |= *is_taken;
                }
            }
            "endif" => _ = arms.0.pop(),
            _ if !arms.is_active() => {}
            "define" => self.macros.define(rest),
            "undef" => rest
                .iter()
                .for_each(|name| self.macros.undefine(&name.text)),
            "include" if depth < DEEPEST => self.include(&spell(rest), file, depth),
            _ => {}
        }
    }

    fn include(&mut self, operand: &str, file: &Path, depth: usize) {
        let is_quoted = operand.starts_with('"');
        let name = operand.trim_matches(['"', '<', '>']);
        let known = self.folders.iter().map(PathBuf::as_path);
        // DWARF names only the folders of headers that declare something in use.
        let around = file
            .parent()
            .into_iter()
            .chain(known.clone())
            .flat_map(|it| it.ancestors().take(4));
        let around = around.flat_map(|folder| [folder.join("include"), folder.to_owned()]);
        let near = file.parent().filter(|_| is_quoted).into_iter().chain(known);
        let folders = near.map(Path::to_owned).chain(around);
        let mut places = folders.map(|folder| folder.join(name));
        let found = places
            .find(|it| it.is_file())
            .and_then(|it| it.canonicalize().ok());
        let found = found.filter(|path| !is_toolchain_file(&path.to_string_lossy()));
        let Some(path) = found else {
            self.output.lacks_header |=
                is_quoted && !Path::new("/usr/include").join(name).is_file();
            return;
        };
        // Without their code, headers have the same effect once as twice.
        if let Some(directives) = self
            .included
            .insert(path.clone())
            .then(|| self.headers.get(&path))
        {
            let mut arms = Arms::default();
            for directive in directives.iter().flat_map(|all| all.iter()) {
                self.obey(directive, None, &path, &mut arms, depth + 1);
            }
        }
    }

    fn emit(&mut self, mut tokens: &[Token]) {
        while let Some(first) = tokens.first() {
            let (expanded, taken) =
                (self.macros.expand_first(tokens)).unwrap_or_else(|| (vec![first.clone()], 1));
            let site = first.range.start..tokens[taken - 1].range.end;
            let place = |token| Placed {
                token,
                site: site.clone(),
            };
            self.output.tokens.extend(expanded.into_iter().map(place));
            tokens = &tokens[taken..];
        }
    }
}
