//! Brings machine code into the host. This is all of the crate's `unsafe`: wasmtime cannot check
//! compiled code, so it must be known to come from this host's compiler.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{Read, Seek};
use std::os::fd::AsRawFd;

use rustix::mm::Advice;
use wasmtime::Engine;
use wasmtime::component::Component;

#[cfg(target_os = "linux")]
const DROP_PAGES: Advice = Advice::LinuxDontNeed;
#[cfg(not(target_os = "linux"))]
const DROP_PAGES: Advice = Advice::DontNeed;

/// A file of machine code that this host's compiler wrote.
pub(crate) struct Code(File);

impl Code {
    /// `file` must be the output of the compiler process, or a file of the cache with a valid seal.
    pub(crate) fn trust(file: File) -> Code {
        Code(file)
    }

    pub(crate) fn file(&self) -> &File {
        &self.0
    }

    /// Maps the code, so that only the pages in use take memory. Where that is not allowed (a
    /// `noexec` mount, no `/proc`), copies it.
    pub(crate) fn load(mut self, engine: &Engine) -> wasmtime::Result<Image> {
        // By descriptor: a name could lead to another file than the one that was checked.
        let folder = if cfg!(target_os = "linux") { "/proc/self/fd" } else { "/dev/fd" };
        let path = format!("{folder}/{}", self.0.as_raw_fd());
        // SAFETY: the file is trusted, and the host never changes one: it replaces it by a rename.
        if let Ok(component) = unsafe { Component::deserialize_file(engine, path) } {
            return Ok(Image { component, is_mapped: true });
        }
        let mut bytes = Vec::new();
        self.0.rewind()?;
        self.0.read_to_end(&mut bytes)?;
        // SAFETY: the file is trusted.
        let component = unsafe { Component::deserialize(engine, bytes) }?;
        Ok(Image { component, is_mapped: false })
    }
}

/// Machine code in the host's address space.
pub(crate) struct Image {
    component: Component,
    is_mapped: bool,
}

impl Image {
    pub(crate) fn component(&self) -> &Component {
        &self.component
    }

    /// Leaves the pages to the kernel's file cache, from where the next call takes those it needs.
    pub(crate) fn release_pages(&self) {
        if self.is_mapped {
            let range = self.component.image_range();
            let (start, length) = (range.start.cast_mut().cast(), range.end.addr() - range.start.addr());
            // SAFETY: the range is a mapping of the file that lives as long as the component and that
            // wasmtime never writes to, so each page reads the same when it comes back, even in mid-call.
            let _ = unsafe { rustix::mm::madvise(start, length, DROP_PAGES) };
        }
    }
}
