//! Decides which code of each binary counts, and enters it into the catalogue once for all binaries.

mod copies;
mod layout;
mod left_out;

use std::time::SystemTime;

use pathlode_binary::is_toolchain_file;
use pathlode_source::{Counter, Detail, Edge, Scope, Sources};
use pathlode_tracer::format::{BranchEntry, Module};
use rustc_hash::{FxHashMap, FxHashSet};

use copies::{Copies, Key, key};
pub(crate) use layout::{Entry, Layout, Layouts};

use crate::model::{Build, Catalogue, Function, Outcome, Point, Source};
use crate::settings::Settings;

/// Remembers what is in the catalogue, from one binary to the next.
pub(crate) struct Mapper {
    sources: Sources,
    merge_copies: bool,
    builds: FxHashMap<u64, usize>,
    functions: FxHashMap<Key, u32>,
    outcomes: FxHashMap<Key, u32>,
    points: FxHashMap<Key, u32>,
    machine_functions: FxHashMap<Key, u32>,
    machine_outcomes: FxHashMap<Key, u32>,
    source_outcomes: FxHashSet<Key>,
}

impl Mapper {
    pub(crate) fn new(settings: &Settings, runs: &[Source]) -> Self {
        Self {
            sources: Sources::of_runs(
                settings.scope.clone(),
                runs.iter().filter_map(|it| it.origin.as_deref()),
            ),
            merge_copies: settings.merge_copies,
            builds: FxHashMap::default(),
            functions: FxHashMap::default(),
            outcomes: FxHashMap::default(),
            points: FxHashMap::default(),
            machine_functions: FxHashMap::default(),
            machine_outcomes: FxHashMap::default(),
            source_outcomes: FxHashSet::default(),
        }
    }

    pub(crate) fn scope(&self) -> &Scope {
        self.sources.scope()
    }

    /// `recorded` is when a run of the module started.
    pub(crate) fn map(
        &mut self,
        module: &Module,
        recorded: SystemTime,
        catalogue: &mut Catalogue,
    ) -> Layout {
        let map = self.sources.map(module, recorded, Detail::Conditions);
        let copies = Copies::new(module, &map);
        let (table, scope) = (&module.table, self.sources.scope());
        let has_own_source = (table.functions.iter())
            .any(|it| it.line > 0 && !is_toolchain_file(table.file(it.file)));
        let is_narrowed = !scope.file.is_empty() || scope.diff.is_some();
        // Where nothing has a line of the user's, what has none may be all their code.
        let counts_placeless = !is_narrowed && (scope.all_code || !has_own_source);
        let is_by_address = scope.all_code && !self.merge_copies;
        left_out::note(&copies, counts_placeless, &mut catalogue.left_out);

        let build = *self.builds.entry(Build::key_of(module)).or_insert_with(|| {
            catalogue.builds.push(Build {
                path: module.path.clone(),
                build_id: module.build_id.clone(),
                sources: Default::default(),
            });
            catalogue.builds.len() - 1
        });
        let counted = map.functions.iter().map(|it| it.file);
        for file in FxHashSet::from_iter(counted.chain(map.lines.iter().map(|it| it.file))) {
            let path = map.files[file as usize].path.clone();
            let state = map.files[file as usize].state;
            let worst = catalogue.states.entry(path.clone()).or_insert(state);
            *worst = state.max(*worst);
            let sources = &mut catalogue.builds[build].sources;
            sources.entry(path).or_insert(copies.files[file as usize]);
        }
        // Two traces of one build may list different parts of it, so addresses decide what is the same.
        let functions = table.functions.iter().map(|entry| {
            let (item, all) = ((build, entry.address), &mut catalogue.machine_functions);
            id(&mut self.machine_functions, key(item), all, || item)
        });
        let functions = functions.collect();
        let outcomes = table.outcomes().map(|(branch, way)| {
            let item = (build, branch.address, way);
            let all = &mut catalogue.machine_outcomes;
            id(&mut self.machine_outcomes, key(item), all, || item)
        });
        let outcomes = outcomes.collect();

        let mut binary = Binary {
            mapper: self,
            catalogue,
            copies: &copies,
            build,
            is_by_address,
            links: Vec::new(),
        };
        binary.add_functions(counts_placeless);
        if is_by_address {
            binary.add_branches();
        }
        binary.add_conditions();
        binary.add_placeless_branches(counts_placeless);
        binary.add_lines();
        Layout::new(build, functions, outcomes, binary.links)
    }
}

fn id<T>(
    ids: &mut FxHashMap<Key, u32>,
    key: Key,
    items: &mut Vec<T>,
    make: impl FnOnce() -> T,
) -> u32 {
    *ids.entry(key).or_insert_with(|| {
        items.push(make());
        items.len() as u32 - 1
    })
}

/// One binary, while it is entered.
struct Binary<'a> {
    mapper: &'a mut Mapper,
    catalogue: &'a mut Catalogue,
    copies: &'a Copies<'a>,
    build: usize,
    /// Whether its functions and outcomes are those of the machine code, and no other binary's.
    is_by_address: bool,
    links: Vec<(Counter, Entry)>,
}

