//! Says what is taking time, on standard error: a spinner on a terminal, else one line.

use std::{
    io::{IsTerminal, stderr},
    sync::LazyLock,
    time::Duration,
};

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

static SPINNERS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Work in progress. It ends when dropped.
#[must_use = "the step ends when this is dropped"]
pub struct Step(Option<ProgressBar>);

/// Announces work, such as "Installing etcd".
pub fn step(message: impl Into<String>) -> Step {
    let message = message.into();
    if !stderr().is_terminal() || SPINNERS.is_hidden() {
        eprintln!("{message}");
        return Step(None);
    }
    let style = ProgressStyle::with_template("{spinner} {msg} ({elapsed})").expect("a valid template");
    let spinner = SPINNERS.add(ProgressBar::new_spinner().with_style(style).with_message(message));
    spinner.enable_steady_tick(Duration::from_millis(120));
    Step(Some(spinner))
}

/// Prints a line that stays, without tearing a spinner.
pub fn note(message: impl AsRef<str>) {
    SPINNERS.suspend(|| eprintln!("{}", message.as_ref()));
}

impl Drop for Step {
    fn drop(&mut self) {
        if let Some(spinner) = &self.0 {
            spinner.finish_and_clear();
            SPINNERS.remove(spinner);
        }
    }
}
