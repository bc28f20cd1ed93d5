//! Which version of which plugin answers at each path. A version answers until the next one can, and a path
//! that the next one lacks stays for as long as the API server may still call it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tholepin_model::fields;
use tholepin_model::webhook::{AdmissionType, conversion_path};
use tholepin_runtime::plugin::{LoadedPlugin, PreparedPlugin};
use tokio::sync::watch;
use tokio::time::Instant;

use super::metrics::WebhookMetrics;

/// Longer than the leader waits for its replicas before it registers the next version.
const AFTER_A_RELOAD: Duration = Duration::from_secs(150);
/// Long enough to delete the configurations, and for the API server to see that.
const AFTER_A_REMOVAL: Duration = Duration::from_secs(10);

/// What answers at a path.
#[derive(Clone)]
pub(super) enum Handler {
    /// That entry of the plugin's `admission`.
    Admit(PreparedPlugin, usize),
    Convert(Arc<LoadedPlugin>),
}

#[derive(Clone)]
pub(super) struct Route {
    pub handler: Handler,
    /// The version before, if it has conversions that this one lacks.
    pub earlier: Option<(Arc<LoadedPlugin>, Instant)>,
    pub metrics: Arc<WebhookMetrics>,
    ends: Option<Instant>,
}

#[derive(Default)]
struct PluginRoutes {
    routes: BTreeMap<String, Arc<Route>>,
    /// The types of admission webhook of the version that runs. None until one does.
    types: Option<BTreeSet<AdmissionType>>,
    /// A source of plugins has it.
    is_desired: bool,
    /// No version is being loaded, so a path that it lacks will not appear soon.
    is_settled: bool,
    /// Its admission webhooks are not to be registered.
    is_withdrawn: bool,
}

impl PluginRoutes {
    fn set(&mut self, path: String, handler: Handler, earlier: Option<(Arc<LoadedPlugin>, Instant)>) {
        let metrics = self.routes.get(&path).map(|old| old.metrics.clone()).unwrap_or_default();
        self.routes.insert(path, Arc::new(Route { handler, earlier, metrics, ends: None }));
    }

    fn retire(&mut self, after: Duration, which: impl Fn(&Handler) -> bool) {
        let ends = Instant::now() + after;
        for route in self.routes.values_mut().filter(|route| which(&route.handler)) {
            Arc::make_mut(route).ends = Some(route.ends.map_or(ends, |known| known.min(ends)));
        }
    }

    fn admit_with(&mut self, prepared: &PreparedPlugin) {
        for (entry, admitter) in prepared.plugin.admitters.iter().enumerate() {
            self.set(admitter.path.clone(), Handler::Admit(prepared.clone(), entry), None);
        }
    }
}

#[derive(Default)]
pub(super) struct Table {
    plugins: BTreeMap<String, PluginRoutes>,
    /// Every source has been read, so a plugin that is not here does not exist.
    is_complete: bool,
}

fn token(parts: serde_json::Value) -> String {
    hex::encode(&fields::digest(&parts)[..5])
}

/// A short name for the admission webhook at `path`.
pub(super) fn admission_token(path: &str) -> String {
    token(json!(path))
}

/// A short name for each conversion of `plugin`.
pub(super) fn conversion_tokens(plugin: &LoadedPlugin) -> Vec<String> {
    let conversions = plugin.converter.iter().flat_map(|converter| &converter.conversions);
    conversions.map(|conversion| token(json!([plugin.name, conversion]))).collect()
}

impl Table {
    /// The route at `path` of `plugin`. Without one, the error says whether one may appear soon.
    pub fn find(&self, plugin: &str, path: &str) -> Result<Arc<Route>, bool> {
        let Some(entry) = self.plugins.get(plugin) else { return Err(!self.is_complete) };
        entry.routes.get(path).cloned().ok_or(entry.is_desired && !entry.is_settled)
    }

    pub fn routes(&self) -> impl Iterator<Item = (&String, &Arc<Route>)> {
        self.plugins.values().flat_map(|entry| &entry.routes)
    }

    /// The short names of all that is served.
    pub fn tokens(&self) -> BTreeSet<String> {
        let tokens = |(path, route): (&String, &Arc<Route>)| match &route.handler {
            Handler::Admit(..) => vec![admission_token(path)],
            Handler::Convert(plugin) => conversion_tokens(plugin),
        };
        self.routes().filter(|(_, route)| route.ends.is_none()).flat_map(tokens).collect()
    }

    /// Whether `plugin` is known to need no configuration of this type. One that cannot load keeps what it has, so
    /// that its failure policy holds.
    pub fn is_unwanted(&self, plugin: &str, sort: AdmissionType) -> bool {
        match self.plugins.get(plugin).filter(|entry| entry.is_desired) {
            Some(entry) => {
                entry.is_withdrawn || entry.types.as_ref().is_some_and(|types| !types.contains(&sort))
            }
            None => self.is_complete,
        }
    }

