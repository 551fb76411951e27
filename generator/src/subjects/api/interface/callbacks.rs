//! The functions that a test can pass for a callback: each notes what it is given, and they differ
//! in what they return.

use pathlode_binary::dwarf::Encoding;
use pathlode_binary::dwarf::declared::{Declared, Shape, Signature};

use super::builder::Builder;
use super::numbers::plain_number;
use crate::subjects::api::header::Function;
use crate::subjects::words::{has_word, words};

const READERS: [&str; 9] = [
    "read", "reader", "load", "in", "input", "fill", "source", "recv", "getline",
];
const RELEASERS: [&str; 5] = ["free", "dealloc", "release", "destroy", "zfree"];

/// One type of callback.
#[derive(Clone, Debug)]
pub(crate) struct Callback {
    /// Of a pointer to it.
    pub spelling: String,
    /// The most ordinary first.
    pub variants: Vec<Variant>,
    /// Whether the first hands out the data that the test has fed it.
    pub reads: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Variant {
    pub name: String,
    pub definition: String,
}

fn is_integer(declared: &Declared) -> bool {
    matches!(
        declared.shape,
        Shape::Scalar {
            encoding: Encoding::Signed | Encoding::Unsigned,
            ..
        }
    )
}

fn is_memory(declared: &Declared) -> bool {
    matches!(&declared.shape, Shape::Pointer(it) if matches!(it.shape, Shape::Void | Shape::Scalar { size: 1, .. }))
}

/// The position of a buffer that its length follows.
fn buffer_of(signature: &Signature) -> Option<usize> {
    signature
        .parameters
        .windows(2)
        .rposition(|it| is_memory(&it[0]) && is_integer(&it[1]))
}

/// The statements that note a callback's arguments.
pub(super) fn notes(signature: &Signature) -> Vec<String> {
    let buffer = buffer_of(signature);
    let note = |(at, it): (usize, &Declared)| match buffer {
        Some(buffer) if at == buffer => Some(format!("test_note(p{at}, (size_t)p{});", at + 1)),
        Some(buffer) if at == buffer + 1 => None,
        _ => plain_number(it)
            .filter(|it| !it.scalar.float)
            .map(|_| format!("test_note_number((long)p{at});")),
    };
    let notes = Vec::from_iter(signature.parameters.iter().enumerate().filter_map(note));
    if notes.is_empty() {
        vec!["test_note(\"\", 0);".to_owned()]
    } else {
        notes
    }
}

/// The parameters of a definition that has this `body`, in brackets.
pub(super) fn parameter_list(signature: &Signature, body: &mut Vec<String>) -> String {
    let (mut list, mut unused) = (Vec::new(), Vec::new());
    for (at, it) in signature.parameters.iter().enumerate() {
        let gap = if it.spelling.ends_with(['*', '&']) {
            ""
        } else {
            " "
        };
        list.push(format!("{}{gap}p{at}", it.spelling));
        let is_in_name = |letter: char| letter.is_alphanumeric() || letter == '_';
        let is_used = body
            .iter()
            .flat_map(|it| it.split(|it| !is_in_name(it)))
            .any(|it| it == format!("p{at}"));
        unused.extend((!is_used).then(|| format!("(void)p{at};")));
    }
    list.extend(signature.variadic.then(|| "...".to_owned()));
    body.splice(..0, (!unused.is_empty()).then(|| unused.join(" ")));
    format!(
        "({})",
        if list.is_empty() {
            "void".to_owned()
        } else {
            list.join(", ")
        }
    )
}

/// The body of one that hands out data, if the type allows that.
fn reader(signature: &Signature) -> Option<Vec<String>> {
    let (all, result) = (&signature.parameters, &signature.result.spelling);
    is_integer(&signature.result).then_some(())?;
    let Some(at) =
        buffer_of(signature).filter(|&at| all[at].target().is_some_and(|it| !it.is_const))
    else {
        let (at, it) = all
            .iter()
            .enumerate()
            .find_map(|(at, it)| Some((at, it.target().filter(|it| is_memory(it))?)))?;
        let point = format!("*p{at} = ({})(uintptr_t)test_fed;", it.spelling);
        return Some(vec![
            point,
            format!("return ({result})test_take(NULL, test_unfed);"),
        ]);
    };
    let taken = format!("test_take(p{at}, (size_t)p{})", at + 1);
    Some(
        match all
            .get(at + 2)
            .and_then(Declared::target)
            .filter(|it| is_integer(it))
        {
            Some(count) => vec![
                format!("*p{} = ({}){taken};", at + 2, count.spelling),
                "return 1;".to_owned(),
            ],
            None => vec![format!("return ({result}){taken};")],
        },
    )
}

/// The call that makes it an allocator, if it has the type of one.
fn allocator(signature: &Signature) -> Option<&'static str> {
    matches!(signature.result.target()?.shape, Shape::Void).then_some(())?;
    let shapes = signature.parameters.iter().map(|it| {
        if is_integer(it) {
            'n'
        } else if is_memory(it) {
            'p'
        } else {
            '?'
        }
    });
    Some(match &*String::from_iter(shapes) {
        "n" | "np" => "malloc(p0)",
        "nn" => "calloc(p0, p1)",
        "pn" => "realloc(p0, p1)",
        "pnn" => "calloc(p1, p2)",
        "ppn" => "realloc(p1, p2)",
        _ => return None,
    })
}

