//! One typed input of a function: a graph of objects, held in one run of bytes.

mod draw;
mod mutators;
mod normalise;
pub(crate) mod placement;
mod simplify;

use pathlode_binary::dwarf::Type;

pub(crate) use mutators::Vocabulary;

use super::signature::{Field, Kind, Length, Role, Shape, Signature, Site};
pub(crate) use super::signature::{Pointer, Range, Scalar, read_bits, write_bits};

/// The most objects in one input, the roots included.
pub(crate) const MAX_OBJECTS: usize = crate::instrument::harness::function::OBJECT_SLOTS;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub(crate) struct Input {
    /// The roots, then each object, laid out as in memory except that a pointer is a [`Pointer`].
    pub bytes: Vec<u8>,
    /// The objects that pointers lead to. They count from 1: object 0 holds the roots.
    objects: Vec<Object>,
}

/// An array of `count` elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub(crate) struct Object {
    /// The site of the first pointer to it.
    pub site: usize,
    pub start: usize,
    pub count: usize,
}

/// One number or pointer of an input. It holds until the input is next normalised or resized.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Leaf<'s> {
    /// The offset in [`Input::bytes`].
    pub bit: usize,
    pub object: usize,
    pub element: usize,
    pub field: &'s Field,
}

impl Input {
    pub(crate) fn object_count(&self) -> usize {
        self.objects.len() + 1
    }

    pub(crate) fn object(&self, index: usize) -> Object {
        match index.checked_sub(1) {
            Some(index) => self.objects[index],
            None => Object {
                site: 0,
                start: 0,
                count: 1,
            },
        }
    }

    pub(crate) fn get(&self, leaf: &Leaf) -> u128 {
        read_bits(&self.bytes, leaf.bit, leaf.field.width())
    }

    /// Sets the bits as they are. [`Signature::assign`] also keeps the input valid.
    pub(crate) fn set(&mut self, leaf: &Leaf, bits: u128) {
        if leaf.field.in_union {
            self.clear_pointer_under(leaf);
        }
        write_bits(&mut self.bytes, leaf.bit, leaf.field.width(), bits);
    }

    pub(crate) fn pointer(&self, leaf: &Leaf) -> Pointer {
        Pointer::of(self.get(leaf) as u64)
    }

    /// Keeps one member of a union from leaving half of another member's pointer behind.
    fn clear_pointer_under(&mut self, leaf: &Leaf) {
        let word = leaf.bit - leaf.field.bit % 64;
        if word / 8 + 8 <= self.bytes.len()
            && !matches!(
                Pointer::of(read_bits(&self.bytes, word, 64) as u64),
                Pointer::Other(_)
            )
        {
            write_bits(&mut self.bytes, word, 64, 0);
        }
    }
}

impl Signature {
    /// The simplest input: zeros, NULL where it is allowed, and globals left alone.
    pub(crate) fn plain_input(&self) -> Input {
        let mut input = Input {
            bytes: self.initial.clone(),
            objects: Vec::new(),
        };
        self.normalise(&mut input);
        input
    }

    pub(crate) fn site_of(&self, input: &Input, object: usize) -> &Site {
        &self.sites[input.object(object).site]
    }

    pub(crate) fn shape_of(&self, input: &Input, object: usize) -> &Shape {
        &self.shapes[self.site_of(input, object).shape]
    }

