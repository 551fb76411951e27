//! No modules use each other in a circle.
//!
//! Siblings are compared at every depth, each with all that lies inside it. A module may use its
//! ancestors and descendants. A method that one file adds to another file's type is called without
//! a path, and so is not seen.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use crate::crates::workspace;
use crate::modules::{Modules, Segments, Use};

/// For each module, the siblings that it uses, and where.
type Graph = BTreeMap<Segments, BTreeMap<Segments, BTreeSet<String>>>;

fn siblings(modules: &Modules) -> Graph {
    let mut graph = Graph::new();
    for Use { user, used, path } in modules.uses() {
        if let Some(depth) = user.iter().zip(&used).position(|(a, b)| a != b) {
            let edges = graph.entry(user[..=depth].to_vec()).or_default();
            let places = edges.entry(used[..=depth].to_vec()).or_default();
            places.insert(format!("{} names {}", user.join("::"), path.join("::")));
        }
    }
    graph
}

fn leads(graph: &Graph, from: &Segments, to: &Segments) -> bool {
    let (mut seen, mut open) = (BTreeSet::from([from]), vec![from]);
    while let Some(module) = open.pop() {
        let used = graph.get(module).into_iter().flat_map(BTreeMap::keys);
        open.extend(used.filter(|&used| seen.insert(used)));
    }
    seen.contains(to)
}

/// The uses that lie on a circle, as `a -> b`, each with the places that make it.
fn circular_uses(graph: &Graph) -> BTreeMap<String, Vec<&str>> {
    let mut found = BTreeMap::new();
    for (user, edges) in graph {
        for (used, places) in edges.iter().filter(|(used, _)| leads(graph, used, user)) {
            let edge = format!("{} -> {}", user.join("::"), used.join("::"));
            found.insert(edge, places.iter().map(String::as_str).collect());
        }
    }
    found
}

#[test]
fn no_crate_has_a_circle_among_its_modules() {
    let mut report = String::new();
    for member in workspace() {
        let graph = siblings(&Modules::read(&member.root));
        assert!(!graph.is_empty(), "no uses found in {}", member.name);
        for (edge, places) in circular_uses(&graph) {
            let (count, first) = (places.len(), places[..places.len().min(3)].join("; "));
            report += &format!("{}: {edge} ({count}): {first}\n", member.name);
        }
    }
    assert!(report.is_empty(), "these uses lie on circles:\n{report}");
}

fn circles_in(files: &[(&str, &str)]) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let graph = siblings(&Modules::read(&folder.path().join("lib.rs")));
    circular_uses(&graph).into_keys().collect()
}

/// The circles of a crate in which `a` uses `b`, and `b` holds `text`.
fn circles_with(text: &str) -> Vec<String> {
    let root = "mod a; mod b; pub use a::A as Renamed; pub use a::inner::*; pub struct Own;";
    circles_in(&[
        ("lib.rs", root),
        ("a/mod.rs", "pub mod inner; pub struct A(crate::b::B);"),
        ("a/inner.rs", "pub struct Inner;"),
        ("b.rs", &format!("pub struct B; {text}")),
    ])
}

#[test]
fn a_planted_circle_is_found_however_it_is_written() {
    for text in [
        "use crate::a::A;",
        "use super::{Own, a::{self as other}};",
        "use crate::a::inner::*;",
        "use crate::Renamed;",
        "use crate::Inner;",
        "use super::*; fn f(_: Renamed) {}",
        "use super::*; fn f() { Inner::new(); }",
        "fn f(_: super::a::A) {}",
        "fn f() { use crate::a::A; }",
        "fn f() { println!(\"{}\", crate::a::A::new()); }",
        "mod deep { type T = Vec<super::super::a::A>; }",
    ] {
        assert_eq!(circles_with(text), ["a -> b", "b -> a"], "{text}");
    }
}

#[test]
fn tests_comments_and_what_a_parent_defines_make_no_circle() {
    for text in [
        "use crate::Own;",
        "use super::*; fn f(a: Own) -> Own { a }",
        "/// Unlike [`crate::a::A`].\nfn f() -> &'static str { \"crate::a::A\" }",
        "/// Tests.\n#[cfg(test)] mod tests { use crate::a::A; }",
        "use glob::glob; fn f() { glob(); }",
    ] {
        assert_eq!(circles_with(text), [""; 0], "{text}");
    }
}

#[test]
fn a_circle_of_three_is_found_deep_in_a_crate() {
    let found = circles_in(&[
        ("lib.rs", "mod outer;"),
        ("outer.rs", "mod a; mod b; mod c; mod user; use c::C;"),
        ("outer/a.rs", "pub struct A(super::b::B);"),
        ("outer/b.rs", "pub struct B(super::C);"),
        ("outer/c.rs", "pub struct C(crate::outer::a::A);"),
        ("outer/user.rs", "use super::a::A;"),
    ]);
    let edges = [("a", "b"), ("b", "c"), ("c", "a")];
    assert_eq!(
        found,
        edges.map(|(a, b)| format!("outer::{a} -> outer::{b}"))
    );
}
