//! What AKS offers a cluster, and under which rules.

use std::{collections::BTreeMap, sync::Arc};

use chrono::{DateTime, Utc};

use super::wire::{
    Cluster, ClusterUpgrades, Pool, RegionalMinor, RegionalVersions, Upgrades, Wrapped,
};
use crate::domain::{
    Barrier, ImageOffer, Minor, Moves, NewestReleases, Notice, Occasion, Offer, Offers, Patches,
    PoolMoves, Releases, Resumes, Rules, Skew, Succession, Version,
};

const STANDARD_PLAN: &str = "KubernetesOfficial";

/// Each Linux `osSKU`, and the minors that a numbered one is built for.
const LINUX: [(&str, Option<(u64, u64)>); 5] = [
    ("Ubuntu", None),
    ("Ubuntu2204", Some((25, 36))),
    ("Ubuntu2404", Some((32, 38))),
    ("AzureLinux", None),
    ("AzureLinux3", Some((28, 36))),
];

/// Each `osSKU` without a number, and the last minor before it changes its OS release.
const NEXT_OS: [(&str, Minor); 2] = [("AzureLinux", Minor::v1(31)), ("Ubuntu", Minor::v1(34))];

#[derive(Default)]
pub struct Catalogue {
    pub regional: Arc<RegionalVersions>,
    pub own: Wrapped<ClusterUpgrades>,
    /// For the pools whose own versions matter.
    pub pools: BTreeMap<String, Arc<Wrapped<Upgrades>>>,
    /// By family, for the pools that the request may roll; `None` where AKS did not say.
    pub newest_images: BTreeMap<String, Option<String>>,
}

impl Upgrades {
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

    /// A minor that only long-term support has is out of reach, since we never change a plan.
    fn is_open_to(&self, cluster: &Cluster) -> bool {
        let own = cluster.properties.support_plan.as_deref().unwrap_or(STANDARD_PLAN);
        let plans = self.capabilities["supportPlan"].as_array();
        plans.is_none_or(|plans| plans.iter().any(|plan| plan == own || plan == STANDARD_PLAN))
    }

    fn offers(&self) -> impl Iterator<Item = Offer> {
        let versions = self.patch_versions.iter().flatten().filter_map(|(it, _)| it.parse().ok());
        versions.map(|version| Offer { version, preview: self.is_preview == Some(true) })
    }
}

impl Catalogue {
    pub fn terms_for(&self, cluster: &Cluster) -> (Offers, Rules) {
        let control_plane = self.for_control_plane(cluster);
        let listed = self.pools.values().flat_map(|it| it.properties.offers());
        let for_pools = listed.chain(control_plane.iter().cloned()).map(|offer| offer.version);

        // A cluster with a Spot pool takes separate steps only.
        let has_spot = cluster.pools().iter().any(is_spot);
        let demand = self.why_together(cluster);
        let may_demand = cluster.channel() == Some("node-image");
        let barrier = demand.as_ref().filter(|_| has_spot).zip(cluster.version()).map(|(why, version)| Barrier {
            minor: version.minor(),
            why: format!("AKS would have to move every pool with it, because {why}, and it cannot do so with a Spot pool."),
        });
        let moves = match (demand.is_some() || may_demand) && !has_spot {
            true => Moves::WholeCluster,
            false => Moves::ControlPlane,
        };
        let mut notices = notices(cluster);
        if moves == Moves::WholeCluster {
            let why = demand.as_deref().unwrap_or("its auto-upgrade channel is node-image");
            let message =
                format!("The control plane and every pool move in one step, because {why}.");
            notices.push(Notice::new(Occasion::ControlPlaneMoves, "moves_together", message));
        }
        let offers = Offers {
            pools: for_pools.chain(cluster.version()).collect(),
            control_plane,
            images: images(cluster),
            fixed_images: cluster
                .pools()
                .iter()
                .filter_map(|it| fixed_image(cluster, it))
                .collect(),
            barriers: barrier.into_iter().collect(),
            notices,
            ..Offers::default()
        };
        let releases = cluster.pools().iter().filter_map(|it| self.newest_release(it)).collect();
        let offers = offers.with_releases(releases, cluster.pools().iter().map(Pool::observed));
        let rules = Rules {
            moves,
            pool_moves: self.pool_moves(cluster, moves),
            patches: Patches::Named,
            succession: Succession::EveryMinor,
            skew: Skew::Minors(2),
            releases: Releases::NewestOnly,
            image_with_version: false,
            resumes: Resumes::HalfDoneOrFailed,
            rolls_unread_pools: false,
        };
        (offers, rules)
    }

