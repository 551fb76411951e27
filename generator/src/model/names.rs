//! Readable names for outcomes, such as `inflate:212#2:jump`, which are stable for one build.

use pathlode_binary::{FunctionId, Location};
use rustc_hash::FxHashMap;

use super::{BranchId, Model, OutcomeId};

impl Model {
    /// These tell some of its functions from their namesakes in another binary.
    pub(crate) fn with_qualifiers(self, qualifiers: FxHashMap<FunctionId, String>) -> Self {
        Self { qualifiers, ..self }
    }

    /// The function and line of a branch, with `#2`, `#3` for further branches on that line.
    pub(crate) fn branch_name(&self, branch: BranchId) -> &str {
        &self.names.get_or_init(|| self.name_branches())[branch.index()]
    }

    /// The branch's name and the outcome's label.
    pub(crate) fn outcome_name(&self, outcome: OutcomeId) -> String {
        let branch = self.branch_name(self.outcome(outcome).branch);
        format!("{branch}:{}", self.outcome_label(outcome))
    }

    /// `jump` or `fall` for a conditional jump, and `case1`, `case2` for the arms of a table. Which
    /// of the first two is the source's "true" is the compiler's choice.
    pub(crate) fn outcome_label(&self, outcome: OutcomeId) -> String {
        let outcome = self.outcome(outcome);
        match outcome.jumps {
            Some(true) => "jump".to_owned(),
            Some(false) => "fall".to_owned(),
            None => format!("case{}", outcome.index + 1),
        }
    }

    /// The path of a location's source file.
    pub(crate) fn file_name(&self, location: Location) -> String {
        self.binary.files()[location.file as usize]
            .display()
            .to_string()
    }

    /// A function's name, with what tells it from its namesakes.
    pub(crate) fn function_label(&self, id: FunctionId) -> String {
        let (all, name) = (self.binary.functions(), self.function_name(id));
        self.label(id, all.iter().filter(|it| it.name == name).count() > 1)
    }

    fn label(&self, id: FunctionId, has_namesakes: bool) -> String {
        let function = self.binary.function(id);
        let mut name = function.name.clone();
        if let Some(qualifier) = self.qualifiers.get(&id) {
            name += &format!("@{qualifier}");
        }
        if has_namesakes {
            name += &format!("@{:x}", function.address.0);
        }
        name
    }

    fn name_branches(&self) -> Vec<String> {
        let mut namesakes: FxHashMap<&str, u32> = FxHashMap::default();
        for function in self.binary.functions() {
            *namesakes.entry(&function.name).or_default() += 1;
        }
        let mut on_line: FxHashMap<(FunctionId, u32), u32> = FxHashMap::default();
        let names = self.branches.iter().map(|branch| {
            let function = self.binary.function(branch.function);
            let line = branch.location.map_or(0, |location| location.line);
            let mut name = self.label(branch.function, namesakes[function.name.as_str()] > 1);
            name += &format!(":{line}");
            let ordinal = on_line.entry((branch.function, line)).or_default();
            *ordinal += 1;
            if *ordinal > 1 {
                name += &format!("#{ordinal}");
            }
            name
        });
        names.collect()
    }
}
