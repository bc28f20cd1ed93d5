//! Keeps a plugin with a ServiceAccount from seeing more of the shared caches than that ServiceAccount
//! could list and watch by itself. Until the API server has said yes, the answer is no.

use std::collections::{BTreeSet, HashMap};
use std::pin::pin;
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use tholepin_cluster::{Admission, Availability, Backoff, Cluster, Error, Watch};
use tholepin_model::built_in;
use tholepin_model::object::{Kind, Resource};
use tholepin_model::spec::Named;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

/// How often a permission is confirmed, and how soon a missing one is asked about again.
const WHILE_GRANTED: Duration = Duration::from_secs(25);
const WHILE_DENIED: Duration = Duration::from_secs(2);
/// The same for a kind that a pattern has matched. Hundreds of those may be denied on purpose.
const WHILE_LEFT_OUT: Backoff = Backoff { first: WHILE_DENIED, longest: WHILE_GRANTED };
/// A permission that could not be confirmed for this long counts as revoked.
const TRUSTED_FOR: Duration = Duration::from_secs(45);
/// For this long, a round that found every permission also answers the plugin's other controllers.
const SHARED_FOR: Duration = Duration::from_secs(2);
const DISCOVERY_TIMEOUT: Duration = Duration::from_secs(10);
/// How many namespaces are asked about at once, for one kind.
const CONCURRENT_REVIEWS: usize = 16;
/// How often a throttled review is sent again before the whole round counts as failed.
const THROTTLED_RETRIES: usize = 3;

/// Whether one ServiceAccount may read one kind, kept up to date.
pub struct AccessReview {
    verdict: watch::Receiver<Verdict>,
    _task: AbortOnDropHandle<()>,
}

/// What the last round of reviews found.
#[derive(Clone, Default, PartialEq)]
pub struct Verdict {
    /// Why the kind may not be read, if it may not.
    pub obstacle: Option<Availability>,
    /// The namespaces that were deleted, and the ServiceAccount's RoleBindings with them.
    pub gone: Arc<BTreeSet<String>>,
}

impl Verdict {
    fn blocked(obstacle: Availability) -> Verdict {
        Verdict { obstacle: Some(obstacle), gone: Arc::default() }
    }

    /// Whether a watch of `namespace` is still of use.
    pub fn keeps(&self, namespace: Option<&str>) -> bool {
        namespace.is_none_or(|namespace| !self.gone.contains(namespace))
    }
}

