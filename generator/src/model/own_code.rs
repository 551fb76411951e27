//! Which of a binary's code is the user's own, and which condition of the source each jump decides.

use std::hash::BuildHasher;
use std::path::PathBuf;
use std::sync::Arc;

use pathlode_binary::address::FileAddress;
use pathlode_binary::outline::Outline;
use pathlode_binary::{Binary, FunctionId, Location};
use pathlode_source::decision::Member;
use pathlode_source::{
    Condition, Counter, MappedFile, Scope, Sense, Sources, Standing, State, bare_name,
};
use pathlode_tracer::format::LineEntry;
use pathlode_tracer::record::table_of;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::{Model, OutcomeId};

/// One outcome of a condition of the source. Its copies are outcomes of one binary's machine code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct SourceOutcomeId {
    position: u32,
    /// A hash of its path, since rows of several binaries stand together.
    binary: u64,
}

impl SourceOutcomeId {
    fn index(self) -> usize {
        self.position as usize
    }
}

/// One outcome of a condition of the source.
#[derive(Debug)]
pub(crate) struct SourceOutcome {
    pub id: SourceOutcomeId,
    /// Equal for the outcomes of one condition.
    pub condition: usize,
    pub location: Location,
    pub column: Option<u32>,
    pub text: Option<Arc<str>>,
    pub sense: Option<Sense>,
    pub member: Option<Member>,
    /// Whether the scope takes it in.
    pub counts: bool,
    /// The branches and ways that are its copies.
    pub jumps: Vec<(FileAddress, u32)>,
    /// The functions that may have a copy which is none of those: it has no jump, or no known sense.
    pub hidden: Vec<FunctionId>,
}

impl SourceOutcome {
    /// The same for all outcomes of its condition.
    pub(crate) fn condition_id(&self) -> SourceOutcomeId {
        SourceOutcomeId {
            position: self.condition as u32,
            ..self.id
        }
    }
}

/// What the source model says of one binary.
#[derive(Default)]
pub(crate) struct OwnCode {
    /// Whether each outcome of the machine code is a target of its own.
    pub all_code: bool,
    /// Whether the user has chosen files or lines.
    pub is_narrowed: bool,
    pub has_diff: bool,
    has_patterns: bool,
    files: Vec<MappedFile>,
    outcomes: Vec<SourceOutcome>,
    by_jump: FxHashMap<(FileAddress, u32), SourceOutcomeId>,
    optimised: Vec<bool>,
    /// How many of the outcomes are those of the default scope.
    usual: usize,
}

/// Some functions for each file and line.
type Instances = FxHashMap<(u32, u32), Vec<FunctionId>>;

impl OwnCode {
    /// With `knows_all`, it also knows the conditions that only naming them makes targets.
    pub(crate) fn of(binary: &Binary, scope: &Scope, knows_all: bool) -> Arc<Self> {
        Self::within(&[], binary, scope, knows_all)
    }

    /// The same, without the test code of the projects in these folders.
    pub(crate) fn within(
        projects: &[PathBuf],
        binary: &Binary,
        scope: &Scope,
        knows_all: bool,
    ) -> Arc<Self> {
        let is_narrowed =
            !scope.file.is_empty() || !scope.exclude_file.is_empty() || scope.diff.is_some();
        let outline = Outline::of(binary).0;
        let map = |scope| Sources::of_projects(scope, projects).map_outlined(binary, &outline);
        let whole = |all_code| Scope {
            all_code,
            path_map: scope.path_map.clone(),
            ..Scope::default()
        };
        let mut instances = Instances::default();
        for (id, function) in (0..).zip(binary.functions()) {
            let Location { file, line, .. } = function.location;
            (instances.entry((file, line)).or_default()).push(FunctionId(id));
        }
        let usual = map(whole(scope.all_code));
        let mut own = Self {
            all_code: scope.all_code,
            is_narrowed,
            has_diff: scope.diff.is_some(),
            has_patterns: !scope.file.is_empty() || !scope.exclude_file.is_empty(),
            files: usual.files,
            outcomes: Vec::new(),
            by_jump: FxHashMap::default(),
            optimised: outline.bodies.iter().map(|it| !it.is_plain).collect(),
            usual: 0,
        };
        own.add(binary, &instances, usual.conditions, !is_narrowed);
        own.usual = own.outcomes.len();
        if is_narrowed {
            let narrow = map(scope.clone());
            own.add(binary, &instances, narrow.conditions, true);
            own.files = narrow.files;
        }
        if knows_all && !scope.all_code {
            own.add(binary, &instances, map(whole(true)).conditions, false);
        }
        Arc::new(own)
    }

