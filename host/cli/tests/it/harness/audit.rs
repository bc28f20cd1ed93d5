//! What the API server really received from one user, read from its audit log.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::api::Api;
use super::wait::eventually;

/// A write gets no reply at all if the server is killed meanwhile.
const SLOWEST_REPLY: Duration = Duration::from_secs(3);

/// One request, as the server logged it.
#[derive(Clone, Debug)]
pub struct Audited {
    /// `get`, `list`, `watch`, `create`, `update`, `patch` (an apply too) or `delete`.
    pub verb: String,
    /// The plural, such as `deployments`. Empty for discovery.
    pub resource: String,
    pub subresource: String,
    pub namespace: String,
    pub name: String,
    /// 201 for a write that made its object.
    pub code: u16,
    /// The path and the query.
    pub uri: String,
}

impl Audited {
    /// Whether it asked for a change, whatever the answer. Events count; dry runs and questions
    /// about one's own RBAC permissions do not.
    pub fn is_write(&self) -> bool {
        !matches!(self.verb.as_str(), "get" | "list" | "watch")
            && !self.uri.contains("dryRun=")
            && !self.resource.starts_with("selfsubject")
    }
}

/// A user's requests from the moment that this was made.
pub struct Audit {
    file: PathBuf,
    user: String,
    start: u64,
    /// A client whose requests are logged, and that is not `user`.
    marker: Api,
}

impl Audit {
    pub(super) fn from_now(file: PathBuf, user: &str, marker: Api) -> Self {
        let mut audit = Self { file, user: user.to_owned(), start: 0, marker };
        audit.start = audit.flush();
        audit
    }

    /// The same stretch of the log, for another user.
    pub fn of_user(&self, user: &str) -> Self {
        Self {
            file: self.file.clone(),
            user: user.to_owned(),
            start: self.start,
            marker: self.marker.clone(),
        }
    }

    /// Every request, in order. A watch counts from its start, and any other once it is answered. A test can see
    /// a write's effect before its reply is logged, so this waits for the writes that have arrived.
    pub fn requests(&self) -> Vec<Audited> {
        let (end, began) = (self.flush(), Instant::now());
        loop {
            let (requests, unanswered) = self.read_up_to(end);
            if unanswered == 0 || began.elapsed() > SLOWEST_REPLY {
                return requests;
            }
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    /// The requests up to an offset, and how many more writes had arrived by then but have no reply yet.
    fn read_up_to(&self, end: u64) -> (Vec<Audited>, usize) {
        let (mut requests, mut arrived) = (Vec::new(), HashSet::new());
        for (after, line) in self.lines(self.start).filter(|(_, line)| line.contains(&self.user)) {
            if after > end && arrived.is_empty() {
                break;
            }
            let event: Value = serde_json::from_str(&line).unwrap();
            let id = event["auditID"].to_string();
            let is_read = ["get", "list", "watch"].iter().any(|verb| event["verb"] == *verb);
            if event["stage"] == "RequestReceived" {
                arrived.extend((after <= end && event["user"]["username"] == self.user).then_some(id));
            } else if arrived.remove(&id) || is_read && after <= end {
                requests.extend(self.parse(&event));
            }
        }
        (requests, arrived.len())
    }

    pub fn writes(&self) -> Vec<Audited> {
        self.requests().into_iter().filter(Audited::is_write).collect()
    }

    /// Writes to a resource such as `deployments`, and to its subresources.
    pub fn writes_to(&self, resource: &str) -> Vec<Audited> {
        self.writes().into_iter().filter(|write| write.resource == resource).collect()
    }

    /// The writes that made an object.
    pub fn creates(&self, resource: &str) -> Vec<Audited> {
        self.writes_to(resource).into_iter().filter(|write| write.code == 201).collect()
    }

    /// Each page counts. A list of one object, which only asks for the current version, does not.
    pub fn lists(&self, resource: &str) -> Vec<Audited> {
        let mut lists = self.with_verb("list", resource);
        lists.retain(|list| !list.uri.split(['?', '&']).any(|pair| pair == "limit=1"));
        lists
    }

    pub fn watches(&self, resource: &str) -> Vec<Audited> {
        self.with_verb("watch", resource)
    }

    pub fn with_verb(&self, verb: &str, resource: &str) -> Vec<Audited> {
        self.requests()
            .into_iter()
            .filter(|request| request.verb == verb && request.resource == resource)
            .collect()
    }

    #[track_caller]
    pub fn assert_no_writes(&self) {
        let writes = self.writes();
        assert!(writes.is_empty(), "expected no writes, and the server got {writes:#?}");
    }

    /// Sends a marked request and waits for its line, which follows those of all requests that
    /// were answered before. Gives the offset after that line.
    fn flush(&self) -> u64 {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let mark = format!("/api?flush={}.", COUNT.fetch_add(1, Ordering::Relaxed));
        let from = std::fs::metadata(&self.file).map_or(0, |file| file.len());
        eventually("the API server to answer", || self.marker.send("GET", &mark, None));
        eventually("a flush of the audit log", || {
            self.lines(from).find(|(_, line)| line.contains(&mark)).map(|(after, _)| after)
        })
    }

    /// Whole lines from an offset on, each with the offset after it.
    fn lines(&self, mut offset: u64) -> impl Iterator<Item = (u64, String)> {
        let mut reader = BufReader::new(File::open(&self.file).unwrap());
        reader.seek(SeekFrom::Start(offset)).unwrap();
        std::iter::from_fn(move || {
            let mut line = Vec::new();
            offset += reader.read_until(b'\n', &mut line).unwrap() as u64;
            line.ends_with(b"\n").then(|| (offset, String::from_utf8_lossy(&line).into_owned()))
        })
    }

    fn parse(&self, event: &Value) -> Option<Audited> {
        let stage = if event["verb"] == "watch" { "ResponseStarted" } else { "ResponseComplete" };
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let target = &event["objectRef"];
        (event["stage"] == stage && event["user"]["username"] == self.user).then(|| Audited {
            verb: text(&event["verb"]),
            resource: text(&target["resource"]),
            subresource: text(&target["subresource"]),
            namespace: text(&target["namespace"]),
            name: text(&target["name"]),
            code: event["responseStatus"]["code"].as_u64().unwrap_or(0) as u16,
            uri: text(&event["requestURI"]),
        })
    }
}
