//! Random encodings of every modelled instruction, against the real CPU.

use std::collections::BTreeMap;
use std::process::Command;

use iced_x86::{ConditionCode, Decoder, DecoderOptions, InstructionInfoFactory, Mnemonic, OpKind};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Random;

use super::rare::STACK;
use super::*;
use crate::solver::tests::{edgy, edgy_float};
use crate::term::{Format, Model, mask};

/// Where `fixtures/run_instruction.c` has its memory.
const MEMORY: u64 = 0x1000_0000;
const MEMORY_BYTES: usize = 256;
const CASES_OF_A_FORM: usize = 24;
/// Rounding has many more corners.
const CASES_OF_ARITHMETIC: usize = 50;
/// How many of x87's registers hold a number at the start.
const DEPTH: usize = 7;

struct TestBus<'a> {
    terms: &'a Terms,
    bytes: Vec<Term>,
    unknowns: Vec<Term>,
    faults: bool,
}

impl TestBus<'_> {
    fn offset(&mut self, address: Term, bytes: u8) -> usize {
        let offset = self.terms.sample(address).wrapping_sub(MEMORY) as usize;
        self.faults |= offset > MEMORY_BYTES - usize::from(bytes);
        offset.min(MEMORY_BYTES - 8)
    }
}

impl Bus for TestBus<'_> {
    fn load(&mut self, address: Term, bytes: u8) -> Term {
        let offset = self.offset(address, bytes);
        self.bytes[offset..][..bytes.into()]
            .iter()
            .copied()
            .reduce(|low, high| self.terms.concat(high, low))
            .unwrap()
    }

    fn store(&mut self, address: Term, value: Term) {
        let offset = self.offset(address, value.width() / 8);
        for byte in 0..value.width() / 8 {
            self.bytes[offset + usize::from(byte)] = self.terms.extract(value, 8 * byte, 8);
        }
    }

    fn require(&mut self, condition: Term) {
        self.faults |= self.terms.sample(condition) == 0;
    }

    fn unknown(&mut self, width: u8) -> Term {
        self.unknowns.push(self.terms.variable(width));
        self.unknowns[self.unknowns.len() - 1]
    }

    fn relocated(&mut self, address: u64) -> Term {
        Term::word(address)
    }

    fn thread_pointer(&mut self) -> Term {
        self.faults = true;
        Term::word(0)
    }
}

fn any_prefixes(random: &mut Random) -> Vec<u8> {
    let mut bytes: Vec<u8> = [&[][..], &[], &[0x66], &[0x66], &[0xf2], &[0xf3], &[0x67]]
        [random.random_range(0..7)]
    .to_vec();
    bytes.extend(
        random
            .random_bool(0.5)
            .then(|| random.random_range(0x40..0x50u8)),
    );
    let escapes = [
        &[][..],
        &[],
        &[0x0f],
        &[0x0f],
        &[0x0f],
        &[0x0f, 0x38],
        &[0x0f, 0x3a],
    ];
    bytes.extend(escapes[random.random_range(0..7)]);
    bytes
}

/// Instructions with no second source have all ones in its place.
fn any_vex_prefix(random: &mut Random) -> Vec<u8> {
    let source = if random.random() { 0x78 } else { 0 };
    vec![
        0xc4,
        random.random::<u8>() & 0xe0 | random.random_range(1..4),
        random.random::<u8>() | source,
    ]
}

fn any_encoding(random: &mut Random) -> (Instruction, Vec<u8>) {
    let mut bytes = match random.random_range(0..100) {
        0 => vec![random.random_range(0xd8..0xe0), random.random()],
        1..50 => any_vex_prefix(random),
        _ => any_prefixes(random),
    };
    bytes.extend([
        random.random::<u8>(),
        random.random::<u8>() | if random.random() { 0xc0 } else { 0 },
    ]);
    bytes.extend(
        edgy(random, 64)
            .to_le_bytes()
            .into_iter()
            .chain(edgy(random, 64).to_le_bytes()),
    );
    let instruction = Decoder::with_ip(64, &bytes, MEMORY + 0x1000, DecoderOptions::NONE).decode();
    bytes.truncate(instruction.len());
    bytes.resize(16, 0x90);
    (instruction, bytes)
}

fn any_word(random: &mut Random) -> u64 {
    match random.random_range(0..5) {
        0 => edgy_float(random, Format::of(64)),
        1 => edgy_float(random, Format::of(32)) << 32 | edgy_float(random, Format::of(32)),
        2 => edgy(random, 32) << 32 | edgy(random, 32),
        3 => edgy(random, 64),
        _ => random.random(),
    }
}

