//! The manifest, in which a plugin declares its controllers and webhooks. Every mistake that can be detected without a
//! reconcile is refused here, at load.

use serde::{Deserialize, Serialize};

pub use crate::access::{Access, Cache, Subresource, Verb};
use crate::crd::{Crd, CrdText};
pub use crate::entry::{Declared, is_default};
use crate::entry::{check_name, check_projection, pattern};
use crate::metric::{self, Metric};
use crate::object::{AnySelector, FieldSelector, Kind, Object, Selector};
use crate::pattern::Pattern;
use crate::projection::Projection;
use crate::question::Questions;
use crate::special_verb::SpecialVerb;
use crate::units::Span;
use crate::webhook::{Admission, Conversion, check_conversions};
use crate::{document, names, singleton};

/// The largest manifest, definitions included.
pub const MAX_BYTES: usize = 16 << 20;
/// The most kinds that one plugin can declare.
pub const MAX_KINDS: usize = 256;

/// What `describe` returns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    /// The CRDs that the plugin brings.
    #[serde(default, skip_serializing_if = "is_default")]
    pub crds: Vec<CrdText>,
    /// The HTTP endpoints that it calls.
    #[serde(default, skip_serializing_if = "is_default")]
    pub endpoints: Vec<Endpoint>,
    /// Its own metrics.
    #[serde(default, skip_serializing_if = "is_default")]
    pub metrics: Vec<Metric>,
    /// At most one for each kind.
    #[serde(default, skip_serializing_if = "is_default")]
    pub controllers: Vec<Controller>,
    /// At most one of each type for a kind.
    #[serde(default, skip_serializing_if = "is_default")]
    pub admission: Vec<Admission>,
    /// The conversions between the versions of its CRDs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub conversions: Vec<Conversion>,
}

/// An HTTP endpoint, whose address the operator gives.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Endpoint {
    /// Its name in `fetch` and in the operator's `endpoints`.
    pub name: String,
}

/// One controller of a plugin.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Controller {
    /// How it writes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub mode: Mode,
    /// What it reconciles. The default is the [`singleton`].
    #[serde(rename = "for", default, skip_serializing_if = "is_default")]
    pub parents: Parents,
    /// Kinds of its children.
    #[serde(default, skip_serializing_if = "is_default")]
    pub owns: Vec<Declared>,
    /// Kinds that it looks at.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reads: Vec<Declared>,
    /// Kinds that it changes without owning.
    #[serde(default, skip_serializing_if = "is_default")]
    pub writes: Vec<Declared>,
    /// In direct mode, kinds whose changes go through the plugin's `route`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub watches: Vec<Declared>,
    /// What it asks the API server.
    #[serde(default, skip_serializing_if = "is_default")]
    pub questions: Questions,
    /// The further RBAC verbs that its writes need.
    #[serde(default, skip_serializing_if = "is_default")]
    pub special_verbs: Vec<SpecialVerb>,
    /// Whether it uses a finalizer to clean up before an object is deleted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub finalizer: bool,
    /// It is called with a deleted object's last state.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tombstones: bool,
    /// It is given the object as it last reconciled it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub previous: bool,
    /// The condition that shows a failure.
    #[serde(default, skip_serializing_if = "is_default")]
    pub failure_condition: Option<String>,
    /// The resync period.
    #[serde(default, skip_serializing_if = "is_default")]
    pub resync: Option<Span>,
}

/// How a controller writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Mode {
    /// It returns a plan, which the host checks and applies.
    #[default]
    Plan,
    /// It sends its own requests during the call.
    Direct,
}

/// The objects that a controller reconciles.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Parents {
    #[serde(default, skip_serializing_if = "is_default")]
    api_version: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    group: Option<String>,
    kind: String,
    /// How much of them the host keeps.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cache: Cache,
    /// The fields of them that the plugin reads. None for all.
    #[serde(default, skip_serializing_if = "is_default")]
    pub projection: Option<Projection>,
    /// A selector on their labels.
    #[serde(default, skip_serializing_if = "is_default")]
    pub labels: Selector,
    /// A selector on their annotations, or several of which one must match.
    #[serde(default, skip_serializing_if = "is_default")]
    pub annotations: AnySelector,
    /// A selector on their fields.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fields: FieldSelector,
    /// The changes that trigger a reconcile; empty for any.
    #[serde(default, skip_serializing_if = "is_default")]
    pub triggers: Vec<Trigger>,
}

/// A kind of change to a reconciled object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Trigger {
    /// Its spec, as far as the server counts that. For a kind with no generation, any change.
    Generation,
    /// Its labels.
    Labels,
    /// Its annotations.
    Annotations,
}

