//! Careless plugins are stopped with a message that names the limit, and their neighbours carry on.

use futures::future::join_all;
use tholepin_sandbox::limits::{IO_SLOTS, LOG_LINES, OWN_SLOTS, PLUGIN_SLOTS, SLOTS};

use super::*;

/// The divisions depend on each other, so no processor finishes them within a short call.
const LONG_WORK: &str = "(local.set $i (i32.const 1)) (loop \
    (local.set $snapshot (i32.div_u (i32.add (local.get $snapshot) (i32.const -7)) (local.get $i))) \
    (br_if 0 (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const 50000000))))";

#[track_caller]
fn assert_limit<T>(outcome: Outcome<T>, message: &str) {
    let failure = failure(outcome);
    assert_eq!((failure.reason.as_str(), failure.message.as_str()), ("LimitExceeded", message));
}

fn spawn_calls(guest: Guest, gate: &Arc<Gate>, count: usize) -> tokio::task::JoinHandle<Vec<Outcome<Plan>>> {
    let snapshots: Vec<_> = (0..count).map(|_| snapshot(gate, 0)).collect();
    tokio::spawn(
        async move { join_all(snapshots.into_iter().map(|snapshot| guest.reconcile(snapshot))).await },
    )
}

#[tokio::test]
async fn loop_is_stopped_in_reconcile_in_describe_and_at_start_up() {
    let message = "the plugin passed its time limit of 200ms (limits.timeout)";
    assert_limit(reconcile("", SPIN, HASTY).await, message);
    assert_limit(guest(&sandbox(), "", SPIN, HASTY).await.describe("{}").await, message);
    assert_limit(reconcile(&format!(r#"(func (export "_initialize") {SPIN})"#), "", HASTY).await, message);
}

#[tokio::test]
async fn host_call_that_hangs_is_stopped_and_named() {
    let (sandbox, gate) = (sandbox(), Gate::shut());
    let guest = guest(&sandbox, "", FETCH, HASTY).await;
    // On a loaded machine, a call can run out of time before it gets to its request.
    let outcome = loop {
        let outcome = guest.reconcile(snapshot(&gate, 0)).await;
        if *gate.arrived.borrow() > 0 {
            break outcome;
        }
    };
    assert_limit(
        outcome,
        "the plugin passed its time limit of 200ms while it waited for `fetch` (limits.timeout)",
    );
}

#[tokio::test]
async fn recursion_is_stopped_on_either_stack() {
    assert_limit(
        reconcile("", "(call $act (i32.const 0))", ROOMY).await,
        "the plugin recursed past the stack limit of 1Mi, in act",
    );
    let in_memory = "(i32.store (local.get $snapshot) (i32.const 0)) \
                     (call $act (i32.add (local.get $snapshot) (i32.const 1024)))";
    assert_limit(
        reconcile("", in_memory, ROOMY).await,
        "the plugin recursed past the stack limit that it was built with, in act",
    );
}

#[tokio::test]
async fn dying_after_memory_was_refused_is_the_memory_limit() {
    let limits = Limits { memory: 4 << 20, ..ROOMY };
    let exhaust = "(loop (br_if 0 (i32.ge_s (memory.grow (i32.const 1)) (i32.const 0))))";
    for death in ["unreachable", "(call $crash (i32.const 16) (i32.const 3))"] {
        let outcome = reconcile("", &format!("{exhaust} {death}"), limits).await;
        assert!((limits.memory - 65536..=limits.memory).contains(&outcome.peak_memory));
        assert_limit(outcome, "the plugin passed its memory limit of 4Mi (limits.memory)");
    }
    assert!(reconcile("", exhaust, limits).await.result.is_ok());
}

#[tokio::test]
async fn module_that_starts_above_its_memory_limit_says_so() {
    let outcome = reconcile("", "", Limits { memory: 64 << 10, ..ROOMY }).await;
    assert_limit(outcome, "the plugin passed its memory limit of 64Ki (limits.memory)");
}

#[tokio::test]
async fn growing_table_is_stopped() {
    let body = "(loop (drop (table.grow $t (ref.null func) (i32.const 10000))) (br 0))";
    let outcome = reconcile("(table $t 1 funcref)", body, ROOMY).await;
    assert_limit(outcome, "the plugin grew a table past the limit of 500000 entries");
}

#[tokio::test]
async fn leaked_handles_are_stopped() {
    let message = "the plugin held more plans, streams or other handles than the limit of 10000";
    assert_limit(reconcile("", "(loop (drop (call $plan)) (br 0))", ROOMY).await, message);
}

#[tokio::test]
async fn huge_argument_is_refused() {
    let body = "(drop (memory.grow (i32.const 1024))) (call $status (call $plan) (i32.const 1024) (i32.const 60000000))";
    let outcome = reconcile("", body, ROOMY).await;
    assert_limit(outcome, "the plugin gave the host more at once than the limit of 32Mi");
}

#[tokio::test]
async fn many_plans_are_bounded_together() {
    let body = "(memory.fill (i32.const 1024) (i32.const 32) (i32.const 60000)) \
                (i32.store16 (i32.const 1024) (i32.const 0x7d7b)) \
                (loop (call $status (call $plan) (i32.const 1024) (i32.const 60000)) (br 0))";
    assert_limit(reconcile("", body, ROOMY).await, "the plugin's plans together passed the limit of 64Mi");
}

#[tokio::test]
async fn huge_request_for_random_bytes_is_refused() {
    let message = "the plugin asked for more random bytes at once than the limit of 1Mi";
    assert_limit(reconcile("", "(call $random (i32.const -1) (i32.const 512))", ROOMY).await, message);
    let import = r#"(import "wasi_snapshot_preview1" "random_get" (func $get (param i32 i32) (result i32)))"#;
    assert_limit(
        reconcile(import, "(drop (call $get (i32.const 0) (i32.const 2000000)))", ROOMY).await,
        message,
    );
}

#[tokio::test]
async fn flood_of_log_lines_is_cut_and_counted() {
    let body = "(loop (call $log (i32.const 1) (i32.const 16) (i32.const 3)) \
                (br_if 0 (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const 5256))))";
    let outcome = reconcile("", body, ROOMY).await;
    assert!(outcome.result.is_ok());
    assert_eq!(outcome.log.len(), LOG_LINES + 1);
    let last = "dropped 5000 more lines: the log limit of one call is 256 lines or 64Ki";
    assert_eq!(outcome.log[LOG_LINES].text, last);
}

#[tokio::test]
async fn crash_and_trap_say_what_happened_and_keep_the_log() {
    let body =
        "(call $log (i32.const 3) (i32.const 16) (i32.const 2)) (call $crash (i32.const 16) (i32.const 3))";
    let outcome = reconcile("", body, ROOMY).await;
    assert_eq!(outcome.log[0].text, "ap");
    assert_eq!(failure(outcome), Failure::crashed("api"));
    let trap = failure(reconcile("", "(drop (i32.div_u (i32.const 1) (local.get $i)))", ROOMY).await);
    assert_eq!(trap, Failure::crashed("wasm trap: integer divide by zero, in act"));
}

#[tokio::test]
async fn misused_method_ends_the_call_with_the_models_failure() {
    let body = format!("(call $status (call $plan) (i32.const 16) (i32.const 3)) {SPIN}");
    assert_eq!(failure(reconcile("", &body, ROOMY).await).reason, "InvalidPlan");
}

#[tokio::test]
async fn plugin_that_keeps_overrunning_is_demoted_and_comes_back() {
    let sandbox = sandbox();
    // In `describe` there is no snapshot, so only a reconcile spins.
    let guest = guest(&sandbox, "", &format!("(if (local.get $snapshot) (then {SPIN}))"), HASTY).await;
    let gate = Gate::shut();
    join_all((0..3).map(|_| guest.reconcile(snapshot(&gate, 0)))).await;
    assert!(guest.is_demoted());

    let recover = async {
        while guest.is_demoted() {
            guest.describe("{}").await;
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    tokio::time::timeout(crate::harness::patience(), recover).await.unwrap();
}

#[tokio::test]
async fn plugin_whose_long_calls_end_at_another_limit_is_demoted_but_not_one_that_crashes() {
    let (sandbox, gate) = (sandbox(), Gate::shut());
    for (end, is_demoted) in
        [("(drop (memory.grow (i32.const 60000))) unreachable", true), ("unreachable", false)]
    {
        let guest = guest(&sandbox, "", &format!("{LONG_WORK} {end}"), ROOMY).await;
        join_all((0..3).map(|_| guest.reconcile(snapshot(&gate, 0)))).await;
        assert_eq!(guest.is_demoted(), is_demoted, "{end}");
    }
}

#[tokio::test]
async fn neighbour_runs_beside_loops_and_dropped_calls_free_their_slots() {
    let (sandbox, gate) = (sandbox(), Gate::shut());
    gate.open.close();
    let module = sandbox.load(wasm(&text("", &format!("{FETCH} {SPIN}")))).await.unwrap();
    let spin = |calls| spawn_calls(Guest::new(&sandbox, module.clone(), ROOMY, false), &gate, calls);
    let healthy = guest(&sandbox, "", "", ROOMY).await;

    let mut spinning = vec![spin(SLOTS)];
    gate.wait_for(PLUGIN_SLOTS).await;
    assert!(healthy.reconcile(snapshot(&gate, 0)).await.result.is_ok());
    assert_eq!(*gate.arrived.borrow(), PLUGIN_SLOTS);

    spinning.extend((1..SLOTS / PLUGIN_SLOTS).map(|_| spin(PLUGIN_SLOTS)));
    gate.wait_for(IO_SLOTS + spinning.len() * OWN_SLOTS).await;
    spinning.iter().for_each(|calls| calls.abort());
    assert!(healthy.reconcile(snapshot(&gate, 0)).await.result.is_ok());
}

#[tokio::test]
async fn calls_that_wait_on_io_hold_at_most_half_the_slots() {
    let (sandbox, gate) = (sandbox(), Gate::shut());
    let mut waiting = Vec::new();
    for _ in 0..10 {
        waiting.push(spawn_calls(guest(&sandbox, "", FETCH, ROOMY).await, &gate, 20));
    }
    gate.wait_for(IO_SLOTS).await;

    let healthy = guest(&sandbox, "", "", ROOMY).await;
    assert!(healthy.reconcile(snapshot(&gate, 0)).await.result.is_ok());
    assert_eq!(*gate.arrived.borrow(), IO_SLOTS);

    gate.open.close();
    let outcomes = join_all(waiting).await.into_iter().flat_map(Result::unwrap);
    assert_eq!(outcomes.filter(|outcome| outcome.result.is_ok()).count(), 200);
}

#[tokio::test]
async fn plugin_is_not_demoted_for_long_calls_that_others_leave_no_memory_for() {
    let sandbox = Sandbox::new(Settings { total_memory: Some(12 << 20), ..settings() }).unwrap();
    let (gate, grow) = (Gate::shut(), "(drop (memory.grow (i32.const 128)))");
    let _holder = spawn_calls(guest(&sandbox, "", &format!("{grow} {FETCH}"), ROOMY).await, &gate, 1);
    gate.wait_for(1).await;
    let crowded = guest(&sandbox, "", &format!("{LONG_WORK} {grow}"), ROOMY).await;

    for outcome in join_all((0..3).map(|_| crowded.reconcile(snapshot(&gate, 0)))).await {
        assert!(failure(outcome).message.contains("--max-guest-memory"));
    }

    assert!(!crowded.is_demoted());
}

#[tokio::test]
async fn call_past_the_bound_on_all_guests_fails_once_and_then_waits_its_turn() {
    let sandbox = Sandbox::new(Settings { total_memory: Some(12 << 20), ..settings() }).unwrap();
    let (gate, body) = (Gate::shut(), format!("(drop (memory.grow (i32.const 128))) {FETCH}"));
    let first = spawn_calls(guest(&sandbox, "", &body, ROOMY).await, &gate, 1);
    gate.wait_for(1).await;

    let second = guest(&sandbox, "", &body, ROOMY).await;
    let refused = second.reconcile(snapshot(&gate, 0)).await;
    assert_limit(
        refused,
        "the plugins together reached the host's bound on guest memory, 12Mi (--max-guest-memory)",
    );

    let (again, ()) = tokio::join!(second.reconcile(snapshot(&gate, 0)), async { gate.open.close() });
    assert!(again.result.is_ok() && first.await.unwrap()[0].result.is_ok());
}
