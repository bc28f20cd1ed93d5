//! Seeded choices. Each has a stream of its own, so that one which depends on the state of the
//! cluster does not shift the later ones.

use std::ops::RangeInclusive;

use rand::rngs::ChaCha20Rng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use sha2::{Digest, Sha256};

pub struct Dice(ChaCha20Rng);

impl Dice {
    pub fn new(seed: u64, purpose: &str, step: usize) -> Self {
        Self(ChaCha20Rng::from_seed(Sha256::digest(format!("{seed} {purpose} {step}")).into()))
    }

    pub fn roll(&mut self, range: RangeInclusive<usize>) -> usize {
        self.0.random_range(range)
    }

    pub fn one_in(&mut self, count: usize) -> bool {
        self.roll(1..=count) == 1
    }

    pub fn pick<'a, T>(&mut self, choices: &'a [T]) -> &'a T {
        self.any(choices).expect("there is a choice")
    }

    pub fn any<'a, T>(&mut self, choices: &'a [T]) -> Option<&'a T> {
        choices.get(self.0.random::<u32>() as usize % choices.len().max(1))
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        items.shuffle(&mut self.0);
    }
}
