//! Says what an invariant has at one place of the code, in the names of the source.

use std::collections::BTreeSet;

use iced_x86::Register;
use pathlode_binary::address::FileAddress;
use pathlode_binary::dwarf::Type;

use super::graph::{Event, Load, Segment, Spot};
use super::range::Range;
use super::refine::Analysis;
use super::regions::{Kind, NULL, overlap};
use super::value::{Place, REGISTERS, Value};
use super::world::{Distinction, World};
use crate::Term;
use crate::term::{Op, mask};

/// A longer list of values is given by its ends.
const LISTED: usize = 6;
/// The most places that are named on either side of "whenever".
const NAMED: usize = 3;

/// The variable that an instruction reads, where the caller knows.
pub(super) type Names<'a> = &'a dyn Fn(FileAddress) -> Option<String>;

pub(super) struct Wording<'a> {
    pub world: &'a World,
    pub analysis: &'a Analysis,
    pub names: Names<'a>,
}

fn range_text(range: Range) -> String {
    let ((low, high), (least, most)) = (range.signed(), range.unsigned());
    let greatest = mask(range.width - 1) as i64;
    match () {
        _ if range.span == 0 => low.to_string(),
        _ if range.span == mask(range.width) - 1 => {
            format!(
                "not {}",
                Range::exact(range.low.wrapping_sub(1), range.width)
                    .signed()
                    .0
            )
        }
        _ if high.abs_diff(low) == range.span && high == greatest => format!("at least {low}"),
        _ if high.abs_diff(low) == range.span && low == !greatest => format!("at most {high}"),
        _ if high.abs_diff(low) == range.span => format!("{low} to {high}"),
        _ if most - least == range.span => format!("{least} to {most}"),
        _ => {
            let rest = u128::from(mask(range.width) - range.span - 1);
            format!(
                "not {}",
                range_text(Range::new(range.high().wrapping_add(1), rest, range.width))
            )
        }
    }
}

