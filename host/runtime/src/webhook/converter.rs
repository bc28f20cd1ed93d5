//! A plugin's conversions, ready to be called. It chains them, and converts a long list in batches.

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;
use tholepin_model::crd::Crd;
use tholepin_model::failure::{CONVERSION_FAILED, Failure};
use tholepin_model::manifest::Manifest;
use tholepin_model::object::Kind;
use tholepin_model::spec::Spec;
use tholepin_model::text;
use tholepin_model::webhook::{Conversion, Convertible, chain, losses, prune};
use tholepin_sandbox::{Guest, Outcome};

/// A call gets about this much, so that it stays short and far below its memory limit.
const BATCH_BYTES: usize = 256 << 10;
const BATCHES_AT_ONCE: usize = 4;

/// Is shown each call, for its log and its usage.
pub type Observer<'a> = &'a (dyn Fn(&Outcome<Vec<Convertible>>) + Sync);

/// The conversions of one version of a plugin.
pub struct Converter {
    /// What the manifest says of them.
    pub conversions: Vec<Conversion>,
    /// The CRDs that they are for.
    pub crds: Vec<Crd>,
    config: String,
    guest: Guest,
}

/// What one object loses on its way to another version and back.
pub struct Loss {
    /// Its place among the objects.
    pub index: usize,
    /// The other API version.
    pub through: String,
    /// The paths of the values that are gone or different.
    pub paths: Vec<String>,
}

fn batches(objects: Vec<Convertible>) -> Vec<Vec<Convertible>> {
    let (mut batches, mut bytes) = (Vec::<Vec<Convertible>>::new(), 0);
    for object in objects {
        bytes += object.json().len();
        match batches.last_mut().filter(|_| bytes <= BATCH_BYTES) {
            Some(batch) => batch.push(object),
            None => {
                bytes = object.json().len();
                batches.push(vec![object]);
            }
        }
    }
    batches
}

fn failed(message: String) -> Failure {
    Failure::permanent(CONVERSION_FAILED, message)
}

/// `object` as the API server would keep it at its version of `crd`.
fn pruned(object: &Convertible, crd: &Crd) -> Result<Value, Failure> {
    let mut value = serde_json::from_str(object.json()).map_err(|error| failed(error.to_string()))?;
    crd.schema(object.kind().version()).inspect(|schema| prune(&mut value, schema));
    Ok(value)
}

impl Converter {
    /// None if the manifest has no conversions. `guest` runs the plugin's module.
    pub fn new(manifest: &Manifest, spec: &Spec, guest: &Guest) -> Option<Converter> {
        (!manifest.conversions.is_empty()).then(|| Converter {
            conversions: manifest.conversions.clone(),
            crds: manifest.definitions().into_iter().flatten().filter(Crd::is_converted).collect(),
            config: spec.config_json(),
            guest: guest.for_webhook(spec.limits.timeout.0),
        })
    }

    /// Whether some chain leads from `from` to the API version `to`.
    pub fn leads(&self, from: &Kind, to: &str) -> bool {
        chain(&self.conversions, from, to).is_some()
    }

    /// `objects` at the API version `to`, in their order. They may be at several versions.
    pub async fn convert(
        &self,
        objects: Vec<Convertible>,
        to: &str,
        observe: Observer<'_>,
    ) -> Result<Vec<Convertible>, Failure> {
        let mut by_kind: BTreeMap<Kind, (Vec<usize>, Vec<Convertible>)> = BTreeMap::new();
        for (place, object) in objects.into_iter().enumerate() {
            let (places, objects) = by_kind.entry(object.kind().clone()).or_default();
            places.push(place);
            objects.push(object);
        }
        let mut converted = Vec::new();
        for (kind, (places, objects)) in by_kind {
            let steps = chain(&self.conversions, &kind, to).ok_or_else(|| {
                let between = format!("{kind} from {} to {to}", kind.api_version);
                failed(format!("the plugin does not convert {}", text::shorten(&between, 600)))
            })?;
            let runs: Vec<_> =
                batches(objects).into_iter().map(|batch| self.run(&steps, batch, observe)).collect();
            let results: Vec<_> = stream::iter(runs).buffered(BATCHES_AT_ONCE).try_concat().await?;
            converted.extend(places.into_iter().zip(results));
        }
        converted.sort_by_key(|(place, _)| *place);
        Ok(converted.into_iter().map(|(_, object)| object).collect())
    }

    async fn run(
        &self,
        steps: &[usize],
        mut objects: Vec<Convertible>,
        observe: Observer<'_>,
    ) -> Result<Vec<Convertible>, Failure> {
        for &entry in steps {
            let texts = objects.iter().map(|object| object.json().to_owned()).collect();
            let to = self.conversions[entry].to.clone();
            let check = move |results: Vec<String>| {
                if results.len() != objects.len() {
                    return Err(failed(format!("it gave {} objects for {}", results.len(), objects.len())));
                }
                let replace = |(object, result): (&Convertible, &String)| {
                    let refuse =
                        |error| failed(format!("what it made of {} is not an object: {error}", object.key()));
                    object.replaced(result, &to).map_err(refuse)
                };
                objects.iter().zip(&results).map(replace).collect()
            };
            let outcome = self.guest.convert((entry, &self.config), texts, check).await;
            observe(&outcome);
            objects = outcome.result?;
        }
        Ok(objects)
    }

    /// Takes `objects`, all at one version of `crd`, to each other version that is served or stored, and back.
    pub async fn round_trips(&self, crd: &Crd, objects: &[Convertible]) -> Result<Vec<Loss>, Failure> {
        let Some(own) = objects.first().map(Convertible::kind) else { return Ok(Vec::new()) };
        let is_used = |version: &Value| version["served"] == true || version["storage"] == true;
        let used = crd.kinds().zip(crd.versions()).filter(|(kind, version)| is_used(version) && kind != own);
        let mut found = Vec::new();
        for through in used.map(|(kind, _)| kind.api_version).collect::<Vec<_>>() {
            let as_stored = |object: &Convertible| {
                Convertible::parse(&pruned(object, crd)?.to_string())
                    .map_err(|error| failed(error.to_string()))
            };
            let there = self.convert(objects.to_vec(), &through, &|_| {}).await?;
            let there = there.iter().map(as_stored).collect::<Result<_, _>>()?;
            let back = self.convert(there, &own.api_version, &|_| {}).await?;
            for (index, (original, returned)) in objects.iter().zip(&back).enumerate() {
                let paths = losses(&pruned(original, crd)?, &pruned(returned, crd)?);
                found.extend((!paths.is_empty()).then(|| Loss { index, through: through.clone(), paths }));
            }
        }
        Ok(found)
    }
}
