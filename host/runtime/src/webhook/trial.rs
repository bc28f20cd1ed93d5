//! Tries a version's webhooks on the objects that exist, with no side effects.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use anyhow::{Context, Result};
use futures::{StreamExt, stream};
use tholepin_model::built_in;
use tholepin_model::crd::Crd;
use tholepin_model::inputs::Subject;
use tholepin_model::object::{Kind, Object, Query, Selector};
use tholepin_model::reads::Reads;
use tholepin_model::webhook::{AdmissionType, Convertible, Operation, Request, User};

use super::converter::Converter;
use crate::plugin::PreparedPlugin;
use crate::shared::Runtime;

/// Past this many objects the verdict is clear, and each more may cost a whole timeout.
pub const ENOUGH: usize = 20;
const AT_ONCE: usize = 4;
/// The user of the requests that are tried.
const USERNAME: &str = "tholepin:trial";

/// What a version's webhooks would do to the objects that exist, beyond those of the version before it.
#[derive(Default)]
pub struct Trial {
    /// How many objects were tried.
    pub tried: usize,
    /// The objects that would be refused, with the cause. There are at most [`ENOUGH`].
    pub refused: BTreeMap<String, Refusal>,
    /// The objects that a round trip harms, with what it does. There are at most [`ENOUGH`].
    pub lossy: BTreeMap<String, String>,
}

/// Why an object would be refused.
pub struct Refusal {
    /// The denied fields, or the failure's reason. It quotes no object's content.
    pub summary: String,
    /// The plugin's own words, with secrets masked.
    pub message: String,
}

/// Tries `new`, whose caches have synced. What `old` refuses or loses too does not count.
pub async fn run(runtime: &Runtime, old: Option<&PreparedPlugin>, new: &PreparedPlugin) -> Result<Trial> {
    let mut trial = Trial::default();
    let kinds: Vec<Kind> = new.plugin.admitters.iter().map(|admitter| admitter.declared.kind()).collect();
    for (entry, kind) in kinds.iter().enumerate().filter(|(entry, kind)| !kinds[..*entry].contains(kind)) {
        try_admission(runtime, (old, new), entry, &mut trial)
            .await
            .with_context(|| format!("cannot list {kind}"))?;
    }
    if let Some(converter) = &new.plugin.converter {
        for crd in &converter.crds {
            let old = old.and_then(|old| old.plugin.converter.as_ref());
            let Some(objects) = new.plugin.stored_objects(crd).await? else { continue };
            trial.tried += objects.len();
            try_round_trips((old, converter), crd, &objects, &mut trial).await;
        }
    }
    Ok(trial)
}

/// The Namespaces by name, if a selector needs them. One that cannot be read counts as selected.
type Namespaces = HashMap<Arc<str>, Arc<Object>>;

async fn try_admission(
    runtime: &Runtime,
    (old, new): (Option<&PreparedPlugin>, &PreparedPlugin),
    entry: usize,
    trial: &mut Trial,
) -> Result<()> {
    let view = &new.views.admission[entry];
    let (source, kind) = (&view.sources[0], view.config.kind());
    let Ok(Some(resource)) = source.served() else { return Ok(()) };
    let mut namespaces = Namespaces::new();
    let mut admitters = old.into_iter().chain([new]).flat_map(|version| &version.plugin.admitters);
    if admitters.any(|admitter| !admitter.declared.namespace_selector.is_empty()) {
        let all = built_in::find(&Kind::new("v1", "Namespace")).context("Namespace is built in")?;
        for cluster in [&new.plugin.cluster, &runtime.cluster] {
            if let Ok(listed) = cluster.list(&all, &Query::default()).await {
                namespaces = listed.into_iter().map(|object| (object.key().name.clone(), object)).collect();
                break;
            }
        }
    }
    let exempt = runtime.webhook_target.borrow().as_ref().map(|target| target.exempt.clone());
    let exempt = exempt.unwrap_or_else(|| vec!["kube-system".into()]);
    for namespace in source.namespaces(&resource, None) {
        let listed = new.plugin.cluster.list(&resource, &Query { namespace, ..Query::default() }).await?;
        let is_tried = |object: &Arc<Object>| {
            !object.is_deleting()
                && !namespace_of(kind, object).is_some_and(|name| exempt.iter().any(|it| it == name))
        };
        let tries: Vec<_> = listed
            .into_iter()
            .filter(is_tried)
            .map(|stored| {
                let namespaces = &namespaces;
                async move {
                    let object = source.as_declared(stored.clone())?;
                    let refusal = refusal(new, object, namespaces).await?;
                    let is_known = match old {
                        Some(old) => self::refusal(old, stored.clone(), namespaces).await.is_some(),
                        None => false,
                    };
                    (!is_known).then(|| (format!("{kind} {}", stored.key()), refusal))
                }
            })
            .collect();
        let mut results = stream::iter(tries).buffered(AT_ONCE);
        while trial.refused.len() < ENOUGH
            && let Some(refused) = results.next().await
        {
            trial.tried += 1;
            trial.refused.extend(refused);
        }
    }
    Ok(())
}

