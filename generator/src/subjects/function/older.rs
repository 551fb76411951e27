//! Finds a function in an older build, and gives both one interface, so that an input suits either.

use std::sync::Arc;

use pathlode_binary::FunctionId;
use pathlode_binary::dwarf::{Catalogue, Global, Types};

use super::interface::{Older, Shared};
use super::signature::{Code, Role};
use super::{InputSpecification, Interface, Source};
use crate::error::FunctionError;
use crate::model::Builds;
use crate::subjects::layout::Layouts;

/// The older build of the file that holds the functions.
pub(crate) struct OlderSource<'a> {
    source: &'a Arc<Source>,
    catalogue: Catalogue<'a>,
    builds: Arc<Builds>,
}

fn layouts(types: [&Types; 2]) -> Layouts<'_> {
    let follows = &|_| true;
    Layouts { types, follows }
}

impl<'a> OlderSource<'a> {
    pub(crate) fn new(source: &'a Arc<Source>, new: &Source) -> Result<Self, FunctionError> {
        Ok(Self {
            catalogue: source.catalogue()?,
            builds: Builds::new(source.binary.clone(), new.binary.clone()),
            source,
        })
    }

    /// That of `function` in the new build. Its globals are those that both builds have, and either uses.
    pub(crate) fn interface(
        &mut self,
        (source, catalogue): (&Source, &mut Catalogue),
        function: FunctionId,
        specification: &InputSpecification,
    ) -> Result<Interface, FunctionError> {
        let (builds, path) = (self.builds.clone(), self.source.path.display());
        let refusal = |cause: String, way_out: &str| FunctionError::Refused {
            function: source.binary.function(function).name.clone(),
            cause,
            way_out: way_out.to_owned(),
        };
        let earlier = (builds.old_function(function)).ok_or_else(|| {
            refusal(
                format!("{path} does not have it"),
                "Test it without --against",
            )
        })?;
        let own = Interface::new(self.source, &mut self.catalogue, earlier, specification)?;
        let read = own.globals().map(|it| (it.address, false));
        let used = read.chain(own.outputs.iter().map(|it| (it.address, true)));
        let old_catalogue = &mut self.catalogue;
        let shared = Shared {
            globals: used
                .filter_map(|it| Some((builds.in_new(it.0)?, it.1)))
                .collect(),
            stubs: own.stubs.iter().map(|it| it.name.clone()).collect(),
            has_function: &|address| builds.in_old(address).is_some(),
            has_global: &mut |types, global| {
                let old = builds.in_old(global.address);
                let old = old.and_then(|it| old_catalogue.global_at(it).ok()?);
                old.is_some_and(|it| {
                    layouts([&old_catalogue.types, types]).are_alike([it.ty, global.ty])
                })
            },
        };
        let mut interface =
            Interface::sharing(source, catalogue, function, specification, Some(shared))?;
        let [old, new] = [&own, &interface].map(|it| &it.signature);
        let prototypes = [old, new].map(|it| &it.function.prototype);
        if !layouts([&old.types, &new.types]).are_called_alike(prototypes) {
            let cause = format!("its parameters or its result have other types in {path}");
            return Err(refusal(
                cause,
                "Use --against on a caller whose types are unchanged",
            ));
        }
        let declared =
            |name: &String| Some((name.clone(), catalogue.declaration(name).ok()??.prototype));
        interface.older = Some(Arc::new(Older {
            prototypes: interface.imports.iter().filter_map(declared).collect(),
            types: catalogue.types.clone(),
            interface: own,
            _source: self.source.clone(),
            builds: self.builds.clone(),
        }));
        Ok(interface)
    }
}

impl Older {
    /// `new`, with all that it names at its place in the older build.
    pub(super) fn addressed_as(&self, new: &Interface) -> Interface {
        let (own, mut old) = (&self.interface, new.clone());
        let relocate = |address: &mut u64| {
            let found = self.builds.in_old(*address);
            *address = found.unwrap_or_default();
            found.is_some()
        };
        (old.function, old.isolated) = (own.function, new.isolated || own.isolated);
        (old.functions, old.imports) = (own.functions.clone(), own.imports.clone());
        old.unshared.clear();
        let is_shared = |it: &Global| !new.unshared.contains(&it.address);
        (old.outputs).retain_mut(|it| is_shared(it) && relocate(&mut it.address));
        for root in &mut old.signature.roots {
            if let Role::Global(global) = &mut root.role {
                relocate(&mut global.address);
            }
        }
        for callback in &mut old.signature.callbacks {
            if let Code::Subject(address) = &mut callback.code {
                relocate(address);
            }
        }
        old
    }
}
