use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::path::Component;

use proptest::collection::vec;
use proptest::prelude::*;

use super::options::Value;
use super::*;
use crate::random::{seeded_cases, stream};
use crate::subjects::bytes::buffer::Buffered;

fn stdin(bytes: &[u8]) -> ProgramInput {
    ProgramInput::default().with_main_data(bytes.to_vec())
}

/// Its dictionary tempts it to leave the folder, and to talk to a shell.
fn mutator(varies_arguments: bool) -> Mutator {
    let mut dictionary = Dictionary::default();
    for token in ["../x", "/etc", "$(x)", ".gz", ".", "key"] {
        dictionary.learn(token.as_bytes());
    }
    let option = |(name, value): (&str, Value)| KnownOption {
        name: name.into(),
        value,
    };
    let options = [("-v", Value::No), ("--out", Value::Required)].map(option);
    Mutator {
        dictionary,
        grammar: Grammar::default(),
        leads: Leads::default(),
        varied: Varied {
            arguments: varies_arguments,
            ..Varied::default()
        },
        shapes: vec![stdin(b"")],
        options: varies_arguments.then(|| options.to_vec()),
    }
}

/// An input after a few generations of mutation and crossover.
fn evolved(mutator: &Mutator, mut input: ProgramInput, seed: u64) -> ProgramInput {
    let random = &mut stream(seed, "test");
    for _ in 0..12 {
        mutator.mutate(&mut input, random);
        input = mutator.crossover(&input, &mutator.random(random), random);
        input = input.truncated(64);
    }
    input
}

proptest! {
    #![proptest_config(seeded_cases(128))]

    #[test]
    fn a_seed_decides_the_result(seed: u64, data: Vec<u8>) {
        let evolve = || evolved(&mutator(true), stdin(&data), seed).fingerprint();
        prop_assert_eq!(evolve(), evolve());
    }

    #[test]
    fn fixed_arguments_and_files_stay_and_the_parent_is_untouched(seed: u64, data: Vec<u8>) {
        let mut parent = stdin(&data);
        parent.arguments = Arc::new(vec!["-x".into()]);
        let child = evolved(&mutator(false), parent.clone(), seed);
        prop_assert_eq!(&*parent.parts[0].bytes, &data);
        prop_assert_ne!(&child, &parent);
        prop_assert_eq!(child.truncated(0), parent.truncated(0));
    }

    #[test]
    fn varied_arguments_and_files_stay_within_the_folder(seed: u64) {
        let input = evolved(&mutator(true), stdin(b"int a;"), seed);
        for word in input.arguments.iter().map(|word| word.as_bytes()) {
            prop_assert!(!word.iter().any(|byte| b"/$`;\0".contains(byte)), "{:?}", input);
            prop_assert!(!word.windows(2).any(|pair| pair == b".."));
        }
        let paths: BTreeSet<_> = input.parts.iter().map(|part| part.path()).collect();
        prop_assert_eq!(paths.len(), input.parts.len());
        prop_assert!(paths.iter().flat_map(|path| path.components()).all(|it| matches!(it, Component::Normal(_))));
        prop_assert!(input.parts.iter().skip(1).all(|part| !part.is_stdin()));
    }

    #[test]
    fn a_crossover_holds_nothing_but_its_parents_bytes(seed: u64, first in "[a-m \n]{0,40}", second in "[n-z]{0,40}") {
        let child = bytes::splice(first.as_bytes(), second.as_bytes(), &mut stream(seed, "test"));
        let (own, other): (Vec<u8>, Vec<u8>) = child.iter().partition(|&&byte| byte < b'n');
        prop_assert!(first.as_bytes().starts_with(&own));
        prop_assert!(second.contains(str::from_utf8(&other).unwrap()));
    }

    #[test]
    fn every_simpler_input_is_smaller(seed: u64, data: Vec<u8>, arguments_vary: bool) {
        let input = evolved(&mutator(true), stdin(&data), seed);
        // Blocks of each power of two, each with up to two length fields.
        let most = 9 * input.size() + 64;
        let candidates: Vec<_> = mutator(arguments_vary).simpler(&input).take(most + 1).collect();
        prop_assert!(candidates.len() <= most);
        for candidate in candidates {
            prop_assert!(candidate.size() < input.size());
            prop_assert!(arguments_vary || candidate.truncated(0) == input.truncated(0));
        }
    }

    #[test]
    fn shrinking_leaves_only_the_bytes_that_matter(noise in vec("[a-z]{0,30}", 3)) {
        let matters = |input: &ProgramInput| input.parts[0].bytes.iter().filter(|&&byte| byte == b'~').count() == 2;
        let mut input = stdin(noise.join("~").as_bytes());
        while let Some(smaller) = mutator(false).simpler(&input).find(matters) {
            input = smaller;
        }
        prop_assert_eq!(&input.parts[0].bytes[..], b"~~");
    }
}

#[test]
fn data_at_the_limit_of_length_grows_no_further() {
    let (mutator, random) = (mutator(false), &mut stream(1, "test"));
    let long = stdin(&[b'a'; 128 << 10]);
    for _ in 0..200 {
        let mut child = mutator.crossover(&long, &long, random);
        mutator.mutate(&mut child, random);
        assert!(child.size() <= long.size());
    }
}

#[test]
fn a_cut_is_also_tried_with_its_length_field_repaired() {
    let mut candidates = mutator(false).simpler(&stdin(b"\x04abcd"));
    assert!(candidates.any(|input| input.parts[0].bytes[..] == *b"\x02ab"));
}
