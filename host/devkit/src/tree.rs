//! Tells source files from what tools leave among them. The build script shares this file.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

/// The folders of the checkout that the binary carries. The last is there for its digest: a change
/// in how a language is built makes its modules stale.
pub const ASSET_ROOTS: [&str; 7] = [
    "wit",
    "sdk/rust",
    "sdk/python",
    "sdk/typescript",
    "sdk/go",
    "host/tools/templates",
    "host/devkit/src/language",
];

/// Whether a folder of this name holds build output, dependencies or a tool's cache.
pub fn is_derived_folder(name: &str) -> bool {
    name.starts_with('.')
        || name.ends_with(".egg-info")
        || matches!(name, "target" | "dist" | "node_modules" | "__pycache__" | "venv")
}

/// Whether an editor or a tool made a file of this name for its own use.
pub fn is_temporary_file(name: &str) -> bool {
    name.starts_with(".#")
        || name.starts_with(".tmp")
        || name == ".DS_Store"
        || ["~", ".swp", ".swx", ".pyc", ".tsbuildinfo"].iter().any(|end| name.ends_with(end))
}

/// The source files under `root`, relative to it and sorted. A missing folder has none.
/// Links to files count; links to folders are not followed.
pub fn files(root: &Path) -> io::Result<Vec<PathBuf>> {
    let (mut found, mut folders) = (Vec::new(), vec![PathBuf::new()]);
    while let Some(folder) = folders.pop() {
        let entries = match fs::read_dir(root.join(&folder)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            entries => entries?,
        };
        for entry in entries {
            let entry = entry?;
            let name = entry.file_name();
            if entry.file_type()?.is_dir() {
                if !is_derived_folder(&name.to_string_lossy()) {
                    folders.push(folder.join(name));
                }
            } else if !is_temporary_file(&name.to_string_lossy()) && entry.path().is_file() {
                found.push(folder.join(name));
            }
        }
    }
    found.sort();
    Ok(found)
}
