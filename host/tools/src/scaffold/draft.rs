//! A plugin that is being written, and how templates are filled in for it.

use std::path::{Path, PathBuf};

use anyhow::Result;
use heck::ToSnakeCase;
use tholepin_devkit::{assets, disk, language::Language, text};

use crate::{codegen, crd::Crd};

pub struct Draft {
    /// A DNS label.
    pub name: String,
    /// Its absolute folder. For a new kind, `crd.yaml` is already there.
    pub dir: PathBuf,
    pub api_version: String,
    pub kind: String,
    pub is_new_kind: bool,
    /// The kind's definition, unless it is built in or only its name is known.
    pub crd: Option<Crd>,
    pub language: Language,
}

impl Draft {
    /// The API group, which is empty for the core one, and the version.
    pub fn group_and_version(&self) -> (&str, &str) {
        self.api_version.split_once('/').unwrap_or(("", &self.api_version))
    }

    /// Copies a folder of `host/tools/templates`, such as `rust/new-kind`, into the plugin's.
    ///
    /// A final `.tmpl` is dropped from file names. In names and contents, `{{KEY}}` becomes its value
    /// from `extra` or from these: `name`, `name_snake`, `kind`, `kind_snake`, `plural`, `api_version`,
    /// `group`, `version`, `test_command`, `tholepin_version`. Other braces stay as they are.
    pub fn render(&self, template: &str, extra: &[(&str, &str)]) -> Result<()> {
        let (group, version) = self.group_and_version();
        let plural = self.crd.as_ref().map_or_else(|| plural(&self.kind), |crd| crd.plural.clone());
        let standard = [
            ("name", self.name.as_str()),
            ("name_snake", &self.name.to_snake_case()),
            ("kind", &self.kind),
            ("kind_snake", &self.kind.to_snake_case()),
            ("plural", &plural),
            ("api_version", &self.api_version),
            ("group", group),
            ("version", version),
            ("test_command", test_command(self.language)),
            ("tholepin_version", env!("CARGO_PKG_VERSION")),
        ];
        render(template, &self.dir, &[extra, &standard].concat())
    }

    /// Writes the kind's types where `tholepin codegen` would, if its definition is known.
    pub fn write_types(&self) -> Result<()> {
        if let Some(crd) = &self.crd {
            disk::write(
                &self.dir.join(codegen::file(self.language, crd)),
                codegen::source(self.language, crd)?,
            )?;
        }
        Ok(())
    }
}

/// Copies a folder of `host/tools/templates` into `dir`, with the first of `values` for each `{{KEY}}`.
pub fn render(template: &str, dir: &Path, values: &[(&str, &str)]) -> Result<()> {
    let fill = |text: &str| {
        values
            .iter()
            .fold(text.to_owned(), |text, (key, value)| text.replace(&format!("{{{{{key}}}}}"), value))
    };
    for asset in assets::files(&format!("host/tools/templates/{template}"))? {
        let name = fill(&asset.path.to_string_lossy());
        disk::write(&dir.join(name.trim_end_matches(".tmpl")), fill(&text::decode(&asset.contents)))?;
    }
    Ok(())
}

/// What an author types in a plugin's folder to run its unit tests.
fn test_command(language: Language) -> &'static str {
    match language {
        Language::Rust => "cargo test",
        Language::Go => "go test ./...",
        Language::Python => "pytest",
        Language::TypeScript => "npm test",
    }
}

fn plural(kind: &str) -> String {
    let word = kind.to_lowercase();
    match word.strip_suffix('y') {
        Some(stem) if !stem.ends_with(['a', 'e', 'i', 'o', 'u']) => format!("{stem}ies"),
        _ if ["s", "x", "z", "ch", "sh"].iter().any(|end| word.ends_with(end)) => format!("{word}es"),
        _ => format!("{word}s"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plurals_follow_english() {
        let kinds = ["WebSite", "Policy", "Gateway", "Ingress", "Patch"];
        assert_eq!(kinds.map(plural), ["websites", "policies", "gateways", "ingresses", "patches"]);
    }
}
