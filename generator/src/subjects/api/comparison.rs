//! Makes one sequence of calls on two builds of a library, and says where they first differ.

use std::collections::{BTreeMap, BTreeSet};

use super::executor::{Conditions, Executor};
use super::interface::{Api, Output, Role};
use super::observation::{Ending, Note, What, for_test};
use super::sequence::{Sequence, Slot, Value};
use crate::Result;
use crate::feedback::{Detail, End};
use crate::search::{Aspect, Care, Difference, legible};

/// The positions of the builds, in the order of their runs: two runs of one enclose a run of the
/// other, so that no clock can tell them apart.
const ORDER: [usize; 12] = [0, 1, 1, 0, 1, 0, 0, 1, 1, 0, 0, 1];
const QUICK_RUNS: usize = 4;
/// Where a process has its libraries and its executable.
const ADDRESSES: std::ops::Range<u64> = 0x5500_0000_0000..0x8000_0000_0000;
const BYTES: usize = 300;

/// What a run has shown, in words, by the call after which it holds and what it is of.
struct Shown {
    end: End,
    values: BTreeMap<(usize, Slot), Vec<String>>,
}

fn words(api: &Api, sequence: &Sequence, note: &Note) -> Option<String> {
    let output = || {
        sequence.calls.get(note.slot.call)?;
        Some(&sequence.yield_of(api, note.slot)?.output)
    };
    let quoted = |bytes| format!("\"{}\"", legible(bytes, usize::MAX));
    Some(match &note.what {
        What::Number(bits) => match output() {
            Some(Output::Number(it)) if it.scalar.float => {
                format!("{:?}", it.scalar.real((*bits).into()))
            }
            _ if ADDRESSES.contains(bits) => "an address".to_owned(),
            Some(Output::Number(it)) => it.scalar.integer((*bits).into()).to_string(),
            _ => bits.to_string(),
        },
        What::Thrown(name) => {
            let name = pathlode_binary::demangle(&format!("_ZTS{name}")).to_string();
            format!("throws {}", name.trim_start_matches("typeinfo name for "))
        }
        What::IsNull(true) => "NULL".to_owned(),
        What::IsNull(false) => "not NULL".to_owned(),
        What::Same(other) => format!("the object of call {}", other.call + 1),
        What::Text(bytes) | What::Written(bytes) => quoted(bytes),
        What::TextStart(bytes) => quoted(bytes) + "…",
        What::Log(bytes) => format!("calls back with {}", quoted(bytes)),
        What::File(bytes) => format!("leaves the file {}", quoted(bytes)),
        _ => return None,
    })
}

/// What all runs of each build agree on, and the builds do not. Later calls follow from the first.
fn difference(api: &Api, sequence: &Sequence, runs: &[Vec<Shown>; 2]) -> Option<Difference> {
    // An overrun shows with only one of the guards.
    let ends = runs
        .each_ref()
        .map(|all| all.iter().map(|it| it.end).max().unwrap_or_default());
    if ends.iter().any(|it| it.is_failure()) {
        return Difference::by_failure(ends, |_| "returns".to_owned());
    }
    // Which allocation has a number may change, without any change to what a failure leads to.
    if sequence.calls.iter().any(|it| it.failing > 0) {
        return None;
    }
    let (mut aspects, mut first) = (Vec::new(), None);
    for key in BTreeSet::from_iter(runs.iter().flat_map(|all| all[0].values.keys())) {
        let sides = runs.each_ref().map(|all| all[0].values.get(key));
        let is_steady =
            |(all, own): (&Vec<Shown>, _)| all.iter().all(|it| it.values.get(key) == own);
        let is_due = first.is_none_or(|it| it == key.0);
        if sides[0] == sides[1] || !is_due || !runs.iter().zip(sides).all(is_steady) {
            continue;
        }
        first = Some(key.0);
        let call = sequence
            .calls
            .get(key.1.call)
            .filter(|_| key.0 < sequence.calls.len());
        let what = call.map_or("at the end".to_owned(), |call| {
            let parameter = key.1.position.and_then(|at| call.parameters(api).nth(at));
            let name = api.operations[call.operation].plain_name();
            format!(
                "{} of call {}, {name}",
                parameter.map_or("result", |it| &it.name),
                key.1.call + 1
            )
        });
        aspects.push(Aspect::of_values(
            what,
            sides.map(|it| it.map_or("(nothing)".to_owned(), |it| it.join(", "))),
        ));
    }
    Difference::new(ends, aspects)
}

