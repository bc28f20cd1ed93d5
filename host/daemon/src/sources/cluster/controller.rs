//! The controller of `Plugin` objects, or of `NamespacedPlugin` objects. It claims them for its shard, publishes their specs as desired
//! plugins, and writes their status.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use futures::future::OptionFuture;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tholepin_cluster::{Answer, Availability, Change, Error, Expectation, Listener, Mode, Topic};
use tholepin_model::crd::Crd;
use tholepin_model::manifest::{Cache, Subresource};
use tholepin_model::object::{Key, Object, Query, Resource, Selector};
use tholepin_model::plan::{Operation, PatchType, Write};
use tholepin_model::spec::Named;
use tholepin_model::{fields, names};
use tholepin_runtime::plugin::{PreparedPlugin, crd_conversion};
use tokio::sync::Notify;

use super::status::{Claim, Phase};
use super::tracked::{TrackedPlugin, desired};
use super::{events, kinds, status};
use crate::desired::DesiredPlugins;
use crate::host::Host;
use crate::plugins::{Origin, Plugins};
use crate::rollout::serving;
use crate::rollout::status::Status;

const MANAGER: &str = "tholepin";
/// How often statuses are compared with what the plugins are doing: just after one has been
/// written, and otherwise.
const BUSY_TICK: Duration = Duration::from_millis(100);
const TICK: Duration = Duration::from_secs(1);
/// The counts of failing objects change often. A status in which only they differ is written at most this
/// often.
const COUNTS_PERIOD: Duration = Duration::from_secs(5);
/// The members of a status that the first CRD lacks, and how long they are left out after it has refused them.
const LATER_MEMBERS: [&str; 3] = ["reference", "history", "rollout"];
const OUTDATED_FOR: Duration = Duration::from_secs(60);

#[derive(Default)]
struct Changes(Notify);

impl Listener for Changes {
    fn changed(&self, _: Change<'_>) {
        self.0.notify_one();
    }
    fn availability_changed(&self) {
        self.0.notify_one();
    }
}

pub(super) struct PluginController {
    pub host: Arc<Host>,
    pub plugins: Arc<Plugins>,
    pub origin: Origin,
    resource: Arc<Resource>,
    claim: Claim,
    /// When the cluster's CRD last turned out to be older than this host.
    outdated_at: Mutex<Option<Instant>>,
}

/// Keeps `plugins` in step with the cluster's objects of `origin`. It never returns.
pub async fn serve(host: Arc<Host>, plugins: Arc<Plugins>, origin: Origin) {
    let resource = kinds::resource(origin == Origin::Tenants);
    let watch = host.runtime.informers.watch(&resource.kind, None, Cache::Full, &Selector::default());
    let changes = Arc::<Changes>::default();
    let listener: Weak<Changes> = Arc::downgrade(&changes);
    watch.listen(listener, Topic::Everything);
    let lease = host.election.get().map(|election| election.key());
    let lease = lease.map(|key| Named {
        namespace: key.namespace().unwrap_or_default().into(),
        name: key.name.to_string(),
    });
    let controller = PluginController {
        claim: Claim { shard: host.shard.clone().unwrap_or_default(), lease },
        host,
        plugins,
        origin,
        resource: resource.clone(),
        outdated_at: Mutex::default(),
    };

    let (mut known, mut said, mut installed) = (HashMap::<Key, TrackedPlugin>::new(), None, false);
    let mut leading = controller.host.leading.subscribe();
    loop {
        // In this order: a new leader's caches are syncing before it is known to lead.
        let leads = *leading.borrow_and_update();
        match watch.list(&Query::default()) {
            Ok(objects) => {
                let mut before = std::mem::take(&mut known);
                for object in objects.into_iter().filter(|object| controller.serves(object)) {
                    let new = || TrackedPlugin::new(object.clone());
                    let mut entry = before.remove(object.key()).unwrap_or_else(new);
                    if entry.expectation.as_ref().is_none_or(|expectation| watch.shows(expectation)) {
                        // The store may have moved on since the list.
                        let Ok(Some(newest)) = watch.get(object.key()) else { continue };
                        (entry.object, entry.expectation) = (newest, None);
                    }
                    known.insert(object.key().clone(), entry);
                }
                if matches!(watch.availability(), Availability::Ready(_)) {
                    controller.pass(&mut known, leads).await;
                }
            }
            Err(Availability::Missing) if leads && !std::mem::replace(&mut installed, true) => {
                controller.install().await
            }
            Err(Availability::Missing)
                if said.replace(Availability::Missing) != Some(Availability::Missing) =>
            {
                tracing::warn!("waiting for the CRD {}.tholepin.dev", resource.plural);
            }
            Err(Availability::Stalled(error)) if said != Some(Availability::Stalled(error.clone())) => {
                tracing::warn!(error, "cannot read the cluster's {} objects", resource.kind);
                said = Some(Availability::Stalled(error));
            }
            Err(_) => {}
        }
        let busy = known.values().any(|entry| entry.written_at.is_some_and(|moment| moment.elapsed() < TICK));
        tokio::select! {
            () = tokio::time::sleep(if busy { BUSY_TICK } else { TICK }) => {}
            () = changes.0.notified() => {}
            _ = leading.changed() => {}
        }
    }
}

