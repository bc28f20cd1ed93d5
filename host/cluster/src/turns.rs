//! Keeps hundreds of informers or controllers that start together from doing their first work all at once. Their
//! buffers would leave gaps all over the heap, and the API server would throttle them.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Work goes on without its turn after this long, so a large or hung one delays the others only briefly.
const LONGEST: Duration = Duration::from_millis(500);

/// A number of turns, which are given first come, first served. Clones share them.
#[derive(Clone)]
pub struct Turns(Arc<Semaphore>);

/// One of those turns.
pub struct Turn {
    _permit: Option<OwnedSemaphorePermit>,
}

impl Turns {
    /// So many turns at once.
    pub fn new(at_once: usize) -> Self {
        Turns(Arc::new(Semaphore::new(at_once)))
    }

    /// Waits for a turn.
    pub async fn take(&self) -> Turn {
        Turn { _permit: self.0.clone().acquire_owned().await.ok() }
    }
}

impl Turn {
    /// Keeps the turn until `event`, or for half a second.
    pub async fn until<T>(self, event: impl Future<Output = T>) -> Option<T> {
        tokio::time::timeout(LONGEST, event).await.ok()
    }

    /// Runs `work` to its end, with the turn for as long as that lasts.
    pub(crate) async fn during<T>(self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        match self.until(&mut work).await {
            Some(done) => done,
            None => work.await,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn work_that_hangs_delays_another_by_one_turn() {
        let (turns, began) = (Turns::new(2), tokio::time::Instant::now());
        for _ in 0..2 {
            tokio::spawn(turns.take().await.during(std::future::pending::<()>()));
        }
        turns.take().await;
        assert_eq!(began.elapsed(), LONGEST);
    }
}
