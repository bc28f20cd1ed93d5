//! Waiting for a condition. The deadline is only there to end a test that has failed, so it is far
//! beyond what a loaded machine needs. `THOLEPIN_TEST_PATIENCE` sets it, in seconds.

use std::cell::Cell;
use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::{Duration, Instant};

pub fn patience() -> Duration {
    let seconds = std::env::var("THOLEPIN_TEST_PATIENCE").ok().and_then(|text| text.parse().ok());
    Duration::from_secs(seconds.unwrap_or(120))
}

/// What a check can answer: `true`, `Some` and `Ok` end the wait.
pub trait Check {
    type Found;
    fn found(self) -> Result<Self::Found, String>;
}

impl Check for bool {
    type Found = ();
    fn found(self) -> Result<(), String> {
        self.then_some(()).found()
    }
}

impl<T> Check for Option<T> {
    type Found = T;
    fn found(self) -> Result<T, String> {
        self.ok_or_else(|| "it did not happen".to_owned())
    }
}

impl<T, E: Debug> Check for Result<T, E> {
    type Found = T;
    fn found(self) -> Result<T, String> {
        self.map_err(|error| format!("last saw {error:?}"))
    }
}

thread_local!(static IS_WAITING: Cell<bool> = const { Cell::new(false) });

struct NotYet(String);

/// Fails the test, unless this is inside a wait, which then goes on.
#[track_caller]
pub fn not_yet(why: String) -> ! {
    if IS_WAITING.get() { resume_unwind(Box::new(NotYet(why))) } else { panic!("{why}") }
}

fn try_once<C: Check>(check: impl FnOnce() -> C) -> Result<C::Found, String> {
    let was_waiting = IS_WAITING.replace(true);
    let outcome = catch_unwind(AssertUnwindSafe(check));
    IS_WAITING.set(was_waiting);
    match outcome.map_err(|payload| payload.downcast::<NotYet>()) {
        Ok(answer) => answer.found(),
        Err(Ok(not_yet)) => Err(not_yet.0),
        Err(Err(payload)) => resume_unwind(payload),
    }
}

/// Repeats `check` until it succeeds, and gives what it found.
#[track_caller]
pub fn eventually<C: Check>(what: &str, check: impl FnMut() -> C) -> C::Found {
    eventually_within(patience(), what, check)
}

/// As [`eventually`], for what is meant to take a minute or more.
#[track_caller]
pub fn eventually_within<C: Check>(limit: Duration, what: &str, mut check: impl FnMut() -> C) -> C::Found {
    let start = Instant::now();
    loop {
        match try_once(&mut check) {
            Ok(found) => return found,
            Err(why) if start.elapsed() > limit => panic!("waited {limit:?} for {what}: {why}"),
            Err(_) => {}
        }
        // Quick at first, and then sparing of the processor that the awaited work needs.
        std::thread::sleep(
            (start.elapsed() / 8).clamp(Duration::from_millis(10), Duration::from_millis(250)),
        );
    }
}

/// Waits until `actual` gives `expected`.
#[track_caller]
pub fn eventually_eq<A: PartialEq<E> + Debug, E: Debug>(mut actual: impl FnMut() -> A, expected: E) {
    eventually(&format!("{expected:?}"), || {
        let actual = actual();
        if actual == expected { Ok(()) } else { Err(actual) }
    });
}
