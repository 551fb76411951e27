//! One part of work that is split over several machines, written `K/N`.

use std::fmt;
use std::str::FromStr;

/// One of N equal parts of a list, dealt out in turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    index: usize,
    count: usize,
}

impl Shard {
    /// K, from 0.
    pub fn index(self) -> usize {
        self.index
    }

    /// N.
    pub fn count(self) -> usize {
        self.count
    }

    /// Whether the item at this place in the list, from 0, belongs to the shard.
    pub fn holds(self, position: usize) -> bool {
        position % self.count == self.index
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = |part: &str| part.trim().parse::<usize>().ok();
        let parts = text.split_once('/');
        match parts.and_then(|(index, count)| number(index).zip(number(count))) {
            Some((index, count)) if index < count => Ok(Self { index, count }),
            Some((_, count @ 1..)) => Err(format!(
                "shards count from 0, so the last one is {}/{count}",
                count - 1
            )),
            _ => Err("write K/N, such as 0/4 for the first of four shards".into()),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}/{}", self.index, self.count)
    }
}

#[cfg(test)]
mod tests {
    use super::Shard;

    #[test]
    fn each_item_is_in_exactly_one_shard() {
        let shards = ["0/3", "1/3", "2/3"].map(|text| text.parse::<Shard>().unwrap());
        for position in 0..10 {
            assert_eq!(
                shards.iter().filter(|shard| shard.holds(position)).count(),
                1
            );
        }
    }

    #[test]
    fn shards_that_do_not_exist_are_refused() {
        assert!("4/4".parse::<Shard>().unwrap_err().contains("3/4"));
        for text in ["0/0", "1", "-1/2", "a/b", "1/2/3"] {
            assert!(text.parse::<Shard>().is_err(), "{text}");
        }
    }
}
