//! Faults for watch streams. Events keep their order, and are lost only when their stream ends.

use std::io;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use futures::channel::mpsc;
use futures::{StreamExt, TryStreamExt};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::rule::status;
use crate::harness::loopback::Body;
use crate::harness::wait::eventually;

#[derive(Clone, Copy, Default)]
pub(super) struct Flow {
    delay: Duration,
    held: bool,
    stalled: bool,
    end: Option<End>,
}

#[derive(Clone, Copy)]
enum End {
    Cut,
    Expired,
}

type Change = Box<dyn Fn(&mut Flow) + Send + Sync>;
type Events = mpsc::UnboundedSender<io::Result<Bytes>>;

#[derive(Default)]
pub(super) struct Streams {
    open: Vec<(String, watch::Sender<Flow>)>,
    /// Changes, oldest first, that also hold for the streams of a resource that open later.
    permanent_changes: Vec<(String, Change)>,
}

fn covers(chosen: &str, resource: &str) -> bool {
    chosen == "*" || chosen == resource
}

/// The watches of one resource, or of all.
pub struct Watches<'a> {
    pub(super) streams: &'a Mutex<Streams>,
    pub(super) resource: String,
}

impl Watches<'_> {
    /// From now on, each event arrives this much later.
    pub fn delay(&self, delay: Duration) {
        self.change_all(move |flow| flow.delay = delay);
    }

    /// Keeps events back, on later watches too, until [`Watches::release`].
    pub fn hold(&self) {
        self.change_all(|flow| flow.held = true);
    }

    pub fn release(&self) {
        self.change_all(|flow| flow.held = false);
    }

    /// Breaks the open watches' connections. Events that were held are lost.
    #[track_caller]
    pub fn cut(&self) {
        self.change_open(|flow| flow.end = Some(End::Cut));
    }

    /// Ends the open watches with a 410 in the stream. Events that were held are lost.
    #[track_caller]
    pub fn expire(&self) {
        self.change_open(|flow| flow.end = Some(End::Expired));
    }

    /// The open watches stay open and never speak again. Later ones work.
    #[track_caller]
    pub fn stall(&self) {
        self.change_open(|flow| flow.stalled = true);
    }

    /// The watches that are open now, perhaps none.
    pub fn now(&self) -> Open {
        Open(self.open())
    }

    /// How many are open.
    pub fn count(&self) -> usize {
        self.open().len()
    }

    fn open(&self) -> Vec<watch::Sender<Flow>> {
        let mut streams = self.streams.lock();
        streams.open.retain(|(_, flow)| !flow.is_closed() && flow.borrow().end.is_none());
        let chosen = streams.open.iter().filter(|(resource, _)| covers(&self.resource, resource));
        chosen.map(|(_, flow)| flow.clone()).collect()
    }

    /// Waits for a watch first, so that the fault cannot miss.
    #[track_caller]
    fn change_open(&self, change: impl Fn(&mut Flow)) {
        let what = format!("a watch of {}", self.resource);
        for flow in eventually(&what, || Some(self.open()).filter(|open| !open.is_empty())) {
            flow.send_modify(&change);
        }
    }

    fn change_all(&self, change: impl Fn(&mut Flow) + Copy + Send + Sync + 'static) {
        self.streams.lock().permanent_changes.push((self.resource.clone(), Box::new(change)));
        for flow in self.open() {
            flow.send_modify(change);
        }
    }
}

/// Some watches, for faults that wait for none and leave later ones alone. Each method gives the
/// number that were still open.
pub struct Open(Vec<watch::Sender<Flow>>);

impl Open {
    pub fn cut(&self) -> usize {
        self.change(|flow| flow.end = Some(End::Cut))
    }

    pub fn expire(&self) -> usize {
        self.change(|flow| flow.end = Some(End::Expired))
    }

    pub fn stall(&self) -> usize {
        self.change(|flow| flow.stalled = true)
    }

    /// Ends a stall, with the events that it kept back.
    pub fn resume(&self) -> usize {
        self.change(|flow| flow.stalled = false)
    }

    fn change(&self, change: impl Fn(&mut Flow)) -> usize {
        let open = self.0.iter().filter(|flow| !flow.is_closed() && flow.borrow().end.is_none());
        open.map(|flow| flow.send_modify(&change)).count()
    }
}

impl Streams {
    /// The body that the host gets for a watch that the server has accepted.
    pub fn relay(&mut self, resource: &str, upstream: reqwest::Response) -> Body {
        let mut flow = Flow::default();
        for (_, change) in self.permanent_changes.iter().filter(|(chosen, _)| covers(chosen, resource)) {
            change(&mut flow);
        }
        let (control, flow) = watch::channel(flow);
        self.open.push((resource.to_owned(), control));

        let (events, body) = mpsc::unbounded();
        // The body owns the task, so the watch ends upstream when the host hangs up.
        let task = AbortOnDropHandle::new(tokio::spawn(pass_on(upstream, flow, events)));
        let frames = body.map_ok(move |event| {
            let _owned = &task;
            Frame::data(event)
        });
        StreamBody::new(frames).boxed_unsync()
    }
}

async fn pass_on(upstream: reqwest::Response, flow: watch::Receiver<Flow>, events: Events) {
    let (arrivals, mut arrived) = mpsc::unbounded();
    let _reading = AbortOnDropHandle::new(tokio::spawn(read_lines(upstream, arrivals)));
    let (mut gate, mut ending) = (flow.clone(), flow);
    let deliver = async {
        loop {
            let next = arrived.next().await;
            if let Some((at, _)) = &next {
                let delay = gate.borrow().delay;
                tokio::time::sleep_until(*at + delay).await;
            }
            // The end of the stream waits at the gate too: a stalled watch must not close.
            if gate.wait_for(|flow| !flow.held && !flow.stalled && flow.end.is_none()).await.is_err() {
                // Only a stream that was told to end loses its control, and that end is sent below.
                return std::future::pending().await;
            }
            match next {
                Some((_, event)) => events.unbounded_send(event).ok(),
                None => return,
            };
        }
    };
    let end = async { ending.wait_for(|flow| flow.end.is_some()).await.ok().and_then(|flow| flow.end) };
    let last = tokio::select! {
        () = deliver => return,
        end = end => match end {
            Some(End::Expired) => Ok(format!("{}\n", json!({"type": "ERROR", "object": status(410)})).into()),
            Some(End::Cut) | None => Err(io::Error::other("the proxy cut the watch")),
        },
    };
    events.unbounded_send(last).ok();
}

async fn read_lines(
    mut upstream: reqwest::Response,
    lines: mpsc::UnboundedSender<(Instant, io::Result<Bytes>)>,
) {
    let mut buffer = BytesMut::new();
    loop {
        match upstream.chunk().await {
            Ok(Some(chunk)) => buffer.extend_from_slice(&chunk),
            Ok(None) => return,
            Err(error) => return drop(lines.unbounded_send((Instant::now(), Err(io::Error::other(error))))),
        }
        if let Some(end) = buffer.iter().rposition(|byte| *byte == b'\n') {
            lines.unbounded_send((Instant::now(), Ok(buffer.split_to(end + 1).freeze()))).ok();
        }
    }
}
