//! Turns a plugin's file into a component, so that a language's stock compiler is all an author needs.
//!
//! A component passes unchanged. A core module is wrapped: with the world that it carries, or else
//! with this host's, and with the WASI preview 1 adapter if it imports that.

use std::borrow::Cow;

use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME as PREVIEW1, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
};
use wasmparser::{BinaryReaderError, Import, Parser, Payload};
use wit_component::{ComponentEncoder, StringEncoding};
use wit_parser::Resolve;

use crate::error::one_line;

pub(crate) const WIT: &str = include_str!("../../../wit/controller.wit");

/// The component for this file, or why it cannot be a plugin.
pub fn component(wasm: &[u8]) -> Result<Cow<'_, [u8]>, String> {
    let outline = Outline::of(wasm).map_err(|error| {
        format!("the module is cut short or damaged ({}): copy or build it again", one_line(error))
    })?;
    // The standard mangling of core exports puts a prefix before a bar.
    let exports = |wanted| outline.exports.iter().any(|name| name.rsplit('|').next() == Some(wanted));
    if let Some(missing) = ["describe", "reconcile"].into_iter().find(|name| !exports(*name)) {
        let hint = if exports("_start") {
            "it is a command; build it as a library, with a Tholepin SDK"
        } else {
            "build it with a Tholepin SDK"
        };
        return Err(format!("not a Tholepin plugin: it does not export `{missing}` ({hint})"));
    }
    if Parser::is_component(wasm) {
        return Ok(Cow::Borrowed(wasm));
    }
    if let Some((module, name)) = outline.foreign_import {
        return Err(one_line(format_args!(
            "the module imports `{name}` from {module}, which this host does not provide: remove the \
             dependency that needs it"
        )));
    }
    wrap(wasm, &outline).map(Cow::Owned).map_err(|error| {
        format!(
            "the module is damaged, or its SDK is newer than this host; build it again or upgrade the host: {}",
            one_line(error.root_cause())
        )
    })
}

fn wrap(wasm: &[u8], outline: &Outline) -> anyhow::Result<Vec<u8>> {
    let mut module = wasm.to_vec();
    if !outline.carries_world {
        let mut resolve = Resolve::default();
        let package = resolve.push_str("controller.wit", WIT)?;
        let exports = |interface: &str| outline.exports.iter().any(|name| name.starts_with(interface));
        let world = match () {
            () if exports("tholepin:controller/routing@") => "controller-with-direct-mode",
            () if exports("tholepin:controller/admission@") => "controller-with-webhooks",
            () => "controller",
        };
        let world = resolve.select_world(&[package], Some(world))?;
        // The contract only grows, so this one serves a module of an earlier version, which keeps its version.
        if let Some(version) = outline.contract_version.and_then(|text| text.parse().ok()) {
            let own = &mut resolve.packages[package].name.version;
            *own = own.take().min(Some(version));
        }
        wit_component::embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8, false)?;
    }
    let mut encoder = ComponentEncoder::default();
    encoder.module(&module)?;
    if outline.imports_preview1 {
        encoder.adapter(PREVIEW1, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER)?;
    }
    encoder.encode()
}

/// What the outermost module or component of a file declares.
#[derive(Default)]
struct Outline<'a> {
    exports: Vec<&'a str>,
    imports_preview1: bool,
    /// One that neither the contract nor WASI could satisfy.
    foreign_import: Option<(&'a str, &'a str)>,
    carries_world: bool,
    /// The version of the contract in the names of its imports.
    contract_version: Option<&'a str>,
}

impl<'a> Outline<'a> {
    fn of(wasm: &'a [u8]) -> Result<Self, BinaryReaderError> {
        let mut outline = Outline::default();
        let mut depth = 0_u32;
        for payload in Parser::new(0).parse_all(wasm) {
            match payload? {
                Payload::Version { .. } => depth += 1,
                Payload::End(_) => depth -= 1,
                _ if depth > 1 => {}
                Payload::ImportSection(section) => {
                    for import in section.into_imports() {
                        let Import { module, name, .. } = import?;
                        outline.imports_preview1 |= module == PREVIEW1;
                        if module.as_bytes().starts_with(PACKAGE) {
                            outline.contract_version = module.split_once('@').map(|(_, version)| version);
                        }
                        // The name of every interface has a colon.
                        if module != PREVIEW1
                            && !module.contains(':')
                            && !matches!(module, "cm32p2" | "$root")
                        {
                            outline.foreign_import.get_or_insert((module, name));
                        }
                    }
                }
                Payload::ExportSection(section) => {
                    for export in section {
                        outline.exports.push(export?.name);
                    }
                }
                Payload::ComponentExportSection(section) => {
                    for export in section {
                        outline.exports.push(export?.name.name);
                    }
                }
                Payload::CustomSection(section) => {
                    // Other libraries, such as WASI's bindings, leave sections of this name too.
                    outline.carries_world |= section.name().starts_with("component-type")
                        && section.data().windows(PACKAGE.len()).any(|window| window == PACKAGE);
                }
                _ => {}
            }
        }
        Ok(outline)
    }
}

const PACKAGE: &[u8] = b"tholepin:controller/";
