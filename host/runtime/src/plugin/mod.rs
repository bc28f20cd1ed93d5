//! One loaded plugin: its module and spec, its limits, its telemetry and its CRDs.

pub mod crd_conversion;
pub mod crds;
mod loaded;
mod prepared;
mod telemetry;

pub use loaded::LoadedPlugin;
pub use prepared::{LoadError, PreparedPlugin};
pub use telemetry::PLUGIN_TARGET;
