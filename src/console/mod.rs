//! What all commands share at the terminal: messages, progress, Ctrl-C and the exit status.

mod choice;
mod exit;
pub mod interrupt;
mod limits;
mod message;
mod numbers;

use std::fmt::Display;
use std::io::{self, IsTerminal};

use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

pub(crate) use choice::one_of;
pub use exit::{Usage, finish};
pub(crate) use limits::survive_file_limit;
pub use limits::{out_of_memory, within_limits};
use message::Level;
pub(crate) use numbers::percentage;
pub use numbers::seconds;
pub use pathlode_tracer::shard::Shard;
pub use pathlode_tracer::wording::{counted, printable};

/// A command's stderr.
#[derive(Clone)]
pub struct Console {
    quiet: bool,
    bars: MultiProgress,
}

impl Console {
    /// A quiet console shows only warnings.
    pub fn new(quiet: bool) -> Self {
        let target = if quiet {
            ProgressDrawTarget::hidden()
        } else {
            ProgressDrawTarget::stderr()
        };
        let bars = MultiProgress::with_draw_target(target);
        Self { quiet, bars }
    }

    /// Whether stderr is a terminal.
    pub fn is_terminal(&self) -> bool {
        io::stderr().is_terminal()
    }

    /// Prints a line of the summary, or says what is going on.
    pub fn note(&self, text: impl Display) {
        if !self.quiet {
            self.bars.suspend(|| message::print(Level::Note, text));
        }
    }

    /// Prints something that makes the result less than the user expects.
    pub fn warn(&self, text: impl Display) {
        self.bars.suspend(|| message::print(Level::Warning, text));
    }

    /// A bar of `total` steps that shows on a terminal only, and goes when it is dropped.
    pub fn progress(&self, label: &str, total: u64) -> ProgressBar {
        let style =
            ProgressStyle::with_template("{prefix} {bar:30} {pos}/{len} {elapsed} {wide_msg}");
        let bar = ProgressBar::with_draw_target(Some(total), ProgressDrawTarget::hidden())
            .with_style(style.expect("the template is valid"))
            .with_prefix(label.to_owned())
            .with_finish(ProgressFinish::AndClear);
        self.bars.add(bar)
    }
}
