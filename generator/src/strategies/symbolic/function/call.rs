//! A call of the function under test, with its typed inputs as the engine's unknowns.

use pathlode_binary::address::FileAddress;
use pathlode_binary::dwarf::Type;
use pathlode_symbolic::{Approximation, Engine, Origin, Setup, Solver, State, Stub, Term, Terms};

use crate::goals::Reason;
use crate::strategies::symbolic::{Setting, reason};
use crate::subjects::function::Function;
use crate::subjects::function::input::{Pointer, Range, Scalar, read_bits};
use crate::subjects::function::signature::abi::{Passing, Register};
use crate::subjects::function::signature::{Field, Kind, Length, Role, Root, Signature, Site};

/// How many pointers deep, and for how many numbers in all, the types are looked at beforehand.
const DEPTH: usize = 4;
const LEAVES: usize = 2048;
/// A search keeps the length of a buffer below this.
const LENGTH: usize = 1024;

/// What a search takes for granted of the pointer parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Plain {
    Apart,
    /// Those of one type are equal.
    Aliased,
}

pub(crate) struct SymbolicCall {
    pub engine: Engine,
    pub start: State,
    pub(super) signature: std::sync::Arc<Signature>,
    /// The bytes of the object that holds the roots. Stubs have none.
    pub(super) roots: Vec<Option<Term>>,
    /// What is assumed of the inputs, in the user's words.
    pub premises: Vec<String>,
}

/// Where the bytes of an element are.
#[derive(Clone, Copy)]
pub(super) enum Holder {
    Roots,
    At(Term),
}

impl SymbolicCall {
    /// One for proofs, or with `plain`, one for finding tests. It fails with why there can be no proof.
    pub(crate) fn new(
        function: &Function,
        plain: Option<Plain>,
        solver: Solver,
    ) -> Result<Self, Reason> {
        let signature = function.shared_signature();
        let engine = Engine::new(
            function.model.binary().clone(),
            setup(function, plain.is_some()),
            solver,
        );
        let start = engine
            .start(function.interface.function)
            .map_err(|limit| reason::unproved(&engine, limit))?;
        let arguments = signature
            .arguments
            .iter()
            .map(|argument| format!("--arg '{}'", argument.text()));
        let stubs = function
            .interface
            .stubs
            .iter()
            .map(|stub| format!("--stub {}", stub.name));
        let premises = arguments.chain(stubs).collect();
        let mut call = Self {
            roots: vec![None; signature.initial.len()],
            engine,
            start,
            signature: signature.clone(),
            premises,
        };
        for root in &signature.roots {
            call.bind(root, plain);
        }
        call.constrain(Holder::Roots, 0, DEPTH, &mut { LEAVES });
        Ok(call)
    }

