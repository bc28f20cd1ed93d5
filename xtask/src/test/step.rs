//! One step of `cargo xtask test`, and where its output goes.

use std::{
    fs::File,
    io::{Read, Seek},
    process::Command,
};

use anyhow::Result;
use tholepin_devkit::{process, text};

/// The steps of one lane run one after another, and the lanes run side by side.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lane {
    /// The largest Cargo builds, since one of them mostly fills all processors.
    Cargo,
    /// Downloads, and checks that use about one processor.
    Lints,
    /// What the integration tests need, and then those tests, which mostly wait.
    Tests,
}

type Action = Box<dyn FnOnce(&Output) -> Result<()> + Send>;

pub struct Step {
    /// Such as `python/ruff`.
    pub name: String,
    pub lane: Lane,
    /// Steps of other lanes that must end first, if they run at all.
    pub after: &'static [&'static str],
    /// Whether it runs only with `--long`, or when it is named.
    pub is_long: bool,
    pub run: Action,
}

impl Step {
    pub fn new(
        name: impl Into<String>,
        lane: Lane,
        run: impl FnOnce(&Output) -> Result<()> + Send + 'static,
    ) -> Self {
        Self { name: name.into(), lane, after: &[], is_long: false, run: Box::new(run) }
    }

    pub fn after(self, after: &'static [&'static str]) -> Self {
        Self { after, ..self }
    }

    pub fn long(self) -> Self {
        Self { is_long: true, ..self }
    }
}

pub enum Output {
    Live,
    /// Kept until the step ends, so that steps which run together do not mix their lines.
    Buffered(File),
}

impl Output {
    /// Runs a program as a part of the step.
    pub fn run(&self, command: &mut Command) -> Result<()> {
        if let Self::Buffered(file) = self {
            command.stdout(file.try_clone()?).stderr(file.try_clone()?);
        }
        process::run_visibly(command)
    }

    /// What has not been shown yet.
    pub fn into_text(self) -> Result<String> {
        let mut bytes = Vec::new();
        if let Self::Buffered(mut file) = self {
            file.rewind()?;
            file.read_to_end(&mut bytes)?;
        }
        Ok(text::decode(&bytes).into_owned())
    }
}
