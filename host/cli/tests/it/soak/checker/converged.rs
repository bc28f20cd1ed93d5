//! Whether each object is as its plugin's README says that it ends up.

use std::collections::BTreeMap;

use super::state::State;
use crate::harness::*;
use crate::soak::objects::*;
use crate::soak::stage::PLUGINS;

type Verdict = Result<(), String>;

fn same(what: &str, actual: impl Into<Value>, expected: impl Into<Value>) -> Verdict {
    let (actual, expected) = (actual.into(), expected.into());
    if actual == expected { Ok(()) } else { Err(format!("{what} is {actual}, not {expected}")) }
}

fn field(object: &Value, pointer: &str, expected: impl Into<Value>) -> Verdict {
    same(pointer, object.pointer(pointer).cloned().unwrap_or_default(), expected)
}

fn only<'a>(what: &str, found: impl IntoIterator<Item = &'a Value>) -> Result<&'a Value, String> {
    let found: Vec<&Value> = found.into_iter().collect();
    same(&format!("the number of {what}"), found.len(), 1).map(|()| found[0])
}

fn ready(object: &Value, reason: &str) -> Verdict {
    let ready = condition(object, "Ready");
    same("the reason of Ready", ready["reason"].clone(), reason)?;
    same(
        "the generation of Ready",
        ready["observedGeneration"].clone(),
        object["metadata"]["generation"].clone(),
    )
}

fn guarded(object: &Value, plugin: &str, expected: bool) -> Verdict {
    let finalizer = format!("tholepin.dev/{plugin}");
    same(&format!("having {finalizer}"), finalizers(object).any(|name| name == finalizer), expected)
}

fn of<'a>(all: &'a [Value], owner: &'a Value) -> impl Iterator<Item = &'a Value> {
    all.iter().filter(|item| made_for(item) == Some(uid(owner)))
}

pub fn check(state: &State, host: &Host) -> Vec<String> {
    let judge = |object: &Value| match text(&object["kind"]) {
        "AppService" => app_service(state, object),
        "PodSet" => pod_set(state, object),
        "Network" => network(state, object),
        "Pod" => simulated(object).and_then(|()| port(state, object)),
        "Secret" if parent_of(object).is_none() => mirrored(state, object),
        _ => Ok(()),
    };
    let live = state.objects.iter().filter(|object| !is_terminating(object) && !is_stranger(object));
    let mut amiss: Vec<String> =
        live.filter_map(|object| Some(format!("{}: {}", title(object), judge(object).err()?))).collect();
    amiss.extend(plugins(host).and_then(|()| watched(state, host)).err());
    amiss
}

fn app_service(state: &State, app: &Value) -> Verdict {
    let (spec, name) = (&app["spec"], text(&app["spec"]["deploymentName"]));
    if name.is_empty() {
        return ready(app, "InvalidSpec");
    }
    if state.all(DEPLOYMENT).any(|other| name_of(other) == name && parent_of(other) != Some(uid(app))) {
        return ready(app, "ErrResourceExists");
    }
    let child = only("its Deployments", state.children(app))?;
    field(child, "/metadata/name", name)?;
    field(child, "/spec/replicas", spec["replicas"].clone())?;
    field(child, "/spec/template/spec/containers/0/image", spec["image"].clone())?;
    let available = child["status"]["availableReplicas"].as_u64().unwrap_or(0);
    field(app, "/status/availableReplicas", available)?;
    let observed = child["status"]["observedGeneration"] == child["metadata"]["generation"];
    ready(
        app,
        if observed && Some(available) >= spec["replicas"].as_u64() { "Available" } else { "Progressing" },
    )
}

fn pod_set(state: &State, set: &Value) -> Verdict {
    let pods = state.children(set);
    same("the number of its pods", pods.len(), set["spec"]["replicas"].clone())?;
    same("the number of its ended pods", pods.iter().filter(|pod| has_ended(pod)).count(), 0)?;
    let up = pods.iter().filter(|pod| condition(pod, "Ready")["status"] == "True").count();
    field(set, "/status/replicas", pods.len())?;
    field(set, "/status/readyReplicas", up)?;
    ready(set, if up == pods.len() { "Available" } else { "Progressing" })
}

