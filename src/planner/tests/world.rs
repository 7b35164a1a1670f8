//! An in-memory cluster for the planner's tests, which applies steps as a vendor would.

use crate::{
    domain::*,
    planner::{self, Expectations, Facts, Proposal},
};

pub fn v(text: &str) -> Version {
    text.parse().unwrap()
}

pub fn to(target: &str) -> Request {
    Request { version: Some(target.parse().unwrap()), ..Request::default() }
}

/// The newest release of a family, on every minor.
pub fn newest(family: &str, release: &str) -> NewestReleases {
    let by_minor = [(None, release.to_owned())].into();
    NewestReleases { family: family.into(), by_minor, ..NewestReleases::default() }
}

impl Request {
    pub fn onto(mut self, image: &str) -> Self {
        self.image = Some(image.parse().unwrap());
        self
    }

    pub fn within(self, scope: Scope) -> Self {
        Self { scope, ..self }
    }

    pub fn only(mut self, pool: &str) -> Self {
        self.node_pools = Some(vec![pool.to_owned()]);
        self.within(Scope::NodePools)
    }
}

#[derive(Debug, Clone)]
pub struct World {
    pub survey: Survey,
    pub history: History,
    pub done: Vec<Step>,
}

impl World {
    /// A vendor that upgrades the control plane and pools separately, names exact patches and
    /// allows a skew of two minors. Pools are named a, b, c and so on, and each is given as a
    /// version with an optional image type. An offered version that ends in `?` is a preview.
    pub fn new(control_plane: &str, pools: &[&str], offered: &str) -> Self {
        let pool = |(spec, name): (&&str, char)| {
            let (version, image) = spec.split_once(' ').unwrap_or((spec, "LINUX"));
            Pool {
                name: name.to_string(),
                version: version.parse().ok(),
                image_type: Some(image.to_owned()),
                ..Pool::default()
            }
        };
        let offer = |text: &str| Offer {
            version: v(text.trim_end_matches('?')),
            preview: text.ends_with('?'),
        };
        let observed = Observation {
            not_understood: Vec::new(),
            auto_upgrades: false,
            identity: "one".into(),
            region: None,
            control_plane: ControlPlane {
                version: control_plane.parse().ok(),
                ..ControlPlane::default()
            },
            pools: pools.iter().zip('a'..).map(pool).collect(),
            pools_have_versions: true,
            unlisted_nodes: Default::default(),
            addons: Vec::new(),
        };
        let offers = Offers {
            control_plane: offered.split_whitespace().map(offer).collect(),
            ..Offers::default()
        };
        let rules = VendorRules {
            skew: Skew::Minors(2),
            image_with_version: true,
            ..VendorRules::POOL_BY_POOL
        };
        let memo = serde_json::Value::Null;
        Self {
            survey: Survey { observed, offers, rules, memo },
            history: History::default(),
            done: Vec::new(),
        }
    }

    pub fn with(mut self, change: impl FnOnce(&mut Survey)) -> Self {
        change(&mut self.survey);
        self
    }

    /// Makes the vendor upgrade the whole cluster in one call, and show no version for pools.
    pub fn with_whole_cluster_steps(self) -> Self {
        self.with(|it| {
            (it.rules.moves, it.rules.pool_moves) = (Moves::WholeCluster, PoolMoves::Never);
            it.observed.pools_have_versions = false;
            it.observed.pools.iter_mut().for_each(|pool| pool.version = None);
        })
    }

    /// Adds image types. OLD is supported up to 1.23, and after that its name is an alias for NEW.
    /// LATE is supported from 1.25.
    pub fn with_images(self) -> Self {
        let image = |name: &str, family: &str| ImageOffer {
            name: name.into(),
            family: family.into(),
            selectable: true,
            ..ImageOffer::default()
        };
        let mut images = ["LINUX", "OLD", "NEW", "LATE"].map(|name| image(name, "linux")).to_vec();
        images[1].last_minor = Some(Minor::v1(23));
        images[2].alias = Some("OLD".into());
        images[3].first_minor = Some(Minor::v1(25));
        images.push(image("WINDOWS", "windows"));
        self.with(|it| it.offers.images = images)
    }

    pub fn facts(&self) -> Facts<'_> {
        Facts { survey: &self.survey, history: &self.history, loans: &[], done: &self.done }
    }

    pub fn propose(&self, request: Request) -> Proposal {
        planner::propose(request, &Expectations::default(), self.facts())
    }

    /// The steps, or the blockers' codes after `blocked:`.
    pub fn outline(&self, request: Request) -> String {
        outline(&self.propose(request).plan)
    }

    pub fn warnings(&self, request: Request) -> Vec<String> {
        self.propose(request).plan.warnings.into_iter().map(|it| it.code).collect()
    }

    pub fn complete(&mut self, step: &Step) {
        self.take(step, true);
        self.done.push(step.clone());
    }

    /// Makes the step fail halfway, while the vendor shows its result all the same.
    pub fn fail_halfway(mut self, step: &Step) -> Self {
        self.take(step, false);
        self
    }

    fn take(&mut self, step: &Step, succeeded: bool) {
        let observed = &mut self.survey.observed;
        let to = step.new_version().cloned();
        if step.resource() == Resource::ControlPlane {
            observed.control_plane.version = to.clone().or(observed.control_plane.version.take());
            observed.control_plane.health = Health::Ready;
        }
        for addon in &mut observed.addons {
            if step.resource() == Resource::Addon(&addon.name) {
                addon.version = to.clone().unwrap();
            }
        }
        let moves_all = matches!(step, Step::Cluster { .. });
        let to = to.or(observed.control_plane.version.clone().filter(|_| moves_all));
        for pool in
            observed.pools.iter_mut().filter(|it| moves_all || step.pool() == Some(&it.name))
        {
            (pool.health, pool.roll_failed) = (Health::Ready, false);
            // A version that could not be read before cannot be read now.
            pool.version = pool.version.take().map(|old| to.clone().unwrap_or(old));
            if let Some(release) = step.release_of(&pool.name) {
                pool.image_release = Some(release.to.clone());
            }
            match step.image().map(|change| &change.to) {
                Some(Image::Type(name)) => pool.image_type = Some(name.clone()),
                Some(Image::Release(name)) => pool.image_release = Some(name.clone()),
                _ => {}
            }
        }
        let step = step.clone();
        self.history.0.push(Attempt {
            intent: Default::default(),
            step,
            succeeded,
            generation: RollMarker::default(),
            write_status: Default::default(),
        });
    }
}

pub fn outline(plan: &Plan) -> String {
    if !plan.blockers.is_empty() {
        let codes: Vec<&str> = plan.blockers.iter().map(|it| it.code.into()).collect();
        return format!("blocked: {}", codes.join(", "));
    }
    let describe = |step: &Step| {
        let subject = match (step, step.resource()) {
            (Step::Cluster { .. }, _) => "all",
            (_, Resource::ControlPlane) => "cp",
            (_, Resource::Pool(name) | Resource::Addon(name)) => name,
        };
        let version = match (step, step.new_version()) {
            (Step::NodeImage { .. }, _) => String::new(),
            (_, to) => to.map_or(" newest".into(), |to| format!(" {to}")),
        };
        let image =
            step.image().map(|change| format!(" [{}]", change.to.name().unwrap_or("newest")));
        format!("{subject}{version}{}", image.unwrap_or_default())
    };
    plan.steps.iter().map(describe).collect::<Vec<_>>().join(", ")
}
