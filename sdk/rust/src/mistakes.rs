//! Names the place in the author's code that uses an undeclared kind. The host refuses that use, but knows no place.

use std::panic::Location;

use crate::action::{Action, Method};
use crate::json::Header;
use crate::pattern::Kinds;

/// What a kind is used or declared for. Each includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Use {
    Reads,
    Writes,
    Owns,
}

/// The kinds that a controller declares.
pub(crate) struct Declared(pub Vec<(Use, Kinds)>);

impl Declared {
    /// The line for the log, unless the kind is declared for `used`. Whether a pattern covers it is left to the host.
    pub fn complaint(&self, used: Use, api_version: &str, name: &str, place: &Location) -> Option<String> {
        let allows = |(declared, kinds): &(Use, Kinds)| match kinds {
            _ if *declared < used => false,
            Kinds::One(kind) => kind.api_version() == api_version && kind.name() == name,
            Kinds::Matching(_) => true,
        };
        if api_version.is_empty() || self.0.iter().any(allows) {
            return None;
        }
        let method = ["reads", "writes", "owns"][used as usize];
        Some(format!(
            "probable mistake at {}:{}: {name} is not declared for this: add .{method}({name}::kind()) to the Controller",
            place.file(),
            place.line()
        ))
    }

    pub fn complaint_about(&self, action: &Action) -> Option<String> {
        let used = match action.method {
            Method::Child | Method::Create | Method::Keep | Method::Prune | Method::Orphan => Use::Owns,
            Method::Apply | Method::Unapply | Method::Patch { .. } | Method::Delete | Method::Evict => {
                Use::Writes
            }
            _ => return None,
        };
        let Header { api_version, kind, .. } = Header::of(&action.subject);
        self.complaint(used, &api_version, &kind, action.place)
    }
}
