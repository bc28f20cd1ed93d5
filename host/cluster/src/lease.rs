//! Leader election on a Lease. Only the local clock is trusted. Another host's Lease counts as expired one
//! full duration after we last saw it change. Ours counts as expired two thirds of a duration after we
//! began to renew it. The remaining third lets writes in flight finish.
//!
//! A request that gets no answer within the renewal period is sent again on a new connection. That
//! is safe, because every write carries the resource version that it expects.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tholepin_model::manifest::Cache;
use tholepin_model::object::{Key, Kind, Object, Resource, Selector};
use tholepin_model::plan::{Operation, PatchType, Write};
use tokio::sync::Notify;

use crate::client::{Cluster, Fence};
use crate::error::Error;
use crate::informer::{Availability, Change, Informers, Listener, Topic, Watch};
use crate::write::{Answer, Mode};

const MANAGER: &str = "tholepin";
const RETRY: Duration = Duration::from_millis(500);
/// However long the Lease is, a request is sent again after this long without an answer.
const RESEND_AFTER: Duration = Duration::from_secs(5);
/// The same for a host that is stopping, which has only a few seconds.
const RESEND_WHILE_RESIGNING: Duration = Duration::from_secs(1);
const MAX_SENDS: usize = 4;

fn leases() -> Arc<Resource> {
    let kind = Kind::new("coordination.k8s.io/v1", "Lease");
    Arc::new(Resource { kind, plural: "leases".into(), namespaced: true, has_status: false })
}

fn now() -> String {
    format!("{:.6}", jiff::Timestamp::now())
}

/// When each Lease was first seen at its present version.
#[derive(Default)]
struct Observations {
    seen: Mutex<HashMap<Key, (String, Instant)>>,
    changed: Notify,
}

impl Observations {
    /// When `lease` ends unless it is renewed.
    fn end_of(&self, lease: &Object) -> Instant {
        let mut seen = self.seen.lock();
        let observation = seen.entry(lease.key().clone()).or_insert_with(|| (String::new(), Instant::now()));
        if observation.0 != lease.resource_version() {
            *observation = (lease.resource_version().to_owned(), Instant::now());
        }
        let held = !lease.field("spec.holderIdentity").is_empty();
        let seconds: u32 = lease.field("spec.leaseDurationSeconds").parse().unwrap_or(0);
        observation.1 + Duration::from_secs(if held { seconds.into() } else { 0 })
    }
}

impl Listener for Observations {
    fn changed(&self, change: Change<'_>) {
        match change.new {
            Some(lease) => {
                self.end_of(lease);
            }
            None => drop(self.seen.lock().remove(change.last.key())),
        }
        self.changed.notify_waiters();
    }

    fn availability_changed(&self) {
        self.changed.notify_waiters();
    }
}

/// One host's participation in the election for one Lease.
pub struct Election {
    cluster: Cluster,
    watch: Watch,
    observations: Arc<Observations>,
    key: Key,
    identity: String,
    duration: Duration,
    /// The Lease as our last write left it, and until when that lets us act.
    term: Mutex<Option<(Arc<Object>, Instant)>>,
    /// The annotations that each of our writes sets, or with none removes.
    notes: Mutex<BTreeMap<String, Option<String>>>,
    has_news: Notify,
}

impl Election {
    /// Joins the election for the Lease at `key`. Nothing may be written until it is won.
    pub fn new(
        cluster: &Cluster,
        informers: &Informers,
        key: Key,
        identity: String,
        duration: Duration,
    ) -> Self {
        cluster.set_fence(Fence::Closed);
        let watch = informers.watch(&leases().kind, key.namespace(), Cache::Full, &Selector::default());
        let observations = Arc::<Observations>::default();
        let listener: Weak<Observations> = Arc::downgrade(&observations);
        watch.listen(listener, Topic::Everything);
        Election {
            cluster: cluster.unfenced(),
            watch,
            observations,
            key,
            identity,
            duration,
            term: Mutex::default(),
            notes: Mutex::default(),
            has_news: Notify::new(),
        }
    }

    /// The Lease's namespace and name.
    pub fn key(&self) -> &Key {
        &self.key
    }

    /// This host's name in it.
    pub fn identity(&self) -> &str {
        &self.identity
    }

    /// Whether no one holds the Lease at `key`, another shard's, any more. The API server is
    /// asked, since a watch that has stalled shows no renewals either.
    pub async fn has_ended(&self, key: &Key) -> Result<bool, Error> {
        let lease = self.read(key, RESEND_AFTER).await?;
        Ok(lease.is_none_or(|lease| self.observations.end_of(&lease) <= Instant::now()))
    }

    /// How long its Lease lasts.
    pub fn duration(&self) -> Duration {
        self.duration
    }

