//! Opens the file that holds the functions: a binary as it is, or a C file after compiling it.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use object::{Object, ObjectSection, ObjectSymbol};
use pathlode_binary::dwarf::{Catalogue, Sources};
use pathlode_binary::{Binary, FunctionId};
use pathlode_tracer::sandbox::Scratch;

use super::tables::References;
use crate::error::FunctionError;
use crate::subjects::compiler::Compiler;

/// A binary with debug information, and the C file that it was made from if we made it.
pub(crate) struct Source {
    pub binary: Arc<Binary>,
    /// As the user named it.
    pub path: PathBuf,
    /// Holds the library that a C file was compiled into.
    compiled: Option<Scratch>,
    /// The C files of the binary that are at hand.
    pub units: Vec<PathBuf>,
    /// Where its own headers are.
    pub header_folders: BTreeSet<PathBuf>,
    pub compiler: Compiler,
    references: OnceLock<References>,
}

impl Source {
    /// `patterns` are the functions that will be asked for.
    pub(crate) fn open(
        path: &Path,
        patterns: &[String],
        compiler: Compiler,
    ) -> Result<Self, FunctionError> {
        match Self::open_with(path, &[], &compiler) {
            Ok(source) if !source.is_c_file() || source.functions(patterns).is_ok() => Ok(source),
            // An inline function that nothing calls has code only on request.
            Ok(_) | Err(FunctionError::Empty(_)) => {
                Self::open_with(path, &["-fkeep-inline-functions"], &compiler)
            }
            Err(error) => Err(error),
        }
    }

    fn open_with(path: &Path, flags: &[&str], compiler: &Compiler) -> Result<Self, FunctionError> {
        let source = |binary: Binary, compiled| {
            let Sources {
                mut units,
                mut header_folders,
            } = Sources::of(&binary.dwarf());
            header_folders.retain(|it| {
                !it.starts_with("/usr/include") && !it.starts_with("/usr/lib") && it.is_dir()
            });
            units.retain(|unit| unit.extension().is_some_and(|it| it == "c") && unit.is_file());
            Self {
                binary: Arc::new(binary),
                path: path.to_owned(),
                compiled,
                units,
                header_folders,
                compiler: compiler.clone(),
                references: OnceLock::new(),
            }
        };
        if path.extension().is_none_or(|extension| extension != "c") {
            return Ok(source(Binary::open(path)?, None));
        }
        let failed = |cause: std::io::Error| FunctionError::Compile {
            path: path.to_owned(),
            cause: cause.to_string(),
        };
        fs::File::open(path).map_err(|cause| FunctionError::Unreadable {
            path: path.to_owned(),
            cause,
        })?;
        let folder = Scratch::new().map_err(failed)?;
        let library = folder.path().join("subject.so");

        compiler.compile(
            path,
            &library,
            &[&["-fPIC", "-shared", "-Wl,-Bsymbolic"], flags].concat(),
        )?;
        weaken_imports(&library).map_err(failed)?;
        let binary = Binary::open(&library).map_err(|_| FunctionError::Empty(path.to_owned()))?;
        Ok(source(binary, Some(folder)))
    }

    pub(crate) fn catalogue(&self) -> Result<Catalogue<'_>, FunctionError> {
        Catalogue::new(self.binary.dwarf()).map_err(|cause| FunctionError::Dwarf {
            path: self.path.clone(),
            cause,
        })
    }

    pub(super) fn references(&self) -> &References {
        self.references.get_or_init(|| References::of(&self.binary))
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

/// Makes every import weak, so that the library loads though the file calls functions that only
/// the rest of its program defines. Those stay NULL, or become stubs.
fn weaken_imports(library: &Path) -> std::io::Result<()> {
    const SYMBOL_BYTES: usize = 24;
    const INFO_OFFSET: usize = 4;
    let mut bytes = fs::read(library)?;
    let file = object::File::parse(&*bytes)
        .map_err(|cause| std::io::Error::new(std::io::ErrorKind::InvalidData, cause))?;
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
