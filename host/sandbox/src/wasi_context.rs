//! The WASI environment of a guest. It has no files, sockets, arguments or environment variables. Its
//! output becomes log lines, and its clocks and randomness depend only on the call's entropy.
//!
//! The wall clock does not advance. The monotonic clock advances only by the time that the guest sleeps,
//! because a language runtime that wakes to find no time elapsed would sleep again forever.

use std::cell::LazyCell;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use rand::rngs::ChaCha20Rng;
use rand::{RngExt, SeedableRng};
use tholepin_model::inputs::Entropy;
use tokio::io::AsyncWrite;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamResult};
use wasmtime_wasi::{HostWallClock, WasiCtx};

use crate::limits::RANDOM_BYTES;
use crate::output::{Output, Stream};

/// One call's WASI.
pub(crate) struct Wasi {
    /// Made at its first use: most Rust guests have none.
    pub(crate) context: LazyCell<WasiCtx, Box<dyn FnOnce() -> WasiCtx + Send>>,
    /// In nanoseconds.
    pub(crate) monotonic: Arc<AtomicU64>,
    /// The longest that the guest has asked to sleep.
    pub(crate) longest_sleep: Duration,
}

impl Wasi {
    pub(crate) fn new(entropy: &Entropy, output: &Arc<Mutex<Output>>) -> Wasi {
        // A stream of its own, so that what a language's runtime draws at start-up does not change
        // the names and values that the plugin gets: they are the same in every language.
        let mut seed = [0; 32];
        entropy.fill(&mut seed);
        let (now, output) = (Duration::from_millis(entropy.now_ms()), Arc::clone(output));
        let context = Box::new(move || context(seed, now, &output));
        // Go's runtime dies on a monotonic time of zero, and keeps it in a signed integer.
        let start = entropy.now_ms().saturating_mul(1_000_000).clamp(1, 1 << 62);
        Wasi {
            context: LazyCell::new(context),
            monotonic: Arc::new(AtomicU64::new(start)),
            longest_sleep: Duration::ZERO,
        }
    }
}

fn context(seed: [u8; 32], now: Duration, output: &Arc<Mutex<Output>>) -> WasiCtx {
    let mut random = ChaCha20Rng::from_seed(seed);
    WasiCtx::builder()
        // Not an argument but the program's name, which many Go packages read as they start.
        .arg("plugin")
        .allow_tcp(false)
        .allow_udp(false)
        .allow_ip_name_lookup(false)
        .stdout(Printer(Arc::clone(output), Stream::Stdout))
        .stderr(Printer(Arc::clone(output), Stream::Stderr))
        .wall_clock(Stopped(now))
        .insecure_random_seed(random.random())
        .insecure_random(ChaCha20Rng::from_rng(&mut random))
        .secure_random(random)
        .max_random_size(RANDOM_BYTES as u64)
        .build()
}

struct Stopped(Duration);

impl HostWallClock for Stopped {
    fn resolution(&self) -> Duration {
        Duration::from_millis(1)
    }

    fn now(&self) -> Duration {
        self.0
    }
}

/// Standard output or error. It is always ready and never fails.
#[derive(Clone)]
struct Printer(Arc<Mutex<Output>>, Stream);

impl IsTerminal for Printer {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Printer {
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(self.clone())
    }

    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }
}

#[async_trait::async_trait]
impl Pollable for Printer {
    async fn ready(&mut self) {}
}

impl OutputStream for Printer {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        // What is past the permit would keep the thread for as long as the guest likes.
        if bytes.len() > self.check_write()? {
            return Err(wasmtime_wasi::p2::StreamError::trap("it wrote more than `check-write` allows"));
        }
        self.0.lock().write(self.1, &bytes);
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(64 << 10)
    }
}

impl AsyncWrite for Printer {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.0.lock().write(self.1, bytes);
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
