//! How two builds have behaved differently on one input.

use serde::{Deserialize, Serialize};

use crate::feedback::End;

/// So many lines of each side are shown, and so many characters of each.
const LINES: usize = 6;
const WIDTH: usize = 200;
/// So much is shown of what comes before the first byte that differs in a line.
const LEAD: usize = 24;

/// How hard a comparison tries to rule out chance.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Care {
    Quick,
    /// In fresh processes, and often enough for a verdict.
    Thorough,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Difference {
    /// Of the old build, and of the new one.
    pub ends: [End; 2],
    pub aspects: Vec<Aspect>,
}

/// One thing that differs, such as `stdout, from line 3`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Aspect {
    pub what: String,
    pub old: String,
    pub new: String,
}

impl Difference {
    /// None without aspects.
    pub(crate) fn new(ends: [End; 2], aspects: Vec<Aspect>) -> Option<Self> {
        (!aspects.is_empty()).then_some(Self { ends, aspects })
    }

    /// For builds of which one at least fails: nothing else counts then, and two failures are alike.
    /// `ending` is how one ends well.
    pub(crate) fn by_failure(ends: [End; 2], ending: impl Fn(i32) -> String) -> Option<Self> {
        let words = ends.map(|end| match end {
            End::Exited(status) => ending(status),
            End::Crashed(signal) => match nix::sys::signal::Signal::try_from(signal) {
                Ok(name) => format!("crashes with {name}"),
                Err(_) => "crashes".to_owned(),
            },
            End::Reported => "crashes".to_owned(),
            End::Hung => "hangs".to_owned(),
        });
        let differs = ends[0].is_failure() != ends[1].is_failure();
        Self::new(
            ends,
            Vec::from_iter(differs.then(|| Aspect::new("status", words))),
        )
    }

    /// For each build, whether it fails and whether it hangs. Making the input small must keep that.
    pub(super) fn manner(&self) -> [(bool, bool); 2] {
        self.ends.map(|it| (it.is_failure(), it == End::Hung))
    }

    pub(super) fn is_hang(&self) -> bool {
        self.ends.contains(&End::Hung)
    }
}

impl Aspect {
    pub(crate) fn new(what: impl Into<String>, [old, new]: [String; 2]) -> Self {
        let what = what.into();
        Self { what, old, new }
    }

    /// Of two values on one line each. Long ones are shown around the place where they part.
    pub(crate) fn of_values(what: impl Into<String>, sides: [String; 2]) -> Self {
        let same = sides[0]
            .chars()
            .zip(sides[1].chars())
            .take_while(|(a, b)| a == b)
            .count();
        let skipped = if same > WIDTH / 2 { same - LEAD } else { 0 };
        let excerpt = |text: String| {
            let [before, after] = [skipped > 0, text.chars().count() > skipped + WIDTH]
                .map(|it| if it { "…" } else { "" });
            format!(
                "{before}{}{after}",
                String::from_iter(text.chars().skip(skipped).take(WIDTH))
            )
        };
        Self::new(what, sides.map(excerpt))
    }

    /// Of two texts, from the line at `first` to the last that differs, as far as there is room.
    pub(crate) fn of_lines(what: &str, sides: [&[&[u8]]; 2], first: usize) -> Self {
        let [old, new] = sides.map(|it| &it[first.min(it.len())..]);
        let alike = |(a, b): &(&&[u8], &&[u8])| a == b;
        let tail = old
            .iter()
            .rev()
            .zip(new.iter().rev())
            .take_while(alike)
            .count();
        let starts = old.first().zip(new.first());
        let column = starts.map_or(0, |(a, b)| {
            a.iter().zip(*b).take_while(|(a, b)| a == b).count()
        });
        let skipped = if column > 2 * LEAD { column - LEAD } else { 0 };
        let excerpt = |lines: &[&[u8]]| {
            let lines = &lines[..lines.len() - tail];
            let mut shown = Vec::from_iter(lines.iter().take(LINES).zip(0..).map(|(line, at)| {
                match if at == 0 { skipped } else { 0 } {
                    0 => legible_line(line),
                    skipped => format!("…{}", legible_line(&line[skipped..])),
                }
            }));
            shown.extend(
                (lines.len() > LINES).then(|| format!("(and {} more)", lines.len() - LINES)),
            );
            shown.extend(lines.is_empty().then(|| "(nothing)".to_owned()));
            shown.join("\n")
        };
        let what = match first {
            0 => what.to_owned(),
            _ => format!("{what}, from line {}", first + 1),
        };
        Self::new(what, [excerpt(old), excerpt(new)])
    }
}

fn legible_line(line: &[u8]) -> String {
    match line.strip_suffix(b"\n") {
        Some(body) => legible(body, WIDTH),
        None => legible(line, WIDTH) + " (no line end)",
    }
}

/// Up to `most` bytes on one line, with escapes for all but printable ASCII.
pub(crate) fn legible(bytes: &[u8], most: usize) -> String {
    let piece = |&byte: &u8| match byte {
        b'"' | b'\'' => char::from(byte).to_string(),
        _ => byte.escape_ascii().to_string(),
    };
    let text = String::from_iter(bytes.iter().take(most).map(piece));
    if bytes.len() > most {
        text + "…"
    } else {
        text
    }
}
