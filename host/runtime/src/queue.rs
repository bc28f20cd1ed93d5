//! The workqueue. A key is queued at most once, and is never handed out while it is busy; a change
//! meanwhile queues it again when it is done. Fresh changes go ahead of the backlog without
//! starving it.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::fmt;
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tholepin_model::object::Key;
use tokio::sync::Notify;
use tokio::time::Instant;

/// While both lanes have keys, one key in this many comes from the backlog.
const BACKLOG_EVERY: u32 = 8;
/// The most causes that are told apart for one reconcile.
const MAX_CAUSES: usize = 4;

/// The priority of a queued key. A greater value is served sooner.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lane {
    /// Start-up, resync, timers and wide wake-ups.
    Backlog,
    /// Something has just changed.
    Fresh,
}

/// Why a key was queued.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Cause {
    /// The object changed.
    Object,
    /// A child, or something that it read, changed: its kind and key.
    Related(String, Key),
    /// The plugin started or was reloaded.
    Start,
    /// The periodic pass.
    Resync,
    /// A kind that it uses came or went.
    Kind,
    /// A requeue delay or a backoff has expired.
    Timer,
    /// Its last plan conflicted with a newer version of an object.
    Conflict,
    /// Other writes have failed than its last call was told.
    FailedWrites,
    /// Further causes, beyond the number that are recorded.
    Others,
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Cause::Related(kind, key) => return write!(f, "{kind} {key} changed"),
            Cause::Object => "the object changed",
            Cause::Start => "the plugin started",
            Cause::Resync => "resync",
            Cause::Kind => "a kind came or went",
            Cause::Timer => "a requeue or retry was due",
            Cause::Conflict => "the last plan met a newer object",
            Cause::FailedWrites => "its failed writes changed",
            Cause::Others => "other changes",
        })
    }
}

/// A key that has been handed out. It stays busy until [`Queue::done`].
#[derive(Debug)]
pub struct Item {
    /// The object.
    pub key: Key,
    /// Why it was queued.
    pub causes: Vec<Cause>,
    /// The lane that it came from.
    pub lane: Lane,
    /// How long it waited.
    pub waited: Duration,
    /// When it left the queue.
    pub taken: std::time::Instant,
    /// The number of its reconcile in the log and the recorder, once a worker has given it one.
    pub id: u64,
}

struct Due {
    lane: Lane,
    causes: Vec<Cause>,
    since: Instant,
    /// Identifies the key's current entry in a lane. Moving a key to the fresh lane leaves behind an entry
    /// with an older ticket, which is skipped.
    ticket: u64,
}

#[derive(Default)]
struct KeyState {
    /// Boxed, since most keys only wait for a timer.
    due: Option<Box<Due>>,
    busy: bool,
    timer: Option<Instant>,
}

#[derive(Default)]
struct State {
    entries: HashMap<Key, KeyState>,
    lanes: [VecDeque<(u64, Key)>; 2],
    timers: BTreeSet<(Instant, Key)>,
    tickets: u64,
    fresh_in_a_row: u32,
    /// Keys that could be handed out now.
    ready: usize,
    /// When each busy key was handed out.
    taken_at: HashMap<Key, Instant>,
    stats: QueueStats,
}

/// The counts behind the workqueue metrics.
#[derive(Clone, Copy, Debug, Default)]
pub struct QueueStats {
    /// Keys that are due, busy or not.
    pub depth: usize,
    /// Keys that are handed out.
    pub busy: usize,
    /// How often a key became due.
    pub adds: u64,
}

impl State {
    fn add(&mut self, key: &Key, lane: Lane, cause: Cause) {
        let entry = self.entries.entry(key.clone()).or_default();
        let was = entry.due.as_ref().map(|due| due.lane);
        let due = entry.due.get_or_insert_with(|| {
            Box::new(Due { lane, causes: Vec::with_capacity(1), since: Instant::now(), ticket: 0 })
        });
        let cause =
            if due.causes.len() < MAX_CAUSES || due.causes.contains(&cause) { cause } else { Cause::Others };
        if !due.causes.contains(&cause) {
            due.causes.push(cause);
        }
        if was.is_none() {
            self.stats.depth += 1;
            self.stats.adds += 1;
            self.ready += usize::from(!entry.busy);
        }
        if was < Some(lane) {
            self.tickets += 1;
            (due.lane, due.ticket) = (lane, self.tickets);
            if !entry.busy {
                self.lanes[lane as usize].push_back((due.ticket, key.clone()));
            }
        }
    }

