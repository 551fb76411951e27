//! Says which pointers of an input lead into one object, which a reader of its test may overlook.

use std::collections::BTreeMap;

use crate::subjects::function::input::{Input, Pointer};
use crate::subjects::function::signature::Signature;

/// Such as `to and from point to one object`, of the arguments and globals.
pub(super) fn aliasing(signature: &Signature, input: &Input) -> Option<String> {
    let mut pointers: BTreeMap<usize, Vec<(String, usize)>> = BTreeMap::new();
    for leaf in signature.pointers_in(input, 0) {
        if let Pointer::To { object, element } = input.pointer(&leaf)
            && leaf.field.scalar().is_none()
            && !leaf.field.in_union
        {
            let named = (signature.name(input, &leaf), element);
            pointers.entry(object).or_default().push(named);
        }
    }
    let phrases = pointers.values().filter_map(|pointers| {
        let ((last, element), others) = pointers.split_last().filter(|it| !it.1.is_empty())?;
        let is_same = others.iter().all(|other| other.1 == *element);
        let names = Vec::from_iter(others.iter().map(|(name, _)| &**name)).join(", ");
        let way = if is_same { "to" } else { "into" };
        Some(format!("{names} and {last} point {way} one object"))
    });
    Some(Vec::from_iter(phrases).join(", and ")).filter(|text| !text.is_empty())
}
