//! Mirrors of mirrors.

use tholepin_sdk::prelude::*;

use crate::annotations::REFLECTS;
use crate::config::Config;
use crate::object::{Address, Reflectable};

/// Whether a chain of sources ends at `mirror` itself. Each write would change a version that the next
/// mirror records, without end.
pub fn leads_back(mirror: &Reflectable, snapshot: &Snapshot<Config>) -> Result<bool> {
    let (mut next, mut seen) = (mirror.annotation(REFLECTS).to_owned(), Vec::new());
    while let Some(address) = Address::parse(&next).filter(|_| !seen.contains(&next)) {
        if address == mirror.address() {
            return Ok(true);
        }
        let Some(link) = snapshot.get(mirror.at(address))? else { break };
        seen.push(std::mem::replace(&mut next, link.annotation(REFLECTS).to_owned()));
    }
    Ok(false)
}
