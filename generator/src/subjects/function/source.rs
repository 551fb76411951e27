//! Opens the file that holds the functions: a binary as it is, or a C file after compiling it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::{env, fs};

use object::{Object, ObjectSection, ObjectSymbol};
use pathlode_binary::dwarf::Catalogue;
use pathlode_binary::{Binary, FunctionId};
use tempfile::TempDir;

use crate::error::FunctionError;

/// A binary with debug information, and the C file that it was made from if we made it.
pub(crate) struct Source {
    pub binary: Arc<Binary>,
    /// As the user named it.
    pub path: PathBuf,
    /// Holds the library that a C file was compiled into.
    compiled: Option<TempDir>,
}

impl Source {
    /// `patterns` are the functions that will be asked for.
    pub(crate) fn open(path: &Path, patterns: &[String]) -> Result<Self, FunctionError> {
        match Self::open_with(path, &[]) {
            Ok(source) if !source.is_c_file() || source.functions(patterns).is_ok() => Ok(source),
            // An inline function that nothing calls has code only on request.
            Ok(_) | Err(FunctionError::Empty(_)) => {
                Self::open_with(path, &["-fkeep-inline-functions"])
            }
            Err(error) => Err(error),
        }
    }

    fn open_with(path: &Path, flags: &[&str]) -> Result<Self, FunctionError> {
        if path.extension().is_none_or(|extension| extension != "c") {
            return Ok(Self {
                binary: Arc::new(Binary::open(path)?),
                path: path.to_owned(),
                compiled: None,
            });
        }
        let failed = |cause: std::io::Error| FunctionError::Compile {
            path: path.to_owned(),
            cause: cause.to_string(),
        };
        fs::File::open(path).map_err(|cause| FunctionError::Unreadable {
            path: path.to_owned(),
            cause,
        })?;
        let folder = TempDir::new().map_err(failed)?;
        let library = folder.path().join("subject.so");

        compile(
            path,
            &library,
            &[&["-fPIC", "-shared", "-Wl,-Bsymbolic"], flags].concat(),
        )?;
        weaken_imports(&library).map_err(failed)?;
        let binary = Binary::open(&library).map_err(|_| FunctionError::Empty(path.to_owned()))?;
        Ok(Self {
            binary: Arc::new(binary),
            path: path.to_owned(),
            compiled: Some(folder),
        })
    }

    pub(crate) fn catalogue(&self) -> Result<Catalogue<'_>, FunctionError> {
        Catalogue::new(self.binary.dwarf()).map_err(|cause| FunctionError::Dwarf {
            path: self.path.clone(),
            cause,
        })
    }

    pub(crate) fn is_c_file(&self) -> bool {
        self.compiled.is_some()
    }

    /// The functions that any of `patterns` names, in the order of the patterns and then by address.
    /// A pattern is a name or a glob, after `FILE:` to pick among static functions of one name.
    pub(crate) fn functions(&self, patterns: &[String]) -> Result<Vec<FunctionId>, FunctionError> {
        let mut found = Vec::new();
        for pattern in patterns {
            let matching = self.matching(pattern);
            if matching.is_empty() {
                return Err(self.missing(pattern));
            }
            found.extend(
                matching
                    .into_iter()
                    .filter(|function| !found.contains(function))
                    .collect::<Vec<_>>(),
            );
        }
        Ok(found)
    }

    fn matching(&self, pattern: &str) -> Vec<FunctionId> {
        let (file, name) = match pattern.split_once(':') {
            Some((file, name)) if !name.starts_with(':') => (Some(file), name),
            _ => (None, pattern),
        };
        let glob = glob::Pattern::new(name).ok();
        let matches = |id: &FunctionId| {
            let function = self.binary.function(*id);
            let plain = function.name.split('(').next().unwrap_or_default();
            (plain == name || glob.as_ref().is_some_and(|glob| glob.matches(plain)))
                && file.is_none_or(|file| {
                    self.binary.files()[function.location.file as usize].ends_with(file)
                })
        };
        let mut found: Vec<FunctionId> = (0..self.binary.functions().len() as u32)
            .map(FunctionId)
            .filter(matches)
            .collect();
        // An alias, such as each of musl's public names, is a symbol but not a function's name.
        if found.is_empty() && file.is_none() {
            found.extend(
                self.binary
                    .symbol(name)
                    .and_then(|symbol| self.binary.function_at(symbol.address)),
            );
        }
        found
    }

    fn missing(&self, pattern: &str) -> FunctionError {
        let lower = pattern.to_lowercase();
        let mut names: Vec<&str> = self
            .binary
            .functions()
            .iter()
            .map(|function| function.name.as_str())
            .collect();
        let shared = |name: &str| {
            name.to_lowercase()
                .bytes()
                .zip(lower.bytes())
                .take_while(|(a, b)| a == b)
                .count()
        };
        names.sort_by_key(|name| {
            (
                !name.to_lowercase().contains(&lower),
                std::cmp::Reverse(shared(name)),
            )
        });
        names.truncate(5);
        FunctionError::Missing {
            path: self.path.clone(),
            pattern: pattern.to_owned(),
            others: names.join(", "),
        }
    }
}

/// Compiles a C file with `$CC` and `$CFLAGS`, at `-O0` unless they say otherwise.
pub(crate) fn compile(source: &Path, output: &Path, flags: &[&str]) -> Result<(), FunctionError> {
    let failed = |cause: String| FunctionError::Compile {
        path: source.to_owned(),
        cause,
    };
    let words = |name| {
        let value = env::var(name).unwrap_or_default();
        shlex::split(&value)
            .ok_or_else(|| failed(format!("${name} has a quote that is not closed")))
    };
    let mut compiler = words("CC")?.into_iter();
    let program = compiler.next().unwrap_or_else(|| "cc".to_owned());
    let source = if source.to_string_lossy().starts_with(['-', '@']) {
        Path::new(".").join(source)
    } else {
        source.to_owned()
    };
    let mut command = Command::new(&program);
    command
        .args(compiler)
        .args(["-g", "-O0", "-w", "-Wl,--no-as-needed"])
        .args(flags)
        .arg(source)
        .arg("-o")
        .arg(output);
    let result = command.args(words("CFLAGS")?).arg("-lm").output();
    let result = result.map_err(|cause| failed(format!("{program} cannot be run: {cause}")))?;
    match result.status.success() {
        true => Ok(()),
        false => Err(failed(format!(
            "{program} says:\n{}",
            String::from_utf8_lossy(&result.stderr).trim_end()
        ))),
    }
}

/// Makes every import weak, so that the library loads though the file calls functions that only
/// the rest of its program defines. Those stay NULL, or become stubs.
fn weaken_imports(library: &Path) -> std::io::Result<()> {
    const SYMBOL_BYTES: usize = 24;
    const INFO_OFFSET: usize = 4;
    let mut bytes = fs::read(library)?;
    let file = object::File::parse(&*bytes).map_err(std::io::Error::other)?;
    let table = file
        .section_by_name(".dynsym")
        .and_then(|section| section.file_range())
        .unwrap_or_default()
        .0 as usize;
    let imports = file.dynamic_symbols().filter(ObjectSymbol::is_undefined);
    let offsets: Vec<usize> = imports
        .map(|symbol| table + SYMBOL_BYTES * symbol.index().0 + INFO_OFFSET)
        .collect();
    const WEAK: u8 = 2 << 4;
    for offset in offsets {
        bytes[offset] = bytes[offset] & 0xf | WEAK;
    }
    fs::write(library, bytes)
}
