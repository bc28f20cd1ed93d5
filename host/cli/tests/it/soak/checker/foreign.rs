//! Whether anything that is not a plugin's was changed, at any moment.

use std::collections::HashSet;

use crate::controllers::neutron::NEUTRON;
use crate::soak::history::{Change, History};
use crate::soak::objects::*;
use crate::soak::strangers::Planted;

/// `deleted` has the uids of what its users deleted.
pub fn in_cluster(history: &History, deleted: &HashSet<String>) -> Vec<String> {
    let touched = |change: &Change| {
        let (before, by_user) = (change.before.as_ref()?, deleted.contains(uid(change.object())));
        let is_held = |object| finalizers(object).any(|name| name == HOLD);
        let what = match &change.after {
            // A pod is marked as terminating on its way out.
            Some(after) if is_stranger(before) && !(by_user && is_terminating(after)) => "was changed",
            None if parent_of(before).is_none() && !by_user => "was deleted",
            None if annotation(before, HOLD) == Some("yes") => "went in spite of another's finalizer",
            Some(after) => match (annotation(after, HOLD), is_held(before), is_held(after)) {
                (Some("yes"), true, false) => "lost another's finalizer",
                (None, false, true) => "got another's finalizer back",
                _ => return None,
            },
            None => return None,
        };
        Some(format!("{} {what} at revision {}", title(before), change.revision))
    };
    history.0.iter().filter_map(touched).collect()
}

/// Neutron raises `revision_number` with each change, so one that was undone shows too.
pub fn in_neutron(planted: &[Planted]) -> Vec<String> {
    let touched = |planted: &Planted| {
        let now = NEUTRON.get(&planted.path()).map(|mut reply| reply[planted.what].take());
        let is_same = now.as_ref().is_ok_and(|now| *now == planted.item);
        (!is_same).then(|| format!("the {} {} has become {now:?}", planted.what, planted.item))
    };
    planted.iter().filter_map(touched).collect()
}
