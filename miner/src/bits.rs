//! Sets of small numbers, as bits that are compared a word at a time.

/// A set that stores only its non-zero words, so that it is small whether dense or sparse.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Bits {
    /// Ascending.
    positions: Box<[u32]>,
    words: Box<[u64]>,
    len: u32,
}

impl Bits {
    fn from_words(words: impl Iterator<Item = (u32, u64)>) -> Self {
        let (positions, words): (Vec<u32>, Vec<u64>) = words.unzip();
        Self {
            len: words.iter().map(|word| word.count_ones()).sum(),
            positions: positions.into(),
            words: words.into(),
        }
    }

    pub(crate) fn len(&self) -> u32 {
        self.len
    }

    /// The members, in ascending order.
    pub(crate) fn iter(&self) -> impl Iterator<Item = u32> + '_ {
        self.words().flat_map(|(position, mut word)| {
            std::iter::from_fn(move || {
                let bit = (word != 0).then(|| word.trailing_zeros())?;
                word &= word - 1;
                Some(position as u32 * 64 + bit)
            })
        })
    }

    fn words(&self) -> impl Iterator<Item = (usize, u64)> + '_ {
        let pairs = self.positions.iter().zip(&self.words);
        pairs.map(|(&position, &word)| (position as usize, word))
    }

    /// One more than the highest member.
    pub(crate) fn bound(&self) -> usize {
        self.words().last().map_or(0, |(position, word)| {
            position * 64 + word.ilog2() as usize + 1
        })
    }
}

impl FromIterator<u32> for Bits {
    fn from_iter<I: IntoIterator<Item = u32>>(members: I) -> Self {
        let mut members: Vec<u32> = members.into_iter().collect();
        let words = members
            .iter()
            .max()
            .map_or(0, |&last| last as usize / 64 + 1);
        // Laying a dense set out is much quicker than sorting it.
        if words <= members.len() {
            let mut dense = vec![0u64; words];
            for member in members {
                dense[member as usize / 64] |= 1 << (member % 64);
            }
            return Self::from_words((0..).zip(dense).filter(|&(_, word)| word != 0));
        }
        members.sort_unstable();
        let words = members.chunk_by(|a, b| a / 64 == b / 64).map(|group| {
            (
                group[0] / 64,
                group
                    .iter()
                    .fold(0, |word, member| word | 1 << (member % 64)),
            )
        });
        Self::from_words(words)
    }
}

/// A set that stores every word, which many [`Bits`] are compared with.
#[derive(Clone, Debug, Default)]
pub(crate) struct DenseBits(Vec<u64>);

impl DenseBits {
    pub(crate) fn union_of<'a>(sets: impl IntoIterator<Item = &'a Bits>) -> Self {
        let mut union = Self::default();
        for set in sets {
            union.add(set);
        }
        union
    }

    pub(crate) fn add(&mut self, set: &Bits) {
        let needed = set.positions.last().map_or(0, |&last| last as usize + 1);
        if self.0.len() < needed {
            self.0.resize(needed, 0);
        }
        for (position, word) in set.words() {
            self.0[position] |= word;
        }
    }

    pub(crate) fn contains(&self, member: u32) -> bool {
        self.word(member as usize / 64) >> (member % 64) & 1 == 1
    }

    pub(crate) fn len(&self) -> u32 {
        self.0.iter().map(|word| word.count_ones()).sum()
    }

    /// How many members of `set` are in here too.
    #[inline]
    pub(crate) fn shared(&self, set: &Bits) -> u32 {
        let words = set.words();
        words
            .map(|(position, word)| (word & self.word(position)).count_ones())
            .sum()
    }

    /// How many members of `set` are not in here.
    pub(crate) fn missing(&self, set: &Bits) -> u32 {
        set.len - self.shared(set)
    }

    #[inline]
    fn word(&self, position: usize) -> u64 {
        self.0.get(position).copied().unwrap_or(0)
    }
}

/// One set, laid out to be compared with many others.
pub(crate) struct Probe {
    bits: DenseBits,
    len: u32,
}

impl Probe {
    pub(crate) fn new(set: &Bits) -> Self {
        Self {
            bits: DenseBits::union_of([set]),
            len: set.len,
        }
    }

    /// The number of bits in which the two sets differ.
    #[inline]
    pub(crate) fn distance(&self, other: &Bits) -> u32 {
        self.len + other.len - 2 * self.bits.shared(other)
    }
}

/// A set as a string of `width` zeros and ones, the lowest member first.
pub(crate) fn bit_string(set: &Bits, width: u32) -> String {
    let mut digits = vec![b'0'; width as usize];
    set.iter().for_each(|member| digits[member as usize] = b'1');
    String::from_utf8(digits).expect("digits are ASCII")
}
