//! The options that a library shares with other subjects, and what is refused.

use super::*;

fn covered(rows: &[Row]) -> usize {
    rows.iter().filter(|it| it["verdict"] == "covered").count()
}

#[test]
fn a_seed_gives_the_same_tests_on_any_number_of_cores() {
    let w = workspace();
    let search =
        |jobs| format!("generate --max-iter 4 -j{jobs} -o on{jobs} --api shelf.h libshelf.so");
    w.shell(&format!(
        "{SHELF} && {} && {} && diff on1/tests.c on2/tests.c",
        search(1),
        search(2)
    ))
    .succeeds();
}

#[test]
fn what_mined_tests_cover_is_spared_and_their_strings_are_tried() {
    let w = workspace();
    w.write(
        "key.h",
        "int key_opens(const char *text); int key_is_short(int length);",
    );
    w.write(
        "key.c",
        "int key_is_short(int length) { if (length < 3) return 1; return 0; }
         int key_opens(const char *text) { unsigned long sum = 5381; while (*text) sum = (sum * 33 ^ *text++) * 0x9e3779b97f4a7c15ul >> 1;
           if (sum == EXPECTED) return 1; return 0; }",
    );
    let sum = b"open sesame".iter().fold(5381u64, |sum, &it| {
        (sum.wrapping_mul(33) ^ u64::from(it)).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 1
    });
    w.write("own.c", "#include \"key.h\"\nconst char *unused = \"open sesame\";\nint main(void) { return key_is_short(5); }");
    let build = format!(
        "cc -g -fPIC -shared -DEXPECTED={sum}ul key.c -o libkey.so && cc -g own.c ./libkey.so -o own"
    );
    w.shell(&format!("{build} && trace ./own && mine traces"))
        .succeeds();
    let rows = w
        .shell("generate --max-iter 3 --api key.h --mined mined libkey.so")
        .succeeds()
        .rows();
    assert_eq!((rows.len(), covered(&rows)), (5, 5), "{rows:?}");
    assert_has(
        &w.read("generated/tests.c"),
        &["key_opens(\"open sesame\") == 1"],
    );
    w.shell(&format!(
        "{SHELF} && generate --api shelf.h --mined mined libshelf.so"
    ))
    .exits_with(1)
    .says("no run in");
}

#[test]
fn each_killed_mutant_fails_the_tests_when_it_is_rebuilt() {
    let w = workspace();
    let search = "generate --max-iter 12 --cover mutants --function shelf_put --function shelf_pages --api shelf.h libshelf.so";
    let rows = w.shell(&format!("{SHELF} && {search}")).succeeds().rows();
    assert!(
        rows.len() > 30 && 10 * covered(&rows) > 6 * rows.len(),
        "{} of {}",
        covered(&rows),
        rows.len()
    );
    w.shell("cc -I. generated/tests.c ./libshelf.so").succeeds();
    let source = w.read("shelf.c");
    for row in rows
        .iter()
        .filter(|it| it["verdict"] == "covered" && !it["reason"].contains("sanitize"))
    {
        w.write(
            "edited.c",
            crate::mutate::edited(&source, row, ["condition", "sense"]),
        );
        w.shell("cc -w -fPIC -shared edited.c -o libshelf.so")
            .succeeds();
        let test = format!(
            "LD_PRELOAD=$PWD/libshelf.so timeout -s KILL 1 ./a.out {}",
            row["test"]
        );
        assert_ne!(w.confined(&test).finish().status, 0, "{row:?}");
    }
}

#[test]
fn shards_merge_and_a_search_is_resumed() {
    let w = workspace();
    let search = |options: &str| {
        w.shell(&format!("generate {options} --api shelf.h libshelf.so"))
            .succeeds()
    };
    w.shell(SHELF).succeeds();
    let listed = search("--list").rows().len();
    let first = covered(&search("--max-iter 2 --shard 0/2 -o one").rows());
    search("--max-iter 2 --shard 1/2 -o other");
    assert_eq!(
        w.shell("generate --merge one other")
            .succeeds()
            .rows()
            .len(),
        listed
    );
    assert_passes(&w, "cc generated/tests/1.c shelf.c");
    let resumed = search("--max-time 0.01 --seed 9 --shard 0/2 -o one --resume");
    assert!(covered(&resumed.says("Going on from").rows()) >= first);
}

#[test]
fn what_is_no_library_or_no_header_is_refused_with_its_cause() {
    let w = workspace();
    w.write("broken.h", "int f(unknown_type x y);");
    w.write("empty.h", "#define ONE 1\n");
    w.write("other.h", "int elsewhere(int x);");
    w.write("needy.h", "#include \"absent.h\"\n");
    let builds = "cc -fPIC -shared shelf.c -o libbare.so && cc -g -fsanitize=address -fPIC -shared shelf.c -o libasan.so && echo 'int main(void) {}' | cc -g -xc - -o program";
    w.shell(&format!("{SHELF} && {builds}")).succeeds();
    for (words, cause) in [
        ("absent.h libshelf.so", "cannot read absent.h"),
        ("broken.h libshelf.so", "unknown_type"),
        ("needy.h libshelf.so", "absent.h"),
        ("empty.h libshelf.so", "declares no function"),
        (
            "other.h libshelf.so",
            "Of elsewhere: the library does not export it",
        ),
        ("shelf.h libbare.so", "-g"),
        ("shelf.h libasan.so", "built with a sanitizer"),
        ("shelf.h program", "is a program"),
        ("shelf.h --cover paths libshelf.so", "branches or mutants"),
    ] {
        w.shell(&format!("generate --api {words}"))
            .exits_with(1)
            .says(cause);
    }
    assert!(!w.path("generated").exists());
}

#[test]
fn a_condition_of_a_library_gets_a_pair_of_tests() {
    let w = workspace();
    w.write("gate.h", "int gate_opens(int level, int code);");
    w.write(
        "gate.c",
        "int gate_opens(int level, int code) { if ((level > 5 || code == 4711) && level < 3) return 1; return 0; }",
    );
    let search = format!("{SEARCH} --cover mcdc --api gate.h libgate.so");
    let script = format!("cc -g -fPIC -shared gate.c -o libgate.so && {search}");
    let rows = w.shell(&script).succeeds().rows();
    let verdicts = Vec::from_iter(rows.iter().map(|row| &*row["verdict"]));
    assert_eq!(verdicts, ["infeasible", "covered", "covered"]);
    let tests = w.read("generated/tests.c");
    assert!(tests.contains(&rows[1]["other_test"]) && tests.contains("4711"));
    assert_passes(&w, "cc generated/tests.c gate.c");
}
