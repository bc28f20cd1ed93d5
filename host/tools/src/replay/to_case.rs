//! A recording as a test case, still without its expectations.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};
use tholepin_model::inputs::ControllerConfig;
use tholepin_model::question::ApiQuestion;
use tholepin_model::spec::API_VERSION;
use tholepin_model::{ownership, singleton};
use tholepin_runtime::recorder::format::Served;
use tholepin_runtime::recorder::format::{Asked, Exchange, Recording};

fn reply(exchange: &Exchange) -> Value {
    let pairs = |pairs: &[(String, String)]| pairs.iter().cloned().collect::<Value>();
    let place = if exchange.path.starts_with('/') { "path" } else { "url" };
    let mut reply = json!({"endpoint": exchange.endpoint, "method": exchange.method, place: exchange.path});
    let error = exchange.error.as_ref().or(exchange.failure.as_ref().map(|failure| &failure.message));
    let rest = json!({
        "query": pairs(&exchange.query), "status": exchange.status, "headers": pairs(&exchange.headers), "error": error,
        "body": Some(String::from_utf8_lossy(&exchange.bytes())).filter(|body| !body.is_empty()),
    });
    json_patch::merge(&mut reply, &rest);
    without_empty(reply)
}

/// None for a question of the host's own, and for one that got no answer.
fn answer(asked: &Asked) -> Option<Value> {
    let mut entry = json!(asked.question);
    entry["answer"] = asked.answer.clone();
    (asked.failure.is_none() && !matches!(asked.question, ApiQuestion::PreferredVersion(_))).then_some(entry)
}

fn without_empty(value: Value) -> Value {
    let is_empty = |member: &Value| member.is_null() || *member == json!([]) || *member == json!({});
    value
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, member)| !is_empty(member))
        .map(|(a, b)| (a.clone(), b.clone()))
        .collect::<Map<_, _>>()
        .into()
}

/// The case that makes the call of `recording`, which went to the controller or the webhook `config`.
pub fn case(recording: &Recording, config: &ControllerConfig) -> anyhow::Result<Value> {
    anyhow::ensure!(
        !config.controller.is_direct(),
        "a call in direct mode cannot become a test case, which has no API server: keep the recording, and replay it"
    );
    let parent = recording.subject.to_object(&recording.of)?;
    let mut read = BTreeMap::new();
    for (of, kept) in recording.reads.iter().flat_map(|read| read.objects.iter().map(|kept| (&read.of, kept)))
    {
        let object = kept.to_object(of)?;
        read.insert((of, object.key().clone()), object);
    }
    read.remove(&(&recording.of, parent.key().clone()));

    let (mut children, mut others) = (Vec::new(), Vec::new());
    for ((kind, _), object) in read {
        let is_child = config.access(kind).is_some_and(|access| access.owned)
            && ownership::is_child(config, &parent, &object);
        let mut value = object.value()?;
        if !is_child {
            // They decide that an object which names the parent is someone else's.
            let managers =
                Some(object.managed_fields()).filter(|_| object.controller_uid() == Some(parent.uid()));
            json_patch::merge(&mut value, &json!({"metadata": {"managedFields": managers}}));
            others.push(value);
            continue;
        }
        // The case must know which fields the plugin wrote, so that `outdated` has the same answer.
        let owned = tholepin_model::fields::owned(&object, &config.manager, "");
        if object.managers().applied(&config.manager, "").is_some() {
            value["metadata"]["managedFields"] =
                json!([{"manager": config.manager, "operation": "Apply", "fieldsV1": owned}]);
        }
        children.push(value);
    }
    let unusual = |served: &Served| {
        let facts = match &served.resource {
            None if served.failure.is_none() => json!({"installed": false}),
            Some(resource) if !resource.namespaced && resource.kind != singleton::kind() => {
                json!({"scope": "Cluster"})
            }
            _ => return None,
        };
        let mut entry = json!(served.of);
        json_patch::merge(&mut entry, &facts);
        Some(entry)
    };
    Ok(without_empty(json!({
        "apiVersion": API_VERSION,
        "kind": "TestCase",
        "name": format!("{} at {}", recording.title(), recording.time),
        "config": recording.spec.config,
        "namespaces": recording.spec.namespaces,
        "time": recording.time,
        "seed": recording.seed,
        "admission": recording.admission.as_ref().map(|admitted| &admitted.request),
        "state": recording.admission.is_none().then_some(recording.state),
        "object": (!singleton::is(&parent)).then_some(parent.value()?),
        "previous": recording.previous.as_ref().map(|kept| &kept.object),
        "lastFailure": recording.last_failure,
        "failedWrites": recording.failed_writes,
        "children": children,
        "objects": others,
        "kinds": recording.kinds.iter().filter_map(unusual).collect::<Vec<_>>(),
        "answers": recording.questions.iter().filter_map(answer).collect::<Vec<_>>(),
        "replies": recording.requests.iter().map(reply).collect::<Vec<_>>(),
    })))
}
