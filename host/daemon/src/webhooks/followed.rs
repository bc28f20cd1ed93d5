//! A cache whose changes can be waited for.

use std::sync::{Arc, Weak};

use tholepin_cluster::{Change, Informers, Listener, Topic, Watch};
use tholepin_model::manifest::Cache;
use tholepin_model::object::{Kind, Selector};
use tokio::sync::watch;

struct Ticks(watch::Sender<()>);

impl Listener for Ticks {
    fn changed(&self, _: Change<'_>) {
        self.0.send_replace(());
    }

    fn availability_changed(&self) {
        self.0.send_replace(());
    }
}

pub(super) struct Followed {
    pub watch: Watch,
    ticks: Arc<Ticks>,
}

impl Followed {
    pub fn new(informers: &Informers, kind: &Kind, namespace: Option<&str>, selector: &Selector) -> Self {
        let (watch, ticks) = (
            informers.watch(kind, namespace, Cache::Full, selector),
            Arc::new(Ticks(watch::Sender::new(()))),
        );
        let listener: Weak<Ticks> = Arc::downgrade(&ticks);
        watch.listen(listener, Topic::Everything);
        Followed { watch, ticks }
    }

    /// Ends at the first change after this call, also if that comes before it is polled.
    pub fn changed(&self) -> impl Future<Output = ()> + use<> {
        let mut ticks = self.ticks.0.subscribe();
        async move { ticks.changed().await.unwrap_or(()) }
    }
}
