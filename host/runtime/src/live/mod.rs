//! A call's inputs from the live world: the shared caches, the API server and named endpoints.
//! Each read is subscribed to before it is made, so no change can slip between the two.

mod access_review;
mod credentials;
mod endpoints;
mod inputs;
mod view;

pub use credentials::Credential;
pub use endpoints::Endpoints;
pub use inputs::Live;
pub use view::{Source, View, Wait};
