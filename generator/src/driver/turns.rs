//! Shares the time among several subjects, so that each gets a turn before any gets more.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::goals::Row;

/// A first turn takes at most this part of a fair share, since setting up and concluding come on
/// top. That is enough for most targets.
const FIRST_TURN: u32 = 8;
/// First turns go on for as long again as the limit, up to this, so that a slow start starves none.
const GRACE: Duration = Duration::from_secs(4);
/// A later turn that is shorter would go into setting the subject up again.
const SHORTEST_TURN: Duration = Duration::from_millis(100);

/// How far the search of one subject has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Stage {
    Waiting,
    /// It ran out of time, with this many iterations spent on one target at the most.
    CutShort(u64),
    Finished,
}

impl Stage {
    pub(super) fn cut_short(rows: &[Row]) -> Self {
        Self::CutShort(rows.iter().map(|row| row.iterations).max().unwrap_or(0))
    }
}

/// Says who is next, and for how long.
pub(super) struct Turns {
    /// None if each search runs to its end.
    deadline: Option<Instant>,
    grace: Duration,
    /// What is left of this round, the next one last.
    queue: Vec<usize>,
    is_first: bool,
}

impl Turns {
    pub(super) fn new(now: Instant, limit: Option<Duration>) -> Self {
        Self {
            deadline: limit.and_then(|limit| now.checked_add(limit)),
            grace: limit.unwrap_or_default().min(GRACE),
            queue: Vec::new(),
            is_first: true,
        }
    }

    /// An index into `stages`, and its time if that is limited. The very first turn is never denied.
    pub(super) fn next(
        &mut self,
        now: Instant,
        stages: &[Stage],
    ) -> Option<(usize, Option<Duration>)> {
        let left = self
            .deadline
            .map(|deadline| deadline.saturating_duration_since(now));
        let grace = match stages.contains(&Stage::Waiting) {
            true => self.grace,
            false => Duration::ZERO,
        };
        let is_over =
            (self.deadline).is_some_and(|end| now.checked_duration_since(end) >= Some(grace));
        if !std::mem::take(&mut self.is_first) && is_over {
            return None;
        }
        if self.queue.is_empty() {
            self.queue = round(stages);
        }
        let sharing = self.queue.len() as u32;
        let index = self.queue.pop()?;
        let time = left.map(|left| match stages[index] {
            _ if stages.len() == 1 => left,
            Stage::Waiting => left / sharing / FIRST_TURN,
            _ => (left / sharing).max(SHORTEST_TURN).min(left),
        });
        Some((index, time))
    }
}

/// Those that have had no turn, or else those that want more, the least searched first.
fn round(stages: &[Stage]) -> Vec<usize> {
    let is_opening = stages.contains(&Stage::Waiting);
    let mut round: Vec<(u64, usize)> = (stages.iter().enumerate())
        .filter_map(|(index, stage)| match *stage {
            Stage::Waiting => Some((0, index)),
            Stage::CutShort(iterations) if !is_opening => Some((iterations, index)),
            _ => None,
        })
        .collect();
    round.sort_unstable();
    round.into_iter().rev().map(|(_, index)| index).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The turns of subjects that each need so many milliseconds, and 10 more to be set up.
    fn play(needs: &[u64], limit: Option<u64>) -> (Vec<usize>, Vec<Stage>, Duration) {
        let (start, mut elapsed) = (Instant::now(), Duration::ZERO);
        let mut turns = Turns::new(start, limit.map(Duration::from_millis));
        let (mut order, mut stages) = (Vec::new(), vec![Stage::Waiting; needs.len()]);
        while let Some((index, time)) = turns.next(start + elapsed, &stages) {
            let need = Duration::from_millis(needs[index]);
            let taken = time.map_or(need, |time| time.min(need));
            stages[index] = if taken == need {
                Stage::Finished
            } else {
                Stage::CutShort(1)
            };
            elapsed += taken + Duration::from_millis(10);
            order.push(index);
        }
        (order, stages, elapsed)
    }

    #[test]
    fn subjects_that_never_finish_do_not_starve_the_last_one() {
        let (order, _, elapsed) = play(&[u32::MAX.into(); 120], Some(2000));
        assert!(order[..120].iter().copied().eq(0..120), "{order:?}");
        assert!((2000..=2010).contains(&elapsed.as_millis()), "{elapsed:?}");
    }

    #[test]
    fn first_turns_may_take_as_long_again_as_the_limit_and_no_longer() {
        assert_eq!(play(&[1; 150], Some(1000)).0.len(), 150);
        let (order, _, elapsed) = play(&[1; 1000], Some(1000));
        assert!(
            order.len() < 1000 && elapsed.as_millis() <= 2011,
            "{elapsed:?}"
        );
    }

    #[test]
    fn time_that_easy_subjects_leave_goes_to_a_hard_one_before_them() {
        let (order, stages, _) = play(&[9000, 1, 1, 1], Some(10_000));
        assert_eq!(
            (order, stages),
            (vec![0, 1, 2, 3, 0], vec![Stage::Finished; 4])
        );
    }

    #[test]
    fn without_a_limit_each_subject_has_one_turn() {
        assert_eq!(play(&[5000, 1, 70], None).0, [0, 1, 2]);
    }
}