impl Wording<'_> {
    fn name(&self, place: Place, loads: &[Load]) -> Option<String> {
        let binary = &self.world.engine.binary;
        let declared = || match self.world.regions.kind(place.object) {
            Kind::Frame(function) => {
                let layout = self.world.layout(function)?;
                let (bytes, local) = layout
                    .locals
                    .iter()
                    .find(|it| overlap(&it.0, &place.bytes()))?;
                let Type::Record(record) = layout.types.bare(local.ty) else {
                    return (*bytes == place.bytes()).then(|| local.name.clone());
                };
                let bit = 8 * (i64::from(place.offset) - bytes.start) as usize;
                let member = record.members.iter().find(|it| it.bit_offset == bit)?;
                Some(format!("{}.{}", local.name, member.name))
            }
            Kind::Image => binary
                .elf()
                .name_at(FileAddress(place.offset as u64))
                .map(str::to_owned),
            _ => None,
        };
        if let Some(number) = place.number() {
            return (number < REGISTERS)
                .then(|| format!("{:?}", Register::RAX + number as u32).to_lowercase());
        }
        let at = loads
            .iter()
            .find(|it| it.place == place)
            .map(|it| it.instruction);
        (at.and_then(self.names).or_else(declared))
            .or_else(|| Some(format!("what line {} reads", binary.location(at?)?.line)))
    }

    fn values_text(&self, mut values: Vec<Value>) -> Option<String> {
        let regions = &self.world.regions;
        if values.iter().any(|it| it.is_pointer) {
            let is_set = |it: &Value| {
                it.is_pointer && !regions.has(it.regions, NULL) && it.range.signed().0 >= 0
            };
            return values.iter().all(is_set).then(|| "not null".to_owned());
        }
        values.sort_unstable_by_key(|it| (it.range.signed(), it.range));
        let mut ranges = Vec::from_iter(values.iter().map(|it| it.range));
        ranges.dedup();
        let all = ranges.clone();
        ranges.retain(|&range| !all.iter().any(|&it| it != range && it.covers(range)));
        if ranges.len() > LISTED {
            ranges = Vec::from_iter(ranges.into_iter().reduce(Range::join));
        }
        let count: u128 = ranges.iter().map(|it| u128::from(it.span) + 1).sum();
        (count <= mask(ranges.first()?.width).into()).then_some(())?;
        let mut texts = Vec::from_iter(ranges.into_iter().map(range_text));
        let last = texts.pop()?;
        Some(if texts.is_empty() {
            last
        } else {
            format!("{} or {last}", texts.join(", "))
        })
    }

    fn lineage(&self, segment: usize) -> impl Iterator<Item = &Segment> {
        let segments = &self.analysis.segments;
        std::iter::successors(Some(&segments[segment]), |it| {
            it.parent.map(|it| &segments[it])
        })
    }

    fn writes(segment: &Segment, place: Place) -> bool {
        segment.events.iter().any(|event| matches!(event,
            Event::Write(_, Spot::Within { object, bytes, .. }) if *object == place.object && overlap(bytes, &place.bytes())))
    }

    /// What a place has held since the segment's tree began.
    fn steady(&self, segment: usize, place: Place) -> Option<Value> {
        (!self.lineage(segment).any(|it| Wording::writes(it, place))).then_some(())?;
        let store = &self.analysis.nodes[self.analysis.segments[segment].node].store;
        let mut loads = self.lineage(segment).flat_map(|it| &it.loads);
        let loaded = loads.find(|it| it.place == place).map(|it| it.value);
        loaded.or(store.cell(place).map(|it| it.value))
    }

    fn term_text(&self, term: Term, loads: &[Load]) -> Option<String> {
        let (op, [a, b, _]) = self.world.engine.terms.shape(term);
        let text = |term| self.term_text(term, loads);
        let (is_denied, (op, [a, b, _])) = match op {
            Op::Not if term.width() == 1 => (true, self.world.engine.terms.shape(a)),
            _ => (false, (op, [a, b, b])),
        };
        let sign = match (op, is_denied) {
            (Op::Constant, _) => {
                return Some(range_text(Range::exact(term.value()?, term.width())));
            }
            (Op::Variable, false) => return self.name(*self.world.places_in(term).first()?, loads),
            (Op::SignExtend, _) => return text(a),
            (Op::Concat, _) if a.value() == Some(0) => return text(b),
            (Op::And, false) => return Some(format!("({} & {})", text(a)?, text(b)?)),
            (Op::Add, false) => "+",
            (Op::Eq, _) => ["==", "!="][usize::from(is_denied)],
            (Op::Ult | Op::Slt, _) => ["<", ">="][usize::from(is_denied)],
            _ => return None,
        };
        Some(format!("{} {sign} {}", text(a)?, text(b)?))
    }

    /// Such as `phase is 0 or 3 whenever state is 7`, of all the visits to some code. With `read`,
    /// it is about what that instruction reads.
    pub(super) fn invariant(&self, visits: &[usize], read: Option<FileAddress>) -> Option<String> {
        let (segments, nodes, first) = (
            &self.analysis.segments,
            &self.analysis.nodes,
            *visits.first()?,
        );
        let node = |visit: usize| &nodes[segments[visit].node];
        let loads = Vec::from_iter(
            self.lineage(first)
                .flat_map(|it| it.loads.iter().rev())
                .copied(),
        );
        let distinctions = self
            .world
            .distinctions(self.world.function_of(node(first).context));
        let told = distinctions
            .iter()
            .filter(|it| it.1 == Distinction::Value)
            .map(|it| it.0);

        let recent = self
            .lineage(first)
            .find(|it| !it.loads.is_empty() || it.decision.is_some());
        let own = recent.into_iter().flat_map(|it| it.loads.iter().rev());
        let mut subjects: Vec<(Place, String)> = Vec::new();
        for load in own
            .filter(|it| read.is_none_or(|read| it.instruction == read))
            .take(NAMED)
        {
            let value = |&visit: &usize| {
                let mut loads = self.lineage(visit).flat_map(|it| &it.loads);
                loads
                    .find(|it| (it.instruction, it.place) == (load.instruction, load.place))
                    .map(|it| it.value)
            };
            let values = visits
                .iter()
                .map(value)
                .collect::<Option<_>>()
                .and_then(|it| self.values_text(it));
            let clause = values
                .zip(self.name(load.place, &loads))
                .map(|(values, name)| format!("{name} is {values}"));
            if subjects.iter().all(|it| it.0 != load.place) {
                subjects.push((load.place, clause.unwrap_or_default()));
            }
        }
        let is_subject = |place: &Place| subjects.iter().any(|it| it.0 == *place);
        let mut clauses = Vec::from_iter(
            subjects
                .iter()
                .map(|it| it.1.clone())
                .filter(|it| !it.is_empty()),
        );
        let predicates = node(first).store.predicates.iter().filter(|it| {
            let is_steady = |visit| {
                it.places.iter().all(|&place| {
                    place.number().is_none()
                        && self.steady(visit, place).is_some_and(|it| !it.is_pointer)
                })
            };
            it.places.iter().any(is_subject)
                && visits
                    .iter()
                    .all(|&visit| node(visit).store.predicates.contains(it) && is_steady(visit))
        });
        clauses.extend(
            predicates
                .filter_map(|it| self.term_text(it.condition, &loads))
                .take(NAMED),
        );

        let others = told.filter(|it| !is_subject(it)).filter_map(|place| {
            let values: Vec<Value> = visits
                .iter()
                .map(|&it| self.steady(it, place))
                .collect::<Option<_>>()?;
            let is_fixed = values
                .iter()
                .all(|it| *it == values[0] && it.range.span == 0);
            let when = if place.number().is_some() {
                " at the join before"
            } else {
                ""
            };
            Some((
                is_fixed,
                format!(
                    "{}{when} is {}",
                    self.name(place, &loads)?,
                    self.values_text(values)?
                ),
            ))
        });
        let (fixed, varied): (Vec<_>, Vec<_>) = others.partition(|it| it.0);
        let [fixed, varied] =
            [fixed, varied].map(|it| Vec::from_iter(it.into_iter().map(|it| it.1).take(NAMED)));
        if clauses.is_empty() {
            clauses = varied;
        }
        let text = match (clauses.join(" and "), fixed.join(" and ")) {
            (said, given) if said.is_empty() => Some(given).filter(|it| !it.is_empty())?,
            (said, given) if given.is_empty() => said,
            (said, given) => format!("{said} whenever {given}"),
        };
        let tests = self.earlier_tests(visits, is_subject);
        Some(text + tests.as_deref().unwrap_or_default())
    }

    /// A range does not say all that earlier tests of a place have ruled out, so those are named.
    fn earlier_tests(
        &self,
        visits: &[usize],
        is_subject: impl Fn(&Place) -> bool,
    ) -> Option<String> {
        let earlier = visits.iter().flat_map(|&it| self.lineage(it).skip(1));
        let tests = earlier.filter(|it| it.loads.iter().any(|load| is_subject(&load.place)));
        let lines =
            tests.filter_map(|it| Some(self.world.engine.binary.location(it.branch?)?.line));
        let lines = Vec::from_iter(BTreeSet::from_iter(lines).iter().map(u32::to_string));
        Some(match &lines[..] {
            [] => return None,
            [only] => format!(", after the test at line {only}"),
            _ if lines.len() > LISTED => format!(", after the tests from line {} on", lines[0]),
            [others @ .., last] => format!(
                ", after the tests at lines {} and {last}",
                others.join(", ")
            ),
        })
    }
}
