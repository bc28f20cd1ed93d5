//! Exponential backoff with jitter, so that callers that failed together do not retry together.

use std::time::Duration;

/// The first and the longest delay.
#[derive(Clone, Copy, Debug)]
pub struct Backoff {
    /// The delay after one failure.
    pub first: Duration,
    /// The upper limit of the delay.
    pub longest: Duration,
}

impl Backoff {
    /// The delay after so many failures in a row: up to a fifth less than its nominal value.
    pub fn delay(&self, failures: u32) -> Duration {
        let nominal = self.first.saturating_mul(1 << failures.saturating_sub(1).min(31)).min(self.longest);
        nominal.mul_f64(rand::random_range(0.8..=1.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_double_up_to_the_longest() {
        let backoff = Backoff { first: Duration::from_millis(5), longest: Duration::from_secs(300) };
        for (failures, nominal) in [(1, 5), (2, 10), (11, 5120), (17, 300_000), (u32::MAX, 300_000)] {
            let delay = backoff.delay(failures).as_millis();
            assert!((nominal * 4 / 5 - 1..=nominal).contains(&delay), "{failures}: {delay}");
        }
    }
}
