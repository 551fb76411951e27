//! Compiles the code that runs inside a subject: the harness that calls a function, and the server
//! that runs a whole program.

use std::env;
use std::path::Path;
use std::process::Command;

/// The object's `.text` is copied into a process as it is, so it may refer to nothing outside itself.
const FLAGS: [&str; 14] = [
    "-c",
    "-O2",
    "-std=gnu11",
    "-Wall",
    "-Wextra",
    "-ffreestanding",
    "-fPIE",
    "-fno-jump-tables",
    "-fno-stack-protector",
    "-fno-strict-aliasing",
    "-fno-asynchronous-unwind-tables",
    "-fcf-protection=none",
    "-mgeneral-regs-only",
    "-mno-red-zone",
];

fn main() {
    println!("cargo::rerun-if-changed=harness");
    println!("cargo::rerun-if-env-changed=CC");
    compile("harness");
    compile("shadow");
    compile("server");
}

fn compile(name: &str) {
    let compiler = env::var("CC").unwrap_or_else(|_| "cc".to_owned());
    let mut words = compiler.split_whitespace();
    let object =
        Path::new(&env::var_os("OUT_DIR").expect("cargo sets OUT_DIR")).join(format!("{name}.o"));
    let mut command = Command::new(words.next().unwrap_or("cc"));
    command
        .args(words)
        .args(FLAGS)
        .arg(format!("harness/{name}.c"))
        .arg("-o")
        .arg(object);
    let compiled = command.status().is_ok_and(|status| status.success());
    assert!(
        compiled,
        "{compiler} could not compile harness/{name}.c: is a C compiler installed?"
    );
}
