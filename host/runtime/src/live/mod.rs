//! A call's inputs from the live cluster: the shared caches, the API server and named endpoints. The call
//! subscribes to changes before each read, so no change between the read and the subscription is missed.

mod access_review;
mod credentials;
mod endpoints;
mod inputs;
mod view;

pub use credentials::Credential;
pub use endpoints::Endpoints;
pub use inputs::Live;
pub use view::{Source, View, Wait};
