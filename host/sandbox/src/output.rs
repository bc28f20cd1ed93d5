//! What a guest logs and prints, as a bounded list of lines. However much it writes, a call keeps a
//! fixed amount, and always the lines that would explain a crash.

use std::collections::VecDeque;

use tholepin_model::spec::LogLevel;

use crate::limits::{LINE_BYTES, LOG_BYTES, LOG_LINES, quantity};

/// One line from a plugin. It may hold line breaks and tabs, and no other control character.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogLine {
    /// As the plugin gave it; `Info` for standard output and `Warn` for standard error.
    pub level: LogLevel,
    /// Without a final line break.
    pub text: String,
}

#[derive(Clone, Copy)]
pub(crate) enum Stream {
    Stdout,
    Stderr,
}

#[derive(Default)]
pub(crate) struct Output {
    lines: Vec<LogLine>,
    bytes: usize,
    dropped: u64,
    /// The unfinished line of each [`Stream`].
    pending: [Vec<u8>; 2],
    last_words: LastWords,
}

impl Output {
    pub(crate) fn log(&mut self, level: LogLevel, text: &str) {
        if self.lines.len() >= LOG_LINES || self.bytes >= LOG_BYTES {
            self.dropped += 1;
            return;
        }
        let text = clip(text, LINE_BYTES);
        self.bytes += text.len();
        self.lines.push(LogLine { level, text });
    }

    pub(crate) fn write(&mut self, stream: Stream, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            let pending = &mut self.pending[stream as usize];
            // A little over, so that `clip` marks the cut.
            let room = (LINE_BYTES + 4).saturating_sub(pending.len());
            pending.extend_from_slice(&piece[..piece.len().min(room)]);
            if piece.ends_with(b"\n") {
                self.end_line(stream);
            }
        }
    }

    fn end_line(&mut self, stream: Stream) {
        let line = std::mem::take(&mut self.pending[stream as usize]);
        let line = String::from_utf8_lossy(&line);
        match (line.trim_end(), stream) {
            ("", _) => {}
            (line, Stream::Stdout) => self.log(LogLevel::Info, line),
            (line, Stream::Stderr) => {
                self.last_words.hear(line);
                self.log(LogLevel::Warn, line);
            }
        }
    }

    /// The lines, and what standard error says about a crash, if there was one.
    pub(crate) fn finish(mut self) -> (Vec<LogLine>, String) {
        self.end_line(Stream::Stdout);
        self.end_line(Stream::Stderr);
        if self.dropped > 0 {
            let text = format!(
                "dropped {} more lines: the log limit of one call is {LOG_LINES} lines or {}",
                self.dropped,
                quantity(LOG_BYTES as u64)
            );
            self.lines.push(LogLine { level: LogLevel::Warn, text });
        }
        (self.lines, Vec::from(self.last_words.lines).join("; "))
    }
}

/// The last lines of standard error or, once a language runtime has printed a fatal error, that error.
#[derive(Default)]
struct LastWords {
    lines: VecDeque<String>,
    expecting: Expecting,
}

#[derive(Default, PartialEq)]
enum Expecting {
    #[default]
    Anything,
    /// Go follows the cause with every goroutine's stack.
    GoFrame,
    /// Rust puts the message on the line after the place.
    RustMessage,
    Nothing,
}

impl LastWords {
    fn hear(&mut self, line: &str) {
        let (keep, next) = match self.expecting {
            Expecting::GoFrame => {
                let authors = line.starts_with('\t') && line.contains(".go:") && !line.contains("runtime/");
                let Some(place) = line.split(" +0x").next().filter(|_| authors) else { return };
                (place, Expecting::Nothing)
            }
            Expecting::RustMessage => (line, Expecting::Nothing),
            _ if line.starts_with("panic: ") || line.starts_with("fatal error: ") => {
                self.lines.clear();
                (line, Expecting::GoFrame)
            }
            _ if line.starts_with("thread '") && line.contains(" panicked at ") => {
                self.lines.clear();
                (line.trim_end_matches(':'), Expecting::RustMessage)
            }
            Expecting::Anything => (line, Expecting::Anything),
            Expecting::Nothing => return,
        };
        if self.lines.len() == 3 {
            self.lines.pop_front();
        }
        self.lines.push_back(clip(keep.trim(), 300));
        self.expecting = next;
    }
}

/// About `limit` bytes of a guest's text, with nothing in it that would steer a terminal.
pub(crate) fn clip(text: &str, limit: usize) -> String {
    let mut clipped = String::with_capacity(text.len().min(limit));
    for character in text.trim_end_matches(['\r', '\n']).chars() {
        if clipped.len() >= limit {
            clipped.push('…');
            break;
        } else if character.is_control() && !matches!(character, '\n' | '\t') {
            clipped.extend(character.escape_default());
        } else {
            clipped.push(character);
        }
    }
    clipped
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stderr(text: &str) -> (Vec<LogLine>, String) {
        let mut output = Output::default();
        // Byte by byte, as Go's runtime nearly does.
        text.as_bytes().chunks(1).for_each(|byte| output.write(Stream::Stderr, byte));
        output.finish()
    }

    #[test]
    fn writes_are_joined_into_lines_and_an_unfinished_one_is_kept() {
        let (lines, _) = stderr("grüß\r\n\n\x1b[2Jlast");
        let texts: Vec<_> = lines.iter().map(|line| line.text.as_str()).collect();
        assert_eq!(texts, ["grüß", "\\u{1b}[2Jlast"]);
    }

    #[test]
    fn endless_line_is_cut() {
        let (lines, _) = stderr(&"é".repeat(LINE_BYTES));
        assert_eq!(lines[0].text, "é".repeat(LINE_BYTES / 2) + "…");
    }

    #[test]
    fn go_fatal_error_is_found_after_a_flood_and_before_its_stacks() {
        let dump = "fatal error: all goroutines are asleep - deadlock!\n\ngoroutine 1 [select]:\n\
                    runtime.gopark()\n\t/go/src/runtime/proc.go:435 +0x22\n\
                    main.reconcile()\n\t/src/main.go:12 +0x2\nmain.other()\n\t/src/main.go:40 +0x2\n";
        let (lines, words) = stderr(&("noise\n".repeat(1000) + dump));
        assert_eq!(words, "fatal error: all goroutines are asleep - deadlock!; /src/main.go:12");
        assert_eq!(lines.len(), LOG_LINES + 1);
    }

    #[test]
    fn rust_panic_keeps_its_place_and_message() {
        let (_, words) = stderr("thread 'main' (1) panicked at src/lib.rs:3:5:\nboom\nnote: run with\n");
        assert_eq!(words, "thread 'main' (1) panicked at src/lib.rs:3:5; boom");
    }

    #[test]
    fn without_an_announcement_the_last_lines_are_kept() {
        assert_eq!(stderr("a\nb\nc\nd\n").1, "b; c; d");
    }
}
