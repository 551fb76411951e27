//! What the loader does with a file: its libraries, its symbols, and what runs before `main`.

use object::read::elf::ProgramHeader;
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, elf};

use super::Digest;
use super::data::{Data, Further};
use super::model::{Export, Imprint};
use super::names::Kind;
use crate::address::FileAddress;
use crate::libraries::{dynamic_strings, imports};
use crate::{Elf, RelocationTarget};

/// The names that a file imports or exports, sorted.
pub fn symbol_names(file: &Elf) -> Vec<u32> {
    let parsed = file.parsed();
    let names = parsed.dynamic_symbols().filter_map(|it| it.name().ok());
    let mut names = Vec::from_iter(names.map(|it| Digest::of(it).short()));
    names.sort_unstable();
    names
}

/// An imprint without functions and items.
pub(super) fn read(data: &mut Data) -> Imprint {
    let (binary, names) = (data.drafter.binary, data.drafter.names);
    let (file, mut roots) = (binary.elf(), Vec::new());
    let mut linking = settings(data).and(names.thread_locals);
    let table = file.parsed().elf_dynamic_table().into_iter();
    let entries = table.flat_map(|table| Vec::from_iter(table.iter()));
    let starts = entries.filter(|it| matches!(it.tag, elf::DT_INIT | elf::DT_FINI));
    let entry = Some(file.entry().0).filter(|_| !file.is_library());
    for address in starts.map(|it| it.val).chain(entry) {
        linking = linking.and(data.pointer(address, false, &mut roots));
    }
    let sections = (0..).zip(&names.all).filter(|it| it.1.kind == Kind::Root);
    for (item, section) in sections {
        linking = linking.and(section.key);
        roots.push(item);
    }
    // A resolver may run before its file has probes.
    let resolvers = binary
        .relocations()
        .iter()
        .filter_map(|it| match it.target {
            RelocationTarget::Resolver(address) => Some(address),
            _ => None,
        });
    let indirect = binary.symbols().into_iter().filter(|it| it.is_indirect);
    for address in resolvers.chain(indirect.map(|it| it.address)) {
        roots.extend(
            binary
                .function_at(address)
                .map(|id| data.further(Further::Function(id))),
        );
    }
    let import = |it: crate::libraries::Import| {
        (
            Digest::of(it.name).short(),
            it.version.is_empty() && !it.is_weak,
        )
    };
    let mut imports = Vec::from_iter(imports(file).into_iter().map(import));
    imports.sort_unstable();
    Imprint {
        compilers: compilers(file),
        linking,
        roots,
        exports: exports(data),
        imports,
        needed: (dynamic_strings(file, |it| it.tag == elf::DT_NEEDED).iter())
            .map(|it| file_name(it))
            .collect(),
        soname: dynamic_strings(file, |it| it.tag == elf::DT_SONAME)
            .first()
            .map(|it| file_name(it)),
        ..Imprint::default()
    }
}

fn file_name(path: &str) -> Digest {
    Digest::of(path.rsplit('/').next().unwrap_or(path))
}

fn settings(data: &Data) -> Digest {
    let file = data.drafter.binary.elf();
    let mut digest = Digest::of(file.interpreter().unwrap_or_default());
    let names = dynamic_strings(file, |it| {
        matches!(
            it.tag,
            elf::DT_NEEDED | elf::DT_SONAME | elf::DT_RPATH | elf::DT_RUNPATH
        )
    });
    for name in names {
        // CMake leaves room there for the path that it writes when it installs the file.
        digest = data
            .checkout
            .add(digest, name.trim_end_matches(':').as_bytes());
    }
    let parsed = file.parsed();
    for entry in parsed.elf_dynamic_table().iter().flat_map(|it| it.iter()) {
        if matches!(entry.tag, elf::DT_FLAGS | elf::DT_FLAGS_1) {
            digest = digest.and(entry.val);
        }
    }
    for header in parsed.elf_program_headers() {
        if matches!(header.p_type(LittleEndian), elf::PT_GNU_STACK | elf::PT_TLS) {
            digest = digest
                .and(header.p_flags(LittleEndian).0)
                .and(header.p_memsz(LittleEndian));
        }
    }
    digest
}

/// Each compiler and linker that had a part in it signs the section `.comment`.
fn compilers(file: &Elf) -> Digest {
    let parsed = file.parsed();
    let comment = parsed
        .section_by_name(".comment")
        .and_then(|it| it.data().ok());
    let mut names = Vec::from_iter(comment.unwrap_or_default().split(|&it| it == 0));
    names.sort_unstable();
    names.dedup();
    names.into_iter().fold(Digest::default(), Digest::and_bytes)
}

fn exports(data: &mut Data) -> Vec<Export> {
    let (binary, names) = (data.drafter.binary, data.drafter.names);
    let (parsed, mut exports) = (binary.elf().parsed(), Vec::new());
    for symbol in parsed.dynamic_symbols().filter(|it| !it.is_undefined()) {
        let Some(name) = symbol.name().ok().filter(|it| !it.is_empty()) else {
            continue;
        };
        let (key, mut uses) = (Digest::of(name), Vec::new());
        let has_address =
            symbol.elf_symbol().st_type() != elf::STT_TLS && symbol.section_index().is_some();
        let target = has_address.then(|| data.pointer(symbol.address(), false, &mut uses));
        // Under its own name, a function is found by its key.
        let function = binary.function_starting_at(FileAddress(symbol.address()));
        let is_alias = function.is_some_and(|id| names.spellings[id.index()] != name);
        let content = target
            .filter(|_| is_alias)
            .map(|target| (key, key.and(target)));
        exports.push(Export {
            name: key.short(),
            item: data.add(content, if is_alias { name } else { "" }, uses),
            is_copy: name.starts_with("_Z") && symbol.elf_symbol().st_bind() != elf::STB_GLOBAL,
        });
    }
    exports.sort_unstable_by_key(|it| it.name);
    exports
}