    fn add(&mut self, binary: &Binary, instances: &Instances, all: Vec<Condition>, counts: bool) {
        let (unsure, hash) = (unsure(binary, &all), FxBuildHasher.hash_one(binary.path()));
        for condition in all.into_iter().filter(|it| !it.is_added) {
            let (number, key) = (self.outcomes.len(), condition.key);
            let text = (!condition.text.is_empty()).then(|| Arc::from(&*condition.text));
            let hidden = hidden_in(binary, instances, &unsure, &condition);
            for outcome in condition.outcomes {
                let (jumps, values): (Vec<_>, Vec<_>) = (outcome.edges.into_iter())
                    .partition(|edge| matches!(edge.counter, Counter::Outcome(_)));
                let jumps = Vec::from_iter(jumps.iter().map(|edge| (edge.address, edge.way)));
                if let Some(known) = jumps.iter().find_map(|jump| self.by_jump.get(jump)) {
                    self.outcomes[known.index()].counts |= counts;
                    continue;
                }
                let id = SourceOutcomeId {
                    position: self.outcomes.len() as u32,
                    binary: hash,
                };
                self.by_jump.extend(jumps.iter().map(|&jump| (jump, id)));
                let values = values
                    .iter()
                    .filter_map(|it| binary.function_at(it.address));
                self.outcomes.push(SourceOutcome {
                    id,
                    condition: number,
                    location: Location {
                        file: condition.file,
                        line: key.line,
                    },
                    column: (key.column != 0).then_some(key.column),
                    text: text.clone(),
                    sense: outcome.sense,
                    member: condition.member.clone(),
                    counts,
                    jumps,
                    hidden: values.chain(hidden.iter().copied()).collect(),
                });
            }
        }
    }

    /// Whether the scope takes a line in. Code without a line is nobody's own.
    pub(crate) fn counts(&self, location: Option<Location>) -> bool {
        let counts = |at: Location| self.file(at).is_some_and(|it| it.counts_line(at.line));
        self.all_code && !self.is_narrowed || location.is_some_and(counts)
    }

    /// Whether a change to a function that starts here is a target. A diff has no say in that, since
    /// a macro or a type changes code elsewhere.
    pub(crate) fn is_compared(&self, start: Location) -> bool {
        self.file(start).is_some_and(|it| match it.standing {
            Standing::Counted => true,
            Standing::Filtered => !self.has_patterns,
            Standing::Toolchain | Standing::Test => false,
        })
    }

    pub(crate) fn is_optimised(&self, function: FunctionId) -> bool {
        self.optimised.get(function.index()) == Some(&true)
    }

    pub(crate) fn is_toolchain(&self, location: Location) -> bool {
        (self.file(location)).is_some_and(|file| file.standing == Standing::Toolchain)
    }

    /// By the numbers of the binary's files.
    pub(crate) fn files(&self) -> &[MappedFile] {
        &self.files
    }

    fn file(&self, location: Location) -> Option<&MappedFile> {
        self.files.get(location.file as usize)
    }

    /// The files that count, but may no longer be what was compiled.
    pub(crate) fn changed_files(&self) -> impl Iterator<Item = &str> {
        let is_changed = |file: &&MappedFile| matches!(file.state, State::Newer | State::Changed);
        self.files.iter().filter(is_changed).map(|file| &*file.path)
    }

    /// The text of a line, if it is known to be what was compiled.
    pub(crate) fn line(&self, location: Location) -> Option<String> {
        Some(self.file(location)?.text()?.line(location.line).to_string())
    }

