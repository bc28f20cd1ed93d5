//! The control plane and the runtime that cases converge on.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use anyhow::Result;
use tholepin_cluster::{Cluster, Connection, Fence};
use tholepin_devkit::control_plane::{self, ControlPlane};
use tholepin_runtime::files::user_cache;
use tholepin_runtime::shared::{Runtime, RuntimeOptions};
use tokio_util::sync::CancellationToken;

/// A control plane with no controllers, and a host that is joined to it.
pub(super) struct Bench {
    pub runtime: Runtime,
    /// After this many more writes, the host is cut off from the cluster.
    pub writes_left: Arc<AtomicI64>,
    pub plane: ControlPlane,
}

impl Bench {
    pub async fn start() -> Result<Bench> {
        let bare = control_plane::Options { controllers: Vec::new(), ..Default::default() };
        let plane = tokio::task::block_in_place(|| ControlPlane::start(&bare))?;
        let cluster =
            Cluster::connect(&Connection { kubeconfig: Some(plane.admin_kubeconfig()), context: None })
                .await?;
        let writes_left = Arc::new(AtomicI64::new(i64::MAX));
        let (left, fenced) = (writes_left.clone(), cluster.clone());
        // The first observer is the one that is kept.
        cluster.observe(move |method, path, _| {
            // The other POSTs are Events and questions.
            let is_write = ["PATCH", "DELETE"].contains(&method)
                || ["/eviction", "/binding"].iter().any(|end| path.ends_with(end));
            if is_write && left.fetch_sub(1, Ordering::SeqCst) == 1 {
                fenced.set_fence(Fence::Closed);
            }
        });
        let options = RuntimeOptions { cache_dir: user_cache(), ..RuntimeOptions::default() };
        Ok(Bench { runtime: Runtime::new(cluster, options, CancellationToken::new())?, writes_left, plane })
    }
}
