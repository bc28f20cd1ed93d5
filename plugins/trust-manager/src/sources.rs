//! Gathers a Bundle's certificates. One source that is missing or malformed fails them all, so that no
//! target ever holds only a part.

use std::time::{Duration, UNIX_EPOCH};

use base64::prelude::{BASE64_STANDARD, Engine};
use tholepin_sdk::prelude::*;

use crate::bundle::{CONFIG_MAP, ObjectSource, SECRET, Source, Stored};
use crate::certificate::{self, Certificate};
use crate::config::Config;
use crate::default_cas::DefaultCas;

pub struct Gathered {
    /// Each once, in the order of their fingerprints.
    pub certificates: Vec<Certificate>,
    pub default_ca_version: Option<String>,
    /// The time until one of them expires and must be filtered out.
    pub lasts: Option<Duration>,
}

fn not_found(message: impl Into<String>) -> Failure {
    Failure::permanent(message).reason("SourceNotFound")
}

fn malformed(what: impl std::fmt::Display, cause: impl std::fmt::Display) -> Failure {
    Failure::permanent(format!("cannot use {what}: {cause}")).reason("SourceBuildError")
}

pub fn gather(sources: &[Source], snapshot: &Snapshot<Config>) -> Result<Gathered> {
    let (mut certificates, mut default_ca_version) = (Vec::new(), None);
    for (index, source) in sources.iter().enumerate() {
        for (kind, objects) in [(CONFIG_MAP, &source.config_map), (SECRET, &source.secret)] {
            if let Some(objects) = objects {
                certificates.extend(from_objects(&kind, objects, snapshot)?);
            }
        }
        if let Some(text) = &source.in_line {
            let refuse = |cause| malformed(format_args!("spec.sources[{index}].inLine"), cause);
            certificates.extend(certificate::from_pem(text).map_err(refuse)?);
        }
        if source.use_default_cas == Some(true) {
            let defaults = default_cas(snapshot)?;
            certificates.extend(defaults.certificates);
            default_ca_version = Some(defaults.version);
        }
    }

    let config = snapshot.config();
    let now = snapshot.now().duration_since(UNIX_EPOCH)?.as_secs() as i64;
    certificates.retain(|it| !config.filter_expired_certificates || now <= it.not_after);
    certificates.retain(|it| !config.filter_non_ca_certs || it.is_ca);
    certificates.sort_by_key(|it| it.fingerprint);
    certificates.dedup_by_key(|it| it.fingerprint);
    let Some(first_expiry) = certificates.iter().map(|it| it.not_after).min() else {
        return Err(not_found("the sources hold no certificate that passes the filters: add one"));
    };
    let lasts =
        config.filter_expired_certificates.then(|| Duration::from_secs(first_expiry.abs_diff(now) + 1));
    Ok(Gathered { certificates, default_ca_version, lasts })
}

fn from_objects(kind: &Kind, source: &ObjectSource, snapshot: &Snapshot<Config>) -> Result<Vec<Certificate>> {
    let namespace = &snapshot.config().trust_namespace;
    let names = match &source.selector {
        None => vec![source.name.clone()],
        Some(selector) => {
            let query = Query::new(kind.clone().read_as::<Stored>()).in_namespace(namespace).labels(selector);
            snapshot.list(query)?.into_iter().map(|object| object.metadata.name).collect()
        }
    };
    let mut certificates = Vec::new();
    for name in names {
        let object = match SourceObject::read(kind, &name, snapshot)? {
            Ok(object) => object,
            // It was deleted after the list.
            Err(_) if source.selector.is_some() => continue,
            Err(missing) => return Err(missing),
        };
        for key in object.keys(source)? {
            let parsed = certificate::from_pem(&object.text(key)?);
            certificates.extend(parsed.map_err(|cause| object.malformed_at(key, cause))?);
        }
    }
    Ok(certificates)
}

fn default_cas(snapshot: &Snapshot<Config>) -> Result<DefaultCas> {
    let package = &snapshot.config().default_package;
    if !package.enabled {
        return Err(not_found("there are no default CAs: set defaultPackage.enabled in the plugin's config"));
    }
    let Some(name) = &package.config_map else {
        return DefaultCas::built_in().map_err(|cause| malformed("the built-in CAs", cause));
    };
    let object = SourceObject::read(&CONFIG_MAP, name, snapshot)??;
    DefaultCas::from_package(&object.text(&package.key)?)
        .map_err(|cause| object.malformed_at(&package.key, cause))
}

/// A whole ConfigMap or Secret of the trust namespace.
struct SourceObject {
    place: Reference<Stored>,
    stored: Stored,
}

impl SourceObject {
    /// The inner error says that it does not exist.
    fn read(kind: &Kind, name: &str, snapshot: &Snapshot<Config>) -> Result<Result<Self>> {
        let namespace = snapshot.config().trust_namespace.as_str();
        let place = kind.clone().read_as::<Stored>().named(name).in_namespace(namespace);
        Ok(match snapshot.get_live(place.clone())? {
            Some(stored) => Ok(SourceObject { place, stored }),
            None => Err(not_found(format!("{place} does not exist: create it"))),
        })
    }

    fn keys<'a>(&'a self, source: &'a ObjectSource) -> Result<Vec<&'a String>> {
        if !source.include_all_keys {
            return Ok(vec![&source.key]);
        }
        if self.stored.r#type == "kubernetes.io/tls" {
            return Err(malformed(&self.place, "includeAllKeys would read its private key: name one key"));
        }
        Ok(self.stored.data.keys().chain(self.stored.binary_data.keys()).collect())
    }

    fn text(&self, key: &str) -> Result<String> {
        let encoded = match (self.stored.data.get(key), self.stored.binary_data.get(key)) {
            (Some(text), _) if *self.place.kind() == CONFIG_MAP => return Ok(text.clone()),
            (Some(encoded), _) | (None, Some(encoded)) => encoded,
            (None, None) => return Err(not_found(format!("{} has no key {key:?}: add it", self.place))),
        };
        let bytes =
            BASE64_STANDARD.decode(encoded).map_err(|_| self.malformed_at(key, "it is not base64"))?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    fn malformed_at(&self, key: &str, cause: impl std::fmt::Display) -> Failure {
        malformed(format_args!("the key {key:?} of {}", self.place), cause)
    }
}
