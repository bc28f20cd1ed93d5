//! A cron schedule of five fields, in UTC.

use chrono::{DateTime, SubsecRound, Utc};
use croner::parser::CronParser;
use croner::{Cron, CronError};

/// The fields in their order, by their names in `v2`.
pub const FIELDS: [&str; 5] = ["minute", "hour", "dayOfMonth", "month", "dayOfWeek"];

const RANGES: [&str; 5] = ["0 to 59", "0 to 23", "1 to 31", "1 to 12 or JAN to DEC", "0 to 7 or SUN to SAT"];

/// The five fields of a schedule, right or wrong, or none if it has another number of them.
pub fn fields(text: &str) -> Option<[&str; 5]> {
    let text = match text.trim() {
        "@yearly" | "@annually" => "0 0 1 1 *",
        "@monthly" => "0 0 1 * *",
        "@weekly" => "0 0 * * 0",
        "@daily" | "@midnight" => "0 0 * * *",
        "@hourly" => "0 * * * *",
        other => other,
    };
    text.split_whitespace().collect::<Vec<_>>().try_into().ok()
}

pub struct Schedule(Cron);

impl Schedule {
    /// The error says what to write instead.
    pub fn parse(text: &str) -> Result<Self, String> {
        let fields = fields(text).ok_or(
            "must have five fields (minute, hour, day of month, month and day of week), or be one of \
             @hourly, @daily, @midnight, @weekly, @monthly, @yearly and @annually",
        )?;
        cron(fields).map(Self).map_err(|error| blame(fields).unwrap_or_else(|| error.to_string()))
    }

    /// The last time up to `now`. The search goes backward, so it does not matter how many were missed.
    pub fn latest(&self, now: DateTime<Utc>) -> Option<DateTime<Utc>> {
        self.0.find_previous_occurrence(&now.trunc_subsecs(0), true).ok()
    }

    /// The first time after `now`, or none for a day that does not exist, such as 30 February.
    pub fn next(&self, now: DateTime<Utc>) -> Option<DateTime<Utc>> {
        self.0.find_next_occurrence(&now.trunc_subsecs(0), false).ok()
    }
}

fn cron(fields: [&str; 5]) -> Result<Cron, CronError> {
    // Kubernetes' own CronJob takes a step after a single number, as in `5/15`.
    CronParser::builder().sloppy_ranges(true).build().parse(&fields.join(" "))
}

/// The parser's errors do not name the field, so each field is tried alone.
fn blame(fields: [&str; 5]) -> Option<String> {
    let alone = |index| std::array::from_fn(|other| if other == index { fields[index] } else { "*" });
    let index = (0..fields.len()).find(|&index| cron(alone(index)).is_err())?;
    Some(format!(
        "cannot use {} as the {}: write *, or values from {}, in a list (1,3), a range (1-3) or with a step (*/2)",
        fields[index], FIELDS[index], RANGES[index]
    ))
}
