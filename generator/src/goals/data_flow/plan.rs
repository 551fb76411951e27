//! Turns the pairs of a subject into the targets of one criterion.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use pathlode_binary::FunctionId;
use rustc_hash::FxHashMap;

use crate::dataflow::access::{Accesses, Origin, Root};
use crate::dataflow::keys::{MAX_SITES, pair_key, path_key};
use crate::dataflow::pairs::{self, Link, Namer, Pair, PairName, Reaching};
use crate::{Error, Result};

use crate::goals::{Goal, Target, TargetKind};
use crate::instrument::shadow::Shadow;
use crate::model::{BlockId, Model, OutcomeId};

const MAX_TARGETS: usize = 1_000_000;

/// The criteria of Rapps and Weyuker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FlowCriterion {
    /// Each definition reaches some use.
    AllDefs,
    /// Each definition reaches each of its uses.
    AllUses,
    /// And by each path without a loop, up to this many a pair.
    AllDuPaths { most: usize },
}

/// What is under test.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scope {
    Program,
    /// A pair of a callee's own local counts only with `callees`. Any other pair of a callee does.
    Function {
        root: FunctionId,
        callees: bool,
    },
}

/// What one target asks for: that a run joins any of `links`, by `route` if there is one.
#[derive(Debug)]
pub(crate) struct Aim {
    pub links: Vec<Link>,
    pub route: Option<Vec<OutcomeId>>,
}

/// The goal of a data-flow target: where its [`Aim`] is in the plan.
struct AimId(usize);

impl Aim {
    /// What the probes log when a run covers it.
    pub(crate) fn keys(&self) -> impl Iterator<Item = u64> {
        self.links.iter().map(|&link| match &self.route {
            Some(route) => path_key(link, route),
            None => pair_key(link),
        })
    }
}

/// The data-flow targets of one subject.
pub(crate) struct Plan {
    pub(crate) model: Arc<Model>,
    pub(crate) accesses: Arc<Accesses>,
    pub(crate) namer: Namer,
    /// The function under test; none for a whole program.
    pub(crate) root: Option<FunctionId>,
    pub(crate) criterion: FlowCriterion,
    pub(crate) aims: Vec<Aim>,
    targets: Vec<Target>,
    positions: FxHashMap<String, usize>,
    /// How many pairs have more du-paths than are listed.
    pub(crate) cut_short: usize,
    /// How many states the symbolic searcher has taken up.
    pub(crate) states_explored: AtomicU64,
    scope: Scope,
}

impl Plan {
    /// Lists the targets.
    pub(crate) fn new(
        model: &Arc<Model>,
        scope: Scope,
        criterion: FlowCriterion,
    ) -> Result<Arc<Self>> {
        let root = match scope {
            Scope::Program => None,
            Scope::Function { root, .. } => Some(root),
        };
        let path = || model.binary().path().display().to_string();
        let too_large = |what, most| Error::TooLarge {
            path: path(),
            what,
            most,
        };
        let accesses = Accesses::find(model, root).map_err(|source| Error::Variables {
            path: path(),
            source,
        })?;
        if accesses
            .reads
            .len()
            .max(accesses.writes.len())
            .max(model.outcomes().len())
            > MAX_SITES
        {
            return Err(too_large("reads, writes or branch outcomes", MAX_SITES));
        }
        let accesses = Arc::new(accesses);
        let mut plan = Self {
            namer: Namer::new(model.clone(), accesses.clone()),
            model: model.clone(),
            accesses: accesses.clone(),
            root,
            criterion,
            aims: Vec::new(),
            targets: Vec::new(),
            positions: FxHashMap::default(),
            cut_short: 0,
            states_explored: AtomicU64::new(0),
            scope,
        };
        let mut reaching = Reaching::new(model, &accesses, root);
        let pairs = pairs::list(model, &accesses, &plan.namer, &mut reaching, MAX_TARGETS);
        for pair in pairs.ok_or_else(|| too_large("def-use pairs", MAX_TARGETS))? {
            if plan.is_in_scope(pair.links[0]) {
                plan.add_pair(&pair, &mut reaching);
            }
            if plan.targets.len() > MAX_TARGETS {
                return Err(too_large("du-paths", MAX_TARGETS));
            }
        }
        if reaching.arrivals > pairs::MAX_ARRIVALS {
            return Err(too_large("reaching definitions", pairs::MAX_ARRIVALS));
        }
        Ok(Arc::new(plan))
    }

    /// What the subject's probes need in order to follow definitions.
    pub(crate) fn shadow(&self) -> Shadow {
        let routed = self.aims.iter().filter(|aim| aim.route.is_some());
        let paths: Vec<u64> = routed.flat_map(Aim::keys).collect();
        Shadow::new(
            &self.model,
            self.accesses.clone(),
            &paths,
            self.root.is_some(),
        )
    }

    pub(crate) fn targets(&self) -> Vec<Target> {
        self.targets.clone()
    }

    pub(crate) fn aim_of(&self, target: &Target) -> Option<&Aim> {
        self.aims.get(target.goal.opaque::<AimId>()?.0)
    }

