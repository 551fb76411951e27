//! Solves linear equations as the machine does its arithmetic: modulo a power of two.

use pathlode_symbolic::inverse;

/// The solutions so far: `point` plus any combination of `directions`, modulo 2^64.
#[derive(Clone)]
pub(super) struct Congruences {
    pub point: Vec<u64>,
    pub directions: Vec<Vec<u64>>,
}

impl Congruences {
    pub(super) fn new(unknowns: usize) -> Self {
        let unit = |index| {
            (0..unknowns)
                .map(|other| u64::from(other == index))
                .collect()
        };
        Self {
            point: vec![0; unknowns],
            directions: (0..unknowns).map(unit).collect(),
        }
    }

    /// Requires `coefficients · x = value` modulo 2^`bits`, unless that leaves no solution.
    pub(super) fn require(&mut self, coefficients: &[u64], value: u64, bits: u32) -> bool {
        let dot = |vector: &[u64]| {
            coefficients
                .iter()
                .zip(vector)
                .fold(0u64, |sum, (a, b)| sum.wrapping_add(a.wrapping_mul(*b)))
        };
        let effects = self
            .directions
            .iter()
            .map(|direction| dot(direction))
            .collect();
        self.advance(effects, value.wrapping_sub(dot(&self.point)), bits)
    }

    /// The same, given what each direction adds to the left side and what that side still lacks.
    pub(super) fn advance(&mut self, mut effects: Vec<u64>, missing: u64, bits: u32) -> bool {
        effects.iter_mut().for_each(|effect| *effect <<= 64 - bits);
        let missing = missing << (64 - bits);
        let moving = (0..effects.len()).filter(|&index| effects[index] != 0);
        let Some(pivot) = moving.min_by_key(|&index| {
            (
                effects[index].trailing_zeros(),
                (effects[index] as i64).unsigned_abs(),
            )
        }) else {
            return missing == 0;
        };
        let twos = effects[pivot].trailing_zeros();
        if missing.trailing_zeros() < twos {
            return false;
        }
        // How many steps along the pivot have this effect, as the number nearest to zero.
        let steps = |effect: u64| {
            (((effect >> twos).wrapping_mul(inverse(effects[pivot] >> twos)) << twos) as i64
                >> twos) as u64
        };
        let along = self.directions[pivot].clone();
        let advance = |vector: &mut [u64], steps: u64| {
            vector
                .iter_mut()
                .zip(&along)
                .for_each(|(x, step)| *x = x.wrapping_add(steps.wrapping_mul(*step)))
        };
        advance(&mut self.point, steps(missing));
        for (direction, &effect) in self.directions.iter_mut().zip(&effects) {
            advance(direction, steps(effect).wrapping_neg());
        }
        advance(
            &mut self.directions[pivot],
            1u64.checked_shl(64 - twos).unwrap_or(0),
        );
        true
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;

    #[test]
    fn small_systems_are_solved_exactly_when_brute_force_solves_them() {
        let mut random = crate::random::stream(1, "congruences");
        for _ in 0..500 {
            let equations: Vec<[u64; 3]> = (0..3)
                .map(|_| [(); 3].map(|()| random.random_range(0..16)))
                .collect();
            let holds = |x: u64, y: u64, count: usize| {
                equations[..count]
                    .iter()
                    .all(|&[a, b, c]| a.wrapping_mul(x).wrapping_add(b.wrapping_mul(y)) % 16 == c)
            };
            let mut system = Congruences::new(2);
            for (index, equation) in equations.iter().enumerate() {
                let solvable = (0..256).any(|both| holds(both / 16, both % 16, index + 1));
                assert_eq!(
                    system.require(&equation[..2], equation[2], 4),
                    solvable,
                    "{equations:?}"
                );
                if !solvable {
                    break;
                }
                assert!(
                    holds(system.point[0], system.point[1], index + 1),
                    "{equations:?}"
                );
            }
        }
    }
}
