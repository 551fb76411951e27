//! Compiles the code in `harness/`, which runs inside a subject, and derives from it the constants
//! that the Rust side shares with it.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

/// The object's `.text` is copied into a process as it is, so it may refer to nothing outside itself.
const FLAGS: [&str; 13] = [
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

/// The host of a library is linked by the user's compiler. It defines `malloc` and its kin.
const HOST_FLAGS: [&str; 9] = [
    "-O2",
    "-std=gnu11",
    "-Wall",
    "-Wextra",
    "-fPIC",
    "-fno-builtin-malloc",
    "-fno-builtin-free",
    "-fno-strict-aliasing",
    "-U_FORTIFY_SOURCE",
];

fn main() {
    println!("cargo::rerun-if-changed=harness");
    println!("cargo::rerun-if-env-changed=CC");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let injected = ["harness", "shadow", "server"].map(|name| (name, &FLAGS[..]));
    for (path, flags) in injected.into_iter().chain([("api/host", &HOST_FLAGS[..])]) {
        let name = path.rsplit('/').next().unwrap_or(path);
        let object = out.join(format!("{name}.o"));
        compile(path, flags, &["-c", "-o", &object.to_string_lossy()]);
        let assembly = compile(path, flags, &["-DSHARE", "-fno-lto", "-S", "-o", "-"]);
        let constants: String = assembly.lines().filter_map(constant).collect();
        fs::write(out.join(format!("{name}.rs")), constants).expect("OUT_DIR is writable");
    }
}

/// Returns what the compiler printed.
fn compile(name: &str, flags: &[&str], options: &[&str]) -> String {
    let compiler = env::var("CC").unwrap_or_else(|_| "cc".to_owned());
    let mut words = compiler.split_whitespace();
    let mut command = Command::new(words.next().unwrap_or("cc"));
    command.args(words).args(flags).args(options);
    let output = (command.arg(format!("harness/{name}.c")).output())
        .unwrap_or_else(|error| panic!("{compiler}: {error}: is a C compiler installed?"));
    eprint!("{}", String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success(), "cannot compile harness/{name}.c");
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// The Rust item for a line that holds a mark of `harness/share.h`.
fn constant(line: &str) -> Option<String> {
    let mark = line.split_once("\"shared ")?.1.split_once('"')?.0;
    let (kind, rest) = mark.split_once(' ')?;
    let (name, value) = rest.split_once(" $")?;
    let (name, value) = (name.to_uppercase(), value.parse::<i64>().ok()?);
    Some(format!("pub(crate) const {name}: {kind} = {value:#x};\n"))
}