impl Default for Parents {
    fn default() -> Self {
        let Kind { api_version, kind } = singleton::kind();
        let (labels, annotations, fields, triggers, cache) = Default::default();
        Parents {
            api_version: Some(api_version),
            group: None,
            kind,
            cache,
            projection: None,
            labels,
            annotations,
            fields,
            triggers,
        }
    }
}

impl Parents {
    /// Every object of `kind`.
    pub(crate) fn of(Kind { api_version, kind }: Kind) -> Parents {
        Parents { api_version: Some(api_version), kind, ..Parents::default() }
    }

    /// Their kind. For a pattern, it is one that no object has.
    pub fn kind(&self) -> Kind {
        Kind::new(self.api_version.as_deref().unwrap_or_default(), &self.kind)
    }

    /// The pattern, if one stands in place of their kind.
    pub fn pattern(&self) -> Option<Pattern> {
        pattern(&self.group, &self.kind)
    }

    /// Whether the controller has no `for`.
    pub fn is_singleton(&self) -> bool {
        self.kind() == singleton::kind()
    }

    /// Whether the object matches every selector.
    pub fn selects(&self, object: &Object) -> bool {
        let annotated = || {
            let annotations = object.annotations();
            self.annotations.matches_with(|key| annotations.get(key).map(String::as_str))
        };
        self.labels.matches(object)
            && (self.annotations.is_empty() || annotated())
            && self.fields.matches(object)
    }

    /// Whether the change from `old` to `new`, both selected, brings a reconcile.
    pub fn is_triggered(&self, old: &Object, new: &Object) -> bool {
        let fires = |trigger: &Trigger| match trigger {
            Trigger::Generation => old.generation() != new.generation() || new.generation() == 0,
            Trigger::Labels => !old.labels().eq(new.labels()),
            Trigger::Annotations => !old.same_annotations(new),
        };
        self.triggers.is_empty()
            || self.triggers.iter().any(fires)
            || new.is_deleting()
            || old.finalizers().any(|finalizer| !new.has_finalizer(finalizer))
            || Parents::is_nudged(old, new)
    }

    /// Whether one of the host's own annotations has changed, which no trigger or predicate may hide.
    pub fn is_nudged(old: &Object, new: &Object) -> bool {
        let ours = [names::PAUSED_ANNOTATION, names::RECONCILE_AT_ANNOTATION];
        !old.same_annotations(new) && ours.iter().any(|key| old.annotation(key) != new.annotation(key))
    }
}

impl Controller {
    /// Whether it sends its own requests.
    pub fn is_direct(&self) -> bool {
        self.mode == Mode::Direct
    }

    /// Whether the changes of `kind` go through the plugin's `route`.
    pub fn routes(&self, kind: &Kind) -> bool {
        self.watches.iter().any(|entry| entry.names(kind))
    }

    /// Each entry of `owns`, `reads`, `writes` and `watches`, with its pattern if it has one.
    fn entries(&self) -> impl Iterator<Item = (Option<Pattern>, Access)> {
        // In direct mode, an entry of `writes` has no default verb.
        let writes = (&self.writes, false, !self.is_direct());
        let lists =
            [(&self.owns, true, false), (&self.reads, false, false), writes, (&self.watches, false, false)];
        lists.into_iter().flat_map(|(list, owned, written)| {
            list.iter().map(move |entry| (entry.pattern(), entry.access(owned, written)))
        })
    }

    /// Each pattern under `owns`, `reads` and `writes`, with the access that it gives to a kind.
    pub fn patterns(&self) -> Vec<(Pattern, Access)> {
        self.entries().filter_map(|(pattern, access)| Some((pattern?, access))).collect()
    }

    /// One entry for each kind that it names, its own first. Where a kind is named more than
    /// once, it gets the widest of what is asked.
    pub fn accesses(&self) -> Vec<Access> {
        self.accesses_for(self.parents.kind())
    }

    /// The same, when it reconciles the kind `own`.
    pub(crate) fn accesses_for(&self, own: Kind) -> Vec<Access> {
        // An object that stops matching may still hold a finalizer of ours, so it must stay in view.
        let narrow = !self.finalizer && self.owns.is_empty();
        let mut all = vec![Access {
            kind: own,
            reconciled: true,
            owned: false,
            by_pattern: false,
            optional: false,
            selector: if narrow { self.parents.labels.clone() } else { Selector::default() },
            cache: self.parents.cache,
            projection: self.parents.projection.clone(),
            verbs: Vec::new(),
            subresources: Vec::new(),
        }];
        for (_, access) in self.entries().filter(|(pattern, _)| pattern.is_none()) {
            match all.iter_mut().find(|known| known.kind == access.kind) {
                Some(known) => known.widen(access),
                None => all.push(access),
            }
        }
        all
    }

