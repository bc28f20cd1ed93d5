//! Finds the object that an action names.

use std::sync::Arc;

use crate::failure::Failure;
use crate::manifest::Cache;
use crate::object::{Key, Object, Reference};
use crate::reads::{Place, Reads};

/// Where a reference points. None if its kind is optional and does not exist.
pub(super) fn locate<'a>(
    reads: &'a Reads,
    target: &Reference,
    child: bool,
) -> Result<Option<Place<'a>>, Failure> {
    let kind = target.to_kind();
    let refuse = |cause: String| {
        let key = Key::new(target.namespace.as_deref(), &target.name).to_string();
        Failure::invalid_plan(format!("cannot write {kind} {}: {cause}", crate::text::shorten(&key, 320)))
    };
    let access = if child { reads.owned(&kind) } else { reads.declared(&kind, "writes") }.map_err(refuse)?;
    let Some(resource) = reads.inputs.resource(&kind)? else { return Ok(None) };
    let key = reads.key(&resource, target.namespace.as_deref(), &target.name).map_err(refuse)?;
    Ok(Some(Place { access, resource, key }))
}

/// The current state of the object that a write targets. It comes from the cache, unless the cache's
/// selector may hide the object, or the cache holds only metadata and the `whole` object is needed.
pub(super) async fn current_for_write(
    reads: &Reads,
    place: &Place<'_>,
    whole: bool,
) -> Result<Option<Arc<Object>>, Failure> {
    match reads.get(place, false).await? {
        None if !place.access.selector.is_empty() => reads.get(place, true).await,
        Some(_) if whole && place.access.cache == Cache::Metadata => reads.get(place, true).await,
        cached => Ok(cached),
    }
}
