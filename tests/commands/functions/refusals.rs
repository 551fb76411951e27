//! What cannot be done is refused with its cause and a way out.

use super::*;

#[test]
fn each_mistake_is_named() {
    let w = workspace();
    w.write("broken.c", "int f(void) { return }");
    w.write("bad.txt", "21:fall 25:fall\n");
    w.write("vague.txt", "21:true\n");
    for (arguments, status, cause) in [
        (
            "--function first_byte --stub fgetc faulty.c",
            1,
            "--arg 'file=NULL'",
        ),
        (
            "--function real_part faulty.c",
            1,
            "in its parameter z, complex",
        ),
        (
            "--function many --arg count=1 faulty.c",
            1,
            "variable number of arguments",
        ),
        ("--function rising outside.c", 1, "--stub read_sensor"),
        ("--function tritipe classic.c", 1, "it has tritype"),
        ("--function f broken.c", 1, "cannot compile broken.c"),
        ("--function f missing.c", 1, "cannot read missing.c"),
        (
            "--function mid --arg w=1..2 classic.c",
            1,
            "The inputs: x, y, z",
        ),
        (
            "--function mid --arg x=0..9999999999 classic.c",
            1,
            "to 2147483647",
        ),
        (
            "--function mid --arg x=2..1 classic.c",
            2,
            "starts above its end",
        ),
        (
            "--function mid --stub rand classic.c",
            1,
            "nothing under test calls it",
        ),
        (
            "--function mid --targets bad.txt classic.c",
            1,
            "bad.txt, line 1: 25:fall cannot come there",
        ),
        (
            "--function mid --targets vague.txt classic.c",
            1,
            "line 21 has 21:",
        ),
        (
            "--function push --stub malloc pointers.c",
            1,
            "a test cannot do without it",
        ),
        ("--function mid", 2, "required"),
        ("--arg x=1 classic.c", 2, "--function"),
    ] {
        w.shell(&format!("generate {arguments}"))
            .exits_with(status)
            .says(cause);
        assert!(!w.path("generated").exists(), "{arguments}");
    }
}

#[test]
fn a_glob_passes_over_what_cannot_be_called() {
    let w = workspace();
    let run = generate(&w, "--function 'r*' --max-iter 3 faulty.c");
    run.says("cannot test real_part");
    assert!(run.rows().iter().all(|row| row["function"] == "ratio"));
}

#[test]
fn null_is_the_way_out_for_a_file() {
    let w = workspace();
    let rows = generate(
        &w,
        "--function first_byte --arg file=NULL --max-iter 2 faulty.c",
    )
    .rows();
    assert_eq!(covered(&rows).len(), 1);
    w.shell("gcc -Wall -Werror -c generated/tests.c").succeeds();
}
