//! Adds up counts by number, and gives them back in order without sorting.

#[derive(Default)]
pub(super) struct Sums {
    values: Vec<u64>,
    /// A bit for each value that has been added to.
    used: Vec<u64>,
}

impl Sums {
    #[inline]
    pub(super) fn add(&mut self, number: u32, count: u64) {
        let number = number as usize;
        if self.values.len() <= number {
            self.used.resize(number / 64 + 1, 0);
            self.values.resize(64 * self.used.len(), 0);
        }
        self.values[number] = self.values[number].saturating_add(count);
        self.used[number / 64] |= 1 << (number % 64);
    }

    /// Appends each number, raised by `first`, with its sum. It is empty afterwards.
    pub(super) fn drain_into(&mut self, first: u32, pairs: &mut Vec<(u32, u64)>) {
        for (index, bits) in self.used.iter_mut().enumerate() {
            while *bits != 0 {
                let number = 64 * index + bits.trailing_zeros() as usize;
                pairs.push((
                    first + number as u32,
                    std::mem::take(&mut self.values[number]),
                ));
                *bits &= *bits - 1;
            }
        }
    }
}