impl PluginController {
    /// Installs the CRD, if the host has the RBAC permission to.
    async fn install(&self) {
        if let Ok(crd) = Crd::new(kinds::definition(self.resource.namespaced), None) {
            let create = Operation::Create { body: crd.value().clone(), generated: false };
            let write = Write::at(&Arc::new(Crd::resource()), &Key::new(None, crd.name()), MANAGER, create);
            match self.host.runtime.cluster.write(&write, None, Mode::Real).await {
                Err(error) if error.code() != Some(409) => {
                    tracing::warn!(%error, "cannot install the CRD {}", crd.name())
                }
                _ => {}
            }
        }
    }

    /// A tenant in another namespace may be another host's.
    fn serves(&self, plugin: &Object) -> bool {
        let served = plugin.key().namespace().zip(self.host.runtime.namespaces.as_ref());
        served.is_none_or(|(namespace, served)| served.iter().any(|it| it == namespace))
    }

    pub(super) fn is_labelled(&self, plugin: &Object) -> bool {
        plugin.label(names::SHARD_LABEL).unwrap_or_default() == self.claim.shard
    }

    pub(super) fn has_claimed(&self, plugin: &Object) -> bool {
        status::claim(plugin).is_some_and(|claim| claim.shard == self.claim.shard)
    }

    async fn pass(&self, known: &mut HashMap<Key, TrackedPlugin>, leads: bool) {
        if leads {
            let mut moved = false;
            for entry in known
                .values_mut()
                .filter(|entry| self.is_labelled(&entry.object) && !self.has_claimed(&entry.object))
            {
                let result = self.try_claim(entry).await;
                moved |= self.has_claimed(&entry.object) && entry.object.json_at("status.lastGood").is_some();
                entry.note(result);
            }
            if moved {
                // The caches may be behind what the other shard wrote last.
                self.host.runtime.informers.catch_up();
            }
        }
        let mut desired_plugins = DesiredPlugins::new();
        for entry in known
            .values_mut()
            .filter(|entry| self.is_labelled(&entry.object) && (!leads || self.has_claimed(&entry.object)))
        {
            let (name, version) = (entry.name(), entry.object.resource_version());
            let bounds = self.host.allowed.tenants.as_ref();
            let made = entry
                .desired
                .take()
                .filter(|(made_for, desired)| made_for == version && desired.mirrors != leads);
            let (_, desired) = entry
                .desired
                .insert(made.unwrap_or_else(|| (version.to_owned(), desired(&entry.object, !leads, bounds))));
            desired_plugins.insert(name, desired.clone());
        }
        self.plugins.set(self.origin, desired_plugins);

        let lives = self.plugins.statuses_of(self.origin);
        for entry in known.values_mut().filter(|entry| leads && self.has_claimed(&entry.object)) {
            let result = self.update_status(entry, &lives).await;
            entry.note(result);
        }
        if leads {
            self.report_unhosted(known).await;
        }
    }

    async fn try_claim(&self, entry: &mut TrackedPlugin) -> Result<(), Error> {
        if let Some(Claim { shard, lease }) = status::claim(&entry.object) {
            let ended = match self.host.election.get().zip(lease) {
                Some((election, lease)) => {
                    election.has_ended(&Key::new(Some(&lease.namespace), &lease.name)).await?
                }
                None => false,
            };
            if !ended {
                entry.say(
                    format!(
                        "waiting for the shard {shard:?} to let it go; if that has no host left, remove status.claim"
                    ),
                );
                return Ok(());
            }
        }
        let mut status = status::with_phase(
            &entry.object,
            Phase::Reconciling,
            "Loading",
            "the host is loading this version",
        );
        status::set(
            &mut status,
            [("claim", json!(self.claim)), ("digest", Value::Null), ("reference", Value::Null)],
        );
        self.write_status(entry, status).await
    }

