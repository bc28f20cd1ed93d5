//! The controller of `Plugin` objects. It claims them for its shard, publishes their specs as desired
//! plugins, and writes their status.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use futures::future::OptionFuture;
use serde_json::{Value, json};
use tholepin_cluster::{Answer, Availability, Change, Election, Error, Expectation, Listener, Mode, Topic};
use tholepin_model::crd::{Crd, CrdText};
use tholepin_model::manifest::{Cache, Subresource};
use tholepin_model::object::{Key, Kind, Object, Query, Resource, Selector};
use tholepin_model::plan::{Operation, PatchType, Write};
use tholepin_model::spec::{self, Named, Spec};
use tholepin_model::{document, fields, names};
use tholepin_runtime::plugin::{PreparedPlugin, crd_conversion};
use tokio::sync::Notify;

use super::status;
use super::status::{Claim, Phase};
use crate::desired::{DesiredPlugin, DesiredPlugins, DesiredVersion, ModuleAt, Revision};
use crate::host::Host;
use crate::plugins::{Origin, Plugins};
use crate::rollout::serving;
use crate::rollout::status::Status;

/// The definition of `Plugin`.
pub const DEFINITION: &str = include_str!("plugin.crd.yaml");
const MANAGER: &str = "tholepin";
/// How often statuses are compared with what the plugins are doing: just after one has been
/// written, and otherwise.
const BUSY_TICK: Duration = Duration::from_millis(100);
const TICK: Duration = Duration::from_secs(1);
/// The counts of failing objects change often. A status in which only they differ is written at most this
/// often.
const COUNTS_PERIOD: Duration = Duration::from_secs(5);
const CACHE_LAG: Duration = Duration::from_secs(15);

/// The kind `Plugin`, as it is served.
pub fn resource() -> Arc<Resource> {
    Arc::new(Resource {
        kind: Kind::new(spec::API_VERSION, "Plugin"),
        plural: "plugins".into(),
        namespaced: false,
        has_status: true,
    })
}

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

fn desired(plugin: &Object, mirrors: bool) -> DesiredPlugin {
    let origin = format!("the Plugin object {}", plugin.uid());
    let wanted = || {
        spec::check_name(&plugin.key().name)?;
        let spec: Spec = document::from_json(plugin.json_at("spec").unwrap_or("{}"))
            .map_err(|error| format!("spec: {error}"))?;
        spec.check()?;
        let module = match (&spec.module.oci, &spec.module.file) {
            (Some(reference), _) => ModuleAt::Registry(reference.clone()),
            (None, Some(file)) if file.starts_with('/') => ModuleAt::File { path: file.into(), stamp: None },
            _ => return Err("spec.module needs oci, or a file with an absolute path".to_owned()),
        };
        Ok(DesiredVersion::new(spec, module))
    };
    let revision = Revision {
        generation: plugin.generation(),
        reconcile_at: plugin.annotation(names::RECONCILE_AT_ANNOTATION),
    };
    DesiredPlugin {
        inherited: status::last_good(plugin, &origin),
        from_cluster: true,
        leader_runs: plugin.json_at("status.digest").is_some(),
        deleting: plugin.is_deleting(),
        mirrors,
        revision,
        ..DesiredPlugin::new(origin, wanted())
    }
}

/// What is kept of one `Plugin` between passes.
struct TrackedPlugin {
    /// The newest that is known of it, which our own write may have put ahead of the cache.
    object: Arc<Object>,
    expectation: Option<Expectation>,
    written_at: Option<Instant>,
    /// The desired plugin, with the resourceVersion and role that it was computed for.
    desired: Option<(String, DesiredPlugin)>,
    said: String,
    /// When the plugin was last seen to have written, and how many writes it had sent by then.
    last_write: (Instant, u64),
}

impl TrackedPlugin {
    /// Whether some object may need the plugin in order to be read or deleted. If no controller declares a
    /// finalizer, only label-tracked children can cause that, and only the plugin's own writes create
    /// those.
    fn is_depended_on(&mut self, running: &PreparedPlugin) -> bool {
        let controllers = || running.plugin.controllers.iter().map(|config| &config.controller);
        if controllers().any(|controller| controller.finalizer) || running.plugin.converter.is_some() {
            return true;
        }
        let sent = running.plugin.telemetry.metrics.writes_sent.get();
        if self.last_write.1 != sent {
            self.last_write = (Instant::now(), sent);
        }
        // A write is counted before the caches show it, so recent writes count too.
        self.last_write.0.elapsed() < CACHE_LAG
            && controllers().any(|controller| !controller.owns.is_empty())
            && running.objects_held() != Ok(0)
    }
}

struct PluginController {
    host: Arc<Host>,
    plugins: Arc<Plugins>,
    election: Option<Arc<Election>>,
    claim: Claim,
}

