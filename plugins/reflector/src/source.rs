//! What an object does as a source: it creates and updates its automatic mirrors, and leaves every other
//! object of its name alone.

use tholepin_sdk::prelude::*;

use crate::annotations::{ALLOWED, AUTO, INVALID};
use crate::config::Config;
use crate::object::{Address, NAMESPACE, Reflectable};
use crate::permission::{Answer, Permission};
use crate::{chain, content};

/// A plan ends once its writes are this large, well below the host's limit. Those writes bring the next
/// reconcile, which goes on.
const PLAN_BYTES: usize = 4 << 20;
/// How many namespaces one event names.
const NAMED: usize = 5;

pub fn reconcile(source: &Reflectable, snapshot: &Snapshot<Config>, plan: &mut Plan) -> Result<()> {
    if !source.metadata.annotations.contains_key(ALLOWED) {
        return Ok(());
    }
    let permission = Permission::of(source);
    if !permission.mistakes.is_empty() {
        plan.warning(INVALID, permission.mistakes.join("; "));
    }
    if !permission.is_automatic() {
        return Ok(());
    }
    let obstacle = obstacle(source);
    if let Some(cause) = obstacle {
        plan.warning(
            "CannotMirror",
            format!("no automatic mirror is created, because {cause}: remove {AUTO}"),
        );
    }
    if chain::leads_back(source, snapshot)? {
        return Ok(());
    }

    let (mut taken, mut bytes) = (Vec::new(), 0);
    for namespace in targets(source, &permission, snapshot)? {
        let place = source.at(Address { namespace: &namespace, name: &source.metadata.name });
        match snapshot.get(place.clone())? {
            None if obstacle.is_some() => {}
            None => {
                let mirror = content::new_mirror(source, &namespace, snapshot.now());
                bytes += mirror.to_string().len();
                plan.apply(mirror).on_error(OnError::Continue);
            }
            Some(other) if other.source() != Some(source.address()) => taken.push(namespace),
            // A person's mirror follows the source by itself, and one that cannot be updated deletes itself.
            Some(mirror) if !mirror.is_automatic() || content::needs_replacing(source, &mirror) => {}
            Some(mirror) => {
                if let Some(patch) = content::update(source, &mirror, snapshot.now()) {
                    bytes += patch.to_string().len();
                    plan.patch(place, patch).if_unchanged().on_error(OnError::Continue);
                }
            }
        }
        if bytes >= PLAN_BYTES {
            return Ok(());
        }
    }
    if !taken.is_empty() {
        plan.warning("ErrResourceExists", name_is_taken(source, taken));
    }
    Ok(())
}

/// Why this source cannot create mirrors, whatever its annotations allow.
pub fn obstacle(source: &Reflectable) -> Option<&'static str> {
    if source.is_mirror() {
        Some("this object is a mirror itself")
    } else if source.r#type.as_deref() == Some("kubernetes.io/service-account-token") {
        Some("a Secret of this type must be in its ServiceAccount's namespace")
    } else {
        None
    }
}

/// The namespaces that should have an automatic mirror. They start after the last one that refused a
/// write, so that refusals cannot fill every plan of a large source.
fn targets(
    source: &Reflectable,
    permission: &Permission,
    snapshot: &Snapshot<Config>,
) -> Result<Vec<String>> {
    let namespaces = snapshot.list(NAMESPACE)?.into_iter().map(|namespace| namespace.metadata);
    let mut targets: Vec<String> = namespaces
        .filter(|it| it.name != source.namespace() && it.deletion_timestamp.is_none())
        .filter(|it| permission.allows_automatic(it) == Answer::Yes)
        .map(|it| it.name)
        .collect();
    if let Some(refused) = snapshot.failed_writes().pop().and_then(|write| write.namespace) {
        let done = targets.partition_point(|name| *name <= refused);
        targets.rotate_left(done);
    }
    Ok(targets)
}

fn name_is_taken(source: &Reflectable, mut namespaces: Vec<String>) -> String {
    namespaces.sort();
    let more = namespaces.len().saturating_sub(NAMED);
    namespaces.truncate(NAMED);
    let rest = if more > 0 { format!(" and {more} more") } else { String::new() };
    format!(
        "another {} has this name in {}{rest}, and is left alone: delete it to get a mirror there",
        source.kind,
        namespaces.join(", ")
    )
}
