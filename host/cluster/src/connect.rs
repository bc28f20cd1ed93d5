//! Finds the API server by kubectl's rules: the named file, `KUBECONFIG`, `~/.kube/config`, and
//! then the pod's own service account.

use std::fs::File;
use std::io::Read;
use std::net::IpAddr;
use std::path::{Path, PathBuf};

use http::Uri;
use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::json;
use tholepin_model::{document, spelling};

use crate::error::chain;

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
    // The client passes over a misspelt field, and then connects with no credentials or authority.
    let text = document::decode(&bytes).map_err(|error| unreadable(error.0))?;
    for document in document::from_yaml(&bytes).map_err(|error| unreadable(error.0))? {
        spelling::KUBECONFIG.check(&document, &text).map_err(unreadable)?;
    }
    Kubeconfig::read_from(path).map_err(|error| {
        // Our own reader words a fault of syntax better, and the same for every kind of file.
        unreadable(document::from_yaml::<Kubeconfig>(&bytes).map_or_else(|error| error.0, |_| chain(&error)))
    })
}

/// A kubeconfig for the pod that we run in. Its token is a file, which is read again as it rotates.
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

/// Whether `HTTPS_PROXY` is meant for this server. As for kubectl, it never is for this machine.
fn takes_https_proxy(server: &Uri) -> bool {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    let is_local = host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback());
    server.scheme_str() == Some("https") && !is_local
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

    pub(crate) async fn config(&self) -> Result<Config, ConnectError> {
        let files = self.files();
        let origin = match files.iter().map(|file| file.display().to_string()).collect::<Vec<_>>().join(", ")
        {
            none if none.is_empty() => "the pod's service account".to_owned(),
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
        match self
            .context
            .as_deref()
            .or(kubeconfig.current_context.as_deref())
            .filter(|name| !name.is_empty())
        {
            Some(name) if known.contains(&name) => {}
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
        }
        let named_proxies: Vec<String> = kubeconfig
            .clusters
            .iter()
            .filter_map(|named| named.cluster.as_ref()?.proxy_url.clone())
            .collect();
        let options = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        let mut config =
            Config::from_custom_kubeconfig(kubeconfig, &options).await.map_err(|e| unusable(chain(&e)))?;
        let is_named =
            |proxy: &Uri| named_proxies.iter().any(|named| named.parse::<Uri>().ok().as_ref() == Some(proxy));
        if !takes_https_proxy(&config.cluster_url) {
            config.proxy_url = config.proxy_url.filter(is_named);
        }
        // The client would resend writes by itself, long after the plan that they came from is stale.
        config.default_retry = false;
        config.connect_timeout = Some(std::time::Duration::from_secs(10));
        Ok(config)
    }
}
