//! A program's own functions: the code symbols that the line table describes.

use std::ops::Range;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::address::FileAddress;
use crate::line::LineTable;
use crate::{Elf, Location, Symbol};

/// A function's place in [`super::Binary::functions`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FunctionId(pub u32);

impl FunctionId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Debug)]
pub struct Function {
    /// Demangled. Static functions of different files may share a name.
    pub name: String,
    pub address: FileAddress,
    /// The body first, then any `.cold` part.
    pub parts: Vec<Range<FileAddress>>,
    pub location: Location,
}

impl Function {
    pub fn contains(&self, address: FileAddress) -> bool {
        self.parts.iter().any(|part| part.contains(&address))
    }
}

pub(super) struct Functions {
    all: Vec<Function>,
    parts: Vec<(Range<FileAddress>, FunctionId)>,
}

/// The symbols at one address, the preferred name first, and the code that they name.
struct Body<'a> {
    aliases: &'a [Symbol<'a>],
    range: Range<FileAddress>,
}

impl Functions {
    pub(crate) fn read(file: &Elf, lines: &LineTable) -> Self {
        let mut symbols = file.symbols();
        symbols.retain(|s| s.is_code && s.size > 0);
        symbols.sort_unstable_by_key(|s| {
            let rank = (s.is_indirect, !s.is_global, s.is_weak);
            (s.address, rank, s.name.len(), s.name)
        });
        let (cold, hot): (Vec<_>, Vec<_>) = bodies(&symbols)
            .into_iter()
            .partition(|body| body.cold_part_of().is_some());
        let described = hot
            .into_par_iter()
            .filter_map(|body| Some((body.function(lines)?, body)));
        let (mut all, hot): (Vec<_>, Vec<_>) = described.unzip();
        attach_cold_parts(&mut all, &hot, &cold);

        let numbered = all.iter().zip((0..).map(FunctionId));
        let mut parts: Vec<_> = numbered
            .flat_map(|(function, id)| function.parts.iter().map(move |part| (part.clone(), id)))
            .collect();
        parts.sort_by_key(|(part, _)| part.start);
        Self { all, parts }
    }

    pub(crate) fn all(&self) -> &[Function] {
        &self.all
    }

    pub(crate) fn containing(&self, address: FileAddress) -> Option<FunctionId> {
        let after = self
            .parts
            .partition_point(|(part, _)| part.start <= address);
        let (part, id) = self.parts[..after].last()?;
        part.contains(&address).then_some(*id)
    }
}

impl Body<'_> {
    fn function(&self, lines: &LineTable) -> Option<Function> {
        Some(Function {
            location: lines.opening(self.range.start, self.range.end)?,
            name: demangle(self.aliases[0].name),
            address: self.range.start,
            parts: vec![self.range.clone()],
        })
    }

    /// gcc moves unlikely blocks of `f` to `f.cold`.
    fn cold_part_of(&self) -> Option<&str> {
        self.aliases[0].name.strip_suffix(".cold")
    }
}

/// Groups sorted symbols by address. Assembly may put one function inside another; the outer
/// one then ends where the inner one starts.
fn bodies<'a>(symbols: &'a [Symbol<'a>]) -> Vec<Body<'a>> {
    let mut bodies: Vec<Body> = Vec::new();
    for aliases in symbols.chunk_by(|a, b| a.address == b.address) {
        let start = aliases[0].address;
        if let Some(previous) = bodies.last_mut() {
            previous.range.end = previous.range.end.min(start);
        }
        let end = FileAddress(start.0.saturating_add(aliases[0].size));
        bodies.push(Body {
            aliases,
            range: start..end,
        });
    }
    bodies
}

/// Gives each cold part to the function of that name in its own object file, or else to the
/// last one of that name: linkers list global and hidden symbols after the static ones.
fn attach_cold_parts(functions: &mut [Function], hot: &[Body], cold: &[Body]) {
    let mut owners: FxHashMap<&str, Vec<(u32, usize)>> = cold
        .iter()
        .filter_map(|body| Some((body.cold_part_of()?, Vec::new())))
        .collect();
    for (index, body) in hot.iter().enumerate() {
        for alias in body.aliases {
            if let Some(candidates) = owners.get_mut(alias.name) {
                candidates.push((
                    if alias.is_global {
                        u32::MAX
                    } else {
                        alias.object
                    },
                    index,
                ));
            }
        }
    }
    for body in cold {
        let candidates = body.cold_part_of().map_or(&[][..], |name| &owners[name]);
        let same_object = candidates
            .iter()
            .find(|(object, _)| *object == body.aliases[0].object);
        if let Some(&(_, index)) = same_object.or(candidates.iter().max()) {
            functions[index].parts.push(body.range.clone());
        }
    }
}

/// A symbol of C++ or Rust as the source spells it; any other as it is.
pub fn demangle(name: &str) -> String {
    // Rust's older mangling is also valid C++; only its closing hash tells them apart.
    if let Ok(rust) = rustc_demangle::try_demangle(name)
        && (name.starts_with("_R") || name.contains("17h"))
    {
        return format!("{rust:#}");
    }
    let cpp = name
        .starts_with("_Z")
        .then(|| cpp_demangle::Symbol::new(name).ok()?.demangle().ok());
    cpp.flatten().unwrap_or_else(|| name.to_owned())
}
