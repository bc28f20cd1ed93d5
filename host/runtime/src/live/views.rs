//! The views of all of one plugin's controllers. A pattern under `for` has one for each kind that
//! matches, as kinds come and go. Such a kind that cannot be read is left out, and holds up no other.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use futures::future::{join_all, select_all};
use futures::{FutureExt, future::BoxFuture};
use tholepin_cluster::{Catalog, Following, Listing};
use tholepin_model::inputs::ControllerConfig;
use tholepin_model::object::Kind;
use tholepin_model::text;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::source::{Caches, StandIns, Wait};
use super::view::View;

/// How many kinds that are left out for other causes than RBAC get a warning each.
const NAMED: usize = 10;

/// The views at one moment.
#[derive(Clone, Default)]
pub struct ViewSet {
    /// Those of the named kinds come first.
    pub views: Vec<Arc<View>>,
    /// The kinds that the patterns were matched against.
    listing: Listing,
}

/// The views of one version of a plugin.
pub struct Views {
    /// One for each admission webhook, in the manifest's order.
    pub admission: Vec<Arc<View>>,
    configs: Vec<Arc<ControllerConfig>>,
    current: watch::Receiver<ViewSet>,
    /// For a plugin with patterns, its share in the catalog, and the task that follows that.
    matcher: Option<(Arc<Following>, AbortOnDropHandle<()>)>,
}

fn chooses_its_kind(config: &ControllerConfig) -> bool {
    config.controller.parents.pattern().is_some()
}

/// Keeps one view for each kind in `listing` that a pattern under `for` matches.
async fn keep_matching(
    configs: Vec<Arc<ControllerConfig>>,
    caches: Caches,
    stand_ins: StandIns,
    mut listing: watch::Receiver<Listing>,
    current: watch::Sender<ViewSet>,
) {
    loop {
        let (now, old) = (listing.borrow_and_update().clone(), current.borrow().views.clone());
        let (matched, mut views): (Vec<_>, Vec<_>) =
            old.into_iter().partition(|view| chooses_its_kind(&view.config));
        let mut matched: HashMap<Kind, Arc<View>> =
            matched.into_iter().map(|view| (view.config.kind().clone(), view)).collect();
        let mut new = Vec::new();
        for kind in now.kinds() {
            match matched.remove(kind) {
                Some(view) => views.push(view),
                None => new.extend(
                    ControllerConfig::for_kind(&configs, kind).filter(|config| chooses_its_kind(config)),
                ),
            }
        }
        drop(matched);
        views.extend(join_all(new.into_iter().map(|config| View::open(config, &caches, &stand_ins))).await);
        current.send_replace(ViewSet { views, listing: now });
        if listing.changed().await.is_err() {
            return;
        }
    }
}

impl Views {
    /// Joins the caches that these controllers and admission webhooks read.
    pub async fn open(
        configs: &[Arc<ControllerConfig>],
        admission: &[Arc<ControllerConfig>],
        caches: Caches,
        catalog: &Catalog,
        stand_ins: StandIns,
    ) -> Arc<Views> {
        let named = configs.iter().filter(|config| !chooses_its_kind(config));
        let views = join_all(named.map(|config| View::open(config.clone(), &caches, &stand_ins))).await;
        let admission =
            join_all(admission.iter().map(|config| View::open(config.clone(), &caches, &stand_ins))).await;
        let (sender, current) = watch::channel(ViewSet { views, listing: Listing::Pending });
        let has_patterns =
            configs.iter().any(|config| chooses_its_kind(config) || !config.patterns.is_empty());
        let matcher = has_patterns.then(|| {
            let following = catalog.follow();
            let task = keep_matching(configs.to_vec(), caches, stand_ins, following.listing(), sender);
            (following, AbortOnDropHandle::new(tokio::spawn(task.in_current_span())))
        });
        Arc::new(Views { admission, configs: configs.to_vec(), current, matcher })
    }

    /// The view of every controller, those of kinds that are left out included.
    pub fn all(&self) -> Vec<Arc<View>> {
        self.current.borrow().views.clone()
    }

    /// The views, now and as they change.
    pub fn subscribe(&self) -> watch::Receiver<ViewSet> {
        self.current.clone()
    }