/// A verb, and a namespace or none for all.
type Permission = (&'static str, Option<String>);

/// Why a round of reviews brought no answer.
struct Unconfirmed {
    /// The host may not impersonate the ServiceAccount, so an earlier yes no longer counts.
    forbidden: bool,
    cause: String,
}

impl From<Error> for Unconfirmed {
    fn from(error: Error) -> Self {
        Unconfirmed { forbidden: error.code() == Some(403), cause: error.to_string() }
    }
}

impl Unconfirmed {
    fn timeout() -> Self {
        Unconfirmed { forbidden: false, cause: "the API server does not answer".into() }
    }

    fn verdict(self) -> Verdict {
        let why = format!("cannot confirm its ServiceAccount's RBAC permissions: {}", self.cause);
        Verdict::blocked(if self.forbidden {
            Availability::Stalled(why)
        } else {
            Availability::Unreachable(why)
        })
    }
}

/// What the reviewers of one kind have in common.
#[derive(Default)]
struct Common {
    /// The last round that found every permission, and when it ended. It is locked during a round.
    granted: tokio::sync::Mutex<Option<(Instant, Verdict)>>,
    /// How a built-in kind is served. A CRD is looked up each time, since it may come back under another name.
    built_in: OnceLock<Resource>,
}

/// A kind, and a namespace or none for each of its watches.
type Reviewed = (Kind, Vec<Option<String>>);

/// Lets the controllers and webhooks of one version of a plugin share their reviews.
#[derive(Clone, Default)]
pub struct SharedReviews(Arc<Mutex<HashMap<Reviewed, Weak<Common>>>>);

impl SharedReviews {
    fn of(&self, reviewed: Reviewed) -> Arc<Common> {
        let mut all = self.0.lock();
        all.retain(|_, common| common.strong_count() > 0);
        let slot = all.entry(reviewed).or_default();
        let common = slot.upgrade().unwrap_or_default();
        *slot = Arc::downgrade(&common);
        common
    }
}

struct Reviewer {
    common: Arc<Common>,
    as_host: Cluster,
    as_plugin: Cluster,
    account: Named,
    kind: Kind,
    scopes: Vec<Option<String>>,
    /// One for each scope.
    admissions: Vec<Admission>,
    /// The plugin cannot run without the kind.
    is_needed: bool,
}

impl Reviewer {
    async fn may(&self, (verb, scope): &Permission, resource: &Resource) -> Result<bool, Error> {
        for _ in 0..THROTTLED_RETRIES {
            match self.as_plugin.may(verb, resource, scope.as_deref()).await {
                Err(error) if error.code() == Some(429) => {
                    tokio::time::sleep(error.retry_after().unwrap_or(Duration::from_secs(1))).await;
                }
                answer => return answer,
            }
        }
        self.as_plugin.may(verb, resource, scope.as_deref()).await
    }

    /// The first permission that is missing, outside the namespaces that it adds to `gone`.
    /// `last_missing` is asked about first, so that a plugin that waits for one permission is cheap.
    async fn missing(
        &self,
        resource: &Resource,
        last_missing: Option<Permission>,
        gone: &mut BTreeSet<String>,
    ) -> Result<Option<Permission>, Error> {
        if let Some(permission) = last_missing
            && !self.may(&permission, resource).await?
            && !self.skip_if_gone(&permission, gone).await
        {
            return Ok(Some(permission));
        }
        for verb in ["list", "watch"] {
            // A permission across the cluster holds in every namespace.
            if self.scopes.len() > 1 && self.may(&(verb, None), resource).await? {
                continue;
            }
            let review = |scope| async move {
                let permission = (verb, scope);
                self.may(&permission, resource).await.map(|allowed| (!allowed).then_some(permission))
            };
            let mut scopes = self.scopes.clone();
            scopes.retain(|scope| scope.as_ref().is_none_or(|scope| !gone.contains(scope)));
            let mut answers = stream::iter(scopes).map(review).buffered(CONCURRENT_REVIEWS);
            while let Some(answer) = answers.try_next().await? {
                if let Some(permission) = answer
                    && !self.skip_if_gone(&permission, gone).await
                {
                    return Ok(Some(permission));
                }
            }
        }
        Ok(None)
    }

    /// Adds the namespace of a missing permission to `gone`, if it was deleted and others remain.
    async fn skip_if_gone(&self, (_, scope): &Permission, gone: &mut BTreeSet<String>) -> bool {
        let Some(namespace) = scope.as_ref().filter(|_| gone.len() + 1 < self.scopes.len()) else {
            return false;
        };
        self.as_host.namespace_is_gone(namespace).await && gone.insert(namespace.clone())
    }

    async fn round(&self, last_missing: &mut Option<Permission>) -> Result<Verdict, Unconfirmed> {
        let mut granted = self.common.granted.lock().await;
        if let Some((_, verdict)) = granted.as_ref().filter(|(ended, _)| ended.elapsed() < SHARED_FOR) {
            *last_missing = None;
            return Ok(verdict.clone());
        }
        let verdict = self.ask(last_missing).await?;
        *granted = verdict.obstacle.is_none().then(|| (Instant::now(), verdict.clone()));
        Ok(verdict)
    }

    async fn resource(&self) -> Result<Option<Resource>, Unconfirmed> {
        if let Some(known) = self.common.built_in.get() {
            return Ok(Some(known.clone()));
        }
        let discovered = tokio::time::timeout(DISCOVERY_TIMEOUT, self.as_host.discover(&self.kind)).await;
        let resource = discovered.map_err(|_| Unconfirmed::timeout())??;
        if let Some(resource) = resource.as_ref().filter(|_| built_in::find(&self.kind).is_some()) {
            self.common.built_in.get_or_init(|| resource.clone());
        }
        Ok(resource)
    }

    async fn ask(&self, last_missing: &mut Option<Permission>) -> Result<Verdict, Unconfirmed> {
        let Some(resource) = self.resource().await? else {
            // The watch reports a missing kind. If the kind has just appeared, the next round finds it.
            return Ok(Verdict::blocked(Availability::Syncing));
        };
        let mut gone = BTreeSet::new();
        *last_missing = self.missing(&resource, last_missing.take(), &mut gone).await?;
        let Some((verb, scope)) = last_missing else {
            return Ok(Verdict { obstacle: None, gone: Arc::new(gone) });
        };
        let (Named { namespace, name }, plural) = (&self.account, &resource.plural);
        let place = match scope.as_ref().filter(|_| resource.namespaced) {
            Some(scope) => format!("in the namespace {scope}"),
            None => "across the cluster".to_owned(),
        };
        Ok(Verdict::blocked(Availability::Stalled(format!(
            "the ServiceAccount {namespace}/{name} may not {verb} {plural} {place}: grant it what `tholepin rbac` prints"
        ))))
    }

    fn publish(&self, verdicts: &watch::Sender<Verdict>, verdict: Verdict) {
        if *verdicts.borrow() == verdict {
            return;
        }
        verdicts.send_replace(verdict.clone());
        // An outage says nothing about permissions, so the watches stay as they are.
        if matches!(verdict.obstacle, None | Some(Availability::Stalled(_))) {
            for (scope, admission) in self.scopes.iter().zip(&self.admissions) {
                admission.set(verdict.obstacle.is_none() && verdict.keeps(scope.as_deref()));
            }
        }
    }

    async fn keep_asking(self, verdicts: watch::Sender<Verdict>) {
        let publish = |verdict| self.publish(&verdicts, verdict);
        let (mut trusted_until, mut last_missing) = (None::<Instant>, None);
        let mut denials = 0;
        loop {
            let mut round = pin!(self.round(&mut last_missing));
            let in_time = match trusted_until {
                Some(end) => tokio::time::timeout_at(end.into(), &mut round).await.ok(),
                None => Some(round.as_mut().await),
            };
            let answer = match in_time {
                Some(answer) => answer,
                None => {
                    publish(Unconfirmed::timeout().verdict());
                    round.await
                }
            };
            let pause = match &answer {
                Ok(Verdict { obstacle: None, .. }) => WHILE_GRANTED,
                Ok(Verdict { obstacle: Some(Availability::Stalled(_)), .. }) if !self.is_needed => {
                    denials += 1;
                    WHILE_LEFT_OUT.delay(denials)
                }
                _ => WHILE_DENIED,
            };
            match answer {
                Ok(verdict) => {
                    trusted_until = verdict.obstacle.is_none().then(|| Instant::now() + TRUSTED_FOR);
                    publish(verdict);
                }
                Err(Unconfirmed { forbidden: false, .. }) if trusted_until > Some(Instant::now()) => {}
                Err(unconfirmed) => {
                    trusted_until = None;
                    publish(unconfirmed.verdict());
                }
            }
            tokio::time::sleep(pause).await;
        }
    }
}

impl AccessReview {
    /// Whether `account` may list and watch `kind` in the namespace of each of `watches`. Each is
    /// admitted to its informer only while the answer is yes.
    pub fn follow(
        cluster: &Cluster,
        (account, shared): (&Named, &SharedReviews),
        kind: &Kind,
        watches: &[Watch],
        is_needed: bool,
    ) -> AccessReview {
        let scopes: Vec<_> = watches.iter().map(|watch| watch.namespace().map(str::to_owned)).collect();
        let reviewer = Reviewer {
            common: shared.of((kind.clone(), scopes.clone())),
            as_host: cluster.acting_as(None),
            as_plugin: cluster.acting_as(Some(account)),
            account: account.clone(),
            kind: kind.clone(),
            scopes,
            admissions: watches.iter().map(Watch::admission).collect(),
            is_needed,
        };
        let (answers, verdict) = watch::channel(Verdict::blocked(Availability::Syncing));
        AccessReview {
            verdict,
            _task: AbortOnDropHandle::new(tokio::spawn(reviewer.keep_asking(answers).in_current_span())),
        }
    }

    pub fn verdict(&self) -> Verdict {
        self.verdict.borrow().clone()
    }

    /// Returns when [`AccessReview::verdict`] has changed since this was called.
    pub fn changed(&self) -> impl Future<Output = ()> + use<> {
        let mut verdict = self.verdict.clone();
        verdict.mark_unchanged();
        async move {
            let _ = verdict.changed().await;
        }
    }
}
