//! The rates and the worker count that all of one plugin's controllers share.

use std::num::NonZeroU32;
use std::sync::Arc;

use governor::clock::{Clock, DefaultClock};
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use tholepin_cluster::Turns;
use tokio::sync::Semaphore;

/// Events of one plugin: so many a second, and so many at once.
const EVENT_RATE: (u32, u32) = (50, 500);

pub(crate) fn limiter((per_second, burst): (u32, u32)) -> DefaultDirectRateLimiter {
    let at_least_one = |count| NonZeroU32::new(count).unwrap_or(NonZeroU32::MIN);
    RateLimiter::direct(
        Quota::per_second(at_least_one(per_second.min(1_000_000))).allow_burst(at_least_one(burst)),
    )
}

/// How much one plugin may do at once, and how fast.
pub struct Throttle {
    /// One permit for each reconcile at once.
    pub workers: Arc<Semaphore>,
    /// The turns for a first pass, which all plugins share.
    pub first_passes: Turns,
    writes: DefaultDirectRateLimiter,
    events: DefaultDirectRateLimiter,
}

impl Throttle {
    pub(crate) fn new(limits: tholepin_model::spec::Limits, first_passes: Turns) -> Self {
        Throttle {
            workers: Arc::new(Semaphore::new(limits.workers as usize)),
            first_passes,
            writes: limiter((limits.writes_per_second, limits.writes_per_second)),
            events: limiter(EVENT_RATE),
        }
    }

    /// Waits until the plugin's rate limit allows another write.
    pub async fn pace(&self) {
        while let Err(wait) = self.writes.check() {
            tokio::time::sleep(wait.wait_time_from(DefaultClock::default().now())).await;
        }
    }

    /// Whether one more event is within the plugin's rate.
    pub fn may_record_event(&self) -> bool {
        self.events.check().is_ok()
    }
}
