//! The bindings to the contract, generated from its WIT.

#![allow(missing_docs)]

wit_bindgen::generate!({ world: "controller-with-webhooks", path: "wit", pub_export_macro: true });
