//! The Go programs that the plugins `reloader` and `trust-manager` replace, for the tests and the
//! benchmark that compare the two. Each is fetched at a pinned version and built once, in the tools' cache.
//!
//! ```no_run
//! # use tholepin_devkit::{control_plane::{ControlPlane, Options, User}, originals::{self, Original}};
//! # fn main() -> anyhow::Result<()> {
//! let plane = ControlPlane::start(&Options::default())?;
//! // The audit log tells the requests of this user from those of a host.
//! let kubeconfig = plane.kubeconfig(&plane.certificate(&User::admin("original"))?)?;
//!
//! let reloader = Original::Reloader.start(&plane, &kubeconfig, &["--reload-strategy=annotations"])?;
//!
//! originals::apply_bundle_definition(&plane)?;
//! let trust = Original::TrustManager.start(&plane, &kubeconfig, &["--trust-namespace=default"])?;
//! trust.register_webhook(&plane)?;
//! # Ok(()) }
//! ```
//!
//! Both act on the whole cluster, so give them a control plane of their own. Dropping a [`Running`] kills
//! it. Its webhook stays registered, and refuses every Bundle, until [`unregister_webhook`].
//!
//! As released, both listen on every interface, and Reloader on a fixed port. The build changes those
//! addresses to loopback, and nothing else.

mod bundles;
mod program;
mod running;

pub use self::{
    bundles::{apply_bundle_definition, unregister_webhook},
    program::Original,
    running::Running,
};
