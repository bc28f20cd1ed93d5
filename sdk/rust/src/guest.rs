//! What a module's exports run. Only the expansion of `plugin!` calls it; `testing` is its native twin.

#![allow(missing_docs)]

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::config::read_config;
use crate::failure::{Failure, Result};
pub use crate::host::bindings;
use crate::host::{HostSnapshot, runtime};
use crate::json::encode;
use crate::plugin::Plugin;
use crate::snapshot::Snapshot;

pub fn describe<C: DeserializeOwned>(
    describe: impl FnOnce(&C) -> Result<Plugin<C>>,
    config: &str,
) -> Result<String, String> {
    runtime::install();
    let plugin = read_config(config).and_then(|config| describe(&config));
    plugin.map(|plugin| encode(&plugin)).map_err(|failure| failure.message)
}

pub fn reconcile<C: DeserializeOwned>(
    describe: impl FnOnce(&C) -> Result<Plugin<C>>,
    borrowed: &bindings::Snapshot,
) -> Result<bindings::Plan, bindings::Failure> {
    let plan = with_snapshot(describe, borrowed, |plugin, snapshot| {
        let index = borrowed.controller();
        snapshot.declared = Some(declared(&plugin.controllers, index, "controllers")?.kinds());
        plugin.handlers[index as usize].run(snapshot)
    })?;
    Ok(plan.host.finish(&plan.actions))
}

pub fn admit<C: DeserializeOwned>(
    describe: impl FnOnce(&C) -> Result<Plugin<C>>,
    request: String,
    borrowed: &bindings::Snapshot,
) -> Result<String, bindings::Failure> {
    with_snapshot(describe, borrowed, |plugin, snapshot| {
        (declared(&plugin.admission, borrowed.controller(), "webhooks")?.handler)(request, snapshot)
    })
}

pub fn convert<C: DeserializeOwned>(
    describe: impl FnOnce(&C) -> Result<Plugin<C>>,
    entry: u32,
    config: &str,
    objects: Vec<String>,
) -> Result<Vec<String>, String> {
    runtime::install();
    let run = || -> Result<_> {
        let plugin = describe(&read_config(config)?)?;
        let conversion = declared(&plugin.conversions, entry, "conversions")?;
        // Each object is freed once it is converted, so a long list is not held twice.
        objects.into_iter().map(|object| (conversion.handler)(&object)).collect()
    };
    run().map_err(|failure| failure.message)
}

fn with_snapshot<C: DeserializeOwned, T>(
    describe: impl FnOnce(&C) -> Result<Plugin<C>>,
    borrowed: &bindings::Snapshot,
    call: impl FnOnce(&Plugin<C>, &mut Snapshot<C>) -> Result<T>,
) -> Result<T, bindings::Failure> {
    runtime::install();
    let run = || {
        let config = read_config(&borrowed.config())?;
        let plugin = describe(&config)?;
        // SAFETY: handlers only borrow the snapshot, within this call.
        #[allow(unsafe_code)]
        let host = unsafe { HostSnapshot::borrowing(borrowed) };
        call(&plugin, &mut Snapshot { host, config, declared: None })
    };
    run().map_err(fail)
}

fn declared<'a, T>(entries: &'a [T], index: u32, plural: &str) -> Result<&'a T> {
    entries.get(index as usize).ok_or_else(|| {
        Failure::permanent(format!(
            "the plugin declared other {plural} at load: let them depend only on the config"
        ))
    })
}

fn fail(failure: Failure) -> bindings::Failure {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Options {
        #[serde(skip_serializing_if = "Option::is_none")]
        reason: Option<String>,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        permanent: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        retry_after_ms: Option<u64>,
    }
    let Failure { message, reason, permanent, retry_after } = failure;
    let options =
        Options { reason, permanent, retry_after_ms: retry_after.map(crate::failure::milliseconds) };
    bindings::Failure::new(&message, &encode(&options))
}
