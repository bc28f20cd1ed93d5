//! Who to be at a registry, by Docker's config format. Only the user's own config may name a
//! program to run: a pull secret is data.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail};
use docker_credential::{CredentialRetrievalError, DockerCredential, get_credential_from_reader};
use oci_client::Reference;
use oci_client::secrets::RegistryAuth;
use serde_json::{Value, json};
use tholepin_model::document;

fn look_up(config: &str, reference: &Reference) -> Result<Option<RegistryAuth>> {
    // Docker and its helpers keep the Hub's login under this name.
    let server = match reference.registry() {
        "docker.io" => "https://index.docker.io/v1/",
        registry => registry,
    };
    let bare = reference.resolve_registry();
    for name in [server].into_iter().chain(Some(bare).filter(|bare| *bare != server)) {
        match get_credential_from_reader(config.as_bytes(), name) {
            Ok(DockerCredential::UsernamePassword(user, password)) => {
                return Ok(Some(RegistryAuth::Basic(user, password)));
            }
            // Azure's registries issue these, and take one as the password of this user.
            Ok(DockerCredential::IdentityToken(token)) => {
                return Ok(Some(RegistryAuth::Basic("00000000-0000-0000-0000-000000000000".into(), token)));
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

/// The login for `reference` in the `.dockerconfigjson` of a Secret.
pub fn from_pull_secret(config: &str, reference: &Reference) -> Result<RegistryAuth> {
    let config: Value = serde_json::from_str(config).ok().context("it is not JSON")?;
    let (logins, registry) = (json!({"auths": config["auths"]}).to_string(), reference.registry());
    look_up(&logins, reference)?.ok_or_else(|| {
        anyhow!("it has no login for {registry}: make it with `kubectl create secret docker-registry --docker-server={registry}`")
    })
}

/// The login for `reference` that `docker login` or `oras login` has stored, if there is one.
pub fn from_docker(reference: &Reference) -> Result<RegistryAuth> {
    let named = std::env::var_os("DOCKER_CONFIG").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let folder = named.or_else(|| Some(std::env::home_dir()?.join(".docker")));
    let Some(path) = folder.map(|folder| folder.join("config.json")).filter(|path| path.exists()) else {
        return Ok(RegistryAuth::Anonymous);
    };
    let read = || look_up(&document::decode(&std::fs::read(&path)?)?, reference);
    Ok(read().with_context(|| format!("cannot use {}", path.display()))?.unwrap_or(RegistryAuth::Anonymous))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn login(config: Value, reference: &str) -> Result<RegistryAuth> {
        from_pull_secret(&config.to_string(), &reference.parse().unwrap())
    }

    #[test]
    fn a_pull_secret_is_matched_however_its_server_is_spelt() {
        for (server, reference) in [
            ("registry.example:5000", "registry.example:5000/a"),
            ("https://registry.example/v2/", "registry.example/a"),
            ("https://index.docker.io/v1/", "team/a"),
            ("docker.io", "docker.io/team/a"),
        ] {
            let found = login(json!({"auths": {server: {"auth": "dTpw"}}}), reference).unwrap();
            assert_eq!(found, RegistryAuth::Basic("u".into(), "p".into()), "{server}");
        }
    }

    #[test]
    fn a_pull_secret_names_no_program_to_run() {
        let config = json!({"credsStore": "absent", "credHelpers": {"registry.example": "absent"}});
        let error = login(config, "registry.example/a").unwrap_err().to_string();
        assert!(error.starts_with("it has no login for registry.example"), "{error}");
    }
}
