//! What a host has written to stderr, over all of its starts.

use std::io::{BufRead, BufReader, Read};
use std::sync::Arc;
use std::thread::JoinHandle;

use parking_lot::Mutex;
use serde_json::{Value, json};

#[derive(Clone, Default)]
pub(super) struct Log(Arc<Mutex<Vec<(String, Value)>>>);

impl Log {
    /// Collects lines until the stream ends.
    pub fn follow(&self, stream: impl Read + Send + 'static) -> JoinHandle<()> {
        let log = self.clone();
        std::thread::spawn(move || {
            for line in BufReader::new(stream).split(b'\n').map_while(Result::ok) {
                let text = String::from_utf8_lossy(&line).into_owned();
                let fields = serde_json::from_str(&text).ok().filter(Value::is_object);
                let fields = fields.unwrap_or_else(|| json!({"message": text}));
                log.0.lock().push((text, fields));
            }
        })
    }

    pub fn len(&self) -> usize {
        self.0.lock().len()
    }

    /// The lines from this one on. One that is not JSON has just a `message`.
    pub fn lines(&self, from: usize) -> Vec<Value> {
        self.0.lock()[from..].iter().map(|(_, fields)| fields.clone()).collect()
    }

    pub fn text(&self, from: usize) -> String {
        self.0.lock()[from..].iter().map(|(text, _)| format!("{text}\n")).collect()
    }
}
