//! The status of one plugin in this host.

use std::fmt;
use std::sync::Arc;

use tholepin_model::inputs::LastFailure;
use tholepin_model::names::RECONCILE_AT_ANNOTATION;
use tholepin_model::object::Kind;
use tholepin_model::singleton;
use tholepin_runtime::controller::ControllerStates;
use tholepin_runtime::live::Wait;
use tholepin_runtime::plugin::PreparedPlugin;

use super::gate::Verdict;
use crate::desired::Revision;
use crate::history::{History, Phase, Stage};
use crate::record::Record;
use crate::webhooks::Unregistered;

/// What keeps a plugin's desired version from running.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Problem {
    /// The desired version failed to load.
    NotLoaded { why: String, needs_person: bool },
    /// A kind that it needs cannot be read.
    Waiting(Wait),
    /// The gate holds the desired version.
    Held(Verdict),
    /// The desired version has only this share of the objects, until this time at least.
    Canary { percent: u8, until: jiff::Timestamp },
    /// The desired version has been taken back.
    Undone(Stage),
    /// The version runs, and its webhooks could not be registered.
    Unregistered(Unregistered),
}

impl Problem {
    /// Whether it lasts until a person acts, which is what kstatus means by Stalled.
    pub fn needs_person(&self) -> bool {
        match self {
            Problem::NotLoaded { needs_person, .. } => *needs_person,
            Problem::Waiting(wait) => wait.needs_person(),
            Problem::Held(verdict) => !verdict.transient,
            Problem::Canary { .. } => false,
            Problem::Undone(_) => true,
            Problem::Unregistered(problem) => problem.needs_person,
        }
    }

    /// The problem as a one-word reason.
    pub fn reason(&self) -> &'static str {
        match self {
            Problem::NotLoaded { .. } => "NotLoaded",
            Problem::Waiting(_) => "Waiting",
            Problem::Held(_) => "Held",
            Problem::Canary { .. } => "Canary",
            Problem::Undone(Stage { phase: Phase::RolledBack, .. }) => "RolledBack",
            Problem::Undone(_) => "CanaryFailed",
            Problem::Unregistered(_) => "WebhooksNotRegistered",
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Problem::NotLoaded { why, .. } => f.write_str(why),
            Problem::Waiting(wait) => wait.fmt(f),
            Problem::Held(verdict) => verdict.fmt(f),
            Problem::Canary { percent, until } => {
                write!(
                    f,
                    "the new version has {percent}% of the objects, and takes all after {until:.0} if it does no harm"
                )
            }
            Problem::Undone(stage) => {
                match (stage.phase, &stage.failure) {
                    (Phase::RolledBack, _) => f.write_str("the specified version was rolled back")?,
                    (_, Some(failure)) => {
                        write!(f, "the new version was undone, because it failed on {failure}")?
                    }
                    _ => f.write_str("the new version was undone, because it failed as a canary")?,
                }
                write!(
                    f,
                    "; specify another, or change the annotation {RECONCILE_AT_ANNOTATION} to try it again"
                )
            }
            Problem::Unregistered(problem) => f.write_str(&problem.why),
        }
    }
}

/// The status of one plugin in this host.
#[derive(Clone, Default)]
pub struct Status {
    /// Its first rollout has a result: the plugin runs, or has a problem.
    pub settled: bool,
    /// It was removed from its source, and has stopped.
    pub removed: bool,
    /// This host is a standby, and could not take over from a leader that runs the plugin.
    pub lags_leader: bool,
    /// Its spec asks it to reconcile nothing.
    pub suspended: bool,
    /// The revision that `problem` is about.
    pub revision: Option<Revision>,
    /// What is wrong.
    pub problem: Option<Problem>,
    /// The version that runs.
    pub running: Option<PreparedPlugin>,
    /// The version that runs, or that would if it could.
    pub last_good: Option<Record>,
    /// Its earlier versions, and the stage of the desired one.
    pub history: History,
    /// Which version is desired, once its module has been obtained.
    pub desired_version: Option<String>,
    /// The state of each of its controllers.
    pub controller_states: Arc<ControllerStates>,
}

impl Status {
    /// The digest of the module that runs.
    pub fn digest(&self) -> Option<&str> {
        self.running.as_ref().map(|running| running.plugin.digest.as_str())
    }

    /// The reference by digest of the module that runs, if that came from a registry.
    pub fn reference(&self) -> Option<&str> {
        let record = self.last_good.as_ref().filter(|record| self.digest() == Some(&record.digest))?;
        record.pin.as_ref().map(|pin| pin.reference.as_str())
    }

    /// The kinds that it reconciles.
    pub fn kinds(&self) -> Vec<Kind> {
        let views = self.running.iter().flat_map(|running| running.views.all());
        let served = views.filter(|view| view.left_out().is_none()).map(|view| view.config.kind().clone());
        served.filter(|kind| *kind != singleton::kind()).collect()
    }

    /// What the operator should know, although it does not keep the plugin from running.
    pub fn warnings(&self) -> Vec<String> {
        self.running.as_ref().map(PreparedPlugin::warnings).unwrap_or_default()
    }

    /// The reason and the message for what keeps a plugin that runs from doing its work, if anything does.
    pub fn obstacle(&self) -> Option<(&'static str, String)> {
        let plugin = &self.running.as_ref()?.plugin;
        let conflict = || plugin.telemetry.conflicts.of(&plugin.name).map(|why| ("Conflict", why));
        self.forbidden().map(|why| ("Forbidden", why)).or_else(conflict)
    }

    /// The first failing object whose write was refused for lack of an RBAC permission, with the refusal.
    fn forbidden(&self) -> Option<String> {
        /// How many failing objects of each kind are searched.
        const SEARCHED: usize = 64;
        let lacks_right =
            |failure: &LastFailure| failure.code == Some(403) && failure.message.contains("forbidden: User");
        let (object, failure) =
            self.failing(SEARCHED).1.into_iter().find(|(_, failure)| lacks_right(failure))?;
        Some(format!("{object}: {}", failure.message))
    }

    /// How many objects are failing, and the first `most` of each kind, each by its kind and key.
    pub fn failing(&self, most: usize) -> (usize, Vec<(String, LastFailure)>) {
        let (mut count, mut first) = (0, Vec::new());
        for state in self.controller_states.all() {
            let (all, some) = state.failing(most);
            count += all;
            first.extend(some.into_iter().map(|(key, failure)| (format!("{} {key}", state.kind), failure)));
        }
        (count, first)
    }
}
