//! What real clusters do to a host, and how it comes through.

mod kinds;
mod plugins;
mod server;
mod watches;
mod writes;