/// A number of x87, now and then of an encoding that it refuses.
fn any_extended(random: &mut Random) -> [u64; 2] {
    let around = [
        0,
        0x3fff,
        0x3fff,
        0x3fff + 62,
        0x3fff - 1022,
        0x3fff + 127,
        0x7fff,
    ][random.random_range(0..7)];
    let spread: i64 = [0, 2, 70][random.random_range(0..3)];
    let exponent = (around + random.random_range(-spread..=spread)).clamp(0, 0x7fff) as u64;
    let is_leading = (exponent != 0) == random.random_bool(0.95);
    let fraction = [
        any_word(random),
        random.random::<u64>() << random.random_range(0..64),
        0,
    ][random.random_range(0..5) / 2];
    [
        fraction & mask(63) | u64::from(is_leading) << 63,
        exponent | random.random_range(0..2) << 15,
    ]
}

/// Registers under which the instruction's accesses are likely to fall into the memory.
fn any_registers(random: &mut Random, instruction: &Instruction) -> [u64; 16] {
    let mut registers: [u64; 16] = std::array::from_fn(|_| any_word(random));
    for access in InstructionInfoFactory::new()
        .info(instruction)
        .used_memory()
    {
        if access.index().is_gpr() {
            registers[access.index().full_register().number()] = 16;
        }
        if access.base().is_gpr() {
            let address = MEMORY + 32 * random.random_range(1..5);
            let is_explicit = instruction.op_kinds().any(|kind| kind == OpKind::Memory);
            let displacement = if is_explicit {
                access.displacement()
            } else {
                0
            };
            registers[access.base().full_register().number()] = address.wrapping_sub(displacement);
        }
    }
    if instruction.is_string_instruction() {
        registers[RCX] = random.random_range(0..8);
    }
    if matches!(instruction.mnemonic(), Mnemonic::Div | Mnemonic::Idiv) {
        registers[RDX] = [0, 0, 1, u64::MAX][random.random_range(0..4)];
    }
    registers
}

/// The words of the fixture's `struct machine`, without its flags and its code.
fn words(cpu: &Cpu, bus: &mut TestBus) -> Vec<Term> {
    let memory =
        (0..MEMORY_BYTES as u64 / 8).map(|word| bus.load(Term::word(MEMORY + 8 * word), 8));
    let mut words = Vec::from_iter(
        cpu.registers
            .into_iter()
            .chain(cpu.vectors.into_iter().flatten())
            .chain(memory),
    );
    for place in 0..STACK + 8 {
        words.extend(
            cpu.rare
                .get(place)
                .unwrap_or_else(|| [bus.unknown(64), bus.unknown(64)]),
        );
    }
    words
}

struct Case {
    instruction: Instruction,
    input: Vec<u8>,
    /// What the model predicts, where it does.
    words: Vec<Option<u64>>,
    conditions: Vec<Option<u64>>,
}

fn conditions(terms: &Terms, flags: Flags) -> impl Iterator<Item = Option<Term>> {
    ConditionCode::values().map(move |code| flags.condition(terms, code))
}

