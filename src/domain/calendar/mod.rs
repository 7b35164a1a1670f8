//! Applies windows, freezes, protections and version blocks to one cluster, to decide whether and
//! when a step may start.

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use chrono::TimeDelta;

use super::{
    AllLabels, Blocker, BlockerCode, Freeze, FreezeIdentity, Hold, ImageBlock, Landing, Name,
    Observation, Plan, Protection, Rule, Selector, Step, Terms, Time, VersionBlock, WaitCode,
    Warning, Window,
};

/// If windows cover this long a time without a gap, they are treated as never closing. Windows
/// repeat weekly, and the second week allows for a daylight saving change.
const NEVER_CLOSES_AFTER: TimeDelta = TimeDelta::days(15);

#[derive(Debug, Clone, Default)]
pub struct Calendar {
    pub windows: Vec<(Name, Window)>,
    pub freezes: Vec<(Name, Freeze)>,
    /// One for each of `freezes`.
    pub freeze_identities: Vec<FreezeIdentity>,
    pub protections: Vec<(Name, Protection)>,
    pub version_blocks: Vec<(Name, VersionBlock)>,
    pub image_blocks: Vec<(Name, ImageBlock)>,
}

/// The rules whose selectors match one cluster, except those that the request overrides.
pub struct ApplicableRules<'a> {
    terms: &'a Terms,
    windows: Vec<&'a (Name, Window)>,
    freezes: Vec<&'a (Name, Freeze)>,
    protections: Vec<&'a (Name, Protection)>,
    version_blocks: Vec<&'a (Name, VersionBlock)>,
    image_blocks: Vec<&'a (Name, ImageBlock)>,
}

/// A period in which steps may start.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Slot {
    pub start: Time,
    pub end: Option<Time>,
}

impl Calendar {
    pub fn applicable_rules<'a>(
        &'a self,
        labels: &AllLabels,
        terms: &'a Terms,
    ) -> ApplicableRules<'a> {
        fn matching<'a, R: Rule>(rules: &'a [(Name, R)], labels: &AllLabels) -> Vec<&'a (Name, R)> {
            rules.iter().filter(|(_, rule)| rule.selector().matches(labels)).collect()
        }
        let mut rules = ApplicableRules {
            terms,
            windows: matching(&self.windows, labels),
            freezes: matching(&self.freezes, labels),
            protections: matching(&self.protections, labels),
            version_blocks: matching(&self.version_blocks, labels),
            image_blocks: self
                .image_blocks
                .iter()
                .filter(|(_, it)| it.selector.matches(labels))
                .collect(),
        };
        if let Some(overrides) = &terms.overrides {
            rules.windows.retain(|_| !overrides.windows);
            rules.freezes.retain(|(name, _)| {
                self.freeze_named(name).is_none_or(|it| !overrides.bound_to.contains(it))
            });
        }
        rules
    }

    /// The rules that hold every cluster alike. Whatever they forbid is forbidden under any labels.
    pub(crate) fn rules_for_all<'a>(&'a self, terms: &'a Terms) -> ApplicableRules<'a> {
        let is_for_all = |selector: &Selector| selector.requirements().is_empty();
        let mut rules = self.applicable_rules(&AllLabels::new(), terms);
        rules.freezes.retain(|(_, it)| is_for_all(&it.selector));
        rules.protections.retain(|(_, it)| is_for_all(&it.selector));
        // A window for some clusters is open for them while the others are closed.
        if !self.windows.iter().all(|(_, it)| is_for_all(&it.selector)) {
            rules.windows.clear();
        }
        rules
    }

    /// The labels on which it depends when a step may start, and whether it needs an approval.
    pub(crate) fn label_keys(&self) -> BTreeSet<String> {
        let selectors = (self.windows.iter().map(|(_, it)| &it.selector))
            .chain(self.freezes.iter().map(|(_, it)| &it.selector))
            .chain(self.protections.iter().map(|(_, it)| &it.selector));
        selectors.flat_map(Selector::requirements).map(|it| it.key.to_string()).collect()
    }

    pub fn freeze_named(&self, name: &Name) -> Option<&FreezeIdentity> {
        self.freeze_identities.iter().find(|it| it.name == *name)
    }
}

/// When a step could start on one cluster, and on what condition.
pub struct Availability {
    pub hold: Option<Hold>,
    pub approval: Option<Hold>,
    pub slots: Vec<Slot>,
}

