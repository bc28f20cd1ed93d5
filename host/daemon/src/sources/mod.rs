//! Where plugins come from: the plugins folder, and the `Plugin` objects of the cluster.

pub mod cluster;
pub(crate) mod folder;
pub(crate) mod folder_watch;
