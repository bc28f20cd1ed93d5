//! Runs an admission case as the API server would: the mutating webhook, and then the validating one.

use std::sync::Arc;

use serde_json::{Map, Value, json};
use tholepin_model::failure::Failure;
use tholepin_model::inputs::Subject;
use tholepin_model::manifest::Manifest;
use tholepin_model::object::{Kind, Object};
use tholepin_model::reads::Reads;
use tholepin_model::spec::Spec;
use tholepin_model::webhook::{Judgement, Operation, Request};
use tholepin_model::{difference, fields};
use tholepin_runtime::webhook::admitter::Admitter;
use tholepin_runtime::webhook::converter::Converter;
use tholepin_sandbox::{Guest, LogLine};

use super::conversion::{convert, convertible};
use super::expect::{Admitted, Answered, Observed};
use super::format::{Case, Given, PLUGIN_NAME};
use super::server::{Server, fill, stored, unstored};
use super::world::World;

/// An error says why the case cannot be judged.
pub(super) async fn observe(
    case: &Case,
    request: &Request,
    manifest: &Manifest,
    spec: &Spec,
    guest: &Guest,
) -> Result<Observed, String> {
    let server = Server::new(case, manifest)?;
    let (object, previous) = objects_of(case, request, &server)?;
    let sent = unstored(&object)?;
    let mut world = World::empty(&server.kinds);
    if let Some(existing) = previous.as_ref().or((request.operation == Operation::Delete).then_some(&object))
    {
        world.insert(stored(existing)?)?;
    }
    server.store(&case.objects, sent.key().namespace().unwrap_or("default"), &mut world)?;

    let mut admitters = Admitter::all(PLUGIN_NAME, manifest, spec, guest);
    admitters.retain(|admitter| admitter.declared.kind().same_objects(&sent.kind()));
    admitters.sort_by_key(|admitter| admitter.declared.r#type);
    let (subject, converter) = (case.call_about(sent.clone())?, Converter::new(manifest, spec, guest));
    let review = Review { request, previous, subject, converter, world: Arc::new(world) };
    review.check_called(&admitters, manifest)?;

    let mut observed = Observed::default();
    let result = review.run(&admitters, &object, &mut observed).await;
    Ok(Observed { result: Some(result.map(Answered::Admission)), ..observed })
}

/// The request's object and, for an update, the stored one.
fn objects_of(case: &Case, request: &Request, server: &Server) -> Result<(Value, Option<Value>), String> {
    let given = case.object.as_ref().ok_or("it has `admission`: give it an `object`")?;
    let is_update = request.operation == Operation::Update;
    let of_update = [("previous", case.previous.is_some()), ("subresource", request.subresource.is_some())];
    if let Some((field, _)) = of_update.into_iter().find(|(_, is_given)| *is_given && !is_update) {
        return Err(format!("only an UPDATE has `{field}`: set admission.operation, or leave it out"));
    }
    let existing = |given: &Given, namespace: &str| {
        let mut value = server.admit(given, namespace)?;
        fill(&mut value, json!({"generation": 1}));
        Ok(value)
    };
    let object = match request.operation {
        Operation::Create => server.decode(given, "default"),
        Operation::Update | Operation::Delete => existing(given, "default"),
    };
    let object = object.map_err(|cause: String| format!("object: {cause}"))?;
    let Some(given) = &case.previous else { return Ok((object.clone(), is_update.then_some(object))) };
    let new = stored(&object)?;
    let previous = existing(given, new.key().namespace().unwrap_or("default"));
    let previous = previous.map_err(|cause: String| format!("previous: {cause}"))?;
    let old = stored(&previous)?;
    if (old.kind(), old.key()) != (new.kind(), new.key()) {
        return Err("previous: give it the apiVersion, kind, namespace and name of `object`".into());
    }
    Ok((object, Some(previous)))
}

/// One request, on its way through the webhooks.
struct Review<'a> {
    request: &'a Request,
    previous: Option<Value>,
    /// A call about the object as it was sent.
    subject: Subject,
    converter: Option<Converter>,
    world: Arc<World>,
}

