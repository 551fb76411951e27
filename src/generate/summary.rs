//! Sums a search up on stderr.

use std::path::Path;

use pathlode_generator::driver::{EXTERNAL_SOLVER_WANTED, Generated, Reason};
use pathlode_generator::{Row, Verdict};

use crate::console::{Console, counted};

/// How many obstacles and failures are named.
const NAMED: usize = 5;

pub(super) fn tell(generated: &Generated, console: &Console, folder: &Path) {
    let (summary, seconds) = (&generated.summary, generated.summary.seconds);
    let verdicts = Verdict::ALL
        .into_iter()
        .filter(|&v| v == Verdict::Covered || generated.count(v) > 0);
    let verdicts: Vec<String> = verdicts
        .map(|v| format!("{} {v}", generated.count(v)))
        .collect();
    let targets = counted(generated.rows.len(), "target");
    console.note(format!(
        "{}: {targets}: {}",
        summary.subject,
        verdicts.join(", ")
    ));
    console.note(format!(
        "{} in {}, from {} in {seconds:.1} s",
        counted(summary.tests, "test"),
        folder.join(generated.tests_file).display(),
        counted(summary.executions, "run"),
    ));

    generated.notes.iter().for_each(|note| console.note(note));

    let differences = generated.differences();
    if !differences.is_empty() {
        let (count, folder) = (
            counted(differences.len(), "difference"),
            folder.join("differences"),
        );
        console.note(format!(
            "{count} from the older build, in {}:",
            folder.display()
        ));
        let lines = differences.iter().take(NAMED).flat_map(|it| it.lines());
        lines.for_each(|line| console.note(format!("  {line}")));
    }
    let wants_solver = |row: &&Row| {
        row.reasons
            .iter()
            .any(|reason| reason.to_string().ends_with(EXTERNAL_SOLVER_WANTED))
    };
    if let count @ 1.. = generated.rows.iter().filter(wants_solver).count() {
        console.note(format!(
            "the built-in solver gave up on {}: install z3 or bitwuzla to try further",
            counted(count, "target")
        ));
    }
    if !summary.failures.is_empty() {
        let failures = counted(summary.failures.len(), "distinct failure");
        console.note(format!(
            "{failures} in {}:",
            folder.join("crashes").display()
        ));
        summary
            .failures
            .iter()
            .take(NAMED)
            .for_each(|line| console.note(format!("  {line}")));
    }
    if !summary.misuse.is_empty() {
        let (count, folder) = (summary.misuse.len(), folder.join("crashes/misuse"));
        console.note(format!(
            "{} by likely misuse, in {}",
            counted(count, "further failure"),
            folder.display()
        ));
    }
    let blocked = generated.blocked().into_iter();
    let mut obstacles: Vec<_> = blocked
        .filter_map(|row| Some((row, row.obstacle.as_ref()?)))
        .collect();
    // Many pairs or paths can wait behind one branch.
    obstacles.dedup_by_key(|&mut (_, obstacle)| (obstacle.behind, &obstacle.closest));
    for (position, (row, obstacle)) in obstacles.into_iter().take(NAMED).enumerate() {
        if position == 0 {
            console.note("Most code that never ran lies behind:");
        }
        let reason = row.reason();
        let first = reason.split("; ").next().unwrap_or_default();
        let miss = match first {
            _ if first == Reason::NeverMoved.to_string() => {
                Some("no input has moved it".to_owned())
            }
            _ if first.starts_with(&Reason::Needs(String::new()).to_string()) => {
                Some(first.to_owned())
            }
            _ => (obstacle.closest.as_ref()).map(|closest| format!("nearest miss: {closest}")),
        };
        let needs = obstacle.needs().into_iter().chain(miss);
        let needs = String::from_iter(needs.map(|it| format!("; {it}")));
        let behind = counted(obstacle.behind, "instruction");
        console.note(format!("  {} ({behind}{needs})", row.target));
    }
}
