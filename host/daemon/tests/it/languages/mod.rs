//! What an author in each language does, from a new plugin to its mistakes.

mod go;
mod python;
