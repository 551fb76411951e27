//! Defines and expands macros, as ISO C 6.10.3 says.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::tokens::{Token, spell};

/// One use of a macro may take this many tokens, and nest arguments this deep. A larger one is left
/// as it is written.
const MOST_TOKENS: usize = 200_000;
const DEEPEST: usize = 200;

#[derive(Clone, Default)]
pub(super) struct Macros(FxHashMap<Arc<str>, Arc<Macro>>);

struct Macro {
    /// Absent if it takes no list.
    parameters: Option<Vec<Arc<str>>>,
    /// Whether the last parameter takes all the rest.
    is_variadic: bool,
    body: Vec<Token>,
}

impl Macros {
    /// `tokens` follow `#define`.
    pub(super) fn define(&mut self, tokens: &[Token]) {
        let [name, rest @ ..] = tokens else { return };
        let has_list = rest
            .first()
            .is_some_and(|it| it.is("(") && !it.follows_space);
        let end = rest.iter().position(|it| it.is(")")).filter(|_| has_list);
        let list = end.map(|end| &rest[1..end]);
        let parameter = |tokens: &[Token]| match tokens.first()? {
            dots if dots.is("...") => Some("__VA_ARGS__".into()),
            name => Some(name.text.clone()),
        };
        let parameters =
            list.map(|list| list.split(|it| it.is(",")).filter_map(parameter).collect());
        let definition = Macro {
            parameters,
            is_variadic: list.and_then(<[_]>::last).is_some_and(|it| it.is("...")),
            body: rest[end.map_or(0, |end| end + 1)..].to_vec(),
        };
        self.0.insert(name.text.clone(), Arc::new(definition));
    }

    pub(super) fn undefine(&mut self, name: &str) {
        self.0.remove(name);
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// If `tokens` start with the use of a macro: what it yields, and how many of them it takes.
    pub(super) fn expand_first(&self, tokens: &[Token]) -> Option<(Vec<Token>, usize)> {
        let takes_list = self.0.get(&tokens[0].text)?.parameters.is_some();
        if takes_list && !tokens.get(1)?.is("(") {
            return None;
        }
        let mut fuel = MOST_TOKENS;
        let mut input = Input::new(&tokens[..1], &tokens[1..], Vec::new());
        let expanded = self.run(&mut input, &mut fuel, 0)?;
        Some((expanded, 1 + input.taken))
    }

    pub(super) fn expand_all(&self, tokens: &[Token]) -> Option<Vec<Token>> {
        self.run(
            &mut Input::new(tokens, &[], Vec::new()),
            &mut { MOST_TOKENS },
            0,
        )
    }

    fn run(&self, input: &mut Input, fuel: &mut usize, depth: usize) -> Option<Vec<Token>> {
        let mut output = Vec::new();
        while let Some(mut token) = input.pop() {
            *fuel = fuel.checked_sub(1).filter(|_| depth < DEEPEST)?;
            let definition = self
                .0
                .get(&token.text)
                .filter(|it| !token.is_painted && !it.is_fallback());
            token.is_painted |= definition.is_some() && input.active.contains(&token.text);
            let is_used = |it: &&Arc<Macro>| it.parameters.is_none() || input.opens_list();
            let Some(definition) = definition.filter(|_| !token.is_painted).filter(is_used) else {
                output.push(token);
                continue;
            };
            let arguments = match &definition.parameters {
                Some(parameters) => input.arguments(parameters.len(), definition.is_variadic)?,
                None => Vec::new(),
            };
            let mut expand = |tokens: &[Token]| {
                let mut input = Input::new(tokens, &[], input.active.clone());
                self.run(&mut input, fuel, depth + 1)
            };
            let mut body = definition.substitute(&definition.body, &arguments, &mut expand)?;
            *fuel = fuel.checked_sub(body.len())?;
            if let Some(first) = body.first_mut() {
                first.follows_space = token.follows_space;
            }
            if let ([only], None) = (&mut body[..], &definition.parameters) {
                only.alias = token.alias.clone().or(Some(token.text.clone()));
            }
            input.active.push(token.text);
            input.pending.push(None);
            input.pending.extend(body.into_iter().rev().map(Some));
        }
        Some(output)
    }
}

type Expand<'a> = dyn FnMut(&[Token]) -> Option<Vec<Token>> + 'a;

impl Macro {
    /// `#define S_ISLNK(m) 0` stands in for a macro of the system, which may well be there.
    fn is_fallback(&self) -> bool {
        self.parameters.is_some() && matches!(&*spell(self.body.iter().take(4)), "0" | "(0)")
    }

