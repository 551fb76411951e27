//! Finds the Rust code that is compiled for tests alone.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use super::file::File;
use super::modules;

/// Modules nest no deeper than this in files.
const DEEPEST: usize = 64;

/// The items under `#[test]` or `#[cfg(test)]`.
pub(crate) fn cases(file: &File) -> impl Iterator<Item = Range<usize>> + '_ {
    let gates = file.parsed.gates.iter();
    gates
        .filter(|it| it.predicate.as_deref().is_some_and(needs_test))
        .map(|it| it.span.clone())
}

/// Whether the file is a module that such an item declares, or lies beneath one.
pub(crate) fn is_test_module(path: &Path, parse: &dyn Fn(&Path) -> Option<Arc<File>>) -> bool {
    let lineage = std::iter::successors(Some(path.to_owned()), |path| modules::parent(path, parse));
    Vec::from_iter(lineage.take(DEEPEST))
        .windows(2)
        .any(|pair| {
            parse(&pair[1]).is_some_and(|parent| {
                let mut declared = parent
                    .parsed
                    .modules
                    .iter()
                    .filter(|it| modules::child(&pair[1], it).as_ref() == Some(&pair[0]));
                declared.all(|module| cases(&parent).any(|span| span.contains(&module.start)))
            })
        })
}

/// `predicate` is in brackets, and has no blanks.
fn needs_test(predicate: &str) -> bool {
    let Some(operands) = predicate
        .strip_prefix("(all(")
        .and_then(|it| it.strip_suffix("))"))
    else {
        return predicate == "(test)";
    };
    let mut depth = 0;
    let mut operands = operands.split(|letter| {
        depth += i32::from(letter == '(') - i32::from(letter == ')');
        letter == ',' && depth == 0
    });
    operands.any(|operand| operand == "test")
}

#[cfg(test)]
mod tests {
    #[test]
    fn code_that_a_plain_build_may_have_is_not_for_tests() {
        let needs = [
            "(test)",
            "(all(unix,test))",
            "(any(test,unix))",
            "(not(test))",
            "(all(any(a,test,b),c))",
        ];
        assert_eq!(
            needs.map(super::needs_test),
            [true, true, false, false, false]
        );
    }
}
