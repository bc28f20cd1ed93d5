//! What the config `webhooks` adds: two admission webhooks and two conversions.

use tholepin_sdk::k8s::api::core::v1::{Container, Namespace, Pod};
use tholepin_sdk::prelude::*;
use tholepin_sdk::{Admission, Operation, Webhook};

use crate::objects::or_absent;
use crate::probe::{Config, Probe};

const GAUGE_V1: Kind = Kind::from_static("conformance.tholepin.dev/v1", "Gauge");
const GAUGE_V2: Kind = Kind::from_static("conformance.tholepin.dev/v2", "Gauge");

pub fn extend(plugin: Plugin<Config>, group: Option<&str>) -> Plugin<Config> {
    let pods = Webhook::mutating(Pod::kind(), mutate)
        .labels("app=web")
        .namespace_selector("team")
        .reads(Access::new(Namespace::kind()).cache(Cache::Metadata));
    let probes = Webhook::validating(Probe::kind().in_group(group), validate)
        .operations([Operation::Create, Operation::Update, Operation::Delete])
        .subresources([Subresource::Status]);
    plugin
        .crd(include_str!("../../gauge.crd.yaml"))
        .webhook(pods)
        .webhook(probes)
        .conversion(GAUGE_V1, GAUGE_V2, split_size)
        .conversion(GAUGE_V2, GAUGE_V1, join_size)
}

fn mutate(pod: &mut Pod, snapshot: &Snapshot<Config>, admission: &mut Admission) -> Result<()> {
    let namespace = snapshot.get(Namespace::named(pod.metadata.namespace.clone().unwrap_or_default()))?;
    if let Some(team) = namespace.and_then(|found| found.metadata.labels?.remove("team")) {
        pod.metadata.labels.get_or_insert_default().insert("team".into(), team);
    }
    let containers = &mut pod.spec.get_or_insert_default().containers;
    if containers.iter().all(|container| container.name != "sidecar") {
        containers
            .insert(0, Container { name: "sidecar".into(), image: Some("new".into()), ..Default::default() });
        admission.warn("added a sidecar");
    }
    Ok(())
}

fn validate(probe: Probe, snapshot: &Snapshot<Config>, admission: &mut Admission) -> Result<()> {
    match probe.spec.scenario.as_str() {
        "request" => {
            let seen = [
                admission.operation().as_str(),
                admission.subresource().unwrap_or("absent"),
                if admission.is_dry_run() { "dry" } else { "real" },
                &admission.user().username,
                &admission.user().groups.join(","),
                &or_absent(snapshot.previous::<Probe>()?.map(|old| old.spec.scenario)),
                snapshot.config().greeting(),
            ]
            .join("/");
            admission.warn(seen);
        }
        "deny" => {
            admission.warn("careful");
            admission.deny("is too large").field("spec.count");
            admission.deny("not today");
        }
        "error" => Err(std::io::Error::other("it broke"))?,
        "crash" => panic!("bang"),
        _ => {}
    }
    Ok(())
}

fn split_size(mut gauge: Value) -> Result<Value> {
    let size = take(&mut gauge, "size");
    let sides = size.as_str().and_then(|text| text.split_once('x'));
    let Some((Ok(width), Ok(height))) =
        sides.map(|(width, height)| (width.parse::<u64>(), height.parse::<u64>()))
    else {
        return Err(format!("{size} is not a size").into());
    };
    gauge["spec"]["width"] = width.into();
    gauge["spec"]["height"] = height.into();
    Ok(gauge)
}

fn join_size(mut gauge: Value) -> Result<Value> {
    let [width, height] = ["width", "height"].map(|side| take(&mut gauge, side));
    if !width.is_u64() || !height.is_u64() {
        return Err(format!("{width} by {height} is not a size").into());
    }
    gauge["spec"]["size"] = format!("{width}x{height}").into();
    Ok(gauge)
}

fn take(gauge: &mut Value, field: &str) -> Value {
    gauge["spec"].as_object_mut().and_then(|spec| spec.remove(field)).unwrap_or_default()
}
