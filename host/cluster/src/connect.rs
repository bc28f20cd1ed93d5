//! Finds the API server by kubectl's rules: the named file, `KUBECONFIG`, `~/.kube/config`, and
//! then the pod's own ServiceAccount.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use kube::Config;
use kube::config::{Context, ExecAuthCluster, Kubeconfig};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::json;
use tholepin_model::{document, spelling};

use crate::error::chain;
use crate::proxy;

const SERVICE_ACCOUNT_DIR: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// Which cluster to talk to.
#[derive(Clone, Debug, Default)]
pub struct Connection {
    /// A kubeconfig file, in place of the usual ones.
    pub kubeconfig: Option<PathBuf>,
    /// A context, in place of the current one.
    pub context: Option<String>,
}

/// Why no client could be made.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConnectError(pub(crate) String);

fn read(path: &Path) -> Result<Kubeconfig, ConnectError> {
    let unreadable = |cause| ConnectError(format!("cannot read the kubeconfig {}: {cause}", path.display()));
    // A pipe can be read only once, and that is for the client to do.
    let mut bytes = Vec::new();
    if let Some(file) = path.is_file().then(|| File::open(path).ok()).flatten() {
        let _ = file.take(document::MAX_BYTES as u64 + 1).read_to_end(&mut bytes);
    }
    // kube's client ignores a misspelled field, and then connects with no credentials or CA certificate.
    let text = document::decode(&bytes).map_err(|error| unreadable(error.0))?;
    for document in document::from_yaml(&bytes).map_err(|error| unreadable(error.0))? {
        spelling::KUBECONFIG.check(&document, &text).map_err(unreadable)?;
    }
    Kubeconfig::read_from(path).map_err(|error| {
        // Our own parser gives better syntax errors, in the same form as for every other file.
        unreadable(document::from_yaml::<Kubeconfig>(&bytes).map_or_else(|error| error.0, |_| chain(&error)))
    })
}

/// A kubeconfig for the pod that we run in. Unlike `Config::incluster`, it can name another folder.
fn in_cluster() -> Option<Kubeconfig> {
    let host = std::env::var("KUBERNETES_SERVICE_HOST").ok().filter(|host| !host.is_empty())?;
    let port = std::env::var("KUBERNETES_SERVICE_PORT").unwrap_or_else(|_| "443".into());
    let host = if host.contains(':') { format!("[{host}]") } else { host };
    let folder =
        PathBuf::from(std::env::var_os("THOLEPIN_SERVICE_ACCOUNT_DIR").unwrap_or(SERVICE_ACCOUNT_DIR.into()));
    let namespace = std::fs::read_to_string(folder.join("namespace")).unwrap_or_else(|_| "default".into());
    let cluster =
        json!({"server": format!("https://{host}:{port}"), "certificate-authority": folder.join("ca.crt")});
    serde_json::from_value(json!({
        "current-context": "pod",
        "clusters": [{"name": "pod", "cluster": cluster}],
        "users": [{"name": "pod", "user": {"tokenFile": folder.join("token")}}],
        "contexts": [{"name": "pod", "context": {"cluster": "pod", "user": "pod", "namespace": namespace.trim()}}],
    }))
    .ok()
}

