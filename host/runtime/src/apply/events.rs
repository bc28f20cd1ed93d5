//! Records Kubernetes Events on one object. A repeated Event raises the count of the first, even after a
//! restart. Events are best effort: they are dropped when over the rate limit, and never fail a reconcile.

use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tholepin_cluster::{Answer, Error, Mode};
use tholepin_model::object::{Key, Kind, Object, Resource};
use tholepin_model::plan::{Event, EventType, Operation, PatchType, Write};
use tholepin_model::spec::LogLevel;
use tholepin_model::{names, singleton, text};

use crate::plugin::LoadedPlugin;

/// The burst of Events allowed for one object. After that it gets one per [`REFILL`].
const BURST: u32 = 25;
const REFILL: Duration = Duration::from_secs(30);
/// How many different events of one object have their counts remembered.
const REMEMBERED: usize = 16;
/// The most that the API server takes in an event's message.
const MAX_MESSAGE_BYTES: usize = 1024;

static EVENTS: LazyLock<Arc<Resource>> = LazyLock::new(|| {
    Arc::new(Resource {
        kind: Kind::new("v1", "Event"),
        plural: "events".into(),
        namespaced: true,
        has_status: false,
    })
});

struct Known {
    id: [u8; 8],
    /// The count on the server, or 0 if none is known to be there.
    stored: u64,
    /// Repeats that have not been sent to the server yet.
    unsent: u64,
}

/// The events that one object has had.
#[derive(Default)]
pub struct EventLog {
    known: Vec<Known>,
    /// When the object's full burst is available again.
    rested_at: Option<Instant>,
}

impl EventLog {
    /// Whether the object has had no event.
    pub fn is_empty(&self) -> bool {
        self.known.is_empty() && self.rested_at.is_none()
    }

    fn take_from_budget(&mut self) -> bool {
        let now = Instant::now();
        let rested_at = self.rested_at.map_or(now, |moment| moment.max(now)) + REFILL;
        let allowed = rested_at - now <= REFILL * BURST;
        if allowed {
            self.rested_at = Some(rested_at);
        }
        allowed
    }

    /// Records `event` on `object`, or in the log for a controller that has no object.
    pub async fn record(&mut self, plugin: &LoadedPlugin, object: &Object, event: &Event) {
        if singleton::is(object) {
            let level = if event.severity == EventType::Warning { LogLevel::Warn } else { LogLevel::Info };
            if self.take_from_budget() {
                plugin.telemetry.log(level, format_args!("{}: {}", event.reason, event.message));
            }
            return;
        }
        let digest = Sha256::digest(json!([plugin.name, object.uid(), event]).to_string());
        let id = std::array::from_fn(|index| digest[index]);
        let index = self.known.iter().position(|known| known.id == id);
        let mut known = index.map_or(Known { id, stored: 0, unsent: 0 }, |index| self.known.remove(index));
        known.unsent += 1;
        if self.take_from_budget() && plugin.throttle.may_record_event() {
            match send(plugin, object, event, &known).await {
                Ok(stored) => (known.stored, known.unsent) = (stored, 0),
                Err(error) => tracing::debug!(%error, reason = event.reason, "cannot record an event"),
            }
        }
        self.known.truncate(REMEMBERED - 1);
        self.known.insert(0, known);
    }
}

/// Adds the unsent repeats to the server's Event, and returns its count.
async fn send(plugin: &LoadedPlugin, object: &Object, event: &Event, known: &Known) -> Result<u64, Error> {
    // An Event's name is a DNS name, and not every object's is.
    let prefix = Some(&*object.key().name).filter(|name| name.len() < 200 && names::is_dns_subdomain(name));
    let name = format!("{}.{}", prefix.unwrap_or("object"), hex::encode(known.id));
    let key = Key::new(Some(object.key().namespace().unwrap_or("default")), &name);
    let (manager, now) =
        (names::manager(&plugin.name), jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string());
    let patch = async |patch: Value| {
        let write = Write::at(&EVENTS, &key, &manager, Operation::Patch(PatchType::Merge, patch));
        Ok::<u64, Error>(match plugin.cluster.write(&write, None, Mode::Real).await? {
            Answer::Stored(event) => event.field("count").parse().unwrap_or(0),
            _ => 0,
        })
    };
    if known.stored > 0 {
        match patch(json!({"count": known.stored + known.unsent, "lastTimestamp": now})).await {
            // Events expire.
            Err(error) if error.code() == Some(404) => {}
            other => return other,
        }
    }
    let kind = object.kind();
    let new = json!({
        "apiVersion": "v1", "kind": "Event", "metadata": {"namespace": key.namespace, "name": name},
        "involvedObject": {
            "apiVersion": kind.api_version, "kind": kind.kind, "namespace": object.key().namespace,
            "name": object.key().name, "uid": object.uid(), "resourceVersion": object.resource_version(),
        },
        "type": event.severity, "reason": event.reason,
        "message": text::shorten(&text::printable(&event.message), MAX_MESSAGE_BYTES),
        "source": {"component": manager}, "reportingComponent": manager,
        "count": known.unsent, "firstTimestamp": now, "lastTimestamp": now,
    });
    match plugin.cluster.post(&EVENTS, &new, &manager, Mode::Real).await {
        // An earlier host created the Event. The answer to the first patch gives its count, so no RBAC
        // permission to read Events is needed.
        Err(error) if error.code() == Some(409) => {
            let stored = patch(json!({"lastTimestamp": now})).await?;
            patch(json!({"count": stored + known.unsent})).await
        }
        other => other.map(|_| known.unsent),
    }
}
