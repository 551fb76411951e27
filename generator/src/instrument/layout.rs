//! Where the probes keep their log in the subject, and what its records look like.
//!
//! A *site* is an outcome, a function entry or a comparison. The first time that a run passes a
//! site, a record is appended to the log, and the site's *slot* points to it. Later passes update
//! that record. A slot that points before the start of the run is stale, so nothing need be cleared
//! between runs, and reading a run costs only as much as it did.

use pathlode_binary::FunctionId;
use pathlode_mutation::switches;

use crate::model::{ComparisonId, Model, OutcomeId};

/// Low enough for 32-bit absolute addresses, above any heap that starts at a fixed-address
/// program, and below AddressSanitizer's shadow.
pub(super) const BASE: u32 = 0x7000_0000;

/// The address at which the next record goes.
pub(super) const CURSOR: u32 = BASE;
/// The address of the present run's first record.
pub(super) const RUN_START: u32 = BASE + 4;
/// An outcome whose slot is below this gets a new record.
pub(super) const FLOOR: u32 = BASE + 8;
/// Past this address, the present run gets no second record for any site.
pub(super) const LIMIT: u32 = BASE + 12;
/// All ones if every decision gets a record, else zero.
pub(super) const ORDERED: u32 = BASE + 16;
/// How many records a comparison of numbers gets in one run, and how many a call gets.
pub(super) const NUMBER_RECORDS: u32 = BASE + 20;
pub(super) const CALL_RECORDS: u32 = BASE + 24;
/// Counts start here, so that one that is too large overflows.
pub(super) const COUNT_START: u32 = BASE + 28;
/// Counts the runs. Unlike the rest, it is never reset.
pub(super) const RUN_NUMBER: u32 = BASE + 32;
/// One byte for each comparison: zero if its probe is to do nothing.
pub(super) const WATCH: u32 = BASE + 64;

/// Every record starts with its site and a count, 32 bits each. Site 0 starts a run, and its count
/// is nonzero if the run was cut short.
pub(super) const COUNT_RECORD: u32 = 8;
/// That count, for a run that is endless and for one in which a sanitizer reports something.
pub(super) const ENDLESS: u32 = 1;
pub(super) const REPORTED: u32 = 2;
/// Then the gap between the operands, the left one, the right one and the stack pointer, 64 bits each.
pub(super) const NUMBER_RECORD: u32 = 40;
/// Then the lengths of both operands, 32 bits each, and room for the bytes of each.
pub(super) const CALL_RECORD: u32 = 16 + 2 * CALL_BYTES;
pub(super) const CALL_BYTES: u32 = 48;

/// No run begins past this much of the log.
pub(super) const BATCH_BYTES: u32 = 4 << 20;
pub(super) const RUN_BYTES: u32 = 8 << 20;

/// How far past the limit the records of definitions and uses may go.
pub(super) const FLOW_RESERVE: u32 = 8 << 20;
/// The site of those records, which go on with four unused bytes and a key of 64 bits.
pub(super) const FLOW_SITE: u32 = u32::MAX;

/// What a site's number stands for.
pub(super) enum Site {
    Run,
    Outcome(OutcomeId),
    Function(FunctionId),
    Comparison(ComparisonId),
    Flow,
}

/// The numbers of one model's sites, and the addresses that follow from them.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    first_function: u32,
    first_comparison: u32,
    pub sites: u32,
    pub panel: Option<switches::Layout>,
    pub slots: u32,
    pub log: u32,
}

impl Layout {
    pub(super) fn of(model: &Model) -> Self {
        let comparisons = model.comparisons().len() as u32;
        let first_function = 1 + model.outcomes().len() as u32;
        let first_comparison = first_function + model.functions().len() as u32;
        let sites = first_comparison + comparisons;
        let address = (WATCH + comparisons).next_multiple_of(64);
        let panel = model.mutants().map(|it| switches::Layout {
            address,
            mutants: it.all.len(),
        });
        let slots = (address + panel.map_or(0, |it| it.bytes() as u32)).next_multiple_of(64);
        let log = (slots + 4 * sites).next_multiple_of(64);
        Self {
            first_function,
            first_comparison,
            sites,
            panel,
            slots,
            log,
        }
    }

    /// With room for one more record of every site once a run is past its limit, and a page for
    /// threads that race.
    pub(super) fn size(self) -> usize {
        let comparisons = (self.sites - self.first_comparison) as usize;
        let reserve = self.first_comparison as usize * COUNT_RECORD as usize
            + comparisons * CALL_RECORD as usize;
        ((self.log - BASE + BATCH_BYTES + RUN_BYTES + FLOW_RESERVE) as usize + reserve + 4096)
            .next_multiple_of(4096)
    }

    pub(super) fn outcome(self, outcome: OutcomeId) -> u32 {
        1 + outcome.0
    }

    /// The site of the function at `position` in the model.
    pub(super) fn function(self, position: usize) -> u32 {
        self.first_function + position as u32
    }

    pub(super) fn comparison(self, comparison: ComparisonId) -> u32 {
        self.first_comparison + comparison.0
    }

    pub(super) fn slot(self, site: u32) -> u32 {
        self.slots + 4 * site
    }

    pub(super) fn site(self, model: &Model, site: u32) -> Option<Site> {
        Some(if site == 0 {
            Site::Run
        } else if site < self.first_function {
            Site::Outcome(OutcomeId(site - 1))
        } else if site < self.first_comparison {
            Site::Function(model.functions()[(site - self.first_function) as usize])
        } else if site < self.sites {
            Site::Comparison(ComparisonId(site - self.first_comparison))
        } else if site == FLOW_SITE {
            Site::Flow
        } else {
            return None;
        })
    }
}
