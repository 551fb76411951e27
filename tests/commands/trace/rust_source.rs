//! Coverage of Rust: its conditions, its macros, and what was never compiled in.

use std::collections::BTreeMap;

use crate::support::*;

/// Builds and records `source`, and returns the lcov report.
fn report(workspace: &Workspace, source: impl AsRef<std::path::Path>, flags: &str) -> String {
    let program = workspace.compile("rustc", source, &format!("--edition 2021 {flags}"));
    workspace.trace().arg("-q").arg(program).succeeds();
    read(workspace, "--format lcov")
}

fn read(workspace: &Workspace, options: &str) -> String {
    let command = format!("trace -r traces {options}");
    workspace.shell(&command).succeeds().stdout
}

fn records<'a>(lcov: &'a str, kind: &'a str) -> impl Iterator<Item = Vec<&'a str>> {
    let values = lcov.lines().filter_map(move |it| it.strip_prefix(kind));
    values.map(|it| it.split(',').collect())
}

/// By line, the counts of its conditions, as in `3 1, 2 0`.
fn conditions(lcov: &str) -> BTreeMap<usize, String> {
    let mut found = BTreeMap::<_, String>::new();
    for fields in records(lcov, "BRDA:") {
        let counts = found.entry(fields[0].parse().unwrap()).or_default();
        if !counts.is_empty() {
            *counts += if fields[2] == "0" { ", " } else { " " };
        }
        *counts += fields[3];
    }
    found
}

fn lines(lcov: &str) -> BTreeMap<usize, String> {
    let line = |fields: Vec<&str>| (fields[0].parse().unwrap(), fields[1].to_owned());
    records(lcov, "DA:").map(line).collect()
}

/// By line, what follows its `// => `.
fn stated(source: &str) -> BTreeMap<usize, String> {
    let comment =
        |(number, line): (usize, &str)| Some((number, line.split_once("// => ")?.1.into()));
    (1..).zip(source.lines()).filter_map(comment).collect()
}

/// Each function's last name and calls, sorted.
fn functions(lcov: &str) -> Vec<String> {
    let function = |it: Vec<&str>| format!("{} {}", it[1].rsplit("::").next().unwrap(), it[0]);
    let mut found = Vec::from_iter(records(lcov, "FNDA:").map(function));
    found.sort();
    found
}

#[test]
fn the_branches_are_the_decisions_of_the_source() {
    let workspace = Workspace::new();
    let lcov = report(&workspace, "rust/decisions.rs", "");
    let source = std::fs::read_to_string(fixture("rust/decisions.rs")).unwrap();
    assert_eq!(conditions(&lcov), stated(&source));
    assert!(
        functions(&lcov).contains(&"generic 46".to_owned()),
        "{lcov}"
    );
    let page = read(&workspace, "--format html");
    for text in [
        "\"!even\"",
        "\"match kind(x)\"",
        "\"Kind::C | Kind::D\"",
        "\"x.checked_sub(5)?\"",
    ] {
        assert!(page.contains(text), "{text}");
    }
}

