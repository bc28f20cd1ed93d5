//! Runs a conversion case, and takes its object to every other version and back.

use parking_lot::Mutex;
use serde_json::{Map, Value};
use tholepin_model::failure::Failure;
use tholepin_model::manifest::Manifest;
use tholepin_model::spec::Spec;
use tholepin_model::webhook::Convertible;
use tholepin_runtime::webhook::converter::{Converter, Loss};
use tholepin_sandbox::{Guest, LogLine};

use super::expect::{Answered, Observed};
use super::format::Case;
use super::server::Server;

/// An error says why the case cannot be judged.
pub(super) async fn observe(
    case: &Case,
    to: &str,
    manifest: &Manifest,
    spec: &Spec,
    guest: &Guest,
) -> Result<Observed, String> {
    let given = case.object.as_ref().ok_or("it has `convertTo`: give it an `object`")?;
    let object = Server::new(case, manifest)?.admit(given, "default");
    let object = object.and_then(|value| convertible(&value)).map_err(|cause| format!("object: {cause}"))?;
    let converter = Converter::new(manifest, spec, guest).ok_or("the plugin has no conversions")?;
    let kind = object.kind();
    let crd = converter.crds.iter().find(|crd| crd.kinds().any(|known| known == *kind));
    let crd = crd.ok_or_else(|| format!("object: the plugin does not convert {}", kind.as_entry()))?;
    let others: Vec<_> = crd.kinds().filter(|other| other != kind).map(|other| other.api_version).collect();
    if !others.iter().any(|other| other == to) {
        return Err(format!(
            "convertTo: {to:?} is not another version of {kind}: write {}",
            others.join(" or ")
        ));
    }

    let mut observed = Observed::default();
    let result = convert(&converter, object.clone(), to, &mut observed.log).await;
    if result.is_ok() {
        observed.flaws = match converter.round_trips(crd, &[object]).await {
            Ok(losses) => describe(&losses),
            Err(failure) => {
                vec![format!("a round trip to another version and back fails: {}", failure.message)]
            }
        };
    }
    observed.result = Some(result.map(|converted| Answered::Converted(changeable(converted))));
    Ok(observed)
}

pub(super) fn convertible(object: &Value) -> Result<Convertible, String> {
    Convertible::parse(&object.to_string()).map_err(|error| error.to_string())
}

/// `object` at the API version `to`. What the plugin logs is added to `log`.
pub(super) async fn convert(
    converter: &Converter,
    object: Convertible,
    to: &str,
    log: &mut Vec<LogLine>,
) -> Result<Value, Failure> {
    let log = Mutex::new(log);
    let converted = converter.convert(vec![object], to, &|call| log.lock().extend(call.log.clone())).await?;
    serde_json::from_str(converted[0].json())
        .map_err(|_| Failure::limit("the converted object is nested deeper than the limit of 128 levels"))
}

fn describe(losses: &[Loss]) -> Vec<String> {
    let lines = losses
        .iter()
        .map(|loss| format!("a round trip through {} loses {}", loss.through, loss.paths.join(", ")));
    let fix = "convert each field both ways, and keep in an annotation what a version's schema cannot hold";
    lines.chain(losses.first().map(|_| fix.to_owned())).collect()
}

/// The parts of `object` that are the conversion's to decide.
fn changeable(mut object: Value) -> Value {
    let is_filled = |map: &Value| map.as_object().is_some_and(|map| !map.is_empty());
    let metadata = ["labels", "annotations"].map(|name| (name.to_owned(), object["metadata"][name].take()));
    let metadata: Map<_, _> = metadata.into_iter().filter(|(_, map)| is_filled(map)).collect();
    object["metadata"] = metadata.into();
    if let Some(members) = object.as_object_mut() {
        members.retain(|name, member| match name.as_str() {
            "apiVersion" | "kind" => false,
            "metadata" => is_filled(member),
            _ => true,
        });
    }
    object
}