    fn take_from(&mut self, lane: Lane) -> Option<Item> {
        while let Some((ticket, key)) = self.lanes[lane as usize].pop_front() {
            let Some(entry) = self.entries.get_mut(&key) else { continue };
            let Some(due) = entry.due.take_if(|due| due.ticket == ticket) else { continue };
            entry.busy = true;
            self.ready -= 1;
            self.stats.depth -= 1;
            self.stats.busy += 1;
            let now = Instant::now();
            self.taken_at.insert(key.clone(), now);
            self.fresh_in_a_row = if lane == Lane::Fresh { self.fresh_in_a_row.saturating_add(1) } else { 0 };
            return Some(Item {
                key,
                causes: due.causes,
                lane,
                waited: now - due.since,
                taken: now.into_std(),
                id: 0,
            });
        }
        None
    }

    fn set_timer(&mut self, key: &Key, timer: Option<Instant>) {
        if let Some(old) = std::mem::replace(&mut self.entries.entry(key.clone()).or_default().timer, timer) {
            self.timers.remove(&(old, key.clone()));
        }
        self.timers.extend(timer.map(|moment| (moment, key.clone())));
    }

    /// Queues the keys whose timers have expired, and returns when the next timer expires.
    fn ring(&mut self) -> Option<Instant> {
        loop {
            let (moment, key) = self.timers.first()?.clone();
            if moment > Instant::now() {
                return Some(moment);
            }
            self.set_timer(&key, None);
            self.add(&key, Lane::Backlog, Cause::Timer);
        }
    }
}

/// What becomes of a key's timer when it is done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timer {
    /// It is not due again until something changes.
    Clear,
    /// It is due again after this long.
    Set(Duration),
    /// No reconcile took place, so the timer that the last one set stays.
    Keep,
}

/// One controller's queue.
#[derive(Default)]
pub struct Queue {
    state: Mutex<State>,
    changed: Notify,
}

impl Queue {
    /// Makes `key` due.
    pub fn add(&self, key: &Key, lane: Lane, cause: Cause) {
        self.state.lock().add(key, lane, cause);
        self.changed.notify_waiters();
    }

    /// Takes `key` out of the queue, unless it is busy, and says whether it is out.
    pub fn cancel(&self, key: &Key) -> bool {
        let state = &mut *self.state.lock();
        if state.entries.get(key).is_some_and(|entry| entry.busy) {
            return false;
        }
        state.set_timer(key, None);
        if state.entries.remove(key).is_some_and(|entry| entry.due.is_some()) {
            (state.ready, state.stats.depth) = (state.ready - 1, state.stats.depth - 1);
        }
        let entries = &state.entries;
        for lane in state.lanes.iter_mut().filter(|lane| lane.len() > 2 * entries.len() + 64) {
            lane.retain(|(_, key)| entries.contains_key(key));
        }
        true
    }

    /// Returns once a key can be handed out while fewer than `most_busy` are busy.
    pub async fn ready(&self, most_busy: usize) {
        loop {
            let changed = self.changed.notified();
            let next_timer = {
                let mut state = self.state.lock();
                let next_timer = state.ring();
                if state.ready > 0 && state.stats.busy < most_busy {
                    return;
                }
                next_timer
            };
            match next_timer {
                Some(moment) => drop(tokio::time::timeout_at(moment, changed).await),
                None => changed.await,
            }
        }
    }

    /// Returns once no key is busy.
    pub async fn idle(&self) {
        self.until(|state| state.stats.busy == 0).await;
    }

    /// Returns once no key is due or busy.
    pub async fn drained(&self) {
        self.until(|state| state.stats.busy + state.stats.depth == 0).await;
    }

    /// Returns once a key waits in the fresh lane.
    pub async fn has_fresh(&self) {
        self.until(|state| !state.lanes[Lane::Fresh as usize].is_empty()).await;
    }

    async fn until(&self, holds: impl Fn(&State) -> bool) {
        loop {
            let changed = self.changed.notified();
            if holds(&self.state.lock()) {
                return;
            }
            changed.await;
        }
    }

    /// The next key, which is busy from now on.
    pub fn take(&self) -> Option<Item> {
        let mut state = self.state.lock();
        let backlog_first = state.fresh_in_a_row + 1 >= BACKLOG_EVERY;
        let lanes = if backlog_first { [Lane::Backlog, Lane::Fresh] } else { [Lane::Fresh, Lane::Backlog] };
        lanes.into_iter().find_map(|lane| state.take_from(lane))
    }

