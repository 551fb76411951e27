//! Flattens C types into shapes and sites, under the rules of `--arg`.

use std::collections::VecDeque;

use pathlode_binary::dwarf::{Encoding, Member, Qualifier, Type, TypeId, Types};
use rustc_hash::FxHashMap;

use super::argument::{Argument, Extent, Values};
use super::lengths::{self, Link, Sibling};
use super::shape::Tie;
use super::shape::{Field, Kind, Length, Shape, Site};
use super::{Callback, MAX_OBJECT_BYTES, Pointer, Scalar, obstacle};
use crate::error::FunctionError;

/// The most bytes that search gives a buffer whose length `--arg` leaves open.
const MAX_SEARCHED_BYTES: usize = 1 << 17;
/// Pointers are NULL beyond this many kinds of object, which bounds the types of a large program.
const MAX_SHAPES: usize = 256;

pub(super) struct Flattener<'a> {
    types: &'a Types,
    arguments: &'a [Argument],
    callbacks: &'a [Callback],
    /// The element of a buffer behind `void *`.
    byte: TypeId,
    pub shapes: Vec<Shape>,
    pub sites: Vec<Site>,
    /// Which arguments named an input.
    pub used: Vec<bool>,
    known: FxHashMap<(String, Option<String>), usize>,
    unfilled: VecDeque<(usize, String)>,
}

/// Where a value lies in the shape that is being filled, and what it is called.
#[derive(Clone)]
struct Position {
    shape: usize,
    bit: usize,
    path: String,
    key: String,
    in_union: bool,
    is_const: bool,
}

type Outcome<T = ()> = Result<T, FunctionError>;

impl<'a> Flattener<'a> {
    pub(super) fn new(
        types: &'a Types,
        arguments: &'a [Argument],
        callbacks: &'a [Callback],
        byte: TypeId,
    ) -> Self {
        Self {
            types,
            arguments,
            callbacks,
            byte,
            shapes: Vec::new(),
            sites: Vec::new(),
            used: vec![false; arguments.len()],
            known: FxHashMap::default(),
            unfilled: VecDeque::new(),
        }
    }

    /// Makes shape 0 and site 0 of the roots, then the shapes of all that they can point to.
    pub(super) fn flatten(
        &mut self,
        parameters: &[Member],
        others: &[Member],
        size: usize,
    ) -> Outcome {
        self.shapes.push(Shape::new(Types::VOID, size));
        self.sites.push(Site {
            maximum: 1,
            ..self.free_site(0, Types::VOID, "")
        });
        let top = |shape, key| Position {
            shape,
            bit: 0,
            path: String::new(),
            key,
            in_union: false,
            is_const: false,
        };
        self.members(parameters, &top(0, String::new()), true)?;
        for other in others {
            self.members(std::slice::from_ref(other), &top(0, String::new()), false)?;
        }
        while let Some((shape, key)) = self.unfilled.pop_front() {
            self.value(self.shapes[shape].ty, None, &top(shape, key))?;
        }
        Ok(())
    }

