//! A host's plugins folder, changed the careful way: each file appears whole, by a rename.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::module::Module;

pub struct Folder(pub(super) PathBuf);

impl Folder {
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Adds or replaces a file. `name` may have folders in it.
    pub fn put(&self, name: &str, content: impl AsRef<[u8]>) {
        let staged = tempfile::NamedTempFile::new_in(self.0.parent().unwrap()).unwrap();
        fs::write(&staged, content).unwrap();
        let target = self.0.join(name);
        fs::create_dir_all(target.parent().unwrap()).unwrap();
        staged.persist(target).unwrap();
    }

    pub fn remove(&self, name: &str) {
        fs::remove_file(self.0.join(name)).unwrap();
    }

    /// Where [`Folder::put_plugin`] keeps a module.
    pub fn file_of(module: &Module) -> String {
        format!("modules/{}.wasm", module.digest().replace(':', "-"))
    }

    /// Adds or replaces `NAME.yaml`. The module goes into a subfolder under its digest, so that a
    /// running host sees module and spec change as one.
    pub fn put_plugin(&self, name: &str, module: &Module, mut spec: Value) {
        let file = Self::file_of(module);
        if !self.0.join(&file).exists() {
            self.put(&file, module.bytes());
        }
        spec["module"] = json!({"file": file});
        self.put(&format!("{name}.yaml"), plugin_file(name, spec));
    }
}

/// The text of a Plugin file.
pub fn plugin_file(name: &str, spec: Value) -> String {
    let plugin = json!({"apiVersion": "tholepin.dev/v1alpha1", "kind": "Plugin", "metadata": {"name": name}, "spec": spec});
    format!("{plugin:#}\n")
}
