//! The `pathlode` command, and the ways of installing it.

use std::process::Command;

use crate::support::*;

fn commands() -> Vec<String> {
    let sources = std::fs::read_dir(repository("src/bin")).unwrap();
    let stem = |path: std::path::PathBuf| path.file_stem().unwrap().display().to_string();
    let names: Vec<_> = sources.map(|source| stem(source.unwrap().path())).collect();
    assert!(names.len() >= 4, "{names:?}");
    names
}

/// The long options that a command's help lists.
fn options(workspace: &Workspace, command: &str) -> Vec<String> {
    let listed = format!("{command} --help | grep -oP '^  (-., |    )\\K--[a-z-]+'");
    let help = workspace.shell(&listed).succeeds();
    help.stdout.lines().map(String::from).collect()
}

/// Runs a script of the repository on the commands under test.
fn script(workspace: &Workspace, name: &str, destination: &str) -> Command {
    let built = std::path::Path::new(env!("CARGO_BIN_EXE_pathlode")).parent();
    let mut command = workspace.command(repository("scripts").join(name));
    command.arg(built.unwrap()).arg(destination);
    command
}

#[test]
fn each_command_is_also_a_subcommand() {
    let workspace = Workspace::new();
    for name in commands().iter().filter(|name| *name != "pathlode") {
        assert_eq!(
            options(&workspace, &format!("pathlode {name}")),
            options(&workspace, name)
        );
    }
    workspace.shell("pathlode trace --wrong").exits_with(125);
    workspace.shell("pathlode mine --wrong").exits_with(2);
    workspace.write("a.csv", "function,flag\nmain,E\nmain,X\n");
    assert_eq!(
        workspace.shell("pathlode mine a.csv").succeeds().rows()[0]["name"],
        "a"
    );
}

#[test]
fn man_pages_and_completions_know_every_option() {
    let workspace = Workspace::new();
    workspace.shell("pathlode extras share").succeeds();
    let page = workspace
        .shell("man --nh -M share/man pathlode-mutate")
        .succeeds();
    assert!(page.stdout.contains("[TRACES]") && page.stdout.contains("--fail-under"));
    for name in commands() {
        let page = workspace
            .shell(&format!("man --warnings --nh -M share/man {name}"))
            .succeeds();
        assert!(page.stdout.contains("\nEXAMPLES\n"), "{name}");
        assert_eq!(page.stderr, "");

        let complete = format!(
            "set +e; . share/bash-completion/completions/{name}.bash; COMP_WORDS=({name} --) \
             COMP_CWORD=1; _{name} {name} -- {name}; echo ${{COMPREPLY[@]}}"
        );
        let offered = workspace.shell(&complete).succeeds().stdout;
        for option in options(&workspace, &name) {
            assert!(
                page.stdout.contains(&option) && offered.contains(&option),
                "{name} {option}"
            );
        }
    }
}

#[test]
fn installing_leaves_another_program_of_the_same_name_alone() {
    let workspace = Workspace::new();
    workspace.write("my prefix/bin/mine", "a game");
    script(&workspace, "install.sh", "my prefix")
        .succeeds()
        .says("pathlode mine");
    assert_eq!(workspace.read("my prefix/bin/mine"), "a game");
    assert!(!workspace.path("my prefix/share/man/man1/mine.1").exists());
    workspace
        .shell("'my prefix/bin/pathlode' mine --help")
        .succeeds();
}

#[test]
fn both_packages_hold_working_commands_and_their_man_pages() {
    let workspace = Workspace::new();
    script(&workspace, "dist.sh", "dist").succeeds();
    workspace
        .shell("dpkg-deb -x dist/*.deb deb; tar -xf dist/*.tar.gz")
        .succeeds();
    for prefix in ["deb/usr", "pathlode-*-linux"] {
        for name in commands() {
            let check =
                format!("{prefix}/bin/{name} --version; ls {prefix}/share/man/man1/{name}.1*");
            assert!(workspace.shell(&check).succeeds().stdout.starts_with(&name));
        }
    }
    let depends = workspace.shell("dpkg-deb -f dist/*.deb Depends").succeeds();
    assert!(depends.stdout.contains("libc6 (>= "));
}
