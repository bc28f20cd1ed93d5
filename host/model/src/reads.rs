//! One call's reads, shared by its snapshot and by the checks of its plan. They see only declared
//! kinds and granted namespaces, and an object looks the same each time that the call reads it, so
//! a write is guarded by the very state that the plugin decided on.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::direct::written::{DirectEvent, DirectWrite};
use crate::failure::Failure;
use crate::inputs::State;
use crate::inputs::{ControllerConfig, FailedWrite, Inputs, NoopFingerprints, Subject};
use crate::manifest::{Access, Cache};
use crate::object::{Key, Kind, Object, Query, Resource};
use crate::question::ApiQuestion;
use crate::{child_kinds, names, ownership};

/// The most Events that one call in direct mode can ask for. No object may get more at once.
const MAX_EVENTS: usize = 25;

/// An object that a call found missing in the cache.
#[derive(Clone, Debug)]
pub struct Absence {
    /// Its kind.
    pub resource: Arc<Resource>,
    /// Its namespace and name.
    pub key: Key,
}

/// A declared kind that exists, and a key that is well-formed and granted.
pub(crate) struct Place<'a> {
    pub access: Cow<'a, Access>,
    pub resource: Arc<Resource>,
    pub key: Key,
}

impl std::fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.access.kind, self.key)
    }
}

#[derive(Clone)]
struct Got {
    object: Option<Arc<Object>>,
    live: bool,
}

#[derive(Default)]
struct Seen {
    got: HashMap<(Kind, Key), Got>,
    /// Each in the order of its keys.
    lists: HashMap<(Kind, Query), Arc<[Arc<Object>]>>,
    /// By kind, the objects of all lists but the latest. A call that lists a kind once never fills it.
    listed: HashMap<Kind, HashMap<Key, Arc<Object>>>,
    /// By kind, the latest list.
    latest: HashMap<Kind, Arc<[Arc<Object>]>>,
    absences: Vec<Absence>,
    /// The places of `absences`, so that each is noted once.
    absent: HashSet<(Kind, Key)>,
    noop_fingerprints: NoopFingerprints,
    /// For each kind whose version is not served, the version that is.
    served_versions: HashMap<Kind, Option<Kind>>,
    has_read_failed_writes: bool,
    direct_writes: Vec<DirectWrite>,
    /// Objects that a conflict has shown to be newer than the cache's.
    newer: Vec<Arc<Object>>,
    events: Vec<DirectEvent>,
}

/// The reads of one call.
pub struct Reads {
    /// The controller that is called.
    pub config: Arc<ControllerConfig>,
    /// What it is called about.
    pub subject: Subject,
    pub(crate) inputs: Arc<dyn Inputs>,
    seen: Mutex<Seen>,
}

impl Reads {
    /// The reads of a call that has not begun.
    pub fn new(config: Arc<ControllerConfig>, subject: Subject, inputs: Arc<dyn Inputs>) -> Arc<Reads> {
        Arc::new(Reads { config, subject, inputs, seen: Mutex::default() })
    }

    /// What discovery says about the reconciled kind.
    pub fn parent_resource(&self) -> Result<Arc<Resource>, Failure> {
        let kind = self.config.kind();
        self.inputs
            .resource(kind)?
            .ok_or_else(|| Failure::read_failed(format!("the kind {kind} does not exist")))
    }

