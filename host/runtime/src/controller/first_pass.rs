//! Controllers that start together take turns with their first pass over their objects. Each then finishes while
//! its module is mapped, and the host does not hold thousands of reconciles and connections at once.

use std::sync::Arc;

use tholepin_cluster::Turns;

use crate::queue::Queue;

/// Returns when `queue` may be worked on. A fresh change does not wait for a turn.
pub(super) async fn wait_for_turn(turns: &Turns, queue: &Arc<Queue>) {
    tokio::select! {
        biased;
        turn = turns.take() => {
            let queue = queue.clone();
            tokio::spawn(turn.until(async move { queue.drained().await }));
        }
        () = queue.has_fresh() => {}
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use tholepin_model::object::Key;

    use super::*;
    use crate::queue::{Cause, Lane, Timer};

    #[tokio::test(start_paused = true)]
    async fn a_backlog_waits_until_the_one_before_is_done_and_a_fresh_change_does_not() {
        let (turns, key, began) = (Turns::new(1), Key::new(None, "a"), tokio::time::Instant::now());
        let [first, second, edited] = [(); 3].map(|()| {
            let queue = Arc::new(Queue::default());
            queue.add(&key, Lane::Backlog, Cause::Start);
            queue
        });
        wait_for_turn(&turns, &first).await;
        let [mut waiting, mut hurried] = [&second, &edited].map(|it| Box::pin(wait_for_turn(&turns, it)));
        assert!((&mut waiting).now_or_never().is_none() && (&mut hurried).now_or_never().is_none());

        edited.add(&key, Lane::Fresh, Cause::Object);
        hurried.await;
        first.take().unwrap();
        tokio::task::yield_now().await;
        assert!((&mut waiting).now_or_never().is_none());

        first.done(&key, Timer::Clear);
        waiting.await;
        assert!(began.elapsed().is_zero());
    }
}
