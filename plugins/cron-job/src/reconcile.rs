//! Makes a Job when its time has come, reports the Jobs, and deletes the old ones.
//!
//! No time gets two Jobs. While a Job exists its name prevents that, and after it has gone
//! `status.lastScheduleTime` does.

use std::time::{Duration, UNIX_EPOCH};

use chrono::{DateTime, Utc};
use tholepin_sdk::prelude::*;

use crate::cron_job::{ConcurrencyPolicy, CronJob, Spec, Status};
use crate::job::{self, JOB, Job, Phase};
use crate::schedule::Schedule;

/// The defaults of Kubernetes' own CronJob.
const SUCCESSFUL_JOBS_KEPT: usize = 3;
const FAILED_JOBS_KEPT: usize = 1;

/// The most finished Jobs of one phase that a plan deletes. Each of them brings the next reconcile.
const BURST: usize = 500;

pub fn reconcile(mut cron_job: CronJob, snapshot: &Snapshot, plan: &mut Plan) -> Result<()> {
    let mut jobs = snapshot.children(JOB)?;
    jobs.sort_by_cached_key(Job::scheduled_at);
    let stored = cron_job.status.take().unwrap_or_default();
    let mut status = observe(&cron_job, &jobs, &stored);

    // The status is written last, and a Job is the only other record of its run. So the Job stays until
    // a later reconcile finds the run in the status.
    let is_recorded = status.last_schedule_time == stored.last_schedule_time
        && status.last_successful_time == stored.last_successful_time;
    for job in beyond_history(&cron_job.spec, &jobs) {
        if !is_recorded {
            plan.requeue_after(Duration::ZERO);
            break;
        }
        plan.delete(JOB.named(&job.metadata.name));
    }

    // Admission refuses these mistakes, but an object can be older than the webhook.
    match (job::check_name(&cron_job.metadata.name), Schedule::parse(&cron_job.spec.schedule)) {
        (Err(fix), _) => {
            plan.condition("Ready", false).reason("InvalidName").message(format!("metadata.name: {fix}"));
        }
        (_, Err(fix)) => {
            plan.condition("Ready", false).reason("InvalidSchedule").message(format!("spec.schedule: {fix}"));
        }
        _ if cron_job.spec.suspend => {
            plan.condition("Ready", true).reason("Suspended");
        }
        (Ok(()), Ok(schedule)) => {
            let now = DateTime::UNIX_EPOCH + snapshot.now().duration_since(UNIX_EPOCH)?;
            if let Some(next) = schedule.next(now) {
                plan.requeue_after((next - now).to_std()?);
                plan.condition("Ready", true).reason("Scheduled");
            } else {
                plan.condition("Ready", true).reason("NeverScheduled").message("no date fits spec.schedule");
            }
            if let Some(time) = due(&cron_job, &schedule, &status, now, plan) {
                start(&cron_job, time, &jobs, &mut status, snapshot, plan)?;
            }
        }
    }
    plan.status(status);
    Ok(())
}

/// The status that the Jobs give. Its times never go back, since they must outlast the Jobs.
fn observe(cron_job: &CronJob, jobs: &[Job], stored: &Status) -> Status {
    let active = jobs.iter().filter(|job| job.phase() == Phase::Active);
    Status {
        active: active.map(|job| job::reference(cron_job, job.metadata.name.clone())).collect(),
        last_schedule_time: jobs.iter().filter_map(Job::scheduled_at).chain(stored.last_schedule_time).max(),
        last_successful_time: jobs
            .iter()
            .filter_map(Job::succeeded_at)
            .chain(stored.last_successful_time)
            .max(),
    }
}

/// The finished Jobs that the history limits leave no room for. `jobs` has the oldest first.
fn beyond_history<'a>(spec: &Spec, jobs: &'a [Job]) -> impl Iterator<Item = &'a Job> {
    let limits = [
        (Phase::Succeeded, spec.successful_jobs_history_limit.unwrap_or(SUCCESSFUL_JOBS_KEPT)),
        (Phase::Failed, spec.failed_jobs_history_limit.unwrap_or(FAILED_JOBS_KEPT)),
    ];
    limits.into_iter().flat_map(move |(phase, limit)| {
        let newest_first = jobs.iter().rev().filter(move |job| job.phase() == phase && !job.is_terminating());
        newest_first.skip(limit).take(BURST)
    })
}

/// The time that needs a Job now. Of several that were missed, only the last does.
fn due(
    cron_job: &CronJob,
    schedule: &Schedule,
    status: &Status,
    now: DateTime<Utc>,
    plan: &mut Plan,
) -> Option<DateTime<Utc>> {
    let created = cron_job.metadata.creation_timestamp.as_ref().and_then(|text| text.parse().ok());
    let time = schedule.latest(now).filter(|&time| Some(time) > status.last_schedule_time.max(created))?;
    if cron_job.spec.starting_deadline_seconds.is_some_and(|deadline| (now - time).num_seconds() > deadline) {
        plan.warning("MissedSchedule", format!("the Job for {time} is past its starting deadline"));
        return None;
    }
    Some(time)
}

/// Makes the Job for a time, if the concurrency policy allows it.
fn start(
    cron_job: &CronJob,
    time: DateTime<Utc>,
    jobs: &[Job],
    status: &mut Status,
    snapshot: &Snapshot,
    plan: &mut Plan,
) -> Result<()> {
    let policy = cron_job.spec.concurrency_policy;
    if policy == ConcurrencyPolicy::Forbid && !status.active.is_empty() {
        plan.event("JobAlreadyActive", format!("the Job for {time} waits for {}", status.active[0].name));
        return Ok(());
    }

    // A new leader's caches can lack the last writes of the old one, and a run cannot be taken back.
    let live = snapshot.get_live(cron_job.reference())?;
    let Some(live) = live.filter(|live| live.metadata.uid == cron_job.metadata.uid) else { return Ok(()) };
    let live = live.status.unwrap_or_default();
    let is_behind = live.last_schedule_time > status.last_schedule_time
        || (policy != ConcurrencyPolicy::Allow && lacks_a_job(cron_job, &live, jobs, snapshot)?);
    if is_behind {
        *status = live;
        plan.requeue_after(Duration::from_secs(1));
        return Ok(());
    }

    if policy == ConcurrencyPolicy::Replace {
        for job in jobs.iter().filter(|job| job.phase() == Phase::Active && !job.is_terminating()) {
            plan.delete(JOB.named(&job.metadata.name));
        }
        status.active.clear();
    }
    plan.child(job::for_time(cron_job, time)).strategy(Strategy::CreateOnly);
    status.active.push(job::reference(cron_job, job::name(cron_job, time)));
    status.last_schedule_time = Some(time);
    Ok(())
}

/// Whether the API server has an active Job of this CronJob that the cache does not have yet.
fn lacks_a_job(cron_job: &CronJob, live: &Status, cached: &[Job], snapshot: &Snapshot) -> Result<bool> {
    let is_own = |job: Job| job.metadata.owner_references.iter().any(|it| it.uid == cron_job.metadata.uid);
    for active in
        live.active.iter().filter(|active| cached.iter().all(|job| job.metadata.name != active.name))
    {
        if snapshot.get_live(JOB.named(&active.name))?.is_some_and(is_own) {
            return Ok(true);
        }
    }
    Ok(false)
}
