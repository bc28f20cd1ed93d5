//! The plugin `trust-manager`. The default tests use a CRD of their own, and the long ones the original's.

mod behaviour;
mod bundles;
mod edits;
mod keystores;
mod original;
mod scale;
