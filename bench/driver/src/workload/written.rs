//! How far a side has come, by the audit log.

use std::collections::HashSet;

use anyhow::Result;
use jiff::Timestamp;

use crate::cluster::Audit;

/// The Deployments and statuses that have been written at least once.
#[derive(Default)]
pub struct Written {
    objects: HashSet<(&'static str, String)>,
    /// When the newest of them was first written.
    pub last: Timestamp,
}

impl Written {
    pub fn read(&mut self, audit: &mut Audit) -> Result<usize> {
        for request in audit.read()? {
            let resource =
                ["deployments", "appservices"].into_iter().find(|resource| request.wrote(resource));
            if resource.is_some_and(|resource| self.objects.insert((resource, request.object.name.clone()))) {
                self.last = self.last.max(request.answered);
            }
        }
        Ok(self.objects.len())
    }
}