    fn check_parents(&self) -> Result<(), String> {
        let parents = &self.parents;
        check_name(&parents.api_version, &parents.group, &parents.kind)?;
        check_projection(parents.cache, &parents.projection)?;
        let outside_metadata = parents.fields.0.keys().any(|path| !path.starts_with("metadata."));
        let needs_object =
            self.finalizer || self.tombstones || self.previous || self.failure_condition.is_some();
        let rules = [
            (parents.cache != Cache::None, "the cache under \"for\" must be full or metadata"),
            (
                parents.cache == Cache::Full || (!outside_metadata && self.failure_condition.is_none()),
                "with the cache metadata, it can have no failureCondition and no fields outside metadata: set the cache under \"for\" to full",
            ),
            (
                !parents.is_singleton()
                    || (!needs_object && self.owns.iter().all(|entry| entry.pattern().is_none())),
                "it has no \"for\", so it can have no finalizer, tombstones, previous, failureCondition or pattern under \"owns\"",
            ),
        ];
        rules.into_iter().find(|(holds, _)| !holds).map_or(Ok(()), |(_, rule)| Err(rule.into()))
    }

    fn check_mode(&self) -> Result<(), String> {
        let verbs: Vec<Verb> = self.entries().flat_map(|(_, access)| access.verbs).collect();
        if !self.is_direct() {
            let is_direct =
                |verb: &Verb| matches!(verb, Verb::Create | Verb::Update | Verb::Deletecollection);
            return match self.watches.is_empty() && !verbs.iter().any(is_direct) {
                true => Ok(()),
                false => Err(
                    "\"watches\" and the verbs create, update and deletecollection need \"mode\": \"direct\""
                        .into(),
                ),
            };
        }
        let Parents { labels, annotations, fields, triggers, .. } = &self.parents;
        let mut watched = self.owns.iter().chain(&self.watches).map(|entry| entry.access(false, false));
        let rules = [
            (
                self.finalizer || self.tombstones || self.previous || self.failure_condition.is_some(),
                "have finalizer, tombstones, previous or failureCondition: the plugin does all that itself",
            ),
            (
                !(labels.is_empty() && annotations.is_empty() && fields.is_empty() && triggers.is_empty()),
                "have selectors or triggers under \"for\": list its kind under \"watches\", and filter in route",
            ),
            (
                self.parents.pattern().is_some()
                    || watched.any(|it| it.by_pattern || it.cache == Cache::None),
                "have a pattern or the cache none under \"for\", \"owns\" or \"watches\": name and cache those kinds",
            ),
            (
                self.parents.projection.is_some() || self.entries().any(|(_, it)| it.projection.is_some()),
                "have a projection: an update would erase the fields that it leaves out",
            ),
            (verbs.contains(&Verb::Apply), "have the verb apply: use create and patch"),
        ];
        let broken = rules.into_iter().find(|(is_broken, _)| *is_broken);
        broken.map_or(Ok(()), |(_, rule)| Err(format!("in direct mode, it cannot {rule}")))
    }

    fn check(&self) -> Result<(), String> {
        self.check_parents()?;
        self.check_mode()?;
        self.parents.labels.check_for_labels()?;
        self.owns
            .iter()
            .chain(&self.reads)
            .chain(&self.writes)
            .chain(&self.watches)
            .try_for_each(Declared::check)?;
        self.special_verbs.iter().try_for_each(|special| special.rule().map(drop))?;
        if let Some(name) =
            self.questions.tokens.iter().find(|name| *name != "*" && !names::is_dns_subdomain(name))
        {
            return Err(format!(
                "questions.tokens has {name:?}: give the name of a ServiceAccount, or \"*\""
            ));
        }
        self.owns.iter().chain(&self.reads).chain(&self.watches).try_for_each(Declared::check_unwritten)?;
        if let Some(name) = self.failure_condition.as_ref().filter(|name| !names::is_qualified_name(name)) {
            return Err(format!("failureCondition {name:?} is not a condition type such as Ready"));
        }
        if self.resync.is_some_and(|period| period.0.as_millis() < 100) {
            return Err("resync must be at least 100ms: leave it out for none".into());
        }
        Ok(())
    }
}

