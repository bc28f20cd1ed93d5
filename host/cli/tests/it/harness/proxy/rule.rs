//! Faults for chosen requests. The oldest rule that matches a request, and is not used up, gets it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::call::{Call, Pattern};
use crate::harness::wait::eventually;

#[derive(Clone, Debug)]
pub(super) enum Fault {
    Answer { code: u16, body: Value, retry_after: Option<u32> },
    AnswerAsProxy { code: u16, media_type: &'static str, body: String },
    RemoveHeader(&'static str),
    Disconnect,
    Delay(Duration),
    Hold,
    HoldReply,
    LoseReply,
    CommitLate,
    PageSize(usize),
}

/// The rules of one proxy.
#[derive(Default)]
pub(super) struct Rules {
    armed: Mutex<Vec<Arc<Armed>>>,
    /// Cancelled when the proxy is dropped, which releases every rule.
    pub closed: CancellationToken,
}

impl Rules {
    /// The rule that takes the request, if any does.
    pub fn claim(&self, call: &Call) -> Option<Arc<Armed>> {
        self.armed.lock().iter().find(|rule| rule.claim(call)).cloned()
    }
}

pub(super) struct Armed {
    choice: Choice,
    pub fault: Fault,
    pub released: CancellationToken,
    matched: AtomicUsize,
    hits: Mutex<Vec<Call>>,
    forwarded: AtomicUsize,
}

struct Choice {
    pattern: Pattern,
    skip: usize,
    times: usize,
}

impl Armed {
    /// Whether this rule takes the request.
    fn claim(&self, call: &Call) -> bool {
        let Choice { pattern, skip, times } = &self.choice;
        if self.released.is_cancelled() || !pattern.matches(call) {
            return false;
        }
        let earlier = self.matched.fetch_add(1, Ordering::SeqCst);
        let is_hit = earlier >= *skip && earlier - skip < *times;
        if is_hit {
            self.hits.lock().push(call.clone());
        }
        is_hit
    }

    pub fn note_forwarded(&self) {
        self.forwarded.fetch_add(1, Ordering::SeqCst);
    }
}

/// Requests that are being chosen. One of the methods that give a [`Rule`] arms the fault.
#[must_use]
pub struct Requests<'a> {
    rules: &'a Rules,
    choice: Choice,
}

impl<'a> Requests<'a> {
    pub(super) fn new(rules: &'a Rules, pattern: Pattern) -> Self {
        Self { rules, choice: Choice { pattern, skip: 0, times: usize::MAX } }
    }

    pub fn named(mut self, name: &str) -> Self {
        self.choice.pattern.name = Some(name.to_owned());
        self
    }

    /// Only those whose path or query has this text.
    pub fn containing(mut self, text: &str) -> Self {
        self.choice.pattern.uri_part = text.to_owned();
        self
    }

    /// Lets the first `count` pass.
    pub fn after(mut self, count: usize) -> Self {
        self.choice.skip = count;
        self
    }

    /// Only this many. The default is all, until the rule is released.
    pub fn times(mut self, count: usize) -> Self {
        self.choice.times = count;
        self
    }

    pub fn once(self) -> Self {
        self.times(1)
    }

    /// Answers with a Status of this code. The server sees nothing.
    pub fn answer(self, code: u16) -> Rule {
        self.answer_with(code, status(code))
    }

    pub fn answer_with(self, code: u16, body: Value) -> Rule {
        self.arm(Fault::Answer { code, body, retry_after: None })
    }

    /// Answers as a foreign proxy would: with a web page, and none of the API server's headers.
    pub fn answer_as_proxy(self, code: u16) -> Rule {
        let body = format!("<html><body><h1>{code}</h1></body></html>\n");
        self.arm(Fault::AnswerAsProxy { code, media_type: "text/html", body })
    }

    /// The same, for a foreign proxy that speaks JSON.
    pub fn answer_as_proxy_with(self, code: u16, body: Value) -> Rule {
        self.arm(Fault::AnswerAsProxy { code, media_type: "application/json", body: body.to_string() })
    }

    /// Passes the server's answer on without this header.
    pub fn remove_header(self, name: &'static str) -> Rule {
        self.arm(Fault::RemoveHeader(name))
    }

    /// Answers 429 with `Retry-After`.
    pub fn throttle(self, seconds: u32) -> Rule {
        let mut body = status(429);
        body["details"] = json!({"retryAfterSeconds": seconds});
        self.arm(Fault::Answer { code: 429, body, retry_after: Some(seconds) })
    }

    /// Closes the connection. The server sees nothing.
    pub fn disconnect(self) -> Rule {
        self.arm(Fault::Disconnect)
    }

    pub fn delay(self, delay: Duration) -> Rule {
        self.arm(Fault::Delay(delay))
    }

    /// Keeps the request from the server until the rule is released, even if its sender has died.
    pub fn hold(self) -> Rule {
        self.arm(Fault::Hold)
    }

    /// Lets the server act, and keeps its reply until the rule is released.
    pub fn hold_reply(self) -> Rule {
        self.arm(Fault::HoldReply)
    }

    /// Lets the server act, and closes the connection in place of the reply.
    pub fn lose_reply(self) -> Rule {
        self.arm(Fault::LoseReply)
    }

    /// Answers 504 at once, and gives the request to the server when the rule is released.
    pub fn commit_late(self) -> Rule {
        self.arm(Fault::CommitLate)
    }

    /// Lowers a list's `limit`, so that a few objects make several pages.
    pub fn page_size(self, size: usize) -> Rule {
        self.arm(Fault::PageSize(size))
    }

    fn arm(self, fault: Fault) -> Rule {
        let armed = Arc::new(Armed {
            choice: self.choice,
            fault,
            released: self.rules.closed.child_token(),
            matched: AtomicUsize::new(0),
            hits: Mutex::default(),
            forwarded: AtomicUsize::new(0),
        });
        self.rules.armed.lock().push(armed.clone());
        Rule(armed)
    }
}

/// An armed fault. It lasts until it is released or used up, whether or not this handle is kept.
pub struct Rule(Arc<Armed>);

impl Rule {
    /// The requests that it has taken.
    pub fn hits(&self) -> Vec<Call> {
        self.0.hits.lock().clone()
    }

    #[track_caller]
    pub fn wait_for_hit(&self) -> Call {
        self.wait_for_hits(1).swap_remove(0)
    }

    #[track_caller]
    pub fn wait_for_hits(&self, count: usize) -> Vec<Call> {
        let what = format!("{count} requests like {:?}", self.0.choice.pattern);
        eventually(&what, || Some(self.hits()).filter(|hits| hits.len() >= count))
    }

    /// Waits until the server has answered a request that this rule took.
    #[track_caller]
    pub fn wait_until_served(&self) {
        eventually("the server to answer the request", || self.0.forwarded.load(Ordering::SeqCst) > 0);
    }

    /// Ends the fault, and lets go of what it holds.
    pub fn release(&self) {
        self.0.released.cancel();
    }
}

/// A failure as the API server words it.
pub(super) fn status(code: u16) -> Value {
    let reason = match code {
        401 => "Unauthorized",
        403 => "Forbidden",
        404 => "NotFound",
        409 => "Conflict",
        410 => "Expired",
        422 => "Invalid",
        429 => "TooManyRequests",
        503 => "ServiceUnavailable",
        504 => "Timeout",
        _ => "InternalError",
    };
    let message = format!("the proxy injected {reason}");
    json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "reason": reason, "message": message})
}
