use chrono::{DateTime, Utc};

use crate::schedule::Schedule;

fn time(text: &str) -> DateTime<Utc> {
    format!("{text}Z").parse().unwrap()
}

#[test]
fn times_are_those_of_standard_cron() {
    // A Thursday.
    let now = time("2026-01-01T10:20:00.500");
    for (schedule, latest, next) in [
        ("* * * * *", "2026-01-01T10:20", "2026-01-01T10:21"),
        ("5/30 * * * *", "2026-01-01T10:05", "2026-01-01T10:35"),
        (" 0  9-17/4 * * ? ", "2026-01-01T09:00", "2026-01-01T13:00"),
        ("0 0 * * 0", "2025-12-28T00:00", "2026-01-04T00:00"),
        ("0 0 * * 7", "2025-12-28T00:00", "2026-01-04T00:00"),
        ("@weekly", "2025-12-28T00:00", "2026-01-04T00:00"),
        ("0 0 * feb MON-FRI", "2025-02-28T00:00", "2026-02-02T00:00"),
        // Where both days are given, either is enough.
        ("0 0 30 * 5", "2025-12-30T00:00", "2026-01-02T00:00"),
        ("0 0 29 2 *", "2024-02-29T00:00", "2028-02-29T00:00"),
    ] {
        let parsed = Schedule::parse(schedule).unwrap();
        let expected = [latest, next].map(|minute| Some(time(&format!("{minute}:00"))));
        assert_eq!([parsed.latest(now), parsed.next(now)], expected, "{schedule}");
    }
}

#[test]
fn day_that_does_not_exist_never_comes() {
    let (schedule, now) = (Schedule::parse("0 0 30 2 *").unwrap(), time("2026-01-01T00:00:00"));
    assert_eq!([schedule.latest(now), schedule.next(now)], [None, None]);
}

#[test]
fn mistake_is_named() {
    for (schedule, start) in [
        ("", "must have five fields"),
        ("* * * * * *", "must have five fields"),
        ("@every 1h", "must have five fields"),
        ("60 * * * *", "cannot use 60 as the minute: "),
        ("*/0 * * * *", "cannot use */0 as the minute: "),
        ("* 5-1 * * *", "cannot use 5-1 as the hour: "),
        ("* * 0 * *", "cannot use 0 as the dayOfMonth: "),
        ("* * * Mä *", "cannot use Mä as the month: "),
        ("* * * * 1,", "cannot use 1, as the dayOfWeek: "),
    ] {
        let message = Schedule::parse(schedule).err().unwrap();
        assert!(message.starts_with(start), "{schedule}: {message}");
    }
}
