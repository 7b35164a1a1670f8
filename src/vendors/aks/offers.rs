//! The versions and images that AKS offers a cluster, and the rules for planning its upgrade.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    images::{self, image_family},
    notices, rollback,
    wire::{Cluster, ClusterUpgrades, Pool, RegionalMinor, RegionalVersions, Upgrades, Wrapped},
};
use crate::{
    domain::{
        Barrier, Minor, Moves, NewestReleases, Notice, Occasion, Offer, Offers, PaceWrites,
        PoolMoves, Releases, Resumes, Skew, Succession, VendorRules, Version,
    },
    vendors::gaps,
};

pub const RULES: VendorRules = VendorRules {
    pool_moves: PoolMoves::OneMinor,
    // AKS allows three minors from 1.28 on. Before that, Kubernetes's own limit of two
    // applies.
    skew: Skew::Minors(3),
    releases: Releases::NewestOnly,
    resumes: Resumes::HalfDoneOrFailed,
    pace_writes: PaceWrites::WholePool,
    rollback: Some(rollback::RULES),
    ..VendorRules::POOL_BY_POOL
};

const STANDARD_PLAN: &str = "KubernetesOfficial";

/// What a survey has read about the versions and images on offer.
#[derive(Default)]
pub struct Catalogue {
    pub regional: Arc<RegionalVersions>,
    pub own: Wrapped<ClusterUpgrades>,
    /// Upgrade profiles by pool name, only for the pools whose own list of versions is needed.
    pub pools: BTreeMap<String, Arc<Wrapped<Upgrades>>>,
    /// The newest image of each family, for the pools that the request may roll. `None` if AKS did
    /// not name it.
    pub newest_images: BTreeMap<String, Option<String>>,
}

impl Upgrades {
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.upgrades.iter().flatten().map(|it| &it.kubernetes_version)
    }

    fn offers(&self) -> impl Iterator<Item = Offer> {
        self.upgrades.iter().flatten().filter_map(|it| {
            let version = it.kubernetes_version.parse().ok()?;
            Some(Offer { version, preview: it.is_preview == Some(true) })
        })
    }
}

impl RegionalMinor {
    fn is(&self, minor: Minor) -> bool {
        self.version.parse::<Version>().is_ok_and(|it| it.minor() == minor)
    }

    /// A minor that is only in long-term support is not available to a cluster on the standard
    /// plan, because Kratchet never changes a cluster's support plan.
    fn is_available_to(&self, cluster: &Cluster) -> bool {
        let own = cluster.properties.support_plan.as_deref().unwrap_or(STANDARD_PLAN);
        let plans = self.capabilities["supportPlan"].as_array();
        let suits = |plan: &str| plan.eq_ignore_ascii_case(own) || plan == STANDARD_PLAN;
        plans.is_none_or(|plans| plans.iter().filter_map(|it| it.as_str()).any(suits))
    }

    fn offers(&self) -> impl Iterator<Item = Offer> {
        let versions = self.patch_versions.iter().flatten().filter_map(|(it, _)| it.parse().ok());
        versions.map(|version| Offer { version, preview: self.is_preview == Some(true) })
    }
}

