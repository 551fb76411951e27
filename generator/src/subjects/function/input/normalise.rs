//! Keeps an input valid: lengths agree with buffers, numbers lie in range, and strings end.

use super::{Input, Leaf, MAX_OBJECTS, Object, Pointer};
use crate::subjects::function::signature::{Kind, Length, Signature, Site};

/// A length too large for any buffer is taken modulo this, so that stray values stay cheap.
const MODEST_LENGTH: i128 = 61;

impl Signature {
    /// Makes any input valid, and renumbers its objects in the order in which pointers reach them.
    pub(crate) fn normalise(&self, input: &mut Input) {
        if self.shapes[0].pointers.is_empty() {
            return self.conform_numbers(input, 0);
        }
        let old = std::mem::take(input);
        input.bytes.reserve(old.bytes.len() + 16);
        input.objects.reserve(old.objects.len());
        input
            .bytes
            .extend_from_slice(&old.bytes[..self.initial.len()]);
        let mut renumbered = [0; MAX_OBJECTS];
        let mut object = 0;
        while object < input.object_count() {
            self.conform_numbers(input, object);
            let pointers = &self.shape_of(input, object).pointers;
            for element in 0..input.object(object).count * usize::from(!pointers.is_empty()) {
                let mut settled = Vec::new();
                for &field in pointers {
                    let leaf = self.leaf(input, object, element, field);
                    if settled.contains(&leaf.field.bit) {
                        continue;
                    }
                    if let Some(pointer) = self.settle(&old, input, &leaf, &mut renumbered) {
                        input.set(&leaf, pointer.word().into());
                        settled.extend(leaf.field.in_union.then_some(leaf.field.bit));
                    }
                }
            }
            object += 1;
        }
    }

    fn conform_numbers(&self, input: &mut Input, object: usize) {
        let shape = self.shape_of(input, object);
        for element in 0..self.open_count(input, object) * usize::from(shape.ranged) {
            for (index, field) in shape.fields.iter().enumerate() {
                if let Some(scalar) = field.scalar().filter(|scalar| scalar.range.is_some()) {
                    let leaf = self.leaf(input, object, element, index);
                    input.set(&leaf, scalar.conform(input.get(&leaf)));
                }
            }
        }
    }

    /// What a pointer becomes, copying its object over from `old`. Nothing if it is left alone.
    fn settle(
        &self,
        old: &Input,
        input: &mut Input,
        leaf: &Leaf,
        renumbered: &mut [usize],
    ) -> Option<Pointer> {
        let pointer = input.pointer(leaf);
        let index = match &leaf.field.kind {
            Kind::Pointer(site) => *site,
            Kind::Choice(words) if !words.contains(&pointer.word()) && !leaf.field.in_union => {
                let keeps = pointer == Pointer::Initial && words.first() == Some(&0);
                return words
                    .first()
                    .filter(|_| !keeps)
                    .map(|&word| Pointer::of(word));
            }
            _ => return None,
        };
        let site = &self.sites[index];
        if let Length::EndOf(start) = site.length {
            return Some(
                match input.pointer(&self.leaf(input, leaf.object, leaf.element, start)) {
                    Pointer::To { object, .. } => Pointer::To {
                        object,
                        element: input.object(object).count,
                    },
                    other => other,
                },
            );
        }
        let source = match pointer {
            Pointer::To { object, .. }
                if (1..old.object_count()).contains(&object)
                    && self.site_of(old, object).shape == site.shape =>
            {
                Some(object)
            }
            _ if leaf.field.in_union => return None,
            Pointer::Initial if !site.stated => return None,
            _ if site.nullable => return Some(Pointer::Null),
            _ => None,
        };
        let count = self.needed_count(
            input,
            leaf,
            index,
            source.map(|object| old.object(object).count),
        );
        if let Some(object) = source
            .map(|object| renumbered[object])
            .filter(|&object| object > 0)
        {
            let first = self.site_of(input, object);
            if input.object(object).count == count
                && first.text == site.text
                && !first.exclusive
                && !site.exclusive
            {
                return Some(Pointer::To { object, element: 0 });
            }
        }
        let pointer = self.allocate(input, index, count);
        if let (Some(source), Pointer::To { object, .. }) = (source, pointer) {
            let bytes = self.bytes_of(old, source);
            let length = bytes
                .len()
                .min(self.open_count(input, object) * self.shapes[site.shape].size);
            let start = input.object(object).start;
            input.bytes[start..start + length].copy_from_slice(&bytes[..length]);
            if renumbered[source] == 0 {
                renumbered[source] = object;
            }
        }
        Some(pointer)
    }

    /// How many elements the object behind a pointer must have. Lowers a length that is too large.
    fn needed_count(
        &self,
        input: &mut Input,
        pointer: &Leaf,
        site: usize,
        present: Option<usize>,
    ) -> usize {
        let site = &self.sites[site];
        let mut count = present.unwrap_or(0);
        if let Length::Field(field) = site.length {
            let leaf = self.leaf(input, pointer.object, pointer.element, field);
            if let Some(scalar) = leaf.field.scalar() {
                let mut length = scalar.integer(input.get(&leaf));
                if length >= site.maximum as i128 {
                    length = length % MODEST_LENGTH % site.maximum as i128;
                    input.set(&leaf, scalar.of_integer(length));
                }
                count = scalar
                    .integer(input.get(&leaf))
                    .clamp(0, site.maximum as i128) as usize
                    + usize::from(site.text);
            }
        }
        count.clamp(site.minimum, site.maximum)
    }

    /// Replaces some elements of an object with `bytes`, and updates the lengths that count them.
    pub(crate) fn splice(
        &self,
        input: &mut Input,
        object: usize,
        elements: std::ops::Range<usize>,
        bytes: &[u8],
    ) {
        let Object { start, count, site } = input.object(object);
        let (site, size) = (&self.sites[site], self.shape_of(input, object).size);
        let (removed, added) = (elements.len() * size, bytes.len());
        let at = start + elements.start * size;
        input.bytes.splice(at..at + removed, bytes.iter().copied());
        let count = count - elements.len() + added / size;
        input.objects[object - 1].count = count;
        for later in &mut input.objects[object..] {
            later.start = later.start + added - removed;
        }
        if let Length::Field(field) = site.length
            && let Some(owner) = self.owner(input, object)
        {
            let leaf = self.leaf(input, owner.object, owner.element, field);
            if let Some(scalar) = leaf.field.scalar() {
                input.set(&leaf, scalar.of_real(self.open_count(input, object) as f64));
            }
        }
        // Most edits are of a string that nothing else depends on.
        let shape = &self.shapes[site.shape];
        let is_free = |other: &Site| {
            other.shape != site.shape || other.length == Length::Free && !other.stated
        };
        let plain = (site.minimum..=site.maximum).contains(&count)
            && shape.pointers.is_empty()
            && !shape.ranged
            && self.sites.iter().all(is_free);
        if !plain {
            self.normalise(input);
        }
    }
}
