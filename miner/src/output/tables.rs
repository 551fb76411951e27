//! The CSV files of a mined folder.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use pathlode_tracer::table::TableWriter;

use crate::bits::{Probe, bit_string};
use crate::model::Place;
use crate::reduce::Fate;
use crate::reduction::Reduction;
use crate::settings::Over;

fn or_empty(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

impl Reduction {
    pub(super) fn write_runs(&self, out: &mut dyn Write) -> io::Result<()> {
        let columns = [
            "name",
            "trace",
            "kept",
            "similar_to",
            "similarity",
            "reason",
            "events",
            "reduced_events",
            "status",
            "order",
            "patterns",
            "functions",
            "outcomes",
            "seconds",
        ];
        let mut table = TableWriter::new(out, &columns)?;
        let mut order = vec![None; self.model.runs.len()];
        for (place, &run) in self.selection.kept.iter().enumerate() {
            order[run] = Some(place + 1);
        }
        for (index, run) in self.model.runs.iter().enumerate() {
            let similar = match self.selection.fates[index] {
                Fate::Dropped { stand_in, distance } => Some((stand_in, distance)),
                _ => None,
            };
            table.row([
                run.name(),
                &run.source.path.to_string_lossy(),
                &similar.is_none().to_string(),
                similar.map_or("", |(stand_in, _)| self.model.runs[stand_in].name()),
                &or_empty(similar.map(|(_, distance)| self.vectors.rounded(distance))),
                self.reason(index),
                &run.events.to_string(),
                &run.reduced_events.to_string(),
                &or_empty(run.end.map(|end| end.status.code())),
                &or_empty(order[index]),
                &run.pattern_count.to_string(),
                &run.functions.len().to_string(),
                &or_empty(run.has_branches.then(|| run.counts.len())),
                &or_empty(
                    run.end
                        .map(|end| format!("{:.6}", end.duration.as_secs_f64())),
                ),
            ])?;
        }
        table.flush()
    }

    /// One row for each bit of the vectors.
    pub(super) fn write_nodes(&self, out: &mut dyn Write) -> io::Result<()> {
        let model = &self.model;
        let mut columns = vec!["rank", "function", "address", "file", "line"];
        columns.extend(match model.over {
            Over::Functions => &[][..],
            Over::Patterns => &["pattern"],
            Over::Branches => &["outcome", "column", "condition", "sense"],
        });
        let mut table = TableWriter::new(out, &columns)?;
        for rank in 0..model.width() {
            let (function, address, Place { file, line }, detail) = match model.over {
                Over::Functions => {
                    let function = model.function(rank);
                    (
                        &*function.name,
                        function.address,
                        &function.place,
                        Vec::new(),
                    )
                }
                Over::Patterns => {
                    let function =
                        &model.catalogue.functions[model.patterns.get(rank).function as usize];
                    let pattern = model.patterns.describe(rank, &model.catalogue);
                    (
                        &*function.name,
                        function.address,
                        &function.place,
                        vec![pattern],
                    )
                }
                Over::Branches => {
                    let outcome = model.outcome(rank);
                    let detail = vec![
                        outcome.label(),
                        or_empty(Some(outcome.column).filter(|&column| column > 0)),
                        outcome.condition.to_string(),
                        or_empty(outcome.sense.as_ref()),
                    ];
                    (
                        &*outcome.function,
                        Some(outcome.address),
                        &outcome.place,
                        detail,
                    )
                }
            };
            let line = or_empty(Some(line).filter(|&&line| line > 0));
            let cells = [
                (rank + 1).to_string(),
                function.to_owned(),
                or_empty(address),
                file.to_string(),
                line,
            ];
            table.row(cells.into_iter().chain(detail))?;
        }
        table.flush()
    }

    pub(super) fn write_vectors(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut table = TableWriter::new(out, &["name", "vector"])?;
        for (index, run) in self.model.runs.iter().enumerate() {
            table.row([
                run.name(),
                &bit_string(self.vectors.of(index), self.vectors.width),
            ])?;
        }
        table.flush()
    }

    pub(super) fn write_patterns(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut table = TableWriter::new(out, &["rank", "function", "runs", "events", "pattern"])?;
        let (patterns, catalogue) = (&self.model.patterns, &self.model.catalogue);
        for rank in (0..patterns.len()).filter(|&rank| !patterns.get(rank).is_deep) {
            let pattern = patterns.get(rank);
            table.row([
                &(rank + 1).to_string(),
                &catalogue.functions[pattern.function as usize].name,
                &pattern.runs.to_string(),
                &pattern.events.to_string(),
                &patterns.describe(rank, catalogue),
            ])?;
        }
        table.flush()
    }

    pub(super) fn write_matrix(&self, out: &mut dyn Write, stop: &AtomicBool) -> io::Result<()> {
        let mut table = TableWriter::new(out, &["a", "b", "similarity"])?;
        let by_distance: Vec<String> = (0..=self.vectors.width)
            .map(|distance| self.vectors.rounded(distance).to_string())
            .collect();
        for (a, first) in self.model.runs.iter().enumerate() {
            if stop.load(Ordering::Relaxed) {
                break;
            }
            let probe = Probe::new(self.vectors.of(a));
            for (b, second) in self.model.runs.iter().enumerate().skip(a + 1) {
                let distance = probe.distance(self.vectors.of(b));
                table.row([first.name(), second.name(), &by_distance[distance as usize]])?;
            }
        }
        table.flush()
    }
}
