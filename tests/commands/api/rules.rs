//! rules.csv: what it says, and what a corrected one does.

use super::*;

fn rule(w: &Workspace, function: &str, parameter: &str) -> String {
    let rows = w.rows("generated/rules.csv").into_iter();
    let mut own = rows.filter(|it| it["function"] == function && it["parameter"] == parameter);
    own.next().map(|it| it["rule"].clone()).unwrap_or_default()
}

#[test]
fn it_says_what_the_header_s_comments_do_and_can_be_passed_back() {
    let w = workspace();
    w.shell(&format!("{SHELF} && {SEARCH} --api shelf.h libshelf.so"))
        .succeeds();
    for (function, parameter, expected) in [
        (
            "shelf_new",
            "flags",
            "flags SHELF_SORTED SHELF_UNIQUE SHELF_SMALL",
        ),
        ("shelf_new", "result", "release with shelf_free"),
        ("book_new", "result", "release with book_discard"),
        ("shelf_take", "result", "release with book_discard"),
        ("shelf_describe", "result", "release with free"),
        ("shelf_at", "index", "index"),
        ("shelf_put", "added", "takes, may be NULL"),
        ("shelf_count", "it", "never NULL"),
        ("shelf_parse", "length", "length of data"),
        ("shelf_load", "where", "path"),
        ("counter_init", "it", "initialises"),
    ] {
        assert!(
            rule(&w, function, parameter).starts_with(expected),
            "{function} {parameter}: {}",
            w.read("generated/rules.csv")
        );
    }
    w.shell("generate --max-iter 1 -o again --rules generated/rules.csv --api shelf.h libshelf.so")
        .succeeds();
    let again = w.read("again/rules.csv");
    assert!(
        w.rows("generated/rules.csv")
            .iter()
            .all(|it| again.contains(it["rule"].split(',').next().unwrap()))
    );
}

#[test]
fn corrections_are_kept_however_they_are_typed() {
    let w = workspace();
    w.write("mine.csv", "My rules\r\nRule;Function;Parameter\r\n\r\nSKIP;shelf_tally;\r\nRange 3..4;Book_New;pages\r\nnever null;shelf_free;it\r\n");
    w.shell(&format!(
        "{SHELF} && generate --max-iter 5 --rules mine.csv --api shelf.h libshelf.so"
    ))
    .succeeds();
    let tests = w.read("generated/tests.c");
    let made = Vec::from_iter(
        tests
            .lines()
            .filter(|it| it.contains(" book_new(\"") || it.contains("(book_new(\"")),
    );
    assert!(
        !made.is_empty()
            && made
                .iter()
                .all(|it| it.contains(", 3)") || it.contains(", 4)")),
        "{made:?}"
    );
    assert!(!tests.contains("shelf_tally(") && !tests.contains("shelf_free(NULL)"));
    assert_eq!(rule(&w, "shelf_tally", ""), "skip");
}

#[test]
fn a_wrong_rule_is_refused_with_its_line_and_cause() {
    let w = workspace();
    w.shell(SHELF).succeeds();
    for (row, cause) in [
        ("shelf_old,,skip", "offers no `shelf_old`"),
        (
            "shelf_new,flag,index",
            "has no parameter `flag`, but flags, result",
        ),
        (
            "shelf_new,flags,takes",
            "`takes` is no rule for `flags` of shelf_new",
        ),
        ("shelf_new,flags,flags SHELF_TALL", "no such constant"),
        (
            "shelf_new,result,release with shelf_put",
            "no function which takes only",
        ),
    ] {
        w.write("mine.csv", format!("function,parameter,rule\n{row}\n"));
        w.shell("generate --rules mine.csv --api shelf.h libshelf.so")
            .exits_with(1)
            .says("line 2")
            .says(cause);
    }
}

#[test]
fn lengths_that_stand_apart_and_constants_of_a_default_argument_are_found() {
    let w = Workspace::new();
    w.write(
        "z.hpp",
        "#include <string>
         enum order { unsorted, sorted, reversed };
         const unsigned parse_none = 0;\n\nconst unsigned parse_comments = 1;\n\nconst unsigned parse_trim = 2;
         inline int load(unsigned options = parse_trim) { if (options & parse_comments) return 1; return 0; }
         int unpack(const char *src, char *dst, int packedSize, int capacity);
         int stream(void *dstBuffer, unsigned *dstSizePtr, const void *srcBuffer, unsigned *srcSizePtr);
         int count(const std::wstring &text);",
    );
    w.write(
        "z.cc",
        "#include \"z.hpp\"
         int unpack(const char *src, char *dst, int n, int room) { if (n && room) dst[room - 1] = src[n - 1]; return 0; }
         int stream(void *, unsigned *, const void *src, unsigned *n) { return src && n && *n ? ((const char *)src)[*n - 1] : 0; }
         int count(const std::wstring &text) { return text.empty() ? 0 : text.back(); }",
    );
    w.shell("generate --max-iter 10 --fail-on-crash --api z.hpp z.cc")
        .succeeds()
        .says("1 function cannot be called: count");
    for (function, parameter, expected) in [
        (
            "load",
            "options",
            "flags parse_none parse_comments parse_trim",
        ),
        ("unpack", "packedSize", "length of src"),
        ("unpack", "capacity", "length of dst"),
        ("stream", "srcSizePtr", "length of srcBuffer"),
    ] {
        assert_eq!(rule(&w, function, parameter), expected);
    }
}
