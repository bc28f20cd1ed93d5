//! What an author in each language does, from a new plugin to its mistakes.

mod conformance;
mod go;
mod manual;
mod mistakes;
mod python;
mod rust;
mod typescript;