/// Each with the end of its name. `hint` has the names that the header uses for it.
fn bodies(signature: &Signature, hint: &str, is_cpp: bool) -> Vec<(String, Vec<String>)> {
    let (all, result) = (&signature.parameters, &signature.result);
    let noting = |name: &str, value: &str| {
        let last = format!("return ({}){value};", result.unqualified()).replace("(int)", "");
        (name.to_owned(), [notes(signature), vec![last]].concat())
    };
    let only = |name: &str, statement: String| (name.to_owned(), vec![statement]);
    let are_pointers = all.iter().all(is_memory);
    match (&result.shape, allocator(signature), plain_number(result)) {
        (_, Some(call), _) => vec![
            only("allocates", format!("return {call};")),
            only("fails", "return NULL;".to_owned()),
        ],
        (Shape::Void, ..)
            if are_pointers && matches!(all.len(), 1 | 2) && has_word(hint, &RELEASERS) =>
        {
            vec![
                only(
                    "frees",
                    format!("free((void *)(uintptr_t)p{});", all.len() - 1),
                ),
                ("notes".to_owned(), notes(signature)),
            ]
        }
        (Shape::Void, ..) => vec![("notes".to_owned(), notes(signature))],
        (Shape::Pointer(_), ..) => vec![noting("returns_null", "NULL")],
        (_, _, Some(number)) => {
            let mut bodies = vec![noting("returns_0", "0"), noting("returns_1", "1")];
            if number.scalar.width > 1 && (!is_cpp || number.constants.is_empty()) {
                bodies.extend([noting("fails", "-1"), noting("returns_2", "2")]);
                bodies.extend([2, 3, 5].map(|nth| {
                    noting(
                        &format!("fails_at_call_{nth}"),
                        &format!("(++test_calls == {nth} ? -1 : 0)"),
                    )
                }));
                bodies.extend(
                    buffer_of(signature)
                        .map(|at| noting("returns_length", &format!("p{}", at + 1))),
                );
            }
            if are_pointers && all.len() == 2 && number.scalar.signed {
                bodies.push(only(
                    "compares",
                    "return strcmp((const char *)p0, (const char *)p1);".to_owned(),
                ));
            }
            if all.len() == 2
                && all.iter().all(|it| {
                    plain_number(it.target().filter(|_| !are_pointers).unwrap_or(it)).is_some()
                        && !matches!(it.shape, Shape::Pointer(_))
                })
            {
                bodies.push(noting("orders", "(p0 < p1)"));
            }
            bodies
        }
        _ if is_cpp => vec![(
            "returns_nothing".to_owned(),
            [notes(signature), vec!["return {};".to_owned()]].concat(),
        )],
        _ => Vec::new(),
    }
}

impl Builder<'_> {
    /// The position of the type among the callbacks, if any function can be written for it.
    pub(super) fn callback(
        &mut self,
        function: &Function,
        name: &str,
        declared: &Declared,
        signature: &Signature,
    ) -> Option<usize> {
        let aliases = declared
            .aliases
            .iter()
            .chain(declared.target().into_iter().flat_map(|it| &it.aliases));
        let own = aliases
            .map(String::as_str)
            .chain([name, "callback"])
            .find(|it| !it.is_empty())?;
        let hint = format!(
            "{own} {name} {}",
            if signature.parameters.len() == 1 {
                &*function.name
            } else {
                ""
            }
        );
        let reading = reader(signature).filter(|_| has_word(&hint, &READERS));
        let reads = reading.is_some();
        let bodies = reading
            .map(|it| ("reads".to_owned(), it))
            .into_iter()
            .chain(bodies(signature, &hint, self.api.is_cpp));
        let bodies = Vec::from_iter(bodies);
        let mut types = Vec::from_iter(signature.parameters.iter().map(|it| &*it.spelling));
        types.extend(signature.variadic.then_some("..."));
        let list = if types.is_empty() {
            "void".to_owned()
        } else {
            types.join(", ")
        };
        let spelling = format!("__typeof__({} ({list})) *", signature.result.spelling);
        let first = &bodies.first()?.0;
        let is_same =
            |it: &Callback| it.spelling == spelling && it.variants[0].name.ends_with(first);
        if let Some(known) = self.api.callbacks.iter().position(is_same) {
            return Some(known);
        }
        let mut stem = words(own);
        stem.retain(|it| it != "t");
        let mut stem = stem.join("_");
        while !self.api.names.insert(format!("{stem}_*")) {
            stem += "_other";
        }
        let variant = |(ending, mut body): (String, Vec<String>)| {
            let (name, list) = (
                format!("{stem}_{ending}"),
                parameter_list(signature, &mut body),
            );
            let body = String::from_iter(body.iter().map(|it| format!("    {it}\n")));
            let result = signature.result.unqualified();
            let gap = if result.ends_with('*') { "" } else { " " };
            Variant {
                definition: format!("static {result}{gap}{name}{list} {{\n{body}}}\n"),
                name,
            }
        };
        let variants = bodies.into_iter().map(variant).collect();
        self.api.callbacks.push(Callback {
            spelling,
            variants,
            reads,
        });
        Some(self.api.callbacks.len() - 1)
    }
}
