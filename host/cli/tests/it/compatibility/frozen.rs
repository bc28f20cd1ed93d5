//! The folders of `tests/frozen`, one for each release.

use std::path::PathBuf;

use crate::harness::*;

pub struct Frozen(&'static str);

pub const FIRST: Frozen = Frozen("0.1");
pub const CAPABILITIES: Frozen = Frozen("0.2");
pub const WEBHOOKS: Frozen = Frozen("0.3");
pub const DIRECT_MODE: Frozen = Frozen("0.4");
pub const PLATFORM: Frozen = Frozen("0.5");

impl Frozen {
    pub fn path_of(&self, name: &str) -> PathBuf {
        repository().join("host/cli/tests/frozen").join(self.0).join(name)
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path_of(name)).unwrap()
    }

    /// Runs a command on two of its files, of which the second follows `flag`. Gives what it printed.
    #[track_caller]
    pub fn run(&self, command: &str, file: &str, flag: &str, other: &str) -> String {
        let (file, other) = (self.path_of(file), self.path_of(other));
        let output = tholepin().arg(command).arg(file).arg(flag).arg(other).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(output.status.success(), "{text}");
        text
    }

    #[track_caller]
    pub fn assert_digests(&self, digests: &[(&str, &str)]) {
        for (name, digest) in digests {
            assert_eq!(Module::from_bytes(self.read(name)).digest(), format!("sha256:{digest}"), "{name}");
        }
    }
}
