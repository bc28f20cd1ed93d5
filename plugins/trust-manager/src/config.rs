//! The operator's config, which has the original's flags.

use serde::Deserialize;

use crate::labels::is_dns_label;

#[derive(Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Config {
    /// The namespace of every source.
    pub trust_namespace: String,
    /// The only namespaces that get targets. Empty for all.
    pub target_namespaces: Vec<String>,
    pub secret_targets_enabled: bool,
    pub filter_expired_certificates: bool,
    #[serde(rename = "filterNonCACerts")]
    pub filter_non_ca_certs: bool,
    pub default_package: DefaultPackage,
}

/// Where `useDefaultCAs` gets its certificates.
#[derive(Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct DefaultPackage {
    pub enabled: bool,
    /// A ConfigMap in the trust namespace, whose package replaces the built-in certificates.
    pub config_map: Option<String>,
    pub key: String,
}

impl Default for Config {
    fn default() -> Self {
        Config {
            trust_namespace: "cert-manager".into(),
            target_namespaces: Vec::new(),
            secret_targets_enabled: false,
            filter_expired_certificates: false,
            filter_non_ca_certs: false,
            default_package: DefaultPackage::default(),
        }
    }
}

impl Default for DefaultPackage {
    fn default() -> Self {
        DefaultPackage { enabled: true, config_map: None, key: "package.json".into() }
    }
}

impl Config {
    pub fn check(&self) -> Result<(), String> {
        let targets = self.target_namespaces.iter().map(|name| ("targetNamespaces", name));
        let mut namespaces = targets.chain([("trustNamespace", &self.trust_namespace)]);
        if let Some((field, name)) = namespaces.find(|(_, name)| !is_dns_label(name)) {
            return Err(format!("{field} has {name:?}: give the name of one namespace"));
        }
        if self.default_package.config_map.as_ref().is_some_and(String::is_empty) {
            return Err("defaultPackage.configMap is empty: name a ConfigMap, or leave it out".into());
        }
        Ok(())
    }

    pub fn may_write_in(&self, namespace: &str) -> bool {
        self.target_namespaces.is_empty() || self.target_namespaces.iter().any(|name| name == namespace)
    }
}
