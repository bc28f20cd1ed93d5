//! One watch: the objects that exist if it asks for them, then each change, until its history is gone.

use std::sync::Arc;

use bytes::Bytes;
use futures::Stream;
use parking_lot::Mutex;
use serde_json::json;

use super::status::failure;
use super::store::Store;

struct Watch {
    store: Arc<Mutex<Store>>,
    place: usize,
    /// The objects of a streamed list that are yet to be sent. None once its closing bookmark is.
    initial: Option<std::vec::IntoIter<Bytes>>,
    /// The version that has been sent. None once the watch has expired.
    position: Option<u64>,
}

impl Watch {
    /// What is ready to be sent, which may be nothing. None at the end.
    fn ready(&mut self) -> Option<Vec<u8>> {
        let (position, mut store, mut out) = (self.position?, self.store.lock(), Vec::new());
        let collection = &store.collections[self.place];
        let line = |change, object| format!("{{\"type\":\"{change}\",\"object\":{object}}}\n").into_bytes();
        if let Some(initial) = &mut self.initial {
            let sent =
                collection.write_events(initial.as_slice().iter().map(|object| ("ADDED", object)), &mut out);
            initial.take(sent).for_each(drop);
            if sent == 0 {
                let metadata = json!({"resourceVersion": position.to_string(), "annotations": {"k8s.io/initial-events-end": "true"}});
                out = line(
                    "BOOKMARK",
                    json!({"kind": collection.kind, "apiVersion": collection.api_version, "metadata": metadata}),
                );
                self.initial = None;
                store.traffic.lists += 1;
            }
        } else if let Some(changes) = collection.since(position) {
            let sent = collection
                .write_events(changes.iter().map(|(_, change, object)| (*change, object)), &mut out);
            self.position = Some(changes[..sent].last().map_or(position, |(version, ..)| *version));
        } else {
            out = line("ERROR", failure(410, "Expired", &format!("too old resource version: {position}")));
            self.position = None;
        }
        Some(out)
    }
}

/// The changes after the version `from`, or with none, a streamed list and the changes after it.
pub fn stream(
    store: &Arc<Mutex<Store>>,
    place: usize,
    from: Option<u64>,
) -> impl Stream<Item = Bytes> + use<> {
    let now = store.lock();
    let collection = &now.collections[place];
    let all = || collection.after("").map(|(_, object)| object.clone()).collect::<Vec<_>>().into_iter();
    let watch = Watch {
        store: store.clone(),
        place,
        initial: from.is_none().then(all),
        position: from.or(Some(now.version)),
    };
    futures::stream::unfold((watch, collection.changed.subscribe()), |(mut watch, mut changed)| async move {
        loop {
            let chunk = watch.ready()?;
            if !chunk.is_empty() {
                return Some((chunk.into(), (watch, changed)));
            }
            changed.changed().await.ok()?;
        }
    })
}
