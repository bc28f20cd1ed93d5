//! The changes that wait for a plugin's `route`. Those of one object become one, so a slow plugin falls
//! behind by no more than the objects that there are.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};

use parking_lot::Mutex;
use tholepin_model::direct::RoutedChange;
use tholepin_model::object::Kind;
use tokio::sync::Notify;

/// The JSON that one call is given, unless a single change has more.
const BATCH_BYTES: usize = 512 << 10;
/// With this many waiting, the deletion of an object that the plugin never saw is dropped.
const MOST: usize = 200_000;

/// An object's kind and uid.
type Id = (Kind, Box<str>);

fn id(change: &RoutedChange) -> Id {
    (change.object.kind(), change.object.uid().into())
}

#[derive(Default)]
struct Waiting {
    order: VecDeque<Id>,
    changes: HashMap<Id, RoutedChange>,
}

#[derive(Default)]
pub(super) struct Changes {
    waiting: Mutex<Waiting>,
    added: Notify,
}

/// Changes that are being routed. Those still in it when it is dropped wait again, so a reload loses none.
pub(super) struct Batch<'a> {
    from: &'a Changes,
    pub changes: Vec<RoutedChange>,
}

impl Changes {
    pub fn add(&self, change: RoutedChange) {
        let Waiting { order, changes } = &mut *self.waiting.lock();
        let is_full = changes.len() >= MOST;
        match changes.entry(id(&change)) {
            Entry::Occupied(known) if is_full && change.is_deleted && known.get().old.is_none() => {
                known.remove();
                if order.len() > 2 * changes.len() {
                    order.retain(|id| changes.contains_key(id));
                }
            }
            Entry::Occupied(mut known) => drop(known.insert(known.get().clone().and(change))),
            Entry::Vacant(free) => {
                order.push_back(free.key().clone());
                free.insert(change);
            }
        }
        self.added.notify_waiters();
    }

    /// The oldest changes, up to `most`, once there is one.
    pub async fn take(&self, most: usize) -> Batch<'_> {
        loop {
            let added = self.added.notified();
            let (mut taken, mut bytes) = (Vec::new(), 0);
            {
                let Waiting { order, changes } = &mut *self.waiting.lock();
                while taken.len() < most
                    && bytes < BATCH_BYTES
                    && let Some(id) = order.pop_front()
                {
                    let Some(change) = changes.remove(&id) else { continue };
                    bytes +=
                        change.old.iter().chain([&change.object]).map(|it| it.json().len()).sum::<usize>();
                    taken.push(change);
                }
            }
            if !taken.is_empty() {
                return Batch { from: self, changes: taken };
            }
            added.await;
        }
    }
}

impl Drop for Batch<'_> {
    fn drop(&mut self) {
        let Waiting { order, changes } = &mut *self.from.waiting.lock();
        for change in self.changes.drain(..).rev() {
            let id = id(&change);
            let whole = match changes.remove(&id) {
                Some(later) => change.and(later),
                None => change,
            };
            order.push_front(id.clone());
            changes.insert(id, whole);
        }
        self.from.added.notify_waiters();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::json;
    use tholepin_model::object::Object;

    use super::*;

    fn update(uid: &str, generation: i64) -> RoutedChange {
        let at = |generation: i64| {
            let metadata = json!({"name": uid, "uid": uid, "generation": generation});
            Arc::new(
                Object::from_value(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata}))
                    .unwrap(),
            )
        };
        RoutedChange {
            old: Some(at(generation - 1)),
            object: at(generation),
            is_deleted: false,
            is_initial: false,
        }
    }

    #[tokio::test]
    async fn a_batch_that_is_given_up_comes_first_again_with_what_followed() {
        let changes = Changes::default();
        [update("a", 2), update("b", 2)].into_iter().for_each(|change| changes.add(change));
        let given_up = changes.take(1).await;
        changes.add(update("a", 3));
        drop(given_up);

        let batch = changes.take(10).await;

        let span = |it: &RoutedChange| {
            format!(
                "{} {}-{}",
                it.object.uid(),
                it.old.as_ref().unwrap().generation(),
                it.object.generation()
            )
        };
        assert_eq!(batch.changes.iter().map(span).collect::<Vec<_>>(), ["a 1-3", "b 1-2"]);
    }
}
