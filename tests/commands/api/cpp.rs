//! A library in C++, and `--function` where only sequences of calls can serve.

use super::*;

#[test]
fn classes_overloads_exceptions_and_templates_are_tested() {
    for (compiler, other) in [
        ("g++", "clang++ -O2"),
        ("clang++", "g++ -fsanitize=undefined"),
    ] {
        let w = workspace();
        let build = format!("{compiler} -g -fPIC -shared shapes.cc -o libshapes.so");
        let searched = w
            .shell(&format!(
                "{build} && CXX={compiler} {SEARCH} --api shapes.hpp libshapes.so"
            ))
            .succeeds();
        assert_eq!(
            lines_not_run(&w, "g++", "generated/tests.cc", "shapes.cc"),
            [""; 0],
            "{compiler}"
        );
        assert_passes(&w, &format!("{other} generated/tests.cc shapes.cc"));
        assert_has(
            &w.read("generated/tests.cc"),
            &[
                "shapes::Impossible);",
                "std::out_of_range);",
                "shapes::Unit::Foot",
                "std::move(",
                "struct TestListener",
            ],
        );
        for function in ["clamp<int>", "Ring<int, 4>::push", "is_large"] {
            let rows = Vec::from_iter(
                searched
                    .rows()
                    .into_iter()
                    .filter(|it| it["function"].contains(function)),
            );
            assert!(
                !rows.is_empty() && rows.iter().all(|it| it["verdict"] == "covered"),
                "{function}: {rows:?}"
            );
        }
    }
}

#[test]
fn a_method_is_tested_from_its_source_file_or_its_library() {
    let w = workspace();
    w.shell("c++ -g -fPIC -shared shapes.cc -o libshapes.so")
        .succeeds();
    for (file, linked) in [("shapes.cc", ""), ("libshapes.so", "./libshapes.so")] {
        let rows = w
            .shell(&format!("{SEARCH} --function Drawing::at {file}"))
            .succeeds()
            .rows();
        let found = Vec::from_iter(rows.iter().map(|it| (&*it["condition"], &*it["verdict"])));
        assert_eq!(found, [("index >= shapes_.size()", "covered"); 2]);
        assert_passes(&w, &format!("c++ generated/tests.cc {linked}"));
    }
}

#[test]
fn a_function_of_c_gets_its_stream_and_its_further_arguments() {
    let w = workspace();
    for function in ["shelf_write", "shelf_tally"] {
        let rows = w
            .shell(&format!("{SEARCH} --function {function} shelf.c"))
            .succeeds()
            .rows();
        assert!(
            rows.len() >= 4
                && rows
                    .iter()
                    .all(|it| it["verdict"] == "covered" && it["function"] == function),
            "{rows:?}"
        );
        assert_passes(&w, "cc generated/tests.c");
    }
}

#[test]
fn rust_is_refused_unless_c_can_call_it() {
    let w = Workspace::new();
    w.write(
        "sign.rs",
        "pub fn inner(x: i32) -> i32 { if x < 0 { -1 } else { 1 } }
         #[no_mangle] pub fn named(x: i32) -> i32 { inner(x) }
         #[no_mangle] pub extern \"C\" fn outer(x: i32) -> i32 { if x == 5 { 0 } else { named(x) } }",
    );
    w.shell("rustc -g --crate-type cdylib sign.rs").succeeds();
    for function in ["sign::inner", "named"] {
        w.shell(&format!("generate --function {function} libsign.so"))
            .exits_with(1)
            .says("generate -- PROGRAM");
    }
    w.shell("generate --function outer libsign.so").succeeds();
    assert_passes(&w, "cc generated/tests.c ./libsign.so");
}
