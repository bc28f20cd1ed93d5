//! Reads the desired plugins from the plugins folder. A `Plugin` file that cannot be read still claims its
//! plugins and modules, so that a typo never removes a plugin or starts one with the defaults.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use tholepin_model::spec::{self, Plugin, Spec};
use tholepin_model::{document, names};
use tholepin_runtime::files::read_up_to;

use crate::desired::{
    DesiredPlugin, DesiredPlugins, DesiredVersion, FileKind, ModuleAt, Revision, Stamp, classify,
};
use crate::record::Record;

/// One plugin of a file.
#[derive(Default)]
struct Defined {
    name: String,
    spec: Spec,
    reconcile_at: Option<String>,
    /// It is labelled for another shard than this host's.
    elsewhere: bool,
}

/// A `Plugin` file as it was last read.
struct Read {
    stamp: Option<Stamp>,
    /// Its plugins as of the last time that it could be read.
    plugins: Vec<Defined>,
    /// Why the file cannot be read, and as much of its text as could be decoded.
    broken: Option<(String, String)>,
}

impl Read {
    /// Whether it is broken, and may be meant to name the module `STEM.wasm`.
    fn may_name(&self, stem: &str) -> bool {
        let is_in_name = |c: char| c.is_alphanumeric() || c == '-';
        self.broken.as_ref().is_some_and(|(_, text)| {
            (text.trim().is_empty() && self.plugins.is_empty())
                || text.split(|c| !is_in_name(c)).any(|word| word == stem)
        })
    }
}

/// The plugins folder.
pub struct Folder {
    path: PathBuf,
    shard: Option<String>,
    read: BTreeMap<String, Read>,
    /// The modules that run with the defaults.
    bare: BTreeSet<String>,
}

/// A canonical path for a directory entry. A symlink is not followed: it counts as an entry itself.
fn entry_at(path: &Path) -> PathBuf {
    let resolved = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    resolved().unwrap_or_else(|| path.to_owned())
}

fn module_file(name: &str, spec: &Spec) -> String {
    spec.module.file.clone().unwrap_or_else(|| format!("{name}.wasm"))
}

