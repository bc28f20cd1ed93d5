//! Converts a CronJob between `v1`, whose schedule is a string, and `v2`, whose schedule has five fields.
//!
//! Any schedule converts, also a wrong one, and a round trip from either version gives the same object.
//! Where the other version cannot hold a schedule as it was written, the annotation [`SPELLING`] does.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use tholepin_sdk::prelude::*;

use crate::schedule::{self, FIELDS};

pub const SPELLING: &str = "examples.tholepin.dev/schedule-spelling";

/// An object whose values stay text. That is quick, and keeps the fields that this plugin does not know.
type Fields = BTreeMap<String, Box<RawValue>>;

/// The part of `metadata` that a conversion decides.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Tags {
    #[serde(skip_serializing_if = "Option::is_none")]
    labels: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    annotations: BTreeMap<String, String>,
}

/// A schedule, with the annotation of its object. As JSON, it is also the value of that annotation.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Spelling {
    schedule: Value,
    /// In an annotation, this is the stale one that it replaced, which a round trip must bring back too.
    #[serde(skip_serializing_if = "Option::is_none")]
    annotation: Option<String>,
}

impl Spelling {
    fn text(&self) -> String {
        serde_json::to_string(self).expect("it holds only JSON")
    }
}

#[derive(Clone, Copy)]
enum Direction {
    ToV1,
    ToV2,
}

pub fn to_v1(cron_job: Fields) -> Result<Fields> {
    convert_object(cron_job, Direction::ToV1)
}

pub fn to_v2(cron_job: Fields) -> Result<Fields> {
    convert_object(cron_job, Direction::ToV2)
}

/// What a `v1` object still needs of its annotation. Storing only that keeps the annotation from growing.
pub fn without_stale(schedule: &Value, annotation: &str) -> Option<String> {
    let in_v2 = Direction::ToV2.restore(schedule, annotation)?;
    Direction::ToV1.convert(&Spelling { annotation: None, ..in_v2 }).annotation
}

fn convert_object(mut cron_job: Fields, direction: Direction) -> Result<Fields> {
    // Unless the result has `metadata`, the host keeps it as it is.
    let mut tags: Tags = parse(cron_job.remove("metadata").as_deref())?;
    let mut spec: Fields = parse(cron_job.get("spec").map(Box::as_ref))?;
    let Some(schedule) = spec.get_mut("schedule") else { return Ok(cron_job) };

    let old = Spelling { schedule: parse(Some(schedule))?, annotation: tags.annotations.remove(SPELLING) };
    let new = direction.convert(&old);

    *schedule = to_raw_value(&new.schedule)?;
    cron_job.insert("spec".into(), to_raw_value(&spec)?);
    if new.annotation != old.annotation {
        tags.annotations.extend(new.annotation.map(|annotation| (SPELLING.into(), annotation)));
        cron_job.insert("metadata".into(), to_raw_value(&tags)?);
    }
    Ok(cron_job)
}

fn parse<T: Default + for<'a> Deserialize<'a>>(text: Option<&RawValue>) -> Result<T> {
    Ok(serde_json::from_str::<Option<T>>(text.map_or("null", RawValue::get))?.unwrap_or_default())
}

impl Direction {
    fn back(self) -> Self {
        match self {
            Self::ToV1 => Self::ToV2,
            Self::ToV2 => Self::ToV1,
        }
    }

    fn convert(self, old: &Spelling) -> Spelling {
        let annotation = old.annotation.as_deref();
        if let Some(restored) = annotation.and_then(|text| self.restore(&old.schedule, text)) {
            return restored;
        }
        let schedule = self.translate(&old.schedule);
        let comes_back = self.back().translate(&schedule) == old.schedule
            && annotation.is_none_or(|text| self.back().restore(&schedule, text).is_none());
        let annotation = if comes_back { old.annotation.clone() } else { Some(old.text()) };
        Spelling { schedule, annotation }
    }

    /// What an annotation holds, unless it is stale: it counts only if it converts to this very schedule.
    fn restore(self, schedule: &Value, annotation: &str) -> Option<Spelling> {
        // As this plugin writes them, the escapes double with each level, which bounds the recursion.
        let kept =
            serde_json::from_str::<Spelling>(annotation).ok().filter(|kept| kept.text() == annotation)?;
        let converted = self.back().convert(&kept);
        (converted.schedule == *schedule && converted.annotation.as_deref() == Some(annotation))
            .then_some(kept)
    }

    fn translate(self, schedule: &Value) -> Value {
        match self {
            Self::ToV1 => join(schedule),
            Self::ToV2 => split(schedule),
        }
    }
}

/// A schedule without five fields goes whole into `minute`, where its reader can see what is wrong.
fn split(schedule: &Value) -> Value {
    match schedule.as_str().and_then(schedule::fields) {
        Some(fields) => FIELDS.into_iter().zip(fields).collect(),
        None => json!({"minute": schedule}),
    }
}

/// A field that is not one word is quoted, which makes the schedule wrong. Otherwise an empty minute and
/// the hour `1 2` would pass as another schedule.
fn join(schedule: &Value) -> Value {
    let fields = FIELDS.map(|name| match &schedule[name] {
        Value::Null => "*".to_owned(),
        Value::String(word) if !word.is_empty() && !word.contains(char::is_whitespace) => word.clone(),
        other => other.to_string().replace(char::is_whitespace, "_"),
    });
    fields.join(" ").into()
}