impl Catalogue {
    pub fn offers_and_rules(&self, cluster: &Cluster) -> (Offers, VendorRules) {
        let control_plane = self.for_control_plane(cluster);
        let listed = self.pools.values().flat_map(|it| it.properties.offers());
        let for_pools = listed.chain(control_plane.iter().cloned()).map(|offer| offer.version);
        let for_pools = self.with_later_minors(cluster, for_pools.collect());

        // In a cluster with a Spot pool, the control plane and the pools must be upgraded
        // separately.
        let has_spot = cluster.pools().iter().any(Pool::is_spot);
        let why_together = self.why_together(cluster);
        let may_require_together = cluster.channel() == Some("node-image");
        let barrier = why_together.as_ref().filter(|_| has_spot).zip(cluster.version()).map(|(why, version)| Barrier {
            minor: version.minor(),
            why: format!("AKS would have to upgrade every pool together with the control plane, because {why}, and it cannot do so with a Spot pool."),
        });
        let moves = if (why_together.is_some() || may_require_together) && !has_spot {
            Moves::WholeCluster
        } else {
            Moves::ControlPlane
        };
        let mut notices = notices::for_cluster(cluster);
        notices.extend(self.gaps(cluster));
        if moves == Moves::WholeCluster {
            let why = why_together.as_deref().unwrap_or("its auto-upgrade channel is node-image");
            let message =
                format!("The control plane and every pool move in one step, because {why}.");
            notices.push(Notice::new(Occasion::ControlPlaneMoves, "moves_together", message));
        }
        let offers = Offers {
            pools: for_pools.into_iter().chain(cluster.version()).collect(),
            control_plane,
            direct: self.direct(cluster),
            images: images::offered(cluster),
            fixed_images: cluster
                .pools()
                .iter()
                .filter_map(|it| images::fixed(cluster, it))
                .collect(),
            pace_limits: cluster
                .pools()
                .iter()
                .map(|it| (it.name.clone(), it.pace_limits()))
                .collect(),
            barriers: barrier.into_iter().collect(),
            notices,
            ..Offers::default()
        };
        let releases = cluster.pools().iter().filter_map(|it| self.newest_release(it)).collect();
        let offers = offers.with_releases(releases, cluster.pools().iter().map(Pool::observed));
        let rules = VendorRules { moves, pool_moves: self.pool_moves(cluster, moves), ..RULES };
        (offers, rules)
    }

    fn newest_release(&self, pool: &Pool) -> Option<(String, NewestReleases)> {
        let family = image_family(pool);
        let newest = self.newest_images.get(&family)?;
        let next_os = images::next_os(pool);
        let why_unknown = next_os.map(|(sku, last)| {
            format!("Pools on {sku} get another OS release with {}, and AKS names the new image only after that upgrade.", last.next())
        });
        let newest = NewestReleases {
            family,
            by_minor: newest.iter().map(|name| (None, name.clone())).collect(),
            ends_with: next_os.map(|(_, last)| last),
            why_unknown,
        };
        Some((pool.name.clone(), newest))
    }

    fn regional(&self, minor: Minor) -> Option<&RegionalMinor> {
        self.regional.values.iter().find(|it| it.is(minor))
    }

    fn own_offers(&self, cluster: &Cluster) -> Vec<Offer> {
        let is_open = |offer: &Offer| {
            self.regional(offer.version.minor()).is_none_or(|it| it.is_available_to(cluster))
        };
        self.own.properties.control_plane_profile.offers().filter(is_open).collect()
    }

    /// The versions that the control plane can reach in one call. An offer that cannot be parsed
    /// may be a smaller hop, so in that case no jump is allowed.
    fn direct(&self, cluster: &Cluster) -> Vec<Version> {
        if gaps::unreadable_offers(self.own.properties.control_plane_profile.names()).is_some() {
            return Vec::new();
        }
        self.own_offers(cluster).into_iter().map(|offer| offer.version).collect()
    }

    fn gaps(&self, cluster: &Cluster) -> impl Iterator<Item = Notice> {
        let own = self.own.properties.control_plane_profile.names();
        let patches = self.regional.values.iter().flat_map(|it| it.patch_versions.iter().flatten());
        let unreadable = gaps::unreadable_offers(own.chain(patches.map(|(name, _)| name)));
        let unlisted = (self.regional.values.is_empty() && !cluster.is_stopped()).then(|| {
            let message = "AKS lists no versions for this cluster's region, so Kratchet cannot tell which minors are in support, or plan more than one hop.";
            Notice::new(Occasion::AnyPlan, "versions_not_listed", message)
        });
        unreadable.into_iter().chain(unlisted)
    }

