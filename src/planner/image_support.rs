//! The `image_support` check: whether the minor that a plan reaches supports each pool's node
//! image.

use super::images;
use crate::domain::{
    BlockerCode, Check, CheckCode, CheckStatus::*, Image, Minor, Plan, PlanImpact, Pool, Step,
    Survey, Time, text::listed,
};

/// `None` if no minor changes, or if the vendor reports nothing about images.
pub fn check(plan: &Plan, survey: &Survey, impact: &PlanImpact, now: Time) -> Option<Check> {
    let (offers, pools) = (&survey.offers, &survey.observed.pools);
    if offers.images.is_empty() && pools.iter().all(|pool| pool.image_type.is_none()) {
        return None;
    }
    // Every pool has to be able to follow the control plane, whether or not this plan moves it.
    let of_control_plane = impact.minors.map(|(_, to)| to);
    let minor_of = |pool| of_control_plane.or_else(|| new_minor(pool, &plan.steps));
    let minor = of_control_plane.or_else(|| pools.iter().filter_map(minor_of).max())?;

    let (mut unsupported, mut unknown) = (Vec::new(), Vec::new());
    for pool in pools {
        let Some(minor) = minor_of(pool) else { continue };
        let name = final_image(pool, &plan.steps);
        let described = format!("{} ({})", pool.name, name.unwrap_or("not shown"));
        match name.and_then(|name| images::find(offers, name)) {
            Some(image) if image.ends_before(minor) => unsupported.push(described),
            Some(image) if !image.has_unknown_limits => {}
            _ => unknown.push(described),
        }
    }
    let mut findings = Vec::new();
    if !unsupported.is_empty() {
        findings.push(format!(
            "{minor} does not support the image of these pools: {}. Move them to another image first.",
            listed(&unsupported)
        ));
    }
    if !unknown.is_empty() {
        findings.push(format!(
            "Kratchet does not know whether {minor} supports the image of these pools: {}. Check the vendor's documentation first.",
            listed(&unknown)
        ));
    }
    if findings.is_empty() {
        let pass_message =
            format!("No pool is left on an image whose support is known to end before {minor}.");
        return Some(CheckCode::ImageSupport.is(Pass, pass_message, now));
    }
    let fails = !unsupported.is_empty() && plan.is_blocked_by(&[BlockerCode::Unsupported]);
    Some(CheckCode::ImageSupport.is(if fails { Fail } else { Warn }, findings.join(" "), now))
}

fn steps_of<'a>(pool: &'a Pool, steps: &'a [Step]) -> impl Iterator<Item = &'a Step> {
    steps.iter().filter(|step| step.pool() == Some(&pool.name))
}

fn new_minor(pool: &Pool, steps: &[Step]) -> Option<Minor> {
    let last = steps_of(pool, steps).filter_map(Step::new_version).max()?.minor();
    pool.version.as_ref().is_none_or(|shown| shown.minor() < last).then_some(last)
}

fn final_image<'a>(pool: &'a Pool, steps: &'a [Step]) -> Option<&'a str> {
    let new_type = |step: &'a Step| match &step.image()?.to {
        Image::Type(name) => Some(name.as_str()),
        Image::Release(_) | Image::NewestRelease => None,
    };
    steps_of(pool, steps).filter_map(new_type).last().or(pool.image_type.as_deref())
}
