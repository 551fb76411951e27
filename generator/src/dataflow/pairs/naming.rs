//! Says which variable, definition and use of the source a link stands for.

use std::sync::Arc;

use pathlode_binary::{FunctionId, Location};
use rustc_hash::FxHashMap;

use super::{Link, PairName};
use crate::dataflow::access::{Accesses, Origin, Place, ReadId, WriteId};
use crate::model::{BlockId, Model, OutcomeId};

/// Where a variable gets a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Definition {
    /// Before the run. The line is that of the variable, or of the function whose input it is.
    Initial {
        line: u32,
    },
    Parameter {
        function: FunctionId,
        line: u32,
    },
    /// The block tells apart the definitions of one line, such as the two in the head of a `for`.
    Statement {
        block: BlockId,
        line: u32,
    },
}

impl Definition {
    pub(crate) fn line(self) -> u32 {
        match self {
            Self::Initial { line }
            | Self::Parameter { line, .. }
            | Self::Statement { line, .. } => line,
        }
    }
}

/// Where a variable's value is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Use {
    pub function: FunctionId,
    pub location: Location,
    pub outcome: Option<OutcomeId>,
}

pub(crate) struct Namer {
    model: Arc<Model>,
    accesses: Arc<Accesses>,
    writes_on_line: FxHashMap<(FunctionId, u32), Vec<WriteId>>,
    reads_on_line: FxHashMap<(FunctionId, u32), Vec<ReadId>>,
    /// The names that several functions have.
    namesakes: FxHashMap<String, u32>,
}

impl Namer {
    pub(crate) fn new(model: Arc<Model>, accesses: Arc<Accesses>) -> Self {
        let mut namer = Self {
            model: model.clone(),
            accesses: accesses.clone(),
            writes_on_line: FxHashMap::default(),
            reads_on_line: FxHashMap::default(),
            namesakes: FxHashMap::default(),
        };
        for id in (0..accesses.writes.len()).map(WriteId::at) {
            if let Some(definition) = namer.definition_by(id) {
                let line = (accesses.write(id).site.function, definition.line());
                namer.writes_on_line.entry(line).or_default().push(id);
            }
        }
        for (read, id) in accesses.reads.iter().zip((0..).map(ReadId)) {
            let line = (
                read.site.function,
                read.site.location.map_or(0, |at| at.line),
            );
            namer.reads_on_line.entry(line).or_default().push(id);
        }
        for function in model.binary().functions() {
            *namer.namesakes.entry(function.name.clone()).or_default() += 1;
        }
        namer.namesakes.retain(|_, count| *count > 1);
        namer
    }

    fn definition_by(&self, id: WriteId) -> Option<Definition> {
        let write = self.accesses.write(id);
        let function = write.site.function;
        Some(match write.origin {
            Origin::Statement => Definition::Statement {
                block: write.site.block,
                line: write.site.location?.line,
            },
            _ => Definition::Parameter {
                function,
                line: self.accesses.bodies[&function].first_line,
            },
        })
    }

    /// The place that the write of `link` defines for its read.
    fn written(&self, link: Link) -> Option<&Place> {
        let read = &self.accesses.read(link.read).place;
        let places = &self.accesses.write(link.write?).places;
        let only = places.first().filter(|_| places.len() == 1);
        places.iter().find(|place| place.cell == read.cell).or(only)
    }

    /// None where the source has no such pair: for a store that has no line, or for memory that
    /// has no value before the run.
    pub(crate) fn name(&self, link: Link) -> Option<PairName> {
        let read = self.accesses.read(link.read);
        let definition = match link.write {
            Some(write) => self.definition_by(write)?,
            None => Definition::Initial {
                line: self.accesses.initial_line(&read.place)?,
            },
        };
        // A variable's own name says more than that of a pointer to it.
        let written = self
            .written(link)
            .filter(|place| place.is_direct() && !read.place.is_direct());
        Some(PairName {
            variable: written.unwrap_or(&read.place).name.clone(),
            definition,
            usage: Use {
                function: read.site.function,
                location: read.site.location?,
                outcome: link.outcome,
            },
        })
    }

    /// The variable as the definition of `link` names it.
    pub(crate) fn defined_variable(&self, link: Link) -> Arc<str> {
        self.written(link)
            .unwrap_or(&self.accesses.read(link.read).place)
            .name
            .clone()
    }

    /// Every link that has the name of `link`, whether or not a path seems to join it. A proof
    /// must rule out them all.
    pub(crate) fn namesakes_of(&self, link: Link) -> Vec<Link> {
        let Some(name) = self.name(link) else {
            return Vec::new();
        };
        let writes = match link.write {
            Some(write) => {
                let line = (
                    self.accesses.write(write).site.function,
                    name.definition.line(),
                );
                self.writes_on_line[&line]
                    .iter()
                    .copied()
                    .map(Some)
                    .collect()
            }
            None => vec![None],
        };
        let branch = link
            .outcome
            .map(|outcome| self.model.outcome(outcome).branch);
        let reads = self.reads_on_line[&(name.usage.function, name.usage.location.line)]
            .iter()
            .filter(|&&read| {
                let branches = &self.accesses.read(read).branches;
                branch.map_or(branches.is_empty(), |branch| branches.contains(&branch))
            });
        let links = reads.flat_map(|&read| {
            writes.iter().map(move |&write| Link {
                write,
                read,
                ..link
            })
        });
        links
            .filter(|&other| self.name(other).as_ref() == Some(&name))
            .collect()
    }

    fn function_label(&self, function: FunctionId) -> String {
        let function = self.model.binary().function(function);
        match self.namesakes.contains_key(&function.name) {
            true => format!("{}@{:x}", function.name, function.address.0),
            false => function.name.clone(),
        }
    }

    /// `tritype:4`, with `#2` for the second definition of the variable on that line.
    pub(crate) fn definition_label(&self, link: Link, definition: Definition) -> String {
        let (block, line) = match definition {
            Definition::Initial { line } => return format!("start:{line}"),
            Definition::Parameter { function, line } => {
                return format!("{}:{line}", self.function_label(function));
            }
            Definition::Statement { block, line } => (block, line),
        };
        let function = self.model.block(block).function;
        let cell = self.accesses.read(link.read).place.cell;
        let writes = self.writes_on_line[&(function, line)]
            .iter()
            .map(|&id| self.accesses.write(id));
        let mut earlier: Vec<_> = writes
            .filter(|write| write.places.iter().any(|place| place.cell == cell))
            .map(|write| (write.origin == Origin::Statement).then_some(write.site.block))
            .filter(|&other| other < Some(block))
            .collect();
        earlier.sort_unstable();
        earlier.dedup();
        match earlier.len() {
            0 => format!("{}:{line}", self.function_label(function)),
            count => format!("{}:{line}#{}", self.function_label(function), count + 1),
        }
    }

    /// `same@tritype:4->tritype:9:jump`
    pub(crate) fn label(&self, link: Link, name: &PairName) -> String {
        let usage = match name.usage.outcome {
            Some(outcome) => self.model.outcome_name(outcome),
            None => format!(
                "{}:{}",
                self.function_label(name.usage.function),
                name.usage.location.line
            ),
        };
        format!(
            "{}@{}->{usage}",
            name.variable,
            self.definition_label(link, name.definition)
        )
    }
}