impl Review<'_> {
    /// Refuses a request that none of `admitters`, the webhooks of its kind, would be called for.
    fn check_called(&self, admitters: &[Admitter], manifest: &Manifest) -> Result<(), String> {
        let (sent, kind) = (&self.subject.object, self.subject.object.kind());
        if admitters.is_empty() {
            return Err(format!("object: the plugin has no admission webhook for {}", kind.as_entry()));
        }
        let defined: Vec<Kind> = manifest.definitions()?.iter().flat_map(|crd| crd.kinds()).collect();
        let mut judged = admitters.iter().map(|admitter| admitter.declared.kind());
        if let Some(judged) = judged.find(|judged| *judged != kind && !defined.contains(&kind)) {
            return Err(format!(
                "object: write it at {}, the version that the webhook judges",
                judged.api_version
            ));
        }
        let cause = |admitter: &Admitter| {
            Some(format!("the {} webhook {}", admitter.declared.r#type, self.why_not_called(admitter, sent)?))
        };
        match admitters.iter().map(cause).collect::<Option<Vec<_>>>() {
            Some(causes) => {
                Err(format!("no webhook would be called for this request: {}", causes.join("; ")))
            }
            None => Ok(()),
        }
    }

    fn why_not_called(&self, admitter: &Admitter, object: &Arc<Object>) -> Option<String> {
        let (declared, &Request { operation, subresource, .. }) = (&admitter.declared, self.request);
        let previous = self.previous.as_ref().and_then(|previous| stored(previous).ok());
        let (labels, selector) = (&declared.judged.labels, &declared.namespace_selector);
        let is_namespace = object.kind().is_core("Namespace");
        let name = if is_namespace { Some(&*object.key().name) } else { object.key().namespace() };
        let is_its_namespace =
            |it: &&Arc<Object>| it.kind().is_core("Namespace") && Some(&*it.key().name) == name;
        // A Namespace that the case leaves out counts as selected.
        let namespace = [object].into_iter().chain(self.world.objects()).find(is_its_namespace);
        Some(match () {
            () if !declared.covers(operation, None) => format!("does not have {operation} in its operations"),
            () if !declared.covers(operation, subresource) => {
                format!("does not have {} in its subresources", json!(subresource))
            }
            () if name == Some("kube-system") => "is never called for kube-system".into(),
            () if !admitter.config.grants(&declared.kind(), object.key()) => {
                "is confined to `namespaces`".into()
            }
            () if !previous.iter().chain([object]).any(|it| labels.matches(it)) => {
                format!("takes only objects with the labels {labels}")
            }
            () if namespace.and_then(|it| with_name_label(it)).is_some_and(|it| !selector.matches(&it)) => {
                format!("takes only namespaces with the labels {selector}")
            }
            () => return None,
        })
    }

    /// Calls `admitters` in turn until one denies the request. Their log and their flaws go to `observed`.
    async fn run(
        &self,
        admitters: &[Admitter],
        sent: &Value,
        observed: &mut Observed,
    ) -> Result<Admitted, Failure> {
        let (mut object, mut warnings) = (sent.clone(), Vec::new());
        for admitter in admitters {
            let judgement = self.call(admitter, &object, &mut observed.log).await?;
            warnings.extend(judgement.warnings);
            if !judgement.denials.is_empty() {
                return Ok(Admitted { denials: judgement.denials, warnings, changes: Map::new() });
            }
            if let Some(mutated) = judgement.mutated {
                observed.flaws = self.repeat(admitter, &mutated).await;
                object = mutated;
            }
        }
        Ok(Admitted { denials: Vec::new(), warnings, changes: merge_patch(sent, &object) })
    }

    /// What is wrong with a mutation's second run, on its own result.
    async fn repeat(&self, admitter: &Admitter, mutated: &Value) -> Vec<String> {
        let flaw = match self.call(admitter, mutated, &mut Vec::new()).await {
            Err(failure) => format!("fails: {}", failure.message),
            Ok(judgement) if !judgement.denials.is_empty() => format!("denies it: {}", judgement.refusal()),
            Ok(Judgement { mutated: Some(again), .. }) if !fields::same(mutated, &again) => {
                let paths: Vec<_> =
                    difference::between(mutated, &again).into_iter().map(|it| it.path).collect();
                format!("changes {} again", paths.join(", "))
            }
            Ok(_) => return Vec::new(),
        };
        vec![
            format!("run a second time, on its own result, the mutating webhook {flaw}"),
            "the API server may call it twice, so it must leave an object that it has changed as it is"
                .into(),
        ]
    }

    /// What `admitter` makes of `object`. If it would not be called, it allows the request.
    async fn call(
        &self,
        admitter: &Admitter,
        object: &Value,
        log: &mut Vec<LogLine>,
    ) -> Result<Judgement, Failure> {
        if self.why_not_called(admitter, &parsed(object)?).is_some() {
            return Ok(Judgement::default());
        }
        let judged = admitter.declared.kind().api_version;
        let mut subject =
            Subject { object: parsed(&self.at(object, &judged).await?)?, ..self.subject.clone() };
        if let Some(previous) = &self.previous {
            subject.previous = Some(parsed(&self.at(previous, &judged).await?)?);
        }
        let reads = Reads::new(admitter.config.clone(), subject, self.world.clone());
        let outcome = admitter.admit(&reads, self.request).await;
        log.extend(outcome.log);
        let mut judgement = outcome.result?;
        judgement.tidy();
        if let Some(mutated) = &mut judgement.mutated {
            *mutated = self.at(mutated, &self.subject.object.kind().api_version).await?;
        }
        Ok(judgement)
    }

    /// `object` at the API version `to`. Between the versions of a CRD without conversions, only that name changes.
    async fn at(&self, object: &Value, to: &str) -> Result<Value, Failure> {
        let kind = parsed(object)?.kind();
        match self.converter.as_ref().filter(|it| kind.api_version != to && it.leads(&kind, to)) {
            Some(converter) => {
                convert(converter, convertible(object).map_err(Failure::invalid_plan)?, to, &mut Vec::new())
                    .await
            }
            None => {
                let mut object = object.clone();
                object["apiVersion"] = to.into();
                Ok(object)
            }
        }
    }
}

/// The case's own objects have been checked, so only a mutation can make this fail.
fn parsed(object: &Value) -> Result<Arc<Object>, Failure> {
    unstored(object).map_err(|cause| Failure::invalid_plan(format!("the mutated object: {cause}")))
}

/// A Namespace with the label that the API server gives to each.
fn with_name_label(namespace: &Object) -> Option<Arc<Object>> {
    let (mut value, labels) =
        (namespace.value().ok()?, json!({"kubernetes.io/metadata.name": &*namespace.key().name}));
    json_patch::merge(&mut value, &json!({"metadata": {"labels": labels}}));
    unstored(&value).ok()
}

/// The merge patch from one map to another.
fn merge_patch(before: &Value, after: &Value) -> Map<String, Value> {
    let gone = before.as_object().into_iter().flatten().filter(|(name, _)| after.get(name).is_none());
    let changed =
        after.as_object().into_iter().flatten().filter(|(name, new)| !fields::same(&before[name], new));
    let change = |(name, new): (&String, &Value)| match before[name].is_object() && new.is_object() {
        true => (name.clone(), merge_patch(&before[name], new).into()),
        false => (name.clone(), new.clone()),
    };
    gone.map(|(name, _)| (name.clone(), Value::Null)).chain(changed.map(change)).collect()
}
