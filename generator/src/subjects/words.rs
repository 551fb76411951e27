//! The words of an identifier, in whichever style it is written.

/// In lower case and without digits: `XMLNode::toUTF8_fast` has xml, node, to, utf and fast.
pub(crate) fn words(name: &str) -> Vec<String> {
    let (letters, mut words) = (Vec::from_iter(name.chars()), Vec::<String>::new());
    let is_lower = |at: usize| letters.get(at).is_some_and(char::is_ascii_lowercase);
    for (at, letter) in letters
        .iter()
        .enumerate()
        .filter(|it| it.1.is_ascii_alphabetic())
    {
        let goes_on = at > 0
            && letters[at - 1].is_ascii_alphabetic()
            && (is_lower(at) || !is_lower(at - 1) && !is_lower(at + 1));
        match words.last_mut().filter(|_| goes_on) {
            Some(word) => word.push(letter.to_ascii_lowercase()),
            None => words.push(letter.to_ascii_lowercase().into()),
        }
    }
    words
}

pub(crate) fn has_word(name: &str, wanted: &[&str]) -> bool {
    words(name).iter().any(|word| wanted.contains(&&**word))
}

/// Without its namespaces, classes and template arguments.
pub(crate) fn last_name(name: &str) -> &str {
    let mut depth = 0;
    let mut outside = name.char_indices().filter(|&(_, letter)| {
        depth += i32::from(letter == '<') - i32::from(letter == '>');
        depth == 0 && letter == ':'
    });
    let last = &name[outside.by_ref().last().map_or(0, |it| it.0 + 1)..];
    match last.starts_with("operator") {
        true => last,
        false => last.split('<').next().unwrap_or(last),
    }
}

pub(crate) fn shared_prefix(one: &str, other: &str) -> usize {
    one.bytes()
        .zip(other.bytes())
        .take_while(|(a, b)| a == b)
        .count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_style_of_name_gives_its_words() {
        for (name, expected) in [
            ("cJSON_AddItemToArray", "c json add item to array"),
            ("XMLNode::toUTF8_fast", "xml node to utf fast"),
            ("deflateInit2_", "deflate init"),
            ("Z_NO_FLUSH", "z no flush"),
        ] {
            assert_eq!(words(name).join(" "), expected);
        }
        assert_eq!(last_name("a::Ring<b::C>::pop<int>"), "pop");
        assert_eq!(last_name("a::Ring<b::C>"), "Ring");
    }
}
