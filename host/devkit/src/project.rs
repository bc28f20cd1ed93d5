//! A plugin's source folder, and the one way from it to a module.
//!
//! Builds of a project take turns. One whose inputs have not changed is skipped. The module is
//! replaced in one step, and only when its bytes differ, so a failed build leaves the last good one.

use std::{
    fs,
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::{Context, Result};

use crate::{
    assets, disk,
    language::{Build, Interpreted, Language, Toolchain},
    progress, tree,
};

pub struct Project {
    /// The folder's name.
    pub name: String,
    pub dir: PathBuf,
    pub language: Language,
    /// Where the module goes: `DIR/dist/NAME.wasm`, unless changed.
    pub module: PathBuf,
    /// Where intermediate files are kept: `DIR/.tholepin/build`, unless changed.
    pub work_dir: PathBuf,
    /// A Cargo target folder that it shares with other Rust plugins, if any.
    pub guest_target_dir: Option<PathBuf>,
    toolchain: &'static dyn Toolchain,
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
        let language = Language::detect(&dir)?;
        let name = dir.file_name().map_or("plugin".into(), |name| name.to_string_lossy().into_owned());
        Ok(Self {
            module: dir.join("dist").join(format!("{name}.wasm")),
            work_dir: dir.join(".tholepin/build"),
            guest_target_dir: None,
            toolchain: language.toolchain(),
            name,
            dir,
            language,
        })
    }

    /// Brings the module up to date.
    pub fn build(&self) -> Result<Built> {
        self.build_unless_current(!self.toolchain.is_incremental())
    }

    /// Whether the module is missing, or older than a source. It may have been built elsewhere.
    pub fn is_stale(&self) -> bool {
        let built = self.module.metadata().and_then(|module| module.modified()).ok();
        built.is_none() || self.watch().seen.iter().any(|(_, _, modified)| *modified > built)
    }

    /// Runs the compiler even if nothing seems to have changed.
    pub fn rebuild(&self) -> Result<Built> {
        self.build_unless_current(false)
    }

    /// The parts of a module that is quick to build and slow to call, if the language is interpreted.
    pub fn build_interpreted(&self) -> Result<Option<Interpreted>> {
        let _lock = self.lock()?;
        self.toolchain
            .build_interpreted(&self.request())
            .with_context(|| format!("cannot build {}", self.name))
    }

    /// Makes the slow checks that [`Project::build_interpreted`] leaves out.
    pub fn check(&self) -> Result<()> {
        self.toolchain.check(&self.request())
    }

    fn request(&self) -> Build<'_> {
        Build { dir: &self.dir, work_dir: &self.work_dir, guest_target_dir: self.guest_target_dir.as_deref() }
    }

    fn lock(&self) -> Result<fs::File> {
        disk::lock(&self.work_dir.join("build.lock"), &format!("another build of {}", self.name))
    }

    fn build_unless_current(&self, may_skip: bool) -> Result<Built> {
        let _lock = self.lock()?;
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
        let compiled =
            self.toolchain.build(&self.request()).with_context(|| format!("cannot build {}", self.name))?;
        let module = disk::read(&compiled)?;
        let changed = disk::write(&self.module, &module)?;
        disk::write(&stamp_file, stamp(&module))?;
        Ok(if changed { Built::Changed } else { Built::Unchanged })
    }

    /// Starts to notice changes to the sources. Make a new one for each build, before it starts.
    pub fn watch(&self) -> Watch<'_> {
        let mut watch =
            Watch { project: self, others: self.toolchain.other_sources(&self.dir), seen: Vec::new() };
        watch.has_changed();
        watch
    }

    /// The author's files that go into the module, given those places outside its folder.
    fn sources(&self, others: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let list = |dir: &Path| tree::files(dir).with_context(|| format!("cannot list {}", dir.display()));
        let own = list(&self.dir)?.into_iter().filter(|file| self.is_source(file));
        let mut sources: Vec<PathBuf> = own.map(|file| self.dir.join(file)).collect();
        for other in others {
            if other.is_file() {
                sources.push(other.clone());
            } else {
                sources.extend(list(other)?.into_iter().map(|file| other.join(file)));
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
        !is_hidden && !is_about_the_plugin && self.toolchain.is_source(file)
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
        for source in self.sources(&self.toolchain.other_sources(&self.dir))? {
            // A file may go between the listing and here, as when an editor saves by renaming.
            let contents = fs::read(&source).unwrap_or_default();
            parts.push(disk::fingerprint([source.as_os_str().as_encoded_bytes(), &contents]));
        }
        Ok(disk::fingerprint(parts))
    }
}

/// Finds saves by looking. A plugin has few files, and this works on shared and network folders
/// too, where the kernel sends no events.
pub struct Watch<'a> {
    project: &'a Project,
    others: Vec<PathBuf>,
    seen: Vec<(PathBuf, u64, Option<SystemTime>)>,
}

