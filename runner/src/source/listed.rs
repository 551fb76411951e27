//! What every runner says of its tests.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use pathlode_tracer::process::Invocation;

use crate::plan::Constraints;
use crate::test::Rules;

pub(super) struct Listing {
    pub tests: Vec<Listed>,
    /// How many it would run at once. Without it, one a core.
    pub workers: Option<NonZeroUsize>,
    /// The top of the sources.
    pub project: PathBuf,
    pub warnings: Vec<String>,
}

pub(super) struct Listed {
    pub name: String,
    /// Its name where another test has the same.
    pub full_name: Option<String>,
    /// Another name that selects it.
    pub alias: Option<String>,
    pub invocation: Invocation,
    pub rules: Arc<dyn Rules>,
    /// Its groups are places in the listing.
    pub constraints: Constraints,
    pub is_disabled: bool,
    /// Absent if only the whole of it can be judged.
    pub parts: Option<Parts>,
}

/// How the cases of a test are run, if it turns out to be a framework's executable.
pub(super) struct Parts {
    pub executable: PathBuf,
    pub invocation: Invocation,
    /// How many of the arguments are not the executable's.
    pub leading: usize,
    pub rules: Arc<dyn Rules>,
    /// Whether the runner calls the cases by their own names alone.
    pub are_bare: bool,
}

impl Listed {
    /// One that is judged as a whole.
    pub(super) fn new(name: String, invocation: Invocation, rules: Arc<dyn Rules>) -> Self {
        Self {
            name,
            full_name: None,
            alias: None,
            invocation,
            rules,
            constraints: Constraints::default(),
            is_disabled: false,
            parts: None,
        }
    }

    /// Lets each of its cases be run and judged as the whole would be.
    pub(super) fn divisible(self, are_bare: bool) -> Self {
        let parts = Parts {
            executable: self.invocation.folder.join(&self.invocation.program),
            invocation: self.invocation.clone(),
            leading: 0,
            rules: self.rules.clone(),
            are_bare,
        };
        Self {
            parts: Some(parts),
            ..self
        }
    }
}
