//! rules.csv: what has been guessed and learnt of each function, for the user to correct.

use std::io::{self, Write};
use std::path::Path;

use pathlode_tracer::table::{Table, TableError, TableWriter};

use super::{
    Api, Data, Effect, Flavour, Form, Hint, Number, Operation, Parameter, Purpose, Role, Yield,
};
use crate::subjects::function::signature::Range;

pub(crate) const RULES_FILE: &str = "rules.csv";
const COLUMNS: [&str; 3] = ["function", "parameter", "rule"];
const RESULT: &str = "result";
/// A longer list of constants is not worth reading.
const LISTED: usize = 24;

impl Api {
    pub(crate) fn write_rules(&self, sink: impl Write) -> io::Result<()> {
        let mut table = TableWriter::new(sink, &COLUMNS)?;
        for (_, operation) in self.usable().filter(|it| {
            it.1.is_declared || it.1.form == Form::Assignment && it.1.name.contains('.')
        }) {
            let whole = match (operation.purpose, operation.form) {
                (_, Form::Assignment) => vec!["public".to_owned()],
                (Purpose::Releases(_), _) => vec!["releases".to_owned()],
                _ => Vec::new(),
            };
            let parameters = operation
                .parameters
                .iter()
                .map(|it| (&*it.name, self.rules_of(operation, it)));
            let rows = [("", whole)]
                .into_iter()
                .chain(parameters)
                .chain([(RESULT, Vec::from_iter(self.ownership(&operation.result)))]);
            for (parameter, rules) in rows.filter(|it| !it.1.is_empty()) {
                table.row([&operation.name, parameter, &rules.join(", ")])?;
            }
        }
        for operation in self
            .operations
            .iter()
            .filter(|it| it.obstacle.as_deref() == Some(SKIPPED))
        {
            table.row([&operation.name, "", "skip"])?;
        }
        table.flush()
    }

    fn ownership(&self, yields: &Yield) -> Option<String> {
        let releaser = yields
            .releaser
            .map(|it| &self.operations[it])
            .filter(|it| it.purpose != Purpose::Destroys);
        match (yields.is_new?, releaser) {
            (true, Some(releaser)) => Some(format!(
                "release with {}",
                if releaser.is_declared {
                    &releaser.name
                } else {
                    releaser.plain_name()
                }
            )),
            (false, _) if !yields.object()?.1 => Some("borrowed".to_owned()),
            _ => None,
        }
    }

    fn rules_of(&self, operation: &Operation, parameter: &Parameter) -> Vec<String> {
        let names = |it: &Number| {
            Vec::from_iter(it.constants.iter().take(LISTED).map(|it| &*it.0)).join(" ")
        };
        let mut rules = Vec::from_iter(match &parameter.role {
            Role::Number(it) => match (it.scalar.range, it.hint) {
                (Some(Range::Integer(low, high)), _) => Some(format!("range {low}..{high}")),
                (_, Hint::Index) => Some("index".to_owned()),
                (_, Hint::Flags) => Some(format!("flags {}", names(it)).trim().to_owned()),
                (_, Hint::Choice) => Some(format!("one of {}", names(it))),
                _ => None,
            },
            Role::Length { of, .. } => {
                Some(format!("length of {}", operation.parameters[*of].name))
            }
            Role::Null => Some("always NULL".to_owned()),
            Role::Data(it) => match it.flavour {
                Flavour::Path => Some("path".to_owned()),
                Flavour::Descriptor => Some("descriptor".to_owned()),
                _ if it.room > 0 => Some(format!("room {}", it.room)),
                _ => (it.is_sized && it.is_terminated && it.flavour != Flavour::Strings)
                    .then(|| "terminated".to_owned()),
            },
            Role::Object(it) => it
                .effect
                .filter(|_| operation.purpose == Purpose::Ordinary)
                .map(|it| format!("{it:?}").to_lowercase()),
            Role::Cell(_, count @ 2..) => Some(format!("room {count}")),
            Role::Fresh(_) => Some("initialises".to_owned()),
            _ => None,
        });
        rules.extend(parameter.yields().and_then(|it| self.ownership(it)));
        let is_pointer = !parameter.is_reference && parameter.could_be_null();
        rules.extend(
            parameter
                .may_be_null
                .filter(|_| is_pointer)
                .map(|it| if it { "may be NULL" } else { "never NULL" }.to_owned()),
        );
        rules
    }

