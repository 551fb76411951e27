//! Each summary, on random text made of variables, against glibc.

use std::process::Command;

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Random;

use super::*;

const START: u64 = 0x1000;
const SECOND: u64 = 64;

/// Each function with its arguments in C. `a` and `b` are strings in one
/// buffer, and `end` is a pointer at its end.
const CALLS: &str = "strlen a;strnlen a,n;strcmp a,b;strncmp a,b,n;strcasecmp a,b;strncasecmp a,b,n;memcmp a,b,n;\
    strchr a,c;strrchr a,c;memchr a,c,n;strspn a,b;strcspn a,b;strpbrk a,b;strstr a,b;memcpy a,b,n;memset a,c,n;\
    strcpy a,b;stpcpy a,b;strncpy a,b,n;strtol a,end,10;strtoul a,end,16;strtol a,end,0;strtol a,0,7;atoi a;\
    tolower c;toupper c;isalpha c;isspace c;ispunct c;isxdigit c;isprint c;htonl c;abs c";

struct Buffer<'a> {
    terms: &'a Terms,
    bytes: Vec<Term>,
    is_inexact: bool,
}

impl Bus for Buffer<'_> {
    fn load(&mut self, address: Term, bytes: u8) -> Term {
        let offset = (self.terms.sample(address) - START) as usize;
        self.bytes[offset..][..bytes.into()]
            .iter()
            .copied()
            .reduce(|low, high| self.terms.concat(high, low))
            .unwrap()
    }

    fn store(&mut self, address: Term, value: Term) {
        let offset = (self.terms.sample(address) - START) as usize;
        for byte in 0..value.width() / 8 {
            self.bytes[offset + usize::from(byte)] = self.terms.extract(value, 8 * byte, 8);
        }
    }

    fn require(&mut self, _: Term) {
        unreachable!("a summary cannot crash")
    }

    fn unknown(&mut self, _: u8) -> Term {
        unreachable!("these summaries are exact")
    }

    fn relocated(&mut self, _: u64) -> Term {
        unreachable!("a summary has no code")
    }

    fn thread_pointer(&mut self) -> Term {
        unreachable!("a summary has no thread")
    }
}

impl Library for Buffer<'_> {
    fn bound(&mut self, _: Term, limit: u64) -> Option<u64> {
        Some(limit.min(16))
    }

    fn approximate(&mut self, when: Term, likely: Term) -> Term {
        self.is_inexact |= self.terms.sample(when) == 1;
        likely
    }

    fn unspecified(&mut self, usual: Term) -> Term {
        usual
    }

    fn is_valid(&mut self, _: Term) -> bool {
        true
    }

    fn allocate(&mut self) -> Option<Term> {
        None
    }

    fn set_errno(&mut self) {}
}

/// A C statement that makes one random call and exits if it differs from the summary.
fn check(random: &mut Random, call: &str) -> Option<String> {
    let (name, parameters) = call.split_once(' ')?;
    let terms = Terms::default();
    let alphabet = *[&b"aAb"[..], b"01789", b" \t-+019xXfg\xe9"].choose(random)?;
    let mut initial = [0u8; 128];
    for start in [0, SECOND as usize] {
        initial[start..][..random.random_range(0..7)]
            .fill_with(|| *alphabet.choose(random).unwrap());
    }
    let needs_known_set = matches!(name, "strspn" | "strcspn" | "strpbrk" | "strstr");
    let byte = |(offset, &byte): (u64, &u8)| match needs_known_set && offset >= SECOND {
        true => Term::constant(byte.into(), 8),
        false => terms.sampled_variable(8, byte.into()),
    };
    let mut buffer = Buffer {
        terms: &terms,
        bytes: (0..).zip(&initial).map(byte).collect(),
        is_inexact: false,
    };
    let (n, c) = (
        random.random_range(0..8),
        [0, *alphabet.choose(random)?, random.random()]
            .choose(random)
            .copied()?,
    );
    let argument = |parameter: &str| match parameter {
        "a" => Term::word(START),
        "b" => Term::word(START + SECOND),
        "end" => Term::word(START + 120),
        "n" => terms.sampled_variable(64, n),
        "c" => terms.sampled_variable(64, c.into()),
        number => Term::word(number.parse().unwrap_or(0)),
    };
    let arguments =
        std::array::from_fn(|index| argument(parameters.split(',').nth(index).unwrap_or("0")));
    let result = terms.sample(summarise(&terms, &mut buffer, name, arguments).expect(name));
    let text = |bytes: &mut dyn Iterator<Item = u64>| {
        bytes.map(|byte| format!("\\{byte:o}")).collect::<String>()
    };
    let (before, after) = (
        text(&mut initial.iter().map(|&byte| byte.into())),
        text(&mut buffer.bytes.iter().map(|&byte| terms.sample(byte))),
    );
    (!buffer.is_inexact).then(|| {
        format!("CHECK({name}, ({parameters}), {n}, {c}, \"{before}\", {result}ul, \"{after}\");\n")
    })
}

#[test]
fn summaries_and_character_tables_agree_with_glibc() {
    let mut random = Random::seed_from_u64(2);
    let calls = CALLS.split(';').flat_map(|call| [call; 25]);
    let mut checks: String = calls.filter_map(|call| check(&mut random, call)).collect();
    for name in [
        "__ctype_b_loc",
        "__ctype_tolower_loc",
        "__ctype_toupper_loc",
    ] {
        let entries: Vec<String> = ctype_table(name)
            .unwrap()
            .0
            .iter()
            .map(u64::to_string)
            .collect();
        checks += &format!("CHECK_TABLE({name}, {});\n", entries.join(","));
    }
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("checks.h"), checks).unwrap();
    let source = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../fixtures/symbolic/check_summaries.c"
    );
    let compiled = Command::new("gcc")
        .args(["-fno-builtin", "-w", "-I.", source])
        .current_dir(&folder)
        .status();
    assert!(compiled.unwrap().success());
    let output = Command::new(folder.path().join("a.out")).output().unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stdout)
    );
}