    /// The cluster's own upgrade profile decides the next hop. The region's list only adds the hops
    /// after that one.
    fn for_control_plane(&self, cluster: &Cluster) -> Vec<Offer> {
        let mut offers = self.own_offers(cluster);
        let newest = offers.iter().map(|offer| offer.version.minor()).max();
        let mut last =
            newest.filter(|minor| cluster.version().is_some_and(|it| it.minor() < *minor));
        // After a failed hop, the upgrade profile may be empty until a retry finishes the hop.
        if cluster.properties.state.health("").is_failed() {
            last = last.or(cluster.version().map(|it| it.minor()));
        }
        while let Some(minor) = last.and_then(|it| Succession::EveryMinor.after(it))
            && let Some(next) = self.regional(minor).filter(|it| it.is_available_to(cluster))
        {
            offers.extend(next.offers());
            last = Some(minor);
        }
        offers
    }

    /// A pool's upgrade profile may list only its next minor. This adds, from the region's list,
    /// the later minors that the pool passes on its way up to the control plane's.
    fn with_later_minors(&self, cluster: &Cluster, mut listed: Vec<Version>) -> Vec<Version> {
        let oldest = cluster.pools().iter().filter_map(Pool::version).min();
        let Some((oldest, own)) = oldest.zip(cluster.version()) else { return listed };
        let is_missing = |minor: Minor| {
            oldest.minor().next() < minor
                && minor < own.minor()
                && listed.iter().all(|it| it.minor() != minor)
        };
        let open = self.regional.values.iter().filter(|it| it.is_available_to(cluster));
        let stable = open.flat_map(RegionalMinor::offers).filter(|offer| !offer.preview);
        let later: Vec<_> =
            stable.map(|it| it.version).filter(|it| is_missing(it.minor())).collect();
        listed.extend(later);
        listed
    }

    /// A pool skips minors only if its own upgrade profile allows that, or if the cluster is out of
    /// support, in which case AKS upgrades everything at once.
    fn pool_moves(&self, cluster: &Cluster, moves: Moves) -> PoolMoves {
        let can_skip = |pool: &Pool| {
            let profile = self.pools.get(&pool.name);
            profile.is_some_and(|it| {
                it.properties.offers().any(|it| Some(it.version) == cluster.version())
            })
        };
        let far_behind: Vec<_> =
            cluster.pools().iter().filter(|it| cluster.minors_ahead_of(it) > 1).collect();
        let may_skip = match moves {
            Moves::WholeCluster => self.is_out_of_support(cluster),
            Moves::ControlPlane => !far_behind.is_empty() && far_behind.into_iter().all(can_skip),
        };
        if may_skip { PoolMoves::AnyMinors } else { PoolMoves::OneMinor }
    }

    /// The reason why the control plane cannot be upgraded without the pools, if there is one.
    fn why_together(&self, cluster: &Cluster) -> Option<String> {
        let pools = cluster.pools();
        if let Some(channel) = cluster.channel().filter(|it| *it != "node-image") {
            Some(format!("its auto-upgrade channel is {channel}"))
        } else if let Some(pool) = pools.iter().find(|it| it.orchestrator_version.is_none()) {
            Some(format!("pool {} has no orchestratorVersion of its own", pool.name))
        } else if pools.iter().any(Pool::is_legacy)
            || cluster.properties.max_agent_pools.is_some_and(|it| it < 8)
        {
            Some(
                "it is a legacy cluster (an AvailabilitySet pool, or maxAgentPools below 8)".into(),
            )
        } else {
            self.is_out_of_support(cluster).then(|| "its version is out of support".into())
        }
    }

    fn is_out_of_support(&self, cluster: &Cluster) -> bool {
        let is_supported = |version: Version| {
            self.regional(version.minor()).is_some_and(|it| it.is_available_to(cluster))
        };
        // The region may still list a minor that is out of support. The sign is that AKS offers
        // only a jump of several minors from it.
        let can_only_jump = cluster.version().is_some_and(|own| {
            let gaps = self.direct(cluster).into_iter().map(|it| own.minor().behind(it.minor()));
            gaps.filter(|gap| *gap > 0).min() > Some(1)
        });
        can_only_jump
            || (!self.regional.values.is_empty() && !cluster.version().is_none_or(is_supported))
    }
}
