//! The plugin `reloader`, by itself and beside Stakater's Reloader.

mod behaviour;
mod edits;
mod objects;
mod original;
