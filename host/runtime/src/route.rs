//! Asks a plugin in direct mode which keys some changes lead to.

use std::sync::Arc;

use tholepin_model::direct::{RoutedChange, RoutedKey, placeholder};
use tholepin_model::failure::Failure;
use tholepin_model::inputs::{State, Subject};
use tholepin_model::manifest::Cache;
use tholepin_model::object::{Key, Object};
use tholepin_model::reads::Reads;
use tholepin_model::snapshot::Snapshot;
use tholepin_sandbox::Outcome;

use crate::live::View;
use crate::plugin::LoadedPlugin;

/// The keys within the granted namespaces that `changes` lead to. What the plugin says has its secrets masked.
pub async fn route(
    plugin: &LoadedPlugin,
    view: &Arc<View>,
    changes: &[RoutedChange],
) -> Outcome<Vec<RoutedKey>> {
    let (config, live, count) = (&view.config, plugin.inputs(view, None), changes.len());
    live.secrets().note_objects(changes.iter().flat_map(|change| change.old.iter().chain([&change.object])));
    let text = |object: &Object| match config.access(&object.kind()).map(|access| access.cache) {
        Some(Cache::Full) => object.json().to_owned(),
        _ => object.metadata_json(),
    };
    let now_ms = jiff::Timestamp::now().as_millisecond().max(0) as u64;
    let nothing = placeholder(config.kind(), &Key::new(None, ""), "");
    let subject = Subject { state: State::Gone, ..Subject::new(nothing, now_ms, rand::random()) };
    let snapshot = Snapshot::new(Reads::new(config.clone(), subject, live.clone()));

    let check = move |answer: &str| RoutedKey::parse(answer, count);
    let mut outcome = plugin.guest.route(RoutedChange::list(changes, text), snapshot, check).await;

    let failure = outcome.result.as_mut().err().map(|Failure { message, .. }| message);
    live.secrets().hide_in(outcome.log.iter_mut().map(|line| &mut line.text).chain(failure));
    outcome.result.iter_mut().for_each(|keys| keys.retain(|it| config.grants(config.kind(), &it.key())));
    outcome
}
