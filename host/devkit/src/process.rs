//! Child processes and temporary folders that never outlive their owner, however it ends.
//!
//! No destructor runs after SIGKILL or for a value in a static, and the kernel's parent-death signal
//! follows the spawning thread, not the process. So each is guarded by a small shell that waits for
//! the end of a pipe which only the owner holds.

use std::{
    fs::{self, File},
    hash::{BuildHasher, RandomState},
    io::{self, PipeWriter, Read, Seek},
    net::{Ipv4Addr, TcpListener},
    os::unix::{fs::PermissionsExt, process::CommandExt},
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tempfile::TempDir;

use crate::text;

/// A running program in a process group of its own. Dropping it kills the whole group.
pub struct Process {
    child: Child,
    guard: Child,
}

impl Process {
    /// Starts `command` with no standard input.
    pub fn spawn(command: &mut Command) -> Result<Self> {
        Self::spawn_guarded(command, Stdio::null())
    }

    /// `held` stays open until the group has been killed.
    fn spawn_guarded(command: &mut Command, held: Stdio) -> Result<Self> {
        let mut guard = shell("read -r _; kill -s KILL 0")
            .stdin(Stdio::piped())
            .stdout(held)
            .spawn()
            .context(NO_SHELL)?;
        match command.stdin(Stdio::null()).process_group(Pid::from_child(&guard).as_raw_pid()).spawn() {
            Ok(child) => Ok(Self { child, guard }),
            Err(error) => {
                // Waiting closes the guard's pipe, which ends it.
                let _ = guard.wait();
                Err(error).with_context(|| format!("cannot run {}", command.get_program().display()))
            }
        }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// How it ended, if it has.
    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().ok().flatten()
    }

    pub fn wait(&mut self) -> Result<ExitStatus> {
        self.child.wait().context("cannot wait for a child process")
    }

    /// Signals the program itself, not its group.
    pub fn signal(&mut self, signal: Signal) {
        // Once it has been waited for, its id may be someone else's.
        if self.exit_status().is_none() {
            let _ = kill_process(Pid::from_child(&self.child), signal);
        }
    }

    /// Asks it to end, and kills it if it has not within `grace`.
    pub fn stop(mut self, grace: Duration) {
        self.signal(Signal::TERM);
        let _ = wait_until("a process to stop", grace, || Ok(self.exit_status()));
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.guard), Signal::KILL);
        let _ = self.child.kill();
        let _ = self.child.wait();
        let _ = self.guard.wait();
    }
}

/// A private temporary folder, removed when this is dropped or its owner dies.
pub struct Scratch {
    folder: TempDir,
    sweeper: Child,
    lifeline: PipeWriter,
}

impl Scratch {
    pub fn new(prefix: &str) -> Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix(prefix)
            .permissions(fs::Permissions::from_mode(0o700))
            .tempdir()
            .context("cannot create a temporary folder: check TMPDIR")?;
        let (reader, lifeline) = io::pipe()?;
        let sweeper =
            shell(r#"read -r _; command -p rm -rf "$1" || { command -p sleep 1; command -p rm -rf "$1"; }"#)
                .arg(folder.path())
                .stdin(reader)
                .stdout(Stdio::null())
                .spawn()
                .context(NO_SHELL)?;
        Ok(Self { folder, sweeper, lifeline })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Where [`Scratch::spawn`] puts the output of `name`.
    pub fn log(&self, name: &str) -> PathBuf {
        self.path().join(format!("{name}.log"))
    }

    /// The last lines of that output, for an error message.
    pub fn log_tail(&self, name: &str) -> String {
        let log = fs::read(self.log(name)).unwrap_or_default();
        let log = text::decode(&log);
        let lines: Vec<&str> = log.lines().collect();
        lines[lines.len().saturating_sub(15)..].join("\n")
    }

    /// Starts a server that works in this folder, and appends its output to `NAME.log` there.
    /// If the owner dies, the server goes before the folder does.
    pub fn spawn(&self, name: &str, command: &mut Command) -> Result<Process> {
        let log = File::options().create(true).append(true).open(self.log(name))?;
        command.current_dir(self.path()).stdout(log.try_clone()?).stderr(log);
        Process::spawn_guarded(command, self.lifeline.try_clone()?.into())
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(self.path());
        let _ = self.sweeper.kill();
        let _ = self.sweeper.wait();
    }
}

const NO_SHELL: &str = "cannot run /bin/sh";

/// A guard has a group of its own, so that Ctrl-C does not take it along with its owner.
fn shell(script: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script, "tholepin-guard"]).current_dir("/").stderr(Stdio::null()).process_group(0);
    command
}

/// Runs a program quietly and returns its standard output. If it fails, the error holds all that it printed.
pub fn run(command: &mut Command) -> Result<String> {
    let (mut stdout, mut stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    let status = Process::spawn(command.stdout(stdout.try_clone()?).stderr(stderr.try_clone()?))?.wait()?;
    let printed = read_back(&mut stdout)?;
    if !status.success() {
        let all = printed + &read_back(&mut stderr)?;
        bail!("{} failed ({status}):\n{}", describe(command), all.trim_end());
    }
    Ok(printed)
}

/// Runs a program with its output going where ours goes.
pub fn run_visibly(command: &mut Command) -> Result<()> {
    let status = Process::spawn(command)?.wait()?;
    if !status.success() {
        bail!("{} failed ({status})", describe(command));
    }
    Ok(())
}

fn read_back(file: &mut File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(text::decode(&bytes).into_owned())
}

/// A program and its subcommand, such as `cargo build`.
fn describe(command: &Command) -> String {
    let program = Path::new(command.get_program()).file_name().unwrap_or_default().display();
    let is_word = |word: &&str| word.bytes().all(|byte| byte.is_ascii_lowercase());
    match command.get_args().next().and_then(|argument| argument.to_str()).filter(is_word) {
        Some(subcommand) => format!("`{program} {subcommand}`"),
        None => format!("`{program}`"),
    }
}

/// Polls until `check` gives a value or an error, or `limit` has passed.
pub fn wait_until<T>(what: &str, limit: Duration, mut check: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    let start = Instant::now();
    loop {
        if let Some(value) = check()? {
            return Ok(value);
        }
        if start.elapsed() > limit {
            bail!("gave up after {} s of waiting for {what}", limit.as_secs());
        }
        thread::sleep(Duration::from_millis(50));
    }
}

/// A loopback port that is free now. It lies below the range that the kernel gives to outgoing
/// connections, so that a server which is stopped finds it free again.
pub fn free_port() -> Result<u16> {
    let random = RandomState::new();
    (0..200)
        .map(|attempt| 20_000 + (random.hash_one(attempt) % 12_000) as u16)
        .find(|&port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok())
        .context("cannot find a free port on 127.0.0.1")
}
