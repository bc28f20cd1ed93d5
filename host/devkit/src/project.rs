//! A plugin's source folder, and the one way from it to a module.
//!
//! Builds of a project take turns. One whose inputs have not changed is skipped. The module is
//! replaced in one step, and only when its bytes differ, so a failed build leaves the last good one.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};

use crate::{
    assets, disk,
    language::{self, Build, Language},
    progress, tree,
};

pub struct Project {
    /// The folder's name.
    pub name: String,
    pub dir: PathBuf,
    pub language: &'static dyn Language,
    /// Where the module goes: `DIR/dist/NAME.wasm`, unless changed.
    pub module: PathBuf,
    pub(crate) work_dir: PathBuf,
    pub(crate) guest_target_dir: Option<PathBuf>,
}

/// What a build did to the module.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Built {
    Changed,
    Unchanged,
}

impl Project {
    pub fn open(dir: &Path) -> Result<Self> {
        let dir = dir.canonicalize().with_context(|| format!("cannot open the folder {}", dir.display()))?;
        let language = language::detect(&dir)?;
        let name = dir.file_name().map_or("plugin".into(), |name| name.to_string_lossy().into_owned());
        Ok(Self {
            module: dir.join("dist").join(format!("{name}.wasm")),
            work_dir: dir.join(".tholepin/build"),
            guest_target_dir: None,
            name,
            dir,
            language,
        })
    }

    /// Brings the module up to date.
    pub fn build(&self) -> Result<Built> {
        self.build_unless_current(!self.language.is_incremental())
    }

    /// Runs the compiler even if nothing seems to have changed.
    pub fn rebuild(&self) -> Result<Built> {
        self.build_unless_current(false)
    }

    fn build_unless_current(&self, may_skip: bool) -> Result<Built> {
        let _lock =
            disk::lock(&self.work_dir.join("build.lock"), &format!("another build of {}", self.name))?;
        let stamp_file = self.work_dir.join("build.stamp");
        // Taken first, so that a file saved during the build makes the next one run.
        let inputs = self.fingerprint()?;
        let stamp = |module: &[u8]| disk::fingerprint([inputs.as_bytes(), module]);
        if may_skip
            && let (Ok(module), Ok(recorded)) = (fs::read(&self.module), fs::read_to_string(&stamp_file))
            && recorded == stamp(&module)
        {
            return Ok(Built::Unchanged);
        }

        let _step = progress::step(format!("Building {} ({})", self.name, self.language.name()));
        let build = Build {
            name: &self.name,
            dir: &self.dir,
            work_dir: &self.work_dir,
            guest_target_dir: self.guest_target_dir.as_deref(),
        };
        let compiled = self.language.build(&build).with_context(|| format!("cannot build {}", self.name))?;
        let module = disk::read(&compiled)?;
        let changed = disk::write(&self.module, &module)?;
        disk::write(&stamp_file, stamp(&module))?;
        Ok(if changed { Built::Changed } else { Built::Unchanged })
    }

    /// The author's files that go into the module.
    pub fn sources(&self) -> Result<Vec<PathBuf>> {
        let list = |dir: &Path| tree::files(dir).with_context(|| format!("cannot list {}", dir.display()));
        let own = list(&self.dir)?.into_iter().filter(|file| self.is_source(file));
        let mut sources: Vec<PathBuf> = own.map(|file| self.dir.join(file)).collect();
        for other in self.language.other_sources(&self.dir) {
            if other.is_file() {
                sources.push(other);
            } else {
                sources.extend(list(&other)?.into_iter().map(|file| other.join(file)));
            }
        }
        Ok(sources)
    }

    fn is_source(&self, file: &Path) -> bool {
        let is_hidden = file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        let is_about_the_plugin = file.extension().is_some_and(|end| end == "md" || end == "wasm")
            || file.starts_with("examples")
            || file.starts_with("cases")
            || file == Path::new(PLUGIN_FILE);
        !is_hidden && !is_about_the_plugin && self.language.is_source(file)
    }

    fn fingerprint(&self) -> Result<String> {
        let language = self.language.name();
        let mut builder = assets::files("host/devkit/src/language")?;
        builder.retain(|asset| asset.path.to_string_lossy().starts_with(language));
        let mut parts = vec![
            assets::fingerprint(&builder),
            assets::fingerprint(&assets::files("wit")?),
            assets::fingerprint(&assets::files(&format!("sdk/{language}"))?),
        ];
        for source in self.sources()? {
            // A file may go between the listing and here, as when an editor saves by renaming.
            let contents = fs::read(&source).unwrap_or_default();
            parts.push(disk::fingerprint([source.as_os_str().as_encoded_bytes(), &contents]));
        }
        Ok(disk::fingerprint(parts))
    }
}

/// The operator's settings that `tholepin dev` runs a project with.
pub const PLUGIN_FILE: &str = "plugin.yaml";
