//! Learns a program's options from what it hands to `getopt`, `getopt_long` or `argp_parse`, and
//! from its strings.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStringExt;
use std::time::Duration;

use pathlode_binary::address::{FileAddress, ProcessAddress};
use pathlode_tracer::process::{Memory, Tracee};

use super::Dictionary;
use crate::Result;
use crate::model::Model;
use crate::subjects::program::ProgramInput;
use crate::subjects::program::executor::Fresh;

/// gnulib's replacements begin with `rpl_`.
const PARSERS: [&str; 9] = [
    "getopt",
    "__posix_getopt",
    "rpl_getopt",
    "getopt_long",
    "rpl_getopt_long",
    "getopt_long_only",
    "rpl_getopt_long_only",
    "argp_parse",
    "rpl_argp_parse",
];
const MAX_CALLS: usize = 16;
const MAX_ENTRIES: u64 = 2000;
const DEEPEST_ARGP: u32 = 4;
const TIME_TO_PARSER: Duration = Duration::from_secs(2);

/// One spelling of an option.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct KnownOption {
    /// With its dashes.
    pub name: Vec<u8>,
    pub value: Value,
}

/// Whether an option takes a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Value {
    No,
    Required,
    /// Only in the same argument.
    Optional,
    Unknown,
}

type Found = BTreeMap<Vec<u8>, Value>;

/// Runs the program on `input` up to each call of a parser, and reads that call's arguments.
pub(crate) fn learn(
    model: &Model,
    fresh: &mut Fresh,
    input: &ProgramInput,
    dictionary: &Dictionary,
) -> Result<Vec<KnownOption>> {
    let mut found = Found::new();
    for (call, parser) in model.calls_of(&PARSERS).take(MAX_CALLS) {
        fresh.inspect(input, TIME_TO_PARSER, |tracee| {
            read_call(model, tracee, call, parser, &mut found)
        })?;
    }
    // A program that parses by hand, or only after a subcommand, still holds its options as text.
    if found.is_empty() {
        let is_option =
            |text: &&[u8]| text.starts_with(b"-") && text.iter().any(u8::is_ascii_alphanumeric);
        found.extend(
            dictionary
                .texts()
                .filter(is_option)
                .map(|text| (text.to_vec(), Value::Unknown)),
        );
    }
    Ok(found
        .into_iter()
        .map(|(name, value)| KnownOption { name, value })
        .collect())
}

fn read_call(
    model: &Model,
    tracee: &mut Tracee,
    call: FileAddress,
    parser: &str,
    found: &mut Found,
) -> Option<()> {
    let bias = tracee.memory().bias_of_executable(model.binary().entry());
    if tracee.run_to(bias.to_process(call)).ok()?.is_some() {
        return None;
    }
    let (registers, memory) = (tracee.registers().ok()?, tracee.memory());
    if parser.ends_with("argp_parse") {
        found.extend(["--help", "--usage", "--version"].map(|name| (name.into(), Value::No)));
        return read_argp(memory, registers.rdi, 0, found);
    }
    read_letters(&text(memory, registers.rdx)?, found);
    parser
        .contains("long")
        .then(|| read_long_options(memory, registers.rcx, found))?
}

fn text(memory: &Memory, address: u64) -> Option<Vec<u8>> {
    Some(
        memory
            .read_path(ProcessAddress(address))?
            .into_os_string()
            .into_vec(),
    )
}

fn word(memory: &Memory, address: u64) -> Option<u64> {
    memory.read_word(ProcessAddress(address)).ok()
}

/// getopt(3)'s option string.
fn read_letters(letters: &[u8], found: &mut Found) {
    for (at, &letter) in letters
        .iter()
        .enumerate()
        .filter(|(_, letter)| !b":;+-".contains(letter))
    {
        let value = match letters[at + 1..] {
            [b':', b':', ..] => Value::Optional,
            [b':', ..] => Value::Required,
            _ => Value::No,
        };
        found.insert(vec![b'-', letter], value);
    }
}

/// An array of `struct option`: name, has_arg, flag, val.
fn read_long_options(memory: &Memory, table: u64, found: &mut Found) -> Option<()> {
    for entry in (0..MAX_ENTRIES).map(|index| table.wrapping_add(32 * index)) {
        let name = text(memory, word(memory, entry)?)?;
        let value = match word(memory, entry + 8)? as u32 {
            0 => Value::No,
            1 => Value::Required,
            _ => Value::Optional,
        };
        found.insert([b"--", &name[..]].concat(), value);
    }
    Some(())
}

/// A `struct argp`: its options (name, key, arg, flags, doc, group), and at offset 32 its children.
fn read_argp(memory: &Memory, argp: u64, depth: u32, found: &mut Found) -> Option<()> {
    const ARG_OPTIONAL: u64 = 1;
    const ALIAS: u64 = 4;
    const DOC: u64 = 8;
    let table = word(memory, argp)?;
    let mut value = Value::No;
    for entry in (0..MAX_ENTRIES)
        .filter(|_| table != 0)
        .map(|index| table.wrapping_add(48 * index))
    {
        let field = |index: u64| word(memory, entry.wrapping_add(8 * index));
        let (name, key, flags) = (field(0)?, field(1)? as u32, field(3)?);
        if name == 0 && key == 0 && field(4)? == 0 && field(5)? as u32 == 0 {
            break;
        }
        value = match field(2)? {
            _ if flags & ALIAS != 0 => value,
            0 => Value::No,
            _ if flags & ARG_OPTIONAL != 0 => Value::Optional,
            _ => Value::Required,
        };
        if flags & DOC == 0 {
            found.extend(text(memory, name).map(|name| ([b"--", &name[..]].concat(), value)));
            let letter = u8::try_from(key).ok().filter(u8::is_ascii_graphic);
            found.extend(letter.map(|letter| (vec![b'-', letter], value)));
        }
    }
    let children = word(memory, argp + 32).filter(|_| depth < DEEPEST_ARGP)?;
    for entry in (0..MAX_ENTRIES).map(|index| children.wrapping_add(32 * index)) {
        read_argp(
            memory,
            word(memory, entry).filter(|&child| child != 0)?,
            depth + 1,
            found,
        );
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colons_say_which_letters_take_a_value() {
        let mut found = Found::new();
        read_letters(b"+:ab:c::", &mut found);
        let expected = [
            ("-a", Value::No),
            ("-b", Value::Required),
            ("-c", Value::Optional),
        ];
        assert_eq!(
            found,
            expected.map(|(name, value)| (name.into(), value)).into()
        );
    }
}
