//! Measures what a confined command uses, from /proc and its scratch folder.
//!
//! Processes and files come and go while they are counted, so what cannot be read counts as 0.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::unistd::{Pid, getpgid};

use super::group::Group;
use super::{Breach, Limits};

/// Even an empty file takes an inode, of which a disk has only so many.
const SMALLEST_FILE: u64 = 4096;

/// The limit that `group` has passed, if any.
pub(super) fn breach(group: &Group, scratch: &Path, limits: &Limits) -> Option<Breach> {
    if limits
        .time
        .is_some_and(|time| group.started.elapsed() > time)
    {
        return Some(Breach::Time);
    }
    let members = members(group.id);
    let statuses = read_each(&members, "status");
    if total(&statuses, &["Threads"]) > limits.tasks {
        return Some(Breach::Tasks);
    }
    // The first sum is cheap, but counts a page once for each process that shares it.
    let kilobytes = limits.memory / 1024;
    if total(&statuses, &["RssAnon", "RssShmem", "VmSwap"]) > kilobytes
        && total(&read_each(&members, "smaps_rollup"), &["Pss", "SwapPss"]) > kilobytes
    {
        return Some(Breach::Memory);
    }
    let left = limits.disk.checked_sub(unnamed_bytes(&members));
    (!left.is_some_and(|left| fits(scratch, left))).then_some(Breach::Disk)
}

/// The /proc folder of each process in the group.
fn members(group: Pid) -> Vec<PathBuf> {
    let is_member = |entry: &fs::DirEntry| {
        let process = entry
            .file_name()
            .to_str()
            .and_then(|name| name.parse().ok());
        process.is_some_and(|process| getpgid(Some(Pid::from_raw(process))) == Ok(group))
    };
    let members = entries(Path::new("/proc")).filter(is_member);
    members.map(|entry| entry.path()).collect()
}

fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

fn read_each(members: &[PathBuf], file: &str) -> String {
    let texts = members
        .iter()
        .flat_map(|member| fs::read(member.join(file)));
    String::from_utf8_lossy(&texts.flatten().collect::<Vec<u8>>()).into_owned()
}

/// Adds up the lines of the form `Name: 123 kB` that have one of these names.
fn total(text: &str, names: &[&str]) -> u64 {
    text.lines()
        .filter_map(|line| line.split_once(':'))
        .filter(|(name, _)| names.contains(name))
        .filter_map(|(_, value)| value.split_whitespace().next()?.parse::<u64>().ok())
        .sum()
}

/// The space in open files that were deleted, or live in memory.
fn unnamed_bytes(members: &[PathBuf]) -> u64 {
    let files: HashMap<_, _> = members
        .iter()
        .flat_map(|member| entries(&member.join("fd")))
        .flat_map(|descriptor| fs::metadata(descriptor.path()))
        .filter(|file| file.is_file() && file.nlink() == 0)
        .map(|file| ((file.dev(), file.ino()), space(&file)))
        .collect();
    files.values().sum()
}

fn space(file: &Metadata) -> u64 {
    (file.blocks() * 512).max(SMALLEST_FILE)
}

/// Whether all beneath `scratch` takes at most `allowed` bytes.
fn fits(scratch: &Path, allowed: u64) -> bool {
    let mut used = 0;
    let mut folders = vec![scratch.to_owned()];
    while let Some(folder) = folders.pop() {
        let listing = match fs::read_dir(folder) {
            Ok(listing) => listing,
            Err(error) if error.kind() == ErrorKind::InvalidFilename => return false,
            Err(_) => continue,
        };
        for entry in listing.flatten() {
            let Ok(file) = entry.metadata() else { continue };
            used += space(&file);
            if used > allowed {
                return false;
            }
            if file.is_dir() {
                folders.push(entry.path());
            }
        }
    }
    true
}
