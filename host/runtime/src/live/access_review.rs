//! Keeps a plugin with a service account from seeing more of the shared caches than that account
//! could list and watch by itself. Until the API server has said yes, the answer is no.

use std::time::{Duration, Instant};

use tholepin_cluster::{Availability, Cluster, Error};
use tholepin_model::object::Kind;
use tholepin_model::spec::Named;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

/// How often a right is confirmed, and how soon a missing one is asked about again.
const WHILE_GRANTED: Duration = Duration::from_secs(25);
const WHILE_DENIED: Duration = Duration::from_secs(2);
/// A right that could not be confirmed for this long counts as revoked.
const TRUSTED_FOR: Duration = Duration::from_secs(45);
const PATIENCE: Duration = Duration::from_secs(10);

/// Whether one account may read one kind, kept up to date.
pub struct AccessReview {
    /// None if it may.
    obstacle: watch::Receiver<Option<Availability>>,
    _task: AbortOnDropHandle<()>,
}

struct Question {
    cluster: Cluster,
    account: Named,
    kind: Kind,
    scopes: Vec<Option<String>>,
}

impl Question {
    async fn obstacle(&self) -> Result<Option<Availability>, Error> {
        let Some(resource) = self.cluster.acting_as(None).discover(&self.kind).await? else {
            // The watch knows best that the kind is missing. If it is not, the answer is soon there.
            return Ok(Some(Availability::Syncing));
        };
        for scope in &self.scopes {
            for verb in ["list", "watch"] {
                if !self.cluster.may(verb, &resource, scope.as_deref()).await? {
                    let (Named { namespace, name }, plural) = (&self.account, &resource.plural);
                    let place = match scope.as_ref().filter(|_| resource.namespaced) {
                        Some(scope) => format!("in the namespace {scope}"),
                        None => "across the cluster".to_owned(),
                    };
                    return Ok(Some(Availability::Stalled(format!(
                        "the service account {namespace}/{name} may not {verb} {plural} {place}: grant it what `tholepin rbac` prints"
                    ))));
                }
            }
        }
        Ok(None)
    }

    async fn keep_asking(self, answers: watch::Sender<Option<Availability>>) {
        let mut confirmed: Option<Instant> = None;
        loop {
            let asked = Instant::now();
            let answer = match tokio::time::timeout(PATIENCE, self.obstacle()).await {
                Ok(answer) => answer.map_err(|error| (error.code() == Some(403), error.to_string())),
                Err(_) => Err((false, "the API server does not answer".to_owned())),
            };
            let pause = if answer == Ok(None) { WHILE_GRANTED } else { WHILE_DENIED };
            let obstacle = match answer {
                Ok(obstacle) => {
                    confirmed = obstacle.is_none().then_some(asked);
                    obstacle
                }
                Err((false, _)) if confirmed.is_some_and(|moment| moment.elapsed() < TRUSTED_FOR) => None,
                Err((_, why)) => {
                    Some(Availability::Stalled(format!("cannot confirm its service account's rights: {why}")))
                }
            };
            if *answers.borrow() != obstacle {
                answers.send_replace(obstacle);
            }
            tokio::time::sleep(pause).await;
        }
    }
}

impl AccessReview {
    /// Whether `account` may list and watch `kind` in each of `scopes`.
    pub fn follow(cluster: &Cluster, account: &Named, kind: &Kind, scopes: &[Option<&str>]) -> AccessReview {
        let question = Question {
            cluster: cluster.acting_as(Some(account)),
            account: account.clone(),
            kind: kind.clone(),
            scopes: scopes.iter().map(|scope| scope.map(str::to_owned)).collect(),
        };
        let (answers, obstacle) = watch::channel(Some(Availability::Syncing));
        AccessReview { obstacle, _task: AbortOnDropHandle::new(tokio::spawn(question.keep_asking(answers))) }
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