    /// What the file does not mention stays as it is guessed.
    pub(crate) fn read_rules(&mut self, path: &Path) -> Result<(), TableError> {
        let mut table = Table::open(path, &COLUMNS)?;
        let columns = COLUMNS.map(|name| table.column(name));
        while let Some(row) = table.next_row()? {
            let [function, parameter, rules] = columns.map(|column| row.get(column));
            let id =
                find(self.operations.iter().map(|it| &*it.name), function).ok_or_else(|| {
                    row.error(format!(
                        "the header offers no `{function}`: take the names from {RULES_FILE}"
                    ))
                })?;
            let names = || self.operations[id].parameters.iter().map(|it| &*it.name);
            let position = match find(names(), parameter) {
                None if !parameter.is_empty() && !parameter.eq_ignore_ascii_case(RESULT) => {
                    let known = Vec::from_iter(names().chain([RESULT])).join(", ");
                    return Err(row.error(format!(
                        "{function} has no parameter `{parameter}`, but {known}"
                    )));
                }
                position => position,
            };
            for rule in rules
                .split([',', ';'])
                .map(str::trim)
                .filter(|it| !it.is_empty())
            {
                let what = if parameter.is_empty() {
                    function.to_owned()
                } else {
                    format!("`{parameter}` of {function}")
                };
                self.apply(id, position, rule).map_err(|cause| {
                    row.error(format!("`{rule}` is no rule for {what}: {cause}"))
                })?;
            }
        }
        Ok(())
    }

    fn apply(
        &mut self,
        id: usize,
        position: Option<usize>,
        rule: &str,
    ) -> Result<(), &'static str> {
        const MISFIT: &str = "it does not fit the type, or is none that the manual lists";
        let given = Vec::from_iter(rule.split_whitespace());
        let lower = Vec::from_iter(given.iter().map(|it| it.to_lowercase()));
        let words = Vec::from_iter(lower.iter().map(String::as_str));
        let constant = |name: &&str| {
            find(self.constants.iter().map(|it| &*it.0), name).map(|at| self.constants[at].clone())
        };
        let constants = |from: usize| {
            given[from..]
                .iter()
                .map(constant)
                .collect::<Option<Vec<_>>>()
                .ok_or("the header has no such constant")
        };
        let (flags, choices) = (constants(1), constants(2.min(given.len())));
        if let ["release", "with", _] = words[..] {
            let kind = self.operations[id]
                .yield_mut(position)
                .and_then(|it| it.object())
                .ok_or(MISFIT)?
                .0;
            let fits = |it: &Operation| {
                it.could_release(true)
                    .is_some_and(|own| own == kind || own == super::MEMORY || it.is_declared)
            };
            let names = self.operations.iter().map(|it| {
                if !fits(it) {
                    ""
                } else if it.is_declared {
                    &it.name
                } else {
                    it.plain_name()
                }
            });
            let releaser = find(names, given[2])
                .ok_or("that is no function which takes only such an object")?;
            if self.operations[releaser].purpose == Purpose::Ordinary {
                self.operations[releaser].set_releases(1);
            }
            let yields = self.operations[id].yield_mut(position).ok_or(MISFIT)?;
            (yields.releaser, yields.is_new) = (Some(releaser), Some(true));
            return Ok(());
        }
        let operation = &mut self.operations[id];
        let Some(position) = position.filter(|_| words != ["borrowed"]) else {
            match words[..] {
                ["borrowed"] => {
                    let yields = operation
                        .yield_mut(position)
                        .filter(|it| it.object().is_some())
                        .ok_or(MISFIT)?;
                    (yields.releaser, yields.is_new) = (None, Some(false));
                }
                ["skip" | "private"] => operation.obstacle = Some(SKIPPED.to_owned()),
                ["public"] if operation.form == Form::Assignment => {}
                ["releases"] if matches!(operation.purpose, Purpose::Releases(_)) => {}
                ["releases"] if operation.could_release(true).is_some() => {
                    operation.set_releases(1)
                }
                _ => return Err(MISFIT),
            }
            return Ok(());
        };
        if let ["length", "of", _] = words[..] {
            let of = find(operation.parameters.iter().map(|it| &*it.name), given[2])
                .ok_or("it has no such parameter")?;
            return operation.set_length(position, Some(of)).ok_or(MISFIT);
        }
        if matches!(words[0], "number" | "index" | "flags" | "one" | "range") {
            operation.set_length(position, None);
        }
        let parameter = &mut operation.parameters[position];
        let (has_null, stored) = (
            !parameter.is_reference && parameter.could_be_null(),
            parameter.wanted().map(|it| it.kind),
        );
        match (&words[..], &mut parameter.role) {
            (["never", "null"], _) if has_null => parameter.may_be_null = Some(false),
            (["may", "be", "null"], _) if has_null => parameter.may_be_null = Some(true),
            (["always", "null"], role) if has_null || matches!(role, Role::Null) => {
                *role = Role::Null
            }
            (["number"], Role::Number(it)) => (it.hint, it.constants) = (Hint::Plain, Vec::new()),
            (["index"], Role::Number(it)) => it.hint = Hint::Index,
            (["flags", ..], Role::Number(it)) => (it.hint, it.constants) = (Hint::Flags, flags?),
            (["one", "of", _, ..], Role::Number(it)) => {
                (it.hint, it.constants) = (Hint::Choice, choices?)
            }
            (["range", range], Role::Number(it)) if !it.scalar.float => {
                let ends = range
                    .split_once("..")
                    .and_then(|(low, high)| Some((low.parse().ok()?, high.parse().ok()?)));
                let (least, most) = crate::subjects::function::input::Scalar {
                    range: None,
                    ..it.scalar
                }
                .bounds();
                let (low, high) = ends
                    .filter(|&(low, high)| least <= low && low <= high && high <= most)
                    .ok_or("write it like `range 1..9`, within the type")?;
                it.scalar.range = Some(Range::Integer(low, high));
            }
            (["path"], Role::Data(it))
                if it.flavour != Flavour::Descriptor && !it.is_sized && it.number.is_none() =>
            {
                it.flavour = Flavour::Path
            }
            (["text"], Role::Data(it)) if matches!(it.flavour, Flavour::Path | Flavour::Mode) => {
                it.flavour = Flavour::Plain
            }
            (
                ["descriptor"],
                Role::Data(Data {
                    flavour: Flavour::Descriptor,
                    ..
                }),
            )
            | (["initialises"], Role::Fresh(_)) => {}
            (["descriptor"], role @ Role::Number(_)) => {
                *role = Role::Data(Data {
                    flavour: Flavour::Descriptor,
                    is_terminated: false,
                    ..super::roles::text_data("")
                });
            }
            (["terminated"], Role::Data(it)) => it.is_terminated = true,
            (["room", count], Role::Data(Data { room, .. }) | Role::Cell(_, room)) => {
                *room = count
                    .parse()
                    .ok()
                    .filter(|it| (1..=MOST_ROOM).contains(it))
                    .ok_or("give a number from 1 to 65536")?;
            }
            (["uses"], Role::Object(it)) => it.effect = Some(Effect::Uses),
            (["takes"], Role::Object(it)) => it.effect = Some(Effect::Takes),
            (["frees"], Role::Object(it)) => it.effect = Some(Effect::Frees),
            (["initialises"], role)
                if has_null
                    && stored
                        .is_some_and(|it| self.kinds[it].size > 0 && !self.kinds[it].is_class) =>
            {
                let kind = stored.unwrap_or_default();
                *role = Role::Fresh(Yield {
                    output: super::Output::Stored(kind),
                    spelling: self.kinds[kind].spelling.clone(),
                    ..Yield::default()
                });
                (parameter.may_be_null, operation.purpose) = (Some(false), Purpose::Initialises);
            }
            _ => return Err(MISFIT),
        }
        Ok(())
    }
}

