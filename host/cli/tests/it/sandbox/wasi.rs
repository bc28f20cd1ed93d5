//! What a guest finds behind WASI.

use tholepin_model::spec::LogLevel;

use super::*;

/// Imports of preview 1, and `$show`, which logs the eight bytes at 512 in hexadecimal.
const PREVIEW1: &str = r#"
    (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "clock_time_get" (func $clock (param i32 i64 i32) (result i32)))
    (import "wasi_snapshot_preview1" "random_get" (func $wasi_random (param i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "poll_oneoff" (func $poll (param i32 i32 i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "environ_sizes_get" (func $environment (param i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "args_sizes_get" (func $arguments (param i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "fd_prestat_get" (func $folder (param i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
    (data (i32.const 64) "0123456789abcdef")
    (data (i32.const 96) "fatal error: boom\0agoroutine 1\0a")
    (func $print (param $fd i32) (param $text i32) (param $length i32)
      (i32.store (i32.const 256) (local.get $text))
      (i32.store (i32.const 260) (local.get $length))
      (drop (call $write (local.get $fd) (i32.const 256) (i32.const 1) (i32.const 264))))
    (func $sleep (param $nanoseconds i64)
      (i32.store (i32.const 1040) (i32.const 1))
      (i64.store (i32.const 1048) (local.get $nanoseconds))
      (drop (call $poll (i32.const 1024) (i32.const 1088) (i32.const 1) (i32.const 1152))))
    (func $show (local $i i32)
      (loop
        (i32.store8 offset=600 (local.get $i) (i32.load8_u offset=64 (i32.wrap_i64 (i64.shr_u
          (i64.shl (i64.load (i32.const 512)) (i64.extend_i32_u (i32.shl (local.get $i) (i32.const 2))))
          (i64.const 60)))))
        (br_if 0 (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const 16))))
      (call $log (i32.const 0) (i32.const 600) (i32.const 16)))"#;

const WALL: &str = "(drop (call $clock (i32.const 0) (i64.const 0) (i32.const 512))) (call $show)";
const MONOTONIC: &str = "(drop (call $clock (i32.const 1) (i64.const 0) (i32.const 512))) (call $show)";
const WASI_RANDOM: &str = "(drop (call $wasi_random (i32.const 512) (i32.const 8))) (call $show)";
const RANDOM: &str = "(call $random (i32.const 8) (i32.const 512)) \
                      (i64.store (i32.const 512) (i64.load (i32.load (i32.const 512)))) (call $show)";

fn shown<T>(outcome: Outcome<T>) -> Vec<u64> {
    assert_eq!(outcome.result.err(), None);
    outcome.log.iter().map(|line| u64::from_str_radix(&line.text, 16).unwrap()).collect()
}

#[tokio::test]
async fn clocks_give_the_snapshots_time_and_only_a_sleep_moves_the_monotonic_one() {
    let body = format!("{WALL} {MONOTONIC} (call $sleep (i64.const 5000000)) {WALL} {MONOTONIC}");
    let guest = guest(&sandbox(), PREVIEW1, &body, ROOMY).await;
    let now = NOW_MS * 1_000_000;
    assert_eq!(shown(guest.reconcile(snapshot(&Gate::shut(), 0)).await), [now, now, now, now + 5_000_000]);
    assert_eq!(shown(guest.describe("{}").await), [0, 1, 0, 5_000_001]);
}

#[tokio::test]
async fn endless_sleep_ends_at_the_time_limit() {
    let message = failure(reconcile(PREVIEW1, "(call $sleep (i64.const -1))", HASTY).await).message;
    assert_eq!(message, "the plugin passed its time limit of 200ms (limits.timeout)");
}

#[tokio::test]
async fn randomness_follows_the_seed_and_a_runtimes_draws_do_not_shift_the_plugins() {
    let (sandbox, gate) = (sandbox(), Gate::shut());
    let both = guest(&sandbox, PREVIEW1, &format!("{WASI_RANDOM} {RANDOM}"), ROOMY).await;
    let draw = async |guest: &Guest, seed| shown(guest.reconcile(snapshot(&gate, seed)).await);
    let (first, other) = (draw(&both, 1).await, draw(&both, 2).await);
    assert_eq!(draw(&both, 1).await, first);
    assert!(first[0] != other[0] && first[1] != other[1] && first[0] != first[1]);
    assert_eq!(draw(&guest(&sandbox, PREVIEW1, RANDOM, ROOMY).await, 1).await, first[1..]);
    assert_eq!(shown(both.describe("{}").await), shown(both.describe("{}").await));
}

#[tokio::test]
async fn there_is_no_environment_argument_or_folder() {
    const BAD_DESCRIPTOR: u64 = 8;
    const ONLY_ITS_NAME: u64 = (("plugin\0".len() as u64) << 32) | 1;
    let body = "(drop (call $environment (i32.const 512) (i32.const 516))) (call $show) \
                (drop (call $arguments (i32.const 512) (i32.const 516))) (call $show) \
                (i64.store (i32.const 512) (i64.extend_i32_u (call $folder (i32.const 3) (i32.const 700)))) \
                (call $show)";
    assert_eq!(shown(reconcile(PREVIEW1, body, ROOMY).await), [0, ONLY_ITS_NAME, BAD_DESCRIPTOR]);
}

#[tokio::test]
async fn output_becomes_log_lines_and_explains_an_exit() {
    let body = "(call $print (i32.const 1) (i32.const 16) (i32.const 3)) \
                (call $print (i32.const 2) (i32.const 96) (i32.const 30)) (call $exit (i32.const 2))";
    let outcome = reconcile(PREVIEW1, body, ROOMY).await;
    let lines: Vec<_> = outcome.log.iter().map(|line| (line.level, line.text.as_str())).collect();
    let expected =
        [(LogLevel::Warn, "fatal error: boom"), (LogLevel::Warn, "goroutine 1"), (LogLevel::Info, "api")];
    assert_eq!(lines, expected);
    assert_eq!(failure(outcome), Failure::crashed("the plugin exited: fatal error: boom"));
}

#[tokio::test]
async fn nothing_outlives_a_call() {
    let body = "(call $show) (i64.store (i32.const 512) (i64.const 7)) \
                (drop (memory.grow (i32.const 128))) \
                (i64.store (i32.const 512) (i64.load (i32.const 8000000))) (call $show) \
                (i64.store (i32.const 8000000) (i64.const 7)) (i64.store (i32.const 512) (i64.const 7))";
    let guest = guest(&sandbox(), PREVIEW1, body, ROOMY).await;
    for _ in 0..3 {
        assert_eq!(shown(guest.describe("{}").await), [0, 0]);
    }
}
