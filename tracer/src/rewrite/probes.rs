//! The places at which a user of the rewriter may add code.

use iced_x86::Instruction;
use pathlode_binary::address::FileAddress;
use pathlode_binary::{Binary, Branch, Code, FunctionId};

use super::{Emitter, Scratch};

/// Where a probe is being added.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub binary: &'a Binary,
    pub function: FunctionId,
    pub code: &'a Code,
    /// The original instruction that runs next.
    pub next: FileAddress,
}

/// A way for control to come back into a function from elsewhere.
#[derive(Clone, Copy, Debug)]
pub enum Arrival<'a> {
    /// This call has returned.
    Return(&'a Instruction),
    LandingPad,
    /// A computed or non-local `goto`.
    Label,
}

/// Code to add to each function, in the order in which the functions were given.
///
/// A probe must leave registers, live flags and the red zone as it found them.
#[allow(unused_variables)]
pub trait Probes {
    /// Where the rewriter's own code may keep registers.
    fn scratch(&self) -> Scratch {
        Scratch::Stack
    }

    /// Whether `outcome` adds anything. If not, conditional jumps are copied as they are.
    fn has_outcomes(&self) -> bool {
        true
    }

    /// Routines for probes to share, at the start of the cache. Labels hold for the whole cache.
    fn shared(&mut self, out: &mut Emitter) {}

    /// The first hook of each function. A loop back to the first instruction does not pass it.
    fn entry(&mut self, out: &mut Emitter, site: Site) {}

    /// Before a `ret`, or a jump out of the function.
    fn exit(&mut self, out: &mut Emitter, site: Site) {}

    fn before(&mut self, out: &mut Emitter, site: Site, instruction: &Instruction) {}

    /// Behind an instruction that is no jump, call or return. A jump to the next one skips it.
    fn after(&mut self, out: &mut Emitter, site: Site, instruction: &Instruction) {}

    /// On the way from a branch to one of its targets. It may be asked for twice: see
    /// [`Branch::routes`].
    fn outcome(&mut self, out: &mut Emitter, site: Site, branch: &Branch, outcome: usize) {}

    fn arrival(&mut self, out: &mut Emitter, site: Site, arrival: Arrival) {}
}