impl Manifest {
    /// Reads and checks the JSON that `describe` returned.
    pub fn parse(json: &str) -> Result<Manifest, String> {
        if json.len() > MAX_BYTES {
            return Err(format!("it is larger than the limit of {} MiB", MAX_BYTES >> 20));
        }
        let manifest: Manifest = document::from_json(json).map_err(|error| error.0)?;
        if manifest.controllers.is_empty() && manifest.admission.is_empty() && manifest.conversions.is_empty()
        {
            return Err("it has no controller and no webhook: declare at least one".into());
        }
        let kinds = manifest.controllers.iter().map(|controller| 1 + controller.entries().count());
        let kinds = kinds.chain(manifest.admission.iter().map(|webhook| 1 + webhook.reads.len()));
        if kinds.sum::<usize>() + manifest.conversions.len() > MAX_KINDS {
            return Err(format!("it declares more than the limit of {MAX_KINDS} kinds"));
        }
        for (index, controller) in manifest.controllers.iter().enumerate() {
            controller.check().map_err(|cause| format!("controllers[{index}]: {cause}"))?;
            let (kind, pattern) = (controller.parents.kind(), controller.parents.pattern());
            let is_twin = |other: &Controller| {
                other.parents.kind().same_objects(&kind) && other.parents.pattern() == pattern
            };
            if manifest.controllers[..index].iter().any(is_twin) {
                return Err(match controller.parents.is_singleton() {
                    true => "it has two controllers without \"for\": make them one".into(),
                    false => format!("it has two controllers for {kind}: make them one"),
                });
            }
        }
        if let Some(endpoint) =
            manifest.endpoints.iter().find(|e| e.name.is_empty() || !names::is_label_value(&e.name))
        {
            return Err(format!(
                "{:?} cannot name an endpoint: use letters, digits, '-', '_' and '.'",
                endpoint.name
            ));
        }
        metric::check_all(&manifest.metrics)?;
        for (index, webhook) in manifest.admission.iter().enumerate() {
            webhook.check().map_err(|cause| format!("admission[{index}]: {cause}"))?;
            let (sort, kind) = (webhook.r#type, webhook.kind());
            if manifest.admission[..index].iter().any(|it| it.r#type == sort && it.kind().same_objects(&kind))
            {
                return Err(format!("it has two {sort} webhooks for {kind}: make them one"));
            }
        }
        check_conversions(&manifest.conversions, &manifest.definitions()?)?;
        Ok(manifest)
    }

    /// Every definition that it brings.
    pub fn definitions(&self) -> Result<Vec<Crd>, String> {
        let mut all = Vec::new();
        for (index, entry) in self.crds.iter().enumerate() {
            all.extend(entry.definitions().map_err(|cause| format!("crds[{index}]: {cause}"))?);
        }
        let is_converted = |crd: &Crd| self.conversions.iter().any(|conversion| conversion.is_of(crd));
        Ok(all.into_iter().map(|crd| if is_converted(&crd) { crd.converted() } else { crd }).collect())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn parse(controllers: Value) -> Result<Manifest, String> {
        Manifest::parse(&json!({"controllers": controllers}).to_string())
    }

    #[test]
    fn an_unknown_field_refuses_the_load() {
        let error =
            parse(json!([{"for": {"apiVersion": "v1", "kind": "Pod"}, "finaliser": true}])).unwrap_err();
        assert_eq!(error, "controllers[0].finaliser: unknown field `finaliser`: did you mean `finalizer`?");
    }

    #[test]
    fn one_kind_has_one_controller_whatever_the_version() {
        let controller = |version| json!({"for": {"apiVersion": version, "kind": "Thing"}});
        let error = parse(json!([controller("a.example/v1"), controller("a.example/v2")])).unwrap_err();
        assert!(error.contains("two controllers for Thing"), "{error}");
    }

    #[test]
    fn a_kind_declared_twice_gets_the_widest_of_both() {
        let manifest = parse(json!([{
            "for": {"apiVersion": "v1", "kind": "Pod"},
            "owns": [{"apiVersion": "v1", "kind": "Secret", "selector": "a=b,c=d", "cache": "metadata"}],
            "writes": [{"apiVersion": "v1", "kind": "Secret", "selector": "a=b", "optional": true}],
        }]));
        let secrets = manifest.unwrap().controllers[0].accesses().remove(1);
        assert_eq!((secrets.owned, secrets.optional, secrets.cache), (true, false, Cache::Full));
        assert_eq!((secrets.selector.to_string(), secrets.verbs), ("a=b".into(), vec![Verb::Apply]));
    }

    #[test]
    fn a_controller_with_a_finalizer_keeps_unselected_objects_in_view() {
        let selector = |finalizer| {
            let parents = json!({"apiVersion": "v1", "kind": "Pod", "labels": "a=b"});
            let manifest = parse(json!([{"for": parents, "finalizer": finalizer}])).unwrap();
            manifest.controllers[0].accesses()[0].selector.to_string()
        };
        assert_eq!((selector(false).as_str(), selector(true).as_str()), ("a=b", ""));
    }
}