    /// Keeps the status and the finalizer of a plugin that this shard has claimed.
    async fn update_status(
        &self,
        entry: &mut TrackedPlugin,
        lives: &BTreeMap<String, Status>,
    ) -> Result<(), Error> {
        let (plugin, name) = (entry.object.clone(), &*entry.name());
        let Some(life) = lives.get(name).filter(|life| !life.removed) else {
            let mut status = match self.is_labelled(&plugin) {
                true if self.plugins.statuses_of(Origin::Folder).contains_key(name) => {
                    let why = "a plugin in the host's folder has this name: rename one of them";
                    status::with_phase(&plugin, Phase::Stalled, "NotLoaded", why)
                }
                true => return Ok(()),
                false => status::with_phase(
                    &plugin,
                    Phase::Reconciling,
                    "Moving",
                    "no host of its shard has claimed it yet",
                ),
            };
            let claim = Some(&self.claim).filter(|_| self.is_labelled(&plugin));
            status::set(
                &mut status,
                [("claim", json!(claim)), ("digest", Value::Null), ("reference", Value::Null)],
            );
            return self.write_status(entry, status).await;
        };
        let Some((_, desired)) = entry.desired.as_ref().filter(|_| self.is_labelled(&plugin)) else {
            return Ok(());
        };

        if !plugin.is_deleting() && status::is_inherited(&plugin, &desired.revision, life) {
            return Ok(());
        }

        // The object stays, and the plugin runs, for as long as objects depend on its clean-up.
        let going = life.running.as_ref().filter(|_| plugin.is_deleting());
        let leaving = match OptionFuture::from(going.map(PreparedPlugin::objects_still_held)).await {
            _ if !plugin.is_deleting() => None,
            Some(Ok(0)) => None,
            // A namespace that is being deleted takes the plugin's roles with it, and waits for the objects itself.
            _ if self.loses_its_namespace(&plugin).await => None,
            Some(Ok(held)) => Some(format!("{held} objects still carry")),
            _ => Some("it cannot run, so objects may still carry".to_owned()),
        };
        let leaving = leaving
            .map(|who| format!("{who} its finalizer: delete them, or run `tholepin uninstall {name}`"));
        let leaving = match going.filter(|_| leaving.is_none()) {
            Some(running) => needed_conversion(running).await.map(|why| ("ConversionNeeded", why)),
            None => leaving.map(|why| ("FinalizersRemain", why)),
        };
        let mut status = status::of_running(&plugin, &desired.revision, life, leaving.clone());
        status["claim"] = json!(self.claim);

        let finalizer = names::PLUGIN_FINALIZER;
        let needs_finalizer = !plugin.has_finalizer(finalizer)
            && life.running.as_ref().is_some_and(|running| entry.is_depended_on(running));
        let change = match plugin.is_deleting() {
            true if leaving.is_none() => {
                Write::finalizers(&self.resource, &plugin, MANAGER, &[], &[finalizer.to_owned()])
            }
            false if needs_finalizer => {
                Write::finalizers(&self.resource, &plugin, MANAGER, &[finalizer.to_owned()], &[])
            }
            _ => None,
        };
        if let Some(write) = change {
            return self.write(entry, write).await;
        }
        let stored = status::stored(&plugin);
        let only_counts = ["conditions", "lastGood", "digest", "lastHandledReconcileAt"]
            .iter()
            .all(|name| stored[name] == status[name]);
        if only_counts && entry.written_at.is_some_and(|moment| moment.elapsed() < COUNTS_PERIOD) {
            return Ok(());
        }
        self.write_status(entry, status).await
    }

    async fn loses_its_namespace(&self, plugin: &Object) -> bool {
        let is_gone = plugin.key().namespace().map(|name| self.host.runtime.cluster.namespace_is_gone(name));
        OptionFuture::from(is_gone).await.unwrap_or(false)
    }

    pub(super) async fn write_status(
        &self,
        entry: &mut TrackedPlugin,
        mut status: Value,
    ) -> Result<(), Error> {
        if self.outdated_at.lock().is_some_and(|moment| moment.elapsed() < OUTDATED_FOR) {
            status::set(&mut status, LATER_MEMBERS.map(|name| (name, Value::Null)));
        }
        if fields::same(&status::stored(&entry.object), &status) {
            return Ok(());
        }
        let replace =
            Operation::Patch(PatchType::Json, json!([{"op": "add", "path": "/status", "value": status}]));
        let write = Write {
            subresource: Some(Subresource::Status),
            ..Write::to(&self.resource, &entry.object, MANAGER, replace)
        };
        let before = entry.object.clone();
        match self.write(entry, write).await {
            // That is how the server refuses a field that the schema lacks.
            Err(error) if error.invalid_fields() == ["patch"] => {
                if self.outdated_at.lock().replace(Instant::now()).is_none() {
                    tracing::warn!(
                        "the Plugin CRD is older than this host, so no history or canary outlasts a failover: apply deploy/chart/crds"
                    );
                }
                return Ok(());
            }
            written => written?,
        }
        if let Err(error) = events::record(&self.host.runtime.cluster, &before, &entry.object).await {
            entry.say(format!("cannot record an Event: {error}"));
        }
        Ok(())
    }

    /// Every write carries the resourceVersion that it was decided on, which makes it a compare-and-swap.
    async fn write(&self, entry: &mut TrackedPlugin, write: Write) -> Result<(), Error> {
        if let Answer::Stored(object) =
            self.host.runtime.cluster.write(&write, Some(&entry.object), Mode::Real).await?
        {
            (entry.expectation, entry.written_at, entry.object) =
                (Some(Expectation::stored(&object)), Some(Instant::now()), object);
        }
        Ok(())
    }
}

/// Why the conversions of a plugin that is being deleted must stay. Those that need not are withdrawn.
async fn needed_conversion(running: &PreparedPlugin) -> Option<String> {
    let undo = format!("run `tholepin uninstall {}` to remove it anyway", running.plugin.name);
    match crd_conversion::release_unneeded(&running.plugin).await {
        Ok(needed) => needed.first().map(|crd| serving::still_needed(crd, &undo)),
        Err(error) => Some(format!("cannot find out whether a CRD still needs its conversion: {error:#}")),
    }
}