    fn substitute(
        &self,
        body: &[Token],
        arguments: &[Vec<Token>],
        expand: &mut Expand,
    ) -> Option<Vec<Token>> {
        let argument = |token: &Token| {
            let index = self
                .parameters
                .as_ref()?
                .iter()
                .position(|it| *it == token.text)?;
            Some(arguments.get(index).map_or(&[][..], Vec::as_slice))
        };
        let (mut output, mut at) = (Vec::<Token>::new(), 0);
        let (mut pastes, mut has_left) = (false, false);
        while let Some(token) = body.get(at) {
            at += 1;
            let is_pasted = pastes || body.get(at).is_some_and(|next| next.is("##"));
            let quoted = body.get(at).and_then(argument).filter(|_| token.is("#"));
            let mut piece = if token.is("##") {
                pastes = true;
                continue;
            } else if let Some(quoted) = quoted {
                at += 1;
                vec![token.respelled(&format!("{:?}", spell(quoted)))]
            } else if token.is("__VA_OPT__") && self.is_variadic {
                let length = group_length(&body[at..])?;
                let inner = &body[at + 1..at + length - 1];
                at += length;
                match arguments.get(self.parameters.as_ref()?.len() - 1) {
                    Some(rest) if !rest.is_empty() => self.substitute(inner, arguments, expand)?,
                    _ => Vec::new(),
                }
            } else {
                match argument(token) {
                    Some(tokens) if is_pasted => tokens.to_vec(),
                    Some(tokens) => expand(tokens)?,
                    None => vec![token.clone()],
                }
            };
            if let Some(first) = piece.first_mut() {
                first.follows_space = token.follows_space;
            }
            let joins = std::mem::take(&mut pastes) && has_left;
            has_left = joins || !piece.is_empty();
            match output.last_mut().filter(|_| joins) {
                // GNU C drops the comma of `, ## __VA_ARGS__` if there are no arguments.
                Some(left) if left.is(",") => _ = piece.is_empty().then(|| output.pop()),
                Some(left) if !piece.is_empty() => {
                    *left = left.respelled(&format!("{}{}", left.text, piece.remove(0).text));
                }
                _ => {}
            }
            output.append(&mut piece);
        }
        Some(output)
    }
}

/// The length of the parentheses that `tokens` start with.
pub(super) fn group_length(tokens: &[Token]) -> Option<usize> {
    let mut depth = 0;
    let closes = |token: &Token| {
        depth += i32::from(token.is("(")) - i32::from(token.is(")"));
        depth <= 0
    };
    Some(tokens.iter().position(closes).filter(|&end| end > 0)? + 1)
}

/// The tokens that are still to be expanded.
struct Input<'a> {
    /// Last first. `None` ends the expansion of the innermost active macro.
    pending: Vec<Option<Token>>,
    active: Vec<Arc<str>>,
    /// What follows in the file, where the arguments of a macro may be.
    beyond: &'a [Token],
    taken: usize,
}

impl<'a> Input<'a> {
    fn new(tokens: &[Token], beyond: &'a [Token], active: Vec<Arc<str>>) -> Self {
        let pending = tokens.iter().rev().cloned().map(Some).collect();
        Self {
            pending,
            active,
            beyond,
            taken: 0,
        }
    }

    fn pop(&mut self) -> Option<Token> {
        loop {
            match self.pending.pop()? {
                Some(token) => return Some(token),
                None => _ = self.active.pop(),
            }
        }
    }

    fn opens_list(&self) -> bool {
        let next = self.pending.iter().rev().flatten().next();
        next.or(self.beyond.get(self.taken))
            .is_some_and(|it| it.is("("))
    }

    fn arguments(&mut self, count: usize, is_variadic: bool) -> Option<Vec<Vec<Token>>> {
        let (mut arguments, mut depth) = (vec![Vec::new()], 0);
        loop {
            let token = self.pop().or_else(|| {
                self.taken += 1;
                self.beyond.get(self.taken - 1).cloned()
            })?;
            depth += i32::from(token.is("(")) - i32::from(token.is(")"));
            match &*token.text {
                ")" if depth == 0 => return Some(arguments),
                "(" if depth == 1 => {}
                "," if depth == 1 && !(is_variadic && arguments.len() == count) => {
                    arguments.push(Vec::new())
                }
                _ => arguments.last_mut()?.push(token),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::tokens::split;
    use super::*;

    fn expanded(definitions: &[&str], text: &str) -> Option<String> {
        let mut macros = Macros::default();
        for definition in definitions {
            macros.define(&split(definition.as_bytes()));
        }
        Some(spell(&macros.expand_all(&split(text.as_bytes()))?).replace(' ', ""))
    }

    /// The expected texts are those of `gcc -E`.
    #[test]
    fn macros_expand_as_the_compiler_does_it() {
        let definitions = [
            "N (N + 1)",
            "twice(f, x) f(f(x))",
            "inc(v) v + N",
            "alias inc",
            "join(a, b) a ## b",
            "quote(x) #x",
            "say(f, ...) put(f, ## __VA_ARGS__)",
            "list(a, ...) a __VA_OPT__(, __VA_ARGS__)",
        ];
        for (text, expected) in [
            ("twice(inc, 2)", "2+(N+1)+(N+1)"),
            ("alias(3) inc", "3+(N+1)inc"),
            ("join(in, c)(1) join(, x) join(y,)", "1+(N+1)xy"),
            (
                "quote(N) say(a) say(a, b, (c, d))",
                "\"N\"put(a)put(a,b,(c,d))",
            ),
            ("list(1) list(1, 2)", "11,2"),
        ] {
            assert_eq!(expanded(&definitions, text).unwrap(), expected);
        }
    }

    #[test]
    fn an_expansion_that_explodes_is_given_up() {
        let text = "d(".repeat(60) + &")".repeat(60);
        assert_eq!(expanded(&["d(x) x x 1"], &text), None);
    }
}
