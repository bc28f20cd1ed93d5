//! The sandbox by itself, with guests of a few lines of WebAssembly text and the real compiler process.

mod limits;
mod loading;
mod wasi;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use serde_json::json;
use tholepin_model::failure::Failure;
use tholepin_model::inputs::{ControllerConfig, Inputs, Request, Response, Subject};
use tholepin_model::manifest::Manifest;
use tholepin_model::object::{Key, Kind, Object, Query, Resource};
use tholepin_model::plan::Plan;
use tholepin_model::reads::Reads;
use tholepin_model::snapshot::Snapshot;
use tholepin_model::spec::Spec;
use tholepin_sandbox::{Guest, Limits, Outcome, Sandbox, Settings};
use tokio::sync::{Semaphore, watch};

const THOLEPIN: &str = env!("CARGO_BIN_EXE_tholepin");
const ROOMY: Limits = Limits { memory: 128 << 20, timeout: Duration::from_secs(600) };
const HASTY: Limits = Limits { timeout: Duration::from_millis(200), ..ROOMY };
const NOW_MS: u64 = 1_767_225_600_000;

const SPIN: &str = "(loop (br 0))";
const FETCH: &str = "(call $fetch (local.get $snapshot) (i32.const 16) (i32.const 3) \
                     (i32.const 32) (i32.const 12) (i32.const 0) (i32.const 0) (i32.const 512))";

/// A core module with no world in it, as Go's are. Both of its exports run `body` and then succeed.
/// `fields` go first, so they may be imports.
pub fn text(fields: &str, body: &str) -> String {
    let environment = r#"import "tholepin:controller/environment@1.0.0""#;
    let reconciling = r#"import "tholepin:controller/reconciling@1.0.0""#;
    format!(
        r#"(module
          ({environment} "log" (func $log (param i32 i32 i32)))
          ({environment} "random" (func $random (param i32 i32)))
          ({environment} "crash" (func $crash (param i32 i32)))
          ({reconciling} "[constructor]plan" (func $plan (result i32)))
          ({reconciling} "[method]plan.status" (func $status (param i32 i32 i32)))
          ({reconciling} "[method]snapshot.fetch" (func $fetch (param i32 i32 i32 i32 i32 i32 i32 i32)))
          ({reconciling} "[resource-drop]snapshot" (func $done (param i32)))
          {fields}
          (memory (export "memory") 8)
          (global $free (mut i32) (i32.const 65536))
          (data (i32.const 16) "api")
          (data (i32.const 32) "{{\"path\":\"/\"}}")
          (func (export "cabi_realloc") (param i32 i32 i32 i32) (result i32)
            (global.get $free)
            (global.set $free (i32.and (i32.add (global.get $free) (i32.add (local.get 3) (i32.const 7))) (i32.const -8))))
          (func $act (param $snapshot i32) (local $i i32) {body})
          (func (export "describe") (param i32 i32) (result i32)
            (call $act (i32.const 0))
            (i32.store (i32.const 4) (local.get 0))
            (i32.store (i32.const 8) (local.get 1))
            (i32.const 0))
          (func (export "reconcile") (param i32) (result i32)
            (call $act (local.get 0))
            (call $done (local.get 0))
            (i32.store (i32.const 4) (call $plan))
            (i32.const 0)))"#
    )
}

fn wasm(text: &str) -> Bytes {
    wat::parse_str(text).unwrap().into()
}

fn settings() -> Settings {
    Settings { cache_dir: None, compiler: vec![THOLEPIN.into(), "compile".into()], total_memory: None }
}

fn sandbox() -> Sandbox {
    Sandbox::new(settings()).unwrap()
}

async fn guest(sandbox: &Sandbox, fields: &str, body: &str, limits: Limits) -> Guest {
    let module = sandbox.load(wasm(&text(fields, body))).await.unwrap();
    Guest::new(sandbox, module, limits, body.contains("$fetch"))
}

async fn reconcile(fields: &str, body: &str, limits: Limits) -> Outcome<Plan> {
    guest(&sandbox(), fields, body, limits).await.reconcile(snapshot(&Gate::shut(), 0)).await
}

#[track_caller]
fn failure<T>(outcome: Outcome<T>) -> Failure {
    outcome.result.err().expect("the call should fail")
}

fn snapshot(gate: &Arc<Gate>, seed: u8) -> Snapshot {
    let manifest =
        r#"{"endpoints":[{"name":"api"}],"controllers":[{"for":{"apiVersion":"v1","kind":"Pod"}}]}"#;
    let setup =
        ControllerConfig::all("test", &Manifest::parse(manifest).unwrap(), &Spec::default()).remove(0);
    let pod = Object::from_value(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}}));
    Snapshot::new(Reads::new(setup, Subject::new(Arc::new(pod.unwrap()), NOW_MS, [seed; 32]), gate.clone()))
}

/// An empty world whose endpoint answers only once the gate is opened.
struct Gate {
    open: Semaphore,
    arrived: watch::Sender<usize>,
}

impl Gate {
    fn shut() -> Arc<Gate> {
        Arc::new(Gate { open: Semaphore::new(0), arrived: watch::Sender::new(0) })
    }

    async fn wait_for(&self, requests: usize) {
        let mut arrived = self.arrived.subscribe();
        let enough = arrived.wait_for(|count| *count >= requests);
        tokio::time::timeout(crate::harness::patience(), enough).await.unwrap().unwrap();
    }
}

#[async_trait]
impl Inputs for Gate {
    fn resource(&self, _: &Kind) -> Result<Option<Arc<Resource>>, Failure> {
        Ok(None)
    }

    async fn get(&self, _: &Kind, _: &Key, _: bool) -> Result<Option<Arc<Object>>, Failure> {
        Ok(None)
    }

    async fn list(&self, _: &Kind, _: &Query) -> Result<Vec<Arc<Object>>, Failure> {
        Ok(Vec::new())
    }

    async fn ask(&self, _: &tholepin_model::question::ApiQuestion) -> Result<serde_json::Value, Failure> {
        Ok(serde_json::Value::Null)
    }

    async fn fetch(&self, _: Request) -> Result<Result<Response, String>, Failure> {
        self.arrived.send_modify(|count| *count += 1);
        drop(self.open.acquire().await);
        Ok(Err("no reply".into()))
    }
}
