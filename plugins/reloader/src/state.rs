//! The state of a namespace: for each workload, the version of each source that it last started with.
//!
//! A pod template cannot hold that, since a write there is a restart. A workload's annotations could, but
//! that would cost a write for each workload, and a rollback would bring old values back. So one object in
//! each namespace holds it.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use tholepin_sdk::prelude::*;
use tholepin_sdk::serde_json;

use crate::config::Config;
use crate::source::{Source, SourceKind, SourceName, sha1};

const KEY: &str = "workloads.v1";
const LABEL: &str = "reloader.tholepin.dev/state";
const SECRET_TYPE: &str = "reloader.tholepin.dev/state";

/// A short hash, so that the state of a large namespace fits in one object.
pub fn fingerprint(text: &str) -> String {
    sha1(text)[..12].to_owned()
}

/// A version of a source. It is stored as a list, for the same reason.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(from = "(String, String, bool)", into = "(String, String, bool)")]
pub struct Version {
    pub uid: String,
    pub data: String,
    /// Whether its annotations allowed a restart. They cannot be read once it is deleted.
    pub allowed: bool,
}

impl Version {
    pub fn of(source: &Source, allowed: bool) -> Self {
        let (uid, data) = (fingerprint(&source.uid), fingerprint(&source.hash));
        Self { uid, data, allowed }
    }
}

impl From<(String, String, bool)> for Version {
    fn from((uid, data, allowed): (String, String, bool)) -> Self {
        Self { uid, data, allowed }
    }
}

impl From<Version> for (String, String, bool) {
    fn from(version: Version) -> Self {
        (version.uid, version.data, version.allowed)
    }
}

/// The state of one workload. Its texts are fingerprints.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub uid: String,
    /// The settings that chose `sources`.
    pub scope: String,
    /// The mark that the pod template had, with the strategy `annotations`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub annotation: Option<String>,
    /// By `KIND/NAME`. A source that is in use and does not exist has no version.
    pub sources: BTreeMap<String, Option<Version>>,
}

impl Record {
    pub fn source_names(&self) -> Vec<SourceName> {
        let parse = |key: &String| {
            let (kind, name) = key.split_once('/')?;
            let kind =
                [SourceKind::ConfigMap, SourceKind::Secret].into_iter().find(|it| it.name() == kind)?;
            Some(SourceName { kind, name: name.to_owned() })
        };
        self.sources.keys().filter_map(parse).collect()
    }
}

/// Records by the workload's `KIND/NAME`.
pub type Records = BTreeMap<String, Record>;

#[derive(Deserialize)]
struct Stored {
    #[serde(default)]
    metadata: Labelled,
    #[serde(default)]
    data: BTreeMap<String, Option<String>>,
}

#[derive(Default, Deserialize)]
struct Labelled {
    #[serde(default)]
    labels: BTreeMap<String, String>,
}

/// A state that is missing or damaged reads as empty, which restarts nothing.
pub fn load(snapshot: &Snapshot<Config>, namespace: &str) -> Result<Records> {
    let config = snapshot.config();
    let (kind, name) = (config.state_kind(), &config.state_name);
    let reference = kind.kind().read_as::<Stored>().named(name).in_namespace(namespace);
    let Some(mut stored) = snapshot.get(reference)? else { return Ok(Records::new()) };
    let object = format!("{} {namespace}/{name}", kind.name());
    if !stored.metadata.labels.contains_key(LABEL) && !stored.data.contains_key(KEY) {
        let message = format!(
            "{object} is not this plugin's state, so no workload in its namespace is restarted: \
             delete it, or set another stateName in the config"
        );
        return Err(Failure::permanent(message).reason("StateNameTaken"));
    }
    let text = stored.data.remove(KEY).flatten().unwrap_or_default();
    let bytes = match kind {
        SourceKind::ConfigMap => text.into_bytes(),
        SourceKind::Secret => BASE64_STANDARD.decode(text).unwrap_or_default(),
    };
    Ok(serde_json::from_slice(&bytes).unwrap_or_else(|_| {
        warn!(
            "{object} is damaged, so the ConfigMaps and Secrets count as unchanged, and it is written anew"
        );
        Records::new()
    }))
}

pub fn save(records: &Records, namespace: &str, config: &Config, plan: &mut Plan) -> Result<()> {
    let text = serde_json::to_string(records)?;
    let mut object = match config.state_kind() {
        SourceKind::ConfigMap => json!({"data": {KEY: text}}),
        SourceKind::Secret => json!({"type": SECRET_TYPE, "data": {KEY: BASE64_STANDARD.encode(text)}}),
    };
    object["apiVersion"] = "v1".into();
    object["kind"] = config.state_kind().name().into();
    object["metadata"] = json!({
        "name": config.state_name,
        "namespace": namespace,
        "labels": {LABEL: "true"},
        // Reloader may still run during a switch, and a workload's pattern may match this name.
        "annotations": {&config.ignore_annotation: "true"},
    });
    plan.apply(object);
    Ok(())
}
