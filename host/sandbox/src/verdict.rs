//! Says why a call did not return: the limit that it passed and how to raise it, or how it crashed.

use std::collections::HashSet;

use tholepin_model::failure::Failure;
use wasmtime::component::ResourceTableError;
use wasmtime::{Trap, WasmBacktrace};
use wasmtime_wasi::I32Exit;

use crate::engine::BACKTRACE_FRAMES;
use crate::error::one_line;
use crate::limits::{ARGUMENT_BYTES, HANDLES, Limits, RANDOM_BYTES, STACK_BYTES, quantity};

/// The guest called `environment.crash`.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Crash(pub(crate) String);

pub(crate) fn timed_out(waiting_in: Option<&str>, limits: Limits) -> Failure {
    let doing = waiting_in.map(|method| format!(" while it waited for `{method}`")).unwrap_or_default();
    Failure::limit(format!(
        "the plugin passed its time limit of {:?}{doing} (limits.timeout)",
        limits.timeout
    ))
}

pub(crate) fn too_much_randomness() -> Failure {
    let limit = quantity(RANDOM_BYTES as u64);
    Failure::limit(format!("the plugin asked for more random bytes at once than the limit of {limit}"))
}

/// `last_words` are from the guest's standard error.
pub(crate) fn aborted(
    error: &wasmtime::Error,
    last_words: &str,
    was_refused_memory: bool,
    limits: Limits,
) -> Failure {
    if let Some(failure) = error.downcast_ref::<Failure>() {
        return failure.clone();
    }
    // Each language crashes differently when it is out of memory, and seldom says why.
    if was_refused_memory {
        let limit = quantity(limits.memory);
        return Failure::limit(format!("the plugin passed its memory limit of {limit} (limits.memory)"));
    }
    if let Some(Crash(message)) = error.downcast_ref() {
        return Failure::crashed(message.clone());
    }
    let cause = one_line(error.root_cause());
    if let Some(failure) = fixed_limit(error, &cause) {
        return failure;
    }
    let cause = match (error.downcast_ref::<I32Exit>(), error.downcast_ref::<Trap>()) {
        (Some(_), _) => "the plugin exited".to_owned(),
        (_, Some(_)) if last_words.is_empty() => cause + &place(error),
        _ => cause,
    };
    Failure::crashed(if last_words.is_empty() { cause } else { format!("{cause}: {last_words}") })
}

/// wasmtime has no public type for some of these errors, so they are known by their words.
fn fixed_limit(error: &wasmtime::Error, cause: &str) -> Option<Failure> {
    let message = if error.downcast_ref() == Some(&Trap::StackOverflow) {
        format!(
            "the plugin recursed past the stack limit of {}{}",
            quantity(STACK_BYTES as u64),
            place(error)
        )
    } else if error.downcast_ref() == Some(&Trap::MemoryOutOfBounds) && is_recursing(error) {
        format!("the plugin recursed past the stack limit that it was built with{}", place(error))
    } else if matches!(error.downcast_ref(), Some(ResourceTableError::Full)) || cause.contains("handle limit")
    {
        format!("the plugin held more plans, streams or other handles than the limit of {HANDLES}")
    } else if cause.contains("fuel allocated for hostcalls") {
        format!("the plugin gave the host more at once than the limit of {}", quantity(ARGUMENT_BYTES as u64))
    } else if cause.starts_with("requested len") {
        return Some(too_much_randomness());
    } else {
        return None;
    };
    Some(Failure::limit(message))
}

/// Most languages keep a second stack in their memory, and overflowing that one is a wild access.
fn is_recursing(error: &wasmtime::Error) -> bool {
    let frames = error.downcast_ref::<WasmBacktrace>().map_or(&[][..], WasmBacktrace::frames);
    let functions: HashSet<_> = frames.iter().map(|frame| frame.func_index()).collect();
    frames.len() >= BACKTRACE_FRAMES.get() && functions.len() <= frames.len() / 3
}

/// The innermost function, if the module has names.
fn place(error: &wasmtime::Error) -> String {
    let frame = error.downcast_ref::<WasmBacktrace>().and_then(|trace| trace.frames().first());
    let Some(name) = frame.and_then(|frame| frame.func_name()) else { return String::new() };
    format!(", in {}", one_line(rustc_demangle::demangle(name)))
}
