//! Fetches an original's Go module, and builds its program.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::{disk, language::go::go, process, tools};

/// The variable that tells Reloader, as built here, where to serve its metrics.
pub(super) const LISTEN_ADDRESS: &str = "LISTEN_ADDRESS";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Original {
    Reloader,
    TrustManager,
}

impl Original {
    pub fn name(self) -> &'static str {
        match self {
            Self::Reloader => "Reloader",
            Self::TrustManager => "trust-manager",
        }
    }

    pub fn version(self) -> &'static str {
        match self {
            Self::Reloader => "v1.4.22",
            Self::TrustManager => "v0.25.0",
        }
    }

    fn module(self) -> String {
        let path = match self {
            Self::Reloader => "github.com/stakater/Reloader",
            Self::TrustManager => "github.com/cert-manager/trust-manager",
        };
        format!("{path}@{}", self.version())
    }

    /// The module's files as released, without the hidden ones. This fetches them, but compiles nothing.
    pub fn source(self) -> Result<PathBuf> {
        let module = self.module();
        tools::install(&format!("{}'s source", self.name()), &[&module], |folder| {
            let answer = process::run(go(folder, "mod")?.args(["download", "-json", &module]))?;
            let answer: Value = serde_json::from_str(&answer).context("`go mod download` printed no JSON")?;
            let fetched = answer["Dir"].as_str().context("`go mod download` named no folder")?;
            copy(Path::new(fetched), folder)
        })
    }

    /// The program. The first call compiles it, which takes minutes.
    pub fn binary(self) -> Result<PathBuf> {
        let own_address = format!("os.Getenv({LISTEN_ADDRESS:?})");
        let (package, file, everywhere, loopback) = match self {
            Self::Reloader => {
                (".", "internal/pkg/cmd/reloader.go", "constants.DefaultHttpListenAddr", own_address.as_str())
            }
            Self::TrustManager => {
                ("./cmd/trust-manager", "cmd/trust-manager/app/app.go", "\"0.0.0.0:", "\"127.0.0.1:")
            }
        };
        let folder = tools::install(self.name(), &[&self.module(), loopback], |folder| {
            let work = folder.join("source");
            copy(&self.source()?, &work)?;
            let text = disk::read_text(&work.join(file))?;
            ensure!(text.contains(everywhere), "{file} no longer sets the address that it listens on");
            disk::write(&work.join(file), text.replace(everywhere, loopback))?;
            let mut build = go(&work, "build")?;
            build.env("GOWORK", "off").args(["-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o"]);
            process::run(build.arg(folder.join(self.name())).arg(package))?;
            disk::remove_dir(&work)
        })?;
        Ok(folder.join(self.name()))
    }
}

/// The copies are writable, unlike the files in Go's module cache.
fn copy(from: &Path, to: &Path) -> Result<()> {
    let mut folders = vec![PathBuf::new()];
    while let Some(folder) = folders.pop() {
        let unreadable = || format!("cannot read {}", from.join(&folder).display());
        for entry in from.join(&folder).read_dir().with_context(unreadable)? {
            let name = entry.with_context(unreadable)?.file_name();
            let path = folder.join(&name);
            if name.as_encoded_bytes().starts_with(b".") {
                continue;
            } else if from.join(&path).is_dir() {
                folders.push(path);
            } else {
                disk::write(&to.join(&path), disk::read(&from.join(&path))?)?;
            }
        }
    }
    Ok(())
}
