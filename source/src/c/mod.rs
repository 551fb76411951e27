//! Reads the conditions of C and C++: expands the project's macros, parses the result, pairs each
//! test with its fork, and finds the true way.

mod align;
mod arithmetic;
pub(crate) mod cases;
mod expression;
mod macros;
mod model;
mod outcomes;
mod preprocess;
mod sense;
mod spelling;
mod statements;
mod switch;
mod syntax;
mod tokens;
mod view;

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pathlode_binary::outline::{Compiler, Fork, Language, Origin};
use rustc_hash::{FxBuildHasher, FxHashSet};

use crate::flow::Flow;
use crate::map::Sense;
use crate::memo::Memo;
use crate::name::last_name;
use crate::reading::{Forks, Read, Reading, Ways};
use crate::stack::on_large_stack;
use crate::statement::Statement;
use crate::text::Text;
use align::Pair;
use model::{Kind, Parsed, Site};
use outcomes::Decided;
use preprocess::Headers;
use sense::Senses;
use spelling::Spelling;
use view::View;

#[derive(Default)]
pub(crate) struct Reader {
    headers: Headers,
    files: Parses<File>,
    statements: Parses<Vec<Statement>>,
}

/// By path, language, and a hash of the expanded text.
type Parses<T> = Memo<(Arc<str>, Language, u64), Option<Arc<T>>>;

pub(crate) struct File {
    parsed: Parsed,
    /// The statements, by offset: where their jumps may be, and their sites.
    statements: Vec<(Range<usize>, Vec<usize>)>,
    lacks_header: bool,
}

/// A file, with what it takes to expand it as the compiler did.
#[derive(Clone, Copy)]
pub(crate) struct Compiled<'a> {
    pub path: &'a Arc<str>,
    pub text: &'a Text,
    pub language: Language,
    /// They have the project's headers.
    pub folders: &'a [PathBuf],
    /// Its lines that have code, sorted.
    pub code: &'a [u32],
}

impl Reader {
    pub(crate) fn parse(&self, file: Compiled) -> Option<Arc<File>> {
        self.read(file, &self.files, |spelling, lacks_header| {
            Some(File::new(
                syntax::parse(spelling, file.language)?,
                lacks_header,
            ))
        })
    }

    pub(crate) fn statements(&self, file: Compiled) -> Option<Arc<Vec<Statement>>> {
        self.read(file, &self.statements, |spelling, _| {
            Some(statements::statements(
                &syntax::tree(spelling, file.language)?,
                spelling,
            ))
        })
    }

    fn read<T: Send + Sync>(
        &self,
        file: Compiled,
        known: &Parses<T>,
        parse: impl FnOnce(&Spelling, bool) -> Option<T> + Send,
    ) -> Option<Arc<T>> {
        on_large_stack(|| {
            let (path, headers) = (Path::new(&**file.path), (&self.headers, file.folders));
            let expanded = preprocess::expand(path, file.text, file.language, headers, file.code);
            let spelling = Spelling::new(file.text, &expanded.tokens);
            let hash = FxBuildHasher.hash_one(spelling.expanded());
            let key = (file.path.clone(), file.language, hash);
            known.get(key, || {
                parse(&spelling, expanded.lacks_header).map(Arc::new)
            })
        })
    }
}

impl File {
    fn new(parsed: Parsed, lacks_header: bool) -> Self {
        let mut sites = Vec::from_iter(0..parsed.sites.len());
        sites.sort_by_key(|&site| parsed.sites[site].extent.start);
        let mut statements = Vec::<(Range<usize>, Vec<usize>)>::new();
        for site in sites {
            let extent = &parsed.sites[site].extent;
            match statements
                .last_mut()
                .filter(|(range, _)| extent.start < range.end)
            {
                Some((range, sites)) => {
                    range.end = range.end.max(extent.end);
                    sites.push(site);
                }
                None => statements.push((extent.clone(), vec![site])),
            }
        }
        Self {
            parsed,
            statements,
            lacks_header,
        }
    }