/// Keeps `plugins` in step with the cluster's `Plugin` objects. It never returns.
pub async fn serve(host: Arc<Host>, plugins: Arc<Plugins>, election: Option<Arc<Election>>) {
    let watch = host.runtime.informers.watch(&resource().kind, None, Cache::Full, &Selector::default());
    let changes = Arc::<Changes>::default();
    let listener: Weak<Changes> = Arc::downgrade(&changes);
    watch.listen(listener, Topic::Everything);
    let lease = election.as_ref().map(|election| election.key());
    let lease = lease.map(|key| Named {
        namespace: key.namespace().unwrap_or_default().into(),
        name: key.name.to_string(),
    });
    let controller = PluginController {
        claim: Claim { shard: host.shard.clone().unwrap_or_default(), lease },
        host,
        plugins,
        election,
    };

    let (mut known, mut said, mut installed) = (HashMap::<Key, TrackedPlugin>::new(), None, false);
    let mut leading = controller.host.leading.subscribe();
    loop {
        // In this order: a new leader's caches are syncing before it is known to lead.
        let leads = *leading.borrow_and_update();
        match watch.list(&Query::default()) {
            Ok(objects) => {
                let mut before = std::mem::take(&mut known);
                for object in objects {
                    let new = || TrackedPlugin {
                        object: object.clone(),
                        expectation: None,
                        written_at: None,
                        desired: None,
                        said: String::new(),
                        last_write: (Instant::now(), 0),
                    };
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
                tracing::warn!("waiting for the CRD plugins.tholepin.dev");
            }
            Err(Availability::Stalled(error)) if said != Some(Availability::Stalled(error.clone())) => {
                tracing::warn!(error, "cannot read the cluster's Plugin objects");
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
    /// Installs the `Plugin` CRD, if the host has the RBAC permission to.
    async fn install(&self) {
        for crd in (CrdText { text: DEFINITION.into(), group: None }).definitions().into_iter().flatten() {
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

    fn is_labelled(&self, plugin: &Object) -> bool {
        plugin.label(names::SHARD_LABEL).unwrap_or_default() == self.claim.shard
    }

    fn has_claimed(&self, plugin: &Object) -> bool {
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
                note(entry, result);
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
            let version = entry.object.resource_version();
            let made = entry
                .desired
                .take()
                .filter(|(made_for, desired)| made_for == version && desired.mirrors != leads);
            let (_, desired) = entry
                .desired
                .insert(made.unwrap_or_else(|| (version.to_owned(), desired(&entry.object, !leads))));
            desired_plugins.insert(entry.object.key().name.to_string(), desired.clone());
        }
        self.plugins.set(Origin::Cluster, desired_plugins);

        let lives = self.plugins.statuses_of(Origin::Cluster);
        for entry in known.values_mut().filter(|entry| leads && self.has_claimed(&entry.object)) {
            let result = self.update_status(entry, &lives).await;
            note(entry, result);
        }
    }

    async fn try_claim(&self, entry: &mut TrackedPlugin) -> Result<(), Error> {
        if let Some(Claim { shard, lease }) = status::claim(&entry.object) {
            let ended = match self.election.as_ref().zip(lease) {
                Some((election, lease)) => {
                    election.has_ended(&Key::new(Some(&lease.namespace), &lease.name)).await?
                }
                None => false,
            };
            if !ended {
                say(
                    entry,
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
        status::set(&mut status, [("claim", json!(self.claim)), ("digest", Value::Null)]);
        self.write_status(entry, status).await
    }

    /// Keeps the status and the finalizer of a plugin that this shard has claimed.
    async fn update_status(
        &self,
        entry: &mut TrackedPlugin,
        lives: &BTreeMap<String, Status>,
    ) -> Result<(), Error> {
        let (plugin, name) = (entry.object.clone(), &*entry.object.key().name.clone());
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
            status::set(&mut status, [("claim", json!(claim)), ("digest", Value::Null)]);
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
                Write::finalizers(&resource(), &plugin, MANAGER, &[], &[finalizer.to_owned()])
            }
            false if needs_finalizer => {
                Write::finalizers(&resource(), &plugin, MANAGER, &[finalizer.to_owned()], &[])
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

    async fn write_status(&self, entry: &mut TrackedPlugin, status: Value) -> Result<(), Error> {
        if fields::same(&status::stored(&entry.object), &status) {
            return Ok(());
        }
        let replace =
            Operation::Patch(PatchType::Json, json!([{"op": "add", "path": "/status", "value": status}]));
        let write = Write {
            subresource: Some(Subresource::Status),
            ..Write::to(&resource(), &entry.object, MANAGER, replace)
        };
        self.write(entry, write).await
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

/// Logs `line` about a plugin, unless it was the last thing said.
fn say(entry: &mut TrackedPlugin, line: String) {
    if entry.said != line {
        tracing::warn!(plugin = &*entry.object.key().name, "{line}");
        entry.said = line;
    }
}

fn note(entry: &mut TrackedPlugin, result: Result<(), Error>) {
    // After a conflict or a delete, the next pass sees what has changed.
    if let Some(error) = result.err().filter(|error| !matches!(error.code(), Some(404 | 409))) {
        say(entry, format!("cannot update the Plugin object: {error}"));
    }
}