    /// Differs wherever the user's choice of files and lines takes in other code.
    pub(crate) fn narrowing(&self, binary: &Binary) -> Option<Vec<bool>> {
        let counts = |entry: &LineEntry| {
            let (file, line) = (entry.file, entry.line);
            self.counts(Some(Location { file, line }))
        };
        (self.is_narrowed).then(|| table_of(binary).lines.iter().map(counts).collect())
    }

    /// Differs wherever a target's id stands for other jumps, whichever files and lines are chosen.
    pub(crate) fn grouping(&self) -> String {
        let all = self.outcomes[..self.usual].iter();
        let several = all.filter(|it| it.jumps.len() + it.hidden.len() > 1);
        let several = several.map(|it| (&it.jumps, &it.hidden));
        format!("{:?}", (!self.all_code).then(|| Vec::from_iter(several)))
    }
}

/// The functions with a jump of unknown sense, by the line of the jump and by their own.
fn unsure(binary: &Binary, all: &[Condition]) -> Instances {
    let mut unsure = Instances::default();
    for condition in all.iter().filter(|it| !it.is_added) {
        let outcomes = condition.outcomes.iter().filter(|it| it.sense.is_none());
        for edge in outcomes.flat_map(|outcome| &outcome.edges) {
            let Some(id) = binary.function_at(edge.address) else {
                continue;
            };
            let Location { file, line } = binary.function(id).location;
            for place in [(condition.file, condition.key.line), (file, line)] {
                unsure.entry(place).or_default().push(id);
            }
        }
    }
    unsure
}

/// The functions that may take a condition either way, though it has no edge in them: those with a
/// jump of unknown sense in its place, and the instances in which the compiler knew its value.
fn hidden_in(
    binary: &Binary,
    instances: &Instances,
    unsure: &Instances,
    condition: &Condition,
) -> Vec<FunctionId> {
    let outcomes = condition.outcomes.iter().filter(|it| it.sense.is_some());
    let edges = outcomes.flat_map(|outcome| &outcome.edges);
    let having = FxHashSet::from_iter(edges.filter_map(|edge| binary.function_at(edge.address)));
    let names = FxHashSet::from_iter(having.iter().map(|&id| &binary.function(id).name));
    let kinds = having.iter().map(|&id| binary.function(id));
    let kinds = kinds.map(|it| ((it.location.file, it.location.line), bare_name(&it.name)));
    let unsure_at = |place| unsure.get(&place).into_iter().flatten();
    let mut hidden = Vec::<FunctionId>::new();
    for (place, bare) in FxHashSet::from_iter(kinds) {
        hidden.extend(unsure_at(place).chain(unsure_at((condition.file, condition.key.line))));
        hidden.extend(instances[&place].iter().filter(|&&id| {
            let name = &binary.function(id).name;
            !names.contains(name) && !name.contains(" thunk") && bare_name(name) == bare
        }));
    }
    hidden.retain(|id| !having.contains(id));
    hidden.sort_unstable();
    hidden.dedup();
    hidden
}

impl Model {
    pub(crate) fn own_code(&self) -> &OwnCode {
        &self.own_code
    }

    /// What `outcome` is in the source; nothing for a jump that the compiler added.
    pub(crate) fn in_source(&self, outcome: OutcomeId) -> Option<&SourceOutcome> {
        let way = self.outcome(outcome).index as u32;
        let id = (self.own_code.by_jump).get(&(self.branch_of(outcome).address, way))?;
        Some(&self.own_code.outcomes[id.index()])
    }

    /// The same, unless each copy is to stand for itself.
    pub(crate) fn copy_of(&self, outcome: OutcomeId) -> Option<&SourceOutcome> {
        self.in_source(outcome).filter(|_| !self.own_code.all_code)
    }

    /// Whether the scope takes in any line of a modelled function.
    pub(crate) fn has_own_lines(&self, function: FunctionId) -> bool {
        let mut instructions = self.code(function).instructions.iter();
        instructions.any(|it| (self.own_code).counts(self.binary.location(FileAddress(it.ip()))))
    }

    /// Whether `outcome` is a target without being named.
    pub(crate) fn is_own(&self, outcome: OutcomeId) -> bool {
        match self.own_code.all_code {
            true => self.own_code.counts(self.branch_of(outcome).location),
            false => self.in_source(outcome).is_some_and(|it| it.counts),
        }
    }
}
