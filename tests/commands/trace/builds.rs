//! The ways to link a program and to store its debug information.

use super::subject::{Subject, builds};
use crate::support::*;

fn with_library(flags: &str) -> String {
    format!("{} {flags}", fixture("trace/library.c").display())
}

#[test]
fn static_executables_are_traced() {
    for flags in ["-O0 -static", "-O2 -static-pie"] {
        Subject::build("gcc", "callbacks.c", flags).check();
        Subject::build("gcc", "threads.c", flags).check();
    }
    Subject::build("gcc", "exceptions.cpp", "-O2 -static").check();
}

#[test]
fn the_output_of_each_linker_is_traced() {
    for linker in ["bfd", "gold", "lld", "mold"] {
        let flags = format!("-O2 -fuse-ld={linker} -ffunction-sections -Wl,--gc-sections");
        Subject::build("gcc", "exceptions.cpp", &flags).check();
        Subject::build("clang", "jump_table.c", &flags).check();
    }
}

#[test]
fn link_time_optimisation_is_traced() {
    Subject::build("gcc", "uses_library.c", &with_library("-O2 -flto")).check();
    Subject::build(
        "clang",
        "uses_library.c",
        &with_library("-O2 -flto -fuse-ld=lld"),
    )
    .check();
}

#[track_caller]
fn check_source_is_known(subject: &Subject) {
    let rows = subject
        .check()
        .view("calls --function dispatch --depth 1")
        .rows();
    let source = fixture("trace/jump_table.c");
    let text = std::fs::read_to_string(&source).unwrap();
    let line = 1 + text
        .lines()
        .position(|line| line.contains("int dispatch"))
        .unwrap();
    assert_eq!(rows[0]["file"], source.to_str().unwrap());
    assert!((line..=line + 1).contains(&rows[0]["line"].parse().unwrap()));
}

#[test]
fn each_form_of_dwarf_is_read() {
    for compiler in ["gcc", "clang"] {
        for flags in [
            "-gdwarf-4",
            "-gdwarf-5",
            "-gz",
            "-gdwarf-4 -gsplit-dwarf",
            "-gdwarf-5 -gsplit-dwarf",
            "-g1",
        ] {
            check_source_is_known(&Subject::build(compiler, "jump_table.c", flags));
        }
    }
}

#[test]
fn debug_information_is_found_in_a_separate_file() {
    let subject = Subject::build("gcc", "jump_table.c", "-O2");
    let split = r#"objcopy --only-keep-debug "$0" "$0.debug"
        objcopy --strip-all --add-gnu-debuglink="$0.debug" "$0""#;
    subject
        .workspace
        .shell(split)
        .arg(&subject.program)
        .succeeds();
    check_source_is_known(&subject);
}

#[test]
fn a_shared_library_is_traced_with_its_constructor() {
    for other in builds("jump_table.c", "") {
        let library = other.library();
        let subject = Subject::build("gcc", "uses_library.c", library.to_str().unwrap());
        assert_eq!(subject.check().stacks_of("triple"), ["main;apply;triple"]);
        let rows = subject.view("calls --function on_load").rows();
        assert_eq!(rows[0]["binary"], library.to_str().unwrap());
    }
}

#[test]
fn libraries_come_and_go_through_dlopen() {
    let unlike = Subject::build("gcc", "dlopen.c", "-O2");
    let other = unlike.library();
    for subject in builds("dlopen.c", "") {
        let own = subject.library();
        let [own, other] = [&own, &other].map(|path| path.to_str().unwrap());
        subject.check_with(&[own, other, own, own, other], 0);
        assert_eq!(subject.stacks_of("triple"), ["main;apply;triple"]);
    }
}

fn functions(subject: &Subject) -> Vec<String> {
    subject.trace().arg(&subject.program).succeeds();
    let rows = subject.view("calls").rows();
    rows.iter().map(|row| row["function"].clone()).collect()
}

#[test]
fn cpp_names_are_those_of_nm() {
    let subject = Subject::build("gcc", "names.cpp", "-O0");
    let mut nm = subject.workspace.command("nm");
    let symbols = nm
        .args(["-C", "-j"])
        .arg(&subject.program)
        .succeeds()
        .stdout;
    let mut expected: Vec<_> = symbols
        .lines()
        .filter(|name| name.contains("shapes"))
        .collect();
    let mut names = functions(&subject);
    expected.push("main");
    expected.sort();
    names.sort();
    assert_eq!(names, expected);
}

#[test]
fn rust_names_are_demangled_without_their_hash() {
    for flags in ["", "-Csymbol-mangling-version=v0"] {
        let names = functions(&Subject::build("rustc", "names.rs", flags));
        for name in ["names::shapes::square", "<[u8; 2] as names::Area>::area"] {
            assert!(names.contains(&name.to_owned()), "{name} in {names:?}");
        }
    }
}

#[test]
fn address_sanitizer_finds_what_it_finds_untraced() {
    for (compiler, level) in [("gcc", "-O0"), ("clang", "-O2")] {
        let flags = format!("{level} -fsanitize=address");
        let subject = Subject::build(compiler, "sanitized.c", &flags);
        subject.check();
        subject.record(&["leak"], 1).says("detected memory leaks");
        let overflow = subject.record(&["overflow"], 1);
        overflow.says("heap-buffer-overflow").says(" in fill ");
    }
}

#[test]
fn a_huge_static_array_leaves_room_for_the_probes() {
    for flags in ["-pie", "-no-pie"] {
        Subject::build("gcc", "large_array.c", flags).check();
    }
}

#[test]
fn other_instrumentation_works_beside_the_probes() {
    for flags in [
        "-fsanitize=undefined",
        "-pg",
        "--coverage",
        "-fpatchable-function-entry=7,3",
    ] {
        Subject::build("gcc", "tail_calls.c", &format!("-O2 {flags}")).check();
    }
}