impl ApplicableRules<'_> {
    /// What prevents a step from starting at `now`, if anything. A missing approval is reported
    /// first, so that someone can approve while the upgrade still has to wait for other reasons.
    pub fn hold(&self, is_approved: bool, now: Time) -> Option<Hold> {
        let approval = self.approval().filter(|_| !is_approved);
        approval
            .or_else(|| self.too_early(now))
            .or_else(|| self.frozen(now))
            .or_else(|| self.closed(now))
    }

    pub fn availability(&self, from: Time) -> Availability {
        const SLOTS_SHOWN: usize = 20;
        let slots = self.slots(from).take(SLOTS_SHOWN).collect();
        Availability { hold: self.hold(true, from), approval: self.approval(), slots }
    }

    pub fn needs_approval(&self) -> bool {
        self.approval().is_some()
    }

    /// Whether a check with the status `unknown` blocks the upgrade, as a failed check does.
    pub fn require_checks(&self) -> bool {
        self.terms.require_checks || self.protections.iter().any(|(_, it)| it.require_checks)
    }

    /// Adds a blocker to `plan` for each version block that forbids it, and a warning for each
    /// approval, freeze or window that would delay it.
    pub fn apply_to_plan(&self, plan: &mut Plan, observed: &Observation, now: Time) {
        let holds = [self.approval(), self.frozen(now), self.closed(now)].into_iter().flatten();
        let holds = holds.filter(|_| !plan.steps.is_empty());
        plan.warnings.extend(holds.map(|it| Warning::new(&it.code.to_string(), it.message + ".")));
        let mut blockers = self.blockers(&plan.steps, observed);
        let skipped = |(_, block): &&&(Name, VersionBlock)| {
            plan.jump.is_some_and(|jump| block.stops_jump(jump))
        };
        blockers.extend(self.version_blocks.iter().filter(skipped).map(|(name, block)| {
            BlockerCode::VersionBlocked.because(format!(
                "Skipping minor versions still brings the changes of {}, which the version block {name} forbids ({}). Ask an admin to change the block.",
                block.version, block.reason
            ))
        }));
        if !blockers.is_empty() {
            plan.steps.clear();
            plan.blockers.extend(blockers);
        }
    }

    pub fn blockers(&self, steps: &[Step], observed: &Observation) -> Vec<Blocker> {
        let blocker = |(name, block): &&(Name, VersionBlock)| {
            let step = steps.iter().find(|step| block.stops(step, observed))?;
            let is_certain = step.new_version().is_some_and(|to| block.version.contains(to));
            let lands = if is_certain { "lands" } else { "may land" };
            Some(BlockerCode::VersionBlocked.because(format!(
                "The step \"{step}\" {lands} on {}, which the version block {name} forbids ({}). Choose another version, or ask an admin to change the block.",
                block.version, block.reason
            )))
        };
        let of_image = |(name, block): &&(Name, ImageBlock)| {
            let (step, landing) =
                steps.iter().find_map(|it| Some((it, block.landing(it, observed)?)))?;
            let lands = if landing == Landing::Certain { "lands" } else { "may land" };
            Some(BlockerCode::VersionBlocked.because(format!(
                "The step \"{step}\" {lands} on the image release {}, which the version block {name} forbids ({}). Name another release as the image if the vendor allows that, plan again once it has a newer one, or ask an admin to change the block.",
                block.image, block.reason
            )))
        };
        let of_images = self.image_blocks.iter().filter_map(of_image);
        self.version_blocks.iter().filter_map(blocker).chain(of_images).collect()
    }

    /// The earliest moment at or after `time` at which a step may start. `None` if a freeze with no
    /// end prevents it.
    pub fn next_open(&self, time: Time) -> Option<Time> {
        let mut time = time.max(self.terms.not_before.unwrap_or(time));
        while let Some(hold) = self.frozen(time).or_else(|| self.closed(time)) {
            time = hold.until?;
        }
        Some(time)
    }

    pub fn slots(&self, from: Time) -> impl Iterator<Item = Slot> {
        let slot = |from| self.next_open(from).map(|start| Slot { start, end: self.closes(start) });
        std::iter::successors(slot(from), move |last| slot(last.end?))
    }

    /// When the slot that is open at `open_at` ends, because its windows close or a freeze starts.
    fn closes(&self, open_at: Time) -> Option<Time> {
        let inside = |time: &Time| {
            let openings = self.windows.iter().filter_map(|(_, it)| it.opening_from(*time));
            openings.filter(|it| it.contains(time)).map(|it| it.end).max()
        };
        let mut ends = std::iter::successors(inside(&open_at), inside);
        let by_windows =
            ends.try_fold(None, |_, end| (end < open_at + NEVER_CLOSES_AFTER).then_some(Some(end)));
        let freezes = self.freezes.iter().filter_map(|(_, freeze)| freeze.from);
        freezes.filter(|from| open_at < *from).chain(by_windows.flatten()).min()
    }

    fn approval(&self) -> Option<Hold> {
        let why = match (&self.terms.overrides, self.protections.first()) {
            (Some(_), _) => "An override".to_owned(),
            (None, Some((name, _))) => format!("The protection {name}"),
            (None, None) => return None,
        };
        let message = format!("{why} needs the approval of someone other than the requester");
        Some(Hold { code: WaitCode::ApprovalRequired, message, until: None })
    }

    fn too_early(&self, now: Time) -> Option<Hold> {
        let until = Some(self.terms.not_before.filter(|start| now < *start)?);
        let message = "The request's not_before time has not been reached yet".to_owned();
        Some(Hold { code: WaitCode::NotBefore, message, until })
    }

    fn frozen(&self, now: Time) -> Option<Hold> {
        let active = self.freezes.iter().filter(|(_, freeze)| freeze.covers(now));
        let (name, freeze) = active.max_by_key(|(_, it)| (it.until.is_none(), it.until))?;
        let mut message = format!("The freeze {name} is in force ({})", freeze.reason);
        if self.terms.overrides.as_ref().is_some_and(|it| it.freezes.contains(name)) {
            message += ". The override was for an earlier freeze of that name. To override this one, cancel and make a new request";
        }
        Some(Hold { code: WaitCode::Frozen, message, until: freeze.until })
    }

    fn closed(&self, now: Time) -> Option<Hold> {
        let openings =
            self.windows.iter().map(|(name, it)| Some((it.opening_from(now)?.start, name)));
        let (start, name) = openings.flatten().min_by_key(|(start, _)| *start)?;
        (now < start).then(|| Hold {
            code: WaitCode::WindowClosed,
            message: format!("No maintenance window is open; the next is {name}"),
            until: Some(start),
        })
    }
}
