//! Lists of names in a sentence.

/// So many names or lines are given in one sentence.
const NAMED: usize = 10;

pub(crate) fn some_of(names: &[impl std::fmt::Display]) -> String {
    pathlode_tracer::wording::listed(names, NAMED)
}