    /// The declaration of `kind`, or else which list of the manifest to add it to.
    pub(crate) fn declared(&self, kind: &Kind, list: &str) -> Result<Cow<'_, Access>, String> {
        self.config.access(kind).ok_or_else(|| self.config.how_to_declare(kind, list))
    }

    /// The declaration of `kind` under `owns`, or else how to add it.
    pub(crate) fn owned(&self, kind: &Kind) -> Result<Cow<'_, Access>, String> {
        self.config
            .access(kind)
            .filter(|access| access.owned)
            .ok_or_else(|| self.config.how_to_declare(kind, "owns"))
    }

    /// Each kind of which the reconciled object may have children, at one version, in the order of the kinds.
    pub(crate) async fn child_kinds(&self) -> Result<Vec<Cow<'_, Access>>, Failure> {
        let named = self.config.accesses.iter().filter(|access| access.owned);
        let mut all: Vec<Cow<Access>> = named.map(Cow::Borrowed).collect();
        if !self.config.owns_by_pattern() {
            return Ok(all);
        }
        let listed = child_kinds::listed(&self.config, &self.subject.object);
        let listed: Vec<&Kind> = listed.iter().filter(|kind| self.owned(kind).is_ok()).collect();
        self.start_watches(listed.iter().copied());
        for kind in listed {
            if !all.iter().any(|known| known.kind.same_objects(kind)) {
                all.extend(self.served_version(kind).await?.and_then(|kind| self.owned(&kind).ok()));
            }
        }
        all.sort_by(|a, b| a.kind.cmp(&b.kind));
        Ok(all)
    }

    /// Uses each of `kinds` that only a pattern declares. A call that needs many then waits only once.
    pub(crate) fn start_watches<'k>(&self, kinds: impl Iterator<Item = &'k Kind>) {
        for kind in kinds.filter(|kind| self.config.access(kind).is_some_and(|access| access.by_pattern)) {
            // The error comes again where the kind is really used.
            let _ = self.inputs.resource(kind);
        }
    }

    /// `kind`, or the version that has taken its place. A retired version says nothing of the objects.
    async fn served_version(&self, kind: &Kind) -> Result<Option<Kind>, Failure> {
        if self.inputs.resource(kind)?.is_some() {
            return Ok(Some(kind.clone()));
        }
        if let Some(known) = self.seen.lock().served_versions.get(kind) {
            return Ok(known.clone());
        }
        let answer = self.inputs.ask(&ApiQuestion::PreferredVersion(kind.clone())).await?;
        let served = answer.as_str().map(|api_version| Kind::new(api_version, &kind.kind));
        if let Some(served) = served.as_ref().filter(|served| self.owned(served).is_ok())
            && self.inputs.resource(served)?.is_none()
        {
            return Err(Failure::read_failed(format!("the cache of {served} has not synced")));
        }
        self.seen.lock().served_versions.insert(kind.clone(), served.clone());
        Ok(served)
    }

    /// The writes of the object's last plan that failed.
    pub(crate) fn failed_writes(&self) -> &[FailedWrite] {
        self.seen.lock().has_read_failed_writes = true;
        &self.subject.failed_writes
    }

    /// Whether the plugin has read the failed writes, and they differ from those that have failed `now`.
    pub fn saw_other_failed_writes(&self, now: &[FailedWrite]) -> bool {
        let seen = &self.subject.failed_writes;
        self.seen.lock().has_read_failed_writes
            && (seen.len() != now.len() || seen.iter().zip(now).any(|(seen, now)| !seen.is_like(now)))
    }

    /// The key that a plugin means by this namespace and name.
    pub(crate) fn key(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        name: &str,
    ) -> Result<Key, String> {
        let namespace = namespace.filter(|namespace| !namespace.is_empty());
        let key = match (resource.namespaced, namespace.or(self.subject.object.key().namespace())) {
            (false, _) => Key::new(None, name),
            (true, Some(namespace)) if names::is_dns_label(namespace) => Key::new(Some(namespace), name),
            (true, Some(namespace)) => return Err(format!("{namespace:?} cannot name a namespace")),
            (true, None) => return Err("give it a namespace, since the reconciled object has none".into()),
        };
        if !names::is_object_name(name) {
            return Err(format!("{name:?} cannot name an object"));
        }
        if !self.config.grants(&resource.kind, &key) {
            let namespace = key.namespace().unwrap_or(name);
            return Err(format!(
                "the plugin is not granted the namespace {namespace}: add it to spec.namespaces"
            ));
        }
        Ok(key)
    }

    fn recall(&self, access: &Access, key: &Key) -> Option<Got> {
        let (seen, kind) = (self.seen.lock(), &access.kind);
        if let Some(got) = seen.got.get(&(kind.clone(), key.clone())) {
            return Some(got.clone());
        }
        if access.reconciled && key == self.subject.object.key() {
            let object = Some(self.subject.object.clone()).filter(|_| self.subject.state != State::Gone);
            return object.map(|object| Got { object: Some(object), live: false });
        }
        let in_latest = |list: &Arc<[Arc<Object>]>| {
            list.binary_search_by(|object| object.key().cmp(key)).ok().map(|index| list[index].clone())
        };
        let earlier = || seen.listed.get(kind)?.get(key).cloned();
        let listed = seen.latest.get(kind).and_then(in_latest).or_else(earlier);
        listed.map(|object| Got { object: Some(object), live: access.cache == Cache::None })
    }

    /// An object as the call has last seen it, if it has.
    pub(crate) fn last_seen(&self, kind: &Kind, key: &Key) -> Option<Arc<Object>> {
        self.recall(&*self.config.access(kind)?, key)?.object
    }

    /// From now on, the call's reads find `object` at this place.
    fn replace(&self, kind: &Kind, key: &Key, object: Option<Arc<Object>>) {
        let mut seen = self.seen.lock();
        seen.lists.retain(|(listed, _), _| listed != kind);
        seen.got.insert((kind.clone(), key.clone()), Got { object, live: true });
    }

    pub(crate) fn note_direct_write(&self, done: DirectWrite) {
        if done.write.goes_to_the_object() {
            self.replace(&done.write.resource.kind, &done.write.key, done.remains());
        }
        self.seen.lock().direct_writes.push(done);
    }

    pub(crate) fn note_newer(&self, object: Arc<Object>) {
        self.replace(&object.kind(), object.key(), Some(object.clone()));
        self.seen.lock().newer.push(object);
    }

    pub(crate) fn note_event(&self, event: DirectEvent) {
        let events = &mut self.seen.lock().events;
        events.extend((events.len() < MAX_EVENTS).then_some(event));
    }

    /// What the call has written in direct mode, in order.
    pub fn take_direct_writes(&self) -> Vec<DirectWrite> {
        std::mem::take(&mut self.seen.lock().direct_writes)
    }

    /// The objects that the call's conflicts have shown to be newer than the cache's.
    pub fn take_newer(&self) -> Vec<Arc<Object>> {
        std::mem::take(&mut self.seen.lock().newer)
    }

    /// The Events that the call has asked for in direct mode.
    pub fn take_events(&self) -> Vec<DirectEvent> {
        std::mem::take(&mut self.seen.lock().events)
    }

    /// The object at `place`. From the cache it is none unless it matches the selector; if `live`,
    /// it is whole, and found whatever its labels.
    pub(crate) async fn get(&self, place: &Place<'_>, live: bool) -> Result<Option<Arc<Object>>, Failure> {
        let live = live || place.access.cache == Cache::None;
        if let Some(got) = self.recall(&place.access, &place.key).filter(|got| got.live || !live) {
            return Ok(got.object);
        }
        let object = self.inputs.get(&place.access.kind, &place.key, live).await?;
        // Another plugin may have widened the shared watch, which must not change what this plugin sees.
        let object = object.filter(|object| live || place.access.selector.matches(object));
        let got = Got { object: object.clone(), live };
        self.seen.lock().got.insert((place.access.kind.clone(), place.key.clone()), got);
        Ok(object)
    }

    /// Notes that the plugin was told that nothing is at `place`.
    pub(crate) fn note_absence(&self, place: Place) {
        let from_cache = self.recall(&place.access, &place.key).is_some_and(|got| !got.live);
        let mut seen = self.seen.lock();
        if from_cache && seen.absent.insert((place.access.kind.clone(), place.key.clone())) {
            seen.absences.push(Absence { resource: place.resource, key: place.key });
        }
    }

    /// The granted, selected objects that match, in the order of their keys.
    pub(crate) async fn list(
        &self,
        access: &Access,
        mut query: Query,
    ) -> Result<Arc<[Arc<Object>]>, Failure> {
        query.labels = query.labels.and(&access.selector);
        let question = (access.kind.clone(), query);
        if let Some(list) = self.seen.lock().lists.get(&question) {
            return Ok(list.clone());
        }
        let mut objects = match self.inputs.resource(&access.kind)? {
            Some(_) => self.inputs.list(&access.kind, &question.1).await?,
            None => Vec::new(),
        };
        objects.retain(|object| self.config.grants(&access.kind, object.key()));
        let (seen, (kind, query)) = (&mut *self.seen.lock(), &question);
        if let Some(latest) = seen.latest.get(kind) {
            let listed = seen.listed.entry(kind.clone()).or_default();
            listed.extend(latest.iter().map(|object| (object.key().clone(), object.clone())));
        }
        // An object that the call has seen is listed as it was then, whatever has become of it since.
        let subject =
            Some(&self.subject.object).filter(|_| access.reconciled && self.subject.state != State::Gone);
        let got = seen
            .got
            .iter()
            .filter(|((of, _), _)| of == kind)
            .map(|((_, key), got)| (key, got.object.as_ref()));
        let got: HashMap<&Key, _> =
            subject.map(|object| (object.key(), Some(object))).into_iter().chain(got).collect();
        let listed = seen.listed.get(kind);
        objects.retain_mut(|object| match listed.and_then(|listed| listed.get(object.key())) {
            _ if got.contains_key(object.key()) => false,
            Some(earlier) if !Arc::ptr_eq(earlier, object) => {
                *object = earlier.clone();
                query.matches(object)
            }
            _ => true,
        });
        objects.extend(got.into_values().flatten().filter(|object| query.matches(object)).cloned());
        objects.sort_by(|a, b| a.key().cmp(b.key()));
        let list: Arc<[Arc<Object>]> = objects.into();
        seen.latest.insert(kind.clone(), list.clone());
        seen.lists.insert(question, list.clone());
        Ok(list)
    }

    /// The reconciled object's children of one kind, in the order of their keys.
    pub(crate) async fn children(&self, access: &Access) -> Result<Vec<Arc<Object>>, Failure> {
        let parent = &self.subject.object;
        let named =
            self.list(access, Query { owner: Some(parent.uid().to_owned()), ..Query::default() }).await?;
        Ok(named.iter().filter(|child| ownership::is_child(&self.config, parent, child)).cloned().collect())
    }

    /// Whether the write with this fingerprint is known to change nothing. If so, the fingerprint is marked
    /// as used.
    pub(crate) fn is_known_noop(&self, fingerprint: u64) -> bool {
        let known = self.subject.noop_fingerprints.contains(&fingerprint);
        if known {
            self.seen.lock().noop_fingerprints.insert(fingerprint);
        }
        known
    }

    /// The no-op fingerprints that this call used.
    pub fn noop_fingerprints_used(&self) -> NoopFingerprints {
        self.seen.lock().noop_fingerprints.clone()
    }

    /// What the plugin found missing in the cache.
    pub fn absences(&self) -> Vec<Absence> {
        self.seen.lock().absences.clone()
    }
}
