//! Tells whether two builds lay a type out alike.

use pathlode_binary::dwarf::{Encoding, Prototype, Type, TypeId, Types};

/// The types of the old build and of the new one.
pub(super) struct Layouts<'a> {
    pub types: [&'a Types; 2],
    /// Whether what lies behind a pointer to this type of the new build counts.
    pub follows: &'a dyn Fn(TypeId) -> bool,
}

impl Layouts<'_> {
    /// Whether the bytes of a value mean the same under both types.
    pub(super) fn are_alike(&self, ids: [TypeId; 2]) -> bool {
        self.agree(ids, &mut Vec::new())
    }

    pub(super) fn are_called_alike(&self, [old, new]: [&Prototype; 2]) -> bool {
        let parameters = old.parameters.iter().zip(&new.parameters);
        let mut pairs = parameters
            .map(|(a, b)| [a.1, b.1])
            .chain([[old.result, new.result]]);
        old.parameters.len() == new.parameters.len() && pairs.all(|it| self.are_alike(it))
    }

    fn agree(&self, ids: [TypeId; 2], seen: &mut Vec<[TypeId; 2]>) -> bool {
        if seen.contains(&ids) {
            return true;
        }
        seen.push(ids);
        let is_integer = |it: &Type| match it {
            Type::Scalar { encoding, .. } => *encoding != Encoding::Float,
            other => matches!(other, Type::Enum(_)),
        };
        let [old, new] = self.types;
        old.size(ids[0]) == new.size(ids[1])
            && match (old.bare(ids[0]), new.bare(ids[1])) {
                (Type::Pointer(a), Type::Pointer(b)) => {
                    !(self.follows)(*b) || self.agree([*a, *b], seen)
                }
                (Type::Array { element: a, .. }, Type::Array { element: b, .. }) => {
                    self.agree([*a, *b], seen)
                }
                (Type::Record(a), Type::Record(b)) => {
                    // Members may be renamed, but not change places.
                    let has = |name: &str| b.members.iter().any(|it| it.name == name);
                    a.members.len() == b.members.len()
                        && a.members.iter().zip(&b.members).all(|(a, b)| {
                            (a.bit_offset, a.bits) == (b.bit_offset, b.bits)
                                && (a.name == b.name || !has(&a.name))
                                && self.agree([a.ty, b.ty], seen)
                        })
                }
                (a, b) if is_integer(a) || is_integer(b) => is_integer(a) == is_integer(b),
                (a, b) => std::mem::discriminant(a) == std::mem::discriminant(b),
            }
    }
}
