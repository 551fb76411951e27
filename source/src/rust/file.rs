//! A parsed Rust file, and the conditions that it makes of forks.

use std::sync::Arc;

use super::decisions::{self, Anchors};
use super::model::{Parsed, Site};
use super::view::View;
use super::{arms, sites};
use crate::file::MappedFile;
use crate::map::Sense;
use crate::memo::Memo;
use crate::reading::{Forks, Read, Reading};
use crate::stack::on_large_stack;
use crate::text::Text;

#[derive(Default)]
pub(crate) struct Reader {
    files: Memo<Arc<str>, Option<Arc<File>>>,
}

pub(crate) struct File {
    pub(super) parsed: Parsed,
    pub(super) anchors: Anchors,
}

impl Reader {
    pub(crate) fn parse(&self, file: &MappedFile) -> Option<Arc<File>> {
        let text = file.text()?;
        let parse = || {
            let parsed = sites::parse(text)?;
            let anchors = Anchors::of(&parsed, text.bytes());
            Some(Arc::new(File { parsed, anchors }))
        };
        self.files.get(file.path.clone(), || on_large_stack(parse))
    }
}

impl File {
    pub(crate) fn read(&self, text: &Text, file: u32, forks: &Forks) -> Reading {
        let view = View::new(&self.parsed, text, file, forks.body);
        if !forks.body.is_plain {
            return self.unsure(&view, &forks.indices);
        }
        let found = decisions::read(&view, &self.anchors, &forks.indices);
        let read = |(site, outcomes): (&Site, Vec<_>)| {
            let (line, column) = text.position(site.start);
            let outcomes = outcomes
                .into_iter()
                .filter(|it| !self.is_left_out(site, it));
            let outcomes = Vec::from_iter(outcomes);
            // Copies add up only if the same arms share an outcome.
            let shared = outcomes
                .iter()
                .flat_map(|(arms, _)| arms.iter().skip(1).map(|it| it ^ arms[0] << 8));
            Read {
                line,
                column,
                ordinal: shared.fold(site.text.len() as u32, |sum, it| {
                    sum.wrapping_mul(31).wrapping_add(it as u32)
                }),
                text: site.text.clone(),
                member: None,
                outcomes: outcomes
                    .into_iter()
                    .map(|(arms, ways)| (sense(site, &arms), ways))
                    .collect(),
            }
        };
        Reading {
            conditions: found.decided.into_iter().map(read).collect(),
            unsure: found.unsure,
        }
    }

    /// Whether it is an arm under a `cfg` that nothing leads to.
    fn is_left_out(&self, site: &Site, (arms, ways): &arms::Outcome) -> bool {
        let start = site.arms[arms[0]].pattern.start;
        let mut gates = self.parsed.gates.iter();
        ways.is_empty() && gates.any(|it| it.span.start > site.start && it.span.contains(&start))
    }

    /// The optimiser may have merged, copied, moved or inverted any test.
    fn unsure(&self, view: &View, forks: &[u32]) -> Reading {
        let unsure = forks.iter().filter_map(|&fork| {
            let offset = view.offset(view.fork(fork).place);
            let is_in_function = |at| self.parsed.functions.iter().any(|it| it.span.contains(&at));
            let is_own = |at| {
                !view.is_ending(at) && is_in_function(at) || decisions::may_hide_test(view, at)
            };
            let text = match offset.map(|at| self.anchors.at(at)) {
                Some(&[only]) => self.parsed.sites[only].text.clone(),
                _ => String::new(),
            };
            offset.is_none_or(is_own).then_some((fork, text))
        });
        Reading {
            unsure: unsure.collect(),
            ..Reading::default()
        }
    }
}

fn sense(site: &Site, arms: &[usize]) -> Sense {
    match arms {
        [only] => site.arms[*only].sense.clone(),
        _ => Sense::Label(
            Vec::from_iter(arms.iter().map(|&it| site.arms[it].sense.to_string())).join(", or "),
        ),
    }
}
