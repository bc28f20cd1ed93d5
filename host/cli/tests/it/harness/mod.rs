//! What the tests stand on: a real control plane, the real daemon and real compiled plugins.
//!
//! ```ignore
//! use crate::harness::*;
//!
//! #[test]
//! fn edited_child_is_repaired() {
//!     let world = World::new();
//!     let host = world.run_script(
//!         json!({"for": THING, "owns": [CONFIG_MAP]}),
//!         json!([{"child": config_map("${object.metadata.name}", json!({"size": "${object.spec.size}"}))}]),
//!     );
//!     world.create(&thing("a", json!({"size": "large"})));
//!     world.wait_for(CONFIG_MAP, "a");
//!
//!     world.patch(CONFIG_MAP, "a", json!({"data": {"size": "small"}}));
//!
//!     world.wait_for_field(CONFIG_MAP, "a", "/data/size", "large");
//!     host.assert_at_rest(THING, "a");
//!     assert_eq!(world.audit().writes_to("configmaps").len(), 2);
//! }
//! ```
//!
//! | to | see |
//! |---|---|
//! | get a namespace, a user and an API group | [`World`] |
//! | act on the cluster, and wait for objects, fields, conditions and warnings | [`Api`], which a world derefs to |
//! | start, reload, stop and observe the daemon | [`Host`], and `quiet.rs` for "nothing more happens" |
//! | get a plugin | [`Module`]; the script language is in `plugins/fixtures/script/src/lib.rs` |
//! | count what the server received | [`Audit`] |
//! | delay, refuse, hold or lose requests and watch events | [`Proxy`] |
//! | answer a plugin's `fetch`, or hold a reconcile in flight | [`Endpoint`] |
//! | serve webhooks, from one host or several | [`World::for_webhooks`], [`Host::serving_webhooks`] and [`Balancer`] |
//! | restart the API server or etcd | [`World::private`] and [`Plane`] |
//! | wait for anything else | [`eventually`]. A failing test prints its hosts' logs |
//!
//! The control plane collects garbage and empties deleted namespaces, and runs no other controller:
//! a test plays those itself, with [`Api::patch_status`].

// A toolbox: not every tool is in use at all times.
#![allow(dead_code, unused_imports)]

mod api;
mod audit;
mod balancer;
mod command;
mod compiled;
mod compilers;
mod endpoint;
mod folder;
mod host;
mod kinds;
mod log;
mod loopback;
mod metrics;
mod module;
mod plane;
mod proxy;
mod quiet;
mod samples;
mod selftest;
mod wait;
mod world;

pub use serde_json::{Value, json};
pub use tholepin_devkit::control_plane::Part;

pub use api::{Api, Refusal, Reply};
pub use audit::{Audit, Audited};
pub use balancer::Balancer;
pub use command::tholepin;
pub use endpoint::Endpoint;
pub use folder::{Folder, plugin_file};
pub use host::Host;
pub use kinds::*;
pub use loopback::plain_client;
pub use metrics::Metrics;
pub use module::{Module, repository, script_spec};
pub use plane::{ACCOUNTS, Plane};
pub use proxy::{Call, Exchange, Open, Proxy, Rule};
pub use samples::*;
pub use wait::{eventually, eventually_eq, eventually_within, patience};
pub use world::{World, kubeconfig};
