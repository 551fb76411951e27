//! Calls two builds of a function with one input, and says how what they leave differs.

use std::collections::{BTreeMap, BTreeSet};

use super::Interface;
use super::calibration::too_short;
use super::executor::{Executor, HANG_LIMITS, Limits};
use super::input::placement::Guard;
use super::input::{Input, Pointer, Scalar, read_bits};
use super::observation::{Expected, MAX_CHECKS, Observation, Output};
use super::signature::{Role, Signature};
use crate::Result;
use crate::feedback::{Detail, End};
use crate::search::{Aspect, Care, Difference, legible};

/// The positions of the builds, in the order of their calls: two calls of one enclose a call of the
/// other, so that no clock can tell them apart.
const ORDER: [usize; 12] = [0, 1, 1, 0, 1, 0, 0, 1, 1, 0, 0, 1];
const QUICK_CALLS: usize = 4;
const QUICK_LIMITS: Limits = Limits {
    loops: 1 << 22,
    nanoseconds: 100_000_000,
};
/// So many values are shown, and so many bytes of a text.
const ASPECTS: usize = 8;
const LEAVES: usize = 48;
const BYTES: usize = 200;

/// One build, ready to be called.
pub(super) struct Callee<'a> {
    pub interface: &'a Interface,
    pub executor: &'a mut Executor,
}

/// What a call has left, in words.
#[derive(Default)]
struct Left {
    end: End,
    /// By name, each with the output that it is part of.
    values: BTreeMap<String, (String, String)>,
    /// The outputs of which `values` may lack some that have changed.
    partial: BTreeSet<String>,
}

fn number(scalar: &Scalar, bits: u128) -> String {
    match scalar.float {
        true if scalar.width > 64 => format!("{:?} ({bits:#x})", scalar.real(bits)),
        true => format!("{:?}", scalar.real(bits)),
        false => scalar.integer(bits).to_string(),
    }
}

fn quoted(bytes: &[u8]) -> String {
    format!("\"{}\"", legible(bytes, usize::MAX))
}

fn object_name(signature: &Signature, input: &Input, object: usize) -> String {
    let owner = signature.owner(input, object);
    owner.map_or_else(
        || format!("object {object}"),
        |it| signature.name(input, &it),
    )
}

impl Callee<'_> {
    /// Nothing for a call that says nothing of the function.
    fn call(&mut self, input: &Input, guard: Guard, care: Care) -> Result<Option<Left>> {
        let (interface, signature) = (self.interface, &self.interface.signature);
        let (is_fresh, limits) = match care {
            Care::Quick => (false, QUICK_LIMITS),
            Care::Thorough => (true, HANG_LIMITS),
        };
        let (run, ending) = (self.executor).call_alone(
            interface,
            input,
            Detail::COUNTS,
            (guard, is_fresh),
            limits,
        )?;
        let is_void = run.truncated && run.functions.is_empty();
        if is_void || too_short(signature, input, ending, guard).is_some() {
            return Ok(None);
        }
        let mut left = Left {
            end: run.end,
            ..Left::default()
        };
        let Some(state) = self
            .executor
            .post_call(guard)
            .filter(|_| !run.end.is_failure())
        else {
            return Ok(Some(left));
        };
        let observation = Observation::new(interface, input, ending, &state);
        let name = |object| object_name(signature, input, object);
        let mut note =
            |name: String, text: &str| left.values.insert(name.clone(), (name, text.into()));
        let status = observation.exit.map(|it| format!("exits with {it}"));
        note("status".to_owned(), status.as_deref().unwrap_or("returns"));
        let (printed, files) = self.executor.outputs().unwrap_or_default();
        note("what it prints".to_owned(), &quoted(&printed));
        for (path, (_, bytes)) in files {
            note(
                format!(
                    "the file {}",
                    legible(path.as_os_str().as_encoded_bytes(), BYTES)
                ),
                &quoted(&bytes),
            );
        }
        for object in 1..input.object_count() {
            let is_freed = observation.freed >> object & 1 == 1;
            note(
                format!("the memory of {}", name(object)),
                if is_freed { "freed" } else { "kept" },
            );
        }
        for checks in observation.checks.chunk_by(|a, b| a.output == b.output) {
            let output = match checks[0].output {
                Output::Result => "result".to_owned(),
                Output::Object(object) => name(object),
                Output::Global(at)
                    if interface.unshared.contains(&interface.outputs[at].address) =>
                {
                    continue;
                }
                Output::Global(at) => interface.outputs[at].name.clone(),
            };
            left.partial
                .extend((checks.len() == MAX_CHECKS).then(|| output.clone()));
            for check in checks {
                let text = match &check.expected {
                    Expected::Number(_, scalar, bits) => number(scalar, *bits),
                    Expected::NotANumber => "NaN".to_owned(),
                    Expected::Numbers(_, scalar, all) => {
                        format!(
                            "{{{}}}",
                            Vec::from_iter(all.iter().map(|&it| number(scalar, it))).join(", ")
                        )
                    }
                    Expected::String(bytes) => quoted(bytes),
                    Expected::Bytes(bytes) => format!("the bytes {}", legible(bytes, usize::MAX)),
                    Expected::Null => "NULL".to_owned(),
                    Expected::NotNull => "not NULL".to_owned(),
                    Expected::Element(object, at) => format!("&{}[{at}]", name(*object)),
                    Expected::Inside(object, at) => format!("{at} bytes into {}", name(*object)),
                };
                let whole = match (check.output, check.path.strip_prefix('.')) {
                    (Output::Object(_), Some(member)) => format!("{output}->{member}"),
                    (Output::Object(object), None)
                        if check.path.is_empty() && !signature.is_array(input, object) =>
                    {
                        format!("*{output}")
                    }
                    _ => format!("{output}{}", check.path),
                };
                left.values.insert(whole, (output.clone(), text));
            }
        }
        // Of the result, a part is missing only where it cannot be checked.
        left.partial.insert("result".to_owned());
        Ok(Some(left))
    }
}

