//! Judges an installed add-on against every minor that an upgrade passes through.

use super::{
    AddonRanges, InstalledAddon,
    file::{Addon, PastRange, Range},
    version::AddonVersion,
};
use crate::domain::Minor;

/// The data leaves out releases whose range ends before this minor.
const OLDEST_LISTED: Minor = Minor::v1(29);

/// In order of urgency. `Unknown` outranks `Warn` because `require_checks` blocks on it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Inform,
    Warn,
    Unknown,
    Fail,
}

#[derive(Debug, PartialEq)]
pub struct AddonFinding {
    pub severity: Severity,
    /// Worded to follow the add-on's name and version.
    pub text: String,
}

impl AddonRanges {
    /// `None` if the add-on's range covers every minor after `from`, up to `to`.
    pub fn judge(
        &self,
        installed: &InstalledAddon,
        (from, to): (Minor, Minor),
    ) -> Option<AddonFinding> {
        let addon = self.0.get(installed.name)?;
        let (severity, mut text) = match installed.version {
            Some(version) => addon.problem(version, installed.has_workaround, (from, to))?,
            None => (Severity::Unknown, "shows no version in its image's tag or its labels".into()),
        };
        text.extend(addon.note.iter().map(|note| format!(" ({note})")));
        let is_only_advisory =
            addon.past_range == Some(PastRange::Inform) && severity != Severity::Fail;
        Some(AddonFinding {
            severity: if is_only_advisory { Severity::Inform } else { severity },
            text,
        })
    }
}

impl Addon {
    fn ranges(&self) -> impl DoubleEndedIterator<Item = (AddonVersion, Range)> {
        self.releases.iter().map(|(release, range)| (*release, range.value))
    }

    fn range_of(&self, version: AddonVersion) -> Option<Range> {
        let applies = |release: AddonVersion| release.has_minor_of(version) && release <= version;
        self.ranges().rfind(|(release, _)| applies(*release)).map(|(_, range)| range)
    }

    fn problem(
        &self,
        version: AddonVersion,
        has_workaround: bool,
        (from, to): (Minor, Minor),
    ) -> Option<(Severity, String)> {
        let remedy = || self.remedy(version, (from, to));
        if let Some(crash) = &self.crashes
            && version <= crash.through
            && crash.on <= to
            && !has_workaround
        {
            let unless = crash.unless_env.as_ref().map(|name| format!(" unless {name} is set"));
            let text = format!(
                "crashes at start on {}{}, and {}",
                crash.on,
                unless.unwrap_or_default(),
                remedy()
            );
            return Some((Severity::Fail, text));
        }
        let is_required = self.past_range == Some(PastRange::Fail);
        let past = if is_required { Severity::Fail } else { Severity::Warn };
        let Some(range) = self.range_of(version) else {
            let (first, range) = self.ranges().next()?;
            return Some(if version < first && range.max.is_some() && to >= OLDEST_LISTED {
                (
                    past,
                    format!(
                        "is older than any release that reaches {OLDEST_LISTED}, and {}",
                        remedy()
                    ),
                )
            } else {
                (Severity::Unknown, format!("is {}", self.not_yet_listed()))
            });
        };
        match (range.min, range.max) {
            (_, Some(max)) if max < to => {
                // If no release goes further, that shows the age of the data and not a real limit.
                let is_superseded = self.ranges().any(|(_, it)| it.max.is_none_or(|it| it > max));
                let limit = if is_required { "supports Kubernetes" } else { "is tested" };
                let severity = if is_superseded { past } else { Severity::Warn };
                Some((severity, format!("{limit} only up to {max}, and {}", remedy())))
            }
            (Some(min), _) if min > from.next() => Some((
                Severity::Warn,
                format!("needs {min} or later, and the cluster passes through {}", from.next()),
            )),
            _ => (range.newest_patch_only && range.max == Some(to)).then(|| {
                (
                    Severity::Inform,
                    format!("is tested on {to} only in the later patches of its minor"),
                )
            }),
        }
    }

    /// What to upgrade to, worded to follow "and".
    fn remedy(&self, installed: AddonVersion, (from, to): (Minor, Minor)) -> String {
        let later = || self.ranges().filter(|(release, _)| *release > installed);
        if let Some((release, range)) = later().find(|(_, range)| range.covers(to)) {
            let first = format!("{} is the first release that covers {to}", release.as_release());
            return match range.min.filter(|min| *min > from) {
                Some(min) => format!(
                    "{first}, but needs {min}, so upgrade it next once the cluster is there"
                ),
                None => first,
            };
        }
        match &self.retired {
            Some(when) => {
                format!("the project was retired in {when}, so no release will cover {to}")
            }
            None => format!("a release for {to} is {}", self.not_yet_listed()),
        }
    }

    fn not_yet_listed(&self) -> String {
        format!("not yet listed in the data of {}", self.date.unwrap_or_default())
    }
}
