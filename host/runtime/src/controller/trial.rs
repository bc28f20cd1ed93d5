//! Decides which of two versions reconciles each object during a canary, and whether the new one does harm.
//!
//! A failure alone proves little, since the object may be wrong or a server down. So the old version takes a
//! failed object back for one reconcile, and the failure counts only if the old version then succeeds.

use std::collections::HashMap;

use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tholepin_model::failure::{Failure, PLUGIN_CRASHED, WRITE_FAILED};
use tholepin_model::object::{Key, Object};

/// How often a failure that may pass by itself must come back, with the old version succeeding in between.
const STRIKES: u32 = 3;

/// Which version reconciles an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Side {
    Old,
    New,
}

/// The place of an object in the order in which a canary takes them. It is the same on every host.
pub(super) fn rank(object: &Object) -> u32 {
    let hash = Sha256::digest(object.uid());
    u32::from_be_bytes(std::array::from_fn(|index| hash[index]))
}

/// The highest rank in a share of `percent`. It is raised if none of `ranks` would be in the share.
pub(super) fn highest_rank(percent: u8, ranks: impl Iterator<Item = u32>) -> u32 {
    (u32::MAX / 100 * u32::from(percent)).max(ranks.min().unwrap_or(0))
}

/// Whether trying again would not help.
fn is_definite(failure: &Failure) -> bool {
    let is_refusal = failure.reason == WRITE_FAILED && matches!(failure.code, Some(400 | 403 | 413 | 422));
    failure.permanent || is_refusal || failure.reason == PLUGIN_CRASHED
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Progress {
    /// The verdict waits for its next reconcile.
    Due,
    Running,
    #[default]
    Done,
}

#[derive(Default)]
struct TriedObject {
    /// Its resource version when the canary began, if the old version had brought it to rest.
    healthy_at: Option<Box<str>>,
    /// The old version has it back.
    is_returned: bool,
    /// The new version's last failure, until the old version has been tried.
    suspicion: Option<Box<Failure>>,
    strikes: u32,
    progress: Progress,
}

/// What follows from one reconcile.
#[derive(Debug, PartialEq)]
pub(super) enum Next {
    AsUsual,
    /// The other version is to reconcile the object now.
    HandOver,
    /// The new version fails where the old one does not.
    Undo(Failure),
}

/// The canary of one controller.
pub(super) struct Trial {
    highest_rank: u32,
    objects: Mutex<HashMap<Key, TriedObject>>,
}

impl Trial {
    pub fn new(highest_rank: u32) -> Trial {
        Trial { highest_rank, objects: Mutex::default() }
    }

    /// Whether `object` is in the new version's share.
    pub fn covers(&self, object: &Object) -> bool {
        rank(object) <= self.highest_rank
    }

    /// Makes the verdict wait for a reconcile of `object`.
    pub fn expect(&self, object: &Object, is_healthy: bool) {
        let healthy_at = is_healthy.then(|| object.resource_version().into());
        let tried = TriedObject { healthy_at, progress: Progress::Due, ..TriedObject::default() };
        self.objects.lock().insert(object.key().clone(), tried);
    }

    /// The version that is to reconcile `object` now.
    pub fn begin(&self, object: &Object) -> Side {
        let mut objects = self.objects.lock();
        let tried = objects.get_mut(object.key());
        let is_returned = tried.is_some_and(|tried| {
            tried.healthy_at.take_if(|version| **version != *object.resource_version());
            if tried.progress == Progress::Due {
                tried.progress = Progress::Running;
            }
            tried.is_returned
        });
        if self.covers(object) && !is_returned { Side::New } else { Side::Old }
    }

    /// Notes that the reconcile of `key` met a newer object, and so has shown nothing.
    pub fn repeat(&self, key: &Key) {
        if let Some(tried) = self.objects.lock().get_mut(key).filter(|it| it.progress == Progress::Running) {
            tried.progress = Progress::Due;
        }
    }

    /// Notes how a reconcile of `key` by `side` has ended.
    pub fn note(&self, key: &Key, side: Side, failure: Option<&Failure>) -> Next {
        let mut objects = self.objects.lock();
        let tried = match (side, failure, objects.get_mut(key)) {
            (Side::New, None, _) => {
                objects.remove(key);
                return Next::AsUsual;
            }
            (Side::New, Some(failure), Some(tried)) if tried.healthy_at.is_some() && is_definite(failure) => {
                return Next::Undo(failure.clone());
            }
            (Side::New, Some(failure), _) => {
                let tried = objects.entry(key.clone()).or_default();
                (tried.suspicion, tried.strikes) = (Some(Box::new(failure.clone())), tried.strikes + 1);
                tried
            }
            (Side::Old, None, Some(tried)) if tried.is_returned => {
                if let Some(failure) =
                    tried.suspicion.take().filter(|it| is_definite(it) || tried.strikes >= STRIKES)
                {
                    return Next::Undo(*failure);
                }
                tried
            }
            (Side::Old, Some(_), Some(tried)) => {
                (tried.suspicion, tried.strikes, tried.healthy_at) = (None, 0, None);
                return Next::AsUsual;
            }
            (Side::Old, ..) => return Next::AsUsual,
        };
        (tried.is_returned, tried.progress) = (side == Side::New, Progress::Due);
        Next::HandOver
    }

    /// Notes that a worker is done with `key`, whether or not the plugin was called.
    pub fn end(&self, key: &Key) {
        if let Some(tried) = self.objects.lock().get_mut(key).filter(|it| it.progress == Progress::Running) {
            tried.progress = Progress::Done;
        }
    }

    /// Whether the verdict waits for no object that still `exists`.
    pub fn is_complete(&self, exists: impl Fn(&Key) -> bool) -> bool {
        let mut objects = self.objects.lock();
        objects.retain(|key, _| exists(key));
        objects.values().all(|tried| tried.progress == Progress::Done)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tholepin_model::object::Kind;

    use super::*;

    fn object(uid: usize, version: &str) -> Object {
        let metadata = json!({"name": "a", "uid": uid.to_string(), "resourceVersion": version});
        Object::parse(&Kind::new("v1", "ConfigMap"), &json!({"metadata": metadata}).to_string()).unwrap()
    }

    fn refusal() -> Failure {
        Failure { code: Some(422), ..Failure::transient(WRITE_FAILED, "invalid") }
    }

    fn outage() -> Failure {
        Failure { code: Some(503), ..Failure::transient(WRITE_FAILED, "unavailable") }
    }

    /// Reconciles an object at version 1 until the trial rests, and gives who did and whether it was undone.
    fn run(healthy_at: Option<&str>, mut outcome: impl FnMut(Side) -> Option<Failure>) -> (Vec<Side>, bool) {
        let (trial, current, mut sides) = (Trial::new(u32::MAX), object(1, "1"), Vec::new());
        trial.expect(&object(1, healthy_at.unwrap_or("1")), healthy_at.is_some());
        while !trial.is_complete(|_| true) {
            let side = trial.begin(&current);
            sides.push(side);
            if let Next::Undo(_) = trial.note(current.key(), side, outcome(side).as_ref()) {
                return (sides, true);
            }
            trial.end(current.key());
        }
        (sides, false)
    }

    #[test]
    fn refusal_on_a_healthy_object_undoes_it_at_once_and_on_a_changed_one_after_the_old_version_succeeds() {
        let only_new = |side| (side == Side::New).then(refusal);
        assert_eq!(run(Some("1"), only_new), (vec![Side::New], true));
        assert_eq!(run(Some("0"), only_new), (vec![Side::New, Side::Old], true));
    }

    #[test]
    fn object_on_which_both_fail_proves_nothing() {
        assert_eq!(run(None, |_| Some(refusal())), (vec![Side::New, Side::Old], false));
        assert_eq!(run(Some("1"), |_| Some(outage())), (vec![Side::New, Side::Old], false));
    }

    #[test]
    fn passing_failure_counts_only_if_it_keeps_coming_back() {
        let mut once = Some(outage());
        assert_eq!(run(Some("1"), |_| once.take()), (vec![Side::New, Side::Old, Side::New], false));
        assert_eq!(
            run(Some("1"), |side| (side == Side::New).then(outage)),
            ([Side::New, Side::Old].repeat(3), true)
        );
    }

    #[test]
    fn share_is_near_its_percentage_and_never_empty() {
        let share = |count: usize, percent| {
            let objects: Vec<_> = (0..count).map(|uid| object(uid, "1")).collect();
            let trial = Trial::new(highest_rank(percent, objects.iter().map(rank)));
            objects.iter().filter(|object| trial.covers(object)).count()
        };
        assert!((900..1100).contains(&share(10_000, 10)));
        assert_eq!(share(3, 1), 1);
    }
}