    pub(crate) fn bytes_of<'i>(&self, input: &'i Input, object: usize) -> &'i [u8] {
        let Object { start, count, .. } = input.object(object);
        &input.bytes[start..start + count * self.shape_of(input, object).size]
    }

    /// How many elements of an object are free to change: all but the NUL that ends a string.
    pub(crate) fn open_count(&self, input: &Input, object: usize) -> usize {
        input
            .object(object)
            .count
            .saturating_sub(usize::from(self.site_of(input, object).text))
    }

    pub(crate) fn leaf(
        &self,
        input: &Input,
        object: usize,
        element: usize,
        field: usize,
    ) -> Leaf<'_> {
        let shape = self.shape_of(input, object);
        let field = &shape.fields[field];
        let bit = 8 * (input.object(object).start + element * shape.size) + field.bit;
        Leaf {
            bit,
            object,
            element,
            field,
        }
    }

    /// Every number and pointer that is free to change, object by object.
    pub(crate) fn leaves(&self, input: &Input) -> Vec<Leaf<'_>> {
        let mut leaves = Vec::new();
        for object in 0..input.object_count() {
            let fields = self.shape_of(input, object).fields.len();
            for element in 0..self.open_count(input, object) {
                leaves.extend((0..fields).map(|field| self.leaf(input, object, element, field)));
            }
        }
        leaves
    }

    /// The leaves of one object that are pointers.
    pub(crate) fn pointers_in<'s>(
        &'s self,
        input: &Input,
        object: usize,
    ) -> impl Iterator<Item = Leaf<'s>> {
        let pointers = &self.shape_of(input, object).pointers;
        let count = input.object(object).count * usize::from(!pointers.is_empty());
        (0..count).flat_map(move |element| {
            (pointers.iter()).map(move |&field| self.leaf(input, object, element, field))
        })
    }

    /// All the leaves that are pointers.
    pub(crate) fn pointers<'s>(&'s self, input: &Input) -> impl Iterator<Item = Leaf<'s>> {
        (0..input.object_count()).flat_map(move |object| self.pointers_in(input, object))
    }

    /// The first pointer that leads to an object.
    pub(crate) fn owner(&self, input: &Input, object: usize) -> Option<Leaf<'_>> {
        let mut pointers = (0..object).flat_map(|holder| self.pointers_in(input, holder));
        pointers.find(|leaf| {
            matches!(leaf.field.kind, Kind::Pointer(site) if site == input.object(object).site)
                && matches!(input.pointer(leaf), Pointer::To { object: found, .. } if found == object)
        })
    }

    /// The role of the root that holds the first pointer to an object, if a root does.
    pub(crate) fn role_of(&self, input: &Input, object: usize) -> Option<&Role> {
        let owner = self.owner(input, object).filter(|owner| owner.object == 0);
        owner.map(|owner| &self.root_at(owner.bit).role)
    }

    /// Whether an object is an array, and not one value.
    pub(crate) fn is_array(&self, input: &Input, object: usize) -> bool {
        let site = self.site_of(input, object);
        input.object(object).count != 1
            || site.text
            || site.stated
            || site.length != Length::Free
            || matches!(self.role_of(input, object), Some(Role::Stub(_)))
            || matches!(self.types.bare(site.target), Type::Void)
    }

    /// How C names a leaf, such as `m->range->lo` or `a[2]`.
    pub(crate) fn name(&self, input: &Input, leaf: &Leaf) -> String {
        let Some(owner) = self.owner(input, leaf.object) else {
            return leaf.field.path.clone();
        };
        let owner = self.name(input, &owner);
        match leaf.field.path.strip_prefix('.') {
            Some(member) if leaf.element == 0 => format!("{owner}->{member}"),
            _ => format!("{owner}[{}]{}", leaf.element, leaf.field.path),
        }
    }

    /// Sets a number, and resizes the buffers whose length it gives.
    pub(crate) fn assign(&self, input: &mut Input, leaf: &Leaf, bits: u128) {
        input.set(leaf, bits);
        if leaf.field.is_length || leaf.field.in_union || leaf.field.scalar().is_none() {
            self.normalise(input);
        }
    }

    /// Points a pointer at a new object of zeros, or at nothing, where its site allows that.
    pub(crate) fn with_pointer(&self, input: &Input, leaf: &Leaf, null: bool) -> Input {
        let mut input = input.clone();
        let word = match &leaf.field.kind {
            _ if null => 0,
            Kind::Pointer(site) => self.allocate(&mut input, *site, 1).word(),
            Kind::Choice(words) => words.last().copied().unwrap_or(0),
            Kind::Number(_) => return input,
        };
        self.assign(&mut input, leaf, word.into());
        input
    }

    /// Adds an object of zeros that nothing points to yet. Gives NULL if there are too many.
    pub(crate) fn allocate(&self, input: &mut Input, site: usize, count: usize) -> Pointer {
        if input.object_count() >= MAX_OBJECTS {
            return Pointer::Null;
        }
        let count = count.clamp(self.sites[site].minimum, self.sites[site].maximum);
        let start = input.bytes.len();
        input
            .bytes
            .resize(start + count * self.shapes[self.sites[site].shape].size, 0);
        input.objects.push(Object { site, start, count });
        Pointer::To {
            object: input.objects.len(),
            element: 0,
        }
    }
}
