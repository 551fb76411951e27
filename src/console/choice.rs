//! An option that names one value of a library's enum.

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};

/// Each choice is a name, its value and its help.
pub(crate) fn one_of<T: Copy + Send + Sync>(
    choices: &'static [(&str, T, &str)],
) -> impl TypedValueParser<Value = T> {
    let values = choices
        .iter()
        .map(|&(name, _, help)| PossibleValue::new(name).help(help));
    PossibleValuesParser::new(values).try_map(|name| {
        let choice = choices
            .iter()
            .find(|choice| choice.0.eq_ignore_ascii_case(&name));
        choice
            .map(|choice| choice.1)
            .ok_or("not one of the possible values")
    })
}