    /// Whether every plugin runs, or has said why not.
    pub fn is_settled(&self) -> bool {
        self.is_complete && self.plugins.values().all(|entry| entry.is_settled || !entry.is_desired)
    }
}

/// The routes of a host's webhook server.
#[derive(Clone, Default)]
pub struct Routes(watch::Sender<Table>);

impl Routes {
    pub(super) fn table(&self) -> watch::Ref<'_, Table> {
        self.0.borrow()
    }

    pub(super) fn subscribe(&self) -> watch::Receiver<Table> {
        self.0.subscribe()
    }

    fn change(&self, plugin: &str, change: impl FnOnce(&mut PluginRoutes)) {
        self.0.send_modify(|table| change(table.plugins.entry(plugin.to_owned()).or_default()));
    }

    /// Notes the plugins that the sources have, and whether all sources have been read.
    pub fn expect(&self, desired: &BTreeSet<&String>, is_complete: bool) {
        self.0.send_if_modified(|table| {
            let known = table.plugins.iter().filter(|(_, entry)| entry.is_desired).map(|(name, _)| name);
            if table.is_complete == is_complete && known.eq(desired.iter().copied()) {
                return false;
            }
            for name in desired {
                table.plugins.entry((*name).clone()).or_default();
            }
            table.plugins.iter_mut().for_each(|(name, entry)| entry.is_desired = desired.contains(name));
            table.is_complete = is_complete;
            true
        });
    }

    /// Notes that a version of `plugin` may be on its way, and whether its admission webhooks are withdrawn.
    pub fn begin_loading(&self, plugin: &str, is_withdrawn: bool) {
        self.change(plugin, |entry| (entry.is_settled, entry.is_withdrawn) = (false, is_withdrawn));
    }

    /// Notes that none is.
    pub fn settle(&self, plugin: &str) {
        self.change(plugin, |entry| entry.is_settled = true);
    }

    /// Serves the conversions of `plugin` from now on, if it has any.
    pub fn convert_with(&self, plugin: &Arc<LoadedPlugin>) {
        let (path, tokens) = (conversion_path(&plugin.name), conversion_tokens(plugin));
        self.change(&plugin.name, |entry| {
            if tokens.is_empty() {
                return;
            }
            let earlier = entry.routes.get(&path).and_then(|route| match &route.handler {
                Handler::Convert(old)
                    if conversion_tokens(old).iter().any(|token| !tokens.contains(token)) =>
                {
                    Some((old.clone(), Instant::now() + AFTER_A_RELOAD))
                }
                _ => route.earlier.clone(),
            });
            entry.set(path, Handler::Convert(plugin.clone()), earlier);
        });
    }

    /// Serves the admission webhooks of `prepared` while its controllers' caches sync, unless a version runs.
    pub fn admit_meanwhile(&self, prepared: &PreparedPlugin) {
        self.change(&prepared.plugin.name, |entry| {
            if entry.types.is_none() {
                entry.admit_with(prepared);
            }
        });
    }

    /// Makes `prepared` the version that answers.
    pub fn take_over(&self, prepared: &PreparedPlugin) {
        let plugin = &prepared.plugin;
        self.convert_with(plugin);
        self.change(&plugin.name, |entry| {
            entry.retire(AFTER_A_RELOAD, |handler| {
                matches!(handler, Handler::Admit(..)) || plugin.converter.is_none()
            });
            entry.admit_with(prepared);
            entry.types = Some(plugin.admitters.iter().map(|admitter| admitter.declared.r#type).collect());
        });
    }

    /// Ends the routes of a plugin that was removed.
    pub fn remove(&self, plugin: &str) {
        self.change(plugin, |entry| {
            entry.retire(AFTER_A_REMOVAL, |_| true);
            (entry.types, entry.is_settled) = (None, false);
        });
    }

    /// Drops each retired route at its end. It never returns.
    pub(super) async fn expire(self) {
        let mut changes = self.subscribe();
        loop {
            let ends =
                |route: &Route| route.ends.into_iter().chain(route.earlier.as_ref().map(|(_, ends)| *ends));
            let next = changes.borrow_and_update().routes().flat_map(|(_, route)| ends(route)).min();
            tokio::select! {
                _ = changes.changed() => continue,
                () = tokio::time::sleep_until(next.unwrap_or_else(Instant::now)), if next.is_some() => {}
            }
            let now = Instant::now();
            self.0.send_modify(|table| {
                for entry in table.plugins.values_mut() {
                    entry.routes.retain(|_, route| {
                        Arc::make_mut(route).earlier.take_if(|(_, ends)| *ends <= now);
                        route.ends.is_none_or(|ends| ends > now)
                    });
                }
                table.plugins.retain(|_, entry| entry.is_desired || !entry.routes.is_empty());
            });
        }
    }
}
