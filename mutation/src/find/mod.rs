//! Finds the mutants of some binaries: the edits of their source that can be made in all their code.

pub(crate) mod assembly;
mod edit;
mod operators;
mod region;
pub(crate) mod routine;
mod site;
mod survey;
mod values;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use pathlode_binary::{Binary, Change, FunctionId};
use pathlode_source::{MappedFile, Scope, Sources};
use pathlode_symbolic::Returned;
use pathlode_tracer::wording::listed;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::error::{MutationError, Result};
use crate::mutant::Mutant;
use edit::Edit;
use survey::Survey;

/// Mutants are numbered as they are listed.
pub struct Mutants {
    /// By file and place.
    pub all: Vec<Mutant>,
    /// One for each binary.
    pub plantings: Vec<Planting>,
    /// The files that have optimised code, and so few mutants or none.
    optimised: BTreeSet<Arc<str>>,
    /// The files that are not here as they were compiled.
    stale: BTreeSet<Arc<str>>,
}

/// The mutants' changes in one binary.
pub struct Planting {
    pub binary: Arc<Binary>,
    /// In the order of their mutants.
    pub variants: Vec<Variant>,
    /// Those with the project's own code or with a variant, by address.
    pub functions: Vec<FunctionId>,
}

/// What one mutant changes in one function.
pub struct Variant {
    pub mutant: u32,
    pub function: FunctionId,
    pub returned: Returned,
    pub changes: Vec<Change>,
}

/// All that is known of one edit.
#[derive(Default)]
struct Candidate {
    /// Its statement's start.
    statement: usize,
    function: Option<String>,
    /// Each with its binary.
    copies: Vec<(usize, Variant)>,
}

impl Mutants {
    pub fn find(binaries: &[Arc<Binary>], sources: &Sources) -> Self {
        let surveys = Vec::from_par_iter(binaries.par_iter().map(|it| Survey::of(it, sources)));
        let (mut optimised, mut stale) = (BTreeSet::new(), BTreeSet::new());
        let mut files = BTreeMap::<
            Arc<str>,
            (
                MappedFile,
                FxHashMap<usize, usize>,
                FxHashMap<Edit, Candidate>,
            ),
        >::new();
        let mut plantings = Vec::new();
        for (number, (survey, binary)) in surveys.into_iter().zip(binaries).enumerate() {
            optimised.extend(survey.optimised);
            stale.extend(survey.stale);
            for copy in survey.copies {
                let file = &survey.files[copy.file as usize];
                let (_, counts, candidates) = (files.entry(file.path.clone()))
                    .or_insert_with(|| (file.clone(), FxHashMap::default(), FxHashMap::default()));
                *counts.entry(copy.statement).or_default() += 1;
                for (edit, changes) in copy.faults {
                    let candidate = candidates.entry(edit).or_default();
                    candidate.statement = copy.statement;
                    if candidate
                        .function
                        .as_deref()
                        .is_none_or(|it| &*copy.name < it)
                    {
                        candidate.function = Some(copy.name.to_string());
                    }
                    let variant = Variant {
                        mutant: 0,
                        function: copy.function,
                        returned: copy.returned,
                        changes,
                    };
                    candidate.copies.push((number, variant));
                }
            }
            plantings.push(Planting {
                binary: binary.clone(),
                variants: Vec::new(),
                functions: survey.functions,
            });
        }
        let mut all = Vec::new();
        for (file, counts, candidates) in files.into_values() {
            let whole = candidates
                .into_iter()
                .filter(|(_, it)| it.copies.len() == counts[&it.statement]);
            let mut found = Vec::from_iter(
                whole.filter_map(|(edit, it)| Some((describe(&file, &edit, &it)?, it.copies))),
            );
            found.sort_by(|a, b| a.0.cmp(&b.0));
            for (mutant, copies) in found {
                for (binary, variant) in copies {
                    plantings[binary].add(Variant {
                        mutant: all.len() as u32,
                        ..variant
                    });
                }
                all.push(mutant);
            }
        }
        name_apart(&mut all);
        Self {
            all,
            plantings,
            optimised,
            stale,
        }
    }

    /// Says what the user may miss among them, and fails if there are none for such a reason.
    pub fn check(&self, scope: &Scope) -> Result<Vec<String>> {
        let [optimised, stale] =
            [&self.optimised, &self.stale].map(|it| (!it.is_empty()).then(|| listed(it, 3)));
        match (self.all.is_empty(), optimised, stale) {
            (true, Some(files), _) => Err(MutationError::Optimised(files)),
            (true, _, Some(files)) => Err(MutationError::Stale(files)),
            (true, ..) if scope.diff.is_none() => Err(MutationError::NothingToMutate),
            (_, optimised, stale) => {
                let optimised = optimised
                    .map(|it| format!("optimised code gets no mutants, in {it}; build with -O0"));
                let stale = stale.map(|it| {
                    format!("no mutants are made in {it}: missing, or changed since the build")
                });
                Ok(optimised.into_iter().chain(stale).collect())
            }
        }
    }

    /// Leaves those that `keeps` says of their position and themselves.
    pub fn retain(&mut self, mut keeps: impl FnMut(usize, &Mutant) -> bool) {
        let (mut numbers, mut next) = (Vec::new(), 0..);
        self.all.retain(|mutant| {
            let number = keeps(numbers.len(), mutant).then(|| next.next()).flatten();
            numbers.push(number);
            number.is_some()
        });
        for planting in &mut self.plantings {
            planting.variants.retain_mut(|it| {
                numbers[it.mutant as usize]
                    .map(|number| it.mutant = number)
                    .is_some()
            });
        }
    }
}

impl Planting {
    /// The inlined copies in one function are one variant.
    fn add(&mut self, variant: Variant) {
        let mut same = self
            .variants
            .iter_mut()
            .rev()
            .take_while(|it| it.mutant == variant.mutant);
        match same.find(|it| it.function == variant.function) {
            Some(known) => known.changes.extend(variant.changes),
            None => self.variants.push(variant),
        }
    }

    pub fn variants_of(&self, mutant: u32) -> &[Variant] {
        let [start, end] =
            [mutant, mutant + 1].map(|bound| self.variants.partition_point(|it| it.mutant < bound));
        &self.variants[start..end]
    }
}

fn describe(file: &MappedFile, edit: &Edit, candidate: &Candidate) -> Option<Mutant> {
    let text = file.text()?;
    let lines = text.position(edit.span.start).0..=text.position(edit.span.end).0;
    let counts = !file.is_marked(*lines.start()) && lines.clone().any(|it| file.counts_line(it));
    let (start, original, replacement) = edit.texts(text).filter(|_| counts)?;
    let (line, column) = text.position(start);
    let name = file.path.rsplit('/').next()?;
    Some(Mutant {
        id: format!("{name}:{line}:{column}:{}", edit.operator),
        file: file.path.to_string(),
        line,
        column,
        operator: edit.operator,
        original,
        replacement,
        function: candidate.function.clone()?,
    })
}

fn name_apart(mutants: &mut [Mutant]) {
    pathlode_tracer::format::number_repeats(mutants.iter_mut().map(|it| &mut it.id));
}
