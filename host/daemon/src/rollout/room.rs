//! Keeps a host that starts many plugins from holding all their modules in memory at once.

use std::time::Duration;

use bytes::Bytes;
use tokio::sync::{Semaphore, SemaphorePermit};

const MEBIBYTES: u32 = 256;
/// For modules of less than a mebibyte, so that they never wait behind large ones.
const SMALL_KIBIBYTES: usize = 32 << 10;
/// A plugin holds its module until it runs, and may be waiting for another plugin. So no wait is endless.
const PATIENCE: Duration = Duration::from_secs(10);

static FREE: Semaphore = Semaphore::const_new(MEBIBYTES as usize);
static FREE_FOR_SMALL: Semaphore = Semaphore::const_new(SMALL_KIBIBYTES);

/// The room for one module's bytes.
pub struct Room {
    _taken: Option<SemaphorePermit<'static>>,
    bytes: Bytes,
}

impl Room {
    /// Waits until a module of `size` bytes fits.
    pub async fn for_module(size: u64) -> Room {
        let taking = match size >> 20 {
            0 => FREE_FOR_SMALL.acquire_many((size >> 10) as u32),
            mebibytes => FREE.acquire_many(mebibytes.min(MEBIBYTES.into()) as u32),
        };
        let taken = tokio::time::timeout(PATIENCE, taking).await;
        Room { _taken: taken.ok().and_then(Result::ok), bytes: Bytes::new() }
    }

    /// The same bytes. The room is free again when their last copy is dropped.
    pub fn fill(self, bytes: Bytes) -> Bytes {
        Bytes::from_owner(Room { bytes, ..self })
    }
}

impl AsRef<[u8]> for Room {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn module_waits_for_room_but_not_for_ever() {
        let first = Room::for_module(200 << 20).await.fill(Bytes::from("first"));
        assert_eq!(first, "first");
        let mut second = Box::pin(Room::for_module(200 << 20));
        assert!((&mut second).now_or_never().is_none());
        assert!(Room::for_module(200 << 10).now_or_never().is_some());

        drop(first);
        let _second = second.now_or_never().unwrap();

        let began = tokio::time::Instant::now();
        Room::for_module(200 << 20).await;
        assert_eq!(began.elapsed(), PATIENCE);

        let small = || Room::for_module(1000 << 10).now_or_never();
        assert_eq!(std::iter::from_fn(small).take(100).collect::<Vec<_>>().len(), SMALL_KIBIBYTES / 1000);
    }
}
