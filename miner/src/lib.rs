//! Folds, compares and reduces recorded runs.
