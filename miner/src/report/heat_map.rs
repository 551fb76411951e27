//! Picks and orders the runs of the similarity heat map.

use serde::Serialize;

use crate::bits::Probe;
use crate::reduction::Reduction;

/// The most runs on a side. More could not be told apart, so an even sample stands for them.
const SIDE: usize = 400;

/// What `templates/mine.js` draws.
#[derive(Serialize)]
pub(super) struct HeatMap<'a> {
    pub names: Vec<&'a str>,
    /// By run, the kept run of its cluster.
    clusters: Vec<&'a str>,
    /// The number of bits in a vector.
    width: u32,
    /// By run, how many bits it differs in from each run before it.
    distances: Vec<Vec<u32>>,
}

impl<'a> HeatMap<'a> {
    pub(super) fn new(reduction: &'a Reduction, clusters: &[Vec<(u32, usize)>]) -> Self {
        let members = reduction.selection.kept.iter().flat_map(|&kept| {
            let dropped = clusters[kept].iter().map(|&(_, run)| run);
            [kept]
                .into_iter()
                .chain(dropped)
                .map(move |run| (kept, run))
        });
        let members: Vec<(usize, usize)> = members.collect();
        let side = members.len().min(SIDE);
        let sample: Vec<_> = (0..side)
            .map(|index| members[index * members.len() / side])
            .collect();
        let sample = chain(reduction, sample.chunk_by(|a, b| a.0 == b.0).collect());
        let vectors = &reduction.vectors;
        let distances = sample.iter().enumerate().map(|(index, &(_, run))| {
            let probe = Probe::new(vectors.of(run));
            sample[..index]
                .iter()
                .map(|&(_, other)| probe.distance(vectors.of(other)))
                .collect()
        });
        let name = |run: usize| reduction.model.runs[run].name();
        Self {
            names: sample.iter().map(|&(_, run)| name(run)).collect(),
            clusters: sample.iter().map(|&(kept, _)| name(kept)).collect(),
            width: vectors.width,
            distances: distances.collect(),
        }
    }
}

/// Joins clusters so that each is followed by the most similar one that is left.
fn chain(reduction: &Reduction, mut clusters: Vec<&[(usize, usize)]>) -> Vec<(usize, usize)> {
    let vector = |cluster: &[(usize, usize)]| reduction.vectors.of(cluster[0].0);
    let mut chain = Vec::new();
    let mut next = (!clusters.is_empty()).then_some(0);
    while let Some(index) = next {
        let cluster = clusters.remove(index);
        chain.extend(cluster);
        let probe = Probe::new(vector(cluster));
        next = (0..clusters.len()).min_by_key(|&other| probe.distance(vector(clusters[other])));
    }
    chain
}
