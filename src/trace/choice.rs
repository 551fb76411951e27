//! Says what `--changed` has chosen, and why.

use std::collections::HashMap;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Context;
use pathlode_runner::{Choice, Chosen, Plan, Request};
use pathlode_tracer::wording::{listed, one_line};

use crate::console::{Console, counted};

/// So many tests that have the same reason get a line each.
const ONE_BY_ONE: usize = 10;

/// `--list`. The names go to stdout, and any reasons to stderr.
pub(super) fn list(plan: &Plan, request: &Request, console: &Console) -> anyhow::Result<ExitCode> {
    let choice = request.changed.then(|| request.preview(plan)).transpose()?;
    let names = match &choice {
        Some(choice) => Vec::from_iter(choice.chosen.iter().map(|it| &*it.name)),
        None => plan.names(request.shard).collect(),
    };
    choice
        .iter()
        .for_each(|it| explain(it, usize::MAX, console));
    let mut out = io::BufWriter::new(io::stdout());
    let printed = names
        .iter()
        .try_for_each(|name| writeln!(out, "{}", one_line(name)));
    printed
        .and_then(|()| out.flush())
        .context("cannot print to stdout")?;
    for name in &plan.unknown {
        console.warn(format_args!(
            "{name} was selected, but the command lists no such test"
        ));
    }
    Ok(ExitCode::from(u8::from(!plan.unknown.is_empty())))
}

pub(super) fn announce(choice: &Choice, console: &Console) {
    explain(choice, ONE_BY_ONE, console);
    if !choice.removed.is_empty() {
        let names = listed(choice.removed.iter().map(|it| one_line(it)), ONE_BY_ONE);
        console.note(format_args!(
            "Removed the traces of tests that no longer run: {names}."
        ));
    }
}

fn explain(choice: &Choice, one_by_one: usize, console: &Console) {
    let all = counted(choice.chosen.len() + choice.unaffected, "test");
    console.note(match choice.chosen.len() {
        0 => format!("No change can affect any of {all}."),
        some => format!("Chose {some} of {all}:"),
    });
    let mut sharing = HashMap::<_, Vec<_>>::new();
    for chosen in &choice.chosen {
        sharing
            .entry(&chosen.reason)
            .or_default()
            .push(&*chosen.name);
    }
    for Chosen { name, reason, .. } in &choice.chosen {
        let names = match &sharing[reason][..] {
            few if few.len() <= one_by_one => name.clone(),
            many if many[0] == name => listed(many, 3),
            _ => continue,
        };
        console.note(one_line(&format!("  {names}: {reason}")));
    }
}
