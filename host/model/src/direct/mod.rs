//! Direct mode, in which a controller sends its own requests during a call and uses the API server's replies.

mod rehearsal;
pub(crate) mod request;
mod routing;
pub(crate) mod written;

pub use rehearsal::Rehearsal;
pub use request::{ApiReply, ApiRequest, ApiVerb, PatchFormat};
pub use routing::{RoutedChange, RoutedKey};
pub use written::{DirectEvent, DirectWrite, placeholder};
