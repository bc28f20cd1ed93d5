//! Keeps each plugin's latest log lines for `tholepin logs`. When they take too much room, the plugin with the most
//! loses its oldest, so a noisy one cannot push out another's.

use std::collections::{BTreeMap, VecDeque};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

#[derive(Default)]
struct Lines {
    /// Oldest first, each with its number.
    lines: VecDeque<(u64, Box<str>)>,
    count: u64,
    bytes: usize,
}

struct Recent {
    most_bytes: usize,
    bytes: usize,
    by_plugin: BTreeMap<String, Lines>,
}

static RECENT: Mutex<Recent> = Mutex::new(Recent::new(0));

/// Some of one plugin's lines.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Page {
    /// Oldest first, each a JSON object.
    pub lines: Vec<String>,
    /// The number of the last line so far.
    pub last: u64,
}

impl Recent {
    const fn new(most_bytes: usize) -> Recent {
        Recent { most_bytes, bytes: 0, by_plugin: BTreeMap::new() }
    }

    fn keep(&mut self, plugin: &str, line: &str) {
        let kept = self.by_plugin.entry(plugin.to_owned()).or_default();
        kept.count += 1;
        kept.lines.push_back((kept.count, line.into()));
        (kept.bytes, self.bytes) = (kept.bytes + line.len(), self.bytes + line.len());
        while self.bytes > self.most_bytes
            && let Some(largest) = self.by_plugin.values_mut().max_by_key(|kept| kept.bytes)
        {
            let dropped: usize =
                largest.lines.drain(..largest.lines.len().div_ceil(8)).map(|(_, line)| line.len()).sum();
            (largest.bytes, self.bytes) = (largest.bytes - dropped, self.bytes - dropped);
        }
    }

    fn after(&self, plugin: &str, number: u64) -> Page {
        let Some(kept) = self.by_plugin.get(plugin) else { return Page::default() };
        let newer = kept.lines.iter().filter(|(of_line, _)| *of_line > number || number > kept.count);
        Page { lines: newer.map(|(_, line)| line.to_string()).collect(), last: kept.count }
    }
}

pub(super) fn set_size(bytes: usize) {
    RECENT.lock().most_bytes = bytes;
}

pub(super) fn keep(plugin: &str, line: &str) {
    RECENT.lock().keep(plugin, line);
}

/// The lines of `plugin` after the one with this number. A number from before a restart gives all.
pub(crate) fn after(plugin: &str, number: u64) -> Page {
    RECENT.lock().after(plugin, number)
}

pub(crate) fn forget(plugin: &str) {
    let recent = &mut *RECENT.lock();
    recent.bytes -= recent.by_plugin.remove(plugin).map_or(0, |kept| kept.bytes);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn noisy_plugin_loses_only_its_own_lines() {
        let mut recent = Recent::new(100);
        recent.keep("quiet", "only line");
        (0..1000).for_each(|number| recent.keep("noisy", &format!("line {number}")));

        assert_eq!(recent.after("quiet", 0).lines, ["only line"]);
        assert_eq!(recent.after("noisy", 998).lines, ["line 998", "line 999"]);
        assert!(recent.bytes <= 100);
    }
}
