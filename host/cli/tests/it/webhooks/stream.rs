//! A stream of writes that each need a mutating, a validating and a conversion webhook.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::Duration;

use parking_lot::Mutex;

use super::widgets::Widgets;
use crate::harness::*;

/// The pause between rounds, which leaves the processor to the hosts.
const PACE: Duration = Duration::from_millis(250);

/// It writes until it is dropped.
pub struct Stream {
    shared: Arc<Shared>,
    writer: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct Shared {
    is_stopped: AtomicBool,
    /// For each round, the stamp of its Widget, or what went wrong.
    rounds: Mutex<Vec<Result<String, String>>>,
}

impl Stream {
    /// Begins once the webhooks are served.
    #[track_caller]
    pub fn start(widgets: &Widgets) -> Self {
        widgets.wait_until_served();
        let shared = Arc::<Shared>::default();
        let (widgets, log) = (widgets.clone(), shared.clone());
        let writer = std::thread::spawn(move || {
            for length in (1..).take_while(|_| !log.is_stopped.load(Ordering::SeqCst)) {
                let result = round(&widgets, length);
                log.rounds.lock().push(result.map_err(|why| format!("{}: {why}", jiff::Timestamp::now())));
                std::thread::sleep(PACE);
            }
        });
        let stream = Self { shared, writer: Some(writer) };
        stream.assert_unbroken("the start");
        stream
    }

    /// Waits for a round that began after this call, asserts that none has gone wrong so far, and gives
    /// the last stamp.
    #[track_caller]
    pub fn assert_unbroken(&self, after: &str) -> String {
        let begun = self.shared.rounds.lock().len() + 1;
        eventually("more writes", || self.shared.rounds.lock().len() > begun);
        let rounds = self.shared.rounds.lock().clone();
        let wrong: Vec<_> = rounds.iter().filter_map(|round| round.as_ref().err()).collect();
        assert!(wrong.is_empty(), "after {after}, of {} rounds these went wrong: {wrong:#?}", rounds.len());
        rounds.into_iter().next_back().unwrap().unwrap()
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.shared.is_stopped.store(true, Ordering::SeqCst);
        self.writer.take().map(JoinHandle::join);
    }
}

/// A good Widget is stored with its stamp, and a bad one is denied.
fn round(widgets: &Widgets, length: i64) -> Result<String, String> {
    let (world, name) = (&widgets.world, format!("w{length}"));
    let made = world.try_create(&widgets.widget(&name, length)).map_err(|refusal| refusal.message)?;
    let stored =
        world.send("GET", &world.path(widgets.v1, &name), None).map_err(|refusal| refusal.message)?;
    let stamp = made["spec"]["stamp"].as_str().ok_or_else(|| format!("not mutated: {made}"))?;
    if stored["spec"] != json!({"size": length, "stamp": stamp}) {
        return Err(format!("not converted: {stored}"));
    }
    world.send("DELETE", &world.path(widgets.v1, &name), None).map_err(|refusal| refusal.message)?;
    match world.try_create(&widgets.widget("bad", -length)) {
        Err(Refusal { code: 422, .. }) => Ok(stamp.to_owned()),
        other => Err(format!("not denied: {other:?}")),
    }
}