    /// Marks a key from [`Queue::take`] as processed, like `Done` in client-go's workqueue.
    pub fn done(&self, key: &Key, timer: Timer) {
        let state = &mut *self.state.lock();
        match timer {
            Timer::Clear => state.set_timer(key, None),
            Timer::Set(delay) => state.set_timer(key, Some(Instant::now() + delay)),
            Timer::Keep => {}
        }
        state.taken_at.remove(key);
        let Some(entry) = state.entries.get_mut(key) else { return };
        state.stats.busy -= usize::from(std::mem::take(&mut entry.busy));
        if let Some(due) = &entry.due {
            state.ready += 1;
            state.lanes[due.lane as usize].push_back((due.ticket, key.clone()));
        } else if entry.timer.is_none() {
            state.entries.remove(key);
        }
        if state.stats.depth == 0 && state.lanes.iter().any(|lane| lane.capacity() > 32) {
            // Frees the memory that a start-up backlog used.
            state.lanes = Default::default();
            state.entries.shrink_to_fit();
        }
        self.changed.notify_waiters();
    }

    /// How long each busy key has been so.
    pub fn busy_for(&self) -> Vec<Duration> {
        self.state.lock().taken_at.values().map(Instant::elapsed).collect()
    }

    /// Whether `key` is neither due nor busy.
    pub fn is_at_rest(&self, key: &Key) -> bool {
        self.state.lock().entries.get(key).is_none_or(|entry| entry.due.is_none() && !entry.busy)
    }

    /// The queue's current counts.
    pub fn stats(&self) -> QueueStats {
        self.state.lock().stats
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn key(name: impl ToString) -> Key {
        Key::new(None, &name.to_string())
    }

    #[test]
    fn a_fresh_change_goes_ahead_of_the_backlog_without_starving_it() {
        let queue = Queue::default();
        (0..100).for_each(|n| queue.add(&key(n), Lane::Backlog, Cause::Start));
        (50..100).for_each(|n| queue.add(&key(n), Lane::Fresh, Cause::Object));
        let order: Vec<String> =
            std::iter::from_fn(|| queue.take()).map(|item| item.key.to_string()).collect();
        assert_eq!(order[..9], ["50", "51", "52", "53", "54", "55", "56", "0", "57"]);
        assert_eq!(order.len(), 100);
    }

    #[tokio::test(start_paused = true)]
    async fn a_timer_makes_its_key_due_and_outlives_a_skipped_reconcile() {
        let (queue, start) = (Queue::default(), Instant::now());
        for timer in [Timer::Set(Duration::from_secs(5)), Timer::Set(Duration::from_secs(60)), Timer::Keep] {
            queue.add(&key("a"), Lane::Fresh, Cause::Object);
            queue.done(&queue.take().unwrap().key, timer);
        }
        queue.ready(1).await;
        assert_eq!((start.elapsed().as_secs(), queue.take().unwrap().causes), (60, vec![Cause::Timer]));
    }

    #[tokio::test(start_paused = true)]
    async fn a_cleared_timer_never_rings() {
        let queue = Queue::default();
        for timer in [Timer::Set(Duration::from_secs(5)), Timer::Clear] {
            queue.add(&key("a"), Lane::Fresh, Cause::Object);
            queue.done(&queue.take().unwrap().key, timer);
        }
        assert!(tokio::time::timeout(Duration::from_secs(3600), queue.ready(1)).await.is_err());
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

        #[test]
        fn it_behaves_as_a_set_of_due_keys_and_a_set_of_busy_ones(
            steps in proptest::collection::vec((0..4u8, 0..5u8), 0..80),
        ) {
            let (queue, mut due, mut busy) = (Queue::default(), BTreeSet::new(), BTreeSet::new());
            for (step, name) in steps {
                match step {
                    0 | 1 => {
                        queue.add(&key(name), if step == 0 { Lane::Fresh } else { Lane::Backlog }, Cause::Object);
                        due.insert(key(name));
                    }
                    2 => match queue.take() {
                        Some(item) => prop_assert!(due.remove(&item.key) && busy.insert(item.key)),
                        None => prop_assert!(due.is_subset(&busy)),
                    },
                    _ if busy.remove(&key(name)) => queue.done(&key(name), Timer::Clear),
                    _ => {}
                }
                prop_assert_eq!((queue.stats().depth, queue.stats().busy), (due.len(), busy.len()));
                let state = queue.state.lock();
                prop_assert_eq!((state.ready, state.entries.len()), ((&due - &busy).len(), (&due | &busy).len()));
            }
        }
    }
}
