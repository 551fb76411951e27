//! A library in C.

use super::*;

#[test]
fn the_tests_run_every_line_and_hold_in_other_builds() {
    let w = workspace();
    let searched = w
        .shell(&format!("{SHELF} && generate --api shelf.h libshelf.so"))
        .succeeds();
    searched.says("1 function cannot be called: shelf_declared_only");
    assert_eq!(
        lines_not_run(&w, "gcc", "generated/tests.c", "shelf.c"),
        [""; 0]
    );
    assert_passes(&w, "clang -O2 generated/tests.c shelf.c");
    // LeakSanitizer needs ptrace. The tests have passed in the sandbox by now.
    w.shell("gcc -g -fsanitize=address -I. generated/tests.c shelf.c && ./a.out")
        .succeeds();

    let tests = w.read("generated/tests.c");
    assert_has(
        &tests,
        &[
            "#include \"shelf.h\"",
            "== SHELF_INVALID",
            "SHELF_UNIQUE",
            "counter_init(&counter",
            "EXPECT_NOTED(",
            "_without_memory_returns_null(",
        ],
    );
    assert!(
        !tests.contains(".seen")
            && !tests.contains(".used")
            && !tests.contains("counter_init_sized(&")
    );
    let inline = Vec::from_iter(
        searched
            .rows()
            .into_iter()
            .filter(|it| it["function"] == "shelf_is_empty"),
    );
    assert_eq!(
        Vec::from_iter(inline.iter().map(|it| &*it["verdict"])),
        ["covered"; 2]
    );
    let command = tests
        .lines()
        .find_map(|it| it.strip_prefix(" *     "))
        .unwrap();
    w.confined(&format!("cd generated && {command}")).succeeds();

    for (right, wrong) in [
        ("*total += it", "*total -= it"),
        ("%zu books", "%zu book"),
        ("\"book:%s", "\"book=%s"),
        ("strlen(it->books[at]->title), user", "9, user"),
    ] {
        w.write("wrong.c", w.read("shelf.c").replace(right, wrong));
        w.shell("cc -I. generated/tests.c wrong.c").succeeds();
        assert_eq!(w.confined("./a.out").finish().status, 1, "{wrong}");
    }
}

#[test]
fn an_optimised_archive_and_a_source_file_serve_too() {
    let w = workspace();
    w.shell("clang -g -O2 -c shelf.c && ar rc libshelf.a shelf.o")
        .succeeds();
    for (library, compiler) in [("libshelf.a", "clang"), ("shelf.c", "gcc")] {
        let searched = w
            .shell(&format!(
                "CC={compiler} generate --max-iter 5 --api shelf.h {library}"
            ))
            .succeeds();
        assert!(
            searched
                .rows()
                .iter()
                .any(|it| it["function"] == "shelf_parse" && it["verdict"] == "covered")
        );
        assert_passes(&w, &format!("{compiler} generated/tests.c {library}"));
    }
}

#[test]
fn googletest_cases_pass_in_any_order() {
    let w = workspace();
    w.shell(&format!(
        "{SHELF} && generate --max-iter 3 --framework gtest --api shelf.h libshelf.so"
    ))
    .succeeds();
    assert_has(
        &w.read("generated/tests.cc"),
        &["TEST_F(Library, shelf_", "EXPECT_EQ("],
    );
    w.shell("c++ -Wall -Wextra -Werror -I. generated/tests.cc ./libshelf.so -lgtest_main -lgtest")
        .succeeds();
    w.confined("./a.out --gtest_shuffle --gtest_random_seed=7 --gtest_repeat=2")
        .succeeds();
}

#[test]
fn no_test_names_a_file_outside_its_folder_or_starts_a_program() {
    let w = Workspace::new();
    w.write("door.h", "int door(const char *word);");
    w.write(
        "door.c",
        "#include <stdio.h>\n#include <stdlib.h>\nint door(const char *word) {
           if (word[0] == '/') return remove(word);
           if (word[0] == '!') return system(\"true\");
           return 7; }",
    );
    let rows = w
        .shell("generate --max-iter 10 --api door.h door.c")
        .succeeds()
        .rows();
    let is_covered = |it: &Row| (it["sense"].clone(), it["verdict"] == "covered");
    assert!(
        rows.len() == 4
            && rows
                .iter()
                .map(is_covered)
                .all(|it| it.1 == (it.0 == "false")),
        "{rows:?}"
    );
}

#[test]
fn cjson_is_covered_from_its_header_and_its_known_over_read_is_a_bug() {
    let (w, source) = (Workspace::new(), real_program("cjson-src"));
    w.command("cp")
        .args(["cJSON.c", "cJSON.h"].map(|it| source.join(it)))
        .arg(".")
        .succeeds();
    let searched = w
        .shell("generate --max-iter 120 --api cJSON.h cJSON.c")
        .succeeds();
    searched.says("in parse_string at cJSON.c:");
    assert_has(
        &w.read("generated/rules.csv"),
        &["cJSON_GetArrayItem,result,borrowed"],
    );
    let missed = lines_not_run(&w, "gcc", "generated/tests.c", "cJSON.c").len();
    assert!(missed < 200, "{missed} of about 1,350 lines were not run");
}

#[test]
fn a_struct_may_be_emptied_by_a_call_or_outlive_its_closing_and_a_handle_may_be_void() {
    let w = Workspace::new();
    w.write(
        "post.h",
        "typedef void BOX; BOX *box_make(void); int box_weight(BOX *b); void box_free(BOX *b);
         struct letter { char *text; }; int letter_init(struct letter *); void letter_delete(struct letter *);
         struct post { char *bag, *last; int is_open; }; int post_init(struct post *); void post_delete(struct post *);
         int post_open(struct post *); int post_close(struct post *); int post_send(struct post *, struct letter *);",
    );
    w.write(
        "post.c",
        "#include <stdlib.h>\n#include \"post.h\"
         BOX *box_make(void) { return calloc(1, 20000); }
         int box_weight(BOX *b) { return ((int *)b)[4999]; }
         void box_free(BOX *b) { free(b); }
         int letter_init(struct letter *it) { if (!(it->text = malloc(4))) abort(); return 1; }
         void letter_delete(struct letter *it) { free(it->text); }
         int post_init(struct post *it) { *it = (struct post){malloc(4), 0, 0}; return 1; }
         void post_delete(struct post *it) { free(it->bag); free(it->last); }
         int post_open(struct post *it) { return it->is_open = 1; }
         int post_close(struct post *it) { return it->is_open = 0; }
         int post_send(struct post *it, struct letter *letter) {
             free(it->last);
             it->last = letter->text;
             return it->is_open;
         }",
    );
    w.shell(&format!("{SEARCH} --api post.h post.c")).succeeds();
    assert_has(
        &w.read("generated/tests.c"),
        &[
            "post_send(&post, &letter)",
            "post_close(&post)",
            "box_weight(box",
        ],
    );
    w.shell("gcc -g -fsanitize=address -I. generated/tests.c post.c && ./a.out")
        .succeeds();
}
