//! Suites on real programs: self-contained copies must do what the originals did.

use std::fs;

use pathlode_tracer::format::Input;
use pathlode_tracer::sandbox::{Limits, Sandbox, Scratch};
use pathlode_tracer::suite::{Case, Suite, SuiteWriter};

use crate::support::*;

#[test]
fn gzip_takes_the_same_branches_in_a_sandboxed_copy_as_in_place() {
    let workspace = Workspace::new();
    let content = "to be compressed, ".repeat(100).into_bytes();
    let mut case = Case::new("in-place", vec!["-v".into(), "input".into()]);
    case.files.push(Input::file("input", content.clone()));
    let mut writer = SuiteWriter::create(workspace.root()).unwrap();
    writer.add(&case).unwrap();
    writer.flush().unwrap();

    let gzip = real_program("gzip-gcov");
    let (free, confined) = (Gcov::new(&gzip), Gcov::new(&gzip));
    case.write_files(&workspace.path("free")).unwrap();
    let mut command = free.command();
    command
        .args(&case.arguments)
        .current_dir(workspace.path("free"))
        .succeeds();
    confined.replay(&workspace.path("suite.csv"));

    assert!(!free.coverage().taken().is_empty());
    assert_eq!(confined.coverage().taken(), free.coverage().taken());
    assert_eq!(
        fs::read(workspace.path("inputs/in-place/input")).unwrap(),
        content
    );
}

#[test]
fn gzip_cannot_replace_a_file_that_a_suite_names_outside_its_dir() {
    let workspace = Workspace::new();
    let original = workspace.write("dir/original", "precious");
    let suite = format!("name,args,dir\noutside,-f {},dir\n", original.display());
    let suite = Suite::read(&workspace.write("suite.csv", suite)).unwrap();

    let scratch = Scratch::new().unwrap();
    let sandbox = Sandbox::new(scratch.path(), Limits::default()).unwrap();
    let mut gzip = workspace.command(real_program("gzip-O0"));
    suite.tests[0].set_up(&mut gzip, scratch.path()).unwrap();
    sandbox.confine(&mut gzip);
    gzip.exits_with(1).says("Permission denied");
    assert_eq!(workspace.read("dir/original"), "precious");
}
