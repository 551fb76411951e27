//! Which writes each read may see, over the graph of abstract states.
//!
//! A written value is followed forward until something surely overwrites it. One that enters a
//! callee comes back only to the calls that it came by, as in Horwitz, Reps and Binkley's slicing.

use pathlode_binary::address::FileAddress;
use rustc_hash::{FxHashMap, FxHashSet};

use super::graph::{Event, Segment, Spot};
use super::regions::Set;
use super::world::World;
use crate::Decision;

/// A segment, and a position among its events.
pub(super) type Moment = (usize, usize);

type Occurrences<'a> = FxHashMap<FileAddress, FxHashMap<&'a Spot, Vec<Moment>>>;

pub(super) struct Flows<'a> {
    world: &'a World,
    segments: &'a [Segment],
    reads: Occurrences<'a>,
    writes: Occurrences<'a>,
    /// The latest pass that came to each segment: freely, and by way of a call.
    visits: Vec<[u32; 2]>,
    pass: u32,
}

impl<'a> Flows<'a> {
    pub(super) fn new(world: &'a World, segments: &'a [Segment]) -> Self {
        let (mut reads, mut writes) = (Occurrences::default(), Occurrences::default());
        for (number, segment) in segments.iter().enumerate() {
            for (position, event) in segment.events.iter().enumerate() {
                let (all, at, spot, moment) = match event {
                    Event::Read(at, spot) => (&mut reads, at, spot, (number, position)),
                    Event::Write(at, spot) => (&mut writes, at, spot, (number, position + 1)),
                    Event::Retire(_) => continue,
                };
                all.entry(*at)
                    .or_default()
                    .entry(spot)
                    .or_default()
                    .push(moment);
            }
        }
        let visits = vec![[0; 2]; segments.len()];
        Flows {
            world,
            segments,
            reads,
            writes,
            visits,
            pass: 0,
        }
    }

    /// The segments in which an instruction reads.
    pub(super) fn readings(&self, read: FileAddress) -> Vec<usize> {
        let moments = self
            .reads
            .get(&read)
            .into_iter()
            .flat_map(|it| it.values().flatten());
        moments.map(|moment| moment.0).collect()
    }

    /// When each of `reads` may see the value of `write`, or with none, one from before the start.
    pub(super) fn arrivals(
        &mut self,
        write: Option<FileAddress>,
        reads: &FxHashSet<FileAddress>,
    ) -> FxHashMap<FileAddress, Vec<Moment>> {
        let (regions, mut arrivals) = (&self.world.regions, FxHashMap::default());
        let sources = match write {
            Some(write) => self.writes.get(&write).cloned().unwrap_or_default(),
            None => FxHashMap::from_iter([(&Spot::Anywhere, vec![(0, 0)])]),
        };
        let spots = reads
            .iter()
            .filter_map(|read| self.reads.get(read))
            .flat_map(|it| it.keys());
        let spots = FxHashSet::from_iter(spots.copied());
        for (written, starts) in sources {
            // Where a write is vague and a read is not, a later write to the read's bytes hides it.
            // A frame's name does not say which call it is of, so that is left out.
            let followed = |read: &'a Spot| match (written, read) {
                (
                    Spot::Within {
                        object,
                        is_exact: true,
                        ..
                    },
                    _,
                ) if read.object() == Some(*object) => written,
                (
                    _,
                    Spot::Within {
                        object,
                        is_exact: true,
                        ..
                    },
                ) if written.object() == Some(*object) || !regions.is_frame(*object) => read,
                _ => written,
            };
            let seeing = spots.iter().filter(|read| read.may_see(written, regions));
            let mut passes = FxHashSet::from_iter(seeing.map(|&read| followed(read)));
            passes.extend(
                spots
                    .iter()
                    .any(|it| it.object().is_none())
                    .then_some(written),
            );
            let mut note = |at, read: &'a Spot, moment, written: &Spot| {
                if reads.contains(&at) && read.may_see(written, regions) {
                    arrivals.entry(at).or_insert_with(Vec::new).push(moment);
                }
            };
            for spot in passes {
                let unnamed = self.follow(&starts, written, spot, |at, read, moment| {
                    if followed(read) == spot {
                        note(at, read, moment, written);
                    }
                });
                if spot == written && !unnamed.is_empty() {
                    let lost = Spot::Beyond(Set::EMPTY);
                    self.follow(&unnamed, &lost, &lost, |at, read, moment| {
                        if read.object().is_none() {
                            note(at, read, moment, &lost);
                        }
                    });
                }
            }
        }
        arrivals
    }

    /// Shows `see` the reads that come while neither `written` nor `spot` has been overwritten.
    /// Gives the moments at which the object of `spot` loses its name.
    fn follow(
        &mut self,
        starts: &[Moment],
        written: &Spot,
        spot: &Spot,
        mut see: impl FnMut(FileAddress, &'a Spot, Moment),
    ) -> Vec<Moment> {
        self.pass += 1;
        let (regions, object, pass) = (&self.world.regions, spot.object(), self.pass);
        let (is_slot, mut unnamed, mut steps) = (spot.is_private_slot(regions), Vec::new(), 0);
        let mut pending = Vec::from_iter(starts.iter().map(|&moment| (moment, false)));
        'segments: while let Some(((number, first), is_called)) = pending.pop() {
            let (segment, visit) = (&self.segments[number], &mut self.visits[number]);
            if first == 0 && std::mem::replace(&mut visit[usize::from(is_called)], pass) == pass {
                continue;
            }
            steps += 1;
            for (position, event) in segment.events.iter().enumerate().skip(first) {
                match event {
                    Event::Read(at, read) => see(*at, read, (number, position)),
                    Event::Write(_, later)
                        if later.overwrites(spot) || later.overwrites(written) =>
                    {
                        continue 'segments;
                    }
                    Event::Retire(set) if object.is_some_and(|it| regions.has(*set, it)) => {
                        unnamed.push((number, position + 1));
                    }
                    _ => {}
                }
            }
            pending.extend(segment.next.iter().map(|&next| ((next, 0), is_called)));
            if let Some(call) = &segment.call {
                let is_visible = !is_slot
                    && object
                        .is_none_or(|it| regions.is_foreign(it) || regions.has(call.visible, it));
                let enters = is_visible && object != Some(call.frame);
                unnamed.extend((is_visible && !enters).then_some((call.entry, 0)));
                pending.extend(enters.then_some(((call.entry, 0), true)));
                let passed = call
                    .returns
                    .iter()
                    .filter(|it| !enters || self.visits[it.0][1] == pass);
                pending.extend(passed.map(|it| ((it.1, 0), is_called)));
            }
            let exit = segment.exit.iter().filter(|exit| object != Some(exit.0));
            for &(call, back) in exit.flat_map(|exit| &exit.1) {
                for was_called in [false, true] {
                    let came = self.visits[call][usize::from(was_called)] == pass;
                    pending.extend(
                        (if is_called { came } else { !was_called })
                            .then_some(((back, 0), was_called)),
                    );
                }
            }
        }
        self.world.charge(steps / 4);
        unnamed
    }

    /// Whether a decision follows a segment before its function's paths next meet.
    pub(super) fn decisions_after(&self, segment: usize, found: &mut FxHashSet<Decision>) {
        let mut pending = self.segments[segment].next.clone();
        while let Some(next) = pending.pop() {
            let segment = &self.segments[next];
            if !segment.is_join {
                found.extend(segment.decision);
                pending.extend(&segment.next);
            }
        }
    }
}
