//! What a row is told about the run that it is part of.

use serde::Serialize;

use crate::sides::{Programs, Side};

/// How large the work is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Scale {
    Tiny,
    Quick,
    Full,
}

impl Scale {
    pub fn pick<T>(self, tiny: T, quick: T, full: T) -> T {
        match self {
            Self::Tiny => tiny,
            Self::Quick => quick,
            Self::Full => full,
        }
    }

    pub fn name(self) -> &'static str {
        self.pick("tiny", "quick", "full")
    }
}

pub struct Bench {
    pub scale: Scale,
    pub rounds: usize,
    pub only_tholepin: bool,
    pub programs: Programs,
}

impl Bench {
    /// Those of `wanted` that this run measures, built and ready, so that no build falls between two samples.
    pub fn sides(&self, wanted: &[Side]) -> anyhow::Result<Vec<Side>> {
        let included = wanted.iter().filter(|&&side| side == Side::Tholepin || !self.only_tholepin);
        included.map(|&side| self.programs.prepare(side).map(|_| side)).collect()
    }

    /// The sides of a row with thousands of objects. kopf's start grows faster than their number,
    /// and at full size takes over ten minutes, so it runs only at the smaller sizes.
    pub fn sides_for_many_objects(&self) -> anyhow::Result<Vec<Side>> {
        let fits = |side: &Side| *side != Side::Kopf || self.scale != Scale::Full;
        self.sides(&Side::ALL.into_iter().filter(fits).collect::<Vec<_>>())
    }

    /// Every entrant once in each round. Each round starts one further on, so that none is always first.
    pub fn turns<T: Clone>(&self, entrants: &[T]) -> Vec<T> {
        interleave(entrants, self.rounds)
    }
}

fn interleave<T: Clone>(entrants: &[T], rounds: usize) -> Vec<T> {
    (0..rounds).flat_map(|round| entrants.iter().cycle().skip(round).take(entrants.len()).cloned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_round_has_every_entrant_and_another_first() {
        assert_eq!(interleave(&['a', 'b', 'c'], 3).into_iter().collect::<String>(), "abcbcacab");
    }
}
