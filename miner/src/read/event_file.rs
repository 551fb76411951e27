//! Reads a CSV file of events, as other tools write it, into a digest.

use std::path::Path;

use pathlode_tracer::format::Event;
use pathlode_tracer::table::{Column, Row, Table, TableError};
use rustc_hash::FxHashMap;

use super::calls::{Node, RunFolder};
use super::trace::hash;
use crate::error::MineError;
use crate::fold::MAX_DEPTH;
use crate::model::Digest;

/// Numbers texts in order of first appearance.
#[derive(Default)]
struct Names {
    numbers: FxHashMap<String, u32>,
    names: Vec<String>,
}

impl Names {
    fn number(&mut self, name: &str) -> u32 {
        self.numbers.get(name).copied().unwrap_or_else(|| {
            let number = self.names.len() as u32;
            self.numbers.insert(name.to_owned(), number);
            self.names.push(name.to_owned());
            number
        })
    }
}

/// An entry that has no exit yet.
struct OpenCall {
    function: u32,
    line: u64,
}

pub(super) fn digest(path: &Path) -> Result<Digest, MineError> {
    let mut table = Table::open(path, &["function", "flag"])?;
    let [function, flag, pid, tid] =
        ["function", "flag", "pid", "tid"].map(|name| table.column(name));
    let mut functions = Names::default();
    let mut stacks = FxHashMap::<u64, Vec<OpenCall>>::default();
    let mut folder = RunFolder::default();
    while let Some(row) = table.next_row()? {
        let task = if pid.exists() || tid.exists() {
            hash((row.get(pid), row.get(tid)))
        } else {
            0
        };
        row.check_intact(function)?;
        let stack = stacks.entry(task).or_default();
        let event = if is_entry(&row, flag)? {
            enter(&row, row.get(function), stack, &mut functions)?
        } else {
            exit(&row, row.get(function), stack, &functions)?
        };
        folder.add(task, std::iter::once(event), |number| {
            Some(Node {
                function: number,
                key: hash(&functions.names[number as usize]),
            })
        });
    }
    if let Some(open) = stacks
        .values()
        .filter_map(|stack| stack.last())
        .min_by_key(|open| open.line)
    {
        let name = &functions.names[open.function as usize];
        let problem = format!(
            "unbalanced events: `{name}` is entered here and never exits. If the program ended inside it, \
             add an X row for each open call; if the file was cut off, record it again"
        );
        return Err(TableError::new(path, Some(open.line), problem).into());
    }
    Ok(Digest {
        names: Some(functions.names),
        ..Digest::new(folder.finish())
    })
}

fn is_entry(row: &Row<'_>, flag: Column) -> Result<bool, TableError> {
    match row.get(flag) {
        "E" | "e" => Ok(true),
        "X" | "x" => Ok(false),
        other => Err(row.error(format!(
            "`flag` is `{other}`, but must be E for an entry or X for an exit"
        ))),
    }
}

fn enter(
    row: &Row<'_>,
    name: &str,
    stack: &mut Vec<OpenCall>,
    functions: &mut Names,
) -> Result<Event, TableError> {
    if name.is_empty() {
        return Err(row.error("`function` is empty: give the name of the function that is entered"));
    }
    if stack.len() == MAX_DEPTH {
        return Err(row.error(format!(
            "calls nest more than {MAX_DEPTH} deep: check that the exits are there"
        )));
    }
    let function = functions.number(name);
    stack.push(OpenCall {
        function,
        line: row.line(),
    });
    Ok(Event::Enter(function))
}

fn exit(
    row: &Row<'_>,
    name: &str,
    stack: &mut Vec<OpenCall>,
    functions: &Names,
) -> Result<Event, TableError> {
    if name.is_empty() {
        return Err(row.error("`function` is empty: give the name of the function that exits"));
    }
    let Some(open) = stack.pop() else {
        return Err(row.error(format!("unbalanced events: `{name}` exits, but no call is open in its thread. Add its E row, or remove this one")));
    };
    let innermost = &functions.names[open.function as usize];
    if innermost != name {
        return Err(row.error(format!(
            "unbalanced events: `{name}` exits, but the innermost open call is `{innermost}`, entered on line {}. \
             Add the missing row, or a `tid` column if threads are interleaved",
            open.line
        )));
    }
    Ok(Event::Exit)
}
