//! A call's inputs from the live cluster: the shared caches, the API server and named endpoints. The call
//! subscribes to changes before each read, so no change between the read and the subscription is missed.

mod access_review;
mod allow_list;
mod credentials;
mod endpoints;
mod indexes;
mod inputs;
mod on_demand;
mod source;
mod view;
mod views;

pub use allow_list::AllowList;
pub use credentials::Credential;
pub use endpoints::Endpoints;
pub use inputs::Live;
pub use on_demand::Users;
pub use source::{Caches, Source, StandIn, StandIns, Wait};
pub use view::View;
pub use views::Views;
