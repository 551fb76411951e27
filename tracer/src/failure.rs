//! What is known of the sanitizers' and Rust's runtimes: the functions by which a failure shows.
//!
//! What a program prints or exits with proves nothing, so neither is looked at.

use std::path::Path;

use pathlode_binary::address::FileAddress;
use pathlode_binary::{Binary, Elf, Location};
use serde::{Deserialize, Serialize};

use crate::format::{Failure, Tool};

/// The kind of a report whose summary was switched off.
pub(crate) const UNNAMED: &str = "error";

const CATCH: &str = "__rust_panic_cleanup";
const LIBRARIES: [&str; 6] = [
    "libasan.",
    "liblsan.",
    "libtsan.",
    "libubsan.",
    "libclang_rt.",
    "libstd-",
];
const SANITIZER_SOURCES: [&str; 2] = ["/libsanitizer/", "/compiler-rt/"];
const RUST_SOURCES: [&str; 4] = [
    "library/core/src/",
    "library/alloc/src/",
    "library/std/src/",
    "library/panic_",
];

/// What it means that a function of a runtime is entered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Hook {
    /// A sanitizer reports something.
    Report(Tool),
    /// It has the report's last line as its argument. gcc's UBSan leaves that line out.
    Summary,
    /// Not to be watched but called: it names what UBSan is reporting.
    UbsanKind,
    /// A panic begins, before the program's panic hook runs.
    Panic,
    /// A panic starts to unwind, or is resumed.
    Raise,
    Catch,
    /// Rust's runtime calls `main`, or a thread's function.
    RustMain,
    /// A test framework asks whether it is traced, and would then break at each failed check.
    AsksForDebugger,
}

/// By address.
pub(crate) fn hooks(elf: &Elf) -> Vec<(FileAddress, Hook)> {
    let mut functions = elf.functions();
    // One calls the other, and link-time optimisation may inline either.
    if functions.iter().any(|(name, _)| name.ends_with(CATCH)) {
        functions.retain(|(name, _)| !calls_catch(name));
    }
    let functions = functions.into_iter();
    let mut hooks = Vec::from_iter(functions.filter_map(|(name, at)| Some((at, hook(name)?))));
    hooks.sort_by_key(|(address, _)| *address);
    hooks.dedup_by_key(|(address, _)| *address);
    hooks
}

/// The sanitizers' names are their interface to debuggers. Rust's are functions that are never
/// inlined, or are cold, as parts of their mangled names.
fn hook(name: &str) -> Option<Hook> {
    use Tool::*;
    let has = |part| name.contains(part);
    Some(match name {
        "__sanitizer_report_error_summary" => Hook::Summary,
        "__asan_on_error" => Hook::Report(AddressSanitizer),
        "__tsan_on_report" => Hook::Report(ThreadSanitizer),
        "__ubsan_on_report" => Hook::Report(UndefinedBehaviorSanitizer),
        "__ubsan_get_current_report_data" => Hook::UbsanKind,
        "rust_panic" => Hook::Raise,
        "_ZN7doctest6detail16isDebuggerActiveEv" | "_ZN5Catch16isDebuggerActiveEv" => {
            Hook::AsksForDebugger
        }
        _ if name.starts_with("__msan_warning") => Hook::Report(MemorySanitizer),
        _ if name.starts_with("__ubsan_handle_") && has("_minimal") => {
            Hook::Report(UndefinedBehaviorSanitizer)
        }
        _ if name.ends_with(CATCH) || calls_catch(name) => Hook::Catch,
        _ if !has("3std") && !has("7___rustc") => return None,
        _ if has("__rust_end_short_backtrace") && !has("rust_oom") => Hook::Panic,
        _ if has("__rust_begin_short_backtrace") => Hook::RustMain,
        _ if has("7___rustc10rust_panic") => Hook::Raise,
        _ => return None,
    })
}

fn calls_catch(name: &str) -> bool {
    name.contains("9panicking12catch_unwind7cleanup") || name.contains("9panicking3try7cleanup")
}

/// The functions of `elf` that are entered only when a sanitizer reports something.
pub fn report_hooks(elf: &Elf) -> Vec<FileAddress> {
    let mut hooks = hooks(elf);
    hooks.retain(|(_, hook)| matches!(hook, Hook::Report(_) | Hook::Summary));
    hooks.into_iter().map(|(address, _)| address).collect()
}

/// The functions of `elf` of which a panic enters one, be it caught or not.
pub fn panic_hooks(elf: &Elf) -> Vec<FileAddress> {
    let mut hooks = hooks(elf);
    hooks.retain(|(_, hook)| matches!(hook, Hook::Panic | Hook::Raise));
    hooks.into_iter().map(|(address, _)| address).collect()
}

/// Whether Rust's runtime is in `elf`, or is used by it.
pub fn can_panic(elf: &Elf) -> bool {
    let is_rust = |(_, hook): &(_, Hook)| matches!(hook, Hook::Panic | Hook::RustMain);
    hooks(elf).iter().any(is_rust)
}

/// Whether this library is one of the runtimes.
pub fn is_runtime(library: &Path) -> bool {
    let name = library.file_name().unwrap_or_default().to_string_lossy();
    LIBRARIES.iter().any(|start| name.starts_with(start))
}

/// Whether this source file is part of a runtime, which may be linked in with its debug information.
pub(crate) fn is_runtime_source(file: &str) -> bool {
    is_sanitizer_source(file) || RUST_SOURCES.iter().any(|folder| file.contains(folder))
}

/// The line that a stack shows for `address`. Where a runtime's code is inlined, as `unwrap` is, that
/// is the line which called it.
pub fn blamed_line(binary: &Binary, address: FileAddress) -> Option<Location> {
    let location = binary.location(address)?;
    let is_runtime = is_runtime_source(&binary.files()[location.file as usize].to_string_lossy());
    let caller = is_runtime.then(|| binary.inlined_from(address));
    caller.flatten().or(Some(location))
}

/// Whether this source file is part of a sanitizer's runtime.
pub fn is_sanitizer_source(file: &str) -> bool {
    SANITIZER_SOURCES.iter().any(|folder| file.contains(folder))
}

/// The failure that a line such as `SUMMARY: ThreadSanitizer: data race a.c:3 in f` names, without
/// its stack. There is none if [`Hook::UbsanKind`] has a better name for it.
pub(crate) fn from_summary(line: &str) -> Option<Failure> {
    let (tool, text) = line.strip_prefix("SUMMARY: ")?.split_once(": ")?;
    let first = || text.split([' ', ':']).next().map(str::to_owned);
    let (tool, kind) = match tool {
        _ if text.contains("byte(s) leaked") => (Tool::LeakSanitizer, "memory-leak".into()),
        _ if text.starts_with("undefined-behavior") => return None,
        "ThreadSanitizer" => {
            let is_word = |word: &&str| *word != "in" && !word.contains(['/', '(', ':', '.']);
            let words = Vec::from_iter(text.split(' ').take_while(is_word));
            (Tool::ThreadSanitizer, words.join("-"))
        }
        "LeakSanitizer" => (Tool::LeakSanitizer, first()?),
        "MemorySanitizer" => (Tool::MemorySanitizer, first()?),
        "UndefinedBehaviorSanitizer" => (Tool::UndefinedBehaviorSanitizer, first()?),
        _ => (Tool::AddressSanitizer, first()?),
    };
    let stack = Vec::new();
    Some(Failure { tool, kind, stack })
}
