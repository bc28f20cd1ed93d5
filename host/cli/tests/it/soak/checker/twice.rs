//! Whether anything was made more often than was asked, even if the surplus went again.
//!
//! `late` names the children whose create the server got long after the host had been told 504. Such
//! a create can land when it is no longer wanted, and no host can stop it.

use std::collections::{HashMap, HashSet};

use crate::harness::*;
use crate::soak::history::History;
use crate::soak::objects::*;

/// What is known of one PodSet at one revision.
#[derive(Default)]
struct Set<'a> {
    /// Its replicas, by generation.
    replicas: HashMap<u64, u64>,
    /// The host has seen this generation, so it has no excuse to act on an earlier one.
    observed: u64,
    pods: HashSet<&'a str>,
    /// The names that its pods have ever had.
    names: HashSet<&'a str>,
}

/// No pod is made for a PodSet that has as many as any spec that the host can still be acting on.
pub fn counted_pods(history: &History, late: &HashSet<String>) -> Vec<String> {
    let (mut sets, mut twice) = (HashMap::<&str, Set>::new(), Vec::new());
    for change in &history.0 {
        let object = change.object();
        let number = |pointer| object.pointer(pointer).and_then(Value::as_u64).unwrap_or(0);
        if is(object, POD_SET) {
            let set = sets.entry(uid(object)).or_default();
            set.replicas.insert(number("/metadata/generation"), number("/spec/replicas"));
            set.observed = number("/status/observedGeneration");
        }
        let Some(set) = parent_of(object).and_then(|parent| sets.get_mut(parent)) else { continue };
        if change.after.is_none() || is_terminating(object) || has_ended(object) {
            set.pods.remove(name_of(object));
        } else if change.before.is_none() {
            let is_late = late.contains(name_of(object));
            let since = if is_late { 0 } else { set.observed };
            let asked = set.replicas.iter().filter(|(generation, _)| **generation >= since);
            // The host's second try made it, it has gone and been replaced, and now the first try lands.
            let is_echo = !set.names.insert(name_of(object)) && is_late;
            let most = asked.map(|(_, replicas)| *replicas).max().unwrap_or(0) + u64::from(is_echo);
            set.pods.insert(name_of(object));
            if set.pods.len() as u64 > most {
                let (count, at) = (set.pods.len(), change.revision);
                twice.push(format!("{} is pod {count} of {most} at revision {at}", title(object)));
            }
        }
    }
    twice
}

/// A Deployment or a Secret's copy is made once, and once more for each cause: a user has deleted it,
/// or has changed what decides whether it is wanted.
pub fn named_children(history: &History, deleted: &HashSet<String>, late: &HashSet<String>) -> Vec<String> {
    // By the uid of a parent, or the name of a namespace.
    let mut changes_of_mind = HashMap::<&str, usize>::new();
    // By the parent's uid and the child's place: how often it was made, and deleted by a user.
    let mut fates = HashMap::<(&str, String), (usize, usize)>::new();
    let mut twice = Vec::new();
    for change in &history.0 {
        let object = change.object();
        let desired =
            |it: &Value| json!([it["spec"]["deploymentName"], annotation(it, MIRROR_TO), label(it, TIER)]);
        if change.before.as_ref().is_some_and(|before| desired(before) != desired(object)) {
            *changes_of_mind
                .entry(if is(object, NAMESPACE) { name_of(object) } else { uid(object) })
                .or_default() += 1;
        }
        let Some(parent) = parent_of(object).filter(|_| !is(object, POD)) else { continue };
        let (made, lost) = fates.entry((parent, title(object))).or_default();
        *lost += usize::from(change.after.is_none() && deleted.contains(uid(object)));
        if change.before.is_none() {
            *made += 1;
            let changed: usize =
                [parent, namespace_of(object)].iter().filter_map(|key| changes_of_mind.get(key)).sum();
            let most = 1 + *lost + changed + usize::from(late.contains(name_of(object)));
            if *made > most {
                let at = change.revision;
                twice.push(format!(
                    "{} was made {made} times by revision {at}, with cause for {most}",
                    title(object)
                ));
            }
        }
    }
    twice
}

/// No object ever has two networks, two subnets or two ports at once.
pub fn in_neutron(writes: &[Exchange]) -> Vec<String> {
    let (mut live, mut twice) = (Vec::<(String, Value)>::new(), Vec::new());
    for Exchange { call, code, reply } in writes {
        if (call.verb, *code) == ("delete", 204) {
            let id = call.uri.rsplit('/').next().unwrap_or_default();
            live.retain(|(_, item)| item["id"] != id && item["network_id"] != id);
        } else if (call.verb, *code) == ("create", 201) {
            let reply: HashMap<String, Value> = serde_json::from_slice(reply).unwrap();
            let (what, item) = reply.into_iter().next().unwrap();
            if live.iter().any(|(other, known)| *other == what && made_for(known) == made_for(&item)) {
                twice.push(format!("{} got a second {what}, {}", item["name"], item["id"]));
            }
            live.push((what, item));
        }
    }
    twice
}
