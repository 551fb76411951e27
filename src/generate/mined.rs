//! Finds the mined runs to search from.

use std::io::{self, BufRead};
use std::os::fd::AsFd;
use std::path::Path;

use anyhow::{Result, bail};
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::stat::{SFlag, fstat};
use pathlode_binary::Binary;
use pathlode_miner::Mined;

use crate::console::{Console, counted};

const DEFAULT_FOLDER: &str = "mined";
/// A pipe that stays silent for this many milliseconds is worth a word.
const SILENCE: u16 = 1000;

pub(super) fn default_folder() -> &'static Path {
    Path::new(DEFAULT_FOLDER)
}

/// The mined runs that the command line names, or else stdin, or else the default folder.
pub(super) fn find(source: Option<&Path>, console: &Console) -> Result<Mined> {
    let default = default_folder();
    let (mined, place) = match source {
        Some(path) if path.is_file() => {
            if Binary::open(path).is_ok()
                || path.extension().is_some_and(|extension| extension == "c")
            {
                let path = path.display();
                bail!(
                    "{path} is no mined folder: write `generate -- {path}` for a program, or add --function NAME"
                );
            }
            (
                Mined::from_selection(std::fs::File::open(path)?, path, default)?,
                path.display().to_string(),
            )
        }
        Some(folder) => (Mined::open(folder)?, folder.display().to_string()),
        None if stdin_has_data(console)? => (
            Mined::from_selection(io::stdin().lock(), Path::new("stdin"), default)?,
            "stdin".to_owned(),
        ),
        None => (Mined::open(default)?, format!("./{DEFAULT_FOLDER}")),
    };
    console.note(format!(
        "Read {} from {place}",
        counted(mined.runs.len(), "mined run")
    ));
    Ok(mined)
}

fn stdin_has_data(console: &Console) -> Result<bool> {
    let stdin = io::stdin();
    let kind = fstat(stdin.as_fd())
        .map(|status| SFlag::from_bits_truncate(status.st_mode) & SFlag::S_IFMT);
    if !matches!(kind, Ok(SFlag::S_IFIFO | SFlag::S_IFREG)) {
        return Ok(false);
    }
    if poll(
        &mut [PollFd::new(stdin.as_fd(), PollFlags::POLLIN)],
        SILENCE,
    ) == Ok(0)
    {
        console
            .note("Waiting for `mine`'s output on stdin; name a mined folder to read that instead");
    }
    Ok(!stdin.lock().fill_buf()?.is_empty())
}