    pub(crate) fn read(&self, text: &Text, file: u32, forks: &Forks) -> Reading {
        let (parsed, flow) = (&self.parsed, Flow::new(forks.body));
        let function = &last_name(forks.function);
        let view = View {
            parsed,
            text,
            file,
            function,
            flow,
        };
        let mut by_statement = BTreeMap::<_, Vec<_>>::new();
        for &fork in &forks.indices {
            let offset = view.offset(view.fork(fork).place).unwrap_or_default();
            let next = self.statements.partition_point(|it| it.0.end <= offset);
            let statement = Some(next).filter(|&it| {
                self.statements
                    .get(it)
                    .is_some_and(|it| it.0.start <= offset)
            });
            by_statement.entry(statement).or_default().push(fork);
        }
        let mut reading = Reading::default();
        for (statement, forks) in by_statement {
            let sites = statement.map_or(&[][..], |index| &self.statements[index].1);
            if view.flow.body.is_plain {
                self.read_statement(&view, sites, &forks, &mut reading);
            } else {
                // The optimiser may have merged, copied or inverted any of a statement's tests.
                let text = match sites {
                    [only] => &*parsed.sites[*only].text,
                    _ => "",
                };
                let is_own =
                    |fork: &&u32| !is_wordless(&view, view.fork(**fork)) || !sites.is_empty();
                reading.unsure.extend(
                    forks
                        .iter()
                        .filter(is_own)
                        .map(|&fork| (fork, text.to_owned())),
                );
            }
        }
        reading
    }

