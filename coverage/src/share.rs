//! The parts of a whole that are covered.

/// How many of some lines, functions or outcomes are covered.
#[derive(Clone, Copy, Debug, Default)]
pub struct Share {
    pub covered: usize,
    pub all: usize,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Shares {
    pub lines: Share,
    pub functions: Share,
    pub branches: Share,
}

impl Share {
    pub(crate) fn of(counts: impl Iterator<Item = u64>) -> Self {
        counts.fold(Self::default(), |share, count| Self {
            covered: share.covered + usize::from(count > 0),
            all: share.all + 1,
        })
    }

    pub fn is_under(self, percent: f64) -> bool {
        self.all > 0 && (100 * self.covered) as f64 / (self.all as f64) < percent
    }

    /// Rounded down, so that only all is 100%.
    pub fn percentage(self) -> String {
        let tenths = (1000 * self.covered).checked_div(self.all);
        tenths.map_or("-".to_owned(), |it| format!("{}.{}%", it / 10, it % 10))
    }
}

impl std::fmt::Display for Share {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{} of {}", self.covered, self.all)
    }
}

impl std::iter::Sum for Shares {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        let add = |a: Share, b: Share| Share {
            covered: a.covered + b.covered,
            all: a.all + b.all,
        };
        all.fold(Self::default(), |a, b| Self {
            lines: add(a.lines, b.lines),
            functions: add(a.functions, b.functions),
            branches: add(a.branches, b.branches),
        })
    }
}
