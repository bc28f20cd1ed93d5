//! Writes log lines to standard error on a separate thread, so that a blocked pipe does not block the host.
//! A line that does not fit in the queue is dropped and counted.

use std::io::{self, Write};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use tracing_appender::non_blocking::{NonBlocking, NonBlockingBuilder, WorkerGuard};

const MAX_QUEUED_LINES: usize = 4096;
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

/// The guard is never dropped. Its own flush gives up at once on a full queue, and then prints to
/// standard output, which may be the same blocked pipe.
static QUEUE: LazyLock<(NonBlocking, WorkerGuard)> = LazyLock::new(|| {
    NonBlockingBuilder::default()
        .lossy(true)
        .buffered_lines_limit(MAX_QUEUED_LINES)
        .thread_name("log")
        .finish(Stderr)
});
static LOGGED: AtomicUsize = AtomicUsize::new(0);
static WRITTEN: AtomicUsize = AtomicUsize::new(0);
/// Lines that standard error refused, because it is closed or its disk is full.
static REFUSED: AtomicUsize = AtomicUsize::new(0);

struct Stderr;

impl Write for Stderr {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let counter = if io::stderr().write_all(line).is_ok() { &WRITTEN } else { &REFUSED };
        counter.fetch_add(1, Ordering::Relaxed);
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Where to write one line.
pub fn writer() -> NonBlocking {
    LOGGED.fetch_add(1, Ordering::Relaxed);
    QUEUE.0.clone()
}

/// How many lines have been lost.
pub fn dropped_lines() -> usize {
    QUEUE.0.error_counter().dropped_lines() + REFUSED.load(Ordering::Relaxed)
}

/// Waits a short while for the queued lines to be written, and says whether they were.
pub async fn flush() -> bool {
    let (logged, began) = (LOGGED.load(Ordering::Relaxed), Instant::now());
    while WRITTEN.load(Ordering::Relaxed) + dropped_lines() < logged {
        if began.elapsed() > FLUSH_TIMEOUT {
            return false;
        }
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
    true
}
