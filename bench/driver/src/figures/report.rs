//! A whole run: its rows, and the conditions without which they mean nothing.

use std::{collections::BTreeMap, path::Path};

use anyhow::Result;
use serde::Serialize;
use tholepin_devkit::disk;

use super::samples::Figures;
use crate::{bench::Scale, machine::Machine};

#[derive(Clone, Serialize)]
pub struct Report {
    pub began: jiff::Timestamp,
    pub machine: Machine,
    /// Of each program that has run so far.
    pub versions: BTreeMap<String, String>,
    pub scale: Scale,
    pub rounds: usize,
    pub rows: Vec<Figures>,
}

impl Report {
    pub fn new(machine: Machine, scale: Scale, rounds: usize) -> Self {
        Self {
            began: jiff::Timestamp::now(),
            machine,
            versions: BTreeMap::new(),
            scale,
            rounds,
            rows: Vec::new(),
        }
    }

    pub fn conditions(&self) -> String {
        let versions: Vec<String> =
            self.versions.iter().map(|(name, version)| format!("{name} {version}")).collect();
        format!(
            "Scale: {}. Rounds: {}. Figures are medians, with the least and the most.\n{}\n{}",
            self.scale.name(),
            self.rounds,
            self.machine,
            versions.join("; ")
        )
    }

    /// Writes the newest row as a report of its own, `ROW.json` and `ROW.md`, so that neither an
    /// interruption nor a later run of other rows loses it.
    pub fn save_last_row(&self, folder: &Path) -> Result<()> {
        let Some(row) = self.rows.last() else { return Ok(()) };
        let alone = Self { rows: vec![row.clone()], ..self.clone() };
        disk::create_dir(folder)?;
        disk::write(&folder.join(format!("{}.json", row.row)), serde_json::to_string_pretty(&alone)?)?;
        disk::write(&folder.join(format!("{}.md", row.row)), format!("{row}\n{}\n", self.conditions()))?;
        Ok(())
    }
}
