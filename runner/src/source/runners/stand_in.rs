//! A script that a runner starts in the place of each test, and that notes how it was started.
//!
//! That is how to learn a test's whole environment from a runner that has no way to print it.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use pathlode_tracer::process::{Environment, Invocation};

use super::interface::Request;
use crate::error::{Result, cannot};

/// What a shell is given with `-c`. The script is in the environment, so nothing needs quoting.
pub(super) const START: &str = r#"eval "$PATHLODE_STAND_IN_SCRIPT""#;
/// The start of the names of the variables that are ours.
pub(super) const PREFIX: &str = "PATHLODE_STAND_IN_";

/// A shell changes the environment that it passes on, but not the one that it got.
const NOTE: &str = r#"
note=$$
while test -e "$PATHLODE_STAND_IN_FOLDER/$note"; do note=$note.; done
{ printf '%s\0' "$#" "$@"; pwd -P; printf '\0'; /bin/cat /proc/$$/environ; } >"$PATHLODE_STAND_IN_FOLDER/$note" || exit 1
echo "$note" >>"$PATHLODE_STAND_IN_FOLDER/order"
"#;

/// How the runner started one test.
pub(super) struct Note {
    /// What the script has in `$note`.
    pub id: String,
    pub words: Vec<OsString>,
    pub folder: PathBuf,
    pub environment: Environment,
    /// Those of our variables, without their prefix.
    pub ours: Environment,
}

/// Gives `runner` the script. It runs `before` and `after` around the noting.
pub(super) fn provide(
    request: &Request,
    runner: &mut Command,
    before: &str,
    after: &str,
) -> Result<()> {
    let folder = request.scratch.join("notes");
    fs::create_dir(&folder).map_err(cannot("make", &folder))?;
    runner.env(format!("{PREFIX}FOLDER"), folder);
    runner.env(format!("{PREFIX}SCRIPT"), [before, NOTE, after].concat());
    Ok(())
}

/// In the order in which they were made.
pub(super) fn notes(request: &Request) -> Result<Vec<Note>> {
    let folder = request.scratch.join("notes");
    let order = fs::read_to_string(folder.join("order")).unwrap_or_default();
    let read = |id: &str| {
        let path = folder.join(id);
        let bytes = fs::read(&path).map_err(cannot("read", &path))?;
        parse(id, &bytes).ok_or_else(|| request.unreadable("the note of a test is cut short"))
    };
    order.lines().map(read).collect()
}

fn parse(id: &str, bytes: &[u8]) -> Option<Note> {
    let text = |bytes| OsStr::from_bytes(bytes).to_owned();
    let mut fields = bytes.split(|&byte| byte == 0);
    let count = str::from_utf8(fields.next()?).ok()?.parse().ok()?;
    let words = fields.by_ref().take(count).map(text).collect();
    let folder = text(fields.next()?.strip_suffix(b"\n")?).into();
    let (mut environment, mut ours) = (Environment::new(), Environment::new());
    for field in fields {
        let Some(at) = field.iter().position(|&byte| byte == b'=') else {
            continue;
        };
        match field[..at].strip_prefix(PREFIX.as_bytes()) {
            Some(name) => ours.insert(text(name), text(&field[at + 1..])),
            None => environment.insert(text(&field[..at]), text(&field[at + 1..])),
        };
    }
    Some(Note {
        id: id.to_owned(),
        words,
        folder,
        environment,
        ours,
    })
}

impl Note {
    /// For a runner that gave the stand-in the test's own command.
    pub(super) fn invocation(self) -> Invocation {
        let mut words = self.words.into_iter();
        Invocation {
            program: words.next().unwrap_or_default().into(),
            arguments: words.collect(),
            folder: self.folder,
            environment: Arc::new(self.environment),
            ..Invocation::default()
        }
    }
}
