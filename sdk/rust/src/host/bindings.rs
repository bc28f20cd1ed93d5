//! The bindings to the contract, generated from its WIT.

#![allow(missing_docs)]

wit_bindgen::generate!({ world: "controller", path: "wit", pub_export_macro: true });
