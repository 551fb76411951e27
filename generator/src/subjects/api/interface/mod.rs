//! The calls that a test may make, with what is known of each argument: the rules of a library.

mod builder;
mod callbacks;
mod helpers;
mod lifetimes;
mod numbers;
mod roles;
pub(crate) mod rules;

use std::collections::BTreeSet;

use crate::subjects::function::input::Scalar;
pub(crate) use callbacks::Callback;
pub(crate) use helpers::FILE_NAME;

/// Positions in [`Api::operations`] and [`Api::kinds`].
pub(crate) type OperationId = usize;
pub(crate) type KindId = usize;

/// The kind of all that a `void *` or a `char *` result points to.
pub(crate) const MEMORY: KindId = 0;
/// In a template, it stands before the position of an argument.
const PLACE: char = '\u{1}';

#[derive(Clone, Default)]
pub(crate) struct Api {
    pub is_cpp: bool,
    pub uses_streams: bool,
    pub operations: Vec<Operation>,
    pub kinds: Vec<Kind>,
    pub callbacks: Vec<Callback>,
    /// The functions that are no operations, and why.
    pub refused: Vec<(String, String)>,
    /// The names that the header has taken.
    pub names: BTreeSet<String>,
    pub constants: Vec<(String, i128)>,
}

/// A type of object.
#[derive(Clone, Debug, Default)]
pub(crate) struct Kind {
    pub spelling: String,
    /// For its variables.
    pub stem: String,
    pub size: usize,
    /// All that it can be passed as, each with its offset.
    pub bases: Vec<(KindId, usize)>,
    /// A class of C++ is released at the end of its scope.
    pub is_class: bool,
    pub is_polymorphic: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Operation {
    /// With its class, and `#2` for a second overload.
    pub name: String,
    /// The call, or a constructor's arguments, with a [`place`] for each parameter.
    pub template: String,
    pub form: Form,
    pub purpose: Purpose,
    pub parameters: Vec<Parameter>,
    /// What a variadic function may be given besides.
    pub extras: Vec<Parameter>,
    pub result: Yield,
    /// False for what the test does itself, such as opening a file.
    pub is_declared: bool,
    pub is_overloaded: bool,
    pub is_virtual: bool,
    pub symbol: Option<String>,
    /// A definition that the call needs.
    pub prelude: String,
    /// Why no test makes it.
    pub obstacle: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Form {
    #[default]
    Call,
    Constructor,
    /// It only makes a struct that is all zero.
    Declaration,
    /// It sets members of its first argument.
    Assignment,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Purpose {
    #[default]
    Ordinary,
    Initialises,
    /// It ends its first argument. Of several, one of a higher rank is preferred.
    Releases(u8),
    /// A destructor, which the end of a scope calls.
    Destroys,
}

#[derive(Clone, Debug)]
pub(crate) struct Parameter {
    pub name: String,
    /// Its type, or for a reference what that refers to.
    pub spelling: String,
    pub is_reference: bool,
    pub role: Role,
    /// None until it is known.
    pub may_be_null: Option<bool>,
}

#[derive(Clone, Debug)]
pub(crate) enum Role {
    Number(Number),
    /// The number of elements of the parameter at this position, perhaps behind a pointer.
    Length {
        of: usize,
        number: Number,
        is_cell: bool,
    },
    /// A pointer just past those elements.
    End(usize),
    /// The size of an element, beside their number.
    One,
    Null,
    Data(Data),
    Object(Wanted),
    /// A struct that the test declares for the call to fill.
    Fresh(Yield),
    /// A pointer to so many variables, of which the call may set the first.
    Cell(Yield, usize),
    Callback(usize),
}

#[derive(Clone, Debug)]
pub(crate) struct Number {
    pub scalar: Scalar,
    pub spelling: String,
    pub hint: Hint,
    pub constants: Vec<(String, i128)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Hint {
    Plain,
    Character,
    Index,
    Size,
    /// Any union of its constants.
    Flags,
    /// Mostly one of its constants.
    Choice,
    Enumerator,
}

#[derive(Clone, Debug)]
pub(crate) struct Data {
    pub flavour: Flavour,
    /// Its elements, unless they are bytes.
    pub number: Option<Number>,
    pub element: String,
    pub is_writable: bool,
    /// Whether the call is more likely to fill it than to read it.
    pub is_output: bool,
    pub is_terminated: bool,
    pub is_sized: bool,
    /// How many bytes it has at least.
    pub room: usize,
    /// The class that is made of it, such as `std::string`.
    pub wrapper: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flavour {
    Plain,
    /// As for `fopen`.
    Mode,
    /// The data is in a file, and this is its name.
    Path,
    Descriptor,
    /// An array of strings.
    Strings,
}

#[derive(Clone, Debug)]
pub(crate) struct Wanted {
    pub kind: KindId,
    pub is_const: bool,
    pub passing: Passing,
    /// None until the call is seen to do more than use it.
    pub effect: Option<Effect>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Passing {
    Pointer,
    /// By value or by reference.
    Direct,
    Moved,
    /// The address of the pointer.
    Address,
    /// Before `.` or `->`.
    Receiver,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    Uses,
    Takes,
    Frees,
}

/// What a call leaves: its result, or what it writes through a pointer.
#[derive(Clone, Debug, Default)]
pub(crate) struct Yield {
    pub output: Output,
    /// The type of a variable for it.
    pub spelling: String,
    pub releaser: Option<OperationId>,
    /// Whether the object is the caller's; None until one has been seen.
    pub is_new: Option<bool>,
}

#[derive(Clone, Debug, Default)]
pub(crate) enum Output {
    #[default]
    Nothing,
    Number(Number),
    /// A string class of C++.
    String,
    Pointer {
        kind: KindId,
        is_const: bool,
        is_text: bool,
    },
    Reference {
        kind: KindId,
        is_const: bool,
    },
    /// An object that lies in the test's own variable.
    Stored(KindId),
}

impl Yield {
    /// The kind of its object, and whether that is const.
    pub(crate) fn object(&self) -> Option<(KindId, bool)> {
        match self.output {
            Output::Pointer { kind, is_const, .. } | Output::Reference { kind, is_const } => {
                Some((kind, is_const))
            }
            Output::Stored(kind) => Some((kind, false)),
            _ => None,
        }
    }

    pub(crate) fn is_text(&self) -> bool {
        matches!(
            self.output,
            Output::String | Output::Pointer { is_text: true, .. }
        )
    }
}

impl Data {
    /// The bytes of one element.
    pub(crate) fn unit(&self) -> usize {
        self.number.as_ref().map_or(1, Number::bytes)
    }
}

impl Number {
    pub(crate) fn bytes(&self) -> usize {
        usize::from(self.scalar.width).div_ceil(8)
    }
}

impl Parameter {
    pub(crate) fn wanted(&self) -> Option<&Wanted> {
        match &self.role {
            Role::Object(wanted) => Some(wanted),
            _ => None,
        }
    }

    pub(crate) fn yields(&self) -> Option<&Yield> {
        match &self.role {
            Role::Fresh(yields) | Role::Cell(yields, _) => Some(yields),
            _ => None,
        }
    }
}

impl Operation {
    pub(crate) fn is_usable(&self) -> bool {
        self.obstacle.is_none()
    }

    /// Its name without the number of an overload.
    pub(crate) fn plain_name(&self) -> &str {
        self.name.split('#').next().unwrap_or_default()
    }

    /// What it leaves, by position. `None` is its result.
    pub(crate) fn yields(&self) -> impl Iterator<Item = (Option<usize>, &Yield)> {
        let parameters = self.parameters.iter().enumerate();
        let written = parameters.filter_map(|(at, it)| Some((Some(at), it.yields()?)));
        written.chain([(None, &self.result)])
    }

    pub(crate) fn yield_mut(&mut self, position: Option<usize>) -> Option<&mut Yield> {
        let Some(position) = position else {
            return Some(&mut self.result);
        };
        match &mut self.parameters.get_mut(position)?.role {
            Role::Fresh(yields) | Role::Cell(yields, _) => Some(yields),
            _ => None,
        }
    }

    /// The template with `arguments` in their places. Further ones go before its last bracket.
    pub(crate) fn spell(&self, arguments: &[String]) -> String {
        let mut pieces = self.template.split(PLACE);
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            text.extend([
                &arguments[usize::from(piece.as_bytes()[0] - b'A')],
                &piece[1..],
            ]);
        }
        for extra in &arguments[self.parameters.len()..] {
            text.insert_str(text.len() - 1, &format!(", {extra}"));
        }
        text
    }
}

/// Where the argument at `position` goes in a template.
fn place(position: usize) -> String {
    format!("{PLACE}{}", char::from(b'A' + position as u8))
}

impl Api {
    /// The offset with which an object can be passed where one is `wanted`, if it can.
    pub(crate) fn conversion(&self, yields: &Yield, wanted: &Wanted) -> Option<usize> {
        let (kind, _) = yields.object().filter(|it| wanted.is_const || !it.1)?;
        if wanted.passing == Passing::Address && !matches!(yields.output, Output::Pointer { .. }) {
            return None;
        }
        let mut ways = self.kinds[kind].bases.iter().copied().chain([(kind, 0)]);
        ways.find(|it| it.0 == wanted.kind).map(|it| it.1)
    }

    pub(crate) fn usable(&self) -> impl Iterator<Item = (OperationId, &Operation)> {
        self.operations
            .iter()
            .enumerate()
            .filter(|it| it.1.is_usable())
    }
}
