//! Tells the programs and libraries that are installed from those of a project.

use std::env;
use std::path::{Path, PathBuf};

use crate::failure;

/// What is installed here is the system's and not the program's, even with a debug package.
const SYSTEM_FOLDERS: [&str; 9] = [
    "/bin",
    "/sbin",
    "/lib",
    "/lib64",
    "/usr/bin",
    "/usr/sbin",
    "/usr/lib",
    "/usr/lib64",
    "/usr/libexec",
];
/// The compilers' runtimes, wherever they are installed. A sanitizer's runs before and under
/// everything else, and the loader's is in use while probes would be put in.
const RUNTIMES: [&str; 6] = [
    "ld-",
    "libc.so",
    "libm.so",
    "libgcc_s.",
    "libstdc++.",
    "libc++",
];
/// These can load modules, but a test script starts them by the hundred, and never for that.
const TOOLS: [&str; 4] = ["bash", "gawk", "make", "zsh"];

pub(super) fn is_system(path: &Path) -> bool {
    SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder))
}

pub(super) fn is_runtime(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    failure::is_runtime(path) || RUNTIMES.iter().any(|runtime| name.starts_with(runtime))
}

/// Whether an installed program may load a project's library, as an interpreter does.
pub(super) fn may_load_libraries(source: &Path, path: &Path) -> bool {
    let loads = |elf: pathlode_binary::Elf| elf.mentions(&["dlopen", "Py_BytesMain"]);
    !TOOLS.iter().any(|tool| path.ends_with(tool))
        && pathlode_binary::Elf::open(source).is_ok_and(loads)
}

/// The folders of the user's other tools: those beside each `bin` on the `PATH`, and rustup's.
/// None of them lies in one of `project`, or holds one.
pub(super) fn tool_folders(project: &[PathBuf]) -> Vec<PathBuf> {
    let search_path = env::var_os("PATH").unwrap_or_default();
    let prefixes = env::split_paths(&search_path).filter(|folder| folder.ends_with("bin"));
    let beside =
        |bin: PathBuf| ["bin", "lib", "lib64", "libexec"].map(|name| bin.with_file_name(name));
    let rustup = env::var_os("RUSTUP_HOME").map(PathBuf::from);
    let rustup = rustup.or_else(|| Some(env::home_dir()?.join(".rustup")));
    let is_apart = |folder: &PathBuf| {
        let overlaps = |own: &PathBuf| folder.starts_with(own) || own.starts_with(folder);
        !project.iter().any(overlaps)
    };
    let folders = prefixes.flat_map(beside).chain(rustup);
    folders
        .filter_map(|it| it.canonicalize().ok())
        .filter(is_apart)
        .collect()
}
