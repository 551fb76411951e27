//! The older build of a library, behind the same calls as the new one.

use std::sync::Arc;

use pathlode_binary::Binary;
use pathlode_binary::dwarf::{Catalogue, Type};
use rustc_hash::FxHashMap;

use super::header::Header;
use super::host::Host;
use super::interface::{Api, Kind, Operation};
use super::library::Library;
use crate::Result;
use crate::error::RequestError;
use crate::subjects::layout::Layouts;

pub(crate) struct OlderLibrary {
    pub host: Arc<Host>,
    /// For each operation, whether this build has it, with the same types.
    pub offers: Vec<bool>,
    /// It holds what was compiled.
    _library: Library,
}

/// For each operation, whether both builds take and give the same, as far as they tell.
fn have_same_types(api: &Api, binaries: [&Binary; 2]) -> Option<Vec<bool>> {
    let [old, new] = binaries.map(|it| Catalogue::new(it.dwarf()).ok());
    let mut catalogues = [old?, new?];
    let symbols = binaries
        .map(|it| FxHashMap::from_iter(it.symbols().iter().map(|it| (it.name, it.address))));
    let is_same = |operation: &Operation| {
        let [old, new] = [0, 1].map(|build| {
            let address = symbols[build].get(operation.symbol.as_deref()?)?;
            catalogues[build].function_at(address.0).ok()?
        });
        let types = catalogues.each_ref().map(|it| &it.types);
        // A struct that the header only declares is the library's own affair.
        let is_defined = |name: String| {
            api.kinds
                .iter()
                .any(|it| it.size > 0 && it.spelling == name)
        };
        let follows = |ty| match types[1].bare(ty) {
            Type::Record(_) | Type::Opaque { .. } => {
                types[1].layers(ty).any(|it| is_defined(types[1].spell(it)))
            }
            _ => true,
        };
        let layouts = Layouts {
            types,
            follows: &follows,
        };
        (old.zip(new))
            .is_none_or(|(old, new)| layouts.are_called_alike([&old.prototype, &new.prototype]))
    };
    Some(api.operations.iter().map(is_same).collect())
}

impl OlderLibrary {
    /// `api` and `new` are those of the new build.
    pub(crate) fn new(mut library: Library, api: &Api, new: &Library) -> Result<Self> {
        let kinds = Api::of(&Header::read(&mut library)?, library.is_cpp).kinds;
        let has_moved = |new: &&Kind| {
            kinds
                .iter()
                .any(|it| it.spelling == new.spelling && it.size != new.size)
        };
        if let Some(kind) = api.kinds.iter().find(has_moved) {
            return Err(RequestError::OlderLayout(library.path, kind.spelling.clone()).into());
        }
        let mut own = api.clone();
        let host = Arc::new(Host::build(&library, &mut own)?);
        let binaries = library.binary.as_deref().zip(new.binary.as_deref());
        let are_same = binaries.and_then(|it| have_same_types(api, it.into()));
        let is_offered = |(at, it): (usize, &Operation)| {
            it.is_usable() && are_same.as_ref().is_none_or(|all| all[at])
        };
        Ok(Self {
            offers: own.operations.iter().enumerate().map(is_offered).collect(),
            host,
            _library: library,
        })
    }
}
