//! Tells the programs and libraries that are installed from those of a project.

use std::path::Path;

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

/// Whether the file belongs to another installation, such as `/usr/local`, conda's or rustup's: it
/// is in the `bin` or `lib` of a folder that has both, and that is no build's.
pub(super) fn is_in_prefix(path: &Path) -> bool {
    let has_any =
        |folder: &Path, names: &[&str]| names.iter().any(|name| folder.join(name).exists());
    let is_prefix = |folder: &Path| {
        [&["bin"][..], &["lib"], &["include", "share"]]
            .iter()
            .all(|it| has_any(folder, it))
    };
    let parts = path.ancestors().filter(|part| {
        ["bin", "sbin", "lib", "lib64", "libexec"]
            .iter()
            .any(|it| part.ends_with(it))
    });
    parts.filter_map(Path::parent).any(is_prefix)
        && !path
            .ancestors()
            .any(|folder| has_any(folder, &["CMakeCache.txt", "build.ninja", "config.status"]))
}
