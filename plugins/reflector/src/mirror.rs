//! What an object does as a mirror: an automatic one goes with its permission, and a person's follows
//! its source and is never deleted.

use tholepin_sdk::prelude::*;

use crate::annotations::{ALLOWED, INVALID, REFLECTS};
use crate::config::Config;
use crate::object::{NAMESPACE, Reflectable};
use crate::permission::{Answer, Permission};
use crate::{chain, content};

pub fn reconcile(mirror: &Reflectable, snapshot: &Snapshot<Config>, plan: &mut Plan) -> Result<()> {
    let Some(address) = mirror.source() else {
        if mirror.is_mirror() {
            let given = mirror.annotation(REFLECTS);
            plan.warning(INVALID, format!("{REFLECTS} is {given:?}: name the source as NAMESPACE/NAME"));
        }
        return Ok(());
    };
    // A new namespace can reach its cache after the objects in it. Its arrival brings another reconcile.
    let Some(namespace) = snapshot.get(NAMESPACE.named(mirror.namespace()))? else { return Ok(()) };
    let source = snapshot.get(mirror.at(address))?;

    if mirror.is_automatic() {
        let must_go =
            source.is_none_or(|source| match Permission::of(&source).allows_automatic(&namespace.metadata) {
                Answer::No => true,
                Answer::Unknown => false,
                Answer::Yes => content::needs_replacing(&source, mirror) && is_replaced(&source, snapshot),
            });
        if must_go {
            plan.delete(mirror.reference()).if_unchanged();
        }
        return Ok(());
    }

    match source.filter(|source| Permission::of(source).allows(&namespace.metadata) == Answer::Yes) {
        Some(source) => follow(&source, mirror, snapshot, plan)?,
        // One message for both causes, so that a mirror does not reveal which Secrets another namespace has.
        None => plan.warning(
            "SourceUnavailable",
            format!(
                "{} does not exist, or does not allow mirrors in {}: check its {ALLOWED} annotations",
                mirror.at(address),
                mirror.namespace()
            ),
        ),
    }
    Ok(())
}

/// Whether the source would create a mirror again. If not, the old one is better than none.
fn is_replaced(source: &Reflectable, snapshot: &Snapshot<Config>) -> bool {
    crate::source::obstacle(source).is_none()
        && source.metadata.deletion_timestamp.is_none()
        && !snapshot.config().excludes(source.namespace())
}

fn follow(
    source: &Reflectable,
    mirror: &Reflectable,
    snapshot: &Snapshot<Config>,
    plan: &mut Plan,
) -> Result<()> {
    let name = source.reference();
    if chain::leads_back(mirror, snapshot)? {
        plan.warning(
            "ReflectionLoop",
            format!("{name} gets its data from this object: remove one {REFLECTS}"),
        );
    } else if content::is_frozen(source, mirror) {
        plan.warning(
            "MirrorImmutable",
            format!("it is immutable, so it cannot follow {name}: create it again without immutable"),
        );
    } else if let Some(patch) = content::update(source, mirror, snapshot.now()) {
        plan.patch(mirror.reference(), patch).if_unchanged();
    }
    Ok(())
}
