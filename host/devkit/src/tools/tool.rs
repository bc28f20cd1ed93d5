//! An installed program, and how one is found on PATH.

use std::{
    env,
    os::unix::fs::PermissionsExt,
    path::{self, Path, PathBuf},
    process::Command,
};

/// An installed program.
#[derive(Clone, Debug)]
pub struct Tool {
    path: PathBuf,
}

impl Tool {
    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into() }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Another program of the same folder, such as `npm` beside `node`.
    pub fn sibling(&self, name: &str) -> Self {
        Self::at(self.path.with_file_name(name))
    }

    /// A command that runs it with its folder on PATH, so that it finds its siblings.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.path);
        self.add_to_path(&mut command);
        command
    }

    /// Puts its folder first on the PATH of `command`, for a script that starts with `#!/usr/bin/env`.
    pub fn add_to_path(&self, command: &mut Command) {
        let set = command.get_envs().find(|(name, _)| *name == "PATH").and_then(|(_, value)| value);
        let current = set.map(ToOwned::to_owned).or_else(|| env::var_os("PATH")).unwrap_or_default();
        let folders = self.path.parent().map(Path::to_owned).into_iter().chain(env::split_paths(&current));
        if let Ok(path) = env::join_paths(folders.filter(|folder| !folder.as_os_str().is_empty())) {
            command.env("PATH", path);
        }
    }
}

/// Looks for a program on PATH.
pub fn which(name: &str) -> Option<Tool> {
    env::split_paths(&env::var_os("PATH")?).find_map(|folder| executable(&folder.join(name)))
}

pub(crate) fn executable(path: &Path) -> Option<Tool> {
    let runs = path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0);
    runs.then(|| path::absolute(path).ok().map(Tool::at))?
}
