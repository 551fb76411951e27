//! Each kind of input reaches the function, and tests.c makes the same call.

use super::*;

#[test]
fn values_of_every_type_arrive_as_the_abi_says() {
    let w = workspace();
    let rows = generate(&w, "--function '*' values.c").rows();
    assert_eq!(missed_lines(&rows), [0; 0]);
    tests_pass(&w, "values.c");
    let (taken, all) = gcov(&w, "values.c");
    assert_eq!(taken, all);
}

#[test]
fn pointers_lead_to_buffers_strings_lists_and_each_other() {
    let w = workspace();
    let rows = generate(&w, "--function '*' pointers.c").rows();
    assert_eq!(missed_lines(&rows), [0; 0]);
    tests_pass(&w, "pointers.c");
    let (taken, all) = gcov(&w, "pointers.c");
    assert_eq!(taken, all);
}

#[test]
fn optimised_libraries_and_executables_of_both_compilers_are_called_alike() {
    let w = workspace();
    w.write("main.c", "int main(void) { return 0; }");
    for build in [
        "clang -O2 -shared -fPIC",
        "gcc -O1 -gdwarf-4 -no-pie main.c",
        "gcc -static main.c",
    ] {
        w.shell(&format!("{build} -g -w values.c -o 'a subject'"))
            .succeeds();
        let rows = generate(
            &w,
            "--function 'in_*' --function packed --function widths --max-iter 30 'a subject'",
        )
        .rows();
        assert!(covered(&rows).len() >= 4, "{build}");
        w.shell("gcc -w generated/tests.c values.c && ./a.out")
            .succeeds();
    }
}

#[test]
fn a_changed_function_fails_its_tests() {
    let w = workspace();
    generate(
        &w,
        "--function divide --function push --function shout pointers.c",
    );
    for (old, new) in [
        ("*remainder = a % b", "*remainder = 7"),
        ("head->key = key", "head->key = -1"),
        ("*at -= 32", "*at -= 31"),
    ] {
        w.write("changed.c", w.read("pointers.c").replace(old, new));
        w.shell("gcc generated/tests.c changed.c && ./a.out")
            .exits_with(1)
            .says("FAILED");
    }
}

#[test]
fn globals_are_inputs_and_no_state_outlives_a_call() {
    let w = workspace();
    let rows = generate(&w, "--function '*' --max-iter 8 state.c").rows();
    let second_calls = ["calls++ > 0", "rand() !="].map(|text| line_of(&w, "state.c", text));
    assert_eq!(missed_lines(&rows), second_calls);
    let tests = w.read("generated/tests.c");
    assert!(
        tests.contains("threshold = 1234;") && tests.contains("EXPECT(total == 2);"),
        "{tests}"
    );
    w.shell("gcc -w generated/tests.c state.c && ./a.out && clang -w -DSUBJECT='\"state.c\"' -I. generated/tests.c && ./a.out").succeeds();
}

#[test]
fn stubs_and_nondet_calls_are_inputs() {
    let w = workspace();
    let rows = generate(
        &w,
        "--function '*' --stub read_sensor --max-iter 40 outside.c",
    )
    .rows();
    assert_eq!(
        missed_lines(&rows),
        [line_of(&w, "outside.c", "small < 50")]
    );
    tests_pass(&w, "outside.c");
}

#[test]
fn a_stub_replaces_a_function_of_the_executable() {
    let w = workspace();
    w.write(
        "rest.c",
        "int read_sensor(int channel) { return channel; }\nint main(void) { return 0; }",
    );
    w.shell("gcc -g outside.c rest.c -Wl,--unresolved-symbols=ignore-all -no-pie -o program")
        .succeeds();
    let rows = generate(&w, "--function rising --stub read_sensor program").rows();
    assert_eq!(covered(&rows).len(), 4);
}

#[test]
fn ranges_and_lengths_hold_in_every_test() {
    let w = workspace();
    let rows = generate(&w, "--function count_positive --arg 'values[count]=1..9' --arg count=2..3 --max-iter 5 pointers.c").rows();
    let unreachable =
        ["!values", "values[i] > 0", "found > 4"].map(|text| line_of(&w, "pointers.c", text));
    assert_eq!(missed_lines(&rows), unreachable);
    assert!(
        w.read("generated/tests.c")
            .contains("int values[2] = {1, 1};")
    );
}

#[test]
fn the_result_depends_on_the_seed_and_not_on_the_workers() {
    let w = workspace();
    let with = |jobs: usize| {
        let table = generate(
            &w,
            &format!("--function message --seed 7 -j {jobs} message.c"),
        )
        .stdout;
        (table, w.read("generated/tests.c"))
    };
    assert_eq!(with(1), with(3));
}
