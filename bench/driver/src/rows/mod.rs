//! The rows of the benchmark, in the order in which they run.

mod admission;
mod busy;
mod call;
mod ceiling;
mod compile;
mod converge;
mod conversion;
mod density;
mod edit;
mod idle;
mod kinds;
mod neighbours;
mod pods;
mod replacements;
mod saving;
mod scale;
mod sizes;
mod wrapped;

use anyhow::Result;

use crate::{bench::Bench, figures::Figures};

pub struct Row {
    pub name: &'static str,
    pub about: &'static str,
    /// What it recorded before an error is kept.
    pub run: fn(&Bench, &mut Figures) -> Result<()>,
}

pub const ALL: &[Row] = &[
    Row { name: "density", about: "The memory of many controllers", run: density::run },
    Row { name: "busy", about: "Many controllers that each get an edit every few seconds", run: busy::run },
    Row {
        name: "converge",
        about: "New objects until all have converged, then a restart",
        run: converge::run,
    },
    Row { name: "edit", about: "One edit, quiet and behind a start-up backlog", run: edit::run },
    Row { name: "neighbours", about: "One edit, beside ten plugins that misbehave", run: neighbours::run },
    Row { name: "kinds", about: "The janitor on many kinds", run: kinds::run },
    Row {
        name: "admission",
        about: "Admission webhooks, idle and while objects converge",
        run: admission::run,
    },
    Row { name: "conversion", about: "A list that a conversion webhook converts", run: conversion::run },
    Row {
        name: "replacements",
        about: "One host in place of Reloader, reflector and trust-manager",
        run: replacements::run,
    },
    Row {
        name: "wrapped",
        about: "A controller-runtime Reconciler as a plugin, and natively",
        run: wrapped::run,
    },
    Row {
        name: "ceiling",
        about: "Objects a second and CPU for each, on a replayed server",
        run: ceiling::run,
    },
    Row { name: "pods", about: "A full cache of pods, at rest and at the peak of a relist", run: pods::run },
    Row { name: "call", about: "One call of a Rust plugin, beside bare wasmtime", run: call::run },
    Row { name: "saving", about: "From a save under `tholepin dev` to its reconcile", run: saving::run },
    Row { name: "compile", about: "Compiling ahead the modules of `idle` and `scale`", run: compile::run },
    Row { name: "idle", about: "Each further idle plugin, and one call, in each language", run: idle::run },
    Row { name: "scale", about: "Ten and a hundred times the objects and the plugins", run: scale::run },
    Row {
        name: "sizes",
        about: "One call with ten times the plan, list, child or manifest",
        run: sizes::run,
    },
];
