//! A pool of threads that run futures in the order in which they become ready.
//!
//! A call takes about as long as waking a few threads does, and a work-stealing runtime wakes two
//! for each task. This pool wakes one: the last to fall idle, whose caches are warm.
//!
//! Futures that have yielded never take every thread, so a new one does not wait for a round of theirs.

use std::collections::VecDeque;
use std::sync::Arc;
use std::thread::{self, Thread};

use async_task::{Runnable, ScheduleInfo, Task, WithInfo};
use parking_lot::Mutex;
use tokio::runtime::Handle;

struct Ready {
    runnable: Runnable,
    has_yielded: bool,
}

#[derive(Default)]
struct State {
    ready: VecDeque<Ready>,
    /// How many more threads may run a future that has yielded.
    free_for_yielded: usize,
    idle: Vec<Thread>,
    stopped: bool,
}

impl State {
    fn take(&mut self) -> Option<Ready> {
        let first = self.ready.iter().position(|ready| !ready.has_yielded || self.free_for_yielded > 0)?;
        self.ready.remove(first).inspect(|ready| self.free_for_yielded -= usize::from(ready.has_yielded))
    }
}

/// The threads end when it is dropped, which may be on one of them.
pub(crate) struct Threads(Arc<Mutex<State>>);

impl Threads {
    /// Starts `count` threads, and `spare` more that are kept from futures which yield. The futures' timers are those of `runtime`.
    pub(crate) fn start(
        name: &str,
        (count, spare): (usize, usize),
        runtime: &Handle,
        on_start: fn(),
    ) -> std::io::Result<Threads> {
        let threads = Threads(Arc::new(Mutex::new(State { free_for_yielded: count, ..State::default() })));
        for _ in 0..count + spare {
            let (state, runtime) = (Arc::clone(&threads.0), runtime.clone());
            thread::Builder::new().name(name.into()).spawn(move || {
                on_start();
                let _timers = runtime.enter();
                work(&state);
            })?;
        }
        Ok(threads)
    }

    /// Dropping the task stops the future, and drops it on one of the threads.
    pub(crate) fn spawn<T: Send + 'static>(
        &self,
        future: impl Future<Output = T> + Send + 'static,
    ) -> Task<T> {
        let state = Arc::clone(&self.0);
        let schedule = move |runnable, info: ScheduleInfo| {
            let mut state = state.lock();
            state.ready.push_back(Ready { runnable, has_yielded: info.woken_while_running });
            let idle = state.idle.pop();
            drop(state);
            idle.iter().for_each(Thread::unpark);
        };
        let (runnable, task) =
            async_task::Builder::new().propagate_panic(true).spawn(|()| future, WithInfo(schedule));
        runnable.schedule();
        task
    }
}

fn work(state: &Mutex<State>) {
    let me = thread::current();
    let mut ran_yielded = false;
    loop {
        let mut state = state.lock();
        state.free_for_yielded += usize::from(std::mem::take(&mut ran_yielded));
        // It is still listed if it woke for no reason.
        state.idle.retain(|idle| idle.id() != me.id());
        if let Some(Ready { runnable, has_yielded }) = state.take() {
            drop(state);
            ran_yielded = has_yielded;
            runnable.run();
        } else if state.stopped {
            return;
        } else {
            state.idle.push(me.clone());
            drop(state);
            thread::park();
        }
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        let mut state = self.0.lock();
        state.stopped = true;
        state.idle.drain(..).for_each(|idle| idle.unpark());
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Barrier, OnceLock};
    use std::time::Duration;

    use futures::channel::oneshot;

    use super::*;

    fn pool(count: usize) -> Threads {
        Threads::start("pooled", (count, 0), &Handle::current(), || {}).unwrap()
    }

    #[tokio::test]
    async fn every_thread_is_put_to_work() {
        let (threads, barrier) = (pool(3), Arc::new(Barrier::new(3)));
        for _ in 0..200 {
            let meet = |barrier: Arc<Barrier>| threads.spawn(async move { barrier.wait().is_leader() });
            let met = futures::future::join_all([(); 3].map(|()| meet(barrier.clone()))).await;
            assert_eq!(met.iter().filter(|leader| **leader).count(), 1);
        }
    }

    #[tokio::test]
    async fn futures_that_have_yielded_leave_the_spare_thread_to_a_new_one() {
        let threads = Threads::start("pooled", (1, 1), &Handle::current(), || {}).unwrap();
        let (gate, has_yielded) = (Arc::new(OnceLock::new()), Arc::new(tokio::sync::Semaphore::new(0)));
        let blocking = [(); 2].map(|()| {
            let (gate, has_yielded) = (Arc::clone(&gate), Arc::clone(&has_yielded));
            threads.spawn(async move {
                has_yielded.add_permits(1);
                tokio::task::yield_now().await;
                gate.wait();
            })
        });
        let answers = async {
            drop(has_yielded.acquire_many(2).await);
            for _ in 0..3 {
                threads.spawn(async {}).await;
            }
        };
        let answered = tokio::time::timeout(Duration::from_secs(60), answers).await;
        gate.set(()).unwrap();
        futures::future::join_all(blocking).await;
        assert!(answered.is_ok());
    }

    #[tokio::test]
    async fn a_future_that_always_yields_neither_keeps_the_thread_nor_outlives_its_task() {
        let (threads, (held, dropped)) = (pool(1), oneshot::channel::<()>());
        let endless = threads.spawn(async move {
            let _held = held;
            loop {
                tokio::task::yield_now().await;
            }
        });
        let named = threads.spawn(async {
            tokio::time::sleep(Duration::from_millis(1)).await;
            thread::current().name().map(str::to_owned)
        });
        assert_eq!(named.await.as_deref(), Some("pooled"));
        drop::<Task<()>>(endless);
        assert_eq!(dropped.await, Err(oneshot::Canceled));
    }
}
