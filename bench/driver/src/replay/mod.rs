//! A stand-in for the API server that costs far less than the controller it serves, so that a
//! controller's own limits show. It speaks plain HTTP/1 and JSON on loopback, from one thread.
//!
//! It serves discovery, paged and streamed lists, watches and server-side applies, with the defaults
//! and `managedFields` of a real server; a test holds the two side by side. It checks no schema and no
//! right, and a request beyond that repertoire fails the row.

mod apply;
mod discovery;
mod fields;
pub mod pods;
mod routes;
pub mod samples;
mod status;
mod store;
#[cfg(test)]
mod tests;
mod watch;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::runtime::Runtime;

use self::store::Store;
pub use self::store::Traffic;

/// A running server. Dropping it closes every connection.
pub struct Server {
    store: Arc<Mutex<Store>>,
    url: String,
    folder: tempfile::TempDir,
    runtime: Runtime,
}

impl Server {
    /// A server with no objects, which serves Pods, Deployments and CRDs.
    pub fn start() -> Result<Server> {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_io().build()?;
        let socket = runtime.block_on(async { tokio::net::TcpSocket::new_v4() })?;
        socket.bind(([127, 0, 0, 1], 0).into())?;
        // A thousand plugins connect at once.
        let listener = runtime.block_on(async { socket.listen(4096) })?;
        let (store, url) = (Arc::new(Mutex::new(Store::new())), format!("http://{}", listener.local_addr()?));
        runtime.spawn(serve(listener, store.clone()));
        let server = Server { store, url, folder: tempfile::tempdir()?, runtime };
        let kubeconfig = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "replayed",
            "clusters": [{"name": "replayed", "cluster": {"server": server.url}}],
            "users": [{"name": "replayed", "user": {}}],
            "contexts": [{"name": "replayed", "context": {"cluster": "replayed", "user": "replayed"}}],
        });
        std::fs::write(server.kubeconfig(), kubeconfig.to_string())?;
        Ok(server)
    }

    /// A kubeconfig file that leads here.
    pub fn kubeconfig(&self) -> PathBuf {
        Path::join(self.folder.path(), "kubeconfig")
    }

    /// The processor time that its thread has taken.
    pub fn cpu(&self) -> Result<Duration> {
        let on_its_thread =
            self.runtime.spawn(async { std::fs::read_to_string("/proc/thread-self/schedstat") });
        let figures = self.runtime.block_on(on_its_thread)??;
        Ok(Duration::from_nanos(figures.split(' ').next().unwrap_or_default().parse()?))
    }

    /// Serves the kind that `crd` defines.
    pub fn define(&self, crd: &Value) {
        self.store.lock().define(crd);
    }

    /// Stores objects of one kind. Watches see none of them until all are there, so that making them is
    /// not part of what is timed.
    pub fn put(
        &self,
        api_version: &str,
        plural: &str,
        objects: impl IntoIterator<Item = Value>,
    ) -> Result<()> {
        let mut store = self.store.lock();
        let place = place(&store, api_version, plural)?;
        objects.into_iter().for_each(|object| drop(store.put(place, object)));
        Ok(())
    }

    /// Annotates every `step`th object of a kind, as another controller would. With `missed`, watches
    /// get 410 in place of those changes, and must list again.
    pub fn touch(&self, api_version: &str, plural: &str, step: usize, missed: bool) -> Result<()> {
        let mut store = self.store.lock();
        let place = place(&store, api_version, plural)?;
        change_each(&mut store, place, step, samples::annotate)?;
        if missed {
            store.compact(place);
        }
        Ok(())
    }

    /// Changes the status of every Deployment, in a field that no controller reads.
    pub fn report_on_deployments(&self) -> Result<()> {
        let mut store = self.store.lock();
        let place = place(&store, "apps/v1", "deployments")?;
        change_each(&mut store, place, 1, samples::report)
    }

    /// The mean size of a kind's objects as they are served, in bytes.
    pub fn mean_size(&self, api_version: &str, plural: &str) -> Result<usize> {
        let store = self.store.lock();
        let collection = &store.collections[place(&store, api_version, plural)?];
        Ok(collection.after("").map(|(_, object)| object.len()).sum::<usize>() / collection.len().max(1))
    }

    /// What clients have done. It fails once one has asked for something that is not replayed.
    pub fn traffic(&self) -> Result<Traffic> {
        match self.store.lock().traffic.clone() {
            Traffic { unserved: Some(request), .. } => bail!("the replayed server cannot answer {request}"),
            traffic => Ok(traffic),
        }
    }
}

fn change_each(store: &mut Store, place: usize, step: usize, change: fn(&mut Value, u64)) -> Result<()> {
    let keys: Vec<String> =
        store.collections[place].after("").step_by(step).map(|(key, _)| key.clone()).collect();
    let stamp = store.version;
    for key in keys {
        let mut object = store.collections[place].get(&key).context("a stored object is not JSON")?;
        change(&mut object, stamp);
        store.put(place, object);
    }
    Ok(())
}

fn place(store: &Store, api_version: &str, plural: &str) -> Result<usize> {
    store
        .place(api_version, plural)
        .with_context(|| format!("the replayed server has no {plural} in {api_version}"))
}

async fn serve(listener: TcpListener, store: Arc<Mutex<Store>>) {
    loop {
        let stream = match listener.accept().await {
            Ok((stream, _)) => stream,
            Err(error) => return store.lock().traffic.unserved = Some(format!("a connection: {error}")),
        };
        let _ = stream.set_nodelay(true);
        let store = store.clone();
        let service = hyper::service::service_fn(move |request: http::Request<Incoming>| {
            let (store, (head, body)) = (store.clone(), request.into_parts());
            async move { Ok::<_, hyper::Error>(routes::answer(&store, &head, &body.collect().await?.to_bytes())) }
        });
        tokio::spawn(
            hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(stream), service),
        );
    }
}
