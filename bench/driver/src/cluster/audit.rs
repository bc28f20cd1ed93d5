//! Follows the audit log. It tells what a side has written and when, by the server's clock, and
//! unlike a watch it costs the server nothing more.

use std::{
    collections::HashSet,
    fs::File,
    io::{BufRead, BufReader, Seek, SeekFrom},
    path::Path,
};

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::Deserialize;

/// A request that has been answered, or a watch that has begun or ended.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    #[serde(rename = "auditID")]
    id: String,
    stage: String,
    pub verb: String,
    #[serde(default, rename = "objectRef")]
    pub object: ObjectRef,
    #[serde(default)]
    pub impersonated_user: User,
    #[serde(default)]
    response_status: Status,
    #[serde(rename = "stageTimestamp")]
    pub answered: Timestamp,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct ObjectRef {
    pub resource: String,
    pub namespace: String,
    pub name: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct User {
    pub username: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Status {
    code: u16,
}

impl Request {
    /// Whether it asked for a change, granted or not. A review of one's own RBAC permissions stores nothing.
    pub fn is_write(&self) -> bool {
        !["get", "list", "watch"].contains(&self.verb.as_str()) && !self.object.resource.ends_with("reviews")
    }

    pub fn wrote(&self, resource: &str) -> bool {
        self.is_write() && self.object.resource == resource && (200..300).contains(&self.response_status.code)
    }

    fn is_end_of_watch(&self) -> bool {
        self.verb == "watch" && self.stage != "ResponseStarted"
    }
}

pub struct Audit {
    log: BufReader<File>,
    line: Vec<u8>,
    requests: Vec<Request>,
}

impl Audit {
    pub(super) fn follow(path: &Path) -> Result<Self> {
        let mut file = File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
        file.seek(SeekFrom::End(0))?;
        Ok(Self { log: BufReader::new(file), line: Vec::new(), requests: Vec::new() })
    }

    /// Reads on, and returns what is new.
    pub fn read(&mut self) -> Result<&[Request]> {
        let known = self.requests.len();
        while self.log.read_until(b'\n', &mut self.line)? > 0 && self.line.ends_with(b"\n") {
            // Following may have begun in the middle of a line.
            if self.line.starts_with(br#"{"kind":"Event""#) {
                self.requests.push(serde_json::from_slice(&self.line).context("cannot read the audit log")?);
            }
            self.line.clear();
        }
        Ok(&self.requests[known..])
    }

    /// Those that have been read so far. A watch counts as it begins.
    pub fn requests(&self) -> impl Iterator<Item = &Request> {
        self.requests.iter().filter(|request| !request.is_end_of_watch())
    }

    pub fn writes(&self) -> usize {
        self.requests.iter().filter(|request| request.is_write()).count()
    }

    pub fn reads(&self) -> usize {
        self.requests.iter().filter(|request| !request.is_write() && !request.is_end_of_watch()).count()
    }

    pub fn open_watches(&self, resource: &str) -> usize {
        let watches = self.requests.iter().filter(|request| request.verb == "watch");
        let mut open = HashSet::new();
        for watch in watches.filter(|watch| watch.object.resource == resource) {
            match watch.is_end_of_watch() {
                true => open.remove(&watch.id),
                false => open.insert(&watch.id),
            };
        }
        open.len()
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use tholepin_devkit::process::Scratch;

    use super::*;

    fn line(id: &str, stage: &str, verb: &str, code: u16) -> String {
        format!(
            r#"{{"kind":"Event","auditID":"{id}","stage":"Response{stage}","verb":"{verb}","objectRef":{{"resource":"pods"}},"responseStatus":{{"code":{code}}},"stageTimestamp":"2026-01-01T00:00:00.000001Z"}}"#
        ) + "\n"
    }

    #[test]
    fn requests_are_counted_once_however_the_lines_are_torn() {
        let scratch = Scratch::new("tholepin-bench-").unwrap();
        let path = scratch.path().join("audit.log");
        let log = [
            line("earlier", "Complete", "patch", 200),
            line("older", "Complete", "watch", 200),
            line("closed", "Started", "watch", 200),
            line("open", "Started", "watch", 200),
            line("closed", "Complete", "watch", 200),
            line("refused", "Complete", "patch", 409),
            line("granted", "Complete", "patch", 201),
        ]
        .concat();
        let (mut file, mut pieces) = (File::create(&path).unwrap(), log.as_bytes().chunks(37));
        file.write_all(pieces.next().unwrap()).unwrap();

        let mut audit = Audit::follow(&path).unwrap();
        for piece in pieces {
            file.write_all(piece).unwrap();
            audit.read().unwrap();
        }

        assert_eq!((audit.writes(), audit.reads(), audit.open_watches("pods")), (2, 2, 1));
        assert_eq!(audit.requests.iter().filter(|request| request.wrote("pods")).count(), 1);
    }
}
