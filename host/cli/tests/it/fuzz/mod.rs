//! Seeded mutation fuzzing of the parsers that we wrote. None may panic or hang, and what one accepts
//! must read back the same. `THOLEPIN_FUZZ_SEED` gives other inputs.

/// Declares a quick test, and a long one with 100 times the rounds, for each function of some bytes.
macro_rules! targets {
    ($($name:ident: $rounds:expr, $samples:expr;)*) => {
        mod quick {
            use super::*;
            $(#[test] fn $name() { crate::fuzz::run($rounds, $samples, super::$name) })*
        }
        mod long {
            use super::*;
            $(#[test] #[ignore = "long"] fn $name() { crate::fuzz::run(100 * $rounds, $samples, super::$name) })*
        }
    };
}

mod files;
mod mutate;
mod objects;

use std::sync::mpsc::{self, RecvTimeoutError};

use crate::harness::patience;

/// Gives `target` each sample and then `rounds` mutants. It says whether its parser took the input.
fn run(rounds: usize, samples: Vec<Vec<u8>>, target: fn(&[u8]) -> bool) {
    let seed = std::env::var("THOLEPIN_FUZZ_SEED").map_or(1, |seed| seed.parse().unwrap());
    let (begin, begun) = mpsc::sync_channel(64);
    let worker = std::thread::spawn(move || {
        // It would starve the compilers of other tests, which run at a low priority and have a time limit.
        rustix::process::nice(10).unwrap();
        let attempt = |input: &Vec<u8>| {
            begin.send(input.clone()).unwrap();
            target(input)
        };
        assert!(samples.iter().all(attempt), "a sample is refused");
        mutate::mutants(seed, &samples).take(rounds).filter(attempt).count()
    });
    let mut last = Vec::new();
    loop {
        match begun.recv_timeout(patience()) {
            Ok(input) => last = input,
            Err(RecvTimeoutError::Timeout) => panic!("it hangs on b\"{}\"", last.escape_ascii()),
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    let taken = worker.join().unwrap_or_else(|_| panic!("it panics on b\"{}\"", last.escape_ascii()));
    assert!(taken * 100 >= rounds, "only {taken} of {rounds} mutants get past the parser's door");
}

fn samples<T: ToString>(texts: impl IntoIterator<Item = T>) -> Vec<Vec<u8>> {
    texts.into_iter().map(|text| text.to_string().into_bytes()).collect()
}
