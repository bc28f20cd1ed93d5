//! The plugins of Tholepin's own checkout, built on demand for `xtask` and the tests.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, OnceLock, PoisonError},
};

use anyhow::{Context, Result, anyhow};
use tholepin_devkit::{assets, language::Language, project::Project, tools};

/// The checkout that this code was built from.
pub fn root() -> &'static Path {
    assets::checkout()
}

/// The target folder of all Rust guests: `THOLEPIN_GUEST_TARGET_DIR`, else `target/guest`.
pub fn guest_target_dir() -> PathBuf {
    tools::path_variable("THOLEPIN_GUEST_TARGET_DIR").unwrap_or_else(|| root().join("target/guest"))
}

/// Why a plugin is in the repository.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// `plugins/NAME`, which is released.
    Example,
    /// `plugins/fixtures/NAME`, for the tests.
    Fixture,
    /// `sdk/conformance/LANGUAGE`, named `conformance-LANGUAGE`.
    Conformance,
    /// An example or a fixture on controller-runtime. It takes minutes to compile, so it is built only when
    /// asked for by name.
    Large,
}

impl Role {
    /// All but [`Role::Large`].
    pub const USUAL: [Self; 3] = [Self::Example, Self::Fixture, Self::Conformance];
}

/// The plugins with this role, by name. Their modules go to `target/plugins/NAME.wasm`.
pub fn projects(role: Role) -> Result<Vec<Project>> {
    let (folders, prefix): (&[&str], _) = match role {
        Role::Example => (&["plugins"], ""),
        Role::Fixture => (&["plugins/fixtures"], ""),
        Role::Conformance => (&["sdk/conformance"], "conformance-"),
        Role::Large => (&["plugins", "plugins/fixtures"], ""),
    };
    let built = root().join("target/plugins");
    let mut projects = Vec::new();
    for entry in folders.iter().flat_map(|folder| fs::read_dir(root().join(folder))).flatten() {
        let dir = entry?.path();
        let is_large =
            fs::read_to_string(dir.join("go.mod")).is_ok_and(|it| it.contains("sdk/controllerruntime"));
        if Language::detect(&dir).is_ok() && is_large == (role == Role::Large) {
            let mut project = Project::open(&dir)?;
            project.name.insert_str(0, prefix);
            project.module = built.join(format!("{}.wasm", project.name));
            project.work_dir = built.join("work").join(&project.name);
            project.guest_target_dir = Some(guest_target_dir());
            projects.push(project);
        }
    }
    projects.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(projects)
}

/// The plugins in this language, but for the large ones.
pub fn projects_in(language: Language) -> Result<Vec<Project>> {
    let all = Role::USUAL.into_iter().map(projects).collect::<Result<Vec<_>>>()?;
    Ok(all.into_iter().flatten().filter(|project| project.language == language).collect())
}

/// Whether it is an example that embeds an interpreter. Each takes a minute to build and compile, so only the
/// long tests use them.
pub fn is_interpreted_example(project: &Project) -> bool {
    matches!(project.language, Language::Python | Language::TypeScript)
        && project.dir.parent() == Some(&root().join("plugins"))
}

/// The project of the plugin of this name, whatever its role.
pub fn project(name: &str) -> Result<Project> {
    let all = Role::USUAL.into_iter().chain([Role::Large]).map(projects).collect::<Result<Vec<_>>>()?;
    all.into_iter().flatten().find(|project| project.name == name).with_context(|| {
        format!("there is no plugin named {name} in plugins/, plugins/fixtures/ or sdk/conformance/")
    })
}

/// The up-to-date module of a plugin, such as `app-service` or `conformance-go`.
/// A process builds each at most once, and remembers a failure too.
pub fn plugin(name: &str) -> Result<PathBuf> {
    type Outcome = Arc<OnceLock<Result<PathBuf, String>>>;
    static OUTCOMES: Mutex<BTreeMap<String, Outcome>> = Mutex::new(BTreeMap::new());

    let outcome =
        OUTCOMES.lock().unwrap_or_else(PoisonError::into_inner).entry(name.into()).or_default().clone();
    let build = || -> Result<PathBuf> {
        let project = project(name)?;
        project.build()?;
        Ok(project.module)
    };
    outcome
        .get_or_init(|| build().map_err(|error| format!("{error:#}")))
        .clone()
        .map_err(|error| anyhow!(error))
}
