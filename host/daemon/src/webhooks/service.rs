//! A host's webhook server with all its parts, as the rest of the daemon sees it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use parking_lot::Mutex;
use tholepin_model::object::Key;
use tholepin_runtime::plugin::{LoadedPlugin, PreparedPlugin};
use tholepin_runtime::shared::Runtime;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::certificates::{self, Credentials, Source};
use super::configuration::Configurations;
use super::metrics::WebhookMetrics;
use super::options::{Site, WebhookOptions};
use super::registration::{Progress, Registrar, Registration};
use super::roll_call::RollCall;
use super::routes::{Routes, conversion_tokens};
use super::server::Server;
use super::sweep::Sweep;

/// How long a host that is stopping goes on serving, while the Service drops it.
const LINGER: Duration = Duration::from_secs(5);
/// How long it then waits at most for the requests on connections that are open.
const LONGEST_DRAIN: Duration = Duration::from_secs(20);
/// How long a plugin waits for the first certificate before it says that there is none.
const FIRST_CERTIFICATE: Duration = Duration::from_secs(10);

type Registrations = Arc<Mutex<BTreeMap<String, watch::Receiver<Progress>>>>;

/// A host's webhook server.
pub struct Webhooks {
    /// What it serves.
    pub routes: Routes,
    registrar: Arc<Registrar>,
    registrations: Registrations,
    credentials: Arc<Credentials>,
    answering: Mutex<Option<AbortOnDropHandle<()>>>,
    /// The server's task, and what tells it to accept no more connections.
    server: (Mutex<Option<AbortOnDropHandle<()>>>, CancellationToken),
    _tasks: JoinSet<()>,
}

impl Webhooks {
    /// Serves on `listener`, and registers the plugins' webhooks once the host is `leading`.
    pub fn start(
        runtime: &Runtime,
        (options, site): (&WebhookOptions, &Site),
        listener: TcpListener,
        leading: watch::Receiver<bool>,
    ) -> Result<Webhooks> {
        let bound = listener.local_addr()?;
        let reachable = options.reachable(bound, site)?;
        let (cluster, routes, identity) =
            (runtime.cluster.clone(), Routes::default(), site.identity(&reachable));
        let source = Source::choose(options, site, &cluster)?;
        let exempt = site.exempt(&reachable.address);
        let credentials =
            Arc::new(Credentials::new(reachable.address, exempt, runtime.webhook_target.clone()));
        let configurations = Configurations::both(&runtime.informers);
        let roll_call = site.has_election.then(|| {
            Arc::new(RollCall::new(
                &cluster,
                &runtime.informers,
                Key::new(Some(&site.namespace), &site.roll_call_name()),
            ))
        });
        let registrations = Registrations::default();

        let is_published = {
            let (routes, leading, registrations) = (routes.clone(), leading.clone(), registrations.clone());
            move |bundle: &str| {
                let mut all = registrations.lock();
                all.retain(|_, progress| progress.has_changed().is_ok());
                let has_it = |progress: &watch::Receiver<Progress>| matches!(&*progress.borrow(), Some(Ok(it)) if it == bundle);
                *leading.borrow() && routes.table().is_settled() && all.values().all(has_it)
            }
        };
        let sweep = Sweep {
            cluster: cluster.clone(),
            configurations: configurations.clone(),
            routes: routes.clone(),
            identity: identity.clone(),
        };
        let mut tasks = JoinSet::new();
        let issue = (reachable.server_name, options.validity);
        tasks.spawn(certificates::keep(source, issue, credentials.clone(), is_published));
        // An API server that calls a Service does not come from loopback.
        let refuses_loopback = site.has_tenants && options.service.is_some();
        let closing = CancellationToken::new();
        let server = Server::new(routes.clone(), credentials.tls.subscribe(), runtime.stopping.clone());
        let threads = runtime.sandbox.webhook_threads()?;
        let listener = {
            let _polled_there = threads.enter();
            TcpListener::from_std(listener.into_std()?)?
        };
        let server =
            AbortOnDropHandle::new(threads.spawn(server.serve(listener, refuses_loopback, closing.clone())));
        tasks.spawn(routes.clone().expire());
        tasks.spawn(sweep.run(leading.clone()));
        let answering =
            roll_call.clone().map(|it| AbortOnDropHandle::new(tokio::spawn(it.answer(routes.clone()))));
        tracing::info!(address = %bound, "serving webhooks");

        let registrar =
            Registrar { cluster, configurations, routes: routes.clone(), roll_call, leading, identity };
        let (registrar, answering) = (Arc::new(registrar), Mutex::new(answering));
        let server = (Mutex::new(Some(server)), closing);
        Ok(Webhooks { routes, registrar, registrations, credentials, answering, server, _tasks: tasks })
    }

    /// Returns once the server has a certificate, or fails with the reason why it has none.
    pub async fn wait_for_certificate(&self) -> Result<()> {
        let (mut tls, mut trouble) = (self.credentials.tls.subscribe(), self.credentials.trouble.subscribe());
        tokio::select! {
            biased;
            _ = tls.wait_for(Option::is_some) => return Ok(()),
            _ = trouble.wait_for(Option::is_some) => {}
            () = tokio::time::sleep(FIRST_CERTIFICATE) => {}
        }
        let why = trouble.borrow().clone();
        bail!(
            "its webhooks have no certificate: {}",
            why.as_deref().unwrap_or("the API server does not answer")
        )
    }

    /// Returns once the other replicas serve the conversions of `plugin`.
    pub async fn wait_for_replicas(&self, plugin: &LoadedPlugin) -> Result<()> {
        let Some(roll_call) = &self.registrar.roll_call else { return Ok(()) };
        let served = roll_call.until_all_serve(&conversion_tokens(plugin)).await;
        served.context("cannot find out whether the other replicas serve its conversions")
    }

    /// Makes `prepared` the version that answers. If it has webhooks, they are kept registered while the result lives.
    pub fn take_over(&self, prepared: &PreparedPlugin) -> Option<Registration> {
        self.routes.take_over(prepared);
        prepared.plugin.has_webhooks().then(|| {
            let registration = Registration::start(self.registrar.clone(), prepared.clone());
            self.registrations.lock().insert(prepared.plugin.name.clone(), registration.progress.clone());
            registration
        })
    }

    /// The metrics of each path.
    pub fn metrics(&self) -> Vec<(String, Arc<WebhookMetrics>)> {
        self.routes.table().routes().map(|(path, route)| (path.clone(), route.metrics.clone())).collect()
    }

    /// When the host's own certificate expires, in seconds since 1970.
    pub fn certificate_expiry(&self) -> Option<i64> {
        *self.credentials.expiry.lock()
    }

    /// For a host that has begun to stop: returns once it may close the server.
    pub async fn linger(&self) {
        let serves = self.routes.table().routes().next().is_some();
        let leave = async {
            if let Some(answering) = { self.answering.lock().take() } {
                answering.abort();
                let _ = answering.await;
            }
            futures::future::join_all(self.registrar.roll_call.iter().map(|roll_call| roll_call.leave()))
                .await;
        };
        let drain = async {
            if let Some(server) = { self.server.0.lock().take().filter(|_| serves) } {
                tokio::time::sleep(LINGER).await;
                self.server.1.cancel();
                let _ = tokio::time::timeout(LONGEST_DRAIN, server).await;
            }
        };
        tokio::join!(leave, drain);
    }
}