    /// Whether the watch shows that someone holds the Lease at `key`, which is in our namespace.
    pub fn seems_held(&self, key: &Key) -> bool {
        matches!(self.watch.get(key), Ok(Some(lease)) if self.observations.end_of(&lease) > Instant::now())
    }

    /// Sets an annotation of the Lease, or with none removes it, at once or as soon as this host leads.
    pub fn announce(&self, name: &str, value: Option<String>) {
        let mut notes = self.notes.lock();
        let known = notes.get(name).cloned().unwrap_or_else(|| self.stored_note(name));
        if known != value && self.term.lock().is_some() {
            self.has_news.notify_one();
        }
        if known.is_some() || value.is_some() {
            notes.insert(name.to_owned(), value);
        }
    }

    fn stored_note(&self, name: &str) -> Option<String> {
        let held = self.term.lock().as_ref().map(|(lease, _)| lease.clone());
        held.or_else(|| self.watch.get(&self.key).ok()?)?.annotation(name)
    }

    /// What a leader has last announced under this name.
    pub async fn announced(&self, name: &str) -> Option<String> {
        loop {
            let changed = self.observations.changed.notified();
            if self.term.lock().is_some() || self.watch.availability() != Availability::Syncing {
                return self.notes.lock().get(name).cloned().unwrap_or_else(|| self.stored_note(name));
            }
            let _ = tokio::time::timeout(RETRY, changed).await;
        }
    }

    /// Returns once [`Election::announced`] is no longer `known`.
    pub async fn announcement_changed(&self, name: &str, known: Option<&str>) {
        loop {
            let changed = self.observations.changed.notified();
            if self.announced(name).await.as_deref() != known {
                return;
            }
            changed.await;
        }
    }

    fn renewal_period(&self) -> Duration {
        self.duration / 6
    }

    /// How long after the start of a renewal this host may act.
    fn term_length(&self) -> Duration {
        self.duration * 2 / 3
    }

    /// Sends a request, and sends it again whenever `patience` or the renewal period passes in silence.
    /// The first answer to any of them counts, so a server that is only slow does not cost the Lease.
    async fn resending<T, F>(&self, patience: Duration, send: impl Fn() -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let (patience, mut sent) = (patience.min(self.renewal_period()), FuturesUnordered::new());
        let give_up = Instant::now() + self.term_length();
        while Instant::now() < give_up {
            sent.push(send());
            let until = if sent.len() < MAX_SENDS { give_up.min(Instant::now() + patience) } else { give_up };
            if let Ok(Some(answer)) = tokio::time::timeout_at(until.into(), sent.next()).await {
                return answer;
            }
            self.cluster.drop_connections();
        }
        Err(self.cluster.unanswered(format_args!("nothing came in {:.1?}", self.term_length())))
    }

    async fn read(&self, key: &Key, patience: Duration) -> Result<Option<Arc<Object>>, Error> {
        let leases = leases();
        self.resending(patience, || self.cluster.get(&leases, key)).await
    }

