//! Sets of runs. Most lines are reached by the same runs as some other, so each set is kept once.

use rustc_hash::FxHashMap;
use serde::{Serialize, Serializer};

/// Each stands for six bits.
const DIGITS: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/// One of the [`RunSets`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct RunSet(usize);

/// The distinct sets, in the spelling that `members` in `templates/source.js` reads.
#[derive(Default)]
pub struct RunSets(FxHashMap<Vec<u8>, RunSet>);

impl RunSets {
    /// The set of the tests at these positions, which ascend.
    pub fn of(&mut self, runs: &[u32]) -> RunSet {
        let (bits, stretches) = (as_bits(runs), as_stretches(runs));
        let shorter = std::cmp::min_by_key(bits, stretches, Vec::len);
        let next = RunSet(self.0.len());
        *self.0.entry(shorter).or_insert(next)
    }
}

impl Serialize for RunSets {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut sets = Vec::from_iter(&self.0);
        sets.sort_unstable_by_key(|(_, set)| set.0);
        serializer.collect_seq(sets.iter().map(|(text, _)| String::from_utf8_lossy(text)))
    }
}

/// `b`, and then one bit a run, the lowest first.
fn as_bits(runs: &[u32]) -> Vec<u8> {
    let mut sixes = vec![0; runs.last().map_or(0, |&last| last as usize / 6 + 1)];
    for &run in runs {
        sixes[run as usize / 6] |= 1 << (run % 6);
    }
    let digits = sixes.into_iter().map(|six: usize| DIGITS[six]);
    [b'b'].into_iter().chain(digits).collect()
}

/// `s`, and then how many runs are out and how many in, by turns. A number has five bits a digit,
/// the lowest first, and the sixth says that more follow.
fn as_stretches(runs: &[u32]) -> Vec<u8> {
    let (mut text, mut end) = (vec![b's'], 0);
    for stretch in runs.chunk_by(|&run, &next| next == run + 1) {
        let (start, length) = (stretch[0] as usize, stretch.len());
        for mut number in [start - end, length] {
            while number >= 32 {
                text.push(DIGITS[32 + number % 32]);
                number /= 32;
            }
            text.push(DIGITS[number]);
        }
        end = start + length;
    }
    text
}
