//! Notices when a module's burst of calls is over. Each call that ran at the same time left pages in its slot
//! of the pool, and only unmapping the module gives those back.

use std::sync::Arc;

/// The slots of this many calls are not worth mapping a module again.
const FEW_CALLS: usize = 8;

/// Counts as a call under way until it is dropped.
pub(crate) type Running = Arc<()>;

#[derive(Default)]
pub(crate) struct Burst {
    running: Running,
    /// The most calls at once since the last burst ended.
    peak: usize,
    /// The same since the last check.
    recent: usize,
}

impl Burst {
    pub(crate) fn begin_call(&mut self) -> Running {
        self.recent = self.recent.max(Arc::strong_count(&self.running));
        self.peak = self.peak.max(self.recent);
        Arc::clone(&self.running)
    }

    /// Whether the calls since the last check needed at most a quarter of the slots that earlier ones took.
    pub(crate) fn has_ended(&mut self) -> bool {
        let recent = std::mem::replace(&mut self.recent, Arc::strong_count(&self.running) - 1);
        let has_ended = self.peak > FEW_CALLS && recent <= self.peak / 4;
        if has_ended {
            self.peak = self.recent;
        }
        has_ended
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn calls(burst: &mut Burst, count: usize) -> Vec<Running> {
        (0..count).map(|_| burst.begin_call()).collect()
    }

    #[test]
    fn it_ends_once_at_the_first_check_with_few_calls() {
        let mut burst = Burst::default();
        let ends = [40, 40, 11, 10, 10, 8].map(|count| {
            drop(calls(&mut burst, count));
            burst.has_ended()
        });
        assert_eq!(ends, [false, false, false, true, false, false]);
    }

    #[test]
    fn calls_that_still_run_keep_it_going() {
        let mut burst = Burst::default();
        let running = calls(&mut burst, 40);
        assert!(!burst.has_ended() && !burst.has_ended());
        drop(running);
        assert!(!burst.has_ended() && burst.has_ended());
    }

    #[test]
    fn a_few_calls_are_no_burst() {
        let mut burst = Burst::default();
        drop(calls(&mut burst, FEW_CALLS));
        assert!(!burst.has_ended() && !burst.has_ended());
    }
}