    /// The last argument about `key` that `says` something.
    fn rule(&mut self, key: &str, says: impl Fn(&Argument) -> bool) -> Option<&'a Argument> {
        let mut found = None;
        for (index, argument) in self.arguments.iter().enumerate() {
            if argument.key == key && says(argument) {
                self.used[index] = true;
                found = Some(argument);
            }
        }
        found
    }

    fn value(&mut self, ty: TypeId, bits: Option<usize>, at: &Position) -> Outcome {
        let kind = match self.types.bare(ty) {
            Type::Pointer(target) => self.pointer(ty, *target, at)?,
            Type::Array { element, length } => {
                return self.array(*element, length.unwrap_or(0), at);
            }
            Type::Record(record) => {
                let in_union = at.in_union || record.is_union;
                return self.members(
                    &record.members,
                    &Position {
                        in_union,
                        ..at.clone()
                    },
                    false,
                );
            }
            _ => {
                let Some(mut scalar) = Scalar::of(self.types, ty, bits) else {
                    return Ok(());
                };
                if let Some(rule) = self.rule(&at.key, |rule| rule.values.is_some()) {
                    scalar.range = rule.range(scalar)?;
                }
                Kind::Number(scalar)
            }
        };
        self.push(ty, kind, at);
        Ok(())
    }

    fn push(&mut self, ty: TypeId, kind: Kind, at: &Position) {
        let shape = &mut self.shapes[at.shape];
        let index = shape.fields.len();
        let field = Field {
            bit: at.bit,
            ty,
            kind,
            path: at.path.clone(),
            is_length: false,
            in_union: at.in_union,
            is_const: at.is_const,
        };
        if field.bit + field.width() > 8 * shape.size {
            return;
        }
        match field.scalar() {
            Some(scalar) => shape.ranged |= scalar.range.is_some(),
            None => shape.pointers.push(index),
        }
        shape.groups.push(index..index + 1);
        shape.fields.push(field);
    }

    fn array(&mut self, element: TypeId, length: usize, at: &Position) -> Outcome {
        if let Some(rule) = self.rule(&at.key, |rule| rule.length.is_some())
            && !at.path.ends_with(']')
            && !at.path.is_empty()
            && rule.length != Some(Extent::Between(length, length))
        {
            return Err(rule.error(format!("this array always has {length} elements")));
        }
        let shape = &self.shapes[at.shape];
        let (first, groups) = (shape.fields.len(), shape.groups.len());
        let size = self.types.size(element);
        for index in 0..length.min(shape.size / size.max(1)) {
            let path = format!("{}[{index}]", at.path);
            self.value(
                element,
                None,
                &Position {
                    bit: at.bit + 8 * size * index,
                    path,
                    ..at.clone()
                },
            )?;
        }
        let shape = &mut self.shapes[at.shape];
        shape.groups.truncate(groups);
        shape
            .groups
            .extend(Some(first..shape.fields.len()).filter(|group| !group.is_empty()));
        Ok(())
    }

    fn members(&mut self, members: &[Member], at: &Position, parameters: bool) -> Outcome {
        let mut firsts = Vec::new();
        for member in members {
            let join = |outer: &str, dot: bool| match (member.name.is_empty(), dot) {
                (true, _) => outer.to_owned(),
                (false, true) => format!("{outer}.{}", member.name),
                (false, false) => member.name.clone(),
            };
            let first = self.shapes[at.shape].fields.len();
            let inner = Position {
                bit: at.bit + member.bit_offset,
                path: join(&at.path, !at.key.is_empty()),
                key: join(&at.key, !at.key.is_empty()),
                is_const: at.is_const
                    || !at.key.is_empty() && self.types.has(member.ty, Qualifier::Const),
                ..*at
            };
            self.value(member.ty, member.bits, &inner)?;
            let single = !matches!(
                self.types.bare(member.ty),
                Type::Record(_) | Type::Array { .. }
            );
            firsts.push((single && first < self.shapes[at.shape].fields.len()).then_some(first));
        }
        let siblings: Vec<Sibling> = members
            .iter()
            .map(|member| (member.name.as_str(), member.ty))
            .collect();
        (0..members.len())
            .try_for_each(|index| self.link(at, &siblings, &firsts, index, parameters))
    }

    /// Ties the pointer `siblings[index]` to the sibling that gives its length.
    fn link(
        &mut self,
        at: &Position,
        siblings: &[Sibling],
        fields: &[Option<usize>],
        index: usize,
        parameters: bool,
    ) -> Outcome {
        let kind = fields[index].map(|field| &self.shapes[at.shape].fields[field].kind);
        let Some(&Kind::Pointer(site)) = kind else {
            return Ok(());
        };
        let rule = self.rule(&self.sites[site].key.clone(), |rule| rule.length.is_some());
        let link = match rule.map(|rule| (rule, &rule.length)) {
            Some((rule, Some(Extent::Named(name)))) => {
                let counts =
                    |&(other, ty): &Sibling| other == name && lengths::is_integer(self.types, ty);
                let missing = || rule.error(format!("there is no integer called {name} beside it"));
                Some(Link::Length(
                    siblings.iter().position(counts).ok_or_else(missing)?,
                ))
            }
            None if !at.in_union => lengths::guess(self.types, siblings, index, parameters),
            _ => None,
        };
        let Some(link @ (Link::Length(other) | Link::Limit(other) | Link::End(other))) = link
        else {
            return Ok(());
        };
        let tie = match rule {
            Some(_) => Tie::Stated,
            None if lengths::is_named_like_one(siblings[other].0) => Tie::Named,
            None => Tie::Doubtful,
        };
        let Some(other) = fields[other] else {
            return Ok(());
        };
        let is_record = matches!(self.types.bare(self.sites[site].target), Type::Record(_));
        let field = &mut self.shapes[at.shape].fields[other];
        match (link, &field.kind) {
            (Link::End(_), &Kind::Pointer(start)) => {
                self.sites[site].length = Length::EndOf(other);
                let start = &mut self.sites[start];
                (start.text, start.nullable) = (false, false);
            }
            (Link::End(_), _) => {}
            _ => {
                field.is_length = true;
                let site = &mut self.sites[site];
                site.length = Length::Field(other);
                site.tie = tie;
                site.text = matches!(link, Link::Limit(_));
                site.minimum = usize::from(site.text || is_record && !site.stated);
            }
        }
        Ok(())
    }

    fn pointer(&mut self, ty: TypeId, target: TypeId, at: &Position) -> Outcome<Kind> {
        // The elements of an array of pointers share its name, but not its length.
        let outermost = !at.path.is_empty() && !at.path.ends_with(']');
        let is_function = matches!(self.types.bare(target), Type::Function(_));
        let fixed = self.rule(&at.key, |rule| {
            matches!(rule.values, Some(Values::Null | Values::Function(_)))
        });
        match fixed.map(|rule| (rule, &rule.values)) {
            Some((rule, Some(Values::Function(name)))) => {
                let index = self
                    .callbacks
                    .iter()
                    .position(|callback| callback.function.name == *name);
                let missing = || {
                    rule.error(format!(
                        "this input cannot point to a function called {name}"
                    ))
                };
                let index = index.filter(|_| is_function).ok_or_else(missing)?;
                return Ok(Kind::Choice(vec![Pointer::Function(index).word()]));
            }
            Some(_) => return Ok(Kind::Choice(vec![0])),
            None if is_function => return Ok(Kind::Choice(self.callbacks_of(target))),
            None => {}
        }
        let unusable = obstacle::behind_pointer(self.types, target).is_some();
        let Some(shape) = (!unusable)
            .then(|| self.shape_of(target, &at.key))
            .flatten()
        else {
            return Ok(Kind::Choice(vec![0]));
        };
        let mut site = self.free_site(shape, target, &at.key);
        site.exclusive = self.types.has(ty, Qualifier::Restrict);
        if let Some(rule) = outermost
            .then(|| self.rule(&at.key, |rule| rule.length.is_some()))
            .flatten()
        {
            (site.stated, site.nullable, site.text) = (true, false, false);
            if let Some(Extent::Between(minimum, maximum)) = rule.length {
                if maximum * self.shapes[shape].size > MAX_OBJECT_BYTES {
                    return Err(
                        rule.error(format!("a buffer holds at most {MAX_OBJECT_BYTES} bytes"))
                    );
                }
                (site.minimum, site.maximum) = (minimum, maximum);
            }
        }
        self.sites.push(site);
        Ok(Kind::Pointer(self.sites.len() - 1))
    }

    fn free_site(&self, shape: usize, target: TypeId, key: &str) -> Site {
        let size = self.shapes[shape].size.max(1);
        let is_character = matches!(self.types.bare(target), Type::Scalar { size: 1, encoding, .. } if *encoding != Encoding::Bool);
        Site {
            shape,
            target,
            key: key.to_owned(),
            length: Length::Free,
            minimum: 1,
            maximum: (MAX_SEARCHED_BYTES / size).max(1),
            usual: 0,
            nullable: true,
            needed: false,
            text: is_character || self.types.is_called(target, "wchar_t"),
            exclusive: false,
            stated: false,
            tie: Tie::Stated,
        }
    }

    fn callbacks_of(&self, function: TypeId) -> Vec<u64> {
        let wanted = match self.types.bare(function) {
            Type::Function(prototype) => self.types.identity(prototype),
            _ => String::new(),
        };
        let fitting =
            (self.callbacks.iter().enumerate()).filter(|(_, callback)| callback.spelling == wanted);
        std::iter::once(0)
            .chain(fitting.map(|(index, _)| Pointer::Function(index).word()))
            .collect()
    }

    /// Pointers to one type share a shape, and so may alias, unless `--arg` sets them apart.
    fn shape_of(&mut self, target: TypeId, key: &str) -> Option<usize> {
        let ty = if matches!(self.types.bare(target), Type::Void) {
            self.byte
        } else {
            target
        };
        let concerns = |rule: &Argument| match rule.key.strip_prefix(key) {
            Some("") => rule.values.is_some(),
            Some(rest) => rest.starts_with('.'),
            None => false,
        };
        let special = self.arguments.iter().any(concerns).then(|| key.to_owned());
        let name = match self.types.bare(ty) {
            Type::Record(_) => format!("{:?}", self.types.strip(ty)),
            Type::Pointer(_) => self.types.spell(self.types.strip(ty)),
            _ => self.types.canonical(ty),
        };
        let identity = (name, special);
        if let Some(&shape) = self.known.get(&identity) {
            return Some(shape);
        }
        let shape = Some(self.shapes.len()).filter(|&shape| shape < MAX_SHAPES)?;
        self.shapes.push(Shape::new(ty, self.types.size(ty)));
        self.known.insert(identity, shape);
        self.unfilled.push_back((shape, key.to_owned()));
        Some(shape)
    }
}
