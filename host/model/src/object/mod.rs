//! Kubernetes objects as the host caches them: JSON text and a small header, never a parsed tree. Plugins
//! need the text, and parsed trees would take most of a controller's memory.

mod kind;
mod managers;
mod members;
mod outline;
mod parsed;
mod repeated;
mod selector;

pub use kind::{Key, Kind, Reference, Resource};
pub use managers::{Manager, Managers};
pub(crate) use outline::{Json, Outline};
pub use parsed::{Embedded, Object, Owner};
pub use selector::{AnySelector, FieldSelector, IndexMatch, Query, Selector};
