//! Lists the functions of a Rust crate that the compiler saw and the binary lacks.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use pathlode_binary::is_toolchain_file;
use pathlode_binary::outline::Language;
use rustc_hash::{FxHashMap, FxHashSet};

use super::file::Reader;
use super::items::{CLOSURE, Items};
use super::model::Span;
use super::modules;
use crate::file::{MappedFile, Standing};
use crate::map::{SourceFunction, SourceLine, SourceMap};
use crate::program::Program;

/// Returns the files that the binary does not name; they are numbered behind those that it does.
pub(super) fn add(
    map: &mut SourceMap,
    program: &Program,
    reader: &Reader,
    open: &dyn Fn(&Path) -> MappedFile,
) -> Vec<MappedFile> {
    let is_own = |it: &MappedFile| it.path.ends_with(".rs") && !is_toolchain_file(&it.path);
    let is_own = Vec::from_iter(program.files.iter().map(is_own));
    let is_own = |file: u32| is_own.get(file as usize) == Some(&true);
    let mut code = BTreeMap::<_, BTreeSet<_>>::new();
    let bodies = program.outline.iter().flat_map(|it| &it.bodies);
    for (body, function) in bodies
        .zip(&program.table.functions)
        .filter(|it| is_own(it.1.file))
    {
        // Optimised code may have run a function of which nothing is left.
        if body.language == Language::Rust && !body.is_plain {
            return Vec::new();
        }
        code.entry(function.file).or_default().insert(function.line);
    }
    let lines = program.table.lines.iter().map(|it| (it.file, it.line));
    let inlined = program.outline.iter().flat_map(|it| &it.inlined);
    for (file, line) in lines
        .chain(inlined.map(|it| (it.file, it.line)))
        .filter(|it| is_own(it.0))
    {
        code.entry(file).or_default().insert(line);
    }
    let mut compiled = FxHashMap::<_, FxHashSet<_>>::default();
    for function in &map.functions {
        let key = (function.declared, function.last_name.clone());
        compiled.entry(function.file).or_default().insert(key);
    }
    let numbers = program
        .files
        .iter()
        .zip(0..)
        .map(|(it, file)| (&*it.path, file));
    let numbers = FxHashMap::from_iter(numbers);
    let mut pending = Vec::from_iter(
        code.keys()
            .map(|&it| PathBuf::from(&*program.files[it as usize].path)),
    );
    let (mut further, mut seen) = (Vec::new(), FxHashSet::default());
    while let Some(path) = pending.pop() {
        let mapped = open(&path);
        let Some(text) = mapped.text().filter(|_| seen.insert(mapped.path.clone())) else {
            continue;
        };
        pending.extend(modules::parent(&path, &|parent| {
            let file = open(parent);
            modules::are_declared(file.text()?).then(|| reader.parse(&file))?
        }));
        let counts = mapped.standing == Standing::Counted;
        let parsed = (counts || modules::are_declared(text)).then(|| reader.parse(&mapped));
        let Some(parsed) = parsed.flatten() else {
            continue;
        };
        let named = numbers.get(&*mapped.path).copied();
        let file = named.unwrap_or((program.files.len() + further.len()) as u32);
        let built = Built {
            items: Items {
                parsed: &parsed.parsed,
                text,
                file,
            },
            code: code.remove(&file).unwrap_or_default(),
        };
        let doubtful = built.doubtful();
        let declared = parsed.parsed.modules.iter();
        let declared =
            declared.filter(|module| !doubtful.iter().any(|it| it.contains(&module.start)));
        pending.extend(declared.filter_map(|it| modules::child(&path, it)));
        if counts {
            let has_lines = !program.table.lines.is_empty();
            for (function, lines) in
                built.absent(&compiled.remove(&file).unwrap_or_default(), &doubtful)
            {
                map.lines.extend(
                    lines
                        .into_iter()
                        .filter(|it| has_lines && mapped.counts_line(it.line)),
                );
                map.functions
                    .extend(mapped.counts_line(function.line).then_some(function));
            }
            further.extend(named.is_none().then(|| mapped.clone()));
        }
    }
    further
}

