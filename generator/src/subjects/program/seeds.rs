//! Runs the inputs that a search starts from.

use super::{Program, ProgramInput};
use crate::search::Search;
use crate::subjects::bytes::buffer::Buffered;
use crate::{Error, Result};

/// Large starting inputs are also tried cut off at these lengths, since short runs are cheap.
const SHORT_LENGTHS: [usize; 3] = [64, 512, 4096];

/// Runs shorter forms of `starts`, and then those, until the search must stop. Returns how many were
/// left out. The last `kept` come from the results that are to be replaced, and must all run.
pub(crate) fn run_seeds(
    search: &mut Search<Program>,
    starts: &[ProgramInput],
    kept: usize,
) -> Result<usize> {
    let shorter = SHORT_LENGTHS.iter().flat_map(|&length| {
        let pairs = starts
            .iter()
            .map(move |start| (start, start.truncated(length)));
        pairs
            .filter(|(start, short)| start.size() > 2 * short.size())
            .map(|(_, short)| short)
    });
    let inputs: Vec<ProgramInput> = shorter.chain(starts.iter().cloned()).collect();
    let deadline = search.deadline();
    search.subject.stop_at(deadline);
    let left = run_all(search, &inputs)?.min(starts.len());
    search.subject.stop_at(None);
    match run_all(search, &starts[starts.len() - left.min(kept)..])? {
        0 => Ok(left.saturating_sub(kept)),
        _ => Err(Error::Interrupted),
    }
}

/// Returns how many of `inputs` were not run, since that was cancelled.
fn run_all(search: &mut Search<Program>, mut inputs: &[ProgramInput]) -> Result<usize> {
    while let done @ 1.. = search.run(inputs)?.len() {
        inputs = &inputs[done..];
    }
    Ok(inputs.len())
}
