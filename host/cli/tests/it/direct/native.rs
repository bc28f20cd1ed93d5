//! A controller's native binary, to compare a plugin with and to switch from.

use std::path::{Path, PathBuf};
use std::process::Command;

use tholepin_devkit::disk;
use tholepin_devkit::language::go::go;
use tholepin_devkit::process::{self, Process, Scratch};

use crate::harness::*;

/// Compiles `package` of the Go module in `dir` for this machine.
pub fn build(dir: &Path, package: &str, name: &str) -> PathBuf {
    let program = repository().join("target/native").join(name);
    let mut build = go(dir, "build").unwrap();
    process::run(build.args(["-buildvcs=false", "-o"]).arg(&program).arg(package)).unwrap();
    program
}

/// Dropping it kills the process.
pub struct Native {
    _process: Process,
    scratch: Scratch,
}

impl Native {
    /// Runs `program` as the user of `world`, in a folder that has these files.
    pub fn start(world: &World, program: &Path, flags: &[&str], files: &[(&str, &str)]) -> Native {
        let scratch = Scratch::new("tholepin-native-").unwrap();
        for (name, text) in [("kubeconfig", &*world.kubeconfig().to_string())].iter().chain(files) {
            disk::write(&scratch.path().join(name), text).unwrap();
        }
        let mut command = Command::new(program);
        command.env_clear().env("KUBECONFIG", scratch.path().join("kubeconfig")).args(flags);
        Native { _process: scratch.spawn("native", &mut command).unwrap(), scratch }
    }

    pub fn log(&self) -> String {
        disk::read_text(&self.scratch.log("native")).unwrap()
    }
}

impl Drop for Native {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- the native binary's log ends with ---\n{}", self.scratch.log_tail("native"));
        }
    }
}