impl Watch<'_> {
    /// Whether a source was added, changed or removed since the last look.
    pub fn has_changed(&mut self) -> bool {
        let stamp = |path: PathBuf| {
            let metadata = path.metadata().ok()?;
            Some((path, metadata.len(), metadata.modified().ok()))
        };
        // If the folder cannot be listed, the build that this brings will say why.
        let sources = self.project.sources(&self.others).unwrap_or_default();
        let now: Vec<_> = sources.into_iter().filter_map(stamp).collect();
        let has_changed = now != self.seen;
        self.seen = now;
        has_changed
    }
}

/// The operator's settings that `tholepin dev` runs a project with.
pub const PLUGIN_FILE: &str = "plugin.yaml";

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    /// A toolchain whose module is its one source file, and that counts its builds.
    struct Verbatim(AtomicUsize);

    impl Toolchain for Verbatim {
        fn marker(&self) -> &'static str {
            "source"
        }
        fn build(&self, build: &Build) -> Result<PathBuf> {
            self.0.fetch_add(1, Ordering::SeqCst);
            let source = build.dir.join("source");
            anyhow::ensure!(disk::read_text(&source)? != "mistake", "source:1: a mistake");
            Ok(source)
        }
    }

    fn project(dir: &Path, toolchain: &'static Verbatim) -> Project {
        disk::write(&dir.join("go.mod"), "").unwrap();
        disk::write(&dir.join("source"), "one").unwrap();
        Project { toolchain, ..Project::open(dir).unwrap() }
    }

    #[test]
    fn only_a_changed_source_or_a_lost_module_is_compiled() {
        static TOOLCHAIN: Verbatim = Verbatim(AtomicUsize::new(0));
        let folder = tempfile::tempdir().unwrap();
        let project = project(folder.path(), &TOOLCHAIN);
        let build = || (project.build().unwrap(), TOOLCHAIN.0.load(Ordering::SeqCst));
        let mut watch = project.watch();
        assert_eq!(build(), (Built::Changed, 1));

        for other in ["README.md", "plugin.yaml", "examples/a.yaml", "cases/a.yaml", "source~", "target/a"] {
            disk::write(&project.dir.join(other), "").unwrap();
        }
        assert!(!watch.has_changed());
        assert_eq!(build(), (Built::Unchanged, 1));

        disk::write(&project.dir.join("source"), "three").unwrap();
        assert!(watch.has_changed() && !watch.has_changed());
        assert_eq!(build(), (Built::Changed, 2));

        fs::remove_file(&project.module).unwrap();
        assert_eq!(build(), (Built::Changed, 3));
    }

    #[test]
    fn a_failed_build_keeps_the_last_module_and_fails_again() {
        static TOOLCHAIN: Verbatim = Verbatim(AtomicUsize::new(0));
        let folder = tempfile::tempdir().unwrap();
        let project = project(folder.path(), &TOOLCHAIN);
        project.build().unwrap();

        disk::write(&project.dir.join("source"), "mistake").unwrap();

        for _ in 0..2 {
            assert!(format!("{:#}", project.build().unwrap_err()).ends_with("source:1: a mistake"));
        }
        assert_eq!(disk::read_text(&project.module).unwrap(), "one");
    }
}
