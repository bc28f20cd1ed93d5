//! Brings machine code into the host. That is `unsafe`: wasmtime cannot check
//! compiled code, so it must be known to come from this host's compiler.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt};

use wasmtime::component::Component;
use wasmtime::{Engine, Module};

use crate::seal::Seal;

/// Differs after any change to a file.
type Stamp = (u64, i64, i64);

fn stamp(file: &File) -> io::Result<Stamp> {
    file.metadata().map(|metadata| (metadata.len(), metadata.ctime(), metadata.ctime_nsec()))
}

/// A file of machine code that this host's compiler wrote.
pub(crate) struct Code {
    file: File,
    /// For a file that others can reach: its seal, and its state when that last held.
    sealed: Option<(Seal, Stamp)>,
}

impl Code {
    /// `file` must be the output of the compiler process, and have no name.
    pub(crate) fn from_compiler(file: File) -> Code {
        Code { file, sealed: None }
    }

    /// A file of the cache, if its seal is valid.
    pub(crate) fn from_cache(file: File, seal: Seal) -> io::Result<Code> {
        let stamp = stamp(&file)?;
        seal.check(&file)?;
        Ok(Code { file, sealed: Some((seal, stamp)) })
    }

    pub(crate) fn file(&self) -> &File {
        &self.file
    }

    pub(crate) fn load_component(&mut self, engine: &Engine) -> wasmtime::Result<Component> {
        self.map(engine, Component::deserialize_file, Component::deserialize)
    }

    pub(crate) fn load_module(&mut self, engine: &Engine) -> wasmtime::Result<Module> {
        self.map(engine, Module::deserialize_file, Module::deserialize)
    }

    /// Maps the code, so that only the pages in use take memory. Where that is not allowed (a
    /// `noexec` mount, no `/proc`), copies it.
    fn map<T>(
        &mut self,
        engine: &Engine,
        from_file: unsafe fn(&Engine, String) -> wasmtime::Result<T>,
        from_bytes: unsafe fn(&Engine, Vec<u8>) -> wasmtime::Result<T>,
    ) -> wasmtime::Result<T> {
        let now = stamp(&self.file)?;
        if let Some((seal, checked)) = self.sealed.as_mut().filter(|(_, checked)| *checked != now) {
            seal.check(&self.file)?;
            *checked = now;
        }
        // By descriptor: a name could lead to another file than the one that was checked.
        let folder = if cfg!(target_os = "linux") { "/proc/self/fd" } else { "/dev/fd" };
        let path = format!("{folder}/{}", self.file.as_raw_fd());
        // SAFETY: the file is trusted, and the host never changes one: it replaces it by a rename.
        if let Ok(mapped) = unsafe { from_file(engine, path) } {
            return Ok(mapped);
        }
        let mut bytes = vec![0; now.0.try_into()?];
        self.file.read_exact_at(&mut bytes, 0)?;
        // SAFETY: the file is trusted.
        unsafe { from_bytes(engine, bytes) }
    }
}