impl Folder {
    /// The folder at `path` as a host of `shard` sees it. Its files defined the plugins of `records`
    /// when a host last ran.
    pub fn new(path: PathBuf, shard: Option<String>, records: BTreeMap<String, Record>) -> Self {
        let (mut read, mut bare) = (BTreeMap::new(), BTreeSet::new());
        for (name, record) in records {
            if classify(&record.origin).is_some_and(|(kind, _)| kind == FileKind::Plugin) {
                let entry = read.entry(record.origin).or_insert(Read {
                    stamp: None,
                    plugins: Vec::new(),
                    broken: None,
                });
                entry.plugins.push(Defined { name, spec: record.spec, ..Defined::default() });
            } else {
                bare.insert(record.origin);
            }
        }
        Folder { path, shard, read, bare }
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The files that matter, by name.
    pub fn files(&self) -> io::Result<BTreeMap<String, Stamp>> {
        let mut files = BTreeMap::new();
        for entry in std::fs::read_dir(&self.path)? {
            let name = entry?.file_name().to_string_lossy().into_owned();
            if classify(&name).is_some() {
                files.extend(Stamp::of(&self.path.join(&name)).map(|stamp| (name, stamp)));
            }
        }
        Ok(files)
    }

    fn reread(&mut self, file: &str, stem: &str, stamp: Stamp) {
        let path = self.path.join(file);
        let read = self.read.entry(file.to_owned()).or_insert(Read {
            stamp: None,
            plugins: Vec::new(),
            broken: None,
        });
        if read.stamp.replace(stamp) == Some(stamp) {
            return;
        }
        let bytes = read_up_to(&path, document::MAX_BYTES).map_err(|error| error.to_string());
        let plugins = bytes.as_ref().map_err(String::clone).and_then(|bytes| Plugin::parse_file(bytes, stem));
        read.broken = match plugins {
            Ok(plugins) if !plugins.is_empty() => {
                let defined = |Plugin { mut metadata, spec, .. }| Defined {
                    reconcile_at: metadata.annotations.remove(names::RECONCILE_AT_ANNOTATION),
                    elsewhere: metadata.labels.get(names::SHARD_LABEL).filter(|shard| !shard.is_empty())
                        != self.shard.as_ref(),
                    name: metadata.name,
                    spec,
                };
                read.plugins = plugins.into_iter().map(defined).collect();
                None
            }
            other => {
                let cause =
                    other.err().unwrap_or_else(|| "it holds no Plugin: write one, or delete the file".into());
                let text = document::decode_leniently(&bytes.unwrap_or_default()).0;
                Some((format!("{}: {cause}", path.display()), text))
            }
        };
    }

    fn wanted(&self, name: &str, spec: &Spec) -> DesiredVersion {
        let module = match &spec.module.oci {
            Some(reference) => ModuleAt::Registry(reference.clone()),
            None => {
                let path = self.path.join(module_file(name, spec));
                ModuleAt::File { stamp: Stamp::of(&path), path }
            }
        };
        DesiredVersion::new(spec.clone(), module)
    }

    /// What `files` ask for.
    pub fn desired_plugins(&mut self, files: &BTreeMap<String, Stamp>) -> DesiredPlugins {
        self.read.retain(|file, _| files.contains_key(file));
        for (file, stamp) in files {
            if let Some((FileKind::Plugin, stem)) = classify(file) {
                self.reread(file, stem, *stamp);
            }
        }

        let (mut desired_plugins, mut claimed) = (DesiredPlugins::new(), HashSet::new());
        // Nearly every module is named by a plain file name, so the folder is resolved only once.
        let home = self.path.canonicalize().unwrap_or_else(|_| self.path.clone());
        let real =
            |file: &str| if file.contains('/') { entry_at(&self.path.join(file)) } else { home.join(file) };
        for (file, read) in &self.read {
            let stem = classify(file).map_or("", |(_, stem)| stem);
            let unknown = [Defined { name: stem.to_owned(), ..Defined::default() }];
            for Defined { name, spec, reconcile_at, elsewhere } in
                if read.plugins.is_empty() { &unknown[..] } else { &read.plugins }
            {
                claimed.extend([real(&module_file(name, spec)), real(&format!("{name}.wasm"))]);
                if *elsewhere {
                    continue;
                }
                let wanted = match (&read.broken, desired_plugins.get(name)) {
                    (Some((error, _)), _) => Err(error.clone()),
                    (None, Some(other)) => {
                        Err(format!("{} and {file} both define the plugin {name}: keep one", other.origin))
                    }
                    (None, None) => Ok(self.wanted(name, spec)),
                };
                let revision = Revision { generation: 0, reconcile_at: reconcile_at.clone() };
                desired_plugins.insert(
                    name.clone(),
                    DesiredPlugin { revision, ..DesiredPlugin::new(file.clone(), wanted) },
                );
            }
        }
        let were_bare = std::mem::take(&mut self.bare);
        // A bare module has no label, so it is for the hosts that have no shard.
        for file in files.keys().filter(|_| self.shard.is_none()) {
            let Some((FileKind::Module, name)) = classify(file) else { continue };
            if claimed.contains(&real(file)) || desired_plugins.contains_key(name) {
                continue;
            }
            // A broken file keeps a module from starting with the defaults, but does not stop one that
            // already runs so.
            let mut broken =
                self.read.iter().filter(|(_, read)| read.broken.is_some() && !were_bare.contains(file));
            if broken.clone().flat_map(|(_, read)| &read.broken).any(|(_, text)| text.contains(file)) {
                continue;
            }
            let path = self.path.join(file);
            let allowed = match broken.find(|(_, read)| read.may_name(name)) {
                Some((other, _)) => {
                    Err(format!("{other} may be meant to configure it: mend or delete that file"))
                }
                None => spec::check_name(name),
            };
            let wanted = match allowed {
                Ok(()) => {
                    self.bare.insert(file.clone());
                    Ok(DesiredVersion::new(
                        Spec::default(),
                        ModuleAt::File { stamp: files.get(file).copied(), path },
                    ))
                }
                Err(cause) => Err(format!("{}: {cause}", path.display())),
            };
            desired_plugins.insert(name.to_owned(), DesiredPlugin::new(file.clone(), wanted));
        }
        desired_plugins
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEAD: &str = "apiVersion: tholepin.dev/v1alpha1\nkind: Plugin\n";

    fn scan(folder: &mut Folder, files: &[(&str, &str)]) -> Vec<(String, bool)> {
        files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
        let files = folder.files().unwrap();
        folder
            .desired_plugins(&files)
            .into_iter()
            .map(|(name, desired)| (name, desired.wanted.is_ok()))
            .collect()
    }

    #[test]
    fn a_module_runs_bare_only_while_no_file_names_it() {
        let temp = tempfile::tempdir().unwrap();
        let mut folder = Folder::new(temp.path().into(), None, BTreeMap::new());
        let leftovers = [("shared.wasm", ""), (".#a.yaml", "x"), ("a.yaml~", "x"), ("a.yaml.swp", "x")];
        assert_eq!(scan(&mut folder, &leftovers), [("shared".into(), true)]);

        let named = format!("{HEAD}metadata: {{name: one}}\nspec: {{module: {{file: ./shared.wasm}}}}");
        assert_eq!(scan(&mut folder, &[("a.yaml", &named)]), [("one".into(), true)]);
        assert_eq!(scan(&mut folder, &[("a.yaml", "")]), [("one".into(), false)]);
    }

    #[test]
    fn a_module_is_claimed_by_any_path_to_it() {
        let temp = tempfile::tempdir().unwrap();
        std::fs::create_dir(temp.path().join("plugins")).unwrap();
        let mut folder = Folder::new(temp.path().join("plugins"), None, BTreeMap::new());
        let named = format!("{HEAD}spec: {{module: {{file: ../plugins/shared.wasm}}}}");
        assert_eq!(scan(&mut folder, &[("shared.wasm", ""), ("one.yaml", &named)]), [("one".into(), true)]);
    }

    #[test]
    fn a_broken_file_keeps_a_module_that_it_may_mean_from_starting_and_stops_none() {
        let temp = tempfile::tempdir().unwrap();
        let mut folder = Folder::new(temp.path().into(), None, BTreeMap::new());
        scan(&mut folder, &[("old.wasm", "")]);

        let typo = format!("{HEAD}metadata: {{name: new}}\nspec: {{namespace: [old]}}");
        let desired_plugins = scan(&mut folder, &[("all.yaml", &typo), ("new.wasm", ""), ("other.wasm", "")]);

        let expected = [("all", false), ("new", false), ("old", true), ("other", true)];
        assert_eq!(desired_plugins, expected.map(|(name, is_ok)| (name.to_owned(), is_ok)));
    }
}
