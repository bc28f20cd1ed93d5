//! A compiled plugin, checked against the contract and linked. Whatever can be known about a module
//! without running it is refused here, not at its first call.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tholepin_model::failure::Failure;
use tokio::runtime::Handle;
use wasmtime::component::{Component, Linker};

use crate::burst::{Burst, Running};
use crate::error::{Error, one_line};
use crate::linked::Linked;
use crate::mappings::{Mapping, Mappings};
use crate::split::import_name;
use crate::state::State;
use crate::supplier::{Mapped, Supply};

const PACKAGE: &str = "tholepin:controller";

/// A module's activity goes down a step at each check, and back to the top with each call.
const IDLE_CHECK: Duration = Duration::from_secs(1);
const CALLED: u8 = 3;
const RESTING: u8 = 0;

/// A plugin's code, ready to call. An idle module is unmapped and keeps only an open file, so that memory
/// use depends on the active plugins and not on how many are loaded.
pub struct Module {
    digest: String,
    size: u64,
    /// The source that is attached to an interpreter.
    pub(crate) source: Option<Arc<str>>,
    world: String,
    admits: bool,
    converts: bool,
    routes: bool,
    linker: Arc<Linker<State>>,
    mappings: Arc<Mappings>,
    image: Mutex<Image>,
    activity: AtomicU8,
}

struct Image {
    supply: Supply,
    mapping: Arc<Mapping>,
    burst: Burst,
}

fn link(linker: &Linker<State>, (component, shared): Mapped) -> Result<Linked, Error> {
    let instantiate = || {
        let mut linker = Cow::Borrowed(linker);
        for (index, module) in shared.iter().enumerate() {
            linker.to_mut().root().module(&import_name(index), module)?;
        }
        linker.instantiate_pre(&component)
    };
    let instance = instantiate().map_err(|error| unknown_import(&one_line(error)))?;
    Linked::new(instance, shared).map_err(|error| {
        Error::Unfit(format!("the module's exports do not fit {PACKAGE}: {}", one_line(error)))
    })
}

impl Module {
    /// It may block on the disk.
    pub(crate) fn new(
        linker: &Arc<Linker<State>>,
        mappings: Arc<Mappings>,
        mut supply: Supply,
        digest: String,
        size: u64,
        source: Option<Arc<str>>,
    ) -> Result<Module, Error> {
        let mapped = supply.map(linker.engine()).map_err(|error| Error::Compiler(one_line(error)))?;
        let version = contract_version(&mapped.0)
            .ok_or_else(|| Error::Unfit(format!("not a Tholepin plugin: it is not built for {PACKAGE}")))?;
        let world = format!("{PACKAGE}@{version}");
        if !version.starts_with("1.") {
            return Err(Error::Unfit(format!(
                "the module is built for {}, and this host runs version 1: use a host and an SDK that match",
                one_line(world)
            )));
        }
        let linked = link(linker, mapped)?;
        let (admits, converts) = (linked.admit.is_some(), linked.convert.is_some());
        let routes = linked.route.is_some();
        let image = Mutex::new(Image { supply, mapping: mappings.add(linked), burst: Burst::default() });
        Ok(Module {
            digest,
            size,
            source,
            world,
            admits,
            converts,
            routes,
            linker: Arc::clone(linker),
            mappings,
            image,
            activity: AtomicU8::new(RESTING),
        })
    }

    /// The code for one call, mapped again if it was at rest. It may block on the disk.
    pub(crate) fn wake(self: &Arc<Self>, runtime: &Handle) -> Result<(Linked, Running), Failure> {
        let mut image = self.image.lock();
        let running = image.burst.begin_call();
        if self.activity.swap(CALLED, Ordering::Relaxed) == RESTING {
            runtime.spawn(rest_when_idle(Arc::downgrade(self)));
        }
        if let Some(linked) = image.mapping.get() {
            return Ok((linked, running));
        }
        let lost = |cause: String| {
            Failure::crashed(format!("cannot map the module's compiled file ({cause}): restart the host"))
        };
        let mapped = image.supply.map(self.linker.engine()).map_err(|error| lost(one_line(error)))?;
        let linked = link(&self.linker, mapped).map_err(|error| lost(error.to_string()))?;
        image.mapping = self.mappings.add(linked.clone());
        Ok((linked, running))
    }

    /// The machine code and its engine, for the benchmark that calls them without the sandbox.
    #[doc(hidden)]
    pub fn component(&self) -> wasmtime::Result<Component> {
        self.image.lock().supply.map(self.linker.engine()).map(|(component, _)| component)
    }

    /// `sha256:` and the hash of the file, in hexadecimal.
    pub fn digest(&self) -> &str {
        &self.digest
    }

    /// The size of the file, in bytes.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Whether it exports the interface `admission`.
    pub fn admits(&self) -> bool {
        self.admits
    }

    /// Whether it exports the interface `routing`.
    pub fn routes(&self) -> bool {
        self.routes
    }

    /// Whether it exports the interface `conversion`.
    pub fn converts(&self) -> bool {
        self.converts
    }

    /// The version of the contract that it was built for, such as `tholepin:controller@1.1.0`.
    pub fn world(&self) -> &str {
        &self.world
    }
}

/// A call in flight holds the code itself, so it is not disturbed.
async fn rest_when_idle(module: std::sync::Weak<Module>) {
    loop {
        tokio::time::sleep(IDLE_CHECK).await;
        let Some(module) = module.upgrade() else { return };
        let mut image = module.image.lock();
        let is_idle = module.activity.fetch_sub(1, Ordering::Relaxed) == RESTING + 1;
        if image.burst.has_ended() || is_idle {
            image.mapping = Arc::default();
        }
        if is_idle {
            return;
        }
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
