//! XNOR similarity (He et al., Definition 2.4) between the runs' characteristic sequence values.

use std::borrow::Cow;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::bits::{Bits, Probe};
use crate::model::Model;

/// The runs' vectors. Runs with equal vectors share one, so that it is compared only once.
pub(crate) struct Vectors {
    pub distinct: Vec<Bits>,
    /// By run, the index of its vector.
    pub index: Vec<usize>,
    pub width: u32,
}

impl Vectors {
    pub(crate) fn new(model: &Model) -> Self {
        let vectors: Vec<Cow<'_, Bits>> =
            model.runs.par_iter().map(|run| model.vector(run)).collect();
        let (mut known, mut distinct) = (FxHashMap::default(), Vec::new());
        let index = vectors.iter().map(|vector| {
            *known.entry(vector).or_insert_with(|| {
                distinct.push(Bits::clone(vector));
                distinct.len() - 1
            })
        });
        Self {
            index: index.collect(),
            distinct,
            width: model.width(),
        }
    }

    pub(crate) fn of(&self, run: usize) -> &Bits {
        &self.distinct[self.index[run]]
    }

    /// The share of equal bits in two vectors that differ in `distance` of them.
    pub(crate) fn similarity(&self, distance: u32) -> f64 {
        match self.width {
            0 => 1.0,
            width => f64::from(width - distance) / f64::from(width),
        }
    }

    /// [`Self::similarity`] to six decimals, as it is shown.
    pub(crate) fn rounded(&self, distance: u32) -> f64 {
        (self.similarity(distance) * 1e6).round() / 1e6
    }

    /// The number of bits in which the vectors of two runs differ.
    pub(crate) fn distance(&self, a: usize, b: usize) -> u32 {
        Probe::new(self.of(a)).distance(self.of(b))
    }

    /// The greatest distance at which two vectors are still `threshold` similar.
    pub(crate) fn reach(&self, threshold: f64) -> u32 {
        let within =
            (1..=self.width).take_while(|&distance| self.similarity(distance) >= threshold);
        within.last().unwrap_or(0)
    }
}
