//! The credentials and connections that requests go out on. Both are replaced as they go stale: a
//! token file or a CA certificate is read again, an exec plugin is run again, and a pool of dead
//! connections is dropped.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use http::HeaderValue;
use parking_lot::Mutex;

use crate::connect::Connection;
use crate::error::chain;

/// How long a token is used before its file is read again.
const TOKEN_LIFE: Duration = Duration::from_secs(60);
/// The least time between two renewals that failures ask for, since each may run an exec plugin.
const RENEWAL_GAP: Duration = Duration::from_secs(2);

/// The client and the credentials for one request.
pub(crate) struct Ticket {
    /// From a token file. Any other credential is the client's own to add.
    pub authorization: Option<HeaderValue>,
    pool: Arc<Pool>,
}

impl Ticket {
    /// The client for a request of the host's own, or for one that impersonates a ServiceAccount.
    pub fn client(&self, impersonates: bool) -> &kube::Client {
        self.pool.for_impersonation.as_ref().filter(|_| impersonates).unwrap_or(&self.pool.client)
    }
}

struct Pool {
    client: kube::Client,
    /// Set if the kubeconfig impersonates someone. `client` adds that user and those groups to every
    /// request, which would give them to a plugin in place of its ServiceAccount.
    for_impersonation: Option<kube::Client>,
    suspect: AtomicBool,
}

impl Pool {
    fn new(config: kube::Config) -> Result<Arc<Pool>, String> {
        let build = |config| kube::Client::try_from(config).map_err(|error| chain(&error));
        let mut plain = config.clone();
        let user = &mut plain.auth_info;
        let removed = [
            user.impersonate.take().is_some(),
            user.impersonate_uid.take().is_some(),
            user.impersonate_groups.take().is_some(),
            user.impersonate_user_extra.take().is_some(),
        ];
        let for_impersonation = removed.contains(&true).then(|| build(plain)).transpose()?;
        Ok(Arc::new(Pool { client: build(config)?, for_impersonation, suspect: AtomicBool::new(false) }))
    }

    fn certificate_expires(&self) -> bool {
        self.client
            .valid_until()
            .is_some_and(|end| end.duration_since(jiff::Timestamp::now()).as_secs() <= 10)
    }
}

/// kube's client can read a token file, but it keeps the file's line end in the token, and it does not
/// read the file again when the server refuses the token.
struct TokenFile {
    path: PathBuf,
    last: Mutex<(HeaderValue, Instant)>,
}

impl TokenFile {
    fn open(path: PathBuf) -> Result<Self, String> {
        Ok(TokenFile { last: Mutex::new((Self::read(&path)?, Instant::now())), path })
    }

    fn read(path: &std::path::Path) -> Result<HeaderValue, String> {
        let unusable =
            |cause: &dyn std::fmt::Display| format!("cannot read the token in {}: {cause}", path.display());
        let bytes = std::fs::read(path).map_err(|error| unusable(&error))?;
        let text = tholepin_model::document::decode(&bytes).map_err(|error| unusable(&error))?;
        let header = HeaderValue::try_from(format!("Bearer {}", text.trim())).ok();
        let mut header =
            header.filter(|_| !text.trim().is_empty()).ok_or_else(|| unusable(&"it must be one line"))?;
        header.set_sensitive(true);
        Ok(header)
    }

    /// A file that cannot be read now, as in the middle of a rotation, leaves the last token in use.
    fn header(&self, max_age: Duration) -> HeaderValue {
        let mut last = self.last.lock();
        if last.1.elapsed() >= max_age {
            *last = (Self::read(&self.path).unwrap_or_else(|_| last.0.clone()), Instant::now());
        }
        last.0.clone()
    }
}

pub(crate) struct Session {
    connection: Connection,
    config: kube::Config,
    token_file: Option<TokenFile>,
    pool: Mutex<Arc<Pool>>,
    /// When a renewal was last tried. It is held during one.
    renewed: tokio::sync::Mutex<Option<Instant>>,
}

