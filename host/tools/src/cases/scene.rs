//! Sets a case up for its call: its objects become what an API server would hold after the host had
//! written them, so that a case names only what matters to it.

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};
use tholepin_model::inputs::{ControllerConfig, State, Subject};
use tholepin_model::manifest::Manifest;
use tholepin_model::object::{Kind, Object};
use tholepin_model::plan::{self, Operation, Plan};
use tholepin_model::reads::Reads;
use tholepin_model::{child_kinds, finalizers, names, ownership, singleton};

use super::answers::Answers;
use super::format::{Case, Given};
use super::replies::Endpoints;
use super::server::{Server, fill, stored};
use super::world::World;

/// A case, made ready for its call.
pub(super) struct Scene {
    pub config: Arc<ControllerConfig>,
    pub subject: Subject,
    pub world: Arc<World>,
}

impl Scene {
    pub async fn new(
        case: &Case,
        object: &Given,
        manifest: &Manifest,
        controllers: &[Arc<ControllerConfig>],
    ) -> Result<Scene, String> {
        let server = Server::new(case, manifest)?;
        let (config, subject) = server.subject(case, object, controllers)?;
        let mut world = World::empty(&server.kinds);
        world.endpoints = Mutex::new(Endpoints::new(&case.replies)?);
        world.answers = Mutex::new(Answers::new(&case.answers)?);
        if subject.state != State::Gone && !singleton::is(&subject.object) {
            world.insert(subject.object.clone())?;
        }
        let namespace = subject.object.key().namespace().unwrap_or("default");
        server.store(&case.objects, namespace, &mut world)?;
        for (index, given) in case.children.iter().enumerate() {
            let child = server.child(given, namespace, &config, &subject.object).await;
            child
                .and_then(|child| world.insert(child))
                .map_err(|cause| format!("children[{index}]: {cause}"))?;
        }
        Ok(Scene { config, subject, world: Arc::new(world) })
    }
}

/// What the host would have done to a case's objects.
impl Server {
    fn subject(
        &self,
        case: &Case,
        given: &Given,
        controllers: &[Arc<ControllerConfig>],
    ) -> Result<(Arc<ControllerConfig>, Subject), String> {
        let mut value = self.admit(given, "default").map_err(|cause| format!("object: {cause}"))?;
        let plain = stored(&value)?;
        let config = &ControllerConfig::for_kind(controllers, &plain.kind()).ok_or_else(|| {
            let entry = |config: &Arc<ControllerConfig>| {
                config
                    .controller
                    .parents
                    .pattern()
                    .map_or_else(|| config.kind().as_entry(), |pattern| pattern.to_string())
            };
            let kinds: Vec<_> = controllers.iter().map(entry).collect();
            if kinds.is_empty() {
                return "the plugin has no controller: give the case `admission` or `convertTo`".to_owned();
            }
            format!("object: the plugin reconciles {}, not {}", kinds.join(" and "), plain.kind().as_entry())
        })?;
        let state = case.state.unwrap_or(if plain.is_deleting() { State::Deleting } else { State::Live });
        if let Some(cause) = why_not_called(config, &plain, state) {
            return Err(format!("the host would not call the plugin for this object: {cause}"));
        }
        let mut marks = json!({"generation": 1});
        if let Some(finalizer) = finalizers::on_live_object(config).add.pop().filter(|_| state != State::Gone)
        {
            marks["finalizers"] = json!([finalizer]);
        }
        let previous = case.previous.as_ref().map(|given| {
            let mut value = self.admit(given, plain.key().namespace().unwrap_or("default"))?;
            fill(&mut value, marks.clone());
            stored(&value)
        });
        let previous = previous.transpose().map_err(|cause| format!("previous: {cause}"))?;
        if state == State::Deleting {
            marks["deletionTimestamp"] = json!(self.time);
        }
        fill(&mut value, marks);
        let kinds =
            case.children.iter().filter_map(|child| Some(stored(&Value::Object(child.clone())).ok()?.kind()));
        let by_pattern = kinds.filter(|kind| config.access(kind).is_some_and(|access| access.by_pattern));
        let listed: BTreeSet<Kind> = by_pattern.chain(child_kinds::listed(config, &plain)).collect();
        if !listed.is_empty() {
            json_patch::merge(&mut value, &child_kinds::patch(config, &listed));
        }

        let (last_failure, failed_writes) = (case.last_failure.clone(), case.failed_writes.clone());
        Ok((
            config.clone(),
            Subject { state, previous, last_failure, failed_writes, ..case.call_about(stored(&value)?)? },
        ))
    }

