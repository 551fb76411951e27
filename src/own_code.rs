//! The options that say which code counts, which all commands share.

use std::path::PathBuf;

use pathlode_source::{Diff, DiffError, PathMap, Pattern, Scope};

use crate::console::Console;

#[derive(Debug, Default, clap::Args)]
#[command(next_help_heading = "Which code counts")]
pub(crate) struct OwnCode {
    /// Only this source file or folder, also a system's (repeatable; * and ? match)
    #[arg(long, value_name = "PATH", value_parser = Pattern::for_files)]
    file: Vec<Pattern>,

    /// Leave out this source file or folder (repeatable)
    #[arg(long, value_name = "PATH", value_parser = Pattern::for_files)]
    exclude_file: Vec<Pattern>,

    /// Only the lines that this unified diff adds or changes; - is stdin
    #[arg(long, value_name = "FILE")]
    diff: Option<PathBuf>,

    /// Also system headers, Rust's library, registry crates, LCOV_EXCL lines and the compiler's jumps
    #[arg(long)]
    all_code: bool,

    /// The sources that were under OLD are now under NEW (repeatable)
    #[arg(long, value_name = "OLD=NEW")]
    path_map: Vec<PathMap>,
}

impl OwnCode {
    pub(crate) fn is_given(&self) -> bool {
        !self.file.is_empty() || !self.exclude_file.is_empty() || self.needs_sources()
    }

    /// Whether it has an option that means nothing for a view of calls.
    pub(crate) fn needs_sources(&self) -> bool {
        self.diff.is_some() || self.all_code || !self.path_map.is_empty()
    }

    pub(crate) fn has_diff(&self) -> bool {
        self.diff.is_some()
    }

    pub(crate) fn reads_stdin(&self) -> bool {
        self.diff.as_ref().is_some_and(|it| it.as_os_str() == "-")
    }

    /// It reads the diff, and stdin can be read only once.
    pub(crate) fn scope(&self) -> Result<Scope, DiffError> {
        let diff = self.diff.as_deref().map(Diff::read).transpose()?;
        if let Some((file, line)) = diff.iter().flat_map(Diff::misfits).next() {
            Console::new(true).warn(format!(
                "line {line} of {} is not what the diff adds, so the wrong lines may count: make the diff anew",
                file.display()
            ));
        }
        Ok(Scope {
            file: self.file.clone(),
            exclude_file: self.exclude_file.clone(),
            all_code: self.all_code,
            keep_missing: false,
            diff,
            path_map: self.path_map.clone(),
        })
    }
}