    pub(crate) fn setting(&self) -> Setting<'_> {
        Setting {
            engine: &self.engine,
            state: &self.start,
            premises: &self.premises,
        }
    }

    /// Whether [`Plain::Aliased`] would differ from [`Plain::Apart`].
    pub(crate) fn may_alias(signature: &Signature) -> bool {
        signature
            .roots
            .iter()
            .any(|root| twin(signature, root).is_some())
    }

    fn bind(&mut self, root: &Root, plain: Option<Plain>) {
        let (engine, size) = (&self.engine, self.signature.types.size(root.ty));
        let address = match &root.role {
            Role::Parameter(Passing::Registers(registers)) => {
                return self.bind_registers(root, registers, plain);
            }
            Role::Parameter(Passing::Stack(offset)) => engine
                .terms()
                .offset(engine.stack_arguments(), *offset as u64),
            Role::Global(global) => engine.relocated(FileAddress(global.address)),
            Role::Stub(_) | Role::FailingAllocation => return,
        };
        for (index, byte) in self.roots[root.offset..][..size].iter_mut().enumerate() {
            *byte = Some(engine.initial(engine.terms().offset(address, index as u64), 1));
        }
    }

    fn bind_registers(
        &mut self,
        root: &Root,
        registers: &[Option<Register>],
        plain: Option<Plain>,
    ) {
        let twin = twin(&self.signature, root).filter(|_| plain == Some(Plain::Aliased));
        for (index, register) in registers.iter().enumerate() {
            let offset = root.offset + 8 * index;
            for byte in 0..8 {
                self.roots[offset + byte] = twin
                    .and_then(|twin| self.roots[twin + byte])
                    .or_else(|| Some(self.engine.terms().variable(8)));
            }
            let Some(mut word) = self.bytes(Holder::Roots, offset, 8) else {
                continue;
            };
            if plain.is_some()
                || self.field_at(root.offset).is_some_and(|field| {
                    field.scalar().is_some_and(|scalar| scalar.range.is_some())
                })
            {
                word = self.as_callers_pass(root, word);
            }
            match register {
                Some(Register::Integer(number)) => {
                    self.engine
                        .set_integer_argument(&mut self.start, *number, word)
                }
                Some(Register::Sse(number)) => {
                    self.engine
                        .set_float_argument(&mut self.start, *number, word)
                }
                None => {}
            }
        }
    }

    fn field_at(&self, offset: usize) -> Option<&Field> {
        self.signature.shapes[0]
            .fields
            .iter()
            .find(|field| field.bit == 8 * offset)
    }

    /// Callers extend a `char` or a `short` to 32 bits, and clang's code counts on it.
    fn as_callers_pass(&self, root: &Root, word: Term) -> Term {
        let terms = self.engine.terms();
        match (
            self.signature.types.bare(root.ty),
            self.field_at(root.offset).and_then(Field::scalar),
        ) {
            (Type::Scalar { .. } | Type::Enum(_), Some(scalar)) if scalar.width < 32 => terms
                .concat(
                    terms.extract(word, 32, 32),
                    terms.extend(terms.extract(word, 0, scalar.width), 32, scalar.signed),
                ),
            _ => word,
        }
    }

    /// 1 to 8 bytes, joined as the engine joins those that it reads.
    pub(super) fn bytes(&self, holder: Holder, offset: usize, count: usize) -> Option<Term> {
        let (terms, half) = (self.engine.terms(), count / 2);
        match holder {
            Holder::At(address) => Some(
                self.engine
                    .initial(terms.offset(address, offset as u64), count as u8),
            ),
            Holder::Roots if count == 1 => self.roots[offset],
            Holder::Roots => Some(terms.concat(
                self.bytes(holder, offset + half, count - half)?,
                self.bytes(holder, offset, half)?,
            )),
        }
    }

    fn value(&self, holder: Holder, field: &Field) -> Option<Term> {
        let (shift, width) = (field.bit % 8, field.width());
        let bytes = (shift + width <= 64)
            .then(|| self.bytes(holder, field.bit / 8, (shift + width).div_ceil(8)))??;
        Some(self.engine.terms().extract(bytes, shift as u8, width as u8))
    }

    /// Assumes what `--arg` says of one element and of what it points to; and for a search, what
    /// any input that can be built satisfies.
    fn constrain(&mut self, holder: Holder, shape: usize, depth: usize, leaves: &mut usize) {
        let signature = self.signature.clone();
        for field in signature.shapes[shape]
            .fields
            .iter()
            .filter(|field| !field.in_union)
        {
            let is_plain_number = field.scalar().is_some_and(|scalar| scalar.range.is_none());
            let Some(value) = (!is_plain_number && *leaves > 0)
                .then(|| self.value(holder, field))
                .flatten()
            else {
                continue;
            };
            *leaves -= 1;
            match &field.kind {
                Kind::Number(scalar) => self.assume(self.within_range(value, scalar)),
                Kind::Choice(words) if words[..] == [0] && self.is_stated_null(holder, field) => {
                    self.assume(self.engine.terms().is_zero(value))
                }
                Kind::Choice(_) => {}
                Kind::Pointer(site) => {
                    self.constrain_pointer(holder, (shape, *site), value, depth, leaves)
                }
            }
        }
    }

    fn is_stated_null(&self, holder: Holder, field: &Field) -> bool {
        let is_named = matches!(holder, Holder::Roots)
            && self
                .signature
                .arguments
                .iter()
                .any(|argument| argument.key == field.path);
        is_named
            || self.engine.approximation() == Approximation::Under
                && field.bit.is_multiple_of(64)
                && matches!(holder, Holder::At(_))
    }

    fn constrain_pointer(
        &mut self,
        holder: Holder,
        (shape, site): (usize, usize),
        pointer: Term,
        depth: usize,
        leaves: &mut usize,
    ) {
        let signature = self.signature.clone();
        let (site, searches) = (
            &signature.sites[site],
            self.engine.approximation() == Approximation::Under,
        );
        if !matches!(site.length, Length::EndOf(_)) {
            self.engine.declare_pointer(pointer);
        }
        if !site.nullable && (site.stated || searches) && matches!(holder, Holder::Roots) {
            self.assume(
                self.engine
                    .terms()
                    .not(self.engine.terms().is_zero(pointer)),
            );
        }
        if searches {
            let is_modest = self.limit_length(holder, shape, site, pointer);
            self.assume(is_modest.unwrap_or(Term::TRUE));
        }
        let element = &signature.shapes[site.shape];
        // Only the elements that the user has promised are there for sure; a range says nothing of other memory.
        let is_promised = site.stated && !site.nullable && matches!(holder, Holder::Roots);
        let count = if searches {
            site.minimum
                .max(if element.ranged { 16 } else { 1 })
                .min(site.maximum)
        } else if is_promised {
            site.minimum
        } else {
            0
        };
        let count = if element.ranged || !element.pointers.is_empty() {
            count.saturating_sub(usize::from(site.text && count > 1))
        } else {
            0
        };
        for index in (0..count).take_while(|_| depth > 0) {
            let address = self
                .engine
                .terms()
                .offset(pointer, (index * element.size) as u64);
            self.constrain(Holder::At(address), site.shape, depth - 1, leaves);
        }
    }

    /// Keeps a search inside a buffer whose length is known. Gives the condition that the length is modest.
    fn limit_length(
        &self,
        holder: Holder,
        shape: usize,
        site: &Site,
        pointer: Term,
    ) -> Option<Term> {
        let (terms, fields) = (self.engine.terms(), &self.signature.shapes[shape].fields);
        let (size, longest) = (
            self.signature.shapes[site.shape].size as u64,
            LENGTH.min(site.maximum.saturating_sub(1)) as u64,
        );
        let word = |value| Term::constant(value, 64);
        match site.length {
            Length::Field(field) => {
                let count = terms.extend(
                    self.value(holder, &fields[field])?,
                    64,
                    fields[field].scalar()?.signed,
                );
                self.engine.declare_length(
                    pointer,
                    terms.mul(terms.offset(count, site.text.into()), word(size)),
                );
                Some(at_most(
                    terms,
                    fields[field].scalar()?.signed,
                    count,
                    word(longest),
                ))
            }
            Length::EndOf(field) => {
                let start = self.value(holder, &fields[field])?;
                self.engine.declare_length(start, terms.sub(pointer, start));
                Some(terms.ule(terms.sub(pointer, start), word(longest)))
            }
            Length::Free => None,
        }
    }

    fn assume(&mut self, condition: Term) {
        self.start.assume(condition, Origin::Assumption(0));
    }

    fn within_range(&self, value: Term, scalar: &Scalar) -> Term {
        let terms = self.engine.terms();
        let constant = |bits: u128| value.like(bits as u64);
        match scalar.range {
            Some(Range::Integer(low, high)) => terms.and(
                at_most(terms, scalar.signed, constant(low as u128), value),
                at_most(terms, scalar.signed, value, constant(high as u128)),
            ),
            Some(Range::Real(low, high)) => {
                let [low, high] = [low, high].map(|bound| constant(scalar.of_real(bound)));
                terms.and(
                    terms.float_at_most(low, value),
                    terms.float_at_most(value, high),
                )
            }
            None => Term::TRUE,
        }
    }
}

