//! Keeps a plugin with a ServiceAccount from seeing more of the shared caches than that ServiceAccount
//! could list and watch by itself. Until the API server has said yes, the answer is no.

use std::pin::pin;
use std::time::{Duration, Instant};

use futures::{StreamExt, TryStreamExt, stream};
use tholepin_cluster::{Availability, Cluster, Error};
use tholepin_model::object::{Kind, Resource};
use tholepin_model::spec::Named;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

/// How often a permission is confirmed, and how soon a missing one is asked about again.
const WHILE_GRANTED: Duration = Duration::from_secs(25);
const WHILE_DENIED: Duration = Duration::from_secs(2);
/// A permission that could not be confirmed for this long counts as revoked.
const TRUSTED_FOR: Duration = Duration::from_secs(45);
const DISCOVERY_TIMEOUT: Duration = Duration::from_secs(10);
/// How many namespaces are asked about at once, for one kind.
const CONCURRENT_REVIEWS: usize = 16;
/// How often a throttled review is sent again before the whole round counts as failed.
const THROTTLED_RETRIES: usize = 3;
const NO_ANSWER: &str = "the API server does not answer";

/// Whether one ServiceAccount may read one kind, kept up to date.
pub struct AccessReview {
    /// None if it may.
    obstacle: watch::Receiver<Option<Availability>>,
    _task: AbortOnDropHandle<()>,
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

fn unconfirmed(cause: &str) -> Option<Availability> {
    Some(Availability::Stalled(format!("cannot confirm its ServiceAccount's RBAC permissions: {cause}")))
}

struct Reviewer {
    as_host: Cluster,
    as_plugin: Cluster,
    account: Named,
    kind: Kind,
    scopes: Vec<Option<String>>,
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

    /// The first permission that is missing. `last_missing` is asked about first, so that a plugin that
    /// waits for one permission costs one review a round.
    async fn missing(
        &self,
        resource: &Resource,
        last_missing: Option<Permission>,
    ) -> Result<Option<Permission>, Error> {
        if let Some(permission) = last_missing
            && !self.may(&permission, resource).await?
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
            let mut answers = stream::iter(self.scopes.clone()).map(review).buffered(CONCURRENT_REVIEWS);
            while let Some(answer) = answers.try_next().await? {
                if answer.is_some() {
                    return Ok(answer);
                }
            }
        }
        Ok(None)
    }

    async fn obstacle(
        &self,
        last_missing: &mut Option<Permission>,
    ) -> Result<Option<Availability>, Unconfirmed> {
        let discovered = tokio::time::timeout(DISCOVERY_TIMEOUT, self.as_host.discover(&self.kind)).await;
        let discovered = discovered.map_err(|_| Unconfirmed { forbidden: false, cause: NO_ANSWER.into() })?;
        let Some(resource) = discovered? else {
            // The watch reports a missing kind. If the kind has just appeared, the next round finds it.
            return Ok(Some(Availability::Syncing));
        };
        *last_missing = self.missing(&resource, last_missing.take()).await?;
        let Some((verb, scope)) = last_missing else { return Ok(None) };
        let (Named { namespace, name }, plural) = (&self.account, &resource.plural);
        let place = match scope.as_ref().filter(|_| resource.namespaced) {
            Some(scope) => format!("in the namespace {scope}"),
            None => "across the cluster".to_owned(),
        };
        Ok(Some(Availability::Stalled(format!(
            "the ServiceAccount {namespace}/{name} may not {verb} {plural} {place}: grant it what `tholepin rbac` prints"
        ))))
    }

    async fn keep_asking(self, answers: watch::Sender<Option<Availability>>) {
        let publish = |obstacle: Option<Availability>| {
            if *answers.borrow() != obstacle {
                answers.send_replace(obstacle);
            }
        };
        let (mut trusted_until, mut last_missing) = (None::<Instant>, None);
        loop {
            let mut round = pin!(self.obstacle(&mut last_missing));
            let in_time = match trusted_until {
                Some(end) => tokio::time::timeout_at(end.into(), &mut round).await.ok(),
                None => Some(round.as_mut().await),
            };
            let answer = match in_time {
                Some(answer) => answer,
                None => {
                    publish(unconfirmed(NO_ANSWER));
                    round.await
                }
            };
            let pause = if matches!(answer, Ok(None)) { WHILE_GRANTED } else { WHILE_DENIED };
            match answer {
                Ok(obstacle) => {
                    trusted_until = obstacle.is_none().then(|| Instant::now() + TRUSTED_FOR);
                    publish(obstacle);
                }
                Err(Unconfirmed { forbidden: false, .. }) if trusted_until > Some(Instant::now()) => {}
                Err(Unconfirmed { cause, .. }) => {
                    trusted_until = None;
                    publish(unconfirmed(&cause));
                }
            }
            tokio::time::sleep(pause).await;
        }
    }
}

impl AccessReview {
    /// Whether `account` may list and watch `kind` in each of `scopes`.
    pub fn follow(cluster: &Cluster, account: &Named, kind: &Kind, scopes: &[Option<&str>]) -> AccessReview {
        let reviewer = Reviewer {
            as_host: cluster.acting_as(None),
            as_plugin: cluster.acting_as(Some(account)),
            account: account.clone(),
            kind: kind.clone(),
            scopes: scopes.iter().map(|scope| scope.map(str::to_owned)).collect(),
        };
        let (answers, obstacle) = watch::channel(Some(Availability::Syncing));
        AccessReview {
            obstacle,
            _task: AbortOnDropHandle::new(tokio::spawn(reviewer.keep_asking(answers).in_current_span())),
        }
    }

    /// Why the kind may not be read, if it may not.
    pub fn obstacle(&self) -> Option<Availability> {
        self.obstacle.borrow().clone()
    }

    /// Returns when [`AccessReview::obstacle`] has changed since this was called.
    pub fn changed(&self) -> impl Future<Output = ()> + use<> {
        let mut obstacle = self.obstacle.clone();
        obstacle.mark_unchanged();
        async move {
            let _ = obstacle.changed().await;
        }
    }
}