    /// The view of the controller for `kind`, at whatever version.
    pub fn of(&self, kind: &Kind) -> Option<Arc<View>> {
        self.current.borrow().views.iter().find(|view| view.config.kind().same_objects(kind)).cloned()
    }

    /// The same, once a pattern has matched that kind.
    pub async fn wait_for(&self, kind: &Kind) -> Option<Arc<View>> {
        let has_it = |set: &ViewSet| set.views.iter().any(|view| view.config.kind().same_objects(kind));
        self.subscribe().wait_for(has_it).await.ok()?;
        self.of(kind)
    }

    /// Whether its patterns, if it has any, have been matched against the cluster's kinds.
    pub fn knows_kinds(&self) -> bool {
        self.matcher.is_none() || matches!(self.current.borrow().listing, Listing::Kinds(_))
    }

    /// Why the plugin cannot run yet. Of several reasons, this is the one least likely to clear by itself.
    pub fn wait(&self) -> Option<Wait> {
        self.waits().into_iter().min_by_key(Wait::is_brief)
    }

    /// Every reason why the plugin cannot run yet.
    pub fn waits(&self) -> Vec<Wait> {
        let ViewSet { views, listing } = &*self.current.borrow();
        let for_discovery = match listing {
            Listing::Pending if self.matcher.is_some() => Some(Wait::for_discovery(None)),
            Listing::Failed(why) if self.configs.iter().any(|config| chooses_its_kind(config)) => {
                Some(Wait::for_discovery(Some(why.clone())))
            }
            _ => None,
        };
        let needed = views.iter().filter(|view| view.left_out().is_none()).chain(&self.admission);
        needed
            .flat_map(|view| &view.sources)
            .filter_map(|source| source.obstacle())
            .chain(for_discovery)
            .collect()
    }

    /// Returns once the answer of [`Views::wait`] differs from `known`.
    pub async fn wait_changed(&self, known: Option<&Wait>) {
        let mut current = self.subscribe();
        loop {
            let views = current.borrow_and_update().views.clone();
            let sources = views.iter().chain(&self.admission).flat_map(|view| &view.sources);
            let mut news: Vec<BoxFuture<()>> = sources.flat_map(|source| source.news()).collect();
            if self.wait().as_ref() != known {
                return;
            }
            // Without patterns, the set never changes.
            news.push(
                async {
                    if current.changed().await.is_err() {
                        std::future::pending().await
                    }
                }
                .boxed(),
            );
            select_all(news).await;
        }
    }

    /// What the operator should know about the patterns: those that match nothing, and the kinds that
    /// are left out.
    pub fn warnings(&self) -> Vec<String> {
        let (ViewSet { views, listing }, mut unmatched) = (self.current.borrow().clone(), BTreeSet::new());
        for config in self.configs.iter().filter(|_| matches!(listing, Listing::Kinds(_))) {
            let others = config.patterns.iter().map(|(pattern, _)| pattern.clone());
            let within = if config.allowed_kinds.is_some() { " within spec.kinds" } else { "" };
            for pattern in config.controller.parents.pattern().into_iter().chain(others) {
                if !listing.kinds().iter().any(|kind| config.matches(&pattern, kind)) {
                    unmatched.insert(format!("the pattern {pattern} matches no kind{within}"));
                }
            }
        }
        let on_demand =
            views.iter().flat_map(|view| view.sources_on_demand(None)).filter_map(|source| source.obstacle());
        let left_out = views.iter().filter_map(|view| view.left_out()).chain(on_demand);
        let (forbidden, others): (Vec<_>, Vec<_>) =
            left_out.filter(|wait| !wait.is_brief() && !wait.is_missing()).partition(Wait::is_forbidden);
        let forbidden =
            Vec::from_iter(BTreeSet::from_iter(forbidden.iter().map(|wait| wait.kind().with_group())));
        let forbidden = (!forbidden.is_empty()).then(|| {
            format!(
                "these kinds are left out, because RBAC does not let it list and watch them: {}",
                forbidden.join(", ")
            )
        });
        let others = BTreeSet::from_iter(others.iter().map(|wait| format!("a kind is left out: {wait}")));
        let all = unmatched.into_iter().chain(forbidden).chain(others.into_iter().take(NAMED));
        all.map(|warning| text::shorten(&warning, 16 << 10).into_owned()).collect()
    }
}
