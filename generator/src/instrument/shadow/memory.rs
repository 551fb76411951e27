//! Maps and sets up the memory that `harness/shadow.c` works in.

use std::ops::Range;
use std::sync::Arc;

use pathlode_binary::address::{Bias, ProcessAddress};
use pathlode_tracer::process::Tracee;

use crate::dataflow::access::Accesses;
use crate::instrument::harness::function::{HEAP, SLOTS};
use crate::instrument::harness::shadow::*;
use crate::instrument::harness::{put_array, put_quads};
use crate::instrument::layout::{CURSOR, FLOW_RESERVE, FLOW_SITE, LIMIT, RUN_NUMBER};
use crate::model::Model;
use crate::{Error, Result};

/// With two bits set for each wanted path, about one other path in 16,000 gets into the log.
const FILTER_BITS_A_PATH: usize = 256;
const MAX_FILTER_BITS: usize = 1 << 27;

/// What the probes need in order to follow definitions.
#[derive(Clone)]
pub(crate) struct Shadow {
    pub(super) accesses: Arc<Accesses>,
    /// A Bloom filter of the paths worth logging; none if only pairs are followed.
    pub(super) paths: Option<Arc<[u8]>>,
    /// The binary's own addresses.
    image: Range<u64>,
    /// Whether the subject is a function, whose parameters lead to memory of its harness.
    has_inputs: bool,
}

impl Shadow {
    pub(crate) fn new(
        model: &Model,
        accesses: Arc<Accesses>,
        paths: &[u64],
        has_inputs: bool,
    ) -> Self {
        let segments = model
            .binary()
            .segments()
            .iter()
            .filter(|segment| segment.writable);
        let extents = segments.map(|segment| segment.address.0..segment.address.0 + segment.size);
        Self {
            accesses,
            paths: (!paths.is_empty()).then(|| filter_of(paths).into()),
            image: extents
                .reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
                .unwrap_or(0..0),
            has_inputs,
        }
    }

    pub(crate) fn install(&self, tracee: &mut Tracee, bias: Bias) -> Result<()> {
        let protection = (libc::PROT_READ | libc::PROT_WRITE) as u64;
        let flags = libc::MAP_PRIVATE
            | libc::MAP_ANONYMOUS
            | libc::MAP_NORESERVE
            | libc::MAP_FIXED_NOREPLACE;
        let mapping = [SHADOW, SHADOW_BYTES, protection, flags as u64, u64::MAX, 0];
        (tracee.syscall(libc::SYS_mmap, &mapping))
            .and_then(|_| {
                // A run touches a few scattered words, and a huge page would be cleared for each.
                // This fails on a kernel that has none.
                let advice = [SHADOW, SHADOW_BYTES, libc::MADV_NOHUGEPAGE as u64];
                drop(tracee.syscall(libc::SYS_madvise, &advice));
                tracee
                    .memory()
                    .write(ProcessAddress(SHADOW), &self.setup(bias))
            })
            .and_then(|()| match &self.paths {
                Some(filter) => tracee.memory().write(ProcessAddress(FILTER), filter),
                None => Ok(()),
            })
            .map_err(Error::system(
                "reserve address space in the subject for following its definitions",
            ))
    }

    /// The bytes of `struct setup`.
    fn setup(&self, bias: Bias) -> [u8; SETUP_BYTES] {
        let (run, [first, end]) = match self.has_inputs {
            true => (RUN_NUMBER.into(), [SLOTS, HEAP]),
            // Each run of a program has a process of its own, perhaps forked halfway through.
            false => (SHADOW + SETUP_ONLY_RUN as u64, [0, 0]),
        };
        let logged = (8 * self.accesses.reads.len())
            .next_power_of_two()
            .clamp(1 << 10, 1 << 22);
        let filter_mask = self.paths.as_ref().map_or(0, |filter| 8 * filter.len() - 1);
        let fields = [
            (SETUP_RUN, run),
            (SETUP_CURSOR, CURSOR.into()),
            (SETUP_LIMIT, LIMIT.into()),
            (SETUP_RESERVE, FLOW_RESERVE.into()),
            (SETUP_RECORD_TAG, FLOW_SITE.into()),
            (SETUP_LOGGED_MASK, logged as u64 - 1),
            (SETUP_FILTER_MASK, filter_mask as u64),
            (SETUP_FOLLOWS_PATHS, self.paths.is_some().into()),
            (SETUP_ONLY_RUN, 1),
        ];
        let mut setup = [0; SETUP_BYTES];
        put_quads(&mut setup, &fields);
        let image = [self.image.start, self.image.end].map(|at| at.wrapping_add(bias.0));
        put_array(&mut setup, SETUP_INITIAL, &[image, [first, end]].concat());
        setup
    }
}

fn filter_of(keys: &[u64]) -> Vec<u8> {
    let bits = (FILTER_BITS_A_PATH * keys.len())
        .next_power_of_two()
        .min(MAX_FILTER_BITS);
    let mut filter = vec![0; bits / 8];
    for bit in keys
        .iter()
        .flat_map(|&key| [key, key >> 32])
        .map(|bits_of_key| bits_of_key as usize % bits)
    {
        filter[bit / 8] |= 1 << (bit % 8);
    }
    filter
}
