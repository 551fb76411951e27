//! What subjects have in common whose inputs hold strings of bytes: a program's files, and the
//! buffers in a sequence of calls.

pub(crate) mod buffer;
pub(crate) mod checksums;
mod dictionary;
pub(super) mod mutate;
mod syntax;

use pathlode_symbolic::{Deadline, PathCondition};
use rand::seq::IndexedRandom;

use crate::search::Subject;
use crate::{Random, Result};
use buffer::{Buffer, Buffered};
pub(crate) use dictionary::{Dictionary, literals};
pub(crate) use syntax::Grammar;

/// A subject whose bytes the operand search and concolic execution can change.
pub(crate) trait Bytewise: Subject<Input: Buffered> {
    /// Those of an input's buffers that are for the search to choose.
    fn buffers(&self, input: &Self::Input) -> Vec<Buffer>;

    fn dictionary(&mut self) -> &mut Dictionary;

    /// Follows a run of the unchanged subject for about so much `work`. Gives its conditions, and
    /// the buffer that each of their sources is.
    fn follow(
        &mut self,
        input: &Self::Input,
        work: u64,
        deadline: &Deadline,
    ) -> Result<Option<(PathCondition, Vec<Buffer>)>>;
}

/// One of `items`, each as likely as the others.
pub(super) fn pick<T: Copy, const N: usize>(items: [T; N], random: &mut Random) -> T {
    *items.choose(random).unwrap_or(&items[0])
}