impl Session {
    pub async fn open(connection: Connection, mut config: kube::Config) -> Result<Self, String> {
        let token_file =
            config.auth_info.token_file.take().map(|path| TokenFile::open(path.into())).transpose()?;
        if token_file.is_some() {
            config.auth_info.token = None;
        }
        let pool = Self::new_pool(&config).await?;
        Ok(Session { connection, config, token_file, pool: Mutex::new(pool), renewed: Default::default() })
    }

    async fn new_pool(config: &kube::Config) -> Result<Arc<Pool>, String> {
        let config = config.clone();
        tokio::task::spawn_blocking(move || Pool::new(config)).await.map_err(|error| error.to_string())?
    }

    /// A client that adds every credential itself, for a request that the library builds.
    pub async fn whole_client(&self) -> Result<kube::Client, String> {
        let mut config = self.config.clone();
        if let Some(file) = &self.token_file {
            let header = file.header(TOKEN_LIFE);
            let token = header.to_str().map_err(|error| error.to_string())?.trim_start_matches("Bearer ");
            config.auth_info.token = Some(token.to_owned().into());
        }
        Ok(Self::new_pool(&config).await?.client.clone())
    }

    /// The `Authorization` header of its requests, if they have one. An exec plugin may be run for it.
    pub async fn authorization(&self) -> Result<Option<HeaderValue>, String> {
        use kube::client::ConfigExt;
        use tower::{Layer, ServiceExt};

        if let Some(file) = &self.token_file {
            return Ok(Some(file.header(TOKEN_LIFE)));
        }
        let Some(layer) = self.config.auth_layer().map_err(|error| chain(&error))? else { return Ok(None) };
        let echo = tower::service_fn(|request: http::Request<kube::client::Body>| {
            std::future::ready(Ok::<_, tower::BoxError>(http::Response::new(request.into_parts().0.headers)))
        });
        let echoed = layer
            .layer(echo)
            .oneshot(http::Request::new(kube::client::Body::empty()))
            .await
            .map_err(|error| error.to_string())?;
        Ok(echoed.into_body().remove(http::header::AUTHORIZATION))
    }

    pub fn default_namespace(&self) -> &str {
        &self.config.default_namespace
    }

    /// Replaces the connection pool `old`. Returns `old` itself if it is too soon to try again.
    async fn renew(&self, old: &Arc<Pool>) -> Result<Arc<Pool>, String> {
        let mut renewed = self.renewed.lock().await;
        let current = self.pool.lock().clone();
        if !Arc::ptr_eq(&current, old) || renewed.is_some_and(|at| at.elapsed() < RENEWAL_GAP) {
            return Ok(current);
        }
        let (connection, mut config) = (self.connection.clone(), self.config.clone());
        let pool = tokio::task::spawn_blocking(move || {
            connection.reload_ca(&mut config);
            Pool::new(config)
        });
        let pool = pool.await.map_err(|error| error.to_string())?;
        *renewed = Some(Instant::now());
        pool.inspect(|pool| *self.pool.lock() = pool.clone())
    }

    pub async fn ticket(&self) -> Result<Ticket, String> {
        let mut pool = self.pool.lock().clone();
        if pool.certificate_expires() {
            pool = self.renew(&pool).await?;
        } else if pool.suspect.load(Ordering::Relaxed) {
            pool = self.renew(&pool).await.unwrap_or(pool);
        }
        let authorization = self.token_file.as_ref().map(|file| file.header(TOKEN_LIFE));
        Ok(Ticket { authorization, pool })
    }

    /// Looks for newer credentials than those that the server has refused, and says if there may be.
    pub async fn refresh(&self, refused: &Ticket) -> bool {
        let user = &self.config.auth_info;
        match &self.token_file {
            Some(file) => Some(file.header(Duration::ZERO)) != refused.authorization,
            None if user.exec.is_some() || user.client_certificate.is_some() => {
                self.renew(&refused.pool).await.is_ok_and(|pool| !Arc::ptr_eq(&pool, &refused.pool))
            }
            None => false,
        }
    }

    /// Sends later requests on new connections. When one connection has died silently, the idle ones have
    /// too.
    pub fn drop_connections(&self) {
        self.pool.lock().suspect.store(true, Ordering::Relaxed);
    }
}