fn at_most(terms: &Terms, is_signed: bool, a: Term, b: Term) -> Term {
    if is_signed {
        terms.sle(a, b)
    } else {
        terms.ule(a, b)
    }
}

/// The offset of an earlier parameter that this pointer parameter may equal.
fn twin(signature: &Signature, root: &Root) -> Option<usize> {
    let pointee = |root: &Root| {
        let field = signature.shapes[0]
            .fields
            .iter()
            .find(|field| field.bit == 8 * root.offset)?;
        let (Kind::Pointer(site), Type::Pointer(_), Role::Parameter(_)) =
            (&field.kind, signature.types.bare(root.ty), &root.role)
        else {
            return None;
        };
        Some(signature.sites[*site].shape).filter(|_| !signature.sites[*site].exclusive)
    };
    let shape = pointee(root)?;
    signature
        .roots
        .iter()
        .find(|other| other.offset < root.offset && pointee(other) == Some(shape))
        .map(|other| other.offset)
}

pub(crate) fn setup(function: &Function, searches: bool) -> Setup {
    let signature = function.signature();
    let mut setup = Setup::default();
    setup.approximation = if searches {
        Approximation::Under
    } else {
        Approximation::Over
    };
    setup.stubs = function
        .interface
        .stubs
        .iter()
        .map(|stub| Stub {
            name: stub.name.clone(),
            range: None,
        })
        .collect();
    for root in &signature.roots {
        match &root.role {
            Role::Global(global) => {
                let size = signature.types.size(root.ty);
                let is_kept = |word: usize| {
                    Pointer::of(read_bits(&signature.initial, 8 * (root.offset + word), 64) as u64)
                        == Pointer::Initial
                };
                let words = (0..size).step_by(8).filter(|&word| !is_kept(word));
                let at = |offset: usize| FileAddress(global.address + offset.min(size) as u64);
                setup
                    .globals
                    .extend(words.map(|word| at(word)..at(word + 8)));
            }
            // A proof takes a stub without a range to write anywhere.
            Role::Stub(stub)
                if function
                    .interface
                    .stubs
                    .get(*stub)
                    .is_some_and(|it| searches || it.outputs.is_empty()) =>
            {
                setup.stubs[*stub].range = stub_range(signature, root)
            }
            Role::Stub(_) | Role::Parameter(_) | Role::FailingAllocation => {}
        }
    }
    setup
}

fn stub_range(signature: &Signature, root: &Root) -> Option<(u8, u64, u64)> {
    let Kind::Pointer(site) = signature.shapes[0]
        .fields
        .iter()
        .find(|field| field.bit == 8 * root.offset)?
        .kind
    else {
        return None;
    };
    let [result] = &signature.shapes[signature.sites[site].shape].fields[..] else {
        return None;
    };
    let scalar = result
        .scalar()
        .filter(|scalar| !scalar.float && scalar.width <= 64)?;
    let (low, high) = scalar.bounds();
    Some((scalar.width.max(8), low as u64, high as u64))
}