/// Executes the instruction on a mix of constants and variables, so that rewriting is tested too.
fn predict(random: &mut Random, instruction: Instruction, code: &[u8]) -> Option<Case> {
    let terms = Terms::default();
    let value = |random: &mut Random, value| {
        if random.random_bool(0.3) {
            Term::word(value)
        } else {
            terms.sampled_variable(64, value)
        }
    };
    let rflags = random.random::<u64>() & 0x8c5;
    let mut word = || {
        let word = any_word(random);
        value(random, word)
    };
    let vectors = std::array::from_fn(|_| [word(), word()]);
    let memory = std::iter::repeat_with(word).take(MEMORY_BYTES / 8);
    let bytes = memory
        .flat_map(|word| [0, 1, 2, 3, 4, 5, 6, 7].map(|byte| terms.extract(word, 8 * byte, 8)));
    let mut bus = TestBus {
        terms: &terms,
        bytes: bytes.collect(),
        unknowns: Vec::new(),
        faults: false,
    };
    let registers = any_registers(random, &instruction).map(|register| value(random, register));
    let mut cpu = Cpu {
        registers,
        vectors,
        flags: Flags::from_register(rflags),
        rare: Rare::default(),
    };
    for (place, rare) in cpu
        .rare
        .all_mut()
        .iter_mut()
        .enumerate()
        .take(STACK + DEPTH)
    {
        let words = if place < STACK {
            [any_word(random), any_word(random)]
        } else {
            any_extended(random)
        };
        *rare = Some(words.map(|word| value(random, word)));
    }
    (0..instruction.op_count())
        .all(|it| instruction.op_register(it) != Register::ST7)
        .then_some(())?;

    let mut input: Vec<u8> = words(&cpu, &mut bus)
        .iter()
        .flat_map(|&word| terms.sample(word).to_le_bytes())
        .collect();
    input.splice(
        128..128,
        rflags.to_le_bytes().into_iter().chain(code.iter().copied()),
    );
    let is_aligned = instruction.memory_size().size() < 16
        || terms.sample(address(&terms, &mut cpu, &mut bus, &instruction))
            % instruction.memory_size().size() as u64
            == 0;
    (execute(&terms, &mut cpu, &mut bus, &instruction) == Flow::Next && !bus.faults && is_aligned)
        .then_some(())?;
    let words = words(&cpu, &mut bus);
    let mut otherwise = Model::default();
    bus.unknowns
        .iter()
        .for_each(|&unknown| otherwise.set(unknown, u64::MAX));
    let known =
        |term| Some(terms.sample(term)).filter(|&value| otherwise.evaluate(&terms, term) == value);
    let words = words.into_iter().map(known).collect();
    Some(Case {
        instruction,
        input,
        words,
        conditions: conditions(&terms, cpu.flags)
            .map(|condition| known(condition?))
            .collect(),
    })
}

fn run_on_cpu(cases: &[Case]) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let (program, input) = (folder.path().join("run"), folder.path().join("cases"));
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures/run_instruction.c");
    assert!(
        Command::new("gcc")
            .args([source, "-o"])
            .arg(&program)
            .status()
            .unwrap()
            .success()
    );
    std::fs::write(
        &input,
        cases
            .iter()
            .flat_map(|case| case.input.clone())
            .collect::<Vec<u8>>(),
    )
    .unwrap();
    let output = Command::new(program)
        .stdin(std::fs::File::open(input).unwrap())
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{} at {:?}",
        output.status,
        cases[output.stdout.len() / cases[0].input.len()]
            .instruction
            .code()
    );
    output.stdout
}

#[test]
fn every_modelled_instruction_does_what_the_cpu_does() {
    let mut random = Random::seed_from_u64(6);
    let (mut cases, mut tries) = (Vec::new(), BTreeMap::new());
    for _ in 0..3_000_000 {
        let (instruction, code) = any_encoding(&mut random);
        let (attempts, found) = tries.entry(instruction.code()).or_insert((0, 0));
        *attempts += 1;
        let wanted = match code[0] {
            0xd8..0xe0 => CASES_OF_ARITHMETIC,
            // AVX, which has many lanes and shares their models with SSE.
            0xc4 | 0xc5 if instruction.op0_register().is_vector_register() => CASES_OF_A_FORM / 6,
            _ => CASES_OF_A_FORM,
        };
        let is_promising = *found < wanted && *attempts < 12 + 12 * *found;
        if let Some(case) = (is_promising && !instruction.is_invalid())
            .then(|| predict(&mut random, instruction, &code))
            .flatten()
        {
            *found += 1;
            cases.push(case);
        }
    }
    let forms = tries.values().filter(|tries| tries.1 > 0).count();
    assert!(forms > 1300, "only {forms} forms were tested");
    let (terms, mut faults) = (Terms::default(), BTreeMap::new());
    for (case, output) in cases
        .iter()
        .zip(run_on_cpu(&cases).chunks(cases[0].input.len()))
    {
        let mut real: Vec<u64> = output
            .as_chunks()
            .0
            .iter()
            .map(|&word| u64::from_le_bytes(word))
            .collect();
        let flags = Flags::from_register(real[16]);
        real.drain(16..19);
        real.extend(conditions(&terms, flags).map(|condition| terms.sample(condition.unwrap())));
        for (index, (predicted, real)) in case
            .words
            .iter()
            .chain(&case.conditions)
            .zip(real)
            .enumerate()
        {
            if let Some(predicted) = predicted.filter(|&value| value != real) {
                let fault = format!("word {index} is {real:#x}, not {predicted:#x}");
                faults.entry(case.instruction.code()).or_insert(fault);
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}