/// The client's settings for one context. `Config::from_custom_kubeconfig` cannot be used, because it
/// fails on values of `NO_PROXY` that kubectl accepts, and it cannot be told to leave the variable alone.
fn config_of(kubeconfig: &Kubeconfig, context: &Context) -> Result<Config, String> {
    let name = &context.cluster;
    let cluster = kubeconfig.clusters.iter().find(|named| named.name == *name);
    let cluster = cluster.and_then(|named| named.cluster.as_ref());
    let cluster =
        cluster.ok_or_else(|| format!("its context names the cluster {name:?}, which it does not define"))?;
    let server = cluster.server.as_ref().ok_or_else(|| format!("its cluster {name:?} has no server"))?;
    let server =
        server.parse().map_err(|error| format!("the server of its cluster {name:?} is no URL: {error}"))?;
    let mut config = Config::new(server);

    // This conversion reads the CA certificate, whether it is embedded or in a file.
    let loaded = ExecAuthCluster::try_from(cluster).map_err(|error| chain(&error))?;
    if let Some(pem) = &loaded.certificate_authority_data {
        let certificates: Result<Vec<_>, _> =
            CertificateDer::pem_slice_iter(pem).map(|der| der.map(|der| der.to_vec())).collect();
        let certificates =
            certificates.map_err(|_| format!("the CA certificate of its cluster {name:?} is not PEM"))?;
        // The client reads this file again each minute.
        config.root_cert_file = cluster.certificate_authority.as_ref().map(PathBuf::from).filter(|file| {
            cluster.certificate_authority_data.is_none() && file.is_file() && !certificates.is_empty()
        });
        config.root_cert = Some(certificates);
    }
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify.unwrap_or(false);
    config.tls_server_name = cluster.tls_server_name.clone();
    config.proxy_url = proxy::choose(&config.cluster_url, cluster.proxy_url.as_deref())?;

    let user = kubeconfig.auth_infos.iter().find(|named| Some(&named.name) == context.user.as_ref());
    config.auth_info = user.and_then(|named| named.auth_info.clone()).unwrap_or_default();
    if let Some(exec) = config.auth_info.exec.as_mut().filter(|exec| exec.provide_cluster_info) {
        exec.cluster = Some(loaded);
    }
    if let Some(namespace) = &context.namespace {
        config.default_namespace = namespace.clone();
    }
    // The client would resend writes by itself, long after the plan that they came from is stale.
    config.default_retry = false;
    config.connect_timeout = Some(std::time::Duration::from_secs(10));
    Ok(config)
}

impl Connection {
    fn files(&self) -> Vec<PathBuf> {
        if let Some(file) = &self.kubeconfig {
            return vec![file.clone()];
        }
        let mut files: Vec<PathBuf> = match std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
            Some(list) => std::env::split_paths(&list).collect(),
            None => std::env::home_dir().map(|home| home.join(".kube/config")).into_iter().collect(),
        };
        files.retain(|file| file.is_file());
        files
    }

    pub(crate) fn config(&self) -> Result<Config, ConnectError> {
        let files = self.files();
        let origin = match files.iter().map(|file| file.display().to_string()).collect::<Vec<_>>().join(", ")
        {
            none if none.is_empty() => "the pod's ServiceAccount".to_owned(),
            files => format!("the kubeconfig {files}"),
        };
        let unusable = |cause: String| ConnectError(format!("cannot use {origin}: {cause}"));
        let mut kubeconfig = match files.is_empty() {
            false => Kubeconfig::default(),
            true => in_cluster().ok_or_else(|| {
                ConnectError(
                    "no cluster to connect to: pass --kubeconfig, set KUBECONFIG, or try `tholepin dev`"
                        .into(),
                )
            })?,
        };
        for file in &files {
            kubeconfig = kubeconfig.merge(read(file)?).map_err(|error| unusable(chain(&error)))?;
        }
        let known: Vec<&str> = kubeconfig.contexts.iter().map(|context| context.name.as_str()).collect();
        let name = match self
            .context
            .as_deref()
            .or(kubeconfig.current_context.as_deref())
            .filter(|name| !name.is_empty())
        {
            Some(name) if known.contains(&name) => name,
            _ if known.is_empty() => {
                return Err(unusable(
                    "it defines no context: pass --kubeconfig with a file that does".into(),
                ));
            }
            Some(name) => {
                return Err(unusable(format!(
                    "it has no context {name:?}: pass --context with one of {known:?}"
                )));
            }
            None => {
                return Err(unusable(format!(
                    "it has no current context: pass --context with one of {known:?}"
                )));
            }
        };
        let context = kubeconfig.contexts.iter().find(|named| named.name == name);
        let context = context.and_then(|named| named.context.as_ref());
        let context = context.ok_or_else(|| unusable(format!("its context {name:?} names no cluster")))?;
        config_of(&kubeconfig, context).map_err(unusable)
    }

    /// Gives `config` the CA certificate that the kubeconfig has now, if that is still for the same server.
    pub(crate) fn reload_ca(&self, config: &mut Config) {
        // A pipe cannot be read a second time.
        let current = self.files().iter().all(|file| file.is_file()).then(|| self.config().ok()).flatten();
        if let Some(current) = current.filter(|current| current.cluster_url == config.cluster_url) {
            (config.root_cert, config.root_cert_file) = (current.root_cert, current.root_cert_file);
        }
    }
}