    fn newest_release(&self, pool: &Pool) -> Option<(String, NewestReleases)> {
        let family = image_family(pool);
        let newest = self.newest_images.get(&family)?;
        let next_os = NEXT_OS.iter().find(|(sku, last)| {
            pool.os_sku.as_deref() == Some(sku)
                && pool.version().is_some_and(|it| it.minor() <= *last)
        });
        let why_unknown = next_os.map(|(sku, last)| {
            format!("Pools on {sku} get another OS release with {}, and AKS names its image only afterwards.", last.next())
        });
        let newest = NewestReleases {
            family,
            by_minor: newest.iter().map(|name| (None, name.clone())).collect(),
            ends_with: next_os.map(|(_, last)| *last),
            why_unknown,
        };
        Some((pool.name.clone(), newest))
    }

    fn regional(&self, minor: Minor) -> Option<&RegionalMinor> {
        self.regional.values.iter().find(|it| it.is(minor))
    }

    /// The cluster's own profile is the authority. The region's list only shows the hops after it.
    fn for_control_plane(&self, cluster: &Cluster) -> Vec<Offer> {
        let is_open = |offer: &Offer| {
            self.regional(offer.version.minor()).is_none_or(|it| it.is_open_to(cluster))
        };
        let mut offers: Vec<_> =
            self.own.properties.control_plane_profile.offers().filter(is_open).collect();
        let newest = offers.iter().map(|offer| offer.version.minor()).max();
        let mut last =
            newest.filter(|minor| cluster.version().is_some_and(|it| it.minor() < *minor));
        // A failed hop may leave the profile empty until a retry has finished it.
        if cluster.properties.state.health("").is_failed() {
            last = last.or(cluster.version().map(|it| it.minor()));
        }
        while let Some(next) =
            last.and_then(|it| self.regional(it.next())).filter(|it| it.is_open_to(cluster))
        {
            offers.extend(next.offers());
            last = last.map(Minor::next);
        }
        offers
    }

    /// A pool skips minors only if its own profile says that it can, or if the cluster is out of
    /// support, from where everything has to move at once.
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
        match may_skip {
            true => PoolMoves::AnyMinors,
            false => PoolMoves::OneMinor,
        }
    }

    /// Why the control plane cannot move without the pools.
    fn why_together(&self, cluster: &Cluster) -> Option<String> {
        let pools = cluster.pools();
        if let Some(channel) = cluster.channel().filter(|it| *it != "node-image") {
            Some(format!("its auto-upgrade channel is {channel}"))
        } else if let Some(pool) = pools.iter().find(|it| it.orchestrator_version.is_none()) {
            Some(format!("pool {} has no version of its own", pool.name))
        } else if pools.iter().any(is_legacy)
            || cluster.properties.max_agent_pools.is_some_and(|it| it < 8)
        {
            Some("the cluster is of a kind that predates separate pools".into())
        } else {
            self.is_out_of_support(cluster).then(|| "its version is out of support".into())
        }
    }

    fn is_out_of_support(&self, cluster: &Cluster) -> bool {
        let is_supported = |version: Version| {
            self.regional(version.minor()).is_some_and(|it| it.is_open_to(cluster))
        };
        !self.regional.values.is_empty() && !cluster.version().is_none_or(is_supported)
    }
}

/// An image's name without its date, like `AKSUbuntu-2204gen2containerd`. In one region, pools of a
/// family have the same newest image.
pub fn image_family(pool: &Pool) -> String {
    match pool.node_image_version.as_ref().and_then(|it| it.rsplit_once('-')) {
        Some((family, _)) => family.to_owned(),
        None => format!("{} of pool {}", pool.os_sku.as_deref().unwrap_or("image"), pool.name),
    }
}

fn is_spot(pool: &Pool) -> bool {
    pool.scale_set_priority.as_deref() == Some("Spot")
}

fn is_legacy(pool: &Pool) -> bool {
    pool.kind.as_deref() == Some("AvailabilitySet")
}

