//! A preview for people and for programs. Text from a plugin or a cluster cannot steer a terminal.

use std::collections::BTreeSet;
use std::fmt;

use serde::Serialize;
use serde_json::{Value, json};
use tholepin_model::spec::API_VERSION;
use tholepin_model::text::printable;

use super::change::{Change, Target};
use super::webhooks::{Harm, WebhookPreview};

/// What one object's reconcile would do.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ObjectPreview {
    pub object: Target,
    pub changes: Vec<Change>,
    /// Why the rest cannot be told.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_judged: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
}

/// Counts of objects. One that is recreated is both deleted and created.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Totals {
    /// Reconciled objects whose whole outcome is known.
    pub judged: usize,
    /// Those whose outcome is not.
    pub not_judged: usize,
    /// Those whose reconcile would fail.
    pub failures: usize,
    /// Objects that would be made.
    pub creates: usize,
    /// Objects that would be changed.
    pub changes: usize,
    /// Objects that would be deleted.
    pub deletes: usize,
}

/// All that a plugin would do.
#[derive(Default)]
pub struct Preview {
    plugin: String,
    digest: String,
    pub(super) notes: Vec<String>,
    pub(super) definitions: Vec<Change>,
    pub(super) webhooks: Option<WebhookPreview>,
    entries: Vec<ObjectPreview>,
    /// How many objects need nothing.
    at_rest: usize,
}

impl Preview {
    pub(super) fn new(plugin: &str, digest: &str) -> Preview {
        Preview { plugin: plugin.to_owned(), digest: digest.to_owned(), ..Preview::default() }
    }

    pub(super) fn add(&mut self, entry: ObjectPreview) {
        if entry.changes.is_empty() && entry.not_judged.is_none() && entry.failure.is_none() {
            self.at_rest += 1;
        } else {
            self.entries.push(entry);
        }
    }

    /// Its sums.
    pub fn totals(&self) -> Totals {
        let count = |verbs: &[&str]| {
            let all = self.definitions.iter().chain(self.entries.iter().flat_map(|entry| &entry.changes));
            let chosen = all.filter(|change| verbs.contains(&change.verb));
            chosen.map(|change| change.target.to_string()).collect::<BTreeSet<_>>().len()
        };
        let not_judged = self.entries.iter().filter(|entry| entry.not_judged.is_some()).count();
        Totals {
            judged: self.at_rest + self.entries.len() - not_judged,
            not_judged,
            failures: self.entries.iter().filter(|entry| entry.failure.is_some()).count(),
            creates: count(&["create", "recreate"]),
            changes: count(&["change", "takeOver"]),
            deletes: count(&["delete", "evict", "recreate"]),
        }
    }

    /// Whether a reconcile would fail, a webhook would refuse an object, or a round trip would harm one.
    pub fn fails(&self) -> bool {
        let harms = |webhooks: &WebhookPreview| webhooks.refused.len() + webhooks.lossy.len();
        self.totals().failures + self.webhooks.as_ref().map_or(0, harms) > 0
    }

    /// As `-o json` prints it.
    pub fn json(&self) -> Value {
        let mut plan = json!({
            "apiVersion": API_VERSION, "kind": "Plan", "plugin": self.plugin, "digest": self.digest,
            "notes": self.notes, "definitions": self.definitions, "objects": self.entries,
            "totals": self.totals(),
        });
        if let Some(webhooks) = &self.webhooks {
            plan["webhooks"] = json!(webhooks);
        }
        plan
    }
}

impl fmt::Display for Preview {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines: Vec<String> = self.definitions.iter().flat_map(Change::lines).collect();
        for ObjectPreview { object, changes, not_judged, failure } in &self.entries {
            let remarks = not_judged.iter().map(|why| format!("? not judged: {why}"));
            let remarks = remarks.chain(failure.iter().map(|why| format!("! fails: {why}")));
            lines.push(object.to_string());
            lines.extend(
                changes.iter().flat_map(Change::lines).chain(remarks).map(|line| format!("  {line}")),
            );
        }
        if let Some(WebhookPreview { refused, lossy, .. }) = &self.webhooks {
            for (harms, what) in [(refused, "a write would be refused"), (lossy, "a round trip harms it")] {
                for Harm { object, message } in harms {
                    lines.extend([object.clone(), format!("  ! {what}: {message}")]);
                }
            }
        }
        lines.extend(self.notes.iter().map(|note| format!("note: {note}")));
        lines.extend((!lines.is_empty()).then(String::new));
        lines.iter().try_for_each(|line| writeln!(f, "{}", printable(line)))?;

        let Totals { judged, not_judged, failures, creates, changes, deletes } = self.totals();
        let plugin = &self.plugin;
        write!(
            f,
            "{plugin}: {creates} to create, {changes} to change, {deletes} to delete; {judged} judged"
        )?;
        for (count, what) in [(not_judged, "not judged"), (failures, "failing")] {
            if count > 0 {
                write!(f, ", {count} {what}")?;
            }
        }
        if let Some(WebhookPreview { tried, refused, lossy }) = &self.webhooks {
            write!(f, "; webhooks: {tried} tried, {} refused, {} lossy", refused.len(), lossy.len())?;
        }
        writeln!(f)
    }
}
