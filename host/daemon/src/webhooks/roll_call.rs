//! Lets the leader know what its replicas serve. Each lists that in an annotation of one shared Lease. None renews
//! it: when the leader has to wait for one, it calls the roll, and drops those that do not answer.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tholepin_cluster::{Backoff, Cluster, Error, Informers, Mode};
use tholepin_model::built_in;
use tholepin_model::object::{Key, Kind, Object, Resource, Selector};
use tholepin_model::plan::{Operation, PatchType, Write};
use tokio::time::{Instant, timeout, timeout_at};

use super::configuration::MANAGER;
use super::followed::Followed;
use super::routes::Routes;

const CALL: &str = "tholepin.dev/roll-call";
const REPLICA_PREFIX: &str = "replica.tholepin.dev/";
/// A replica that takes longer to answer counts as dead. If it is not, it lists itself again.
const ANSWER_WITHIN: Duration = Duration::from_secs(5);
/// Time for a replica to pull and compile a module.
const LONGEST_WAIT: Duration = Duration::from_secs(120);
const RETRY: Backoff = Backoff { first: Duration::from_millis(250), longest: Duration::from_secs(30) };

/// One replica's annotation.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Presence {
    /// The last call that it has seen.
    call: u64,
    serves: BTreeSet<String>,
}

fn last_call(lease: &Object) -> u64 {
    lease.annotation(CALL).and_then(|call| call.parse().ok()).unwrap_or(0)
}

pub(super) struct RollCall {
    cluster: Cluster,
    leases: (Arc<Resource>, Followed),
    key: Key,
    /// This replica's annotation.
    own: String,
}

impl RollCall {
    pub fn new(cluster: &Cluster, informers: &Informers, key: Key) -> Self {
        let resource = built_in::guess(&Kind::new("coordination.k8s.io/v1", "Lease"));
        let cache = Followed::new(informers, &resource.kind, key.namespace(), &Selector::default());
        let own = format!("{REPLICA_PREFIX}{}", hex::encode(rand::random::<[u8; 8]>()));
        RollCall { cluster: cluster.unfenced(), leases: (Arc::new(resource), cache), key, own }
    }

    /// Sets annotations, and removes those that are null.
    async fn annotate(&self, annotations: Value) -> Result<(), Error> {
        let (resource, patch) = (&self.leases.0, json!({"metadata": {"annotations": annotations}}));
        let write = Write::at(resource, &self.key, MANAGER, Operation::Patch(PatchType::Merge, patch));
        match self.cluster.write(&write, None, Mode::Real).await {
            Err(error) if error.code() == Some(404) => {}
            other => return other.map(drop),
        }
        let body = json!({"apiVersion": resource.kind.api_version, "kind": resource.kind.kind, "metadata": self.key});
        match self.cluster.post(resource, &body, MANAGER, Mode::Real).await {
            Err(error) if error.code() != Some(409) => Err(error),
            _ => self.cluster.write(&write, None, Mode::Real).await.map(drop),
        }
    }

    /// Keeps this replica's annotation true. It never returns.
    pub async fn answer(self: Arc<Self>, routes: Routes) {
        let mut failures = 0;
        loop {
            let (changed, mut table) = (self.leases.1.changed(), routes.subscribe());
            if let Ok(lease) = self.leases.1.watch.get(&self.key) {
                let presence =
                    Presence { call: lease.as_deref().map_or(0, last_call), serves: table.borrow().tokens() };
                let text = json!(presence).to_string();
                if lease.and_then(|lease| lease.annotation(&self.own)).as_ref() != Some(&text) {
                    if let Err(error) = self.annotate(json!({&self.own: text})).await {
                        failures += 1;
                        if failures == 1 {
                            tracing::warn!(lease = %self.key, %error, "cannot list the webhooks that this replica serves");
                        }
                        tokio::time::sleep(RETRY.delay(failures)).await;
                        continue;
                    }
                    failures = 0;
                }
            }
            tokio::select! {
                () = changed => {}
                _ = table.changed() => {}
            }
        }
    }

    /// Takes this replica off the list, so that no leader waits for it.
    pub async fn leave(&self) {
        let _ = timeout(ANSWER_WITHIN, self.annotate(json!({&self.own: null}))).await;
    }

    /// The other replicas that lack some of `tokens`, each with the last call that it has seen.
    fn lagging(&self, lease: &Object, tokens: &[String]) -> Vec<(String, u64)> {
        let others = lease
            .annotations()
            .into_iter()
            .filter(|(key, _)| key.starts_with(REPLICA_PREFIX) && *key != self.own);
        others
            .map(|(key, text)| (key, serde_json::from_str::<Presence>(&text).unwrap_or_default()))
            .filter(|(_, presence)| !tokens.iter().all(|token| presence.serves.contains(token)))
            .map(|(key, presence)| (key, presence.call))
            .collect()
    }

    async fn wait(&self, tokens: &[String]) -> Result<(), Error> {
        let mut called = None;
        loop {
            let Some(lease) = self.cluster.get(&self.leases.0, &self.key).await? else { return Ok(()) };
            let is_silent = |(_, seen): &(String, u64)| called.is_some_and(|call| *seen < call);
            let (silent, alive): (Vec<_>, Vec<_>) =
                self.lagging(&lease, tokens).into_iter().partition(is_silent);
            if !silent.is_empty() {
                self.annotate(silent.into_iter().map(|(key, _)| (key, Value::Null)).collect()).await?;
            }
            if alive.is_empty() {
                return Ok(());
            }
            let call = *called.insert(last_call(&lease) + 1);
            self.annotate(json!({CALL: call.to_string()})).await?;
            let deadline = Instant::now() + ANSWER_WITHIN;
            loop {
                let changed = self.leases.1.changed();
                let cached = self.leases.1.watch.get(&self.key).ok().flatten();
                if cached
                    .is_some_and(|lease| last_call(&lease) >= call && self.lagging(&lease, tokens).is_empty())
                {
                    return Ok(());
                }
                if timeout_at(deadline, changed).await.is_err() {
                    break;
                }
            }
        }
    }

    /// Returns once every replica that is alive serves all of `tokens`, or has had its time.
    pub async fn until_all_serve(&self, tokens: &[String]) -> Result<(), Error> {
        timeout(LONGEST_WAIT, self.wait(tokens)).await.unwrap_or_else(|_| {
            tracing::warn!("a replica has not loaded this version in time, and will fail the requests for its new webhooks");
            Ok(())
        })
    }
}
