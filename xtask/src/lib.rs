//! What the tasks share with the integration tests and the benchmark: this repository's plugins, and
//! the servers and tools that they are tried with.

pub mod image;
pub mod neutron;
pub mod python;
pub mod repository;
