//! The replayed server's kinds, objects and history. An object is kept as the text that is served.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::time::Instant;

use bytes::Bytes;
use serde_json::Value;
use tokio::sync::watch;

/// The bytes that a watch sends at once, when it has that many.
const CHUNK: usize = 64 << 10;

/// The objects of one kind.
pub struct Collection {
    pub api_version: String,
    pub kind: String,
    pub plural: String,
    pub namespaced: bool,
    /// What a built-in kind's objects begin with, except in a list. Empty for a custom kind.
    type_members: String,
    /// By `NAMESPACE/NAME`.
    objects: BTreeMap<String, Bytes>,
    /// Each change since `oldest`: its version, its type and the object.
    history: Vec<(u64, &'static str, Bytes)>,
    /// A watch from before this version gets 410.
    oldest: u64,
    pub changed: watch::Sender<()>,
}

impl Collection {
    pub fn get(&self, key: &str) -> Option<Value> {
        let mut text = Vec::new();
        self.write_whole(self.objects.get(key)?, &mut text);
        serde_json::from_slice(&text).ok()
    }

    pub fn len(&self) -> usize {
        self.objects.len()
    }

    /// The objects whose keys come after `key`.
    pub fn after(&self, key: &str) -> impl Iterator<Item = (&String, &Bytes)> {
        self.objects.range::<str, _>((Bound::Excluded(key), Bound::Unbounded))
    }

    /// Adds an object with its `kind` and `apiVersion`.
    pub fn write_whole(&self, object: &[u8], out: &mut Vec<u8>) {
        out.push(b'{');
        out.extend_from_slice(self.type_members.as_bytes());
        out.extend_from_slice(&object[1..]);
    }

    /// Adds the watch's lines for `events` until a chunk is full, and says how many that took.
    pub fn write_events<'a>(
        &self,
        events: impl Iterator<Item = (&'a str, &'a Bytes)>,
        out: &mut Vec<u8>,
    ) -> usize {
        let mut count = 0;
        for (change, object) in events {
            [r#"{"type":""#, change, r#"","object":"#]
                .iter()
                .for_each(|part| out.extend_from_slice(part.as_bytes()));
            self.write_whole(object, out);
            out.extend_from_slice(b"}\n");
            count += 1;
            if out.len() >= CHUNK {
                break;
            }
        }
        count
    }

    /// The changes after `version`. None if they are no longer known.
    pub fn since(&self, version: u64) -> Option<&[(u64, &'static str, Bytes)]> {
        let first = self.history.partition_point(|(at, ..)| *at <= version);
        (version >= self.oldest).then(|| &self.history[first..])
    }
}

/// What clients have done so far.
#[derive(Clone, Debug, Default)]
pub struct Traffic {
    /// Applies, whatever came of them.
    pub writes: usize,
    /// Objects that they created.
    pub created: usize,
    /// Objects that they gave their first status.
    pub first_statuses: usize,
    /// When the last of those two happened.
    pub last_progress: Option<Instant>,
    /// Lists, paged or streamed, that were served to their end.
    pub lists: usize,
    /// The first request that this server cannot answer as a real one would.
    pub unserved: Option<String>,
}

pub struct Store {
    /// The latest resource version.
    pub version: u64,
    pub collections: Vec<Collection>,
    /// Places in `collections`, by API version and plural.
    places: BTreeMap<String, BTreeMap<String, usize>>,
    pub traffic: Traffic,
}

pub const DEFINITIONS: (&str, &str) = ("apiextensions.k8s.io/v1", "customresourcedefinitions");

impl Store {
    pub fn new() -> Store {
        // Above the version "1" with which a client asks that an object be new.
        let mut store = Store {
            version: 1000,
            collections: Vec::new(),
            places: BTreeMap::new(),
            traffic: Traffic::default(),
        };
        for (api_version, plural, kind, namespaced) in [
            ("v1", "pods", "Pod", true),
            ("apps/v1", "deployments", "Deployment", true),
            (DEFINITIONS.0, DEFINITIONS.1, "CustomResourceDefinition", false),
        ] {
            let type_members = format!(r#""kind":"{kind}","apiVersion":"{api_version}","#);
            store.serve(api_version, plural, kind, namespaced, type_members);
        }
        store
    }

    fn serve(&mut self, api_version: &str, plural: &str, kind: &str, namespaced: bool, type_members: String) {
        if self.place(api_version, plural).is_some() {
            return;
        }
        self.places.entry(api_version.into()).or_default().insert(plural.into(), self.collections.len());
        self.collections.push(Collection {
            api_version: api_version.into(),
            kind: kind.into(),
            plural: plural.into(),
            namespaced,
            type_members,
            objects: BTreeMap::new(),
            history: Vec::new(),
            oldest: 0,
            changed: watch::Sender::new(()),
        });
    }

    /// Starts to serve the kind that a CRD defines.
    pub fn define(&mut self, crd: &Value) {
        let spec = &crd["spec"];
        let text = |pointer| spec.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        let api_version = format!("{}/{}", text("/group"), text("/versions/0/name"));
        self.serve(
            &api_version,
            text("/names/plural"),
            text("/names/kind"),
            spec["scope"] == "Namespaced",
            String::new(),
        );
    }

    pub fn place(&self, api_version: &str, plural: &str) -> Option<usize> {
        self.places.get(api_version)?.get(plural).copied()
    }

    pub fn api_versions(&self) -> impl Iterator<Item = &str> {
        self.places.keys().map(String::as_str)
    }

    pub fn of_version(&self, api_version: &str) -> impl Iterator<Item = &Collection> {
        self.places
            .get(api_version)
            .into_iter()
            .flat_map(BTreeMap::values)
            .map(|&place| &self.collections[place])
    }

    /// Stores `object` under the next version, tells the watches, and gives its text.
    pub fn put(&mut self, place: usize, mut object: Value) -> Bytes {
        self.version += 1;
        let collection = &mut self.collections[place];
        object["metadata"]["resourceVersion"] = self.version.to_string().into();
        if let (Value::Object(members), false) = (&mut object, collection.type_members.is_empty()) {
            members.retain(|name, _| name != "kind" && name != "apiVersion");
        }
        let text = Bytes::from(object.to_string().into_bytes().into_boxed_slice());
        let name = |field| object["metadata"][field].as_str().unwrap_or_default();
        let old = collection.objects.insert(format!("{}/{}", name("namespace"), name("name")), text.clone());
        collection.history.push((
            self.version,
            if old.is_some() { "MODIFIED" } else { "ADDED" },
            text.clone(),
        ));
        collection.changed.send_replace(());
        text
    }

    /// Forgets a kind's history, so that each of its watches ends with 410.
    pub fn compact(&mut self, place: usize) {
        self.version += 1;
        let collection = &mut self.collections[place];
        (collection.history, collection.oldest) = (Vec::new(), self.version);
        collection.changed.send_replace(());
    }
}