pub(crate) const SKIPPED: &str = "a rule says so";
pub(crate) const MOST_ROOM: usize = 1 << 16;

/// The position of `wanted`, in any letter case if that leaves no doubt.
fn find<'n>(names: impl Iterator<Item = &'n str> + Clone, wanted: &str) -> Option<usize> {
    let mut alike = names
        .clone()
        .enumerate()
        .filter(|it| !wanted.is_empty() && it.1.eq_ignore_ascii_case(wanted));
    let exact = alike.clone().find(|it| it.1 == wanted);
    exact
        .or_else(|| alike.next().filter(|_| alike.next().is_none()))
        .map(|it| it.0)
}

impl Parameter {
    fn could_be_null(&self) -> bool {
        match &self.role {
            Role::Data(it) => it.wrapper.is_none() && it.flavour != Flavour::Descriptor,
            Role::Object(it) => matches!(it.passing, super::Passing::Pointer),
            Role::Callback(_) => !self.spelling.contains("std::function"),
            role => matches!(role, Role::Cell(..)),
        }
    }
}

impl Operation {
    /// Makes the integer at `position` the length of another parameter, or of none.
    fn set_length(&mut self, position: usize, of: Option<usize>) -> Option<()> {
        let (number, before, is_cell) = match &self.parameters[position].role {
            Role::Number(number) => (number.clone(), None, false),
            Role::Length {
                of,
                number,
                is_cell,
            } => (number.clone(), Some(*of), *is_cell),
            Role::Cell(
                Yield {
                    output: super::Output::Number(number),
                    ..
                },
                _,
            ) => (number.clone(), None, true),
            _ => return None,
        };
        if before == of || number.scalar.float || is_cell && of.is_none() {
            return (before == of).then_some(());
        }
        for (array, is_sized) in [(before, false), (of, true)] {
            match array.map(|it| &mut self.parameters[it].role) {
                Some(Role::Data(it)) => {
                    (it.is_sized, it.is_terminated, it.room) =
                        (is_sized, !is_sized && it.number.is_none(), 0)
                }
                Some(_) => return None,
                None => {}
            }
        }
        self.parameters[position].role = match of {
            Some(of) => Role::Length {
                of,
                number,
                is_cell,
            },
            None => Role::Number(number),
        };
        Some(())
    }
}
