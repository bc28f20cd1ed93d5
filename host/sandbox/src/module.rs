//! A compiled plugin, checked against the contract and linked. Whatever can be known about a module
//! without running it is refused here, not at its first call.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};
use std::time::Duration;

use tokio::runtime::Handle;
use wasmtime::component::{Component, Linker};

use crate::call::State;
use crate::code::Image;
use crate::contract::ControllerPre;
use crate::error::{Error, one_line};

const PACKAGE: &str = "tholepin:controller";

/// A module's activity goes down a step at each check, and back to the top with each call.
const IDLE_CHECK: Duration = Duration::from_secs(1);
const CALLED: u8 = 2;
const QUIET: u8 = 1;
const RESTING: u8 = 0;

/// A plugin's code, ready to call. It holds neither the file's bytes nor an instance.
pub struct Module {
    digest: String,
    size: u64,
    world: String,
    pub(crate) linked: ControllerPre<State>,
    image: Image,
    activity: AtomicU8,
}

impl Module {
    pub(crate) fn link(
        linker: &Linker<State>,
        image: Image,
        digest: String,
        size: u64,
    ) -> Result<Module, Error> {
        let component = image.component();
        let version = contract_version(component)
            .ok_or_else(|| Error::Unfit(format!("not a Tholepin plugin: it is not built for {PACKAGE}")))?;
        let world = format!("{PACKAGE}@{version}");
        if !version.starts_with("1.") {
            return Err(Error::Unfit(format!(
                "the module is built for {}, and this host runs version 1: use a host and an SDK that match",
                one_line(world)
            )));
        }
        let instance = linker.instantiate_pre(component).map_err(|error| unknown_import(&one_line(error)))?;
        let linked = ControllerPre::new(instance).map_err(|error| {
            Error::Unfit(format!("the module's exports do not fit {PACKAGE}: {}", one_line(error)))
        })?;
        Ok(Module { digest, size, world, linked, image, activity: AtomicU8::new(RESTING) })
    }

    /// Notes a call. Once calls have ceased, the code's pages are given back, so that memory follows
    /// the plugins at work and not those that are loaded.
    pub(crate) fn note_call(self: &Arc<Self>, runtime: &Handle) {
        if self.activity.swap(CALLED, Ordering::Relaxed) != RESTING {
            return;
        }
        let module = Arc::downgrade(self);
        runtime.spawn(async move {
            loop {
                tokio::time::sleep(IDLE_CHECK).await;
                let Some(module) = module.upgrade() else { return };
                if module.activity.fetch_sub(1, Ordering::Relaxed) == QUIET {
                    return module.image.release_pages();
                }
            }
        });
    }

    /// `sha256:` and the hash of the file, in hexadecimal.
    pub fn digest(&self) -> &str {
        &self.digest
    }

    /// The size of the file, in bytes.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// The version of the contract that it was built for, such as `tholepin:controller@1.0.0`.
    pub fn world(&self) -> &str {
        &self.world
    }
}

impl std::fmt::Debug for Module {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Module").field(&self.digest).finish()
    }
}

fn contract_version(component: &Component) -> Option<String> {
    component.component_type().imports(component.engine()).find_map(|(name, _)| {
        let (_, version) = name.strip_prefix(PACKAGE)?.strip_prefix("/reconciling")?.split_once('@')?;
        Some(version.to_owned())
    })
}

/// The linker's message quotes the interface, then the item in it that it could not supply.
fn unknown_import(message: &str) -> Error {
    let quoted: Vec<_> = message.split('`').skip(1).step_by(2).take(2).collect();
    Error::Unfit(match quoted[..] {
        [interface, item] if interface.starts_with(PACKAGE) => format!(
            "the module needs `{item}` of {interface}, which this host does not have: upgrade the host, or \
             build with an older SDK"
        ),
        [interface, ..] if interface.starts_with("wasi:http/") => format!(
            "the module imports {interface}, and plugins have no network: use the snapshot's `fetch` instead"
        ),
        [interface, ..] => format!(
            "the module imports {interface}, which this host does not provide: remove the dependency that \
             needs it"
        ),
        [] => format!("the module's imports do not fit {PACKAGE}: {message}"),
    })
}
