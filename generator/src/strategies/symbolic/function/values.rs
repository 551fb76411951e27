//! Turns a model into a typed input, and a typed input into a model.

use std::collections::VecDeque;

use pathlode_symbolic::{Model as Values, Term};

use super::call::{Holder, SymbolicCall};
use crate::subjects::function::input::{Input, Leaf, Pointer, read_bits};
use crate::subjects::function::signature::{Kind, Length, Role, Site};

/// The most bytes of one object that are read from a model or written to one.
const OBJECT_BYTES: usize = 4096;

/// Where the bytes of an object come from.
#[derive(Clone, Copy)]
enum Source {
    Memory(Holder),
    /// The results of this stub.
    Stub(usize),
}

/// One input while it is read from a model.
struct Reader<'a> {
    call: &'a SymbolicCall,
    values: &'a Values,
    input: Input,
    pending: VecDeque<(usize, Source)>,
    /// The address and the shape of each object so far, if equal pointers are to share one.
    shared: Option<Vec<((u64, usize), Pointer)>>,
}

impl SymbolicCall {
    /// The input that a model describes. Pointers that are equal in it may be so by chance, so
    /// where some are, there is one input with an object for each, and one in which they share it.
    pub(crate) fn inputs(&self, values: &Values) -> Vec<Input> {
        let mut inputs = vec![self.read(values, None)];
        if inputs[0].object_count() > 2 {
            inputs.push(self.read(values, Some(Vec::new())));
            inputs.dedup();
        }
        inputs
    }

    fn read(&self, values: &Values, shared: Option<Vec<((u64, usize), Pointer)>>) -> Input {
        let pending = VecDeque::from([(0, Source::Memory(Holder::Roots))]);
        let mut input = Input::default();
        input.bytes.clone_from(&self.signature.initial);
        let mut reader = Reader {
            call: self,
            values,
            input,
            pending,
            shared,
        };
        while let Some((object, source)) = reader.pending.pop_front() {
            reader.fill(object, source);
        }
        self.signature.normalise(&mut reader.input);
        reader.input
    }

    fn byte(&self, source: Source, offset: usize, element_size: usize) -> Option<Term> {
        match source {
            Source::Memory(holder) => self.bytes(holder, offset, 1),
            Source::Stub(stub) => {
                let (result, byte) = (
                    self.engine.stub_result(stub, offset / element_size),
                    offset % element_size,
                );
                (byte < 8).then(|| self.engine.terms().extract(result, 8 * byte as u8, 8))
            }
        }
    }

    /// Where the object that a pointer leads to has its bytes.
    fn source_behind(&self, source: Source, leaf: &Leaf, offset: usize) -> Option<Source> {
        match (source, leaf.object == 0) {
            (_, true) if let Role::Stub(stub) = self.signature.root_at(leaf.bit).role => {
                Some(Source::Stub(stub))
            }
            (Source::Memory(holder), _) => {
                Some(Source::Memory(Holder::At(self.bytes(holder, offset, 8)?)))
            }
            (Source::Stub(stub), _) => Some(Source::Memory(Holder::At(
                self.engine.stub_result(stub, leaf.element),
            ))),
        }
    }

    /// A model under which the call has this input.
    pub(crate) fn values(&self, input: &Input) -> Values {
        let (signature, mut values) = (&self.signature, Values::default());
        let mut pending = VecDeque::from([(0, Source::Memory(Holder::Roots))]);
        let mut budget = 2 * input.object_count();
        while let Some((object, source)) = pending.pop_front().filter(|_| budget > 0) {
            budget -= 1;
            let (start, size) = (
                input.object(object).start,
                signature.shape_of(input, object).size,
            );
            let mut bytes = signature.bytes_of(input, object).to_vec();
            for leaf in signature.pointers_in(input, object) {
                let offset = leaf.bit / 8 - start;
                if let Pointer::To { object, element } = input.pointer(&leaf) {
                    let address = ((1 << 32)
                        + (object << 24)
                        + element * signature.shape_of(input, object).size)
                        as u64;
                    bytes[offset..][..8].copy_from_slice(&address.to_le_bytes());
                    pending.extend(
                        self.source_behind(source, &leaf, offset)
                            .filter(|_| element == 0)
                            .map(|source| (object, source)),
                    );
                }
            }
            bytes.truncate(if object == 0 {
                usize::MAX
            } else {
                OBJECT_BYTES
            });
            match source {
                Source::Memory(holder) => (0..).zip(bytes).for_each(|(offset, byte)| {
                    self.bytes(holder, offset, 1)
                        .into_iter()
                        .for_each(|variable| values.set(variable, byte.into()));
                }),
                Source::Stub(stub) => {
                    bytes
                        .chunks(size.max(1))
                        .enumerate()
                        .for_each(|(time, result)| {
                            values.set(
                                self.engine.stub_result(stub, time),
                                read_bits(result, 0, 8 * size.min(8)) as u64,
                            );
                        })
                }
            }
        }
        values
    }
}

