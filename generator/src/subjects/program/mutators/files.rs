//! Changes to which files a program is given: more of them, other names, folders and links.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use pathlode_tracer::format::{Input, InputKind};
use rand::RngExt;
use rand::seq::IteratorRandom;

use super::{Dictionary, pick};
use crate::Random;
use crate::subjects::program::input::{Part, ProgramInput, is_harmless};

const MAX_PARTS: usize = 8;
const LONGEST_NAME: usize = 100;
const MODES: [u32; 4] = [0o400, 0o600, 0o755, 0o1644];

pub(super) fn mutate(input: &mut ProgramInput, dictionary: &Dictionary, random: &mut Random) {
    let chosen = input.data_parts().choose(random);
    let data = chosen
        .map(|part| input.parts[part].bytes.clone())
        .unwrap_or_default();
    let file = chosen.filter(|&part| !input.parts[part].is_stdin());
    let Some(name) = fresh_name(input, file, dictionary, random) else {
        return;
    };
    let new = |kind, path: &Path, bytes| Part {
        about: Arc::new(Input {
            kind,
            ..Input::file(path, Vec::new())
        }),
        bytes,
    };
    match (random.random_range(0..16), file) {
        (0..4, Some(file)) => rename(input, file, name),
        (4, Some(file)) => {
            let about = Arc::make_mut(&mut input.parts[file].about);
            about.mode = pick(MODES, random);
            about.modified =
                UNIX_EPOCH + Duration::from_secs(random.random_range(0..3) * 2_100_000_000);
        }
        (5 | 6, _) => {
            let kind = if random.random() {
                InputKind::StdinPipe
            } else {
                InputKind::StdinFile
            };
            input.parts.retain(|part| !part.is_stdin());
            input.parts.insert(0, new(kind, Path::new(""), data));
        }
        _ if input.parts.len() >= MAX_PARTS => {}
        // A file that no argument names may be in the way of an output, or be found by its suffix.
        (7 | 8, _) => input.parts.push(new(InputKind::File, &name, data)),
        (9, Some(file)) => {
            let target = Arc::new(input.parts[file].path().as_os_str().as_bytes().to_vec());
            add_operand(input, new(InputKind::Symlink, &name, target));
        }
        (9 | 10, _) => {
            let inner = file
                .and_then(|file| input.parts[file].path().file_name())
                .unwrap_or("a".as_ref());
            let inner = new(InputKind::File, &name.join(inner), data);
            add_operand(input, new(InputKind::Folder, &name, Arc::default()));
            input.parts.push(inner);
        }
        _ => add_operand(input, new(InputKind::File, &name, data)),
    }
}

fn add_operand(input: &mut ProgramInput, part: Part) {
    Arc::make_mut(&mut input.arguments).push(part.path().into());
    input.parts.push(part);
}

/// Gives a file another name, also in the arguments.
fn rename(input: &mut ProgramInput, file: usize, name: PathBuf) {
    let old = std::mem::replace(
        &mut Arc::make_mut(&mut input.parts[file].about).path,
        name.clone(),
    );
    for argument in Arc::make_mut(&mut input.arguments)
        .iter_mut()
        .filter(|argument| **argument == old)
    {
        *argument = name.clone().into();
    }
}

/// A name that no part has or lies beneath. It is often another file's, with a suffix more or less.
fn fresh_name(
    input: &ProgramInput,
    like: Option<usize>,
    dictionary: &Dictionary,
    random: &mut Random,
) -> Option<PathBuf> {
    let letter = [random.random_range(b'a'..=b'd')];
    let model = like
        .and_then(|part| input.parts[part].path().file_name())
        .map_or(&letter[..], OsStr::as_bytes);
    let suffix = (0..16)
        .map(|_| dictionary.word(random))
        .find(|word| word.starts_with(b"."));
    let name = match (random.random_range(0..8), suffix) {
        (0..3, Some(suffix)) => [model, suffix].concat(),
        (3, Some(suffix)) => [&letter, suffix].concat(),
        (4, _) => Path::new(OsStr::from_bytes(model))
            .file_stem()?
            .as_bytes()
            .to_vec(),
        (5, _) => [model, dictionary.word(random)].concat(),
        _ => letter.to_vec(),
    };
    let is_usable =
        is_harmless(&name) && name.len() <= LONGEST_NAME && name.first()?.is_ascii_alphanumeric();
    let name = PathBuf::from(OsStr::from_bytes(&name));
    // A suite may be checked out where letter case does not count.
    let clashes = |part: &Part| {
        part.path()
            .iter()
            .next()
            .is_some_and(|first| first.eq_ignore_ascii_case(&name))
    };
    (is_usable && !input.parts.iter().any(clashes)).then_some(name)
}