#[test]
fn optimised_code_has_no_senses_and_no_absent_functions() {
    let source = "fn folded() -> usize { 3 }\n\
        #[inline(never)]\nfn tell() {\n    if std::env::args().len() > folded() {\n        println!(\"many\");\n    }\n}\n\
        fn main() { tell() }\n#[allow(dead_code)]\nfn unused() {}\n";
    for flags in [
        "",
        "-Copt-level=1",
        "-Copt-level=2",
        "-Copt-level=3",
        "-Copt-level=s",
    ] {
        let workspace = Workspace::new();
        let lcov = report(&workspace, workspace.write("m.rs", source), flags);
        let is_plain = flags.is_empty();
        assert_eq!(lcov.contains("FNDA:0,unused"), is_plain, "{flags}");
        assert!(!lcov.contains("FNDA:0,folded"), "{flags}");
        assert_eq!(
            read(&workspace, "--format html").contains(r#""label":"true""#),
            is_plain,
            "{flags}"
        );
    }
}

#[test]
fn senses_need_unoptimised_code_but_no_variables() {
    for level in ["0", "1", "z"] {
        let workspace = Workspace::new();
        let mut command = workspace.command("rustc");
        command.args([
            "--edition=2021",
            "-Cdebuginfo=1",
            &format!("-Copt-level={level}"),
        ]);
        command.arg(fixture("rust/decisions.rs")).succeeds();
        workspace.shell("trace -q ./decisions").succeeds();
        let page = read(&workspace, "--format html");
        assert_eq!(page.contains(r#""label":"true""#), level == "0", "{level}");
    }
}

#[test]
fn a_line_that_calls_a_macro_ran_as_often_as_control_came_to_it() {
    let source = "macro_rules! next {
    ($items:ident) => { match $items.next() { Some(it) => it, None => return Err(0) } };
}
macro_rules! expect {
    ($items:ident, $p:pat => $r:expr) => { match next!($items) { $p => (), _ => return $r } };
}
fn parse(text: &str) -> Result<u8, u8> {
    let mut items = text.bytes();
    expect!(items, b'a' => Err(1)); // => 6
    expect!(items, b'b' => Err(2)); // => 5
    if text.len() > 9 {
        next!(items); // => 0
    }
    next!(items); // => 3
    next!(items); // => 2
    Ok(0) // => 1
}
fn main() {
    for text in [\"\", \"a\", \"ax\", \"ab\", \"abc\", \"abcd\"] {
        let _ = parse(text);
    }
}
";
    let workspace = Workspace::new();
    let mut lines = lines(&report(&workspace, workspace.write("m.rs", source), ""));
    lines.retain(|line, _| stated(source).contains_key(line));
    assert_eq!(lines, stated(source));
    assert_eq!(read(&workspace, "--reaching m.rs:15").lines().count(), 1);
}

const LIBRARY: &str = "mod idle;
#[cfg(windows)]
mod foreign;
#[derive(Clone, Debug, PartialEq)]
struct Point(u8);
fn used(
    point: Point,
) -> bool {
    point.clone() == point
}
fn unused() -> u8 {
    let a = 1;
    a + 1
}
#[cfg(windows)]
fn left_out() {}
#[cfg(test)]
mod tests {
    fn helper() {}
    #[test]
    fn case() {
        super::unused();
    }
}
fn main() {
    used(Point(1));
}
";

fn library() -> Workspace {
    let workspace = Workspace::new();
    workspace.write("main.rs", LIBRARY);
    workspace.write("idle.rs", "pub fn idle<T>(_: T) {\n    println!();\n}\n");
    workspace.write("foreign.rs", "pub fn foreign() {}\n");
    workspace
}

#[test]
fn functions_that_were_never_compiled_in_did_not_run() {
    let workspace = library();
    let lcov = report(&workspace, workspace.path("main.rs"), "");
    assert_eq!(functions(&lcov), ["idle 0", "main 1", "unused 0", "used 1"]);
    let lines = lines(&read(&workspace, "--format lcov --file main.rs"));
    let idle = lines.iter().filter(|it| it.1 == "0").map(|it| *it.0);
    assert_eq!(Vec::from_iter(idle), [11, 12, 13, 14]);
    assert!(!lines.contains_key(&4), "{lines:?}");
    let alone = read(&workspace, "--format lcov --file idle.rs");
    assert_eq!(functions(&alone), ["idle 0"]);
}

#[test]
fn a_function_that_one_binary_lacks_has_the_lines_of_the_other() {
    let workspace = library();
    report(&workspace, workspace.path("main.rs"), "");
    let lcov = report(&workspace, workspace.path("main.rs"), "--test");
    let expected = [
        "case 1", "helper 0", "idle 0", "main 1", "unused 1", "used 1",
    ];
    assert_eq!(functions(&lcov), expected);
    let lines = lines(&read(&workspace, "--format lcov --file main.rs"));
    let idle = lines.iter().filter(|it| it.1 == "0").map(|it| *it.0);
    assert_eq!(Vec::from_iter(idle), [19]);
}

#[test]
fn a_file_that_nests_too_deep_keeps_its_jumps() {
    let deep = format!("{}1{}", "(".repeat(20_000), ")".repeat(20_000));
    let source =
        "fn main() {\n    if std::env::args().len() > 1 {\n        println!();\n    }\n}\n";
    let workspace = Workspace::new();
    let path = workspace.write(
        "m.rs",
        format!("{source}macro_rules! m {{ () => {{ {deep} }} }}\n"),
    );
    let mut command = workspace.command("rustc");
    command
        .env("RUST_MIN_STACK", "1000000000")
        .arg("-g")
        .arg(path)
        .succeeds();
    workspace.shell("trace -q ./m").succeeds();
    assert_eq!(conditions(&read(&workspace, "--format lcov")).len(), 1);
    assert!(read(&workspace, "--format html").contains(r#""label":"way 1""#));
}
