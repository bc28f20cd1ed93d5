//! Kubernetes objects as the host keeps them: JSON text and a small header, never a tree. Guests
//! want the text, and trees are where a controller's memory goes.

mod kind;
mod managers;
mod members;
mod outline;
mod parsed;
mod selector;

pub use kind::{Key, Kind, Reference, Resource};
pub use managers::{Manager, Managers};
pub(crate) use outline::{Json, Outline};
pub use parsed::{Object, Owner};
pub use selector::{FieldSelector, Query, Selector};