impl Binary<'_> {
    fn function(&mut self, calls: Option<Counter>, key: Key, make: impl FnOnce() -> Function) {
        let all = &mut self.catalogue.functions;
        let entry = Entry::Function(id(&mut self.mapper.functions, key, all, make));
        self.links.extend(calls.map(|calls| (calls, entry)));
    }

    fn outcome(&mut self, counter: Counter, key: Key, make: impl FnOnce() -> Outcome) {
        let all = &mut self.catalogue.outcomes;
        let id = id(&mut self.mapper.outcomes, key, all, make);
        self.links.push((counter, Entry::Outcome(id)));
    }

    fn point(&mut self, counter: Counter, key: Key, make: impl FnOnce() -> Point) {
        let all = &mut self.catalogue.points;
        let id = id(&mut self.mapper.points, key, all, make);
        self.links.push((counter, Entry::Point(id)));
    }

    fn add_functions(&mut self, counts_placeless: bool) {
        let copies = self.copies;
        let table = &copies.module.table;
        for (function, copy) in copies.map.functions.iter().zip(copies.function_keys()) {
            let (calls, make) = (function.calls, || copies.function(function));
            match (Copies::number(function), calls) {
                (Some(number), _) if self.is_by_address => {
                    let address = table.functions[number].address;
                    self.function(calls, key((self.build, address)), make);
                }
                (None, Some(calls)) if self.is_by_address => {
                    let key = copies.source_key(function);
                    self.point(calls, key, || Point::InlinedCall(make()));
                }
                (None, None) if self.is_by_address => {}
                _ if self.mapper.merge_copies => {
                    self.function(calls, copies.source_key(function), make)
                }
                _ => self.function(calls, copy, make),
            }
        }
        let entries = (0..).zip(&table.functions);
        for (number, entry) in entries.filter(|(_, it)| counts_placeless && it.line == 0) {
            let key = key((self.build, entry.address));
            self.function(Some(Counter::Tally(number)), key, || Function {
                name: entry.name.clone(),
                address: Some(entry.address),
                place: Default::default(),
            });
        }
    }

    fn add_conditions(&mut self) {
        let copies = self.copies;
        for condition in &copies.map.conditions {
            for (index, outcome) in condition.outcomes.iter().enumerate() {
                let source = key((copies.files[condition.file as usize], condition.key, index));
                let is_merged = self.mapper.merge_copies;
                for (edge, copy, has_twin) in copies.edge_keys(source, &outcome.edges) {
                    let make = || Outcome {
                        has_twin: has_twin && !is_merged,
                        ..copies.outcome(condition, index, edge)
                    };
                    match edge.counter {
                        Counter::Outcome(_) if self.is_by_address => self.jump(edge, make),
                        tally if self.is_by_address => {
                            self.point(tally, source, || Point::Value(make()))
                        }
                        counter if is_merged => self.outcome(counter, source, make),
                        counter => {
                            let is_new = !self.mapper.outcomes.contains_key(&copy);
                            let is_copy = is_new && !self.mapper.source_outcomes.insert(source);
                            self.catalogue.copied_outcomes += usize::from(is_copy);
                            self.outcome(counter, copy, make);
                        }
                    }
                }
            }
        }
    }

    /// An outcome that is this binary's alone. It takes the first description that has a sense.
    fn jump(&mut self, edge: Edge, make: impl Fn() -> Outcome) {
        let key = key((self.build, edge.address, edge.way));
        if let Some(&id) = self.mapper.outcomes.get(&key) {
            let known = &mut self.catalogue.outcomes[id as usize];
            if known.sense.is_none() {
                *known = make();
            }
        }
        self.outcome(edge.counter, key, make);
    }

    /// Each way of each branch on a line that counts, in the order of the table.
    fn add_branches(&mut self) {
        let copies = self.copies;
        for (branch, edge) in copies.branches() {
            let file = copies.map.files.get(branch.file as usize);
            if file.is_some_and(|it| it.counts_branches(branch.line)) {
                self.jump(edge, || {
                    copies.jump(edge, copies.place(branch.file, branch.line))
                });
            }
        }
    }

    /// An optimiser leaves some jumps without a line. In a function that counts, they may be the
    /// user's conditions.
    fn add_placeless_branches(&mut self, counts_placeless: bool) {
        let (copies, mut listed) = (self.copies, FxHashSet::default());
        listed.extend(self.links.iter().map(|link| link.0));
        let outline = copies.module.outline.as_deref();
        let is_wanted = !self.mapper.merge_copies && self.mapper.scope().diff.is_none();
        let may_be_own = |branch: &BranchEntry| {
            let body = outline.map(|it| &it.bodies[branch.function as usize]);
            is_wanted
                && listed.contains(&Counter::Tally(branch.function))
                && !body.is_some_and(|body| body.is_plain)
        };
        let mut own = Vec::new();
        for (branch, edge) in copies.branches() {
            if branch.line > 0 || listed.contains(&edge.counter) {
                continue;
            } else if counts_placeless {
                self.jump(edge, || copies.jump(edge, Default::default()));
            } else if may_be_own(branch) {
                own.push(edge);
            }
        }
        for (edge, copy, _) in copies.edge_keys(0, &own) {
            self.outcome(edge.counter, copy, || copies.jump(edge, Default::default()));
        }
    }

    fn add_lines(&mut self) {
        let copies = self.copies;
        for line in &copies.map.lines {
            let key = key((copies.files[line.file as usize], line.line));
            for &counter in &line.counters {
                self.point(counter, key, || {
                    Point::Line(copies.place(line.file, line.line))
                });
            }
        }
    }
}