    /// The child as the host would have made it. Its strategy is not known, so it gets what each of
    /// them looks at: the set of its fields, and its hash.
    async fn child(
        &self,
        given: &Given,
        namespace: &str,
        config: &Arc<ControllerConfig>,
        parent: &Arc<Object>,
    ) -> Result<Arc<Object>, String> {
        let mut value = self.admit(given, namespace)?;
        if let Some(child) =
            as_on_server(&value, config).filter(|child| ownership::is_child(config, parent, child))
        {
            return Ok(child);
        }
        let body = self.created(&value, "inPlace", config, parent).await?;
        let hashed = self.created(&value, "recreate", config, parent).await?;
        json_patch::merge(&mut value, &hashed);
        let mut fields = field_set(&body);
        for part in ["f:apiVersion", "f:kind"] {
            fields[part] = Value::Null;
        }
        fields["f:metadata"]["f:name"] = Value::Null;
        fields["f:metadata"]["f:namespace"] = Value::Null;
        // A merge drops the nulls.
        let mut entry = json!({"manager": config.manager, "operation": "Apply"});
        json_patch::merge(&mut entry, &json!({"fieldsV1": fields}));
        value["metadata"]["managedFields"] = json!([entry]);
        stored(&value)
    }

    /// The body that the host sends to create `child`.
    async fn created(
        &self,
        child: &Value,
        strategy: &str,
        config: &Arc<ControllerConfig>,
        parent: &Arc<Object>,
    ) -> Result<Value, String> {
        let subject = Subject::new(parent.clone(), 0, [0; 32]);
        let reads = Reads::new(config.clone(), subject, Arc::new(World::empty(&self.kinds)));
        let mut plan = Plan::default();
        let writes = match plan.child(&child.to_string(), &json!({"strategy": strategy}).to_string()) {
            Ok(()) => plan::resolve(&reads, plan).await,
            Err(failure) => Err(failure),
        };
        let writes = writes.map_err(|failure| failure.message.replace("action 1 (child): ", ""))?;
        let body = writes.writes.into_iter().find_map(|write| match write.operation {
            Operation::Create { body, .. } => Some(body),
            _ => None,
        });
        let mut body = body.ok_or("the plugin cannot have such a child")?;
        // A plan that copies the child would otherwise show it, and cases compare plans.
        if let Some(Value::Object(metadata)) = body.get_mut("metadata") {
            metadata.retain(|name, member| match member.as_object_mut().filter(|_| name == "annotations") {
                Some(annotations) => {
                    annotations.remove(names::PARENT_ANNOTATION).is_none() || !annotations.is_empty()
                }
                None => true,
            });
        }
        Ok(body)
    }
}

/// A child that comes with the record of a plugin's apply, as one from a recording does. That record
/// tells the plugin's fields from the server's defaults, so it is kept, under the case's plugin.
fn as_on_server(child: &Value, config: &ControllerConfig) -> Option<Arc<Object>> {
    let is_plugins = |entry: &&mut Value| {
        let plugin = entry["manager"].as_str().and_then(|name| name.strip_prefix(names::MANAGER_PREFIX));
        plugin.is_some_and(names::is_dns_label)
            && entry["operation"] == "Apply"
            && entry["subresource"].is_null()
    };
    let mut child = child.clone();
    let entry = child.pointer_mut("/metadata/managedFields")?.as_array_mut()?.iter_mut().find(is_plugins)?;
    entry["manager"] = json!(config.manager);
    stored(&child).ok()
}

fn why_not_called(config: &ControllerConfig, object: &Object, state: State) -> Option<&'static str> {
    let controller = &config.controller;
    Some(match state {
        _ if !config.grants(config.kind(), object.key()) => "it is outside `namespaces`",
        State::Live if !controller.parents.selects(object) => "it does not match the controller's selectors",
        State::Deleting if !controller.finalizer => "it is being deleted, and the controller has no clean-up",
        State::Gone if !controller.tombstones => "it is gone, and the controller takes no tombstones",
        State::Unselected if !controller.finalizer && !controller.tombstones => {
            "it is no longer selected, and the controller has no clean-up and takes no tombstones"
        }
        _ => return None,
    })
}

/// The `fieldsV1` of an apply of `value`, with every list but the owners' taken as one field.
fn field_set(value: &Value) -> Value {
    let member = |(name, member): (&String, &Value)| {
        let set = match member.as_array().filter(|_| name == "ownerReferences") {
            Some(owners) => owners
                .iter()
                .map(|owner| (format!("k:{}", json!({"uid": owner["uid"]})), json!({})))
                .collect(),
            None => field_set(member),
        };
        (format!("f:{name}"), set)
    };
    value.as_object().into_iter().flatten().map(member).collect()
}
