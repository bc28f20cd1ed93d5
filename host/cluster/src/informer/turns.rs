//! Keeps hundreds of informers that start together from listing all at once. Their buffers would leave
//! gaps all over the heap, and the API server would throttle them.

use std::pin::pin;
use std::time::Duration;

use tokio::sync::Semaphore;

const AT_ONCE: usize = 8;
/// A list goes on without its turn after this long, so a large or hung one delays the others only briefly.
const LONGEST: Duration = Duration::from_millis(500);

pub(super) struct Turns(Semaphore);

impl Default for Turns {
    fn default() -> Self {
        Turns(Semaphore::new(AT_ONCE))
    }
}

impl Turns {
    /// Starts `list` when it has a turn.
    pub async fn during<T>(&self, list: impl Future<Output = T>) -> T {
        let (turn, mut list) = (self.0.acquire().await, pin!(list));
        if let Ok(done) = tokio::time::timeout(LONGEST, &mut list).await {
            return done;
        }
        drop(turn);
        list.await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn lists_that_hang_delay_another_by_one_turn() {
        let (turns, began) = (Turns::default(), tokio::time::Instant::now());
        let hung =
            futures::future::join_all((0..AT_ONCE).map(|_| turns.during(std::future::pending::<()>())));
        tokio::select! {
            biased;
            _ = hung => unreachable!(),
            () = turns.during(async {}) => assert_eq!(began.elapsed(), LONGEST),
        }
    }
}
