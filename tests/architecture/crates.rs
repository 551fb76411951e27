//! A crate uses only the crates below it.

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

/// From the bottom up. Crates of one layer do not use each other.
const LAYERS: [&[&str]; 9] = [
    &["pathlode-binary"],
    &["pathlode-tracer"],
    &["pathlode-source"],
    &["pathlode-coverage", "pathlode-runner"],
    &["pathlode-miner"],
    &["pathlode-symbolic"],
    &["pathlode-mutation"],
    &["pathlode-generator"],
    &["pathlode"],
];

/// A crate of the workspace.
pub(crate) struct Member {
    pub name: String,
    /// The root file of its library.
    pub root: PathBuf,
    /// The members that it needs outside its tests.
    uses: Vec<String>,
}

/// The members of the workspace in the current folder, as Cargo sees them.
pub(crate) fn workspace() -> Vec<Member> {
    let arguments = ["metadata", "--no-deps", "--offline", "--format-version=1"];
    let output = Command::new(env!("CARGO"))
        .args(arguments)
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let members: Vec<_> = list(&metadata["packages"]).map(member).collect();
    assert!(members.len() > 1, "{metadata}");
    members
}

fn member(package: &Value) -> Member {
    let library = list(&package["targets"]).find(|target| target["kind"][0] == "lib");
    let uses = list(&package["dependencies"])
        .filter(|used| used["path"].is_string() && used["kind"] != "dev");
    Member {
        name: text(&package["name"]),
        root: text(&library.unwrap()["src_path"]).into(),
        uses: uses.map(|used| text(&used["name"])).collect(),
    }
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().unwrap().iter()
}

fn text(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}

fn layer(name: &str) -> usize {
    let layer = LAYERS.iter().position(|layer| layer.contains(&name));
    layer.unwrap_or_else(|| panic!("give {name} a place in LAYERS"))
}

fn upward_uses(members: &[Member]) -> Vec<String> {
    let mut found = Vec::new();
    for Member { name, uses, .. } in members {
        let own = layer(name);
        let upward = uses.iter().filter(|used| layer(used) >= own);
        found.extend(upward.map(|used| format!("{name} -> {used}")));
    }
    found
}

#[test]
fn no_crate_uses_one_above_it() {
    let members = workspace();
    assert!(members.iter().any(|member| !member.uses.is_empty()));
    assert_eq!(upward_uses(&members), [""; 0]);
}

#[test]
fn a_planted_upward_use_is_found() {
    let mut members = workspace();
    members.retain(|member| member.name == "pathlode-miner");
    members[0].uses.push("pathlode-symbolic".into());
    assert_eq!(
        upward_uses(&members),
        ["pathlode-miner -> pathlode-symbolic"]
    );
}
