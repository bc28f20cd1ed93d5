//! The certificates of `useDefaultCAs`: Mozilla's roots, which are compiled in, or a package in the
//! original's JSON format.

use serde::Deserialize;
use sha2::{Digest, Sha256};
use tholepin_sdk::serde_json;

use crate::certificate::{self, Certificate};
use crate::subject::hex;

pub struct DefaultCas {
    /// For `status.defaultCAVersion`: a name, a version and a hash of the certificates.
    pub version: String,
    pub certificates: Vec<Certificate>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    version: String,
    bundle: String,
}

impl DefaultCas {
    pub fn built_in() -> Result<Self, String> {
        let roots = webpki_root_certs::TLS_SERVER_ROOT_CERTS.iter().map(|der| Certificate::parse(der));
        let certificates = roots.collect::<Result<Vec<_>, _>>().map_err(|error| error.to_string())?;
        let fingerprints: Vec<u8> = certificates.iter().flat_map(|it| it.fingerprint).collect();
        let version = version("tholepin-mozilla", env!("CARGO_PKG_VERSION"), &fingerprints);
        Ok(DefaultCas { version, certificates })
    }

    pub fn from_package(json: &str) -> Result<Self, String> {
        let package = serde_json::from_str::<Package>(json).ok();
        let package = package
            .filter(|it| !it.name.is_empty() && !it.version.is_empty())
            .ok_or(r#"it is not a package: give JSON with the texts "name", "version" and "bundle""#)?;
        Ok(DefaultCas {
            version: version(&package.name, &package.version, package.bundle.as_bytes()),
            certificates: certificate::from_pem(&package.bundle)?,
        })
    }
}

fn version(name: &str, version: &str, content: &[u8]) -> String {
    format!("{name}-{version}-{}", hex(&Sha256::digest(content)[..8]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_built_in_root_is_a_ca_that_a_source_could_hold() {
        let roots = DefaultCas::built_in().unwrap().certificates;
        let text = crate::pem::encode(roots.iter().map(|root| root.der.as_slice()));
        assert!(roots.len() > 80 && roots.iter().all(|root| root.is_ca));
        assert_eq!(certificate::from_pem(&text).unwrap().len(), roots.len());
    }
}
