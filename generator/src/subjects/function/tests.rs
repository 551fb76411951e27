//! Tests of the parts that run nothing, on signatures that are read from compiled C.

use std::fmt::Write;
use std::process::Command;
use std::sync::Arc;

use rand::RngExt;
use rand::seq::IndexedRandom;

use super::input::{Input, Pointer, Vocabulary};
use super::signature::abi::{Passing, Register, Returning};
use super::signature::{Role, Signature};
use super::{InputSpecification, Interface, Source};
use crate::Random;
use crate::random::stream;

/// The signature of each function in `text` that `pattern` names.
fn signatures(text: &str, pattern: &str, arguments: &[&str]) -> Vec<Signature> {
    let folder = tempfile::tempdir().unwrap();
    let (path, patterns) = (folder.path().join("subject.c"), [pattern.to_owned()]);
    std::fs::write(&path, text).unwrap();
    let source = Source::open(&path, &patterns, compiler()).unwrap();
    let specification = InputSpecification {
        arguments: arguments.iter().map(|text| text.parse().unwrap()).collect(),
        stubs: Vec::new(),
    };
    let mut catalogue = source.catalogue().unwrap();
    let functions = source.functions(&patterns).unwrap().into_iter();
    let interfaces =
        functions.map(|id| Interface::new(&source, &mut catalogue, id, &specification));
    interfaces.map(|it| it.unwrap().signature).collect()
}

fn many_kinds() -> Arc<Signature> {
    let text = "
        struct node { struct node *next; int key; char *name; union { long n; short *p; } u; };
        int f(const char *text, short *values, int count, struct node *list, int *restrict six,
              const char *start, const char *end, double ratio, long double wide) { return 0; }";
    let arguments = ["six[6]=-3..9", "ratio=0.5..2", "list->key=10..20"];
    Arc::new(signatures(text, "f", &arguments).remove(0))
}

/// Holds an input of [`many_kinds`] against what its C and its `--arg`s say.
#[track_caller]
fn assert_valid(signature: &Signature, input: &Input) {
    let leaves = signature.leaves(input);
    let root = |name: &str| leaves.iter().find(|leaf| leaf.field.path == name).unwrap();
    let object = |name| match input.pointer(root(name)) {
        Pointer::To { object, .. } => Some(object),
        Pointer::Null => None,
        other => panic!("{name} is {other:?}"),
    };
    let number = |name| {
        root(name)
            .field
            .scalar()
            .unwrap()
            .real(input.get(root(name)))
    };
    if let Some(text) = object("text") {
        assert_eq!(signature.bytes_of(input, text).last(), Some(&0));
    }
    if let Some(values) = object("values") {
        assert_eq!(input.object(values).count as f64, number("count").max(0.0));
    }
    let (six, _) = signature
        .bytes_of(input, object("six").unwrap())
        .as_chunks();
    assert_eq!(six.len(), 6);
    assert!((six.iter()).all(|&bytes| (-3..=9).contains(&i32::from_le_bytes(bytes))));
    let (object, element) = object("start")
        .map(|at| (at, input.object(at).count))
        .unwrap();
    assert_eq!(input.pointer(root("end")), Pointer::To { object, element });
    assert!((0.5..=2.0).contains(&number("ratio")));
    for leaf in leaves.iter().filter(|leaf| leaf.field.path == ".key") {
        if signature.name(input, leaf) == "list->key" {
            assert!((10..=20).contains(&input.get(leaf)));
        }
    }
    for leaf in signature.pointers(input).filter(|it| !it.field.in_union) {
        match input.pointer(&leaf) {
            Pointer::To { object, .. } => assert!((1..input.object_count()).contains(&object)),
            other => assert_eq!(other, Pointer::Null),
        }
    }
}

#[test]
fn drawn_mutated_and_crossed_inputs_are_valid() {
    let (signature, random) = (many_kinds(), &mut stream(1, "mutators"));
    let vocabulary = Vocabulary {
        integers: vec![-1, 77, i64::MAX],
        reals: vec![1e300],
        words: vec![b"word".to_vec()],
    };
    let mut changed = 0;
    for _ in 0..200 {
        let (mut input, other) = (signature.random(random), signature.random(random));
        assert_valid(&signature, &input);
        for step in 0..30 {
            let before = input.clone();
            match step % 6 {
                0 => input = signature.crossover(&input, &other, random),
                1 => signature.redraw_one(&mut input, random),
                _ => signature.mutate(&mut input, &vocabulary, random),
            }
            assert_valid(&signature, &input);
            changed += usize::from(input != before);
        }
    }
    assert!(changed > 200 * 30 / 2, "{changed}");
}

#[test]
fn shrinking_ends_at_the_plainest_valid_input_that_is_accepted() {
    let (signature, random) = (many_kinds(), &mut stream(1, "shrinking"));
    let plainest = signature.complexity(&signature.plain_input());
    for _ in 0..20 {
        // A picky judge leads down a long way, and one that takes anything leads to the bottom.
        let mut input = signature.random(random);
        for share in [0.1, 1.0] {
            let mut steps = 0;
            loop {
                let mut candidates = signature.clone().simpler(input.clone());
                let Some(simpler) = candidates.find(|_| random.random_bool(share)) else {
                    break;
                };
                assert_valid(&signature, &simpler);
                assert!(signature.complexity(&simpler) < signature.complexity(&input));
                (input, steps) = (simpler, steps + 1);
                assert!(steps < 1000);
            }
        }
        assert!(signature.complexity(&input) <= plainest);
    }
}