fn network(state: &State, object: &Value) -> Verdict {
    ready(object, "Provisioned")?;
    guarded(object, "network", true)?;
    let network = only("its networks", of(&state.networks, object))?;
    let subnet = only("its subnets", of(&state.subnets, object))?;
    field(object, "/status/networkId", network["id"].clone())?;
    field(object, "/status/subnetId", subnet["id"].clone())?;
    let cidr = text(&object["spec"]["cidr"]);
    field(subnet, "/cidr", cidr)?;
    field(subnet, "/gateway_ip", object["spec"]["gateway"].as_str().unwrap_or(&cidr.replace("0/24", "1")))
}

fn simulated(pod: &Value) -> Verdict {
    match annotation(pod, SIMULATE).unwrap_or("Ready") {
        _ if has_ended(pod) => Ok(()),
        "Failed" => field(pod, "/status/phase", "Failed"),
        asked => {
            field(pod, "/status/phase", "Running")?;
            same("being ready", condition(pod, "Ready")["status"] == "True", asked == "Ready")
        }
    }
}

fn port(state: &State, pod: &Value) -> Verdict {
    let asked = label(pod, ON_NETWORK);
    guarded(pod, "pod-ports", asked.is_some())?;
    let Some(network) = state.all(NETWORK).find(|network| Some(name_of(network)) == asked) else {
        same("the number of its ports", of(&state.ports, pod).count(), 0)?;
        return same("its port", annotation(pod, PORT_ID), Value::Null);
    };
    let port = only("its ports", of(&state.ports, pod))?;
    same("its port", annotation(pod, PORT_ID), port["id"].clone())?;
    field(port, "/fixed_ips/0/subnet_id", network["status"]["subnetId"].clone())
}

fn mirrored(state: &State, source: &Value) -> Verdict {
    let selector = annotation(source, MIRROR_TO);
    guarded(source, "secret-mirror", selector.is_some())?;
    let selects = |namespace: &&Value| match (selector, label(namespace, TIER)) {
        (Some(selector), Some(tier)) => selector == TIER || selector == format!("{TIER}={tier}"),
        _ => false,
    };
    let is_free = |namespace: &&str| {
        let mut namesakes = state.all(SECRET).filter(|other| name_of(other) == name_of(source));
        !namesakes.any(|other| is_stranger(other) && namespace_of(other) == *namespace)
    };
    let wanted: Vec<&str> = state.all(NAMESPACE).filter(selects).map(name_of).filter(is_free).collect();
    let copies = state.children(source);
    same(
        "the places of its copies",
        copies.iter().map(|copy| namespace_of(copy)).collect::<Vec<_>>(),
        wanted,
    )?;
    copies.iter().try_for_each(|copy| field(copy, "/data", source["data"].clone()))
}

/// The last version of each runs: none is held, refused or waiting.
fn plugins(host: &Host) -> Verdict {
    let metrics = host.metrics();
    PLUGINS.iter().try_for_each(|name| {
        same(&format!("{name} being ready"), metrics.sum("tholepin_plugin_ready", &[("plugin", name)]), 1.0)
    })
}

/// The last that `pod-watcher` has said of each pod is true.
fn watched(state: &State, host: &Host) -> Verdict {
    let mut said = BTreeMap::new();
    for line in host.logged(json!({"plugin": "pod-watcher"})) {
        match text(&line["message"]).split(' ').collect::<Vec<_>>()[..] {
            ["pod", "added:" | "updated:", pod, phase, ..] => said.insert(pod.to_owned(), phase.to_owned()),
            ["pod", "deleted:", pod, ..] => said.remove(pod),
            _ => None,
        };
    }
    let fact = |pod: &Value| {
        (
            format!("{}/{}", namespace_of(pod), name_of(pod)),
            format!("phase={}", text(&pod["status"]["phase"])),
        )
    };
    same(
        "what pod-watcher has logged",
        json!(said),
        json!(state.all(POD).map(fact).collect::<BTreeMap<_, _>>()),
    )
}
