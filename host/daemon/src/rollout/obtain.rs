//! Gets a module's bytes: from a file, a registry or the state folder. Any signature that is asked for is checked here.

use std::path::Path;

use anyhow::{Context, ensure};
use bytes::Bytes;
use serde_json::json;
use tholepin_model::spec::Spec;
use tholepin_model::{document, fields};
use tholepin_runtime::files::read_up_to;
use tholepin_sandbox::limits::MODULE_BYTES;

use super::room::Room;
use crate::desired::{DesiredPlugin, DesiredVersion, ModuleAt};
use crate::host::Host;
use crate::record::{Pin, Record, digest_of};
use crate::registry;
use crate::signature::Signature;

async fn room_for(path: &Path) -> Room {
    Room::for_module(tokio::fs::metadata(path).await.map_or(0, |file| file.len())).await
}

async fn read(path: &Path) -> anyhow::Result<Bytes> {
    let (room, path) = (room_for(path).await, path.to_owned());
    let bytes = tokio::task::spawn_blocking(move || read_up_to(&path, MODULE_BYTES)).await?;
    bytes.map(|bytes| room.fill(bytes.into())).context("cannot read the module")
}

/// The module at `path`. Its signature is in the bundle beside it.
async fn read_verified(host: &Host, spec: &Spec, path: &Path) -> anyhow::Result<Bytes> {
    let (module, own_keys) = (read(path).await?, registry::own_keys(host, spec).await?);
    if own_keys.is_empty() && host.required_keys.is_empty() {
        return Ok(module);
    }
    let bundle = path.with_added_extension("bundle");
    let how =
        format!("sign it with `cosign sign-blob --key KEY --bundle {} {}`", bundle.display(), path.display());
    tokio::task::block_in_place(|| {
        let text =
            read_up_to(&bundle, document::MAX_BYTES).ok().and_then(|bytes| document::decode(&bytes).ok());
        let signatures = Vec::from_iter(text.and_then(|text| Signature::of_file(&text, &module)));
        own_keys.signer(&signatures, &how)?;
        let signer = host.required_keys.signer(&signatures, &how)?;
        signer.inspect(|key| host.last_good.note_signature(&digest_of(&module), key));
        Ok(module.clone())
    })
}

fn resolved_for(spec: &Spec, desired: &DesiredPlugin) -> String {
    hex::encode(&fields::digest(&json!([spec, desired.revision.reconcile_at]))[..16])
}

/// The digest that `last_good` has for the reference of `spec`, unless its tag is to be resolved again. A
/// tag is resolved again after a change to `module`, `config` or `reconcile-at`.
pub fn pin<'a>(desired: &DesiredPlugin, spec: &Spec, last_good: &'a Record) -> Option<&'a Pin> {
    let (old, by_digest) = (&last_good.spec, spec.module.oci.as_ref()?.contains('@'));
    let is_unchanged =
        |pin: &Pin| old.config == spec.config && pin.resolved_for == resolved_for(old, desired);
    last_good.pin.as_ref().filter(|pin| old.module == spec.module && (by_digest || is_unchanged(pin)))
}

/// The module that `wanted` names, and the record that it would have as the last good one.
pub async fn for_desired(
    host: &Host,
    name: &str,
    desired: &DesiredPlugin,
    wanted: &DesiredVersion,
    last_good: Option<&Record>,
) -> anyhow::Result<(Record, Bytes)> {
    let spec = &wanted.spec;
    let reference = match &wanted.module {
        ModuleAt::Registry(reference) => reference,
        ModuleAt::File { path, .. } => {
            let bytes = read_verified(host, spec, path).await?;
            return Ok((Record::new(&desired.origin, &digest_of(&bytes), spec), bytes));
        }
    };
    let (reference, bytes) = match last_good.and_then(|old| Some((old, pin(desired, spec, old)?))) {
        Some((old, pin)) => (pin.reference.clone(), recorded(host, name, old).await?),
        None => registry::pull(host, name, spec, reference).await?,
    };
    let mut record = Record::new(&desired.origin, &digest_of(&bytes), spec);
    record.pin = Some(Pin { reference, resolved_for: resolved_for(spec, desired) });
    Ok((record, bytes))
}

/// The very module that `record` names: from the state folder, or else from where it once came.
pub async fn recorded(host: &Host, name: &str, record: &Record) -> anyhow::Result<Bytes> {
    let room = room_for(&host.last_good.module_path(&record.digest)).await;
    let keys = &host.required_keys;
    let is_trusted =
        keys.is_empty() || keys.fingerprints().any(|key| host.last_good.has_signature(&record.digest, &key));
    if let Some(bytes) =
        tokio::task::block_in_place(|| host.last_good.module(&record.digest)).filter(|_| is_trusted)
    {
        return Ok(room.fill(bytes));
    }
    drop(room);
    let spec = &record.spec;
    let lost = match is_trusted {
        true => "its module is missing from the state folder, or damaged",
        false => "its module is not known to be signed by a key in --require-signed",
    };
    let bytes =
        match (&record.pin, spec.module.file.as_deref().map(Path::new).filter(|path| path.is_absolute())) {
            (Some(pin), _) => registry::pull(host, name, spec, &pin.reference).await?.1,
            (None, path) => read_verified(host, spec, path.context(lost)?).await.context(lost)?,
        };
    ensure!(
        digest_of(&bytes) == record.digest,
        "{lost}, and its source no longer has the digest {}",
        record.digest
    );
    Ok(bytes)
}
