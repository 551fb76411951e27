//! Runs tests on the images, each worker in a booth of its own.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use pathlode_binary::address::ProcessAddress;
use pathlode_runner::rerun::{Booth, Isolation, Rerun, Reruns};
use pathlode_tracer::process::{Patches, Replacement, Shared};
use rayon::prelude::*;

use crate::error::{MutationError, Result, cannot};
use crate::find::{Mutants, Planting};
use crate::switches::{Layout, Panel, Setting, image};

/// Above any heap that starts at a fixed-address program, and below AddressSanitizer's shadow.
const PANEL: u32 = 0x7800_0000;

pub(super) struct Workers<'a> {
    reruns: &'a Reruns,
    isolation: Isolation,
    count: usize,
    interrupt: &'a AtomicBool,
    layout: Layout,
    /// Those for running mutants, and those for observing the original.
    images: [Vec<Replacement>; 2],
}

pub(super) struct Worker<'a> {
    all: &'a Workers<'a>,
    booth: Booth<'a>,
    shared: Shared,
}

/// When a run is ended.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub work: i64,
    pub time: Duration,
}

pub(super) struct Outcome {
    pub rerun: Rerun,
    /// In calls and rounds of loops.
    pub work: i64,
}

impl<'a> Workers<'a> {
    pub(super) fn new(
        mutants: &Mutants,
        reruns: &'a Reruns,
        isolation: Isolation,
        count: usize,
        interrupt: &'a AtomicBool,
    ) -> Result<Self> {
        let layout = Layout {
            address: PANEL,
            mutants: mutants.all.len(),
        };
        let images = |observes| {
            let replace = |it: &Planting| {
                Replacement::new(it.binary.elf(), image(it, layout, observes)?)
                    .map_err(cannot("find", it.binary.path()))
            };
            let planted = mutants
                .plantings
                .par_iter()
                .filter(|it| !it.functions.is_empty());
            planted.map(replace).collect::<Result<Vec<_>>>()
        };
        let (plain, observing) = rayon::join(|| images(false), || images(true));
        Ok(Self {
            reruns,
            isolation,
            count,
            interrupt,
            layout,
            images: [plain?, observing?],
        })
    }

    pub(super) fn is_interrupted(&self) -> bool {
        self.interrupt.load(Relaxed)
    }

    /// Does `work` for each item, and gives what that yields in their order. After an interrupt, it
    /// does it for no more.
    pub(super) fn each<I: Sync, T: Send>(
        &self,
        items: &[I],
        work: impl Fn(&mut Worker, &I) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let next = AtomicUsize::new(0);
        let work_off = || {
            let shared = Shared::new(ProcessAddress(PANEL.into()), self.layout.bytes())
                .map_err(MutationError::Worker)?;
            let mut worker = Worker {
                all: self,
                booth: Booth::new(self.reruns, self.isolation, self.interrupt)?,
                shared,
            };
            let taken = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
            let taken = taken.take_while(|&it| it < items.len() && !self.is_interrupted());
            taken
                .map(|it| Ok((it, work(&mut worker, &items[it])?)))
                .collect::<Result<Vec<_>>>()
        };
        let guarded = || work_off().inspect_err(|_| next.store(items.len(), Relaxed));
        let mut done = thread::scope(|scope| {
            let threads = (0..self.count.min(items.len()))
                .map(|_| thread::Builder::new().spawn_scoped(scope, guarded));
            let mut done = Vec::new();
            for thread in Vec::from_iter(threads) {
                let joined = thread.map_err(MutationError::Worker)?.join();
                done.extend(joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
            }
            Result::Ok(done)
        })?;
        done.sort_by_key(|it| it.0);
        Ok(done.into_iter().map(|it| it.1).collect())
    }
}

impl Worker<'_> {
    pub(super) fn panel(&self) -> Panel<'_> {
        Panel {
            layout: self.all.layout,
            words: self.shared.words(),
        }
    }

    pub(super) fn run(&mut self, test: usize, setting: Setting, limits: Limits) -> Result<Outcome> {
        self.panel().set(setting);
        self.panel().allow_work(limits.work);
        let replacements = &self.all.images[usize::from(setting == Setting::Observe)];
        let rerun = self.booth.run(
            test,
            Patches {
                replacements,
                shared: &self.shared,
            },
            limits.time,
        )?;
        Ok(Outcome {
            rerun,
            work: limits.work - self.panel().work_left(),
        })
    }
}