/// One file as one binary has it.
struct Built<'a> {
    items: Items<'a>,
    /// The lines that have code, or declare an inlined function.
    code: BTreeSet<u32>,
}

impl Built<'_> {
    /// The predicates of `cfg` that hold, since code under them was compiled.
    fn proven(&self) -> impl Iterator<Item = &str> {
        let gates = self
            .items
            .parsed
            .gates
            .iter()
            .filter(|it| self.has_code(&it.span));
        gates.filter_map(|it| it.predicate.as_deref())
    }

    /// Code on a line that it shares with something else is no evidence.
    fn has_code(&self, span: &Span) -> bool {
        let (first, last) = self.items.lines_of(span).into_inner();
        let is_alone = |line: u32| {
            let whole = self.items.text.line_range(line);
            let before = &self.items.text.bytes()[whole.start..span.start.max(whole.start)];
            let after = &self.items.text.bytes()[span.end.min(whole.end)..whole.end];
            let (before, after) = (before.trim_ascii(), after.trim_ascii());
            (before.is_empty() || before.starts_with(b"#"))
                && (after.is_empty() || after.starts_with(b"//"))
        };
        // The test harness puts its `main` on the first line.
        (self.code.range(first..=last)).any(|&line| line != 1 && is_alone(line))
    }

    /// What the compiler may never have seen.
    fn doubtful(&self) -> Vec<Span> {
        let proven = FxHashSet::from_iter(self.proven());
        let gates = self
            .items
            .parsed
            .gates
            .iter()
            .filter(|gate| match &gate.predicate {
                Some(predicate) => !proven.contains(&**predicate),
                None => true,
            });
        let gates = gates.map(|it| it.span.clone());
        gates
            .chain(self.items.parsed.errors.iter().cloned())
            .collect()
    }

    /// The functions that the compiler saw and the binary lacks, each with its lines.
    fn absent(
        &self,
        compiled: &FxHashSet<(u32, String)>,
        doubtful: &[Span],
    ) -> Vec<(SourceFunction, Vec<SourceLine>)> {
        let is_seen = |at: usize| !doubtful.iter().any(|it| it.contains(&at));
        let mut found = Vec::new();
        for (index, function) in self.items.parsed.functions.iter().enumerate() {
            let (declared, last) = self.items.lines_of(&function.span).into_inner();
            let name = function.name.as_deref().unwrap_or(CLOSURE);
            if function.is_in_macro
                || compiled.contains(&(declared, name.to_owned()))
                || !is_seen(function.span.start)
            {
                continue;
            }
            let inner = self.items.parsed.functions[index + 1..].iter();
            let inner = Vec::from_iter(inner.take_while(|it| it.span.start < function.span.end));
            let steps = &self.items.parsed.steps;
            let steps = steps[steps.partition_point(|&at| at < function.body)..]
                .iter()
                .copied();
            let steps = steps.take_while(|&at| at < function.span.end);
            let steps =
                steps.filter(|at| is_seen(*at) && !inner.iter().any(|it| it.span.contains(at)));
            let mut lines = BTreeSet::from_iter(steps.map(|at| self.items.text.position(at).0));
            // A closure shares its first and last line with the function around it.
            if function.name.is_some() {
                lines.extend([declared, last]);
            } else {
                lines.retain(|&line| declared < line && line < last);
            }
            if declared != last
                && lines
                    .iter()
                    .any(|it| *it != declared && self.code.contains(it))
            {
                continue;
            }
            let line = |line| SourceLine {
                file: self.items.file,
                line,
                counters: Vec::new(),
                absent_function: Some(declared),
            };
            let function = SourceFunction {
                name: function.path.clone(),
                last_name: name.to_owned(),
                file: self.items.file,
                line: declared,
                declared,
                calls: None,
                is_inlined: false,
            };
            found.push((function, lines.into_iter().map(line).collect()));
        }
        found
    }
}
