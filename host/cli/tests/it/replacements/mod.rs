//! The plugins that replace controllers which clusters already run. The long tests compare each with
//! its original, which [`tholepin_devkit::originals`] builds and starts.

mod reflector;
mod reloader;
mod trust_manager;
