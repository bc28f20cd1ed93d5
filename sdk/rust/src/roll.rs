//! Replaces outdated children one at a time, and never takes a ready one down while another is down.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::action::{ChildOptions, Method};
use crate::failure::Result;
use crate::json::{Header, encode};
use crate::kind::{Kind, Reference};
use crate::mistakes::Use;
use crate::object::decode_object;
use crate::plan::Plan;
use crate::snapshot::Snapshot;

/// How a wanted child that exists is doing.
struct Standing {
    outdated: bool,
    ready: bool,
    terminating: bool,
}

impl Plan {
    /// Wants all of these children, and brings the outdated ones up to date one at a time.
    /// Returns whether all are current and ready.
    ///
    /// A missing or current child gets [`child`](Self::child). So does one outdated child: an unready
    /// one first, or else the first, provided that all exist, are ready and none is terminating.
    /// The rest get [`keep`](Self::keep). Add [`prune`](Self::prune) for those no longer wanted.
    #[track_caller]
    pub fn roll<C, T: DeserializeOwned>(
        &mut self,
        snapshot: &Snapshot<C>,
        wanted: impl IntoIterator<Item: Serialize>,
        ready: impl Fn(&T) -> bool,
        options: impl Into<ChildOptions>,
    ) -> Result<bool> {
        let options = options.into();
        let home = Header::of(&snapshot.host.object()).metadata.namespace;
        let mut existing: Vec<(Kind, Vec<(Header, String)>)> = vec![];
        let mut members = vec![];
        for object in wanted {
            let text = encode(&object);
            let reference = Reference::of_text(&text);
            let kind = reference.kind();
            snapshot.note_use(Use::Owns, kind);
            let index = existing.iter().position(|(known, _)| known == kind).unwrap_or_else(|| {
                let children = snapshot.host.children(kind).into_iter();
                existing.push((kind.clone(), children.map(|text| (Header::of(&text), text)).collect()));
                existing.len() - 1
            });
            let namespace = reference.namespace().or(home.as_deref());
            let current = existing[index].1.iter().find(|(Header { metadata, .. }, _)| {
                metadata.name.as_deref() == Some(reference.name())
                    && metadata.namespace.as_deref().is_none_or(|found| Some(found) == namespace)
            });
            let standing = match current {
                Some((header, current)) => Some(Standing {
                    outdated: snapshot.host.outdated(&text, options),
                    ready: ready(&decode_object(current)?),
                    terminating: header.metadata.deletion_timestamp.is_some(),
                }),
                None => None,
            };
            members.push((text, reference, standing));
        }

        let standings = || members.iter().map(|(_, _, standing)| standing.as_ref());
        let settled = standings().all(|child| child.is_some_and(|child| child.ready && !child.terminating));
        let first_outdated = standings().position(|child| child.is_some_and(|child| child.outdated));
        let turn = standings()
            .position(|child| child.is_some_and(|child| child.outdated && !child.ready))
            .or(first_outdated.filter(|_| settled));

        for (index, (text, reference, standing)) in members.into_iter().enumerate() {
            if standing.is_some_and(|child| child.outdated) && turn != Some(index) {
                self.keep(reference);
            } else {
                *self.push(Method::Child, text) = options.to_options();
            }
        }
        Ok(settled && first_outdated.is_none())
    }
}