/// The namespace whose labels a namespace selector looks at.
fn namespace_of<'a>(kind: &Kind, object: &'a Object) -> Option<&'a str> {
    if kind.is_core("Namespace") { Some(&object.key().name) } else { object.key().namespace() }
}

/// Why `version` would refuse a write of `stored` as it is: an update, or a create where it judges no updates.
async fn refusal(version: &PreparedPlugin, stored: Arc<Object>, namespaces: &Namespaces) -> Option<Refusal> {
    let (plugin, kind, mut object) = (&version.plugin, stored.kind(), stored.clone());
    let in_namespace = |selector: &Selector| {
        let namespace = namespace_of(&kind, &stored).and_then(|name| namespaces.get(name));
        namespace.is_none_or(|namespace| selector.matches(namespace))
    };
    for sort in [AdmissionType::Mutating, AdmissionType::Validating] {
        let mut webhooks = plugin.admitters.iter().zip(&version.views.admission);
        let Some((admitter, view)) =
            webhooks.find(|(it, _)| it.declared.r#type == sort && it.declared.kind() == kind)
        else {
            continue;
        };
        let declared = &admitter.declared;
        let is_called = view.config.grants(&kind, stored.key())
            && declared.judged.labels.matches(&object)
            && in_namespace(&declared.namespace_selector);
        let mut operations = [Operation::Update, Operation::Create].into_iter();
        let Some(operation) = operations.find(|operation| is_called && declared.covers(*operation, None))
        else {
            continue;
        };
        let user = User { username: USERNAME.into(), ..User::default() };
        let request = Request { operation, dry_run: true, user, subresource: None };
        let (live, now_ms) =
            (plugin.inputs(view, None), jiff::Timestamp::now().as_millisecond().max(0) as u64);
        live.secrets().note_object(&stored);
        let previous = (operation == Operation::Update).then(|| stored.clone());
        let subject = Subject { previous, ..Subject::new(object.clone(), now_ms, rand::random()) };
        let reads = Reads::new(view.config.clone(), subject, live.clone());
        let mut refusal = match admitter.admit(&reads, &request).await.result {
            Err(failure) => Refusal { summary: failure.reason, message: failure.message },
            Ok(judgement) if judgement.denials.is_empty() => {
                let mutated =
                    judgement.mutated.and_then(|it| Object::parse_unnamed(&kind, &it.to_string()).ok());
                object = mutated.map_or(object, Arc::new);
                continue;
            }
            Ok(judgement) => {
                let field = judgement.denials.iter().find_map(|denial| denial.field.as_deref());
                let summary =
                    field.map_or_else(|| "denied".to_owned(), |field| format!("{field:.200} is denied"));
                Refusal { summary, message: judgement.refusal() }
            }
        };
        live.secrets().hide_in([&mut refusal.summary, &mut refusal.message]);
        return Some(refusal);
    }
    None
}

/// What a round trip does to `object`, if it harms it.
async fn harm(converter: &Converter, crd: &Crd, object: &Convertible) -> Option<String> {
    match converter.round_trips(crd, std::slice::from_ref(object)).await {
        Ok(losses) => {
            losses.first().map(|loss| format!("{} is lost through {}", loss.paths[0], loss.through))
        }
        Err(failure) => Some(failure.reason),
    }
}

async fn try_round_trips(
    (old, new): (Option<&Converter>, &Converter),
    crd: &Crd,
    objects: &[Convertible],
    trial: &mut Trial,
) {
    /// An error fails all the objects of a call, which are then tried one by one.
    const CHUNK: usize = 200;
    let old = old.and_then(|old| Some((old, old.crds.iter().find(|known| known.name() == crd.name())?)));
    for chunk in objects.chunks(CHUNK) {
        let losses = new.round_trips(crd, chunk).await;
        let is_suspect =
            |index| !losses.as_ref().is_ok_and(|losses| losses.iter().all(|loss| loss.index != index));
        for (_, object) in
            chunk.iter().enumerate().filter(|(index, _)| is_suspect(*index)).collect::<Vec<_>>()
        {
            if trial.lossy.len() >= ENOUGH {
                return;
            }
            let Some(found) = harm(new, crd, object).await else { continue };
            let known = match old {
                Some((old, crd)) => harm(old, crd, object).await,
                None => None,
            };
            if known.as_ref() != Some(&found) {
                trial.lossy.insert(format!("{} {}", object.kind(), object.key()), found);
            }
        }
    }
}