    /// Writes `spec` to the Lease, which must still be as `current`.
    async fn write(
        &self,
        current: Option<&Arc<Object>>,
        spec: Value,
        patience: Duration,
    ) -> Result<Option<Arc<Object>>, Error> {
        let notes = self.notes.lock().clone();
        let write = match current {
            Some(lease) => Write::to(
                &leases(),
                lease,
                MANAGER,
                Operation::Patch(PatchType::Merge, json!({"metadata": {"annotations": notes}, "spec": spec})),
            ),
            None => {
                let notes: BTreeMap<_, _> = notes.into_iter().filter(|(_, value)| value.is_some()).collect();
                let metadata =
                    json!({"namespace": self.key.namespace, "name": self.key.name, "annotations": notes});
                let body = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata, "spec": spec});
                Write::at(&leases(), &self.key, MANAGER, Operation::Create { body, generated: false })
            }
        };
        let send = || self.cluster.write(&write, current.map(Arc::as_ref), Mode::Real);
        Ok(match self.resending(patience, send).await? {
            Answer::Stored(lease) => Some(lease),
            Answer::Deleted | Answer::Bound => None,
        })
    }

    /// Takes or renews the Lease, and opens the fence for as long as that is safe.
    async fn claim(&self, current: Option<&Arc<Object>>) -> Result<(), Error> {
        let deadline = Instant::now() + self.term_length();
        let mut spec = json!({"holderIdentity": self.identity, "leaseDurationSeconds": self.duration.as_secs(), "renewTime": now()});
        if !current.is_some_and(|lease| self.is_ours(lease)) {
            let transitions =
                current.map_or(0, |lease| lease.field("spec.leaseTransitions").parse().unwrap_or(0u32) + 1);
            (spec["acquireTime"], spec["leaseTransitions"]) = (now().into(), transitions.into());
        }
        if let Some(lease) = self.write(current, spec, RESEND_AFTER).await? {
            *self.term.lock() = Some((lease, deadline));
            self.cluster.set_fence(Fence::Until(deadline));
        }
        Ok(())
    }

    fn is_ours(&self, lease: &Object) -> bool {
        lease.field("spec.holderIdentity") == self.identity
    }

    /// Whether the watch shows the Lease as `live`.
    fn watch_shows(&self, live: Option<&Arc<Object>>) -> bool {
        let version = |lease: &Arc<Object>| lease.resource_version().to_owned();
        self.watch.get(&self.key).is_ok_and(|cached| cached.as_ref().map(version) == live.map(version))
    }

    /// Returns once this host leads. `trouble` is called with each obstacle other than another host
    /// leading.
    pub async fn win(&self, mut trouble: impl FnMut(String)) {
        let (began, poll_period) = (Instant::now(), self.renewal_period().min(RESEND_AFTER));
        // While the watch hangs or lags, the Lease is read from the API server instead.
        let mut watch_lags = false;
        loop {
            let changed = self.observations.changed.notified();
            let mut look_again = Instant::now() + RETRY;
            let lease = match self.watch.get(&self.key) {
                Ok(lease) if !watch_lags => Some(lease),
                Err(Availability::Syncing) if began.elapsed() < poll_period => None,
                Err(Availability::Stalled(why)) => {
                    trouble(why);
                    None
                }
                _ => {
                    let live = self.read(&self.key, RESEND_AFTER).await;
                    watch_lags = !live.as_ref().is_ok_and(|live| self.watch_shows(live.as_ref()));
                    live.map_err(|error| trouble(error.to_string())).ok()
                }
            };
            if let Some(lease) = lease {
                let of_another = lease.as_ref().filter(|lease| !self.is_ours(lease));
                match of_another
                    .map(|lease| self.observations.end_of(lease))
                    .filter(|end| *end > Instant::now())
                {
                    Some(end) if watch_lags => look_again = end.min(Instant::now() + poll_period),
                    Some(end) => look_again = end,
                    None => match self.claim(lease.as_ref()).await {
                        // An answer that arrives after the term has already ended does not make this host
                        // the leader.
                        Ok(()) if self.term.lock().as_ref().is_some_and(|(_, end)| *end > Instant::now()) => {
                            return;
                        }
                        Ok(()) => {}
                        Err(error) if error.code() == Some(409) => watch_lags = true,
                        Err(error) => trouble(error.to_string()),
                    },
                }
            }
            let _ = tokio::time::timeout_at(look_again.into(), changed).await;
        }
    }

    /// Renews the Lease until that fails, and then returns why it was lost.
    pub async fn hold(&self) -> String {
        let mut pause = self.renewal_period();
        let why = loop {
            let Some((lease, deadline)) = self.term.lock().clone() else {
                break "it was given up".to_owned();
            };
            let renew = async {
                let _ = tokio::time::timeout(pause, self.has_news.notified()).await;
                // A process that was frozen resumes here, and must not continue as leader past its
                // deadline.
                if Instant::now() >= deadline {
                    return std::future::pending().await;
                }
                let Err(error) = self.claim(Some(&lease)).await else { return Ok(self.renewal_period()) };
                // A renewal whose answer was lost has changed the version too.
                match self.read(&self.key, RESEND_AFTER).await {
                    Ok(Some(now)) if self.is_ours(&now) => *self.term.lock() = Some((now, deadline)),
                    Ok(Some(now)) => return Err(format!("{:?} holds it", now.field("spec.holderIdentity"))),
                    Ok(None) => return Err("it was deleted".to_owned()),
                    Err(_) => tracing::warn!(%error, "cannot renew the lease"),
                }
                Ok(RETRY.min(self.renewal_period()))
            };
            match tokio::time::timeout_at(deadline.into(), renew).await {
                Ok(Ok(next)) => pause = next,
                Ok(Err(why)) => break why,
                Err(_) => break "it was not renewed in time".to_owned(),
            }
        };
        self.cluster.set_fence(Fence::Closed);
        why
    }

    /// Hands the Lease over at once, if it is ours.
    pub async fn resign(&self) -> Result<(), Error> {
        self.cluster.set_fence(Fence::Closed);
        if self.term.lock().take().is_none() {
            return Ok(());
        }
        // A renewal that was cut short may land between the read and the write, but only once.
        for last_try in [false, true] {
            let Some(lease) =
                self.read(&self.key, RESEND_WHILE_RESIGNING).await?.filter(|lease| self.is_ours(lease))
            else {
                break;
            };
            match self
                .write(
                    Some(&lease),
                    json!({"holderIdentity": "", "renewTime": now()}),
                    RESEND_WHILE_RESIGNING,
                )
                .await
            {
                Err(error) if error.code() == Some(409) && !last_try => {}
                other => return other.map(drop),
            }
        }
        Ok(())
    }
}
