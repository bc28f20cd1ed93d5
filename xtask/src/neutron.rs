//! A real, throwaway OpenStack Neutron on a free loopback port, with no authentication.
//!
//! Networks, subnets and ports work, with address allocation. When it is dropped, or its owner dies
//! in any way, its process and its data go. It can be shared between threads and kept in a static.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use tholepin_devkit::{
    disk,
    process::{Process, Scratch, free_port, wait_until},
    progress,
    tools::{self, Tool},
};
use ureq::{Agent, http::Request};

const NAME: &str = "neutron";
/// Most of what pip would compile is never imported.
const REQUIREMENTS: [&str; 3] = ["--no-compile", "neutron==29.0.0", "eventlet"];
/// Far more than a start or a request takes: it only has to end a wait that is hopeless.
const LIMIT: Duration = Duration::from_secs(300);

pub struct Neutron {
    // Dropped in this order: the process must go before its folder.
    running: Mutex<Option<Process>>,
    scratch: Scratch,
    python: Tool,
    agent: Agent,
    port: u16,
}

/// The Python that has Neutron, which is installed from PyPI on first use.
pub fn install() -> Result<Tool> {
    Ok(Tool::at(tools::venv("Neutron", &REQUIREMENTS)?.join("bin/python")))
}

impl Neutron {
    /// Installs it if need be, and returns once it answers.
    pub fn start() -> Result<Self> {
        let python = install()?;
        let _step = progress::step("Starting Neutron");
        let scratch = Scratch::new("tholepin-neutron-")?;
        disk::write(&scratch.path().join("serve.py"), include_str!("neutron_server.py"))?;
        let client =
            Agent::config_builder().proxy(None).http_status_as_error(false).timeout_global(Some(LIMIT));
        let agent = client.build().new_agent();
        let neutron = Self { running: Mutex::default(), scratch, python, agent, port: free_port()? };
        neutron.resume().map(|()| neutron)
    }

    /// What a plugin's endpoint takes. The API is under `/v2.0`.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// Ends the process, and waits until it has gone. The data stays.
    pub fn stop(&self) {
        self.running().take();
    }

    /// Starts it after [`Neutron::stop`], on its old port and data, and waits until it answers.
    pub fn resume(&self) -> Result<()> {
        let mut running = self.running();
        if running.is_some() {
            return Ok(());
        }
        let mut command = self.python.command();
        let mut process =
            self.scratch.spawn(NAME, command.args(["-I", "serve.py", &self.port.to_string()]))?;
        wait_until(NAME, LIMIT, || match process.exit_status() {
            Some(status) => bail!("it ended with {status}"),
            None => Ok(self.get("networks").ok()),
        })
        .with_context(|| {
            format!("Neutron did not start. Its log ends:\n{}\n", self.scratch.log_tail(NAME))
        })?;
        *running = Some(process);
        Ok(())
    }

    /// What is at a path below `/v2.0`, such as `ports?device_id=a`.
    pub fn get(&self, path: &str) -> Result<Value> {
        self.send("GET", path, &Value::Null)
    }

    /// Any request for a path below `/v2.0`. Null stands for no body, and a refusal is an error.
    pub fn send(&self, method: &str, path: &str, body: &Value) -> Result<Value> {
        let request = Request::builder()
            .method(method)
            .uri(format!("{}/v2.0/{path}", self.url()))
            .header("Content-Type", "application/json")
            .body(if body.is_null() { String::new() } else { body.to_string() })?;
        let mut response = self.agent.run(request).with_context(|| format!("{method} {path}"))?;
        let (status, text) = (response.status(), response.body_mut().read_to_string()?);
        ensure!(status.is_success(), "Neutron answered {status} to {method} {path}: {}", text.trim());
        if text.is_empty() {
            return Ok(Value::Null);
        }
        serde_json::from_str(&text).with_context(|| format!("Neutron's answer for {path} is not JSON"))
    }

    fn running(&self) -> MutexGuard<'_, Option<Process>> {
        self.running.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