    /// One use of a macro may define many functions, and the forks are those of one.
    fn align<'a>(&self, view: &View, sites: &[usize], forks: &'a [u32]) -> Option<Vec<Pair<'a>>> {
        let (mut sites, all) = (sites.to_vec(), &self.parsed.sites);
        let compiler = usize::from(view.flow.body.compiler == Compiler::Clang);
        sites.sort_by_key(|&site| (all[site].function, all[site].order[compiler]));
        let mut functions =
            Vec::from_iter(sites.chunk_by(|&a, &b| all[a].function == all[b].function));
        let is_named =
            |sites: &&[usize]| self.parsed.functions[all[sites[0]].function] == view.function;
        if functions.iter().any(is_named) {
            functions.retain(is_named);
        }
        let mut best = (0, Vec::new());
        for sites in functions {
            let aligned = align::align(view, sites, forks)?;
            if aligned.0 > best.0 {
                best = aligned;
            }
        }
        Some(best.1)
    }

    fn read_statement(&self, view: &View, sites: &[usize], forks: &[u32], reading: &mut Reading) {
        let aligned = self.align(view, sites, forks);
        let pairs = aligned.as_deref().unwrap_or_default();
        let mut senses = Senses::new(view, pairs);
        let mut decided = Decided::default();
        for &(index, forks) in pairs {
            let site = &self.parsed.sites[index];
            let is_read = match &site.kind {
                Kind::Leaf(leaf) => {
                    let way = senses.true_way(site, leaf, forks[0]);
                    decided.extend(way.map(|way| (index, (forks[0], way as u32))));
                    way.is_some() || leaf.is_asserted
                }
                Kind::Switch(labels) => {
                    let outcomes = switch::outcomes(view, site, labels, forks);
                    let read = outcomes.map(|outcomes| read(view.text, site, outcomes));
                    read.map(|read| reading.conditions.push(read)).is_some()
                }
            };
            let unsure = forks.iter().filter(|_| !is_read);
            reading
                .unsure
                .extend(unsure.map(|&fork| (fork, site.text.clone())));
        }
        let has_fork = |site: usize| pairs.iter().any(|pair| pair.0 == site);
        let mut listed = FxHashSet::default();
        for &index in sites.iter().filter(|_| !decided.is_empty()) {
            if let Some([yes, no]) = outcomes::of(&self.parsed, index, &decided, &has_fork) {
                listed.extend(yes.iter().chain(&no).map(|way| way.0));
                let outcomes = vec![(Sense::True, yes), (Sense::False, no)];
                reading
                    .conditions
                    .push(read(view.text, &self.parsed.sites[index], outcomes));
            }
        }
        // An arm is no condition by itself, but must not vanish with a whole that is not understood.
        for &(index, forks) in pairs.iter().filter(|it| decided.contains_key(&it.0)) {
            let site = &self.parsed.sites[index];
            let is_arm = matches!(&site.kind, Kind::Leaf(leaf) if leaf.is_arm && !leaf.is_asserted);
            if is_arm
                && !listed.contains(&forks[0])
                && !self.is_within_listed(index, sites, &decided)
            {
                reading.unsure.push((forks[0], site.text.clone()));
            }
        }
        let taken = FxHashSet::from_iter(pairs.iter().flat_map(|pair| pair.1));
        for fork in forks.iter().filter(|fork| !taken.contains(fork)) {
            let facts = view.fork(*fork);
            let is_open = facts.origin == Origin::Unknown && !facts.kind.is_value();
            if is_open && (aligned.is_none() || self.may_hide_test(view, facts, sites.is_empty())) {
                reading.unsure.push((*fork, String::new()));
            }
        }
    }

    /// Whether a site that has `part` among its parts has a fork of its own.
    fn is_within_listed(&self, part: usize, sites: &[usize], decided: &Decided) -> bool {
        let holds = |site: &usize| matches!(&self.parsed.sites[*site].kind, Kind::Leaf(leaf) if leaf.parts.contains(&part));
        sites
            .iter()
            .any(|site| holds(site) && decided.contains_key(site))
    }

    /// Whether a fork that belongs to no test may still be the source's.
    fn may_hide_test(&self, view: &View, fork: &Fork, is_outside: bool) -> bool {
        let (text, line) = (view.text, view.text.line_range(fork.place.line));
        let offset = text.offset(fork.place.line, fork.place.column);
        let word = text.word_at(offset);
        let is_call = !word.is_empty()
            && text.bytes()[offset + word.len()..]
                .trim_ascii_start()
                .starts_with(b"(");
        let is_keyword = matches!(word, b"if" | b"while" | b"for" | b"switch");
        // gcc puts the jump of an `if` at its parenthesis, and clang right behind that.
        let before = text.bytes()[line.start..offset].trim_ascii_end();
        let before = before.strip_suffix(b"(").unwrap_or(before).trim_ascii_end();
        let is_test =
            is_keyword && word != b"for" || before.ends_with(b"if") || before.ends_with(b"while");
        let is_macro = view.flow.body.language == Language::C
            || word.iter().all(|it| !it.is_ascii_lowercase());
        let is_unparsed = |error: &Range<usize>| error.start < line.end && line.start < error.end;
        !is_wordless(view, fork)
            && (is_outside && is_test
                || self.lacks_header && is_call && is_macro && !is_keyword
                || is_outside && self.parsed.errors.iter().any(is_unparsed))
    }
}

/// Whether a fork is at a brace, or in a macro of the C library that tests nothing of the user's.
fn is_wordless(view: &View, fork: &Fork) -> bool {
    let offset = view.text.offset(fork.place.line, fork.place.column);
    matches!(view.text.bytes().get(offset), Some(b'{' | b'}'))
        || matches!(view.text.word_at(offset), b"va_arg" | b"assert")
}

fn read(text: &Text, site: &Site, outcomes: Vec<(Sense, Ways)>) -> Read {
    let (line, column) = text.position(site.start);
    Read {
        line,
        column,
        ordinal: site.ordinal,
        text: site.text.clone(),
        outcomes,
        member: site.member.clone(),
    }
}
