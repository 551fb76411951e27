//! Crashes and hangs are reported, and never become tests.

use super::*;

#[test]
fn each_fault_is_named_and_its_program_reproduces_it() {
    let w = workspace();
    let names = "--function off_by_one --function underrun --function ratio --function small_block";
    let run = generate(&w, &format!("{names} --max-iter 20 faulty.c"));
    let line = line_of(&w, "faulty.c", "sum = a[n]");
    run.says(&format!(
        "off_by_one reads past the end of a, in off_by_one at faulty.c:{line}"
    ))
    .says("underrun reads before the start of a")
    .says("ratio divides by zero")
    .says("small_block writes outside a block from malloc");
    assert!(missed_lines(&run.rows()).contains(&line));
    let build = "gcc -w -fsanitize=address faulty.c";
    w.shell(&format!("{build} generated/tests.c && ./a.out"))
        .succeeds();
    w.shell(&format!(
        "{build} generated/crashes/crash_off_by_one.c && ./a.out"
    ))
    .exits_with(1)
    .says("stack-buffer-overflow");
}

#[test]
fn an_endless_loop_is_a_hang() {
    let w = workspace();
    generate(&w, "--function spin --no-solver --max-iter 10 faulty.c")
        .says("spin does not end within 1 s");
    assert!(
        w.read("generated/crashes/hang_spin.c")
            .contains("spin(31337);")
    );
}

#[test]
fn an_overrun_of_a_local_array_is_found_by_the_sanitizer() {
    let w = workspace();
    generate(&w, "--function local_array faulty.c").says("stack-buffer-overflow");
    assert!(!w.read("generated/tests.c").contains("local_array(4)"));
    w.shell("gcc -w -fsanitize=address faulty.c generated/tests.c && ./a.out")
        .succeeds();
}

#[test]
fn a_stated_length_that_is_too_short_is_a_crash_and_a_guessed_one_is_not() {
    let w = workspace();
    generate(
        &w,
        "--function sum_of_six --arg 'a[5]' --max-iter 3 pointers.c",
    )
    .says("reads past the end of a");
    generate(&w, "--function sum_of_six pointers.c");
    assert!(!w.path("generated/crashes").exists());
}

#[test]
fn each_of_two_buffers_gets_its_own_length() {
    let w = workspace();
    let text = "
        int in_order(const char *from, char *to, int packedSize, int roomSize) {
            if (!from || !to || packedSize < 1 || roomSize < 1) return 0;
            return to[roomSize - 1] = from[packedSize - 1];
        }
        int by_name(char *out, const char *source, int srclen) {
            if (!out || !source || srclen < 1) return 0;
            return out[7] = source[srclen - 1];
        }";
    w.write("two.c", text);
    generate(&w, "--function '*' --max-iter 10 two.c")
        .says("length of from to be packedSize")
        .says("length of to to be roomSize")
        .says("length of source to be srclen");
    assert!(!w.path("generated/crashes").exists());
}

#[test]
fn a_function_cannot_write_outside_its_scratch_folder() {
    let w = workspace();
    let kept = w.write("kept.txt", "precious");
    w.write("eraser.c", format!("#include <stdio.h>\nint erase(void) {{ if (remove({kept:?}) == 0) return 1; return 0; }}"));
    let rows = generate(&w, "--function erase --max-iter 2 --no-solver eraser.c").rows();
    assert_eq!(
        (covered(&rows).len(), w.read("kept.txt").as_str()),
        (1, "precious")
    );
    assert!(
        w.read("generated/tests.c")
            .contains("the code may call\n * remove.")
    );
}
