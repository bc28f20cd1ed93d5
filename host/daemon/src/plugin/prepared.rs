//! A version that is compiled, checked and joined to its caches, and has not necessarily taken over.

use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use tholepin_model::crd::Crd;
use tholepin_model::names;
use tholepin_model::object::Kind;
use tholepin_model::spec::Spec;

use super::Version;
use super::crds::{self, Reach};
use crate::host::Host;
use crate::live::{View, Wait};

/// Why a version did not load.
pub struct Refusal {
    /// The cause.
    pub error: anyhow::Error,
    /// The cause lies outside the module and its spec, so it may pass by itself.
    pub passing: bool,
}

impl Refusal {
    /// One that only another module or spec can mend.
    pub fn lasting(error: impl Into<anyhow::Error>) -> Refusal {
        Refusal { error: error.into(), passing: false }
    }

    /// One that is worth another try.
    pub fn passing(error: anyhow::Error) -> Refusal {
        Refusal { error, passing: true }
    }

    /// The same, said to be about `place`.
    pub fn at(self, place: String) -> Refusal {
        Refusal { error: self.error.context(place), ..self }
    }
}

/// A version whose caches are joined.
#[derive(Clone)]
pub struct Prepared {
    /// The version.
    pub version: Arc<Version>,
    /// One for each of its controllers.
    pub views: Vec<Arc<View>>,
    /// Its definitions, until the cluster has them all.
    crds: Arc<Mutex<Vec<Crd>>>,
}

impl Prepared {
    /// Loads `module` as the plugin `name`, installing its definitions as far as `reach` says.
    pub async fn new(
        host: &Host,
        name: &str,
        spec: &Spec,
        module: Bytes,
        reach: Option<Reach>,
    ) -> Result<Prepared, Refusal> {
        let module = host.sandbox.load(module).await.map_err(Refusal::lasting)?;
        let (version, crds) = Version::new(host, name, spec, module).await.map_err(Refusal::lasting)?;
        version.endpoints.check().await.map_err(Refusal::passing)?;
        if let Some(reach) = reach.filter(|_| host.is_leading()) {
            crds::install(&version, &crds, reach).await.map_err(Refusal::passing)?;
        }
        let views = version.open_views(host).await;
        Ok(Prepared { version, views, crds: Arc::new(Mutex::new(crds)) })
    }

    /// Makes every update to the cluster's definitions. A standby leaves that until it leads.
    pub async fn finish_crds(&self, host: &Host) -> Result<(), Refusal> {
        if host.is_leading() {
            let crds = self.crds.lock().clone();
            crds::install(&self.version, &crds, Reach::All).await.map_err(Refusal::passing)?;
            *self.crds.lock() = Vec::new();
        }
        Ok(())
    }

    /// The view of its controller for `kind`, at whatever version.
    pub fn view_of(&self, kind: &Kind) -> Option<&Arc<View>> {
        self.views.iter().find(|view| view.setup.kind().same_objects(kind))
    }

    /// How many objects carry one of its finalizers.
    pub fn objects_held(&self) -> usize {
        let finalizers =
            [names::finalizer(&self.version.name), names::children_finalizer(&self.version.name)];
        let parents = self.views.iter().flat_map(|view| view.parents());
        parents.filter(|parent| finalizers.iter().any(|finalizer| parent.has_finalizer(finalizer))).count()
    }

    /// What keeps it from running: the most lasting reason, if there are several.
    pub fn wait(&self) -> Option<Wait> {
        self.views.iter().filter_map(|view| view.wait()).min_by_key(Wait::is_brief)
    }

    /// Returns once the answer of [`Prepared::wait`] differs from `known`.
    pub async fn wait_changed(&self, known: Option<&Wait>) {
        loop {
            let each: Vec<_> = self.views.iter().map(|view| (view, view.wait())).collect();
            if self.wait().as_ref() != known {
                return;
            }
            futures::future::select_all(
                each.iter().map(|(view, wait)| Box::pin(view.wait_changed(wait.as_ref()))),
            )
            .await;
        }
    }

    /// Waits out what will pass by itself, and gives what will not.
    pub async fn synced(&self) -> Option<Wait> {
        loop {
            match self.wait() {
                Some(wait) if wait.is_brief() => self.wait_changed(Some(&wait)).await,
                lasting => return lasting,
            }
        }
    }
}
