//! The names that the source gives to functions, as opposed to those of their copies.

/// A name without its return type, template arguments, parameters, or a suffix such as `.isra.0`.
pub fn bare_name(name: &str) -> String {
    let name = name.replace("(anonymous namespace)::", "");
    let (mut bare, mut nesting) = (String::new(), 0u32);
    for (at, character) in name.char_indices() {
        match character {
            _ if nesting == 0 && bare.ends_with("operator") && !is_word(character) => {
                let parameters = name[at..].rfind('(').map_or(name.len(), |end| at + end);
                return bare + &name[at..parameters];
            }
            '<' | '[' => nesting += 1,
            '>' | ']' if !name[..at].ends_with('-') => nesting = nesting.saturating_sub(1),
            _ if nesting > 0 => {}
            '(' | '.' => break,
            ' ' => bare.clear(),
            _ => bare.push(character),
        }
    }
    bare.trim_end_matches(':').to_owned()
}

fn is_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// What all copies of a function have in common, whichever compiler named them.
pub(crate) fn last_name(name: &str) -> String {
    let bare = bare_name(name);
    let scope = bare.find("operator").map_or(&*bare, |at| &bare[..at]);
    match &bare[scope.rfind("::").map_or(0, |at| at + 2)..] {
        _ if name.contains("{lambda") || name.contains("::$_") => "operator()".to_owned(),
        closure if closure.contains("{closure") => "{closure}".to_owned(),
        last => last.to_owned(),
    }
}

/// Whether a call of it is no call of a function of the source: it only adjusts `this`, or is the
/// rest of a function whose beginning was inlined.
pub(crate) fn is_fragment(name: &str) -> bool {
    name.contains(".part.") || name.contains(" thunk") || name.contains("{{vtable.shim}}")
}