/// What all calls of each build agree on, and the builds do not.
fn difference(calls: &[Vec<Left>; 2], has_fault: bool) -> Option<Difference> {
    // An overrun shows with only one of the guards.
    let end = |calls: &[Left]| calls.iter().map(|it| it.end).max().unwrap_or_default();
    let ends = [end(&calls[0]), end(&calls[1])];
    if ends.iter().any(|it| it.is_failure()) {
        return Difference::by_failure(ends, |_| "returns".to_owned());
    }
    // Which allocation has a number may change, without any change to what a failure leads to.
    if has_fault {
        return None;
    }
    let names = BTreeMap::from_iter(
        calls
            .iter()
            .flat_map(|it| &it[0].values)
            .map(|it| (it.0, &it.1.0)),
    );
    let steady = |calls: &[Left], name: &String, output: &String| {
        let first = calls[0].values.get(name);
        calls
            .iter()
            .all(|it| it.values.get(name) == first)
            .then_some(())?;
        let is_unchanged = !calls[0].partial.contains(output);
        (first.map(|it| it.1.clone())).or(is_unchanged.then(|| "as before the call".to_owned()))
    };
    let aspect = |(name, output)| {
        let sides = [
            steady(&calls[0], name, output)?,
            steady(&calls[1], name, output)?,
        ];
        (sides[0] != sides[1]).then(|| Aspect::of_values(name, sides))
    };
    let mut aspects = Vec::from_iter(names.into_iter().filter_map(aspect));
    if aspects.iter().any(|it| it.what == "status") {
        aspects.retain(|it| it.what == "status");
    }
    aspects.sort_by_key(|it| !it.what.starts_with("result"));
    aspects.truncate(ASPECTS);
    Difference::new(ends, aspects)
}

/// `builds` are the old and the new one.
pub(super) fn compare(
    mut builds: [Callee; 2],
    input: &Input,
    care: Care,
) -> Result<Option<Difference>> {
    let mut roots = builds[1].interface.signature.roots.iter();
    let has_fault =
        roots.any(|it| matches!(it.role, Role::FailingAllocation) && input.bytes[it.offset] != 0);
    let (mut calls, mut found) = ([Vec::new(), Vec::new()], None);
    let count = if care == Care::Quick {
        QUICK_CALLS
    } else {
        ORDER.len()
    };
    for pair in ORDER[..count].chunks(2) {
        for &build in pair {
            let guard = [Guard::After, Guard::Before][calls[build].len() % 2];
            match builds[build].call(input, guard, care)? {
                Some(left) => calls[build].push(left),
                None => return Ok(None),
            }
        }
        found = difference(&calls, has_fault);
        match &found {
            Some(found) if !found.ends.contains(&End::Hung) => {}
            _ => break,
        }
    }
    // One that fails by chance does not do so each time with the same guard.
    let is_steady = |calls: &Vec<Left>| calls.windows(3).all(|it| it[0].end == it[2].end);
    Ok(found.filter(|_| calls.iter().all(is_steady)))
}

impl Signature {
    /// One line for each number and pointer, and for each text.
    pub(super) fn describe(&self, input: &Input) -> String {
        let mut lines = Vec::new();
        for leaf in self
            .leaves(input)
            .iter()
            .filter(|it| !self.shape_of(input, it.object).is_byte() || it.object == 0)
        {
            let value = match (leaf.field.scalar(), input.pointer(leaf)) {
                (Some(scalar), _) => number(scalar, input.get(leaf)),
                (_, Pointer::Null) => "NULL".to_owned(),
                (_, Pointer::To { object, element })
                    if (1..input.object_count()).contains(&object) =>
                {
                    let owner = object_name(self, input, object);
                    if owner != self.name(input, leaf) {
                        format!("&{owner}[{element}]")
                    } else if self.shape_of(input, object).is_byte() {
                        let bytes = &self.bytes_of(input, object)[..self.open_count(input, object)];
                        format!("\"{}\"", legible(bytes, BYTES))
                    } else {
                        continue;
                    }
                }
                (_, Pointer::Function(at)) => self.callbacks[at].function.name.clone(),
                _ => continue,
            };
            // What is not set may start otherwise in the old build.
            let is_idle = leaf.object == 0
                && matches!(
                    self.root_at(leaf.bit).role,
                    Role::FailingAllocation | Role::Global(_)
                )
                && input.get(leaf) == read_bits(&self.initial, leaf.bit, leaf.field.width());
            lines.extend((!is_idle).then(|| format!("{} = {value}", self.name(input, leaf))));
        }
        if let more @ 1.. = lines.len().saturating_sub(LEAVES) {
            lines.truncate(LEAVES);
            lines.push(format!("(and {more} more)"));
        }
        lines.join("\n")
    }
}
