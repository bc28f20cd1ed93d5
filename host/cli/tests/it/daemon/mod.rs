//! `tholepin run`, doing its main job.

mod app_service;
mod applier;
mod bad_input;
mod connecting;
mod crds;
mod gateway;
mod informers;
mod plugin_files;
mod probes;
mod queue;
mod reload;
mod sandbox;
mod shutdown;
mod swaps;
pub mod tunnels;
mod unread_log;
