//! Finds the types for which no value can be made.

use pathlode_binary::dwarf::{MAX_NESTING, Type, TypeId, Types};

use super::MAX_OBJECT_BYTES;

/// What in `ty` keeps it from being passed or returned by value.
pub(crate) fn in_value(types: &Types, ty: TypeId) -> Option<String> {
    too_deep(types, ty)
        .or_else(|| too_large(types, ty))
        .or_else(|| unsupported_part(types, ty))
}

/// What keeps an object of type `target` from being made for a pointer.
pub(crate) fn behind_pointer(types: &Types, target: TypeId) -> Option<String> {
    too_deep(types, target).or_else(|| match types.bare(target) {
        Type::Void => None,
        Type::Opaque { .. } => Some(format!(
            "{} is defined nowhere in the binary",
            types.spell(target)
        )),
        Type::Unsupported { name, .. } => Some(format!("{name} is not supported")),
        Type::Record(record) if record.name.as_deref() == Some("_IO_FILE") => {
            Some("a FILE can only come from the C library".to_owned())
        }
        Type::Record(record) if record.name.as_deref() == Some("__va_list_tag") => {
            Some("a va_list does not say what it holds".to_owned())
        }
        _ if types.size(target) == 0 => Some(format!("{} has no size", types.spell(target))),
        _ => too_large(types, target),
    })
}

fn too_large(types: &Types, ty: TypeId) -> Option<String> {
    (types.size(ty) > MAX_OBJECT_BYTES).then(|| {
        format!(
            "{} is larger than {MAX_OBJECT_BYTES} bytes",
            types.spell(ty)
        )
    })
}

fn too_deep(types: &Types, ty: TypeId) -> Option<String> {
    let mut level = vec![ty];
    for _ in 0..MAX_NESTING {
        level = level.iter().flat_map(|&ty| parts(types, ty)).collect();
        level.sort_unstable();
        level.dedup();
    }
    (!level.is_empty()).then(|| format!("its type nests more than {MAX_NESTING} deep"))
}

fn unsupported_part(types: &Types, ty: TypeId) -> Option<String> {
    match types.bare(ty) {
        Type::Unsupported { name, .. } | Type::Opaque { name, .. } => {
            Some(format!("{name} is not supported"))
        }
        _ => parts(types, ty)
            .into_iter()
            .find_map(|part| unsupported_part(types, part)),
    }
}

fn parts(types: &Types, ty: TypeId) -> Vec<TypeId> {
    match types.bare(ty) {
        Type::Array { element, .. } => vec![*element],
        Type::Record(record) => record.members.iter().map(|member| member.ty).collect(),
        _ => Vec::new(),
    }
}
