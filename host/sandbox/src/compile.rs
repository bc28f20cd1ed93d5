//! Compiles a module in a child process, so that the compiler's memory use, CPU time and crashes cannot
//! harm the host.
//!
//! The child reads the module's length and bytes from standard input, and writes machine code to
//! standard output. It runs at low priority, and ends when its input closes: that is, with the host.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::process::{ExitCode, Stdio};

use rustix::process::{Resource, Rlimit};
use tokio::io::AsyncWriteExt;
use tokio::sync::Semaphore;

use crate::engine::{self, Layout};
use crate::error::{Error, one_line};
use crate::limits::{COMPILE_BYTES, COMPILE_TIME, COMPILERS, MODULE_BYTES, quantity};
use crate::wrap;

/// The child's exit code when the fault is the module's.
const UNFIT: u8 = 65;

/// Low enough to give way to running plugins, yet a busy machine still finishes a reload.
const NICENESS: i32 = 5;

/// What the compiler is given.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Target {
    /// A component, or a core module that is to be wrapped in one.
    Plugin,
    /// A core module that components import.
    SharedCode,
}

/// The argument for [`Target::SharedCode`].
const SHARED_CODE: &str = "shared-code";

/// The host's side: starts compiler processes, a few at a time.
pub(crate) struct Compiler {
    program: OsString,
    args: Vec<OsString>,
    turns: Semaphore,
}

impl Compiler {
    pub(crate) fn new(command: Vec<OsString>, layout: Layout) -> Result<Compiler, Error> {
        let mut command = command.into_iter();
        let program = command.next().ok_or_else(|| Error::Start("no compiler command".into()))?;
        let args = command.chain([layout.name().into()]).collect();
        Ok(Compiler { program, args, turns: Semaphore::new(COMPILERS) })
    }

    /// Machine code, in a file that has no name. Dropping the future kills the child.
    pub(crate) async fn compile(&self, wasm: &[u8], target: Target) -> Result<File, Error> {
        let _turn = self.turns.acquire().await;
        let (code, output) = tokio::time::timeout(COMPILE_TIME, self.run(wasm, target))
            .await
            .map_err(|_| Error::CompileTimeout)?
            .map_err(|error| Error::Compiler(format!("cannot run {}: {error}", self.program.display())))?;
        let said = one_line(String::from_utf8_lossy(&output.stderr));
        match output.status.code() {
            Some(0) => Ok(code),
            Some(status) if status == i32::from(UNFIT) => Err(Error::Unfit(said)),
            Some(_) => Err(Error::Compiler(format!("the compiler failed ({}): {said}", output.status))),
            None => Err(Error::Compiler(format!(
                "the compiler was stopped ({}), perhaps for lack of memory; its limit is {}",
                output.status,
                quantity(COMPILE_BYTES)
            ))),
        }
    }

    async fn run(&self, wasm: &[u8], target: Target) -> io::Result<(File, std::process::Output)> {
        let code = nameless_file()?;
        let mut child = tokio::process::Command::new(&self.program)
            .args(&self.args)
            .args((target == Target::SharedCode).then_some(SHARED_CODE))
            .stdin(Stdio::piped())
            .stdout(code.try_clone()?)
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()?;
        let mut input = child.stdin.take().ok_or_else(|| io::Error::other("it has no standard input"))?;
        let send = async {
            input.write_all(&(wasm.len() as u64).to_le_bytes()).await?;
            input.write_all(wasm).await
        };
        // If the child stops reading, its exit status says why better than the broken pipe does.
        let (_, output) = tokio::join!(send, child.wait_with_output());
        Ok((code, output?))
    }
}

/// In memory where possible, so that compiling needs no writable folder.
fn nameless_file() -> io::Result<File> {
    #[cfg(target_os = "linux")]
    if let Ok(file) = rustix::fs::memfd_create("tholepin-module", rustix::fs::MemfdFlags::CLOEXEC) {
        return Ok(file.into());
    }
    tempfile::tempfile()
}

/// The whole of the compiler process. `args` are those that follow [`crate::Settings::compiler`].
pub fn compile_main(args: &[OsString]) -> ExitCode {
    let (target, args) = match args {
        [args @ .., last] if last == SHARED_CODE => (Target::SharedCode, args),
        args => (Target::Plugin, args),
    };
    let layout = [Layout::Pooled, Layout::OnDemand].into_iter().find(|layout| args == [layout.name()]);
    let Some(layout) = layout else {
        eprintln!("the host runs this command itself; to build a plugin, use `tholepin build`");
        return ExitCode::from(2);
    };
    give_way();
    match compile_input(layout, target) {
        Ok(Ok(())) => ExitCode::SUCCESS,
        Ok(Err(unfit)) => {
            eprintln!("{unfit}");
            ExitCode::from(UNFIT)
        }
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

/// Each step is best effort: a compiler that cannot be restrained still has the host's time limit.
fn give_way() {
    let _ = rustix::process::nice(NICENESS);
    let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
    for (resource, bound) in [(Resource::Data, COMPILE_BYTES), (Resource::Core, 0)] {
        let bound = rustix::process::getrlimit(resource).current.map_or(bound, |now| now.min(bound));
        let _ = rustix::process::setrlimit(resource, Rlimit { current: Some(bound), maximum: Some(bound) });
    }
}

fn compile_input(layout: Layout, target: Target) -> io::Result<Result<(), String>> {
    let mut length = [0; 8];
    io::stdin().read_exact(&mut length)?;
    let mut wasm = vec![0; u64::from_le_bytes(length).min(MODULE_BYTES as u64) as usize];
    io::stdin().read_exact(&mut wasm)?;
    std::thread::Builder::new().spawn(|| {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        std::process::exit(1);
    })?;

    let engine = engine::for_compiling(layout).map_err(|error| io::Error::other(one_line(error)))?;
    let damaged = |error: wasmtime::Error| {
        format!("the module is damaged, or uses WebAssembly that this host lacks: {}", one_line(error))
    };
    let code = match target {
        Target::Plugin => wrap::component(&wasm)
            .and_then(|component| engine.precompile_component(&component).map_err(damaged)),
        Target::SharedCode => engine.precompile_module(&wasm).map_err(damaged),
    };
    match code {
        Ok(code) => io::stdout().write_all(&code).and_then(|()| io::stdout().flush()).map(Ok),
        Err(unfit) => Ok(Err(unfit)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_compiler_that_never_ends_is_given_up_at_the_limit() {
        let command = ["sh", "-c", "exec sleep 3600"].map(OsString::from).into();
        let (compiler, start) =
            (Compiler::new(command, Layout::Pooled).unwrap(), tokio::time::Instant::now());
        assert_eq!(compiler.compile(b"", Target::Plugin).await.unwrap_err(), Error::CompileTimeout);
        assert_eq!(start.elapsed().as_secs(), COMPILE_TIME.as_secs());
    }
}