impl Reader<'_> {
    fn evaluate(&self, term: Term) -> u64 {
        self.values.evaluate(self.call.engine.terms(), term)
    }

    fn fill(&mut self, object: usize, source: Source) {
        let signature = &*self.call.signature;
        let (shape, start) = (
            signature.shape_of(&self.input, object),
            self.input.object(object).start,
        );
        let known = match source {
            Source::Memory(Holder::At(pointer)) => {
                self.call.engine.extent(pointer).min(OBJECT_BYTES)
            }
            _ => usize::MAX,
        };
        let count = signature
            .open_count(&self.input, object)
            .min(known.div_ceil(shape.size.max(1)));
        let byte = |offset| {
            self.call
                .byte(source, offset, shape.size)
                .filter(|_| offset < known)
                .map_or(0, |term| self.evaluate(term) as u8)
        };
        let bytes: Vec<u8> = (0..count * shape.size).map(byte).collect();
        for (element, field) in (0..count)
            .flat_map(|element| (0..shape.fields.len()).map(move |field| (element, field)))
        {
            let leaf = signature.leaf(&self.input, object, element, field);
            let bits = |leaf: &Leaf| read_bits(&bytes, leaf.bit - 8 * start, leaf.field.width());
            let value = match &leaf.field.kind {
                Kind::Number(scalar) if leaf.field.in_union && scalar.float => bits(&leaf),
                Kind::Number(scalar) => scalar.conform(bits(&leaf)),
                _ if object == 0 && self.input.pointer(&leaf) == Pointer::Initial => continue,
                Kind::Choice(words) => words
                    .last()
                    .copied()
                    .filter(|_| bits(&leaf) != 0)
                    .unwrap_or(0)
                    .into(),
                Kind::Pointer(site) => {
                    let ends = shape
                        .pointers
                        .iter()
                        .map(|&other| signature.leaf(&self.input, object, element, other));
                    let mut ends = ends.filter(|other| matches!(other.field.kind, Kind::Pointer(site) if signature.sites[site].length == Length::EndOf(field)));
                    let span = ends
                        .next()
                        .map(|end| (bits(&end) as usize).wrapping_sub(bits(&leaf) as usize));
                    let Some(behind) = self.call.source_behind(source, &leaf, leaf.bit / 8 - start)
                    else {
                        continue;
                    };
                    if leaf.field.in_union
                        && !matches!(behind, Source::Memory(Holder::At(pointer)) if self.call.engine.extent(pointer) > 0)
                    {
                        continue;
                    }
                    self.pointer(*site, bits(&leaf) as u64, behind, span)
                        .word()
                        .into()
                }
            };
            self.input.set(&leaf, value);
        }
    }

    /// `span` is the distance to a pointer that marks the object's end.
    fn pointer(
        &mut self,
        site: usize,
        address: u64,
        source: Source,
        span: Option<usize>,
    ) -> Pointer {
        let signature = &*self.call.signature;
        let place = (address, signature.sites[site].shape);
        if (address == 0 && signature.sites[site].nullable)
            || matches!(signature.sites[site].length, Length::EndOf(_))
        {
            return Pointer::Null;
        }
        if let Some(&(_, pointer)) = self
            .shared
            .iter()
            .flatten()
            .find(|entry| entry.0 == place && address != 0)
        {
            return pointer;
        }
        let count = self.count(&signature.sites[site], source, span);
        let pointer = signature.allocate(&mut self.input, site, count);
        if let Pointer::To { object, .. } = pointer {
            self.pending.push_back((object, source));
            self.shared
                .iter_mut()
                .for_each(|shared| shared.push((place, pointer)));
        }
        pointer
    }

    /// As many elements as any path has touched, or a string's own.
    fn count(&self, site: &Site, source: Source, span: Option<usize>) -> usize {
        let size = self.call.signature.shapes[site.shape].size.max(1);
        let touched = match source {
            Source::Memory(Holder::At(pointer)) => self.call.engine.extent(pointer),
            Source::Stub(stub) => size * self.call.engine.stub_calls(stub),
            Source::Memory(Holder::Roots) => 0,
        };
        let count = span
            .unwrap_or(touched)
            .min(OBJECT_BYTES.max(size))
            .div_ceil(size);
        if !site.text || site.length != Length::Free || span.is_some() {
            return count.max(usize::from(span.is_none()))
                + usize::from(site.text && span.is_none());
        }
        let is_zero = |offset| {
            self.call
                .byte(source, offset, size)
                .is_none_or(|term| self.evaluate(term) == 0)
        };
        (0..count)
            .find(|element| (element * size..(element + 1) * size).all(is_zero))
            .unwrap_or(count)
            + 1
    }
}
