//! Reads a credential from the source that the operator names, and rereads it so that rotation works. No
//! error contains the value.

use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use tholepin_cluster::Cluster;
use tholepin_model::document;
use tholepin_model::object::{Key, Kind, Resource};
use tholepin_model::question::{ApiQuestion, TokenRequest};
use tholepin_model::spec::{Named, Source};

/// How long a Secret's value is used before the API server is asked again.
const SECRET_LIFE: Duration = Duration::from_secs(10);
const TOKEN_SECONDS: u32 = 3600;
/// How long a token is used. The API server can shorten a token's life, but to no less than ten minutes.
const TOKEN_LIFE: Duration = Duration::from_secs(8 * 60);

/// A credential or a certificate.
pub struct Credential {
    source: Source,
    cluster: Cluster,
    /// The ServiceAccount that a token is for.
    account: Option<Named>,
    recent: Mutex<Option<(Instant, Arc<str>)>>,
}

impl Credential {
    /// The value that `source` points to. A Secret is read with the RBAC permissions of `cluster`.
    pub fn new(source: Source, cluster: &Cluster) -> Self {
        Credential { source, cluster: cluster.clone(), account: None, recent: Mutex::default() }
    }

    /// The same credential, for a plugin with this ServiceAccount.
    pub(super) fn of(self, account: Option<&Named>) -> Self {
        Credential { account: account.cloned(), ..self }
    }

    /// Whether it is a token of that ServiceAccount.
    pub(super) fn is_token(&self) -> bool {
        self.source.is_token()
    }

    /// The value as it is now, without the white space that editors leave around it.
    pub async fn read(&self) -> Result<Arc<str>, String> {
        let is_costly = matches!(self.source, Source::SecretKeyRef { .. }) || self.is_token();
        let life = if self.is_token() { TOKEN_LIFE } else { SECRET_LIFE };
        if let Some((_, value)) =
            self.recent.lock().as_ref().filter(|(read, _)| is_costly && read.elapsed() < life)
        {
            return Ok(value.clone());
        }
        let text = self.bytes().await.and_then(|bytes| document::decode(&bytes).map_err(|error| error.0));
        let value: Arc<str> =
            text.map_err(|cause| format!("cannot read {:?}: {cause}", self.source))?.trim().into();
        if is_costly {
            *self.recent.lock() = Some((Instant::now(), value.clone()));
        }
        Ok(value)
    }

    /// Drops the cached value after a server refused it, so that the next read fetches it again.
    pub fn distrust(&self) {
        *self.recent.lock() = None;
    }

    async fn bytes(&self) -> Result<Vec<u8>, String> {
        match &self.source {
            Source::Value(value) => Ok(value.clone().into_bytes()),
            Source::Env(name) => {
                std::env::var_os(name).map(|value| value.into_encoded_bytes()).ok_or("it is not set".into())
            }
            Source::File(path) => tokio::fs::read(path).await.map_err(|error| error.to_string()),
            Source::ServiceAccountToken { audience } => {
                let Named { namespace, name } =
                    self.account.clone().ok_or("the plugin has no ServiceAccount")?;
                let request = TokenRequest {
                    namespace,
                    name,
                    audiences: vec![audience.clone()],
                    expiration_seconds: Some(TOKEN_SECONDS),
                };
                let answer = self
                    .cluster
                    .ask(&ApiQuestion::Token(request))
                    .await
                    .map_err(|error| error.to_string())?;
                answer["token"].as_str().map(Vec::from).ok_or("the ServiceAccount does not exist".into())
            }
            Source::SecretKeyRef { namespace, name, key } => {
                let secrets = Resource {
                    kind: Kind::new("v1", "Secret"),
                    plural: "secrets".into(),
                    namespaced: true,
                    has_status: false,
                };
                let secret = self.cluster.get_whole(&secrets, &Key::new(Some(namespace), name)).await;
                let secret = secret.map_err(|error| error.to_string())?.ok_or("the Secret does not exist")?;
                let encoded = secret["data"][key].as_str().ok_or("the Secret has no such key")?;
                BASE64_STANDARD.decode(encoded).map_err(|_| "it is not base64".into())
            }
        }
    }
}
