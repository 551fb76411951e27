//! Compiles the library that makes a test's calls fail.

use std::env;
use std::path::PathBuf;
use std::process::Command;

const SOURCE: &str = "preload/faults.c";
const FLAGS: &str = "-O2 -std=gnu11 -Wall -Wextra -shared -fPIC -nostdlib -ffreestanding \
    -fno-stack-protector -fno-strict-aliasing -fno-lto -fcf-protection=none -Wl,-z,now -s";

fn main() {
    println!("cargo::rerun-if-changed={SOURCE}");
    println!("cargo::rerun-if-env-changed=CC");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let compiler = env::var("CC").unwrap_or_else(|_| "cc".to_owned());
    let mut words = compiler.split_whitespace();
    let mut command = Command::new(words.next().unwrap_or("cc"));
    command.args(words).args(FLAGS.split_whitespace());
    command.args([SOURCE, "-o"]).arg(out.join("faults.so"));
    let status = (command.status())
        .unwrap_or_else(|error| panic!("{compiler}: {error}: is a C compiler installed?"));
    assert!(status.success(), "cannot compile {SOURCE}");
}