    /// Whether both ends of `link` name the same local, and so lie in one call of their function.
    pub(crate) fn is_within_frame(&self, link: Link) -> bool {
        let root = self.accesses.read(link.read).place.root;
        let mut places = link
            .write
            .iter()
            .flat_map(|&write| &self.accesses.write(write).places);
        matches!(root, Root::Local(_)) && places.any(|place| place.root == root)
    }

    pub(crate) fn is_in_scope(&self, link: Link) -> bool {
        let Scope::Function {
            root,
            callees: false,
        } = self.scope
        else {
            return true;
        };
        self.accesses.read(link.read).site.function == root || !self.is_within_frame(link)
    }

    /// The block of the write of `link`; for an initial value, none.
    pub(crate) fn defining_block(&self, link: Link) -> Option<BlockId> {
        Some(self.accesses.write(link.write?).site.block)
    }

    /// The target that `link` covers, unless that takes a certain path.
    pub(crate) fn target_of(&self, link: Link, name: &PairName) -> Target {
        let mut target = Target {
            id: self.namer.label(link, name),
            kind: if link.outcome.is_some() {
                TargetKind::PredicateUse
            } else {
                TargetKind::ComputationUse
            },
            function: Some(name.usage.function),
            location: Some(name.usage.location),
            variable: Some(name.variable.to_string()),
            def_line: Some(name.definition.line()),
            goal: Goal::Opaque(Arc::new(())),
        };
        if self.criterion == FlowCriterion::AllDefs {
            let variable = self.namer.defined_variable(link);
            target.id = format!(
                "{variable}@{}",
                self.namer.definition_label(link, name.definition)
            );
            target.variable = Some(variable.to_string());
        }
        target
    }

    fn add_pair(&mut self, pair: &Pair, reaching: &mut Reaching) {
        let mut has_paths = false;
        if let FlowCriterion::AllDuPaths { most } = self.criterion {
            has_paths = self.add_paths(pair, reaching, most);
        }
        if !has_paths {
            let mut links = pair.links.clone();
            links.extend(self.namer.namesakes_of(pair.links[0]));
            for link in links {
                self.add(self.target_of(link, &pair.name), link, None);
            }
        }
    }

    /// Adds the du-paths of a pair that lies within one function, and says whether it has any.
    fn add_paths(&mut self, pair: &Pair, reaching: &mut Reaching, most: usize) -> bool {
        let (accesses, mut is_complete, mut has_paths) = (self.accesses.clone(), true, false);
        for &link in &pair.links {
            let read = accesses.read(link.read);
            let function = read.site.function;
            let from = match link.write.map(|write| accesses.write(write)) {
                Some(write) if write.site.function != function => continue,
                Some(write) if write.origin != Origin::StackParameter => {
                    (write.site.block, write.site.instruction.0)
                }
                None if self.root != Some(function) => continue,
                _ => (self.model.entry_block(function), 0),
            };
            let to = (read.site.block, read.site.instruction.0);
            let (routes, complete) = pairs::routes(
                &self.model,
                &reaching.kills(function, &read.place),
                from,
                to,
                most,
            );
            is_complete &= complete;
            for route in routes {
                let mut target = self.target_of(link, &pair.name);
                target.kind = TargetKind::DefUsePath;
                if !route.is_empty() {
                    target.id += &format!("/{}", self.route_label(&route));
                }
                self.add(target, link, Some(route));
                has_paths = true;
            }
        }
        self.cut_short += usize::from(!is_complete);
        has_paths
    }

    /// `4:jump/5#2:fall`, for outcomes that are all of one function.
    fn route_label(&self, route: &[OutcomeId]) -> String {
        let label = |&outcome: &OutcomeId| {
            let branch = self.model.branch_name(self.model.outcome(outcome).branch);
            format!(
                "{}:{}",
                branch.rsplit(':').next().unwrap_or(branch),
                self.model.outcome_label(outcome)
            )
        };
        route.iter().map(label).collect::<Vec<_>>().join("/")
    }

    fn add(&mut self, target: Target, link: Link, route: Option<Vec<OutcomeId>>) {
        let position = *self.positions.entry(target.id.clone()).or_insert_with(|| {
            self.targets.push(Target {
                goal: Goal::Opaque(Arc::new(AimId(self.aims.len()))),
                ..target
            });
            self.aims.push(Aim {
                links: Vec::new(),
                route,
            });
            self.aims.len() - 1
        });
        let links = &mut self.aims[position].links;
        if !links.contains(&link) {
            links.push(link);
        }
    }

    /// Whether `link` is made of a write, a read and an outcome that there are.
    pub(crate) fn is_valid(&self, link: Link) -> bool {
        let decides = |outcome: OutcomeId| {
            outcome.index() < self.model.outcomes().len()
                && self
                    .accesses
                    .read(link.read)
                    .branches
                    .contains(&self.model.outcome(outcome).branch)
        };
        link.read.index() < self.accesses.reads.len()
            && link
                .write
                .is_none_or(|write| write.index() < self.accesses.writes.len())
            && link.outcome.is_none_or(decides)
    }
}