fn random_type(random: &mut Random, depth: usize) -> String {
    let scalars = [
        "char", "short", "int", "long", "float", "float", "double", "void *",
    ];
    match random.random_range(0..24) {
        0 => return "long double".to_owned(),
        1..=16 if depth > 0 => {}
        1..=5 => {}
        _ => return (*scalars.choose(random).unwrap()).to_owned(),
    }
    let mut members = String::new();
    for index in 0..random.random_range(1..4) {
        members += &match random.random_range(0..8) {
            0 => format!("unsigned m{index} : {};", random.random_range(1..30)),
            1 => format!("{} m{index}[2];", scalars.choose(random).unwrap()),
            _ => format!("{} m{index};", random_type(random, 0)),
        };
    }
    let keyword = ["struct", "struct", "union"].choose(random).unwrap();
    format!("{keyword} {{ {members} }}")
}

/// Each byte of a register or a word of the stack holds the number of that place. The program
/// prints what arrives in each parameter, and what a caller takes for each result.
const PROBE: &str = r#"
    #include <stdio.h>
    #define ALL(n) (0x0101010101010101 * (n))
    #define SSE(n) ((union { long l; double d; }){ALL(20 + n)}.d)
    #define SHOW(v) for (int i = 0; i < sizeof v; i++) printf("%d ", ((unsigned char *)&v)[i]); puts("")
    static struct words { long w[200]; } stack;
    static char room[4096] __attribute__((aligned(256)));
    #define CALL(f) ((void (*)(char *, long, long, long, long, long, double, double, double, double,         double, double, double, double, struct words))f)(room + 10, ALL(11), ALL(12), ALL(13), ALL(14),         ALL(15), SSE(0), SSE(1), SSE(2), SSE(3), SSE(4), SSE(5), SSE(6), SSE(7), stack)
    __asm__(".text; give: mov $10, %eax; mov $11, %edx; mov $20, %ecx; movq %rcx, %xmm0;"
            "inc %ecx; movq %rcx, %xmm1; ret");
    static void give(void);
"#;

#[test]
fn parameters_and_results_go_where_the_compiler_has_them() {
    const FUNCTIONS: usize = 60;
    const PARAMETERS: usize = 10;
    let random = &mut stream(1, "abi");
    let (mut text, mut main) = (PROBE.to_owned(), String::new());
    for f in 0..FUNCTIONS {
        let (mut list, mut body) = (Vec::new(), String::new());
        for p in 0..PARAMETERS {
            writeln!(text, "typedef {} t{f}_{p};", random_type(random, 1)).unwrap();
            list.push(format!("t{f}_{p} p{p}"));
            body += &format!("SHOW(p{p}); ");
        }
        let list = list.join(", ");
        writeln!(text, "t{f}_0 take{f}({list}) {{ {body} }}").unwrap();
        main += &format!("CALL(take{f}); t{f}_0 r{f} = ((t{f}_0 (*)(void))code)(); SHOW(r{f});");
        main += "__asm__(\"fninit\");\n";
    }
    text += "int main(void) { void *code; __asm__(\"lea give(%%rip), %0\" : \"=r\"(code));";
    text += &format!("for (int i = 0; i < 200; i++) stack.w[i] = ALL(40ul + i); {main} }}");
    let folder = tempfile::tempdir().unwrap();
    let (path, program) = (folder.path().join("abi.c"), folder.path().join("abi"));
    std::fs::write(&path, &text).unwrap();
    compiler().compile(&path, &program, &[]).unwrap();
    let printed = String::from_utf8(Command::new(program).output().unwrap().stdout).unwrap();
    let bytes = |line: &str| {
        line.split_whitespace()
            .map(|n| n.parse().unwrap())
            .collect()
    };
    let values: Vec<Vec<usize>> = printed.lines().map(bytes).collect();
    assert_eq!(values.len(), FUNCTIONS * (PARAMETERS + 1));

    let number = |register| match register {
        Register::Integer(index) => 10 + index,
        Register::Sse(index) => 20 + index,
    };
    let mut seen = std::collections::BTreeSet::new();
    let signatures = signatures(&text, "take*", &[]);
    for (signature, values) in signatures.iter().zip(values.chunks(PARAMETERS + 1)) {
        let name = &signature.function.name;
        for (root, value) in signature.roots.iter().zip(values) {
            let expected = match &root.role {
                Role::Parameter(Passing::Stack(offset)) => vec![Some(40 + offset / 8)],
                Role::Parameter(Passing::Registers(all)) => {
                    all.iter().map(|it| it.map(number)).collect()
                }
                _ => unreachable!("only parameters have a value"),
            };
            for (found, expected) in value.iter().step_by(8).zip(expected) {
                assert_eq!(Some(*found), expected, "{} of {name}", root.name);
                seen.insert(*found);
            }
        }
        if let Returning::Registers(all) = &signature.returning {
            let found = values[PARAMETERS].iter().step_by(8).map(|&it| Some(it));
            assert!(found.eq(all.iter().map(|it| it.map(number))), "{name}");
        }
    }
    assert!([10, 15, 20, 23, 40, 50].iter().all(|it| seen.contains(it)));
}

fn compiler() -> crate::subjects::compiler::Compiler {
    crate::subjects::compiler::Compiler::new(Default::default()).unwrap()
}
