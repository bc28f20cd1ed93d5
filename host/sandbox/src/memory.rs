//! Counts a call's memories and tables together, against its own limit and the bound on all guests.
//!
//! Under that bound, a call waits at its start for as much as its plugin has lately needed. It fails
//! only if it needs more while none is free, and its next try then waits for the larger amount.

use std::sync::Arc;

use tholepin_model::failure::Failure;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use wasmtime::ResourceLimiter;

use crate::limits::{CORE_INSTANCES, MEMORIES, TABLE_ENTRIES, TABLES, quantity};

const PAGE_BYTES: u64 = 64 << 10;

/// The memory that all guests share, in WebAssembly pages.
#[derive(Clone)]
pub(crate) struct Budget {
    free: Arc<Semaphore>,
    bytes: u64,
    pages: u32,
}

impl Budget {
    pub(crate) fn new(bytes: u64) -> Budget {
        let pages = u32::try_from(bytes / PAGE_BYTES).unwrap_or(u32::MAX);
        Budget { free: Arc::new(Semaphore::new(pages as usize)), bytes, pages }
    }

    pub(crate) async fn share(&self, bytes: u64) -> Option<Share> {
        let held = Arc::clone(&self.free).acquire_many_owned(pages(bytes).min(self.pages)).await.ok()?;
        Some(Share { budget: self.clone(), held })
    }
}

/// One call's part of the [`Budget`].
pub(crate) struct Share {
    budget: Budget,
    held: OwnedSemaphorePermit,
}

impl Share {
    fn cover(&mut self, bytes: u64) -> Result<(), Failure> {
        let lacking = pages(bytes).saturating_sub(self.held.num_permits() as u32);
        let more = Arc::clone(&self.budget.free).try_acquire_many_owned(lacking).map_err(|_| {
            Failure::limit(format!(
                "the plugins together reached the host's bound on guest memory, {} (--max-guest-memory)",
                quantity(self.budget.bytes)
            ))
        })?;
        self.held.merge(more);
        Ok(())
    }
}

fn pages(bytes: u64) -> u32 {
    u32::try_from(bytes.div_ceil(PAGE_BYTES)).unwrap_or(u32::MAX)
}

/// What one call has taken. WebAssembly never gives memory back, so that is also its peak.
pub(crate) struct Meter {
    limit: u64,
    share: Option<Share>,
    pub(crate) used: u64,
    /// What it asked for within its own limit, granted or not.
    pub(crate) wanted: u64,
    /// It was told that there is no more. It may cope, so this alone is not a failure.
    pub(crate) refused: bool,
    /// It was ended because other calls held the rest of the [`Budget`].
    pub(crate) crowded_out: bool,
}

impl Meter {
    pub(crate) fn new(limit: u64, share: Option<Share>) -> Meter {
        Meter { limit, share, used: 0, wanted: 0, refused: false, crowded_out: false }
    }

    /// The most that the call may hold.
    pub(crate) fn limit(&self) -> u64 {
        self.limit
    }

    /// Counts memory that the host takes for the call's plans, as if the guest had taken it.
    pub(crate) fn charge(&mut self, bytes: usize) -> wasmtime::Result<()> {
        if self.grow(bytes, true)? {
            return Ok(());
        }
        let limit = quantity(self.limit);
        Err(Failure::limit(format!(
            "the plugin and its plan together passed its memory limit of {limit} (limits.memory)"
        ))
        .into())
    }

    /// Gives back what [`Meter::charge`] counted.
    pub(crate) fn refund(&mut self, bytes: usize) {
        self.used = self.used.saturating_sub(bytes as u64);
    }

    fn grow(&mut self, bytes: usize, within_maximum: bool) -> wasmtime::Result<bool> {
        let total = self.used.saturating_add(bytes as u64);
        self.refused |= total > self.limit;
        if total > self.limit || !within_maximum {
            return Ok(false);
        }
        self.wanted = self.wanted.max(total);
        // This ends the call, since a plan must not depend on what other plugins were doing.
        if let Some(share) = &mut self.share {
            share.cover(total).inspect_err(|_| self.crowded_out = true)?;
        }
        self.used = total;
        Ok(true)
    }
}

/// wasmtime checks the three counts when it loads a component, but cannot include the shared modules there.
impl ResourceLimiter for Meter {
    fn instances(&self) -> usize {
        CORE_INSTANCES as usize
    }

    fn memories(&self) -> usize {
        MEMORIES as usize
    }

    fn tables(&self) -> usize {
        TABLES as usize
    }

    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.grow(desired.saturating_sub(current), maximum.is_none_or(|maximum| desired <= maximum))
    }

    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        if desired > TABLE_ENTRIES {
            let message = format!("the plugin grew a table past the limit of {TABLE_ENTRIES} entries");
            return Err(Failure::limit(message).into());
        }
        let bytes = desired.saturating_sub(current) * size_of::<usize>();
        self.grow(bytes, maximum.is_none_or(|maximum| desired <= maximum))
    }
}
