//! Finds the places in an argument where a path may stand.

use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::path::as_path;

/// Every path that an argument may name: itself, the value of `--option=PATH`, `-fPATH`,
/// `name=PATH` or `@PATH`, and each item of such a value that is a list with `,` or `:`.
pub fn named_paths(argument: &OsStr) -> Vec<&Path> {
    let bytes = argument.as_bytes();
    let values = value_starts(bytes)
        .into_iter()
        .map(|start| start..bytes.len());
    let places = values.flat_map(|value| [value.clone()].into_iter().chain(items(bytes, value)));
    let mut paths: Vec<_> = places.map(|place| as_path(&bytes[place])).collect();
    paths.retain(|path| !path.as_os_str().is_empty());
    paths.dedup();
    paths
}

/// Where the argument's value may start, the whole argument first.
fn value_starts(argument: &[u8]) -> Vec<usize> {
    let mut starts = vec![0];
    match argument {
        [b'-', letters @ ..] => {
            let count = letters
                .iter()
                .take_while(|byte| byte.is_ascii_alphanumeric())
                .count();
            starts.extend(2..=count + 1);
        }
        [b'@', ..] => starts.push(1),
        _ => {}
    }
    starts.extend(after_equals(argument));
    starts
}

fn after_equals(argument: &[u8]) -> Option<usize> {
    let first = argument.iter().position(|byte| b"=/".contains(byte))?;
    (argument[first] == b'=').then_some(first + 1)
}

/// The start of the value, judged by the argument's form alone.
fn likely_start(argument: &[u8]) -> usize {
    let short_option = matches!(argument, [b'-', _, b'/' | b'.', ..]);
    let last = value_starts(argument).pop().unwrap_or(0);
    match &argument[last..] {
        _ if short_option => 2,
        // In `-Iinclude/lib` the letters are more likely a folder than a run of options.
        [b'/', rest @ ..] if argument[last.saturating_sub(1)].is_ascii_alphanumeric() => {
            if last <= 4 && rest.contains(&b'/') {
                last
            } else {
                2
            }
        }
        _ => last,
    }
}

fn items(argument: &[u8], value: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let mut start = value.start;
    let parts = argument[value].split(|byte| b",:".contains(byte));
    parts.map(move |item| {
        let place = start..start + item.len();
        start = place.end + 1;
        place
    })
}

/// The one reading of the argument that is most likely, given the paths that are known to be used.
pub(super) fn path_places(argument: &[u8], is_known: impl Fn(&Path) -> bool) -> Vec<Range<usize>> {
    let known = |&start: &usize| start < argument.len() && is_known(as_path(&argument[start..]));
    match value_starts(argument).into_iter().find(known) {
        Some(start) => std::iter::once(start..argument.len()).collect(),
        None if argument.windows(3).any(|part| part == b"://") => Vec::new(),
        None => items(argument, likely_start(argument)..argument.len()).collect(),
    }
}