fn fixed_image(cluster: &Cluster, pool: &Pool) -> Option<(String, String)> {
    let why = if is_legacy(pool) || pool.mode.as_deref() == Some("Machines") {
        "AKS has no image upgrade for a pool of this kind."
    } else if pool.orchestrator_version.is_none() && pool.version() != cluster.version() {
        "it has no version of its own, so a new image could bring a new version. Upgrade it first."
    } else {
        return None;
    };
    Some((pool.name.clone(), why.to_owned()))
}

/// A pool on any other Linux SKU may leave it. A Windows pool can only stay.
fn images(cluster: &Cluster) -> Vec<ImageOffer> {
    let fips_pools = cluster.pools().iter().filter(|it| it.enable_fips == Some(true));
    let linux = LINUX.map(|(name, minors)| ImageOffer {
        name: name.to_owned(),
        family: "linux".to_owned(),
        first_minor: minors.map(|(first, _)| Minor::v1(first)),
        last_minor: minors.map(|(_, last)| Minor::v1(last)),
        selectable: true,
        unfit_pools: fips_pools
            .clone()
            .filter(|_| name == "Ubuntu2404")
            .map(|it| it.name.clone())
            .collect(),
        alias: None,
    });
    let others = cluster.pools().iter().filter_map(|pool| {
        let name = pool.os_sku.clone().filter(|sku| LINUX.iter().all(|(known, _)| known != sku))?;
        let family =
            if pool.os_type.as_deref() == Some("Windows") { &name } else { "linux" }.to_owned();
        Some(ImageOffer { name, family, ..ImageOffer::default() })
    });
    linux.into_iter().chain(others).collect()
}

fn notices(cluster: &Cluster) -> Vec<Notice> {
    let (properties, pools) = (&cluster.properties, cluster.pools());
    let has_sku = |sku| pools.iter().any(|it| it.os_sku.as_deref() == Some(sku));
    let is_alias =
        |asked: &Option<String>| asked.as_ref().is_some_and(|it| it.split('.').count() == 2);
    let overrides = &properties.upgrade_settings["overrideSettings"];
    let forced_until = overrides["until"].as_str().and_then(|it| it.parse::<DateTime<Utc>>().ok());
    Notice::those_that_apply([
        (
            true,
            Occasion::NodesRoll,
            "blocked_drain",
            "A disruption budget that blocks a drain for the pool's timeout, 30 minutes by default, fails the step. Nothing is rolled back.",
        ),
        (
            true,
            Occasion::ControlPlaneMoves,
            "pending_reimage",
            "A control-plane step also applies any pending change that needs new nodes.",
        ),
        (
            overrides["forceUpgrade"] == true && forced_until.is_some_and(|it| it > Utc::now()),
            Occasion::AnyPlan,
            "forced_upgrade",
            "The cluster has an active forceUpgrade override, so AKS ignores disruption budgets and deprecated APIs. Kratchet leaves it as it is.",
        ),
        (
            is_alias(&properties.kubernetes_version),
            Occasion::ControlPlaneMoves,
            "alias_replaced",
            "The cluster's version is set as a minor, and will be set as an exact version. Terraform or Bicep may see that as drift.",
        ),
        (
            pools.iter().any(is_spot),
            Occasion::NodesRoll,
            "spot_not_drained",
            "The nodes of a Spot pool are replaced with no surge and no drain.",
        ),
        (
            properties.node_provisioning_profile["mode"] == "Auto",
            Occasion::ControlPlaneMoves,
            "vendor_moves_nodes",
            "Auto-provisioned nodes follow the control plane by themselves.",
        ),
        (
            cluster.channel().is_some(),
            Occasion::AnyPlan,
            "auto_upgrade",
            "AKS also upgrades this cluster by itself, on its auto-upgrade channel.",
        ),
        (
            has_sku("AzureLinux"),
            Occasion::Reaching(Minor::v1(32)),
            "os_changes",
            "Pools on AzureLinux move to Azure Linux 3 with 1.32.",
        ),
        (
            has_sku("Ubuntu"),
            Occasion::Reaching(Minor::v1(35)),
            "os_changes",
            "Pools on Ubuntu move to Ubuntu 24.04 with 1.35.",
        ),
    ])
}