/// `builds` are the old and the new one.
pub(super) fn compare(
    builds: [&mut Executor; 2],
    (api, offers): (&Api, &[bool]),
    sequence: &Sequence,
    care: Care,
) -> Result<Verdict> {
    if !sequence.calls.iter().all(|it| offers[it.operation]) {
        return Ok(Verdict::Void);
    }
    let (mut runs, mut found) = ([Vec::new(), Vec::new()], None);
    let count = if care == Care::Quick {
        QUICK_RUNS
    } else {
        ORDER.len()
    };
    for pair in ORDER[..count].chunks(2) {
        for &build in pair {
            let conditions = Conditions {
                fresh: care == Care::Thorough,
                ..[Conditions::STRICT, Conditions::REVERSED][runs[build].len() % 2]
            };
            let mut seen = builds[build].observe(api, sequence, Detail::COUNTS, conditions)?;
            if matches!(seen.ending, Ending::Hung(_)) && care == Care::Thorough {
                seen = builds[build].observe(api, sequence, Detail::COUNTS, Conditions::PATIENT)?;
            }
            let lacks = |it: &Note| matches!(it.what, What::Released(by) if !offers[by]);
            let end = match seen.ending {
                _ if seen.notes.iter().any(lacks) => return Ok(Verdict::Void),
                Ending::Rejected => return Ok(Verdict::Void),
                Ending::Returned | Ending::Leaked => End::default(),
                Ending::Crashed(_) => End::Reported,
                Ending::Hung(_) => End::Hung,
            };
            let mut values = BTreeMap::<_, Vec<_>>::new();
            for note in for_test(api, sequence, &seen.notes) {
                if let Some(words) = words(api, sequence, &note) {
                    values
                        .entry((note.after, note.slot))
                        .or_default()
                        .push(words);
                }
            }
            runs[build].push(Shown { end, values });
        }
        found = difference(api, sequence, &runs);
        match &found {
            None if runs[0].iter().any(|it| it.end.is_failure()) => return Ok(Verdict::Void),
            Some(found) if !found.ends.contains(&End::Hung) => {}
            _ => break,
        }
    }
    // One that fails by chance does not do so each time with the same guard.
    let is_steady = |all: &Vec<Shown>| all.windows(3).all(|it| it[0].end == it[2].end);
    Ok(Verdict::Compared(
        found.filter(|_| runs.iter().all(is_steady)),
    ))
}

pub(super) enum Verdict {
    /// Both fail, or one cannot make the calls.
    Void,
    Compared(Option<Difference>),
}

/// One line for each call.
pub(super) fn describe(api: &Api, sequence: &Sequence) -> String {
    let lines = sequence.calls.iter().zip(1..).map(|(call, number)| {
        let argument = |(role, value): (&Role, &Value)| match (role, value) {
            (Role::Number(it), _) if it.scalar.float => {
                format!("{:?}", it.scalar.real(it.conform(value).into()))
            }
            (Role::Number(it), _) => it.scalar.integer(it.conform(value).into()).to_string(),
            (Role::Length { of, .. }, _) => call.length(api, *of).to_string(),
            (Role::Data(data), Value::Bytes(_)) => {
                format!("\"{}\"", legible(value.content(data).0, BYTES))
            }
            (_, Value::Room(room)) => format!("{room} bytes of room"),
            (_, Value::Object(slot)) => format!("#{}", slot.call + 1),
            (Role::Null, _) | (_, Value::Null) => "NULL".to_owned(),
            _ => "…".to_owned(),
        };
        let arguments = call
            .parameters(api)
            .map(|it| &it.role)
            .zip(&call.values)
            .map(argument);
        let name = api.operations[call.operation].plain_name();
        let fault =
            (call.failing > 0).then(|| format!(", whose allocation {} fails", call.failing));
        format!(
            "#{number} {name}({}){}",
            Vec::from_iter(arguments).join(", "),
            fault.unwrap_or_default()
        )
    });
    Vec::from_iter(lines).join("\n")
}
