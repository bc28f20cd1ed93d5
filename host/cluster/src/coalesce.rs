//! Lets callers who ask the same question at the same time share one request. Nobody gets the answer to
//! a request that began before they asked, so a shared answer is as fresh as their own would be.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// How long to wait for another caller's request, which may have hung.
const PATIENCE: Duration = Duration::from_secs(1);

/// The last answer, and when its request began. It is locked during a request.
type Slot<T> = tokio::sync::Mutex<Option<(Instant, T)>>;

pub(crate) struct Coalescer<T>(Mutex<HashMap<String, Weak<Slot<T>>>>);

impl<T> Default for Coalescer<T> {
    fn default() -> Self {
        Coalescer(Mutex::default())
    }
}

impl<T: Clone> Coalescer<T> {
    fn slot(&self, question: &str) -> Arc<Slot<T>> {
        let mut slots = self.0.lock();
        slots.retain(|_, slot| slot.strong_count() > 0);
        let known = slots.entry(question.to_owned()).or_default();
        let slot = known.upgrade().unwrap_or_default();
        *known = Arc::downgrade(&slot);
        slot
    }

    /// The answer to `question`, from `request` or from another caller's. Errors are not shared.
    pub async fn ask<E>(&self, question: &str, request: impl Future<Output = Result<T, E>>) -> Result<T, E> {
        let (asked, slot) = (Instant::now(), self.slot(question));
        let Ok(mut last) = tokio::time::timeout(PATIENCE, slot.lock()).await else { return request.await };
        if let Some((_, answer)) = last.as_ref().filter(|(began, _)| *began > asked) {
            return Ok(answer.clone());
        }
        let began = Instant::now();
        request.await.inspect(|answer| *last = Some((began, answer.clone())))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    /// The answer to each of ten callers, who come a millisecond apart, if the first request takes `first`.
    async fn answers(first: Duration) -> Vec<usize> {
        let (coalescer, sent) = (Coalescer::default(), AtomicUsize::new(0));
        let request = async || {
            let number = sent.fetch_add(1, Ordering::Relaxed);
            tokio::time::sleep(if number == 0 { first } else { Duration::from_millis(50) }).await;
            Ok::<_, ()>(number)
        };
        let caller = async |index: u64| {
            tokio::time::sleep(Duration::from_millis(index)).await;
            coalescer.ask("v1", request()).await.unwrap()
        };
        futures::future::join_all((0..10).map(caller)).await
    }

    #[tokio::test(start_paused = true)]
    async fn those_who_come_during_a_request_share_the_next_one() {
        assert_eq!(answers(Duration::from_millis(50)).await, [0, 1, 1, 1, 1, 1, 1, 1, 1, 1]);
    }

    #[tokio::test(start_paused = true)]
    async fn nobody_waits_for_a_request_that_hangs() {
        assert_eq!(answers(Duration::from_secs(60)).await, Vec::from_iter(0..10));
    }
}
