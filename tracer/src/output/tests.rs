//! What an output folder replaces, and what it leaves alone.

use std::fs;
use std::path::Path;

use super::{OutputError, OutputFolder};

fn save(folder: &Path, names: &[&str], text: &str) -> Result<(), OutputError> {
    let output = OutputFolder::begin(folder, "mine", &[])?;
    for name in names {
        output.write(name, |file| file.write_all(text.as_bytes()))?;
    }
    output.commit()
}

fn text(folder: &Path, name: &str) -> Option<String> {
    fs::read_to_string(folder.join(name)).ok()
}

#[test]
fn earlier_results_go_and_the_users_files_stay() {
    let root = tempfile::tempdir().unwrap();
    let folder = root.path();
    save(
        folder,
        &["a.csv", "old\n.csv", "in/x/1", "in/y/1", "in/z/1"],
        "old",
    )
    .unwrap();
    fs::write(folder.join("notes"), "mine").unwrap();
    fs::write(folder.join("in/x/notes"), "mine").unwrap();
    save(folder, &["a.csv", "in/z"], "new").unwrap();

    for (name, expected) in [
        ("a.csv", "new"),
        ("in/z", "new"),
        ("notes", "mine"),
        ("in/x/notes", "mine"),
    ] {
        assert_eq!(text(folder, name).as_deref(), Some(expected), "{name}");
    }
    for name in ["old\n.csv", "in/x/1", "in/y"] {
        assert!(!folder.join(name).exists(), "{name}");
    }
}

#[test]
fn a_users_file_of_the_same_name_stops_it_and_nothing_is_lost() {
    let root = tempfile::tempdir().unwrap();
    fs::write(root.path().join("suite.csv"), "mine").unwrap();
    let early = OutputFolder::begin(root.path(), "mine", &["suite.csv"]);
    assert!(matches!(early, Err(OutputError::InTheWay { .. })));

    let Err(OutputError::SetAside { folder, .. }) = save(root.path(), &["a", "suite.csv"], "new")
    else {
        panic!("the user's file was not noticed");
    };
    assert_eq!(text(root.path(), "suite.csv").unwrap(), "mine");
    assert_eq!(text(root.path(), "a"), None);
    assert_eq!(text(&folder, "suite.csv").unwrap(), "new");
}

#[test]
fn a_link_put_in_place_of_our_folder_is_not_followed() {
    let (root, elsewhere) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    save(root.path(), &["in/1"], "old").unwrap();
    fs::remove_dir_all(root.path().join("in")).unwrap();
    fs::write(elsewhere.path().join("1"), "mine").unwrap();
    std::os::unix::fs::symlink(elsewhere.path(), root.path().join("in")).unwrap();
    assert!(save(root.path(), &["in/1"], "new").is_err());
    save(root.path(), &["other"], "new").unwrap();
    assert_eq!(text(elsewhere.path(), "1").unwrap(), "mine");
}

#[test]
fn without_a_commit_nothing_changes() {
    let root = tempfile::tempdir().unwrap();
    let folder = root.path().join("out");
    let abandon = || {
        let output = OutputFolder::begin(&folder, "mine", &["a"]).unwrap();
        output.write("a", |file| file.write_all(b"new")).unwrap();
    };
    abandon();
    assert!(!folder.exists());
    save(&folder, &["a"], "old").unwrap();
    abandon();
    assert_eq!(text(&folder, "a").unwrap(), "old");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);
}

#[test]
fn staging_is_cleared_up_only_once_it_is_abandoned() {
    let root = tempfile::tempdir().unwrap();
    let abandoned = root.path().join(".pathlode-staging-killed");
    fs::create_dir(&abandoned).unwrap();
    let busy = OutputFolder::begin(root.path(), "mine", &[]).unwrap();
    save(root.path(), &["a"], "").unwrap();
    assert!(busy.staging().exists() && !abandoned.exists());
}

#[test]
fn version_1_lists_are_understood_and_bind_the_folder_to_their_command() {
    let root = tempfile::tempdir().unwrap();
    fs::write(
        root.path().join(".pathlode-files"),
        "pathlode files 1\nmine\na\n",
    )
    .unwrap();
    fs::write(root.path().join("a"), "old").unwrap();
    let other = OutputFolder::begin(root.path(), "generate", &[]);
    assert!(matches!(other, Err(OutputError::Taken { .. })));
    save(root.path(), &["a"], "new").unwrap();
    assert_eq!(text(root.path(), "a").unwrap(), "new");
}
