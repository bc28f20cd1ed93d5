//! Starts a plugin: the files that every language shares, then the language's own.
//!
//! Nothing is ever overwritten, and a failure leaves nothing behind.
//!
//! In every language the new plugin does the same:
//! - For a new kind, it keeps a ConfigMap of the object's name whose `data.message` is
//!   `spec.message`, sets `status.configMap` to that name, and sets the condition Ready. An empty
//!   message is a permanent failure. It brings `crd.yaml`.
//! - For an existing kind, it selects objects labelled `example.com/NAME=enabled`, and applies the
//!   annotation `example.com/NAME: reconciled` to each.

use std::{
    fs,
    path::{self, Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use heck::{ToSnakeCase, ToUpperCamelCase};
use serde_json::Value;

use crate::{
    assets,
    crd::{self, Crd},
    disk,
    language::Language,
};

/// The kind that a new plugin reconciles.
pub enum Subject {
    /// One that the plugin brings. Its name defaults to the plugin's.
    New { api_version: Option<String>, kind: Option<String> },
    /// One that the cluster already has.
    Existing { api_version: String, kind: String },
    /// Someone else's custom kind, whose definition gives the types.
    Defined(Box<Crd>),
}

/// A plugin being written, as its language sees it.
pub struct Scaffold {
    /// A DNS label.
    pub name: String,
    /// Its absolute folder. For a new kind, `crd.yaml` is already there.
    pub dir: PathBuf,
    pub api_version: String,
    pub kind: String,
    pub is_new_kind: bool,
    /// The kind's definition, unless it is built in or only its name is known.
    pub crd: Option<Crd>,
    language: &'static dyn Language,
}

/// Writes a working plugin into `dir`, which must be missing or empty.
pub fn create(name: &str, dir: &Path, language: &'static dyn Language, subject: Subject) -> Result<()> {
    ensure!(
        is_label(name) && name.starts_with(|c: char| c.is_ascii_lowercase()),
        "{name:?} cannot name a plugin: use up to 63 lower-case letters, digits and hyphens, starting with a letter"
    );
    let is_new_kind = matches!(subject, Subject::New { .. });
    let (api_version, kind, crd) = match subject {
        Subject::New { api_version, kind } => (
            api_version.unwrap_or_else(|| "example.com/v1alpha1".into()),
            kind.unwrap_or_else(|| name.to_upper_camel_case()),
            None,
        ),
        Subject::Existing { api_version, kind } => (api_version, kind, None),
        Subject::Defined(crd) => (crd.api_version(), crd.kind.clone(), Some(*crd)),
    };
    let dir = path::absolute(dir)?;
    let mut scaffold = Scaffold { name: name.into(), dir, api_version, kind, is_new_kind, crd, language };
    scaffold.check_kind()?;

    let dir = scaffold.dir.clone();
    let existed = dir.symlink_metadata().is_ok();
    ensure!(
        !existed || fs::read_dir(&dir).is_ok_and(|mut entries| entries.next().is_none()),
        "{} already exists, and nothing is overwritten: choose another name, or remove it",
        dir.display()
    );
    disk::create_dir(&dir)?;
    scaffold.write().inspect_err(|_| {
        let _ = disk::remove_dir(&dir);
        if existed {
            let _ = disk::create_dir(&dir);
        }
    })
}

impl Scaffold {
    /// The API group, which is empty for the core one, and the version.
    pub fn group_and_version(&self) -> (&str, &str) {
        self.api_version.split_once('/').unwrap_or(("", &self.api_version))
    }

    /// Copies a folder of `host/devkit/templates`, such as `rust/new-kind`, into the plugin's.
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
            ("test_command", self.language.test_command()),
            ("tholepin_version", env!("CARGO_PKG_VERSION")),
        ];
        let fill = |text: &str| {
            let values = extra.iter().chain(&standard);
            values.fold(text.to_owned(), |text, (key, value)| text.replace(&format!("{{{{{key}}}}}"), value))
        };
        for asset in assets::files(&format!("host/devkit/templates/{template}"))? {
            let name = fill(&asset.path.to_string_lossy());
            let text = str::from_utf8(&asset.contents).with_context(|| format!("template {name}"))?;
            disk::write(&self.dir.join(name.trim_end_matches(".tmpl")), fill(text))?;
        }
        Ok(())
    }

    /// Writes the kind's types where `tholepin codegen` would, if its definition is known.
    pub fn write_types(&self) -> Result<()> {
        if let Some(crd) = &self.crd {
            disk::write(&self.dir.join(self.language.types_file(crd)), self.language.codegen(crd)?)?;
        }
        Ok(())
    }

    fn write(&mut self) -> Result<()> {
        if self.is_new_kind {
            self.render("shared/new-kind", &[])?;
            self.crd = crd::read(&self.dir.join("crd.yaml"), None)?.pop();
        } else {
            let body = self.example_body();
            self.render(
                "shared/existing-kind",
                &[("body", &body), ("nested_body", &body.replace('\n', "\n  "))],
            )?;
        }
        self.render("shared/any-kind", &[])?;
        self.language.scaffold(self)
    }

    /// The lines of YAML that an object of an existing kind needs beside its metadata.
    fn example_body(&self) -> String {
        let Some(crd) = &self.crd else {
            let known = assets::text(&format!("host/devkit/templates/shared/bodies/{}.yaml", self.kind));
            return known.as_deref().map_or("# Add any field that this kind requires.", str::trim_end).into();
        };
        let mut lines = vec!["# Only what the schema requires, with stand-in values.".to_owned()];
        for (key, value) in least_value(&crd.schema).as_object().into_iter().flatten() {
            if !["apiVersion", "kind", "metadata"].contains(&key.as_str()) {
                lines.push(format!("{}: {value}", Value::from(key.as_str())));
            }
        }
        lines.join("\n")
    }

    fn check_kind(&self) -> Result<()> {
        let Self { kind, api_version, .. } = self;
        ensure!(
            kind.starts_with(|c: char| c.is_ascii_uppercase())
                && kind.chars().all(|c| c.is_ascii_alphanumeric()),
            "{kind:?} cannot name a kind: use letters and digits, starting with a capital, such as WebSite"
        );
        let (group, version) = self.group_and_version();
        ensure!(
            is_label(version) && (group.is_empty() || group.split('.').all(is_label)),
            "{api_version:?} is not an API version: write it like v1, apps/v1 or example.com/v1alpha1"
        );
        ensure!(
            !self.is_new_kind || group.contains('.'),
            "a new kind needs an API group with a dot, such as example.com/v1alpha1: \
             add --existing if the cluster already has {api_version} {kind}"
        );
        Ok(())
    }
}

/// A value of this schema with only its required fields.
fn least_value(schema: &Value) -> Value {
    let stated = [&schema["default"], &schema["enum"][0], &schema["minimum"]];
    if let Some(value) = stated.into_iter().find(|value| !value.is_null()) {
        return value.clone();
    }
    match schema["type"].as_str().unwrap_or_default() {
        "string" if schema["format"] == "date-time" => "2026-01-01T00:00:00Z".into(),
        "string" if schema["format"] == "byte" => "".into(),
        "string" => "example".into(),
        "integer" | "number" => 1.into(),
        "boolean" => false.into(),
        "array" => Value::Array(Vec::new()),
        _ if schema["x-kubernetes-int-or-string"] == true => 1.into(),
        _ => {
            let keys = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
            keys.map(|key| (key, least_value(&schema["properties"][key]))).collect()
        }
    }
}

fn is_label(text: &str) -> bool {
    (1..=63).contains(&text.len())
        && text.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-')
        && text.trim_matches('-') == text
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
