//! What a module without WASI lacks: a place for panics and log lines to go, and entropy.

use std::num::NonZeroI32;
use std::panic::PanicHookInfo;

use log::Level;

use super::bindings::tholepin::controller::environment;

pub fn install() {
    std::panic::set_hook(Box::new(crash));
    if log::set_logger(&HostLog).is_ok() {
        log::set_max_level(log::LevelFilter::Debug);
    }
}

fn crash(panic: &PanicHookInfo<'_>) {
    let message = panic.payload_as_str().unwrap_or("a value that is not text");
    let place =
        panic.location().map(|place| format!(" at {}:{}", place.file(), place.line())).unwrap_or_default();
    // These panics come from inside the standard library, whose file and line help nobody.
    let advice = if message.contains("time not implemented") {
        ". A plugin has no system clock: use snapshot.now()"
    } else if message.contains("can't sleep") {
        ". A plugin does not wait: use plan.requeue_after()"
    } else if message.contains("failed to spawn thread") {
        ". A plugin has one thread; the host reconciles objects in parallel"
    } else {
        ""
    };
    environment::crash(&format!("panicked{place}: {message}{advice}"));
}

struct HostLog;

impl log::Log for HostLog {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        write_log(record.level(), &record.args().to_string());
    }

    fn flush(&self) {}
}

pub fn write_log(level: Level, message: &str) {
    let level = match level {
        Level::Error => environment::Level::Error,
        Level::Warn => environment::Level::Warn,
        Level::Info => environment::Level::Info,
        Level::Debug | Level::Trace => environment::Level::Debug,
    };
    environment::log(level, message);
}

/// The custom backend of getrandom 0.3 and 0.4, whose error wraps a `NonZeroI32`. Naming that type
/// would make getrandom, and the compiler flag that it needs here, a dependency of every plugin.
#[unsafe(no_mangle)]
unsafe extern "Rust" fn __getrandom_v03_custom(buffer: *mut u8, length: usize) -> Result<(), NonZeroI32> {
    let bytes = environment::random(length as u32);
    assert_eq!(bytes.len(), length, "the host gave the wrong number of random bytes");
    // SAFETY: getrandom passes a buffer of `length` bytes.
    unsafe { buffer.copy_from_nonoverlapping(bytes.as_ptr(), length) };
    Ok(())
}

/// The same for getrandom 0.2, with its feature `custom`.
#[unsafe(no_mangle)]
unsafe extern "Rust" fn __getrandom_custom(buffer: *mut u8, length: usize) -> u32 {
    // SAFETY: as above.
    u32::from(unsafe { __getrandom_v03_custom(buffer, length) }.is_err())
}
