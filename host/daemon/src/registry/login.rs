//! Finds registry credentials in Docker's config format. Only the user's own config may name a credential
//! helper to run. A pull secret never runs a program.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use docker_credential::{CredentialRetrievalError, DockerCredential, get_credential_from_reader};
use oci_spec::distribution::Reference;
use serde_json::{Value, json};
use tholepin_model::document;

/// A user name and password for a registry.
#[derive(Clone, PartialEq, Eq)]
pub struct Login {
    pub(super) user: String,
    pub(super) password: String,
}

fn look_up(config: &str, reference: &Reference) -> Result<Option<Login>> {
    // Docker and its helpers keep the Hub's login under this name.
    let server = match reference.registry() {
        "docker.io" => "https://index.docker.io/v1/",
        registry => registry,
    };
    let bare = reference.resolve_registry();
    for name in [server].into_iter().chain(Some(bare).filter(|bare| *bare != server)) {
        match get_credential_from_reader(config.as_bytes(), name) {
            Ok(DockerCredential::UsernamePassword(user, password)) => {
                return Ok(Some(Login { user, password }));
            }
            // Azure's registries issue these, and take one as the password of this user.
            Ok(DockerCredential::IdentityToken(token)) => {
                return Ok(Some(Login {
                    user: "00000000-0000-0000-0000-000000000000".into(),
                    password: token,
                }));
            }
            Err(CredentialRetrievalError::NoCredentialConfigured) => {}
            Err(CredentialRetrievalError::HelperFailure { stdout, .. }) if stdout.contains("not found") => {}
            // What it printed may hold a credential.
            Err(CredentialRetrievalError::HelperFailure { helper, .. }) => {
                bail!("its credential helper {helper} failed")
            }
            Err(error) => bail!("{error}"),
        }
    }
    Ok(None)
}

/// The host, port and path that a key of a pull secret stands for.
fn scope_of(key: &str) -> (&str, &str, &str) {
    let key = key.trim_start_matches("https://").trim_start_matches("http://");
    let (server, path) = key.split_once('/').unwrap_or((key, ""));
    let (host, port) = server.split_once(':').unwrap_or((server, ""));
    let host = if host == "index.docker.io" { "docker.io" } else { host };
    (host, port, path.strip_prefix("v1/").or(path.strip_prefix("v2/")).unwrap_or(path))
}

/// The kubelet's rule: each label of the host fits its glob, the port is the same, and the key's path
/// is a prefix of the repository.
fn covers(key: &str, reference: &Reference) -> bool {
    let ((pattern, wanted_port, prefix), (host, port, _)) = (scope_of(key), scope_of(reference.registry()));
    let fits = |(glob, label): (&str, &str)| glob::Pattern::new(glob).is_ok_and(|glob| glob.matches(label));
    pattern.split('.').count() == host.split('.').count()
        && pattern.split('.').zip(host.split('.')).all(fits)
        && wanted_port == port
        && reference.repository().starts_with(prefix)
}

/// The logins for `reference` in a Secret's `.dockerconfigjson` or `.dockercfg`, the most specific first.
pub fn from_pull_secret(config: &str, reference: &Reference) -> Result<Vec<Login>> {
    let config: Value = serde_json::from_str(config).ok().context("it is not JSON")?;
    let auths = config.get("auths").unwrap_or(&config).as_object().into_iter().flatten();
    let (mut matching, others): (Vec<_>, Vec<_>) =
        auths.filter(|(_, entry)| entry.is_object()).partition(|(key, _)| covers(key, reference));
    matching.sort_by(|(a, _), (b, _)| scope_of(b).cmp(&scope_of(a)));
    let decode = |key: &str, entry: &Value| look_up(&json!({"auths": {key: entry}}).to_string(), reference);
    let mut logins = Vec::new();
    for (_, entry) in matching {
        logins.extend(decode(reference.registry(), entry)?);
    }
    // Docker's own rule also accepts the registry's URL with any path, and the Hub's other names.
    if logins.is_empty() {
        for (key, entry) in others {
            logins.extend(decode(key, entry)?);
        }
    }
    Ok(logins)
}

/// The login for `reference` that `docker login` or `oras login` has stored, if there is one.
pub fn from_docker(reference: &Reference) -> Result<Option<Login>> {
    let named = std::env::var_os("DOCKER_CONFIG").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let folder = named.or_else(|| Some(std::env::home_dir()?.join(".docker")));
    let Some(path) = folder.map(|folder| folder.join("config.json")).filter(|path| path.exists()) else {
        return Ok(None);
    };
    let read = || look_up(&document::decode(&std::fs::read(&path)?)?, reference);
    read().with_context(|| format!("cannot use {}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn login(config: Value, reference: &str) -> Vec<String> {
        let logins = from_pull_secret(&config.to_string(), &reference.parse().unwrap()).unwrap();
        logins.iter().map(|login| format!("{}:{}", login.user, login.password)).collect()
    }

    #[test]
    fn a_pull_secret_is_matched_however_its_server_is_spelt() {
        for (server, reference) in [
            ("registry.example:5000", "registry.example:5000/a"),
            ("https://registry.example/v2/", "registry.example/a"),
            ("https://index.docker.io/v1/", "team/a"),
            ("docker.io", "docker.io/team/a"),
        ] {
            let found = login(json!({"auths": {server: {"auth": "dTpw"}}}), reference);
            assert_eq!(found, ["u:p"], "{server}");
        }
    }

    #[test]
    fn a_pull_secret_names_no_program_to_run() {
        let config = json!({"credsStore": "absent", "credHelpers": {"registry.example": "absent"}});
        assert!(login(config, "registry.example/a").is_empty());
    }

    #[test]
    fn keys_with_globs_and_paths_match_as_for_the_kubelet_and_the_most_specific_is_first() {
        let keys = ["*.example", "r.example/team", "r.example/other", "*.*.example", "r.example:5000", "*"];
        let auths: serde_json::Map<_, _> =
            keys.iter().map(|key| (key.to_string(), json!({"username": key, "password": ""}))).collect();
        assert_eq!(login(json!({"auths": auths}), "r.example/team/a"), ["r.example/team:", "*.example:"]);
    }
}
