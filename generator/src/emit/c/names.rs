//! Names the local variables of one test after the parameters and members that point to them.

use pathlode_binary::dwarf::Type;

use crate::subjects::function::Interface;
use crate::subjects::function::input::{Input, Pointer};
use crate::subjects::function::signature::{Role, Root, Signature};

/// C's and C++'s differ, and these may be macros or be in use in the test.
const TAKEN: [&str; 11] = [
    "main", "this", "errno", "stdin", "stdout", "stderr", "linux", "unix", "restrict", "asm",
    "typeof",
];

pub(super) struct Names<'a> {
    signature: &'a Signature,
    input: &'a Input,
    /// By object. That of object 0 is empty.
    pub objects: Vec<String>,
    /// Of the variable that takes the function's result.
    pub result: String,
    /// By root; only a struct that is passed by value has one.
    pub roots: Vec<Option<String>>,
    /// A bit for each object that the function frees, and that must therefore be on the heap.
    freed: u128,
}

impl<'a> Names<'a> {
    pub(super) fn new(interface: &'a Interface, input: &'a Input, freed: u128) -> Self {
        let signature = &interface.signature;
        let mut taken: Vec<String> = TAKEN.map(str::to_owned).into();
        taken.push(signature.function.name.clone());
        taken.extend(interface.outputs.iter().map(|global| global.name.clone()));
        taken.extend(
            signature
                .callbacks
                .iter()
                .map(|callback| callback.function.name.clone()),
        );
        taken.extend(
            signature
                .roots
                .iter()
                .filter(|root| !matches!(root.role, Role::Parameter(_)))
                .map(|root| root.name.clone()),
        );
        let mut claim = |wish: &str| {
            let numbered = (2..).map(|number| format!("{wish}{number}"));
            let is_free = |name: &String| !taken.contains(name) && !signature.types.declares(name);
            let name = std::iter::once(wish.to_owned())
                .chain(numbered)
                .find(is_free)
                .unwrap_or_default();
            taken.push(name.clone());
            name
        };
        let result = claim("result");
        let by_value = |root: &&Root| {
            matches!(root.role, Role::Parameter(_))
                && matches!(signature.types.bare(root.ty), Type::Record(_))
        };
        let roots = signature
            .roots
            .iter()
            .map(|root| Some(root).filter(by_value).map(|root| claim(&root.name)))
            .collect();
        let objects =
            (1..input.object_count()).map(|object| claim(&wish(signature, input, object)));
        Self {
            signature,
            input,
            objects: std::iter::once(String::new()).chain(objects).collect(),
            roots,
            result,
            freed,
        }
    }

    pub(super) fn is_freed(&self, object: usize) -> bool {
        self.freed >> object & 1 == 1
    }

    /// Whether an object is declared as an array, and not as one value.
    pub(super) fn is_array(&self, object: usize) -> bool {
        self.signature.is_array(self.input, object)
    }

    /// The expression for one element of an object.
    pub(super) fn element(&self, object: usize, element: usize) -> String {
        match self.is_array(object) || self.is_freed(object) {
            true => format!("{}[{element}]", self.objects[object]),
            false => self.objects[object].clone(),
        }
    }

    /// The expression for a pointer. Nothing for one that a test leaves alone.
    pub(super) fn pointer(&self, pointer: Pointer) -> Option<String> {
        let (object, element) = match pointer {
            Pointer::Null => return Some("NULL".to_owned()),
            Pointer::Function(index) => {
                return Some(self.signature.callbacks.get(index)?.function.name.clone());
            }
            Pointer::To { object, element } => (object, element),
            Pointer::Initial | Pointer::Other(_) => return None,
        };
        let name = self.objects.get(object)?;
        let start = if self.is_array(object) || self.is_freed(object) {
            name.clone()
        } else {
            format!("&{name}")
        };
        // C has no empty arrays, so an empty buffer is the end of an array of one.
        let is_empty = self.input.object(object).count == 0 && !self.is_freed(object);
        Some(match element + usize::from(is_empty) {
            0 => start,
            offset => format!("{start} + {offset}"),
        })
    }
}

fn wish(signature: &Signature, input: &Input, object: usize) -> String {
    let site = signature.site_of(input, object);
    let name = site
        .key
        .rsplit('.')
        .next()
        .unwrap_or_default()
        .trim_start_matches("__VERIFIER_");
    let is_stub = matches!(signature.role_of(input, object), Some(Role::Stub(_)));
    match signature.owner(input, object) {
        _ if is_stub => format!("{name}_results"),
        Some(owner) if owner.field.path.is_empty() => format!("{name}_{}", owner.element),
        _ => name.to_owned(),
    }
}
