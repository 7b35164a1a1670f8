//! From the words of a request to one pinned version.

use super::menu::Menu;
use crate::domain::{
    Blocker, BlockerCode, Goal, Patches, Pins, Pool, Request, Scope, Survey, Target, Version,
    text::listed,
};

/// The goal has no version if there is a blocker, or if the cluster's own cannot be read.
pub fn pin(request: Request, survey: &Survey) -> (Goal, Option<Blocker>) {
    let menu = Menu::new(survey, &request);
    let current = survey.observed.control_plane.version.as_ref();
    let resolution =
        request.version.as_ref().zip(current).map(|(target, current)| match request.scope {
            Scope::NodePools => for_pools(target, &request, current, menu),
            Scope::Cluster | Scope::ControlPlane => for_control_plane(target, current, menu),
        });
    let (mut resolved, blocker) = match resolution.transpose() {
        Ok(resolved) => (resolved, None),
        Err(blocker) => (None, Some(blocker)),
    };

    let stays_in_minor =
        resolved.as_ref().zip(current).is_some_and(|(to, from)| to.minor() == from.minor());
    let wants_patch = match request.version {
        Some(Target::LatestPatch) => true,
        // Only on the vendor's word that there is one, so that asking twice does nothing twice.
        Some(Target::Latest) => survey.observed.control_plane.patch_pending == Some(true),
        _ => false,
    };
    let unnamed_patch = survey.rules.patches != Patches::Named && wants_patch && stays_in_minor;
    if unnamed_patch {
        resolved = resolved.map(|version| version.minor().into());
    }
    let goal = Goal { request, resolved, unnamed_patch, pins: Pins::default() };
    (goal, blocker)
}

/// What `target` would mean for the whole cluster, if the way there is on offer.
pub fn resolve_for_cluster(target: Target, survey: &Survey) -> Option<Version> {
    let request = Request { version: Some(target), ..Request::default() };
    let (menu, current) =
        (Menu::new(survey, &request), survey.observed.control_plane.version.as_ref()?);
    pin(request, survey).0.resolved.filter(|resolved| menu.hops(current, resolved).is_ok())
}

fn for_control_plane(target: &Target, current: &Version, menu: Menu) -> Result<Version, Blocker> {
    let offered = |alias: &Version| match menu.newest_in(alias) {
        Some(version) => Ok(version.clone()),
        None => Err(menu.not_offered(alias, current)),
    };
    let unless_older =
        |newest: Option<&Version>| newest.filter(|it| *it > current).unwrap_or(current).clone();
    match target {
        Target::Version(alias) if alias.contains(current) => Ok(current.clone()),
        Target::Version(alias) if current.against(alias).is_gt() => {
            Err(downgrade("The control plane", current, alias))
        }
        Target::Version(alias) => {
            ensure_patch_can_be_named(alias, menu.survey)?;
            offered(alias)
        }
        Target::LatestPatch => Ok(unless_older(menu.newest_in(&current.minor().into()))),
        Target::Latest => Ok(unless_older(menu.for_control_plane().max())),
        Target::NextMinor => {
            let next = menu.after(current.minor());
            offered(&next.unwrap_or(current.minor().next()).into())
        }
    }
}

/// With the control plane left alone, the relative targets start from the chosen pools.
fn for_pools(
    target: &Target,
    request: &Request,
    control_plane: &Version,
    menu: Menu,
) -> Result<Version, Blocker> {
    let observed = &menu.survey.observed;
    let ceiling = (observed.control_plane.held_at()).map_or(control_plane.clone(), Version::from);
    let chosen = || observed.pools.iter().filter(|pool| request.covers_pool(&pool.name));
    let minors = || chosen().filter_map(|pool| pool.version.as_ref()).map(Version::minor);

    let alias: Version = match target {
        Target::Version(alias) => alias.clone(),
        Target::Latest => ceiling.minor().into(),
        Target::LatestPatch => minors().max().unwrap_or(ceiling.minor()).into(),
        Target::NextMinor => {
            let oldest = minors().min().unwrap_or(ceiling.minor());
            let next = menu.survey.rules.succession.after(oldest);
            next.unwrap_or(oldest.next()).into()
        }
    };
    if alias.against(&ceiling).is_gt() {
        return Err(BlockerCode::Skew.because(format!(
            "Pools cannot go to {alias} while the control plane is on {ceiling}. Upgrade the control plane first, or use the scope cluster."
        )));
    }
    let is_past = |pool: &&Pool| pool.version.as_ref().is_some_and(|it| it.against(&alias).is_gt());
    if let (Target::Version(_), Some(Pool { name, version: Some(version), .. })) =
        (target, chosen().find(is_past))
    {
        return Err(downgrade(&format!("Pool {name}"), version, &alias));
    }
    if alias.contains(control_plane) {
        return Ok(control_plane.clone());
    }
    ensure_patch_can_be_named(&alias, menu.survey)?;

    let takeable = || menu.survey.offers.pools.iter().filter(|it| it.against(&ceiling).is_le());
    let running = chosen().filter_map(|pool| pool.version.as_ref());
    let newest = takeable().chain(running).filter(|it| alias.contains(it)).max();
    let of_minor = || menu.for_pool(alias.minor(), &ceiling).filter(|it| alias.contains(it));
    newest.cloned().or_else(of_minor).ok_or_else(|| {
        let mut nearby: Vec<_> = takeable().filter(|it| it.minor() >= alias.minor()).collect();
        nearby.sort();
        BlockerCode::VersionNotOffered.because(format!(
            "The vendor does not offer {alias} for pools. It offers: {}.",
            listed(nearby)
        ))
    })
}

fn ensure_patch_can_be_named(alias: &Version, survey: &Survey) -> Result<(), Blocker> {
    if alias.has_patch() && survey.rules.patches != Patches::Named {
        return Err(BlockerCode::Unsupported.because(format!(
            "This vendor picks the patch itself, so {alias} cannot be promised. Ask for {} or latest-patch.",
            alias.minor()
        )));
    }
    Ok(())
}

fn downgrade(what: &str, current: &Version, wanted: &Version) -> Blocker {
    BlockerCode::Downgrade.because(format!(
        "{what} is on {current}, which is past {wanted}, and Kratchet never downgrades."
    ))
}
