//! Lets the objects of a list share a text that each repeats from the one before, such as its namespace.

use std::cell::RefCell;
use std::sync::Arc;

/// The text that this thread has met last in one place of an object.
#[derive(Default)]
pub(super) struct Repeated(RefCell<Arc<str>>);

impl Repeated {
    pub fn share(&self, text: &str) -> Arc<str> {
        let mut last = self.0.borrow_mut();
        if **last != *text {
            *last = text.into();
        }
        last.clone()
    }
}
